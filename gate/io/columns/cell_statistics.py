"""Statistics of a column's cells that suggest what the column holds.

These are heuristics, which mainly detect that an input is ambiguous. Most look only at the table's
head, its first rows.
"""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from gate.dataframe import col, operations
from gate.dataframe.conversion import parse_number
from gate.dataframe.operations import Frame, Table
from gate.metrics.counts import compute_marginal_counts
from gate.text import canonicalize_literal, normalize_text

FRACTIONAL_PATTERN = re.compile(
    r"[-+\d\s,.e%\[\]()]*(\d[.,]\d*[1-9]|\de-\d)[-+\d\s,.e%\[\]()]*|[\d.]+ ?%"
)
"""A number with a fractional part, a list that contains one, or a percentage."""
MIN_KEY_DISTINCT_RATIO = 0.9
"""The ratio of distinct values to rows that a column must exceed to be a possible id."""

_PANDAS_INDEX_NAME_PATTERN = re.compile(r"|Unnamed: [0-9]+|index|level_0|__index_level_[0-9]+__")
_DEFAULT_KAPPA_THRESHOLD = 0.3


def is_pandas_index_name(name: str) -> bool:
    """Return whether pandas gives the column name `name` to an index. The empty name is one."""
    return bool(_PANDAS_INDEX_NAME_PATTERN.fullmatch(name))


def is_whole_number(text: str) -> bool:
    """Return whether `text` is a non-negative integer, such as `3` or `3.0`."""
    number = parse_number(text)
    return number is not None and number >= 0 and number == number.to_integral_value()


def is_key_candidate(table: Table, column_index: int) -> bool:
    """Return whether the column at `column_index` could identify the examples of `table`.

    In the head, nearly all its cells must differ, and none may be fractional like a measurement.
    """
    values = {row[column_index] for row in table.head}
    is_nearly_unique = len(values) > MIN_KEY_DISTINCT_RATIO * len(table.head)
    return is_nearly_unique and not any(map(FRACTIONAL_PATTERN.fullmatch, values))


def compute_position_offsets(table: Table, column_index: int) -> set[Decimal]:
    """Return the distinct values of cell minus row position at `column_index`, in `table.head`.

    Consecutive integers have a single offset. A cell that is not a number has an infinite one.
    """
    numbers = (parse_number(row[column_index]) for row in table.head)
    return {
        Decimal("inf") if number is None else number - position
        for position, number in enumerate(numbers)
    }


def is_row_number_column(table: Table, column_index: int) -> bool:
    """Return whether the column at `column_index` counts from 0 or from 1 in `table.head`."""
    return compute_position_offsets(table, column_index) in ({0}, {1})


def count_distinct_head_rows(table: Table, column_indices: Sequence[int]) -> int:
    """Return the number of distinct combinations of values at `column_indices` in `table.head`."""
    return len({tuple(row[index] for index in column_indices) for row in table.head})


def are_rows_unique(table: Table, column_indices: Sequence[int]) -> bool:
    """Return whether no two rows of `table` agree in all the columns at `column_indices`.

    The whole table is read only if the head has no duplicate.
    """
    is_head_unique = count_distinct_head_rows(table, column_indices) == len(table.head)
    return is_head_unique and compute_distinct_ratio(table, column_indices) == 1


def compute_distinct_ratio(table: Table, column_indices: Sequence[int]) -> float:
    """Return the ratio of distinct combinations at `column_indices` to rows, in all of `table`."""
    is_head_complete = len(table.head) < operations.HEAD_ROW_COUNT // 2
    if is_head_complete:
        return count_distinct_head_rows(table, column_indices) / max(len(table.head), 1)
    first_index, *other_indices = column_indices
    indices = {col.ID: first_index} | {f"key{index}": index for index in other_indices}
    frame = table.read_columns(indices, hash_ids=True).select(*indices)
    return operations.count_rows(frame.unique()) / operations.count_rows(frame)


def exceeds_cohen_kappa(
    frame: Frame, column: str, label_column: str, threshold: float = _DEFAULT_KAPPA_THRESHOLD
) -> bool:
    """Return whether Cohen's kappa of `column` and `label_column` in `frame` exceeds `threshold`.

    A column that agrees with the labels far more than by chance probably holds predictions.

    Kappa is (p_o - p_e) / (1 - p_e), where p_o is the observed agreement and p_e the agreement
    expected from the marginal frequencies (Cohen, 1960). The result is False if p_e is 1.
    """
    pair_counts: Counter[tuple[str, str]] = Counter()
    for (value, label), count in operations.count_rows_by(frame, column, label_column).items():
        pair_counts[canonicalize_cell(value), canonicalize_cell(label)] += count
    value_counts = compute_marginal_counts(pair_counts)
    label_counts = compute_marginal_counts(pair_counts, 1)
    row_count = pair_counts.total()
    observed_agreement = sum(pair_counts[value, value] for value in value_counts) / row_count
    expected_agreement = (
        sum(value_counts[value] * label_counts[value] for value in value_counts) / row_count**2
    )
    return bool(observed_agreement - expected_agreement > threshold * (1 - expected_agreement))


def canonicalize_cell(cell: str) -> str:
    """Return one spelling of `cell` however it was saved, such as `1` for ` 1.0`."""
    return canonicalize_literal(normalize_text(cell))
