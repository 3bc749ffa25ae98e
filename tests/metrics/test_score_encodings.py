"""Metrics of scores that are encoded as logits, JSON records or rounded probabilities."""

import numpy as np
import pytest
from scipy import special
from sklearn import metrics

import gate
from tests.helpers import capture_error_message, make_policy


def test_log_loss_does_not_overflow_on_large_logits():
    table = {"truth": ["a", "b"], "scores": np.array([[800.0, 0], [0, 1]])}
    result = gate.score(table, policy=make_policy(input={"scale": "logit"})).to_dict()
    assert result["overall"]["log_loss"] == pytest.approx(-np.log(special.expit(1)) / 2)


@pytest.mark.parametrize("positive_label", ["a", "b"])
def test_single_logit_is_log_odds_of_positive_label(positive_label):
    y_true = np.array(list("aabb"))
    logits = np.array([2, -0.5, 0.25, -3])
    policy = make_policy(positive=positive_label, input={"score": "z", "scale": "logit"})

    overall = gate.score({"truth": y_true, "z": logits}, policy=policy).to_dict()["overall"]

    is_positive = y_true == positive_label
    probabilities = special.expit(logits)
    assert overall["log_loss"] == pytest.approx(metrics.log_loss(is_positive, probabilities))
    assert overall["brier"] == pytest.approx(metrics.brier_score_loss(is_positive, probabilities))


@pytest.mark.parametrize(
    "record",
    ['{"labels": ["b", "a"], "scores": [0.25, 0.75]}', '{"type": 1, "values": [0.75, 0.25]}'],
)
def test_json_score_record_is_parsed_without_optional_keys(record):
    table = {"truth": ["a", "b"], "scores": [record] * 2}
    result = gate.score(table, policy=make_policy()).to_dict()
    assert result["counts"] == {"a": {"a": 1}, "b": {"a": 1}}


@pytest.mark.parametrize(
    ("valid_row", "invalid_row"),
    [
        ([1.00001, 0], [1.001, 0]),
        ([1, -0.00001], [1, -0.001]),
        ([0.5, 0.51], [0.5, 0.52]),
        ([0.5, 0.505], [0.5, 0.507]),
        ([0.5, 0.50499], [0.5, 0.50501]),
    ],
)
def test_probabilities_are_accepted_only_within_rounding_tolerance(valid_row, invalid_row):
    policy = make_policy(overall={"brier": {"max": 1}})
    valid_table = {"truth": ["a", "b"], "scores": [valid_row, [0, 1]]}
    invalid_table = valid_table | {"scores": [invalid_row, [0, 1]]}

    assert gate.check(policy, None, valid_table, no_baseline=True).passed
    assert "row 1" in capture_error_message(policy, None, invalid_table, no_baseline=True)
