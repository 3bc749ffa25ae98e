version: 1
labels: [a, b]
data: {baseline: baseline.csv, candidate: [run1.csv, run2.csv]}
capability: {min_recall: 0.2}
each_class:
  recall: {max_drop: 0.05}
  agreement: {min: 0.5}
  iou: {min: 0.5}
waivers:
  - {class: b, metric: recall, worst: 0.7, reason: relabelling, owner: ml-team, expires: 2027-03-01, owed: [{class: b, metric: recall, min: 0.9}]}
