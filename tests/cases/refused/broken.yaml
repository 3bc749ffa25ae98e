version: 1
labels: [cat, dog, cat]
overall:
  acuracy: {min: 0.9}
  macro_f1: {min: 90, max: 1}
each_class:
  recall: 0.5
classes:
  Dog: {f1: {min: high}}
evidence: signficant
waivers:
  - {metric: recall, worst: 0.5, reason: relabelling, expires: soon}
