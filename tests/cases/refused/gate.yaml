version: 1
labels: [cat, dog]
