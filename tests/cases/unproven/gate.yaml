version: 1
labels: [A, B, C]
evidence: proven
each_class:
  recall: {min: 0.6, max_drop: 0.05}
