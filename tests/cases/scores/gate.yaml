version: 1
labels: [cat, dog, fox]
input: {scale: logit}
evidence: significant
each_class:
  recall: {max_drop: 0.05}
  auc: {min: 0.8, max_drop: 0.02}
overall:
  log_loss: {max_rise: 0.05}
  ece: {max: 0.3}
  top_2_accuracy: {min: 0.8}
data: {baseline: baseline.csv, candidate: candidate.csv}
