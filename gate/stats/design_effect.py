"""The design effect of groups, row weights, and examples with several labels.

A confidence bound on counts assumes that each counted trial is independent. If the sampling units
are not single trials, the counts are first divided by the design effect

    max((V + M^2 / 2) / (V0 + M m / 2), w).

- V is the variance of the linearised statistic, estimated from the sum of the influences within
  each sampling unit. V0 is its variance if all counted trials were independent.
- The *maximum influence* of a row is how far the statistic could move if the row's prediction
  changed. m is its typical value for a row, and M for a whole unit. The terms with M add a
  pseudo-count to both variances: half of a unit in which every prediction changes.
- w is the typical row weight, which is the design effect of the weights alone.

`ClusterVariance` gives the formulas for these values, and `gate.metrics.gradients` defines the
influence of a row. docs/reference/evidence.md gives the simulated error rates of the bounds.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, override

from gate.metrics.comparison import MetricComparison
from gate.metrics.counts import (
    ComparisonCounts,
    JointCell,
    JointConfusionCounts,
    PairedClassCounts,
    get_paired_count_index,
    matches_label,
)
from gate.metrics.definitions import RECALL, Metric, Number, Target
from gate.metrics.gradients import (
    build_class_difference,
    build_metric_gradient,
    compute_gradient,
    get_count_dependencies,
)
from gate.metrics.markers import REMOVED_ROW
from gate.metrics.model_metrics import ModelMetrics
from gate.metrics.sampling_units import INDEPENDENT_ROWS, DesignEffect, GainCounts, SamplingUnits

_PSEUDO_COUNT = 1 / 2
"""The number of unobserved sampling units in which every prediction is assumed to change."""


class CellValues(NamedTuple):
    """A number for each row, determined by the row's cell in the joint confusion counts.

    Attributes:
        by_cell: The value of one row, or of one entry of a label set, in each cell. It is 0 for
            the cells that are omitted.
        per_example: A value that is added once for each example.
    """

    by_cell: Mapping[Any, float]
    per_example: float = 0


class ClusterVariance(NamedTuple):
    """The inputs to the design effect that are computed from the rows.

    Let row i have the weight w_i, the influence g_i and the maximum influence m_i. Within unit u,
    let S_u = sum(w_i g_i) and M_u = sum(w_i m_i). Let T = sum(M_u).

    Attributes:
        variance: V = sum(S_u^2). For groups, each term is divided by 1 - M_u / T to correct for
            the group's leverage.
        unit_count: The number of units with a nonzero M_u.
        unit_max_influence: M = sum(M_u^2) / T.
        row_max_influence: m = sum(w_i m_i^2) / T.
        row_weight: w = sum(w_i^2 m_i) / T.
    """

    variance: float
    unit_count: int
    unit_max_influence: float
    row_max_influence: float
    row_weight: float


class _Linearization(NamedTuple):
    """The first-order approximation of a statistic.

    Attributes:
        influences: The influence of each row.
        max_influences: The maximum influence of each row.
        independent_variance: V0, the sum over cells of the weighted count times influence^2.
    """

    influences: CellValues
    max_influences: CellValues
    independent_variance: float


class ClusteredUnits(SamplingUnits, ABC):
    """Sampling units that are groups, weighted rows, or examples with several labels.

    The abstract methods need the rows, so `gate.comparison.sampling_units` implements them.
    """

    def __init__(self, counts: ComparisonCounts, *, repeats_labels: bool) -> None:
        """Describe the sampling units of one set of paired rows.

        Args:
            counts: The weighted counts of the rows. A single model is paired with itself.
            repeats_labels: Whether one example can have the same label several times, as with
                spans.
        """
        self._comparison_counts = counts
        self._repeats_labels = repeats_labels

    @abstractmethod
    def compute_variance(
        self, influences: CellValues, max_influences: CellValues
    ) -> ClusterVariance:
        """Return the `ClusterVariance` for the rows' `influences` and `max_influences`."""

    @abstractmethod
    def sum_by_unit(self, gains: CellValues) -> GainCounts:
        """Return the weighted sums of the rows' `gains` within each unit, with their counts."""

    @override
    def select_for_target(self, target: Target) -> SamplingUnits:
        is_one_trial_per_unit = (
            self.is_unweighted_rows and target.label is not None and not self._repeats_labels
        )
        return INDEPENDENT_ROWS if is_one_trial_per_unit else self

    @override
    def count_groups_with_target(self, target: Target) -> int | None:
        if self.group_count is None:
            return None
        if target.label is None:
            indicators = CellValues({}, per_example=1)
        else:
            cells = self._get_cell_indices(Target(target.label))
            indicators = CellValues({cell: 1 for cell in cells if cell[0] == target.label})
        return self.compute_variance(CellValues({}), indicators).unit_count

    @override
    def count_overall_gains(
        self, row_gains: Mapping[JointCell, float], joint_counts: JointConfusionCounts
    ) -> GainCounts:
        return self.sum_by_unit(CellValues(row_gains))

    @override
    def count_class_gains(
        self, target: Target, row_gains: Sequence[float], paired_counts: Sequence[Number]
    ) -> GainCounts:
        gains = {cell: row_gains[index] for cell, index in self._get_cell_indices(target).items()}
        return self.sum_by_unit(CellValues(gains))

    @override
    def compute_design_effect(
        self, metric: Metric, target: Target, model: ModelMetrics, baseline_factor: float = 0
    ) -> DesignEffect:
        """Return the design effect that the module docstring defines."""
        comparison = MetricComparison(
            self._comparison_counts, model.config, model.config.new_labels
        )
        if target.label is None:
            linearization = _linearize_overall_metric(metric, comparison, baseline_factor)
        else:
            linearization = _linearize_class_metric(
                metric, target, comparison, self._get_cell_indices(target), baseline_factor
            )
        clusters = self.compute_variance(linearization.influences, linearization.max_influences)
        if not clusters.unit_count:
            return DesignEffect()
        pseudo_count_effect = _PSEUDO_COUNT * clusters.unit_max_influence
        cluster_variance = clusters.variance + pseudo_count_effect * clusters.unit_max_influence
        independent_variance = (
            linearization.independent_variance + pseudo_count_effect * clusters.row_max_influence
        )
        return DesignEffect(
            variance_ratio=max(cluster_variance / independent_variance, clusters.row_weight),
            group_count=clusters.unit_count if self.group_count else 0,
        )

    def _get_cell_indices(self, target: Target) -> dict[JointCell, int]:
        """Return the index in the `PairedClassCounts` of `target` for each cell that involves it.

        For a class, the omitted cells are true negatives of both models. For a confusion, they
        have another true label.
        """
        label = target.label or ""
        cells = self._cells_by_label.get(label, ())
        if target.prediction is None:
            return {
                (truth, baseline, candidate): get_paired_count_index(
                    truth == label,
                    matches_label(baseline, label, truth),
                    matches_label(candidate, label, truth),
                )
                for truth, baseline, candidate in (
                    *cells,
                    *self._cells_by_label.get(REMOVED_ROW, ()),
                )
            }
        return {
            (truth, baseline, candidate): get_paired_count_index(
                True,
                baseline == target.prediction,
                matches_label(candidate, target.prediction, truth),
            )
            for truth, baseline, candidate in cells
            if truth == label
        }

    @cached_property
    def _cells_by_label(self) -> Mapping[str, list[JointCell]]:
        """The observed cells that have each label as the truth or as either prediction."""
        cells_by_label = defaultdict(list)
        for cell in self._comparison_counts.joint_counts:
            for label in set(cell):
                cells_by_label[label].append(cell)
        return cells_by_label


def _linearize_class_metric(
    metric: Metric,
    target: Target,
    comparison: MetricComparison,
    cell_indices: Mapping[JointCell, int],
    baseline_factor: float,
) -> _Linearization:
    """Linearise candidate - `baseline_factor` * baseline for a class or a confusion.

    `cell_indices` maps each cell that involves `target` to its index in `PairedClassCounts`.
    """
    if get_count_dependencies(metric).changed_predictions:
        # Agreement is a recall in which an unchanged prediction is a true positive.
        metric = RECALL
        class_counts = comparison.candidate.get_class_counts(target.label or "")
        counts = PairedClassCounts(
            both_correct=class_counts.support - class_counts.changed_predictions,
            negative_flips=class_counts.changed_predictions,
        )
        cell_indices = {
            (truth, baseline, candidate): get_paired_count_index(True, True, baseline == candidate)
            for truth, baseline, candidate in cell_indices
            if truth == target.label
        }
    else:
        counts = comparison.get_paired_counts(target)

    gradient = PairedClassCounts(
        *compute_gradient(build_class_difference(metric, baseline_factor), counts)
    )
    # Each example has the influence of a true negative, and the listed cells add the difference.
    influences = CellValues(
        {cell: gradient[index] - gradient.tn_both for cell, index in cell_indices.items()},
        per_example=gradient.tn_both,
    )

    max_influence = (max(gradient) - min(gradient)) or 1
    dependencies = get_count_dependencies(metric)
    if dependencies.tn:
        max_influences = CellValues({}, per_example=max_influence)
    else:
        cells = (cell for cell in cell_indices if cell[0] == target.label or dependencies.fp)
        max_influences = CellValues(dict.fromkeys(cells, max_influence))

    independent_variance = sum(
        float(count) * derivative**2 for count, derivative in zip(counts, gradient, strict=True)
    )
    return _Linearization(influences, max_influences, independent_variance)


def _linearize_overall_metric(
    metric: Metric, comparison: MetricComparison, baseline_factor: float
) -> _Linearization:
    """Linearise candidate - `baseline_factor` * baseline for the overall `metric`."""
    candidate_gradient = build_metric_gradient(metric, comparison.candidate)
    baseline_gradient = build_metric_gradient(metric, comparison.baseline, -baseline_factor)

    def compute_influence(truth: str, baseline: str, candidate: str) -> float:
        influence = candidate_gradient.compute_cell_influence(truth, candidate)
        if baseline_factor:
            influence += baseline_gradient.compute_cell_influence(truth, baseline)
        if baseline != candidate:
            # The flip rate and agreement depend on counts that are not in a confusion matrix.
            class_gradient = candidate_gradient.get_class_gradient(truth)
            if baseline == truth:
                influence += class_gradient.negative_flips
            influence += class_gradient.changed_predictions
        return influence

    influences = {cell: compute_influence(*cell) for cell in comparison.joint_counts}

    truths = sorted({truth for truth, _, _ in comparison.joint_counts})
    extremes = candidate_gradient.iter_extreme_predictions(truths)
    max_influence_by_truth = {}
    for truth, (min_prediction, max_prediction) in zip(truths, extremes, strict=True):
        class_gradient = candidate_gradient.get_class_gradient(truth)
        max_influence_by_truth[truth] = (
            candidate_gradient.compute_cell_influence(truth, max_prediction)
            - candidate_gradient.compute_cell_influence(truth, min_prediction)
            + class_gradient.negative_flips
            - class_gradient.changed_predictions  # This derivative of agreement is negative.
        )
    max_influences = {cell: max_influence_by_truth[cell[0]] for cell in influences}

    independent_variance = sum(
        float(count) * influences[cell] ** 2 for cell, count in comparison.joint_counts.items()
    )
    return _Linearization(CellValues(influences), CellValues(max_influences), independent_variance)
