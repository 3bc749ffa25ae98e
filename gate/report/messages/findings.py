"""Describe the checks, the examples and the threshold recommendation of a finding.

A finding holds the checks of one class, confusion or slice that need attention. `error_counts`
describes the counts behind it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gate.metrics.definitions import OVERALL, Target
from gate.report.data import ReportData
from gate.report.diagnostics.model import Diagnosis, ErrorExample, ThresholdRecommendation
from gate.report.finding import Finding
from gate.report.messages.checks import format_check_statement
from gate.report.messages.numbers import format_count, format_decimal
from gate.report.messages.subjects import (
    MAX_LABELS_LISTED,
    format_label_counts,
    format_location,
    get_terms,
)
from gate.report.messages.template import (
    Message,
    TrustedText,
    join_messages,
    list_items,
    list_names,
)
from gate.report.messages.values import format_check_values, format_metric_name
from gate.rules.results import (
    CheckResult,
    LimitResult,
    Notice,
    Status,
    get_capability_failure,
    select_limit_results,
)
from gate.text import MAX_EXAMPLES_SHOWN

_MAX_EXAMPLES_WITH_CELLS = 3
"""The number of examples of a finding for which the columns of `--show` are printed."""


class FindingLine(NamedTuple):
    """One line about one or more checks of a finding."""

    status: Status | None
    """None if the line continues the previous one."""
    text: Message
    location: Message | None
    """The file and lines of the policy that define the checks."""


# The checks


def iter_finding_lines(
    data: ReportData, finding: Finding, *, is_short: bool = False
) -> Iterator[FindingLine]:
    """Yield the lines that describe the checks of `finding`.

    Checks with the same outcome restate one fact, so only the first is described in full and the
    others are listed after "also". If `is_short` is true, failed limits without a waiver share one
    abbreviated line.
    """
    for checks in _group_by_outcome(finding.checks):
        limit_results = select_limit_results(checks)
        if not limit_results:
            check = checks[0]
            yield FindingLine(
                check.status, format_check_statement(data, check), format_location(check)
            )
            continue

        first_check, *other_checks = limit_results
        includes_lost_class = len(limit_results) < len(checks)
        prefix = t"lost; " if includes_lost_class else t""
        status = first_check.status
        location = format_location(first_check)
        if is_short and status == "fail" and not first_check.waiver:
            text = prefix + _format_abbreviated_check(first_check)
            if other_checks:
                text += t" and {format_count(len(other_checks), 'more limit')}"
            yield FindingLine(status, text, location)
            continue
        yield FindingLine(status, prefix + format_check_statement(data, first_check), location)
        if other_checks:
            yield _build_continuation_line(first_check, other_checks)


def _group_by_outcome(checks: Sequence[CheckResult]) -> list[list[CheckResult]]:
    """Group the limits, and a class lost to false negatives, by outcome. Others stay single."""
    groups: defaultdict[object, list[CheckResult]] = defaultdict(list)
    for index, check in enumerate(checks):
        key: object = index
        if not isinstance(check, Notice) and (
            isinstance(check, LimitResult)
            or (check.capability_failure == "missed" and check.is_violated)
        ):
            key = (check.status, check.is_violated, check.waiver)
        groups[key].append(check)
    return list(groups.values())


def _build_continuation_line(
    first_check: LimitResult, other_checks: Sequence[LimitResult]
) -> FindingLine:
    """Return the line that lists `other_checks` after the line of `first_check`."""
    line_numbers = dict.fromkeys(
        str(check.location.line) for check in other_checks if check.location and check.location.line
    )
    file_name = first_check.location.file if first_check.location else ""
    location = f"{file_name}:{','.join(line_numbers)}"
    text = t"also " + join_messages(t", ", map(_format_abbreviated_check, other_checks))
    return FindingLine(None, text, t"{location}" if line_numbers else None)


def _format_abbreviated_check(check: LimitResult) -> Message:
    """Return `check` in the form "recall 0.151 (min 0.5)"."""
    limit = t"{TrustedText(check.limit_name)} {float(check.limit.threshold):.12g}"
    values = format_check_values(check, includes_baseline=check.limit.is_delta)
    return t"{format_metric_name(check.metric)} {values} ({limit})"


# The examples


def format_example_ids(data: ReportData, finding: Finding) -> Message | None:
    """Return the ids of the first examples to inspect for `finding`, or None if it has none."""
    target = finding.target
    if target is None:
        return None
    flip_adjective = get_terms(data.policy).flip_adjective
    if finding.slice and target == OVERALL:
        ids = data.diagnostics.negative_flip_ids_by_slice.get(finding.slice, [])
        return t"{flip_adjective} ids: {list_names(ids)}" if ids else None
    if target.prediction is not None:
        ids = [example.id for example in select_examples(data, finding)]
        return t"new ids: {list_names(ids)}" if ids else None

    if finding.slice or target.label is None or not finding.involves_false_negatives:
        return None
    ids = data.diagnostics.negative_flip_ids_by_label.get(target.label, [])
    if not ids:
        return None
    flip_count = data.class_flips[target.label].negative_flips
    return t"{flip_adjective} ids: {list_items(ids, flip_count)}"


def select_examples(data: ReportData, finding: Finding) -> list[ErrorExample]:
    """Return the sampled errors behind `finding`, the most relevant first.

    Only a class or a confusion in the whole test set has any.
    """
    target = finding.target
    if finding.slice or target is None or target.label is None:
        return []
    examples_by_prediction = data.grouped_examples.get(target.label, {})
    if target.prediction is not None:
        return examples_by_prediction.get(target.prediction, [])[:MAX_EXAMPLES_SHOWN]

    false_negatives = []
    if finding.involves_false_negatives:
        for examples in examples_by_prediction.values():
            false_negatives += [example for example in examples if example.is_negative_flip]
    false_positives = []
    if finding.involves_false_positives:
        for matrix_row in data.grouped_examples.values():
            false_positives += matrix_row.get(target.label, [])

    check = finding.checks[0]
    has_excess_false_positives = get_capability_failure(check) == "excess_false_positives"
    if has_excess_false_positives or check.metric in ("precision", "specificity"):
        return [*false_positives, *false_negatives]
    return [*false_negatives, *false_positives]


def format_shown_cells(data: ReportData, finding: Finding) -> list[Message]:
    """Return a line with the columns of `--show` for each of a few examples of `finding`."""
    examples = select_examples(data, finding)[:_MAX_EXAMPLES_WITH_CELLS]
    return [_format_example(example) for example in examples if example.shown_cells]


def _format_example(example: ErrorExample) -> Message:
    if example.error_kind:
        return t"{example.id}, {TrustedText(example.error_kind)}: {example.span_description}"
    cells = join_messages(t"; ", (t"{name} {cell}" for name, cell in example.shown_cells.items()))
    return t"{example.id}, now {example.candidate_prediction}: {cells}"


# The threshold recommendation


def format_recommendation(data: ReportData, finding: Finding) -> list[Message]:
    """Return two lines for the class of `finding`: a diagnosis, and the recommended threshold.

    Return no lines if there is no recommendation.
    """
    label = finding.target.label if finding.target and not finding.slice else None
    recommendation = data.diagnostics.threshold_recommendations.get(label or "")
    if recommendation is None or finding.target != Target(label):
        return []

    values = t"{format_decimal(recommendation.candidate_average_precision)}"
    if recommendation.baseline_average_precision is not None:
        values = t"{format_decimal(recommendation.baseline_average_precision)} -> {values}"
    if recommendation.offset is not None:
        adjustment = t"adding {recommendation.offset} to its log-score"
    else:
        adjustment = t"a threshold of {recommendation.threshold}"
    effect = t"finds {recommendation.true_positives:,}"
    if data.overall_context.comparison:
        effect += t" again"
    return [
        _format_diagnosis(recommendation.diagnosis, t"average precision {values}"),
        t"{adjustment} {effect}, and {_format_recommendation_cost(data, recommendation)}",
    ]


def _format_diagnosis(diagnosis: Diagnosis, evidence: Message) -> Message:
    match diagnosis:
        case "decision_moved":
            return t"the model still ranks it well ({evidence}): only the decision moved"
        case "weakened":
            return t"moving the decision helps only in part ({evidence})"
        case "not_known":
            return t"the model no longer knows it ({evidence}): look at its training data"


def _format_recommendation_cost(
    data: ReportData, recommendation: ThresholdRecommendation
) -> Message:
    losses = recommendation.true_positives_lost_by_label
    if losses:
        labels = format_label_counts(losses, MAX_LABELS_LISTED)
        if len(losses) == 1:
            labels = t"class {labels}"
        return t"takes {format_count(sum(losses.values()), 'correct example')} from {labels}"
    if data.has_confusion_matrix:
        return t"takes no correct example from another class"
    return t"leaves {format_count(recommendation.false_positives, 'false positive')}"
