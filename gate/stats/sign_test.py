"""The sign-flip test for paired differences, which generalises the exact sign test.

The slice search sends this code to Spark executors, so it must remain pure Python, without lazy
imports or `type` aliases.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from gate.stats.distributions import compute_binomial_cdf, compute_binomial_pmf, compute_normal_cdf

_MAX_ENUMERATED_SUMS = 300
"""The maximum number of partial sums whose probabilities are enumerated."""

_TIE_TOLERANCE = 1e-6
"""Sums are tied if they differ by less than this multiple of the smallest magnitude."""


def compute_sign_test_p_value(gain_counts: Iterable[tuple[float, int]]) -> float:
    """Return the one-sided p-value of the sign-flip test, which is small if the gains are negative.

    The null hypothesis is that the units' gains are independent and symmetric about 0, as they are
    if the two models are exchangeable. That is stronger than a mean of 0: the test can reject too
    often if the gains have mean 0 but are skewed. The p-value is P(S <= observed sum), where S is
    the sum of the gains with a random sign for each unit.

    If all gains have one magnitude, this is the exact sign test, or McNemar's exact test. With
    several magnitudes, the null distribution is enumerated for the largest ones, up to 300 sums.
    If more than one magnitude remains, their sum has a normal approximation with a continuity
    correction.

    Args:
        gain_counts: Pairs of a gain, which is a paired difference, and the number of sampling units
            that have it. Gains of 0 are ignored. If there are no others, the p-value is 1.
    """
    counts_by_magnitude: Counter[float] = Counter()
    observed_sum = 0.0
    for gain, count in gain_counts:
        if not count:
            continue
        # Gains that differ only by a rounding error must have the same magnitude.
        rounded_gain = float(f"{gain:.9g}")
        if rounded_gain:
            counts_by_magnitude[abs(rounded_gain)] += count
            observed_sum += count * rounded_gain
    if not counts_by_magnitude:
        return 1
    observed_sum += _TIE_TOLERANCE * min(counts_by_magnitude)  # The p-value includes ties.

    # The largest gains are the worst fit for a normal approximation, so they are enumerated first.
    sum_probabilities = {0.0: 1.0}
    while len(counts_by_magnitude) > 1:
        magnitude = max(counts_by_magnitude)
        if len(sum_probabilities) * (counts_by_magnitude[magnitude] + 1) > _MAX_ENUMERATED_SUMS:
            break
        count = counts_by_magnitude.pop(magnitude)
        sum_probabilities = _add_random_signs(sum_probabilities, magnitude, count)

    # Compute P(S <= observed sum), conditional on each enumerated partial sum.
    if len(counts_by_magnitude) == 1:
        # With k positive signs, the remaining gains sum to magnitude * (2 k - count).
        magnitude, count = counts_by_magnitude.popitem()
        conditional_p_values = (
            compute_binomial_cdf(((observed_sum - partial_sum) / magnitude + count) // 2, count)
            for partial_sum in sum_probabilities
        )
    else:
        variance = sum(count * magnitude**2 for magnitude, count in counts_by_magnitude.items())
        continuity_correction = min(counts_by_magnitude)
        conditional_p_values = (
            compute_normal_cdf(observed_sum + continuity_correction - partial_sum, variance)
            for partial_sum in sum_probabilities
        )
    return sum(
        probability * p_value
        for probability, p_value in zip(
            sum_probabilities.values(), conditional_p_values, strict=True
        )
    )


def _add_random_signs(
    sum_probabilities: Mapping[float, float], magnitude: float, count: int
) -> dict[float, float]:
    """Return the convolution of `sum_probabilities` with `count` terms of +/- `magnitude`."""
    convolution: defaultdict[float, float] = defaultdict(float)
    for positive_count in range(count + 1):
        increment = magnitude * (2 * positive_count - count)
        increment_probability = compute_binomial_pmf(positive_count, count)
        for partial_sum, probability in sum_probabilities.items():
            convolution[partial_sum + increment] += probability * increment_probability
    return convolution
