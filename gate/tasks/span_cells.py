"""Parsing of cells that hold spans. Unlike the other tasks' parsers, it runs only on Polars.

A cell holds either a tag for each token (`B-PER I-PER O`, or a list of tags), or a list of records
with a start, an end and a label. A span includes its start offset and excludes its end offset.
"""

import re
from typing import Any

import polars as pl
lazy import narwhals as nw

from gate.dataframe import operations
from gate.dataframe.literals import parse_literal
from gate.errors import GateError
from gate.tasks.base import LabelColumn, ParsedColumn
from gate.tasks.set_cells import (
    LIST_START_PATTERN,
    ParsedItems,
    select_distinct_cells,
    unquote_element,
    validate_lists,
)
from gate.tasks.vocabulary import MAX_RAW_LABELS
from gate.text import normalize_text, quote_value

_LABEL_KEYS = "label", "entity_group", "type", "entity", "tag", "label_"
"""The keys that may hold the label of a record, in order of precedence."""

_RECORD_LIST_PATTERN = r"^\s*[\[(]\s*[\[({\])]"
"""The start of a list of records or of (start, end, label) triples, or an empty list."""

_LISTED_TAG_PATTERN = r"""[^\s,'"\[\]()]+"""
"""One tag in a list of tags, without its quotes."""

_OFFSET_LIMIT = 1 << 62
"""Offsets must be less than this, so that they fit in a 64-bit integer."""


class _InvalidCellError(Exception):
    """An error in a distinct cell, whose row the caller must still look up."""

    def __init__(self, cell: str, message: str, hint: str) -> None:
        super().__init__(cell, message, hint)
        self.cell = cell
        self.message = message
        self.hint = hint


class _TokenRecordError(Exception):
    """A record describes one token instead of a span."""


def parse_spans(column: LabelColumn) -> ParsedColumn:
    """Parse the spans in `column`.

    The frame gains two columns, with which the truth and the prediction are checked against each
    other. `<role>_tags` is the number of tags in a cell of tags, and `<role>_end` is the largest
    end offset in a cell of records. Each is null for any other cell.

    Raises:
        GateError: If a cell is malformed, or if the frame is on Spark.
    """
    role = column.role
    if not column.frame.implementation.is_polars():
        hint = "collect the sentences with `.toArrow()`, and pass that"
        raise GateError("`task: spans` does not run on Spark", column.source_name, hint)

    tag_lists, tag_strings, record_lists = _split_cells_by_format(column)
    try:
        tag_spans, tag_counts = _parse_tag_cells(tag_lists, tag_strings)
        record_spans = _parse_record_cells(record_lists)
    except _InvalidCellError as error:
        location = column.format_cell_location(error.cell)
        raise GateError(error.message, location, error.hint) from None

    spans = pl.concat([tag_spans, record_spans], how="vertical_relaxed")
    offsets = pl.format("{} {} ", "start", "end")
    items = nw.from_native(spans.select("cell", "name", offsets=offsets).lazy())
    decoded_names = {
        name: normalize_text(_decode_unicode_escapes(name))
        for name in operations.collect_distinct_values(items, "name", MAX_RAW_LABELS)
    }

    max_ends = record_spans.group_by("cell").agg(pl.col("end").max())
    lengths = pl.concat([tag_counts, max_ends], how="diagonal")
    lengths = lengths.rename({"cell": role, "tag_count": f"{role}_tags", "end": f"{role}_end"})
    frame = operations.join_left(column.frame, nw.from_native(lengths.lazy()), role)
    return ParsedColumn(frame, list(decoded_names.values()), ParsedItems(items, decoded_names))


def _split_cells_by_format(column: LabelColumn) -> list[pl.DataFrame]:
    """Return the distinct cells that are lists of tags, strings of tags, and lists of records."""
    cells = select_distinct_cells(column)
    is_list = nw.col("text").str.contains(LIST_START_PATTERN)
    is_record_list = nw.col("text").str.contains(_RECORD_LIST_PATTERN)
    tag_lists = validate_lists(column, cells.filter(is_list, ~is_record_list), '["B-PER", "O"]')
    frames = tag_lists, cells.filter(~is_list), cells.filter(is_record_list)
    return pl.collect_all([frame.to_native() for frame in frames])


def _decode_unicode_escapes(name: str) -> str:
    """Decode the escapes in `name` that `json.dumps` writes for characters outside ASCII."""
    return unquote_element(f'"{name}"') if "\\u" in name else name


def _parse_tag_cells(
    tag_lists: pl.DataFrame, tag_strings: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the spans in the cells of tags, and the `tag_count` of each `cell`."""
    text = pl.col("text")
    blank_cells = tag_strings.filter(text.str.strip_chars() == "")["cell"]
    if len(blank_cells):
        message = "the cell is empty: did the tagger run?"
        raise _InvalidCellError(blank_cells[0], message, "write [] for no spans")

    sentences = pl.concat(
        [
            tag_lists.select("cell", tag=text.str.extract_all(_LISTED_TAG_PATTERN)),
            tag_strings.select("cell", tag=text.str.strip_chars().str.split(" ")),
        ]
    )
    sentences = sentences.filter(pl.col("tag").list.len() > 0)
    tag_counts = sentences.select("cell", tag_count=pl.col("tag").list.len())
    tokens = _select_span_tokens(sentences, tag_counts["tag_count"])
    _reject_invalid_tags(tokens)
    return _merge_tokens_into_spans(tokens), tag_counts


def _select_span_tokens(sentences: pl.DataFrame, tag_counts: pl.Series) -> pl.DataFrame:
    """Return the `cell`, `tag` and `token_index` of each token whose tag is not O, in order.

    `sentences` has a `cell` and a list `tag`, whose lengths are `tag_counts`.
    """
    all_tags = sentences["tag"].explode()
    sentence_starts = tag_counts.cum_sum() - tag_counts
    flat_indices = (all_tags != "O").arg_true()
    sentence_indices = sentence_starts.search_sorted(flat_indices, "right") - 1
    token_indices = (flat_indices - sentence_starts.gather(sentence_indices)).cast(pl.Int64)
    return pl.DataFrame(
        [
            sentences["cell"].gather(sentence_indices),
            all_tags.gather(flat_indices),
            token_indices.alias("token_index"),
        ]
    )


def _reject_invalid_tags(tokens: pl.DataFrame) -> None:
    invalid_tokens = tokens.filter(~pl.col("tag").str.contains(r"^[BIESLU]-."))
    if invalid_tokens.is_empty():
        return
    cell, tag, _ = invalid_tokens.row(0)
    if tag == "...":
        message = "the list was cut short with `...`"
        raise _InvalidCellError(cell, message, "save it whole, as JSON Lines")
    message = f"{quote_value(tag)} is no tag"
    raise _InvalidCellError(cell, message, "write tags as O, B-LABEL and I-LABEL")


def _merge_tokens_into_spans(tokens: pl.DataFrame) -> pl.DataFrame:
    """Return the `cell`, label `name`, `start` and `end` of each span that `tokens` form.

    As in conlleval, a token starts a span unless it continues one, so a stray I- tag starts a span.
    """
    token_index = pl.col("token_index")
    cell = pl.col("cell")
    name = pl.col("name")
    prefix = pl.col("tag").str.head(1)
    is_adjacent = (token_index == token_index.shift() + 1) & (cell == cell.shift())
    is_continuation = (
        (name == name.shift()) & prefix.is_in(["I", "E", "L"]) & prefix.shift().is_in(["B", "I"])
    )
    tokens = tokens.with_columns(name=pl.col("tag").str.slice(2))
    tokens = tokens.with_columns(is_start=~(is_adjacent & is_continuation).fill_null(False))
    first_tokens = tokens.filter("is_start")
    last_tokens = tokens.filter(pl.col("is_start").shift(-1, fill_value=True))
    ends = last_tokens["token_index"] + 1
    return first_tokens.select("cell", "name", start="token_index", end=ends)


def _parse_record_cells(cells: pl.DataFrame) -> pl.DataFrame:
    """Return the `cell`, label `name`, `start` and `end` of each span in the lists of records."""
    # A span refers to its cell by index at first, so that a long cell is not copied for each span.
    rows = [
        (cell_index, label, start, end)
        for cell_index, cell in enumerate(cells["text"])
        for label, start, end in _parse_record_list(cell)
    ]
    schema = {"cell": pl.UInt32, "name": pl.String, "start": pl.Int64, "end": pl.Int64}
    spans = pl.DataFrame(rows, schema, orient="row")
    return spans.with_columns(cells["cell"].gather(spans["cell"]))


def _parse_record_list(cell: str) -> list[tuple[str, int, int]]:
    """Return the (label, start, end) of each record in `cell`, or raise `_InvalidCellError`."""
    try:
        # NumPy prints an array of records with line breaks instead of commas between them.
        records = parse_literal(cell.replace("}\n {", "}, {"))
        spans = [_parse_record(record) for record in records]
    except _TokenRecordError:
        message = "there is a record for each token, and not for each span"
        hint = 'run the pipeline with `aggregation_strategy="simple"`, or "first"'
        raise _InvalidCellError(cell, message, hint) from None
    except KeyError, StopIteration, SyntaxError, TypeError, ValueError, RecursionError:
        hint = 'write each span as {"start": 0, "end": 2, "label": "PER"}'
        raise _InvalidCellError(cell, f"the list {quote_value(cell)} is malformed", hint) from None
    for _, start, end in spans:
        if not 0 <= start <= end < _OFFSET_LIMIT:
            message = f"a span from {start} to {end} ends before it starts, or is out of range"
            raise _InvalidCellError(cell, message, "check the step that writes it")
    return spans


def _parse_record(record: Any) -> tuple[str, int, int]:
    """Return the (label, start, end) of `record`, a dictionary or a (start, end, label) triple."""
    if isinstance(record, dict):
        label = next(record[key] for key in _LABEL_KEYS if key in record)
        # A Hugging Face pipeline without aggregation gives each token's tag as `entity`.
        if "entity" in record and re.match("[BIESLU]-", str(label)):
            raise _TokenRecordError
        start = record["start"]
        end = record["end"]
    else:
        start, end, label = record
    if start % 1 or end % 1:
        raise ValueError
    return str(label), int(start), int(end)
