"""Describe the likeliest cause of a regression, which tells the reader where to look first."""

from gate.report.data import ReportData
from gate.report.diagnostics.causes import Cause
from gate.report.messages.error_counts import format_error_kinds
from gate.report.messages.subjects import format_slice
from gate.report.messages.template import Message
lazy from gate.report.messages.discovered_slices import format_discovered_slice

_MIN_ERRORS_FOR_HINT = 10
"""A kind of span error gets a hint only if it occurs at least this often."""

_HINTS_BY_ERROR_KIND = {
    "missed": t"look at what the model is given, such as its case and its length",
    "wrong type": t"look at the map from ids to labels",
    "wrong boundary": t"look at the tokenizer, and at how its pieces are joined",
    "spurious": t"look at the threshold, and at how pieces of words are joined",
}


def format_causes(data: ReportData) -> list[Message]:
    """Return a line for the cause in `data`, and one for the new span errors, if there are any."""
    lines = [format_cause(data, data.cause)] if data.cause else []
    if data.policy.is_unlabelled or data.verdict != "fail":
        return lines
    has_regressed = (data.overall_deltas[data.main_metric].change or 0) < 0
    error_counts = data.count_new_errors_by_kind() if has_regressed else None
    if not error_counts:
        return lines

    error_line = t"the new errors are {format_error_kinds(error_counts)}"
    top_kind, top_count = next(iter(error_counts.items()))
    is_majority = 2 * top_count > sum(error_counts.values())
    if top_count < _MIN_ERRORS_FOR_HINT or not is_majority:
        return [*lines, error_line]
    line_with_hint = t"{error_line}: {_HINTS_BY_ERROR_KIND[top_kind]}"
    if top_kind != "missed":
        return [line_with_hint, *lines]
    if data.cause and data.cause.kind == "class":
        # Misses in one class point to its training data, and the hint is about the inputs.
        return [*lines, error_line]
    return [*lines, line_with_hint]


def format_cause(data: ReportData, cause: Cause) -> Message:
    """Return a sentence that describes `cause`, in the terms that suit the test set of `data`."""
    is_unlabelled = data.policy.is_unlabelled
    if cause.discovered_slice:
        return format_discovered_slice(cause.discovered_slice, data.policy)
    if cause.slice:
        proportion = cause.observed_count / cause.reference_count
        total = t"the changed answers" if is_unlabelled else t"the loss"
        return (
            t"slice {format_slice(cause.slice)} holds {proportion:.0%} of {total}:"
            t" look at its inputs"
        )
    if cause.kind == "swap":
        first_label, second_label = cause.labels
        return (
            t"classes {first_label} and {second_label} look swapped: check the order of the labels"
        )
    if cause.kind == "class":
        return (
            _format_unlabelled_class_cause(cause) if is_unlabelled else _format_class_cause(cause)
        )

    count = t"{cause.observed_count:,.0f} of {cause.reference_count:,.0f}"
    if is_unlabelled:
        return t"{count} classes lost answers, which points at the inputs or the whole model"
    return (
        t"{count} classes fell, which points at the inputs or the whole model,"
        t" not at one class's training"
    )


def _format_class_cause(cause: Cause) -> Message:
    if cause.gains_false_positives:
        change = t"gained {cause.observed_count:,.0f} false positives"
    else:
        change = t"lost {cause.observed_count:,.0f} right answers"
    if cause.reference_count >= 1:
        runner_up = t"no other more than {cause.reference_count:,.0f}"
    else:
        runner_up = t"no other class did"
    return t"class {cause.labels[0]} {change}, and {runner_up}"


def _format_unlabelled_class_cause(cause: Cause) -> Message:
    verb = t"gained" if cause.gains_false_positives else t"lost"
    return (
        t"class {cause.labels[0]} {verb} {cause.observed_count:,.0f} answers,"
        t" far more than any other"
    )
