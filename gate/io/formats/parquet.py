"""Read Parquet files, and Arrow IPC (Feather) files and streams."""

import json
import re

lazy import polars as pl

from gate.dataframe.operations import Table
from gate.io.formats.limits import require_column_limit
from gate.io.formats.sheet import convert_if_matrix
from gate.io.input_spec import InputSpec
from gate.io.matrix.model import RawMatrix
from gate.source import Source
lazy from gate.dataframe.polars_backend import build_table

_RANGE_INDEX_PATTERN = re.compile(rb'"index_columns": \[(\{"kind": "range"[^{}]*\})\]')
"""Captures the JSON object by which pandas describes a `RangeIndex` in a file's metadata."""


def read_parquet_or_arrow(source: Source, input_spec: InputSpec) -> Table | RawMatrix:
    """Read `source` as a table, or as a matrix if it is one and the task of `input_spec` has one.

    Raises:
        GateError: If Polars cannot read the file, or it has too many columns.
    """

    def open_frame() -> pl.LazyFrame:
        frame = _scan_file(source)
        require_column_limit(source.name, len(frame.collect_schema()))
        return frame

    table = build_table(source.name, open_frame)
    return convert_if_matrix(table, input_spec)


def _scan_file(source: Source) -> pl.LazyFrame:
    """Return the columns of `source`, including an index that pandas stored only as metadata."""
    if source.head.startswith(b"PAR1"):
        frame = pl.scan_parquet(source.content, glob=False, hive_partitioning=False)
        with source.open_binary() as file:
            pandas_metadata = pl.read_parquet_metadata(file).get("pandas", "")
        return _restore_range_index(frame, pandas_metadata.encode())
    if source.head.startswith(b"ARROW1"):
        frame = pl.scan_ipc(source.content, glob=False, hive_partitioning=False)
    else:
        frame = pl.read_ipc_stream(source.read_bytes()).lazy()
    # Arrow data starts with its schema, which contains the metadata as plain text.
    return _restore_range_index(frame, source.head)


def _restore_range_index(frame: pl.LazyFrame, metadata: bytes) -> pl.LazyFrame:
    """Return `frame` with a first column for the `RangeIndex` that `metadata` describes, if any.

    pandas stores an index of evenly spaced integers, which may be the ids, as metadata such as
    `{"kind": "range", "name": "id", "start": 11, "stop": 14, "step": 1}`. The default index, which
    is unnamed and counts from 0, is not restored.
    """
    match = _RANGE_INDEX_PATTERN.search(metadata)
    if not match:
        return frame
    index = json.loads(match[1])
    column_name = "index" if index["name"] is None else str(index["name"])
    is_default_index = (index["name"], index["start"], index["step"]) == (None, 0, 1)
    if is_default_index or column_name in frame.collect_schema():
        return frame
    index_values = pl.int_range(pl.len()) * index["step"] + index["start"]
    return frame.select(index_values.alias(column_name), pl.all())
