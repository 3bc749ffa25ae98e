"""Compare each label's precision, recall and F1 in two multi-label CSV files with scikit-learn."""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

MAX_DROP = 0.05


def parse_label_sets(column):
    """Return the list of labels in each cell of `column`, where "|" is the separator."""
    return [cell.split("|") if cell else [] for cell in column]


frames = [pd.read_csv(path, dtype=str, keep_default_na=False) for path in sys.argv[1:]]
binarizer = MultiLabelBinarizer(sparse_output=True)
y_true = binarizer.fit_transform(parse_label_sets(frames[0]["truth"]))
model_metrics = []
for frame in frames:
    y_pred = binarizer.transform(parse_label_sets(frame["prediction"]))
    precision, recall, f1, _ = precision_recall_fscore_support(
        y_true, y_pred, average=None, zero_division=0
    )
    model_metrics.append(np.array([precision, recall, f1]))

baseline, candidate = model_metrics
sys.exit(1 if (baseline - candidate).max() > MAX_DROP else 0)
