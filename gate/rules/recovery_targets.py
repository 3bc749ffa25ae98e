"""Recovery targets, which keep a waived regression from becoming permanent.

Once a model with a waived drop is stored as the baseline, delta limits no longer see the drop.
`gate accept` therefore records the worst value that would have passed, as an absolute limit in
the waiver's `owed` list. That *recovery target* is waived while the waiver is unexpired and accepts
the candidate's value. Otherwise it fails until the model meets it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from fractions import Fraction
from math import ceil, floor

from gate.errors import GateError
from gate.metrics.counts import Slice
from gate.metrics.definitions import F1
from gate.policy.model import Limit, Policy, RecoveryTarget, Waiver
from gate.rules.context import SliceContext, SliceContexts
from gate.rules.limits import evaluate_limit
from gate.rules.results import (
    CapabilityResult,
    CheckResult,
    LimitResult,
    RuleResult,
    select_rule_results,
)
from gate.text import canonicalize_literal

_THRESHOLD_RESOLUTION = Fraction(1, 1_000_000)
"""A recovery target is a multiple of this. A minimum is rounded down, and a maximum up."""


def evaluate_recovery_targets(
    policy: Policy, contexts: SliceContexts, today: date, *, allows_loosening: bool
) -> Iterator[LimitResult]:
    """Yield the result, in `contexts`, of each recovery target in the waivers of `policy`.

    An unmet target is waived if its waiver is valid `today` and accepts the candidate's value.
    Otherwise it fails, or warns if `allows_loosening` is true, as `--allow-loosening` requests.
    """
    for waiver in policy.waivers:
        for recovery_target in waiver.recovery_targets:
            check = evaluate_recovery_target(recovery_target, contexts)
            if check is None:
                continue
            if check.status != "fail":
                yield check
            elif today <= waiver.expires and waiver.accepts_value(check.candidate, check.limit):
                yield replace(check, status="waived", waiver=waiver)
            else:
                yield replace(check, status="warn" if allows_loosening else "fail", waiver=waiver)


def evaluate_recovery_target(
    recovery_target: RecoveryTarget, contexts: SliceContexts
) -> LimitResult | None:
    """Evaluate `recovery_target` on the observed values, regardless of its waiver.

    Returns None if its slice is not in `contexts`, or its class is no longer in the policy.
    """
    target = recovery_target.target
    target_slice = canonicalize_slice(recovery_target.slice)
    for data_slice, context in contexts.items():
        if canonicalize_slice(data_slice) != target_slice:
            continue
        if target.label is not None and target.label not in context.policy.vocabulary.labels:
            return None
        return evaluate_limit(context, target, recovery_target.limit)
    return None


def canonicalize_slice(data_slice: Slice | None) -> Slice | None:
    """Return `data_slice` with its value in canonical form, so that "1" and "1.0" are equal."""
    if data_slice is None:
        return None
    return Slice(data_slice.column, canonicalize_literal(data_slice.value))


def find_missing_recovery_targets(
    checks: Iterable[CheckResult], contexts: SliceContexts
) -> dict[Waiver, list[RecoveryTarget]]:
    """Return the recovery targets to add to each waiver before the candidate is stored.

    Each waived regression in `checks` needs one, unless the waiver has a target that is at least
    as strict. `contexts` are those in which `checks` were evaluated.

    Raises:
        GateError: If a violation is waived on an unlabelled test set, where no target applies.
    """
    targets_by_waiver: dict[Waiver, list[RecoveryTarget]] = {}
    for check in select_rule_results(checks):
        waiver = check.waiver
        if check.status != "waived" or not check.is_violated or waiver is None:
            continue
        if contexts[None].policy.is_unlabelled:
            message = "without labels, no floor could hold a waived drop as owed"
            raise GateError(message, hint="keep the old baseline, and the waiver")
        limit = _build_recovery_limit(check, contexts[check.slice])
        if limit is None:
            continue

        new_target = RecoveryTarget(check.target, check.slice, limit)
        pending_targets = targets_by_waiver.setdefault(waiver, [])
        if _is_implied(new_target, [*waiver.recovery_targets, *pending_targets]):
            continue
        retained_targets = [
            pending for pending in pending_targets if not new_target.is_at_least_as_strict(pending)
        ]
        targets_by_waiver[waiver] = [*retained_targets, new_target]
    return {waiver: targets for waiver, targets in targets_by_waiver.items() if targets}


def find_relaxed_recovery_targets(
    previous_policy: Policy, policy: Policy
) -> Iterator[tuple[Waiver, RecoveryTarget]]:
    """Yield each recovery target of `previous_policy` that `policy` removes or relaxes.

    Each is paired with its waiver in `previous_policy`. Two waivers correspond if they have the
    same `subject`, which is what they apply to.
    """
    for previous_waiver in previous_policy.waivers:
        current_targets = [
            recovery_target
            for waiver in policy.waivers
            if waiver.subject == previous_waiver.subject
            for recovery_target in waiver.recovery_targets
        ]
        for previous_target in previous_waiver.recovery_targets:
            if not _is_implied(previous_target, current_targets):
                yield previous_waiver, previous_target


def _is_implied(recovery_target: RecoveryTarget, existing: Iterable[RecoveryTarget]) -> bool:
    """Return whether any of the `existing` targets is at least as strict as `recovery_target`."""
    return any(target.is_at_least_as_strict(recovery_target) for target in existing)


def _build_recovery_limit(check: RuleResult, context: SliceContext) -> Limit | None:
    """Return an absolute limit at the worst value that would have passed `check`.

    Returns None unless `check` constrains a regression from the baseline.
    """
    if isinstance(check, CapabilityResult):
        if not check.capability_failure or context.comparison is None:
            return None
        # A lost class must regain the proportion `capability.keep` of its baseline value. Recall
        # does not reflect false positives, so F1 is used if they are why the class was lost.
        metric_name = "recall"
        baseline_value = check.baseline
        if check.capability_failure == "excess_false_positives":
            metric_name = "f1"
            baseline_value = context.comparison.baseline.compute_value(F1, check.target)
        minimum = context.policy.capability.keep * (baseline_value or 0)
        # The minimum is positive, so that a model must have a true positive to meet it.
        step_count = max(floor(minimum / _THRESHOLD_RESOLUTION), 1)
        return Limit(metric_name, "min", step_count * _THRESHOLD_RESOLUTION)

    if not check.limit.is_delta or check.limit_name == "min_gain":
        return None
    baseline_factor, offset = check.limit.compute_threshold_coefficients(check.baseline or 0)
    steps = (baseline_factor * (check.baseline or 0) + offset) / _THRESHOLD_RESOLUTION
    if check.limit.metric_definition.direction > 0:
        return Limit(check.metric, "min", floor(steps) * _THRESHOLD_RESOLUTION)
    return Limit(check.metric, "max", ceil(steps) * _THRESHOLD_RESOLUTION)
