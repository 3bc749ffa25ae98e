"""Compare per-class recall, ROC AUC and average precision, and log loss, with scikit-learn."""

import sys

import numpy as np
import pandas as pd
from sklearn import metrics

MAX_DROP = 0.05

model_metrics = []
for path in sys.argv[1:]:
    frame = pd.read_csv(path)
    scores = frame.filter(like="prob_")
    y_true = scores.columns.get_indexer("prob_" + frame["truth"])
    scores = scores.to_numpy()
    values = list(metrics.recall_score(y_true, scores.argmax(axis=1), average=None))
    for compute_metric in (metrics.roc_auc_score, metrics.average_precision_score):
        for class_index, class_scores in enumerate(scores.T):
            values.append(compute_metric(y_true == class_index, class_scores))
    # The log loss is negated, so that greater is better for every value.
    values.append(-metrics.log_loss(y_true, scores))
    model_metrics.append(np.array(values))

baseline, candidate = model_metrics
sys.exit(1 if (baseline - candidate).max() > MAX_DROP else 0)
