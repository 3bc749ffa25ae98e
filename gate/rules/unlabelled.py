"""Evaluation of limits on the change in accuracy, when the test set is unlabelled.

The change is unknown, but lies between its values under the worst and the best labels that the
changed rows could have (see `gate.comparison.unlabelled_bounds`). Each limit is evaluated in both
cases. It fails if even the best case fails, and is inconclusive if missing labels decide it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction

from gate.metrics.counts import AccuracyBounds, ComparisonCounts, ModelCounts, Slice
from gate.metrics.definitions import METRICS, OVERALL
from gate.metrics.markers import CORRECT
from gate.metrics.model_metrics import MetricConfig, build_model_metrics
from gate.policy.model import Policy
from gate.rules.context import SliceContext, SliceContexts
from gate.rules.evidence import apply_evidence_modes
from gate.rules.limits import evaluate_limit
from gate.rules.results import LimitResult, Status
lazy from gate.comparison.unlabelled_bounds import build_correctness_policy


def evaluate_accuracy_bounds(policy: Policy, contexts: SliceContexts) -> Iterator[LimitResult]:
    """Yield the result of each limit of `policy` on the change in accuracy, in each of `contexts`.

    The results have `delta_bounds` instead of values. A labelled test set yields nothing.
    """
    bounds_by_slice = {
        data_slice: context.counts.accuracy_bounds
        for data_slice, context in contexts.items()
        if context.counts.accuracy_bounds
    }
    worst_case_checks = _evaluate_case(
        policy, {data_slice: bounds.worst_case for data_slice, bounds in bounds_by_slice.items()}
    )
    best_case_checks = _evaluate_case(
        policy, {data_slice: bounds.best_case for data_slice, bounds in bounds_by_slice.items()}
    )
    for worst_case, best_case in zip(worst_case_checks, best_case_checks, strict=True):
        bounds = bounds_by_slice[worst_case.slice]
        if best_case.status == "fail":
            check = best_case
        elif bounds.missing_label_count and worst_case.is_violated:
            status: Status = "inconclusive" if worst_case.limit.severity == "fail" else "warn"
            check = replace(worst_case, status=status, is_not_significant=False)
        else:
            check = worst_case
        yield replace(
            check, baseline=None, candidate=None, delta_bounds=compute_accuracy_delta_bounds(bounds)
        )


def compute_accuracy_delta_bounds(bounds: AccuracyBounds) -> tuple[Fraction, Fraction]:
    """Return the minimum and the maximum of candidate accuracy - baseline accuracy in `bounds`.

    They are equal once every changed row has a label.
    """
    return _compute_accuracy_delta(bounds.worst_case), _compute_accuracy_delta(bounds.best_case)


def _evaluate_case(
    policy: Policy, counts_by_slice: Mapping[Slice | None, ComparisonCounts]
) -> list[LimitResult]:
    """Evaluate the accuracy limits, with their evidence modes, on one imputation of the labels."""
    contexts = [
        SliceContext(build_correctness_policy(policy), data_slice, counts, frozenset())
        for data_slice, counts in counts_by_slice.items()
    ]
    checks = [
        evaluate_limit(context, OVERALL, limit)
        for context in contexts
        for limit in context.rules.overall.values()
        if policy.uses_accuracy_bounds(limit)
    ]
    return apply_evidence_modes(checks, policy.confidence)


def _compute_accuracy_delta(counts: ComparisonCounts) -> Fraction:
    assert counts.baseline is not None
    return _compute_accuracy(counts.candidate) - _compute_accuracy(counts.baseline)


def _compute_accuracy(counts: ModelCounts) -> Fraction:
    """Return the accuracy from `counts` whose only class is `CORRECT`, or 0 if it is undefined."""
    model = build_model_metrics(counts, MetricConfig({CORRECT: 0}))
    return Fraction(model.compute_value(METRICS["accuracy"]) or 0)
