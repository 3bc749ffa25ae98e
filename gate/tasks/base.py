"""The interface of a task, and the types that its methods exchange.

Terms that the interface relies on:

- A *role* is the meaning of a column. `gate.dataframe.col` names the frame column of each role.
- *Paired rows* hold the truth and both models' predictions of each example (`col.JOINT_COLUMNS`).
- An *item* is one member of a set of labels or spans. A single label is its own item.
- An *entry* is one contribution to the joint confusion counts. A row with a single label is one
  entry. A row with sets is an entry for each item, and one more for the example as a whole.
- A *flip* is a change in correctness: "broken" if only the baseline is right, and "fixed" if only
  the candidate is.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.operations import Frame
from gate.metrics.counts import JointCell
from gate.metrics.definitions import METRICS, Metric, RequiredInput
from gate.metrics.markers import is_set_marker
from gate.tasks.vocabulary import Vocabulary


class LabelColumn(NamedTuple):
    """The truth or the prediction column of one table.

    Attributes:
        source_name: The name of the table in messages.
        frame: The rows of the table.
        role: The column of `frame`: `col.TRUTH` or `col.PREDICTION`.
        pass_mark: For numeric grades, the lowest one that passes, such as "0.5" or "4 of 5".
    """

    source_name: str
    frame: Frame
    role: str
    pass_mark: str | None = None

    def format_cell_location(self, cell: str) -> str:
        """Return the location of the first row in which the column equals `cell`."""
        return operations.format_row_location(
            self.source_name, self.frame, nw.col(self.role) == cell
        )


class ParsedColumn(NamedTuple):
    """The result of `Task.parse_column`.

    Attributes:
        frame: The rows of the table, with any columns that the task added.
        raw_labels: The labels that occur in the column, before they are resolved in a vocabulary.
        task_state: Whatever the task needs again in `normalize_labels`.
        separator: The separator between the labels of a cell, if it was inferred without a policy.
    """

    frame: Frame
    raw_labels: Sequence[str]
    task_state: Any = None
    separator: str | None = None


class NormalizedColumn(NamedTuple):
    """Rows whose labels are spelled as in the vocabulary.

    Attributes:
        frame: The rows of the table.
        unknown_predictions: The most frequent predictions that are not labels, with row counts.
    """

    frame: Frame
    unknown_predictions: Mapping[str, int] = frozendict()


class CountEntries(NamedTuple):
    """A group of entries that are counted in the same way.

    Attributes:
        frame: One row per entry, with `col.ROW`, `columns` and the columns that were to be kept.
        columns: The columns that determine an entry's cell.
        to_joint_cell: Converts the values of `columns` to that cell.
    """

    frame: Frame
    columns: Sequence[str]
    to_joint_cell: Callable[[Sequence[Any]], JointCell]


class SpanError(NamedTuple):
    """A true span that a model missed, or a predicted span that is not true.

    Attributes:
        kind: One of the task's `error_kinds`, or "" if the span has not been classified.
        label: The label of the span.
        start: The offset of its first token or character.
        end: The offset after its last token or character.
        item: The span as it is encoded in a set.
        predicted_span: For a wrong type or boundary, the span that the model predicted instead.
    """

    kind: str
    label: str
    start: int
    end: int
    item: str
    predicted_span: SpanError | None = None


class Task(ABC):
    """A kind of prediction, such as one label or a set of spans for each example.

    A table is read by calling `extract_labels`, `parse_column` and `normalize_labels`, joining any
    separate ground truth, and then calling `finalize_predictions`. The other methods take the
    result. Their parameter `labels` is the policy's labels, in order.
    """

    name: ClassVar[str]
    """The value of `task` in a policy."""

    unsupported_inputs: ClassVar[frozenset[RequiredInput]]
    """A metric that requires any of these is undefined for the task."""

    main_metric: str
    """The overall metric that reports show first."""

    class_metrics: tuple[str, ...] = "recall", "precision", "f1"
    """The metrics that reports show for each class. The first is its proportion correct."""

    column_names: ClassVar[Mapping[str, tuple[str, ...]]] = frozendict()
    """For each role that the task renames: its key under `input`, then other usual column names."""

    cost_keys: ClassVar[tuple[str, ...]]
    """The keys under the policy's `costs` that apply to the task."""

    unknown_prediction_note: ClassVar[str]
    """A sentence for generated policies, on how a prediction that is not a label is counted."""

    score_semantics: ClassVar[Literal["exclusive", "independent"] | None]
    """Whether a row's scores form one distribution or not. None if the task has no scores."""

    has_indicators: ClassVar[bool] = False
    """Whether a cell can be given as a 0 or a 1 per label, and a blank line means no labels."""

    has_tags: ClassVar[bool] = False
    """Whether the input can be a tag for each token, as in a CoNLL file."""

    repeats_labels: ClassVar[bool] = False
    """Whether a label can occur many times in one example, so that no prediction is the worst."""

    error_kinds: ClassVar[tuple[str, ...]] = ()
    """The kinds of error that `classify_errors` distinguishes."""

    wrong_prediction: ClassVar[str]
    """An encoded prediction that is wrong for every truth."""

    has_truth = True
    """False if the baseline's predictions stand in for the truth: see `unlabelled`."""

    def supports_metric(self, metric: Metric) -> bool:
        """Return whether `metric` is defined for the task."""
        if metric.requires_truth and not self.has_truth:
            return False
        return self.unsupported_inputs.isdisjoint(metric.required_inputs)

    @cached_property
    def unlabelled(self) -> Task:
        """The variant of the task for a test set whose truth is the baseline's predictions."""
        task = copy(self)
        task.has_truth = False
        task.main_metric = "agreement"
        task.class_metrics = ("agreement",)
        return task

    @property
    def has_confusion_matrix(self) -> bool:
        """Whether a confusion matrix can stand in for the rows."""
        return "matrix" not in self.unsupported_inputs

    @property
    def leading_metrics(self) -> list[str]:
        """Accuracy, if the task supports it, followed by the main metric if that is another."""
        names = dict.fromkeys(("accuracy", self.main_metric))
        return [name for name in names if self.supports_metric(METRICS[name])]

    # Reading and writing cells.

    def extract_labels(self, cell: str) -> Sequence[str]:
        """Return the labels in `cell` that can be seen without parsing, which by default is none.

        This lets a column of free text be rejected from its first rows, before it is read in full.
        """
        return ()

    @abstractmethod
    def parse_column(
        self, column: LabelColumn, separator: str | None, vocabulary: Vocabulary | None
    ) -> ParsedColumn:
        """Find the labels in a column of text.

        Args:
            column: The column to parse.
            separator: The declared separator between the labels of a cell, if any.
            vocabulary: The policy's vocabulary, or None if it is to be inferred from the result.

        Raises:
            GateError: If a cell is malformed.
        """

    @abstractmethod
    def normalize_labels(
        self, column: LabelColumn, parsed: ParsedColumn, vocabulary: Vocabulary
    ) -> NormalizedColumn:
        """Rewrite `column` in the task's encoding, with the labels of `vocabulary`.

        `parsed` is the result of `parse_column`. An ignored truth becomes `IGNORED`.

        Raises:
            GateError: If a value is not allowed. Predictions may instead be rejected later, by
                `finalize_predictions`.
        """

    def finalize_predictions(
        self, source_name: str, frame: Frame, vocabulary: Vocabulary
    ) -> NormalizedColumn:
        """Validate the predictions in `frame` against `vocabulary`, and finish encoding them.

        Call it after joining the ground truth, dropping ignored rows and applying thresholds.

        Raises:
            GateError: Located in `source_name`, if a prediction is invalid.
        """
        return NormalizedColumn(frame)

    def serialize_label(self, cell: str, vocabulary: Vocabulary) -> str:
        """Return the encoded `cell` as reports show it, and as a stored baseline holds it.

        `parse_column` must be able to read the result. `vocabulary` spells any marker in `cell`.
        """
        return vocabulary.format_label(cell)

    def serialize_prediction(self, cell: str, vocabulary: Vocabulary) -> str:
        """Return the encoded prediction `cell` as text, by default as `serialize_label` does."""
        return self.serialize_label(cell, vocabulary)

    # Counting.

    @abstractmethod
    def build_count_entries(
        self, frame: Frame, kept_columns: Sequence[str], labels: list[str]
    ) -> list[CountEntries]:
        """Return the entries for `labels` of the paired rows `frame`, with their `kept_columns`."""

    @abstractmethod
    def select_true_labels(self, frame: Frame) -> Frame:
        """Return `col.ID` and the label as `col.TRUTH` for each true entry of the rows `frame`."""

    def find_present_labels(self, frame: Frame) -> set[str]:
        """Return the labels that occur in the truth of `frame`."""
        # `select_true_labels` requires an id, and each distinct truth serves as its own.
        distinct_truths = frame.select(col.TRUTH, id=col.TRUTH).unique()
        entries = self.select_true_labels(distinct_truths)
        labels = operations.collect_distinct_values(entries, col.TRUTH)
        return {label for label in labels if not is_set_marker(label)}

    @abstractmethod
    def compute_correctness(
        self, frame: Frame, kept_columns: Sequence[str], labels: list[str]
    ) -> Frame:
        """Return whether each model is right on each example and each true item of `frame`.

        The result has `kept_columns`, which must include `col.ROW`, and:

        - `label`: The index of the true label in `labels`, or -1 for a whole set.
        - `is_example`: Whether the row stands for a whole example.
        - `baseline_correct`, `candidate_correct`: 1 if the baseline, or the candidate, is right,
          and otherwise 0.
        """

    # Evaluating edits to the test set.

    @abstractmethod
    def impute_worst_predictions(self, frame: Frame, labels: Collection[str]) -> Frame:
        """Give the removed rows `frame` the worst candidate prediction that `labels` allow."""

    def remove_labels(self, frame: Frame, labels: Collection[str]) -> Frame:
        """Remove `labels` from each set in the paired rows `frame`. Single labels are unchanged."""
        return frame

    # Selecting examples for reports.

    @abstractmethod
    def select_flips(self, frame: Frame, labels: list[str]) -> Frame:
        """Return a row for each item of `labels` that flipped in the paired rows `frame`.

        The result has the columns of `frame`, and:

        - `flip`: "broken" or "fixed".
        - `error`: "miss" for a false negative, or "false_alarm" for a false positive.
        - `name`, `label`: The item, and its label.
        """

    @abstractmethod
    def select_new_errors(self, frame: Frame, labels: list[str]) -> Frame:
        """Return a row for each error in `frame` that the candidate makes and the baseline did not.

        The result has the columns of `frame`, and:

        - `name`: The item.
        - `label`, `predicted_label`: The true and the predicted label. In a set task, one is among
          `labels` and the other is `NO_LABEL`.
        - `is_negative_flip`: Whether the baseline was right, as opposed to making a different
          error.
        """

    def classify_errors(self, truth: str, prediction: str) -> Mapping[str, SpanError]:
        """Return the errors of one row by item, given its encoded `truth` and `prediction`.

        The result is empty for a task without `error_kinds`.
        """
        return {}

    def build_flip_columns(self, errors: list[str], items: list[str]) -> dict[str, Sequence[str]]:
        """Return the task's own columns of the `--flips` file.

        `errors` and `items` are the columns `error` and `name` of `select_flips`.
        """
        return {}


def build_correctness_predicates() -> tuple[nw.Expr, nw.Expr]:
    """Return predicates for an exact match with the truth: the baseline's, then the candidate's."""
    truth = nw.col(col.TRUTH)
    return nw.col(col.BASELINE_PREDICTION) == truth, nw.col(col.PREDICTION) == truth


def build_prediction_changed_predicate() -> nw.Expr:
    """Return a predicate for the paired rows on which the two models' predictions differ."""
    return nw.col(col.PREDICTION) != nw.col(col.BASELINE_PREDICTION)
