"""Queries about a model's scores: metrics, curves and threshold recommendations.

Each `build_*_query` function returns the two arguments of `Partition.map_reduce`. The partition has
these columns:

- `truth`: The index of the true label or, for label sets, a 0 or a 1 for each label.
- `prediction`: The index of the predicted label, or -1 if it is not a label.
- `scores`, and for paired rows `baseline_scores`: A vector in the order of the labels.
- Optionally `weight`, `group` and `is_removed`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gate.dataframe.kernels import threshold_search
from gate.dataframe.kernels.chunking import apply_in_chunks
from gate.dataframe.operations import Arrays
from gate.metrics import score_metrics
from gate.metrics.arrays import Array
from gate.metrics.calibration import compute_calibration_curve
from gate.metrics.ranking import Ranking, compute_precision_recall_curve

Query = tuple[Callable[[Arrays], Arrays], Callable[[Arrays], Any]]
"""The `map_batch` and `reduce_batches` arguments of `Partition.map_reduce`."""

AREA_METRICS = "auc", "average_precision"
"""The metrics that `build_area_query` computes together."""

_UNMATCHED_LABEL_INDEX = -3
"""A label index that equals no prediction, not even the -1 of one that is not a label."""


class ScoreColumn(NamedTuple):
    """The location and the representation of one model's scores.

    Attributes:
        column: The name of the column that holds the scores.
        is_log_odds: Whether the column holds log-odds instead of probabilities.
        positive_index: If the model gave a single score, the index of its label; otherwise None.
    """

    column: str
    is_log_odds: bool = False
    positive_index: int | None = None

    def compute_probabilities(self, rows: Arrays) -> Array:
        """Return the scores in `rows` as probabilities."""
        scores = rows[self.column]
        if not self.is_log_odds:
            return scores
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-scores))

    def impute_probabilities(self, rows: Arrays) -> Array:
        """Return the probabilities of `rows`, where a removed row gives 1 to a wrong label."""
        probabilities = self.compute_probabilities(rows)
        is_removed = self._get_removed_mask(rows)
        if not is_removed.any():
            return probabilities
        label_count = probabilities.shape[1]
        wrong_one_hot = np.equal.outer((rows["truth"] + 1) % label_count, np.arange(label_count))
        return np.where(is_removed[:, None], wrong_one_hot, probabilities)

    def compute_ranking_scores(self, rows: Arrays, label_indices: Any) -> Array:
        """Return values that order `rows` by their scores for `label_indices`, one index or many.

        A removed row gets the worst rank: last for its true label, and first for any other.
        """
        scores = rows[self.column]
        if self.positive_index is not None:
            # The negative label is ranked by -p, since 1 - p would round small scores together.
            signs = (-1, 1) if self.positive_index else (1, -1)
            scores = np.outer(scores[:, self.positive_index], signs)
        ranking_scores = scores[:, label_indices]
        is_removed = self._get_removed_mask(rows)
        if is_removed.any():
            in_class = _compute_class_mask(rows, label_indices)
            ranking_scores = ranking_scores.copy()
            ranking_scores[is_removed] = np.where(in_class[is_removed], -np.inf, np.inf)
        return ranking_scores

    def _get_removed_mask(self, rows: Arrays) -> Array:
        """Return which `rows` lack scores because they were removed, or one False if none can.

        Only the candidate lacks scores for the rows that were removed from the test set.
        """
        is_candidate = self.column == "scores"
        return rows["is_removed"] if is_candidate and "is_removed" in rows else np.zeros(1, bool)


def _compute_class_mask(rows: Arrays, label_indices: Any) -> Array:
    """Return whether each row has the true label `label_indices`, or a column for each of many."""
    if rows["truth"].ndim > 1:
        return rows["truth"][:, label_indices] > 0
    return np.equal.outer(rows["truth"], np.asarray(label_indices, np.int32))


def _select_sampling_columns(rows: Arrays) -> Arrays:
    return {name: rows[name] for name in ("weight", "group") if name in rows}


def build_metric_query(
    metric_name: str,
    parameter: float,
    label_indices: int | Sequence[int] | None,
    label_count: int,
    coefficients: dict[ScoreColumn, float],
    *,
    returns_variance: bool,
) -> Query:
    """Return a query for a linear combination of the models' values of a metric.

    The query returns None if the metric is undefined for any of the models.

    Args:
        metric_name: The name of the metric in `score_metrics`.
        parameter: The number in the metric's full name, such as the k of top-k accuracy.
        label_indices: One class, the classes to average over, or None for a metric of whole rows.
        label_count: The number of labels.
        coefficients: The coefficient of each model in the combination.
        returns_variance: Whether to return the fields of a `VarianceEstimate` instead of the value.
            The variance is estimated from each row's influence on the value.
    """

    def map_batch(rows: Arrays) -> Arrays:
        if label_indices is None:
            in_class = np.ones(len(rows["truth"]), bool)
        else:
            in_class = _compute_class_mask(rows, label_indices)
        row_values = {}
        for model in coefficients:
            if metric_name in score_metrics.RANKING_METRICS:
                row_values[model.column] = model.compute_ranking_scores(rows, label_indices)
            else:
                probabilities = model.impute_probabilities(rows)
                row_values[model.column] = score_metrics.compute_row_values(
                    metric_name, parameter, probabilities, rows["truth"], label_count
                )
        return row_values | {"in_class": in_class} | _select_sampling_columns(rows)

    def reduce_batches(rows: Arrays) -> Any:
        value = 0.0
        influences = 0.0
        pseudo_count_effect = 0.0
        for model, coefficient in coefficients.items():
            result = score_metrics.compute_score_metric(
                metric_name, parameter, rows[model.column], rows["in_class"], rows.get("weight")
            )
            if result is None:
                return None
            model_value, compute_influences = result
            value += coefficient * model_value
            if returns_variance:
                model_influences, model_effect = compute_influences()
                influences = influences + coefficient * model_influences
                pseudo_count_effect = max(pseudo_count_effect, model_effect)
        if not returns_variance:
            return value
        return score_metrics.estimate_influence_variance(
            influences, pseudo_count_effect, rows["in_class"], rows.get("group"), rows.get("weight")
        )

    return map_batch, reduce_batches


def build_area_query(label_index: int, model: ScoreColumn) -> Query:
    """Return a query for the one-vs-rest `AREA_METRICS` of `model` on the class `label_index`.

    The two metrics are usually requested together, and one sort serves both. The query returns a
    dictionary by metric name, which omits a metric that is undefined.
    """

    def reduce_batches(rows: Arrays) -> dict[str, float]:
        if not rows["in_class"].any():
            return {}
        ranking = Ranking(rows["scores"], rows["in_class"], rows.get("weight"))
        if not ranking.positive_weight:
            return {}
        values = {}
        for name in AREA_METRICS:
            if result := score_metrics.RANKING_METRICS[name](ranking, 0):
                values[name], _ = result
        return values

    return _build_one_vs_rest_step(label_index, model), reduce_batches


def build_curve_query(label_index: int, model: ScoreColumn) -> Query:
    """Return a query for the precision-recall curve of `model` on the class `label_index`."""

    def reduce_batches(rows: Arrays) -> list[list[float]]:
        return compute_precision_recall_curve(rows["scores"], rows["in_class"], rows.get("weight"))

    return _build_one_vs_rest_step(label_index, model), reduce_batches


def _build_one_vs_rest_step(label_index: int, model: ScoreColumn) -> Callable[[Arrays], Arrays]:
    """Return a map step that keeps one class's `scores`, `in_class`, and any weight and group."""

    def map_batch(rows: Arrays) -> Arrays:
        scores = np.ascontiguousarray(model.compute_ranking_scores(rows, label_index))
        in_class = _compute_class_mask(rows, label_index)
        return {"scores": scores, "in_class": in_class} | _select_sampling_columns(rows)

    return map_batch


def build_calibration_query(model: ScoreColumn) -> Query:
    """Return a query for the calibration curve of the top score of `model`."""

    def map_batch(rows: Arrays) -> Arrays:
        probabilities = model.compute_probabilities(rows)
        row_values = score_metrics.compute_row_values("ece", 0, probabilities, rows["truth"], 0)
        return {"row_values": row_values} | _select_sampling_columns(rows)

    def reduce_batches(rows: Arrays) -> list[list[float]]:
        return compute_calibration_curve(rows["row_values"], rows.get("weight"))

    return map_batch, reduce_batches


def _compute_distances(probabilities: Array, label_index: int, uses_threshold: bool) -> Array:
    """Return how far each row is from being predicted as `label_index`. Lower is nearer."""
    if uses_threshold:
        return -probabilities[:, label_index]
    return threshold_search.compute_log_margins(probabilities, label_index)


def build_margin_average_precision_query(
    label_index: int, model: ScoreColumn, *, uses_threshold: bool
) -> Query:
    """Return a query for the average precision of a class as its decision boundary is moved.

    Rows are ranked by the probability that `model` gives to `label_index` if `uses_threshold`, and
    otherwise by its log-margin over the best other label. Weights are ignored. The query returns 0
    if the class has no rows.
    """

    def map_batch(rows: Arrays) -> Arrays:
        probabilities = model.compute_probabilities(rows)
        return {
            "distance": _compute_distances(probabilities, label_index, uses_threshold),
            "in_class": _compute_class_mask(rows, label_index),
        }

    def reduce_batches(rows: Arrays) -> float:
        result = score_metrics.compute_score_metric(
            "average_precision", 0, -rows["distance"], rows["in_class"], None
        )
        if result is None:
            return 0
        average_precision, _ = result
        return average_precision

    return map_batch, reduce_batches


def build_threshold_query(
    label_index: int,
    model: ScoreColumn,
    target_true_positives: int,
    positive_index: int | None,
    *,
    uses_threshold: bool,
) -> Query:
    """Return a query for the threshold or the logit offset that restores the recall of a class.

    The query returns the dictionary of `evaluate_cutoff`, with the key `threshold` or `offset`.

    Args:
        label_index: The class.
        model: The scores.
        target_true_positives: How many rows of the class must be predicted correctly.
        positive_index: In a binary task, the label whose score the threshold applies to.
        uses_threshold: Whether the model decides by a threshold instead of by the highest score.
    """
    # The negative class gains rows when the threshold of the positive class rises.
    is_negative_class = uses_threshold and positive_index not in (None, label_index)

    def map_batch(rows: Arrays) -> Arrays:
        probabilities = model.compute_probabilities(rows)
        truth = rows["truth"]
        if truth.ndim > 1:
            # In a multi-label task, predicting one label takes no rows from another.
            truth = np.full(len(truth), _UNMATCHED_LABEL_INDEX)
        if is_negative_class:
            distances = probabilities[:, positive_index]
        else:
            distances = _compute_distances(probabilities, label_index, uses_threshold)
        if uses_threshold:
            stays_correct = np.full(len(truth), True)
        else:
            stays_correct = probabilities.argmax(axis=1) == truth
        return {
            "distance": distances,
            "in_class": _compute_class_mask(rows, label_index),
            "truth": truth,
            "is_correct": rows["prediction"] == truth,
            "stays_correct": stays_correct,
        }

    def reduce_batches(rows: Arrays) -> dict[str, Any]:
        in_class = rows["in_class"]
        cutoff = threshold_search.find_cutoff(rows["distance"], in_class, target_true_positives)
        is_predicted = rows["distance"] < cutoff
        effect = threshold_search.evaluate_cutoff(
            is_predicted, in_class, rows["truth"], rows["is_correct"], rows["stays_correct"]
        )
        if not uses_threshold:
            return effect | {"offset": cutoff}
        # Unlike -cutoff, 0 - cutoff is never -0.0.
        return effect | {"threshold": cutoff if is_negative_class else 0 - cutoff}

    return map_batch, reduce_batches


def build_score_difference_query(candidate: ScoreColumn, baseline: ScoreColumn) -> Query:
    """Return a query for the maximum and the mean of |`candidate` - `baseline`| over all scores."""

    def map_batch(rows: Arrays) -> Arrays:
        candidate_scores = candidate.compute_probabilities(rows)
        baseline_scores = baseline.compute_probabilities(rows)
        # A logit may be -inf for both models, which counts as no difference instead of NaN.
        with np.errstate(invalid="ignore"):
            differences = np.where(
                candidate_scores == baseline_scores, 0, np.abs(candidate_scores - baseline_scores)
            )
        return {"max": differences.max(axis=1), "mean": differences.mean(axis=1)}

    def reduce_batches(rows: Arrays) -> tuple[float, float]:
        return float(rows["max"].max()), float(rows["mean"].mean())

    return partial(apply_in_chunks, map_batch), reduce_batches
