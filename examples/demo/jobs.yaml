kind: Job
name: train
count: 2
gang: true
size: {cpu: 16, memory: 64Gi, gpu: 2}
selector: {model: V100}
---
kind: Job
name: serve
count: 3
size: {cpu: 2, memory: 8Gi, gpu: 0.3}
---
kind: Job
name: etl
count: 2
size: {cpu: 8, memory: 16Gi}
