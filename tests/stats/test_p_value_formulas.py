"""P-values of specificity, precision and F1, compared with independently computed values."""

import numpy as np
import pytest
from scipy import stats

from tests.helpers import make_prediction_tables
from tests.stats.reported_statistics import get_p_value

UNPAIRED_MATRICES = [[40, 10], [10, 190]], [[36, 14], [24, 176]]


def test_unpaired_specificity_p_value_matches_pooled_z_test():
    expected = stats.chi2_contingency([[10, 190], [24, 176]], correction=False).pvalue / 2
    assert get_p_value("specificity", "a", *UNPAIRED_MATRICES) == pytest.approx(expected)


def test_unpaired_precision_p_value_matches_delta_method():
    # The variance is taken at the mean of both models: 38 true positives among 50 positives, and
    # 17 false positives among 200 negatives, which makes 55 predicted positives.
    true_positive_term = (17 / 55**2) ** 2 * 38 * 12 / 50
    false_positive_term = (38 / 55**2) ** 2 * 17 * 183 / 200
    variance = true_positive_term + false_positive_term
    precision_change = 36 / 60 - 40 / 50
    expected = stats.norm.cdf(precision_change, scale=np.sqrt(2 * variance))

    assert get_p_value("precision", "a", *UNPAIRED_MATRICES) == pytest.approx(expected)


def test_unpaired_f1_p_value_counts_lost_true_positives_and_new_false_positives_as_flips():
    """Three lost true positives and one new false positive are four negative flips."""
    assert get_p_value("f1", "a", [[3, 0], [1, 49]], [[0, 3], [2, 48]]) == 1 / 2**4


def test_paired_precision_p_value_weights_flips_by_their_effect_on_precision():
    positives = ("a", "a", "a", 30), ("a", "a", "b", 6), ("a", "b", "a", 2)
    negatives = ("b", "a", "a", 6), ("b", "b", "a", 7), ("b", "a", "b", 3), ("b", "b", "b", 50)
    tables = make_prediction_tables(*positives, *negatives)

    # The models differ on 8 positives and 10 negatives, and the candidate is correct on 2 and 3 of
    # them. At the mean of 34 true positives and 11 false positives, the gain of a true positive and
    # the cost of a false positive are in the ratio 11 : 34.
    correct_positives, correct_negatives = np.ogrid[:9, :11]
    positive_probabilities = stats.binom.pmf(correct_positives, 8, 0.5)
    negative_probabilities = stats.binom.pmf(correct_negatives, 10, 0.5)
    is_as_extreme = 11 * correct_positives + 34 * correct_negatives <= 11 * 2 + 34 * 3
    expected = (positive_probabilities * negative_probabilities)[is_as_extreme].sum()

    assert get_p_value("precision", "a", *tables) == pytest.approx(expected)
