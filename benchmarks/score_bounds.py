"""Estimate the non-coverage rate of one-sided 95% confidence bounds on score-based metrics."""

import itertools
import multiprocessing
from collections import Counter, defaultdict

import numpy as np
from evidence import PERMISSIVE_LIMITS, extract_estimates, format_max_and_mean
from markdown_table import print_header, print_row

import gate

TRIAL_COUNT = 1000
POSITIVE_COUNTS = (10, 30, 200)
NEGATIVES_PER_POSITIVE = 9
# A sample with this many positives approximates the population values.
POPULATION_POSITIVE_COUNT = 100_000
# The (baseline, candidate) distances between the class means, in standard deviations (d').
SEPARATIONS = ((1.0, 1.0), (2.0, 1.5), (3.5, 3.5), (3.5, 2.5))
# The squares of these sum to 1, so each model's noise has unit variance.
SHARED_NOISE_SCALE = 0.8
INDEPENDENT_NOISE_SCALE = 0.6

CLASS_METRICS = ("auc", "average_precision", "recall_at_fpr_0.1", "top_1_recall")
OVERALL_METRICS = ("macro_auc", "macro_average_precision", "top_1_accuracy")
LOSS_METRICS = ("log_loss", "brier", "ece")
POLICY = {
    "version": 1,
    "labels": [0, 1],
    "input": {"score": "p"},
    "classes": {1: dict.fromkeys(CLASS_METRICS, PERMISSIVE_LIMITS)},
    "overall": dict.fromkeys(OVERALL_METRICS, PERMISSIVE_LIMITS)
    | {metric: {"max": 1, "max_rise": 1} for metric in LOSS_METRICS},
}


def simulate_estimates(rng, positive_count, separations):
    """Sample two calibrated models with correlated errors from an equal-variance binormal model.

    Args:
        rng: The random generator.
        positive_count: The number of positive rows.
        separations: An entry of `SEPARATIONS`.

    Returns:
        The gate's (point estimate, confidence interval) by (metric, "value" or "change").
    """
    row_count = (1 + NEGATIVES_PER_POSITIVE) * positive_count
    y_true = (np.arange(row_count) < positive_count).astype(int)
    shared_noise = SHARED_NOISE_SCALE * rng.normal(size=row_count)
    tables = []
    for separation in separations:
        independent_noise = INDEPENDENT_NOISE_SCALE * rng.normal(size=row_count)
        latent_scores = separation * y_true + shared_noise + independent_noise
        # Bayes' rule gives the posterior odds of the negative class, so the scores are calibrated.
        likelihood_ratios = np.exp(separation * (separation / 2 - latent_scores))
        negative_odds = NEGATIVES_PER_POSITIVE * likelihood_ratios
        tables.append({"truth": y_true, "p": 1 / (1 + negative_odds)})
    return extract_estimates(gate.check(POLICY, *tables), "change")


def count_noncoverage(positive_count, separations):
    """Count the bounds that exclude the true value in a Monte Carlo simulation.

    Each of the `TRIAL_COUNT` test sets has `positive_count` positives, and models with
    `separations`.

    Returns:
        A `Counter` by ((metric, "value" or "change"), "lower" or "upper"), including zero counts.
    """
    rng = np.random.default_rng([positive_count, SEPARATIONS.index(separations)])
    population_estimates = simulate_estimates(rng, POPULATION_POSITIVE_COUNT, separations)
    true_values = {key: value for key, (value, _) in population_estimates.items()}
    error_counts = Counter()
    for _ in range(TRIAL_COUNT):
        estimates = simulate_estimates(rng, positive_count, separations)
        for key, (_, (lower, upper)) in estimates.items():
            error_counts[key, "lower"] += 1 if lower > true_values[key] else 0
            error_counts[key, "upper"] += 1 if upper < true_values[key] else 0
    return error_counts


def main():
    """Print each metric's maximum and mean non-coverage rate over all cases."""
    cases = itertools.product(POSITIVE_COUNTS, SEPARATIONS)
    with multiprocessing.get_context("spawn").Pool() as pool:
        results = pool.starmap(count_noncoverage, cases, chunksize=1)
    rates = defaultdict(list)
    for error_counts in results:
        for (key, _side), count in error_counts.items():
            rates[key].append(count / TRIAL_COUNT)

    print_header("Metric", "One model", "Paired change")
    for metric in (*CLASS_METRICS, *OVERALL_METRICS, *LOSS_METRICS):
        cells = [format_max_and_mean(rates[metric, quantity]) for quantity in ("value", "change")]
        print_row(f"`{metric}`", *cells)


if __name__ == "__main__":
    main()
