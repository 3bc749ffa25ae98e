"""The policy and the 120 examples that the multi-label tests share, in every input format.

An indicator matrix has a row per example and a boolean column per label in `LABELS`.
"""

import numpy as np

from tests.helpers import make_policy

LABELS = ["ant", "bee", "cow"]
DROP_LIMIT = {"max_drop": 0.05}
POLICY = make_policy(
    LABELS,
    task="multi_label",
    evidence="significant",
    each_class={"recall": DROP_LIMIT},
    overall={"micro_f1": DROP_LIMIT, "accuracy": DROP_LIMIT, "samples_f1": DROP_LIMIT},
)

_rng = np.random.default_rng(0)
Y_TRUE = _rng.random((120, 3)) < 0.4
Y_BASELINE = Y_TRUE ^ (_rng.random((120, 3)) < 0.1)
"""`Y_TRUE` with about 10% of its entries inverted."""
Y_CANDIDATE = Y_BASELINE & (_rng.random((120, 3)) < [1, 0.2, 1])
"""`Y_BASELINE` without about 80% of its predictions of the label bee."""
SCORES = (0.3 * Y_TRUE + 0.7 * _rng.random((120, 3))).round(2)
"""Uniform noise, shifted up by 0.3 for the true labels."""


def to_label_lists(indicators):
    """Return the list of labels in each row of the indicator matrix `indicators`."""
    return [[LABELS[index] for index in np.flatnonzero(row)] for row in indicators]


def make_label_set_table(y_pred, encode_cell):
    """Return a table of `Y_TRUE` and `y_pred` in which each cell is `encode_cell(label_list)`."""
    return {
        "truth": [encode_cell(labels) for labels in to_label_lists(Y_TRUE)],
        "pred": [encode_cell(labels) for labels in to_label_lists(y_pred)],
    }


def make_label_columns(name_template, matrix):
    """Return a table with each column of `matrix`, named `name_template.format(label)`."""
    return {name_template.format(label): matrix[:, index] for index, label in enumerate(LABELS)}


TABLE_BUILDERS = {
    "lists": lambda y_pred: make_label_set_table(y_pred, list),
    "reversed and repeated": lambda y_pred: make_label_set_table(
        y_pred, lambda labels: labels[::-1] + labels[:1]
    ),
    "tuples": lambda y_pred: make_label_set_table(y_pred, tuple),
    "sets": lambda y_pred: make_label_set_table(y_pred, set),
    "arrays": lambda y_pred: make_label_set_table(y_pred, lambda labels: np.array(labels, str)),
    "NumPy's strings": lambda y_pred: make_label_set_table(
        y_pred, lambda labels: [np.str_(label) for label in labels]
    ),
    "pipes": lambda y_pred: make_label_set_table(y_pred, "|".join),
    "commas": lambda y_pred: make_label_set_table(y_pred, ", ".join),
    "spaces": lambda y_pred: make_label_set_table(y_pred, " ".join),
    "0/1 lists": lambda y_pred: {
        "truth": Y_TRUE.astype(int).tolist(),
        "pred": y_pred.astype(int).tolist(),
    },
    "0/1 columns": lambda y_pred: (
        make_label_columns("true_{}", Y_TRUE.astype(int))
        | make_label_columns("pred_{}", y_pred.astype(int))
    ),
    "boolean columns": lambda y_pred: (
        make_label_columns("{}", Y_TRUE) | make_label_columns("{}_pred", y_pred)
    ),
    "scores": lambda y_pred: (
        make_label_columns("{}", Y_TRUE.astype(int))
        | make_label_columns("prob_{}", np.where(y_pred, 0.8, 0.2))
    ),
}
"""Maps each encoding of label sets to a function that builds a table from an indicator matrix."""

BASELINE_TABLE = make_label_set_table(Y_BASELINE, list)
CANDIDATE_TABLE = make_label_set_table(Y_CANDIDATE, list)
