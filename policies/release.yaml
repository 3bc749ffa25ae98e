# For a sign-off: a limit passes only if the test set is large enough to prove it. Otherwise the
# exit code is 3, and the report estimates how many examples would settle it.
version: 1
labels: [billing, bug, feature, security]
evidence: proven
confidence: 0.95

overall:
  accuracy: {min: 0.85}

each_class:
  recall: {min: 0.60, max_drop: 0.10}
  f1: {min: 0.60}

classes:
  security:
    recall: {min: 0.80}
