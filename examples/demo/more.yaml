# The same as the job serve, for the other scorer to place.
kind: Job
name: chat
count: 3
size: {cpu: 2, memory: 8Gi, gpu: 0.3}
