"""The values of one metric for the baseline and the candidate, and their difference."""

from typing import NamedTuple

from gate.metrics.definitions import METRICS, Target
from gate.rules.context import SliceContext
from gate.rules.results import MetricValue


class MetricDelta(NamedTuple):
    """One quantity for both models. A value is None if it is undefined or not available."""

    baseline: MetricValue
    candidate: MetricValue
    change: MetricValue
    """`candidate - baseline`, or None if either is None."""

    @classmethod
    def from_values(cls, baseline: MetricValue, candidate: MetricValue) -> MetricDelta:
        """Return the delta from `baseline` to `candidate`."""
        if baseline is None or candidate is None:
            return cls(baseline, candidate, None)
        return cls(baseline, candidate, candidate - baseline)


def compute_metric_delta(context: SliceContext, metric_name: str, label: str | None) -> MetricDelta:
    """Return the delta of `metric_name` in `context`, for the class `label` or overall if None.

    Both values are computed on the examples that the two models share. If the baseline has no
    value to compare with, its value is None, and the candidate's covers all of its examples.
    """
    metric = METRICS[metric_name]
    target = Target(label)
    comparison = context.comparison
    if comparison is None:
        return MetricDelta.from_values(None, context.candidate.compute_value(metric, target))

    baseline_scores = comparison.baseline.counts.scores
    is_missing_scores = metric.score_metric_name and (
        not baseline_scores or baseline_scores.find_missing_input(metric_name)
    )
    if is_missing_scores or label in context.new_labels or not comparison.baseline.example_count:
        return MetricDelta.from_values(None, context.candidate.compute_value(metric, target))
    return MetricDelta.from_values(
        comparison.baseline.compute_value(metric, target),
        comparison.candidate.compute_value(metric, target),
    )
