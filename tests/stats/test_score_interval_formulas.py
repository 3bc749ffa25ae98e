"""Estimates and confidence intervals of score metrics, compared with independent computations."""

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics

import gate
from tests.helpers import get_single_check, make_policy, make_scored_examples
from tests.stats.reference_intervals import compute_clopper_pearson_interval, compute_t_interval
from tests.stats.reported_statistics import PATIENT_GROUPS, get_change_interval, get_value_interval

LABELS = "abc"
ROW_COUNT = 62
Y_TRUE, CANDIDATE_SCORES = make_scored_examples(LABELS, ROW_COUNT, seed=5, signal=1)
_, BASELINE_SCORES = make_scored_examples(LABELS, ROW_COUNT, seed=5, signal=1, noise_seed=1)
ONE_HOT = np.equal.outer(Y_TRUE, list(LABELS))
IS_CLASS_A = ONE_HOT[:, 0]
CLASS_A_SUPPORT = IS_CLASS_A.sum()

EXAMPLES = {"id": list(range(ROW_COUNT)), "truth": Y_TRUE, "patient": np.arange(ROW_COUNT) // 7}
BASELINE = EXAMPLES | {"scores": BASELINE_SCORES}
CANDIDATE = EXAMPLES | {"scores": CANDIDATE_SCORES}
SAMPLING_UNITS = [({}, EXAMPLES["id"]), (PATIENT_GROUPS, EXAMPLES["patient"])]
"""The policy keys, and each row's unit id, for independent rows and for groups."""


def compute_delong_auc(scores, class_index):
    """Return the one-vs-rest AUC of a class, and each row's influence from DeLong's placements."""
    is_positive = ONE_HOT[:, class_index]
    class_scores = scores[:, class_index]
    is_concordant = np.greater.outer(class_scores[is_positive], class_scores[~is_positive])
    auc = is_concordant.mean()
    influences = np.empty(len(scores))
    influences[is_positive] = (is_concordant.mean(axis=1) - auc) / is_positive.sum()
    influences[~is_positive] = (is_concordant.mean(axis=0) - auc) / (~is_positive).sum()
    return auc, influences


def compute_class_a_interval(value, influences):
    """Return the t interval around `value`, with the examples of class a as the units."""
    return compute_t_interval(value, influences, CLASS_A_SUPPORT, 1 / CLASS_A_SUPPORT)


# Ranking metrics


def test_auc_interval_matches_delong():
    expected = compute_class_a_interval(*compute_delong_auc(CANDIDATE_SCORES, 0))
    assert get_value_interval("auc", "a", CANDIDATE, labels=LABELS) == pytest.approx(expected)


def test_paired_auc_change_interval_matches_delong():
    baseline_auc, baseline_influences = compute_delong_auc(BASELINE_SCORES, 0)
    candidate_auc, candidate_influences = compute_delong_auc(CANDIDATE_SCORES, 0)
    expected = compute_class_a_interval(
        candidate_auc - baseline_auc, candidate_influences - baseline_influences
    )

    interval = get_change_interval("auc", "a", BASELINE, CANDIDATE, labels=LABELS)

    assert interval == pytest.approx(expected)


def test_grouped_auc_interval_counts_only_groups_that_contain_class():
    auc, influences = compute_delong_auc(CANDIDATE_SCORES, 0)
    patients = np.arange(ROW_COUNT) // 3
    positives_by_group = np.bincount(patients, IS_CLASS_A)
    expected = compute_t_interval(
        auc,
        np.bincount(patients, influences),
        unit_count=np.count_nonzero(positives_by_group),
        pseudo_count_effect=positives_by_group @ positives_by_group / positives_by_group.sum() ** 2,
    )
    candidate = CANDIDATE | {"patient": patients}

    interval = get_value_interval("auc", "a", candidate, labels=LABELS, **PATIENT_GROUPS)

    assert interval == pytest.approx(expected)


def test_auc_change_interval_against_snapshot_adds_margins_in_quadrature():
    baseline_auc, baseline_influences = compute_delong_auc(BASELINE_SCORES, 0)
    candidate_auc, candidate_influences = compute_delong_auc(CANDIDATE_SCORES, 0)
    _, baseline_margin = compute_class_a_interval(0, baseline_influences)
    _, candidate_margin = compute_class_a_interval(0, candidate_influences)
    margin = np.hypot(baseline_margin, candidate_margin)
    change = candidate_auc - baseline_auc
    policy = make_policy(LABELS, classes={"a": {"auc": {"max_drop": 1}}})
    snapshot = gate.score(BASELINE, policy=policy).to_dict()

    interval = get_change_interval("auc", "a", snapshot, CANDIDATE, labels=LABELS)

    assert interval == pytest.approx([change - margin, change + margin])


def test_auc_minimum_reports_baseline_value_only_if_baseline_has_scores():
    policy = make_policy(LABELS, classes={"a": {"auc": {"min": 0.5}}})
    expected_auc = metrics.roc_auc_score(IS_CLASS_A, BASELINE_SCORES[:, 0])

    scored_report = gate.check(policy, BASELINE, CANDIDATE)
    unscored_report = gate.check(policy, EXAMPLES | {"prediction": Y_TRUE}, CANDIDATE)

    assert get_single_check(scored_report, metric="auc")["baseline"] == pytest.approx(expected_auc)
    assert get_single_check(unscored_report, metric="auc")["baseline"] is None


def test_macro_auc_interval_uses_support_of_smallest_class():
    class_results = [compute_delong_auc(CANDIDATE_SCORES, index) for index in range(len(LABELS))]
    aucs, influences = zip(*class_results, strict=True)
    smallest_support = 20
    expected = compute_t_interval(
        np.mean(aucs),
        np.mean(influences, axis=0),
        unit_count=smallest_support,
        pseudo_count_effect=np.linalg.norm(1 / ONE_HOT.sum(axis=0)) / len(LABELS),
    )

    interval = get_value_interval("macro_auc", None, CANDIDATE, labels=LABELS)
    assert interval == pytest.approx(expected)

    one_row_groups = CANDIDATE | {"patient": EXAMPLES["id"]}
    grouped_interval = get_value_interval(
        "macro_auc", None, one_row_groups, labels=LABELS, **PATIENT_GROUPS
    )
    assert grouped_interval == pytest.approx(expected)


def test_top_k_accuracy_interval_is_clopper_pearson_with_one_trial_fewer():
    accuracy = metrics.top_k_accuracy_score(Y_TRUE, CANDIDATE_SCORES, k=2)
    trials = ROW_COUNT - 1
    expected = compute_clopper_pearson_interval(accuracy * trials, (1 - accuracy) * trials)

    interval = get_value_interval("top_2_accuracy", None, CANDIDATE, labels=LABELS)

    assert interval == pytest.approx(expected)


def test_recall_at_fpr_interval_includes_variance_of_threshold():
    """The logits of class a are standard normal, and those of class b are 1 higher."""
    support = 2000
    quantiles = stats.norm.ppf((np.arange(support) + 0.5) / support)
    logits = np.concatenate([quantiles, quantiles + 1])
    table = {"truth": ["a"] * support + ["b"] * support, "p": special.expit(logits)}
    threshold = stats.norm.isf(0.1)
    recall = stats.norm.sf(threshold - 1)
    roc_slope = stats.norm.pdf(threshold - 1) / stats.norm.pdf(threshold)
    standard_error = np.sqrt((recall * (1 - recall) + roc_slope**2 * 0.1 * 0.9) / support)

    lower, upper = get_value_interval(
        "recall_at_fpr_0.1", "b", table, positive="b", input={"score": "p"}
    )

    assert (upper - lower) / 2 == pytest.approx(stats.norm.ppf(0.95) * standard_error, rel=0.03)


def test_average_precision_interval_matches_jackknife():
    scores = CANDIDATE_SCORES[:, 0]
    average_precision = metrics.average_precision_score(IS_CLASS_A, scores)
    leave_one_out = np.array(
        [
            metrics.average_precision_score(np.delete(IS_CLASS_A, index), np.delete(scores, index))
            for index in range(ROW_COUNT)
        ]
    )
    positive_mean = leave_one_out[IS_CLASS_A].mean()
    negative_mean = leave_one_out[~IS_CLASS_A].mean()
    influences = np.where(IS_CLASS_A, positive_mean, negative_mean) - leave_one_out

    for policy_keys, unit_ids in SAMPLING_UNITS:
        proportions = np.bincount(unit_ids, IS_CLASS_A) / CLASS_A_SUPPORT
        expected = compute_t_interval(
            average_precision,
            np.bincount(unit_ids, influences),
            unit_count=np.count_nonzero(proportions),
            pseudo_count_effect=proportions @ proportions,
        )
        interval = get_value_interval(
            "average_precision", "a", CANDIDATE, labels=LABELS, **policy_keys
        )
        assert interval == pytest.approx(np.minimum(expected, 1), abs=2e-3)


# Losses and calibration error


@pytest.mark.parametrize(("policy_keys", "unit_ids"), SAMPLING_UNITS, ids=["rows", "groups"])
@pytest.mark.parametrize(
    ("metric", "row_losses", "unobserved_row_loss"),
    [
        ("log_loss", -np.log(CANDIDATE_SCORES[ONE_HOT]), 13.8),  # -log(1e-6)
        ("brier", ((CANDIDATE_SCORES - ONE_HOT) ** 2).sum(axis=1), 1),
    ],
)
def test_mean_loss_interval_is_student_t_interval(
    metric, row_losses, unobserved_row_loss, policy_keys, unit_ids
):
    influences = np.bincount(unit_ids, row_losses - row_losses.mean()) / ROW_COUNT
    proportions = np.bincount(unit_ids) / ROW_COUNT
    expected = compute_t_interval(
        row_losses.mean(),
        influences,
        unit_count=len(influences),
        pseudo_count_effect=unobserved_row_loss * proportions @ proportions,
    )

    interval = get_value_interval(metric, None, CANDIDATE, labels=LABELS, **policy_keys)

    assert interval == pytest.approx(np.maximum(expected, 0))


def test_grouped_brier_rise_p_value_matches_t_test_between_groups():
    """The models are swapped, so that the loss rises. Eight groups have 7 rows, and one has 6."""
    row_rises = ((BASELINE_SCORES - ONE_HOT) ** 2 - (CANDIDATE_SCORES - ONE_HOT) ** 2).sum(axis=1)
    influences = np.bincount(EXAMPLES["patient"], row_rises - row_rises.mean()) / ROW_COUNT
    group_count = 9
    variance = influences @ influences * group_count / (group_count - 1)
    pseudo_count_effect = (8 * 7**2 + 6**2) / ROW_COUNT**2
    standard_error = np.hypot(np.sqrt(variance), pseudo_count_effect)
    expected_p_value = stats.t.sf(row_rises.mean() / standard_error, group_count - 1)
    policy = make_policy(
        LABELS, evidence="significant", **PATIENT_GROUPS, overall={"brier": {"max_rise": 0}}
    )

    check = get_single_check(gate.check(policy, CANDIDATE, BASELINE), metric="brier")

    assert check["status"] == "warn"
    assert check["p_value"] == pytest.approx(expected_p_value, abs=1e-4)


@pytest.mark.parametrize(
    ("max_relative_rise", "expected_verdict"),
    [(0.5, "inconclusive"), (0.7, "inconclusive"), (0.9, "pass")],
)
def test_proven_relative_limit_includes_sampling_error_of_baseline(
    max_relative_rise, expected_verdict
):
    """The models are equal, but the permitted rise is a multiple of an uncertain Brier score."""
    table = {"truth": ["a"] * 40, "scores": [[1.0, 0.0]] * 36 + [[0.0, 1.0]] * 4}
    limits = {"brier": {"max_relative_rise": max_relative_rise, "evidence": "proven"}}
    policy = make_policy(overall=limits, classes={"b": {"support": {"min": 0}}})
    brier_score = 0.1
    standard_error = np.sqrt(brier_score * 0.9 / 39)
    margin = stats.t.ppf(0.95, 39) * np.hypot(max_relative_rise * standard_error, 1 / 40)

    assert (margin <= max_relative_rise * brier_score) == (expected_verdict == "pass")
    assert gate.check(policy, table, table).verdict == expected_verdict


def test_calibration_error_interval_matches_formula_for_single_bin():
    """All rows are in one bin, whose confidence of 0.8 is 0.2 above its accuracy."""
    table = {"truth": ["a"] * 60 + ["b"] * 40, "scores": [[0.8, 0.2]] * 100}
    standard_error = np.hypot(np.sqrt(0.6 * 0.4 / 99), 0.6 * np.sqrt(0.8 * 0.2 / 100) + 1 / 100)
    margin = stats.t.ppf(0.95, 99) * standard_error

    report = gate.check(make_policy(overall={"ece": {"max": 1}}), None, table, no_baseline=True)

    interval = get_single_check(report, metric="ece")["interval"]
    assert interval == pytest.approx([0.2 - margin, 0.2 + margin])
