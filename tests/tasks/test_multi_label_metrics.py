"""Multi-label metrics, p-values and confidence intervals, compared with reference computations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import gate
from tests.helpers import (
    capture_error_message,
    get_single_check,
    make_policy,
    make_prediction_tables,
)
from tests.tasks.multi_label_data import (
    BASELINE_TABLE,
    CANDIDATE_TABLE,
    DROP_LIMIT,
    LABELS,
    POLICY,
    SCORES,
    Y_TRUE,
    to_label_lists,
)

INDICATOR_ROWS = st.lists(st.tuples(*[st.booleans()] * 6), min_size=1, max_size=20)
"""Each row has the true indicators of the three labels, then the predicted indicators."""
Z_SCORE = 1.645
"""The standard normal quantile of a one-sided 95% confidence bound."""


def compute_reference_metric(metric, y_true, y_pred):
    """Return the overall `metric` of two indicator matrices. Every error has a cost of 1."""
    f1_numerators = 2 * (y_true & y_pred)
    f1_denominators = y_true.astype(int) + y_pred.astype(int)
    row_f1 = f1_numerators.sum(axis=1) / f1_denominators.sum(axis=1).clip(1)
    return {
        "accuracy": (y_true == y_pred).all(axis=1).mean(),
        "samples_f1": np.where(f1_denominators.any(axis=1), row_f1, 1).mean(),
        "micro_f1": f1_numerators.sum() / f1_denominators.sum(),
        "macro_f1": (f1_numerators.sum(axis=0) / f1_denominators.sum(axis=0)).mean(),
        "hamming_loss": (y_true != y_pred).mean(),
        "mean_cost": (y_true != y_pred).sum(axis=1).mean(),
    }[metric]


@settings(max_examples=settings().max_examples // 2)
@given(INDICATOR_ROWS, st.booleans())
def test_metrics_match_scikit_learn(rows, is_weighted):
    y_true, y_pred = np.hsplit(np.array(rows), 2)
    weights = 1 + (np.arange(len(rows)) % 3) / 4 if is_weighted else np.ones(len(rows))
    table = {"truth": to_label_lists(y_true), "prediction": to_label_lists(y_pred), "w": weights}

    result = gate.score(table, policy=POLICY, weight_column="w" if is_weighted else "").to_dict()

    arguments = {"y_true": y_true, "y_pred": y_pred, "sample_weight": weights}
    expected = {
        "accuracy": metrics.accuracy_score(**arguments),
        "hamming_loss": metrics.hamming_loss(**arguments),
        "samples_f1": metrics.f1_score(**arguments, average="samples", zero_division=1),
    }
    for average in ("micro", "macro", "weighted"):
        expected[f"{average}_f1"] = metrics.f1_score(**arguments, average=average, zero_division=0)
    assert {name: result["overall"][name] or 0 for name in expected} == pytest.approx(expected)

    confusion_matrices = metrics.multilabel_confusion_matrix(y_true, y_pred)
    for label, confusion_matrix in zip(LABELS, confusion_matrices, strict=True):
        _, fp, fn, tp = confusion_matrix.ravel()
        assert [result["classes"][label][key] for key in ("tp", "fp", "fn")] == [tp, fp, fn]


def test_total_cost_sums_false_negative_and_false_positive_costs_per_label():
    policy = POLICY | {"costs": {"miss": {"ant": 100}, "false_alarm": {"bee": 5}, "default": 2}}
    table = {"truth": [["ant"], ["cow"], []], "prediction": [["bee"], [], ["ant"]]}

    overall = gate.score(table, policy=policy).to_dict()["overall"]

    assert overall["total_cost"] == 109  # the rows cost 100 + 5, 2 and 2
    assert overall["mean_cost"] == 109 / 3


def test_overall_sign_test_uses_example_as_sampling_unit():
    """The 9 false negatives lie in 3 examples, so the p-value is (1/2)^3."""
    all_labels = ["ant", "bee", "cow"]
    tables = make_prediction_tables(
        (all_labels, all_labels, [], 3), (all_labels, all_labels, all_labels, 10)
    )

    assert get_single_check(gate.check(POLICY, *tables), metric="micro_f1")["p_value"] == 1 / 8


def test_sign_test_uses_group_as_sampling_unit():
    """Recall drops in each of the 3 groups, so the p-value is (1/2)^3."""
    group_column = {"patient": [index // 40 for index in range(120)]}
    baseline = BASELINE_TABLE | group_column
    candidate = CANDIDATE_TABLE | group_column

    report = gate.check(POLICY, baseline, candidate, group_column="patient")

    assert get_single_check(report, label="bee", metric="recall")["p_value"] == 1 / 8


@pytest.mark.parametrize(
    "metric", ["accuracy", "samples_f1", "micro_f1", "macro_f1", "hamming_loss", "mean_cost"]
)
def test_interval_width_matches_paired_bootstrap_standard_error(metric):
    # One random number per row decides all of its labels, so labels and errors are correlated.
    row_count = 3000
    y_true = np.random.default_rng(1).random((row_count, 1)) < np.array([0.5, 0.4, 0.3])
    y_baseline = y_true ^ (np.random.default_rng(2).random((row_count, 1)) < 0.2)
    y_candidate = y_true ^ (np.random.default_rng(3).random((row_count, 1)) < 0.2)
    limit = {"max_rise": 1} if metric in ("hamming_loss", "mean_cost") else {"max_drop": 1}
    policy = make_policy(LABELS, task="multi_label", overall={metric: limit}, costs={"default": 1})

    report = gate.check(
        policy, y_baseline.astype(int), y_candidate.astype(int), truth=y_true.astype(int)
    )

    resamples = np.random.default_rng(0).integers(0, row_count, (200, row_count))
    differences = [
        compute_reference_metric(metric, y_true[indices], y_candidate[indices])
        - compute_reference_metric(metric, y_true[indices], y_baseline[indices])
        for indices in resamples
    ]
    lower, upper = get_single_check(report, metric=metric)["interval"]
    assert (upper - lower) / 2 == pytest.approx(Z_SCORE * np.std(differences), rel=0.15)


def test_per_label_thresholds_are_applied_and_recommended_threshold_passes():
    policy = POLICY | {"classes": {"ant": {"average_precision": DROP_LIMIT}}}
    baseline_thresholds = {"ant": 0.4, "bee": 0.5, "cow": 0.6}

    def check_with_bee_threshold(threshold):
        return gate.check(
            policy,
            SCORES,
            SCORES.copy(),
            truth=to_label_lists(Y_TRUE),
            baseline_threshold=baseline_thresholds,
            threshold=baseline_thresholds | {"bee": threshold},
        )

    report = check_with_bee_threshold(0.95).to_dict()
    ant_metrics = report["baseline"]["classes"]["ant"]
    expected_average_precision = metrics.average_precision_score(Y_TRUE[:, 0], SCORES[:, 0])
    assert ant_metrics["tp"] == (Y_TRUE & (SCORES >= 0.4))[:, 0].sum()
    assert ant_metrics["average_precision"] == pytest.approx(expected_average_precision)

    recommendation = report["rescue"]["bee"]
    corrected_report = check_with_bee_threshold(recommendation["threshold"])
    bee_metrics = corrected_report.to_dict()["candidate"]["classes"]["bee"]
    assert corrected_report.passed
    assert bee_metrics["fp"] == recommendation["false_positives"]


@pytest.mark.parametrize(
    "policy_keys",
    [
        {"overall": {"mcc": DROP_LIMIT}},
        {"overall": {"log_loss": {"max": 1}}},
        {"costs": {"matrix": {"ant": 2}}},
        {"confusions": [{"truth": "ant", "prediction": "bee", "count": {"max": 0}}]},
    ],
)
def test_multi_label_task_rejects_single_label_policy_keys(policy_keys):
    tables = BASELINE_TABLE, CANDIDATE_TABLE
    policy_without_task = make_policy(LABELS, **policy_keys)

    assert "no meaning" in capture_error_message(POLICY | policy_keys, *tables)
    assert "no meaning" in capture_error_message(policy_without_task, *tables, task="multi_label")


def test_single_label_task_rejects_samples_f1():
    policy = make_policy(overall={"samples_f1": DROP_LIMIT})
    assert "no meaning" in capture_error_message(policy, [[1, 0], [0, 1]], [[1, 0], [0, 1]])
