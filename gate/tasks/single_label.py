"""The task in which each example has exactly one label. A cell is encoded as the label itself."""

from collections.abc import Collection, Sequence
from sys import intern
from typing import ClassVar, Literal, override

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.operations import Frame
from gate.errors import GateError
from gate.metrics.counts import JointCell
from gate.metrics.definitions import RequiredInput
from gate.metrics.markers import NO_PREDICTION, REMOVED_ROW, UNKNOWN_PREDICTION
from gate.tasks.base import (
    CountEntries,
    LabelColumn,
    NormalizedColumn,
    ParsedColumn,
    Task,
    build_correctness_predicates,
    build_prediction_changed_predicate,
)
from gate.tasks.labels import MAX_UNKNOWN_VALUES, describe_unknown_label, describe_wrong_column
from gate.tasks.vocabulary import IGNORED, MAX_RAW_LABELS, Vocabulary
from gate.text import MAX_EXAMPLES_SHOWN

_MAX_DIAGNOSTICS = 3
"""The number of unknown values that get a diagnostic of their own."""

_ALL_UNKNOWN_HINT = (
    "No prediction at all is a label: map them with `aliases` or `gate init --id2label FILE`,"
    " or choose other columns with --truth-column and --prediction-column"
)


class SingleLabel(Task):
    """Binary or multi-class classification."""

    name = "single_label"
    unsupported_inputs: ClassVar[frozenset[RequiredInput]] = frozenset({"sets", "grades", "spans"})
    main_metric = "accuracy"
    cost_keys = ("matrix",)
    unknown_prediction_note = "Each counts as a miss, and `coverage` limits their share."
    score_semantics: ClassVar[Literal["exclusive"] | None] = "exclusive"
    wrong_prediction = NO_PREDICTION

    @override
    def extract_labels(self, cell: str) -> Sequence[str]:
        return [cell]

    @override
    def parse_column(
        self, column: LabelColumn, separator: str | None, vocabulary: Vocabulary | None
    ) -> ParsedColumn:
        frame = column.frame
        max_count = MAX_RAW_LABELS if column.role == col.TRUTH else operations.count_rows(frame)
        raw_labels = operations.collect_distinct_values(frame, column.role, max_count)
        return ParsedColumn(frame, raw_labels)

    @override
    def normalize_labels(
        self, column: LabelColumn, parsed: ParsedColumn, vocabulary: Vocabulary
    ) -> NormalizedColumn:
        """Leave unknown predictions unchanged, because their rows may yet be ignored."""
        labels = {text: vocabulary.find_label(text) for text in parsed.raw_labels}
        replacements = {text: text if label is None else label for text, label in labels.items()}
        if column.role == col.TRUTH:
            ignored_truths = dict.fromkeys(filter(vocabulary.is_ignored, labels), IGNORED)
            unknown_truths = [
                text
                for text, label in labels.items()
                if text not in ignored_truths and label not in vocabulary.labels
            ]
            _reject_unknown_values(unknown_truths, column, vocabulary)
            replacements |= ignored_truths
        return NormalizedColumn(operations.map_values(column.frame, column.role, replacements))

    @override
    def finalize_predictions(
        self, source_name: str, frame: Frame, vocabulary: Vocabulary
    ) -> NormalizedColumn:
        """Reject unknown predictions or, if they are allowed, make them `UNKNOWN_PREDICTION`.

        A column in which every prediction is unknown is always rejected.
        """
        row_count = operations.count_rows(frame)
        predictions = operations.collect_distinct_values(frame, col.PREDICTION, row_count)
        unknown_predictions = [text for text in predictions if vocabulary.find_label(text) is None]
        if not unknown_predictions:
            return NormalizedColumn(frame)

        column = LabelColumn(source_name, frame, col.PREDICTION)
        if unknown_predictions == predictions:
            _reject_unknown_values(unknown_predictions, column, vocabulary, _ALL_UNKNOWN_HINT)
        if not vocabulary.allows_unknown_predictions:
            _reject_unknown_values(unknown_predictions, column, vocabulary)

        known_predictions = set(predictions).difference(unknown_predictions)
        prediction = nw.col(col.PREDICTION)
        most_frequent_unknown = (
            frame.filter(~prediction.is_in(list(known_predictions)))
            .group_by(col.PREDICTION)
            .agg(nw.len())
            .with_columns(prediction.cast(nw.String))
            .sort("len", col.PREDICTION, descending=[True, False])
            .head(MAX_EXAMPLES_SHOWN)
        )
        identity = {text: text for text in known_predictions}
        frame = operations.map_values(frame, col.PREDICTION, identity, UNKNOWN_PREDICTION)
        return NormalizedColumn(frame, dict(operations.collect_rows(most_frequent_unknown)))

    @override
    def build_count_entries(
        self, frame: Frame, kept_columns: Sequence[str], labels: list[str]
    ) -> list[CountEntries]:
        return [CountEntries(frame, col.JOINT_COLUMNS, _intern_joint_cell)]

    @override
    def select_true_labels(self, frame: Frame) -> Frame:
        return frame

    @override
    def compute_correctness(
        self, frame: Frame, kept_columns: Sequence[str], labels: list[str]
    ) -> Frame:
        is_baseline_correct, is_candidate_correct = build_correctness_predicates()
        label_indices = operations.build_index_mapping(col.TRUTH, labels)
        return operations.map_columns(frame, label=label_indices).select(
            *kept_columns,
            "label",
            is_example=nw.lit(True),
            baseline_correct=is_baseline_correct.cast(nw.Int32),
            candidate_correct=is_candidate_correct.cast(nw.Int32),
        )

    @override
    def impute_worst_predictions(self, frame: Frame, labels: Collection[str]) -> Frame:
        """Predict `REMOVED_ROW`, which each metric counts as the wrong label that harms it most."""
        return frame.with_columns(prediction=nw.lit(REMOVED_ROW))

    @override
    def select_flips(self, frame: Frame, labels: list[str]) -> Frame:
        is_baseline_correct, is_candidate_correct = build_correctness_predicates()
        flip = nw.when(is_baseline_correct).then(nw.lit("broken")).otherwise(nw.lit("fixed"))
        return frame.filter(is_baseline_correct != is_candidate_correct).with_columns(
            flip=flip, error=nw.lit("miss"), label=col.TRUTH, name=col.TRUTH
        )

    @override
    def select_new_errors(self, frame: Frame, labels: list[str]) -> Frame:
        is_baseline_correct, is_candidate_correct = build_correctness_predicates()
        return frame.filter(
            ~is_candidate_correct, build_prediction_changed_predicate()
        ).with_columns(
            name=col.TRUTH,
            label=col.TRUTH,
            predicted_label=nw.col(col.PREDICTION),
            is_negative_flip=is_baseline_correct,
        )


def _intern_joint_cell(values: Sequence[str]) -> JointCell:
    """Return `values` interned. One copy of each label speeds up later work on many classes."""
    truth, baseline_prediction, candidate_prediction = values
    return intern(truth), intern(baseline_prediction), intern(candidate_prediction)


def _reject_unknown_values(
    values: Sequence[str], column: LabelColumn, vocabulary: Vocabulary, advice: str = ""
) -> None:
    """Raise GateError if there are any `values`, which occur in `column` and are not labels.

    `advice` replaces the default advice in the hint of each unknown label.
    """
    if len(values) > MAX_UNKNOWN_VALUES:
        raise GateError(*describe_wrong_column(values, column.role, vocabulary, column.source_name))
    if values:
        diagnostics = [
            describe_unknown_label(
                value, column.role, vocabulary, column.format_cell_location(value), advice
            )
            for value in values[:_MAX_DIAGNOSTICS]
        ]
        raise GateError.from_diagnostics(diagnostics)
