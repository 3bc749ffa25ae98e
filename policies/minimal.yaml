# The least that is worth having. The capability rule is always on, so this already fails any
# candidate that loses a class which the baseline finds.
version: 1
labels: [billing, bug, feature, security]
