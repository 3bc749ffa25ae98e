"""Read a confusion matrix from the text that NumPy, PyTorch or Python prints for an array.

The array may be surrounded by other output, which may include a list of its labels::

    labels: ['cat' 'dog']
    [[8 1]
     [2 9]]
"""

import re

from gate.errors import GateError
from gate.io.input_spec import InputSpec
from gate.io.matrix.model import RawMatrix

_ROW_PATTERN = r"\[([-+\d\s,.e]*+)\]"
_ARRAY_PATTERN = re.compile(rf"\[\s*+(?:{_ROW_PATTERN}[\s,.]*+)++\]")
_STRING_PATTERN = r"""['"]([^'"\n]*)['"]"""
_STRING_LIST_PATTERN = rf"\[(?:\s*{_STRING_PATTERN},?)+\s*\]"

_JSON_START_PATTERN = r'\s*(\{|\[\s*[{"])'
"""Matches the start of a JSON object, or of a JSON array of objects or strings."""

_MAX_HEADER_SEARCH_LINES = 30


def read_printed_matrix(source_name: str, text: str, input_spec: InputSpec) -> RawMatrix | None:
    """Read the two-dimensional array that is printed in `text`, the start of `source_name`.

    Returns None if there is none, or if the array is only a value within a JSON document or within
    a table that has the columns that `input_spec` requires.

    Raises:
        GateError: If there are several arrays, or the array is abbreviated or is not a matrix of
            counts.
    """
    is_two_dimensional = "[[" in text and "[[[" not in text
    if not is_two_dimensional or re.match(_JSON_START_PATTERN, text):
        return None
    array_matches = list(_ARRAY_PATTERN.finditer(text))
    if not array_matches or _is_structured_data(text[: array_matches[0].start()], input_spec):
        return None
    if len(array_matches) > 1:
        message = f"the file holds {len(array_matches):,} printed arrays"
        raise GateError(message, source_name, "keep only the confusion matrix that is meant")
    array_text = array_matches[0][0]
    if "..." in array_text:
        hint = "write all of it, for example with np.savetxt"
        raise GateError("the printed matrix was cut short with '...'", source_name, hint)
    rows = [row.replace(",", " ").split() for row in re.findall(_ROW_PATTERN, array_text)]
    labels = _find_printed_labels(text, len(rows))
    matrix = RawMatrix.from_dense(source_name, rows, labels, labels)
    return matrix._replace(has_conventional_axes=True)


def _is_structured_data(preceding_text: str, input_spec: InputSpec) -> bool:
    """Return whether `preceding_text` opens an object, or has a prediction table's header."""
    if "{" in preceding_text:
        return True
    lines = preceding_text.splitlines()[:_MAX_HEADER_SEARCH_LINES]
    return any(input_spec.is_table_header(re.split(r"[,;|\t]", line)) for line in lines)


def _find_printed_labels(text: str, label_count: int) -> list[str] | None:
    """Return the first list of `label_count` quoted strings in `text`, or None if there is none."""
    for match in re.finditer(_STRING_LIST_PATTERN, text):
        labels = re.findall(_STRING_PATTERN, match[0])
        if len(labels) == label_count:
            return labels
    return None
