# yaml-language-server: $schema=gate.schema.json
version: 1
labels: [a, b, c]

task: single_label

# What each column holds.
input:
  id: id
  scores: "logit_{label}"
  scale: logit

# Relative to this file. Flags override them.
data:
  baseline: baseline.csv
  candidate: candidate.csv

# The inputs have no labels, so the baseline's answers are the classes.
test_set: unlabelled

# Accuracy can change only where the answers do. If too many do, the check asks for their labels.
overall:
  accuracy: {max_drop: 0.02}

# A class fails if it keeps less than this share of its answers, beyond chance.
each_class:
  agreement: {min: 0.85, evidence: significant}

# Losing a class always fails, unless the baseline gives it only once or twice.
capability: {min_found: 3}
