"""Read the policy's `costs`, which assign a cost to each kind of error.

For a single-label task, `costs.matrix` is either sparse, as a mapping from a true label to one
cost or to a cost for each prediction, or dense, as a list of rows in the order of `costs.labels`.
For label sets and spans, `costs.miss` and `costs.false_alarm` give each label's cost of a false
negative and of a false positive.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from gate.metrics.markers import NO_LABEL
from gate.metrics.model_metrics import Cost, CostMatrix
from gate.policy.model import KeyPath
from gate.policy.reader import DocumentReader

type _CostsByCell = dict[str, dict[str, Cost]]
"""Costs by true label, and then by prediction."""

_MATRIX_PATH = ("costs", "matrix")
_LABELS_PATH = ("costs", "labels")


class _CostEntry(NamedTuple):
    """The cost of one cell of `costs.matrix`, and the path at which it is written."""

    truth: str
    prediction: str
    cost: Fraction
    path: KeyPath


def read_costs(reader: DocumentReader) -> CostMatrix | None:
    """Return the `costs` section from `reader`, or None if the policy has none."""
    if not reader.has_costs:
        return None
    matrix = reader.get_value(_MATRIX_PATH, {})
    costs_by_truth: dict[str, Cost] = {}
    if isinstance(matrix, list):
        entries = _read_dense_matrix(reader, matrix)
    else:
        entries, costs_by_truth = _read_sparse_matrix(reader, matrix)

    costs_by_cell = _read_set_costs(reader)
    for truth, prediction, cost, path in entries:
        reader.validate_label(prediction, path, allow_abstention=True)
        if truth != prediction:
            row = costs_by_cell.setdefault(truth, {})
            row[reader.resolve_prediction(prediction)] = _simplify_cost(cost)
        elif cost:
            reader.report_error(path, "a correct decision must cost 0", "set the diagonal to 0")

    default_cost = _simplify_cost(reader.get_value(("costs", "default"), Fraction(1)))
    _add_abstention_costs(reader, costs_by_cell, default_cost)
    return CostMatrix(default_cost, costs_by_truth, costs_by_cell)


def _read_sparse_matrix(
    reader: DocumentReader, matrix: Mapping[str, Any]
) -> tuple[list[_CostEntry], dict[str, Cost]]:
    """Return the cells that `matrix` names, and the cost of each true label that has just one."""
    if reader.get_value(_LABELS_PATH) is not None:
        reader.report_error(_LABELS_PATH, "'labels' belongs only beside a full list of rows")
    entries = []
    costs_by_truth = {}
    for truth, row in matrix.items():
        row_path = (*_MATRIX_PATH, truth)
        reader.validate_label(truth, row_path)
        if isinstance(row, dict):
            entries += [
                _CostEntry(truth, prediction, cost, (*row_path, prediction))
                for prediction, cost in row.items()
            ]
        else:
            costs_by_truth[truth] = _simplify_cost(row)
    return entries, costs_by_truth


def _read_dense_matrix(reader: DocumentReader, rows: Sequence[Any]) -> list[_CostEntry]:
    """Return every cell of the square matrix `rows`, or no cell if `costs` has an error."""
    labels = reader.read_labels(_LABELS_PATH)
    if reader.has_error(("costs",)):
        return []
    if not labels:
        hint = "add `labels: [...]` beside it, in the order of its rows and columns"
        reader.report_error(_MATRIX_PATH, "a full cost matrix needs its own 'labels'", hint)
        return []
    label_count = len(labels)
    if len(rows) != label_count or any(len(row) != label_count for row in rows):
        message = f"the cost matrix must be {label_count} by {label_count}"
        reader.report_error(_MATRIX_PATH, message)
        return []
    return [
        _CostEntry(truth, prediction, cost, (*_MATRIX_PATH, row_index, column_index))
        for row_index, (truth, row) in enumerate(zip(labels, rows, strict=True))
        for column_index, (prediction, cost) in enumerate(zip(labels, row, strict=True))
    ]


def _read_set_costs(reader: DocumentReader) -> _CostsByCell:
    """Return `costs.miss` as cells (label, NO_LABEL), and `costs.false_alarm` as the reverse."""
    costs_by_cell: _CostsByCell = {}
    for key in ("miss", "false_alarm"):
        for label, cost in reader.get_value(("costs", key), {}).items():
            reader.validate_label(label, ("costs", key, label))
            truth, prediction = (label, NO_LABEL) if key == "miss" else (NO_LABEL, label)
            costs_by_cell.setdefault(truth, {})[prediction] = _simplify_cost(cost)
    return costs_by_cell


def _add_abstention_costs(
    reader: DocumentReader, costs_by_cell: _CostsByCell, default_cost: Cost
) -> None:
    """Complete, in place, each row of `costs_by_cell` that has a cost for every wrong label.

    In such a row, an abstention that has no cost of its own gets the highest of those costs.
    """
    for truth, row in costs_by_cell.items():
        error_costs = [cost for prediction, cost in row.items() if prediction in reader.labels]
        if len(error_costs) == len(reader.labels) - 1:
            highest_cost = max(error_costs, default=default_cost)
            costs_by_cell[truth] = dict.fromkeys(reader.abstentions, highest_cost) | row


def _simplify_cost(cost: Fraction) -> Cost:
    """Return `cost` as an int if it is integral, since ints multiply much faster than fractions."""
    return cost.numerator if cost.denominator == 1 else cost
