version: 1
labels: [bug, docs, ui]
task: multi_label
evidence: significant
each_class:
  f1: {min: 0.5, max_drop: 0.05}
overall:
  accuracy: {max_drop: 0.02}
  samples_f1: {min: 0.7}
  hamming_loss: {max_rise: 0.01}
  mean_cost: {max_rise: 0}
costs: {miss: {ui: 5}}
slices: {columns: [team], overall: {micro_f1: {max_drop: 0.05}}}
data: {baseline: baseline.csv, candidate: candidate.csv}
