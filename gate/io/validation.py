"""Parse and validate each input by itself: its labels, counts, slice values and ids.

There are two passes, because the vocabulary and the spelling of slice values can depend on all the
inputs. `parse_table` reads a table and collects its distinct values. `validate_input` then
normalizes the cells and returns a run.

A row is ignored if the policy's `ignore` lists its true label. It needs no id, group or weight.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.conversion import parse_count, reject_ambiguous_thousands
from gate.dataframe.operations import Frame, Table, VectorColumns, format_row_location
from gate.errors import AmbiguousInputError, GateError
from gate.io.baseline.snapshot_file import RawSnapshot
from gate.io.columns.indicators import IndicatorColumns
from gate.io.columns.roles import SCORE_LABELS_ROLE, ColumnRoles
from gate.io.columns.scores import ScoreColumns
from gate.io.groups_and_weights import parse_weights, reject_empty_groups
from gate.io.input_spec import InputSpec
from gate.io.matrix.model import RawMatrix
from gate.io.runs import AggregatedRun, PredictionTable, Run
from gate.metrics.counts import ModelCounts
from gate.tasks.base import LabelColumn, NormalizedColumn, ParsedColumn, Task
from gate.tasks.registry import GRADED
from gate.tasks.vocabulary import IGNORED, Vocabulary
from gate.text import MAX_EXAMPLES_SHOWN, format_count, format_list, quote_value
lazy from gate.dataframe.number_columns import guess_number_format
lazy from gate.io.baseline.snapshot import SliceValueMappings, resolve_snapshot
lazy from gate.io.columns.indicator_values import decode_indicator_column, list_indicator_labels
lazy from gate.io.slice_values import normalize_slice_numbers

MAX_SLICE_VALUES = 10_000
"""The maximum number of distinct values in a slice column that is not cut into ranges."""


class ParsedTable(NamedTuple):
    """A table whose columns have been read, but not yet normalized."""

    table: Table
    columns: ColumnRoles
    frame: Frame
    distinct_values: Mapping[str, Sequence[str]]
    """The raw values of the truth, the prediction, the count and each slice column, by role.

    For label sets and spans, these are the individual labels. The numbers of a slice column that is
    cut into ranges are normalized, as they are in `frame`.
    """
    label_columns: Mapping[str, ParsedColumn]
    """The task's result of parsing the truth and the prediction, by role."""


type ParsedInput = ParsedTable | RawMatrix | RawSnapshot


def parse_table(
    table: Table, columns: ColumnRoles, spec: InputSpec, frame: Frame | None, *, hash_ids: bool
) -> ParsedTable:
    """Read the columns of `table` that have a role, and collect their distinct values.

    Args:
        table: The table to read.
        columns: The roles of its columns.
        spec: The input that it belongs to.
        frame: Those columns if they have been read already, or else None.
        hash_ids: Whether to replace each id with its hash.

    Raises:
        GateError: If the table has no rows, the task cannot parse its labels, or a slice column has
            too many values, or is cut into ranges and has a mixed or ambiguous number format.
    """
    if frame is None:
        vector_columns = get_vector_columns(columns)
        frame = table.read_columns(
            columns.indices, hash_ids=hash_ids, vector_columns=vector_columns
        )
    row_count = operations.count_rows(frame)
    if not row_count:
        hint = "check the step that writes it"
        raise GateError("there is a header but no rows", table.name, hint)
    if spec.is_unlabelled and col.TRUTH in columns.indices:
        frame = _filter_labelled_rows(table.name, frame)

    distinct_values = {
        role: list_indicator_labels(indicators, table.head)
        for role, indicators in columns.indicators.items()
    }
    label_columns: dict[str, ParsedColumn] = {}
    for role in (col.TRUTH, col.PREDICTION):
        if role in columns.indices:
            column = LabelColumn(table.name, frame, role, spec.config.pass_mark)
            parsed_column = spec.task.parse_column(column, spec.config.separator, spec.vocabulary)
            label_columns[role] = parsed_column
            distinct_values[role] = parsed_column.raw_labels
            frame = parsed_column.frame
    if col.COUNT in columns.indices:
        distinct_values[col.COUNT] = operations.collect_distinct_values(frame, col.COUNT, row_count)
    distinct_values |= _collect_slice_values(table.name, frame, columns, spec, row_count)
    for role, name in columns.slices.items():
        if name in spec.slice_config.cuts and role in columns.indices:
            mapping = normalize_slice_numbers(table.name, name, distinct_values[role])
            if mapping:
                frame = operations.map_values(frame, role, mapping)
                distinct_values[role] = sorted(set(mapping.values()))
    return ParsedTable(table, columns, frame, distinct_values, label_columns)


def get_vector_columns(columns: ColumnRoles) -> VectorColumns:
    """Return the indicator and score columns, which are read as one vector per row, by role."""
    sources: dict[str, IndicatorColumns | ScoreColumns] = {**columns.indicators}
    if columns.scores:
        sources[col.SCORES] = columns.scores
    vector_columns = {
        role: source.indices[0] if source.is_list_column else source.indices
        for role, source in sources.items()
    }
    if columns.scores and columns.scores.label_column_index is not None:
        vector_columns[SCORE_LABELS_ROLE] = columns.scores.label_column_index
    return vector_columns


def _filter_labelled_rows(source_name: str, frame: Frame) -> Frame:
    """Return the rows of a table of partial labels whose truth is not blank."""
    has_label = nw.col(col.TRUTH).cast(nw.String).str.strip_chars() != ""
    frame = operations.materialize(frame.filter(has_label))
    if not operations.count_rows(frame):
        raise GateError("no row has a label yet", source_name, "fill in the column of the truth")
    return frame


def _collect_slice_values(
    source_name: str, frame: Frame, columns: ColumnRoles, spec: InputSpec, row_count: int
) -> dict[str, Sequence[str]]:
    """Return the distinct values of each slice column in `frame`, by role."""
    binned_columns = {*spec.slice_config.cuts, *spec.slice_config.lengths}
    values_by_role: dict[str, Sequence[str]] = {}
    roles = [role for role in columns.slices if role in columns.indices]
    for role, view in operations.split_by_column(frame, roles):
        name = columns.slices[role]
        max_count = row_count if name in binned_columns else MAX_SLICE_VALUES
        values = operations.collect_distinct_values(view, role, max_count + 1)
        if len(values) > max_count:
            raise GateError(
                f"the slice column {quote_value(name)} passes the limit of {max_count:,} values",
                source_name,
                "slice by a category, or cut it into ranges with `slices.cuts` or `lengths`",
            )
        values_by_role[role] = values
    return values_by_role


def validate_input(
    parsed: ParsedInput, spec: InputSpec, vocabulary: Vocabulary, slice_mappings: SliceValueMappings
) -> Run:
    """Return `parsed`, which was loaded from `spec`, as a run.

    Labels are normalized by `vocabulary`, and slice values by `slice_mappings`. A table still holds
    its ignored rows and unknown predictions, which are handled after the ground truth is joined.

    Raises:
        GateError: If a label, count, group or weight is invalid, or if `parsed` is a matrix and the
            task requires rows.
    """
    if isinstance(parsed, RawSnapshot):
        return resolve_snapshot(parsed, spec.task, vocabulary, slice_mappings)
    if isinstance(parsed, ParsedTable):
        return _validate_table(parsed, spec, vocabulary, slice_mappings)
    if not spec.task.has_confusion_matrix:
        raise GateError(f"a matrix cannot hold the task {spec.task.name}", parsed.name, "give rows")
    matrix, metadata = parsed.resolve_counts(spec.config, vocabulary)
    return AggregatedRun(metadata, {None: ModelCounts.from_matrix(matrix)})


def _validate_table(
    parsed: ParsedTable, spec: InputSpec, vocabulary: Vocabulary, slice_mappings: SliceValueMappings
) -> PredictionTable:
    source_name = parsed.table.name
    columns = parsed.columns

    # The prediction comes last, so its unknown values are those that remain in `normalized`.
    normalized = NormalizedColumn(parsed.frame)
    for role, parsed_column in parsed.label_columns.items():
        column = LabelColumn(source_name, normalized.frame, role)
        normalized = spec.task.normalize_labels(column, parsed_column, vocabulary)

    frame = operations.map_values(normalized.frame, col.COUNT, _parse_counts(parsed))
    for role, indicators in columns.indicators.items():
        frame = decode_indicator_column(source_name, frame, role, indicators, vocabulary)
    frame = _normalize_slice_values(frame, parsed, slice_mappings)
    if col.WEIGHT in columns.indices:
        if _has_ignored_rows(parsed, vocabulary):
            weight = nw.when(nw.col(col.TRUTH) != IGNORED).then(col.WEIGHT).otherwise(nw.lit("0"))
            frame = frame.with_columns(weight=weight)
        guessed_format = guess_number_format(parsed.table, columns.indices[col.WEIGHT])
        frame = parse_weights(source_name, frame, guessed_format)
    if col.GROUP in columns.indices:
        reject_empty_groups(source_name, _filter_evaluated_rows(frame, parsed, vocabulary))

    separators = (parsed_column.separator for parsed_column in parsed.label_columns.values())
    return PredictionTable(
        parsed.table,
        columns,
        frame,
        operations.count_rows(frame),
        unknown_predictions=normalized.unknown_predictions,
        file_key=spec.file_key,
        separator=next(filter(None, separators), None),
    )


def _normalize_slice_values(
    frame: Frame, parsed: ParsedTable, slice_mappings: SliceValueMappings
) -> Frame:
    """Return `frame` with the slice values of `parsed` replaced through `slice_mappings`."""
    changed_columns = {}
    for role, name in parsed.columns.slices.items():
        values = parsed.distinct_values.get(role, ())
        mapping = {value: slice_mappings[name][value] for value in values}
        if list(mapping) != list(mapping.values()):
            changed_columns[role] = operations.ColumnMapping(role, mapping, "")
    if not changed_columns:
        return frame
    return operations.materialize(operations.map_columns(frame, **changed_columns))


def _parse_counts(parsed: ParsedTable) -> dict[str, str]:
    """Map each raw value of the count column to a plain integer string, or raise GateError."""
    source_name = parsed.table.name
    counts = {}
    for value in parsed.distinct_values.get(col.COUNT, ()):
        try:
            counts[value] = str(parse_count(value))
        except ValueError as error:
            location = format_row_location(source_name, parsed.frame, nw.col(col.COUNT) == value)
            hint = 'if the column is not a count of examples, say so with --count-column ""'
            raise GateError(f"the count {quote_value(value)} {error}", location, hint) from None
    reject_ambiguous_thousands(counts, source_name)
    if set(counts.values()) == {"0"}:
        raise GateError("the table holds no examples: every count is 0", source_name)
    return counts


def _has_ignored_rows(parsed: ParsedTable, vocabulary: Vocabulary) -> bool:
    return any(map(vocabulary.is_ignored, parsed.distinct_values.get(col.TRUTH, ())))


def _filter_evaluated_rows(frame: Frame, parsed: ParsedTable, vocabulary: Vocabulary) -> Frame:
    """Return the rows of `frame`, the normalized frame of `parsed`, that are not ignored."""
    if _has_ignored_rows(parsed, vocabulary):
        return frame.filter(nw.col(col.TRUTH) != IGNORED)
    return frame


def drop_ignored_rows(run: PredictionTable, vocabulary: Vocabulary) -> PredictionTable:
    """Return `run` without the rows that `vocabulary` ignores, and with `position` renumbered.

    Call this after the join with a separate ground truth, which may be what marks a row as ignored.

    Raises:
        GateError: If every row is ignored.
    """
    if not vocabulary.ignore:
        return run
    is_ignored = nw.col(col.TRUTH) == IGNORED
    example_counts = operations.count_examples_by(run.frame.filter(is_ignored), col.TRUTH)
    ignored_count = sum(example_counts.values())
    if not ignored_count:
        return run
    position = nw.col(col.POSITION).rank("ordinal") - 1
    frame = operations.materialize(run.frame.filter(~is_ignored).with_columns(position))
    row_count = operations.count_rows(frame)
    if not row_count:
        raise GateError("every row is ignored", run.name, "check the policy's `ignore`")
    return run._replace(frame=frame, row_count=row_count, ignored_count=ignored_count)


def validate_ids(
    inputs: Sequence[ParsedInput], runs: Sequence[Run], vocabulary: Vocabulary, task: Task
) -> bool:
    """Require the ids of each run that has ids to be non-empty and unique.

    A run whose id column equals that of an earlier run is not checked again.

    Args:
        inputs: The parsed inputs.
        runs: The result of `validate_input` for each of `inputs`.
        vocabulary: Determines the ignored rows, which are exempt.
        task: In the graded task, the error suggests treating repeated ids as groups.

    Returns:
        False if two different ids have the same hash, so that the ids must be validated unhashed.

    Raises:
        GateError: If an id is empty or repeated.
    """
    validated_frames: list[Frame] = []
    for parsed, run in zip(inputs, runs, strict=True):
        if not (isinstance(parsed, ParsedTable) and isinstance(run, PredictionTable)):
            continue
        if col.ID not in run.roles:
            continue
        if any(operations.is_row_aligned(run.frame, frame, col.ID) for frame in validated_frames):
            continue
        evaluated_rows = _filter_evaluated_rows(run.frame, parsed, vocabulary)
        _reject_empty_ids(run.name, evaluated_rows)
        suggests_group = task is GRADED and parsed.table.log_config is None
        if not operations.is_unique(evaluated_rows, col.ID):
            _reject_duplicate_ids(run, evaluated_rows, suggests_group=suggests_group)
            return False
        validated_frames.append(run.frame)
    return True


def _reject_empty_ids(source_name: str, frame: Frame) -> None:
    is_empty = ~nw.col("has_id")
    if operations.count_rows(frame.filter(is_empty)):
        location = format_row_location(source_name, frame, is_empty)
        raise GateError("empty id", location, "give every row an id")


def _reject_duplicate_ids(run: PredictionTable, frame: Frame, *, suggests_group: bool) -> None:
    """Raise AmbiguousInputError if an id repeats in `frame`, which holds rows of `run`.

    The column `id` of `frame` must have a repeated value. Return if that is a hash collision.
    """
    row = nw.col(col.ROW)
    id_groups = frame.group_by(col.ID).agg(row.min(), row.max().alias("last_row"), nw.len())
    duplicates = operations.materialize(id_groups.filter(nw.col("len") > 1))
    shown_duplicates = operations.collect_first_rows(
        duplicates, col.ROW, "last_row", "len", max_count=MAX_EXAMPLES_SHOWN
    )
    first_rows, last_rows, occurrence_counts = zip(*shown_duplicates, strict=True)
    ids = run.fetch_ids(first_rows)
    duplicate_count = operations.count_rows(duplicates)
    if ids != run.fetch_ids(last_rows):
        return

    examples = [
        f"{quote_value(example_id)} ({count:,} times)"
        for example_id, count in zip(ids, occurrence_counts, strict=True)
    ]
    id_column = run.get_column_name(col.ID)
    suggested_config = {"group": id_column} if suggests_group else {}
    raise AmbiguousInputError(
        f"{format_count(duplicate_count, 'duplicate id')}:"
        f" {format_list(examples, str, total_count=duplicate_count)}",
        f"{run.name}, rows {first_rows[0]} and {last_rows[0]}",
        f"each example must appear once; if {quote_value(id_column)} is not its id, name the"
        " right column with --id-column, or none with --id-column ''. If these are repeated"
        " samples, name it with --group-column",
        **suggested_config,
    )
