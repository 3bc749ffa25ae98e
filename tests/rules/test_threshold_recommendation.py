"""The threshold or score offset that a report recommends to restore a class's recall.

The JSON report holds the recommendations under the key "rescue".
"""

import numpy as np
import pytest

import gate
from gate.render import FORMATS, render
from tests.helpers import compute_softmax, make_policy, make_scored_examples
from tests.rules.synthetic_models import (
    SCORED_ROW_COUNT,
    STRONG_SCORES,
    WEAK_SCORES,
    Y_TRUE,
    make_score_table,
)

LABELS = "abc"


def add_logit_offset(scores, label, offset):
    """Return the probabilities `scores` after adding `offset` to the logit of `label`."""
    logits = np.log(scores)
    logits[:, LABELS.index(label)] += offset
    return compute_softmax(logits)


def predict_labels(scores):
    """Return the label with the highest score in each row of `scores`."""
    return [LABELS[index] for index in scores.argmax(axis=1)]


@pytest.mark.parametrize("seed", range(8))
def test_recommended_offset_yields_reported_counts(seed):
    y_true, baseline_scores = make_scored_examples(LABELS, 300, seed, signal=2.5)
    _, retrained_scores = make_scored_examples(LABELS, 300, seed, signal=2.5, noise_seed=9)
    candidate_scores = add_logit_offset(retrained_scores, "b", -5)
    baseline = {"truth": y_true, "scores": baseline_scores}
    candidate = {"truth": y_true, "scores": candidate_scores}

    report = gate.check(make_policy(LABELS), baseline, candidate).to_dict()
    recommendation = report["rescue"]["b"]
    corrected_scores = add_logit_offset(candidate_scores, "b", recommendation["offset"])
    corrected = gate.score(candidate | {"scores": corrected_scores}).to_dict()

    assert recommendation["found"] == report["baseline"]["classes"]["b"]["tp"]
    assert corrected["classes"]["b"]["tp"] == recommendation["found"]
    assert corrected["classes"]["b"]["fp"] == recommendation["false_positives"]

    baseline_accuracy = report["baseline"]["overall"]["accuracy"]
    original_drop = baseline_accuracy - report["candidate"]["overall"]["accuracy"]
    remaining_drop = baseline_accuracy - corrected["overall"]["accuracy"]
    is_decision_moved = recommendation["diagnosis"] == "decision_moved"
    assert is_decision_moved == (remaining_drop <= original_drop / 4)

    lost_true_positives = {
        label: report["candidate"]["classes"][label]["tp"] - corrected["classes"][label]["tp"]
        for label in "ac"
    }
    assert recommendation["taken"] == {
        label: count for label, count in lost_true_positives.items() if count
    }


@pytest.mark.parametrize(("candidate_threshold", "label"), [(0.99, "1"), (0.01, "0")])
def test_recommended_threshold_yields_reported_counts(candidate_threshold, label):
    y_true, scores = make_scored_examples("01", 400, seed=3)
    table = {"truth": y_true, "p": scores[:, 1].round(2)}
    policy = make_policy("01", input={"score": "p"})

    report = gate.check(
        policy, table, dict(table), threshold=candidate_threshold, baseline_threshold=0.5
    ).to_dict()
    recommendation = report["rescue"][label]
    corrected = gate.score(table, policy=policy, threshold=recommendation["threshold"]).to_dict()

    assert corrected["classes"][label]["tp"] == recommendation["found"]
    assert corrected["classes"][label]["fp"] == recommendation["false_positives"]
    assert recommendation["found"] == report["baseline"]["classes"][label]["tp"]


def test_class_with_random_scores_is_diagnosed_as_not_known():
    candidate_scores = STRONG_SCORES.copy()
    noise = np.random.default_rng(0).random(SCORED_ROW_COUNT)
    candidate_scores[:, 1] = noise * candidate_scores[:, [0, 2]].max(axis=1) / 9
    candidate_scores /= candidate_scores.sum(axis=1, keepdims=True)
    baseline_without_scores = {
        "id": list(range(SCORED_ROW_COUNT)),
        "truth": Y_TRUE,
        "prediction": predict_labels(STRONG_SCORES),
    }

    for baseline in (make_score_table(STRONG_SCORES), baseline_without_scores):
        report = gate.check(make_policy(LABELS), baseline, make_score_table(candidate_scores))
        assert report.to_dict()["rescue"]["b"]["diagnosis"] == "not_known"


@pytest.mark.parametrize("report_format", sorted(FORMATS.keys() - {"json"}))
def test_every_report_format_includes_recommendation(report_format):
    candidate_scores = add_logit_offset(STRONG_SCORES, "b", -7)
    candidate = make_score_table(candidate_scores, prediction=predict_labels(candidate_scores))

    report = gate.check(make_policy(LABELS), make_score_table(STRONG_SCORES), candidate)
    text = render(report, report_format)

    assert "only the decision moved" in text
    assert "to its log-score finds" in text
    if report_format == "html":
        assert 'id="curves"' in text
        assert 'id="calibration"' in text


def test_no_offset_is_recommended_if_predictions_disagree_with_scores():
    y_pred = ["b" if label == "a" else label for label in Y_TRUE]
    candidate = make_score_table(STRONG_SCORES, prediction=y_pred)

    report = gate.check(make_policy(LABELS), make_score_table(WEAK_SCORES), candidate)

    assert report.lost == ["a"]
    assert report.to_dict()["rescue"] == {}
