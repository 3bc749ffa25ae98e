# yaml-language-server: $schema=gate.schema.json
version: 1
labels: [billing, login, refund]

task: single_label

# What each column holds.
input:
  id: id
  prediction: prediction

# Relative to this file. Flags override them.
data:
  baseline: init-baseline.csv
  candidate: original.csv

# The inputs have no labels, so the baseline's answers are the classes.
test_set: unlabelled

# Accuracy can change only where the answers do. If too many do, the check asks for their labels.
overall:
  accuracy: {max_drop: 0.02}

# A class fails if it keeps too few of its answers, or gains too many, beyond chance.
each_class:
  agreement: {min: 0.85, evidence: significant}
  predicted_rate: {max_relative_rise: 0.75, evidence: significant}

# Losing a class always fails, unless the baseline gives it only once or twice.
capability: {min_found: 3}
