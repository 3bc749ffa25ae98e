version: 1
labels: [A, B, C]
abstain: ["", unsure]
aliases: {LABEL_0: A}
average_without: [A]
test_set: may_grow
input: {id: doc, truth: gold, prediction: guess, truth_axis: rows, matrix_order: labels}
evidence: observed
confidence: 0.9
capability: {min_found: 1, keep: 0.5, min_loss: 5}
overall:
  accuracy: {min: 0.5, max_relative_drop: 0.5}
  mean_cost: {max: 30, severity: warn}
each_class:
  recall: {min: 0.5, max_drop: 0.05, evidence: significant}
classes:
  B: {recall: {min: null}, support: {min: 1}}
confusions:
  - {truth: C, prediction: B, count: {max: 0}}
costs:
  default: 1
  matrix: {C: 100, B: {A: 2}}
slices:
  columns: [language]
  min_support: 2
  overall: {accuracy: {max_drop: 0.5}}
waivers:
  - {class: C, metric: capability, reason: relabelling, owner: ml-team, expires: 2027-03-01}
