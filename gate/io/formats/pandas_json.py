"""Read the mappings that pandas' `to_json` and `to_dict` write, by their `orient` argument.

Each may hold a prediction table or a confusion matrix. `orient="records"` and `orient="list"` are
plain records and columns, which `python_values` reads.
"""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from gate.dataframe.conversion import is_column, to_text
from gate.dataframe.operations import Table
from gate.errors import GateError
from gate.io.input_spec import InputSpec
from gate.io.matrix.axes import infer_axis_from_column_title
from gate.io.matrix.model import RawMatrix
lazy from gate.io.formats.arrays import build_table_from_columns, build_table_from_records
lazy from gate.io.formats.sheet import convert_if_matrix
lazy from gate.io.matrix.grid import are_all_numbers

type NestedMapping = Mapping[Any, Mapping[Any, Any]]

_MAX_SAMPLED_CELLS = 20
"""The number of values of each inner mapping that are tested for being numbers."""


def is_split_orient(mapping: Mapping[Any, Any]) -> bool:
    """Return whether `mapping` has the layout of `orient="split"` or `orient="tight"`.

    An example is `{"columns": ["truth", "prediction"], "index": [7], "data": [["cat", "dog"]]}`.
    """
    return is_column(mapping.get("columns")) and is_column(mapping.get("data"))


def read_split_orient(
    source_name: str, mapping: Mapping[str, Any], input_spec: InputSpec
) -> Table | RawMatrix:
    """Read `mapping`, for which `is_split_orient` is true, under `input_spec`.

    The index gives the row names of a matrix, or the first column of a table.

    Raises:
        GateError: Located in `source_name`, if a row does not have a cell for each column.
    """
    header = list(map(to_text, mapping["columns"]))
    rows = mapping["data"]
    if not all(is_column(row) and len(row) == len(header) for row in rows):
        raise GateError("the rows of 'data' do not match 'columns'", source_name)
    columns = [[row[position] for row in rows] for position in range(len(header))]
    index = mapping["index"] if is_column(mapping.get("index")) else None
    index_name = _get_first_level_name(mapping, "index_names")
    column_title = _get_first_level_name(mapping, "column_names")
    contents = convert_if_matrix(
        build_table_from_columns(source_name, header, columns),
        input_spec,
        index=index,
        index_name=index_name,
        default_truth_axis=infer_axis_from_column_title(column_title),
    )
    index_column_name = index_name or "index"
    if isinstance(contents, RawMatrix) or index is None or index_column_name in header:
        return contents
    return build_table_from_columns(source_name, [index_column_name, *header], [index, *columns])


def read_nested_mapping(
    source_name: str, mapping: NestedMapping, input_spec: InputSpec
) -> Table | RawMatrix:
    """Read `mapping`, a non-empty mapping of mappings, as the input `source_name`.

    The column names that `input_spec` expects distinguish three layouts:

    - A table with `orient="columns"`: `{"truth": {"7": "cat"}, "prediction": {"7": "dog"}}`.
    - A table with `orient="index"`: `{"7": {"truth": "cat", "prediction": "dog"}}`.
    - A matrix: `{"cat": {"cat": 8, "dog": 1}, "dog": {"dog": 9}}`.
    """
    outer_keys = list(map(to_text, mapping))
    inner_keys = list(map(to_text, next(iter(mapping.values()))))
    if _is_columns_orient(mapping, outer_keys, inner_keys, input_spec):
        index = list(dict.fromkeys(key for column in mapping.values() for key in column))
        columns = [[column.get(key) for key in index] for column in mapping.values()]
        if "index" in outer_keys:
            return build_table_from_columns(source_name, outer_keys, columns)
        return build_table_from_columns(source_name, ["index", *outer_keys], [index, *columns])

    if input_spec.is_table_header(inner_keys):
        has_id_field = any(input_spec.matches_role(key, "id") for key in inner_keys)
        are_keys_positions = outer_keys == list(map(str, range(len(outer_keys))))
        if has_id_field or are_keys_positions:
            return build_table_from_records(source_name, list(mapping.values()))
        records = [{"id": key, **record} for key, record in mapping.items()]
        return build_table_from_records(source_name, records)

    named_rows = [(row_name, row.items()) for row_name, row in mapping.items()]
    return RawMatrix.from_sparse(source_name, named_rows)


def _get_first_level_name(mapping: Mapping[str, Any], key: str) -> str:
    """Return the first axis name that `orient="tight"` lists under `key`, or "" if it has none."""
    level_names = mapping.get(key) or ()
    return to_text(next(iter(level_names), ""))


def _is_columns_orient(
    mapping: NestedMapping, outer_keys: list[str], inner_keys: list[str], input_spec: InputSpec
) -> bool:
    """Return whether the `outer_keys` of `mapping` name columns, and its `inner_keys` rows."""
    sampled_cells = [
        to_text(cell)
        for inner_mapping in mapping.values()
        for cell in islice(inner_mapping.values(), _MAX_SAMPLED_CELLS)
    ]
    if are_all_numbers(sampled_cells):
        return input_spec.is_table_header(outer_keys)
    # Text cells rule out a matrix, so a key may name a column even if it is also a label. Removing
    # the policy removes the labels.
    if input_spec._replace(policy=None).is_table_header(outer_keys):
        return True
    has_more_rows_than_columns = len(inner_keys) > len(outer_keys)
    return has_more_rows_than_columns and not input_spec.is_table_header(inner_keys)
