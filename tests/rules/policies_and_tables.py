"""Policies and tables that the tests of edited, grouped, weighted and unlabelled rows share."""

from tests.helpers import make_policy, make_prediction_tables

# Edited test sets

EDITABLE_POLICY = make_policy(
    test_set="may_change", each_class={"recall": {"min": 0.5, "max_drop": 0.1}}
)
PERFECT_BASELINE, PERFECT_CANDIDATE = make_prediction_tables(
    ("a", "a", "a", 100, "x"), ("b", "b", "b", 100, "y"), site=4
)
REGRESSED_CANDIDATE = PERFECT_CANDIDATE | {
    "prediction": ["b"] * 20 + PERFECT_CANDIDATE["prediction"][20:]
}
"""Misclassifies the first 20 rows, so its recall of class a is 0.8."""


def make_editable_policy(**keys):
    """Return a policy for the labels a-c with `test_set: may_change` and the other `keys`."""
    return make_policy("abc", test_set="may_change", **keys)


def append_rows(table, rows):
    """Return a copy of `table` extended by `rows`, which each map column names to values."""
    return {name: [*column, *(row[name] for row in rows)] for name, column in table.items()}


# Groups and weights

RECALL_DROP_LIMIT = {"each_class": {"recall": {"max_drop": 0.05}}}
MIN_AND_DROP_LIMITS = {
    "each_class": {
        metric: {"min": 0.2, "max_drop": 0.3} for metric in ("recall", "precision", "f1")
    },
    "overall": {
        metric: {"min": 0.2, "max_drop": 0.3} for metric in ("accuracy", "macro_f1", "mcc")
    },
}


def make_patient_tables(regressed_count, patient_count, rows_per_class=20):
    """Return the baseline's table and the candidate's, with the group column "patient".

    Each of `patient_count` patients has `rows_per_class` rows of class a and of class b, and every
    second patient has one more row of class b. The rows of class a come first. The baseline has no
    errors. The candidate misclassifies every row of class a of the first `regressed_count`
    patients.
    """
    class_a_specs = [
        ("a", "a", "b" if index < regressed_count else "a", rows_per_class, f"p{index}")
        for index in range(patient_count)
    ]
    class_b_specs = [
        ("b", "b", "b", rows_per_class + index % 2, f"p{index}") for index in range(patient_count)
    ]
    return make_prediction_tables(*class_a_specs, *class_b_specs, patient=4)


# Unlabelled test sets


def make_unlabelled_policy(labels="ab", max_drop=0.02, **keys):
    """Return a policy with `test_set: unlabelled` that limits the drop in accuracy to `max_drop`.

    `keys` are further top-level keys. An `overall` among them replaces the accuracy limit.
    """
    limits = {"overall": {"accuracy": {"max_drop": max_drop}}}
    return make_policy(labels, test_set="unlabelled", **limits | keys)


def make_unlabelled_tables(*row_specs):
    """Return the baseline's table and the candidate's, without a truth column.

    Each of `row_specs` is (baseline prediction, candidate prediction, row count).
    """
    rows = [spec for spec in row_specs for _ in range(spec[2])]
    shared = {"id": [f"e{index}" for index in range(len(rows))]}
    return [shared | {"prediction": [row[index] for row in rows]} for index in (0, 1)]


def make_changed_tables(changed_count):
    """Return two unlabelled tables of 200 rows that differ in the first `changed_count` rows.

    The baseline predicts a for the first 100 rows and b for the rest. Each change is from a to b.
    """
    return make_unlabelled_tables(
        ("a", "b", changed_count), ("a", "a", 100 - changed_count), ("b", "b", 100)
    )
