"""The task in which each example has any number of labels.

A cell may be a list (`["a", "b"]`), a map of indicators (`{"a": 1, "b": 0}`), or labels with a
separator between them (`a|b`). `set_cells` describes how a parsed set is encoded.
"""

import re
from collections.abc import Collection
from typing import override

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.operations import Frame
from gate.metrics.markers import LABEL_SET
from gate.tasks.base import LabelColumn, ParsedColumn
from gate.tasks.set_cells import (
    ITEM_SEPARATOR,
    LABEL_SEPARATORS,
    LIST_ELEMENT_PATTERN,
    LIST_START_PATTERN,
    ParsedItems,
    select_distinct_cells,
    transform_sets,
    unquote_element,
    validate_lists,
)
from gate.tasks.sets import SetTask
from gate.tasks.vocabulary import MAX_RAW_LABELS, Vocabulary
from gate.text import normalize_text

_MAP_KEY_PATTERN = r"""(?:"(?:[^"\\]|\\.)*"|'[^']*')"""

_TRUE_ENTRY_PATTERN = rf"({_MAP_KEY_PATTERN})\s*:\s*(?:1(?:\.0)?|[Tt]rue)\b"
"""A map entry such as `"a": 1`. Group 1 is its key."""

_FALSE_ENTRY_PATTERN = rf"{_MAP_KEY_PATTERN}\s*:\s*(?:0(?:\.0)?|[Ff]alse)\s*(?:,\s*|(\}}))"
"""A map entry such as `"b": 0`, and the comma or the brace after it. Group 1 is the brace."""

_SEPARATOR_SAMPLE_SIZE = 10_000
"""The number of distinct cells from which a separator is inferred."""


class MultiLabel(SetTask):
    """Multi-label classification, in which an item is a label."""

    name = "multi_label"
    unsupported_inputs = frozenset({"matrix", "grades", "spans"})
    score_semantics = "independent"
    has_indicators = True
    exact_match_label = LABEL_SET

    @override
    def parse_column(
        self, column: LabelColumn, separator: str | None, vocabulary: Vocabulary | None
    ) -> ParsedColumn:
        cells = select_distinct_cells(column)
        text = nw.col("text")
        is_list = _build_list_predicate(vocabulary)
        lists = validate_lists(column, _convert_maps_to_lists(cells.filter(is_list)), '["a", "b"]')

        delimited_cells = cells.filter(~is_list)
        if separator:
            # A declared separator may be any string, so it is first replaced by one character.
            delimited_cells = delimited_cells.with_columns(
                text.str.replace_all(separator, ITEM_SEPARATOR, literal=True)
            )
            inferred_separators = ""
        else:
            inferred_separators = _infer_separators(delimited_cells, vocabulary)

        is_empty_python_set = text.str.contains("^set")
        matches = (
            operations.extract_matches(lists.filter(~is_empty_python_set), LIST_ELEMENT_PATTERN),
            operations.extract_matches(
                delimited_cells, f"[^{ITEM_SEPARATOR}{inferred_separators}]+"
            ),
        )
        items = operations.materialize(
            nw.concat([part.select("cell", "name", offsets=nw.lit("")) for part in matches])
        )
        decoded_names = {
            name: normalize_text(unquote_element(name))
            for name in operations.collect_distinct_values(items, "name", MAX_RAW_LABELS)
        }
        return ParsedColumn(
            column.frame,
            raw_labels=list(decoded_names.values()),
            task_state=ParsedItems(items, decoded_names),
            separator=inferred_separators if inferred_separators and vocabulary is None else None,
        )

    @override
    def impute_worst_predictions(self, frame: Frame, labels: Collection[str]) -> Frame:
        """Predict the complement of each row's true labels."""

        def compute_complement(true_labels: list[str]) -> list[str]:
            return sorted(set(labels).difference(true_labels))

        return transform_sets(frame, col.TRUTH, col.PREDICTION, compute_complement)


def _build_list_predicate(vocabulary: Vocabulary | None) -> nw.Expr:
    """Return a predicate for a `text` that starts like a list, other than with a label's bracket.

    If `vocabulary` has the label `(a)`, neither `(a)` nor `(a)|b` is a list.
    """
    spellings = [*vocabulary.spellings, *vocabulary.built_in_spellings] if vocabulary else []
    bracketed_names = [name for name in spellings if re.match(LIST_START_PATTERN, name)]
    text = nw.col("text")
    is_list = text.str.contains(LIST_START_PATTERN) & ~text.is_in(bracketed_names or [""])
    declared_names = set(vocabulary.spellings if vocabulary else ()).intersection(bracketed_names)
    if not declared_names:
        return is_list
    # The text up to the first closing bracket is the whole of a list, unless a string contains one.
    first_group = text.str.replace_all(r"(?s)^([^\])}]*[\])}]).*$", "$1")
    name_groups = {re.sub(r"(?s)([\])}]).*", r"\1", name, count=1) for name in declared_names}
    return is_list & ~first_group.is_in(sorted(name_groups))


def _convert_maps_to_lists(cells: Frame) -> Frame:
    """Rewrite each `text` that is a map of indicators as the set of its true keys."""
    text = nw.col("text")
    is_map = text.str.contains(r"^\s*\{")
    true_entries = text.str.replace_all(_FALSE_ENTRY_PATTERN, "$1")
    true_keys = true_entries.str.replace_all(_TRUE_ENTRY_PATTERN, "$1")
    return cells.with_columns(nw.when(is_map).then(true_keys).otherwise(text).alias("text"))


def _infer_separators(cells: Frame, vocabulary: Vocabulary | None) -> str:
    """Return the characters that separate the labels in `cells`, which may be none.

    With a `vocabulary`, they are all the usual separators that occur in none of its names. Without
    one, it is the first usual separator in the data, or else a space if some cell consists of other
    cells with spaces between them.
    """
    if vocabulary:
        all_names = "".join(vocabulary.spellings)
        return "".join(
            separator for separator in f"{LABEL_SEPARATORS} " if separator not in all_names
        )
    sample = set(operations.collect_distinct_values(cells, "text", _SEPARATOR_SAMPLE_SIZE))
    for separator in LABEL_SEPARATORS:
        if any(separator in cell for cell in sample):
            return separator
    is_space_separated = any(" " in cell and sample.issuperset(cell.split()) for cell in sample)
    return " " if is_space_separated else ""
