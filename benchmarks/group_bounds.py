"""Estimate the gate's error rates on grouped and on weighted rows, at a nominal level of 5%.

Usage: python benchmarks/group_bounds.py [TRIAL_COUNT]
"""

import itertools
import multiprocessing
import sys
from collections import Counter
from typing import NamedTuple

import numpy as np
from markdown_table import print_header, print_row

import gate
from gate.rules.results import select_limit_results


class FlipRates(NamedTuple):
    """Hold the fractions of rows that become incorrect (`negative`) and correct (`positive`)."""

    negative: float
    positive: float


TRIAL_COUNT = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
GROUP_COUNTS = (5, 20, 50, 200)
CORRELATIONS = (0, 0.2, 0.5)
# Power is estimated only at this intraclass correlation.
POWER_CORRELATION = 0.2
# In the weighted cases, the group count only sets the row count: about 120 and 1,200.
WEIGHTED_GROUP_COUNTS = (2, 20)
# Group sizes are log-normal, with a mean of about 60 rows.
LOG_GROUP_SIZE_MEAN = 3.85
LOG_GROUP_SIZE_SIGMA = 0.7
LOG_WEIGHT_SIGMA = 1.2

CLASS_PREVALENCES = np.array([0.2, 0.3, 0.5])
CLASS_COUNT = len(CLASS_PREVALENCES)
BOTH_WRONG_RATE = 0.1
NO_REGRESSION = FlipRates(negative=0.06, positive=0.06)
SMALL_REGRESSION = FlipRates(negative=0.06, positive=0.01)
LARGE_REGRESSION = FlipRates(negative=0.22, positive=0.02)
# The outcomes of a row, as indices into its outcome probabilities.
NEGATIVE_FLIP, POSITIVE_FLIP, BOTH_WRONG, BOTH_CORRECT = range(4)

CLASS_METRICS = ("recall", "precision", "f1")
OVERALL_METRICS = ("accuracy", "macro_f1")
METRICS = (*CLASS_METRICS, *OVERALL_METRICS)
NO_DROP = {"max_drop": 0}
POLICY = {
    "version": 1,
    "labels": list(range(CLASS_COUNT)),
    "evidence": "significant",
    "classes": {0: dict.fromkeys(CLASS_METRICS, NO_DROP)},
    "overall": dict.fromkeys(OVERALL_METRICS, NO_DROP),
}


def simulate_checks(rng, group_count, correlation, flip_rates):
    """Sample a test set from a Dirichlet-multinomial model, and run the gate on it.

    Args:
        rng: The random generator.
        group_count: The number of groups, whose sizes are unequal.
        correlation: The intraclass correlation of the outcomes in a group. If it is None, the rows
            are independent and have log-normal weights instead of groups.
        flip_rates: The expected `FlipRates`. An incorrect prediction is the next label, cyclically.

    Returns:
        The gate's check result for each metric in `METRICS`.
    """
    group_sizes = np.ceil(rng.lognormal(LOG_GROUP_SIZE_MEAN, LOG_GROUP_SIZE_SIGMA, group_count))
    group_ids = np.repeat(np.arange(group_count), group_sizes.astype(int))
    row_count = len(group_ids)

    both_correct_rate = 1 - BOTH_WRONG_RATE - sum(flip_rates)
    mean_probabilities = np.array([*flip_rates, BOTH_WRONG_RATE, both_correct_rate])
    if correlation:
        concentrations = mean_probabilities * (1 - correlation) / correlation
        group_probabilities = rng.dirichlet(concentrations, group_count)
    else:
        group_probabilities = np.tile(mean_probabilities, (group_count, 1))
    # Inverse transform sampling of each row's outcome from its group's distribution.
    cumulative_probabilities = group_probabilities.cumsum(axis=1)[group_ids]
    outcomes = (rng.random(row_count)[:, None] > cumulative_probabilities).sum(axis=1)

    y_true = rng.choice(CLASS_COUNT, row_count, p=CLASS_PREVALENCES)
    incorrect_labels = (y_true + 1) % CLASS_COUNT
    table = {
        "truth": y_true,
        "old": np.where(np.isin(outcomes, (POSITIVE_FLIP, BOTH_WRONG)), incorrect_labels, y_true),
        "new": np.where(np.isin(outcomes, (NEGATIVE_FLIP, BOTH_WRONG)), incorrect_labels, y_true),
    }
    if correlation is None:
        table["weight"] = rng.lognormal(0, LOG_WEIGHT_SIGMA, row_count)
        policy = POLICY | {"input": {"weight": "weight"}}
    else:
        table["group"] = group_ids
        policy = POLICY | {"input": {"group": "group"}}
    report = gate.check(policy, None, table, baseline_column="old", candidate_column="new")
    return [
        check
        for check in select_limit_results(report.data.checks)
        if check.estimate and check.metric in METRICS
    ]


def compute_population_metrics(error_rate):
    """Return the closed-form `METRICS`, overall or of class 0, of a model with `error_rate`."""
    accuracy = 1 - error_rate
    true_positives = CLASS_PREVALENCES * accuracy
    false_positives = np.roll(CLASS_PREVALENCES, 1) * error_rate
    predicted_positives = true_positives + false_positives
    f1 = 2 * true_positives / (CLASS_PREVALENCES + predicted_positives)
    return {
        "recall": accuracy,
        "precision": true_positives[0] / predicted_positives[0],
        "f1": f1[0],
        "accuracy": accuracy,
        "macro_f1": f1.mean(),
    }


def compute_true_changes(flip_rates):
    """Return each metric's population change, candidate minus baseline, under `flip_rates`."""
    baseline = compute_population_metrics(BOTH_WRONG_RATE + flip_rates.positive)
    candidate = compute_population_metrics(BOTH_WRONG_RATE + flip_rates.negative)
    return {metric: candidate[metric] - baseline[metric] for metric in METRICS}


def estimate_rates(group_count, correlation):
    """Estimate error rates and power by Monte Carlo simulation for `group_count` and `correlation`.

    Returns:
        A `Counter` of rates by (metric, statistic). "type_i_error" is the failure rate of equally
        good models, "noncoverage" the rate at which the lower confidence bound exceeds the true
        change, and "power" the failure rate of `LARGE_REGRESSION`.
    """
    rng = np.random.default_rng(group_count)
    true_changes = compute_true_changes(SMALL_REGRESSION)
    counts = Counter()
    for _ in range(TRIAL_COUNT):
        for check in simulate_checks(rng, group_count, correlation, NO_REGRESSION):
            if check.status == "fail":
                counts[check.metric, "type_i_error"] += 1
        for check in simulate_checks(rng, group_count, correlation, SMALL_REGRESSION):
            lower_bound, _ = check.interval
            if lower_bound > true_changes[check.metric]:
                counts[check.metric, "noncoverage"] += 1
        if correlation == POWER_CORRELATION:
            for check in simulate_checks(rng, group_count, correlation, LARGE_REGRESSION):
                if check.status == "fail":
                    counts[check.metric, "power"] += 1
    return Counter({key: count / TRIAL_COUNT for key, count in counts.items()})


def main():
    """Print each metric's maximum error rates over all cases, then the power by group count."""
    grouped_cases = list(itertools.product(GROUP_COUNTS, CORRELATIONS))
    weighted_cases = [(group_count, None) for group_count in WEIGHTED_GROUP_COUNTS]
    all_cases = grouped_cases + weighted_cases
    with multiprocessing.get_context("spawn").Pool() as pool:
        results = pool.starmap(estimate_rates, all_cases, chunksize=1)
    rates_by_case = dict(zip(all_cases, results, strict=True))

    print_header(
        "Metric", "Groups: false failure", "False proof", "Weights: false failure", "False proof"
    )
    for metric in METRICS:
        max_rates = [
            max(rates_by_case[case][metric, statistic] for case in cases)
            for cases in (grouped_cases, weighted_cases)
            for statistic in ("type_i_error", "noncoverage")
        ]
        print_row(f"`{metric}`", *(f"{rate:.1%}" for rate in max_rates))

    print_header("Groups", "A drop of 0.20 in recall is caught")
    for group_count in GROUP_COUNTS:
        power = rates_by_case[group_count, POWER_CORRELATION]["recall", "power"]
        print_row(str(group_count), f"{power:.1%}")


if __name__ == "__main__":
    main()
