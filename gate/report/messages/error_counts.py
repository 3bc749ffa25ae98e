"""Describe the counts behind a finding: its true positives, and the classes in its errors."""

from collections.abc import Mapping

from gate.metrics.counts import Slice
from gate.metrics.model_metrics import ModelMetrics
from gate.report.data import ReportData
from gate.report.finding import Finding
from gate.report.messages.numbers import format_count, format_range
from gate.report.messages.subjects import MAX_LABELS_LISTED, format_label_counts
from gate.report.messages.template import Message, TrustedText, join_messages
from gate.rules.context import SliceContext


def format_finding_details(
    data: ReportData, finding: Finding, *, is_short: bool = False
) -> Message | None:
    """Return the counts behind `finding`, with the classes involved in its errors.

    If `is_short` is true, only one kind of error and one class are named. Return None for notices
    and, if the test set is labelled, for confusions and edits to the test set.
    """
    if finding.target is None:
        return None
    candidate = data.contexts[finding.slice].candidate
    label = finding.target.label
    max_count = 1 if is_short else MAX_LABELS_LISTED
    has_examples = label is not None and candidate.get_class_counts(label).support
    if label is not None and has_examples and data.policy.is_unlabelled:
        return _format_changed_predictions(data, finding.slice, label, max_count)
    if finding.target.prediction is not None or finding.checks[0].metric == "test_set":
        return None
    if label is None:
        return t"{format_count(candidate.example_count, 'example')}"
    return _format_errors(data, finding, label, max_count) if has_examples else t"no examples"


def format_true_positives(context: SliceContext, label: str) -> TrustedText:
    """Return "<true positives> of <support>" for each model that has examples of `label`."""

    def format_counts(model: ModelMetrics) -> str:
        true_positives = format_range([run.get_class_counts(label).tp for run in model.runs])
        return f"{true_positives} of {model.get_class_counts(label).support:,}"

    comparison = context.comparison
    if comparison and comparison.baseline.get_class_counts(label).support:
        baseline, candidate = comparison.baseline, comparison.candidate
        return TrustedText(f"{format_counts(baseline)} -> {format_counts(candidate)}")
    return TrustedText(format_counts(context.candidate))


def format_kept_predictions(context: SliceContext, label: str) -> Message:
    """Return how many of the baseline's predictions of `label` the candidate repeats."""
    counts = context.candidate.get_class_counts(label)
    return t"keeps {counts.tp:,} of the baseline's {format_count(counts.support, 'answer')}"


def format_error_kinds(counts_by_kind: Mapping[str, int]) -> Message:
    """Return the span errors in `counts_by_kind`, as in "12 missed, 3 spurious"."""
    items = (t"{count:,} {TrustedText(kind)}" for kind, count in counts_by_kind.items())
    return join_messages(t", ", items)


def _format_errors(data: ReportData, finding: Finding, label: str, max_count: int) -> Message:
    """Return the true positives of `label`, and up to `max_count` kinds of error and classes."""
    context = data.contexts[finding.slice]
    summary = t"found {format_true_positives(context, label)}"
    if context.seed_variance:
        # The breakdown of the errors is known only for the first pair of runs.
        if finding.involves_false_positives:
            summary += t"; {_format_false_positive_ranges(context, label)}"
        return summary
    if context.comparison:
        counts = context.candidate.get_class_counts(label)
        shared_support = context.comparison.candidate.get_class_counts(label).support
        if 0 < shared_support < counts.support:
            summary += t" on the old examples, and {counts.tp:,} of {counts.support:,} on all"

    breakdowns = []
    if finding.involves_false_negatives:
        breakdowns.append(_format_false_negatives(data, finding.slice, label, max_count))
    if finding.involves_false_positives:
        breakdowns.append(_format_false_positives(data, finding.slice, label, max_count))
    known_breakdowns = [breakdown for breakdown in breakdowns if breakdown]
    return join_messages(t"; ", [summary, *known_breakdowns[:max_count]])


def _format_false_positive_ranges(context: SliceContext, label: str) -> Message:
    """Return each model's range over its runs of the false positives of `label`."""
    models = [context.candidate]
    if context.comparison:
        models = [context.comparison.baseline, context.comparison.candidate]
    ranges = (
        format_range([run.get_class_counts(label).fp for run in model.runs]) for model in models
    )
    return t"false positives " + join_messages(t" -> ", ranges)


def _format_false_negatives(
    data: ReportData, data_slice: Slice | None, label: str, max_labels: int
) -> Message | None:
    """Return what the new false negatives of `label` are predicted as, or None if unknown."""
    context = data.contexts[data_slice]
    counts = data.errors.count_false_negatives_by_prediction(data_slice, label)
    if not counts:
        counts_by_kind = None if data_slice else data.count_new_errors_by_kind(label)
        return format_error_kinds(counts_by_kind) if counts_by_kind else None

    total = sum(counts.values())
    predictions = format_label_counts(counts, max_labels)
    support = context.candidate.get_class_counts(label).support
    top_prediction = next(iter(counts))
    if total > 1 and context.candidate.matrix.get((label, top_prediction)) == support:
        verb = t"now go" if context.comparison else t"go"
        return t"all {support:,} {verb} to {predictions}"
    if data.is_paired:
        return t"{total:,} broke and went to {predictions}"
    verb = t"more went" if context.comparison else t"went"
    return t"{total:,} {verb} to {predictions}"


def _format_false_positives(
    data: ReportData, data_slice: Slice | None, label: str, max_labels: int
) -> Message | None:
    """Return the false positives of `label` with their true classes, or None unless they rose."""
    context = data.contexts[data_slice]
    if context.comparison:
        baseline_count = context.comparison.baseline.get_class_counts(label).fp
        candidate_count = context.comparison.candidate.get_class_counts(label).fp
        summary = t"false positives {baseline_count:,} -> {candidate_count:,}"
        connector = t"the new ones from"
    else:
        baseline_count = 0
        candidate_count = context.candidate.get_class_counts(label).fp
        summary = t"{format_count(candidate_count, 'false positive')}"
        connector = t"from"
    if candidate_count <= baseline_count:
        return None
    counts = data.errors.count_false_positives_by_true_label(data_slice, label)
    if not counts:
        return summary
    return t"{summary}, {connector} {format_label_counts(counts, max_labels)}"


def _format_changed_predictions(
    data: ReportData, data_slice: Slice | None, label: str, max_count: int
) -> Message:
    """Return the predictions that `label` keeps, gains and loses on an unlabelled test set."""
    context = data.contexts[data_slice]
    counts = context.candidate.get_class_counts(label)
    breakdowns = []
    if counts.fp > counts.fn:
        gains = data.errors.count_false_positives_by_true_label(data_slice, label)
        sources = t" from {format_label_counts(gains, max_count)}" if gains else t""
        breakdowns.append(t"gains {counts.fp:,}{sources}")
    if losses := data.errors.count_false_negatives_by_prediction(data_slice, label):
        breakdowns.append(t"{counts.fn:,} went to {format_label_counts(losses, max_count)}")
    return join_messages(t"; ", [format_kept_predictions(context, label), *breakdowns[:max_count]])
