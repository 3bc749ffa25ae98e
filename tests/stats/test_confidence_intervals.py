"""Confidence intervals, compared with reference implementations of standard methods.

Each end of an interval is a one-sided 95% bound, so the interval is a two-sided 90% interval.
"""

from datetime import date
from math import hypot, sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import gate
from gate.metrics.counts import ComparisonCounts
from gate.policy.loader import load_policy
from gate.rules.evaluator import evaluate_policy
from gate.rules.results import select_limit_results
from gate.stats.confidence_intervals import estimate_required_sample_size
from gate.stats.distributions import compute_clopper_pearson_bound
from tests.helpers import (
    BASELINE_MATRIX,
    CANDIDATE_MATRIX,
    filter_checks,
    get_single_check,
    make_prediction_tables,
)
from tests.stats.interval_policies import COSTS, Z_SCORE, make_all_metrics_policy

ROW_SPECS = st.lists(st.tuples(*[st.sampled_from("abc")] * 3, st.integers(1, 9)), min_size=1)


def compute_clopper_pearson_interval(successes, trials):
    """Return the two-sided 90% Clopper-Pearson interval of successes / trials."""
    interval = stats.binomtest(successes, trials).proportion_ci(0.9)
    return [interval.low, interval.high]


def compute_mover_interval(baseline_successes, candidate_successes, trials):
    """Return the MOVER interval of the difference between two independent proportions.

    The method of variance estimates recovery (MOVER), or square-and-add method, adds the margins
    of the two proportions in quadrature. The margins come from their Clopper-Pearson intervals.
    """
    baseline = baseline_successes / trials
    candidate = candidate_successes / trials
    baseline_lower, baseline_upper = compute_clopper_pearson_interval(baseline_successes, trials)
    candidate_lower, candidate_upper = compute_clopper_pearson_interval(candidate_successes, trials)
    return [
        candidate - baseline - hypot(candidate - candidate_lower, baseline_upper - baseline),
        candidate - baseline + hypot(candidate_upper - candidate, baseline - baseline_lower),
    ]


def compute_tango_interval(negative_flips, positive_flips, support):
    """Return Tango's score interval of the difference between two paired proportions."""

    def compute_score_statistic(delta):
        # The maximum likelihood estimate of the negative flip rate, given that the difference is
        # `delta`, is the larger root of a quadratic equation.
        linear_coefficient = (
            -positive_flips
            - negative_flips
            + (2 * support - positive_flips + negative_flips) * delta
        )
        discriminant = linear_coefficient**2 + 8 * support * negative_flips * delta * (1 - delta)
        negative_flip_rate = (sqrt(discriminant) - linear_coefficient) / (4 * support)
        variance = support * (2 * negative_flip_rate + delta * (1 - delta))
        return (positive_flips - negative_flips - support * delta) / sqrt(variance)

    observed = (positive_flips - negative_flips) / support
    lower = optimize.brentq(
        lambda delta: compute_score_statistic(delta) - Z_SCORE, -0.999, observed - 1e-9
    )
    upper = optimize.brentq(
        lambda delta: compute_score_statistic(delta) + Z_SCORE, observed + 1e-9, 0.999
    )
    return [lower, upper]


@pytest.mark.parametrize("z_score", [0.3, Z_SCORE, 4.5])
@pytest.mark.parametrize("successes", [0, 1, 2, 7, 50, 3000, 10**6])
@pytest.mark.parametrize("failures", [1, 3, 50, 10**5, 10**8, 10**13])
def test_proportion_bounds_match_clopper_pearson_beta_quantiles(successes, failures, z_score):
    alpha = stats.norm.sf(z_score)
    lower = stats.beta.ppf(alpha, successes, failures + 1) if successes else 0
    upper = stats.beta.isf(alpha, successes + 1, failures)

    assert compute_clopper_pearson_bound(successes, failures, -z_score) == pytest.approx(
        lower, rel=1e-3, abs=1e-15
    )
    assert compute_clopper_pearson_bound(successes, failures, z_score) == pytest.approx(
        upper, rel=1e-3, abs=1e-15
    )
    assert compute_clopper_pearson_bound(failures, successes, -z_score) == pytest.approx(
        1 - upper, abs=1e-5
    )


@pytest.mark.parametrize("z_score", [-4.5, Z_SCORE])
def test_proportion_bound_for_large_counts_matches_wilson_score_interval(z_score):
    confidence = 2 * stats.norm.cdf(abs(z_score)) - 1
    wilson_interval = stats.binomtest(200_000, 500_000).proportion_ci(confidence, "wilson")
    expected = wilson_interval.high if z_score > 0 else wilson_interval.low

    assert compute_clopper_pearson_bound(200_000, 300_000, z_score) == pytest.approx(
        expected, rel=1e-11
    )


def test_single_model_recall_and_f1_intervals_match_clopper_pearson():
    # BASELINE_MATRIX is the candidate here. Its class C has TP = 8, FN = 2 and FP = 10.
    report = gate.check(make_all_metrics_policy("ABC"), CANDIDATE_MATRIX, BASELINE_MATRIX)

    recall_check = get_single_check(report, label="C", metric="recall", limit="min")
    assert recall_check["interval"] == pytest.approx(compute_clopper_pearson_interval(8, 10))

    # F1 is a monotonic function of the Jaccard index, which is the proportion TP / (TP + FP + FN).
    jaccard_interval = compute_clopper_pearson_interval(8, 20)
    expected_f1_interval = [2 * jaccard / (1 + jaccard) for jaccard in jaccard_interval]
    f1_check = get_single_check(report, label="C", metric="f1", limit="min")
    assert f1_check["interval"] == pytest.approx(expected_f1_interval)


def test_unpaired_recall_change_matches_mover_interval():
    report = gate.check(make_all_metrics_policy("ABC"), BASELINE_MATRIX, CANDIDATE_MATRIX)

    check = get_single_check(report, label="B", metric="recall", limit="max_drop")
    assert check["interval"] == pytest.approx(compute_mover_interval(65, 70, trials=90))


@pytest.mark.parametrize(
    ("negative_flips", "positive_flips", "support"),
    [(0, 0, 10), (3, 1, 10), (28, 1, 68), (0, 4, 30)],
)
def test_paired_recall_change_matches_tango_interval(negative_flips, positive_flips, support):
    tables = make_prediction_tables(
        ("a", "a", "b", negative_flips),
        ("a", "b", "a", positive_flips),
        ("a", "a", "a", support - negative_flips - positive_flips),
        ("b", "b", "a", 2),
        ("b", "b", "b", 9),
    )

    report = gate.check(make_all_metrics_policy("ab"), *tables)

    check = get_single_check(report, label="a", metric="recall", limit="max_drop")
    expected = compute_tango_interval(negative_flips, positive_flips, support)
    assert check["interval"] == pytest.approx(expected)


def test_large_sample_margins_match_parametric_bootstrap_standard_errors():
    rng = np.random.default_rng(0)
    row_count = 10**6
    cells = [
        (truth, baseline, candidate)
        for truth in "abc"
        for baseline in "abc?"
        for candidate in "abc?"
    ]
    weights = np.array(
        [
            (1 + (6 if baseline == truth else 0) + (9 if candidate == truth else 0))
            * rng.uniform(1, 3)
            for truth, baseline, candidate in cells
        ]
    )
    probabilities = weights / weights.sum()
    policy_keys = {"abstain": ["?"], "costs": COSTS, "average_without": ["c"]}
    policy = load_policy(make_all_metrics_policy("abc") | policy_keys)

    def evaluate_checks(cell_counts):
        comparison = ComparisonCounts.from_joint_counts(
            dict(zip(cells, cell_counts.tolist(), strict=True))
        )
        checks = evaluate_policy(policy, {None: comparison}, date.min).checks
        return [check for check in select_limit_results(checks) if check.estimate]

    def get_point_estimate(check):
        return float(check.candidate - check.baseline if check.limit.is_delta else check.candidate)

    bootstrap_estimates = []
    for _ in range(400):
        resampled_checks = evaluate_checks(rng.multinomial(row_count, probabilities))
        bootstrap_estimates.append([get_point_estimate(check) for check in resampled_checks])
    expected_margins = Z_SCORE * np.std(bootstrap_estimates, axis=0)

    checks = evaluate_checks((probabilities * row_count).astype(int))

    for check, expected_margin in zip(checks, expected_margins, strict=True):
        lower, upper = check.interval
        estimate = get_point_estimate(check)
        assert estimate - lower == pytest.approx(expected_margin, rel=0.13)
        assert upper - estimate == pytest.approx(expected_margin, rel=0.13)


@given(ROW_SPECS)
def test_every_interval_contains_point_estimate_and_has_positive_width(row_specs):
    policy = make_all_metrics_policy("abc") | {"abstain": ["?"]}

    report = gate.check(policy, *make_prediction_tables(*row_specs))

    for check in filter_checks(report):
        if not check["interval"]:
            continue
        lower, upper = check["interval"]
        estimate = check["candidate"]
        if check["limit"] not in ("min", "max"):
            estimate -= check["baseline"]
        assert lower - 1e-9 <= estimate <= upper + 1e-9
        assert upper > lower


def test_doubling_every_count_narrows_every_interval():
    def compute_widths(scale):
        baseline = np.array(BASELINE_MATRIX) * scale
        candidate = np.array(CANDIDATE_MATRIX) * scale
        checks = filter_checks(gate.check(make_all_metrics_policy("ABC"), baseline, candidate))
        return np.array([np.ptp(check["interval"]) for check in checks if check["interval"]])

    assert (compute_widths(2) < compute_widths(1)).all()


def test_lower_confidence_narrows_both_ends_of_interval():
    tables = make_prediction_tables(
        ("a", "a", "b", 3), ("a", "b", "a", 2), ("a", "a", "a", 9), ("b", "b", "b", 9)
    )
    recall_change = -1 / 14

    def compute_interval(confidence):
        report = gate.check(make_all_metrics_policy("ab") | {"confidence": confidence}, *tables)
        return get_single_check(report, label="a", metric="recall", limit="max_drop")["interval"]

    wide_lower, wide_upper = compute_interval(0.95)
    narrow_lower, narrow_upper = compute_interval(0.7)

    assert wide_lower < narrow_lower < recall_change - 0.05
    assert recall_change + 0.05 < narrow_upper < wide_upper


@pytest.mark.parametrize(
    ("min_scale", "expected"), [(1.5, 16), (12.2, 130), (999, 11_000), (1e9, None)]
)
def test_required_sample_size_is_rounded_up_to_two_significant_digits(min_scale, expected):
    assert estimate_required_sample_size(lambda scale: scale >= min_scale, 10) == expected
