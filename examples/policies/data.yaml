largest_task: {cpu: 128, memory: 1Ti, gpu: 8}
