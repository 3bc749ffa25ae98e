"""Significance tests for models that have several training runs.

A metric then has two sources of variation, and a degradation must be significant against both:

- *Sampling error* is due to the choice of the test set. It has a sign-flip test on the mean gain of
  each sampling unit. `gate.metrics.sampling_units` defines these terms.
- *Seed variance* is the variance between the training runs of one model. It has a moderated t-test
  on the values of the runs.

A few runs give a poor estimate of the seed variance of one value, so the estimate is shrunk towards
a prior from all classes, in the manner of limma's moderated t (Smyth 2004):

    variance = (d0 * prior_dispersion * reference + d * observed) / (d0 + d).

- `observed` is the sample variance between runs, pooled over both models, with d degrees of
  freedom.
- `reference` is the variance that the value would have if the sampling units varied independently
  between runs. The ratio observed / reference is the value's *dispersion*.
- `prior_dispersion` is the mean dispersion of every class's recall and precision on the whole test
  set, with d0 degrees of freedom.

docs/reference/evidence.md gives the measured error rates.
"""

from collections.abc import Sequence
from functools import cache, cached_property
from math import sqrt
from statistics import fmean, median
from typing import NamedTuple

from gate.metrics.comparison import MetricComparison
from gate.metrics.counts import (
    ComparisonCounts,
    ModelCounts,
    RunErrorTable,
    RunSet,
    UnitDifferences,
    matches_label,
)
from gate.metrics.definitions import PRECISION, RECALL, ClassCounts, Metric, Target
from gate.metrics.gradients import build_metric_gradient
from gate.metrics.markers import REMOVED_ROW
from gate.metrics.model_metrics import (
    ModelMetrics,
    build_model_metrics,
    compute_mean_counts,
    compute_mean_matrix,
)
from gate.metrics.sampling_units import GainCounts
from gate.stats.confidence_intervals import build_value_bound
lazy from gate.stats.distributions import compute_t_cdf
lazy from gate.stats.sign_test import compute_sign_test_p_value
lazy from gate.stats.significance import compute_class_gains, compute_p_value

_PRIOR_DF_PER_CLASS = 1 / 2
"""Each class's contribution to d0. It is small because the classes of one run are correlated."""

_MAX_PRIOR_DF = 6
"""The maximum of d0."""

_MAX_VARIANCE_RATIO = 16
"""The ratio that defines the capped variance.

The baseline's variance is capped at this multiple of its variance without its worst run, and the
candidate's at this multiple of the baseline's. Neither cap is below this multiple of the reference
variance, except that with one baseline run the candidate's cap is the reference variance itself.
"""


class _RunVariance(NamedTuple):
    """The variance of one value between runs, before it is moderated.

    Attributes:
        reference: The variance if the sampling units varied independently between runs. If the
            rows do not determine that, it is a sampling variance of similar magnitude.
        observed: The sample variance between runs, pooled over both models.
        capped: `observed`, with a cap on the effect of an outlier run or an unstable candidate.
        degrees_of_freedom: The degrees of freedom of `observed`.
    """

    reference: float
    observed: float
    capped: float
    degrees_of_freedom: int


class _PriorDispersion(NamedTuple):
    """The mean dispersion over the classes, for the observed and for the capped variances."""

    observed: float
    capped: float


class SeedVariance:
    """The variance estimates and tests for several runs, on the whole test set or on one slice."""

    def __init__(
        self,
        candidate: ModelMetrics,
        comparison: MetricComparison | None,
        run_set: RunSet,
        overall: SeedVariance | None,
    ) -> None:
        """Store the runs. All estimates are computed on demand, and cached.

        Args:
            candidate: The candidate's runs.
            comparison: Both models' runs. It is None if there is no baseline, and then only
                `estimate_variance` is available.
            run_set: Provides the errors of each run, if the rows are paired.
            overall: The instance for the whole test set, which provides the prior. None if this
                instance is for the whole test set.
        """
        self._candidate = candidate
        self._comparison = comparison
        self._overall = overall or self
        has_baseline_examples = comparison is not None and comparison.baseline.example_count
        self._get_error_table = run_set.get_error_table if has_baseline_examples else None
        self._get_differences = cache(self._compute_differences)
        self._get_run_variance = cache(self._compute_run_variance)
        self._get_mean_counts = cache(compute_mean_counts)

    def compute_sampling_p_value(self, metric: Metric, target: Target) -> float | None:
        """Return the one-sided p-value for a degradation of `metric` on `target`.

        The test allows for sampling error only. With paired rows, it is the sign-flip test, whose
        null hypothesis is that each unit's mean gain is symmetric about 0. Equal models guarantee
        that only if they have equal numbers of runs. Otherwise the test is approximate, and can
        reject too often. Unpaired counts have the z-test on the mean confusion matrices.

        The result is None if neither test applies, as for a metric of scores. The caller must then
        invert a confidence bound.
        """
        comparison = self._comparison
        assert comparison is not None
        differences = self._get_differences(metric, target)
        if differences is not None:
            return compute_sign_test_p_value(differences.mean_differences)
        if metric.score_metric_name or comparison.is_paired or self._candidate.group_count:
            return None
        mean_counts = ComparisonCounts(
            candidate=self._get_mean_counts(comparison.candidate),
            baseline=self._get_mean_counts(comparison.baseline),
        )
        mean_comparison = MetricComparison(mean_counts, comparison.baseline.config, frozenset())
        return compute_p_value(metric, target, mean_comparison)

    def get_unit_differences(self, metric: Metric, target: Target) -> GainCounts | None:
        """Return the units' nonzero mean gains in `metric` on `target`, or None if unavailable."""
        differences = self._get_differences(metric, target)
        return None if differences is None else differences.mean_differences

    def compute_seed_p_value(self, metric: Metric, target: Target) -> float:
        """Return the one-sided p-value of a moderated t-test for `metric` on `target`.

        The null hypothesis is that the runs of both models have the same expected value. With m
        baseline runs and n candidate runs, t = gain / sqrt(variance * (1/m + 1/n)), where the gain
        is the improvement in the mean, and the variance and the degrees of freedom are those of
        `estimate_variance`.

        An outlier run inflates the variance, which must not mask a degradation of the typical run.
        The test is therefore repeated with the capped variance, and with the better of the
        candidate's mean and median. The result is the smaller of the two p-values, without an
        adjustment, so the type I error rate can exceed alpha. That is most pronounced with one
        baseline run, for which the capped variance ignores the candidate's seed variance.
        """
        assert self._comparison is not None
        baseline_values = _compute_run_values(self._comparison.baseline.runs, metric, target)
        candidate_values = _compute_run_values(self._comparison.candidate.runs, metric, target)
        baseline_mean = fmean(baseline_values)
        mean_gain = metric.direction * (fmean(candidate_values) - baseline_mean)
        median_gain = metric.direction * (median(candidate_values) - baseline_mean)

        def run_t_test(gain: float, *, is_capped: bool) -> float:
            variance, degrees_of_freedom = self.estimate_variance(
                metric, target, is_capped=is_capped
            )
            variance *= 1 / len(baseline_values) + 1 / len(candidate_values)
            if not variance:
                return 1.0 if gain >= 0 else 0.0
            return compute_t_cdf(gain / sqrt(variance), degrees_of_freedom)

        return min(
            run_t_test(mean_gain, is_capped=False),
            run_t_test(max(mean_gain, median_gain), is_capped=True),
        )

    def estimate_variance(
        self, metric: Metric, target: Target, *, is_capped: bool = False
    ) -> tuple[float, float]:
        """Return the moderated seed variance of one run's value, and its degrees of freedom d0 + d.

        The value is that of `metric` on `target`, and the module docstring gives the formula. If
        the errors of each run are known, the result is at least the reference variance.
        `is_capped` replaces the observed variances by the capped ones, also in the prior.
        """
        run_variance = self._get_run_variance(metric, target)
        prior = self._overall._prior_dispersion
        if is_capped:
            sample_variance = run_variance.capped
            prior_dispersion = prior.capped
        else:
            sample_variance = run_variance.observed
            prior_dispersion = prior.observed
        class_count = len(self._overall._candidate.class_counts)
        prior_df = min(_PRIOR_DF_PER_CLASS * class_count, _MAX_PRIOR_DF)
        total_df = prior_df + run_variance.degrees_of_freedom
        variance = (
            prior_df * prior_dispersion * run_variance.reference
            + run_variance.degrees_of_freedom * sample_variance
        ) / total_df
        return max(variance, run_variance.reference * self._min_dispersion), total_df

    @property
    def _min_dispersion(self) -> float:
        """1 if the errors of each run are known, and otherwise 0.

        The model assumes that runs vary at least as much as independent sampling units imply.
        Without the errors, the reference variance is only a scale, and not such a minimum.
        """
        return 0 if self._get_error_table is None else 1

    @cached_property
    def _prior_dispersion(self) -> _PriorDispersion:
        """The mean dispersion of every class's recall and precision."""
        all_variances = (
            self._get_run_variance(metric, Target(label))
            for label in self._candidate.class_counts
            for metric in (RECALL, PRECISION)
        )
        variances = [
            variance
            for variance in all_variances
            if variance.reference and variance.degrees_of_freedom
        ]
        minimum = self._min_dispersion
        if not variances:
            return _PriorDispersion(minimum, minimum)
        observed = fmean(variance.observed / variance.reference for variance in variances)
        capped = fmean(variance.capped / variance.reference for variance in variances)
        return _PriorDispersion(max(observed, minimum), max(capped, minimum))

    def _compute_run_variance(self, metric: Metric, target: Target) -> _RunVariance:
        """Return the unmoderated variances. They omit a baseline that has no value for `target`."""
        comparison = self._comparison
        if (
            comparison is not None
            and comparison.baseline.get_support(target)
            and comparison.baseline.compute_value(metric, target) is not None
        ):
            baseline_runs = comparison.baseline.runs
            candidate_runs = comparison.candidate.runs
        else:
            baseline_runs = ()
            candidate_runs = self._candidate.runs
        baseline_squares, baseline_df = _compute_sum_of_squares(baseline_runs, metric, target)
        candidate_squares, candidate_df = _compute_sum_of_squares(candidate_runs, metric, target)
        total_df = baseline_df + candidate_df

        differences = self._get_differences(metric, target) if baseline_runs else None
        if differences is None:
            reference = self._estimate_sampling_variance(metric, target, candidate_runs[0])
        else:
            reference = sum(differences.sums_of_squares) / total_df
        if not total_df:
            return _RunVariance(reference, observed=0, capped=0, degrees_of_freedom=0)
        observed = (baseline_squares + candidate_squares) / total_df

        # Cap the baseline's variance relative to its variance without its worst run.
        if baseline_df > 1:
            trimmed_variance = _compute_variance_without_worst_run(baseline_runs, metric, target)
            baseline_squares = min(
                baseline_squares,
                baseline_df * _MAX_VARIANCE_RATIO * max(trimmed_variance, reference),
            )
        # Cap the candidate's variance relative to the baseline's. A single baseline run is no
        # evidence of any variance above the reference.
        if baseline_df:
            max_variance = _MAX_VARIANCE_RATIO * max(baseline_squares / baseline_df, reference)
            candidate_squares = min(candidate_squares, candidate_df * max_variance)
        elif baseline_runs:
            candidate_squares = min(candidate_squares, candidate_df * reference)
        capped = (baseline_squares + candidate_squares) / total_df
        return _RunVariance(reference, observed, capped, total_df)

    def _estimate_sampling_variance(
        self, metric: Metric, target: Target, run: ModelMetrics
    ) -> float:
        """Return a reference variance for a value that has no `UnitDifferences`.

        For paired scores, it is half the sampling variance of the difference between `run` and the
        baseline. Otherwise it is the squared half-width of the confidence interval of `run` at
        z = 1. It is 0 for an undefined value.
        """
        if run.compute_value(metric, target) is None:
            return 0
        scores = run.counts.scores
        if metric.score_metric_name and scores and self._get_error_table is not None:
            estimate = scores.estimate_variance(metric.score_metric_name, target.label, 1)
            return estimate.variance / 2
        bound = build_value_bound(metric, target, run)
        return ((bound(1, 1) - bound(-1, 1)) / 2) ** 2

    def _compute_differences(self, metric: Metric, target: Target) -> UnitDifferences | None:
        """Return how the units' contributions to `metric` on `target` differ between runs.

        The result is None if the errors of each run are unknown or do not determine `metric`.
        """
        if self._get_error_table is None:
            return None
        if metric.score_metric_name or "pairs" in metric.required_inputs:
            return None
        error_table = self._get_error_table()
        gains = self._compute_error_gains(metric, target, error_table)
        return error_table.compute_unit_differences(gains)

    def _compute_error_gains(
        self, metric: Metric, target: Target, error_table: RunErrorTable
    ) -> dict[tuple[str, str], float]:
        """Return the gain of each relevant error cell, relative to a correct prediction.

        The gradient is evaluated at the mean counts of all runs of both models, so it does not
        depend on which run made which prediction.
        """
        label = target.label
        if label is None:
            gradient = build_metric_gradient(metric, self._pooled_model, metric.direction)
            return {
                (truth, prediction): (
                    gradient.compute_cell_influence(truth, prediction)
                    - gradient.compute_cell_influence(truth, truth)
                )
                for truth, prediction in error_table.get_error_cells(None)
            }

        run_counts = (
            run.weighted.get_class_counts(label, target.prediction) for run in self._all_runs
        )
        mean_counts = ClassCounts(*map(fmean, zip(*run_counts, strict=True)))
        tp_gain, fp_gain = compute_class_gains(metric, mean_counts)
        cells = {*error_table.get_error_cells(label), *error_table.get_error_cells(REMOVED_ROW)}
        if target.prediction is not None:
            # The true positives of a confusion are the errors in its cell.
            return {
                (truth, prediction): tp_gain
                for truth, prediction in cells
                if truth == label and matches_label(prediction, target.prediction, truth)
            }
        return {
            (truth, prediction): -tp_gain if truth == label else fp_gain
            for truth, prediction in cells
            if truth == label or fp_gain
        }

    @property
    def _all_runs(self) -> list[ModelMetrics]:
        """The baseline's runs, followed by the candidate's."""
        assert self._comparison is not None
        return [*self._comparison.baseline.runs, *self._comparison.candidate.runs]

    @cached_property
    def _pooled_model(self) -> ModelMetrics:
        """The metrics of the mean weighted confusion matrix of all runs of both models."""
        assert self._comparison is not None
        mean_matrix = compute_mean_matrix([run.weighted for run in self._all_runs])
        return build_model_metrics(
            ModelCounts.from_matrix(mean_matrix), self._comparison.baseline.config
        )


def _compute_run_values(
    runs: Sequence[ModelMetrics], metric: Metric, target: Target
) -> list[float]:
    """Return the value of each of `runs`, with 0 for an undefined value."""
    return [float(run.compute_value(metric, target) or 0) for run in runs]


def _compute_sum_of_squares(
    runs: Sequence[ModelMetrics], metric: Metric, target: Target
) -> tuple[float, int]:
    """Return the sum of squared deviations of the values of `runs`, and its degrees of freedom."""
    if len(runs) < 2:
        return 0, 0
    values = _compute_run_values(runs, metric, target)
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values), len(values) - 1


def _compute_variance_without_worst_run(
    runs: Sequence[ModelMetrics], metric: Metric, target: Target
) -> float:
    """Return the sample variance of three or more `runs`, without the one with the worst value."""
    _, *other_runs = sorted(
        runs, key=lambda run: metric.direction * (run.compute_value(metric, target) or 0)
    )
    sum_of_squares, degrees_of_freedom = _compute_sum_of_squares(other_runs, metric, target)
    return sum_of_squares / degrees_of_freedom
