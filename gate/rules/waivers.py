"""Application of waivers, each of which accepts one known failure until its expiry date.

A waiver *matches* a check by its class, slice and metric. It *covers* the check if, in addition,
it has not expired and the candidate's value is no worse than the waiver's `worst`.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import product

from gate.metrics.counts import Slice
from gate.metrics.definitions import OVERALL_METRICS
from gate.policy.model import Waiver
from gate.rules.notice_kinds import NoticeKind
from gate.rules.recovery_targets import canonicalize_slice
from gate.rules.results import (
    CheckResult,
    LimitResult,
    Notice,
    RuleResult,
    get_limit,
    select_capability_results,
)

type _LabelAndSlice = tuple[str | None, Slice | None]


def apply_waivers(
    checks: Sequence[RuleResult], waivers: Sequence[Waiver], today: date
) -> list[CheckResult]:
    """Return `checks`, with the status "waived" on each that one of `waivers` covers `today`.

    A failure that a waiver matches but does not cover keeps its status, and refers to the matching
    waiver that expires last. A warning is appended for each expired or unused waiver.
    """
    waiver_index: defaultdict[_LabelAndSlice, list[Waiver]] = defaultdict(list)
    for waiver in waivers:
        waiver_index[waiver.label, canonicalize_slice(waiver.slice)].append(waiver)
    lost_classes = _find_lost_classes(checks)

    # The checks of recovery targets already refer to their waivers.
    used_waivers = {check.waiver for check in checks}
    results: list[CheckResult] = []
    for check in checks:
        # Inconclusive checks are waived too. Otherwise a model that violates a `proven` limit would
        # pass, while a better one that merely cannot prove it would not.
        if check.status in ("fail", "inconclusive"):
            matching_waivers = _find_matching_waivers(check, waiver_index, lost_classes)
            used_waivers.update(matching_waivers)
            check = _attach_waiver(check, matching_waivers, today)
        results.append(check)

    for waiver in waivers:
        is_expired = waiver.expires < today
        if is_expired or waiver not in used_waivers:
            kind: NoticeKind = "expired_waiver" if is_expired else "unused_waiver"
            results.append(
                Notice(kind, "warn", frozendict(waiver=waiver), location=waiver.location)
            )
    return results


def _find_lost_classes(checks: Sequence[RuleResult]) -> set[_LabelAndSlice]:
    """Return the classes that violate the capability rule, or that neither model predicts.

    The second case arises once a model that lost the class has been stored as the baseline.
    """
    return {
        (check.target.label, check.slice)
        for check in select_capability_results(checks)
        if check.capability_failure == "never found"
        or (check.capability_failure and check.is_violated)
    }


def _find_matching_waivers(
    check: RuleResult,
    waiver_index: Mapping[_LabelAndSlice, Sequence[Waiver]],
    lost_classes: set[_LabelAndSlice],
) -> list[Waiver]:
    """Return the waivers that match `check`: those for its class first, then for its slice."""
    label = check.target.label
    is_class_lost = (label, None) in lost_classes or (label, check.slice) in lost_classes
    keys = dict.fromkeys(product((label, None), (canonicalize_slice(check.slice), None)))
    return [
        waiver
        for key in keys
        for waiver in waiver_index.get(key, ())
        if _matches_check(waiver, check, is_class_lost=is_class_lost)
    ]


def _attach_waiver(
    check: RuleResult, matching_waivers: Sequence[Waiver], today: date
) -> RuleResult:
    """Return `check` waived by the first waiver that covers it, or else with the last to expire."""
    for waiver in matching_waivers:
        if today <= waiver.expires and waiver.accepts_value(check.candidate, get_limit(check)):
            return replace(check, status="waived", waiver=waiver)
    if matching_waivers:
        return replace(check, waiver=max(matching_waivers, key=lambda waiver: waiver.expires))
    return check


def _matches_check(waiver: Waiver, check: RuleResult, *, is_class_lost: bool) -> bool:
    """Return whether `waiver`, which names the class of `check` or no class, matches `check`."""
    check_slice = canonicalize_slice(check.slice)
    waiver_slice = canonicalize_slice(waiver.slice)
    if waiver.metric == "capability":
        # Accepting the loss of a class accepts the limits that fail as a consequence. It accepts
        # neither too few examples in the test set nor a forbidden confusion.
        is_consequence = check.metric != "support" and check.target.prediction is None
        return (
            (is_class_lost or _is_recovering(waiver, check))
            and is_consequence
            and waiver_slice in (None, check_slice)
        )
    if waiver.label is None and waiver.metric in OVERALL_METRICS and check.target.label is not None:
        # For a metric such as `flip_rate`, which is both an overall and a class metric, a waiver
        # without a class applies only to the overall value.
        return False
    return (
        waiver.metric == check.metric
        and waiver_slice == check_slice
        and waiver.prediction in (None, check.target.prediction)
    )


def _is_recovering(waiver: Waiver, check: RuleResult) -> bool:
    """Return whether `check` is an absolute limit on a class that is recovering from a stored loss.

    That is so if `waiver` has recovery targets, and the candidate is no worse than the baseline.
    """
    if not waiver.recovery_targets or not isinstance(check, LimitResult):
        return False
    if check.limit.requires_baseline:
        return False
    change = (check.candidate or 0) - (check.baseline or 0)
    return check.limit.metric_definition.direction * change >= 0
