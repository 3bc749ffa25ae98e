"""Join the rows of two tables, and describe how their test sets differ.

These functions serve both joins: a run with its ground truth, and the candidate with the baseline.
"""

from collections.abc import Collection, Iterator

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.operations import Frame
from gate.errors import Diagnostic, GateError
from gate.io.runs import PredictionTable
from gate.policy.model import SliceConfig
from gate.tasks.set_cells import ITEM_SEPARATOR
from gate.text import MAX_EXAMPLES_SHOWN, format_count, format_list, quote_value

SAME_TEST_SET_HINT = "evaluate both models on the same test set"
MAY_GROW_HINT = f"{SAME_TEST_SET_HINT}, or allow new examples with `test_set: may_grow`"
MAY_CHANGE_HINT = (
    f"{SAME_TEST_SET_HINT}, or allow rows to be removed and relabelled with `test_set: may_change`"
)

WEIGHT_TOLERANCE = 1e-6
"""The relative difference up to which two weights are equal but saved with different precision."""

_MAX_MISMATCHES_SHOWN = 3
_MODEL_OUTPUT_ROLES = frozenset({col.PREDICTION, col.SCORES})


def raise_diagnostics(*diagnostics: Diagnostic) -> None:
    """Raise one GateError that holds all `diagnostics`, unless there are none."""
    if diagnostics:
        raise GateError.from_diagnostics(diagnostics)


def list_shared_roles(left: PredictionTable, right: PredictionTable) -> list[str]:
    """Return the roles whose values must agree between matched rows of `left` and `right`.

    These are the roles of both tables, except the id, that describe the example rather than the
    model. They are in reverse alphabetical order.
    """
    return sorted((left.roles & right.roles) - {col.ID, *_MODEL_OUTPUT_ROLES}, reverse=True)


def join_tables(
    left: PredictionTable,
    right: PredictionTable,
    on: str,
    prefix: str,
    left_columns: Collection[str],
    right_columns: Collection[str],
) -> Frame:
    """Return the inner join of the frames of two tables.

    Args:
        left: The table whose row number is the `row` column of the result.
        right: The other table.
        on: The column to join on. It must be unique in `right`.
        prefix: The prefix under which the result has the row numbers, the shared roles, the
            prediction and the scores of `right`.
        left_columns: The columns to keep from `left`.
        right_columns: The columns to take from `right` without the prefix.
    """
    prefixed_columns = [
        *right.row_columns,
        *list_shared_roles(left, right),
        *(right.roles & _MODEL_OUTPUT_ROLES),
    ]
    sources_by_alias = {prefix + name: name for name in prefixed_columns}
    sources_by_alias |= {name: name for name in right_columns}
    right_frame = right.frame.select(
        on, *(nw.col(source).alias(alias) for alias, source in sources_by_alias.items())
    )
    output_columns = [col.ROW, *left_columns, *sources_by_alias]
    return operations.join_inner(left.frame, right_frame, on, output_columns)


def find_missing_ids(
    left: PredictionTable, right: PredictionTable, joined: Frame, hint: str, on: str = col.ID
) -> Iterator[Diagnostic]:
    """Yield one diagnostic, with `hint`, if some rows of `left` have no match in `right`.

    `joined` is the inner join of the two tables on the column `on`.
    """
    # A join on the group is many-to-one, so there an equal row count proves nothing.
    if left.row_count == operations.count_rows(joined) and on != col.GROUP:
        return
    unmatched_rows = left.frame.join(right.frame.select(on), on=on, how="anti")
    missing_count = operations.count_rows(unmatched_rows)
    if not missing_count:
        return
    first_rows = operations.collect_first_rows(
        unmatched_rows, left.id_row_column, max_count=MAX_EXAMPLES_SHOWN
    )
    ids = left.fetch_ids([row_number for (row_number,) in first_rows])
    noun = "id" if left.id_role == col.ID else "example"
    message = (
        f"different test sets: {right.name} is missing {format_count(missing_count, noun)} of"
        f" {left.name}: {format_list(ids, total_count=missing_count)}"
    )
    yield Diagnostic(message, right.name, hint)


def build_mismatch_predicate(role: str, prefix: str) -> nw.Expr:
    """Return a predicate for the joined rows where column `role` differs from `prefix` + `role`."""
    left_value = nw.col(role)
    right_value = nw.col(prefix + role)
    if role == col.WEIGHT:
        return (left_value - right_value).abs() > WEIGHT_TOLERANCE * left_value
    return left_value != right_value


def find_mismatches(
    joined: Frame,
    left: PredictionTable,
    right: PredictionTable,
    prefix: str,
    slice_config: SliceConfig,
) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each shared role whose values differ between `left` and `right`.

    `joined` is the result of `join_tables` with the same `prefix`. If `slice_config` includes a
    column that differs, the hint says how to remove it from the slices.
    """
    for role, view in operations.split_by_column(joined, list_shared_roles(left, right), prefix):
        mismatched_rows = view.filter(build_mismatch_predicate(role, prefix))
        mismatch_count = operations.count_rows(mismatched_rows)
        if not mismatch_count:
            continue
        first_rows = operations.collect_first_rows(
            mismatched_rows,
            left.id_row_column,
            role,
            prefix + role,
            max_count=_MAX_MISMATCHES_SHOWN,
        )
        ids = left.fetch_ids([row_number for row_number, _, _ in first_rows])
        examples = [
            f"{quote_value(example_id)} is {_format_cell(left_value)} here and"
            f" {_format_cell(right_value)} in {right.name}"
            for example_id, (_, left_value, right_value) in zip(ids, first_rows, strict=True)
        ]
        subject = role
        hint = MAY_CHANGE_HINT
        if slice_column := left.slice_columns.get(role):
            subject = f"slice {quote_value(slice_column)}"
            if slice_column in slice_config.columns:
                hint += f"; {slice_config.format_removal_hint(slice_column)}"
        message = (
            f"different test sets: the {subject} differs for"
            f" {format_count(mismatch_count, 'example')}:"
            f" {format_list(examples, str, total_count=mismatch_count)}"
        )
        yield Diagnostic(message, left.name, hint)


def _format_cell(value: object) -> str:
    """Return `value` quoted for a message. An encoded set is written as `[a, b]`."""
    text = str(value)
    if text.startswith(ITEM_SEPARATOR):
        items = text.removeprefix(ITEM_SEPARATOR).replace(ITEM_SEPARATOR, ", ")
        return quote_value(f"[{items}]")
    return quote_value(text)
