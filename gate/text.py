"""String utilities for text that comes from the user, such as labels, ids and column names.

They normalize such text for comparison, and escape, truncate and quote it for messages, for YAML
and for the shell.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from decimal import Decimal
from itertools import islice
from zlib import crc32
lazy from difflib import get_close_matches

MAX_EXAMPLES_SHOWN = 5
"""The number of examples that a message lists by default."""

NUMBER_PATTERN = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
"""The regular expression of a decimal number. Python, Polars and Spark all use it."""

_ZERO_WIDTH_JOINERS = "\u200c\u200d"
"""The zero-width non-joiner and joiner. Persian, Indic scripts and emoji need them unescaped."""

_MAX_QUOTED_LENGTH = 60
"""The length to which an error message truncates a value."""

_MAX_REPORTED_LENGTH = 200
"""The length to which a report truncates a value."""

_ELLIPSIS = "..."

_MAX_MATCHED_LENGTH = 200
"""The number of leading characters of a name that `find_closest_match` compares."""

_MAX_FUZZY_CHOICES = 2000
"""The number of choices that `find_closest_match` searches for an approximate match."""

_MAX_CHOICES_SHOWN = 20
"""The number of valid choices that a hint lists."""

_YAML_KEYWORDS = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
"""The words that YAML 1.1 reads as a boolean or as null."""

_INTEGRAL_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)\.0+|-?[0-9](\.[0-9]+)?[eE]\+[01][0-9]")
"""The ways in which a float column prints an integer, such as `3.0` and `1.2e+05`."""


def normalize_text(text: str) -> str:
    """Return `text` in Unicode normalization form NFC, without surrounding whitespace."""
    return unicodedata.normalize("NFC", text.strip())


def canonicalize_literal(text: str) -> str:
    """Return the canonical spelling of `text` if it is a boolean or an integral float.

    `True` and `TRUE` become `true`, and `1.0` becomes `1`. Any other text is returned unchanged.
    """
    if text in ("True", "TRUE", "False", "FALSE"):
        return text.lower()
    if _INTEGRAL_FLOAT.fullmatch(text):
        number = Decimal(text)
        if number == int(number):
            return str(int(number))
    return text


def escape_control_characters(text: str) -> str:
    """Escape every part of `text` that a terminal or a CI runner would interpret as a command."""
    if not text.isprintable():
        text = "".join(map(_escape_unprintable_character, text))
    if "##" in text:
        # CI runners execute `##[error]` and `##vso[...]` at any position in a line.
        text = re.sub(r"(##\w*)\[", r"\1\\x5b", text)
    return text


def _escape_unprintable_character(character: str) -> str:
    if character.isprintable() or character in _ZERO_WIDTH_JOINERS:
        return character
    return repr(character)[1:-1]


def truncate_middle(text: str, max_length: int = _MAX_QUOTED_LENGTH) -> str:
    """Shorten `text` to at most `max_length` characters by replacing its middle with an ellipsis.

    The end is kept because names and paths often differ only there.
    """
    if len(text) <= max_length:
        return text
    suffix_length = max_length // 3
    prefix_length = max_length - suffix_length - len(_ELLIPSIS)
    return text[:prefix_length] + _ELLIPSIS + text[-suffix_length:]


def truncate_and_escape(text: str) -> str:
    """Return `text` as a report displays it: truncated, and with control characters escaped.

    Truncated text ends with a checksum, so that values that differ only in the middle remain
    distinct.
    """
    displayed_text = escape_control_characters(truncate_middle(text, _MAX_REPORTED_LENGTH))
    if len(text) <= _MAX_REPORTED_LENGTH:
        return displayed_text
    checksum = crc32(text.encode(errors="replace"))
    return f"{displayed_text} #{checksum:08x}"


def quote_value(value: object) -> str:
    """Return `value` as text in single quotes, truncated for use in an error message."""
    return f"'{truncate_middle(str(value))}'"


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun` in the matching number: "1 class" or "1,200 classes"."""
    if count == 1:
        return f"{count:,} {noun}"
    plural_suffix = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{plural_suffix}"


def format_list(
    items: Collection[str],
    format_item: Callable[[str], str] = quote_value,
    *,
    max_items: int = MAX_EXAMPLES_SHOWN,
    total_count: int | None = None,
) -> str:
    """Return the first items separated by commas, as in "'a', 'b' and 3 more".

    Args:
        items: The items, in display order.
        format_item: The function that formats each displayed item.
        max_items: The largest number of items to display.
        total_count: The size of the whole collection, if `items` is only a part of it. None
            means `len(items)`.
    """
    displayed_items = [format_item(item) for item in islice(items, max_items)]
    if total_count is None:
        total_count = len(items)
    omitted_count = total_count - len(displayed_items)
    text = ", ".join(displayed_items)
    return f"{text} and {omitted_count:,} more" if omitted_count else text


def find_closest_match(name: str, choices: Iterable[str]) -> str | None:
    """Return the item of `choices` most similar to `name`, ignoring case. None if none is close."""
    choices_by_casefold = {choice.casefold(): choice for choice in choices}
    query = name.casefold()[:_MAX_MATCHED_LENGTH]
    if query in choices_by_casefold:
        return choices_by_casefold[query]
    matches = get_close_matches(query, list(islice(choices_by_casefold, _MAX_FUZZY_CHOICES)), n=1)
    return choices_by_casefold[matches[0]] if matches else None


def suggest_alternative(name: str, choices: Collection[str]) -> str:
    """Return a hint for the unknown `name`: the closest of `choices`, or else a list of them."""
    match = find_closest_match(name, choices)
    if match is not None:
        return f"did you mean {quote_value(match)}?"
    return f"expected one of {format_list(choices, max_items=_MAX_CHOICES_SHOWN)}"


def format_yaml_scalar(text: str) -> str:
    """Return `text` as a YAML scalar, in double quotes unless it is a plain word or an integer.

    A word such as `no` is quoted too, since some YAML parsers would read it as a boolean.
    """
    is_plain = re.fullmatch(r"[A-Za-z][\w./-]*|0|[1-9][0-9]*", text) is not None
    if is_plain and text.lower() not in _YAML_KEYWORDS:
        return text
    escaped_text = text.replace("\\", "\\\\").replace('"', '\\"')
    printable_text = "".join(
        character if character.isprintable() else f"\\U{ord(character):08x}"
        for character in escaped_text
    )
    return f'"{printable_text}"'


def quote_shell_argument(text: str) -> str:
    """Return `text` in single quotes, escaped so that a POSIX shell reads it as one literal."""
    return "'" + text.replace("'", "'\\''") + "'"
