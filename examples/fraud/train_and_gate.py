"""Gate a fraud model that is retrained without class weights.

The candidate ranks payments as well as the baseline does, but its scores are lower, so its recall
drops at the baseline's decision threshold.
"""

import sys
from pathlib import Path

from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

import gate
from gate.render import render

DECISION_THRESHOLD = 0.7

payments, is_fraud = make_classification(
    n_samples=12_000, n_informative=6, weights=[0.97], flip_y=0, class_sep=1.3, random_state=0
)
x_train, x_test, y_train, y_test = train_test_split(
    payments, is_fraud, test_size=0.5, stratify=is_fraud, random_state=0
)


def train_and_score(class_weight):
    """Train a model with `class_weight`, and return the test set's labels and fraud scores."""
    model = HistGradientBoostingClassifier(max_iter=30, class_weight=class_weight, random_state=0)
    model.fit(x_train, y_train)
    return {"truth": y_test, "risk": model.predict_proba(x_test)[:, 1]}


baseline = train_and_score(class_weight="balanced")
candidate = train_and_score(class_weight=None)
report = gate.check(
    Path(__file__).with_name("gate.yaml"), baseline, candidate, threshold=DECISION_THRESHOLD
)
print(render(report, "text"), end="")
sys.exit(0 if report.passed else 1)
