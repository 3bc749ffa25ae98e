"""Serialize the table of flipped examples that `--flips` writes."""

import csv
import io
import json
import re
from collections.abc import Callable, Mapping, Sequence

lazy import polars as pl

type _Columns = Mapping[str, Sequence[str]]
"""The cells of each column, by header."""

_FORMULA_START = re.compile(r"[\t\r]|\s*(?![-+]?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?\Z)[-+=@]")
"""Matches a cell that a spreadsheet could evaluate as a formula, unless it is a plain number."""


def _escape_formulas(cells: Sequence[str]) -> Sequence[str]:
    """Return `cells` with an apostrophe before each formula, which spreadsheets show as text."""
    formulas = {cell for cell in cells if not cell[:1].isalnum() and _FORMULA_START.match(cell)}
    if not formulas:
        return cells
    return [f"'{cell}" if cell in formulas else cell for cell in cells]


def _serialize_delimited(columns: _Columns, delimiter: str) -> bytes:
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter)
    writer.writerow(_escape_formulas(list(columns)))
    writer.writerows(zip(*map(_escape_formulas, columns.values()), strict=True))
    return buffer.getvalue().encode(errors="backslashreplace")


def _serialize_json_lines(columns: _Columns) -> bytes:
    rows = zip(*columns.values(), strict=True)
    return "".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows).encode()


def _serialize_parquet(columns: _Columns) -> bytes:
    buffer = io.BytesIO()
    pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)).write_parquet(buffer)
    return buffer.getvalue()


FLIP_TABLE_WRITERS: dict[str, Callable[[_Columns], bytes]] = {
    ".csv": lambda columns: _serialize_delimited(columns, ","),
    ".tsv": lambda columns: _serialize_delimited(columns, "\t"),
    ".jsonl": _serialize_json_lines,
    ".parquet": _serialize_parquet,
}
"""By file suffix, the function that converts the table to the contents of the file."""
