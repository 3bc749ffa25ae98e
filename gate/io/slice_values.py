"""Map the raw values of a slice column to slice names.

A slice is the set of examples that have one value in a column. The values are either binned into
ranges of a number, a date or a word count, or normalized to one spelling each.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import pairwise

from gate.dataframe.number_formats import PLAIN, infer_number_format, reject_point_thousands
from gate.errors import GateError
from gate.text import canonicalize_literal, normalize_text, quote_value

_ISO_DATE_LENGTH = len("YYYY-MM-DD")


def normalize_slice_numbers(source_name: str, column: str, values: Sequence[str]) -> dict[str, str]:
    """Map `values` of the slice `column` to the format `PLAIN`, or return {} if they are in it.

    Raises:
        GateError: Located in `source_name`, if the number format is mixed or ambiguous.
    """
    subject = f"the numbers in the slice column {quote_value(column)}"
    number_format = infer_number_format(values, subject, source_name)
    if number_format.decimal_mark == ".":
        reject_point_thousands(values, subject, source_name)
    if number_format == PLAIN:
        return {}
    return {value: number_format.normalize(value) for value in values}


def map_to_ranges(
    values: Iterable[str], cuts: Sequence[str], *, by_word_count: bool
) -> dict[str, str]:
    """Return the name of the range that each of `values` lies in.

    Each of `cuts` is the inclusive start of a range. With `by_word_count`, a value is binned by its
    number of words. Otherwise it is binned as a number or a date, and maps to itself if it is
    neither. Numbers must have been normalized to the format `PLAIN`.
    """
    sorted_cuts = sorted(cuts, key=_parse_cut)
    boundaries = list(map(_parse_cut, sorted_cuts))
    unit = " words" if by_word_count else ""
    range_names = [
        f"under {sorted_cuts[0]}{unit}",
        *(f"{start} to under {end}{unit}" for start, end in pairwise(sorted_cuts)),
        f"at least {sorted_cuts[-1]}{unit}",
    ]
    mapping = {}
    for value in values:
        number = Decimal(len(value.split())) if by_word_count else _parse_number_or_date(value)
        # A stored baseline holds range names instead of the original values.
        if number is None or value in range_names:
            mapping[value] = normalize_text(value)
        else:
            mapping[value] = range_names[bisect_right(boundaries, number)]
    return mapping


def is_date(text: str) -> bool:
    """Return whether `text` starts with a date in the form YYYY-MM-DD."""
    return bool(re.match(r"\d{4}-\d\d-\d\d", text))


def _parse_number_or_date(text: str) -> Decimal | None:
    """Return `text` as a number, or None if it is not one. A date becomes the number YYYYMMDD."""
    if is_date(text):
        return PLAIN.parse(text[:_ISO_DATE_LENGTH].replace("-", ""))
    return PLAIN.parse(text)


def _parse_cut(cut: str) -> Decimal:
    return _parse_number_or_date(cut) or Decimal(0)


def map_to_canonical_spellings(
    values: Iterable[str], column: str, letter_case: str | None
) -> dict[str, str]:
    """Map each of `values` to the first spelling that occurs of the same value.

    Inputs may save one value differently, for example as `1` and `1.0`.

    Args:
        values: The raw values in all the inputs.
        column: The name of the slice column, for the error message.
        letter_case: `ignore` merges values that differ only in letter case, and `keep` does not.

    Raises:
        GateError: If two values differ only in letter case, and `letter_case` is None.
    """
    first_key_by_casefold: dict[str, str] = {}
    first_spelling_by_key: dict[str, str] = {}
    mapping = {}
    for value in values:
        spelling = normalize_text(value)
        key = _canonicalize_slice_value(spelling)
        first_key = first_key_by_casefold.setdefault(key.casefold(), key)
        if first_key != key and letter_case is None:
            raise GateError(
                f"the slice values {quote_value(first_key)} and {quote_value(key)} differ only in"
                " letter case",
                f"column {quote_value(column)}",
                "under `slices`, set `letter_case: ignore` if they are one slice, or"
                " `letter_case: keep` if they are two",
            )
        if letter_case == "ignore":
            key = first_key
        mapping[value] = first_spelling_by_key.setdefault(key, spelling)
    return mapping


def _canonicalize_slice_value(value: str) -> str:
    # A timestamp may be saved with or without zero fractional seconds, and a midnight time.
    if match := re.fullmatch(r"(\d{4}-\d\d-\d\d)[ T]([\d:]+)(\.0+)?", value):
        date_part, time_part, _ = match.groups()
        return f"{date_part} {time_part}".removesuffix(" 00:00:00")
    return canonicalize_literal(value)
