"""Row-level sums for test sets whose counts are not independent, equally weighted trials.

A *sampling unit* is what was sampled independently: a group if the rows have groups, and
otherwise a row. With groups, weights, or several labels per example, confidence intervals and
significance tests need sums within each unit. This module computes them from the rows on demand.

A *cell* is a tuple of (truth, baseline prediction, candidate prediction). The NumPy kernels
identify each cell by an integer index.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, override

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.operations import ColumnMapping, Frame, Partition
from gate.metrics.counts import ComparisonCounts, CountsBySlice, JointCell, Slice
from gate.metrics.sampling_units import SamplingUnits
from gate.metrics.set_entries import TRIALS_PER_EXAMPLE
from gate.stats.design_effect import CellValues, ClusteredUnits, ClusterVariance
from gate.tasks.base import CountEntries, Task
lazy from gate.dataframe.kernels.unit_sums import (
    build_cluster_variance_query,
    build_unit_sums_query,
)

NO_CELL = -1
"""The cell index of an entry that is to be ignored."""


def select_unit_id(frame: Frame) -> nw.Expr:
    """Return an expression for the integer id of each row's sampling unit in `frame`.

    It is the lowest row number in the row's group or, without groups, the row's own number.
    """
    row_number = nw.col(col.ROW).cast(nw.Int64)
    if col.GROUP in frame.collect_schema():
        return row_number.min().over(col.GROUP)
    return row_number


def build_sampling_units(
    frame: Frame,
    entry_tables: Sequence[CountEntries],
    slice_columns: Mapping[str, str],
    weighted_counts: CountsBySlice,
    task: Task,
) -> dict[Slice | None, SamplingUnits]:
    """Return the sampling units of each slice, and of the whole test set under None.

    Args:
        frame: The paired rows.
        entry_tables: The entries that `task` built from `frame`.
        slice_columns: The name of each slice column, by its role in `frame`.
        weighted_counts: The counts of those entries, weighted if the rows have weights.
        task: The task, which says whether a label can occur repeatedly in one example.
    """
    cells = list(weighted_counts[None].joint_counts)
    unit_table = _UnitTable(frame, entry_tables, slice_columns, cells)
    return {
        data_slice: _RowBackedUnits(unit_table, data_slice, counts, task)
        for data_slice, counts in weighted_counts.items()
    }


def add_cell_indices(entries: CountEntries, get_cell_index: Callable[[JointCell], int]) -> Frame:
    """Return the frame of `entries` with a `cell` column, as computed by `get_cell_index`.

    `get_cell_index` is called once for each distinct combination of values, in sorted order.
    """
    frame, cell_columns, get_cell = entries
    combinations = operations.materialize(
        frame.select(*cell_columns).unique().with_row_index("combination", order_by=[*cell_columns])
    )
    rows = operations.collect_rows(
        combinations.select("combination", *cell_columns).sort("combination")
    )
    cell_indices = {combination: get_cell_index(get_cell(values)) for combination, *values in rows}
    combinations = operations.map_columns(
        combinations, cell=ColumnMapping("combination", cell_indices, NO_CELL)
    )
    return frame.join(combinations.drop("combination"), on=[*cell_columns])


class _UnitTable:
    """The entries by sampling unit and cell. It is shared by all slices, and built on first use.

    Attributes:
        cell_indices: The index of each cell. Cells that count whole examples come first.
        example_cell_count: The number of those leading cells, which together hold each example
            once. For a single-label task, that is all the cells.
    """

    def __init__(
        self,
        frame: Frame,
        entry_tables: Sequence[CountEntries],
        slice_columns: Mapping[str, str],
        cells: Sequence[JointCell],
    ) -> None:
        self._frame = frame
        self._entry_tables = entry_tables
        self._slice_columns = slice_columns
        example_cells = sorted(cell for cell in cells if cell[0] in TRIALS_PER_EXAMPLE)
        label_cells = sorted(cell for cell in cells if cell[0] not in TRIALS_PER_EXAMPLE)
        self.cell_indices = {cell: index for index, cell in enumerate(example_cells + label_cells)}
        self.example_cell_count = len(example_cells) or len(cells)
        self.is_grouped = col.GROUP in frame.collect_schema()
        self.is_weighted = col.WEIGHT in frame.collect_schema()

    @cached_property
    def group_count(self) -> int | None:
        """The number of groups in the whole test set, or None if the rows have no groups."""
        if not self.is_grouped:
            return None
        return operations.count_rows(self._frame.select(col.GROUP).unique())

    @cached_property
    def partitions(self) -> dict[Slice | None, Partition]:
        """The entries of each slice, as `unit`, `cell`, `weight` and `squared_weight`."""
        frame = nw.concat([self._index_entries(entries) for entries in self._entry_tables])
        weight = nw.col(col.WEIGHT) if self.is_weighted else nw.lit(1.0)
        is_precounted = col.COUNT in frame.collect_schema()
        multiplicity = nw.col(col.COUNT).cast(nw.String).cast(nw.Float64) if is_precounted else 1
        frame = frame.with_columns(
            unit=select_unit_id(frame),
            weight=weight * multiplicity,
            squared_weight=weight * weight * multiplicity,
        )
        if self.is_grouped:
            frame = frame.group_by("unit", "cell", *self._slice_columns).agg(
                nw.col(col.WEIGHT, "squared_weight").sum()
            )
        frame = frame.select("unit", col.WEIGHT, "squared_weight", "cell", *self._slice_columns)
        frame = operations.materialize(frame.filter(nw.col("cell") >= 0))
        return operations.partition_by_slice(frame, self._slice_columns)

    def _index_entries(self, entries: CountEntries) -> Frame:
        """Return `entries` as `row`, `cell`, the slices, and any group, weight and count."""
        design_columns = [
            column
            for column in (col.GROUP, col.WEIGHT, col.COUNT)
            if column in entries.frame.collect_schema()
        ]
        frame = add_cell_indices(entries, lambda cell: self.cell_indices.get(cell, NO_CELL))
        return frame.select(col.ROW, "cell", *design_columns, *self._slice_columns)


class _RowBackedUnits(ClusteredUnits):
    """The sampling units of one slice, whose sums are queried from a `_UnitTable`."""

    def __init__(
        self, unit_table: _UnitTable, data_slice: Slice | None, counts: ComparisonCounts, task: Task
    ) -> None:
        super().__init__(counts, repeats_labels=task.repeats_labels)
        self._unit_table = unit_table
        self._slice = data_slice
        self.group_count = unit_table.group_count
        self.is_unweighted_rows = not unit_table.is_grouped and not unit_table.is_weighted

    @override
    def compute_variance(
        self, gradients: CellValues, max_influences: CellValues
    ) -> ClusterVariance:
        fields = self._run_query(
            build_cluster_variance_query,
            gradients,
            max_influences,
            corrects_leverage=self._unit_table.is_grouped,
        )
        return ClusterVariance(*fields)

    @override
    def sum_by_unit(self, gains: CellValues) -> list[tuple[float, int]]:
        return list(self._run_query(build_unit_sums_query, gains))

    def _run_query(
        self, build_query: Callable[..., Any], *cell_values: CellValues, **options: bool
    ) -> Any:
        """Run a kernel on this slice, with each of `cell_values` keyed by cell index."""
        cell_indices = self._unit_table.cell_indices
        indexed_values = [
            (
                {cell_indices[cell]: value for cell, value in values.by_cell.items()},
                values.per_example,
            )
            for values in cell_values
        ]
        partition = self._unit_table.partitions[self._slice]
        query = build_query(
            *indexed_values, len(cell_indices), self._unit_table.example_cell_count, **options
        )
        return partition.map_reduce(*query)
