"""The errors of several training runs, from which the differences between runs are computed.

A *unit* is an independent sampling unit: a row, or a group of rows. A *cell* is a numbered pair of
a true label and a wrong prediction. The *gain* of a cell is the change in a metric that one such
error causes, relative to a correct prediction.
"""

from collections.abc import Mapping

import numpy as np

from gate.dataframe.kernels.unit_sums import count_scaled_values, round_significant_digits
from gate.dataframe.operations import Arrays
from gate.metrics.arrays import Array

_RELATIVE_TOLERANCE = 1e-10
"""A result this small, relative to the numbers that it was computed from, is rounding error."""


class RunErrors:
    """Every error of every run, sorted by cell so that a query reads only the cells it needs."""

    def __init__(
        self, rows: Arrays, cell_count: int, baseline_run_count: int, run_count: int
    ) -> None:
        """Index the errors by cell.

        Args:
            rows: One row per error, with its `unit`, `run`, `cell` and `weight`. Runs are numbered
                from 0, the baseline's first.
            cell_count: The number of cells.
            baseline_run_count: The number of baseline runs.
            run_count: The number of baseline and candidate runs together.
        """
        order = np.argsort(rows["cell"], kind="stable")
        self._units = rows["unit"][order]
        self._runs = rows["run"][order]
        self._weights = rows["weight"][order]
        self._cell_starts = np.searchsorted(rows["cell"][order], np.arange(cell_count + 1))
        self._baseline_run_count = baseline_run_count
        self._run_count = run_count

    def compute_unit_differences(
        self, gains: Mapping[int, float]
    ) -> tuple[list[tuple[float, int]], tuple[float, float]]:
        """Return the fields of `UnitDifferences`, given the `gains` of some cells.

        Let g(u, r) be the weighted sum of the gains of the errors of run r in unit u, and m(u) its
        mean over the runs of one model.

        Returns:
            The non-zero values of the candidate's m(u) minus the baseline's, in the form of
            `count_scaled_values`. Then the sum over units and runs of (g(u, r) - m(u))^2, for the
            baseline and for the candidate.
        """
        pair_keys, pair_gains = self._sum_gains_by_unit_and_run(gains)
        units, unit_indices = np.unique(pair_keys // self._run_count, return_inverse=True)
        is_baseline = pair_keys % self._run_count < self._baseline_run_count

        def summarize_runs(is_selected: Array, run_count: int) -> tuple[Array, float]:
            """Return m(u) and the sum of squares for the model whose pairs are `is_selected`."""
            model_units = unit_indices[is_selected]
            model_gains = pair_gains[is_selected]
            means = np.bincount(model_units, model_gains, len(units)) / run_count
            deviations = model_gains - means[model_units]
            # A run without an error in a unit has g = 0 there, and deviates by the mean itself.
            error_free_run_counts = run_count - np.bincount(model_units, minlength=len(units))
            sum_of_squares = deviations @ deviations + error_free_run_counts @ means**2
            return means, _remove_rounding_error(sum_of_squares, pair_gains @ pair_gains)

        candidate_run_count = self._run_count - self._baseline_run_count
        baseline_means, baseline_squares = summarize_runs(is_baseline, self._baseline_run_count)
        candidate_means, candidate_squares = summarize_runs(~is_baseline, candidate_run_count)

        differences = candidate_means - baseline_means
        tolerance = _RELATIVE_TOLERANCE * np.abs(pair_gains).max(initial=0)
        differences[np.abs(differences) <= tolerance] = 0
        difference_counts = count_scaled_values(differences[differences != 0])
        return difference_counts, (baseline_squares, candidate_squares)

    def _sum_gains_by_unit_and_run(self, gains: Mapping[int, float]) -> tuple[Array, Array]:
        """Return the key `unit * run_count + run` and g(u, r) of each pair that has an error."""
        cells = np.fromiter(gains, int, len(gains))
        starts = self._cell_starts[cells]
        error_counts = self._cell_starts[cells + 1] - starts
        # This concatenates range(start, start + error_count) for all cells, without a Python loop.
        offsets = np.repeat(starts - error_counts.cumsum() + error_counts, error_counts)
        error_indices = np.arange(error_counts.sum()) + offsets

        error_gains = np.repeat(np.fromiter(gains.values(), float), error_counts)
        error_keys = self._units[error_indices] * self._run_count + self._runs[error_indices]
        pair_keys, pair_indices = np.unique(error_keys, return_inverse=True)
        return pair_keys, np.bincount(pair_indices, self._weights[error_indices] * error_gains)


def _remove_rounding_error(value: float, scale: float) -> float:
    """Return `value` rounded, or 0 if it is negligible relative to `scale`."""
    return round_significant_digits(value) if value > _RELATIVE_TOLERANCE * scale else 0.0
