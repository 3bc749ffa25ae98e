"""Prediction tables for the tests of `gate init`, and a reader of the policy that it writes."""

from pathlib import Path

import yaml

from tests.helpers import make_prediction_tables

BASELINE_TABLE, CANDIDATE_TABLE = make_prediction_tables(
    ("a", "a", "b", 15, "de"),
    ("a", "a", "a", 35, "de"),
    ("b", "b", "b", 50, "de"),
    ("a", "b", "a", 20, "en"),
    ("a", "a", "a", 430, "en"),
    ("b", "b", "b", 450, "en"),
    lang=4,
)
"""1,000 rows. The candidate is more accurate overall, but wrong on 15 of the 100 German rows."""
INDICATORS = {"a": [1, 0, 1, 0] * 20, "b": [0, 1, 1, 0] * 20}
"""The 0/1 column of each label in a multi-label task of 80 rows."""


def rename_columns(table, **new_names):
    """Return `table` with its columns renamed. `new_names` maps current names to new ones."""
    return {new_names.get(name, name): column for name, column in table.items()}


def make_score_columns(labels, scores, pattern="prob_{}"):
    """Return a table with a column of `scores` for each of `labels`, named by `pattern`."""
    return {pattern.format(label): scores[:, index] for index, label in enumerate(labels)}


def make_indicator_table():
    """Return a multi-label table whose `true_*` and `pred_*` columns both equal `INDICATORS`."""
    return {
        f"{role}_{label}": column
        for role in ("true", "pred")
        for label, column in INDICATORS.items()
    }


def load_policy_yaml():
    """Return the mapping in gate.yaml."""
    return yaml.safe_load(Path("gate.yaml").read_text())


def read_baseline_header():
    """Return the column names of baseline.csv."""
    return Path("baseline.csv").read_text().partition("\n")[0].split(",")
