"""Describe the result of one check.

A check's subject is what it applies to, such as "class cat in slice lang = de". Its statement is
what was observed, such as "recall fell 0.950 -> 0.700, over the 0.05 drop allowed".
"""

from fractions import Fraction

from gate.metrics.definitions import F1, Target
from gate.metrics.model_metrics import ModelMetrics
from gate.policy.model import RELATIVE_LIMITS, Waiver
from gate.report.data import ReportData
from gate.report.messages.error_counts import format_kept_predictions, format_true_positives
from gate.report.messages.numbers import (
    count_distinguishing_digits,
    format_count,
    format_decimal,
    format_interval,
)
from gate.report.messages.subjects import format_subject
from gate.report.messages.template import Message, TrustedText, list_names
from gate.report.messages.values import (
    format_allowed_change,
    format_delta_bounds,
    format_observed_values,
    format_rule_name,
    format_run_ranges,
)
from gate.rules.capability import get_worst_run
from gate.rules.estimate import Estimate
from gate.rules.results import (
    CapabilityResult,
    CheckResult,
    Exemption,
    LimitResult,
    Notice,
    RuleResult,
    SkipReason,
    get_limit,
)
lazy from gate.report.messages.notices import format_notice

_MIN_DISPLAYED_P_VALUE = 0.0001
_MAX_INTERVAL_DIGITS = 9

_MAX_INCIDENTAL_TRUE_POSITIVES = 2
"""If the baseline has no more true positives than this, the report points to `min_found`."""

_SKIP_REASONS: dict[SkipReason, Message] = {
    "no_baseline": t"there is no baseline",
    "new_class": t"the class is new",
    "new_slice": t"the baseline does not have the slice",
    "no_examples": t"the class has no examples",
    "undefined_baseline_value": t"the baseline's value is undefined",
    "no_other_class": t"the slice holds no other class to rank against",
    "zero_became_undefined": t"the value was 0 and is now undefined",
    "exempt_class_not_predicted": t"the class is no longer predicted, which is excused",
}
"""The reasons that have no values."""

_UNLABELLED_EXEMPTIONS: dict[Exemption, Message] = {
    "exempt": t", but it is listed under capability.exempt",
    "min_found": t", but so few are under capability.min_found",
}


def format_check_message(data: ReportData, check: CheckResult) -> Message:
    """Return the statement of `check`, preceded by its subject if that is a class or slice."""
    statement = format_check_statement(data, check)
    if check.slice is None and check.target.label is None:
        return statement
    return format_subject(check.slice, check.target) + t": " + statement


def format_check_statement(data: ReportData, check: CheckResult) -> Message:
    """Return what `check` observed, with its evidence and waiver but without its subject."""
    if check.status == "skipped":
        is_capability_check = isinstance(check, CapabilityResult)
        rule = t"the capability rule" if is_capability_check else format_rule_name(check)
        return t"{rule} is skipped: " + format_skip_reason(data, check)
    if isinstance(check, Notice):
        return format_notice(check, data.policy)

    if isinstance(check, CapabilityResult):
        if data.policy.is_unlabelled:
            statement = _format_unlabelled_capability_result(data, check)
        else:
            statement = _format_capability_result(data, check)
    elif check.delta_bounds:
        statement = _format_accuracy_bounds_result(data, check, check.delta_bounds)
    else:
        statement = _format_limit_result(data, check)
    return statement + _format_waiver(check, check.waiver) if check.waiver else statement


def format_skip_reason(data: ReportData, check: CheckResult) -> Message:
    """Return why `check`, whose status must be "skipped", was not evaluated."""
    if isinstance(check, Notice):
        return format_notice(check, data.policy)
    if isinstance(check, LimitResult) and check.skip_reason == "below_min_support":
        return t"it has fewer than min_support ({check.limit.min_support:,}) examples"
    assert check.skip_reason is not None
    return _SKIP_REASONS[check.skip_reason]


def _format_waiver(check: RuleResult, waiver: Waiver) -> Message:
    """Return a suffix that says who waived `check`, or why `waiver` does not apply."""
    if check.status == "waived":
        return t"; waived by {waiver.owner} until {waiver.expires}: {waiver.reason}"
    limit = get_limit(check)
    if not waiver.accepts_value(check.candidate, limit):
        return t"; its waiver accepts no worse than {format_decimal(waiver.worst_value)}"
    suffix = t"; its waiver expired on {waiver.expires}"
    if limit and limit.is_recovery_target and check.status == "fail":
        suffix += t". To write the drop off, delete the waiver, with approval"
    return suffix


# Limits


def _format_limit_result(data: ReportData, check: LimitResult) -> Message:
    statement = t"{format_observed_values(check)}"
    if check.status != "pass":
        statement += _format_evidence(data, check)
        if run_ranges := format_run_ranges(data, check.metric, check.slice, check.target):
            statement += t"; {run_ranges}"
    if check.is_violated and check.limit.is_recovery_target:
        return t"still owed: {statement}"
    return statement


def _format_accuracy_bounds_result(
    data: ReportData, check: LimitResult, delta_bounds: tuple[Fraction, Fraction]
) -> Message:
    """Return the bounds of the change in accuracy, and how they compare with the limit."""
    _, threshold = check.limit.compute_threshold_coefficients(0)
    digits = max(count_distinguishing_digits(bound, threshold) for bound in delta_bounds)
    change = t"accuracy {format_delta_bounds(delta_bounds, digits)}"
    allowed_change = format_allowed_change(check.limit, is_violated=check.is_violated)
    missing_label_count = data.count_missing_labels(check.slice)
    if not (missing_label_count and check.is_violated):
        return t"{change}, {allowed_change}{_format_evidence(data, check)}"

    # The evidence is omitted here, since it would describe only one of the two bounds.
    if check.status == "fail":
        return t"{change}, {allowed_change}"
    missing_rows = format_count(missing_label_count, "changed answer")
    return t"{change}, at worst {allowed_change}; it depends on {missing_rows} with no label"


def _format_evidence(data: ReportData, check: LimitResult) -> Message:
    """Return a suffix with the statistical evidence for `check`. It is empty if none is needed."""
    if check.estimate is None or check.status == "pass":
        return t""
    if check.is_violated and check.status == "inconclusive":
        return t"; no group got better, but too few got worse to tell that from chance"
    p_value = check.p_value
    if p_value is not None:
        # The interval is omitted: it is not corrected for multiple testing, so it could seem to
        # contradict the test.
        if check.is_not_significant:
            return t" (unconfirmed)"
        if p_value < _MIN_DISPLAYED_P_VALUE:
            return t" (beyond chance, p < {_MIN_DISPLAYED_P_VALUE})"
        return t" (beyond chance, p = {p_value:.2g})"
    limit = check.limit
    interval = check.estimate.interval
    if check.is_violated:
        return t" (bounds {format_interval(interval, signed=limit.is_delta)})"

    sample_size = _format_required_sample_size(data, check, check.estimate)
    if limit.name in RELATIVE_LIMITS:
        # The interval is that of the absolute change, which is not what this limit tests.
        return t", but is not proven; {sample_size} would settle it"
    _, threshold = limit.compute_threshold_coefficients(0)
    digits = max(count_distinguishing_digits(Fraction(bound), threshold) for bound in interval)
    bounds = format_interval(interval, min(digits, _MAX_INTERVAL_DIGITS), signed=limit.is_delta)
    return t", but is not proven (bounds {bounds}); {sample_size} would settle it"


def _format_required_sample_size(
    data: ReportData, check: LimitResult, estimate: Estimate
) -> Message:
    """Return how many examples or groups would prove `check`, as the subject of a sentence."""
    sample_size = estimate.required_sample_size
    if not sample_size:
        return t"at these rates no test set"
    candidate = data.overall_context.candidate
    amount = t"about {sample_size:,} {TrustedText(candidate.counts.sampling_units.plural_noun)}"
    if check.target.label is None and check.slice is None:
        return t"{amount} in all"

    amount += t" of this slice" if check.target.label is None else t" of this class"
    support = data.contexts[check.slice].candidate.get_support(check.target)
    if candidate.group_count or not support:
        return amount
    test_set_size = sample_size * candidate.example_count / support
    rounded_size = int(float(f"{test_set_size:.2g}"))  # two significant digits
    return t"{amount}, or {rounded_size:,} in all,"


# The capability rule


def _format_capability_result(data: ReportData, check: CapabilityResult) -> Message:
    """Return whether the class of `check` is lost, and which exemption applies."""
    label = check.target.label or ""
    context = data.contexts[check.slice]
    comparison = context.comparison
    true_positives = format_true_positives(context, label)
    is_never_found = check.capability_failure == "never found"
    if check.capability_failure is None:
        return t"not lost: found {true_positives}"
    if check.exemption == "minority_of_runs":
        outcome = t"never found" if is_never_found else t"lost"
        run_names = list_names(check.failing_runs)
        return t"{outcome} by {run_names}, but not by the median run: found {true_positives}"
    if is_never_found and check.baseline:
        return t"never found, as in the baseline's worst run: found {true_positives}"
    if is_never_found or comparison is None:
        if label in data.overall_context.new_labels or check.is_violated:
            return t"new, and never found: found {true_positives}"
        return t"neither model finds it" if comparison else t"the candidate never finds it"

    statement = t"lost: found {true_positives}"
    if check.capability_failure == "excess_false_positives":
        baseline_f1 = format_decimal(comparison.baseline.compute_value(F1, Target(label)))
        candidate_f1 = format_decimal(comparison.candidate.compute_value(F1, Target(label)))
        statement = t"lost: swamped by false positives, so F1 fell {baseline_f1} -> {candidate_f1}"
    return statement + _format_exemption(check, comparison.baseline)


def _format_exemption(check: CapabilityResult, baseline: ModelMetrics) -> Message:
    """Return a suffix that names the exemption of a lost class, or suggests one."""
    if check.exemption == "min_recall":
        return t", but that may be chance, and its recall was under capability.min_recall"
    if check.exemption == "exempt":
        return t", but it is listed under capability.exempt"
    label = check.target.label or ""
    counts = get_worst_run(baseline, label).get_class_counts(label)
    if check.exemption == "min_found":
        return t", but the baseline's {counts.tp:,} is under capability.min_found"
    # `min_found` never exempts a class whose baseline recall is 0.5 or more.
    if counts.tp <= _MAX_INCIDENTAL_TRUE_POSITIVES and 2 * counts.tp < counts.support:
        return t" (if so few are luck, raise capability.min_found)"
    return t""


def _format_unlabelled_capability_result(data: ReportData, check: CapabilityResult) -> Message:
    """Return whether the class of `check` is lost, in terms of the baseline's predictions."""
    if check.capability_failure is None:
        return t"not lost"
    if check.capability_failure == "excess_false_positives":
        statement = t"lost: swamped by other classes' inputs"
    else:
        statement = t"lost: too few keep it"
    if not check.exemption:
        return statement
    exemption = _UNLABELLED_EXEMPTIONS.get(check.exemption, t"")
    kept_predictions = format_kept_predictions(data.contexts[check.slice], check.target.label or "")
    return t"{statement}{exemption} ({kept_predictions})"
