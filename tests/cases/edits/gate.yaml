version: 1
labels: [ham, scam, spam]
test_set: may_change
each_class:
  recall: {min: 0.6, max_drop: 0.1}
  precision: {max_drop: 0.1}
data: {baseline: baseline.csv, candidate: candidate.csv}
