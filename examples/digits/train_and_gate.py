"""Train two scikit-learn models and gate them: the more accurate one has lost the rare digit."""

import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

import gate
from gate.render import render

RARE_DIGIT = 8
RARE_DIGIT_ROW_COUNT = 24

images, digits = load_digits(return_X_y=True)
# Undersample one digit to make it a rare class.
is_rare = digits == RARE_DIGIT
is_kept = ~is_rare | (np.cumsum(is_rare) <= RARE_DIGIT_ROW_COUNT)
x_train, x_test, y_train, y_test = train_test_split(
    images[is_kept], digits[is_kept], test_size=0.5, stratify=digits[is_kept], random_state=0
)

baseline = GaussianNB(var_smoothing=1e-4).fit(x_train, y_train)
candidate = RandomForestClassifier(min_samples_leaf=10, random_state=0).fit(x_train, y_train)

report = gate.check(
    Path(__file__).with_name("gate.yaml"),
    baseline.predict(x_test),
    candidate.predict(x_test),
    truth=y_test,
)
print(render(report, "text"), end="")
sys.exit(0 if report.passed else 1)
