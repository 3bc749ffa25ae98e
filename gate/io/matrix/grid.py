"""Detect and read a confusion matrix in a grid: rows of text cells from a file or a frame.

In the fullest layout, title rows precede a header of column names, each later row starts with its
name, and the *corner* is the header cell above the row names::

    Results of run 7
    actual,cat,dog
    cat,8,1
    dog,2,9

The titles, the corner, the row names and the header may each be absent. The *body* is the rows
below the first row that is not a title.
"""

from collections.abc import Sequence

from gate.dataframe.conversion import Row, get_row_width, has_fractional_part, parse_number
from gate.errors import build_unknown_format_error
from gate.io.columns.names import rank_name_for_role
from gate.io.input_spec import InputSpec
from gate.io.matrix.axes import (
    infer_axis_from_row_title,
    infer_axis_from_title_row,
    split_axis_prefix,
    strip_axis_prefixes,
)
from gate.io.matrix.binary_counts import find_binary_count_indices, read_binary_count_grid
from gate.io.matrix.margins import LabelledGrid, canonicalize_name, remove_summaries
from gate.io.matrix.model import RawMatrix
from gate.text import normalize_text

_MAX_SAMPLED_COLUMNS = 20
"""The number of leading columns whose cells are tested for being numbers."""


def is_matrix_grid(head: Sequence[Row], input_spec: InputSpec) -> bool:
    """Return whether `head`, the first rows of a grid, appears to be a confusion matrix.

    The alternative is a prediction table, which has a row for each example. The labels and the
    column names that `input_spec` knows help to distinguish the two.
    """
    first_row, *body = _trim_grid(head, input_spec)
    row_names = _get_first_column(body)
    if _is_score_table(first_row, body):
        return False
    if are_all_numbers(first_row):
        return True
    first_column = [first_row[0], *row_names]
    if find_binary_count_indices(first_row) or find_binary_count_indices(first_column):
        return True
    if _has_role_column_names(first_row, row_names, input_spec):
        return False

    sampled_cells = [cell for row in body for cell in row[1:_MAX_SAMPLED_COLUMNS]]
    number_count = sum(1 for cell in sampled_cells if parse_number(cell) is not None)
    is_mostly_text = bool(sampled_cells) and 2 * number_count <= len(sampled_cells)
    # An indicator table has a row for each example and a 0/1 column for each label.
    is_indicator_table = len(body) > len(first_row) + 2 and set(sampled_cells) <= {"0", "1"}
    if is_mostly_text or is_indicator_table:
        return False

    if input_spec.vocabulary is None and len(body) <= len(first_row):
        return True
    return _has_class_names(first_row, row_names, input_spec)


def read_matrix_grid(source_name: str, rows: Sequence[Row], input_spec: InputSpec) -> RawMatrix:
    """Read the confusion matrix in `rows`, the whole grid of the input `source_name`.

    The labels of `input_spec` distinguish names from counts and titles.

    Raises:
        GateError: If the grid has no counts, has an invalid count, or is not rectangular.
    """
    if matrix := read_binary_count_grid(source_name, rows, input_spec):
        return matrix
    header, *body = _trim_grid(rows, input_spec)
    if _is_unlabelled(header, body, input_spec):
        return RawMatrix.from_dense(source_name, [header, *body])
    header = _strip_comment_marker(header, input_spec)
    if not body or not header:
        raise build_unknown_format_error(source_name, " ".join(rows[0]))

    row_title = ""
    if _starts_with_row_title(body, input_spec):
        row_title = body.pop(0)[0]
    if len(body[0]) > len(header):  # R omits the corner.
        column_names = header
    elif _has_corner(header, body, input_spec):
        row_title = row_title or header[0]
        column_names = header[1:]
    else:  # The rows have no names, so they are in the order of the columns.
        matrix = RawMatrix.from_dense(source_name, body, column_names=header)
        return matrix._replace(truth_axis=infer_axis_from_title_row(rows))

    cells = [pad_row(row[1:], len(column_names)) for row in body]
    prefix_axis, row_names, column_names = strip_axis_prefixes(
        _get_first_column(body), column_names, input_spec
    )
    grid = remove_summaries(LabelledGrid(row_names, column_names, cells), input_spec)
    truth_axis = (
        prefix_axis or infer_axis_from_row_title(row_title) or infer_axis_from_title_row(rows)
    )
    matrix = RawMatrix.from_dense(source_name, grid.cells, grid.row_names, grid.column_names)
    return matrix._replace(truth_axis=truth_axis, summary_names=grid.summary_names)


def are_all_numbers(cells: Row) -> bool:
    """Return whether each of `cells` is the text of a number."""
    return all(parse_number(cell) is not None for cell in cells)


def pad_row(row: Row, width: int) -> list[str]:
    """Return `row` with empty cells appended, if it has fewer than `width` cells."""
    return [*row, *[""] * (width - len(row))]


def _get_first_column(rows: Sequence[Row]) -> list[str]:
    return [row[0] for row in rows]


def _is_score_table(first_row: Row, body: Sequence[Row]) -> bool:
    """Return whether the grid holds the scores of examples, as in "cat,0.9,0.1".

    Such a grid has more rows than a matrix of its width, has fractions, and has a first column
    that cannot be row names because it is numeric or repeats a value.
    """
    if len(body) <= len(first_row) + 1:
        return False
    outer_cells = (cell for row in body for cell in (*row[:3], *row[-2:]))
    if not any(map(has_fractional_part, outer_cells)):
        return False
    first_column = _get_first_column(body)
    has_repeated_value = len(set(map(normalize_text, first_column))) < len(body)
    return has_repeated_value or are_all_numbers(first_column)


def _has_role_column_names(first_row: Row, row_names: Row, input_spec: InputSpec) -> bool:
    """Return whether `first_row` names the columns of a prediction table.

    Examples are "n,prediction", "ticket_id,a,b" and "n,true_intent,predicted_intent". A cell that
    is also among `row_names` is a class, whatever it is called.
    """
    column_names = set(first_row[1:]).difference(row_names)
    if any(map(input_spec.is_label_column_name, column_names)):
        return True
    if rank_name_for_role(first_row[0], "id") is not None:
        return True

    def has_column_for_role(role: str) -> bool:
        return any(
            rank_name_for_role(name, role) is not None and not input_spec.is_label(name)
            for name in column_names
        )

    return has_column_for_role("truth") and has_column_for_role("prediction")


def _has_class_names(first_row: Row, row_names: Row, input_spec: InputSpec) -> bool:
    """Return whether a name is a label of `input_spec`, or occurs on both axes.

    A prefix such as that of "pred_cat" is disregarded. A numeric row name is not tested for being
    a label, because it may be a count or a row number.
    """
    column_labels = [split_axis_prefix(name)[1] for name in first_row]
    row_labels = [split_axis_prefix(name)[1] for name in row_names]
    text_row_labels = [label for label in row_labels if parse_number(label) is None]
    has_label = any(map(input_spec.is_label, [*first_row, *column_labels, *text_row_labels]))
    return has_label or not set(row_labels).isdisjoint(column_labels[1:])


def _trim_grid(rows: Sequence[Row], input_spec: InputSpec) -> list[Row]:
    """Return `rows` with the row names first, and without titles and surrounding blank cells."""
    grid = [row[:width] for row in rows if (width := get_row_width(row))]
    while len(grid) > 1 and not any(cell.strip() for cell in _get_first_column(grid)):
        grid = [row[1:] for row in grid]
    grid_width = max(map(len, grid))

    def is_title(row: Row) -> bool:
        return len(row) == 1 and grid_width > 1 and not input_spec.is_label(row[0])

    while len(grid) > 2 and is_title(grid[0]):
        grid.pop(0)
    return _move_row_names_first(grid, grid_width)


def _move_row_names_first(grid: list[Row], grid_width: int) -> list[Row]:
    """Return `grid` with its row names in the first column, if they are in a later one.

    That column has the only text of the first body row, and includes the first column name::

        cat,dog,actual
        8,1,cat
        2,9,dog
    """
    header, *body = grid
    if not body or any(len(row) != grid_width for row in body):
        return grid
    text_indices = [index for index, cell in enumerate(body[0]) if parse_number(cell) is None]
    if len(text_indices) != 1:
        return grid
    name_index = text_indices[0]
    if name_index == 0 or all(row[name_index] != header[0] for row in body):
        return grid
    padded_rows = (pad_row(row, grid_width) for row in grid)
    return [[row[name_index], *row[:name_index], *row[name_index + 1 :]] for row in padded_rows]


def _is_unlabelled(first_row: Row, body: Sequence[Row], input_spec: InputSpec) -> bool:
    """Return whether `first_row` holds counts, so that the matrix has no names.

    Labels may be numbers too, so only the shape distinguishes a header from a row of counts.
    "8,1" over "2,9" is unlabelled, but "0,1" over those two rows is a header.
    """
    column_names = first_row[1:]
    row_names = _get_first_column(body)
    if not are_all_numbers([*column_names, *row_names]):
        return False
    width = len(first_row)
    vocabulary = input_spec.vocabulary
    width_fits_labels = vocabulary is None or len(vocabulary.labels) == width
    if are_all_numbers(first_row):
        has_distinct_cells = len(set(first_row)) == width
        is_header = len(body) == width and has_distinct_cells and width_fits_labels
        return not is_header

    # Only the first cell is not a number. It is either the corner or an invalid count.
    first_cell = first_row[0]
    has_same_names_on_both_axes = set(map(canonicalize_name, column_names)) == set(
        map(canonicalize_name, row_names)
    )
    is_corner = (
        has_same_names_on_both_axes
        or infer_axis_from_row_title(first_cell) is not None
        or first_cell.strip() == "#"
    )
    is_square = len(body) + 1 == width
    return is_square and width_fits_labels and not is_corner


def _strip_comment_marker(header: Row, input_spec: InputSpec) -> Row:
    """Return `header` without the "#" that `numpy.savetxt` writes, as in "# cat,dog"."""
    first_cell = header[0].lstrip()
    if not first_cell.startswith("#") or input_spec.is_label(header[0]):
        return header
    return [cell for cell in (first_cell.removeprefix("#"), *header[1:]) if cell.strip()]


def _starts_with_row_title(body: Sequence[Row], input_spec: InputSpec) -> bool:
    """Return whether the first row of `body` holds only the title of the row axis.

    pandas gives a named index a line of its own::

        predicted,cat,dog
        actual
        cat,8,1
    """
    if len(body) < 2 or len(body[0]) != 1:
        return False
    (title,) = body[0]
    return infer_axis_from_row_title(title) is not None and not input_spec.is_label(title)


def _has_corner(header: Row, body: Sequence[Row], input_spec: InputSpec) -> bool:
    """Return whether the first cell of `header` is a corner, and so the rows of `body` have names.

    It is in "class,0,1" over "0,8,1" and "1,2,9". It is not in "cat,dog" over "8,1" and "2,9".
    """
    first_column = _get_first_column(body)
    if not header[0].strip() or not are_all_numbers(first_column):
        return True
    if input_spec.vocabulary is not None:
        return not input_spec.is_label(header[0]) and all(map(input_spec.is_label, first_column))
    is_square_without_corner = len(body) == len(header)
    is_text_before_numbers = are_all_numbers(header[1:]) and parse_number(header[0]) is None
    return not is_square_without_corner or is_text_before_numbers
