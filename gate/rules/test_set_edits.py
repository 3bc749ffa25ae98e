"""Detection of regressions that edits to the test set would hide.

The policy is evaluated again on *counterfactual* test sets, which undo the edits or count them as
errors (see `gate.comparison.model.CounterfactualTestSets`). A check that fails only there is
reported under the metric "test_set". It becomes a warning if a maintainer grants
`--allow-loosening`.

Throughout, `current` is the evaluation on the edited test set.
"""

from collections.abc import Iterator
from dataclasses import replace

from gate.metrics.counts import ComparisonCounts, CountsBySlice, Slice
from gate.metrics.definitions import RECALL, ClassCounts, Target
from gate.metrics.markers import REMOVED_ROW
from gate.policy.model import Limit, Limits, Policy, Rules
from gate.rules.context import SliceContext
from gate.rules.evaluator import Evaluation
from gate.rules.notice_kinds import NoticeKind
from gate.rules.results import (
    CheckResult,
    Notice,
    RuleResult,
    get_limit,
    select_rule_results,
)
from gate.tasks.vocabulary import Vocabulary

ORIGINAL_TEST_SET: NoticeKind = "regression_on_original_test_set"
"""The kind of notice for the test set with its old labels, and errors on the removed rows."""
EDITS_AS_ERRORS: NoticeKind = "regression_with_edits_as_errors"
"""The kind of notice for the test set on which each edited row counts as an error."""

_METRICS_WITHOUT_WORST_CASE = ("log_loss", "ece", "predicted_rate")
"""The metrics for which no single prediction is the worst that a removed row could have had."""


def restrict_policy_to_original_labels(policy: Policy, original_counts: CountsBySlice) -> Policy:
    """Return `policy` without the classes that have no examples in `original_counts`.

    A class that the edits introduced did not exist in the original test set, so predicting it
    counts as an abstention there. A class that `policy` allows to be empty is kept.
    """
    vocabulary = policy.vocabulary
    present_labels = original_counts[None].candidate.present_labels
    labels = [
        label
        for label in vocabulary.labels
        if label in present_labels or policy.allows_empty_class(label)
    ]
    abstentions = {*vocabulary.abstain, *vocabulary.labels, REMOVED_ROW}.difference(labels)
    slice_rules = policy.slice_config.rules
    class_limits = {
        label: limits for label, limits in slice_rules.classes.items() if label in labels
    }
    return policy._replace(
        vocabulary=Vocabulary(labels, abstentions),
        average_without=policy.average_without.intersection(labels),
        slice_config=policy.slice_config._replace(rules=slice_rules._replace(classes=class_limits)),
    )


def restrict_policy_to_deltas(policy: Policy, *, includes_score_metrics: bool = False) -> Policy:
    """Return `policy` with no waivers, and only the limits on how much worse the candidate may be.

    Limits on score metrics are kept only if `includes_score_metrics` is true. A limit that allows
    a class to be empty is always kept.
    """

    def is_retained(limit: Limit) -> bool:
        if limit.metric == "support" and not limit.threshold:
            return True
        if not limit.requires_baseline or limit.name == "min_gain":
            return False
        return includes_score_metrics or not limit.metric_definition.score_metric_name

    def filter_limits(limits: Limits) -> Limits:
        return {key: limit for key, limit in limits.items() if is_retained(limit)}

    def filter_rules(rules: Rules) -> Rules:
        return Rules(
            overall=filter_limits(rules.overall),
            each_class=filter_limits(rules.each_class),
            classes={label: filter_limits(limits) for label, limits in rules.classes.items()},
            confusions={cell: filter_limits(limits) for cell, limits in rules.confusions.items()},
        )

    slice_config = policy.slice_config._replace(rules=filter_rules(policy.slice_config.rules))
    return policy._replace(rules=filter_rules(policy.rules), slice_config=slice_config, waivers=())


def exclude_added_examples(counts: CountsBySlice) -> CountsBySlice:
    """Return `counts` on the baseline's examples alone. Empty unless the test set has grown."""

    def restrict_to_shared_examples(pair: ComparisonCounts) -> ComparisonCounts:
        return pair._replace(
            candidate=pair.shared_candidate or pair.candidate, shared_candidate=None
        )

    return {
        data_slice: comparison.map_run_pairs(restrict_to_shared_examples)
        for data_slice, comparison in counts.items()
        if comparison.shared_candidate is not None and comparison.shared_candidate.example_count
    }


def select_checks_maskable_by_additions(original: Evaluation) -> Evaluation:
    """Return the `original` evaluation with only the checks whose failure new examples could hide.

    Those are waived checks, recovery targets, and absolute limits on which the candidate is worse
    than the baseline or the baseline has no value. Delta limits ignore new examples anyway.
    """

    def is_maskable(check: CheckResult) -> bool:
        limit = get_limit(check)
        if check.status == "waived" or (limit and limit.is_recovery_target):
            return True
        if limit is None or limit.requires_baseline:
            return False
        if check.baseline is None:
            return True
        return limit.metric_definition.direction * ((check.candidate or 0) - check.baseline) < 0

    return original._replace(checks=tuple(filter(is_maskable, original.checks)))


def find_hidden_regressions(
    current: Evaluation,
    counterfactual: Evaluation,
    kind: NoticeKind,
    *,
    allows_loosening: bool,
) -> list[Notice]:
    """Return a "test_set" check for each class and slice that fails in `counterfactual`.

    The failure of an overall limit is attributed to the class whose drop the edits hide most.

    Args:
        current: The evaluation on the edited test set, which must not have failed.
        counterfactual: The evaluation on a counterfactual test set.
        kind: `ORIGINAL_TEST_SET` or `EDITS_AS_ERRORS`, whichever test set that is.
        allows_loosening: Whether a maintainer has approved the edits, which makes each result a
            warning.
    """
    checks = [*counterfactual.checks, *_find_improved_waived_checks(current, counterfactual)]
    checks.sort(key=lambda check: check.status != "fail")

    first_failures: dict[tuple[Slice | None, str], CheckResult] = {}
    for check in checks:
        # An unproven absolute limit is ignored, since new examples may legitimately prove it.
        limit = get_limit(check)
        is_unproven_delta = check.status == "inconclusive" and limit and limit.is_delta
        if check.status == "fail" or (
            is_unproven_delta and counterfactual.verdict != current.verdict
        ):
            label = check.target.label or _find_most_affected_label(current, counterfactual)
            first_failures.setdefault((check.slice, label), check)

    results = []
    for (data_slice, label), check in first_failures.items():
        class_counts = _get_regressed_class_counts(
            counterfactual.contexts[data_slice], check, label
        )
        baseline_value, candidate_value = check.baseline, check.candidate
        if class_counts:
            baseline_value, candidate_value = map(RECALL.compute_value, class_counts)
        # A slice that has lost its last row has no context, so it cannot be a notice's `slice`.
        is_slice_removed = data_slice not in current.contexts
        values = frozendict(
            metric=check.metric,
            limit=get_limit(check),
            class_counts=class_counts,
            removed_slice=data_slice if is_slice_removed else None,
        )
        results.append(
            Notice(
                kind,
                "warn" if allows_loosening else check.status,
                values,
                target=Target(label),
                slice=None if is_slice_removed else data_slice,
                location=check.location,
                baseline=baseline_value,
                candidate=candidate_value,
            )
        )
    return results


def check_unbounded_removal(
    policy: Policy, removed_row_count: int, *, allows_loosening: bool
) -> Iterator[Notice]:
    """Yield a check if rows were removed, and `policy` has no worst case to substitute for them.

    That is so for spans, of which a sentence can have any number of false positives, and for
    `_METRICS_WITHOUT_WORST_CASE`. Nothing is yielded if `removed_row_count` is 0. The check is a
    warning if `allows_loosening` is true.
    """
    if not removed_row_count:
        return
    unbounded_metrics = [
        limit.metric
        for limit in policy.limits
        if limit.severity == "fail" and limit.metric in _METRICS_WITHOUT_WORST_CASE
    ]
    if policy.task.repeats_labels:
        metric = None
    elif unbounded_metrics:
        metric = unbounded_metrics[0]
    else:
        return
    values = frozendict(row_count=removed_row_count, metric=metric)
    yield Notice("unbounded_removal", "warn" if allows_loosening else "fail", values)


def _find_improved_waived_checks(
    current: Evaluation, counterfactual: Evaluation
) -> Iterator[RuleResult]:
    """Yield, as failures, the waived checks of `counterfactual` that are better in `current`.

    The model has to recover from a waived regression, so edits must not do that in its place.
    """
    current_checks = {check.identity: check for check in select_rule_results(current.checks)}
    for check in select_rule_results(counterfactual.checks):
        limit = get_limit(check)
        requires_recovery = limit is None or limit.is_recovery_target or limit.is_delta
        if check.status != "waived" or not check.is_violated or not requires_recovery:
            continue
        current_check = current_checks.get(check.identity)
        if current_check is None or not current_check.is_violated:
            yield replace(check, status="fail")
            continue
        # The value of the capability rule is a recall, for which higher is better.
        direction = limit.metric_definition.direction if limit else 1
        if direction * ((current_check.candidate or 0) - (check.candidate or 0)) > 0:
            yield replace(check, status="fail")


def _find_most_affected_label(current: Evaluation, counterfactual: Evaluation) -> str:
    """Return the class whose net negative flips in `counterfactual` most exceed the `current`."""

    def count_net_negative_flips(evaluation: Evaluation, label: str) -> int:
        counts = (evaluation.contexts[None].counts.paired_counts or {}).get(label)
        return int(counts.negative_flips - counts.positive_flips) if counts else 0

    return max(
        counterfactual.contexts[None].labels,
        key=lambda label: (
            count_net_negative_flips(counterfactual, label)
            - count_net_negative_flips(current, label)
        ),
    )


def _get_regressed_class_counts(
    context: SliceContext, check: CheckResult, label: str
) -> tuple[ClassCounts, ClassCounts] | None:
    """Return the baseline's and the candidate's counts of `label`, if they explain `check`.

    They do not explain an overall `check` if it is in a slice, or if they did not change.
    """
    assert context.comparison is not None
    baseline = context.comparison.baseline.get_class_counts(label)
    candidate = context.comparison.candidate.get_class_counts(label)
    is_class_unchanged = baseline.tp == candidate.tp and baseline.fp == candidate.fp
    if check.target.label is None and (context.slice or is_class_unchanged):
        return None
    return baseline, candidate
