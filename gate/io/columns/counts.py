"""Detect the count column of a pre-counted table, in which a row stands for many examples.

Such a table is the result of a GROUP BY. If it were read as one example per row, its metrics would
be meaningless and any model could pass, so a column that may be a count is never silently ignored.
"""

from collections.abc import Mapping
from typing import NamedTuple

from gate.dataframe import col
from gate.dataframe.operations import Table
from gate.errors import GateError
from gate.io.columns.cell_statistics import (
    FRACTIONAL_PATTERN,
    are_rows_unique,
    count_distinct_head_rows,
    is_pandas_index_name,
    is_whole_number,
)
from gate.io.columns.names import is_conventional_name, rank_name_for_role
from gate.text import quote_shell_argument, quote_value

_MAX_COLUMNS_TESTED = 3
"""The maximum number of possible count columns to test. Each test may read the whole table."""


class _ColumnProfile(NamedTuple):
    """What the name and the first cells of an unassigned column suggest."""

    column_index: int
    name: str
    has_conventional_name: bool
    """Whether the name is a conventional one for a count, such as `n`."""
    has_count_name: bool
    """Whether the name is conventional or contains a count keyword, such as `ticket_count`."""
    can_be_count: bool
    """Whether the cells are consistent with a count."""
    is_discrete: bool
    """Whether no cell is fractional."""
    is_categorical: bool
    """Whether the column is discrete and has a repeated value, as a GROUP BY key could."""


def find_count_column(
    table: Table,
    key_indices: list[int],
    unassigned_columns: Mapping[int, str],
    *,
    has_ids: bool,
    by_name_only: bool,
) -> int | None:
    """Return the index of the count column, or None if each row is one example.

    A column is accepted only if it has a conventional name, no other name suggests a count, and the
    table has no ids and no repeated rows.

    Args:
        table: The table to inspect.
        key_indices: The assigned columns except the id. A GROUP BY would have grouped by them.
        unassigned_columns: The names of the columns that could be the count, by index.
        has_ids: Whether the table has an id. If so, only conventional names are considered.
        by_name_only: Whether to consider only the columns whose names suggest a count.

    Raises:
        GateError: If a column may or may not be a count, so that the user must declare it.
    """
    profiles = [
        _build_profile(table, index, name)
        for index, name in unassigned_columns.items()
        if not is_pandas_index_name(name)
    ]
    for profile in _select_possible_counts(profiles, has_ids=has_ids, by_name_only=by_name_only):
        name = quote_value(profile.name)
        hint = (
            f"if it does, say so with --count-column {quote_shell_argument(profile.name)} or"
            " `input.count`; if not, with --count-column ''"
        )
        if are_rows_unique(table, key_indices + _find_additional_keys(table, profile, profiles)):
            if not has_ids and _is_unambiguous_count(profile, profiles):
                return profile.column_index
            message = f"no row repeats, so column {name} may count the examples in each"
            raise GateError(message, table.name, hint)
        if profile.has_conventional_name and not has_ids:
            # The counts of several shards may have been concatenated.
            message = f"rows repeat, yet column {name} may count the examples in each"
            raise GateError(message, table.name, hint)
    return None


def _build_profile(table: Table, column_index: int, name: str) -> _ColumnProfile:
    values = {row[column_index] for row in table.head}
    has_count_name = rank_name_for_role(name, col.COUNT) is not None
    if has_count_name:
        # An invalid cell in such a column is rejected later, with its row number.
        can_be_count = any(map(is_whole_number, values))
    else:
        # A column of zeros would count no examples.
        can_be_count = all(map(is_whole_number, values)) and values != {"0"}
    is_discrete = not any(map(FRACTIONAL_PATTERN.fullmatch, values))
    return _ColumnProfile(
        column_index,
        name,
        has_conventional_name=is_conventional_name(name, col.COUNT),
        has_count_name=has_count_name,
        can_be_count=can_be_count,
        is_discrete=is_discrete,
        is_categorical=is_discrete and len(values) < len(table.head),
    )


def _select_possible_counts(
    profiles: list[_ColumnProfile], *, has_ids: bool, by_name_only: bool
) -> list[_ColumnProfile]:
    """Return the columns to test as the count, those with the most suitable names first."""
    selected = [profile for profile in profiles if profile.can_be_count]
    if has_ids:
        selected = [profile for profile in selected if profile.has_conventional_name]
    elif by_name_only:
        selected = [profile for profile in selected if profile.has_count_name]
    selected.sort(
        key=lambda profile: (not profile.has_conventional_name, not profile.has_count_name)
    )
    return selected[:_MAX_COLUMNS_TESTED]


def _find_additional_keys(
    table: Table, count_profile: _ColumnProfile, profiles: list[_ColumnProfile]
) -> list[int]:
    """Return the indices of the unassigned columns that may have been GROUP BY keys too."""
    indices = [
        profile.column_index
        for profile in profiles
        if profile.is_categorical and profile is not count_profile
    ]
    if count_profile.has_count_name:
        return indices
    # If these columns distinguish most rows by themselves, unique rows are no evidence of a count.
    distinguishes_rows = count_distinct_head_rows(table, indices) > len(table.head) / 2
    return [] if distinguishes_rows else indices


def _is_unambiguous_count(count_profile: _ColumnProfile, profiles: list[_ColumnProfile]) -> bool:
    """Return whether only `count_profile` is named like a count, and no column is like an id."""
    named_profiles = [profile for profile in profiles if profile.has_count_name]
    has_implicit_key = any(
        profile.is_discrete and not profile.is_categorical and not profile.can_be_count
        for profile in profiles
    )
    return (
        count_profile.has_conventional_name
        and named_profiles == [count_profile]
        and not has_implicit_key
    )
