"""Builders of policies and inputs, and accessors for reports, that the tests share.

A table is a dict that maps each column name to a list of values.
"""

import csv
import io
from pathlib import Path

import numpy as np
import pytest

import gate

ROOT = Path(__file__).parent.parent
DOCUMENTS_EXAMPLE = ROOT / "examples" / "documents"
BASELINE_MATRIX = [[850, 45, 5], [20, 65, 5], [0, 2, 8]]
CANDIDATE_MATRIX = [[895, 5, 0], [20, 70, 0], [10, 0, 0]]
"""More accurate than `BASELINE_MATRIX`, but it never predicts the third class."""
WAIVER_METADATA = {"reason": "relabelling", "owner": "ml-team", "expires": "2999-01-01"}
INJECTION_STRINGS = [
    "<script>alert(1)</script>",
    "a|b",
    "`tick`",
    "@name",
    "::error::boom",
    "##[error]boom",
    "[red]",
    "two\n::warning::lines",
    "\x1b[31mred",
    "=1+1",
    "{0} 100%",
    "]]>&amp;\"'",
]
"""Labels that are markup or commands in HTML, XML, Markdown, CI logs, terminals or spreadsheets."""


def make_policy(labels="ab", **keys):
    """Return a policy mapping with `labels` and the other top-level `keys`."""
    return {"version": 1, "labels": list(labels), **keys}


def make_prediction_tables(*row_specs, **column_indices):
    """Return the baseline's table and the candidate's.

    Each of `row_specs` is (truth, baseline prediction, candidate prediction, row count, ...).
    `column_indices` maps the name of each extra column to the index of its value in a row spec.
    """
    rows = [spec for spec in row_specs for _ in range(spec[3])]
    shared = {"id": [f"e{index}" for index in range(len(rows))], "truth": [row[0] for row in rows]}
    shared |= {name: [row[index] for row in rows] for name, index in column_indices.items()}
    return [shared | {"prediction": [row[index] for row in rows]} for index in (1, 2)]


def make_recall_matrices(baseline_true_positives, candidate_true_positives, support):
    """Return two confusion matrices that differ in the recall of class a. Class b has no errors."""
    return [
        [[true_positives, support - true_positives], [0, 100]]
        for true_positives in (baseline_true_positives, candidate_true_positives)
    ]


def filter_checks(report, **fields):
    """Return the JSON checks of `report` that have all of `fields`. `label` is the key "class"."""
    fields = {"class" if key == "label" else key: value for key, value in fields.items()}
    document = report if isinstance(report, dict) else report.to_dict()
    return [check for check in document["checks"] if fields.items() <= check.items()]


def get_single_check(report, **fields):
    """Return the JSON check of `report` that has all of `fields`. Exactly one must match."""
    (check,) = filter_checks(report, **fields)
    return check


def capture_error_message(*arguments, function=gate.check, **options):
    """Return the message of the GateError that `function(*arguments, **options)` must raise."""
    with pytest.raises(gate.GateError) as raised:
        function(*arguments, **options)
    return str(raised.value)


def format_csv(table):
    """Return `table` as CSV text with a header row."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([table, *zip(*table.values(), strict=True)])
    return buffer.getvalue()


def drop_columns(table, *names):
    """Return `table` without the columns in `names`."""
    return {name: column for name, column in table.items() if name not in names}


def select_rows(table, row_indices):
    """Return the rows of `table` at `row_indices`, in that order."""
    return {name: [column[index] for index in row_indices] for name, column in table.items()}


def make_scored_examples(labels, row_count, seed, signal=1.5, noise_seed=None):
    """Return `row_count` true labels, and an array of class probabilities for them.

    Calls with the same `seed` have the same true labels. `signal` is added to the logit of the true
    class, and `noise_seed` seeds extra noise that makes a different model for the same examples.
    """
    rng = np.random.default_rng(seed)
    y_true = rng.permutation(np.arange(row_count) % len(labels))
    logits = rng.normal(size=(row_count, len(labels))) + signal * np.eye(len(labels))[y_true]
    if noise_seed is not None:
        logits += np.random.default_rng(noise_seed).normal(size=logits.shape) / 2
    return [labels[index] for index in y_true], compute_softmax(logits)


def compute_softmax(logits):
    """Return the softmax of each row of `logits`."""
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


def simulate_training_run(seed, **recalls):
    """Return the prediction table of one training run on 200 examples of each of the classes a-d.

    `recalls` maps labels to their recall, which defaults to 0.9. As with real models, runs with
    different values of `seed` misclassify mostly the same examples.
    """
    labels, support = "abcd", 200
    row_count = len(labels) * support
    rng = np.random.default_rng(seed)
    y_true = np.repeat(np.arange(len(labels)), support)

    difficulty = np.tile(np.linspace(0, 1, support), len(labels)) + rng.normal(0, 0.08, row_count)
    rank_in_class = difficulty.reshape(len(labels), support).argsort().argsort().ravel()
    true_positives = np.repeat([support * recalls.get(label, 0.9) for label in labels], support)
    jitter = rng.integers(-1, 2) * (y_true > 0)  # class a keeps its exact recall
    wrong_labels = (y_true + rng.integers(1, len(labels), row_count)) % len(labels)
    y_pred = np.where(rank_in_class < true_positives + jitter, y_true, wrong_labels)
    return {
        "id": list(range(row_count)),
        "truth": [labels[index] for index in y_true],
        "prediction": [labels[index] for index in y_pred],
    }


def make_param(runs_by_default, *values):
    """Return a pytest parameter set of `values`. Unless `runs_by_default`, it needs --thorough."""
    return pytest.param(*values, marks=[] if runs_by_default else [pytest.mark.thorough])
