"""Decide whether rows of text cells are a prediction table or a confusion matrix, and read them.

A *sheet* is such rows, from a delimited file, a workbook or nested lists. A *prediction table* has
a row for each example, usually under a header, which title rows may precede. The *width* of a row
excludes its trailing blank cells.
"""

import re
from collections.abc import Sequence
from typing import Any

from gate.dataframe.conversion import (
    Row,
    get_row_width,
    has_fractional_part,
    to_list,
    to_texts,
)
from gate.dataframe.operations import Table
from gate.errors import GateError, build_unknown_format_error
from gate.io.columns.names import CONVENTIONAL_NAMES, rank_name_for_role
from gate.io.formats.arrays import build_table_from_columns
from gate.io.formats.limits import MAX_COLUMNS, require_column_limit
from gate.io.input_spec import InputSpec
from gate.io.matrix.grid import are_all_numbers, is_matrix_grid, pad_row, read_matrix_grid
from gate.io.matrix.model import RawMatrix
from gate.text import canonicalize_literal

NO_HEADER = -1
"""The header index of a table without a header. Its data starts at the next index, as usual."""

_SAMPLE_ROW_COUNT = 30
"""The number of leading rows from which the layout is detected."""

_MAX_SEARCHED_ROWS = 1000
"""The number of leading rows that are searched for the non-blank rows of that sample."""

_MIN_FULL_ROW_PERCENT = 90
"""The percentage of rows that must be as wide as a header that is recognised by shape alone."""

_BORDER_PATTERN = re.compile(r"[-=+|:\s─-╿]*([+|] ?:?--|--:? ?[+|]|──)[-=+|:\s─-╿]*")
"""Matches a border of a table that is drawn as text, such as "+---+---+" or "| --- | --- |"."""


def read_sheet(source_name: str, rows: Sequence[Row], input_spec: InputSpec) -> Table | RawMatrix:
    """Read `rows`, the whole of the input `source_name`, as a table or a matrix.

    The labels and column names of `input_spec` guide the choice.

    Raises:
        GateError: If the rows are neither, or are malformed.
    """
    header_index = find_header_index(source_name, rows, input_spec)
    if header_index is None:
        return read_matrix_grid(source_name, rows, input_spec)
    return build_table_from_rows(source_name, rows, header_index, input_spec)


def find_header_index(
    source_name: str, head: Sequence[Row], input_spec: InputSpec, head_text: str = ""
) -> int | None:
    """Return the index in `head` of a prediction table's header.

    Args:
        source_name: The name of the input, for error messages.
        head: The first rows of the sheet, including blank ones.
        input_spec: The task, labels and column names that are expected.
        head_text: The text from which `head` was parsed, if any, for error messages.

    Returns:
        The index, or `NO_HEADER` for a table without a header, or None for a confusion matrix.

    Raises:
        GateError: If the sheet is empty, too wide or in an unknown format, or has examples above
            its header.
    """
    non_blank_indices = [
        index for index, row in enumerate(head[:_MAX_SEARCHED_ROWS]) if get_row_width(row)
    ]
    row_indices = non_blank_indices[:_SAMPLE_ROW_COUNT]
    if not row_indices:
        raise GateError("the file is empty", source_name, "check the step that writes it")
    rows = [head[index] for index in row_indices]
    first_row = rows[0]
    sheet_width = max(map(get_row_width, rows))
    require_column_limit(source_name, sheet_width)
    needs_both_roles = len(input_spec.required_roles) > 1
    # A line of fastText data, "__label__cat some text", has only one label.
    is_fasttext = needs_both_roles and first_row[0].startswith("__label__")
    has_borders = any(_BORDER_PATTERN.fullmatch("|".join(row)) for row in rows)
    if is_fasttext or has_borders:
        raise build_unknown_format_error(source_name, head_text or ",".join(first_row))

    if sheet_width == 1:
        is_single_count = len(rows) == 1 and are_all_numbers(first_row[:1])
        if needs_both_roles and is_single_count:
            return None
        is_prose = any(" " in row[0].strip() for row in rows)
        if needs_both_roles and is_prose:
            raise build_unknown_format_error(source_name, head_text or ",".join(first_row))
        return row_indices[0] if _is_single_column_header(first_row[0], input_spec) else NO_HEADER

    position = _find_header_by_names(rows, input_spec)
    if position is not None:
        _reject_examples_above_header(source_name, rows, position, input_spec)
        return row_indices[position]
    if not input_spec.task.has_confusion_matrix:
        return NO_HEADER if _starts_with_data_row(rows, input_spec) else row_indices[0]
    if is_matrix_grid(rows, input_spec):
        return None
    # `numpy.savetxt` writes scores without a header, as in "0.9,0.1".
    is_score_row = are_all_numbers(first_row) and any(map(has_fractional_part, first_row))
    if is_score_row:
        return NO_HEADER
    position = _find_header_by_shape(rows, sheet_width)
    if position is None:
        raise build_unknown_format_error(source_name, head_text or ",".join(first_row))
    return row_indices[position]


def build_table_from_rows(
    source_name: str, rows: Sequence[Row], header_index: int, input_spec: InputSpec
) -> Table:
    """Return the table of the `rows` below `header_index`, named `source_name`.

    With `NO_HEADER`, every column is named "". Short rows are padded. Blank rows are dropped,
    unless there is one column and `input_spec` reads a blank line as an empty prediction.

    Raises:
        GateError: If a row is wider than the header.
    """
    header: Row
    if header_index == NO_HEADER:
        header = [""] * max(map(get_row_width, rows[:_SAMPLE_ROW_COUNT]))
    else:
        header_row = rows[header_index]
        header = header_row[: get_row_width(header_row) + 1]  # One unnamed last column is kept.
    column_count = len(header)
    keeps_blank_rows = column_count == 1 and input_spec.keeps_blank_lines

    first_data_index = header_index + 1
    row_numbers = []
    data_rows = []
    for row_number, row in enumerate(rows[first_data_index:], first_data_index + 1):
        if len(row) > column_count and get_row_width(row) > column_count:
            message = f"the row has {get_row_width(row)} cells, but the header has {column_count}"
            hint = "quote any cell that holds the separator"
            raise GateError(message, f"{source_name}, row {row_number}", hint)
        # The test of the first cell is a fast path that avoids computing the width.
        if keeps_blank_rows or (row and row[0].strip()) or get_row_width(row):
            row_numbers.append(row_number)
            data_rows.append(row if len(row) >= column_count else pad_row(row, column_count))
    columns = [[row[index] for row in data_rows] for index in range(column_count)]
    return build_table_from_columns(source_name, header, columns, row_numbers)


def convert_if_matrix(
    table: Table,
    input_spec: InputSpec,
    *,
    index: Sequence[Any] | None = None,
    index_name: str = "",
    default_truth_axis: str | None = None,
) -> Table | RawMatrix:
    """Return the confusion matrix that `table` holds, such as a crosstab, or else `table` itself.

    Args:
        table: The columns of a frame, or of a file with named columns.
        input_spec: The task, labels and column names that are expected.
        index: The frame's index, which may hold the row names. None if there is no index, in which
            case a column may hold them.
        index_name: The name of `index`, which may be the title of the row axis.
        default_truth_axis: The truth axis that the title of the frame's columns implies, if any.

    Raises:
        GateError: If `table` holds a matrix that is invalid, or whose row names are ambiguous.
    """
    if not input_spec.task.has_confusion_matrix or input_spec.is_table_header(table.header):
        return table
    if not table.head or not table.header:
        return table

    row_names = None if index is None else to_texts(to_list(index, MAX_COLUMNS))
    has_default_index = not index_name and _are_row_positions(row_names)
    # The index 0, 1, ... can be labels only if the columns have a title or include the label 0.
    if has_default_index and not default_truth_axis and "0" not in table.header:
        row_names = None

    def build_grid(rows: Sequence[Row]) -> list[Row]:
        if row_names is None:
            return [table.header, *rows]
        named_rows = ([name, *row] for name, row in zip(row_names, rows, strict=False))
        return [[index_name, *table.header], *named_rows]

    is_single_column = len(table.header) == 1 and not row_names
    if not is_matrix_grid(build_grid(table.head)[:_SAMPLE_ROW_COUNT], input_spec):
        return table
    if is_single_column:
        return table
    if has_default_index and row_names and not _is_in_numeric_order(table.header):
        message = (
            "the columns are reordered, so the index 0, 1, ... may be labels or mere positions"
        )
        raise GateError(message, table.name, "order the rows like the columns, or name the index")
    rows = table.read_all_rows()
    if row_names is not None and len(row_names) != len(rows):
        message = f"the matrix has {len(rows):,} rows, but {len(row_names):,} row labels"
        raise GateError(message, table.name)
    matrix = read_matrix_grid(table.name, build_grid(rows), input_spec)
    return matrix._replace(truth_axis=matrix.truth_axis or default_truth_axis)


def _are_row_positions(row_names: list[str] | None) -> bool:
    """Return whether `row_names` is "0", "1", "2" and so on."""
    return row_names is not None and row_names == list(map(str, range(len(row_names))))


def _is_in_numeric_order(names: Row) -> bool:
    """Return whether `names` is sorted by length and then as text, so that "9" precedes "10"."""
    return names == sorted(names, key=lambda name: (len(name), name))


def _is_single_column_header(cell: str, input_spec: InputSpec) -> bool:
    """Return whether `cell`, the first of a single column, is a name such as "prediction".

    "true" is a conventional name of a truth column, but here it is read as a boolean label.
    """
    return input_spec.is_label_column_name(cell) and canonicalize_literal(cell.strip()) != "true"


def _find_header_by_names(rows: Sequence[Row], input_spec: InputSpec) -> int | None:
    """Return the index of the first of `rows` that names every required column, or None.

    An example is "id,truth,prediction". A cell that also starts a later row, as "True" may in a
    matrix, is a label and not a column name.
    """
    for index, row in enumerate(rows):
        row_names = {later_row[0] for later_row in rows[index + 1 :] if later_row != row}
        if get_row_width(row) > 1 and input_spec.is_table_header(set(row) - row_names):
            return index
    return None


def _reject_examples_above_header(
    source_name: str, rows: Sequence[Row], header_index: int, input_spec: InputSpec
) -> None:
    """Raise GateError if a row above `header_index` is an example, which must not be skipped.

    Unlike a title, an example has a label, or a value that recurs below the header, in the truth
    column or the prediction column.
    """
    label_indices = [
        index
        for index, name in enumerate(rows[header_index])
        if input_spec.is_label_column_name(name)
    ]

    def collect_label_cells(selected_rows: Sequence[Row]) -> set[str]:
        cells = {row[index] for row in selected_rows for index in label_indices if index < len(row)}
        return cells - {""}

    cells_above = collect_label_cells(rows[:header_index])
    cells_below = collect_label_cells(rows[header_index + 1 :])
    if any(cell in cells_below or input_spec.is_label(cell) for cell in cells_above):
        raise GateError("there are examples above the header", source_name, "put the header first")


def _starts_with_data_row(rows: Sequence[Row], input_spec: InputSpec) -> bool:
    """Return whether the first of `rows` is an example, for a task that has no confusion matrix.

    It is if it recurs, or if it has only numbers, such as "0,1,1" from `numpy.savetxt`, that are
    not all labels.
    """
    first_row = rows[0]
    has_numeric_data = are_all_numbers(first_row) and not all(map(input_spec.is_label, first_row))
    return has_numeric_data or first_row in rows[1:]


def _find_header_by_shape(rows: Sequence[Row], sheet_width: int) -> int | None:
    """Return the index of a header that lacks a required column name, or None if there is none.

    It is the first row of `sheet_width` cells, such as "text,human,model". If other rows precede
    it, it must have a name that suggests some role, such as "id".
    """
    header_index = next(
        index for index, row in enumerate(rows) if get_row_width(row) == sheet_width
    )
    header = rows[header_index]
    has_role_name = any(
        rank_name_for_role(name, role) is not None for name in header for role in CONVENTIONAL_NAMES
    )
    if header_index > 0 and not has_role_name:
        return None
    return header_index if _is_plausible_header(header, rows[header_index + 1 :]) else None


def _is_plausible_header(header: Row, data_rows: Sequence[Row]) -> bool:
    """Return whether `header` could name the columns of `data_rows`.

    Most rows must be as wide as it is, no name may recur in its own column, and it must not end
    like a sentence, as "Results, by class:" does.
    """
    width = get_row_width(header)
    columns = [[row[index] for row in data_rows if index < len(row)] for index in range(width)]
    has_recurring_name = any(
        name.strip() and name in column for name, column in zip(header, columns, strict=False)
    )
    full_row_count = sum(1 for row in data_rows if len(row) >= width)
    are_rows_full = 100 * full_row_count >= _MIN_FULL_ROW_PERCENT * len(data_rows)
    ends_like_sentence = header[-1].endswith((".", ":"))
    return are_rows_full and not has_recurring_name and not ends_like_sentence
