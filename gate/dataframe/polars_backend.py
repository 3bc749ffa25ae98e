"""The Polars backend, for files and in-memory data.

It builds tables, and implements the functions of `operations` on native Polars frames. That module
documents their contracts. To save memory, ids are held as 64-bit hashes and labels as categoricals.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import islice
from math import nan
from struct import iter_unpack
from typing import Any, cast
lazy from hashlib import sha256

import polars as pl

from gate.dataframe import col
from gate.dataframe.conversion import Row
from gate.dataframe.operations import (
    HEAD_ROW_COUNT,
    Arrays,
    ColumnMapping,
    NumberFormats,
    OutputTypes,
    Table,
    VectorColumns,
)
from gate.dataframe.polars_conversion import POLARS_ERRORS, normalize_ids, scan_as_text, to_series
from gate.errors import GateError
from gate.text import normalize_text
lazy from gate.dataframe.kernels.chunking import apply_in_chunks

# Large frames are joined and sorted one hash bucket at a time, which limits peak memory.
_JOIN_BUCKET_ROWS = 1 << 20
_SORT_BUCKET_ROWS = 1 << 21
_MAX_BUCKETS = 16

_DIGEST_CHUNK_ROWS = 1 << 19
"""The number of ids that `compute_fingerprint` converts to Python objects at a time."""

_DIGEST_PREFIX_FORMAT = ">Q24x"
"""The `struct` format that reads the first 8 bytes of a SHA-256 digest and skips the other 24."""

_MAX_ERROR_LENGTH = 200
"""The number of characters of a Polars error that a message quotes."""


def build_table(name: str, open_frame: Callable[[], pl.LazyFrame]) -> Table:
    """Return a table called `name` for the frame that `open_frame` returns.

    Raises:
        GateError: If Polars cannot open the frame or read its first rows.
    """
    try:
        frame = open_frame()
        header = frame.collect_schema().names()
        frame = frame.select(pl.nth(index).alias(f"c{index}") for index in range(len(header)))
    except POLARS_ERRORS as error:
        raise _build_read_error(name, error) from None
    table = Table(name, header, [], lambda _: frame.with_row_index(col.ROW, 1))

    def read_rows(max_rows: int | None = None) -> Sequence[Row]:
        all_columns = range(len(header))
        return _query_table(table, all_columns, lambda text: text.drop(col.ROW), max_rows).rows()

    return table._replace(head=read_rows(HEAD_ROW_COUNT), read_all_rows=read_rows)


def concatenate_tables(name: str, parts: Sequence[Table]) -> Table:
    """Return a table called `name` with the rows of all `parts`, numbered consecutively.

    The parts must have the same columns, in any order. The result has the order of the first.
    """
    header = list(map(normalize_text, parts[0].header))
    part_headers = [list(map(normalize_text, part.header)) for part in parts]
    column_orders = [list(map(part_header.index, header)) for part_header in part_headers]

    def scan_parts(column_indices: Sequence[int], *, uses_fallback: bool = False) -> pl.LazyFrame:
        frames: list[pl.LazyFrame] = []
        for part, order in zip(parts, column_orders, strict=True):
            if uses_fallback and part.fallback_scan:
                part = part._replace(scan=part.fallback_scan)
            text = scan_as_text(part, [order[index] for index in column_indices])
            renames = {f"c{index}": f"c{order[index]}" for index in column_indices}
            frames.append(text.select(**renames))
        return pl.concat(frames).with_row_index(col.ROW, 1)

    head_rows = (
        [row[index] for index in order]
        for part, order in zip(parts, column_orders, strict=True)
        for row in part.head
    )
    head = list(islice(head_rows, HEAD_ROW_COUNT))
    return Table(name, header, head, scan_parts, partial(scan_parts, uses_fallback=True))


def scan_arrays(arrays: Mapping[int, Any], row_numbers: Sequence[int]) -> pl.LazyFrame:
    """Return the frame of a `Scan` for `row_numbers` and in-memory `arrays`, by column index."""
    columns = (to_series(array).alias(f"c{index}") for index, array in arrays.items())
    return pl.LazyFrame([pl.Series(col.ROW, row_numbers, pl.UInt32), *columns])


def read_columns(
    table: Table,
    roles: Mapping[str, int],
    hash_ids: bool,
    vector_columns: VectorColumns,
    number_formats: NumberFormats,
) -> pl.LazyFrame:
    """Load `roles` and `vector_columns` of `table` into memory, hashing the ids if `hash_ids`.

    The text in each numeric column of a vector is parsed in its entry of `number_formats`.
    """

    def select_roles(text: pl.LazyFrame) -> pl.LazyFrame:
        cells = {role: pl.col(f"c{index}") for role, index in roles.items()}
        columns = {role: column.cast(pl.Categorical) for role, column in cells.items()}
        if col.GROUP in roles:
            columns[col.GROUP] = normalize_ids(cells[col.GROUP])
        if col.WEIGHT in roles:
            # Weights are not categorical, because every row may have a different one.
            columns[col.WEIGHT] = cells[col.WEIGHT]
        if col.ID in roles:
            text = text.with_columns(id=normalize_ids(cells[col.ID]))
            ids = pl.col(col.ID)
            columns |= {col.ID: ids.hash() if hash_ids else ids, "has_id": ids != ""}
        return text.select(col.ROW, *vector_columns, **columns)

    rows = _query_table(
        table,
        list(roles.values()),
        select_roles,
        vector_columns=vector_columns,
        number_formats=number_formats,
    )
    row_numbers = rows[col.ROW]
    if len(row_numbers) and row_numbers[-1] - row_numbers[0] + 1 == len(row_numbers):
        # Consecutive row numbers are generated on demand instead of being kept in memory.
        frame = rows.drop(col.ROW).lazy().with_row_index(col.ROW, row_numbers[0])
    else:
        frame = rows.lazy()
    return frame.with_row_index(col.POSITION)


def find_nan_positions(frame: pl.LazyFrame, column: str) -> list[int]:
    """Return the positions at which any vector in `column` of `frame` has NaN."""
    vectors = _collect_in_memory(frame.select(column)).to_series()
    nan_indices = vectors.explode().is_nan().arg_true()
    return (nan_indices % cast(pl.Array, vectors.dtype).size).unique().to_list()


def transform_columns(
    table: Table, roles: Mapping[str, int], transform: Callable[[pl.LazyFrame], pl.LazyFrame]
) -> pl.LazyFrame:
    """Apply `transform` while scanning `roles` of `table`, and load only its result."""
    renames = {role: f"c{index}" for role, index in roles.items()}
    return _query_table(
        table, list(roles.values()), lambda text: transform(text.select(col.ROW, **renames))
    ).lazy()


def fetch_cells(
    table: Table, row_numbers: Sequence[int], column_indices: Sequence[int]
) -> list[Sequence[str]]:
    """Scan `table` again for the cells of `column_indices` in the rows `row_numbers`."""
    requested = pl.Series(col.ROW, row_numbers, pl.UInt32)

    def select_requested_rows(text: pl.LazyFrame) -> pl.LazyFrame:
        matches = text.filter(pl.col(col.ROW).is_in(requested.implode()))
        requested_rows = requested.to_frame().lazy()
        return requested_rows.join(matches, on=col.ROW, how="left", maintain_order="left")

    # Row numbers start at 1 or higher, so row n is among the first n rows.
    max_rows = max(row_numbers, default=0)
    cells = _query_table(table, column_indices, select_requested_rows, max_rows)
    return [cells[f"c{index}"].to_list() for index in column_indices]


def _query_table(
    table: Table,
    column_indices: Sequence[int],
    transform: Callable[[pl.LazyFrame], pl.LazyFrame],
    max_rows: int | None = None,
    vector_columns: VectorColumns = frozendict(),
    number_formats: NumberFormats = frozendict(),
) -> pl.DataFrame:
    """Collect `transform` of the frame that `scan_as_text` returns for the other arguments.

    If Polars fails, the query is retried with the table's `fallback_scan`. GateError is raised if
    there is none, or if that fails too.
    """
    try:
        text = scan_as_text(table, column_indices, max_rows, vector_columns, number_formats)
        return transform(text).collect()
    except POLARS_ERRORS as error:
        if table.fallback_scan is None:
            raise _build_read_error(table.name, error) from None
    fallback_table = table._replace(scan=table.fallback_scan, fallback_scan=None)
    return _query_table(
        fallback_table, column_indices, transform, max_rows, vector_columns, number_formats
    )


def _build_read_error(source_name: str, error: BaseException) -> GateError:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    cause = lines[0][:_MAX_ERROR_LENGTH]
    return GateError(f"cannot read the table: {cause}", source_name, "is it truncated or damaged?")


def _collect_in_memory(frame: pl.LazyFrame) -> pl.DataFrame:
    """Collect `frame` with the in-memory engine instead of the default streaming engine."""
    return frame.collect(engine="in-memory")


def materialize(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Collect `frame`, and return a lazy view of the result."""
    if col.SCORES in frame.collect_schema():
        # Streaming would split the scores into chunks, which NumPy would have to copy together.
        return _collect_in_memory(frame).lazy()
    return frame.collect().lazy()


def select_views(
    frame: pl.LazyFrame, selections: Sequence[Sequence[str]]
) -> Iterator[pl.LazyFrame]:
    """Yield the columns of `frame` in each of `selections`. The views share the collected rows."""
    columns = _collect_in_memory(frame).to_dict()
    return (pl.LazyFrame([columns[name] for name in names]) for names in selections)


def collect_rows(frame: pl.LazyFrame) -> list[Any]:
    """Return the rows of `frame` as tuples."""
    return frame.collect().rows()


def count_rows(frame: pl.LazyFrame) -> int:
    """Return the number of rows in `frame`."""
    return int(frame.select(pl.len()).collect().item())


def is_unique(frame: pl.LazyFrame, column: str) -> bool:
    """Test `column` of `frame` by sorting, which takes a third of the memory of a hash table."""
    for in_bucket in _build_bucket_predicates(frame, column, _SORT_BUCKET_ROWS):
        values = frame.select(column).filter(in_bucket).collect().to_series().sort()
        if (values.head(-1) == values.tail(-1)).any():
            return False
    return True


def is_row_aligned(left: pl.LazyFrame, right: pl.LazyFrame, on: str) -> bool:
    """Return whether the column `on` is equal, row by row, in `left` and `right`."""
    return _collect_in_memory(left.select(on)).equals(_collect_in_memory(right.select(on)))


def join_inner(
    left: pl.LazyFrame, right: pl.LazyFrame, on: str, columns: Sequence[str]
) -> pl.LazyFrame:
    """Return `columns` of the inner join of `left` and `right` on the column `on`.

    The result keeps the row order of `left`, so that its columns need not be copied.
    """
    right_values = right.drop(on)
    if is_row_aligned(left, right, on):
        return pl.concat([left, right_values], how="horizontal").select(columns)

    right_indices = pl.repeat(None, count_rows(left), dtype=pl.UInt32, eager=True)
    left_keys = left.select(on).with_row_index("left_index")
    right_keys = right.select(on).with_row_index("right_index")
    for in_bucket in _build_bucket_predicates(left, on, _JOIN_BUCKET_ROWS):
        bucket_join = left_keys.filter(in_bucket).join(right_keys.filter(in_bucket), on)
        matches = bucket_join.select("left_index", "right_index").collect()
        right_indices.scatter(matches["left_index"], matches["right_index"])

    joined = pl.concat([left, pl.LazyFrame({"right_index": right_indices})], how="horizontal")
    right_columns = (
        _gather_lazily(_collect_in_memory(right_values.select(name)).to_series(), "right_index")
        for name in right_values.collect_schema()
    )
    return joined.drop_nulls("right_index").with_columns(right_columns).select(columns)


def _gather_lazily(values: pl.Series, index_column: str) -> pl.Expr:
    """Return an expression for `values` at `index_column`, so that no reordered copy is kept."""
    gather = values.rechunk().gather
    gathered = pl.col(index_column).map_batches(gather, values.dtype, is_elementwise=True)
    return gathered.alias(values.name)


def _build_bucket_predicates(frame: pl.LazyFrame, column: str, bucket_rows: int) -> list[pl.Expr]:
    """Return predicates that split `frame` by the hash of `column`, so equal values stay together.

    The number of buckets is the smallest power of two that leaves fewer than `bucket_rows` rows in
    each on average, up to `_MAX_BUCKETS`.
    """
    bucket_count = min(1 << (count_rows(frame) // bucket_rows).bit_length(), _MAX_BUCKETS)
    if bucket_count == 1:
        return [pl.lit(True)]
    is_hashed = frame.collect_schema()[column] == pl.UInt64
    hashes = pl.col(column) if is_hashed else pl.col(column).hash()
    width = (1 << 64) // bucket_count
    return [
        hashes.is_between(bucket * width, (bucket + 1) * width - 1)
        for bucket in range(bucket_count)
    ]


def join_left(left: pl.LazyFrame, right: pl.LazyFrame, on: str) -> pl.LazyFrame:
    """Join `right` to `left` through a lookup array, since the keys in `on` are small integers."""
    left_rows = _collect_in_memory(left)
    right_rows = right.collect()
    if left_rows[on].equals(right_rows[on]):
        return left_rows.hstack(right_rows.drop(on)).lazy()

    left_keys = left_rows[on].to_physical().cast(pl.Int64)
    right_keys = right_rows[on].to_physical().cast(pl.Int64)
    all_keys = pl.concat([left_keys, right_keys, pl.Series([0])]).to_frame("key")
    min_key, max_key = all_keys.select(pl.min("key"), max_key=pl.max("key")).row(0)
    right_index_by_key = pl.repeat(None, max_key - min_key + 1, dtype=pl.UInt32, eager=True)
    right_index_by_key = right_index_by_key.scatter(
        right_keys - min_key, pl.int_range(len(right_keys), dtype=pl.UInt32, eager=True)
    )
    right_indices = right_index_by_key.gather(left_keys - min_key)
    return left_rows.hstack(right_rows.drop(on).select(pl.all().gather(right_indices))).lazy()


def compute_fingerprint(frame: pl.LazyFrame) -> Iterable[tuple[str, int]]:
    """Return each true label in `frame` with the sum of its id digests, before the modulus."""
    digest_sums: Counter[str] = Counter()
    rows = frame.select(col.TRUTH, pl.col(col.ID).cast(pl.Binary)).collect()
    for chunk in rows.iter_slices(_DIGEST_CHUNK_ROWS):
        for label, ids in chunk.group_by(col.TRUTH).agg(col.ID).iter_rows():
            digests = b"".join([sha256(example_id).digest() for example_id in ids])
            prefixes = [prefix for (prefix,) in iter_unpack(_DIGEST_PREFIX_FORMAT, digests)]
            digest_sums[label] += sum(prefixes)
    return digest_sums.items()


def map_columns(frame: pl.LazyFrame, columns: Mapping[str, ColumnMapping]) -> pl.LazyFrame:
    """Add `columns` to `frame`. Text that is mapped from a categorical stays categorical."""
    get_schema = cache(frame.collect_schema)

    def build_lookup(column: str, mapping: Mapping[Any, Any], default: int | str) -> pl.Expr:
        dtype: Any = pl.String
        if isinstance(default, int):
            exceeds_int32 = max(mapping.values(), default=0) >= 1 << 31
            dtype = pl.Int64 if exceeds_int32 else pl.Int32
        elif get_schema()[column] == pl.Categorical:
            dtype = pl.Categorical
        if not mapping:
            return pl.lit(default, dtype)
        return pl.col(column).replace_strict(mapping, default=default, return_dtype=dtype)

    return frame.with_columns(**{name: build_lookup(*lookup) for name, lookup in columns.items()})


def map_batches(
    frame: pl.LazyFrame,
    inputs: Sequence[str],
    function: Callable[[Arrays], Arrays],
    outputs: OutputTypes,
) -> pl.LazyFrame:
    """Replace `inputs` of `frame` by the `outputs` of `function`, which runs immediately."""
    rows = _collect_in_memory(frame)
    arrays = _to_arrays(rows.select(inputs))
    # A kernel builds each distinct string once per batch, so text is fastest in a single batch.
    has_text_output = "text" in outputs.values()
    results = function(arrays) if has_text_output else apply_in_chunks(function, arrays)
    columns = (
        pl.Series(name, results[name].tolist(), pl.Categorical)
        if output_type == "text"
        else pl.Series(name, results[name])
        for name, output_type in outputs.items()
    )
    return rows.drop(inputs).with_columns(columns).lazy()


class _PolarsPartition:
    """A `Partition` that is one batch. Its rows are converted to NumPy once, on first use."""

    def __init__(self, load_rows: Callable[[], pl.DataFrame]) -> None:
        self._get_arrays = cache(lambda: _to_arrays(load_rows()))

    def map_reduce(
        self, map_batch: Callable[[Arrays], Arrays], reduce_batches: Callable[[Arrays], Any]
    ) -> Any:
        return reduce_batches(map_batch(self._get_arrays()))


def partition_by_slice(
    frame: pl.LazyFrame, slices: Mapping[str, str]
) -> dict[Any, _PolarsPartition]:
    """Partition `frame` by `slices`. If there are none, nothing is collected until first use."""
    get_rows = cache(lambda: _collect_in_memory(frame))
    get_shared_rows = cache(lambda: get_rows().drop(slices))
    partitions: dict[Any, _PolarsPartition] = {None: _PolarsPartition(get_shared_rows)}
    for role, slice_name in slices.items():
        rows = get_shared_rows().hstack([get_rows()[role]])
        for (value,), slice_rows in rows.partition_by(role, as_dict=True).items():
            partitions[slice_name, str(value)] = _PolarsPartition(partial(slice_rows.drop, role))
    return partitions


def _to_arrays(rows: pl.DataFrame) -> Arrays:
    """Convert `rows` to NumPy. List and array columns become two-dimensional float arrays."""
    arrays = {}
    for column in rows:
        if isinstance(column.dtype, pl.List):
            column = _to_fixed_width(column)
        values = column.to_numpy()
        is_vector = isinstance(column.dtype, pl.Array)
        arrays[column.name] = values.astype(float, copy=False) if is_vector else values
    return arrays


def _to_fixed_width(lists: pl.Series) -> pl.Series:
    """Convert `lists` to arrays of the first list's length. Any other list becomes all NaN."""
    lists = lists.cast(pl.List(pl.Float64))
    width = int(lists.list.len().fill_null(1)[0]) or 1
    uniform_lists = pl.when(lists.list.len() == width).then(lists).otherwise([nan] * width)
    return pl.select(uniform_lists.list.to_array(width)).to_series().alias(lists.name)


def extract_matches(frame: pl.LazyFrame, pattern: str) -> pl.LazyFrame:
    """Return one row for each match of `pattern` in the column `text` of `frame`."""
    matches = frame.select("cell", name=pl.col("text").str.extract_all(pattern))
    return matches.explode("name").drop_nulls("name")


def aggregate_strings(frame: pl.LazyFrame, separator: str) -> pl.LazyFrame:
    """Concatenate the sorted, distinct items of each cell in `frame`, each after `separator`."""
    items = frame.collect()
    # One sort by an integer key for (cell, item) is faster than sorting the strings of each cell.
    item_rank = pl.col("item").cast(pl.Enum(items["item"].unique().sort())).to_physical()
    sort_key = pl.col("cell").to_physical().cast(pl.Int64) * (1 << 32) + item_rank
    is_first_occurrence = pl.col("key").diff().fill_null(1) > 0
    items = items.with_columns(key=sort_key).sort("key").filter(is_first_occurrence)
    item_lists = items.group_by("cell").agg("item")
    joined_items = separator + pl.col("item").list.join(separator)
    return item_lists.select("cell", joined_items=joined_items).lazy()
