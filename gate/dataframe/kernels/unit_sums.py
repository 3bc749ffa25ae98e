"""Queries that sum values within each independent sampling unit: a row, or a group of rows.

The queries run on *entries*, which have these columns:

- `unit`: The number of the sampling unit.
- `cell`: The index of the entry's cell in the joint confusion counts.
- `weight`, `squared_weight`: The sum of the weights of the entry's rows, and of their squares.

An example with several labels has several entries. The *example cells* come first, and together
contain each example exactly once.
"""

from collections.abc import Callable, Mapping

import numpy as np

from gate.dataframe.kernels.score_queries import Query
from gate.dataframe.operations import Arrays
from gate.metrics.arrays import Array

IndexedCellValues = tuple[Mapping[int, float], float]
"""A value for each row of some cells, by cell index, and a value that every example adds."""

_MAX_DISTINCT_VALUES = 2000
"""Above this many distinct values, `count_scaled_values` rounds them to about three digits."""

_MIN_LEVERAGE_DIVISOR = 1e-9
"""The lower bound of 1 - leverage, which is 0 if a single unit has all the influence."""


def build_cluster_variance_query(
    gradients: IndexedCellValues,
    max_influences: IndexedCellValues,
    cell_count: int,
    example_cell_count: int,
    *,
    corrects_leverage: bool,
) -> Query:
    """Return a query for the cluster-robust variance of a linearised metric.

    Let a row have the weight w, the gradient g and the maximum influence a. Let G and A be the sums
    of w * g and w * a within a unit, and T the sum of A over all units. The query returns the
    fields of `ClusterVariance`, which are all 0 if T <= 0:

    - The variance: the sum of G^2 / (1 - h) over units, where h is the leverage.
    - The number of units with a non-zero A.
    - The typical influence of a unit: the sum of A^2 / T.
    - The typical influence of a row: the sum of w * a^2 / T.
    - The typical weight of a row: the sum of w^2 * a / T.

    Args:
        gradients: The derivative of the metric with respect to each cell's count.
        max_influences: How far the metric could move if the prediction of one row changed.
        cell_count: The number of cells.
        example_cell_count: The number of example cells.
        corrects_leverage: Whether h is A / T instead of 0. A large unit pulls the mean towards
            itself, which would otherwise bias the variance downwards when there are few units.
    """

    def reduce_batches(rows: Arrays) -> tuple[float, int, float, float, float]:
        unit_gradients, unit_influences = _sum_by_unit(rows, "gradient", "max_influence")
        total_influence = unit_influences.sum()
        if total_influence <= 0:
            return 0, 0, 0, 0, 0
        divisors = 1
        if corrects_leverage:
            divisors = np.maximum(1 - unit_influences / total_influence, _MIN_LEVERAGE_DIVISOR)
        row_influences = rows["max_influence"]
        return (
            round_significant_digits((unit_gradients**2 / divisors).sum()),
            int(np.count_nonzero(unit_influences)),
            round_significant_digits(unit_influences @ unit_influences / total_influence),
            round_significant_digits(rows["weight"] @ row_influences**2 / total_influence),
            round_significant_digits(rows["squared_weight"] @ row_influences / total_influence),
        )

    map_batch = _build_value_lookup(
        cell_count, example_cell_count, gradient=gradients, max_influence=max_influences
    )
    return map_batch, reduce_batches


def build_unit_sums_query(
    gains: IndexedCellValues, cell_count: int, example_cell_count: int
) -> Query:
    """Return a query for the weighted sum of `gains` in each unit, as `count_scaled_values` gives.

    There are `cell_count` cells, of which the first `example_cell_count` are example cells.
    """

    def reduce_batches(rows: Arrays) -> list[tuple[float, int]]:
        (unit_gains,) = _sum_by_unit(rows, "gain")
        return count_scaled_values(unit_gains)

    return _build_value_lookup(cell_count, example_cell_count, gain=gains), reduce_batches


def _build_value_lookup(
    cell_count: int, example_cell_count: int, **columns: IndexedCellValues
) -> Callable[[Arrays], Arrays]:
    """Return a map step that adds `columns`, and drops the entries for which all of them are 0."""
    dense_values = {
        name: _to_dense_array(values, cell_count, example_cell_count)
        for name, values in columns.items()
    }
    is_relevant_cell = np.any(list(dense_values.values()), axis=0)

    def map_batch(rows: Arrays) -> Arrays:
        indices = np.flatnonzero(is_relevant_cell[rows["cell"]])
        entries = {
            name: rows[name][indices] for name in ("unit", "weight", "squared_weight", "cell")
        }
        return entries | {name: values[entries["cell"]] for name, values in dense_values.items()}

    return map_batch


def _to_dense_array(values: IndexedCellValues, cell_count: int, example_cell_count: int) -> Array:
    by_cell, per_example = values
    dense_values = np.zeros(cell_count)
    dense_values[list(by_cell)] = list(by_cell.values())
    dense_values[:example_cell_count] += per_example
    return dense_values


def _sum_by_unit(rows: Arrays, *columns: str) -> list[Array]:
    """Return, for each of `columns`, its weighted sum within each unit of `rows`."""
    _, unit_indices = np.unique(rows["unit"], return_inverse=True)
    return [np.bincount(unit_indices, rows["weight"] * rows[column]) for column in columns]


def round_significant_digits(value: float) -> float:
    """Round `value` to 9 significant digits, since the others depend on the order of the rows."""
    return float(f"{value:.9g}")


def count_scaled_values(values: Array) -> list[tuple[float, int]]:
    """Return (value, count) pairs for `values`, divided by their largest magnitude.

    The list is empty if all values are 0.
    """
    max_magnitude = np.abs(values).max(initial=0)
    if not max_magnitude:
        return []
    scaled_values = (values / max_magnitude).round(9)
    distinct_values, counts = np.unique(scaled_values, return_counts=True)
    if len(distinct_values) > _MAX_DISTINCT_VALUES:
        # With this many values, three digits of each are accurate enough.
        mantissas, exponents = np.frexp(scaled_values)
        rounded_values = np.ldexp(mantissas.round(3), exponents)
        distinct_values, counts = np.unique(rounded_values, return_counts=True)
    return list(zip(distinct_values.tolist(), counts.tolist(), strict=True))
