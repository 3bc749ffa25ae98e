"""Score confidence bounds allow for errors that do not occur in the test set.

A cell is a triple (truth, baseline prediction, candidate prediction) of the joint count table.
"""

import itertools
from collections import Counter
from functools import partial

import numpy as np
import pytest
from scipy import optimize

import gate
from gate.metrics.counts import ModelCounts
from gate.metrics.definitions import OVERALL_METRICS
from gate.metrics.model_metrics import ModelMetrics
from gate.policy.loader import load_policy
from tests.helpers import filter_checks, get_single_check, make_policy, make_prediction_tables
from tests.stats.interval_policies import (
    COSTS,
    Z_SCORE,
    make_all_metrics_policy,
    make_permissive_limits,
)


def make_error_free_tables(labels, support):
    """Return two tables with `support` correct predictions for each of `labels`."""
    return make_prediction_tables(*((label, label, label, support) for label in labels))


def compute_wilson_upper_bound(row_count):
    """Return the Wilson score upper bound on the error rate, given 0 errors in `row_count` rows."""
    return Z_SCORE**2 / (row_count + Z_SCORE**2)


def compute_exhaustive_score_bounds(statistic, counts, gradient):
    """Return score bounds on `statistic(counts)`, by inverting Pearson's score test on all cells.

    `gradient` is that of `statistic` for the lower bound, and its negation for the upper bound.
    The counts are tilted against `gradient` until the test statistic reaches `Z_SCORE` squared.
    Any remaining mass belongs to the least favourable cells. The result has a bound for assigning
    it to each one of those cells, and a bound for dividing it equally among them.
    """
    direction = gradient / -gradient.min()  # -1 for the least favourable cells
    is_observed = counts > 0
    max_tilt = 1 - 1e-9

    def compute_excess_chi_squared(tilt):
        tilted_total = (counts[is_observed] / (1 + tilt * direction[is_observed])).sum()
        return tilted_total - counts.sum() - Z_SCORE**2

    if compute_excess_chi_squared(max_tilt) < 0:
        tilt = max_tilt
    else:
        tilt = optimize.brentq(compute_excess_chi_squared, 0, max_tilt)
    tilted_counts = counts / (1 + tilt * direction)
    remaining_mass = -compute_excess_chi_squared(tilt)

    is_least_favourable = direction < -0.999
    single_cell_allocations = np.eye(len(counts))[is_least_favourable]
    uniform_allocation = is_least_favourable / is_least_favourable.sum()
    return [
        statistic(tilted_counts + remaining_mass * allocation)
        for allocation in [*single_cell_allocations, uniform_allocation]
    ]


@pytest.mark.parametrize(
    ("costs", "max_cost"), [({}, 1), (COSTS, 10), ({"matrix": {"b": {"c": 4}}}, 4)]
)
def test_mean_cost_bound_without_errors_is_wilson_bound_times_maximum_cost(costs, max_cost):
    policy = make_all_metrics_policy("abc") | {"costs": costs}

    report = gate.check(policy, *make_error_free_tables("abc", 10))

    margin = max_cost * compute_wilson_upper_bound(30)
    value_check = get_single_check(report, metric="mean_cost", limit="max")
    change_check = get_single_check(report, metric="mean_cost", limit="max_rise")
    assert value_check["interval"] == pytest.approx([0, margin])
    assert change_check["interval"] == pytest.approx([-margin, margin])


@pytest.mark.parametrize("metric", ["macro_recall", "macro_precision"])
@pytest.mark.parametrize("labels", ["ab", "abcdefgh"])
def test_macro_average_margin_without_errors_is_wilson_bound_on_all_rows(labels, metric):
    """The unobserved errors are divided equally among the classes, which have equal support."""
    report = gate.check(make_all_metrics_policy(labels), *make_error_free_tables(labels, 5))

    margin = compute_wilson_upper_bound(5 * len(labels))
    value_check = get_single_check(report, metric=metric, limit="min")
    change_check = get_single_check(report, metric=metric, limit="max_drop")
    assert value_check["interval"] == pytest.approx([1 - margin, 1])
    assert change_check["interval"] == pytest.approx([-margin, margin])


@pytest.mark.parametrize("observed_labels", ["abcdefgh", "abcdefg", "ab"])
def test_mean_cost_bound_includes_single_confusion_with_default_cost(observed_labels):
    labels = observed_labels + "z"
    zero_costs = {truth: dict.fromkeys(labels, 0) for truth in labels}
    expected = 7 * compute_wilson_upper_bound(5 * len(observed_labels))
    middle_label = observed_labels[len(observed_labels) // 2]

    for omitted_label in (observed_labels[1], middle_label, labels[-1]):
        # Every error costs 0, except for predicting `omitted_label` for class a.
        class_a_costs = {label: 0 for label in labels if label != omitted_label}
        costs = {"default": 7, "matrix": zero_costs | {"a": class_a_costs}}
        policy = make_all_metrics_policy(labels) | {"costs": costs}

        report = gate.check(policy, *make_error_free_tables(observed_labels, 5))

        _, upper = get_single_check(report, metric="mean_cost", limit="max")["interval"]
        assert upper == pytest.approx(expected)


def test_mean_cost_bound_includes_errors_on_label_absent_from_test_set():
    costs = {"default": 7, "matrix": dict.fromkeys("abcde", 0)}  # only class f has a cost
    policy = make_all_metrics_policy("abcdef") | {"costs": costs}

    report = gate.check(policy, *make_error_free_tables("abc", 5))

    _, upper = get_single_check(report, metric="mean_cost", limit="max")["interval"]
    assert upper == pytest.approx(7 * compute_wilson_upper_bound(15))


@pytest.mark.parametrize("seed", range(6))
def test_score_bounds_on_pruned_cells_match_exhaustive_score_test_inversion(seed):
    """The gate considers only a few unobserved cells per class, and the reference considers all."""
    rng = np.random.default_rng(seed)
    labels = "abcde"
    predictions = labels + "?"
    cells = list(itertools.product(labels, predictions, predictions))
    counts = np.zeros(len(cells))
    for index, (truth, baseline, candidate) in enumerate(cells):
        correct_count = rng.integers(1, 12)
        if truth == baseline == candidate:
            counts[index] = correct_count
        if rng.random() < 0.05:
            counts[index] += 1
    row_specs = [(*cell, int(count)) for cell, count in zip(cells, counts, strict=True)]

    metric_names = "macro_f1", "macro_precision", "weighted_f1", "mcc", "mean_cost"
    policy = make_policy(
        labels,
        abstain=["?"],
        costs={"matrix": {"a": 3, "b": {"d": 9, "c": 0.1}, "e": {"a": 0.5}}},
        average_without=["e"],
        overall=make_permissive_limits({name: OVERALL_METRICS[name] for name in metric_names}),
    )
    metric_config = load_policy(policy).metric_config

    def compute_change(cell_counts, metric):
        baseline_matrix = Counter()
        candidate_matrix = Counter()
        for (truth, baseline, candidate), count in zip(cells, cell_counts, strict=True):
            baseline_matrix[truth, baseline] += count
            candidate_matrix[truth, candidate] += count
        baseline_value = ModelMetrics(
            ModelCounts.from_matrix(baseline_matrix), metric_config
        ).compute_value(metric)
        candidate_value = ModelMetrics(
            ModelCounts.from_matrix(candidate_matrix), metric_config
        ).compute_value(metric)
        return candidate_value - baseline_value

    report = gate.check(policy, *make_prediction_tables(*row_specs))

    tolerance = 2e-3
    for name in metric_names:
        statistic = partial(compute_change, metric=OVERALL_METRICS[name])
        gradient = optimize.approx_fprime(counts, statistic, 1e-6)
        metric_checks = filter_checks(report, metric=name)
        (change_check,) = [check for check in metric_checks if check["limit"].startswith("max_")]
        for bound, sign in zip(change_check["interval"], (1, -1), strict=True):
            reference_bounds = compute_exhaustive_score_bounds(statistic, counts, sign * gradient)
            assert min(reference_bounds) - tolerance <= bound <= max(reference_bounds) + tolerance
