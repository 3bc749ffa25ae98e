"""Confidence bounds on the value of a metric, and on its change between two models.

Each builder returns a `BoundFunction`. A confidence interval is a pair of its one-sided bounds.

    Quantity                                     Method
    One model's proportion                       Clopper-Pearson
    One model's other metrics of counts          Score-test inversion (`score_bound`)
    A paired change in a metric of counts        Score-test inversion
    A metric of scores, or its paired change     Student's t, from the influence of each row
    An unpaired change                           The two models' margins, added in quadrature

A bound on counts is adjusted for groups, weights and multiple labels by a design effect.
docs/reference/evidence.md gives the simulated error rates of the bounds.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import starmap
from math import copysign, erfc, hypot, inf, sqrt
from typing import Any
lazy from statistics import NormalDist

from gate.metrics.comparison import MetricComparison
from gate.metrics.counts import ModelCounts, PairedClassCounts
from gate.metrics.definitions import OVERALL, ClassCounts, Metric, Number, Target
from gate.metrics.gradients import (
    MetricGradient,
    build_class_difference,
    build_metric_gradient,
    compute_gradient,
    get_count_dependencies,
)
from gate.metrics.model_metrics import ModelMetrics, build_model_metrics
from gate.metrics.score_source import VarianceEstimate
from gate.stats.score_bound import BoundFunction, build_score_bound
lazy from gate.stats.distributions import compute_clopper_pearson_bound, convert_z_to_t

type _CellCounts = Mapping[Any, int]
"""Counts by a tuple of the truth and the prediction of each of one or two models."""

_MAX_Z_SCORE = 8.0
"""The end of the search for a p-value. The smallest p-value is Phi(-8), or about 6e-16."""

_BISECTION_STEP_COUNT = 20

_MAX_SAMPLE_SIZE = 1e9
"""The search for a required sample size stops once it has exceeded this size."""

_SCALE_GROWTH_FACTOR = 4.0

_SCALE_TOLERANCE_RATIO = 1.02
"""A required sample size is located to within 2%."""


@cache
def compute_z_score(confidence: float) -> float:
    """Return the standard normal quantile for the one-sided confidence level `confidence`."""
    return NormalDist().inv_cdf(confidence)


def build_value_bound(metric: Metric, target: Target, model: ModelMetrics) -> BoundFunction:
    """Return the confidence bounds on the value of `metric` for `target` and `model`.

    The value must be defined.
    """
    if metric.score_metric_name and model.counts.scores:
        estimate = model.counts.scores.estimate_variance(metric.score_metric_name, target.label)
        value = _compute_float_value(metric, target, model)
        if metric.kind == "proportion":
            return _build_effective_proportion_bound(estimate, value)
        minimum, maximum = metric.value_range
        return _build_t_bound(estimate, value, minimum, inf if maximum is None else maximum)

    weighted_model = model.weighted
    if metric.kind == "proportion":
        bound = _build_proportion_bound(metric, target, weighted_model)
    elif target.label is not None:
        bound = _build_class_value_bound(metric, weighted_model.get_class_counts(target.label))
    else:
        bound = _build_overall_bound(metric, weighted_model.matrix, [(1.0, weighted_model)])
    return _apply_design_effect(bound, metric, target, model)


def build_difference_bound(
    metric: Metric, target: Target, comparison: MetricComparison, baseline_factor: float
) -> BoundFunction:
    """Return the confidence bounds on candidate - `baseline_factor` * baseline.

    The two values are those of `metric` for `target` in `comparison`, and both must be defined. A
    factor other than 1 expresses a limit on a relative change.
    """
    if not comparison.is_paired:
        return _build_unpaired_bound(metric, target, comparison, baseline_factor)
    candidate = comparison.candidate
    if metric.score_metric_name and candidate.counts.scores:
        baseline_value = _compute_float_value(metric, target, comparison.baseline)
        candidate_value = _compute_float_value(metric, target, candidate)
        estimate = candidate.counts.scores.estimate_variance(
            metric.score_metric_name, target.label, baseline_factor
        )
        return _build_t_bound(estimate, candidate_value - baseline_factor * baseline_value)
    bound = _build_paired_bound(metric, target, comparison.weighted, baseline_factor)
    return _apply_design_effect(bound, metric, target, candidate, baseline_factor)


def invert_bound_to_p_value(excludes_null_value: Callable[[float], bool]) -> float:
    """Return the one-sided p-value of the test that corresponds to a confidence bound.

    `excludes_null_value(z)` says whether the bound at the z-score z >= 0 excludes the value of the
    null hypothesis. The p-value is the smallest alpha = Phi(-z) for which it does, found by
    bisection. It is 0.5 if no bound excludes the value.
    """
    lower = 0.0
    upper = _MAX_Z_SCORE
    for _ in range(_BISECTION_STEP_COUNT):
        midpoint = (lower + upper) / 2
        if excludes_null_value(midpoint):
            lower = midpoint
        else:
            upper = midpoint
    return erfc(lower / sqrt(2)) / 2


def estimate_required_sample_size(
    is_sufficient: Callable[[float], bool], sample_size: int
) -> int | None:
    """Return the sample size at which a confidence bound would meet its limit.

    `is_sufficient(scale)` says whether the bound would meet the limit with `scale` times the
    current `sample_size`, at the observed proportions. The smallest such scale above 1 is found by
    geometric bisection, and the size is rounded up to two significant digits. The result is None if
    even a size above 1e9 is insufficient.
    """
    lower = 1.0
    upper = _SCALE_GROWTH_FACTOR
    while not is_sufficient(upper):
        if upper * sample_size > _MAX_SAMPLE_SIZE:
            return None
        lower = upper
        upper *= _SCALE_GROWTH_FACTOR
    while upper > lower * _SCALE_TOLERANCE_RATIO:
        midpoint = (lower * upper) ** 0.5
        if is_sufficient(midpoint):
            upper = midpoint
        else:
            lower = midpoint
    return _round_up_to_two_digits(int(upper * sample_size) + 1)


def _round_up_to_two_digits(number: int) -> int:
    """Return the positive `number` rounded up to two significant digits."""
    increment: int = 10 ** max(len(str(number)) - 2, 0)
    return (number + increment - 1) // increment * increment


def _compute_float_value(metric: Metric, target: Target, model: ModelMetrics) -> float:
    """Return the value of `metric` as a float, or 0 if it is undefined."""
    return float(model.compute_value(metric, target) or 0)


def _build_proportion_bound(metric: Metric, target: Target, model: ModelMetrics) -> BoundFunction:
    """Return the Clopper-Pearson bounds on the proportion that `metric` is a function of.

    The bounds are transformed to the scale of `metric`, which matters for F1.
    """
    successes, trials = model.compute_terms(metric, target)

    def compute_bound(z_score: float, scale: float) -> float:
        failures = trials - successes
        proportion = compute_clopper_pearson_bound(successes * scale, failures * scale, z_score)
        return float(metric.combine_terms(proportion, 1.0) or 0)

    return compute_bound


def _build_class_value_bound(metric: Metric, counts: ClassCounts) -> BoundFunction:
    """Return the score bounds on one model's value of `metric`, for the class with `counts`.

    The value is the paired change from any baseline with the factor 0. The model itself serves as
    that baseline.
    """
    paired_counts = PairedClassCounts(
        both_correct=counts.tp, both_wrong=counts.fn, fp_both=counts.fp, tn_both=counts.tn
    )
    return _build_class_bound(metric, _drop_unused_counts(metric, paired_counts), 0)


def _build_unpaired_bound(
    metric: Metric, target: Target, comparison: MetricComparison, baseline_factor: float
) -> BoundFunction:
    """Return bounds for independent samples, by the method of variance estimates recovery (MOVER).

    With the values c and b, the factor k and each model's own bounds, the lower bound is
    c - k b - sqrt((c - lower(c))^2 + k^2 (upper(b) - b)^2). The upper bound is analogous.
    """
    baseline_value = _compute_float_value(metric, target, comparison.baseline)
    candidate_value = _compute_float_value(metric, target, comparison.candidate)
    baseline_bound = build_value_bound(metric, target, comparison.baseline)
    candidate_bound = build_value_bound(metric, target, comparison.candidate)

    def compute_bound(z_score: float, scale: float) -> float:
        candidate_margin = candidate_bound(z_score, scale) - candidate_value
        baseline_margin = baseline_factor * (baseline_bound(-z_score, scale) - baseline_value)
        margin = copysign(hypot(candidate_margin, baseline_margin), z_score)
        return candidate_value - baseline_factor * baseline_value + margin

    return compute_bound


def _build_paired_bound(
    metric: Metric, target: Target, comparison: MetricComparison, baseline_factor: float
) -> BoundFunction:
    """Return the score bounds on a paired change, with all counted trials taken as independent."""
    if target.label is not None:
        counts = _drop_unused_counts(metric, comparison.get_paired_counts(target))
        return _build_class_bound(metric, counts, baseline_factor)
    if comparison.candidate.is_pooled_recall(metric):
        class_counts = (
            _drop_negatives(comparison.get_paired_counts(Target(label)))
            for label in comparison.candidate.class_counts
        )
        pooled_counts = PairedClassCounts(*map(sum, zip(*class_counts, strict=True)))
        return _build_class_bound(metric, pooled_counts, baseline_factor)
    scaled_models = [(-baseline_factor, comparison.baseline), (1.0, comparison.candidate)]
    return _build_overall_bound(metric, comparison.joint_counts, scaled_models)


def _drop_unused_counts(metric: Metric, counts: PairedClassCounts) -> PairedClassCounts:
    """Return `counts` with 0 for the negatives that `metric` does not depend on.

    Classes that differ only in these counts then have the same key in the cache of bounds.
    """
    dependencies = get_count_dependencies(metric)
    if dependencies.tn:
        return counts
    if dependencies.fp:
        return counts._replace(tn_both=0)
    return _drop_negatives(counts)


def _drop_negatives(counts: PairedClassCounts) -> PairedClassCounts:
    """Return `counts` with only the examples of the class itself."""
    return PairedClassCounts(
        counts.both_correct, counts.negative_flips, counts.positive_flips, counts.both_wrong
    )


@lru_cache(maxsize=1 << 14)
def _build_class_bound(
    metric: Metric, counts: PairedClassCounts, baseline_factor: float
) -> BoundFunction:
    """Return the score bounds on the paired change in one class. For recall, they are Tango's."""
    compute_difference = build_class_difference(metric, baseline_factor)
    observed_value = compute_difference([float(count) for count in counts])
    gradient = compute_gradient(compute_difference, counts)
    return cache(build_score_bound(compute_difference, counts, gradient, observed_value))


def _build_overall_bound(
    metric: Metric, cell_counts: _CellCounts, scaled_models: Sequence[tuple[float, ModelMetrics]]
) -> BoundFunction:
    """Return the score bounds on a linear combination of models' values of the overall `metric`.

    `scaled_models` has the pairs (factor, model), in the order in which the keys of `cell_counts`
    have the models' predictions.
    """
    gradients = [build_metric_gradient(metric, model, factor) for factor, model in scaled_models]
    cells = sorted(cell_counts) + _list_unobserved_extreme_cells(cell_counts, gradients)
    # For each model, the cell of its own confusion matrix that each of `cells` belongs to.
    cells_by_model = [
        [(cell[0], cell[index]) for cell in cells] for index in range(1, len(scaled_models) + 1)
    ]

    def compute_combination(counts: Sequence[Number]) -> Number:
        combination = 0.0
        for (factor, model), model_cells in zip(scaled_models, cells_by_model, strict=True):
            matrix: defaultdict[tuple[str, str], float] = defaultdict(float)
            for cell, count in zip(model_cells, counts, strict=True):
                if count:
                    matrix[cell] += count
            tilted_model = build_model_metrics(ModelCounts.from_matrix(matrix), model.config)
            combination += factor * _compute_float_value(metric, OVERALL, tilted_model)
        return combination

    influences_by_model = (
        starmap(cache(gradient.compute_cell_influence), model_cells)
        for gradient, model_cells in zip(gradients, cells_by_model, strict=True)
    )
    influences = list(map(sum, zip(*influences_by_model, strict=True)))
    observed_counts = [cell_counts.get(cell, 0) for cell in cells]
    observed_value = sum(
        factor * _compute_float_value(metric, OVERALL, model) for factor, model in scaled_models
    )
    return build_score_bound(compute_combination, observed_counts, influences, observed_value)


def _list_unobserved_extreme_cells(
    cell_counts: _CellCounts, gradients: Sequence[MetricGradient]
) -> list[tuple[str, ...]]:
    """Return the cells that are absent from `cell_counts` and can affect a score bound.

    Two models with K classes have K^3 possible cells. For each truth, only the two cells with the
    minimum and the maximum total influence under the models' `gradients` can matter.
    """
    truths = list(
        dict.fromkeys(
            label for gradient in gradients for label in gradient.list_representative_labels()
        )
    )
    extremes_by_model = (gradient.iter_extreme_predictions(truths) for gradient in gradients)
    cells = []
    for truth, *extremes in zip(truths, *extremes_by_model, strict=True):
        # The first tuple has each model's minimum, and the second has each model's maximum.
        for predictions in zip(*extremes, strict=True):
            cell = (truth, *predictions)
            if cell not in cell_counts:
                cells.append(cell)
    return cells


def _apply_design_effect(
    bound: BoundFunction,
    metric: Metric,
    target: Target,
    model: ModelMetrics,
    baseline_factor: float = 0,
) -> BoundFunction:
    """Return `bound`, which assumes independent trials, adjusted for the sampling units of `model`.

    The counts are divided by the design effect. With G groups, the z-score is also replaced by the
    quantile of Student's t with max(G - 1, 1) degrees of freedom.
    """
    units = model.counts.sampling_units.select_for_target(target)
    design_effect, group_count = units.compute_design_effect(metric, target, model, baseline_factor)
    if not group_count and design_effect == 1:
        return bound

    def compute_bound(z_score: float, scale: float) -> float:
        if group_count:
            z_score = convert_z_to_t(z_score, max(group_count * scale - 1, 1))
        return bound(z_score, scale / design_effect)

    return compute_bound


def _build_t_bound(
    estimate: VarianceEstimate, value: float, minimum: float = -inf, maximum: float = inf
) -> BoundFunction:
    """Return the bounds `value` +/- t sqrt(variance + pseudo_count_effect^2).

    The quantile t has max(unit_count - 1, 1) degrees of freedom. The bounds are clipped to
    [`minimum`, `maximum`].
    """

    def compute_bound(z_score: float, scale: float) -> float:
        standard_error = hypot(
            sqrt(estimate.variance / scale), estimate.pseudo_count_effect / scale
        )
        degrees_of_freedom = max(estimate.unit_count * scale - 1, 1)
        margin = convert_z_to_t(z_score, degrees_of_freedom) * standard_error
        return min(max(value + margin, minimum), maximum)

    return compute_bound


def _build_effective_proportion_bound(
    estimate: VarianceEstimate, proportion: float
) -> BoundFunction:
    """Return the Clopper-Pearson bounds on a `proportion` p, at its effective sample size.

    That size is p (1 - p) / variance, but at most the number of sampling units.
    """
    trials: float = estimate.unit_count
    if estimate.variance and 0 < proportion < 1:
        trials = min(trials, proportion * (1 - proportion) / estimate.variance)

    def compute_bound(z_score: float, scale: float) -> float:
        successes = proportion * trials * scale
        failures = (1 - proportion) * trials * scale
        return compute_clopper_pearson_bound(successes, failures, z_score)

    return compute_bound
