"""The capability rule: the candidate must not lose a class that the baseline predicts correctly.

The rule applies to every policy, in every slice, whatever the evidence mode.
`detect_capability_failure` defines when a class is lost. An *exemption* turns such a failure into
a warning. With several runs, each candidate run is compared with the baseline's worst run.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from gate.metrics.counts import ModelCounts
from gate.metrics.definitions import F1, RECALL, ClassCounts, Metric, Target
from gate.metrics.model_metrics import ModelMetrics, build_model_metrics, compute_mean_counts
from gate.policy.model import CapabilityConfig, Policy
from gate.rules.context import SliceContext
from gate.rules.results import CapabilityFailure, CapabilityResult, Exemption, SkipReason, Status
from gate.stats.multiple_testing import apply_holm_correction
lazy from gate.stats.significance import compute_unpaired_class_p_value


def evaluate_capability_rule(
    context: SliceContext, new_labels: frozenset[str]
) -> list[CapabilityResult]:
    """Return the result of the capability rule for each class in `context`.

    `new_labels` are the classes that the baseline's test set lacked. In a slice, a class with an
    "exempt" or "min_found" exemption has no result.
    """
    checks = []
    for label in context.labels:
        if check := _evaluate_class(context, label, is_new=label in new_labels):
            checks.append(check)

    # These two exemptions can be revoked only once all the classes are known.
    revoked_indices = {
        *_find_significant_low_recall_failures(context, checks),
        *_find_failures_across_most_runs(context, checks),
    }
    for index in revoked_indices:
        checks[index] = replace(checks[index], status="fail", is_violated=True, exemption=None)
    return checks


def detect_capability_failure(
    baseline: ClassCounts,
    candidate: ClassCounts,
    config: CapabilityConfig,
    weighted_counts: tuple[ClassCounts, ClassCounts] | None = None,
    *,
    is_slice: bool = False,
) -> CapabilityFailure | None:
    """Return how the candidate loses one class, or None if it does not.

    After the candidate's counts are scaled to the size of the baseline's test set, the class is:

    - "never found" if it has examples, and neither model has a true positive.
    - "missed" if the candidate has no true positive, or has fewer than `keep` times the
      baseline's and at least `min_loss` fewer.
    - "excess_false_positives" if its F1 is below `keep` times the baseline's, with at least
      `min_loss` more false positives.

    Args:
        baseline: The baseline's counts for the class, in rows.
        candidate: The candidate's counts for the class, in rows.
        config: The policy's `capability` settings.
        weighted_counts: The baseline's and the candidate's counts by weight. `keep` applies to
            these, and `min_loss` to rows. None if the rows have no weights.
        is_slice: Whether the counts are of a slice. "missed" then always needs `min_loss` fewer
            true positives, and "excess_false_positives" needs the baseline to have at least
            `min_loss`.
    """
    weighted_baseline, weighted_candidate = weighted_counts or (baseline, candidate)
    if not weighted_baseline.tp:
        if weighted_candidate.support and not weighted_candidate.tp:
            return "never found"
        return None

    candidate = _rescale_counts(candidate, baseline)
    weighted_candidate = _rescale_counts(weighted_candidate, weighted_baseline)
    has_no_true_positives = not weighted_candidate.tp
    if has_no_true_positives and not is_slice:
        return "missed"
    is_recall_too_low = (
        has_no_true_positives or weighted_candidate.tp < config.keep * weighted_baseline.tp
    )
    if is_recall_too_low and baseline.tp - candidate.tp >= config.min_loss:
        return "missed"

    # Among many slices, some have one or two true positives and a few errors by chance alone.
    if is_slice and baseline.tp < config.min_loss:
        return None
    if candidate.fp - baseline.fp >= config.min_loss:
        candidate_f1 = F1.compute_value(weighted_candidate) or 0
        baseline_f1 = F1.compute_value(weighted_baseline) or 0
        if candidate_f1 < config.keep * baseline_f1:
            return "excess_false_positives"
    return None


def get_exemption(label: str, baseline: ModelMetrics, policy: Policy) -> Exemption | None:
    """Return the setting of `policy` that turns a capability failure of `label` into a warning.

    `min_found` is for a class whose few true positives in `baseline` may be accidental, so it does
    not apply if the recall on a labelled test set is at least 0.5. Returns None if no setting
    applies.
    """
    config = policy.capability
    counts = baseline.get_class_counts(label)
    if label in config.exempt:
        return "exempt"
    has_half_recall = not policy.is_unlabelled and 0 < counts.support <= 2 * counts.tp
    if counts.tp < config.min_found and not has_half_recall:
        return "min_found"
    if config.min_recall:
        recall = baseline.compute_value(RECALL, Target(label)) or 0
        if recall < config.min_recall:
            return "min_recall"
    return None


def get_worst_run(model: ModelMetrics, label: str, metric: Metric = RECALL) -> ModelMetrics:
    """Return the run of `model` with the lowest `metric` for `label`. Undefined counts as 0."""
    if len(model.runs) == 1:
        return model
    return min(model.runs, key=lambda run: run.compute_value(metric, Target(label)) or 0)


def _evaluate_class(context: SliceContext, label: str, *, is_new: bool) -> CapabilityResult | None:
    """Return the result of the rule for `label`, or None if the slice does not check it."""
    config = context.policy.capability
    comparison = context.comparison
    target = Target(label)
    baseline, candidate = _select_models(context, label)

    exemption = get_exemption(label, get_worst_run(baseline, label), context.policy)
    if context.slice and exemption in ("exempt", "min_found"):
        return None
    if is_new:
        exemption = _get_new_class_exemption(label, candidate, config)

    run_failures = [_detect_run_failure(context, baseline, run, label) for run in candidate.runs]
    failures = [failure for failure in run_failures if failure is not None]
    failure = failures[0] if failures else None
    is_in_few_runs = failure is not None and 2 * len(failures) <= len(run_failures)
    if is_in_few_runs and not _detect_run_failure(
        context, baseline, _compute_median_run(candidate, label), label
    ):
        if exemption:
            failure = None
        else:
            exemption = "minority_of_runs"

    status: Status = "pass"
    skip_reason = None
    if failure:
        status = "warn" if exemption else "fail"
    elif not baseline.get_support(target):
        status = "skipped"
        skip_reason = _get_skip_reason(context, label)

    baseline_recall = baseline.compute_value(RECALL, target)
    estimate = None
    if comparison and comparison.supports_intervals and baseline_recall is not None:
        estimate = context.build_estimate(RECALL, target, comparison)
    return CapabilityResult(
        status=status,
        target=target,
        slice=context.slice,
        baseline=baseline_recall,
        candidate=candidate.compute_value(RECALL, target),
        location=config.location,
        is_violated=status == "fail",
        estimate=estimate,
        skip_reason=skip_reason,
        capability_failure=failure,
        exemption=exemption,
        failing_runs=_get_failing_run_names(context, run_failures),
    )


def _select_models(context: SliceContext, label: str) -> tuple[ModelMetrics, ModelMetrics]:
    """Return the metrics of the baseline and the candidate on which `label` is checked.

    They cover the shared examples, unless the baseline has none of the class. Without a baseline,
    its metrics are those of an empty test set.
    """
    comparison = context.comparison
    if comparison is None:
        empty_baseline = build_model_metrics(ModelCounts.from_matrix({}), context.candidate.config)
        return empty_baseline, context.candidate
    if comparison.baseline.get_class_counts(label).support:
        return comparison.baseline, comparison.candidate
    return comparison.baseline, context.candidate


def _get_new_class_exemption(
    label: str, candidate: ModelMetrics, config: CapabilityConfig
) -> Exemption | None:
    """Return the exemption of a new class. With `min_loss` examples, it needs a true positive."""
    if label in config.exempt:
        return "exempt"
    if candidate.get_support(Target(label)) < config.min_loss:
        return "min_found"
    return None


def _detect_run_failure(
    context: SliceContext, baseline: ModelMetrics, candidate_run: ModelMetrics, label: str
) -> CapabilityFailure | None:
    """Return how `candidate_run` loses `label` relative to the worst run of `baseline`.

    The worst run is that with the lowest recall. A "excess_false_positives" result is then checked
    again, against the run with the lowest F1.
    """

    def detect_against(baseline_run: ModelMetrics) -> CapabilityFailure | None:
        weighted_counts = (
            baseline_run.weighted.get_class_counts(label),
            candidate_run.weighted.get_class_counts(label),
        )
        return detect_capability_failure(
            baseline_run.get_class_counts(label),
            candidate_run.get_class_counts(label),
            context.policy.capability,
            weighted_counts,
            is_slice=context.slice is not None,
        )

    failure = detect_against(get_worst_run(baseline, label))
    if failure == "excess_false_positives":
        return detect_against(get_worst_run(baseline, label, F1))
    return failure


def _get_failing_run_names(
    context: SliceContext, run_failures: Sequence[CapabilityFailure | None]
) -> tuple[str, ...]:
    """Return the names of the candidate's runs that have a failure, if it has several runs."""
    run_set = context.counts.run_set
    if run_set is None or len(run_failures) <= 1:
        return ()
    named_failures = zip(run_set.candidate_names, run_failures, strict=False)
    return tuple(name for name, failure in named_failures if failure)


def _get_skip_reason(context: SliceContext, label: str) -> SkipReason:
    """Return why the baseline has no examples of `label`."""
    if context.comparison is None:
        return "no_baseline"
    return "new_class" if label in context.new_labels else "no_examples"


def _find_significant_low_recall_failures(
    context: SliceContext, checks: Sequence[CapabilityResult]
) -> set[int]:
    """Return the indices of the `checks` that fail significantly despite a "min_recall" exemption.

    Each failure gets an unpaired z-test of the candidate's median run against the baseline's worst
    run, with Holm's correction over all the classes that have this exemption. Like the rest of
    the rule, the test counts rows and ignores groups.
    """
    low_recall_checks = {
        index: check for index, check in enumerate(checks) if check.exemption == "min_recall"
    }

    def compute_failure_p_value(check: CapabilityResult) -> float:
        assert context.comparison is not None
        label = check.target.label or ""
        metric = F1 if check.capability_failure == "excess_false_positives" else RECALL
        baseline_run = get_worst_run(context.comparison.baseline, label, metric)
        candidate_run = _compute_median_run(context.comparison.candidate, label)
        return compute_unpaired_class_p_value(
            metric, baseline_run.get_class_counts(label), candidate_run.get_class_counts(label)
        )

    p_values = {
        index: compute_failure_p_value(check)
        for index, check in low_recall_checks.items()
        if check.capability_failure
    }
    alpha = float(1 - context.policy.confidence)
    return apply_holm_correction(p_values, len(low_recall_checks), alpha)


def _find_failures_across_most_runs(
    context: SliceContext, checks: Sequence[CapabilityResult]
) -> list[int]:
    """Return the indices of the "minority_of_runs" `checks`, if they cover most of the runs.

    The typical run then loses some class, even though no single class is lost by most runs.
    """
    indices = [index for index, check in enumerate(checks) if check.exemption == "minority_of_runs"]
    failing_runs = {name for index in indices for name in checks[index].failing_runs}
    return indices if 2 * len(failing_runs) > len(context.candidate.runs) else []


def _compute_median_run(model: ModelMetrics, label: str) -> ModelMetrics:
    """Return the run with the median F1 for `label`, or the mean counts of the middle two runs."""
    if len(model.runs) == 1:
        return model
    runs = sorted(model.runs, key=lambda run: run.compute_value(F1, Target(label)) or 0)
    middle_runs = runs[(len(runs) - 1) // 2 : len(runs) // 2 + 1]
    mean_counts = compute_mean_counts(ModelMetrics.average_runs(middle_runs))
    return build_model_metrics(mean_counts, model.config)


def _rescale_counts(counts: ClassCounts, reference: ClassCounts) -> ClassCounts:
    """Return `counts` at the same rates, with as many positives and negatives as `reference`.

    The two differ in size if the test set has grown.
    """
    positive_count = reference.support
    negative_count = reference.fp + reference.tn
    if counts.support == positive_count and counts.fp + counts.tn == negative_count:
        return counts
    true_positives = Fraction(counts.tp * positive_count, counts.support or 1)
    false_positives = Fraction(counts.fp * negative_count, (counts.fp + counts.tn) or 1)
    return ClassCounts(
        tp=true_positives,
        fp=false_positives,
        fn=positive_count - true_positives,
        tn=negative_count - false_positives,
    )
