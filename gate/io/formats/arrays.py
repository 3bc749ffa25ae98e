"""Build a `Table` from data in memory: records, or columns of any array library."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from gate.dataframe.conversion import Row, to_list, to_text, to_texts
from gate.dataframe.operations import HEAD_ROW_COUNT, Table
from gate.errors import GateError
from gate.io.formats.limits import require_column_limit
from gate.text import format_list, quote_value
lazy from gate.dataframe.polars_backend import scan_arrays

_UNEQUAL_LENGTHS_HINT = (
    "if one of them holds the rows, name its fields, as in --truth-column samples.target"
)


def build_table_from_records(source_name: str, records: Sequence[Any]) -> Table:
    """Return the table `source_name`, with a row for each of `records` and a column for each key.

    A key that a record lacks gives an empty cell.

    Raises:
        GateError: If a record is not a mapping, or there are too many keys.
    """
    for row_number, record in enumerate(records, 1):
        # The exact type test is a fast path for the common case.
        if not (type(record) is dict or isinstance(record, Mapping)):
            location = f"{source_name}, row {row_number}"
            raise GateError("this row is not an object like the others", location)
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    require_column_limit(source_name, len(keys))
    columns = [[record.get(key) for record in records] for key in keys]
    return build_table_from_columns(source_name, keys, columns)


def build_table_from_columns(
    source_name: str,
    header: Sequence[Any],
    columns: Sequence[Any],
    row_numbers: Sequence[int] = (),
) -> Table:
    """Return a table over `columns`. Polars is not imported until the table is scanned.

    Args:
        source_name: The name of the table.
        header: The name of each column.
        columns: Lists, arrays or series of equal length.
        row_numbers: The number by which messages refer to each row. The default counts from 1.

    Raises:
        GateError: If the columns differ in length, or there are too many.
    """
    require_column_limit(source_name, len(columns))
    lengths = [len(column) for column in columns]
    if len(set(lengths)) > 1:
        descriptions = [
            f"{quote_value(name)} has {length:,}"
            for name, length in zip(header, lengths, strict=True)
        ]
        message = f"the columns differ in length: {format_list(descriptions, str)}"
        raise GateError(message, source_name, _UNEQUAL_LENGTHS_HINT)
    row_count = max(lengths, default=0)
    flat_columns = [
        [cell for (cell,) in to_list(column)] if is_column_vector(column) else column
        for column in columns
    ]

    def read_rows(max_count: int | None = None) -> Sequence[Row]:
        text_columns = (to_texts(to_list(column, max_count)) for column in flat_columns)
        return list(zip(*text_columns, strict=True))

    def scan_columns(column_indices: Sequence[int]) -> Any:
        arrays = {index: flat_columns[index] for index in column_indices}
        return scan_arrays(arrays, row_numbers or range(1, row_count + 1))

    return Table(
        source_name,
        list(map(to_text, header)),
        read_rows(HEAD_ROW_COUNT),
        scan_columns,
        read_all_rows=read_rows,
    )


def is_column_vector(array: Any) -> bool:
    """Return whether `array` has the shape (n, 1), in which some models return predictions."""
    return getattr(array, "shape", ())[1:] == (1,)
