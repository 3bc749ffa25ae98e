"""Checks for results that a bug in the user's pipeline explains better than a model does.

Examples are a stale prediction file, or a prediction column that is a copy of the truth. The
results are notices (see `gate.rules.results`), which no policy configures or waives.
"""

from collections.abc import Iterator

from gate.metrics.counts import AccuracyBounds
from gate.metrics.definitions import Target
from gate.metrics.markers import CORRECT
from gate.rules.context import SliceContext
from gate.rules.degenerate_runs import check_degenerate_runs
from gate.rules.results import Notice, Status

_MIN_FIXED_ERRORS_TO_WARN = 5
"""A model seldom fixes this many errors at once without making any, so that draws a warning."""
_MIN_FIXED_ERRORS_FOR_APPROVAL = 10
"""From this many, a candidate without errors is inconclusive until a maintainer approves it."""
_MIN_SUSPICIOUS_POSITIVE_FLIPS = 10
"""Partial labels that always favour the candidate are suspicious from this many changed rows."""


def run_sanity_checks(overall: SliceContext, *, allows_loosening: bool) -> list[Notice]:
    """Return a notice for each anomaly in `overall`, the context of the whole test set.

    If `allows_loosening` is true, a notice that needs approval is a warning, not inconclusive.

    Raises:
        GateError: If a baseline run is degenerate.
    """
    checks = [
        *check_degenerate_runs(overall),
        *_check_identical_predictions(overall),
        *_check_perfect_candidate(overall, allows_loosening=allows_loosening),
    ]
    # Only an unlabelled test set has accuracy bounds.
    if (bounds := overall.counts.accuracy_bounds) is not None:
        checks += _check_unpredicted_classes(overall)
        checks += _check_partial_labels(bounds, allows_loosening=allows_loosening)
    return checks


def _check_identical_predictions(overall: SliceContext) -> Iterator[Notice]:
    """Yield a warning if the two runs of any pair are identical, and the test set has not grown."""
    if overall.comparison is None:
        return
    is_identical_by_pair = [
        pair.is_identical and pair.shared_candidate is None for pair in overall.counts.run_pairs
    ]
    if any(is_identical_by_pair):
        values = frozendict(
            is_paired=overall.comparison.is_paired, affects_all_runs=all(is_identical_by_pair)
        )
        yield Notice("identical_predictions", "warn", values)


def _check_perfect_candidate(overall: SliceContext, *, allows_loosening: bool) -> Iterator[Notice]:
    """Yield a notice if a candidate run has no errors, while every baseline run has several."""
    if overall.comparison is None:
        return
    baseline_errors = min(run.error_count for run in overall.comparison.baseline.runs)
    if baseline_errors < _MIN_FIXED_ERRORS_TO_WARN:
        return
    if all(run.error_count for run in overall.candidate.runs):
        return
    needs_approval = baseline_errors >= _MIN_FIXED_ERRORS_FOR_APPROVAL and not allows_loosening
    status: Status = "inconclusive" if needs_approval else "warn"
    yield Notice("perfect_candidate", status, frozendict(baseline_error_count=baseline_errors))


def _check_unpredicted_classes(overall: SliceContext) -> Iterator[Notice]:
    """Yield a warning for each class that the baseline never predicts on an unlabelled test set."""
    for target in map(Target, overall.labels):
        # The baseline's predictions serve as the truth, so they determine the support.
        if not overall.candidate.get_support(target):
            yield Notice("unpredicted_class", "warn", target=target)


def _check_partial_labels(bounds: AccuracyBounds, *, allows_loosening: bool) -> Iterator[Notice]:
    """Yield notices if the partial labels seem copied from the candidate, or on the wrong rows."""
    worst_case = (bounds.worst_case.paired_counts or {})[CORRECT]
    is_candidate_always_correct = bounds.labels_copy_candidate or not (
        worst_case.negative_flips or worst_case.both_wrong
    )
    if is_candidate_always_correct and worst_case.positive_flips >= _MIN_SUSPICIOUS_POSITIVE_FLIPS:
        needs_approval = bounds.labels_copy_candidate and not allows_loosening
        yield Notice("labels_copy_candidate", "inconclusive" if needs_approval else "warn")
    if bounds.labels_are_misaligned:
        yield Notice("misaligned_labels", "warn" if allows_loosening else "inconclusive")
