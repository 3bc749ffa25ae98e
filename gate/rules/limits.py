"""Evaluation of the policy's limits on the observed values of their metrics.

An *absolute* limit (`min`, `max`) constrains the candidate's value. A *delta* limit (`max_drop`,
`min_gain`, ...) constrains its change from the baseline. This module ignores sampling error:
`gate.rules.evidence` revises the results afterwards.
"""

from collections.abc import Iterator
from fractions import Fraction

from gate.errors import GateError
from gate.metrics.comparison import MetricComparison
from gate.metrics.definitions import OVERALL, Metric, Target
from gate.metrics.model_metrics import ModelMetrics
from gate.policy.model import Limit, Limits
from gate.rules.capability import get_exemption, get_worst_run
from gate.rules.context import SliceContext
from gate.rules.estimate import Estimate
from gate.rules.results import LimitResult, MetricValue, SkipReason, Status

PAIRING_HINT = "give two prediction tables with ids, or with the same rows in the same order"
_SAVE_SCORES_HINT = (
    "save a score for each label, and name the columns with --scores or --score-column; store such"
    " a baseline with `gate accept`"
)

DEFAULT_SUPPORT_LIMIT = Limit("support", "min", Fraction(1))
"""The implicit limit that each class has at least one example in the whole test set."""
_MIN_SUPPORT_KEY = ("support", "min")


def evaluate_limits(context: SliceContext) -> Iterator[LimitResult]:
    """Yield the result of each limit in `context`: overall, by class, and by confusion.

    Limits on the accuracy of an unlabelled test set are left to `gate.rules.unlabelled`.
    """
    rules, policy = context.rules, context.policy
    requires_examples = context.slice is None and not policy.is_unlabelled
    limits_by_target = [
        (OVERALL, rules.overall),
        *((Target(label), rules.get_class_limits(label)) for label in context.labels),
        *rules.confusions.items(),
    ]
    for target, limits in limits_by_target:
        is_class = target.label is not None and target.prediction is None
        if is_class and requires_examples:
            limits = _add_default_support_limit(limits, context.candidate.get_support(target))
        for limit in limits.values():
            if not policy.uses_accuracy_bounds(limit):
                yield evaluate_limit(context, target, limit)


def evaluate_limit(context: SliceContext, target: Target, limit: Limit) -> LimitResult:
    """Evaluate `limit` on the observed values of `target` in `context`.

    Raises:
        GateError: If `limit` needs paired rows, scores or the baseline's rows, and they are
            missing.
    """
    comparison = context.comparison
    # A limit that involves the baseline is evaluated on the examples that both models share.
    candidate = context.candidate
    if comparison and limit.requires_baseline:
        candidate = comparison.candidate
    baseline_value, candidate_value = _compute_values(comparison, candidate, target, limit)
    is_satisfied = is_limit_satisfied(
        limit.metric_definition, limit, baseline_value, candidate_value
    )

    support = candidate.get_support(target)
    skip_reason = _get_skip_reason(context, target, limit, support, baseline_value, candidate_value)
    if not skip_reason and candidate_value is None:
        skip_reason = _get_undefined_value_skip_reason(
            context, target, limit, baseline_value, is_satisfied=is_satisfied
        )

    status: Status
    estimate = None
    if skip_reason:
        status = "skipped"
    elif candidate_value is None:
        status = limit.severity
    else:
        status = "pass" if is_satisfied else limit.severity
        estimate = _build_limit_estimate(context, candidate, target, limit, baseline_value)

    return LimitResult(
        limit,
        status,
        target,
        context.slice,
        baseline_value,
        candidate_value,
        is_violated=status == limit.severity,
        estimate=estimate,
        skip_reason=skip_reason,
    )


def is_limit_satisfied(
    metric: Metric, limit: Limit, baseline_value: MetricValue, candidate_value: MetricValue
) -> bool:
    """Return whether `candidate_value` satisfies `limit`, given `baseline_value`.

    `metric` gives the direction that is better. The comparison is exact, a value on the threshold
    satisfies it, and an undefined value counts as 0.
    """
    baseline_factor, offset = limit.compute_threshold_coefficients(baseline_value or 0)
    threshold = offset
    if baseline_factor and baseline_value:
        threshold = baseline_factor * baseline_value + offset
    value = candidate_value or 0
    return value >= threshold if metric.direction == 1 else value <= threshold


def _add_default_support_limit(limits: Limits, support: int) -> Limits:
    """Return a class's `limits`, with `DEFAULT_SUPPORT_LIMIT` unless the policy overrides it.

    Only `support: {min: 0}` allows a class to have no examples. For such a class, a positive
    minimum that would only warn is therefore replaced by the default, which fails.
    """
    support_limit = limits.get(_MIN_SUPPORT_KEY)
    if support_limit is not None:
        would_only_warn = support_limit.threshold != 0 and support_limit.severity == "warn"
        if support or not would_only_warn:
            return limits
    other_limits = {key: limit for key, limit in limits.items() if limit is not support_limit}
    return {_MIN_SUPPORT_KEY: DEFAULT_SUPPORT_LIMIT} | other_limits


def _compute_values(
    comparison: MetricComparison | None, candidate: ModelMetrics, target: Target, limit: Limit
) -> tuple[MetricValue, MetricValue]:
    """Return the baseline's and the candidate's values of the metric of `limit`."""
    metric = limit.metric_definition
    if "pairs" in metric.required_inputs:
        # Such a metric, like the flip rate, describes both models and has no baseline value.
        if comparison is None:
            return None, None
        if not comparison.is_paired:
            message = f"'{limit.metric}' needs paired rows"
            raise GateError(message, str(limit.location), PAIRING_HINT)
        return None, candidate.compute_value(metric, target)

    baseline = comparison.baseline if comparison else None
    if metric.score_metric_name:
        _require_scores(candidate, limit, "candidate")
        if baseline and limit.is_delta:
            _require_scores(baseline, limit, "baseline")
        elif baseline and not _has_usable_scores(baseline, limit):
            # An absolute limit does not need the baseline's value.
            baseline = None
    if baseline is None:
        return None, candidate.compute_value(metric, target)

    baseline_value = baseline.compute_value(metric, target)
    is_count_change = limit.is_delta and metric.kind == "count" and limit.metric != "support"
    if baseline_value and is_count_change:
        # If the test set has grown, the count is scaled to the candidate's support.
        baseline_value *= Fraction(candidate.get_support(target), baseline.get_support(target))
    return baseline_value, candidate.compute_value(metric, target)


def _has_usable_scores(model: ModelMetrics, limit: Limit) -> bool:
    scores = model.counts.scores
    return scores is not None and scores.find_missing_input(limit.metric) is None


def _require_scores(model: ModelMetrics, limit: Limit, model_name: str) -> None:
    """Raise `GateError` unless every run of `model` has the scores that `limit` needs."""
    for run in model.runs:
        scores = run.counts.scores
        if scores is None:
            if run.example_count:
                message = f"'{limit.metric}' needs scores, and the {model_name} has none"
                raise GateError(message, str(limit.location), _SAVE_SCORES_HINT)
        elif diagnostic := scores.find_missing_input(limit.metric):
            raise GateError(*diagnostic)


def _get_skip_reason(
    context: SliceContext,
    target: Target,
    limit: Limit,
    support: int,
    baseline_value: MetricValue,
    candidate_value: MetricValue,
) -> SkipReason | None:
    """Return why `limit` does not apply to `target`, or None if it does."""
    if limit.requires_baseline:
        if context.comparison is None:
            return "no_baseline"
        if target.label in context.new_labels:
            return "new_class"
        if not context.comparison.baseline.example_count:
            return "new_slice"
    if support < limit.min_support:
        return "below_min_support"
    if limit.is_delta and baseline_value is None:
        return "undefined_baseline_value"
    if candidate_value is not None:
        return None

    policy = context.policy
    is_slice = context.slice is not None
    if support:
        if is_slice and limit.metric_definition.score_metric_name:
            return "no_other_class"
    elif target.label is not None and (
        is_slice or policy.is_unlabelled or policy.allows_empty_class(target.label)
    ):
        return "no_examples"
    return None


def _get_undefined_value_skip_reason(
    context: SliceContext,
    target: Target,
    limit: Limit,
    baseline_value: MetricValue,
    *,
    is_satisfied: bool,
) -> SkipReason | None:
    """Return why an undefined candidate value is tolerated, or None if it violates `limit`.

    `is_satisfied` says whether a candidate value of 0 would satisfy `limit`.
    """
    if not limit.is_delta:
        return None
    if is_satisfied and baseline_value == 0:
        return "zero_became_undefined"
    if limit.evidence == "significant" and _has_capability_exemption(context, target):
        return "exempt_class_not_predicted"
    return None


def _has_capability_exemption(context: SliceContext, target: Target) -> bool:
    """Return whether the capability rule would only warn if the class of `target` were lost."""
    if context.comparison is None or target.label is None:
        return False
    worst_baseline_run = get_worst_run(context.comparison.baseline, target.label)
    return get_exemption(target.label, worst_baseline_run, context.policy) is not None


def _build_limit_estimate(
    context: SliceContext,
    candidate: ModelMetrics,
    target: Target,
    limit: Limit,
    baseline_value: MetricValue,
) -> Estimate | None:
    """Return the estimate of the value or change that `limit` constrains. None if it has none."""
    comparison = context.comparison if limit.is_delta else None
    if comparison and not comparison.supports_intervals:
        if limit.evidence == "observed":
            return None
        raise GateError(
            f"`{limit.evidence}` needs the baseline's rows, where they have groups or weights",
            str(limit.location),
            "a snapshot holds only counts: store a .csv or .parquet with `gate accept`",
        )
    metric = limit.metric_definition
    if not metric.supports_intervals:
        return None
    threshold = limit.compute_threshold_coefficients(baseline_value or 0)
    return context.build_estimate(metric, target, comparison or candidate, threshold)
