"""Validation of the true labels that `--truth` provides for part of an unlabelled test set.

An unlabelled test set has no minimum on accuracy, so labels that were joined to the wrong rows
would fail no limit. The checks in this module detect them instead.
"""

lazy import narwhals as nw

from gate.comparison.model import PairedRuns
from gate.comparison.unlabelled_bounds import select_partial_label
from gate.dataframe import col, operations
from gate.dataframe.operations import Frame
from gate.errors import GateError
from gate.io.columns.cell_statistics import exceeds_cohen_kappa
from gate.io.runs import PredictionTable
from gate.io.unlabelled import is_joined_by_position
from gate.policy.model import Policy
from gate.tasks.base import build_prediction_changed_predicate
from gate.text import normalize_text, quote_value

_MIN_UNCHANGED_ROWS = 100
"""The number of labelled rows with an unchanged prediction that the alignment check needs."""
_MIN_ACCURACY = 0.6
"""The lowest plausible accuracy on the rows where both models agree."""
_MIN_KAPPA_Z_SCORE = 3
"""On n such rows, Cohen's kappa of labels and predictions must exceed this divided by sqrt(n)."""

_FLIPS_BASELINE_COLUMN = "baseline"
"""The column in which a `--flips` file records the baseline's prediction."""
_SAVE_IDS_HINT = "give each example an id, in the labels and in the predictions"


def validate_partial_labels(paired: PairedRuns, labels: PredictionTable, policy: Policy) -> None:
    """Raise `GateError` if `labels` appear to belong to other rows than those of `paired`.

    The frame of `paired` must have the partial label column. `policy` provides the task and the
    vocabulary.
    """
    if policy.task.has_confusion_matrix and _are_labels_misaligned(paired.frame):
        raise GateError(
            "the labels hardly fit even the unchanged answers: are they in another order?",
            labels.name,
            "check their ids. If they are right, give only those of the changed rows",
        )
    if (
        is_joined_by_position(paired.candidate, labels)
        and _FLIPS_BASELINE_COLUMN in labels.table.header
    ):
        _require_recorded_predictions_match(paired.baseline, labels, policy)


def _are_labels_misaligned(frame: Frame) -> bool:
    """Return whether the labels implausibly often contradict a prediction that both models make."""
    unchanged_rows = frame.filter(
        ~nw.col(col.PARTIAL_LABEL).is_null(), ~build_prediction_changed_predicate()
    )
    row_count = operations.count_rows(unchanged_rows)
    if row_count < _MIN_UNCHANGED_ROWS:
        return False

    is_correct = select_partial_label(frame) == nw.col(col.PREDICTION).cast(nw.String)
    if operations.count_rows(unchanged_rows.filter(is_correct)) < _MIN_ACCURACY * row_count:
        return True

    # With imbalanced classes, shuffled labels still have a high accuracy. Cohen's kappa corrects
    # for that, but is uninformative if either column is constant.
    for column in (col.PARTIAL_LABEL, col.PREDICTION):
        if len(operations.collect_distinct_values(unchanged_rows, column, 2)) <= 1:
            return False
    min_kappa = _MIN_KAPPA_Z_SCORE / row_count**0.5
    return not exceeds_cohen_kappa(unchanged_rows, col.PARTIAL_LABEL, col.PREDICTION, min_kappa)


def _require_recorded_predictions_match(
    baseline: PredictionTable, labels: PredictionTable, policy: Policy
) -> None:
    """Raise `GateError` if the predictions recorded in `labels` differ from those of `baseline`.

    `labels` is an annotated `--flips` file that identifies its rows by position. Positions are
    meaningless once the inputs change, and different predictions reveal such a change.
    """
    column_indices = {
        "key": labels.columns.indices[col.ID],
        "recorded": labels.table.header.index(_FLIPS_BASELINE_COLUMN),
    }
    recorded_rows = labels.table.transform_columns(
        column_indices, lambda frame: frame.select("key", "recorded")
    )
    baseline_rows = baseline.frame.select(col.PREDICTION, key=nw.col(col.POSITION).cast(nw.String))
    joined_rows = recorded_rows.join(baseline_rows, on="key")
    for recorded, prediction in operations.count_rows_by(joined_rows, "recorded", col.PREDICTION):
        # `--flips` puts an apostrophe before text that a spreadsheet would read as a formula.
        unescaped = normalize_text(recorded).removeprefix("'")
        if prediction == policy.vocabulary.find_label(unescaped):
            continue
        if policy.task.serialize_prediction(prediction, policy.vocabulary) in (unescaped, recorded):
            continue
        raise GateError(
            "these labels are for other inputs, to which the baseline said"
            f" {quote_value(recorded)}",
            labels.name,
            f"write them anew with --flips, or {_SAVE_IDS_HINT}",
        )
