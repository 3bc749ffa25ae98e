"""The parsing and the encoding of cells that hold a set of labels or spans.

An *item* is one member of a set: a label, or for a span "<start> <end> <label>". A set is encoded
as one string, in which the sorted items each follow `ITEM_SEPARATOR`. Equal sets therefore have
equal strings, and the dataframe library can compare and group them like single labels.
"""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.literals import NUMPY_SCALAR_PATTERN, parse_literal
from gate.dataframe.operations import ColumnMapping, Frame, format_row_location
from gate.errors import GateError
from gate.metrics.markers import UNKNOWN_PREDICTION
from gate.tasks.base import LabelColumn
from gate.tasks.labels import MAX_UNKNOWN_VALUES, describe_unknown_label, describe_wrong_column
from gate.tasks.vocabulary import IGNORED, Vocabulary
from gate.text import MAX_EXAMPLES_SHOWN, quote_value

ITEM_SEPARATOR = "\x1f"
"""The ASCII unit separator, which precedes each item of an encoded set."""

EMPTY_SET = ITEM_SEPARATOR
"""The encoding of the empty set. It is not "", which marks an ignored truth."""

LABEL_SEPARATORS = "|;,"
"""The characters that may separate labels in an input cell, in order of preference."""

TAG_PATTERN = re.compile(r"O|[BIESLU]-\S+")
"""The tag of one token in the IOB, IOBES or BILOU scheme."""

LIST_ELEMENT_PATTERN = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s,'"\[\](){}]+)"""
"""One element of a list: a double-quoted string, a single-quoted string or a bare word."""

LIST_START_PATTERN = r"^\s*(?:[\[({]|set\()"
"""The start of a list, a tuple or a set, as JSON, Python or NumPy writes it."""

_LIST_PATTERN = (
    rf"^\s*(?:set\(\)|[\[({{]\s*(?:{LIST_ELEMENT_PATTERN}(?:\s*,\s*|\s+))*"
    rf"{LIST_ELEMENT_PATTERN}?\s*[\])}}])\s*$"
)
"""A complete list, whose elements are separated by commas or by whitespace."""

_ELLIPSIS_PATTERN = r"[\s,]\.\.\.[\s,\]]"
"""The `...` that replaces the omitted elements when a long list is printed."""


class ParsedItems(NamedTuple):
    """The items in the distinct cells of one column.

    Attributes:
        frame: One row per cell and item. It has the `cell`, the `name` of the item's label as it is
            written there, and `offsets`, which is "<start> <end> " for a span and otherwise "".
        decoded_names: Each `name` without its quotes and escapes, and normalised.
    """

    frame: Frame
    decoded_names: Mapping[str, str]


def split_items(cell: str) -> list[str]:
    """Return the items of the encoded set `cell`."""
    return [item for item in cell.split(ITEM_SEPARATOR) if item]


def transform_sets(
    frame: Frame,
    input_column: str,
    output_column: str,
    transform: Callable[[list[str]], list[str]],
) -> Frame:
    """Return `frame` with `output_column` set to `transform` of each set in `input_column`.

    `transform` takes and returns sorted items. It is called once for each distinct set.
    """
    transformed_sets = {
        cell: ITEM_SEPARATOR + ITEM_SEPARATOR.join(transform(split_items(cell)))
        for cell in operations.collect_distinct_values(frame, input_column)
    }
    mapping = ColumnMapping(input_column, transformed_sets, EMPTY_SET)
    return operations.map_columns(frame, **{output_column: mapping})


def select_distinct_cells(column: LabelColumn) -> Frame:
    """Return each distinct value of `column` as `cell`, and as a string in `text`."""
    cells = operations.materialize(column.frame.select(cell=nw.col(column.role)).unique())
    return cells.with_columns(text=nw.col("cell").cast(nw.String))


def validate_lists(column: LabelColumn, cells: Frame, example: str) -> Frame:
    """Require that each cell is a complete list, and unwrap the NumPy scalars in its `text`.

    Args:
        column: The column that the cells come from.
        cells: The rows of `select_distinct_cells` that start like a list.
        example: A valid list, for the hint of an error.

    Raises:
        GateError: If a list is truncated or malformed.
    """
    text = nw.col("text")
    unwrapped_text = text.str.replace_all(NUMPY_SCALAR_PATTERN, "$1")
    lists = operations.materialize(cells).with_columns(unwrapped_text)
    for is_invalid, reason in (
        (text.str.contains(_ELLIPSIS_PATTERN), "was cut short with `...` when it was saved"),
        (~text.str.contains(_LIST_PATTERN), "is malformed"),
    ):
        if invalid_rows := operations.collect_rows(lists.filter(is_invalid).select("cell").head(1)):
            ((cell,),) = invalid_rows
            raise GateError(
                f"the list {quote_value(cell)} {reason}",
                column.format_cell_location(cell),
                f"save each list whole, as in {example}; JSON Lines and Parquet do",
            )
    return lists


def unquote_element(element: str) -> str:
    """Return the list `element` without its quotes and escapes, if it is quoted."""
    is_quoted = len(element) > 1 and element[0] == element[-1] and element[0] in "\"'"
    if not is_quoted:
        return element
    try:
        return str(parse_literal(element))
    except SyntaxError, ValueError:
        return element[1:-1]


def encode_sets(column: LabelColumn, items: ParsedItems, vocabulary: Vocabulary) -> Frame:
    """Return the frame of `column`, with each cell replaced by the encoded set of its `items`.

    Abstentions and ignored values are left out of a set. A truth that consists only of ignored
    labels becomes `IGNORED`.

    Raises:
        GateError: If an item is not allowed by `vocabulary`.
    """
    frame = column.frame
    role = column.role
    labels_by_name = _resolve_labels(column, items, vocabulary)
    require_encodable_labels(vocabulary, column.source_name)
    # No name equals ITEM_SEPARATOR, so it keeps the list non-empty without matching anything.
    kept_items = items.frame.filter(nw.col("name").is_in(list(labels_by_name) or [ITEM_SEPARATOR]))
    kept_items = operations.map_columns(kept_items, name=ColumnMapping("name", labels_by_name, ""))
    kept_items = kept_items.select("cell", item=nw.concat_str("offsets", "name"))
    non_empty_sets = operations.aggregate_strings(kept_items, ITEM_SEPARATOR).rename({"cell": role})

    dtype = frame.collect_schema()[role]
    encoded_set = nw.col("joined_items").fill_null(EMPTY_SET)
    if role == col.TRUTH and (ignored_cells := _find_ignored_cells(items, vocabulary)):
        is_ignored = nw.col(role).is_in(ignored_cells)
        encoded_set = nw.when(is_ignored).then(nw.lit(IGNORED)).otherwise(encoded_set)
    sets_by_cell = operations.join_left(frame.select(role).unique(), non_empty_sets, role)
    sets_by_cell = sets_by_cell.with_columns(joined_items=encoded_set.cast(dtype))

    joined = operations.join_left(frame, sets_by_cell, role)
    return operations.materialize(joined.drop(role).rename({"joined_items": role}))


def _resolve_labels(
    column: LabelColumn, items: ParsedItems, vocabulary: Vocabulary
) -> dict[str, str]:
    """Return the label of each name in `items` that belongs in a set. Reject unknown names."""
    is_prediction = column.role == col.PREDICTION
    labels_by_name = {}
    unknown_names = []
    for name, text in items.decoded_names.items():
        label = vocabulary.find_label(text)
        if label in vocabulary.labels:
            labels_by_name[name] = label
        elif is_prediction and label == UNKNOWN_PREDICTION:
            # A stored baseline holds its unknown predictions under this name.
            labels_by_name[name] = UNKNOWN_PREDICTION
        else:
            is_abstention = is_prediction and label is not None
            if text and not vocabulary.is_ignored(text) and not is_abstention:
                unknown_names.append(name)

    # Unknown predictions are rejected even where they are allowed if no prediction is a label.
    if is_prediction and vocabulary.allows_unknown_predictions and labels_by_name:
        return labels_by_name | dict.fromkeys(unknown_names, UNKNOWN_PREDICTION)
    if unknown_names:
        raise _build_unknown_names_error(column, items, vocabulary, unknown_names)
    return labels_by_name


def require_encodable_labels(vocabulary: Vocabulary, location: str) -> None:
    """Raise GateError at `location` if `ITEM_SEPARATOR` would split a label of `vocabulary`."""
    if label := next((label for label in vocabulary.labels if ITEM_SEPARATOR in label), None):
        raise GateError(
            f"the label {quote_value(label)} contains the control character U+001F, which label"
            " sets and spans do not support",
            location,
            "rename it in `labels`",
        )


def _build_unknown_names_error(
    column: LabelColumn, items: ParsedItems, vocabulary: Vocabulary, unknown_names: list[str]
) -> GateError:
    """Return an error about the first of `unknown_names`, or about the column if there are many."""
    role = column.role
    texts = [items.decoded_names[name] for name in unknown_names]
    if len(texts) > MAX_UNKNOWN_VALUES:
        return GateError(*describe_wrong_column(texts, role, vocabulary, column.source_name))
    occurrences = items.frame.filter(nw.col("name") == unknown_names[0])
    rows = column.frame.join(occurrences.select(nw.col("cell").alias(role)), on=role, how="semi")
    every_row = nw.col(col.ROW) > 0
    location = format_row_location(column.source_name, rows, every_row)
    return GateError(*describe_unknown_label(texts[0], role, vocabulary, location))


def _find_ignored_cells(items: ParsedItems, vocabulary: Vocabulary) -> list[str]:
    """Return the cells that hold only ignored labels. A cell that holds a span is never ignored."""
    ignored_names = [
        name
        for name, text in items.decoded_names.items()
        if vocabulary.is_ignored(text) and not vocabulary.find_label(text)
    ]
    if not ignored_names:
        return []
    is_span = nw.col("offsets") != ""
    other_items = items.frame.filter(~nw.col("name").is_in(ignored_names) | is_span)
    ignored_items = items.frame.join(other_items, on="cell", how="anti")
    return operations.collect_distinct_values(ignored_items, "cell")


def count_unknown_predictions(
    frame: Frame, items: ParsedItems, vocabulary: Vocabulary
) -> dict[str, int]:
    """Return the most frequent names in `items` that `vocabulary` lacks, with their counts.

    `frame` holds the predictions as they were written, before `encode_sets`.
    """
    unknown_names = [
        name for name, text in items.decoded_names.items() if text and not vocabulary.is_known(text)
    ]
    if not unknown_names:
        return {}
    unknown_items = items.frame.filter(nw.col("name").is_in(unknown_names))
    occurrences = frame.select(cell=col.PREDICTION).join(unknown_items, on="cell")
    counts = {
        name: count for (name,), count in operations.count_rows_by(occurrences, "name").items()
    }
    most_frequent = sorted(counts, key=lambda name: (-counts[name], name))[:MAX_EXAMPLES_SHOWN]
    return {items.decoded_names[name]: counts[name] for name in most_frequent}
