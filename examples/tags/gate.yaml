# Synthetic multi-label data: the tags on the tickets of a bug tracker.
version: 1
task: multi_label
labels: [bug, docs, feature, security]

each_class:
  recall: {min: 0.5, max_drop: 0.05}
