"""Which classes a macro-averaged metric includes."""

import pytest

import gate
from tests.helpers import make_policy, make_scored_examples


def test_balanced_accuracy_excludes_label_that_is_only_predicted():
    result = gate.score({"truth": list("aabb"), "prediction": list("aabc")}).to_dict()
    assert result["overall"]["balanced_accuracy"] == 0.75


def test_macro_auc_excludes_classes_in_average_without():
    y_true, scores = make_scored_examples("abc", 90, seed=1)
    policy = make_policy("abc", average_without=["a"])

    result = gate.score({"truth": y_true, "scores": scores}, policy=policy).to_dict()

    expected = (result["classes"]["b"]["auc"] + result["classes"]["c"]["auc"]) / 2
    assert result["overall"]["macro_auc"] == pytest.approx(expected)
