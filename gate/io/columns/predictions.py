"""Reject a table in which it is unclear which column holds the predictions."""

from collections.abc import Mapping

from gate.dataframe import col, operations
from gate.dataframe.operations import Table
from gate.errors import AmbiguousInputError, GateError
from gate.io.columns.cell_statistics import exceeds_cohen_kappa
from gate.io.columns.names import is_conventional_name
from gate.io.input_spec import InputSpec
from gate.text import format_list, normalize_text


def reject_ambiguous_prediction(
    table: Table,
    indices: Mapping[str, int],
    unassigned_columns: Mapping[int, str],
    spec: InputSpec,
    *,
    has_scores: bool,
) -> None:
    """Require the source of the predictions to be clear, when no prediction column is declared.

    Args:
        table: The table to inspect.
        indices: The column index of each role that is assigned so far.
        unassigned_columns: The names of the other columns, by index.
        spec: The input that the table belongs to.
        has_scores: Whether the table seems to have scores, which could give the predictions.

    Raises:
        AmbiguousInputError: If scores are declared and the prediction column was matched only by a
            keyword, or if no column was matched and an unassigned one seems to hold predictions.
    """
    labels = _collect_known_labels(table, indices, spec)
    if col.PREDICTION in indices:
        name = normalize_text(table.header[indices[col.PREDICTION]])
        has_declared_scores = spec.config.scores or spec.config.score
        if not has_declared_scores or is_conventional_name(name, col.PREDICTION):
            return
        possible_names = [name]
    elif not spec.task.has_confusion_matrix or (len(spec.required_roles) == 1 and not has_scores):
        return
    else:
        possible_names = _find_prediction_like_columns(
            table, indices, unassigned_columns, labels, spec
        )
    if not possible_names:
        return

    hint = "name it with --prediction-column or `input.prediction`"
    if has_scores:
        hint += "; to decide from the scores, give that an empty name, ''"
    # With two labels, any informative binary feature resembles a prediction.
    can_be_feature = col.PREDICTION not in indices and has_scores and len(labels) <= 2
    can_suggest = len(possible_names) == 1 and not can_be_feature
    suggested_config = {"prediction": possible_names[0]} if can_suggest else {}
    raise AmbiguousInputError(
        f"cannot tell which column holds the prediction: it may be {format_list(possible_names)}",
        table.name,
        hint,
        **suggested_config,
    )


def _collect_known_labels(table: Table, indices: Mapping[str, int], spec: InputSpec) -> set[str]:
    """Return the policy's labels or, without a policy, the true labels in the first rows."""
    if spec.vocabulary:
        return set(spec.vocabulary.labels)
    if col.TRUTH in indices:
        return {normalize_text(row[indices[col.TRUTH]]) for row in table.head}
    return set()


def _find_prediction_like_columns(
    table: Table,
    indices: Mapping[str, int],
    unassigned_columns: Mapping[int, str],
    labels: set[str],
    spec: InputSpec,
) -> list[str]:
    """Return the names of the columns that mostly hold labels, and agree with the truth if any."""

    def has_mostly_labels(index: int) -> bool:
        cells = [normalize_text(row[index]) for row in table.head]
        return sum(cell in labels or spec.is_label(cell) for cell in cells) > len(cells) / 2

    auxiliary_columns = spec.auxiliary_columns
    matches = {
        f"c{index}": index
        for index, name in unassigned_columns.items()
        if name and name not in auxiliary_columns and has_mostly_labels(index)
    }
    if matches and col.TRUTH in indices:
        frame = table.transform_columns(
            matches | {col.TRUTH: indices[col.TRUTH]}, lambda text_frame: text_frame
        )
        matches = {
            column: matches[column]
            for column, view in operations.split_by_column(frame, matches)
            if exceeds_cohen_kappa(view, column, col.TRUTH)
        }
    return [unassigned_columns[index] for index in matches.values()]


def reject_second_prediction_column(
    table: Table, unassigned_columns: Mapping[int, str], declared_name: str
) -> None:
    """Raise GateError if one of `unassigned_columns` in `table` is named like a prediction.

    Call this when `declared_name` names both the prediction and the separate ground truth's column.
    The declared column may then be a copy of the truth, and the other one the real prediction.
    """
    for name in unassigned_columns.values():
        if is_conventional_name(name, col.PREDICTION):
            raise GateError(
                f"columns {format_list([declared_name, name])} could each be the prediction",
                table.name,
                "choose with `input.prediction`, or remove one",
            )
