"""Scan CSV and JSON Lines with Polars, and detect the files that it would parse incorrectly.

The reference is the behaviour of Python's `csv` and `json` modules. Every scan returns the columns
that `Table.scan` specifies: "row", the 1-based row number, and the text columns "c0", "c1" and so
on. This module imports Polars eagerly, so other modules import it lazily.
"""

import re
from collections.abc import Sequence

import polars as pl

from gate.io.formats.limits import MAX_JSON_DEPTH
from gate.source import Source

_LINE = pl.col("line")

_ZLIB_SIGNATURE = b"x^"
"""A zlib header that is also printable text. Polars would try to decompress such a file."""

_MAX_SEARCHED_KEYS = 50
"""The number of expected keys that each line is searched for. Further keys count as unexpected."""

_KEY_END_PATTERN = r'"\s*:'
_KEY_OR_BRACE_PATTERN = r'"([^"\\]|\\.)*"\s*:|[{}]'
_MANY_BRACKETS_PATTERN = rf"^(?:[^\[{{]*[\[{{]){{{MAX_JSON_DEPTH + 1}}}"


def scan_csv(source: Source, separator: str, skip_rows: int, column_count: int) -> pl.LazyFrame:
    """Scan `column_count` columns of `source`, split at `separator`, after `skip_rows` rows."""
    return pl.scan_csv(
        source.content,
        has_header=False,
        separator=separator,
        skip_rows=skip_rows,
        schema={f"c{index}": pl.String for index in range(column_count)},
        missing_columns="insert",
        empty_string_is_null=False,
        raise_if_empty=False,
        glob=False,
    ).with_row_index("row", skip_rows + 1)


def filter_blank_rows(frame: pl.LazyFrame, *, keep_blank_rows: bool) -> pl.LazyFrame:
    """Return the CSV scan `frame` without its rows of only whitespace, unless `keep_blank_rows`.

    In either case projection pushdown is disabled, because Polars detects a row with too many
    cells only if it parses every column.
    """

    def filter_batch(batch: pl.DataFrame) -> pl.DataFrame:
        # Few rows start with anything but a visible ASCII character, and only those rows need the
        # slower test of every cell.
        may_be_blank = ~batch["c0"].is_between(pl.lit("!"), pl.lit("\x7f"))
        if keep_blank_rows or not may_be_blank.any():
            return batch
        has_text = pl.concat_str(pl.exclude("row")).str.contains(r"\S")
        blank_row_numbers = batch.filter(may_be_blank).filter(~has_text)["row"]
        return batch.filter(~pl.col("row").is_in(blank_row_numbers.implode()))

    return frame.map_batches(
        filter_batch,
        streamable=True,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
    )


def is_polars_compatible_csv(source: Source, separator: str) -> bool:
    """Return whether Polars splits `source` at `separator` as Python's `csv` module does.

    Each quote must open or close a whole cell, and each carriage return outside quotes must
    precede a line feed. Given the lines `1,5" disk` and `2,3" disk`, Polars would silently read
    everything between the two quotes as one cell.
    """
    if source.head.startswith(_ZLIB_SIGNATURE):
        return False
    if separator == " ":  # Polars does not treat a run of spaces as one separator.
        return False
    if not source.contains_any_byte(b'"\r'):
        return True

    cell_pattern = rf'("([^"]|"")*"|[^"\r{re.escape(separator)}]*)'
    row_pattern = rf"^{cell_pattern}([{re.escape(separator)}]{cell_pattern})*$"

    def are_all_rows_valid(line: pl.Expr) -> bool:
        return bool(
            _scan_lines(source).select(line.str.contains(row_pattern).all()).collect().item()
        )

    # Most files pass without balancing, which would double the time of the test.
    return are_all_rows_valid(_LINE) or are_all_rows_valid(_balance_quotes(separator))


def scan_json_lines(source: Source, keys: Sequence[str]) -> pl.LazyFrame:
    """Scan the JSON Lines in `source`, with a text column for each of `keys`."""
    content = source.content
    if isinstance(content, str) and re.search(r"[*?\[]", content):
        content = source.read_bytes()  # Polars would expand this path as a glob.
    frame = pl.scan_ndjson(content, schema=dict.fromkeys(keys, pl.String))
    columns = (pl.nth(index).alias(f"c{index}") for index in range(len(keys)))
    return frame.select(columns).with_row_index("row", 1)


def find_lines_to_verify(source: Source, expected_keys: Sequence[str]) -> tuple[list[str], bytes]:
    """Return the lines of `source` whose faults Polars would not report, in one scan.

    Returns:
        The lines that may have a repeated key, or one not in `expected_keys`. Of those that have
        the same sequence of keys and braces, only the first is included. Then the concatenation of
        the lines that have enough brackets to exceed `MAX_JSON_DEPTH`.
    """
    has_expected_keys = (
        _LINE.str.contains(f'"{key}":', literal=True) for key in expected_keys[:_MAX_SEARCHED_KEYS]
    )
    expected_key_count = pl.sum_horizontal(0, *has_expected_keys)
    key_count = _LINE.str.count_matches(_KEY_END_PATTERN)
    structure_hash = _LINE.str.extract_all(_KEY_OR_BRACE_PATTERN).hash()
    # Counting is slow, so it is skipped for lines that are too short to close that many brackets.
    long_line = pl.when(_LINE.str.len_bytes() > 2 * MAX_JSON_DEPTH).then(_LINE)
    has_many_brackets = long_line.str.contains(_MANY_BRACKETS_PATTERN).fill_null(False)
    lines = (
        _scan_lines(source)
        .with_columns(
            has_unexpected_keys=key_count > expected_key_count, has_many_brackets=has_many_brackets
        )
        .filter(pl.col("has_unexpected_keys") | pl.col("has_many_brackets"))
        .with_columns(pl.col("has_unexpected_keys") & structure_hash.is_first_distinct())
        .filter(pl.col("has_unexpected_keys") | pl.col("has_many_brackets"))
        .collect()
    )
    return (
        lines.filter("has_unexpected_keys")["line"].to_list(),
        lines.filter("has_many_brackets")["line"].str.join().item().encode(),
    )


def _balance_quotes(separator: str) -> pl.Expr:
    """Return each line without a byte order mark, and with the quotes of multi-line cells closed.

    A line that starts or ends inside a quoted cell gains the quote that it lacks. TSV lines gain
    none, because there two quotes on different lines are as likely to be ordinary characters.
    """
    ends_inside_cell = _LINE.str.count_matches('"', literal=True).cum_sum() % 2 == 1
    closing_quote = (
        pl.when(ends_inside_cell & (separator != "\t")).then(pl.lit('"')).otherwise(pl.lit(""))
    )
    opening_quote = closing_quote.shift(fill_value="")
    return opening_quote + _LINE.str.strip_prefix("\ufeff") + closing_quote


def _scan_lines(source: Source) -> pl.LazyFrame:
    """Scan `source` as a frame with the single column "line"."""
    return pl.scan_lines(source.content, glob=False)
