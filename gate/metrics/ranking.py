"""The one-vs-rest metrics that depend only on the order of one class's scores.

The *positives* are the rows of the class, and the *negatives* are all other rows. P and N are their
total weights. At a threshold t, TP(t) and FP(t) are the weights of the positives and the negatives
with a score of at least t. Without weights, each row has weight 1.

Each metric returns its value and the influence of each row, which `influence` defines. Each
requires P > 0.
"""

from typing import Literal

import numpy as np

from gate.metrics.arrays import Array
from gate.metrics.influence import Influence, ScoreMetricResult

_MACHINE_EPSILON = float(np.finfo(float).eps)

_RATE_TOLERANCE = 1e-12
"""Keeps rounding errors from excluding a threshold whose rate equals the required rate."""


_MAX_CURVE_POINT_COUNT = 60


class Ranking:
    """The sorted scores of one class's positives and negatives.

    Sorting the two separately is much faster than ranking all rows together.

    Attributes:
        scores: The score of each row, in the original order.
        is_positive: Whether each row is a positive.
        weights: The weight of each row.
        positive_scores: The positives' scores in ascending order. These are the thresholds.
        negative_scores: The negatives' scores in ascending order.
        cumulative_positive_weights: Element i is the weight of the i lowest positives.
        cumulative_negative_weights: Element i is the weight of the i lowest negatives.
        positive_weight: P.
        negative_weight: N.
        threshold_weights: The weight of the positive at each of `positive_scores`.
        true_positives: TP(t) at each of `positive_scores`.
        false_positives: FP(t) at each of `positive_scores`.
    """

    def __init__(self, scores: Array, is_positive: Array, weights: Array | None) -> None:
        """Sort `scores` by the mask `is_positive`. `weights` is None for unweighted rows."""
        self.scores = scores
        self.is_positive = is_positive
        self.weights = np.broadcast_to(1.0, len(is_positive)) if weights is None else weights
        self.positive_scores, self.cumulative_positive_weights = _sort_scores(
            scores, is_positive, weights
        )
        self.negative_scores, self.cumulative_negative_weights = _sort_scores(
            scores, ~is_positive, weights
        )
        self.positive_weight = self.cumulative_positive_weights[-1]
        self.negative_weight = self.cumulative_negative_weights[-1]
        self.threshold_weights = np.diff(self.cumulative_positive_weights)
        self.true_positives = self.count_true_positives(self.positive_scores)
        self.false_positives = self.count_false_positives(self.positive_scores)

    def count_true_positives(
        self, thresholds: Array, side: Literal["left", "right"] = "left"
    ) -> Array:
        """Return TP(t) for each of `thresholds`, excluding ties if `side` is "right"."""
        indices = self.positive_scores.searchsorted(thresholds, side)
        return self.positive_weight - self.cumulative_positive_weights[indices]

    def count_false_positives(
        self, thresholds: Array, side: Literal["left", "right"] = "left"
    ) -> Array:
        """Return FP(t) for each of `thresholds`, excluding ties if `side` is "right"."""
        indices = self.negative_scores.searchsorted(thresholds, side)
        return self.negative_weight - self.cumulative_negative_weights[indices]

    def build_influence(self, positive_effects: Array, negative_effects: Array) -> Influence:
        """Return the influence of each row, given its effect on a metric per unit of weight.

        `positive_effects` and `negative_effects` are in the original row order. Each is centred on
        its own weighted mean, which treats P and N as fixed. The pseudo-count effect is
        sum(w^2) / P^2 over the positives' weights w, the reciprocal of their effective sample size.
        """
        influences = np.empty(len(self.is_positive))
        strata = (self.is_positive, positive_effects), (~self.is_positive, negative_effects)
        for mask, effects in strata:
            weights = self.weights[mask]
            influences[mask] = weights * (effects - weights @ effects / (weights.sum() or 1))
        weights = self.weights[self.is_positive]
        return Influence(influences, float(weights @ weights / self.positive_weight**2))


def _sort_scores(scores: Array, mask: Array, weights: Array | None) -> tuple[Array, Array]:
    """Return the sorted `scores` that `mask` selects, and their cumulative weights from 0."""
    selected_scores = scores.compress(mask)
    if weights is None:
        selected_scores.sort()
        return selected_scores, np.arange(len(selected_scores) + 1.0)
    order = selected_scores.argsort()
    return selected_scores[order], np.concatenate([[0], weights[mask][order].cumsum()])


def compute_auc(ranking: Ranking, _parameter: float) -> ScoreMetricResult | None:
    """Return the area under the ROC curve of `ranking`, or None if there are no negatives.

    This is the Mann-Whitney statistic: the weighted proportion of (positive, negative) pairs in
    which the positive has the higher score, with a tie counted as 1/2. The influences are DeLong's
    placement values. `_parameter` is unused.
    """
    if not ranking.negative_weight:
        return None
    pair_weight = ranking.positive_weight * ranking.negative_weight

    def compute_influence() -> Influence:
        positive_scores = ranking.scores[ranking.is_positive]
        negative_scores = ranking.scores[~ranking.is_positive]
        negatives_above = (
            ranking.count_false_positives(positive_scores)
            + ranking.count_false_positives(positive_scores, "right")
        ) / 2
        positives_above = (
            ranking.count_true_positives(negative_scores)
            + ranking.count_true_positives(negative_scores, "right")
        ) / 2
        return ranking.build_influence(
            -negatives_above / pair_weight, positives_above / pair_weight
        )

    negatives_above_thresholds = (
        ranking.false_positives + ranking.count_false_positives(ranking.positive_scores, "right")
    ) / 2
    auc = 1 - ranking.threshold_weights @ negatives_above_thresholds / pair_weight
    return ScoreMetricResult(float(auc), compute_influence)


def compute_average_precision(ranking: Ranking, _parameter: float) -> ScoreMetricResult:
    """Return the average precision of `ranking`, without interpolation, as in scikit-learn.

    This is the weighted mean of TP(t) / (TP(t) + FP(t)) over the positives' scores t. The
    influences approximate the leave-one-out (jackknife) changes. `_parameter` is unused.
    """
    weights = ranking.threshold_weights
    predicted_weights = np.maximum(
        ranking.true_positives + ranking.false_positives, _MACHINE_EPSILON
    )
    precisions = ranking.true_positives / predicted_weights

    def compute_influence() -> Influence:
        # Omitting a row changes the precision at each threshold up to the row's score. Element i
        # of the cumulative arrays is the row's total effect on the i lowest thresholds.
        mean_weight = ranking.weights.mean()
        remaining_weights = np.maximum(predicted_weights - mean_weight, mean_weight)
        cumulative_gains = np.append(0, (weights * (1 - precisions) / remaining_weights).cumsum())
        cumulative_losses = np.append(0, (weights * precisions / remaining_weights).cumsum())
        positive_ranks, negative_ranks = (
            ranking.positive_scores.searchsorted(ranking.scores[mask], "right")
            for mask in (ranking.is_positive, ~ranking.is_positive)
        )
        remaining_positive_weight = max(ranking.positive_weight - mean_weight, mean_weight)
        positive_effects = precisions[positive_ranks - 1] + cumulative_gains[positive_ranks]
        return ranking.build_influence(
            positive_effects / remaining_positive_weight,
            -cumulative_losses[negative_ranks] / ranking.positive_weight,
        )

    average_precision = weights @ precisions / ranking.positive_weight
    return ScoreMetricResult(float(average_precision), compute_influence)


def compute_recall_at_precision(ranking: Ranking, min_precision: float) -> ScoreMetricResult:
    """Return the maximum recall of `ranking` at a precision of at least `min_precision`.

    The value is 0 if no threshold has that precision. The influences are all 0, because this
    metric has no confidence bound.
    """
    true_positives = ranking.true_positives
    predicted_weights = true_positives + ranking.false_positives
    is_feasible = true_positives >= (min_precision - _RATE_TOLERANCE) * predicted_weights
    recall = true_positives[is_feasible].max(initial=0) / ranking.positive_weight
    return ScoreMetricResult(float(recall), lambda: Influence(np.zeros(len(ranking.scores)), 0))


def compute_recall_at_fpr(ranking: Ranking, max_fpr: float) -> ScoreMetricResult | None:
    """Return the maximum recall of `ranking` at a false positive rate of at most `max_fpr`.

    The result is None if there are no negatives. The influences follow from the delta method. A
    positive contributes to the recall directly. A negative moves the threshold, which changes the
    recall in proportion to the slope of the ROC curve at `max_fpr`.
    """
    if not ranking.negative_weight:
        return None

    def select_feasible_thresholds(fpr: float) -> Array:
        return ranking.false_positives <= (fpr + _RATE_TOLERANCE) * ranking.negative_weight

    def compute_recall(fpr: float) -> float:
        true_positives = ranking.true_positives[select_feasible_thresholds(fpr)].max(initial=0)
        return float(true_positives / ranking.positive_weight)

    def compute_influence() -> Influence:
        # The slope is a central difference over two standard errors of the false positive rate in
        # each direction. The term 1 / negative_count keeps the step positive if max_fpr is 0.
        negative_count = len(ranking.negative_scores)
        standard_error = ((max_fpr * (1 - max_fpr) + 1 / negative_count) / negative_count) ** 0.5
        upper_recall = compute_recall(max_fpr + 2 * standard_error)
        lower_recall = compute_recall(max(max_fpr - 2 * standard_error, 0))
        roc_slope = (upper_recall - lower_recall) / (4 * standard_error)

        threshold = ranking.positive_scores[select_feasible_thresholds(max_fpr)].min(initial=np.inf)
        quantile_rank = ranking.cumulative_negative_weights.searchsorted(
            (1 - max_fpr) * ranking.negative_weight
        )
        negative_quantile = ranking.negative_scores[min(quantile_rank, negative_count) - 1]
        is_true_positive = ranking.scores[ranking.is_positive] >= threshold
        is_in_upper_tail = ranking.scores[~ranking.is_positive] >= negative_quantile
        return ranking.build_influence(
            is_true_positive / ranking.positive_weight,
            -roc_slope * is_in_upper_tail / ranking.negative_weight,
        )

    return ScoreMetricResult(compute_recall(max_fpr), compute_influence)


def compute_precision_recall_curve(
    scores: Array, is_positive: Array, weights: Array | None
) -> list[list[float]]:
    """Return up to 60 points [recall, precision] of one class's curve, by ascending recall.

    `scores`, `is_positive` and `weights` are as in `Ranking`. Without positives, there are no
    points.
    """
    ranking = Ranking(scores, is_positive, weights)
    if not ranking.positive_weight:
        return []
    last_index = len(ranking.positive_scores) - 1
    indices = np.unique(np.linspace(0, last_index, _MAX_CURVE_POINT_COUNT).astype(int))
    points = []
    for index in indices[::-1]:
        true_positives = ranking.true_positives[index]
        predicted_weight = true_positives + ranking.false_positives[index]
        recall = true_positives / ranking.positive_weight
        precision = true_positives / (predicted_weight or 1)
        points.append([float(recall), float(precision)])
    return points
