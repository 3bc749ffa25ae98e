"""Read CoNLL files, which have a token on each line and a blank line between sentences.

A token line ends with the true tag and the predicted tag::

    Ada B-PER B-PER
    Lovelace I-PER O
    wrote O O

When the ground truth is a separate input, only the last field is read as a tag.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

lazy import polars as pl

from gate.dataframe.operations import Table
from gate.errors import GateError, build_task_mismatch_error
from gate.io.input_spec import InputSpec
from gate.source import Source
from gate.tasks.set_cells import TAG_PATTERN
lazy from gate.dataframe.polars_backend import build_table

_DOCUMENT_MARKER = "-DOCSTART-"

_NON_TOKEN_PATTERN = r"^(-DOCSTART-|# \S+( id)? = |# new(doc|par)$)"
"""Matches a document marker, or a comment such as "# sent_id = 1", but not the token "#"."""

_CONFIDENCE_PATTERN = r"[ \t]+[01]?\.[0-9]+[ \t]*(\r?)$"
"""Matches the confidence that some taggers write after the predicted tag."""

_DETECTION_SAMPLE_LENGTH = 100_000
"""The number of characters from which the format is recognised."""

_CONFIDENCE_SAMPLE_LENGTH = 2000
"""The number of characters in which a confidence is searched for."""

_MIN_TAGGED_PERCENT = 90
"""The percentage of token lines that must end with a tag for the file to be recognised."""

_HEAD_LINE_COUNT = 2000
"""The number of lines from which the first rows of the table are built."""

_TRUE_TAG_SAMPLE_COUNT = 50
"""The number of tokens that are tested for having a true tag."""


def is_conll(source: Source, input_spec: InputSpec) -> bool:
    """Return whether `source` is a CoNLL file, and the task of `input_spec` reads that format.

    The first token line, and at least 90% of the sampled token lines, must end with a tag.

    Raises:
        AmbiguousInputError: If the file is evidently in this format, but the task has no tags.
    """
    text = _strip_confidences(source.read_head_text()[:_DETECTION_SAMPLE_LENGTH])
    lines = [line.split() for line in text.splitlines()[:-1]]  # The last line may be truncated.
    token_lines = [
        fields for fields in lines if fields and fields[0] not in ("#", _DOCUMENT_MARKER)
    ]
    if not token_lines or not TAG_PATTERN.fullmatch(token_lines[0][-1]):
        return False
    tagged_lines = [fields for fields in token_lines if TAG_PATTERN.fullmatch(fields[-1])]
    if 100 * len(tagged_lines) < _MIN_TAGGED_PERCENT * len(token_lines):
        return False

    has_blank_line = [] in lines
    if input_spec.task.has_tags:
        # A file with the tags of a whole sentence on each line, such as "B-PER I-PER O", is a
        # table of one column.
        has_only_tags = all(TAG_PATTERN.fullmatch(fields[0]) for fields in token_lines)
        return has_blank_line or not has_only_tags

    first_line = token_lines[0]
    has_two_tags = len(first_line) > 2 and all(
        TAG_PATTERN.fullmatch(fields[-2]) for fields in tagged_lines if len(fields) > 1
    )
    has_token_and_tag = len(first_line) > 1 and not input_spec.is_label(first_line[-1])
    if has_token_and_tag and (has_blank_line or has_two_tags):
        raise build_task_mismatch_error("spans", "a CoNLL file", source.name)
    return False


def read_conll(source: Source, input_spec: InputSpec) -> Table:
    """Read `source` as a table with a row for each sentence, numbered by its first line.

    The columns are "text" and the roles that `input_spec` requires: "truth", "prediction" or both.
    A cell holds the sentence's tokens or tags, joined by spaces.

    Raises:
        GateError: If both roles are required, but the lines have only one tag.
    """
    line_ending = "\n" if b"\n" in source.head else "\r"
    head_lines = source.read_head_text().split(line_ending, _HEAD_LINE_COUNT)[:_HEAD_LINE_COUNT]
    head_tokens = _parse_tokens(line_ending.join(head_lines), line_ending)
    if len(input_spec.required_roles) == 1:
        tag_indices = {input_spec.required_roles[0]: -1}
    else:
        tag_indices = {"truth": -2, "prediction": -1}
        _require_true_tags(source.name, head_tokens)
    header = ["text", *tag_indices]

    @cache
    def parse_all_tokens() -> pl.DataFrame:
        return _parse_tokens(source.read_text(), line_ending)

    def scan_head() -> pl.LazyFrame:
        return _group_sentences(head_tokens, tag_indices, range(len(header))).drop("row")

    def scan_columns(column_indices: Sequence[int]) -> Any:
        return _group_sentences(parse_all_tokens(), tag_indices, column_indices)

    head = build_table(source.name, scan_head).head
    return Table(source.name, header, head, scan_columns, has_fixed_columns=True)


def _require_true_tags(source_name: str, tokens: pl.DataFrame) -> None:
    """Raise GateError unless the first `tokens` have a tag in their second-to-last field."""
    for line in tokens["line"].head(_TRUE_TAG_SAMPLE_COUNT):
        fields = line.split()
        if len(fields) < 2 or not TAG_PATTERN.fullmatch(fields[-2]):
            hint = "put them in the column before the last, or give their file with --truth"
            raise GateError("the CoNLL file has no gold tags", source_name, hint)


def _strip_confidences(text: str) -> str:
    """Return `text` without the number at the end of lines such as "Ada B-PER B-PER 0.98"."""
    tag_with_confidence = rf"(?m)[ \t](O|[BIESLU]-\S+){_CONFIDENCE_PATTERN}"
    if not re.search(tag_with_confidence, text[:_CONFIDENCE_SAMPLE_LENGTH]):
        return text
    return re.sub(f"(?m){_CONFIDENCE_PATTERN}", r"\1", text)


def _parse_tokens(text: str, line_ending: str) -> pl.DataFrame:
    """Return a frame with a row for each token line of `text`.

    Its columns are "row" (the line number), "sentence" (a number that increases between
    sentences), "line" (with single spaces between fields) and "fields" (the line split at those
    spaces, or null if it ends with two "O" tags).
    """
    text = _strip_confidences(text).replace("\t", " ")
    line = pl.col("line")
    normalized_line = line.str.strip_chars()
    if "  " in text:
        normalized_line = normalized_line.str.replace_all("  +", " ")
    raw_lines = pl.Series([text]).str.split(line_ending).explode().to_frame("line")
    is_sentence_break = (line == "") | line.str.starts_with(_DOCUMENT_MARKER)
    lines = (
        raw_lines.lazy()
        .select(normalized_line)
        .with_row_index("row", 1)
        .with_columns(sentence=is_sentence_break.cum_sum())
    )
    is_token = line != ""
    if _DOCUMENT_MARKER in text or "# " in text:
        is_token &= ~line.str.contains(_NON_TOKEN_PATTERN)
    # Most tokens are outside any span, and their lines need not be split.
    fields = pl.when(~line.str.ends_with(" O O")).then("line").str.split(" ")
    return lines.filter(is_token).with_columns(fields=fields).collect()


def _group_sentences(
    tokens: pl.DataFrame, tag_indices: Mapping[str, int], column_indices: Sequence[int]
) -> pl.LazyFrame:
    """Return a frame with a row for each sentence, and the columns "row" and "c<index>".

    Args:
        tokens: The result of `_parse_tokens`.
        tag_indices: For each tag column, the index of its field in a line. A line that lacks the
            field gets the tag "?".
        column_indices: The columns to return: 0 for the text, and 1 onwards for the tag columns.
    """
    fields = pl.col("fields")
    token_text = pl.col("line").str.splitn(" ", 2).struct[0]
    tags = [
        pl.when(fields.is_null())
        .then(pl.lit("O"))
        .otherwise(fields.list.get(field_index, null_on_oob=True).fill_null("?"))
        for field_index in tag_indices.values()
    ]
    all_columns = [token_text, *tags]
    columns = {f"c{index}": all_columns[index] for index in column_indices}
    return (
        tokens.lazy()
        .select("row", pl.col("sentence").set_sorted(), **columns)
        .group_by("sentence", maintain_order=True)
        .agg(pl.col("row").first(), *columns)
        .select("row", pl.col(*columns).list.join(" "))
        .collect(engine="in-memory")
        .lazy()
    )
