# Synthetic sentences. Each line holds a token, its true tag and its predicted tag.
version: 1
task: spans
labels: [LOC, ORG, PRODUCT]

each_class:
  f1: {min: 0.4, max_drop: 0.05}
