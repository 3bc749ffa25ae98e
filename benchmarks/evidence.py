"""Estimate the gate's error rates by seeded Monte Carlo simulation through `gate.check`.

Usage: python benchmarks/evidence.py [bounds] [chance] [verdicts]

bounds:   the non-coverage rate of the one-sided 95% confidence bounds.
chance:   the type I error rate of each metric's significance test.
verdicts: the family-wise error rate and the power of a policy with a limit on every class.
"""

import itertools
import multiprocessing
import sys
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from markdown_table import print_header, print_row

import gate
from gate.rules.results import select_limit_results


class ClassRates(NamedTuple):
    """Hold the baseline's recall on a class, and the fractions of that class's rows that flip.

    A negative flip is correct only in the baseline, and a positive flip only in the candidate.
    """

    baseline_recall: float
    negative_flip_rate: float
    positive_flip_rate: float


VERDICT_TRIAL_COUNT = 1000
NULL_TRIAL_COUNT = 2000
FLOAT_TOLERANCE = 1e-9
# Multiplies the expected counts, so that their metrics are the population values.
POPULATION_SCALE = 1e9

# The three-class simulations vary the support and rates of class 0, the rare class.
RARE_CLASS_SUPPORTS = (5, 10, 30, 100, 1000)
RARE_CLASS_RATES = (
    ClassRates(0.5, 0.1, 0.1),
    ClassRates(0.5, 0.25, 0.05),
    ClassRates(0.8, 0.04, 0.04),
    ClassRates(0.8, 0.15, 0.02),
    ClassRates(0.9, 0.05, 0.0),
    ClassRates(0.95, 0.02, 0.03),
)
COMMON_CLASS_RATES = (ClassRates(0.9, 0.03, 0.03), ClassRates(0.97, 0.02, 0.01))
SUPPORT_RATIOS = (1, 3, 6)
# Equally good models. The second pair's errors are independent, which is the hardest case for an
# unpaired test.
NULL_RATES = (ClassRates(0.9, 0.03, 0.03), ClassRates(0.5, 0.25, 0.25))
# The rates of every class that does not regress in the verdict simulation.
UNCHANGED_RATES = ClassRates(0.9, 0.04, 0.04)

CLASS_METRICS = ("recall", "precision", "f1", "specificity")
OVERALL_METRICS = ("accuracy", "macro_f1", "weighted_f1", "mcc", "mean_cost")
# Rows repeat in a table with only one model's predictions, so the count column must be declared.
INPUT_COLUMNS = {"count": "count"}
BASE_POLICY = {
    "version": 1,
    "labels": [0, 1, 2],
    "input": INPUT_COLUMNS,
    "costs": {"matrix": {0: 10}},
}
# These limits only make the gate compute confidence intervals for each value and each change.
PERMISSIVE_LIMITS = {"min": 0, "max_drop": 1}
CLASS_POLICY = BASE_POLICY | {"classes": {0: dict.fromkeys(CLASS_METRICS, PERMISSIVE_LIMITS)}}
OVERALL_POLICY = BASE_POLICY | {
    "overall": dict.fromkeys(OVERALL_METRICS, PERMISSIVE_LIMITS)
    | {"mean_cost": {"max": 9, "max_rise": 9}}
}
# (policy, trial count).
COVERAGE_SETTINGS = ((CLASS_POLICY, 5000), (OVERALL_POLICY, 1000))
NO_DROP = {"max_drop": 0}
NO_DROP_POLICY = BASE_POLICY | {
    "evidence": "significant",
    "classes": {0: dict.fromkeys(CLASS_METRICS, NO_DROP)},
    "overall": dict.fromkeys(OVERALL_METRICS, NO_DROP) | {"mean_cost": {"max_rise": 0}},
}


def build_class_distributions(class_rates):
    """Return, for each entry of `class_rates`, the probability of each outcome of one row.

    An outcome is (true label, baseline prediction, candidate prediction). A label is an index into
    `class_rates`, and an incorrect prediction is always the next label, cyclically.
    """
    distributions = []
    for label, (recall, negative_flip_rate, positive_flip_rate) in enumerate(class_rates):
        next_label = (label + 1) % len(class_rates)
        distributions.append(
            {
                (label, label, label): recall - negative_flip_rate,
                (label, label, next_label): negative_flip_rate,
                (label, next_label, label): positive_flip_rate,
                (label, next_label, next_label): 1 - recall - positive_flip_rate,
            }
        )
    return distributions


def sample_counts(rng, distributions, supports):
    """Return the row count of each outcome in a multinomial sample per class, drawn by `rng`.

    `distributions` and `supports` hold each class's outcome probabilities and row count.
    """
    counts = {}
    for distribution, support in zip(distributions, supports, strict=True):
        class_counts = rng.multinomial(support, list(distribution.values()))
        counts.update(zip(distribution, class_counts, strict=True))
    return counts


def run_check(policy, counts, paired=True):
    """Return the gate's report under `policy` for `counts`, the row count of each outcome.

    If `paired` is false, the gate gets a separate table per model, and cannot pair the rows.
    """
    y_true, baseline, candidate = map(list, zip(*counts, strict=True))
    shared_columns = {"truth": y_true, "count": [int(count) for count in counts.values()]}
    if not paired:
        return gate.check(
            policy, shared_columns | {"pred": baseline}, shared_columns | {"pred": candidate}
        )
    table = shared_columns | {"old": baseline, "new": candidate}
    return gate.check(policy, table, table, baseline_column="old", candidate_column="new")


def extract_estimates(report, change_name):
    """Return a mapping from (metric, quantity) to (point estimate, confidence interval).

    There is an entry per limit in `report`. The quantity is "value" for the candidate's metric, and
    `change_name` for its difference from the baseline's.
    """
    estimates = {}
    for check in select_limit_results(report.data.checks):
        if not check.interval:
            continue
        if check.limit.is_delta:
            change = check.candidate - check.baseline
            estimates[check.metric, change_name] = (float(change), check.interval)
        else:
            estimates[check.metric, "value"] = (float(check.candidate), check.interval)
    return estimates


def compute_estimates(policy, counts):
    """Return the "value", "paired" and "unpaired" estimates for `counts` under `policy`."""
    unpaired = extract_estimates(run_check(policy, counts, paired=False), "unpaired")
    paired = extract_estimates(run_check(policy, counts), "paired")
    return unpaired | paired


def estimate_noncoverage(support, rare_class_rates, policy, trial_count):
    """Estimate by Monte Carlo simulation how often each confidence bound excludes the true value.

    Args:
        support: The row count of the rare class.
        rare_class_rates: An entry of `RARE_CLASS_RATES`.
        policy: The policy whose limits select the metrics.
        trial_count: The number of simulated test sets.

    Returns:
        The non-coverage rate by ((metric, quantity), "lower" or "upper"), and the width of the
        narrowest interval.
    """
    rng = np.random.default_rng([support, RARE_CLASS_RATES.index(rare_class_rates)])
    distributions = build_class_distributions([rare_class_rates, *COMMON_CLASS_RATES])
    supports = [ratio * support for ratio in SUPPORT_RATIOS]
    population_counts = {
        outcome: probability * class_support * POPULATION_SCALE
        for distribution, class_support in zip(distributions, supports, strict=True)
        for outcome, probability in distribution.items()
    }
    population_estimates = compute_estimates(policy, population_counts)
    true_values = {key: value for key, (value, _) in population_estimates.items()}

    # Small samples repeat, so each distinct sample is checked once and weighted by its frequency.
    sample_frequencies = Counter(
        tuple(sample_counts(rng, distributions, supports).items()) for _ in range(trial_count)
    )
    error_counts = Counter()
    min_width = 1.0
    for sample, frequency in sample_frequencies.items():
        for key, (_, (lower, upper)) in compute_estimates(policy, dict(sample)).items():
            is_above = lower > true_values[key] + FLOAT_TOLERANCE
            is_below = upper < true_values[key] - FLOAT_TOLERANCE
            error_counts[key, "lower"] += frequency if is_above else 0
            error_counts[key, "upper"] += frequency if is_below else 0
            min_width = min(min_width, upper - lower)
    return {bound: count / trial_count for bound, count in error_counts.items()}, min_width


def format_max_and_mean(rates):
    """Return the maximum and the mean of `rates`, such as "5.2% (3.0%)"."""
    return f"{max(rates):.1%} ({np.mean(rates):.1%})"


def run_coverage_benchmark(pool):
    """Print each metric's maximum and mean non-coverage rate, simulated in the process `pool`."""
    cases = [
        (support, rare_class_rates, policy, trial_count)
        for support in RARE_CLASS_SUPPORTS
        for rare_class_rates in RARE_CLASS_RATES
        for policy, trial_count in COVERAGE_SETTINGS
    ]
    results = pool.starmap(estimate_noncoverage, cases, chunksize=1)
    rates = defaultdict(list)
    for case_rates, _ in results:
        for (key, _side), rate in case_rates.items():
            rates[key].append(rate)

    print_header("Metric", "One model", "Paired change", "Unpaired change")
    quantities = ("value", "paired", "unpaired")
    for metric in (*CLASS_METRICS, *OVERALL_METRICS):
        cells = [format_max_and_mean(rates[metric, quantity]) for quantity in quantities]
        print_row(f"`{metric}`", *cells)
    min_width = min(width for _, width in results)
    print(f"\nWorst (mean) error. Narrowest interval: {min_width:.4f}")


def make_recall_policy(class_count, evidence):
    """Return a policy with the `evidence` mode and a recall limit on `class_count` classes."""
    return {
        "version": 1,
        "labels": list(range(class_count)),
        "input": INPUT_COLUMNS,
        "evidence": evidence,
        "each_class": {"recall": {"max_drop": 0.05}},
    }


def estimate_failure_rate(class_count, support, first_class_rates, evidence, paired):
    """Estimate by Monte Carlo simulation how often a limit on each class's recall drop fails.

    Args:
        class_count: The number of classes.
        support: The row count of each class.
        first_class_rates: The `ClassRates` of class 0. The other classes have `UNCHANGED_RATES`.
        evidence: The policy's evidence mode.
        paired: Whether the gate can pair the rows.

    Returns:
        The power if class 0 regresses: the fraction of trials in which that class fails. Otherwise
        the family-wise error rate: the fraction in which any check fails.
    """
    rng = np.random.default_rng([class_count, support])
    policy = make_recall_policy(class_count, evidence)
    class_rates = [first_class_rates] + [UNCHANGED_RATES] * (class_count - 1)
    distributions = build_class_distributions(class_rates)
    has_regression = first_class_rates.negative_flip_rate > first_class_rates.positive_flip_rate

    failure_count = 0
    for _ in range(VERDICT_TRIAL_COUNT):
        counts = sample_counts(rng, distributions, [support] * class_count)
        report = run_check(policy, counts, paired)
        failures = [check for check in report.data.checks if check.status == "fail"]
        if has_regression:
            failures = [check for check in failures if check.target.label == "0"]
        if failures:
            failure_count += 1
    return failure_count / VERDICT_TRIAL_COUNT


def print_proven_verdicts():
    """Print the verdict of `evidence: proven` on identical predictions, at two sample sizes."""
    policy = make_recall_policy(class_count=2, evidence="proven")
    print_header("Identical predictions, `proven`, `max_drop: 0.05`", "Verdict")
    for support in (10, 500):
        correct_count = 0.9 * support
        error_count = 0.1 * support
        counts = {
            (0, 0, 0): correct_count,
            (0, 1, 1): error_count,
            (1, 1, 1): correct_count,
            (1, 0, 0): error_count,
        }
        print_row(f"{support} examples a class", run_check(policy, counts).verdict)


def run_verdict_benchmark(pool):
    """Print each evidence mode's family-wise error rate and power, simulated in `pool`."""
    # Description -> (class count, support, rates of class 0).
    cases = {
        f"Equal models, {class_count} classes of 40": (class_count, 40, UNCHANGED_RATES)
        for class_count in (2, 10, 77, 150)
    }
    cases |= {
        "One of 60 classes of 80 falls from 0.90 to 0.55": (60, 80, ClassRates(0.9, 0.35, 0)),
        "The same fall, as 39% broken and 4% fixed": (60, 80, ClassRates(0.9, 0.39, 0.04)),
        "One of 77 classes of 40 falls from 0.90 to 0.60": (77, 40, ClassRates(0.9, 0.3, 0)),
    }
    # (evidence, paired).
    modes = (("observed", True), ("significant", True), ("significant", False))
    print_header("Runs that fail", "`observed`", "`significant`", "`significant`, rows not paired")
    for description, case in cases.items():
        rates = pool.starmap(estimate_failure_rate, [(*case, *mode) for mode in modes])
        print_row(description, *(f"{rate:.1%}" for rate in rates))
    print_proven_verdicts()


def count_type_i_errors(support, class_rates, paired):
    """Count each metric's significant drops in a Monte Carlo simulation of the null hypothesis.

    Args:
        support: The row count of the rare class.
        class_rates: The `ClassRates` of all three classes, with equal flip rates.
        paired: Whether the gate can pair the rows.

    Returns:
        A `Counter` of the failures by metric, in `NULL_TRIAL_COUNT` trials.
    """
    rng = np.random.default_rng(support)
    supports = [ratio * support for ratio in SUPPORT_RATIOS]
    distributions = build_class_distributions([class_rates] * len(supports))
    error_counts = Counter()
    for _ in range(NULL_TRIAL_COUNT):
        report = run_check(NO_DROP_POLICY, sample_counts(rng, distributions, supports), paired)
        error_counts.update(
            check.metric
            for check in select_limit_results(report.data.checks)
            if check.p_value and check.status == "fail"
        )
    return error_counts


def run_significance_benchmark(pool):
    """Print each metric's maximum type I error rate, simulated in the process `pool`."""
    cases = list(itertools.product(RARE_CLASS_SUPPORTS, NULL_RATES))
    results_by_pairing = [
        pool.starmap(count_type_i_errors, [(*case, paired) for case in cases])
        for paired in (True, False)
    ]
    print_header("Metric", "Paired", "Not paired")
    for metric in (*CLASS_METRICS, *OVERALL_METRICS):
        max_rates = [
            max(error_counts[metric] for error_counts in results) / NULL_TRIAL_COUNT
            for results in results_by_pairing
        ]
        print_row(f"`{metric}`", *(f"{rate:.1%}" for rate in max_rates))


BENCHMARKS = {
    "bounds": run_coverage_benchmark,
    "chance": run_significance_benchmark,
    "verdicts": run_verdict_benchmark,
}


def main():
    """Run the benchmarks named on the command line, or all of them."""
    with multiprocessing.get_context("spawn").Pool() as pool:
        for name in sys.argv[1:] or BENCHMARKS:
            BENCHMARKS[name](pool)


if __name__ == "__main__":
    main()
