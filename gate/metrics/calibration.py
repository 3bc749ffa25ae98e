"""The expected calibration error (ECE) of a model's top label.

A row's *top score* is the highest probability that the model gives to any label. The model is
calibrated if the top score equals the probability that this label is correct.
"""

import numpy as np

from gate.metrics.arrays import Array
from gate.metrics.influence import Influence, ScoreMetricResult

_BIN_COUNT = 15
"""The number of equal-width bins of the top score."""

_BIAS_ALLOWANCE = 0.6
"""The multiple of each bin's standard error that widens the confidence interval of the ECE."""


def _compute_bin_indices(top_scores: Array) -> Array:
    """Return the bin of each of `top_scores`. Bins include their upper edge, and bin 0 has 0."""
    return (np.ceil(top_scores * _BIN_COUNT) - 1).clip(0, _BIN_COUNT - 1).astype(int)


def compute_calibration_error(row_values: Array, normalized_weights: Array) -> ScoreMetricResult:
    """Return ECE = the sum over bins of |sum over the bin's rows of w (s - y)|.

    The influences are those of the weighted mean of s - y, with the sign of each bin held fixed.

    Args:
        row_values: Two columns: the top score s, and y, which is 1 if its label is correct and
            otherwise 0.
        normalized_weights: The weight w of each row. The weights sum to 1.
    """
    top_scores, is_correct = row_values.T
    bin_indices = _compute_bin_indices(top_scores)
    bin_gaps = np.bincount(bin_indices, normalized_weights * (top_scores - is_correct), _BIN_COUNT)

    def compute_influence() -> Influence:
        signed_gaps = np.sign(bin_gaps)[bin_indices] * (top_scores - is_correct)
        influences = normalized_weights * (signed_gaps - normalized_weights @ signed_gaps)
        # Sampling noise biases the absolute gap of each bin upwards. The pseudo-count effect allows
        # for that with the standard errors that the gaps of a calibrated model would have.
        row_variances = normalized_weights**2 * top_scores * (1 - top_scores)
        standard_errors = np.bincount(bin_indices, row_variances, _BIN_COUNT) ** 0.5
        bias_allowance = _BIAS_ALLOWANCE * standard_errors.sum()
        return Influence(
            influences, float(bias_allowance + normalized_weights @ normalized_weights)
        )

    return ScoreMetricResult(float(np.abs(bin_gaps).sum()), compute_influence)


def compute_calibration_curve(row_values: Array, weights: Array | None) -> list[list[float]]:
    """Return [mean top score, accuracy, proportion of the rows] for each non-empty bin.

    These are the points of a reliability diagram. `row_values` is the result of
    `compute_row_values` for "ece", and `weights` is None for unweighted rows.
    """
    top_scores, is_correct = row_values.T
    if weights is None:
        weights = np.ones(len(top_scores))
    bin_indices = _compute_bin_indices(top_scores)
    bin_weights = np.bincount(bin_indices, weights, _BIN_COUNT)
    score_sums = np.bincount(bin_indices, weights * top_scores, _BIN_COUNT)
    correct_sums = np.bincount(bin_indices, weights * is_correct, _BIN_COUNT)
    total_weight = bin_weights.sum()
    return [
        [float(score_sum / weight), float(correct_sum / weight), float(weight / total_weight)]
        for weight, score_sum, correct_sum in zip(
            bin_weights, score_sums, correct_sums, strict=True
        )
        if weight
    ]
