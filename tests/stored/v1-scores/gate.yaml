version: 1
labels: [a, b]
positive: b
input: {score: p, group: patient, weight: w}
each_class:
  auc: {min: 0.5, max_drop: 0}
  recall: {min: 0.5, max_drop: 0}
slices:
  search: {max_drop: 0.05}
