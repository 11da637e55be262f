# Three GPU hosts and one without.
kind: Host
name: gpu-1
capacity: {cpu: 64, memory: 256Gi, gpu: 8}
labels: {model: V100}
---
kind: Host
name: gpu-2
capacity: {cpu: 64, memory: 256Gi, gpu: 8}
labels: {model: V100}
---
kind: Host
name: gpu-3
capacity: {cpu: 32, memory: 128Gi, gpu: 2}
labels: {model: T4}
---
kind: Host
name: cpu-1
capacity: {cpu: 32, memory: 128Gi}
