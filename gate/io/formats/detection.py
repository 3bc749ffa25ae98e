"""Detect the format of an input, and call its reader.

A file is identified by its content, because a pipe has no suffix. *Part files* are the files of a
directory or a glob that together hold one table.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gate.dataframe.operations import Table
from gate.errors import GateError
from gate.io.baseline.snapshot_file import SerializableSnapshot
from gate.io.eval_logs.common import merge_log_configs
from gate.io.eval_logs.inspect import INSPECT_INDEX_FILES
from gate.io.eval_logs.lm_eval import is_lm_eval_samples, read_lm_eval_run
from gate.io.formats.archives import decompress_gzip_files, read_zip
from gate.io.formats.excel import read_workbook
from gate.io.formats.json import read_json
from gate.io.formats.limits import require_line_length_limit
from gate.io.formats.numpy import load_numpy_arrays, read_numpy
from gate.io.formats.parquet import read_parquet_or_arrow
from gate.io.formats.python_values import RawInput, read_python_value
from gate.io.input_spec import InputSpec
from gate.io.matrix.printed import read_printed_matrix
from gate.io.sources import PartFiles
from gate.source import Source
from gate.text import format_list, normalize_text
lazy from gate.dataframe.polars_backend import concatenate_tables
lazy from gate.io.formats.conll import is_conll, read_conll
lazy from gate.io.formats.csv import read_delimited_text
lazy from gate.io.formats.frames import load_frame

_READERS_BY_SIGNATURE = {
    rb"PAR1[^\w ,;\t]": read_parquet_or_arrow,  # Parquet, but not text that starts with "PAR1".
    rb"ARROW1\0": read_parquet_or_arrow,  # An Arrow IPC file.
    rb"\xff\xff\xff\xff": read_parquet_or_arrow,  # An Arrow IPC stream.
    rb"PK\x03\x04": read_zip,
    rb"\xd0\xcf\x11\xe0": read_workbook,  # An `.xls` workbook.
    rb"\x93NUMPY": read_numpy,
}
"""The reader of each binary format, by a regular expression for the start of the file."""


class _UnsupportedFormat(NamedTuple):
    """A kind of file that is commonly passed by mistake, and has a specific error message."""

    signature: bytes
    """A regular expression for the start of the file."""
    description: str
    hint: str


_UNSUPPORTED_FORMATS = (
    _UnsupportedFormat(
        rb"version https://git-lfs", "a Git LFS pointer, not the data", "run `git lfs pull`"
    ),
    _UnsupportedFormat(
        rb"(?s)(.{0,2000}\n)?outs:\s+- \w+:",
        "a DVC pointer, not the data",
        "run `dvc pull`, and name the data file",
    ),
    _UnsupportedFormat(
        rb"\x80[\x02-\x05]",
        "a pickle, which is not safe to open",
        "write it as CSV, JSON or Parquet",
    ),
    _UnsupportedFormat(
        rb"(?i)\s*<(!doctype|html|\?xml)", "an HTML or XML page", "did a download fail?"
    ),
    _UnsupportedFormat(
        rb"(?s)\xff\xfe|\xfe\xff|\0|.\0.\0", "UTF-16 or binary", "save it with UTF-8 encoding"
    ),
)

_UTF8_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START_PATTERN = rb'\{\s*["}]|\[\s*([-\d"\[\]{]|true|false|$)'

_JSON_SAMPLE_BYTES = 1000
"""The number of bytes, after leading whitespace, from which JSON is recognised."""


def load_input(source_name: str, data: Any, input_spec: InputSpec) -> RawInput:
    """Open `data` as a prediction table, a confusion matrix or a snapshot.

    Args:
        source_name: The name by which messages refer to `data`, unless it is a file or part files.
        data: A `Source`, `PartFiles`, a snapshot, a frame, or any value that `read_python_value`
            accepts.
        input_spec: The task, labels and column names, by which ambiguous formats are distinguished.

    Raises:
        GateError: If the format is not supported, or the input is malformed.
    """
    if isinstance(data, Source):
        (source,) = decompress_gzip_files(data.name, [data])
        return _load_file(source, input_spec)
    if isinstance(data, PartFiles):
        sources = decompress_gzip_files(data.name, data.sources)
        return _load_part_files(data._replace(sources=sources), input_spec)
    if isinstance(data, SerializableSnapshot):
        return read_python_value(source_name, data.to_dict(), input_spec)
    if frame_contents := load_frame(source_name, data, input_spec):
        return frame_contents
    return read_python_value(source_name, data, input_spec)


def _load_file(source: Source, input_spec: InputSpec) -> RawInput:
    """Read `source` in the first format that matches. Delimited text is the default."""
    if is_lm_eval_samples(source, input_spec):
        return read_lm_eval_run(source.name, [source], input_spec)
    for signature, read_file in _READERS_BY_SIGNATURE.items():
        if re.match(signature, source.head):
            return read_file(source, input_spec)
    for signature, description, hint in _UNSUPPORTED_FORMATS:
        if re.match(signature, source.head):
            raise GateError(f"the file is {description}", source.name, hint)
    if input_spec.task.has_confusion_matrix:
        matrix = read_printed_matrix(source.name, source.read_head_text(), input_spec)
        if matrix is not None:
            return matrix
    if _is_json(source, input_spec):
        return read_json(source, input_spec)
    require_line_length_limit(source)
    if is_conll(source, input_spec):
        return read_conll(source, input_spec)
    return read_delimited_text(source, input_spec)


def _is_json(source: Source, input_spec: InputSpec) -> bool:
    """Return whether `source` is not blank, and has a JSON suffix or starts like `{"a"` or `[1`.

    Without the suffix, a first line such as "[0-10]" that is a label of `input_spec` indicates a
    list of labels.
    """
    start = source.head.removeprefix(_UTF8_BYTE_ORDER_MARK).lstrip()[:_JSON_SAMPLE_BYTES]
    if not start:
        return False
    _, suffix = os.path.splitext(source.name.lower().removesuffix(".gz"))
    if suffix in _JSON_SUFFIXES:
        return True
    first_line = start.partition(b"\n")[0].decode(errors="replace")
    return bool(re.match(_JSON_START_PATTERN, start)) and not input_spec.is_label(first_line)


def _load_part_files(parts: PartFiles, input_spec: InputSpec) -> RawInput:
    """Read `parts` as one lm-evaluation-harness run, as named arrays, or as pieces of one table."""
    if any(is_lm_eval_samples(source, input_spec) for source in parts.sources):
        return read_lm_eval_run(parts.name, parts.sources, input_spec)
    if len(parts.sources) > 1 and all(source.name.endswith(".npy") for source in parts.sources):
        # Each file may be one column, as with "scores.npy" and "targets.npy".
        arrays = {Path(source.name).stem: load_numpy_arrays(source) for source in parts.sources}
        if input_spec.is_table_header(arrays):
            return read_python_value(parts.name, arrays, input_spec)

    loaded_parts = [_load_file(source, input_spec) for source in _select_data_files(parts.sources)]
    tables = [part for part in loaded_parts if isinstance(part, Table)]
    if _has_grouped_and_ungrouped_logs(tables):
        # Read the logs again, so that each item without repeats becomes a group of one row.
        grouped_config = input_spec.config._replace(group="group")
        return _load_part_files(parts, input_spec._replace(config=grouped_config))
    if len(loaded_parts) == 1:
        return loaded_parts[0]

    hint = "name one file, or a glob of the parts of one table"
    if not loaded_parts:
        raise GateError("it holds no data file", parts.name, hint)
    if len(tables) < len(loaded_parts):
        raise GateError("some of its files hold no prediction table", parts.name, hint)
    _require_same_columns(tables)
    return concatenate_tables(parts.name, tables)._replace(log_config=merge_log_configs(tables))


def _select_data_files(sources: Sequence[Source]) -> list[Source]:
    """Return `sources` without blank files, and without the index files next to Inspect logs."""
    data_files = [source for source in sources if source.head.strip()]
    if not any(source.name.endswith(".eval") for source in data_files):
        return data_files
    return [
        source for source in data_files if os.path.basename(source.name) not in INSPECT_INDEX_FILES
    ]


def _has_grouped_and_ungrouped_logs(tables: Sequence[Table]) -> bool:
    """Return whether some, but not all, of the evaluation logs in `tables` have repeated items."""
    has_groups = ["group" in table.header for table in tables if table.log_config is not None]
    return any(has_groups) and not all(has_groups)


def _require_same_columns(tables: Sequence[Table]) -> None:
    """Raise GateError unless all `tables` have the same column names, in any order."""
    first_table, *other_tables = tables
    expected_names = set(map(normalize_text, first_table.header))
    for table in other_tables:
        if differing_names := sorted(set(map(normalize_text, table.header)) ^ expected_names):
            message = (
                f"this part's columns differ from those of {first_table.name}:"
                f" {format_list(differing_names)}"
            )
            raise GateError(message, table.name, "name the parts of one table with a glob")
