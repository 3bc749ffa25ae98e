"""Corrections that control the family-wise error rate of several significance tests."""

from bisect import bisect_right
from collections.abc import Collection, Hashable, Mapping


def apply_holm_correction[Key: Hashable](
    p_values: Mapping[Key, float], test_count: int, alpha: float
) -> set[Key]:
    """Return the keys of `p_values` whose null hypotheses Holm's step-down procedure rejects.

    In ascending order, p-value i = 0, 1, ... is rejected if it is at most
    `alpha` / max(`test_count` - i, 1). The procedure stops at the first one that is not.

    If `test_count` is the size of the family, which may exceed len(p_values), the family-wise
    error rate is at most `alpha`. With the smaller count from `count_testable_hypotheses`, only
    the first step has that guarantee, and the later steps can reject too many hypotheses.
    """
    rejected_keys: set[Key] = set()
    for key in sorted(p_values, key=p_values.__getitem__):
        if p_values[key] > alpha / max(test_count - len(rejected_keys), 1):
            break
        rejected_keys.add(key)
    return rejected_keys


def count_testable_hypotheses(min_p_values: Collection[float], alpha: float) -> int:
    """Return the divisor of `alpha` in Tarone's modified Bonferroni correction for discrete tests.

    `min_p_values` has the minimum attainable p-value of each test. The result is the smallest
    k >= 1 such that at most k tests can attain alpha / k. The other tests cannot reject at that
    level, so they do not add to the family-wise error rate.
    """
    sorted_p_values = sorted(min_p_values)
    for test_count in range(1, len(sorted_p_values) + 1):
        if bisect_right(sorted_p_values, alpha / test_count) <= test_count:
            return test_count
    return 1
