"""The prediction errors of every run, for the tests that compare several runs row by row.

Correct predictions are omitted, so the cost is proportional to the number of errors. An *error
cell* is a (truth, prediction) pair whose labels differ. The NumPy kernel identifies each cell by
an integer index.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial

lazy import narwhals as nw

from gate.comparison.aggregation import get_slice_columns
from gate.comparison.model import PairedRuns
from gate.comparison.sampling_units import NO_CELL, add_cell_indices, select_unit_id
from gate.dataframe import col, operations
from gate.dataframe.operations import Frame, Partition
from gate.metrics.counts import JointCell, RunErrorTable, Slice, UnitDifferences
from gate.policy.model import Policy
lazy from gate.dataframe.kernels.run_errors import RunErrors

type _ErrorCell = tuple[str, str]


class RunErrorIndex:
    """The errors of all runs, by slice. Nothing is computed until a table is requested.

    Attributes:
        get_error_table: Returns the cached `RunErrorTable` of a slice, or of the whole test set
            for None.
    """

    def __init__(
        self,
        pairs: Sequence[PairedRuns],
        baseline_run_count: int,
        candidate_run_count: int,
        policy: Policy,
    ) -> None:
        """Store the runs without querying their rows.

        Args:
            pairs: The pairs of runs, as in `AlignedRuns.pairs`.
            baseline_run_count: The number of distinct baseline runs in `pairs`.
            candidate_run_count: The number of distinct candidate runs in `pairs`.
            policy: The policy that provides the task and the labels.
        """
        self._pairs = pairs
        self._baseline_run_count = baseline_run_count
        self._candidate_run_count = candidate_run_count
        self._policy = policy
        self._cell_indices: dict[_ErrorCell, int] = {}
        self.get_error_table = cache(self._build_error_table)

    def _build_error_table(self, data_slice: Slice | None) -> RunErrorTable:
        # The first access to `_partitions` fills `_cell_indices`.
        partition = self._partitions.get(data_slice)
        if partition is None:
            return _SliceErrorTable(None, self._cell_indices)
        build_run_errors = partial(
            RunErrors,
            cell_count=len(self._cell_indices),
            baseline_run_count=self._baseline_run_count,
            run_count=self._baseline_run_count + self._candidate_run_count,
        )
        run_errors = partition.map_reduce(lambda batch: batch, build_run_errors)
        return _SliceErrorTable(run_errors, self._cell_indices)

    @cached_property
    def _partitions(self) -> dict[Slice | None, Partition]:
        """The errors in each slice, with the columns `run`, `cell`, `unit` and `weight`.

        `run` numbers the baseline's runs first. A slice without errors is absent.
        """
        slice_columns = get_slice_columns(self._pairs[0])
        runs = [(pair, col.BASELINE_PREDICTION) for pair in self._pairs[: self._baseline_run_count]]
        runs += [(pair, col.PREDICTION) for pair in self._pairs[: self._candidate_run_count]]
        error_frames = [
            errors.with_columns(run=nw.lit(run_index, nw.Int64))
            for run_index, (pair, prediction_column) in enumerate(runs)
            for errors in self._select_errors(pair.frame, prediction_column, list(slice_columns))
        ]
        all_errors = operations.materialize(nw.concat(error_frames))
        return operations.partition_by_slice(all_errors, slice_columns)

    def _select_errors(
        self, frame: Frame, prediction_column: str, slice_roles: list[str]
    ) -> Iterator[Frame]:
        """Yield one run's errors, as frames of `cell`, `unit`, `weight` and `slice_roles`."""
        weight = nw.col(col.WEIGHT) if col.WEIGHT in frame.collect_schema() else nw.lit(1.0)
        prediction = nw.col(prediction_column)
        retained_columns = ["unit", col.WEIGHT, *slice_roles]
        frame = frame.with_columns(unit=select_unit_id(frame), weight=weight)
        # Entries are built from paired rows, so the run is paired with itself.
        wrong_rows = frame.filter(prediction != nw.col(col.TRUTH)).select(
            col.ROW,
            col.TRUTH,
            *retained_columns,
            baseline_prediction=prediction,
            prediction=prediction,
        )
        entry_tables = self._policy.task.build_count_entries(
            operations.materialize(wrong_rows),
            retained_columns,
            list(self._policy.vocabulary.labels),
        )
        for entries in entry_tables:
            indexed_entries = add_cell_indices(entries, self._assign_cell_index)
            yield indexed_entries.filter(nw.col("cell") >= 0).select("cell", *retained_columns)

    def _assign_cell_index(self, cell: JointCell) -> int:
        """Return the index of `cell`, allocated on first use, or `NO_CELL` if it is no error."""
        truth, _, prediction = cell
        if truth == prediction:
            return NO_CELL
        return self._cell_indices.setdefault((truth, prediction), len(self._cell_indices))


class _SliceErrorTable:
    """The `RunErrorTable` of one slice. `run_errors` is None if no run has an error in it."""

    def __init__(
        self, run_errors: RunErrors | None, cell_indices: Mapping[_ErrorCell, int]
    ) -> None:
        self._run_errors = run_errors
        self._cell_indices = cell_indices

    def get_error_cells(self, label: str | None) -> Iterable[_ErrorCell]:
        """Return the error cells that involve `label`, or all of them if it is None."""
        if label is None:
            return self._cell_indices
        return self._cells_by_label.get(label, ())

    def compute_unit_differences(self, gains: Mapping[_ErrorCell, float]) -> UnitDifferences:
        """Return how the runs differ in each sampling unit, given each error cell's `gains`."""
        if self._run_errors is None:
            return UnitDifferences((), (0, 0))
        gains_by_index = {self._cell_indices[cell]: gains[cell] for cell in sorted(gains)}
        return UnitDifferences(*self._run_errors.compute_unit_differences(gains_by_index))

    @cached_property
    def _cells_by_label(self) -> Mapping[str, list[_ErrorCell]]:
        cells_by_label = defaultdict(list)
        for cell in self._cell_indices:
            for label in cell:
                cells_by_label[label].append(cell)
        return cells_by_label
