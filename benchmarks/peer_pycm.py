"""Apply the speed benchmark's policy to two CSV files with PyCM.

It counts the rows itself and passes PyCM a confusion matrix, which is the fastest way to use PyCM.
It neither joins on id nor validates its input, so it does less work than the gate.
"""

import csv
import sys
from collections import Counter

from pycm import ConfusionMatrix

MIN_RECALL = 0.5
MAX_RECALL_DROP = 0.05
MAX_MACRO_F1_DROP = 0.02
# The cost of a false negative of the last class. Any other error costs 1.
LAST_CLASS_COST = 100
TRUTH_COLUMN = 1
PREDICTION_COLUMN = 2

matrices = []
for path in sys.argv[1:]:
    with open(path, newline="") as file:
        rows = csv.reader(file)
        next(rows)  # Skip the header.
        counts = Counter((row[TRUTH_COLUMN], row[PREDICTION_COLUMN]) for row in rows)
    labels = sorted(set().union(*counts))
    nested_counts = {
        y_true: {y_pred: counts[y_true, y_pred] for y_pred in labels} for y_true in labels
    }
    matrices.append(ConfusionMatrix(matrix=nested_counts))

baseline, candidate = matrices
baseline_cost, candidate_cost = (
    sum(matrix.FN.values()) + (LAST_CLASS_COST - 1) * matrix.FN[labels[-1]] for matrix in matrices
)
violations = [
    label
    for label in labels
    if candidate.TPR[label] < max(MIN_RECALL, baseline.TPR[label] - MAX_RECALL_DROP)
]
if baseline.F1_Macro - candidate.F1_Macro > MAX_MACRO_F1_DROP:
    violations.append("macro F1")
if candidate_cost > baseline_cost:
    violations.append("cost")
print(violations)
sys.exit(1 if violations else 0)
