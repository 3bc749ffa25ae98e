"""The entry points for computing any metric of scores, and its sampling variance.

A metric is computed in two steps. First, each batch of rows is reduced to the one or two numbers
per row that the metric needs: the class's score for a metric in `RANKING_METRICS`, and otherwise
the result of `compute_row_values`. Then `compute_score_metric` receives these numbers for all rows.

A metric's name is split into its stem and its number: "recall_at_fpr_0.1" has the `metric_name`
"recall_at_fpr" and the `parameter` 0.1.

`gate.metrics.influence` defines the influence of a row. The *pseudo-count effect* is the change in
a metric that one more worst-case row would cause. It is added to the standard error, so that a
sample whose rows all have the same value does not get a confidence interval of zero width.

This module and those that it imports are pickled by value for Spark executors. They must not use
lazy imports or `type` statements.
"""

from collections.abc import Callable, Sequence

import numpy as np

from gate.metrics.arrays import Array
from gate.metrics.calibration import compute_calibration_error
from gate.metrics.influence import Influence, ScoreMetricResult
from gate.metrics.ranking import (
    Ranking,
    compute_auc,
    compute_average_precision,
    compute_recall_at_fpr,
    compute_recall_at_precision,
)

RANKING_METRICS: dict[str, Callable[[Ranking, float], ScoreMetricResult | None]] = {
    "auc": compute_auc,
    "average_precision": compute_average_precision,
    "recall_at_precision": compute_recall_at_precision,
    "recall_at_fpr": compute_recall_at_fpr,
}
"""The function for each ranking metric, by `metric_name`. Its second argument is `parameter`."""

_MIN_PROBABILITY = float(np.finfo(float).eps)
"""The log loss clips probabilities at this distance from 0 and 1, so that it is finite."""

_WORST_CASE_LOG_LOSS = 13.8
"""-log(1e-6), the loss of the worst-case row that the pseudo-count effect assumes.

It is a plausible overconfident prediction, and is smaller than the loss at `_MIN_PROBABILITY`.
"""


def compute_row_values(
    metric_name: str, parameter: float, scores: Array, true_label_indices: Array, label_count: int
) -> Array:
    """Return the per-row values of a metric that uses the scores of all labels.

    Args:
        metric_name: "ece", "log_loss" or "brier". Any other name selects the top-k metric.
        parameter: k for the top-k metric. The other metrics ignore it.
        scores: The probabilities, with a row for each example and a column for each label.
        true_label_indices: The column index of each row's true label.
        label_count: The number of labels.

    Returns:
        For "ece", two columns: the top score, and whether its label is correct. For the other
        metrics, one value per row, whose mean is the metric.
    """
    row_indices = np.arange(len(true_label_indices))
    if metric_name == "ece":
        top_labels = scores.argmax(axis=1)
        return np.column_stack([scores[row_indices, top_labels], top_labels == true_label_indices])
    truth_scores = scores[row_indices, true_label_indices]
    if metric_name == "log_loss":
        return -np.log(truth_scores.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY))
    if metric_name == "brier":
        # This is the squared distance from the one-hot truth, halved for two labels as in
        # scikit-learn.
        divisor = 2 if label_count == 2 else 1
        return (np.einsum("ij,ij->i", scores, scores) - 2 * truth_scores + 1) / divisor
    # The true label is ranked below every label that it ties with.
    truth_ranks = (scores >= truth_scores[:, None]).sum(axis=1)
    return (truth_ranks <= parameter).astype(float)


def compute_score_metric(
    metric_name: str, parameter: float, row_values: Array, class_mask: Array, weights: Array | None
) -> ScoreMetricResult | None:
    """Return a metric of scores, or None if it is undefined.

    Args:
        metric_name: The stem of the metric's name.
        parameter: The number in the metric's name, if it has one.
        row_values: The class's scores for a ranking metric, and otherwise the result of
            `compute_row_values`.
        class_mask: Whether each row belongs to the class; all true for an overall metric. For a
            macro average, `class_mask` and `row_values` have one column for each class.
        weights: The weight of each row, or None for unweighted rows.
    """
    if class_mask.ndim > 1:
        class_results = [
            compute_score_metric(
                metric_name, parameter, row_values[:, index], class_mask[:, index], weights
            )
            for index in range(class_mask.shape[1])
        ]
        return _compute_macro_average(class_results)
    class_weights = class_mask * (1.0 if weights is None else weights)
    total_weight = class_weights.sum()
    if not total_weight:
        return None
    if metric_name in RANKING_METRICS:
        return RANKING_METRICS[metric_name](Ranking(row_values, class_mask, weights), parameter)
    normalized_weights = class_weights / total_weight
    if metric_name == "ece":
        return compute_calibration_error(row_values, normalized_weights)
    worst_case_change = _WORST_CASE_LOG_LOSS if metric_name == "log_loss" else 1
    return _compute_weighted_mean(row_values, normalized_weights, worst_case_change)


def _compute_weighted_mean(
    row_values: Array, normalized_weights: Array, worst_case_change: float
) -> ScoreMetricResult:
    """Return the mean of `row_values`, whose `normalized_weights` w sum to 1.

    The pseudo-count effect is `worst_case_change` divided by Kish's effective sample size,
    1 / sum(w^2).
    """
    mean = float(normalized_weights @ row_values)

    def compute_influence() -> Influence:
        return Influence(
            normalized_weights * (row_values - mean),
            worst_case_change * float(normalized_weights @ normalized_weights),
        )

    return ScoreMetricResult(mean, compute_influence)


def _compute_macro_average(
    class_results: Sequence[ScoreMetricResult | None],
) -> ScoreMetricResult | None:
    """Return the unweighted mean of the defined `class_results`, or None if there are none.

    The influences are averaged. The pseudo-count effects are added in quadrature, and then divided
    by the number of classes.
    """
    results = [result for result in class_results if result is not None]
    if not results:
        return None

    def compute_influence() -> Influence:
        influence_sums = 0
        sum_of_squared_effects = 0.0
        for result in results:
            influence = result.compute_influence()
            influence_sums = influence_sums + influence.by_row
            sum_of_squared_effects += influence.pseudo_count_effect**2
        return Influence(influence_sums / len(results), sum_of_squared_effects**0.5 / len(results))

    mean = sum(result.value for result in results) / len(results)
    return ScoreMetricResult(mean, compute_influence)


def estimate_influence_variance(
    influences: Array,
    pseudo_count_effect: float,
    class_mask: Array,
    groups: Array | None,
    weights: Array | None,
) -> tuple[float, int, float]:
    """Return (variance, unit count, pseudo-count effect), by the sandwich estimator.

    The variance is n / (n - 1) * sum(S^2), where S is the sum of the influences in one sampling
    unit, and n is the number of units that contain the class. For a macro average, n is the
    minimum over the classes that occur.

    Args:
        influences: The influence of each row.
        pseudo_count_effect: The effect of one worst-case row. With groups, it is rescaled to one
            group by sum(group weight^2) / sum(row weight^2), over the rows of the class.
        class_mask: As in `compute_score_metric`.
        groups: The group of each row, or None if each row is a sampling unit.
        weights: The weight of each row, or None for unweighted rows.
    """
    if class_mask.ndim > 1:
        class_masks = class_mask[:, class_mask.any(axis=0)]
    else:
        class_masks = class_mask[:, None]
    if groups is None:
        unit_count = int(class_masks.sum(axis=0).min())
        unit_influences = influences
    else:
        _, group_indices = np.unique(groups, return_inverse=True)
        row_weights = class_masks * (1.0 if weights is None else weights[:, None])
        group_weights = np.array([np.bincount(group_indices, column) for column in row_weights.T])
        unit_count = int(np.count_nonzero(group_weights, axis=1).min())
        unit_influences = np.bincount(group_indices, influences)
        pseudo_count_effect = (
            pseudo_count_effect * (group_weights**2).sum() / (row_weights**2).sum()
        )
    variance = float(unit_influences @ unit_influences) * unit_count / max(unit_count - 1, 1)
    return variance, unit_count, float(pseudo_count_effect)
