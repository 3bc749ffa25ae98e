"""Aggregation of rows into confusion counts, for the whole test set and for each slice.

A *slice* is the set of examples that have one value in one column. In a mapping by slice, the
key None is the whole test set. A slice column has two names: its *role* in the frame (`slice0`,
`slice1`, ...) and its name in the policy. A `slice_columns` argument maps the first to the second.

The task converts rows into *entries*: one for a single-label example, and several for a set of
labels or spans. Each entry is counted in a *cell*, which is a tuple of (truth, baseline
prediction, candidate prediction).
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

lazy import narwhals as nw

from gate.comparison.model import AlignedPair, PairedRuns
from gate.dataframe import col, operations
from gate.dataframe.operations import Frame
from gate.io.runs import AggregatedRun, PredictionTable, Run
from gate.metrics.counts import (
    AccuracyBounds,
    ComparisonCounts,
    CountsBySlice,
    JointCell,
    ModelCounts,
    Slice,
)
from gate.policy.model import Policy
from gate.tasks.base import CountEntries
lazy from gate.comparison.sampling_units import build_sampling_units
lazy from gate.comparison.scores import attach_scores
lazy from gate.comparison.unlabelled_bounds import (
    are_changed_labels_misaligned,
    are_labels_copied_from_candidate,
    build_correctness_policy,
    count_missing_labels,
    impute_extreme_cases,
)

_EMPTY_COUNTS = ModelCounts.from_matrix({})

_WEIGHT_SIGNIFICANT_DIGITS = 15
"""The number of significant digits of the largest weight to which all weights are rounded."""
_MIN_WEIGHT_EXPONENT = -300
"""The smallest decimal exponent of the weight resolution, whose reciprocal must fit a float."""
_WEIGHT_SPLIT_BASE = 10**8
"""Scaled weights are summed as a quotient and a remainder, since one sum could overflow Int64."""

type _GroupAggregator = Callable[..., Mapping[Any, Any]]
"""Maps `(frame, *columns)` to the example count or total weight of each tuple of values."""


def aggregate_counts(aligned: AlignedPair, policy: Policy) -> CountsBySlice:
    """Return the counts of both models in `aligned`, overall and for each slice of `policy`."""
    if isinstance(aligned, PairedRuns):
        return _aggregate_paired_runs(aligned, policy)
    return {
        data_slice: ComparisonCounts(
            candidate_counts,
            _get_slice_counts(aligned.baseline, data_slice),
            _get_slice_counts(aligned.shared_candidate, data_slice),
        )
        for data_slice, candidate_counts in aligned.candidate.counts.items()
    }


def aggregate_run(run: Run, policy: Policy, *, includes_fingerprint: bool = False) -> AggregatedRun:
    """Return the counts of `run` alone, overall and for each slice of `policy`.

    A run that is already aggregated is returned unchanged. If `includes_fingerprint` is true and
    `run` has ids, the result has their fingerprint. The ids must then have been read unhashed.
    """
    if isinstance(run, AggregatedRun):
        return run
    # Pairing the run with itself lets the code for paired rows count it.
    self_paired = run.frame.with_columns(baseline_prediction=nw.col(col.PREDICTION))
    comparisons = _count_and_attach_scores(self_paired, run.slice_columns, None, run, policy)
    counts = {data_slice: comparison.candidate for data_slice, comparison in comparisons.items()}
    fingerprint = None
    if includes_fingerprint and col.ID in run.roles:
        fingerprint = operations.compute_fingerprint(policy.task.select_true_labels(run.frame))
    return AggregatedRun(run.metadata, counts, fingerprint)


def get_slice_columns(paired: PairedRuns) -> dict[str, str]:
    """Return the name of each slice column in the frame of `paired`, by role."""
    slice_columns = paired.baseline.slice_columns | paired.candidate.slice_columns
    schema = paired.frame.collect_schema()
    return {role: name for role, name in sorted(slice_columns.items()) if role in schema}


def find_present_labels(run: Run, policy: Policy) -> set[str]:
    """Return the labels that have at least one example in `run`, under the task of `policy`."""
    if isinstance(run, PredictionTable):
        return policy.task.find_present_labels(run.frame)
    return run.counts[None].present_labels


def _get_slice_counts(run: AggregatedRun | None, data_slice: Slice | None) -> ModelCounts | None:
    """Return the possibly empty counts of `run` in `data_slice`, or None if `run` is None."""
    if run is None:
        return None
    return run.counts.get(data_slice, _EMPTY_COUNTS)


def _aggregate_paired_runs(paired: PairedRuns, policy: Policy) -> CountsBySlice:
    """Count the rows that both runs have and, if some were added, all the candidate's rows."""
    shared_counts = _count_and_attach_scores(
        paired.frame, get_slice_columns(paired), paired.baseline, paired.candidate, policy
    )
    if policy.is_unlabelled:
        return _attach_accuracy_bounds(shared_counts, paired, policy)
    if not paired.test_set_diff.added:
        return shared_counts

    counts = {}
    for data_slice, candidate_counts in aggregate_run(paired.candidate, policy).counts.items():
        comparison = shared_counts.get(data_slice) or ComparisonCounts.from_joint_counts({})
        counts[data_slice] = comparison._replace(
            candidate=candidate_counts, shared_candidate=comparison.candidate
        )
    return counts


def _attach_accuracy_bounds(
    counts: CountsBySlice, paired: PairedRuns, policy: Policy
) -> CountsBySlice:
    """Return the `counts` of an unlabelled test set, with `accuracy_bounds` set in each slice."""
    frame = paired.frame
    slice_columns = get_slice_columns(paired)
    correctness_policy = build_correctness_policy(policy)
    worst_frame, best_frame = impute_extreme_cases(frame, policy.vocabulary)
    worst_counts = _count_paired_rows(worst_frame, slice_columns, correctness_policy)
    best_counts = _count_paired_rows(best_frame, slice_columns, correctness_policy)
    missing_label_counts = count_missing_labels(frame, slice_columns)
    labels_copy_candidate = are_labels_copied_from_candidate(frame)
    labels_are_misaligned = policy.task.has_confusion_matrix and are_changed_labels_misaligned(
        frame
    )
    return {
        data_slice: comparison._replace(
            accuracy_bounds=AccuracyBounds(
                worst_counts[data_slice],
                best_counts[data_slice],
                missing_label_counts[data_slice],
                labels_copy_candidate,
                labels_are_misaligned,
            )
        )
        for data_slice, comparison in counts.items()
    }


def _count_and_attach_scores(
    frame: Frame,
    slice_columns: Mapping[str, str],
    baseline: PredictionTable | None,
    candidate: PredictionTable,
    policy: Policy,
) -> CountsBySlice:
    """Count the paired rows of `frame`, and attach their scores if the test set is labelled."""
    counts = _count_paired_rows(frame, slice_columns, policy)
    if col.SCORES not in frame.collect_schema() or policy.is_unlabelled:
        return counts
    return attach_scores(counts, frame, slice_columns, baseline, candidate, policy.metric_config)


def _count_paired_rows(
    frame: Frame, slice_columns: Mapping[str, str], policy: Policy
) -> CountsBySlice:
    """Count the paired rows of `frame`, with weighted counts and sampling units where needed."""
    design_columns = [name for name in (col.GROUP, col.WEIGHT) if name in frame.collect_schema()]
    entry_tables = policy.task.build_count_entries(
        frame, [*slice_columns, *design_columns], list(policy.vocabulary.labels)
    )
    counts = _aggregate_by_slice(entry_tables, slice_columns, operations.count_examples_by)

    weighted_counts = counts
    if col.WEIGHT in design_columns:
        sum_weights = partial(_sum_weights_by, _compute_weight_resolution(frame))
        weighted_counts = _aggregate_by_slice(entry_tables, slice_columns, sum_weights)
        counts = {
            data_slice: comparison.attach_weighted_counts(weighted_counts[data_slice])
            for data_slice, comparison in counts.items()
        }

    # Entries are independent, equally weighted trials only if each is a whole, ungrouped row.
    if design_columns or len(entry_tables) > 1:
        units = build_sampling_units(
            frame, entry_tables, slice_columns, weighted_counts, policy.task
        )
        counts = {
            data_slice: comparison.replace_model_fields(sampling_units=units[data_slice])
            for data_slice, comparison in counts.items()
        }
    return counts


def _aggregate_by_slice(
    entry_tables: Sequence[CountEntries],
    slice_columns: Mapping[str, str],
    aggregate_groups: _GroupAggregator,
) -> CountsBySlice:
    """Return the total of each cell in each slice, as computed by `aggregate_groups`.

    The whole test set comes first. Slices follow in the order of `slice_columns`, then by value.
    """
    joint_counts: defaultdict[Slice | None, defaultdict[JointCell, Any]] = defaultdict(
        lambda: defaultdict(int)
    )
    overall_counts = joint_counts[None]
    for frame, cell_columns, get_cell in entry_tables:
        for cell_values, total in aggregate_groups(frame, *cell_columns).items():
            overall_counts[get_cell(cell_values)] += total
    for frame, cell_columns, get_cell in entry_tables:
        for role, view in operations.split_by_column(frame, slice_columns):
            column = slice_columns[role]
            totals = aggregate_groups(view, role, *cell_columns)
            for (slice_value, *cell_values), total in totals.items():
                joint_counts[Slice(column, slice_value)][get_cell(cell_values)] += total

    column_indices = {column: index for index, column in enumerate(slice_columns.values())}
    sorted_slices = sorted(
        (data_slice for data_slice in joint_counts if data_slice is not None),
        key=lambda data_slice: (column_indices[data_slice.column], data_slice.value),
    )
    return {
        key: ComparisonCounts.from_joint_counts(dict(sorted(joint_counts[key].items())))
        for key in (None, *sorted_slices)
    }


def _compute_weight_resolution(frame: Frame) -> Fraction:
    """Return the power of ten to whose multiples the weights in `frame` are rounded."""
    ((max_weight,),) = operations.collect_rows(frame.select(nw.col(col.WEIGHT).max()))
    exponent = Decimal(max_weight or 1).adjusted() + 1 - _WEIGHT_SIGNIFICANT_DIGITS
    return Fraction(10) ** max(exponent, _MIN_WEIGHT_EXPONENT)


def _sum_weights_by(resolution: Fraction, frame: Frame, *columns: str) -> dict[Any, Fraction]:
    """Return the total weight in `frame` for each tuple of values in `columns`.

    Weights are summed as integer multiples of `resolution`, so that the result does not depend
    on the order of the rows.
    """
    scaled_weight = (nw.col(col.WEIGHT) * float(1 / resolution)).round().cast(nw.Int64)
    split_weights = frame.with_columns(
        high=scaled_weight // _WEIGHT_SPLIT_BASE, low=scaled_weight % _WEIGHT_SPLIT_BASE
    )
    sums = split_weights.group_by(*columns).agg(nw.col("high", "low").sum())
    return {
        tuple(values): (high * _WEIGHT_SPLIT_BASE + low) * resolution
        for *values, high, low in operations.collect_rows(sums.select(*columns, "high", "low"))
    }
