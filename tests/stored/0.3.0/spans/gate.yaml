# yaml-language-server: $schema=gate.schema.json
version: 1
labels: [LOC, ORG, PER]

task: spans

# Relative to this file. Flags override them.
data:
  baseline: init-baseline.csv
  candidate: original.conll

# A drop fails if it is over its limit and too large to be chance. Each such limit takes
# a 2.5% risk of a false alarm. Floors (`min`) are judged as observed.
evidence: significant
confidence: 0.975

overall:
  micro_f1: {min: 0.84, max_drop: 0.02}
  macro_f1: {min: 0.84, max_drop: 0.02}

each_class:
  recall: {max_drop: 0.05}
  precision: {max_drop: 0.05}

# Losing a class always fails. One that is barely found must be lost beyond chance.
capability: {min_recall: 0.2}

# Floors sit safely below the worst run seen, and stop small drops from adding up.
classes:
  LOC: {recall: {min: 0.59}, f1: {min: 0.73}}
  ORG: {recall: {min: 0.59}, f1: {min: 0.73}}
  PER: {recall: {min: 0.59}, f1: {min: 0.73}}

# To weigh errors, price them here and add `mean_cost: {max_rise: 0}` under `overall`.
# costs:
#   default: 1
#   miss:
#     LOC: 10
