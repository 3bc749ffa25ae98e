"""Infer the truth axis of a confusion matrix from the titles and names of its axes.

The *truth axis* is the axis that is indexed by the true label: "rows" or "columns". An *axis title*
is text such as "actual" or "predicted" that says what an axis is indexed by. In this module, a
truth axis of None means that the text does not determine it.
"""

import re
from collections.abc import Sequence

from gate.dataframe.conversion import Row
from gate.io.columns.names import is_conventional_name, normalize_column_name
from gate.io.input_spec import InputSpec
from gate.text import normalize_text

_PREDICTION_AXIS_TITLES = ("classified", "map", "response", "output", "estimated", "estimate")
"""Titles of a prediction axis, in addition to the conventional names of a prediction column."""

_TRUTH_AXIS_TITLES = ("real", "gt", "ref")
"""Titles of a truth axis, in addition to the conventional names of a truth column."""

_MAX_TITLE_LENGTH = 200
"""The number of characters of an axis title that are examined."""


def infer_axis_from_row_title(title: str) -> str | None:
    """Return the truth axis that `title`, the title of the row axis, implies.

    "actual" implies "rows", and "predicted" implies "columns". A corner cell may title both axes,
    rows first, so "predicted / actual" and "label vs actual" both imply "columns".
    """
    row_title, *column_titles = re.split(r"[\\/|]|\bvs\b", title[:_MAX_TITLE_LENGTH], maxsplit=1)
    if truth_axis := _match_row_title(row_title):
        return truth_axis
    if column_titles:
        return _transpose_axis(_match_row_title(column_titles[0]))
    return None


def infer_axis_from_column_title(title: str) -> str | None:
    """Return the truth axis that `title`, the title of the column axis, implies.

    "predicted" implies "rows", and "actual" implies "columns".
    """
    return _transpose_axis(infer_axis_from_row_title(title))


def infer_axis_from_title_row(rows: Sequence[Row]) -> str | None:
    """Return the truth axis that a single cell in the first non-blank row of `rows` implies.

    A printed crosstab has the title of its columns on a line above the header::

        ,predicted,
        ,cat,dog
        cat,8,1
    """
    non_blank_cells_by_row = ([cell for cell in row if cell.strip()] for row in rows)
    top_cells = next(cells for cells in non_blank_cells_by_row if cells)
    if len(top_cells) != 1:
        return None
    title = top_cells[0]
    if is_conventional_name(title, "truth") or is_conventional_name(title, "prediction"):
        return infer_axis_from_column_title(title)
    return None


def split_axis_prefix(name: str) -> tuple[str | None, str]:
    """Split a row or column `name` into the truth axis that its prefix implies, and its label.

    The prefix is read as a row title, so "pred_cat" gives ("columns", "cat"). A name with no such
    prefix is only normalised: "black_cat" gives (None, "black_cat").
    """
    normalized_name = normalize_text(name)
    match = re.fullmatch(r"(?s)([A-Za-z]+)[\s_:=.-]+(.+)", normalized_name)
    if match and (truth_axis := infer_axis_from_row_title(match[1])):
        return truth_axis, match[2]
    return None, normalized_name


def strip_axis_prefixes(
    row_names: Row, column_names: Row, input_spec: InputSpec
) -> tuple[str | None, Row, Row]:
    """Return the truth axis, and `row_names` and `column_names` without their axis prefixes.

    Every name must have a prefix, and the two axes must have opposite ones::

        ,pred_cat,pred_dog
        true_cat,8,1
        true_dog,2,9

    Otherwise, or if the first row name is itself a label of `input_spec`, the truth axis is None
    and the names are unchanged.
    """
    split_rows = list(map(split_axis_prefix, row_names))
    split_columns = list(map(split_axis_prefix, column_names))
    row_axes = {axis for axis, _ in split_rows}
    column_axes = {axis for axis, _ in split_columns}
    are_opposite = (row_axes, column_axes) in (({"rows"}, {"columns"}), ({"columns"}, {"rows"}))
    if not are_opposite or input_spec.is_label(row_names[0]):
        return None, row_names, column_names
    (truth_axis,) = row_axes
    return truth_axis, [label for _, label in split_rows], [label for _, label in split_columns]


def _match_row_title(title: str) -> str | None:
    """Return the truth axis that the whole of a row `title`, or else its first word, implies."""
    first_word = re.split(r"[\W_]+", title.strip())[0]
    for name in (title, first_word):
        normalized_name = normalize_column_name(name)
        if is_conventional_name(name, "prediction") or normalized_name in _PREDICTION_AXIS_TITLES:
            return "columns"
        # "label" and "class" are conventional names of a truth column, but as titles they fit
        # either axis.
        is_generic_title = re.match(r"(?i)\s*(label|class)", name)
        if is_conventional_name(name, "truth") and not is_generic_title:
            return "rows"
        if normalized_name in _TRUTH_AXIS_TITLES:
            return "rows"
    return None


def _transpose_axis(axis: str | None) -> str | None:
    if axis is None:
        return None
    return "columns" if axis == "rows" else "rows"
