"""Intersection over union (IoU), per class and averaged."""

import pytest
from sklearn.metrics import jaccard_score

import gate
from tests.helpers import simulate_training_run


def test_iou_equals_scikit_learn_jaccard_score():
    run = simulate_training_run(0, a=0.5)
    expected = jaccard_score(run["truth"], run["prediction"], average=None)

    snapshot = gate.score(run).to_dict()

    assert [metrics["iou"] for metrics in snapshot["classes"].values()] == pytest.approx(expected)
    assert snapshot["overall"]["mean_iou"] == pytest.approx(expected.mean())
