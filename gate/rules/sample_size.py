"""Detection of test set edits that leave too little data to detect later regressions.

Merged groups or a few heavy rows lower the power of the significance tests, and the limits of a
slice that falls below `min_support` are skipped. Such edits need a maintainer's approval.
"""

from collections.abc import Iterator, Mapping

from gate.comparison.effective_sample_size import SampleSize, Subset
from gate.rules.evaluator import Evaluation
from gate.rules.results import Notice, select_limit_results

_MIN_RETAINED_SIZE_RATIO = 0.7
"""The proportion of a subset's independent sampling units that edits must retain."""
_MAX_TOLERATED_SIZE_LOSS = 2
"""A loss of at most this many units is accepted, whatever proportion it is."""


def check_effective_sample_sizes(
    baseline_sizes: Mapping[Subset, SampleSize],
    candidate_sizes: Mapping[Subset, SampleSize],
    *,
    allows_loosening: bool,
) -> Iterator[Notice]:
    """Yield a check for the first subset that is too small in `candidate_sizes`, if there is one.

    Both its number of sampling units and its effective size are compared with `baseline_sizes`.
    The check is a warning if `allows_loosening` is true.
    """
    for subset, baseline in baseline_sizes.items():
        candidate = candidate_sizes.get(subset)
        if candidate is None:
            continue
        # Removed rows have their own checks, so the size may shrink in proportion to the rows.
        row_ratio = min(candidate.row_count / baseline.row_count, 1)
        for baseline_size, candidate_size in (
            (baseline.unit_count, candidate.unit_count),
            (baseline.effective_size, candidate.effective_size),
        ):
            min_size = min(
                _MIN_RETAINED_SIZE_RATIO * baseline_size * row_ratio,
                baseline_size * row_ratio - _MAX_TOLERATED_SIZE_LOSS,
            )
            if candidate_size >= min_size:
                continue
            data_slice, label = subset
            values = frozendict(
                label=label,
                slice=data_slice,
                baseline_size=baseline_size,
                candidate_size=candidate_size,
            )
            yield Notice("reduced_sample_size", "warn" if allows_loosening else "fail", values)
            return


def check_slice_supports(
    current: Evaluation, original: Evaluation, *, allows_loosening: bool
) -> Iterator[Notice]:
    """Yield a check for the first slice limit that edits leave below `min_support`, if any.

    That is a limit that was evaluated on the `original` test set, and has too few examples in the
    `current` one. The check is a warning if `allows_loosening` is true.
    """
    for check in select_limit_results(original.checks):
        if check.slice is None or check.status == "skipped":
            continue
        context = current.contexts.get(check.slice)
        support = context.candidate.get_support(check.target) if context else 0
        if support < check.limit.min_support:
            values = frozendict(slice=check.slice, support=support)
            yield Notice("slice_below_min_support", "warn" if allows_loosening else "fail", values)
            return
