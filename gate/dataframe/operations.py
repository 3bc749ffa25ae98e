"""The backend-independent interface to tables and frames.

A `Table` is an opened input. Reading its columns gives a `Frame`, which is a Narwhals lazy frame on
Polars or on Spark. A function that Narwhals cannot express dispatches to the function of the same
name in `polars_backend` or `spark_backend`. Functions that return Python values run a query.
"""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any, Literal, NamedTuple, Protocol

lazy import narwhals as nw

from gate.dataframe import col
from gate.dataframe.conversion import Row, extract_json_field
from gate.dataframe.number_formats import NumberFormat
from gate.metrics.arrays import Array
lazy from gate.dataframe import number_columns, polars_backend, spark_backend

type Frame = nw.LazyFrame[Any]

type BackendName = Literal["polars", "spark"]

# This is not a `type` statement, because kernels are annotated with it: see `kernels`.
Arrays = dict[str, Array]
"""NumPy columns of equal length, by name. A vector column is a two-dimensional array."""

type Scan = Callable[[Sequence[int]], Any]
"""A function from column indices to a native lazy frame that has at least those columns.

The columns are named `c0`, `c1` and so on, after their indices. The frame also has `col.ROW`.
"""

type VectorColumns = Mapping[str, Sequence[int] | int]
"""The source of each vector column: the indices of numeric columns, or of one column of lists."""

type NumberFormats = Mapping[int, NumberFormat]
"""The format of the text in each numeric column of a vector, by column index."""

type OutputTypes = Mapping[str, Literal["vector", "code", "text"]]
"""The type of each column that a kernel returns: float vectors, 32-bit integers or strings."""

HEAD_ROW_COUNT = 200
"""The number of rows in `Table.head`."""

FINGERPRINT_MODULUS = 1 << 64
"""The modulus of the sums that `compute_fingerprint` returns."""

_MAX_UNSPLIT_COLUMNS = 32
"""Up to this many columns, `split_by_column` saves too little time to be worth computing rows."""

_UNLIMITED_COUNT = 1 << 30
"""A row limit that is high enough to have no effect."""


class Partition(Protocol):
    """A set of rows on which NumPy functions run, in this process or on Spark executors."""

    def map_reduce(
        self, map_batch: Callable[[Arrays], Arrays], reduce_batches: Callable[[Arrays], Any]
    ) -> Any:
        """Apply `map_batch` to each batch of rows, and return `reduce_batches` of the outputs.

        The outputs are concatenated in no guaranteed order, and `reduce_batches` is called once.
        """


class Table(NamedTuple):
    """An opened tabular input, whose columns are read on demand.

    Attributes:
        name: The name of the input in messages.
        header: The column names.
        head: The first rows, as text. Column roles are inferred from them.
        scan: The reader of the rows.
        fallback_scan: A slower reader of the same rows, used if Polars fails to parse the file.
        read_all_rows: Returns every row as text, for a table that turns out to be a confusion
            matrix. The default returns no rows.
        backend: The library whose frames `scan` returns.
        nested_fields: For the index of each column that `add_nested_field` added, the index of the
            column of records that contains it, and the path of keys within a record.
        has_fixed_columns: Whether the file format, not the user, defines the columns. Such a table
            has no id column.
        log_config: For an evaluation log, the value that its reader chose for each key of the
            policy's `input`. None for any other table.
    """

    name: str
    header: Row
    head: Sequence[Row]
    scan: Scan
    fallback_scan: Scan | None = None
    read_all_rows: Callable[[], Sequence[Row]] = list
    backend: BackendName = "polars"
    nested_fields: Mapping[int, tuple[int, Sequence[str]]] = frozendict()
    has_fixed_columns: bool = False
    log_config: Mapping[str, str] | None = None

    def add_nested_field(self, name: str) -> Table:
        """Return the table with one more column for the dotted path `name`, such as `meta.lang`.

        The table is unchanged if it has a column `name`, or if no row of `head` has the field.
        """
        if "." not in name:
            return self
        parent_indices = [
            index for index, column in enumerate(self.header) if name.startswith(f"{column}.")
        ]
        if name in self.header or not parent_indices:
            return self
        parent_index = parent_indices[0]
        keys = name.removeprefix(f"{self.header[parent_index]}.").split(".")
        cells = [extract_json_field(row[parent_index], keys) for row in self.head]
        if not any(cells):
            return self
        return self._replace(
            header=[*self.header, name],
            head=[[*row, cell] for row, cell in zip(self.head, cells, strict=True)],
            nested_fields={**self.nested_fields, len(self.header): (parent_index, keys)},
        )

    def read_columns(
        self,
        roles: Mapping[str, int],
        *,
        hash_ids: bool,
        vector_columns: VectorColumns = frozendict(),
    ) -> Frame:
        """Read columns into a frame, which also has `col.ROW` and `col.POSITION`.

        Args:
            roles: The column index of each role. These columns are read as text, with "" for a
                missing value. The roles `id` and `group` are normalised as by `normalize_id`, and
                `id` adds the boolean column `has_id`, which is false for an empty id.
            hash_ids: Whether the backend may replace each id by its hash, to save memory.
            vector_columns: The columns to read as vectors of floats, with NaN for an invalid
                number. A column of lists is read as text unless the backend can keep its numbers.

        Raises:
            GateError: If a numeric column of a vector mixes number formats or is ambiguous.
        """
        backend = _get_backend(self.backend)
        vectors = {
            name: source for name, source in vector_columns.items() if not isinstance(source, int)
        }
        guessed_formats = {
            index: number_columns.guess_number_format(self, index)
            for indices in vectors.values()
            for index in indices
        }
        frame = backend.read_columns(self, roles, hash_ids, vector_columns, guessed_formats)
        unparsed_indices = [
            indices[position]
            for name, indices in vectors.items()
            for position in sorted(backend.find_nan_positions(frame, name))
        ]
        if unparsed_indices:
            formats = guessed_formats | number_columns.infer_column_formats(
                self, unparsed_indices, guessed_formats
            )
            if formats != guessed_formats:
                frame = backend.read_columns(self, roles, hash_ids, vector_columns, formats)
        return _wrap_native(frame)

    def is_boolean_column(self, column_index: int) -> bool:
        """Return whether the first cell at `column_index` is `true` or `false`, in any case."""
        return any(row[column_index].lower() in ("true", "false") for row in self.head[:1])

    def format_json_path(self, column_index: int) -> str:
        """Return the JSONPath of the nested field at `column_index`, such as `$['tags'][0]`.

        A key of digits is a list index if the first record contains a list.
        """
        parent_index, keys = self.nested_fields[column_index]
        has_lists = any("[" in row[parent_index] for row in self.head[:1])
        # Spark accepts only single quotes, and has no escape sequences.
        quote_key = json.dumps if self.backend == "polars" else "'{}'".format
        steps = (key if key.isdecimal() and has_lists else quote_key(key) for key in keys)
        return "$" + "".join(f"[{step}]" for step in steps)

    def transform_columns(
        self, roles: Mapping[str, int], transform: Callable[[Frame], Frame]
    ) -> Frame:
        """Return `transform` of a frame that has `col.ROW` and the columns of `roles` as text.

        Only the result is kept in memory, so this suits columns of long text.
        """

        def transform_native(native_frame: Any) -> Any:
            return transform(_wrap_native(native_frame)).to_native()

        backend = _get_backend(self.backend)
        return _wrap_native(backend.transform_columns(self, roles, transform_native))

    def fetch_cells(
        self, row_numbers: Sequence[int], column_indices: Sequence[int]
    ) -> list[Sequence[str]]:
        """Return, for each of `column_indices`, its cells in the order of `row_numbers`."""
        return list(_get_backend(self.backend).fetch_cells(self, row_numbers, column_indices))


def _get_backend(name: BackendName) -> ModuleType:
    """Return the backend called `name`. Its first use imports it, and not the other backend."""
    return polars_backend if name == "polars" else spark_backend


def _get_frame_backend(frame: Frame) -> ModuleType:
    return _get_backend("polars" if frame.implementation.is_polars() else "spark")


def _wrap_native(native_frame: Any) -> Frame:
    frame: Frame = nw.from_native(native_frame)
    return frame


def materialize(frame: Frame) -> Frame:
    """Compute `frame` and keep its rows, so that later queries do not compute them again."""
    return _wrap_native(_get_frame_backend(frame).materialize(frame.to_native()))


def split_by_column(
    frame: Frame, columns: Collection[str], prefix: str = col.get_baseline_name("")
) -> Iterator[tuple[str, Frame]]:
    """Yield each of `columns` with a view of `frame` that may lack the rest of `columns`.

    A column named `prefix` and then one of `columns`, from the other side of a join, is kept or
    dropped together with that column.

    Planning a query takes time in proportion to the width of its frame. One query per column
    therefore takes quadratic time on `frame`, and linear time on these views.
    """
    if len(columns) <= _MAX_UNSPLIT_COLUMNS:
        yield from ((column, frame) for column in columns)
        return
    schema = frame.collect_schema()
    groups = [[name for name in (column, prefix + column) if name in schema] for column in columns]
    grouped_names = {name for group in groups for name in group}
    shared_names = [name for name in schema if name not in grouped_names]
    selections = [[*shared_names, *group] for group in groups]
    views = _get_frame_backend(frame).select_views(frame.to_native(), selections)
    yield from zip(columns, map(_wrap_native, views), strict=True)


def collect_rows(frame: Frame) -> list[Any]:
    """Return the rows of `frame` as tuples. They must be few enough to fit in this process."""
    return list(_get_frame_backend(frame).collect_rows(frame.to_native()))


def collect_distinct_values(
    frame: Frame, column: str, max_count: int = _UNLIMITED_COUNT
) -> list[str]:
    """Return the distinct values of `column` in `frame`, sorted.

    If there are more than `max_count`, an arbitrary subset of that size is returned.
    """
    rows = collect_rows(frame.select(column).unique().head(max_count))
    return sorted(value for (value,) in rows)


def collect_first_rows(
    frame: Frame, *columns: str, max_count: int, group_by: str | None = None
) -> list[Any]:
    """Return `columns` of the `max_count` rows of `frame` that sort first by the first column.

    With `group_by`, which must be one of `columns`, the limit applies to each of its values, and
    rows that tie at the limit are all returned.
    """
    frame = frame.select(*columns)
    sort_column = columns[0]
    if group_by is None:
        first_rows = frame.top_k(max_count, by=sort_column, reverse=True)
    else:
        first_rows = frame.filter(nw.col(sort_column).rank("min").over(group_by) <= max_count)
    return collect_rows(first_rows.sort(sort_column))


def count_rows(frame: Frame) -> int:
    """Return the number of rows in `frame`."""
    return int(_get_frame_backend(frame).count_rows(frame.to_native()))


def count_rows_by(frame: Frame, *columns: str) -> dict[Any, int]:
    """Return the number of rows in `frame` for each tuple of values of `columns`, in key order."""
    # The backend sorts the keys much faster than Python would.
    groups = frame.group_by(*columns).agg(nw.len()).select(*columns, "len").sort(*columns)
    return {row[:-1]: row[-1] for row in collect_rows(groups)}


def count_examples_by(frame: Frame, *columns: str) -> Mapping[Any, int]:
    """Return the number of examples in `frame` for each tuple of values of `columns`.

    A row is one example, or `col.COUNT` examples if `frame` has that column. Zeros are omitted.
    """
    if col.COUNT not in frame.collect_schema():
        return count_rows_by(frame, *columns)
    example_counts: Counter[Any] = Counter()
    for key, row_count in count_rows_by(frame, *columns, col.COUNT).items():
        examples_per_row = int(key[-1])
        example_counts[key[:-1]] += row_count * examples_per_row
    return +example_counts  # Unary plus drops the zeros.


def format_row_location(source_name: str, frame: Frame, predicate: nw.Expr) -> str:
    """Return "<source_name>, row <n>" for the first row of `frame` that matches `predicate`.

    At least one row must match. If several do, their number is appended. `source_name` is the name
    of the table.
    """
    matching_rows = frame.filter(predicate)
    ((row_number,),) = collect_first_rows(matching_rows, col.ROW, max_count=1)
    match_count = count_rows(matching_rows)
    suffix = f" (the first of {match_count:,})" if match_count > 1 else ""
    return f"{source_name}, row {row_number}{suffix}"


def is_unique(frame: Frame, column: str) -> bool:
    """Return whether no value of `column` occurs twice in `frame`."""
    return bool(_get_frame_backend(frame).is_unique(frame.to_native(), column))


def is_row_aligned(left: Frame, right: Frame, on: str) -> bool:
    """Return whether the column `on` is known to be equal, row by row, in `left` and `right`.

    This only serves to skip work. It is always false on Spark, where the test is not cheap.
    """
    return bool(_get_frame_backend(left).is_row_aligned(left.to_native(), right.to_native(), on))


def join_inner(left: Frame, right: Frame, on: str, columns: Sequence[str]) -> Frame:
    """Return `columns` of the inner join of `left` and `right`. `on` must be unique in `right`."""
    backend = _get_frame_backend(left)
    return _wrap_native(backend.join_inner(left.to_native(), right.to_native(), on, columns))


def join_left(left: Frame, right: Frame, on: str) -> Frame:
    """Return the left join of `left` and `right`. On Polars, it keeps the row order of `left`.

    The column `on` must hold row numbers or categorical values, and be unique in `right`.
    """
    backend = _get_frame_backend(left)
    return _wrap_native(backend.join_left(left.to_native(), right.to_native(), on))


def compute_fingerprint(frame: Frame) -> dict[str, int]:
    """Return a checksum of the ids of each true label in `frame`, independent of row order.

    The checksum is the sum, modulo `FINGERPRINT_MODULUS`, of the first 8 bytes (big-endian) of each
    id's SHA-256 digest. Snapshots store it, so it must not change. `frame` must have `col.TRUTH`
    and an unhashed `col.ID`.
    """
    digest_sums = _get_frame_backend(frame).compute_fingerprint(frame.to_native())
    return {label: int(total) % FINGERPRINT_MODULUS for label, total in digest_sums}


class ColumnMapping(NamedTuple):
    """A column that `map_columns` derives from another by a dictionary lookup.

    Attributes:
        column: The source column.
        mapping: The result for each source value.
        default: The result for any other value. Its type determines the type of the new column.
    """

    column: str
    mapping: Mapping[Any, int | str]
    default: int | str


def build_index_mapping(
    column: str, values: Sequence[str] | Sequence[int], start: int = 0
) -> ColumnMapping:
    """Return a mapping from `column` to indices in `values`, counted from `start`.

    Any other value maps to `start - 1`.
    """
    indices = {value: index for index, value in enumerate(values, start)}
    return ColumnMapping(column, indices, start - 1)


def build_name_mapping(column: str, names: Sequence[str]) -> ColumnMapping:
    """Return a mapping from the indices in `column` to `names`. Any other index maps to ""."""
    return ColumnMapping(column, dict(enumerate(names)), "")


def map_columns(frame: Frame, **columns: ColumnMapping) -> Frame:
    """Return `frame` with each of `columns` added or replaced.

    This stands in for Narwhals' `replace_strict`, which does not run on Spark Connect.
    """
    return _wrap_native(_get_frame_backend(frame).map_columns(frame.to_native(), columns))


def map_values(frame: Frame, column: str, mapping: Mapping[str, str], default: str = "") -> Frame:
    """Return `frame`, materialised, with the values of `column` replaced through `mapping`.

    A value that is not in `mapping` becomes `default`. If `default` is "" and `mapping` is empty or
    the identity, `frame` is returned as it is.
    """
    is_identity = not default and list(mapping) == list(mapping.values())
    if is_identity:
        return frame
    return materialize(map_columns(frame, **{column: ColumnMapping(column, mapping, default)}))


def map_batches(
    frame: Frame, inputs: Sequence[str], function: Callable[[Arrays], Arrays], outputs: OutputTypes
) -> Frame:
    """Return `frame` with the columns `inputs` replaced by the columns `outputs`.

    `function` is a kernel that computes the outputs from the inputs, for one batch of rows at a
    time. It must return one row for each input row, in the same order.
    """
    backend = _get_frame_backend(frame)
    return _wrap_native(backend.map_batches(frame.to_native(), inputs, function, outputs))


def partition_by_slice(frame: Frame, slices: Mapping[str, str]) -> dict[Any, Partition]:
    """Return all rows of `frame` under the key None, and each slice's rows under (name, value).

    `slices` maps each slice column of `frame` to its name in the policy. The partitions do not
    contain those columns.
    """
    return dict(_get_frame_backend(frame).partition_by_slice(frame.to_native(), slices))


def extract_matches(frame: Frame, pattern: str) -> Frame:
    """Return one row for each match of the regular expression `pattern` in the column `text`.

    `frame` must have `cell` and `text`. The result has `cell`, and the match as `name`.
    """
    return _wrap_native(_get_frame_backend(frame).extract_matches(frame.to_native(), pattern))


def aggregate_strings(frame: Frame, separator: str) -> Frame:
    """Concatenate the sorted, distinct values of `item` for each `cell`, each after `separator`.

    `frame` must have `cell` and `item`. The result has `cell`, and the string as `joined_items`.
    """
    return _wrap_native(_get_frame_backend(frame).aggregate_strings(frame.to_native(), separator))
