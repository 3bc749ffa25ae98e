version: 1
labels: [0, 1]
positive: 1                 # fraud
input: {score: risk}

evidence: significant
classes:
  1:
    recall: {min: 0.3, max_drop: 0.05}
    average_precision: {min: 0.5, max_drop: 0.05}
    recall_at_precision_0.8: {min: 0.4}
