version: 1
labels: [ham, spam]
slices:
  columns: [language]
  min_support: 5
  overall:
    accuracy: {min: 0.5, max_drop: 0.03}
  each_class:
    precision: {min: 0.6, severity: warn}
