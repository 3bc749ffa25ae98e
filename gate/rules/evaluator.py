"""Evaluation of all the rules of a policy on one set of counts, and the resulting verdict."""

from collections.abc import Iterable
from datetime import date
from typing import Literal, NamedTuple

from gate.errors import GateError
from gate.metrics.counts import CountsBySlice, Slice
from gate.policy.model import Policy
from gate.rules.capability import evaluate_capability_rule
from gate.rules.context import SliceContext, SliceContexts
from gate.rules.evidence import apply_evidence_modes
from gate.rules.limits import DEFAULT_SUPPORT_LIMIT, evaluate_limits
from gate.rules.recovery_targets import evaluate_recovery_targets
from gate.rules.results import CheckResult, RuleResult, select_limit_results
from gate.rules.sanity_checks import run_sanity_checks
from gate.rules.unlabelled import evaluate_accuracy_bounds
from gate.rules.waivers import apply_waivers

Verdict = Literal["pass", "fail", "inconclusive"]


class Evaluation(NamedTuple):
    """The results of a policy's checks, and the metrics that they were computed from."""

    checks: tuple[CheckResult, ...]
    contexts: SliceContexts

    @property
    def verdict(self) -> Verdict:
        """The most severe status of the checks, where a waiver, warning or skip is a pass."""
        statuses = {check.status for check in self.checks}
        if "fail" in statuses:
            return "fail"
        if "inconclusive" in statuses:
            return "inconclusive"
        return "pass"


class NoApplicableLimitError(GateError):
    """There is no baseline, and no limit of the policy can be evaluated without one."""


def evaluate_policy(
    policy: Policy,
    counts: CountsBySlice,
    today: date,
    *,
    allows_loosening: bool = False,
    new_labels: frozenset[str] = frozenset(),
) -> Evaluation:
    """Evaluate every rule of `policy` on `counts`.

    Args:
        policy: The policy to evaluate.
        counts: The counts of both models, overall and for each slice.
        today: The date against which waivers expire.
        allows_loosening: Whether a maintainer has granted `--allow-loosening`, which turns the
            checks that need approval into warnings.
        new_labels: Labels that relabelling introduced on the baseline's rows. The capability rule
            treats them as new classes, although `counts` has baseline examples of them.

    Raises:
        GateError: If a limit needs an input that is missing, such as scores or paired rows, or if
            a baseline run is degenerate.
    """
    contexts = _build_contexts(policy, counts)
    overall = contexts[None]
    new_capability_labels = overall.new_labels | new_labels

    checks: list[RuleResult] = []
    for context in contexts.values():
        checks += evaluate_capability_rule(context, new_capability_labels)
        checks += evaluate_limits(context)
    checks = apply_evidence_modes(checks, policy.confidence)
    checks += evaluate_accuracy_bounds(policy, contexts)
    checks += evaluate_recovery_targets(policy, contexts, today, allows_loosening=allows_loosening)

    # Waivers do not apply to the sanity checks.
    sanity_checks = run_sanity_checks(overall, allows_loosening=allows_loosening)
    return Evaluation((*sanity_checks, *apply_waivers(checks, policy.waivers, today)), contexts)


def require_applicable_limit(policy: Policy, checks: Iterable[CheckResult]) -> None:
    """Raise `NoApplicableLimitError` unless `checks` include an evaluated limit of `policy`.

    Call this when there is no baseline. A limit that only requires a class to have an example
    does not count, since every policy has one by default.
    """
    if policy.is_unlabelled:
        message = "without labels, there is nothing to judge but the change from a baseline"
        raise NoApplicableLimitError(message, policy.name, "give one with -b")
    evaluated_limits = (
        check.limit for check in select_limit_results(checks) if check.status != "skipped"
    )
    if not any(
        limit.metric != "support" or limit.threshold > DEFAULT_SUPPORT_LIMIT.threshold
        for limit in evaluated_limits
    ):
        raise NoApplicableLimitError(
            "without a baseline there is nothing to judge: no absolute limit applies",
            policy.name,
            "add a floor such as `each_class: {recall: {min: 0.5}}`, or give a baseline",
        )


def _build_contexts(policy: Policy, counts: CountsBySlice) -> SliceContexts:
    """Return the context of the whole test set, followed by that of each slice in `counts`."""
    overall_counts = counts[None]
    new_labels: frozenset[str] = frozenset()
    if policy.allows_new_examples and overall_counts.baseline is not None:
        new_labels = frozenset(
            overall_counts.candidate.present_labels - overall_counts.baseline.present_labels
        )
    overall = SliceContext(policy, None, overall_counts, new_labels)
    contexts: dict[Slice | None, SliceContext] = {None: overall}
    for data_slice, slice_counts in counts.items():
        if data_slice is not None:
            contexts[data_slice] = SliceContext(
                policy, data_slice, slice_counts, new_labels, overall
            )
    return contexts
