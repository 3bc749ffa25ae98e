version: 1
labels: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
evidence: significant

overall:
  accuracy: {min: 0.8, max_drop: 0.02, evidence: observed}

each_class:
  recall: {min: 0.5, max_drop: 0.05}
