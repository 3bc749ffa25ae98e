"""Detect multi-label or span data in a table that is being read under a single-label task.

Each error carries the task that the first rows suggest, which `gate init` then adopts.
"""

import re

from gate.dataframe import col
from gate.dataframe.operations import Table
from gate.errors import build_task_mismatch_error
from gate.io.columns.indicators import (
    NO_ROLE,
    IndicatorName,
    is_indicator_column,
    parse_binary_cell,
    parse_indicator_name,
)
from gate.io.input_spec import InputSpec
from gate.tasks.set_cells import LABEL_SEPARATORS, TAG_PATTERN
from gate.text import normalize_text, quote_value

_LIST_PATTERN = re.compile(r"""(?s)[\[({]\s*(["'{]|np\.).*[\])}]|\[.*(,|\d \d).*\]""")
"""A cell that is clearly a list, unlike a label in brackets such as "(0, 10]" or "(don't know)"."""
_SPAN_ITEM_PATTERN = re.compile(r"""["'](start["']|[BI]-)""")
"""The quoted key `start`, or the beginning of a quoted BIO tag."""


def require_single_labels(table: Table, column_index: int, spec: InputSpec) -> None:
    """Require the column at `column_index` to hold one label per cell in the head of `table`.

    A cell that is a label of `spec` is accepted whatever it looks like.

    Raises:
        AmbiguousInputError: If the cells are lists, sequences of tags, or delimited labels.
    """
    cells = [normalize_text(row[column_index]) for row in table.head]
    unknown_cells = [cell for cell in cells if cell and not spec.is_label(cell)]

    if list_cells := [cell for cell in unknown_cells if _LIST_PATTERN.fullmatch(cell)]:
        task = "spans" if any(map(_SPAN_ITEM_PATTERN.search, list_cells)) else "multi_label"
        raise build_task_mismatch_error(task, quote_value(list_cells[0]), table.name)

    multiword_cells = [cell for cell in unknown_cells if " " in cell]
    words = " ".join(multiword_cells).split()
    if multiword_cells and all(map(TAG_PATTERN.fullmatch, words)):
        raise build_task_mismatch_error("spans", quote_value(multiword_cells[0]), table.name)

    distinct_cells = set(cells)
    for cell in unknown_cells:
        if _is_delimited_label_list(cell, distinct_cells, spec):
            raise build_task_mismatch_error("multi_label", quote_value(cell), table.name)


def _is_delimited_label_list(cell: str, distinct_cells: set[str], spec: InputSpec) -> bool:
    """Return whether `cell` joins parts that are labels of `spec` or occur in `distinct_cells`.

    One such part suffices if the cell contains `|`. Otherwise all the parts must qualify.
    """
    parts = [normalize_text(part) for part in re.split(f"[{LABEL_SEPARATORS}]", cell)]
    if len(parts) < 2:
        return False
    are_labels = [part in distinct_cells or spec.is_label(part) for part in parts]
    return any(are_labels) if "|" in cell else all(are_labels)


def reject_indicator_columns(table: Table, spec: InputSpec) -> None:
    """Raise AmbiguousInputError if `table` seems to have a 0/1 truth column for each label.

    Binary features must not cause this error. A 0/1 column therefore counts only if `spec` is a
    separate ground truth, or if another column's name contains its label, as a prediction's would.
    One-hot columns count only if each has a prediction indicator too.
    """
    header = list(map(normalize_text, table.header))
    indicator_names = {
        index: parse_indicator_name(name, {}, spec)
        for index, name in enumerate(header)
        if name and is_indicator_column(table, index)
    }
    is_ground_truth = spec.required_roles == (col.TRUTH,)
    for role in (col.TRUTH, NO_ROLE):
        role_labels = {
            index: name.label for index, name in indicator_names.items() if name.role == role
        }
        other_names = "\0".join(
            name for index, name in enumerate(header) if index not in role_labels
        )
        labels = {
            index: label
            for index, label in role_labels.items()
            if (spec.vocabulary is None or spec.is_label(label))
            and (is_ground_truth or label in other_names)
        }
        if len(labels) < 2:
            continue
        prediction_names = {IndicatorName(col.PREDICTION, label) for label in labels.values()}
        has_prediction_indicators = prediction_names.issubset(indicator_names.values())
        if has_prediction_indicators or not _is_one_hot(table, list(labels)):
            evidence = "a 0/1 column for each label"
            raise build_task_mismatch_error("multi_label", evidence, table.name)


def _is_one_hot(table: Table, column_indices: list[int]) -> bool:
    """Return whether each row of the head has a 1 in exactly one of the columns."""
    return all(
        sum(parse_binary_cell(row[index]) is True for index in column_indices) == 1
        for row in table.head
    )
