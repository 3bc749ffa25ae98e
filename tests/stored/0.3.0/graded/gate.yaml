# yaml-language-server: $schema=gate.schema.json
version: 1
labels: [billing, login, refund]

task: graded

# What each column holds.
input:
  id: id
  capability: capability
  grade: grade
  pass_mark: "4 of 5"

# Relative to this file. Flags override them.
data:
  baseline: init-baseline.csv
  candidate: original.csv

# To let pull requests add, remove and relabel examples, and still hide no regression:
# test_set: may_change

# A drop fails if it is over its limit and too large to be chance. Each such limit takes
# a 2.5% risk of a false alarm. Floors (`min`) are judged as observed.
evidence: significant
confidence: 0.975

overall:
  accuracy: {min: 0.75, max_drop: 0.02}

each_class:
  pass_rate: {max_drop: 0.05}

# Losing a class always fails. One that is barely found must be lost beyond chance.
capability: {min_recall: 0.2}

# Floors sit safely below the worst run seen, and stop small drops from adding up.
classes:
  billing: {pass_rate: {min: 0.59}}
  login: {pass_rate: {min: 0.59}}
  refund: {pass_rate: {min: 0.59}}

# To weigh errors, price them here and add `mean_cost: {max_rise: 0}` under `overall`.
# costs:
#   default: 1
#   matrix:
#     billing: 10
