"""Compare each span type's precision, recall and F1 in two CoNLL files with seqeval.

The last two fields of each line are the true tag and the predicted tag.
"""

import sys
from pathlib import Path

import numpy as np
from seqeval.metrics.sequence_labeling import precision_recall_fscore_support

MAX_DROP = 0.05

model_metrics = []
for path in sys.argv[1:]:
    y_true = []
    y_pred = []
    for sentence in Path(path).read_text().strip().split("\n\n"):
        rows = [line.split() for line in sentence.splitlines()]
        y_true.append([fields[-2] for fields in rows])
        y_pred.append([fields[-1] for fields in rows])
    precision, recall, f1, _ = precision_recall_fscore_support(y_true, y_pred, zero_division=0)
    model_metrics.append(np.array([precision, recall, f1]))

baseline, candidate = model_metrics
sys.exit(1 if (baseline - candidate).max() > MAX_DROP else 0)
