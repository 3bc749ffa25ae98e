"""Group check results into findings, and order the findings by priority.

A finding holds the checks of one target (the model overall, a class or a confusion) in one slice
that need a reader's attention. A notice is a check about the inputs or the policy rather than the
model, such as a stale baseline. The notices form a finding of their own.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

from gate.metrics.counts import Slice
from gate.metrics.definitions import CLASS_METRICS, OVERALL, Target
from gate.metrics.gradients import get_count_dependencies
from gate.report.diagnostics.causes import Cause
from gate.rules.evaluator import Evaluation
from gate.rules.results import (
    CheckResult,
    LimitResult,
    Notice,
    Status,
    get_capability_failure,
)

STATUSES: tuple[Status, ...] = get_args(Status)
"""Every status, from the most to the least severe."""


class Finding(NamedTuple):
    """The checks of one target in one slice that need attention."""

    slice: Slice | None
    """None for the whole test set."""
    target: Target | None
    """None for notices."""
    checks: list[CheckResult]
    """The most severe check comes first."""

    @property
    def status(self) -> Status:
        """The most severe status among the checks."""
        return self.checks[0].status

    @property
    def involves_false_negatives(self) -> bool:
        """Whether the outcome of any check depends on the number of false negatives."""
        return any(_is_affected_by(check, "fn") for check in self.checks)

    @property
    def involves_false_positives(self) -> bool:
        """Whether the outcome of any check depends on the number of false positives."""
        return any(_is_affected_by(check, "fp") for check in self.checks)


def _is_affected_by(check: CheckResult, count_name: Literal["fn", "fp"]) -> bool:
    """Return whether `check` depends on the field `count_name` of a class's counts."""
    if isinstance(check, LimitResult) and check.limit.metric_definition.score_metric_name:
        return False
    if check.metric in CLASS_METRICS:
        return bool(getattr(get_count_dependencies(CLASS_METRICS[check.metric]), count_name))
    if get_capability_failure(check) == "excess_false_positives":
        return count_name == "fp"
    return count_name == "fn"


def sort_by_severity(checks: Iterable[CheckResult]) -> list[CheckResult]:
    """Return `checks` with the most severe status first, and otherwise in their order."""
    return sorted(checks, key=lambda check: STATUSES.index(check.status))


def build_findings(evaluation: Evaluation, cause: Cause | None) -> list[Finding]:
    """Return the findings of `evaluation`, the most important first.

    Checks that pass, are skipped or are not statistically significant belong to no finding.
    `cause` is the likeliest cause of the regression, if any; its findings get a higher priority.
    """
    groups: defaultdict[tuple[Slice | None, Target | None], list[CheckResult]] = defaultdict(list)
    for check in evaluation.checks:
        if check.status in ("pass", "skipped"):
            continue
        if isinstance(check, LimitResult) and check.is_not_significant:
            continue
        is_notice = isinstance(check, Notice) and check.target == OVERALL
        groups[check.slice, None if is_notice else check.target].append(check)
    findings = [
        Finding(data_slice, target, sort_by_severity(checks))
        for (data_slice, target), checks in groups.items()
    ]
    return sorted(findings, key=lambda finding: _compute_sort_key(finding, evaluation, cause))


def _compute_sort_key(
    finding: Finding, evaluation: Evaluation, cause: Cause | None
) -> tuple[object, ...]:
    check = finding.checks[0]
    is_lost_class = check.metric == "capability" and bool(check.baseline)
    if isinstance(check, LimitResult) and not check.limit.is_delta:
        distance = float(check.candidate or 0) - float(check.limit.threshold)
    else:
        distance = float(check.candidate or 0) - float(check.baseline or 0)
    support = evaluation.contexts[finding.slice].candidate.get_support(check.target)
    return (
        STATUSES.index(finding.status),
        finding.target is not None,  # notices first
        not _matches_cause(finding, cause),
        not is_lost_class,
        finding.slice is not None,  # the whole test set before slices
        finding.target != OVERALL,  # overall metrics before classes
        # Weighting by support puts a large drop in a large class before noise in a small one.
        -distance * distance * support,
    )


def _matches_cause(finding: Finding, cause: Cause | None) -> bool:
    if cause is None or finding.target is None or finding.slice != cause.slice:
        return False
    if cause.kind in ("class", "swap"):
        return finding.target.label in cause.labels
    return finding.target == OVERALL
