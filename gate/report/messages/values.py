"""Phrase the values of a check, and how they compare with its limit.

These phrases consist of numbers and the product's words, and never hold user text. An arrow always
leads from the baseline's value to the candidate's.
"""

import re
from fractions import Fraction
from functools import cache

from gate.metrics.counts import Slice
from gate.metrics.definitions import OVERALL, Target
from gate.policy.model import RELATIVE_LIMITS, Limit
from gate.report.data import ReportData
from gate.report.messages.numbers import (
    DEFAULT_DIGITS,
    count_distinguishing_digits,
    format_decimal,
    format_number,
    format_range,
)
from gate.report.messages.template import Message, TrustedText, join_messages
from gate.rules.results import CheckResult, LimitResult

_ACRONYMS = ("f1", "mcc", "auc", "ece", "fpr")


@cache
def format_metric_name(metric_name: str) -> TrustedText:
    """Return the policy key `metric_name` in prose, such as "macro F1" for "macro_f1"."""
    words = (
        re.sub(r"^top_", "top-", metric_name)
        .replace("brier", "Brier")
        .replace("hamming", "Hamming")
        .replace("iou", "IoU")
        .split("_")
    )
    return TrustedText(" ".join(word.upper() if word in _ACRONYMS else word for word in words))


def format_check_values(check: LimitResult, *, includes_baseline: bool = True) -> TrustedText:
    """Return the values of `check` without words, such as "0.950 -> 0.700".

    The baseline's value is omitted if it is None or if `includes_baseline` is false. On an
    unlabelled test set, a check of accuracy gives the bounds of its change instead.
    """
    if check.delta_bounds:
        bounds = (format_number(bound, signed=True) for bound in check.delta_bounds)
        return TrustedText(" to ".join(dict.fromkeys(bounds)))
    if includes_baseline and check.baseline is not None:
        return TrustedText(f"{format_number(check.baseline)} -> {format_number(check.candidate)}")
    return format_number(check.candidate)


def format_allowed_change(limit: Limit, *, is_violated: bool) -> TrustedText:
    """Return a phrase such as "over the 0.05 drop allowed", for `limit` and `is_violated`."""
    if limit.name in RELATIVE_LIMITS:
        amount = f"{float(limit.threshold * 100):.12g}%"
    else:
        amount = f"{float(limit.threshold):.12g}"
    if limit.name == "min_gain":
        return TrustedText(
            f"{'short of' if is_violated else 'meeting'} the gain of {amount} required"
        )
    direction = limit.name.rpartition("_")[2]  # "drop" or "rise"
    if not limit.threshold:
        return TrustedText(f"no {direction} allowed")
    return TrustedText(f"{'over' if is_violated else 'within'} the {amount} {direction} allowed")


def format_observed_values(check: LimitResult) -> TrustedText:
    """Return the metric of `check` with its values, and how they compare with its limit."""
    limit = check.limit
    values = (check.baseline or 0, check.candidate or 0, limit.threshold)
    is_integer_count = limit.metric_definition.kind == "count" and all(
        value.denominator == 1 for value in values
    )
    min_digits = 0 if is_integer_count else DEFAULT_DIGITS
    if limit.is_delta:
        comparison = _format_change(check, limit, min_digits)
    else:
        comparison = _format_absolute_value(check, limit, min_digits)
    return TrustedText(f"{format_metric_name(check.metric)} {comparison}")


def format_rule_name(check: CheckResult) -> TrustedText:
    """Return the policy keys that name `check`, such as "recall max_drop" or "capability"."""
    return _join_rule_keys(check.metric, check.limit_name)


@cache
def _join_rule_keys(metric_name: str, limit_name: str) -> TrustedText:
    return TrustedText(metric_name if limit_name == metric_name else f"{metric_name} {limit_name}")


def format_delta_bounds(bounds: tuple[Fraction, Fraction], digits: int = DEFAULT_DIGITS) -> Message:
    """Return a predicate such as "fell by 0.020", or a range if the two `bounds` differ."""
    lower, upper = bounds
    if lower != upper:
        return t"changed by between {float(lower):+.{digits}f} and {float(upper):+.{digits}f}"
    if not lower:
        return t"is the same"
    verb = t"rose" if lower > 0 else t"fell"
    return t"{verb} by {format_decimal(abs(lower), digits)}"


def format_run_ranges(
    data: ReportData, metric_name: str, data_slice: Slice | None = None, target: Target = OVERALL
) -> Message | None:
    """Return each model's range over its runs of `metric_name` on `target` in `data_slice`.

    Return None if each model has a single run.
    """
    if data.overall_context.seed_variance is None:
        return None
    values_by_model = data.compute_run_values(metric_name, data_slice, target)
    ranges = (format_range(values) for values in values_by_model if values)
    return t"runs " + join_messages(t" -> ", ranges)


def _format_absolute_value(check: LimitResult, limit: Limit, min_digits: int) -> str:
    """Return a phrase such as "0.400 is below the minimum 0.500"."""
    is_minimum = limit.metric_definition.direction > 0
    limit_kind = "minimum" if is_minimum else "maximum"
    if check.candidate is None:
        threshold = format_decimal(limit.threshold, min_digits)
        return f"is undefined, which cannot meet the {limit_kind} {threshold}"

    verb = "meets"
    if check.is_violated:
        verb = "is below" if is_minimum else "is above"
    digits = count_distinguishing_digits(check.candidate, limit.threshold, min_digits)
    threshold = format_decimal(limit.threshold, digits)
    return f"{format_decimal(check.candidate, digits)} {verb} the {limit_kind} {threshold}"


def _format_change(check: LimitResult, limit: Limit, min_digits: int) -> str:
    """Return a phrase such as "fell 0.950 -> 0.700, over the 0.05 drop allowed"."""
    baseline = check.baseline or 0
    candidate = check.candidate
    if candidate is None:
        return f"went from {format_decimal(baseline)} to undefined"

    slope, offset = limit.compute_threshold_coefficients(baseline)
    digits = max(
        count_distinguishing_digits(candidate, slope * baseline + offset, min_digits),
        count_distinguishing_digits(candidate, baseline, min_digits),
    )
    if candidate == baseline:
        change = f"stayed at {format_decimal(candidate, digits)}"
    else:
        verb = "rose" if candidate > baseline else "fell"
        change = f"{verb} {format_decimal(baseline, digits)} -> {format_decimal(candidate, digits)}"
    return f"{change}, {format_allowed_change(limit, is_violated=check.is_violated)}"
