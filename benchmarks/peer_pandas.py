"""Apply the speed benchmark's policy to two CSV files, by the fastest pandas and scikit-learn code.

It neither joins on id nor validates its input, so it does less work than the gate.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

MIN_RECALL = 0.5
MAX_RECALL_DROP = 0.05
MAX_MACRO_F1_DROP = 0.02
# The cost of a false negative of the last class. Any other error costs 1.
LAST_CLASS_COST = 100

frames = [pd.read_csv(path, dtype=str, keep_default_na=False) for path in sys.argv[1:]]
labels = pd.Index(sorted(frames[0]["truth"].unique()))
model_metrics = []
for frame in frames:
    y_true = labels.get_indexer(frame["truth"])
    y_pred = labels.get_indexer(frame["prediction"])
    _, recall, f1, _ = precision_recall_fscore_support(
        y_true, y_pred, labels=np.arange(len(labels)), average=None, zero_division=0
    )
    misclassified_labels = y_true[y_true != y_pred]
    last_class_errors = np.count_nonzero(misclassified_labels == len(labels) - 1)
    cost = len(misclassified_labels) + (LAST_CLASS_COST - 1) * last_class_errors
    model_metrics.append({"recall": recall, "macro_f1": f1.mean(), "cost": cost})

baseline, candidate = model_metrics
recall_drop = baseline["recall"] - candidate["recall"]
violations = list(labels[(candidate["recall"] < MIN_RECALL) | (recall_drop > MAX_RECALL_DROP)])
if baseline["macro_f1"] - candidate["macro_f1"] > MAX_MACRO_F1_DROP:
    violations.append("macro F1")
if candidate["cost"] > baseline["cost"]:
    violations.append("cost")
print(violations)
sys.exit(1 if violations else 0)
