version: 1
labels: [LOC, PER]
task: spans
evidence: significant
each_class:
  recall: {min: 0.6, max_drop: 0.05}
  precision: {max_drop: 0.05}
overall:
  micro_f1: {max_drop: 0.02}
data: {baseline: baseline.conll, candidate: candidate.conll}
