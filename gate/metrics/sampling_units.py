"""The units of a test set that were sampled independently.

Confidence bounds and significance tests treat these *sampling units* as independent observations.
A unit is a group if the input has a group column, and otherwise an example.

A *gain* is the first-order improvement in a metric that is due to one row or unit having the
candidate's predictions instead of the baseline's. A degradation is a negative gain.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gate.metrics.definitions import Metric, Number, Target

# Eager imports of these two modules would be circular.
lazy from gate.metrics.counts import JointCell, JointConfusionCounts
lazy from gate.metrics.model_metrics import ModelMetrics

type GainCounts = Sequence[tuple[float, int]]
"""Pairs of a gain and the number of sampling units that have it.

The gains may be scaled by a common positive factor, which does not affect the sign test.
"""


class DesignEffect(NamedTuple):
    """The effect of groups, weights or multiple labels on the sampling variance of a metric.

    Attributes:
        variance_ratio: The variance, divided by the variance if every counted trial were
            independent. Dividing the counts by it gives the effective sample size.
        group_count: The number of groups that can influence the metric. It is 0 if the sampling
            units are not groups.
    """

    variance_ratio: float = 1
    group_count: int = 0


class SamplingUnits:
    """Independent rows of equal weight, each of which is one trial.

    The subclass `gate.stats.design_effect.ClusteredUnits` handles every other case.
    """

    group_count: int | None = None
    """The number of groups. None if the rows have no groups."""
    is_unweighted_rows = True
    """Whether the rows have neither groups nor weights."""

    @property
    def plural_noun(self) -> str:
        """The word for the sampling units in a report."""
        return "groups" if self.group_count else "examples"

    def select_for_target(self, target: Target) -> SamplingUnits:
        """Return the simplest sampling units that are valid for the metrics of `target`."""
        return self

    def count_groups_with_target(self, target: Target) -> int | None:
        """Return the number of groups with examples of `target`, or None if there are no groups."""
        return None

    def count_overall_gains(
        self, row_gains: Mapping[JointCell, float], joint_counts: JointConfusionCounts
    ) -> GainCounts:
        """Return the units' gains in an overall metric.

        `row_gains` maps cells of `joint_counts` to the gain of one row in that cell.
        """
        return [(gain, joint_counts[cell]) for cell, gain in row_gains.items()]

    def count_class_gains(
        self, target: Target, row_gains: Sequence[float], paired_counts: Sequence[Number]
    ) -> GainCounts:
        """Return the units' gains in a metric of `target`, which is a class or a confusion.

        `row_gains` has the gain of one row in each field of the target's `paired_counts`.
        """
        return [(gain, count) for gain, count in zip(row_gains, paired_counts, strict=True) if gain]

    def compute_design_effect(
        self, metric: Metric, target: Target, model: ModelMetrics, baseline_factor: float = 0
    ) -> DesignEffect:
        """Return the design effect for `metric` on `target`.

        The statistic is candidate - `baseline_factor` * baseline, so the default factor gives the
        effect for the value of one model. `model` provides the `MetricConfig`.
        """
        return DesignEffect()


INDEPENDENT_ROWS = SamplingUnits()
