"""One-sided p-values and Holm's correction, compared with reference computations.

A negative flip is a row that only the baseline predicts correctly, and a positive flip is a row
that only the candidate predicts correctly.
"""

import itertools

import numpy as np
import pytest
from scipy import stats

import gate
from gate.stats.distributions import compute_binomial_cdf
from gate.stats.multiple_testing import apply_holm_correction
from tests.helpers import (
    get_single_check,
    make_policy,
    make_prediction_tables,
    make_recall_matrices,
)

CORRECT_ROWS = [(label, label, label, 20) for label in "abc"]


def compute_p_value(inputs, metric, label=None, labels="abc", **policy_keys):
    """Return the p-value that the gate reports for a degradation of `metric`.

    `inputs` holds the baseline and the candidate. If `label` is None, `metric` is an overall one.
    """
    limits = {metric: {"max_rise" if metric == "mean_cost" else "max_drop": 0}}
    scope = {"overall": limits} if label is None else {"classes": {label: limits}}
    policy = make_policy(labels, evidence="significant", **scope, **policy_keys)
    return get_single_check(gate.check(policy, *inputs), metric=metric)["p_value"]


def compute_exact_mcnemar_p_value(negative_flips, positive_flips):
    """Return the one-sided p-value of McNemar's exact test, a sign test on the discordant pairs."""
    discordant_pairs = negative_flips + positive_flips
    return stats.binomtest(positive_flips, discordant_pairs, alternative="less").pvalue


def compute_exact_permutation_p_value(cost_increases):
    """Return the one-sided p-value of the exact sign-flip permutation test on `cost_increases`."""
    signs = np.array(list(itertools.product((1, -1), repeat=len(cost_increases))))
    return np.mean(signs @ cost_increases >= sum(cost_increases))


def compute_monte_carlo_permutation_p_value(costs, negative_flips, positive_flips):
    """Return the one-sided p-value of a Monte Carlo sign-flip permutation test on the total cost.

    Each argument has one entry per class.
    """
    rng = np.random.default_rng(0)
    flip_counts = np.add(negative_flips, positive_flips)
    simulated_negative_flips = rng.binomial(flip_counts, 0.5, (200_000, len(costs)))
    simulated_increases = (2 * simulated_negative_flips - flip_counts) @ costs
    observed_increase = np.subtract(negative_flips, positive_flips) @ costs
    return np.mean(simulated_increases >= observed_increase)


def compute_pooled_z_test_p_value(contingency_table):
    """Return the one-sided p-value of the pooled two-proportion z-test on a 2 x 2 table.

    It is half the p-value of Pearson's chi-squared test without Yates's continuity correction.
    """
    return stats.chi2_contingency(contingency_table, correction=False).pvalue / 2


@pytest.mark.parametrize("trials", [1, 2, 9, 40, 1001, 90_000, 10**7])
@pytest.mark.parametrize("z_score", [-4, -1, 0, 2])
def test_binomial_cdf_matches_scipy(trials, z_score):
    successes = int((trials + z_score * trials**0.5) // 2)
    expected = stats.binom.cdf(successes, trials, 0.5)
    assert compute_binomial_cdf(successes, trials) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("negative_flips", "positive_flips"), [(1, 0), (12, 0), (9, 4), (400, 330)]
)
def test_paired_recall_and_accuracy_match_exact_mcnemar_test(negative_flips, positive_flips):
    tables = make_prediction_tables(
        ("a", "a", "b", negative_flips),
        ("a", "b", "a", positive_flips),
        ("a", "b", "c", 7),  # both models are wrong, so these rows do not affect the p-value
        *CORRECT_ROWS,
    )
    expected = compute_exact_mcnemar_p_value(negative_flips, positive_flips)

    assert compute_p_value(tables, "recall", "a") == pytest.approx(expected)
    assert compute_p_value(tables, "accuracy") == pytest.approx(expected)


def test_paired_precision_matches_sign_test_on_false_positives():
    """Of the 11 false positives that only one model has, 2 are the baseline's."""
    tables = make_prediction_tables(("b", "b", "a", 9), ("c", "a", "c", 2), *CORRECT_ROWS)
    sign_test_p_value = stats.binom.cdf(2, 11, 0.5)

    assert compute_p_value(tables, "precision", "a") == pytest.approx(sign_test_p_value)


def test_paired_mean_cost_with_few_flips_matches_exact_permutation_test():
    flips = [("a", "a", "b", 3), ("a", "b", "a", 1), ("b", "b", "c", 5), ("c", "a", "c", 4)]
    tables = make_prediction_tables(*flips, *CORRECT_ROWS)
    cost_increases = [10] * 3 + [-10] + [2] * 5 + [-1] * 4  # one for each row of `flips`

    p_value = compute_p_value(tables, "mean_cost", costs={"matrix": {"a": 10, "b": 2}})

    assert p_value == pytest.approx(compute_exact_permutation_p_value(cost_increases))


def test_paired_mean_cost_with_many_flips_matches_monte_carlo_permutation_test():
    costs = [50, 3, 1]
    negative_flips = [2, 420, 900]
    positive_flips = [0, 380, 880]
    tables = make_prediction_tables(
        *((label, label, "?", count) for label, count in zip("abc", negative_flips, strict=True)),
        *((label, "?", label, count) for label, count in zip("abc", positive_flips, strict=True)),
    )
    cost_matrix = dict(zip("abc", costs, strict=True))

    p_value = compute_p_value(tables, "mean_cost", costs={"matrix": cost_matrix}, abstain=["?"])

    expected = compute_monte_carlo_permutation_p_value(costs, negative_flips, positive_flips)
    assert p_value == pytest.approx(expected, rel=0.05)


def test_macro_f1_drop_can_be_significant_while_accuracy_rises():
    rare_class_rows = [("c", "c", "a", 9), ("c", "c", "c", 11)]
    common_class_rows = [("a", "b", "a", 30), ("a", "a", "a", 900), ("b", "b", "b", 900)]
    tables = make_prediction_tables(*rare_class_rows, *common_class_rows)

    assert compute_p_value(tables, "macro_f1") < 0.01


def test_unpaired_recall_and_accuracy_match_pooled_two_proportion_z_test():
    matrices = make_recall_matrices(90, 75, support=100)
    expected = compute_pooled_z_test_p_value([[90, 10], [75, 25]])

    assert compute_p_value(matrices, "recall", "a", labels="ab") == pytest.approx(expected)
    assert compute_p_value(matrices, "accuracy", labels="ab") == pytest.approx(expected)


def test_unpaired_p_value_is_at_least_minimum_attainable_sign_test_p_value():
    """The sign test on 3 negative flips and no positive flips gives (1/2)^3."""
    matrices = make_recall_matrices(3, 0, support=3)

    assert compute_p_value(matrices, "recall", "a", labels="ab") == 1 / 8
    assert compute_p_value(matrices, "accuracy", labels="ab") == 1 / 8


def test_holm_step_down_stops_at_first_p_value_that_is_not_significant():
    """For 4 hypotheses and alpha = 0.05, the thresholds are 0.0125, 0.0167, 0.025 and 0.05."""
    assert apply_holm_correction({"a": 0.0125, "b": 0.016, "c": 0.03}, 4, 0.05) == {"a", "b"}
    assert apply_holm_correction({"a": 0.013, "b": 0.016}, 4, 0.05) == set()
