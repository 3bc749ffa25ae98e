"""The statistical uncertainty of one check: its confidence interval and its p-values.

A limit is a linear threshold: the worst candidate value that satisfies it is
`baseline_factor * baseline + offset`. It is tested with confidence bounds on
`candidate - baseline_factor * baseline`.

A *bound function* maps a signed z-score, negative for the lower bound, and a factor that scales
the sample size, to a one-sided confidence bound. Reports show few of the intervals, so everything
is computed on first use. docs/reference/evidence.md describes the methods.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from math import copysign, hypot, inf, sqrt
from statistics import fmean
from typing import override

from gate.metrics.comparison import MetricComparison
from gate.metrics.definitions import OVERALL, Metric, Target
from gate.metrics.gradients import get_count_dependencies
from gate.metrics.model_metrics import ModelMetrics
from gate.policy.model import LinearThreshold
from gate.stats.confidence_intervals import (
    build_difference_bound,
    build_value_bound,
    compute_z_score,
    estimate_required_sample_size,
    invert_bound_to_p_value,
)
from gate.stats.score_bound import BoundFunction
from gate.stats.seed_variance import SeedVariance
lazy from gate.stats.distributions import convert_z_to_t
lazy from gate.stats.significance import (
    compute_min_attainable_p_value,
    compute_p_value,
    compute_row_level_p_value,
    count_groups_if_all_worse,
)

IDENTITY_THRESHOLD: LinearThreshold = (1, 0)
"""The threshold at which the candidate equals the baseline."""

_MIN_WORSE_GROUPS = 4
"""`has_too_few_groups` needs this many groups to get worse, or a majority if that is fewer."""

type _Source = ModelMetrics | MetricComparison


class Estimate:
    """The sampling uncertainty of one model's value, or of the change between two models."""

    def __init__(
        self,
        metric: Metric,
        target: Target,
        source: _Source,
        confidence: Fraction,
        threshold: LinearThreshold = IDENTITY_THRESHOLD,
    ) -> None:
        """Store the inputs without computing anything.

        Args:
            metric: The metric to estimate.
            target: The class or confusion that `metric` is computed for, or `OVERALL`.
            source: One model, to estimate its value, or a comparison, to estimate the change.
            confidence: The confidence level of each one-sided bound.
            threshold: The limit to test, as (baseline factor, offset).
        """
        self._metric = metric
        self._target = target
        self._source = source
        self._confidence = confidence
        self._baseline_factor, self._offset = threshold

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The lower and upper one-sided confidence bounds on the value, or on the difference."""
        bound = self._build_bound(1.0)
        z_score = compute_z_score(float(self._confidence))
        return bound(-z_score, 1), bound(z_score, 1)

    @cached_property
    def sampling_p_value(self) -> float:
        """The uncorrected one-sided p-value with respect to the sampling of the test set.

        For a change, the null hypothesis is that both models are equally good. For one model's
        value, it is that the true value lies exactly on the threshold.
        """
        source = self._source
        if not isinstance(source, MetricComparison):
            return self._compute_threshold_p_value()
        # Score metrics and unpaired groups have no direct test, so their bound is inverted.
        if self._metric.score_metric_name or (
            source.candidate.group_count and not source.is_paired
        ):
            return self._compute_no_change_p_value(self._build_bound(1))
        return compute_p_value(self._metric, self._target, source)

    @property
    def seed_p_value(self) -> float:
        """The p-value with respect to the variance between runs.

        With one run per model that variance is unknown, and 0 leaves the decision to
        `sampling_p_value`.
        """
        return 0

    @property
    def min_attainable_p_value(self) -> float:
        """The smallest `sampling_p_value` that the data could give, for Tarone's correction.

        The correction applies only with several runs. Otherwise this is 0, which always counts
        the test as part of its family.
        """
        return 0

    @property
    def discordant_pair_count(self) -> float | None:
        """The number of examples on which the models differ in a way that affects a class metric.

        None for one model, unpaired rows, an overall metric or a score metric.
        """
        source = self._source
        if not isinstance(source, MetricComparison) or not source.is_paired:
            return None
        if not self._target.label or self._metric.score_metric_name:
            return None
        counts = source.get_paired_counts(self._target)
        false_positive_flips = 0
        if get_count_dependencies(self._metric).fp:
            false_positive_flips = counts.fp_baseline_only + counts.fp_candidate_only
        return float(counts.negative_flips + counts.positive_flips + false_positive_flips)

    @cached_property
    def has_too_few_groups(self) -> bool:
        """Whether an overall drop lacks significance only because there are too few groups.

        That is so if several groups got worse and none better, the sign test on that many groups
        cannot reach the significance level, and the test on individual rows does reach it. The
        groups could not have shown the drop more clearly, so a pass would be unjustified.
        """
        source = self._source
        if not isinstance(source, MetricComparison) or self._target != OVERALL:
            return False
        group_count = source.candidate.group_count
        if not group_count:
            return False
        alpha = 1 - self._confidence
        worse_group_count = self._count_groups_if_all_worse(source)
        if worse_group_count < min(_MIN_WORSE_GROUPS, group_count // 2 + 1):
            return False
        if compute_min_attainable_p_value(worse_group_count) <= alpha:
            return False
        row_level_p_value = min(
            compute_row_level_p_value(self._metric, pair) for pair in source.run_pairs
        )
        return max(row_level_p_value, self.seed_p_value) <= alpha

    def is_proven(self, sample_scale: float = 1) -> bool:
        """Return whether the unfavourable confidence bound satisfies the threshold.

        The bound is computed for a test set `sample_scale` times as large, with the same rates.
        """
        z_score = compute_z_score(float(self._confidence))
        return self._compute_margin(-z_score, sample_scale) >= 0

    @cached_property
    def required_sample_size(self) -> int | None:
        """The approximate number of examples that would prove the limit at the observed rates.

        If the rows have groups, it is a number of groups. None if no realistic size would do.
        """
        source = self._source
        model = source.candidate if isinstance(source, MetricComparison) else source
        group_count = model.counts.sampling_units.count_groups_with_target(self._target)
        sample_size = max(group_count or model.get_support(self._target), 1)
        return estimate_required_sample_size(self.is_proven, sample_size)

    def _build_bound(self, baseline_factor: float) -> BoundFunction:
        """Return the bounds on the value, or on candidate - `baseline_factor` * baseline."""
        return self._build_single_run_bound(self._source, baseline_factor)

    def _build_single_run_bound(self, source: _Source, baseline_factor: float) -> BoundFunction:
        if isinstance(source, MetricComparison):
            return build_difference_bound(self._metric, self._target, source, baseline_factor)
        return build_value_bound(self._metric, self._target, source)

    @cached_property
    def _threshold_bound(self) -> BoundFunction:
        """The bounds on the quantity that the threshold compares with its offset."""
        return self._build_bound(float(self._baseline_factor))

    def _compute_margin(self, z_score: float, sample_scale: float = 1) -> float:
        """Return the distance by which a bound satisfies the threshold, negative if it does not.

        A positive `z_score` selects the favourable bound, whichever direction is better.
        """
        direction = self._metric.direction
        bound = self._threshold_bound(direction * z_score, sample_scale)
        return direction * (bound - float(self._offset))

    def _compute_threshold_p_value(self) -> float:
        """Return the smallest alpha at which even the favourable bound violates the threshold."""
        return invert_bound_to_p_value(lambda z_score: self._compute_margin(z_score) < 0)

    def _compute_no_change_p_value(self, difference_bound: BoundFunction) -> float:
        """Return the smallest alpha at which even the favourable bound shows a regression."""
        direction = self._metric.direction
        return invert_bound_to_p_value(
            lambda z_score: direction * difference_bound(direction * z_score, 1) < 0
        )

    def _count_groups_if_all_worse(self, comparison: MetricComparison) -> int:
        """Return the number of groups that changed, if all of them got worse, and otherwise 0."""
        return count_groups_if_all_worse(self._metric, comparison)


class MultiRunEstimate(Estimate):
    """The uncertainty of a mean over several runs.

    Its bounds combine the sampling error of the test set with the variance between runs. Each of
    these has its own p-value.
    """

    def __init__(
        self,
        metric: Metric,
        target: Target,
        source: _Source,
        confidence: Fraction,
        threshold: LinearThreshold,
        seed_variance: SeedVariance,
    ) -> None:
        """Store `seed_variance`, the variance between the runs in the same slice as `source`.

        `metric`, `target`, `confidence` and `threshold` are as for `Estimate`.
        """
        super().__init__(metric, target, source, confidence, threshold)
        self._seed_variance = seed_variance

    @cached_property
    @override
    def sampling_p_value(self) -> float:
        if not isinstance(self._source, MetricComparison):
            return self._compute_threshold_p_value()
        p_value = self._seed_variance.compute_sampling_p_value(self._metric, self._target)
        if p_value is None:
            return self._compute_no_change_p_value(self._build_sampling_bound(1))
        return p_value

    @property
    @override
    def seed_p_value(self) -> float:
        """The p-value of a moderated t-test on the runs' values. 0 for one model's value."""
        if not isinstance(self._source, MetricComparison):
            return 0
        return self._seed_variance.compute_seed_p_value(self._metric, self._target)

    @property
    @override
    def min_attainable_p_value(self) -> float:
        """2^-n for a sign test on n sampling units that differ, or 0 if no sign test applies."""
        if not isinstance(self._source, MetricComparison):
            return 0
        differences = self._seed_variance.get_unit_differences(self._metric, self._target)
        if differences is None:
            return 0
        return compute_min_attainable_p_value(sum(unit_count for _, unit_count in differences))

    @override
    def _build_bound(self, baseline_factor: float) -> BoundFunction:
        """Return mean +/- sqrt(sampling margin^2 + t^2 * seed variance of the mean).

        Scaling the sample size shrinks only the sampling margin: a larger test set is assumed to
        leave the variance between runs unchanged. One model's bounds stay in the metric's range.
        """
        source = self._source
        sampling_bound = self._build_sampling_bound(baseline_factor)
        mean = self._compute_point_estimate(source, baseline_factor) or 0
        run_variance, degrees_of_freedom = self._seed_variance.estimate_variance(
            self._metric, self._target
        )
        minimum, maximum = -inf, inf
        if isinstance(source, MetricComparison):
            variance_of_mean = run_variance * (
                1 / len(source.candidate.runs)
                + baseline_factor * baseline_factor / len(source.baseline.runs)
            )
        else:
            variance_of_mean = run_variance / len(source.runs)
            minimum, range_maximum = self._metric.value_range
            maximum = range_maximum or inf

        def compute_bound(z_score: float, sample_scale: float) -> float:
            sampling_margin = sampling_bound(z_score, sample_scale) - mean
            seed_margin = convert_z_to_t(z_score, degrees_of_freedom) * sqrt(variance_of_mean)
            margin = copysign(hypot(sampling_margin, seed_margin), z_score)
            return min(max(mean + margin, minimum), maximum)

        return compute_bound

    @override
    def _count_groups_if_all_worse(self, comparison: MetricComparison) -> int:
        differences = self._seed_variance.get_unit_differences(self._metric, self._target) or ()
        if all(gain < 0 for gain, _ in differences):
            return sum(unit_count for _, unit_count in differences)
        return 0

    def _build_sampling_bound(self, baseline_factor: float) -> BoundFunction:
        """Return bounds for sampling error alone: the mean value plus the runs' mean margin."""
        source = self._source
        runs: Sequence[_Source] = (
            source.run_pairs if isinstance(source, MetricComparison) else source.runs
        )
        run_bounds = []
        for run in runs:
            value = self._compute_point_estimate(run, baseline_factor)
            if value is not None:
                run_bounds.append((self._build_single_run_bound(run, baseline_factor), value))
        mean = self._compute_point_estimate(source, baseline_factor) or 0

        def compute_bound(z_score: float, sample_scale: float) -> float:
            if not run_bounds:
                # No pair of runs has a value for both models, so the margin is taken to be 1.
                return mean + copysign(1, z_score)
            return mean + fmean(bound(z_score, sample_scale) - value for bound, value in run_bounds)

        return compute_bound

    def _compute_point_estimate(self, source: _Source, baseline_factor: float) -> float | None:
        """Return the value, or candidate - `baseline_factor` * baseline. None if undefined."""
        if isinstance(source, ModelMetrics):
            value = source.compute_value(self._metric, self._target)
            return None if value is None else float(value)
        baseline_value = self._compute_point_estimate(source.baseline, baseline_factor)
        candidate_value = self._compute_point_estimate(source.candidate, baseline_factor)
        if baseline_value is None or candidate_value is None:
            return None
        return candidate_value - baseline_factor * baseline_value
