"""Find the column for a role that nothing declares: by its name, or else by elimination."""

import re
from collections.abc import Mapping

from gate.dataframe import col
from gate.dataframe.operations import Table
from gate.errors import AmbiguousInputError
from gate.io.columns.cell_statistics import (
    MIN_KEY_DISTINCT_RATIO,
    compute_distinct_ratio,
    is_key_candidate,
    is_pandas_index_name,
)
from gate.io.columns.names import (
    extract_target_name,
    find_columns_by_name,
    is_conventional_name,
    rank_name_for_role,
)
from gate.io.input_spec import InputSpec
from gate.text import normalize_text, quote_value

_NEUTRAL_LABEL_NAME_PATTERN = re.compile(r"(?i)labels?|target|class|y")
"""The conventional names for the truth that a file of predictions may use too."""
_KAGGLE_SPLIT_COLUMN = "Usage"
"""The column of a Kaggle solution file that assigns each row to a leaderboard."""


def find_best_named_columns(
    table: Table, unassigned_columns: Mapping[int, str], role: str, indices: Mapping[str, int]
) -> list[int]:
    """Return the indices of the columns whose names suit `role` best. There may be none, or a tie.

    Args:
        table: The table to inspect.
        unassigned_columns: The names of the columns to choose from, by index.
        role: `id`, `truth` or `prediction`.
        indices: The column index of each role that is assigned so far.
    """
    ranks = {
        index: rank
        for index, name in unassigned_columns.items()
        if (rank := rank_name_for_role(name, role)) is not None
    }
    if not ranks:
        if role == col.TRUTH and col.PREDICTION in indices:
            return _find_target_columns(table, unassigned_columns, indices[col.PREDICTION])
        return []
    best_rank = min(ranks.values())
    matches = [index for index, rank in ranks.items() if rank == best_rank]
    if role == col.ID and not is_conventional_name(unassigned_columns[matches[0]], col.ID):
        # A column such as `user_id` is named like an id, but cannot be one if it often repeats.
        return [
            index
            for index in matches
            if is_key_candidate(table, index)
            and compute_distinct_ratio(table, [index]) > MIN_KEY_DISTINCT_RATIO
        ]
    return matches


def _find_target_columns(
    table: Table, unassigned_columns: Mapping[int, str], prediction_index: int
) -> list[int]:
    """Return the columns that the prediction is named after: `intent` for `intent_prediction`."""
    target_name = extract_target_name(table.header[prediction_index])
    if not target_name:
        return []
    matches = find_columns_by_name(table.header, target_name)
    return [index for index in matches if index in unassigned_columns]


def assign_only_label_column(
    table: Table, unassigned_columns: Mapping[int, str], indices: Mapping[str, int], spec: InputSpec
) -> dict[str, int]:
    """Return `indices` with the only label column of `table` assigned to the one required role.

    If the truth and the predictions are separate inputs, each needs just one column of labels,
    which may have any name. The result equals `indices` if there is no such column.

    Args:
        table: The table to inspect.
        unassigned_columns: The names of the columns that have no role yet, by index.
        indices: The column index of each role that is assigned so far.
        spec: The input that the table belongs to. It must require exactly one role.

    Raises:
        AmbiguousInputError: If one of several columns seems to hold the labels.
    """
    (role,) = spec.required_roles
    indices = dict(indices)
    if role == col.PREDICTION and col.TRUTH in indices and not unassigned_columns:
        # The only label column was taken for the truth because of its name.
        truth_index = indices.pop(col.TRUTH)
        name = normalize_text(table.header[truth_index])
        is_declared = spec.get_declared_column(col.TRUTH) == name
        if is_declared or _NEUTRAL_LABEL_NAME_PATTERN.fullmatch(name):
            indices[role] = truth_index
        return indices

    has_several_columns = len(table.header) > 1
    remaining_columns = dict(unassigned_columns)
    if has_several_columns:
        remaining_columns = {
            index: name
            for index, name in unassigned_columns.items()
            if not is_pandas_index_name(name) and name != _KAGGLE_SPLIT_COLUMN
        }
    non_key_names = [
        name for index, name in remaining_columns.items() if not is_key_candidate(table, index)
    ]
    is_unlabelled_model = spec.is_unlabelled and role == col.PREDICTION
    if is_unlabelled_model and has_several_columns and (col.TRUTH in indices or not non_key_names):
        # Without true labels, nothing would reveal that the remaining column is the wrong one.
        return indices

    remaining_names = list(remaining_columns.values())
    is_key_then_label = len(remaining_names) == 2 and non_key_names == remaining_names[1:]
    if is_key_then_label:  # This is the form of Kaggle's solution and submission files.
        indices[role] = max(remaining_columns)
    elif len(remaining_columns) == 1:
        indices[role] = next(iter(remaining_columns))
    elif len(non_key_names) == 1:
        (name,) = non_key_names
        raise AmbiguousInputError(
            f"cannot tell which column holds the {role}: it may be {quote_value(name)}",
            table.name,
            f"name it with --{role}-column or `input.{role}`",
            **{role: name},
        )
    return indices
