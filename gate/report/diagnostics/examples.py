"""Sample and count the errors that the candidate makes and the baseline does not.

The queries read the frame of `Task.select_new_errors`. It has a row for each error, with the true
label in "label", the predicted label in "predicted_label", the label or span concerned in "name",
and in "is_negative_flip" whether the baseline was correct.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from typing import Any

lazy import narwhals as nw

from gate.comparison.model import PairedRuns
from gate.dataframe import col, operations
from gate.dataframe.operations import Frame
from gate.io.runs import PredictionTable
from gate.policy.model import Policy
from gate.report.diagnostics.flips import SAMPLE_ROW_COUNT
from gate.report.diagnostics.model import ErrorExample
from gate.tasks.base import (
    SpanError,
    Task,
    build_correctness_predicates,
    build_prediction_changed_predicate,
)
from gate.tasks.set_cells import ITEM_SEPARATOR
from gate.tasks.vocabulary import Vocabulary
from gate.text import MAX_EXAMPLES_SHOWN

_MAX_ERRORS_PER_QUERY = 4000

type _ErrorRow = dict[str, Any]


def sample_new_errors(
    paired: PairedRuns,
    policy: Policy,
    failing_labels: Collection[str],
    shown_columns: Sequence[str],
) -> list[ErrorExample]:
    """Return the first few new errors in each cell of the confusion matrix.

    Args:
        paired: The rows of both models.
        policy: The policy, which gives the task and the labels.
        failing_labels: Errors that involve these classes are sampled from all rows, and are listed
            first. Other errors are sampled from the first `SAMPLE_ROW_COUNT` rows.
        shown_columns: The input columns whose values each example includes.

    Raises:
        GateError: One of `shown_columns` does not exist.
    """
    run = paired.candidate
    task = policy.task
    error_rows = _collect_error_rows(paired, policy, failing_labels)
    cells_by_column = {name: _fetch_column(run, name, error_rows) for name in shown_columns}
    has_token_offsets = _has_token_offsets(run)
    example_ids = run.fetch_ids([row[run.id_row_column] for row in error_rows])

    serialize_label = cache(partial(task.serialize_label, vocabulary=policy.vocabulary))
    serialize_prediction = cache(partial(task.serialize_prediction, vocabulary=policy.vocabulary))
    classify_new_errors = cache(partial(_classify_new_errors, task))
    examples = []
    for index, (example_id, row) in enumerate(zip(example_ids, error_rows, strict=True)):
        truth, baseline_prediction, candidate_prediction = (row[name] for name in col.JOINT_COLUMNS)
        example = ErrorExample(
            id=example_id,
            true_label=row["label"],
            predicted_label=row["predicted_label"],
            is_negative_flip=row["is_negative_flip"],
            ground_truth=serialize_label(truth),
            baseline_prediction=serialize_prediction(baseline_prediction),
            candidate_prediction=serialize_prediction(candidate_prediction),
            shown_cells={name: cells[index] for name, cells in cells_by_column.items()},
        )
        span_errors = classify_new_errors(truth, baseline_prediction, candidate_prediction)
        if span_error := span_errors.get(row["name"]):
            # The longest shown value is taken to be the text that the offsets refer to.
            text = max(example.shown_cells.values(), key=len, default="")
            description = _describe_span(
                span_error, text, policy.vocabulary, has_token_offsets=has_token_offsets
            )
            example = example._replace(error_kind=span_error.kind, span_description=description)
        elif task.error_kinds:
            continue  # This predicted span is reported with the true span that it replaces.
        examples.append(example)
    return examples


def _collect_error_rows(
    paired: PairedRuns, policy: Policy, failing_labels: Collection[str]
) -> list[_ErrorRow]:
    """Return the sampled errors that involve `failing_labels`, followed by the other ones."""
    columns = [
        *paired.candidate.row_columns,
        "name",
        "label",
        "predicted_label",
        "is_negative_flip",
        *col.JOINT_COLUMNS,
    ]

    def collect_first_errors(frame: Frame, predicate: nw.Expr) -> list[_ErrorRow]:
        rank_in_cell = (
            nw.col(col.ROW)
            .cum_count()
            .over("label", "predicted_label", "is_negative_flip", order_by=[col.ROW, "name"])
        )
        errors = (
            policy.task.select_new_errors(frame, list(policy.vocabulary.labels))
            .filter(predicate)
            .with_columns(rank_in_cell=rank_in_cell)
            .filter(nw.col("rank_in_cell") <= MAX_EXAMPLES_SHOWN)
            .sort("rank_in_cell", col.ROW, "label", "predicted_label")
            .head(_MAX_ERRORS_PER_QUERY)
        )
        rows = operations.collect_rows(errors.select(columns))
        return [dict(zip(columns, row, strict=True)) for row in rows]

    # The separator matches no label. It keeps the list from being empty.
    labels = [*failing_labels, ITEM_SEPARATOR]
    is_failing = nw.col("label").is_in(labels) | nw.col("predicted_label").is_in(labels)
    first_rows = paired.frame.filter(nw.col(col.ROW) < SAMPLE_ROW_COUNT)
    other_errors = collect_first_errors(first_rows, ~is_failing)
    failing_errors = collect_first_errors(paired.frame, is_failing) if failing_labels else []
    return [*failing_errors, *other_errors]


def _fetch_column(
    run: PredictionTable, column_name: str, error_rows: Sequence[_ErrorRow]
) -> Sequence[str]:
    """Return `column_name` for each of `error_rows`, from `run` or its ground-truth table."""
    source, column_index = run.locate_column(column_name)
    row_column = col.ROW if source is run else "ground_truth_row"
    (cells,) = source.table.fetch_cells([row[row_column] for row in error_rows], [column_index])
    return cells


def _classify_new_errors(
    task: Task, truth: str, baseline_prediction: str, candidate_prediction: str
) -> Mapping[str, SpanError]:
    """Return the candidate's span errors in one row, each under the span that changed.

    That is the true span, unless the baseline missed it too. It is then the predicted span.
    """
    baseline_errors = task.classify_errors(truth, baseline_prediction)
    errors_by_span = {}
    for span, error in task.classify_errors(truth, candidate_prediction).items():
        if error.predicted_span and span in baseline_errors:
            errors_by_span[error.predicted_span.item] = error
        else:
            errors_by_span[span] = error
    return errors_by_span


def _has_token_offsets(run: PredictionTable) -> bool:
    """Return whether the spans of `run` come from tags, whose offsets count tokens."""
    tag_columns = [name for name in run.frame.collect_schema() if name.endswith("_tags")]
    return any(
        operations.count_rows(run.frame.filter(~nw.col(name).is_null()).head(1))
        for name in tag_columns
    )


def _describe_span(
    span: SpanError, text: str, vocabulary: Vocabulary, *, has_token_offsets: bool
) -> str:
    """Return the label of `span` with its part of `text`, or with its offsets if that is empty."""
    label = vocabulary.format_label(span.label)
    if has_token_offsets:
        span_text = " ".join(text.split()[span.start : span.end])
    else:
        span_text = text[span.start : span.end]
    if span_text:
        description = f'{label} "{span_text}"'
    else:
        description = f"{label} at {span.start} to {span.end}"
    if span.predicted_span is None:
        return description
    prediction = _describe_span(
        span.predicted_span, text, vocabulary, has_token_offsets=has_token_offsets
    )
    return f"{description}, given as {prediction}"


def count_new_errors(paired: PairedRuns, task: Task) -> Counter[tuple[str, str]]:
    """Count the span errors in `paired` that only the candidate makes, by (label, kind of error).

    An error also counts if the baseline makes another kind of error on the same span. The result
    is empty if `task` does not distinguish kinds of error.
    """
    counts: Counter[tuple[str, str]] = Counter()
    if not task.error_kinds:
        return counts
    _, is_candidate_correct = build_correctness_predicates()
    changed_rows = paired.frame.filter(build_prediction_changed_predicate(), ~is_candidate_correct)
    row_counts = operations.count_rows_by(changed_rows, *col.JOINT_COLUMNS)
    for (truth, baseline_prediction, candidate_prediction), row_count in row_counts.items():
        baseline_errors: Mapping[str, SpanError] = {}
        if baseline_prediction != truth:
            baseline_errors = task.classify_errors(truth, baseline_prediction)
        for span, error in task.classify_errors(truth, candidate_prediction).items():
            if span not in baseline_errors or baseline_errors[span].kind != error.kind:
                counts[error.label, error.kind] += row_count
    return counts
