# The type scenario in scenario_test.go describes the format.

- name: a size beyond 64 bits does not wrap round
  objects:
  - {kind: Host, name: h, capacity: {memory: 8Gi}}
  - {kind: Job, name: huge, size: {memory: 50E}}
  - {kind: Job, name: small, size: {memory: 1Gi}}
  expect: {invalid: huge, about: memory, placed: {huge: 0, small: 1}}

- name: a misspelt field is an error
  objects:
  - {kind: Host, name: h, capacity: {cpu: 4}}
  - {kind: Job, name: j, size: {cpu: 1}, priorty: 3}
  expect: {error: priority}

- name: tenths add up exactly
  objects:
  - {kind: Host, name: h, capacity: {cpu: 0.3}}
  - {kind: Job, name: a, count: 2, size: {cpu: 0.1}}
  - {kind: Job, name: b, count: 2, size: {cpu: 100m}}
  expect: {placed: {a: 2, b: 1}, pending: {b: 1}}

- name: leftovers of different GPUs cannot be pooled
  objects:
  - {kind: Host, name: h, capacity: {gpu: 2}}
  - {kind: Job, name: share, count: 3, size: {gpu: 0.6}}
  - {kind: Job, name: rest, count: 3, size: {gpu: 0.4}, at: 1s}
  expect: {placed: {share: 2, rest: 2}}

- name: a host has none of what it omits
  objects:
  - {kind: Host, name: plain, capacity: {cpu: 8}}
  - {kind: Host, name: licensed, capacity: {cpu: 8, licences: 1}}
  - {kind: Job, name: j, count: 2, size: {cpu: 1, licences: 1}}
  expect: {hosts: {j: [licensed]}, pending: {j: 1}}

- name: a gang that cannot start holds nothing
  objects:
  - {kind: Host, name: h, capacity: {cpu: 8}}
  - {kind: Job, name: gang, count: 20, gang: true, size: {cpu: 1}}
  - {kind: Job, name: other, count: 8, size: {cpu: 1}, at: 1s}
  expect: {placed: {gang: 0, other: 8}}

- name: a new label wakes a waiting job
  objects:
  - {kind: Host, name: a, capacity: {cpu: 4}, labels: {model: T4}}
  - {kind: Host, name: b, capacity: {cpu: 4}, labels: {model: T4}}
  - {kind: Job, name: j, count: 2, max_per_host: 1, size: {cpu: 1}, selector: {model: [V100, A10]}}
  - {kind: Host, name: b, capacity: {cpu: 4}, labels: {model: A10}, at: 5s}
  expect: {hosts: {j: [b]}, pending: {j: 1}}

- name: freed room goes to the highest priority
  objects:
  - {kind: Host, name: h, capacity: {cpu: 2}}
  - {kind: Job, name: first, size: {cpu: 2}, duration: 10s}
  - {kind: Job, name: low, size: {cpu: 2}, at: 1s}
  - {kind: Job, name: high, size: {cpu: 2}, priority: 5, preempt: false, at: 2s}
  expect: {done: {first: 1}, placed: {high: 1, low: 0}}

- name: a stream of small jobs does not starve a large one
  until: 20m
  objects:
  - {kind: Host, name: h, capacity: {cpu: 4}}
  - {kind: Job, name: small, repeat: 20, every: 60, size: {cpu: 1}, duration: 150s}
  - {kind: Job, name: large, size: {cpu: 4}, at: 1s}
  expect: {placed: {large: 1}, preemptions: {small: 0}}
