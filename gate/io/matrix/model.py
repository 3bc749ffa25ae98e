"""A confusion matrix as an input holds it, and its conversion to counts by label.

The *truth axis* is the axis that is indexed by the true label: "rows" or "columns". A *name* is the
text that heads a row or a column. A `Vocabulary` resolves it to one of the policy's labels.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from gate.dataframe.conversion import parse_count, reject_ambiguous_thousands, to_text
from gate.errors import GateError
from gate.io.matrix.margins import remove_margin_names
from gate.io.metadata import InputMetadata
from gate.metrics.counts import ConfusionMatrix, compute_marginal_counts
from gate.metrics.markers import UNKNOWN_PREDICTION
from gate.policy.model import InputConfig
from gate.tasks.labels import describe_unknown_label
from gate.tasks.vocabulary import MAX_LABELS, Vocabulary, sort_like_sklearn
from gate.text import (
    MAX_EXAMPLES_SHOWN,
    canonicalize_literal,
    format_count,
    format_list,
    normalize_text,
    quote_value,
)

_INT64_LIMIT = 1 << 63
"""A non-negative `int` below this value is a valid count without being parsed as text."""

_MAX_UNKNOWN_LABELS_SHOWN = 3


class RawMatrix(NamedTuple):
    """A confusion matrix whose counts are parsed, but whose names are not yet resolved."""

    name: str
    """The name of the input, for error messages and reports."""
    rows: list[dict[int, int]]
    """The non-zero counts of each row, by column index. Margins are included."""
    row_names: list[str] | None = None
    """None if the matrix is unlabelled."""
    column_names: list[str] | None = None
    """None if the matrix is unlabelled."""
    truth_axis: str | None = None
    """The truth axis that the input itself states, or None if it states none."""
    has_conventional_axes: bool = False
    """Whether the format has the truth in rows by convention. The policy can override that."""
    summary_names: tuple[str, ...] = ()
    """The names of the rows and columns, such as "recall", that the reader removed."""

    @classmethod
    def from_dense(
        cls,
        source_name: str,
        rows: Sequence[Sequence[object]],
        row_names: Iterable[object] | None = None,
        column_names: Iterable[object] | None = None,
    ) -> Self:
        """Build a matrix from rows that have a count in every cell.

        Args:
            source_name: The name of the input.
            rows: The counts, as numbers or as text.
            row_names: The name of each row. None means the same as `column_names`.
            column_names: The name of each column. None means that the matrix is unlabelled, and
                must therefore be square.

        Raises:
            GateError: If the shape does not match the names, or a cell is not a count.
        """
        row_texts = _normalize_names(row_names)
        column_texts = _normalize_names(column_names)
        _require_valid_shape(source_name, rows, row_texts, column_texts)
        counts = _parse_counts(source_name, map(enumerate, rows), row_texts, column_texts)
        return cls(source_name, counts, row_texts or column_texts, column_texts)

    @classmethod
    def from_sparse(
        cls, source_name: str, rows: Sequence[tuple[object, Iterable[tuple[object, object]]]]
    ) -> Self:
        """Build a matrix from named cells. A cell that is omitted has the count 0.

        Args:
            source_name: The name of the input.
            rows: Each row's name with its (column name, count) pairs, as in
                `[("cat", [("cat", 8), ("dog", 1)]), ("dog", [("dog", 9)])]`.

        Raises:
            GateError: If a row repeats a column name, or a cell is not a count.
        """
        _require_label_count_within_limit(source_name, len(rows))
        column_indices: dict[str, int] = {}
        indexed_rows = [
            [
                (column_indices.setdefault(to_text(column_name), len(column_indices)), count)
                for column_name, count in cells
            ]
            for _, cells in rows
        ]
        row_names = _normalize_names(row_name for row_name, _ in rows)
        column_names = _normalize_names(column_indices)
        if any(len(row) != len(dict(row)) for row in indexed_rows):
            raise GateError("a row of the matrix names a label twice", source_name)
        counts = _parse_counts(source_name, indexed_rows, row_names, column_names)
        return cls(source_name, counts, row_names, column_names)

    def get_axis_labels(
        self, config: InputConfig, vocabulary: Vocabulary | None
    ) -> tuple[list[str], list[str]]:
        """Return the names on the truth axis and on the prediction axis, without margins.

        An unlabelled matrix takes the labels of `vocabulary`, in the order that `config` selects.
        If `vocabulary` is None, it takes "0", "1" and so on.

        Raises:
            GateError: If a label names a margin, or the labels do not determine the names of an
                unlabelled matrix.
        """
        row_names = self.row_names
        column_names = self.column_names
        if row_names is None or column_names is None:
            row_names = column_names = _infer_label_order(self, config, vocabulary)
        elif row_names and column_names:
            row_names, column_names = remove_margin_names(
                self.name, self.rows, row_names, column_names, vocabulary
            )
        if self._get_truth_axis(config) == "rows":
            return row_names, column_names
        return column_names, row_names

    def find_names_with_examples(self, config: InputConfig) -> set[str]:
        """Return the names that have a non-zero count on the truth axis, which `config` selects."""
        true_names, predicted_names = self.get_axis_labels(config, None)
        cells = self._collect_cells(config, len(true_names), len(predicted_names))
        return {true_names[true_index] for true_index, _ in cells}

    def resolve_counts(
        self, config: InputConfig, vocabulary: Vocabulary
    ) -> tuple[ConfusionMatrix, InputMetadata]:
        """Return the counts by (true label, predicted label), and how the matrix was interpreted.

        Names are resolved through `vocabulary`: the counts of aliases are merged, and those of
        ignored true labels are dropped. `config` supplies the truth axis and the label order
        where the input does not state them.

        Raises:
            GateError: If a name is unknown or repeated, a true label is an abstention, or no
                example remains.
        """
        true_names, predicted_names = self.get_axis_labels(config, vocabulary)
        all_cells = self._collect_cells(config, len(true_names), len(predicted_names))
        cells = {
            (true_index, predicted_index): count
            for (true_index, predicted_index), count in all_cells.items()
            if not vocabulary.is_ignored(true_names[true_index])
        }
        prediction_counts = compute_marginal_counts(
            {(predicted_names[index], ""): count for (_, index), count in cells.items()}
        )
        unknown_counts = Counter(
            {
                name: count
                for name, count in prediction_counts.items()
                if vocabulary.find_label(name) is None
            }
        )

        retained_true_names = [name for name in true_names if not vocabulary.is_ignored(name)]
        true_labels = _resolve_names(retained_true_names, "truth", vocabulary, self.name)
        # An ignored name on the prediction axis needs a label only if it was predicted.
        required_names = [
            name
            for name in predicted_names
            if name in prediction_counts or not vocabulary.is_ignored(name)
        ]
        has_known_prediction = unknown_counts.total() < prediction_counts.total()
        if vocabulary.allows_unknown_predictions and has_known_prediction:
            required_names = [
                name for name in required_names if vocabulary.find_label(name) is not None
            ]
        predicted_labels = _resolve_names(required_names, "prediction", vocabulary, self.name)

        matrix: Counter[tuple[str, str]] = Counter()
        for (true_index, predicted_index), count in cells.items():
            true_label = true_labels[true_names[true_index]]
            prediction = predicted_labels.get(predicted_names[predicted_index], UNKNOWN_PREDICTION)
            matrix[true_label, prediction] += count
        if abstentions := {true_label for true_label, _ in matrix} & vocabulary.abstain:
            name = vocabulary.format_label(min(abstentions))
            diagnostic = describe_unknown_label(name, "truth", vocabulary, self.name)
            raise GateError(*diagnostic)
        if not matrix:
            raise GateError("the matrix holds no examples: it is all zeros", self.name)
        ignored_count = all_cells.total() - matrix.total()
        return matrix, self._build_metadata(config, ignored_count, unknown_counts)

    def _get_truth_axis(self, config: InputConfig) -> str:
        return self.truth_axis or config.truth_axis or "rows"

    def _collect_cells(
        self, config: InputConfig, true_name_count: int, predicted_name_count: int
    ) -> Counter[tuple[int, int]]:
        """Return the non-zero counts by (truth index, prediction index).

        An index that reaches `true_name_count` or `predicted_name_count` belongs to a margin, and
        its cells are omitted.
        """
        has_truth_in_rows = self._get_truth_axis(config) == "rows"
        cells: Counter[tuple[int, int]] = Counter()
        for row_index, row in enumerate(self.rows):
            for column_index, count in row.items():
                if has_truth_in_rows:
                    true_index, predicted_index = row_index, column_index
                else:
                    true_index, predicted_index = column_index, row_index
                if true_index < true_name_count and predicted_index < predicted_name_count:
                    cells[true_index, predicted_index] = count
        return cells

    def _build_metadata(
        self, config: InputConfig, ignored_count: int, unknown_counts: Counter[str]
    ) -> InputMetadata:
        # An unlabelled matrix follows scikit-learn's convention, in its axes as in its label order.
        follows_convention = self.has_conventional_axes or not self.row_names
        is_axis_stated = bool(self.truth_axis or config.truth_axis)
        label_order = None if self.column_names else (config.matrix_order or "sorted")
        return InputMetadata(
            self.name,
            "matrix",
            self._get_truth_axis(config),
            label_order,
            unused_columns=self.summary_names,
            ignored_count=ignored_count,
            unknown_predictions=dict(unknown_counts.most_common(MAX_EXAMPLES_SHOWN)),
            is_axis_assumed=not (is_axis_stated or follows_convention),
        )


def _normalize_names(names: Iterable[object] | None) -> list[str] | None:
    return None if names is None else [normalize_text(to_text(name)) for name in names]


def _require_label_count_within_limit(source_name: str, label_count: int) -> None:
    if label_count > MAX_LABELS:
        message = f"the matrix has more than the limit of {MAX_LABELS:,} labels"
        raise GateError(message, source_name)


def _require_valid_shape(
    source_name: str,
    rows: Sequence[Sequence[object]],
    row_names: list[str] | None,
    column_names: list[str] | None,
) -> None:
    """Raise GateError unless `rows` is a non-empty rectangle of the size that the names imply."""
    column_count = len(rows[0]) if rows else 0
    for row_number, row in enumerate(rows, 1):
        if len(row) != column_count:
            message = (
                f"the matrix is ragged: row {row_number} has {format_count(len(row), 'cell')}"
                f" and row 1 has {column_count}"
            )
            raise GateError(message, source_name, "fill every cell")

    expected_column_count = len(rows) if column_names is None else len(column_names)
    expected_row_count = expected_column_count if row_names is None else len(row_names)
    if rows and (len(rows), column_count) == (expected_row_count, expected_column_count):
        return
    message = f"the matrix is {len(rows):,} by {column_count:,}"
    if column_names is None:
        hint = "a matrix needs labels unless it is square; a prediction table needs a header"
        raise GateError(message, source_name, hint)
    message += f", but its labels make it {expected_row_count:,} by {expected_column_count:,}"
    raise GateError(message, source_name, "is it truncated, or is a label missing?")


def _parse_counts(
    source_name: str,
    rows: Iterable[Iterable[tuple[int, object]]],
    row_names: list[str] | None,
    column_names: list[str] | None,
) -> list[dict[int, int]]:
    """Return the non-zero counts of `rows`, each of which yields (column index, cell) pairs.

    Raises:
        GateError: If a cell is not a count, or there are more than `MAX_LABELS` names on an axis.
    """
    label_count = max(len(row_names or ()), len(column_names or ()))
    _require_label_count_within_limit(source_name, label_count)
    counts_by_text: dict[str, int] = {}
    parsed_rows = []
    for row_index, row in enumerate(rows):
        counts = {}
        for column_index, cell in row:
            if type(cell) is int and 0 <= cell < _INT64_LIMIT:
                count = cell
            else:
                text = to_text(cell)
                try:
                    if text not in counts_by_text:
                        counts_by_text[text] = parse_count(text)
                except ValueError as error:
                    location = (
                        f"{source_name}, row {_format_position(row_names, row_index)},"
                        f" column {_format_position(column_names, column_index)}"
                    )
                    message = f"the count {quote_value(text)} {error}"
                    hint = "write the raw counts, with 0 for none"
                    raise GateError(message, location, hint) from None
                count = counts_by_text[text]
            if count:
                counts[column_index] = count
        parsed_rows.append(counts)
    reject_ambiguous_thousands(counts_by_text, source_name)
    return parsed_rows


def _format_position(names: list[str] | None, index: int) -> str:
    """Return the quoted name at `index`, or its 1-based number if the axis has no `names`."""
    return quote_value(names[index]) if names else str(index + 1)


def _infer_label_order(
    matrix: RawMatrix, config: InputConfig, vocabulary: Vocabulary | None
) -> list[str]:
    """Return the label of each row, and so of each column, of the unlabelled `matrix`.

    Raises:
        GateError: If `vocabulary` has another number of labels, or if its order differs from
            scikit-learn's and `config.matrix_order` does not select one of the two.
    """
    row_count = len(matrix.rows)
    if vocabulary is None:
        return list(map(str, range(row_count)))
    labels = list(vocabulary.labels)
    if row_count != len(labels):
        message = (
            f"the matrix is {row_count:,} by {row_count:,},"
            f" but there are {format_count(len(labels), 'label')}"
        )
        hint = "pass `labels=` to confusion_matrix, so that no class is left out"
        raise GateError(message, matrix.name, hint)
    sorted_labels = sort_like_sklearn(labels)
    if config.matrix_order is None and sorted_labels != labels:
        raise GateError(
            "the matrix has no labels and its order is ambiguous: the policy lists"
            f" {format_list(labels)}, but scikit-learn would sort them"
            f" {format_list(sorted_labels)}",
            matrix.name,
            "label the matrix, or set `input.matrix_order` to `labels` or `sorted`",
        )
    return labels if config.matrix_order == "labels" else sorted_labels


def _resolve_names(
    names: list[str], role: str, vocabulary: Vocabulary, source_name: str
) -> dict[str, str]:
    """Return the label of each of `names`, which lie on the "truth" or "prediction" (`role`) axis.

    Raises:
        GateError: If a name is not in `vocabulary`, or is repeated.
    """
    labels_by_name = {name: vocabulary.find_label(name) for name in names}
    if unknown_names := [name for name, label in labels_by_name.items() if label is None]:
        raise GateError.from_diagnostics(
            [
                describe_unknown_label(name, role, vocabulary, source_name)
                for name in unknown_names[:_MAX_UNKNOWN_LABELS_SHOWN]
            ]
        )
    # Aliases may merge two different names into one label, but "1" and "1.0" are a repetition.
    name_keys = [(labels_by_name[name], canonicalize_literal(name)) for name in names]
    key_counts = Counter(name_keys)
    for name, key in zip(names, name_keys, strict=True):
        if key_counts[key] > 1:
            raise GateError(f"the label {quote_value(name)} is repeated in the matrix", source_name)
    return {name: label or "" for name, label in labels_by_name.items()}
