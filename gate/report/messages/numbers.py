"""Format numbers for display. Checks use exact values, and never these rounded ones.

The results are `TrustedText`, so a message shows them without escaping.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import LiteralString

from gate import text
from gate.report.messages.template import TrustedText
from gate.rules.results import MetricValue

DEFAULT_DIGITS = 3
"""The number of decimal places of a metric value, unless more are needed to show a difference."""


def _round_ratio(numerator: int, denominator: int, digits: int) -> int:
    """Return `numerator / denominator * 10**digits`, rounded exactly with ties away from zero."""
    scale: int = 10**digits
    magnitude = (2 * abs(numerator) * scale + denominator) // (2 * denominator)
    return magnitude if numerator >= 0 else -magnitude


def format_decimal(
    value: MetricValue | float, digits: int = DEFAULT_DIGITS, *, signed: bool = False
) -> TrustedText:
    """Return `value` with `digits` decimal places, or "undefined" if it is None.

    If `signed` is true, a positive value gets a plus sign.
    """
    if value is None:
        return TrustedText("undefined")
    numerator, denominator = value.as_integer_ratio()
    sign = ""
    if numerator < 0:
        sign = "-"
    elif numerator > 0 and signed:
        sign = "+"
    magnitude = abs(_round_ratio(numerator, denominator, digits))
    integer_part, fractional_part = divmod(magnitude, 10**digits)
    if not digits:
        return TrustedText(f"{sign}{integer_part:,}")
    return TrustedText(f"{sign}{integer_part:,}.{fractional_part:0{digits}}")


def format_number(value: MetricValue, *, signed: bool = False) -> TrustedText:
    """Return an int `value` in full, and any other with enough decimals to show that it is not 0.

    If `signed` is true, a positive value gets a plus sign.
    """
    digits = 0 if isinstance(value, int) else count_distinguishing_digits(value or 0, 0)
    return format_decimal(value, digits, signed=signed)


def count_distinguishing_digits(
    first: Fraction | int, second: Fraction | int, min_digits: int = DEFAULT_DIGITS
) -> int:
    """Return the fewest decimal places at which `first` and `second` round to different values.

    The result is at least `min_digits`, and is exactly that if the two numbers are equal.
    """
    first_ratio = first.as_integer_ratio()
    second_ratio = second.as_integer_ratio()
    if first_ratio == second_ratio:
        return min_digits
    digits = min_digits
    while _round_ratio(*first_ratio, digits) == _round_ratio(*second_ratio, digits):
        digits += 1
    return digits


def format_percent(proportion: Fraction | int, digits: int = 1) -> TrustedText:
    """Return `proportion` as a percentage with `digits` decimal places."""
    return TrustedText(format_decimal(proportion * 100, digits) + "%")


def format_interval(
    interval: tuple[float, float], digits: int = DEFAULT_DIGITS, *, signed: bool = False
) -> TrustedText:
    """Return `interval` as "<lower> to <upper>", with `digits` and `signed` as for a decimal."""
    return TrustedText(
        " to ".join(format_decimal(bound, digits, signed=signed) for bound in interval)
    )


def format_range(values: Sequence[MetricValue]) -> TrustedText:
    """Return "<minimum> to <maximum>" of `values`, or one number if both read the same.

    An undefined value counts as 0.
    """
    if len(values) == 1 and values[0] is not None:
        return format_number(values[0])
    numbers = [Fraction() if value is None else value for value in values]
    minimum = format_number(min(numbers))
    maximum = format_number(max(numbers))
    return TrustedText(minimum if minimum == maximum else f"{minimum} to {maximum}")


def format_count(count: int, noun: LiteralString) -> TrustedText:
    """Return `count` followed by `noun` in the matching number: "1 class" or "1,200 classes"."""
    return TrustedText(text.format_count(count, noun))
