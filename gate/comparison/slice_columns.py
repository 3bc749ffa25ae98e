"""Validation that a run has the columns by which the policy slices the test set."""

from collections.abc import Collection

from gate.errors import GateError
from gate.io.runs import PredictionTable, Run
from gate.policy.model import Policy
from gate.text import format_list, quote_value


def require_slice_columns(run: Run, policy: Policy, optional_columns: Collection[str] = ()) -> None:
    """Raise `GateError` if `run` lacks a slice column of `policy` not in `optional_columns`."""
    for column in find_missing_slice_columns(run, policy):
        if column not in optional_columns:
            raise GateError(
                f"there is no slice column {quote_value(column)}",
                run.metadata.name,
                _format_missing_column_hint(run, policy, column),
            )


def find_missing_slice_columns(run: Run, policy: Policy) -> list[str]:
    """Return the slice columns of `policy` that `run` lacks, in the policy's order."""
    present_columns = get_slice_column_names(run)
    return [column for column in policy.slice_config.columns if column not in present_columns]


def get_slice_column_names(run: Run) -> set[str]:
    """Return the names of the slice columns that `run` has rows or counts for."""
    if isinstance(run, PredictionTable):
        return set(run.slice_columns.values())
    return {data_slice.column for data_slice in run.counts if data_slice is not None}


def _format_missing_column_hint(run: Run, policy: Policy, column: str) -> str:
    if run.metadata.format == "matrix":
        return "a matrix has no slices: give the prediction table"
    if run.metadata.format == "snapshot":
        return "write the snapshot again with `gate score -p POLICY`"
    unused_columns = format_list(run.metadata.unused_columns) or "none"
    removal_hint = policy.slice_config.format_removal_hint(column)
    return f"its other columns are {unused_columns}; {removal_hint}"
