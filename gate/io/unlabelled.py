"""Load the runs of an unlabelled test set.

Without true labels, each run's predictions stand in as its truth. `--truth` may supply partial
labels: true labels for some of the rows, typically entered in the file that `--flips` wrote.
"""

from itertools import pairwise
from typing import Any

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.operations import Frame, Table
from gate.errors import GateError
from gate.io.columns.names import find_columns_by_name
from gate.io.implicit_keys import require_same_keys
from gate.io.runs import PredictionTable
from gate.policy.model import InputConfig
from gate.text import MAX_EXAMPLES_SHOWN, format_count, format_list

_ESCAPED_FORMULA_PATTERN = r"^'(\s*[-+=@])"
"""The apostrophe that --flips puts before an id that a spreadsheet would read as a formula."""


def find_partial_label_columns(table: Table, config: InputConfig) -> dict[str, Any]:
    """Return the names of the `id` and `truth` columns of `table`, a table of partial labels.

    A column has the name that `config` declares, or the name that --flips gives it. The result
    omits a role for which `table` has neither.
    """
    id_names = [config.id, col.ID, col.POSITION]
    truth_names = [config.truth]
    # These column names identify a file that --flips wrote, in which its own names take precedence.
    if "baseline" in table.header:
        truth_names.insert(0, col.TRUTH)
    if (col.POSITION, "flip") in pairwise(table.header):
        id_names.reverse()
    names_by_role = {}
    for role, names in ((col.ID, id_names), (col.TRUTH, truth_names)):
        matches = [name for name in names if name and find_columns_by_name(table.header, name)]
        if matches:
            names_by_role[role] = matches[0]
    return names_by_role


def reject_unknown_predictions(baseline: PredictionTable) -> None:
    """Raise GateError if `baseline` has predictions that are not labels.

    All such predictions count as one value, so a change from one to another would go undetected.
    """
    if baseline.unknown_predictions:
        raise GateError(
            "the baseline's answers must all be classes, unlike"
            f" {format_list(baseline.unknown_predictions)}",
            baseline.name,
            "list them under `labels` or `abstain`, or give --task",
        )


def set_predictions_as_truth(
    run: PredictionTable, partial_labels: PredictionTable | None
) -> PredictionTable:
    """Return `run` with a copy of its predictions as its `truth` column.

    If `partial_labels` is provided, the frame also gains `col.PARTIAL_LABEL`, which is null for a
    row that has no label.

    Raises:
        GateError: If a partial label cannot be matched to a row of `run`.
    """
    frame = run.frame.with_columns(truth=nw.col(col.PREDICTION))
    if partial_labels is None:
        return run._replace(frame=frame)
    labels_by_row = _match_partial_labels(run, partial_labels)
    frame = operations.materialize(operations.join_left(frame, labels_by_row, col.ROW))
    return run._replace(frame=frame, partial_labels=partial_labels)


def _match_partial_labels(run: PredictionTable, partial_labels: PredictionTable) -> Frame:
    """Return a frame with each label as `col.PARTIAL_LABEL`, and its `row` number in `run`."""
    if col.COUNT in run.roles:
        hint = "give a row for each example"
        raise GateError("pre-counted rows cannot be given labels", run.name, hint)
    run_keys, label_keys = _read_join_keys(run, partial_labels)
    labels = partial_labels.frame.select(col.ROW, nw.col(col.TRUTH).alias(col.PARTIAL_LABEL))
    labels = labels.join(label_keys, on=col.ROW)
    unmatched_rows = labels.join(run_keys, on="key", how="anti")
    if unmatched_count := operations.count_rows(unmatched_rows):
        first_rows = operations.collect_first_rows(
            unmatched_rows, col.ROW, max_count=MAX_EXAMPLES_SHOWN
        )
        ids = partial_labels.fetch_ids([row_number for (row_number,) in first_rows])
        raise GateError(
            f"{run.name} lacks {format_count(unmatched_count, 'labelled example')}:"
            f" {format_list(ids, total_count=unmatched_count)}",
            partial_labels.name,
            "check that --truth names labels for these inputs",
        )
    return labels.drop(col.ROW).join(run_keys, on="key").select(col.ROW, col.PARTIAL_LABEL)


def is_joined_by_position(run: PredictionTable, partial_labels: PredictionTable) -> bool:
    """Return whether the ids of `partial_labels` are row positions in `run`.

    --flips writes such a `position` column for a run that has no ids.
    """
    return (
        partial_labels.get_column_name(col.ID) == col.POSITION
        and run.get_column_name(col.ID) != col.POSITION
    )


def _read_join_keys(run: PredictionTable, partial_labels: PredictionTable) -> tuple[Frame, Frame]:
    """Return a frame for each table, with `row` and the `key` that identifies the example."""
    if is_joined_by_position(run, partial_labels):
        return _select_position_keys(run.frame), _read_id_keys(partial_labels)
    if col.ID in run.roles & partial_labels.roles:
        return _read_id_keys(run), _read_id_keys(partial_labels)
    # `partial_labels.frame` has only the labelled rows, so count the rows of the source table.
    all_rows = partial_labels.table.read_columns(partial_labels.columns.indices, hash_ids=True)
    if run.row_count != operations.count_rows(all_rows):
        raise GateError(
            "nothing says which rows these labels belong to",
            partial_labels.name,
            "keep the first column that --flips wrote, or give a row for each example, in order",
        )
    require_same_keys(run, partial_labels, requires_same_order=True)
    return _select_position_keys(run.frame), _select_position_keys(partial_labels.frame)


def _read_id_keys(source: PredictionTable) -> Frame:
    ids = source.table.read_columns({col.ID: source.columns.indices[col.ID]}, hash_ids=False)
    return ids.select(col.ROW, key=nw.col(col.ID).str.replace_all(_ESCAPED_FORMULA_PATTERN, "$1"))


def _select_position_keys(frame: Frame) -> Frame:
    return frame.select(col.ROW, key=nw.col(col.POSITION).cast(nw.String))
