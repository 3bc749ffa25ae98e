"""Checks on a policy that is well-formed.

`lint_policy` yields the warnings of `gate lint`. `find_unsupported_settings` yields errors.
"""

from collections.abc import Iterator
from datetime import date

from gate.errors import Diagnostic
from gate.policy.model import ABSOLUTE_LIMITS, Limit, Limits, Policy, Rules
from gate.tasks.registry import GRADED, get_task


def lint_policy(policy: Policy, today: date) -> Iterator[Diagnostic]:
    """Yield a warning for each setting of `policy` that is valid but probably a mistake.

    These are a tolerance with no absolute limit, the deprecated `slices.search.max_drop`, and a
    waiver that expired before `today`.
    """
    if not policy.is_unlabelled:  # Without ground truth, accuracy cannot have a minimum.
        yield from _find_unbounded_tolerances(policy.rules)
        yield from _find_unbounded_tolerances(policy.slice_config.rules)
    if search_limit := policy.slice_config.search.limit:
        yield Diagnostic(
            "`slices.search.max_drop` leaves it to the baseline which columns are slices",
            str(search_limit.location),
            "list them under `slices.columns`, and move the limit to `slices.overall`",
        )
    for waiver in policy.waivers:
        if waiver.expires < today:
            yield Diagnostic(
                f"this waiver expired on {waiver.expires}",
                str(waiver.location),
                "remove it, or renew it with its owner",
            )


def _find_unbounded_tolerances(rules: Rules) -> Iterator[Diagnostic]:
    """Yield a warning for each limit in `rules` that lets small regressions accumulate.

    A tolerance such as `max_drop: 0.05` applies anew to each accepted baseline, so only an
    absolute limit bounds the total. An inherited limit counts as bounded if it is for any class.
    """
    bounded_limits = {
        limit
        for limits in rules.list_limit_groups()
        for limit in limits.values()
        if _has_absolute_bound(limit, limits)
    }
    for limit in rules.list_limits():
        is_tolerance = limit.name.startswith("max_") and limit.threshold != 0
        if is_tolerance and limit not in bounded_limits:
            absolute_name = "min" if limit.name.endswith("drop") else "max"
            yield Diagnostic(
                f"'{limit.name}' on {limit.metric} has no floor, so small drops can add up",
                str(limit.location),
                f"add a '{absolute_name}' beside it",
            )


def _has_absolute_bound(limit: Limit, target_limits: Limits) -> bool:
    """Return whether an absolute limit in `target_limits` bounds the metric of `limit`."""
    if any((limit.metric, name) in target_limits for name in ABSOLUTE_LIMITS):
        return True
    # A minimum on F1 implies a minimum on both recall and precision.
    return limit.metric in ("recall", "precision") and ("f1", "min") in target_limits


def find_unsupported_settings(policy: Policy) -> Iterator[Diagnostic]:
    """Yield an error for each setting of `policy` that its task or its test set cannot support.

    `--task` overrides the policy's task, so this check is repeated once the options are applied.
    """
    task = get_task(policy.input_config.task)
    reason = f"has no meaning where the task is {task.name}"

    # Each unsupported metric is reported once, at its last limit.
    limits_by_unsupported_metric = {
        limit.metric: limit
        for limit in policy.limits
        if not task.supports_metric(limit.metric_definition)
    }
    for metric, limit in limits_by_unsupported_metric.items():
        yield Diagnostic(
            f"'{metric}' {reason}",
            str(limit.location),
            "remove the limit, or set `task`; docs/reference/support.md lists each task's metrics",
        )

    cost_settings = policy.settings.get("costs") or {}
    for key in ("matrix", "miss", "false_alarm"):
        if key not in task.cost_keys and cost_settings.get(key) is not None:
            yield Diagnostic(
                f"'costs.{key}' {reason}",
                policy.name,
                "single labels take a `matrix`; label sets and spans take `miss` and `false_alarm`",
            )

    if policy.is_unlabelled:
        yield from _find_settings_requiring_truth(policy)


def _find_settings_requiring_truth(policy: Policy) -> Iterator[Diagnostic]:
    """Yield an error for each setting of the unlabelled `policy` that requires ground truth."""
    reason = "needs a label for every row, and the test set is unlabelled"
    for limit in policy.limits:
        if limit.metric_definition.requires_truth and not policy.uses_accuracy_bounds(limit):
            yield Diagnostic(
                f"'{limit.metric}' with '{limit.name}' {reason}",
                str(limit.location),
                "limit `agreement`, or the `max_drop` of `accuracy`",
            )
    for waiver in policy.waivers:
        if waiver.metric == "accuracy":
            message = f"a waiver of accuracy {reason}"
            yield Diagnostic(message, str(waiver.location), "ease the limit")

    unsupported_keys = [key for key in ("ignore", "retired", "costs") if policy.settings.get(key)]
    if policy.slice_config.search.limit:
        unsupported_keys.append("slices.search.max_drop")
    if policy.input_config.task == GRADED.name:
        unsupported_keys.append("task: graded")
    for key in unsupported_keys:
        yield Diagnostic(f"'{key}' {reason}", policy.name, "remove it")
