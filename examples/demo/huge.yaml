kind: Job
name: huge
size: {gpu: 16}
