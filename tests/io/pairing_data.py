"""Prediction tables of two models that have the same confusion matrix but err on different rows."""

from tests.helpers import make_prediction_tables

BASELINE, CANDIDATE = make_prediction_tables(
    ("a", "a", "b", 3), ("b", "b", "b", 3), ("a", "b", "a", 3), ("a", "a", "a", 7)
)
ROW_COUNT = 16
