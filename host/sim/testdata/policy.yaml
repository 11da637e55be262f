# The type scenario in scenario_test.go describes the format.

- name: a refusal quotes the rule
  policy:
  - |
    package berth.admission
    deny contains "at most 64Gi a task" if {
      input.kind == "Job"
      input.object.size.memory > units.parse("64Gi")
    }
  objects:
  - {kind: Host, name: h, capacity: {memory: 1Ti}}
  - {kind: Job, name: edge, size: {memory: 64Gi}}
  - {kind: Job, name: over, size: {memory: 65Gi}}
  expect: {refused: {over: at most 64Gi a task}, placed: {edge: 1}}

- name: a quota holds within one batch
  policy:
  - |
    package berth.admission
    deny contains "over quota" if {
      input.kind == "Job"
      input.operation != "delete"
      input.usage.cpu + (input.object.count * input.object.size.cpu) > 4
    }
  objects:
  - {kind: Host, name: h, capacity: {cpu: 64}}
  - {kind: Job, name: a, owner: red, count: 3, size: {cpu: 1}}
  - {kind: Job, name: b, owner: red, count: 2, size: {cpu: 1}}
  - {kind: Job, name: c, owner: red, count: 2, size: {cpu: 0.5}}
  - {kind: Job, name: d, owner: blue, count: 4, size: {cpu: 1}}
  expect: {refused: [b], placed: {a: 3, c: 2, d: 4}}

- name: jobs of one size get their own placement verdicts
  policy:
  - |
    package berth.placement
    deny contains "another tenant's host" if input.host.labels.tenant != input.job.owner
  objects:
  - {kind: Host, name: a, capacity: {cpu: 8}, labels: {tenant: red}}
  - {kind: Host, name: b, capacity: {cpu: 8}, labels: {tenant: blue}}
  - {kind: Job, name: red, owner: red, count: 2, size: {cpu: 1}}
  - {kind: Job, name: blue, owner: blue, count: 2, size: {cpu: 1}}
  - {kind: Job, name: green, owner: green, size: {cpu: 1}}
  expect: {hosts: {red: [a, a], blue: [b, b]}, pending: {green: 1}}

- name: a misspelt input field does not load
  policy:
  - |
    package berth.placement
    deny contains "no" if input.host.lables.tenant == "red"
  objects:
  - {kind: Host, name: h, capacity: {cpu: 1}}
  expect: {error: lables}

- name: a rule that fails denies
  policy:
  - |
    package berth.admission
    limit := 1 if input.kind == "Job"
    limit := 2 if input.object.name == "both"
    deny contains "too many" if {
      input.kind == "Job"
      input.object.count > limit
    }
  objects:
  - {kind: Host, name: h, capacity: {cpu: 8}}
  - {kind: Job, name: fine, size: {cpu: 1}}
  - {kind: Job, name: both, size: {cpu: 1}}
  expect: {refused: [both], placed: {fine: 1}}
