"""Limits on observed values: thresholds, overrides, undefined values and absent baselines."""

import pytest

import gate
from tests.helpers import (
    BASELINE_MATRIX,
    CANDIDATE_MATRIX,
    capture_error_message,
    filter_checks,
    get_single_check,
    make_policy,
    make_prediction_tables,
    make_recall_matrices,
)

# Thresholds


@pytest.mark.parametrize(
    ("limit", "baseline_true_positives", "candidate_true_positives", "support", "expected_status"),
    [
        ({"max_drop": 0.05}, 18, 17, 20, "pass"),  # in floating point, 0.050000000000000044
        ({"max_drop": 0.05}, 80, 75, 100, "pass"),
        ({"max_drop": 0.05}, 80, 74, 100, "fail"),
        ({"max_drop": 0}, 10, 90, 100, "pass"),
        ({"min": 0.9}, 1800, 1800, 2000, "pass"),
        ({"min": 0.9}, 1800, 1799, 2000, "fail"),
        ({"min": 0.9, "severity": "warn"}, 90, 89, 100, "warn"),
        ({"max_relative_drop": 0.1}, 50, 45, 100, "pass"),
        ({"max_relative_drop": 0.1}, 50, 44, 100, "fail"),
        ({"max_relative_drop": 0.1}, 0, 0, 10, "pass"),
        ({"max_relative_drop": 0.1}, 0, 4, 10, "pass"),
        ({"min_gain": 0.1}, 5, 6, 10, "pass"),
        ({"min_gain": 0.1}, 0, 0, 10, "fail"),
        ({"min_gain": 0.1}, 50, 59, 100, "fail"),
    ],
)
def test_recall_limits_are_exact_and_inclusive(
    limit, baseline_true_positives, candidate_true_positives, support, expected_status
):
    matrices = make_recall_matrices(baseline_true_positives, candidate_true_positives, support)

    report = gate.check(make_policy(classes={"a": {"recall": limit}}), *matrices)

    assert get_single_check(report, metric="recall")["status"] == expected_status
    assert report.passed is bool(report)
    assert report.passed is (expected_status != "fail")


@pytest.mark.parametrize(
    ("limit", "passing_cost", "failing_cost"),
    [
        ({"max": 12}, 12, 13),
        ({"max_rise": 3}, 13, 14),
        ({"max_relative_rise": 1.5}, 25, 26),
        ({"min_gain": 2}, 8, 9),
    ],
)
def test_cost_limits_treat_lower_values_as_better(limit, passing_cost, failing_cost):
    """Each error costs 1, so the baseline's total cost is 10."""
    policy = make_policy(costs={}, overall={"total_cost": limit})
    assert gate.check(policy, *make_recall_matrices(90, 100 - passing_cost, support=100)).passed
    assert not gate.check(policy, *make_recall_matrices(90, 100 - failing_cost, support=100)).passed


def test_message_has_enough_digits_to_distinguish_value_from_threshold():
    policy = make_policy(each_class={"recall": {"min": 0.9}})

    report = gate.check(policy, *make_recall_matrices(1800, 1799, support=2000))

    message = get_single_check(report, status="fail")["message"]
    assert "recall 0.8995 is below the minimum 0.9000" in message


def test_relative_drop_from_negative_baseline_uses_its_magnitude():
    """The baseline's MCC is -0.2, so the limit permits -0.3."""
    policy = make_policy(overall={"mcc": {"max_relative_drop": 0.5}})
    assert gate.check(policy, [[4, 6], [6, 4]], [[4, 6], [7, 3]]).verdict == "fail"
    assert gate.check(policy, [[40, 60], [60, 40]], [[35, 65], [65, 35]]).passed


def test_relative_rise_from_zero_baseline_fails():
    policy = make_policy(costs={}, overall={"total_cost": {"max_relative_rise": 9}})
    assert not gate.check(policy, *make_recall_matrices(100, 99, support=100)).passed


def test_class_settings_override_each_class_per_limit():
    policy = make_policy(
        "ABC",
        each_class={"recall": {"min": 0.9, "max_drop": 0, "severity": "warn"}, "f1": {"min": 0.1}},
        classes={
            "A": {"recall": {"min": 0.99}},
            "B": {"recall": {"min": None}},
            "C": {"recall": None},
        },
    )

    report = gate.check(policy, CANDIDATE_MATRIX, BASELINE_MATRIX)

    recall_checks = filter_checks(report, metric="recall")
    assert {(check["class"], check["limit"], check["status"]) for check in recall_checks} == {
        ("A", "min", "fail"),
        ("A", "max_drop", "warn"),
        ("B", "max_drop", "warn"),
    }
    assert len(filter_checks(report, metric="f1")) == 3


# Undefined values and empty classes


@pytest.mark.parametrize(
    ("limit", "baseline", "candidate", "expected_status"),
    [
        ({"min": 0}, [[1, 1], [0, 2]], [[0, 2], [0, 2]], "fail"),
        ({"min": 0, "severity": "warn"}, [[1, 1], [0, 2]], [[0, 2], [0, 2]], "warn"),
        ({"max_drop": 1}, [[1, 1], [0, 2]], [[0, 2], [0, 2]], "fail"),
        ({"max_drop": 1, "evidence": "significant"}, [[1, 1], [0, 2]], [[0, 2], [0, 2]], "fail"),
        ({"max_drop": 0}, [[0, 2], [1, 1]], [[0, 2], [0, 2]], "skipped"),
        ({"min_gain": 0.1}, [[0, 2], [1, 1]], [[0, 2], [0, 2]], "fail"),
        ({"min_gain": 1}, [[0, 2], [0, 2]], [[1, 1], [1, 1]], "skipped"),
    ],
)
def test_undefined_precision_violates_or_skips_limit(limit, baseline, candidate, expected_status):
    report = gate.check(make_policy(classes={"a": {"precision": limit}}), baseline, candidate)
    assert get_single_check(report, metric="precision")["status"] == expected_status


def test_undefined_precision_fails_minimum_even_if_baseline_precision_is_zero():
    policy = make_policy(classes={"a": {"precision": {"min": 0}}})
    assert not gate.check(policy, [[0, 2], [1, 1]], [[0, 2], [0, 2]]).passed


@pytest.mark.parametrize(
    ("support_limit", "expected_support_status", "expected_recall_status"),
    [
        ({}, "fail", "fail"),
        ({"support": {"min": 20, "severity": "warn"}}, "fail", "fail"),
        ({"support": {"min": 0, "severity": "warn"}}, "pass", "skipped"),
        ({"support": {"min": 0}}, "pass", "skipped"),
        ({"support": {"min": None}}, "pass", "skipped"),
    ],
)
def test_empty_class_fails_unless_support_limit_permits_it(
    support_limit, expected_support_status, expected_recall_status
):
    policy = make_policy(classes={"b": {"recall": {"min": 0}, **support_limit}})

    report = gate.check(policy, [[4, 1], [0, 0]], [[5, 0], [0, 0]])

    support_check = get_single_check(report, label="b", metric="support")
    recall_check = get_single_check(report, label="b", metric="recall")
    assert support_check["status"] == expected_support_status
    assert recall_check["status"] == expected_recall_status


@pytest.mark.parametrize(
    "matrix", [[[4, 1], [0, 0]], [[4, 0], [1, 0]]], ids=["only predicted", "never predicted"]
)
def test_precision_minimum_applies_to_class_that_may_be_empty(matrix):
    policy = make_policy(each_class={"support": {"min": 0}, "precision": {"min": 0.5}})
    report = gate.check(policy, matrix, matrix)
    assert get_single_check(report, label="b", metric="precision")["status"] == "fail"


def test_support_minimum_with_warn_severity_warns_for_small_class():
    policy = make_policy(classes={"a": {"support": {"min": 20, "severity": "warn"}}})
    report = gate.check(policy, *make_recall_matrices(5, 6, support=10))
    assert get_single_check(report, label="a", metric="support")["status"] == "warn"


def test_empty_class_reports_configured_support_minimum():
    policy = make_policy(classes={"b": {"support": {"min": 20}}})
    matrix = [[4, 1], [0, 0]]
    assert get_single_check(gate.check(policy, matrix, matrix), status="fail")["threshold"] == 20


def test_empty_class_adds_nothing_to_flip_rate_or_mean_cost():
    limits = {"flip_rate": {"max": 0}, "mean_cost": {"max": 0}}
    policy = make_policy(costs={}, overall=limits, classes={"b": {"support": {"min": 0}}})

    report = gate.check(policy, *make_prediction_tables(("a", "a", "a", 3)))

    assert report.passed
    assert get_single_check(report, label="b", metric="capability")["status"] == "skipped"


# Confusions, flip rate and predicted rate


def test_confusion_limits_check_count_and_rate_of_matrix_cell():
    confusions = [
        {"truth": "C", "prediction": "A", "count": {"max": 0}, "rate": {"max_rise": 0.5}},
        {"truth": "A", "prediction": "B", "rate": {"max": 0.01}},
    ]
    policy = make_policy("ABC", confusions=confusions)

    report = gate.check(policy, BASELINE_MATRIX, CANDIDATE_MATRIX)

    results = [
        (check["baseline"], check["candidate"], check["status"])
        for check in filter_checks(report)
        if check["prediction"]
    ]
    assert results == [(0, 10, "fail"), (0, 1, "fail"), (0.05, 5 / 900, "pass")]


FLIP_RATE_POLICY = make_policy(
    overall={"flip_rate": {"max": 0.1}},
    each_class={"flip_rate": {"max": 0.1}, "recall": {"max_drop": 0}},
)


def test_flip_rate_detects_negative_flips_when_recall_is_unchanged():
    tables = make_prediction_tables(
        ("a", "a", "b", 2), ("a", "b", "a", 2), ("a", "a", "a", 6), ("b", "b", "b", 10)
    )

    report = gate.check(FLIP_RATE_POLICY, *tables).to_dict()

    results = [
        (check["class"], check["candidate"], check["status"])
        for check in filter_checks(report, metric="flip_rate")
    ]
    assert results == [(None, 0.1, "pass"), ("a", 0.2, "fail"), ("b", 0, "pass")]
    assert report["flips"]["a"] == {
        "broken": 2,
        "fixed": 2,
        "went_to": {"b": 2},
        "ids": ["e0", "e1"],
    }
    assert report["candidate"]["classes"]["a"]["flip_rate"] == 0.2


def test_flip_rate_limit_rejects_confusion_matrices():
    matrices = make_recall_matrices(5, 5, support=10)
    assert "needs paired rows" in capture_error_message(FLIP_RATE_POLICY, *matrices)


@pytest.mark.parametrize(
    ("limit_name", "expected_label"), [("max_relative_rise", "b"), ("max_relative_drop", "a")]
)
def test_predicted_rate_limit_applies_without_scores(limit_name, expected_label):
    policy = make_policy(evidence="significant", each_class={"predicted_rate": {limit_name: 0.2}})
    tables = make_prediction_tables(("a", "a", "a", 70), ("a", "a", "b", 30), ("b", "b", "b", 50))
    assert get_single_check(gate.check(policy, *tables), status="fail")["class"] == expected_label


# No baseline


def test_no_baseline_option_evaluates_only_absolute_limits():
    limits = {"recall": {"min": 0.7, "max_drop": 0}, "flip_rate": {"max": 0}}
    policy = make_policy("ABC", each_class=limits)

    report = gate.check(policy, None, BASELINE_MATRIX, no_baseline=True).to_dict()

    assert report["verdict"] == "pass"
    assert report["baseline"] is None
    skipped_limits = {check["limit"] for check in filter_checks(report, status="skipped")}
    assert skipped_limits == {"max_drop", "max", "capability"}
    assert not gate.check(policy, None, CANDIDATE_MATRIX, no_baseline=True).passed
    assert "no baseline" in capture_error_message(policy, None, BASELINE_MATRIX)


def test_no_baseline_option_accepts_support_minimum_of_two_as_only_limit():
    policy = make_policy("ABC", each_class={"support": {"min": 2}})
    assert gate.check(policy, None, BASELINE_MATRIX, no_baseline=True)


@pytest.mark.parametrize("limits", [{}, {"recall": {"max_drop": 0}}, {"support": {"min": 1}}])
def test_no_baseline_option_rejects_policy_with_nothing_to_evaluate(limits):
    policy = make_policy("ABC", each_class=limits)
    message = capture_error_message(policy, None, BASELINE_MATRIX, no_baseline=True)
    assert "nothing to judge" in message
