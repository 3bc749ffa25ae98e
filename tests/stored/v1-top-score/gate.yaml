# yaml-language-server: $schema=gate.schema.json
version: 1
labels: [bug, docs, sales]

input: {top_score: conf}

# To let pull requests add, remove and relabel examples, and still hide no regression:
# test_set: may_change

# A drop fails if it is over its limit and too large to be chance. Recall and precision each
# take half of a 5% risk of a false alarm. Floors (`min`) are judged as observed.
evidence: significant
confidence: 0.975

overall:
  accuracy: {min: 0.46, max_drop: 0.02}
  macro_f1: {min: 0.61, max_drop: 0.02}

each_class:
  recall: {max_drop: 0.05}
  precision: {max_drop: 0.05}

# Fail if accuracy falls in one category of any other column, such as a language or a device.
slices:
  search: {max_drop: 0.05}

# Floors sit safely below the worst run seen, and stop small drops from adding up.
classes:
  bug: {recall: {min: 0.26}, f1: {min: 0.39}}
  docs: {recall: {min: 0.29}, f1: {min: 0.46}}
  sales: {recall: {min: 0.35}, f1: {min: 0.52}}

# To weigh errors, price them here and add `mean_cost: {max_rise: 0}` under `overall`.
# costs:
#   default: 1
#   matrix:
#     bug: 10
