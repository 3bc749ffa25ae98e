"""Validate the group and weight columns.

Rows of one group are not independent of each other, and form one sampling unit. A weight scales a
row's contribution to the metrics.
"""

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.number_formats import (
    POINT_THOUSANDS_PATTERN,
    NumberFormat,
    infer_number_format,
    reject_point_thousands,
)
from gate.dataframe.operations import Frame
from gate.errors import GateError
from gate.io.runs import PredictionTable, Run
from gate.policy.model import InputConfig
from gate.text import quote_value
lazy from gate.dataframe.number_columns import collect_format_examples, select_number

_MAX_WEIGHT = 1e100

_MISSING_COLUMN_HINTS = {
    "table": "add the column, here or to the gold labels",
    "matrix": "a matrix has none: give the prediction table",
    "snapshot": "store the baseline again with `gate accept`",
}


def parse_weights(source_name: str, frame: Frame, guessed_format: NumberFormat) -> Frame:
    """Return `frame` with its `weight` column parsed from text, in the column's number format.

    `guessed_format`, from `guess_number_format`, is tried first.

    Raises:
        GateError: Located in `source_name`, if a weight is not a number from 0 to `_MAX_WEIGHT`,
            if the number format is mixed or ambiguous, or if all weights are 0.
    """
    number_format = guessed_format
    weight = select_number(col.WEIGHT, number_format)
    if operations.count_rows(frame.filter(_is_invalid_weight(weight))):
        examples = collect_format_examples(frame, col.WEIGHT)
        number_format = infer_number_format(examples, "the weights", source_name)
        weight = select_number(col.WEIGHT, number_format)
        _require_valid_weights(source_name, frame, weight)
    if number_format.decimal_mark == "." and _may_have_point_thousands(frame):
        cells = operations.collect_distinct_values(frame, col.WEIGHT)
        reject_point_thousands(cells, "the weights", source_name)
    frame = operations.materialize(frame.with_columns(weight=weight))
    if not operations.count_rows(frame.filter(nw.col(col.WEIGHT) > 0)):
        hint = "check the column that --weight-column names"
        raise GateError("every weight is 0", source_name, hint)
    return frame


def _may_have_point_thousands(frame: Frame) -> bool:
    """Return whether some weights of `frame` have no point, and the rest are like `1.500`."""
    text = nw.col(col.WEIGHT)
    has_point = text.str.contains(".", literal=True)
    ((is_mixed,),) = operations.collect_rows(frame.select(has_point.any() & ~has_point.all()))
    has_decimal_point = has_point & ~text.str.strip_chars().str.contains(POINT_THOUSANDS_PATTERN)
    return is_mixed and not operations.count_rows(frame.filter(has_decimal_point))


def _is_invalid_weight(weight: nw.Expr) -> nw.Expr:
    return ~weight.is_between(0, _MAX_WEIGHT).fill_null(False)


def _require_valid_weights(source_name: str, frame: Frame, weight: nw.Expr) -> None:
    is_invalid = _is_invalid_weight(weight)
    invalid_rows = operations.collect_first_rows(
        frame.filter(is_invalid), col.ROW, col.WEIGHT, max_count=1
    )
    if invalid_rows:
        _, cell = invalid_rows[0]
        raise GateError(
            f"the weight {quote_value(cell)} is negative, missing, infinite or no number",
            operations.format_row_location(source_name, frame, is_invalid),
            "give every row a weight of 0 or more",
        )


def reject_empty_groups(source_name: str, frame: Frame) -> None:
    """Raise GateError, located in `source_name`, if a row of `frame` has an empty `group`."""
    is_empty = nw.col(col.GROUP) == ""
    if operations.count_rows(frame.filter(is_empty)):
        location = operations.format_row_location(source_name, frame, is_empty)
        raise GateError("empty group", location, "give every row one")


def require_groups_and_weights(run: Run, config: InputConfig) -> None:
    """Require `run` to have the groups and the weights that `config` declares.

    Call this after the join with a separate ground truth, which may supply either column.

    Raises:
        GateError: If a declared column is missing, or if `run` is a weighted snapshot and `config`
            declares no weights.
    """
    metadata = run.metadata
    if isinstance(run, PredictionTable):
        has_groups = col.GROUP in run.roles
        has_weights = col.WEIGHT in run.roles
    else:
        has_groups = metadata.format != "matrix"
        has_weights = bool(run.counts[None].weighted)
    for role, name, is_present in (
        (col.GROUP, config.group, has_groups),
        (col.WEIGHT, config.weight, has_weights),
    ):
        if name and not is_present:
            message = f"there is no column {quote_value(name)} for the {role}"
            raise GateError(message, metadata.name, _MISSING_COLUMN_HINTS[metadata.format])
    if has_weights and not config.weight:
        message = "the snapshot is weighted, and this check is not"
        raise GateError(message, metadata.name, "name the weights with --weight-column")
