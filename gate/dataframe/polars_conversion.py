"""Conversion of Polars columns of any type to text or to numbers.

The text matches what `conversion.to_text` gives for the same value, so that a label means the same
in every input format. Python is called only for the types that Polars would format differently.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import nan
from typing import Any, NamedTuple

import polars as pl

from gate.dataframe import col
from gate.dataframe.conversion import FLOAT_ID_PATTERN, to_list, to_texts
from gate.dataframe.number_formats import NumberFormat
from gate.dataframe.operations import NumberFormats, Table, VectorColumns

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
"""The exceptions that Polars raises for an input that it cannot read."""

_MIN_ARRAY_PARSE_COLUMNS = 64
"""From this many columns on, parsing them as one array of text is faster than one at a time."""


def scan_as_text(
    table: Table,
    column_indices: Sequence[int],
    max_rows: int | None = None,
    vector_columns: VectorColumns = frozendict(),
    number_formats: NumberFormats = frozendict(),
) -> pl.LazyFrame:
    """Return a lazy frame of `col.ROW` and some columns of a table.

    Args:
        table: The table to scan.
        column_indices: The columns to convert to text, which are named `c<index>`.
        max_rows: The number of leading rows to keep, or None for all.
        vector_columns: The vector columns to add, as for `Table.read_columns`.
        number_formats: The format of each numeric column in `vector_columns`.
    """
    scanned_indices = list(column_indices)
    for source in vector_columns.values():
        scanned_indices += [source] if isinstance(source, int) else source
    physical_indices = [_locate_column(table, index)[0] for index in dict.fromkeys(scanned_indices)]
    frame: pl.LazyFrame = table.scan(physical_indices)
    schema = frame.collect_schema()

    columns = {f"c{index}": _select_text(table, schema, index) for index in column_indices}
    for name, source in vector_columns.items():
        columns[name] = _select_vector(table, schema, source, number_formats)
    if max_rows is not None:
        frame = frame.head(max_rows)
    return frame.select(col.ROW, **columns)


def _locate_column(table: Table, index: int) -> tuple[int, Sequence[str]]:
    """Return the physical column that holds column `index`, and the keys if it is nested there."""
    return table.nested_fields.get(index, (index, ()))


def _select_text(table: Table, schema: pl.Schema, index: int) -> pl.Expr:
    """Return an expression for column `index` of `table` as text, with "" for a missing value."""
    physical_index, keys = _locate_column(table, index)
    name = f"c{physical_index}"
    cells = _cast_to_text(name, schema[name])
    if not keys:
        return cells
    return cells.str.json_path_match(table.format_json_path(index)).fill_null("")


class _TextEncoding(NamedTuple):
    """The way in which a column holds numbers as text."""

    is_boolean: bool
    number_format: NumberFormat


def _select_numbers(
    table: Table, schema: pl.Schema, indices: Sequence[int], formats: NumberFormats
) -> Iterator[pl.Expr]:
    """Yield float or array expressions that together hold the columns `indices` of `table`.

    Polars takes quadratic time to plan a query that parses each of thousands of columns separately,
    so a long run of columns that have the same encoding is parsed by one expression.
    """

    def get_text_encoding(index: int) -> _TextEncoding | None:
        if index not in table.nested_fields and schema[f"c{index}"].is_numeric():
            return None
        return _TextEncoding(table.is_boolean_column(index), formats[index])

    def select_cells(index: int) -> pl.Expr:
        is_text = index not in table.nested_fields and schema[f"c{index}"] == pl.String
        return pl.col(f"c{index}") if is_text else _select_text(table, schema, index)

    for encoding, run in groupby(indices, get_text_encoding):
        if encoding is None:
            yield from (pl.col(f"c{index}").cast(pl.Float64).fill_null(nan) for index in run)
        elif len(columns := list(map(select_cells, run))) < _MIN_ARRAY_PARSE_COLUMNS:
            yield from (_parse_numbers(text, encoding) for text in columns)
        else:
            yield pl.concat_arr(columns).arr.eval(_parse_numbers(pl.element(), encoding))


def _parse_numbers(text: pl.Expr, encoding: _TextEncoding) -> pl.Expr:
    """Return `text` as floats, with NaN for a cell that is not a number in `encoding`."""
    is_boolean, number_format = encoding
    if is_boolean:
        return text.str.to_lowercase().replace_strict({"true": 1.0, "false": 0.0}, default=nan)

    numbers = _cast_to_float(text, number_format)
    # String operations are slow, so only the cells that failed to parse are cleaned and retried.
    unparsed = pl.when(numbers.is_null()).then(text).str.strip_chars()
    if number_format.has_grouping:
        ungrouped = unparsed.str.replace_all(number_format.separator_pattern, "")
        is_number = unparsed.str.contains(number_format.pattern)
        unparsed = pl.when(is_number).then(ungrouped).otherwise(unparsed)
    return numbers.fill_null(_cast_to_float(unparsed, number_format)).fill_null(nan)


def _cast_to_float(text: pl.Expr, number_format: NumberFormat) -> pl.Expr:
    """Return `text` as floats, or null unless it is an ungrouped number in `number_format`."""
    if number_format.decimal_mark == ",":
        has_point = text.str.contains(".", literal=True)
        text = pl.when(~has_point).then(text.str.replace(",", ".", literal=True))
    return text.cast(pl.Float64, strict=False)


def _select_vector(
    table: Table, schema: pl.Schema, source: Sequence[int] | int, formats: NumberFormats
) -> pl.Expr:
    """Return an expression for the vector in the columns `source`, or in that column of lists."""
    if not isinstance(source, int):
        return pl.concat_arr(_select_numbers(table, schema, source, formats))
    if _is_numeric_list(schema.get(f"c{source}")):
        return pl.col(f"c{source}")
    return _select_text(table, schema, source)


def _is_numeric_list(dtype: pl.DataType | None) -> bool:
    return isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric()


def _can_cast_to_text(dtype: pl.DataType) -> bool:
    """Return whether a plain cast to String formats values of `dtype` as `to_text` does."""
    return dtype.is_numeric() or dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Null)


def _cast_to_text(name: str, dtype: pl.DataType) -> pl.Expr:
    """Return an expression for the column `name` of type `dtype` as text."""
    column = pl.col(name)
    if _can_cast_to_text(dtype):
        if dtype.is_float():
            column = column.fill_nan(None)
        return column.cast(pl.String).fill_null("")

    if isinstance(dtype, pl.Struct):
        return column.struct.json_encode()

    if isinstance(dtype, pl.List) and (dtype.inner == pl.String or dtype.inner.is_integer()):
        # Encoding {"x":[...]} and cutting off the wrapper is much faster than calling Python.
        record = pl.struct(column.alias("x")).struct.json_encode()
        json_list = record.str.slice(len('{"x":')).str.head(-1)
        return pl.when(column.is_not_null()).then(json_list).fill_null("")

    def format_in_python(values: pl.Series) -> pl.Series:
        return pl.Series(to_texts(values.to_list()), dtype=pl.String)

    storage = column.ext.storage() if isinstance(dtype, pl.BaseExtension) else column
    return storage.map_batches(format_in_python, pl.String, is_elementwise=True)


def to_series(column: Any) -> pl.Series:
    """Convert `column`, a Python sequence or another library's array, to a series.

    The series is text if Polars would coerce the values, reject them, or format them differently
    from `to_text`.
    """
    dtype_name = str(getattr(column, "dtype", "object"))
    holds_python_objects = dtype_name == "object" or dtype_name.startswith("<U")
    values = to_list(column) if holds_python_objects else column
    if not holds_python_objects or _has_uniform_type(values):
        try:
            series = pl.Series(values)
            is_plain_scalar = _can_cast_to_text(series.dtype) and series.dtype != pl.Float32
            if is_plain_scalar or _is_numeric_list(series.dtype):
                return series
        except (ImportError, OverflowError, TypeError, ValueError, *POLARS_ERRORS):
            pass  # Python converts the values that Polars rejects.
    return pl.Series(to_texts(to_list(values)), dtype=pl.String)


def _has_uniform_type(values: Sequence[Any]) -> bool:
    """Return whether `values` are all of one scalar type, or are lists that start with floats."""
    value_types = set(map(type, values))
    if value_types == {list}:
        return set(map(type, values[0])) == {float}
    return value_types in ({str}, {int}, {bool}, {float})


def normalize_ids(ids: pl.Expr) -> pl.Expr:
    """Return an expression that applies `conversion.normalize_id` to the text column `ids`."""
    # Normalisation is slow, so it is applied only to the ids that it could change.
    is_non_ascii = ids.str.len_bytes() != ids.str.len_chars()
    may_start_with_space = ids < "!"
    may_end_with_space = ids.cast(pl.Binary).bin.get(-1, null_on_oob=True) <= ord(" ")
    may_be_padded = may_start_with_space | may_end_with_space
    affected_ids = pl.when(is_non_ascii | may_be_padded | ids.str.ends_with(".0")).then(ids)
    normalized = affected_ids.str.strip_chars().str.normalize("NFC")
    return normalized.str.replace(FLOAT_ID_PATTERN, "$1").fill_null(ids)
