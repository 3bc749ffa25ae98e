"""Checks for suspicious predictions: identical to the baseline's, perfect, or degenerate."""

import pytest

import gate
from tests.helpers import filter_checks, make_policy, make_prediction_tables, make_recall_matrices


@pytest.mark.parametrize(
    ("models", "expected_warning_count"),
    [
        (make_prediction_tables(("a", "a", "a", 3), ("b", "b", "b", 3)), 1),
        (make_recall_matrices(5, 5, support=9), 1),
        (make_prediction_tables(("a", "a", "b", 1), ("a", "b", "a", 1), ("b", "b", "b", 3)), 0),
        (make_recall_matrices(5, 6, support=9), 0),
    ],
    ids=["equal rows", "equal matrices", "different rows with equal counts", "different matrices"],
)
def test_check_warns_only_if_predictions_are_identical(models, expected_warning_count):
    report = gate.check(make_policy(), *models)

    assert report.passed
    assert len(filter_checks(report, limit="identical", status="warn")) == expected_warning_count


@pytest.mark.parametrize(("baseline_error_count", "expects_warning"), [(4, False), (5, True)])
def test_perfect_candidate_warns_from_five_baseline_errors(baseline_error_count, expects_warning):
    matrices = make_recall_matrices(20 - baseline_error_count, 20, support=20)

    report = gate.check(make_policy(), *matrices)

    assert report.passed
    assert bool(filter_checks(report, limit="perfect", status="warn")) is expects_warning


def test_candidate_with_one_error_is_not_reported_as_perfect():
    report = gate.check(make_policy(), *make_recall_matrices(5, 19, support=20))
    assert not filter_checks(report, limit="perfect")


def make_symmetric_matrix(true_positives, support):
    """Return a confusion matrix of two classes that each have `true_positives` of `support`."""
    error_count = support - true_positives
    return [[true_positives, error_count], [error_count, true_positives]]


@pytest.mark.parametrize(
    ("support", "best_true_positives", "worst_true_positives", "is_degenerate"),
    [(1000, 560, 520, False), (1000, 700, 520, True), (20, 13, 11, False)],
)
def test_run_is_degenerate_only_with_large_kappa_gap_and_many_extra_errors(
    support, best_true_positives, worst_true_positives, is_degenerate
):
    best_run = make_symmetric_matrix(best_true_positives, support)
    worst_run = make_symmetric_matrix(worst_true_positives, support)

    report = gate.check(make_policy(), best_run, gate.Runs([best_run, best_run, worst_run]))

    assert bool(filter_checks(report, limit="collapsed")) == is_degenerate
