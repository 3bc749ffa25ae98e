"""Read a binary confusion matrix that is written as four named counts: TP, FP, FN and TN."""

import re
from collections.abc import Iterable, Sequence

from gate.dataframe.conversion import Row, get_row_width, to_text
from gate.errors import GateError
from gate.io.columns.names import normalize_column_name
from gate.io.input_spec import InputSpec
from gate.io.matrix.model import RawMatrix
from gate.tasks.labels import resolve_positive_label

_COUNT_NAME_PATTERN = re.compile(
    r"(?:num|n)?(t|f)(?:rue|alse)?(p|n)(?:os|eg)?(?:itive|ative)?s?(?:count|[tf][pn])?"
)
"""Matches the normalised form of "TP", "n_false_pos" or "True negatives (TN)".

Its two groups together are the abbreviation of the count.
"""

_COUNT_LAYOUT = (("tn", "fp"), ("fn", "tp"))
"""The matrix with the truth in rows and the negative class first."""

_MAX_NAME_LENGTH = 40
"""The number of characters of a name that are examined."""

_MAX_HEADER_SEARCH_LINES = 3
"""The number of leading rows, and of leading columns, that may hold the names of the counts."""


def find_binary_count_indices(names: Iterable[object]) -> dict[str, int]:
    """Return the index in `names` of each of "tp", "fp", "fn" and "tn".

    The result is empty unless all four are present, under any spelling such as "true_positives".
    """
    indices = {}
    for index, name in enumerate(names):
        normalized_name = normalize_column_name(to_text(name)[:_MAX_NAME_LENGTH])
        if match := _COUNT_NAME_PATTERN.fullmatch(normalized_name):
            indices[match[1] + match[2]] = index
    return indices if len(indices) == 4 else {}


def build_binary_matrix(
    source_name: str, names: Sequence[object], values: Sequence[object], input_spec: InputSpec
) -> RawMatrix:
    """Build the 2 by 2 matrix of four named counts.

    Args:
        source_name: The name of the input.
        names: The name of each value. All four counts must be among them.
        values: The counts, and any other values, in the order of `names`.
        input_spec: Supplies the two labels, and which of them is positive.

    Raises:
        GateError: If a count is invalid, or `input_spec` does not determine the positive label.
    """
    indices = find_binary_count_indices(names)
    rows = [[values[indices[count_name]] for count_name in row] for row in _COUNT_LAYOUT]
    labels = _resolve_binary_labels(source_name, input_spec)
    return RawMatrix.from_dense(source_name, rows, labels, labels)._replace(truth_axis="rows")


def read_binary_count_grid(
    source_name: str, rows: Sequence[Row], input_spec: InputSpec
) -> RawMatrix | None:
    """Read the four counts from `rows` of text cells, or return None if they are not named there.

    The names may be a row, as in "tp,fp,fn,tn" over "8,2,1,9", or a column, as in "tp,8" over
    "fp,2" and so on. `source_name` and `input_spec` are as in `build_binary_matrix`.

    Raises:
        GateError: If there is more than one set of counts.
    """
    non_blank_rows = [row for row in rows if get_row_width(row)]
    width = max(map(get_row_width, non_blank_rows))
    padded_rows = [[*row[:width], *[""] * (width - len(row))] for row in non_blank_rows]
    columns = list(zip(*padded_rows, strict=True))
    for lines in (padded_rows, columns):
        for index, names in enumerate(lines[:_MAX_HEADER_SEARCH_LINES]):
            if not find_binary_count_indices(names):
                continue
            value_lines = lines[index + 1 :]
            if len(value_lines) > 1:
                message = (
                    f"the file holds the TP, FP, FN and TN of {len(value_lines):,}"
                    " models or classes"
                )
                hint = "keep only the counts of the one that is meant"
                raise GateError(message, source_name, hint)
            if value_lines:
                return build_binary_matrix(source_name, names, value_lines[0], input_spec)
    return None


def _resolve_binary_labels(source_name: str, input_spec: InputSpec) -> list[str]:
    """Return the negative label and the positive label, in that order."""
    declared_label = input_spec.config.positive
    if input_spec.vocabulary is None:
        return ["negative", declared_label or "positive"]
    positive_label = resolve_positive_label(input_spec.vocabulary, declared_label, source_name)
    return sorted(input_spec.vocabulary.labels, key=lambda label: label == positive_label)
