"""Read JSON and JSON Lines files.

Polars scans a sequence of records, in either format. Python's `json` module parses every other
document, and is the fallback for records that Polars rejects.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

from gate.dataframe.operations import HEAD_ROW_COUNT, Table
from gate.errors import GateError
from gate.io.formats.json_parser import parse_json, parse_json_lines
from gate.io.formats.limits import (
    MAX_LINE_BYTES,
    require_json_depth_limit,
    require_line_length_limit,
)
from gate.io.formats.python_values import RawInput, read_python_value
from gate.io.input_spec import InputSpec
from gate.io.matrix.vendors import find_matrix
from gate.source import Source
lazy import gate.io.formats.polars_scans as polars_scans
lazy from gate.dataframe.polars_conversion import POLARS_ERRORS
lazy from gate.io.formats.arrays import build_table_from_records
lazy from gate.io.formats.sheet import convert_if_matrix

_JSON_LINES_START_PATTERN = rb"\s*\{.*\}[ \t]*[\r\n]\s*\{"
"""Matches an object on one line, followed by the start of another on a later line."""

_RECORD_ARRAY_START_PATTERN = rb"\s*\[\s*\{"
_RECORD_BOUNDARY_PATTERN = rb"\}\s*,\s*\{"


def read_json(source: Source, input_spec: InputSpec) -> RawInput:
    """Read `source`, which is JSON Lines or a single JSON document, under `input_spec`.

    Raises:
        GateError: If the JSON is invalid, or holds no table, matrix or snapshot.
    """

    def parse_lines() -> list[Any]:
        return list(parse_json_lines(source.name, source.read_text()))

    def parse_document() -> Any:
        return parse_json(source.read_text(), source.name)

    if _is_json_lines(source):
        require_line_length_limit(source)
        return _read_records(source, parse_lines, input_spec)
    if re.match(_RECORD_ARRAY_START_PATTERN, source.head):
        return _read_records(_convert_array_to_lines(source), parse_document, input_spec)
    return read_python_value(source.name, parse_document(), input_spec)


def _is_json_lines(source: Source) -> bool:
    """Return whether `source` starts with an object on one line, and continues with another."""
    start = source.head.removeprefix(BOM_UTF8)
    if re.match(_JSON_LINES_START_PATTERN, start):
        return True
    is_one_object_line = start.lstrip().startswith(b"{") and b"\n" not in start.strip()
    if not is_one_object_line or source.measure_size() == len(source.head):
        return False
    # The first line may continue beyond the head.
    with source.open_binary() as file:
        start = file.read(MAX_LINE_BYTES + len(source.head)).removeprefix(BOM_UTF8)
    return re.match(_JSON_LINES_START_PATTERN, start) is not None


def _convert_array_to_lines(source: Source) -> Source:
    """Rewrite `source`, an array such as `[{"a": 1}, {"a": 2}]`, as JSON Lines without parsing it.

    The text is split wherever the first boundary between two objects recurs. A split within a
    record leaves a line of invalid JSON, which makes the caller use the fallback parser. So does
    the empty result for an array that has no boundary or no closing bracket.
    """
    array_bytes = source.read_bytes().strip()
    boundary_match = re.search(_RECORD_BOUNDARY_PATTERN, array_bytes)
    if not boundary_match or not array_bytes.endswith(b"]"):
        return Source.from_bytes(source.name, b"")
    # A carriage return is whitespace in JSON, but does not end a line of JSON Lines.
    boundary = boundary_match[0].replace(b"\n", b"\r")
    lines = array_bytes[1:-1].replace(b"\n", b"\r").replace(boundary, b"}\n{")
    return Source.from_bytes(source.name, lines)


def _read_records(
    lines_source: Source, parse_all_records: Callable[[], list[Any]], input_spec: InputSpec
) -> RawInput:
    """Read a sequence of records, with Polars if the first ones are rows of a prediction table.

    Args:
        lines_source: The records as JSON Lines.
        parse_all_records: Parses the original text with Python's parser, which either succeeds or
            reports the exact location of the error.
        input_spec: Supplies the columns that a prediction table must have.
    """
    source_name = lines_source.name

    @cache
    def build_fallback_table() -> Table:
        return build_table_from_records(source_name, parse_all_records())

    try:
        records = parse_json_lines(source_name, lines_source.read_head_text())
        head_records = list(islice(records, HEAD_ROW_COUNT))
        head_keys = build_table_from_records(source_name, head_records).header
    except GateError:
        head_records = []
        head_keys = []

    if not head_records or not input_spec.is_table_header(head_keys):
        # A short list of records may be a log of metrics that contains a matrix.
        is_short = len(build_fallback_table().head) < HEAD_ROW_COUNT
        if is_short and (matrix := find_matrix(source_name, parse_all_records(), input_spec)):
            return matrix
        return convert_if_matrix(build_fallback_table(), input_spec)

    with suppress(GateError, *POLARS_ERRORS):
        # Parsing these lines adds the keys that only later records have, and detects repeated keys.
        unusual_lines, bracket_heavy_lines = polars_scans.find_lines_to_verify(
            lines_source, head_keys
        )
        require_json_depth_limit(source_name, bracket_heavy_lines)
        unusual_records = [parse_json(line, source_name) for line in unusual_lines]
        table = build_table_from_records(source_name, head_records + unusual_records)
        return table._replace(
            head=table.head[: len(head_records)],
            scan=lambda _: polars_scans.scan_json_lines(lines_source, table.header),
            fallback_scan=lambda column_indices: build_fallback_table().scan(column_indices),
        )
    return build_fallback_table()
