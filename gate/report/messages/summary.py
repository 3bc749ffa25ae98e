"""Describe the totals of a report, the notes below them, and its skipped checks."""

from collections import defaultdict
from fractions import Fraction

from gate.report.data import ReportData
from gate.report.messages.checks import format_skip_reason
from gate.report.messages.numbers import format_count, format_decimal, format_percent
from gate.report.messages.subjects import format_subject
from gate.report.messages.template import (
    Message,
    TrustedText,
    join_messages,
    list_items,
    render_plain_text,
)
from gate.report.messages.values import format_check_values, format_delta_bounds, format_metric_name
from gate.rules.results import CheckResult, Status

_MAX_NOT_SIGNIFICANT_LISTED = 2
"""The number of violations that are named in the note on those that are not significant."""

_PAST_TENSE_BY_STATUS: dict[Status, str] = {"fail": "failed", "warn": "warned", "pass": "passed"}


def format_totals(data: ReportData) -> Message:
    """Return the number of checks in `data`, in total and by status."""
    counts = (
        t"{count:,} {TrustedText(_PAST_TENSE_BY_STATUS.get(status, status))}"
        for status, count in data.status_counts.items()
        if count
    )
    return t"{format_count(len(data.checks), 'check')}: " + join_messages(t", ", counts)


def format_notes(data: ReportData) -> list[Message]:
    """Return the lines below the totals: what changed, what is uncertain, and what to do."""
    notes = [*_format_changes(data), *_format_uncertainty(data)]
    if data.policy.is_unlabelled:
        next_step = _format_labelling_step(data)
    else:
        next_step = _format_next_step(data)
    return [*notes, next_step] if next_step else notes


def format_skipped_checks(data: ReportData) -> list[Message]:
    """Return a line for each reason why checks in `data` were skipped."""
    checks_by_reason: defaultdict[str, list[CheckResult]] = defaultdict(list)
    for check in data.checks:
        if check.status == "skipped":
            checks_by_reason[
                render_plain_text(data.policy, format_skip_reason(data, check))
            ].append(check)
    lines = []
    for checks in checks_by_reason.values():
        reason = format_skip_reason(data, checks[0])
        keys = dict.fromkeys((check.slice, check.target) for check in checks)
        subjects = list_items((format_subject(*key) for key in keys), len(keys))
        lines.append(t"{format_count(len(checks), 'check')} skipped as {reason}: {subjects}")
    return lines


def _format_changes(data: ReportData) -> list[Message]:
    """Return the number of changed predictions if the rows are paired, and the change in scores."""
    lines = []
    comparison = data.overall_context.comparison
    changed_count = data.changed_prediction_count
    if comparison is not None and changed_count is not None:
        example_count = comparison.candidate.example_count
        line = t"{changed_count:,} of {format_count(example_count, 'answer')} changed"
        if changed_count:
            line += t" ({format_percent(Fraction(changed_count, example_count))})"
            if data.accuracy_delta_bounds:
                line += t", so accuracy {format_delta_bounds(data.accuracy_delta_bounds)}"
        lines.append(line)
    if data.diagnostics.score_difference:
        max_difference, mean_difference = data.diagnostics.score_difference
        lines.append(
            t"a score changed by {max_difference:.3g} at most,"
            t" and by {mean_difference:.3g} on average"
        )
    return lines


def _format_uncertainty(data: ReportData) -> list[Message]:
    """Return the violations that are not significant, and the minimum detectable effect."""
    lines = []
    if checks := data.not_significant_checks:
        descriptions = (
            t"{format_subject(check.slice, check.target)}"
            t" {format_metric_name(check.metric)} {format_check_values(check)}"
            for check in checks
        )
        drops = list_items(descriptions, len(checks), _MAX_NOT_SIGNIFICANT_LISTED)
        lines.append(t"{format_count(len(checks), 'unconfirmed drop')} over the limit: {drops}")
    if effect := data.minimum_detectable_effect:
        lines.append(
            t"in a typical class ({format_count(effect.support, 'example')}), this test set"
            t" could have missed a drop in {format_metric_name(data.class_metric)}"
            t" of up to {format_decimal(effect.recall_drop)}"
        )
    return lines


def _format_next_step(data: ReportData) -> Message | None:
    """Return a line that suggests what to do next, or None if there is no suggestion."""
    if data.may_be_seed_variance:
        return t"this is one run: if training is random, more runs would rule out an unlucky seed"
    diagnostics = data.diagnostics
    command = diagnostics.accept_command
    if diagnostics.input_metadata["candidate"].format != "table" or not command:
        return None
    if data.verdict == "pass" and any(diagnostics.test_set_diff):
        return t"to store the edited test set as the baseline: {command}"
    if data.is_clearly_better:
        return t"the candidate is clearly better; to make it the baseline: {command}"
    return None


def _format_labelling_step(data: ReportData) -> Message | None:
    """Return how to label the changed rows, or None if the verdict does not depend on them."""
    if not data.count_rows_to_label():
        return None
    # The options are interpolated like user text, so that Markdown shows them as code.
    flips_option, truth_option = "--flips label.csv", "--truth label.csv"
    return t"write those rows with {flips_option}, fill in their truth, and give {truth_option}"
