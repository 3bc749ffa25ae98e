"""Find the categorical columns of a table: unassigned columns that have a few frequent values.

`gate init` proposes them as slices, and `slices.search.max_drop` applies to them.
"""

from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.conversion import parse_number
from gate.dataframe.operations import Frame, Table
from gate.io.baseline.table import STORED_COLUMN_PREFIX
from gate.io.columns.cell_statistics import (
    canonicalize_cell,
    count_distinct_head_rows,
    exceeds_cohen_kappa,
)
from gate.io.columns.roles import ColumnRoles
from gate.policy.model import DEFAULT_SLICE_MIN_SUPPORT

MAX_CATEGORY_VALUES = 50
"""The maximum number of distinct values in a categorical column, including rare ones."""
MAX_COMMON_VALUES = 20
"""This many of the most frequent values must cover `_MIN_COVERAGE` of the examples."""
_MIN_COVERAGE = Fraction(99, 100)
_MAX_MEAN_WORD_COUNT = 3
"""A column is free text if the values that occur once have more words than this on average."""
_PREDICTION_KAPPA_THRESHOLD = 0.6
"""The Cohen's kappa above which a column resembles predictions.

An informative binary feature also agrees with two labels, but seldom with a kappa this high.
"""


class CategoricalColumn(NamedTuple):
    """A summary of one categorical column."""

    value_counts: Mapping[str, int]
    """The number of examples with each value."""
    resembles_predictions: bool
    """Whether the column agrees with the truth or the prediction as another model's would."""


def find_categorical_columns(table: Table, columns: ColumnRoles) -> dict[str, CategoricalColumn]:
    """Return the categorical columns of `table` that have no role in `columns`, by name.

    A slice column that `gate accept` stored under a prefix qualifies with any number of values, and
    is returned under its original name. A column that only marks the correct rows never qualifies.
    """
    indices_by_name = {
        name: index
        for name, index in columns.unassigned_columns.items()
        if name.startswith(STORED_COLUMN_PREFIX)
        or count_distinct_head_rows(table, [index]) <= MAX_CATEGORY_VALUES
    }
    if not indices_by_name or table.has_fixed_columns:
        return {}
    role_indices = {
        role: columns.indices[role]
        for role in (col.TRUTH, col.PREDICTION, col.COUNT)
        if role in columns.indices
    }
    label_roles = role_indices.keys() - {col.COUNT}
    # The frame names these columns by index, since their own names could collide with a role.
    other_indices = {f"c{index}": index for index in indices_by_name.values()}
    all_columns = table.read_columns(role_indices | other_indices, hash_ids=False)

    categorical_columns = {}
    views = operations.split_by_column(all_columns, other_indices)
    for name, (column, frame) in zip(indices_by_name, views, strict=True):
        is_stored = name.startswith(STORED_COLUMN_PREFIX)
        if not is_stored and _has_too_many_values(frame, column):
            continue
        value_counts = _count_examples_by_value(frame, column)
        if not is_stored and not _is_categorical(value_counts):
            continue
        if _is_correctness_flag(frame, column, value_counts):
            continue
        resembles_predictions = any(
            exceeds_cohen_kappa(frame, column, role, _PREDICTION_KAPPA_THRESHOLD)
            for role in label_roles
        )
        summary = CategoricalColumn(value_counts, resembles_predictions)
        categorical_columns[name.removeprefix(STORED_COLUMN_PREFIX)] = summary
    return categorical_columns


def _has_too_many_values(frame: Frame, column: str) -> bool:
    values = operations.collect_distinct_values(frame, column, MAX_CATEGORY_VALUES + 1)
    return len(values) > MAX_CATEGORY_VALUES


def _count_examples_by_value(frame: Frame, column: str) -> Counter[str]:
    """Return the number of examples with each value of `column`, using `count` if it exists."""
    value_counts: Counter[str] = Counter()
    if col.COUNT not in frame.collect_schema():
        for (value,), row_count in operations.count_rows_by(frame, column).items():
            value_counts[canonicalize_cell(value)] += row_count
        return value_counts
    for (value, count), row_count in operations.count_rows_by(frame, column, col.COUNT).items():
        # The counts are not validated yet, so one that is not a number is taken as 0.
        examples_per_row = int(parse_number(count) or 0)
        value_counts[canonicalize_cell(value)] += row_count * examples_per_row
    return value_counts


def _is_categorical(value_counts: Counter[str]) -> bool:
    """Return whether a few values cover nearly all examples, and one is large enough to test."""
    common_count = sum(count for _, count in value_counts.most_common(MAX_COMMON_VALUES))
    is_covered = common_count >= _MIN_COVERAGE * value_counts.total()
    has_large_category = any(
        value and count >= DEFAULT_SLICE_MIN_SUPPORT for value, count in value_counts.items()
    )
    word_counts = [len(value.split()) for value, count in value_counts.items() if count == 1]
    max_word_total = _MAX_MEAN_WORD_COUNT * len(word_counts)
    is_free_text = len(word_counts) > 1 and sum(word_counts) > max_word_total
    return len(value_counts) > 1 and is_covered and has_large_category and not is_free_text


def _is_correctness_flag(frame: Frame, column: str, value_counts: Counter[str]) -> bool:
    """Return whether `column` has one value for all correct rows and another for all wrong ones."""
    if len(value_counts) != 2 or not {col.TRUTH, col.PREDICTION} <= set(frame.collect_schema()):
        return False
    frame = frame.with_columns(is_correct=nw.col(col.TRUTH) == nw.col(col.PREDICTION))
    combinations = operations.count_rows_by(frame, column, "is_correct")
    outcomes = {is_correct for _, is_correct in combinations}
    return len(combinations) == 2 and len(outcomes) == 2
