version: 1
labels: [awake, deep, light]
input: {group: night, weight: agreement}
evidence: significant
each_class:
  recall: {min: 0.5, max_drop: 0.05}
overall:
  accuracy: {max_drop: 0.02}
  macro_f1: {min: 0.5, evidence: proven}
data: {baseline: baseline.csv, candidate: candidate.csv}
