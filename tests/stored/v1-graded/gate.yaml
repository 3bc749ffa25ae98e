# yaml-language-server: $schema=gate.schema.json
version: 1
labels: [squares, sums]

task: graded

# What each column holds.
input:
  capability: subject
  grade: match

# Relative to this file. Flags override them.
data:
  baseline: baseline.csv
  candidate: old.eval

# A drop fails if it is over its limit and too large to be chance. Each such limit takes
# a 2.5% risk of a false alarm. Floors (`min`) are judged as observed.
evidence: significant
confidence: 0.975

overall:
  accuracy: {min: 0.21, max_drop: 0.02}

each_class:
  pass_rate: {max_drop: 0.05}

# Losing a class always fails. One that is barely found must be lost beyond chance.
capability: {min_recall: 0.2}

# Floors sit safely below the worst run seen, and stop small drops from adding up.
classes:
  squares: {pass_rate: {min: 0.2}}
  sums: {pass_rate: {min: 0.02}}

# To weigh errors, price them here and add `mean_cost: {max_rise: 0}` under `overall`.
# costs:
#   default: 1
#   matrix:
#     squares: 10
