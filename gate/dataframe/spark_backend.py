"""The Spark backend, in which only counts and a few sample rows reach the driver.

It builds tables, and implements the functions of `operations` on PySpark DataFrames. That module
documents their contracts. Every function must also work through Spark Connect.
"""

import pickle
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import accumulate
from math import nan
from typing import Any, NamedTuple

from pyspark import cloudpickle
from pyspark.sql import functions as sql
from pyspark.sql import types

from gate.dataframe import arrow_batches, col
from gate.dataframe.conversion import FLOAT_ID_PATTERN
from gate.dataframe.number_formats import NumberFormat
from gate.dataframe.operations import (
    HEAD_ROW_COUNT,
    Arrays,
    ColumnMapping,
    NumberFormats,
    OutputTypes,
    Table,
    VectorColumns,
)

_OFFSET_BITS = 33
"""`monotonically_increasing_id` is the partition index, followed by this many bits of offset."""

_PADDING_PATTERN = r"(?U)^\s+|\s+$"
"""The whitespace around a cell."""

# Floats with a magnitude in this range are formatted without an exponent.
_MIN_POSITIONAL_FLOAT = 1e-5
_MAX_POSITIONAL_FLOAT = 1e16

# Kernels are pickled by value, so that the gate need not be installed on the executors.
cloudpickle.register_pickle_by_value(sys.modules["gate"])


def build_table(name: str, frame: Any) -> Table:
    """Return a table called `name` for the DataFrame `frame`. Its first scan numbers the rows."""
    renamed = frame.toDF(*(f"c{index}" for index in range(len(frame.columns))))
    text = renamed.select([_cast_to_text(column, dtype) for column, dtype in renamed.dtypes])
    get_numbered_rows = cache(lambda: _add_row_numbers(text))
    head = collect_rows(text.limit(HEAD_ROW_COUNT))
    return Table(name, frame.columns, head, lambda _: get_numbered_rows(), backend="spark")


def read_columns(
    table: Table,
    roles: Mapping[str, int],
    hash_ids: bool,
    vector_columns: VectorColumns,
    number_formats: NumberFormats,
) -> Any:
    """Select `roles` and `vector_columns` of `table`. `hash_ids` is ignored: ids stay text.

    The text in each numeric column of a vector is parsed in its entry of `number_formats`.
    """
    frame = table.scan(list(roles.values()))
    columns = {role: _select_text(table, index) for role, index in roles.items()}
    for name, source in vector_columns.items():
        if isinstance(source, int):
            columns[name] = _select_text(table, source)
        else:
            numbers = (_select_number(table, index, number_formats[index]) for index in source)
            columns[name] = sql.array(*(sql.coalesce(number, sql.lit(nan)) for number in numbers))
    columns[col.POSITION] = sql.col(col.ROW) - 1
    if col.GROUP in roles:
        columns[col.GROUP] = _normalize_ids(frame, columns[col.GROUP])
    if col.ID in roles:
        ids = _normalize_ids(frame, columns[col.ID])
        columns |= {col.ID: ids, "has_id": ids != ""}
    return frame.withColumns(columns).select(col.ROW, *columns)


def find_nan_positions(frame: Any, column: str) -> list[int]:
    """Return the positions at which any vector in `column` of `frame` has NaN."""
    elements = frame.select(sql.posexplode(column).alias("position", "number"))
    positions = elements.filter(sql.isnan("number")).select("position").distinct()
    return [position for (position,) in collect_rows(positions)]


def transform_columns(
    table: Table, roles: Mapping[str, int], transform: Callable[[Any], Any]
) -> Any:
    """Apply `transform` to the row numbers and the `roles` of `table`."""
    columns = (_select_text(table, index).alias(role) for role, index in roles.items())
    return transform(table.scan(list(roles.values())).select(col.ROW, *columns))


def fetch_cells(
    table: Table, row_numbers: Sequence[int], column_indices: Sequence[int]
) -> list[Sequence[str]]:
    """Collect the cells of `column_indices` in the rows `row_numbers` of `table`."""
    requested_rows = table.scan(column_indices).filter(sql.col(col.ROW).isin(list(row_numbers)))
    columns = (_select_text(table, index) for index in column_indices)
    rows = collect_rows(requested_rows.select(col.ROW, *columns))
    cells_by_row = {row_number: cells for row_number, *cells in rows}
    return [
        [cells_by_row[row_number][index] for row_number in row_numbers]
        for index in range(len(column_indices))
    ]


def materialize(frame: Any) -> Any:
    """Checkpoint `frame` on the executors."""
    # Unlike a cache, a checkpoint is freed with its frame, and its rows are never renumbered.
    return frame.localCheckpoint()


def select_views(frame: Any, selections: Sequence[Sequence[str]]) -> Iterator[Any]:
    """Yield the columns of `frame` in each of `selections`."""
    return (frame.select(*names) for names in selections)


def collect_rows(frame: Any) -> list[Any]:
    """Return the rows of `frame` to the driver, as tuples."""
    return [tuple(row) for row in frame.collect()]


def count_rows(frame: Any) -> int:
    """Return the number of rows in `frame`."""
    return int(frame.count())


def is_unique(frame: Any, column: str) -> bool:
    """Return whether `column` has as many distinct values as `frame` has rows."""
    ((is_distinct,),) = collect_rows(frame.select(sql.count_distinct(column) == sql.count("*")))
    return bool(is_distinct)


def is_row_aligned(left: Any, right: Any, on: str) -> bool:
    """Return False: Spark has no cheap way to compare `on` in `left` and `right` row by row."""
    return False


def join_inner(left: Any, right: Any, on: str, columns: Sequence[str]) -> Any:
    """Return `columns` of the inner join of `left` and `right` on the column `on`, materialised."""
    return materialize(left.join(right, on).select(*columns))


def join_left(left: Any, right: Any, on: str) -> Any:
    """Return the left join of `left` and `right` on the column `on`."""
    return left.join(right, on, "left")


def compute_fingerprint(frame: Any) -> list[Any]:
    """Return each true label in `frame` with the sum of its id digests, before the modulus."""
    hex_prefixes = sql.substring(sql.sha2(col.ID, 256), 1, 16)
    prefixes = sql.conv(hex_prefixes, 16, 10).cast("decimal(38,0)")
    return collect_rows(frame.groupBy(col.TRUTH).agg(sql.sum(prefixes)))


def map_columns(frame: Any, columns: Mapping[str, ColumnMapping]) -> Any:
    """Add `columns` to `frame`, each as a lookup in a map literal."""

    def build_lookup(column: str, mapping: Mapping[Any, Any], default: int | str) -> Any:
        map_literal = _build_map_literal(mapping.items())
        mapped_values = [sql.try_element_at(map_literal, column)] if mapping else []
        return sql.coalesce(*mapped_values, sql.lit(default))

    return frame.withColumns({name: build_lookup(*lookup) for name, lookup in columns.items()})


def _build_map_literal(pairs: Iterable[tuple[Any, Any]]) -> Any:
    return sql.create_map([sql.lit(item) for pair in pairs for item in pair])


def map_batches(
    frame: Any, inputs: Sequence[str], function: Callable[[Arrays], Arrays], outputs: OutputTypes
) -> Any:
    """Replace `inputs` of `frame` by the `outputs` of `function`, which runs on the executors."""
    spark_types = {
        "vector": types.ArrayType(types.DoubleType()),
        "code": types.IntegerType(),
        "text": types.StringType(),
    }
    kept_fields = [field for field in frame.schema.fields if field.name not in inputs]
    output_fields = [
        types.StructField(name, spark_types[output_type]) for name, output_type in outputs.items()
    ]
    schema = types.StructType([*kept_fields, *output_fields])
    transform = partial(arrow_batches.transform_batches, function, list(inputs), dict(outputs))
    return materialize(frame.mapInArrow(transform, schema))


class _SparkPartition(NamedTuple):
    """A `Partition` whose rows stay on the executors."""

    frame: Any

    def map_reduce(
        self, map_batch: Callable[[Arrays], Arrays], reduce_batches: Callable[[Arrays], Any]
    ) -> Any:
        """Run `map_batch` on every executor and `reduce_batches` on one, and fetch the result."""
        map_step = partial(arrow_batches.run_map_step, map_batch)
        reduce_step = partial(arrow_batches.run_reduce_step, reduce_batches)
        outputs = self.frame.mapInArrow(map_step, arrow_batches.PAYLOAD_SCHEMA).repartition(1)
        ((payload,),) = collect_rows(outputs.mapInArrow(reduce_step, arrow_batches.PAYLOAD_SCHEMA))
        return pickle.loads(payload)


def partition_by_slice(frame: Any, slices: Mapping[str, str]) -> dict[Any, _SparkPartition]:
    """Return a filtered view of `frame` for each distinct value of each column in `slices`."""
    partitions: dict[Any, _SparkPartition] = {None: _SparkPartition(frame.drop(*slices))}
    for role, slice_name in slices.items():
        for (value,) in collect_rows(frame.select(role).distinct()):
            slice_rows = frame.filter(sql.col(role) == value)
            partitions[slice_name, value] = _SparkPartition(slice_rows.drop(*slices))
    return partitions


def extract_matches(frame: Any, pattern: str) -> Any:
    """Return one row for each match of `pattern` in the column `text` of `frame`."""
    matches = sql.regexp_extract_all("text", sql.lit(pattern), 0)
    return frame.select("cell", sql.explode(matches).alias("name"))


def aggregate_strings(frame: Any, separator: str) -> Any:
    """Concatenate the sorted, distinct items of each cell in `frame`, each after `separator`."""
    items = sql.array_join(sql.sort_array(sql.collect_set("item")), separator)
    return frame.groupBy("cell").agg(sql.concat(sql.lit(separator), items).alias("joined_items"))


def _select_text(table: Table, index: int) -> Any:
    """Return an expression for column `index` of `table`, which may be a nested field."""
    if index not in table.nested_fields:
        return sql.col(f"c{index}")
    parent_index, _ = table.nested_fields[index]
    field = sql.get_json_object(f"c{parent_index}", table.format_json_path(index))
    return sql.coalesce(field, sql.lit(""))


def _select_number(table: Table, index: int, number_format: NumberFormat) -> Any:
    """Return column `index` of `table` as doubles, with null for text not in `number_format`."""
    text = _select_text(table, index)
    if table.is_boolean_column(index):
        return sql.when(sql.lower(text) == "true", 1.0).when(sql.lower(text) == "false", 0.0)
    if number_format.has_grouping:
        text = sql.regexp_replace(text, _PADDING_PATTERN, "")
        ungrouped = sql.regexp_replace(text, number_format.separator_pattern, "")
        text = sql.when(text.rlike(number_format.pattern), ungrouped).otherwise(text)
    if number_format.decimal_mark == ",":
        text = sql.when(~text.contains("."), sql.translate(text, ",", "."))
    return text.try_cast("double")


def _normalize_ids(frame: Any, ids: Any) -> Any:
    """Return an expression that applies `conversion.normalize_id` to `ids`, a column of `frame`."""
    ids = sql.regexp_replace(ids, _PADDING_PATTERN, "")
    ids = sql.regexp_replace(ids, FLOAT_ID_PATTERN, "$1")
    # Unicode normalisation runs Python on the executors, and ASCII text does not need it.
    is_all_ascii = frame.filter(sql.octet_length(ids) != sql.length(ids)).isEmpty()
    if is_all_ascii:
        return ids
    return sql.udf(lambda text: unicodedata.normalize("NFC", text), useArrow=False)(ids)


def _cast_to_text(name: str, dtype: str) -> Any:
    """Return an expression for the column `name` of type `dtype` as text, with "" for null.

    The formats follow `conversion.to_text`, so that the cells match those of a local table.
    """
    column = sql.col(name)
    if dtype.startswith(("struct", "map", "array")):
        column = sql.to_json(column)
    text = column.cast("string")
    if dtype in ("float", "double"):
        # Java switches to scientific notation much sooner than other writers do.
        padded = text.try_cast("decimal(38,22)").cast("string")
        positional = sql.regexp_replace(padded, r"(\.\d+?)0+$", "$1")
        is_in_range = sql.abs(column).between(_MIN_POSITIONAL_FLOAT, _MAX_POSITIONAL_FLOAT)
        text = sql.when(text.contains("E") & is_in_range, positional).when(~sql.isnan(column), text)
    elif dtype.startswith("timestamp"):
        text = sql.date_format(column, "yyyy-MM-dd HH:mm:ss.SSSSSS")
        text = sql.regexp_replace(text, r"\.0{6}$", "")
    elif dtype == "binary":
        # Bytes become printable UTF-8 if they can, else a UUID if there are 16, else hexadecimal.
        decoded = sql.try_validate_utf8(text)
        uuid_or_hex = sql.regexp_replace(
            sql.lower(sql.hex(column)), r"^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5"
        )
        text = sql.when(~decoded.rlike(r"\p{C}"), decoded).otherwise(uuid_or_hex)
    return sql.coalesce(text, sql.lit("")).alias(name)


def _add_row_numbers(frame: Any) -> Any:
    """Return `frame` with `col.ROW`, counted from 1, without shuffling the rows.

    The numbers of each Spark partition continue from those of the previous one.
    """
    frame = materialize(frame.withColumn("monotonic_id", sql.monotonically_increasing_id()))
    partition_index = sql.shiftright("monotonic_id", _OFFSET_BITS)
    offset = sql.col("monotonic_id") % (1 << _OFFSET_BITS)
    row_counts = dict(sorted(frame.groupBy(partition_index).count().collect())) or {0: 0}
    first_row_numbers = _build_map_literal(
        zip(row_counts, accumulate(row_counts.values(), initial=1), strict=False)
    )
    return frame.withColumn(col.ROW, first_row_numbers[partition_index] + offset)
