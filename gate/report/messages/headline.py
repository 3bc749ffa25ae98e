"""Describe the verdict: the headline that gives its reason, and the lines directly below it."""

from gate.metrics.definitions import AGREEMENT, OVERALL
from gate.report.data import ReportData
from gate.report.messages.causes import format_causes
from gate.report.messages.numbers import (
    count_distinguishing_digits,
    format_count,
    format_decimal,
    format_percent,
)
from gate.report.messages.subjects import MAX_LABELS_LISTED, format_slice, format_subject
from gate.report.messages.template import Message, TrustedText, join_messages, list_names
from gate.report.messages.values import format_delta_bounds, format_metric_name
from gate.rules.results import (
    CapabilityResult,
    LimitResult,
    Status,
    get_capability_failure,
    select_capability_results,
)

_EXEMPTION_BY_STATUS: dict[Status, Message] = {
    "waived": t"waived",
    "warn": t"excused by the policy",
}

_HEADLINES_BY_NOTICE = {
    "stale": t"the baseline is out of date: run `gate accept`",
    "replacement": t"the candidate fails against this change's own baseline",
    "collapsed": t"a run of the candidate has collapsed",
    "removed": t"the removed rows could hide a drop",
    "groups": t"the edits to the test set weaken its tests",
    "min_support": t"the edits to the test set leave a slice too small to judge",
}
"""The headline for a failing notice, by its `limit_name`."""


def format_title(data: ReportData, separator: Message = t": ") -> Message:
    """Return the verdict and the headline of `data`, joined by `separator`.

    A pass with a borderline drop reads "PASS, but ..." instead.
    """
    if data.borderline_drop:
        separator = t", but "
    return t"{TrustedText(data.verdict.upper())}{separator}{format_headline(data)}"


def format_headline(data: ReportData) -> Message:
    """Return the reason for the verdict of `data`, in one line.

    It claims only what was checked, and it mentions lost classes even if they are waived.
    """
    if not data.policy.is_unlabelled:
        return _format_verdict_reason(data)

    if _has_deciding_notice(data, "misplaced"):
        parts = [t"the labels seem to be on the wrong rows"]
    elif row_count := data.count_rows_to_label():
        parts = [
            t"label {format_count(row_count, 'row')} to tell whether accuracy holds",
            *_format_exempt_lost_classes(data),
        ]
    else:
        parts = [_format_verdict_reason(data)]
    labels = [
        notice.target.label or "" for notice in data.notices if notice.kind == "unpredicted_class"
    ]
    if labels:
        noun = t"class" if len(labels) == 1 else t"classes"
        parts.append(t"no input brings out {noun} {list_names(labels, MAX_LABELS_LISTED)}")
    return join_messages(t"; ", parts)


def format_subtitle(data: ReportData) -> list[Message]:
    """Return the lines directly below the headline of `data`, such as the likeliest cause."""
    if data.overall_context.comparison is None:
        return [t"there is no baseline, so only floors and ceilings were judged"]
    label = data.largest_drop_label
    if label is None:
        return format_causes(data)
    recall = data.compute_delta("recall", None, label)
    return [
        t"class {label} fell most, within its limits: {format_metric_name(data.class_metric)}"
        t" {format_decimal(recall.baseline)} -> {format_decimal(recall.candidate)}"
    ]


def _format_verdict_reason(data: ReportData) -> Message:
    if _has_deciding_notice(data, "perfect"):
        return t"the candidate gets every example right, as a copy of the truth would"
    if data.verdict == "pass":
        return _format_pass_reason(data)

    if data.verdict == "inconclusive":
        checks = format_count(data.status_counts["inconclusive"], "check")
        reason = t"no check fails, but there are too few {_get_unit_noun(data)} to prove {checks}"
    else:
        reason = _format_failure_reason(data)
        if (data.overall_deltas[data.main_metric].change or 0) > 0:
            reason += t", although {_format_main_metric(data)}"
    return join_messages(t"; ", [reason, *_format_exempt_lost_classes(data)])


def _has_deciding_notice(data: ReportData, limit_name: str) -> bool:
    """Return whether a notice named `limit_name` has the same status as the verdict."""
    return any(
        notice.limit_name == limit_name and notice.status == data.verdict for notice in data.notices
    )


def _get_unit_noun(data: ReportData) -> TrustedText:
    """Return the plural noun for the independent sampling units, such as "examples"."""
    return TrustedText(data.overall_context.candidate.counts.sampling_units.plural_noun)


def _format_pass_reason(data: ReportData) -> Message:
    parts = []
    if data.is_self_comparison:
        parts.append(t"nothing was compared: the new baseline is the candidate")
    if data.borderline_drop:
        parts.append(_format_borderline_drop(data, data.borderline_drop))
    parts += _format_exempt_lost_classes(data)
    if data.status_counts["waived"] and not _format_lost_classes(data, "waived"):
        parts.append(t"{format_count(data.status_counts['waived'], 'check')} waived")
    if not parts:
        if data.has_identical_predictions:
            return t"both models give the same answers"
        has_baseline = data.overall_context.comparison is not None
        parts.append(t"no class is lost" if has_baseline else t"no floor or ceiling fails")

    headline = join_messages(t"; ", [*parts, _format_main_metric(data)])
    warning_count = data.status_counts["warn"] - len(data.not_significant_checks)
    if warning_count:
        headline += t" ({format_count(warning_count, 'warning')})"
    return headline


def _format_failure_reason(data: ReportData) -> Message:
    """Return the lost classes or, if there are none, the most important failed check."""
    if lost_classes := _format_lost_classes(data, "fail"):
        return lost_classes
    finding = next(finding for finding in data.findings if finding.status == "fail")
    check = finding.checks[0]
    if finding.target is None:
        return _HEADLINES_BY_NOTICE.get(check.limit_name, t"this change loosens its own gate")

    subject = format_subject(check.slice, check.target)
    capability_failure = get_capability_failure(check)
    if check.metric == "test_set":
        reason = t"the edits to the test set could hide a drop in {subject}"
    elif capability_failure == "never found":
        reason = t"the new {subject} is never found"
    elif capability_failure:
        reason = t"{subject} is lost"
    elif check.metric == "support" and check.candidate == 0:
        reason = t"{subject} has no examples"
    elif check.target == OVERALL and check.slice is None:
        reason = t"{format_metric_name(check.metric)} breaks its limit"
    else:
        reason = t"{subject} breaks its limit on {format_metric_name(check.metric)}"
    other_failure_count = data.status_counts["fail"] - 1
    if other_failure_count:
        reason += t" (and {format_count(other_failure_count, 'more failed check')})"
    return reason


def _format_borderline_drop(data: ReportData, check: LimitResult) -> Message:
    """Return a clause about `check`, whose violation is nearly significant."""
    if check.delta_bounds:
        scope = t" in slice {format_slice(check.slice)}" if check.slice else t""
        change = format_delta_bounds(check.delta_bounds)
        return t"accuracy{scope} {change}, on too few examples to be sure"

    subject = format_subject(check.slice, check.target, has_class_prefix=False)
    if check.metric != data.class_metric:
        metric_name = format_metric_name(check.metric)
        is_overall = check.target == OVERALL and check.slice is None
        subject = t"{metric_name}" if is_overall else t"{subject} {metric_name}"
    baseline = check.baseline
    if baseline is None:
        baseline = data.compute_delta(check.metric, check.slice, check.target.label).baseline
    verb = t"fell" if (check.candidate or 0) < (baseline or 0) else t"rose"
    values = t"{format_decimal(baseline, 2)} -> {format_decimal(check.candidate, 2)}"
    units = t"runs" if data.overall_context.seed_variance else _get_unit_noun(data)
    return t"{subject} {verb} {values}, on too few {units} to be sure"


def _format_lost_classes(data: ReportData, status: Status) -> Message | None:
    """Return a clause on the lost classes with `status`, the largest loss first, or None."""

    def compute_true_positive_change(check: CapabilityResult) -> float:
        support = data.overall_context.candidate.get_support(check.target)
        return float(((check.candidate or 0) - (check.baseline or 0)) * support)

    checks = [
        check
        for check in data.lost_class_checks
        if check.status == status and check.exemption != "minority_of_runs"
    ]
    checks.sort(key=compute_true_positive_change)
    labels = [check.target.label or "" for check in checks]
    if not labels:
        return None
    if len(labels) == 1:
        return t"class {labels[0]} is lost"
    return t"classes {list_names(labels, MAX_LABELS_LISTED)} are lost"


def _format_exempt_lost_classes(data: ReportData) -> list[Message]:
    """Return a clause for each reason that lets a lost class pass, such as a waiver."""
    clauses = []
    for status, exemption in _EXEMPTION_BY_STATUS.items():
        if lost_classes := _format_lost_classes(data, status):
            clauses.append(t"{lost_classes}, but {exemption}")

    # Of the classes that are lost only within a slice, the first is mentioned.
    lost_targets = {check.target for check in data.lost_class_checks}
    for check in select_capability_results(data.checks):
        is_lost_in_slice = check.capability_failure and check.slice
        if is_lost_in_slice and check.status == "waived" and check.target not in lost_targets:
            clauses.append(t"{format_subject(check.slice, check.target)} is lost, but waived")
            break

    labels = [
        check.target.label or ""
        for check in data.lost_class_checks
        if check.exemption == "minority_of_runs"
    ]
    if labels:
        label_list = list_names(labels, MAX_LABELS_LISTED)
        clauses.append(t"some runs lose {label_list}, but not the median run")
    return clauses


def _format_main_metric(data: ReportData) -> Message:
    """Return a clause such as "accuracy rose from 90.1% to 91.4%".

    On an unlabelled test set, it gives the change in accuracy if that is known exactly, and
    otherwise the agreement.
    """
    if data.policy.is_unlabelled:
        bounds = data.accuracy_delta_bounds
        if bounds is not None and bounds[0] == bounds[1]:
            return t"accuracy {format_delta_bounds(bounds)}"
        agreement = data.overall_context.candidate.compute_value(AGREEMENT) or 0
        return t"{format_percent(agreement)} of the answers are the same"

    name = format_metric_name(data.main_metric)
    baseline, candidate, change = data.overall_deltas[data.main_metric]
    if baseline is None or candidate is None or not change:
        return t"{name} is {format_percent(candidate or 0)}"
    # A percentage has two decimal places fewer than the proportion.
    digits = count_distinguishing_digits(baseline, candidate) - 2
    verb = t"rose" if change > 0 else t"fell"
    before, after = format_percent(baseline, digits), format_percent(candidate, digits)
    return t"{name} {verb} from {before} to {after}"
