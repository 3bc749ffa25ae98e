version: 1
labels: [a, b]
retired: [c]
test_set: may_change
evidence: significant
input: {group: patient, weight: w}
each_class:
  recall: {min: 0.5, max_drop: 0.2}
  auc: {max_drop: 0.2}
slices:
  search: {max_drop: 0.2}
