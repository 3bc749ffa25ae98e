"""Check tables that share no id against their implicit keys.

An implicit key is a column that distinguishes the examples without being the shared id, such as a
file name or a pandas index. It is never used to join rows, but it can show that two tables hold
different examples, or the same examples in a different order.
"""

from itertools import islice, product
from typing import NamedTuple

from gate.dataframe import col, operations
from gate.dataframe.operations import Frame, Table
from gate.errors import AmbiguousInputError, GateError
from gate.io.columns.names import normalize_column_name
from gate.io.runs import PredictionTable
from gate.text import quote_value
lazy from gate.io.columns.cell_statistics import (
    compute_position_offsets,
    is_key_candidate,
    is_pandas_index_name,
    is_row_number_column,
)

_MAX_KEYS_PER_TABLE = 4
"""Each key of one table is compared with each key of the other, and each comparison is a join."""

_DECLARE_ID_HINT = (
    "if it identifies the examples, give it one name in both files, and name it with"
    " --id-column; if the rows do line up, say that there is no id with --id-column ''"
)


class _KeyColumn(NamedTuple):
    """A column that may identify the examples of its table."""

    table: Table
    column_index: int
    name: str

    def read_hashes(self) -> Frame:
        """Return a frame with the hash of each cell as `id`, and its `position`."""
        frame = self.table.read_columns({col.ID: self.column_index}, hash_ids=True)
        return frame.select(col.ID, col.POSITION)


def require_same_keys(
    left: PredictionTable, right: PredictionTable, *, requires_same_order: bool
) -> None:
    """Require that no implicit key of `left` contradicts one of `right`.

    The check passes if the user has declared that there is no id, or if any key, other than a row
    number, has the same value at the same position in both tables.

    Raises:
        AmbiguousInputError: If a key of `left` has values that the key of the same name in `right`
            lacks or, with `requires_same_order`, if two keys hold the same values in a different
            order.
    """
    if left.columns.has_no_id:
        return
    left_keys = _find_key_columns(left)
    right_keys = _find_key_columns(right)
    messages = []
    for left_key, right_key in product(left_keys, right_keys):
        if not _are_comparable(left_key, right_key):
            continue
        left_ids = left_key.read_hashes()
        right_ids = right_key.read_hashes()
        row_count = operations.count_rows(left_ids)
        aligned_rows = left_ids.join(right_ids, on=[col.ID, col.POSITION])
        if operations.count_rows(aligned_rows) == row_count:
            if is_row_number_column(left.table, left_key.column_index):
                continue  # Row numbers agree whatever the examples are.
            return

        left_column = f"column {quote_value(left_key.name or 'index')}"
        right_column = f"{quote_value(right_key.name or 'index')} in {right.name}"
        unmatched_count = operations.count_rows(left_ids.join(right_ids, on=col.ID, how="anti"))
        if not unmatched_count and requires_same_order:
            messages.append(
                f"{left_column} holds the values of {right_column} in another order, so the rows"
                " cannot be matched by position"
            )
        elif unmatched_count and _is_same_key_name(left_key.name, right_key.name):
            messages.append(
                f"different test sets: {left_column} tells the examples apart, and differs from"
                f" {right_column}"
            )
    if messages:
        right_names = {key.name for key in right_keys}
        shared_names = [key.name for key in left_keys if key.name and key.name in right_names]
        suggested_config = {"id": shared_names[0]} if shared_names else {}
        raise AmbiguousInputError(messages[0], left.name, _DECLARE_ID_HINT, **suggested_config)


def reject_undeclared_key(run: PredictionTable) -> None:
    """Raise GateError if `run` has an implicit key other than a pandas index.

    Call this when `run` has no id to verify a snapshot's fingerprint with. It passes if the user
    has declared that there is no id.
    """
    names = [key.name for key in _find_key_columns(run) if not is_pandas_index_name(key.name)]
    if names and not run.columns.has_no_id:
        raise GateError(
            "the snapshot has a fingerprint of its ids, but no column here is known to be the id",
            run.name,
            f"name it, as with --id-column {quote_value(names[0])}, or say that there is none with"
            " --id-column ''",
        )


def _find_key_columns(run: PredictionTable) -> list[_KeyColumn]:
    """Return the first columns of `run` that may identify its examples, starting with its id."""
    names = dict(run.columns.other_columns)
    if col.ID in run.columns.indices:
        names = {run.columns.indices[col.ID]: run.get_column_name(col.ID)} | names
    keys = (
        _KeyColumn(run.table, index, name)
        for index, name in names.items()
        if is_key_candidate(run.table, index)
    )
    return list(islice(keys, _MAX_KEYS_PER_TABLE))


def _is_same_key_name(left_name: str, right_name: str) -> bool:
    """Return whether two column names are equivalent. All names of a pandas index are."""
    if is_pandas_index_name(left_name) and is_pandas_index_name(right_name):
        return True
    return normalize_column_name(left_name) == normalize_column_name(right_name)


def _are_comparable(left: _KeyColumn, right: _KeyColumn) -> bool:
    """Return whether comparing the values of two keys is informative.

    A pandas index is compared only with a key of an equivalent name, and not if it was reset.
    """
    is_left_index = is_pandas_index_name(left.name)
    is_right_index = is_pandas_index_name(right.name)
    if is_left_index and is_right_index:
        return not _is_index_reset(left, right)
    if is_left_index or is_right_index:
        return _is_same_key_name(left.name, right.name)
    return True


def _is_index_reset(left: _KeyColumn, right: _KeyColumn) -> bool:
    """Return whether both indexes were reset, or one was and the other has a split's gaps."""
    keys = (left, right)
    are_reset = [is_row_number_column(key.table, key.column_index) for key in keys]
    has_gaps = any(len(compute_position_offsets(key.table, key.column_index)) > 1 for key in keys)
    return all(are_reset) or (any(are_reset) and has_gaps)
