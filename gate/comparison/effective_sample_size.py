"""The effective sample size of a test set with groups or weights.

Merging groups, or concentrating the weight on a few rows, lowers the power of every significance
test. The rules compare these sizes on the original and the edited test set.
"""

from typing import Any, NamedTuple

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.operations import Frame
from gate.io.runs import PredictionTable
from gate.metrics.counts import Slice
from gate.policy.model import Policy
lazy from gate.comparison.sampling_units import select_unit_id

type Subset = tuple[Slice | None, str | None]
"""A slice as (slice, None), a class as (None, label), or the whole test set as (None, None)."""


class SampleSize(NamedTuple):
    """Three measures of the size of one subset of the test set."""

    row_count: int
    unit_count: int
    """The number of sampling units: groups or, if the rows have no groups, rows."""
    effective_size: float
    """Kish's effective sample size, sum(w)^2 / sum(w^2), where w is each unit's total weight."""


def compute_sample_sizes(run: PredictionTable, policy: Policy) -> dict[Subset, SampleSize]:
    """Return the size of the test set of `run`, of each slice, and of each class of `policy`.

    The result is empty if the rows have neither groups nor weights, or are pre-counted.
    """
    if run.roles.isdisjoint({col.GROUP, col.WEIGHT}) or col.COUNT in run.roles:
        return {}
    weight = nw.col(col.WEIGHT) if col.WEIGHT in run.roles else nw.lit(1.0)
    frame = operations.materialize(
        run.frame.with_columns(unit=select_unit_id(run.frame), weight=weight, constant=nw.lit(0))
    )
    sizes: dict[Subset, SampleSize] = {(None, None): _compute_sizes_by(frame, "constant")[0]}

    for role, column in run.slice_columns.items():
        for value, sample_size in _compute_sizes_by(frame, role).items():
            sizes[Slice(column, value), None] = sample_size

    # `compute_correctness` takes paired rows, and yields an entry for each true label of a row.
    labels = list(policy.vocabulary.labels)
    self_paired = frame.with_columns(baseline_prediction=nw.col(col.PREDICTION))
    entries = policy.task.compute_correctness(self_paired, [col.ROW, "unit", col.WEIGHT], labels)
    for label_index, sample_size in _compute_sizes_by(entries, "label").items():
        if label_index >= 0:
            sizes[None, labels[label_index]] = sample_size
    return sizes


def _compute_sizes_by(frame: Frame, column: str) -> dict[Any, SampleSize]:
    """Return the sample size for each value of `column`. `frame` needs `unit` and `weight`."""
    weight = nw.col(col.WEIGHT)
    units = frame.group_by(column, "unit").agg(weight.sum(), nw.len())
    units = units.with_columns(squared_weight=weight * weight, unit_count=nw.lit(1))
    summed_columns = "len", "unit_count", col.WEIGHT, "squared_weight"
    sums = units.group_by(column).agg(nw.col(*summed_columns).sum())
    rows = operations.collect_rows(sums.select(column, *summed_columns))
    return {
        value: SampleSize(row_count, unit_count, total_weight**2 / (sum_of_squares or 1))
        for value, row_count, unit_count, total_weight, sum_of_squares in rows
    }
