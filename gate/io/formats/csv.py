"""Read delimited text: CSV, TSV, space-separated values, and lists of one label per line.

Python's `csv` module parses the first rows, from which the separator and the header are detected,
and parses matrices. Polars scans the rows of a table. The `csv` module is also the fallback for a
table that Polars rejects or would parse differently.
"""

import csv
import io
from collections.abc import Sequence
from functools import cache
from itertools import islice
from threading import Lock
from typing import Any, NamedTuple

from gate.dataframe.conversion import Row, get_row_width
from gate.dataframe.operations import HEAD_ROW_COUNT, Table
from gate.errors import GateError
from gate.io.formats.sheet import NO_HEADER, build_table_from_rows, find_header_index
from gate.io.input_spec import InputSpec
from gate.io.matrix.grid import are_all_numbers, read_matrix_grid
from gate.io.matrix.model import RawMatrix
from gate.source import Source
from gate.text import quote_value
lazy import gate.io.formats.polars_scans as polars_scans

_SEPARATORS = ("\t", ";", ",", "|")
"""The separators that are tried, in order of preference when they fit equally well."""

_SINGLE_COLUMN_SEPARATOR = "\x1f"
"""A control character that no label contains, so that each line is parsed as one cell."""

_MAX_FIELD_LENGTH = 2**31 - 1
"""Replaces the `csv` module's default limit, because a cell may hold a whole document."""

_FIELD_LIMIT_LOCK = Lock()
"""Guards the `csv` module's limit, which is process-wide and is restored for the host program."""

_NO_FIT = (0, 0)
"""The score of a separator that does not split the text into a table."""


class Dialect(NamedTuple):
    """The syntax of a delimited file."""

    separator: str
    has_quoting: bool = True
    """Whether a double quote encloses a cell. If not, it is an ordinary character."""

    def parse_rows(
        self, text: str, max_count: int | None = None
    ) -> tuple[list[list[str]], csv.Error | None]:
        """Parse the first `max_count` rows of `text`, or all of them if it is None.

        Returns:
            The rows that precede any syntax error, and that error or None.
        """
        reader = csv.reader(
            io.StringIO(text, newline=""),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.has_quoting else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        rows: list[list[str]] = []
        with _FIELD_LIMIT_LOCK:
            previous_limit = csv.field_size_limit(_MAX_FIELD_LENGTH)
            try:
                rows.extend(islice(reader, max_count))
            except csv.Error as error:
                return rows, error
            finally:
                csv.field_size_limit(previous_limit)
        return rows, None

    def parse_head(self, text: str) -> list[list[str]]:
        """Return the first `HEAD_ROW_COUNT` rows of `text`, or those before a syntax error."""
        rows, _ = self.parse_rows(text, HEAD_ROW_COUNT)
        return rows


def read_delimited_text(source: Source, input_spec: InputSpec) -> Table | RawMatrix:
    """Read `source` as a prediction table or a confusion matrix.

    The labels and column names of `input_spec` guide the detection of the separator and header.

    Raises:
        GateError: If the text is neither, is truncated or has invalid quoting. An error in a later
            row of a table is raised only when the table is scanned.
    """
    head_text = source.read_head_text() or source.read_text()
    dialect = _detect_dialect(head_text, input_spec)
    head = dialect.parse_head(head_text) or _parse_all_rows(source, dialect)
    header_index = find_header_index(source.name, head, input_spec, head_text)
    if header_index is None:
        return read_matrix_grid(source.name, _parse_all_rows(source, dialect), input_spec)

    # The last row of `head` is excluded, since it may be the line under test.
    reference_rows = head[0 if header_index == NO_HEADER else header_index : -1]
    _reject_trailing_text(source, dialect, reference_rows)
    _reject_truncated_row(source, dialect, reference_rows)
    head_table = build_table_from_rows(source.name, head, header_index, input_spec)
    column_count = len(head_table.header)
    keeps_blank_rows = column_count == 1 and input_spec.keeps_blank_lines

    @cache
    def build_fallback_table() -> Table:
        rows = _parse_all_rows(source, dialect)
        return build_table_from_rows(source.name, rows, header_index, input_spec)

    @cache
    def can_use_polars() -> bool:
        return polars_scans.is_polars_compatible_csv(source, dialect.separator)

    def scan_with_fallback_parser(column_indices: Sequence[int]) -> Any:
        return build_fallback_table().scan(column_indices)

    def scan_columns(column_indices: Sequence[int]) -> Any:
        if not can_use_polars():
            return scan_with_fallback_parser(column_indices)
        frame = polars_scans.scan_csv(source, dialect.separator, header_index + 1, column_count)
        return polars_scans.filter_blank_rows(frame, keep_blank_rows=keeps_blank_rows)

    return head_table._replace(scan=scan_columns, fallback_scan=scan_with_fallback_parser)


def _parse_all_rows(source: Source, dialect: Dialect) -> list[list[str]]:
    """Return every row of `source`, or raise GateError if its quoting is invalid."""
    text = source.read_text()
    rows, error = dialect.parse_rows(text)
    # Many programs write TSV without quoting, so a quote in TSV may be an ordinary character.
    if dialect.separator == "\t" and '"' in text:
        unquoted_rows, _ = Dialect("\t", has_quoting=False).parse_rows(text)
        is_rectangular = len({len(row) for row in unquoted_rows if row}) == 1
        quoting_loses_rows = error is not None or len(unquoted_rows) > len(rows)
        if is_rectangular and quoting_loses_rows:
            return unquoted_rows
    if error is None:
        return rows

    location = f"{source.name}, row {len(rows) + 1}"
    if '\\"' in text:
        message = 'a quote is escaped as \\", as Spark does by default'
        hint = """write it with .option("escape", '"'), or as Parquet"""
    else:
        message = f"a quote is stray or never closed ({error})"
        hint = 'is the file truncated? A cell that holds a quote must be quoted, with `""` inside'
    raise GateError(message, location, hint)


def _detect_dialect(text: str, input_spec: InputSpec) -> Dialect:
    """Return the dialect that best splits `text`, the start of a file."""
    lines = [line for line in text.splitlines()[:HEAD_ROW_COUNT] if line.strip()]
    if _is_label_list(lines, input_spec):
        return Dialect(_SINGLE_COLUMN_SEPARATOR)
    scores = {
        separator: _score_separator(text, separator)
        for separator in _SEPARATORS
        if separator in text
    }
    best_separator = max(scores, key=scores.__getitem__, default=None)
    if best_separator is not None and scores[best_separator] > _NO_FIT:
        return Dialect(best_separator)
    if _is_space_separated(lines, input_spec):
        return Dialect(" ")
    return Dialect(_SINGLE_COLUMN_SEPARATOR)


def _is_label_list(lines: Sequence[str], input_spec: InputSpec) -> bool:
    """Return whether one column is required, and each of `lines` after the first is a label.

    Such a line must not be split, even if the label contains a separator, as "Food, drink" does.
    """
    needs_one_column = len(input_spec.required_roles) == 1
    return needs_one_column and len(lines) > 1 and all(map(input_spec.is_label, lines[1:]))


def _score_separator(text: str, separator: str) -> tuple[int, int]:
    """Return how many of the first rows of `text` `separator` splits, and their median width.

    A greater score is a better fit. It is `_NO_FIT` if under half of the non-blank rows are split.
    """
    quoted_rows = Dialect(separator).parse_head(text)
    # A stray quote may end that parse at once. Two rows without quoting still show the separator.
    unquoted_rows = Dialect(separator, has_quoting=False).parse_head(text)[:2]
    rows = max(quoted_rows, unquoted_rows, key=len)
    widths = sorted(len(row) for row in rows if get_row_width(row))
    split_widths = [width for width in widths if width > 1]
    if not widths or 2 * len(split_widths) < len(widths):
        return _NO_FIT
    return len(split_widths), split_widths[len(split_widths) // 2]


def _is_space_separated(lines: Sequence[str], input_spec: InputSpec) -> bool:
    """Return whether spaces separate the cells of the last two `lines`, as in "0.9 0.1".

    If only one column is required, a line of words such as "credit card" is a single label.
    """
    rows = [line.split() for line in lines[-2:]]
    if not all(len(row) > 1 for row in rows):
        return False
    return len(input_spec.required_roles) > 1 or all(map(are_all_numbers, rows))


def _reject_trailing_text(source: Source, dialect: Dialect, reference_rows: Sequence[Row]) -> None:
    """Raise GateError if a table of several columns ends with a line such as "(120 rows)".

    That is a terminated line of one cell, where all `reference_rows` have several.
    """
    last_line = source.read_last_line(skip_blank_lines=True).decode(errors="replace")
    has_several_columns = len(reference_rows) > 1 and all(
        len(row) > 1 for row in reference_rows if get_row_width(row)
    )
    is_single_cell = bool(last_line) and '"' not in last_line and dialect.separator not in last_line
    if has_several_columns and is_single_cell and not source.read_last_line():
        message = f"the last line, {quote_value(last_line)}, is no row of the table"
        raise GateError(message, source.name, "remove it")


def _reject_truncated_row(source: Source, dialect: Dialect, reference_rows: Sequence[Row]) -> None:
    """Raise GateError if `source` ends within a row, as in "17,ca" below "16,cat,dog".

    That is an unterminated line with fewer cells than each of `reference_rows`.
    """
    unterminated_line = source.read_last_line().decode(errors="replace")
    if not unterminated_line.strip() or '"' in unterminated_line:
        return
    cells = unterminated_line.split(dialect.separator)
    min_width = min(filter(None, map(get_row_width, reference_rows)), default=0)
    if get_row_width(cells) and len(cells) < min_width:
        message = "the last row is cut short: the file is truncated"
        raise GateError(message, source.name, "write or download the file again")
