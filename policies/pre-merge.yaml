# For every pull request: quiet when two models are equally good, loud when a class falls.
version: 1
labels: [billing, bug, feature, security]

# A drop fails only if it is beyond chance. Floors stay literal, so small drops cannot add up.
evidence: significant

overall:
  macro_f1: {min: 0.70, max_drop: 0.02}

each_class:
  recall: {min: 0.50, max_drop: 0.05}
  precision: {min: 0.50, severity: warn}

slices:
  columns: [language]
  min_support: 30  # smaller slices are listed as skipped; a class can still be lost in them
  overall:
    accuracy: {min: 0.60, max_drop: 0.03}
