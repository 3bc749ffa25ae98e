"""Metrics of predicted probabilities, compared with scikit-learn on scores that include ties."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import gate
from tests.helpers import make_policy


@st.composite
def generate_tied_scores(draw):
    """Return true class indices, which include every class, and a matrix of probabilities.

    Each row normalizes integers from 0 to 4, so that many probabilities tie.
    """
    class_count = draw(st.integers(2, 4))
    extra_labels = draw(st.lists(st.integers(0, class_count - 1), max_size=25))
    y_true = [*range(class_count), *extra_labels]
    row = st.lists(st.integers(0, 4), min_size=class_count, max_size=class_count).filter(any)
    scores = np.array(draw(st.lists(row, min_size=len(y_true), max_size=len(y_true))), float)
    return np.array(y_true), scores / scores.sum(axis=1, keepdims=True)


def score_probabilities(y_true, scores, **limits):
    """Return the JSON result of `gate.score`. The labels are the column indices of `scores`."""
    policy = make_policy(range(scores.shape[1]), **limits)
    return gate.score({"truth": y_true, "scores": scores}, policy=policy).to_dict()


def compute_one_vs_rest_curve_metrics(is_positive, class_scores):
    """Return scikit-learn's ROC AUC and average precision for one class against the rest.

    Also return the maximum recall at an operating point of the precision-recall curve with
    precision >= 0.6, and at one of the ROC curve with false positive rate <= 0.25.
    """
    precision, recall, _ = metrics.precision_recall_curve(is_positive, class_scores)
    false_positive_rate, true_positive_rate, _ = metrics.roc_curve(
        is_positive, class_scores, drop_intermediate=False
    )
    return {
        "auc": metrics.roc_auc_score(is_positive, class_scores),
        "average_precision": metrics.average_precision_score(is_positive, class_scores),
        "recall_at_precision_0.6": recall[precision >= 0.6].max(),
        "recall_at_fpr_0.25": true_positive_rate[false_positive_rate <= 0.25].max(),
    }


@given(generate_tied_scores())
def test_curve_metrics_log_loss_and_brier_score_match_scikit_learn(examples):
    y_true, scores = examples
    limits = {name: {"min": 0} for name in ("recall_at_precision_0.6", "recall_at_fpr_0.25")}

    result = score_probabilities(y_true, scores, each_class=limits)

    for class_index, class_scores in enumerate(scores.T):
        class_metrics = result["classes"][str(class_index)]
        expected = compute_one_vs_rest_curve_metrics(y_true == class_index, class_scores)
        assert {name: class_metrics[name] for name in expected} == pytest.approx(expected)

    y_true_one_hot = np.eye(scores.shape[1])[y_true]
    expected = {
        "macro_auc": metrics.roc_auc_score(y_true_one_hot, scores),
        "macro_average_precision": metrics.average_precision_score(y_true_one_hot, scores),
        "log_loss": metrics.log_loss(y_true, scores),
        "brier": metrics.brier_score_loss(y_true, scores),
    }
    assert {name: result["overall"][name] for name in expected} == pytest.approx(expected)


def test_top_k_accuracy_matches_scikit_learn_and_counts_ties_as_errors():
    y_true = np.arange(200) % 5
    scores = np.random.default_rng(0).dirichlet(np.ones(5), 200)
    limits = {"overall": {"top_2_accuracy": {"min": 0}}, "each_class": {"top_2_recall": {"min": 0}}}

    result = score_probabilities(y_true, scores, **limits)

    assert result["overall"]["top_2_accuracy"] == metrics.top_k_accuracy_score(y_true, scores, k=2)
    # The top-k recall of class 0 is the top-k accuracy on its rows, which are every fifth row.
    expected_recall = metrics.top_k_accuracy_score(y_true[::5], scores[::5], k=2, labels=range(5))
    assert result["classes"]["0"]["top_2_recall"] == expected_recall

    tied_result = score_probabilities(y_true, np.full((200, 5), 0.2), **limits)
    assert tied_result["overall"]["top_2_accuracy"] == 0


def test_expected_calibration_error_is_weighted_mean_of_confidence_gaps_per_bin():
    """Half of the rows have confidence 0.9 and accuracy 0.75. The rest have 0.55 and 1."""
    y_true = np.array([0, 0, 0, 1, 1, 1, 1, 1])
    scores = np.array([[0.9, 0.1]] * 4 + [[0.45, 0.55]] * 4)

    result = score_probabilities(y_true, scores)

    assert result["overall"]["ece"] == pytest.approx((0.9 - 0.75) / 2 + (1 - 0.55) / 2)
