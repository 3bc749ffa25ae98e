"""Compute `min` thresholds that an equally good model is very unlikely to violate.

A `max_drop` applies anew to each baseline, so small drops could accumulate without bound. A minimum
prevents that. The docs and `--raise-floors` call it a floor.
"""

from collections.abc import Mapping
from math import floor, hypot
from statistics import stdev

from gate.metrics.counts import Slice
from gate.metrics.definitions import METRICS, Target
from gate.metrics.model_metrics import ModelMetrics
from gate.policy.model import Limits, Policy, SourceLocation
from gate.rules.evaluator import Evaluation
from gate.rules.results import LimitResult, select_limit_results
from gate.stats.confidence_intervals import build_value_bound
from gate.stats.distributions import compute_clopper_pearson_bound
from gate.tasks.base import Task

_MARGIN_Z_SCORE = 3
"""The number of standard deviations between a model's value and its minimum, before the drop."""

_MAX_GROUP_MARGIN = 0.05
"""The most by which the correlation of rows within groups may lower a minimum."""

type _MaxDrops = Mapping[tuple[Slice | None, Target, str], float]
"""The thresholds of `max_drop` limits, by slice, target and metric name."""


def compute_safe_minimum(
    model: ModelMetrics, metric_name: str, target: Target, max_drop: float
) -> float:
    """Return a `min` threshold for the metric `metric_name` on `target`, given the runs of `model`.

    Let v be the value of the worst run, L its one-sided lower confidence bound at z standard
    deviations (`_MARGIN_Z_SCORE`), and s the standard deviation of the value between runs, which
    is 0 for a single run. The two sources of variation are treated as independent:

        minimum = v - sqrt((v - L)^2 + (z * s)^2) - `max_drop`

    The result is rounded down to two decimals, and is at least 0. It is 0 if the metric is
    undefined for the worst run.
    """
    metric = METRICS[metric_name]
    run_values = [float(run.compute_value(metric, target) or 0) for run in model.runs]
    worst_value = min(run_values)
    worst_run = model.runs[run_values.index(worst_value)]
    if worst_run.compute_value(metric, target) is None:
        return 0

    compute_bound = build_value_bound(metric, target, worst_run)
    lower_bound = compute_bound(-_MARGIN_Z_SCORE, 1)  # The 1 leaves the sample size unscaled.
    if worst_run.group_count and metric.value_range == (0, 1):
        # With few groups, the bound is close to 0 and no drop is significant, so the minimum is
        # the only remaining protection. It stays near the bound for independent rows.
        row_count = worst_run.get_support(target)
        independent_rows_bound = compute_clopper_pearson_bound(
            worst_value * row_count, (1 - worst_value) * row_count, -_MARGIN_Z_SCORE
        )
        lower_bound = max(lower_bound, independent_rows_bound - _MAX_GROUP_MARGIN)
    if len(run_values) > 1:
        # The worst of a few runs is not the worst run that the training procedure can produce.
        sampling_margin = worst_value - lower_bound
        seed_margin = _MARGIN_Z_SCORE * stdev(run_values)
        lower_bound = worst_value - hypot(sampling_margin, seed_margin)
    return max(_round_down_to_hundredths(lower_bound - max_drop), 0)


def compute_raised_minimums(evaluation: Evaluation) -> dict[SourceLocation, float]:
    """Return a new threshold for each `min` that the candidate of `evaluation` allows to raise.

    The result is keyed by the position of the threshold in the policy file. A threshold that
    several classes or slices share gets the lowest of their safe minimums.
    """
    limit_results = select_limit_results(evaluation.checks)
    max_drops = {
        (check.slice, check.target, check.metric): float(check.limit.threshold)
        for check in limit_results
        if check.limit_name == "max_drop"
    }
    safe_minimums: dict[SourceLocation, float] = {}
    current_minimums: dict[SourceLocation, float] = {}
    for check in limit_results:
        limit = check.limit
        if check.limit_name != "min" or check.status == "skipped":
            continue
        # An implicit limit or a recovery target has no threshold that may be rewritten.
        if limit.value_location is None:
            continue
        location = limit.value_location
        candidate = evaluation.contexts[check.slice].candidate
        safe_minimum = _compute_check_minimum(check, candidate, max_drops)
        safe_minimums[location] = min(safe_minimum, safe_minimums.get(location, 1))
        current_minimums[location] = float(limit.threshold)
    return {
        location: minimum
        for location, minimum in safe_minimums.items()
        if minimum > current_minimums[location]
    }


def _compute_check_minimum(
    check: LimitResult, candidate: ModelMetrics, max_drops: _MaxDrops
) -> float:
    """Return the highest safe threshold for the `min` that `check` evaluated.

    The result is 0 if `check` has no confidence interval, as for a count.
    """
    if not check.interval:
        return 0.0
    # F1 may fall as far as the policy lets recall or precision fall.
    related_metrics = ("f1", "recall", "precision") if check.metric == "f1" else (check.metric,)
    max_drop = max(
        max_drops.get((check.slice, check.target, metric), 0) for metric in related_metrics
    )
    minimum = compute_safe_minimum(candidate, check.metric, check.target, max_drop)
    if check.limit.evidence == "proven":
        # The candidate's own lower confidence bound must still meet the new threshold.
        lower_bound, _ = check.interval
        return min(minimum, _round_down_to_hundredths(lower_bound))
    return minimum


def compute_initial_minimums(
    model: ModelMetrics, policy: Policy, label: str
) -> dict[str, dict[str, float]]:
    """Return the minimums that `gate init` would derive from `model` for the new class `label`.

    The result has the form of an entry of `classes`, such as `{"recall": {"min": 0.8}}`. It omits
    a metric for which `policy` already has a minimum, or explicitly removes it with null.
    """
    class_limits = policy.rules.get_class_limits(label)
    class_settings = (policy.settings.get("classes") or {}).get(label) or {}
    max_drops = {
        metric: _get_max_drop(class_limits, metric)
        for metric in policy.task.class_metrics
        if metric != "f1"
    }
    minimums = {}
    for metric in list_metrics_with_minimum(policy.task):
        metric_settings = class_settings.get(metric, {})
        if (metric, "min") in class_limits or metric_settings is None or "min" in metric_settings:
            continue
        # F1 has no entry, and uses the larger of the drops of recall and precision.
        max_drop = max_drops.get(metric, max(max_drops.values()))
        minimums[metric] = {"min": compute_safe_minimum(model, metric, Target(label), max_drop)}
    return minimums


def list_metrics_with_minimum(task: Task) -> list[str]:
    """Return the per-class metrics of `task` for which `gate init` writes a minimum.

    Precision is omitted, because the minimum on F1 also bounds it.
    """
    return [metric for metric in task.class_metrics if metric != "precision"]


def _get_max_drop(limits: Limits, metric: str) -> float:
    """Return the threshold of the `max_drop` on `metric` in `limits`, or 0 if there is none."""
    limit = limits.get((metric, "max_drop"))
    return 0 if limit is None else float(limit.threshold)


def _round_down_to_hundredths(value: float) -> float:
    return floor(value * 100) / 100
