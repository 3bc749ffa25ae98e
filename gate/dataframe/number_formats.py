"""The formats in which numbers are saved as text, and the rule that gives a column its format.

`1,500` is 1.5 with a decimal comma, and 1500 with a decimal point and digit grouping. A cell cannot
be parsed by itself, so `infer_number_format` chooses one format from all the cells of a column.

The regular expressions here have the same meaning in Python, Polars and Spark.
"""

import re
from collections.abc import Collection, Iterable
from decimal import Decimal
from functools import cache
from typing import Literal, NamedTuple

from gate.errors import GateError
from gate.text import NUMBER_PATTERN, quote_value

NEUTRAL_SEPARATORS = "'_ \u2019\u00a0\u2009\u202f"
"""The thousands separators that are never a decimal mark: apostrophes, underscore and spaces."""

POINT_THOUSANDS_PATTERN = r"^[-+]?[1-9][0-9]{0,2}[.][0-9]{3}$"
"""A number such as `1.500`, whose point could be a thousands separator."""

_FORMAT_HINT = "save the column with a decimal point, and no thousands separator"


class NumberFormat(NamedTuple):
    """The way in which the numbers of one column are written."""

    decimal_mark: Literal[".", ","]
    has_grouping: bool = False
    """Whether a number may have thousands separators."""

    @property
    def grouping_mark(self) -> str:
        """Whichever of the point and the comma is not `decimal_mark`."""
        return "," if self.decimal_mark == "." else "."

    @property
    def separator_pattern(self) -> str:
        """The regular expression of one thousands separator."""
        return f"[{self.grouping_mark}{NEUTRAL_SEPARATORS}]"

    @property
    def pattern(self) -> str:
        """The anchored regular expression of a number in this format."""
        mark = f"[{self.decimal_mark}]"
        ungrouped = NUMBER_PATTERN.replace(r"\.", mark)
        if not self.has_grouping:
            return f"^{ungrouped}$"
        groups = "|".join(
            f"(?:[{separators}][0-9]{{3}})+"
            for separators in (self.grouping_mark, NEUTRAL_SEPARATORS)
        )
        return f"^(?:{ungrouped}|[-+]?[1-9][0-9]{{0,2}}(?:{groups})(?:{mark}[0-9]*)?)$"

    def matches(self, text: str) -> bool:
        """Return whether `text`, without surrounding whitespace, is a number in this format."""
        return _compile_pattern(self).match(text.strip()) is not None

    def normalize(self, text: str) -> str:
        """Return `text` in the format `PLAIN`, or unchanged if it does not match this format."""
        return text.strip().translate(_build_translation(self)) if self.matches(text) else text

    def parse(self, text: str) -> Decimal | None:
        """Return the number in `text`, or None if it does not match this format."""
        if not self.matches(text):
            return None
        return Decimal(text if self == PLAIN else text.translate(_build_translation(self)))


PLAIN = NumberFormat(".")
"""The format that programs write by default, as in `1234.5`."""
DECIMAL_COMMA = NumberFormat(",")
GROUPED_POINT = NumberFormat(".", has_grouping=True)
GROUPED_COMMA = NumberFormat(",", has_grouping=True)


@cache
def _compile_pattern(number_format: NumberFormat) -> re.Pattern[str]:
    return re.compile(number_format.pattern)


@cache
def _build_translation(number_format: NumberFormat) -> dict[int, int | None]:
    """Return the `str.translate` table that converts `number_format` to `PLAIN`."""
    separators = number_format.grouping_mark + NEUTRAL_SEPARATORS
    return str.maketrans(number_format.decimal_mark, ".", separators)


def is_number(text: str) -> bool:
    """Return whether `text` is a number in any format."""
    return GROUPED_POINT.matches(text) or GROUPED_COMMA.matches(text)


def requires_decimal_comma(text: str) -> bool:
    """Return whether `text` is a number only if the decimal mark is a comma, as `0,5` is."""
    return GROUPED_COMMA.matches(text) and not GROUPED_POINT.matches(text)


def infer_number_format(
    cells: Iterable[str], subject: str, location: str, *, prefers_decimal_comma: bool = False
) -> NumberFormat:
    """Return the one format of the numbers in a column.

    A cell such as `0,5` or `1,234.5` determines the decimal mark, which is a point by default. The
    other mark is a thousands separator only if a cell such as `1,234.5` or `1,234,567` proves it.

    Args:
        cells: The cells of the whole column. Those that are not numbers are ignored.
        subject: A plural noun phrase for the cells in the error message, such as "the weights".
        location: The location of the error.
        prefers_decimal_comma: Whether a comma is the decimal mark if no cell determines the mark.

    Raises:
        GateError: If `cells` have both decimal marks, or a cell such as `1,500` remains ambiguous.
    """
    cells = list(cells)
    if all(PLAIN.matches(cell) or not is_number(cell) for cell in cells):
        return PLAIN
    point_cells = set(filter(GROUPED_POINT.matches, cells))
    comma_cells = set(filter(GROUPED_COMMA.matches, cells))
    point_only_cells = point_cells - comma_cells
    comma_only_cells = comma_cells - point_cells
    if point_only_cells and comma_only_cells:
        message = (
            f"{subject} mix decimal points and decimal commas, as in"
            f" {quote_value(max(point_only_cells))} and {quote_value(max(comma_only_cells))}"
        )
        raise GateError(message, location, _FORMAT_HINT)

    has_decimal_comma = comma_only_cells or (prefers_decimal_comma and not point_only_cells)
    number_format = DECIMAL_COMMA if has_decimal_comma else PLAIN
    mark = number_format.grouping_mark
    is_grouping_proven = any(mark in cell for cell in point_only_cells | comma_only_cells)
    ambiguous_cells = [cell for cell in point_cells & comma_cells if mark in cell]
    if ambiguous_cells and not is_grouping_proven:
        raise _build_ambiguity_error(max(ambiguous_cells), mark, subject, location)
    has_grouping = not all(map(number_format.matches, point_cells | comma_cells))
    return number_format._replace(has_grouping=has_grouping)


def reject_point_thousands(cells: Collection[str], subject: str, location: str) -> None:
    """Raise GateError if `cells`, read with a decimal point, may be integers: `250` and `1.500`.

    A program that pads 1.5 to `1.500` would also pad 250, so the point may separate thousands,
    unless a cell such as `0.5` or `1,234,567` disproves it. This applies to columns whose values
    often exceed 999. `subject` and `location` are as for `infer_number_format`.
    """
    numbers = [cell.strip() for cell in cells if GROUPED_POINT.matches(cell)]
    marked_numbers = [number for number in numbers if "." in number or "," in number]
    if not all(re.match(POINT_THOUSANDS_PATTERN, number) for number in marked_numbers):
        return
    padded_cells = [number for number in marked_numbers if number.endswith("0")]
    if padded_cells and len(marked_numbers) < len(numbers):
        raise _build_ambiguity_error(max(padded_cells), ".", subject, location)


def _build_ambiguity_error(cell: str, mark: str, subject: str, location: str) -> GateError:
    message = (
        f"{subject} may or may not be in thousands: the {quote_value(mark)} in"
        f" {quote_value(cell)} could be a decimal mark or a thousands separator"
    )
    return GateError(message, location, _FORMAT_HINT)
