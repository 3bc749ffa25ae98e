"""Determine which label each score belongs to.

Scores are unnamed if nothing in the input states their labels, as in a NumPy array. They then
follow the policy's `labels` or scikit-learn's sorted order, as `input.matrix_order` declares.
"""

from collections.abc import Mapping, Sequence

from gate.dataframe import col, operations
from gate.dataframe.kernels import decisions
from gate.dataframe.operations import Frame, Table
from gate.errors import GateError
from gate.io.columns.scores import ScoreColumns
from gate.io.input_spec import InputSpec
from gate.io.runs import PredictionTable, ScoreConfig
from gate.tasks.vocabulary import Vocabulary, sort_like_sklearn
from gate.text import format_list

_ARGMAX_COLUMN = "argmax_index"
"""The output column of `decisions.compute_argmax`."""


def _has_unnamed_scores(run: PredictionTable) -> bool:
    """Return whether `run` has a score for each label, but does not state which is which."""
    scores = run.columns.scores
    if scores is None or scores.kind != "per_label":
        return False
    if scores.labels or scores.label_column_index is not None:
        return False
    holds_mappings = scores.is_list_column and "{" in run.table.head[0][scores.indices[0]]
    return not holds_mappings


def can_infer_label_order(run: PredictionTable, score_config: ScoreConfig) -> bool:
    """Return whether `run` has unnamed scores whose order its true labels can reveal.

    The labels must be exclusive in `score_config`, so that a row's argmax tends to be its truth.
    """
    return _has_unnamed_scores(run) and not score_config.is_independent and col.TRUTH in run.roles


def count_argmax_by_truth(frame: Frame) -> dict[tuple[str, int], int]:
    """Return the number of rows of `frame` for each pair of `truth` and argmax of `scores`."""
    argmax_frame = operations.map_batches(
        frame.select(col.TRUTH, col.SCORES),
        [col.SCORES],
        decisions.compute_argmax,
        {_ARGMAX_COLUMN: "code"},
    )
    return operations.count_rows_by(argmax_frame, col.TRUTH, _ARGMAX_COLUMN)


def count_argmax_matches(
    labels: Sequence[str], argmax_counts: Mapping[tuple[str, int], int]
) -> int:
    """Return the number of rows whose argmax is correct if the scores have the order of `labels`.

    `argmax_counts` is the result of `count_argmax_by_truth`.
    """
    return sum(argmax_counts.get((label, index), 0) for index, label in enumerate(labels))


def require_plausible_order(source_name: str, frame: Frame, labels: list[str]) -> None:
    """Require the unnamed scores in `frame` to fit the order of `labels` as well as sorted order.

    Raises:
        GateError: Located in `source_name`, if sorted order gives more correct rows.
    """
    sorted_labels = sort_like_sklearn(labels)
    if sorted_labels == labels:
        return
    argmax_counts = count_argmax_by_truth(frame)
    sorted_match_count = count_argmax_matches(sorted_labels, argmax_counts)
    if sorted_match_count > count_argmax_matches(labels, argmax_counts):
        raise GateError(
            "the scores have no names, and fit sorted labels better than the order of `labels`",
            source_name,
            "say which order they have with `input.matrix_order`: `sorted` or `labels`",
        )


def resolve_score_labels(
    run: PredictionTable, vocabulary: Vocabulary, spec: InputSpec
) -> list[str]:
    """Return the label of each score of `run`, in the order of the input.

    For a single score per row, return all the labels of `vocabulary`. If `spec` is a baseline, it
    needs no score for a class of which it has no examples, since that class may be newer.

    Raises:
        GateError: If a required label has no score.
    """
    scores = run.columns.scores
    assert scores is not None
    required_labels = list(vocabulary.labels)
    if scores.kind != "per_label":
        return required_labels

    named_labels = [vocabulary.find_label(name) or name for name in scores.labels]
    if named_labels:
        lacks_labels = not set(required_labels) <= set(named_labels)
    else:
        lacks_labels = len(infer_labels_from_scores(run.table, scores)) < len(required_labels)
    if spec.is_baseline and lacks_labels:
        present_labels = spec.task.find_present_labels(run.frame)
        required_labels = [label for label in required_labels if label in present_labels]

    if not named_labels:
        is_sorted = spec.config.matrix_order == "sorted" and _has_unnamed_scores(run)
        return sort_like_sklearn(required_labels) if is_sorted else required_labels
    if missing_labels := sorted(set(required_labels) - set(named_labels)):
        message = f"there is no score column for {format_list(missing_labels)}"
        raise GateError(message, run.name, "add one")
    return named_labels


def infer_labels_from_scores(table: Table, scores: ScoreColumns) -> list[str]:
    """Return labels for the `scores` of `table`, when the column names provide none.

    They are the labels that the first row states, or else the indices of the scores as strings.
    """
    if not scores.is_list_column:
        label_count = 2 if scores.kind == "positive_label" else len(scores.indices)
        return list(map(str, range(label_count)))
    first_row = table.head[0]
    label_index = scores.label_column_index
    label_cell = None if label_index is None else first_row[label_index]
    return decisions.parse_score_labels(first_row[scores.indices[0]], label_cell)
