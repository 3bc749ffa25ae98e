"""Recognise the totals and statistics that tools append to a confusion matrix.

A *margin* is a last row or column that holds the sums of the others, as written by
`pandas.crosstab(margins=True)`. A *summary* is any other trailing row or column that does not hold
the counts of a class, such as the recall of each class.

Summaries are removed while the cells are still text, because they need not be counts. Margins are
removed after the counts are parsed, because they are verified against the counts.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gate.dataframe.conversion import Row, parse_number
from gate.errors import GateError
from gate.io.input_spec import InputSpec
from gate.tasks.vocabulary import Vocabulary
from gate.text import canonicalize_literal, normalize_text, quote_value

_MARGIN_NAMES = ("all", "total", "totals", "sum", "grand total")


class LabelledGrid(NamedTuple):
    """The text cells of a matrix, with the names of its rows and columns."""

    row_names: Row
    column_names: Row
    cells: Sequence[Row]
    summary_names: tuple[str, ...] = ()
    """The names of the summary columns, then of the summary rows, that were removed."""


def canonicalize_name(name: str) -> str:
    """Return the spelling by which a row or column `name` is compared: " 1.0" gives "1"."""
    return canonicalize_literal(normalize_text(name))


def remove_summaries(grid: LabelledGrid, input_spec: InputSpec) -> LabelledGrid:
    """Return `grid` without its summary rows and columns, and with their names.

    Here "recall" is removed, while the margin "Total" is kept so that it can be verified::

        ,cat,dog,Total,recall
        cat,8,2,10,0.8
        dog,1,9,10,0.9

    `grid` is unchanged if it is ragged, or if an axis has no name that is a label of `input_spec`
    or that also occurs on the other axis.
    """
    row_names, column_names, cells, _ = grid
    class_row_count = _count_class_names(row_names, column_names, input_spec)
    class_column_count = _count_class_names(column_names, row_names, input_spec)
    is_ragged = any(len(row) != len(column_names) for row in cells)
    if not class_row_count or not class_column_count or is_ragged:
        return grid

    cells_by_column = list(zip(*cells[:class_row_count], strict=True))
    cells_by_row = [row[:class_column_count] for row in cells]
    column_count = _find_summary_start(column_names, class_column_count, cells_by_column)
    row_count = _find_summary_start(row_names, class_row_count, cells_by_row)
    retained_cells = [list(row[:column_count]) for row in cells[:row_count]]

    if _is_margin_name(row_names[row_count - 1]) and _is_margin_name(
        column_names[column_count - 1]
    ):
        # Recompute the grand total, because tools omit it or print the accuracy in its cell.
        margin_row = retained_cells[-1]
        margin_row[-1] = str(sum(parse_number(cell) or 0 for cell in margin_row[:-1]))
    summary_names = (*column_names[column_count:], *row_names[row_count:])
    return LabelledGrid(
        row_names[:row_count],
        column_names[:column_count],
        retained_cells,
        tuple(map(normalize_text, summary_names)),
    )


def remove_margin_names(
    source_name: str,
    rows: Sequence[dict[int, int]],
    row_names: list[str],
    column_names: list[str],
    vocabulary: Vocabulary | None,
) -> tuple[list[str], list[str]]:
    """Return the row names and the column names of a matrix, without those of its margins.

    The last row or column is a margin if it holds the sums of the others, and either has a name
    such as "Total" or is matched by sums under the same name on the other axis::

        ,cat,dog,n
        cat,8,2,10
        dog,1,9,10
        n,9,11,20

    Args:
        source_name: The name of the input, for error messages.
        rows: The non-zero counts of each row, by column index.
        row_names: The name of each row. It must not be empty.
        column_names: The name of each column. It must not be empty.
        vocabulary: The labels, or None if they are not known yet.

    Raises:
        GateError: If a label of `vocabulary` is the name of what appears to be a margin.
    """
    column_sums: Counter[int] = Counter()
    for row in rows[:-1]:
        column_sums.update(row)
    last_column_index = len(column_names) - 1
    last_row_has_sums = len(row_names) > 1 and column_sums == rows[-1]
    last_column_has_sums = last_column_index > 0 and all(
        sum(row.values()) == 2 * row.get(last_column_index, 0) for row in rows
    )
    has_matching_margins = (
        last_row_has_sums and last_column_has_sums and row_names[-1] == column_names[-1]
    )
    # With a single other class, a row may equal the "sum" of that class by coincidence.
    has_several_other_rows = len(row_names) > 2

    def is_margin(name: str) -> bool:
        """Return whether the last row or column, which has `name` and holds sums, is a margin."""
        has_margin_name = _is_margin_name(name)
        if not has_margin_name and not has_matching_margins:
            return False
        if vocabulary is None:
            return has_margin_name or has_several_other_rows
        if vocabulary.find_label(name) is None:
            return True
        if has_several_other_rows and column_sums:
            message = f"{quote_value(name)} is a label, but here it holds the sums of the others"
            raise GateError(message, source_name, "write the matrix without margins")
        return False

    has_margin_row = last_row_has_sums and is_margin(row_names[-1])
    has_margin_column = last_column_has_sums and is_margin(column_names[-1])
    return (
        row_names[:-1] if has_margin_row else row_names,
        column_names[:-1] if has_margin_column else column_names,
    )


def _is_margin_name(name: str) -> bool:
    return normalize_text(name).casefold() in _MARGIN_NAMES


def _count_class_names(names: Row, other_axis_names: Row, input_spec: InputSpec) -> int:
    """Return the number of `names` up to and including the last that names a class.

    A label of `input_spec` always names a class. So does a name that is also among
    `other_axis_names`, unless it follows a margin.
    """
    shared_names = {
        canonicalize_name(name) for name in other_axis_names if not _is_margin_name(name)
    }
    margin_index = next(
        (index for index, name in enumerate(names) if index > 0 and _is_margin_name(name)),
        len(names),
    )
    class_name_count = 0
    for index, name in enumerate(names):
        is_shared = index < margin_index and canonicalize_name(name) in shared_names
        if is_shared or input_spec.is_label(name):
            class_name_count = index + 1
    return class_name_count


def _find_summary_start(names: Row, class_name_count: int, cells_by_name: Sequence[Row]) -> int:
    """Return the index in `names` at which the summaries start, or `len(names)` if none does.

    The search begins after the first `class_name_count` names. Whole numbers there may still be
    the counts of an unknown class, so the summaries start only after a margin, or at the first
    entry of `cells_by_name` that holds something else.
    """
    for index in range(class_name_count, len(names)):
        if _is_margin_name(names[index]):
            return index + 1
        numbers = [parse_number(cell) for cell in cells_by_name[index] if cell.strip()]
        # The final pair "Error", "Rate" is matched by name, because every error rate may be 0 or 1.
        is_error_rate = normalize_text(names[index]) == "Error" and names[index + 1 :] == ["Rate"]
        if is_error_rate or any(number is None or number != int(number) for number in numbers):
            return index
    return len(names)
