version: 1
labels: [A, B, C]
each_class:
  recall: {min: 0.7, max_drop: 0.05}
classes:
  B:
    f1: {min: 0.9}
waivers:
  - {class: C, metric: capability, reason: being merged into A, owner: ml-team, expires: 2027-03-01}
  - {class: B, metric: f1, worst: 0.8, reason: relabelling, owner: ml-team, expires: 2027-03-01}
  - {class: A, metric: recall, worst: 0.5, reason: a new scanner, owner: ops, expires: 2027-01-01}
