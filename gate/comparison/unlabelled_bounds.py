"""Worst-case and best-case imputation of the missing labels of an unlabelled test set.

The accuracy of the two models can differ only on *changed rows*, where their predictions differ.
In the worst case, the baseline is correct on every changed row that has no label, and in the best
case the candidate is. These two cases bound the change in accuracy.

A *partial label* is a true label that `--truth` provides for one row. The frames in this module
hold paired rows, whose `truth` column is the baseline's prediction.
"""

from collections import Counter
from collections.abc import Mapping

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.operations import Frame
from gate.metrics.counts import Slice
from gate.metrics.markers import CORRECT, NO_PREDICTION
from gate.policy.model import InputConfig, Policy
from gate.tasks.base import build_prediction_changed_predicate
from gate.tasks.vocabulary import Vocabulary

_MIN_LABELLED_ROWS = 20
"""The number of labelled changed rows that `are_changed_labels_misaligned` needs."""
_MIN_MATCH_Z_SCORE = 3
"""The number of standard deviations by which matches must exceed their count under chance."""


def build_correctness_policy(policy: Policy) -> Policy:
    """Return `policy` for the frames of `impute_extreme_cases`: labelled, with one class."""
    return policy._replace(
        vocabulary=Vocabulary([CORRECT]), is_unlabelled=False, input_config=InputConfig()
    )


def impute_extreme_cases(frame: Frame, vocabulary: Vocabulary) -> tuple[Frame, Frame]:
    """Return the paired rows of `frame` in the candidate's worst case and in its best case.

    In both results, each truth is `CORRECT`, and each prediction is `CORRECT` or `NO_PREDICTION`.
    An unchanged row counts as correct for both models, since its label cannot affect their
    difference. On a changed row, an abstention of `vocabulary` is never correct.
    """
    partial_label = select_partial_label(frame)
    abstentions = [NO_PREDICTION, *vocabulary.abstain]

    def encode_correctness(prediction_column: str, truth: nw.Expr) -> nw.Expr:
        prediction = nw.col(prediction_column).cast(nw.String)
        matches_truth = (prediction == truth) & ~prediction.is_in(abstentions)
        is_correct = ~build_prediction_changed_predicate() | matches_truth
        return nw.when(is_correct).then(nw.lit(CORRECT)).otherwise(nw.lit(NO_PREDICTION))

    def impute_labels_from(source_column: str) -> Frame:
        truth = nw.coalesce(partial_label, nw.col(source_column).cast(nw.String))
        return frame.with_columns(
            truth=nw.lit(CORRECT),
            baseline_prediction=encode_correctness(col.BASELINE_PREDICTION, truth),
            prediction=encode_correctness(col.PREDICTION, truth),
        )

    return impute_labels_from(col.BASELINE_PREDICTION), impute_labels_from(col.PREDICTION)


def count_missing_labels(frame: Frame, slice_columns: Mapping[str, str]) -> Counter[Slice | None]:
    """Return the number of changed examples in `frame` that have no partial label, by slice.

    `slice_columns` maps the role of each slice column to its name. The total is under None.
    """
    unlabelled_rows = operations.materialize(
        frame.filter(build_prediction_changed_predicate())
        .with_columns(select_partial_label(frame).alias(col.PARTIAL_LABEL))
        .filter(nw.col(col.PARTIAL_LABEL).is_null())
    )
    missing_counts = Counter[Slice | None]()
    missing_counts[None] = sum(operations.count_examples_by(unlabelled_rows, col.TRUTH).values())
    for role, column in slice_columns.items():
        for (value,), count in operations.count_examples_by(unlabelled_rows, role).items():
            missing_counts[Slice(column, value)] += count
    return missing_counts


def are_labels_copied_from_candidate(frame: Frame) -> bool:
    """Return whether most rows of `frame` have a label, and each is the candidate's prediction."""
    if col.PARTIAL_LABEL not in frame.collect_schema():
        return False
    # This is null on a row without a label, so that neither filter selects the row.
    matches_candidate = select_partial_label(frame) == nw.col(col.PREDICTION).cast(nw.String)
    if operations.count_rows(frame.filter(~matches_candidate)):
        return False
    return 2 * operations.count_rows(frame.filter(matches_candidate)) > operations.count_rows(frame)


def are_changed_labels_misaligned(frame: Frame) -> bool:
    """Return whether the labels of the changed rows in `frame` appear to belong to other rows.

    A label *matches* if it equals either model's prediction. Labels from other rows would match
    in proportion to the class frequencies, which are estimated from the baseline's predictions.
    With E matches expected in that case among n labels, the result is true if there are fewer
    than min(E + 3 * sqrt(E + 1), n / 2).
    """
    if col.PARTIAL_LABEL not in frame.collect_schema():
        return False
    labelled_rows = frame.filter(
        build_prediction_changed_predicate(), ~nw.col(col.PARTIAL_LABEL).is_null()
    )
    joint_counts = operations.count_rows_by(
        labelled_rows, col.PARTIAL_LABEL, col.BASELINE_PREDICTION, col.PREDICTION
    )
    class_sizes = Counter(operations.count_rows_by(frame, col.TRUTH))

    labelled_count = sum(joint_counts.values())
    match_count = sum(
        count for (label, *predictions), count in joint_counts.items() if label in predictions
    )
    expected_match_count = (
        sum(
            count * (class_sizes[(baseline_prediction,)] + class_sizes[(candidate_prediction,)])
            for (_, baseline_prediction, candidate_prediction), count in joint_counts.items()
        )
        / class_sizes.total()
    )
    margin = _MIN_MATCH_Z_SCORE * (expected_match_count + 1) ** 0.5
    min_match_count = min(expected_match_count + margin, labelled_count / 2)
    return bool(labelled_count >= _MIN_LABELLED_ROWS and match_count < min_match_count)


def select_partial_label(frame: Frame) -> nw.Expr:
    """Return an expression for each row's partial label in `frame`, or null where it has none."""
    if col.PARTIAL_LABEL in frame.collect_schema():
        return nw.col(col.PARTIAL_LABEL).cast(nw.String)
    return nw.lit(None, nw.String)
