"""The partial derivatives of metrics with respect to counts.

The derivative with respect to a cell of the confusion matrix is the *influence* of one row in that
cell: the first-order change in the metric if such a row is added. Confidence bounds, significance
tests and design effects are all built from these derivatives.

They are complex-step derivatives of the formulas in `definitions`, so no metric has to define its
own. An undefined value is treated as the constant 0.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from heapq import nlargest, nsmallest
from itertools import islice, pairwise
from typing import override

from gate.metrics.counts import PairedClassCounts
from gate.metrics.definitions import ClassCounts, Metric, Number
from gate.metrics.markers import NO_LABEL, NO_PREDICTION, REMOVED_ROW, UNKNOWN_PREDICTION
from gate.metrics.model_metrics import ModelMetrics, SetModelMetrics
from gate.metrics.set_entries import ZERO_F1_OUTCOME, compute_f1_loss

type Statistic = Callable[[Sequence[Number]], Number]
"""A function of a vector of counts."""

_COMPLEX_STEP = 1e-30j


def compute_gradient(function: Statistic, point: Sequence[Number]) -> list[float]:
    """Return the gradient of `function` at `point` by the complex-step method.

    For a real-analytic f, f'(x) = Im f(x + ih) / h + O(h^2). There is no subtraction and hence no
    cancellation error, so h can be small enough to give full floating-point precision.
    """
    coordinates = [float(coordinate) for coordinate in point]
    gradient = []
    for index, coordinate in enumerate(coordinates):
        perturbed = [*coordinates[:index], coordinate + _COMPLEX_STEP, *coordinates[index + 1 :]]
        gradient.append(function(perturbed).imag / _COMPLEX_STEP.imag)
    return gradient


def compute_class_gradient(metric: Metric, counts: ClassCounts) -> ClassCounts:
    """Return the partial derivative of the class `metric` for each field of `counts`."""

    def compute_value(fields: Sequence[Number]) -> Number:
        return metric.compute_value(ClassCounts(*fields)) or 0

    return ClassCounts(*compute_gradient(compute_value, counts))


@cache
def get_count_dependencies(metric: Metric) -> ClassCounts:
    """Return a `ClassCounts` whose nonzero fields are those that the class `metric` depends on.

    It is the gradient at the point where every count is 1.
    """
    return compute_class_gradient(metric, ClassCounts(1, 1, 1, 1, 1, 1, 1))


def build_class_difference(metric: Metric, baseline_factor: float) -> Statistic:
    """Return candidate - `baseline_factor` * baseline for the class `metric`, as a function.

    The function's argument has the fields of a `PairedClassCounts`.
    """

    def compute_difference(fields: Sequence[Number]) -> Number:
        counts = PairedClassCounts(*fields)
        candidate_value = metric.compute_value(counts.candidate) or 0
        baseline_value = metric.compute_value(counts.baseline) or 0
        return candidate_value - baseline_factor * baseline_value

    return compute_difference


class MetricGradient:
    """The gradient of a multiple of an overall metric, at the counts of a single-label model.

    The metric is g(sum over classes of t(counts)), where t is `compute_terms` and g is
    `combine_terms`. By the chain rule, the gradient for one class is that of the dot product of
    t(counts) with the gradient of g, which is computed once.

    Attributes:
        get_class_gradient: Returns the partial derivative for each count of the class with a given
            label. The result is cached.
    """

    def __init__(self, metric: Metric, model: ModelMetrics, factor: float = 1) -> None:
        """Differentiate `factor` * `metric` at the counts of `model`."""
        self._metric = metric
        self._model = model
        self._factor = factor
        self._excluded_labels = model.get_excluded_labels(metric)
        self._term_gradient = compute_gradient(
            lambda term_sums: metric.combine_terms(*term_sums) or 0, model.compute_terms(metric)
        )
        self._get_gradient_at = cache(self._compute_gradient_at)
        self.get_class_gradient = cache(self._compute_class_gradient)

    def compute_cell_influence(self, truth: str, prediction: str) -> float:
        """Return the partial derivative for the cell (`truth`, `prediction`) of the matrix."""
        truth_gradient = self.get_class_gradient(truth)
        if truth == prediction:
            return float(truth_gradient.tp)
        influence = truth_gradient.fn + self.get_class_gradient(prediction).fp
        cost_class = self._model.get_cost_class(truth, prediction)
        if cost_derivative := self.get_class_gradient(cost_class).cost:
            influence += cost_derivative * self._model.config.costs.get_cost(truth, prediction)
        return float(influence)

    def list_representative_labels(self) -> list[str]:
        """Return, in sorted order, enough true labels to represent every possible influence.

        Labels that do not occur differ only in their costs, so two of them represent all those
        that have the default cost.
        """
        class_counts = self._model.class_counts
        config = self._model.config
        labels_with_costs = {*config.costs.by_truth, *config.costs.by_cell}
        other_labels = (
            label
            for label in config.labels
            if label not in class_counts and label not in labels_with_costs
        )
        return sorted({*class_counts, *labels_with_costs, *islice(other_labels, 2)})

    def iter_extreme_predictions(self, truths: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Yield the predictions with the minimum and the maximum influence for each of `truths`."""
        for truth, predictions in zip(truths, self._iter_possible_extremes(truths), strict=True):
            influences = {
                prediction: self.compute_cell_influence(truth, prediction)
                for prediction in predictions
            }
            get_influence = influences.__getitem__
            yield min(influences, key=get_influence), max(influences, key=get_influence)

    def _iter_possible_extremes(self, truths: Sequence[str]) -> Iterator[list[str]]:
        """Yield, for each of `truths`, the few predictions whose influence can be extreme."""
        config = self._model.config
        labels = self.list_representative_labels()
        # Ties go to the first prediction in the list. Starting with each class's successor
        # distributes the errors over all tied classes.
        successors = dict(pairwise([*labels, *labels[:1]]))
        # Two labels are selected at each end, because one of them can be the true label.
        extreme_predictions = sorted(config.abstain) + [
            label
            for select in (nsmallest, nlargest)
            for label in select(2, labels, key=lambda label: self.get_class_gradient(label).fp)
        ]
        for truth in truths:
            cell_costs = config.costs.by_cell.get(truth, {})
            default_cost_labels = (
                label for label in labels if label != truth and label not in cell_costs
            )
            predictions = (
                successors.get(truth, truth),
                *extreme_predictions,
                *cell_costs,
                *islice(default_cost_labels, 1),
            )
            errors = [prediction for prediction in predictions if prediction != truth]
            if not errors:
                errors = [NO_PREDICTION]
            yield errors if self._is_discontinuous(truth) else [truth, *errors]

    def _is_discontinuous(self, label: str) -> bool:
        """Return whether the first true positive of `label` can cause a jump in the metric.

        An undefined class value jumps when it becomes defined. No derivative represents that, so
        a true positive then appears to have the same influence as a false negative.
        """
        gradient = self.get_class_gradient(label)
        has_true_positives = bool(self._model.get_class_counts(label).tp)
        return not has_true_positives and gradient.tp == gradient.fn and not gradient.cost

    def _compute_class_gradient(self, label: str) -> ClassCounts:
        """Return the partial derivatives for `label`, which are 0 if the metric excludes it."""
        model = self._model
        if label == REMOVED_ROW:
            # A removed row is a false positive of the class for which that is worst, if any.
            select_worst = min if self._factor * self._metric.direction > 0 else max
            derivatives = (self.get_class_gradient(other).fp for other in model.class_counts)
            return ClassCounts(fp=select_worst([0, *derivatives]))
        if label in model.baseline_abstention_counts and "pairs" in self._metric.required_inputs:
            return self._get_gradient_at(model.baseline_abstention_counts[label])
        if label not in model.config.labels or label in self._excluded_labels:
            return ClassCounts()
        return self._get_gradient_at(model.get_observed_class_counts(label))

    def _compute_gradient_at(self, counts: ClassCounts) -> ClassCounts:
        """Return the partial derivatives for a class that has `counts`."""
        return ClassCounts(*compute_gradient(self._compute_linear_contribution, counts))

    def _compute_linear_contribution(self, fields: Sequence[Number]) -> Number:
        """Return the contribution of a class with the counts `fields`, with g linearised."""
        terms = self._metric.compute_terms(ClassCounts(*fields))
        return self._factor * sum(
            derivative * term for derivative, term in zip(self._term_gradient, terms, strict=True)
        )


class SetMetricGradient(MetricGradient):
    """The gradient of a multiple of an overall metric, for label sets or spans.

    A cell holds entries, not examples. See `set_entries`.
    """

    _model: SetModelMetrics

    def __init__(self, metric: Metric, model: SetModelMetrics, factor: float = 1) -> None:
        """Differentiate `factor` * `metric` at the counts of `model`."""
        super().__init__(metric, model, factor)
        # The example-level terms depend on the example-level entries, and not on any class.
        self._exact_match_gradient = ClassCounts()
        if metric.example_level_terms == "all":
            self._exact_match_gradient = self._compute_gradient_at(model.exact_match_counts)
            self._term_gradient = [0] * len(self._term_gradient)
        elif metric.example_level_terms == "last":
            derivative = factor * self._term_gradient[-1]
            self._exact_match_gradient = ClassCounts(tp=derivative, fn=derivative)
            self._term_gradient[-1] = 0

    @override
    def compute_cell_influence(self, truth: str, prediction: str) -> float:
        if truth != self._model.exact_match_label or truth == prediction:
            return super().compute_cell_influence(truth, prediction)
        influence = self._exact_match_gradient.fn
        if cost_derivative := self._exact_match_gradient.cost:
            influence += cost_derivative * compute_f1_loss(prediction)
        return float(influence)

    @override
    def list_representative_labels(self) -> list[str]:
        labels = super().list_representative_labels()
        return sorted({*labels, self._model.exact_match_label, NO_LABEL})

    @override
    def _iter_possible_extremes(self, truths: Sequence[str]) -> Iterator[list[str]]:
        """Yield the correct prediction, then the false negative or the false positives."""
        errors_by_truth = {
            self._model.exact_match_label: [ZERO_F1_OUTCOME],
            NO_LABEL: list(self._model.config.labels),
        }
        return ([truth, *errors_by_truth.get(truth, [NO_LABEL])] for truth in truths)

    @override
    def _compute_class_gradient(self, label: str) -> ClassCounts:
        if label == UNKNOWN_PREDICTION and self._model.has_unknown_false_positives(self._metric):
            return self._get_gradient_at(self._model.counts.classes[label])
        if label == self._model.exact_match_label:
            return self._exact_match_gradient
        return super()._compute_class_gradient(label)


def build_metric_gradient(metric: Metric, model: ModelMetrics, factor: float = 1) -> MetricGradient:
    """Return the gradient of `factor` times the overall `metric`, at the counts of `model`."""
    if isinstance(model, SetModelMetrics):
        return SetMetricGradient(metric, model, factor)
    return MetricGradient(metric, model, factor)
