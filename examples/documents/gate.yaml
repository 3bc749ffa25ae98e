# Three document classes. C is rare, and a false negative of C costs 100 times any other error.
version: 1
labels: [A, B, C]

overall:
  accuracy: {min: 0.90}
  mean_cost: {max_rise: 0, max: 2}

each_class:
  recall: {min: 0.5, max_drop: 0.05}

classes:
  C:
    recall: {min: 0.7}

costs:
  default: 1
  matrix:
    C: 100
