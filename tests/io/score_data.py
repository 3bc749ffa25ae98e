"""Probabilities of three classes for 60 examples, and functions that format and evaluate them."""

from typing import NamedTuple

import gate
from tests.helpers import make_policy, make_scored_examples

LABELS = ["ant", "bee", "cow"]
Y_TRUE, SCORES = make_scored_examples(LABELS, 60, seed=1)
Y_PRED = [LABELS[index] for index in SCORES.argmax(axis=1)]
POLICY = make_policy(LABELS, overall={"log_loss": {"max": 9}}, each_class={"auc": {"min": 0}})
"""Its limits always pass. They are there because scores are validated only if a limit uses them."""


class ModelSummary(NamedTuple):
    metrics: dict
    counts: dict


def make_score_columns(name_pattern, scores=SCORES):
    """Return one column of `scores` per label, named `name_pattern.format(label)`."""
    return {name_pattern.format(label): scores[:, index] for index, label in enumerate(LABELS)}


def summarize_model(data, policy=POLICY, **options):
    """Return the overall metrics of `data`, rounded to 6 decimals, and its confusion counts."""
    candidate = gate.check(policy, None, data, no_baseline=True, **options).to_dict()["candidate"]
    metrics = {name: round(value or 0, 6) for name, value in candidate["overall"].items()}
    return ModelSummary(metrics, candidate["counts"])
