"""Fifteen predictions of the classes cat and dog, and functions that serialize and score them."""

import io

import pandas as pd

import gate
from tests.helpers import make_policy

LABELS = ["cat", "dog"]
POLICY = make_policy(LABELS)
MATRIX = [[8, 2], [1, 4]]
COUNTS = {"cat": {"cat": 8, "dog": 2}, "dog": {"cat": 1, "dog": 4}}
"""`MATRIX` as a snapshot stores it: the count by true label, then by predicted label."""
CELLS = [
    (true_label, predicted_label, count)
    for true_label, row in COUNTS.items()
    for predicted_label, count in row.items()
]
Y_TRUE = [true_label for true_label, _, count in CELLS for _ in range(count)]
Y_PRED = [predicted_label for _, predicted_label, count in CELLS for _ in range(count)]
TABLE = {"id": list(range(15)), "truth": Y_TRUE, "prediction": Y_PRED}
MATRIX_FRAME = pd.DataFrame(MATRIX, index=LABELS, columns=LABELS)
ACTUAL_SERIES = pd.Series(Y_TRUE, name="actual")
PREDICTED_SERIES = pd.Series(Y_PRED, name="predicted")


def compute_counts(data, policy=POLICY, **options):
    """Return the confusion counts that `gate.score` reads from `data`, in the shape of `COUNTS`."""
    return gate.score(data, policy=policy, **options).to_dict()["counts"]


def expand_lines(text):
    """Return `text` with a line break in place of each " / ", and another at the end."""
    return text.replace(" / ", "\n") + "\n"


def format_grouped_csv(count_column, *, include_proportion=False):
    """Return `CELLS` as the CSV of a GROUP BY query, with the counts in `count_column`."""
    header = f"Actual,Predicted,{count_column}"
    lines = [f"{header},share" if include_proportion else header]
    for true_label, predicted_label, count in CELLS:
        line = f"{true_label},{predicted_label},{count}"
        lines.append(f"{line},{count / len(Y_TRUE):.1%}" if include_proportion else line)
    return "\n".join(lines)


def serialize_arrays(save_function, *arrays, **named_arrays):
    """Return the bytes that `save_function`, such as `np.save`, writes for the arrays."""
    buffer = io.BytesIO()
    save_function(buffer, *arrays, **named_arrays)
    return buffer.getvalue()
