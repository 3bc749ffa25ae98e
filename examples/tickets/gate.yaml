# A first model has no baseline, so only absolute minimums apply. Always predicting "routine" is
# 80% accurate, and must not pass.
version: 1
labels: [routine, urgent]

overall:
  accuracy: {min: 0.75}

each_class:
  f1: {min: 0.5}
