"""Conversion of Python values to cells, and of cells to numbers and ids.

A cell is one value of a table, as the text that a CSV file would hold. A missing value is "".
"""

import json
import re
from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import Any, cast
lazy from uuid import UUID

from gate.dataframe.number_formats import (
    DECIMAL_COMMA,
    GROUPED_POINT,
    PLAIN,
    requires_decimal_comma,
)
from gate.errors import GateError
from gate.text import normalize_text, quote_value

type Row = Sequence[str]
"""The cells of one row of a table."""

FLOAT_ID_PATTERN = r"^(-?[0-9]+)\.0$"
"""An integer id that was saved as a float, such as `17.0`. Group 1 is the integer."""

_PLAIN_NUMBER = re.compile(PLAIN.pattern)
_AMBIGUOUS_THOUSANDS = re.compile(r"\s*[1-9][0-9]{0,2}\.000\s*")
_AMBIGUOUS_COMMA = re.compile(r"\s*[1-9][0-9]{0,2},[0-9]{3}\s*")

_MAX_COUNT = 10**24
_UUID_BYTE_COUNT = 16

_TO_LIST_METHODS = ("to_pylist", "tolist", "to_list")
"""The methods by which PyArrow, NumPy, pandas and Polars convert a column to a list."""


def to_text(value: object) -> str:
    """Return `value` as a cell.

    None, NaN and pandas' NA and NaT become "". Booleans, containers and arrays become JSON.
    """
    if isinstance(value, str):
        # str.__str__ converts an instance of a subclass, such as an enum member, to a plain str.
        return str.__str__(value) if value.isascii() else _escape_surrogates(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, set | frozenset):
        return to_text(sorted(map(to_text, value)))
    if getattr(value, "ndim", 0) > 0:
        return to_text(cast(Any, value).tolist())
    if isinstance(value, bytes):
        return _format_bytes(value)
    text = str(value)
    return "" if text == "nan" else text


def to_texts(values: Sequence[Any]) -> list[str]:
    """Apply `to_text` to each of `values`, with a fast path for a column of ASCII strings."""
    if set(map(type, values)) == {str} and all(map(str.isascii, values)):
        return list(values)
    return list(map(to_text, values))


def _format_bytes(data: bytes) -> str:
    """Return `data` as text if it is printable UTF-8, else as a UUID or in hexadecimal."""
    text = data.decode(errors="replace")
    if text.isprintable() and "\N{REPLACEMENT CHARACTER}" not in text:
        return text
    return str(UUID(bytes=data)) if len(data) == _UUID_BYTE_COUNT else data.hex()


def _escape_surrogates(text: str) -> str:
    """Escape the lone surrogates in `text`, which JSON can express but UTF-8 cannot encode."""
    return text.encode(errors="backslashreplace").decode()


def extract_json_field(cell: str, keys: Sequence[str]) -> str:
    """Return the value at the path `keys` in the JSON text `cell`, or "" if there is none.

    A key that is applied to a list is read as an index.
    """
    try:
        value = json.loads(cell)
        for key in keys:
            value = value[int(key) if isinstance(value, list) else key]
        return to_text(value)
    except LookupError, RecursionError, TypeError, ValueError:
        return ""


def is_column(value: Any) -> bool:
    """Return whether `value` is a list, tuple, range, series or non-scalar array."""
    if isinstance(value, list | tuple | range):
        return True
    has_to_list = (hasattr(value, method) for method in _TO_LIST_METHODS)
    return hasattr(value, "__len__") and any(has_to_list) and getattr(value, "ndim", 1) > 0


def to_list(column: Any, max_count: int | None = None) -> Sequence[Any]:
    """Return the first `max_count` values of `column` as Python objects, or all if it is None."""
    values: Sequence[Any] = getattr(column, "iloc", column)[:max_count]
    for method in _TO_LIST_METHODS:
        if hasattr(values, method):
            values = getattr(values, method)()
    return values


def parse_number(text: str) -> Decimal | None:
    """Return the number in `text`, a single value or a count, or None if it is not a number.

    A comma separates thousands if it can in a count: `1,234` is 1234, but `1,23` is 1.23 and
    `-1,234` is -1.234. Use `infer_number_format` for the values of any other column.
    """
    if _PLAIN_NUMBER.match(text):  # This is only a fast path.
        return Decimal(text)
    number = GROUPED_POINT.parse(text)
    if "," in text and (number is None or number < 0):
        return DECIMAL_COMMA.parse(text)
    return number


def has_fractional_part(text: str) -> bool:
    """Return whether `text` is a number that is not an integer."""
    number = parse_number(text)
    return number is not None and number != number.to_integral_value()


def parse_count(text: str) -> int:
    """Return the number of examples in `text`.

    Raises:
        ValueError: If `text` is not an integer from 0 to 1e24. The message is a predicate, such as
            "is negative", for the caller to put in a sentence.
    """
    number = parse_number(text)
    if number is None:
        raise ValueError("is not a number" if text.strip() else "is empty or NaN")
    if number < 0:
        raise ValueError("is negative")
    if number > _MAX_COUNT:
        raise ValueError("is above the limit of 1e24")
    if number != int(number):
        raise ValueError("is not a whole number; normalised values cannot be judged")
    return int(number)


def reject_ambiguous_thousands(counts: Collection[str], location: str) -> None:
    """Raise GateError at `location` if a mark in `counts` may or may not separate thousands.

    Next to a count without a dot, such as `2`, the count `8.000` could mean 8 or 8000. So could
    `8,000` next to a count with a decimal comma, such as `0,000`.
    """
    ambiguous_counts = []
    if any("." not in text for text in counts):
        ambiguous_counts += sorted(filter(_AMBIGUOUS_THOUSANDS.fullmatch, counts))
    if any("," in text and requires_decimal_comma(text) for text in counts):
        ambiguous_counts += sorted(filter(_AMBIGUOUS_COMMA.fullmatch, counts))
    if ambiguous_counts:
        message = f"the count {quote_value(ambiguous_counts[0])} may or may not be in thousands"
        raise GateError(message, location, "save it without thousands separators")


def get_row_width(row: Row) -> int:
    """Return the number of cells in `row`, not counting trailing blank cells."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def normalize_id(text: str) -> str:
    """Return the id `text` stripped, in Unicode NFC, and without the `.0` of an integer.

    Each backend applies the same rule to whole columns, and the three must agree.
    """
    return re.sub(FLOAT_ID_PATTERN, r"\1", normalize_text(text))
