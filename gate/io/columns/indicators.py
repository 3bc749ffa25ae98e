"""Find the indicator columns of a multi-label table, which hold a 0 or a 1 for each label.

Indicators are either one column per label or one column of lists such as `[0, 1, 0]`. A column's
name may state its role, as in `true_cat` and `cat_pred`, or be bare, as in `cat`. A pattern such as
`true_{label}` describes the names of all the columns for one role.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from gate.dataframe import col
from gate.dataframe.operations import Table
from gate.errors import GateError
from gate.io.columns.names import LABEL_PLACEHOLDER
from gate.io.input_spec import InputSpec
from gate.text import canonicalize_literal, format_list, normalize_text, quote_value

NO_ROLE = ""
"""The role of a column whose name is a bare label."""
MISSING_INDICATOR_HINT = "add one, and give it a 0 or a 1 in every row"

_ROLE_AFFIX_PATTERNS = {
    col.TRUTH: r"y_true|true|truth|gold|actual|label|target",
    col.PREDICTION: r"y_pred|predictions?|predicted|pred",
}
"""The words that state a role as the prefix or the suffix of a column name."""
_BINARY_VALUES = {"0": False, "false": False, "1": True, "true": True}
_MIN_VALID_PROPORTION = Fraction(9, 10)
"""The proportion of the first rows that must be valid for a column to count as indicators.

The invalid cells are rejected later, with their row number.
"""


class IndicatorColumns(NamedTuple):
    """The indicator columns for one role."""

    name: str
    """The pattern of their names, or the name of the list column. Empty if they are unnamed."""
    indices: tuple[int, ...]
    """The index of each label's column, or of the one list column."""
    labels: tuple[str, ...] = ()
    """The label in each column's name. Empty if they follow the order of the policy's labels."""
    is_list_column: bool = False


class IndicatorName(NamedTuple):
    """The parts of an indicator column's name."""

    role: str
    """`truth`, `prediction` or `NO_ROLE`."""
    label: str


def find_indicator_columns(
    table: Table,
    unassigned_columns: Mapping[int, str],
    missing_roles: Sequence[str],
    spec: InputSpec,
) -> dict[str, IndicatorColumns]:
    """Return the indicator columns, one per label, for those of `missing_roles` that have them.

    Columns with bare names go to the first role that has no other columns and no declared pattern.

    Args:
        table: The table to inspect.
        unassigned_columns: The names of the columns that have no role yet, by index.
        missing_roles: Those of `truth` and `prediction` that have no column yet.
        spec: The input that the table belongs to.

    Raises:
        GateError: If a label of the policy has no column, or a column has an unknown label.
    """
    is_unnamed_array = len(table.header) > 1 and not any(table.header)
    if is_unnamed_array:
        if missing_roles and all(is_indicator_column(table, index) for index in unassigned_columns):
            return {missing_roles[0]: IndicatorColumns("", tuple(unassigned_columns))}
        return {}

    declared_patterns = {
        role: declared_name
        for role in missing_roles
        if LABEL_PLACEHOLDER in (declared_name := spec.get_declared_column(role) or "")
    }
    labels_by_role, unknown_labels = _group_columns_by_role(
        table, unassigned_columns, declared_patterns, spec
    )
    bare_labels = _select_bare_labels(table, labels_by_role, spec)
    indicators = {}
    for role in missing_roles:
        labels = labels_by_role[role]
        if not labels and role not in declared_patterns:
            labels = bare_labels
            bare_labels = {}
        if not labels:
            continue
        _require_all_labels(table, role, labels, spec)
        first_index, first_label = next(iter(labels.items()))
        pattern = LABEL_PLACEHOLDER.join(unassigned_columns[first_index].rsplit(first_label, 1))
        # Beside a truth with bare names, another 0/1 column is more likely a feature than a label,
        # and ignoring it is harmless.
        if pattern != LABEL_PLACEHOLDER or role == col.PREDICTION:
            extra_labels = {
                index: label
                for index, label in unknown_labels.items()
                if pattern.replace(LABEL_PLACEHOLDER, label) == unassigned_columns[index]
            }
            _reject_unknown_labels(table, role, extra_labels, spec)
            labels = labels | extra_labels
        indicators[role] = IndicatorColumns(pattern, tuple(labels), tuple(labels.values()))
    return indicators


def _group_columns_by_role(
    table: Table,
    unassigned_columns: Mapping[int, str],
    declared_patterns: Mapping[str, str],
    spec: InputSpec,
) -> tuple[defaultdict[str, dict[int, str]], dict[int, str]]:
    """Return the labels that the column names contain, each by its column's index.

    The first result has the known labels, grouped by role. The second has the unknown ones.
    """
    labels_by_role: defaultdict[str, dict[int, str]] = defaultdict(dict)
    unknown_labels = {}
    for index, name in unassigned_columns.items():
        if not name or not (declared_patterns or is_indicator_column(table, index)):
            continue
        role, label = parse_indicator_name(name, declared_patterns, spec)
        if spec.vocabulary is None or spec.vocabulary.is_known(label):
            labels_by_role[role][index] = label
        elif is_indicator_column(table, index) and name not in spec.auxiliary_columns:
            unknown_labels[index] = label
    return labels_by_role, unknown_labels


def _select_bare_labels(
    table: Table, labels_by_role: defaultdict[str, dict[int, str]], spec: InputSpec
) -> dict[int, str]:
    """Return the labels of the indicator columns that have bare names, by index."""
    bare_labels = {
        index: label
        for index, label in labels_by_role[NO_ROLE].items()
        if is_indicator_column(table, index)
    }
    predicted_labels = set(labels_by_role[col.PREDICTION].values())
    if spec.vocabulary is None and predicted_labels:
        # Without a policy, a 0/1 column that has no matching prediction is taken for a feature.
        return {index: label for index, label in bare_labels.items() if label in predicted_labels}
    return bare_labels


def _require_all_labels(
    table: Table, role: str, labels: Mapping[int, str], spec: InputSpec
) -> None:
    """Raise GateError if `labels` lacks a label of the policy, unless `spec` allows that."""
    vocabulary = spec.vocabulary
    if vocabulary is None or spec.allows_missing_labels:
        return
    present_labels = set(map(vocabulary.find_label, labels.values()))
    if missing_labels := [label for label in vocabulary.labels if label not in present_labels]:
        message = f"there is no 0/1 column for {format_list(missing_labels)} in the {role}"
        raise GateError(message, table.name, MISSING_INDICATOR_HINT)


def _reject_unknown_labels(
    table: Table, role: str, unknown_labels: Mapping[int, str], spec: InputSpec
) -> None:
    """Raise GateError for `unknown_labels`, unless they are predictions that the policy allows.

    This is the rule that applies to an unknown label in a list of labels.
    """
    if not unknown_labels:
        return
    if role == col.PREDICTION and spec.vocabulary and spec.vocabulary.allows_unknown_predictions:
        return
    index, label = next(iter(unknown_labels.items()))
    raise GateError(
        f"unknown label {quote_value(label)} as {role}, in the column"
        f" {quote_value(table.header[index])}",
        table.name,
        "if it is a label, add it to `labels`; if not, list the column under"
        " `slices.search.without`",
    )


def detect_indicator_lists(
    table: Table, column_index: int, spec: InputSpec
) -> IndicatorColumns | None:
    """Return the column of `table` at `column_index` as indicators, if it has lists like [0, 1, 0].

    Return None if it holds anything else. Lists of the labels 0 and 1 look similar, but they vary
    in length, or else each holds both of those labels of `spec` exactly once.
    """
    lists = [split_list_cell(row[column_index]) for row in table.head]
    length = len(lists[0]) if lists else 0
    if length < 2:
        return None
    valid_count = sum(len(items) == length and all(map(_is_binary_cell, items)) for items in lists)
    if valid_count < _MIN_VALID_PROPORTION * len(lists):
        return None
    holds_label_pairs = length == 2 and all(
        len(set(items)) == 2 and all(map(spec.is_label, items)) for items in lists
    )
    if holds_label_pairs:
        return None
    name = normalize_text(table.header[column_index])
    return IndicatorColumns(name, (column_index,), is_list_column=True)


def split_list_cell(cell: str) -> list[str]:
    """Return the items of `cell`, a list such as `[0, 1]`, `(0, 1)` or `[0 1]`."""
    return re.findall(r"[^\s,\[\]()]+", cell)


def parse_indicator_name(
    name: str, declared_patterns: Mapping[str, str], spec: InputSpec
) -> IndicatorName:
    """Split the column `name` into a role and a label.

    A role's entry in `declared_patterns` replaces its conventional prefixes and suffixes. A name
    that is itself a label of `spec`, or that states no role, is a bare label.
    """
    if spec.is_label(name):
        return IndicatorName(NO_ROLE, name)
    for role, affixes in _ROLE_AFFIX_PATTERNS.items():
        if role in declared_patterns:
            prefix, _, suffix = declared_patterns[role].partition(LABEL_PLACEHOLDER)
            regexes = [f"{re.escape(prefix)}(.+){re.escape(suffix)}"]
        else:
            regexes = [rf"(?i:{affixes})[\W_](.+)", rf"(.+?)[\W_](?i:{affixes})"]
        for regex in regexes:
            if match := re.fullmatch(regex, name):
                return IndicatorName(role, match[1])
    return IndicatorName(NO_ROLE, name)


def is_indicator_column(table: Table, column_index: int) -> bool:
    """Return whether the column at `column_index` is nearly all 0 or 1 in the head of `table`.

    A single value between 0 and 1 rules it out, since the column may then hold scores.
    """
    cells = [row[column_index].strip() for row in table.head]
    if sum(map(_is_binary_cell, cells)) < _MIN_VALID_PROPORTION * len(cells):
        return False
    return not any(re.fullmatch(r"0[.,]\d*[1-9]\d*", cell) for cell in cells)


def _is_binary_cell(cell: str) -> bool:
    return parse_binary_cell(cell) is not None


def parse_binary_cell(cell: str) -> bool | None:
    """Return the value of the indicator `cell`, such as `1.0` or `True`, or None if invalid."""
    # NumPy prints a float as `1.`, with a trailing point.
    return _BINARY_VALUES.get(canonicalize_literal(cell.strip().removesuffix(".")))
