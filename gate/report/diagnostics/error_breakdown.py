"""Break down the additional errors of each class by the other class that is involved.

An error is additional if the candidate has more examples than the baseline in its cell of the
confusion matrix. Without a baseline, every error is additional.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping

from gate.metrics.counts import ConfusionMatrix, Slice
from gate.rules.context import SliceContext

type _CountsByRow = defaultdict[str, dict[str, int]]


class ErrorBreakdown:
    """The additional errors in each slice, computed on first use. None is the whole test set."""

    def __init__(
        self, contexts: Mapping[Slice | None, SliceContext], *, has_confusion_matrix: bool
    ) -> None:
        """Store `contexts`. Every result is empty unless `has_confusion_matrix` is true."""
        self._contexts = contexts
        self._has_confusion_matrix = has_confusion_matrix
        self._false_negatives: dict[Slice | None, _CountsByRow] = {}
        self._false_positives: dict[Slice | None, _CountsByRow] = {}

    def count_false_negatives_by_prediction(
        self, data_slice: Slice | None, label: str
    ) -> dict[str, int]:
        """Count the new false negatives of `label` in `data_slice`, the largest count first.

        With paired rows, these are the examples that only the baseline predicts correctly.
        Otherwise they are the additional errors.
        """
        if data_slice not in self._false_negatives:
            comparison = self._contexts[data_slice].comparison
            if comparison and comparison.is_paired:
                errors = comparison.negative_flips
            else:
                errors = self._count_additional_errors(data_slice)
            self._false_negatives[data_slice] = self._group_by_row(errors)
        return self._false_negatives[data_slice][label]

    def count_false_positives_by_true_label(
        self, data_slice: Slice | None, label: str
    ) -> dict[str, int]:
        """Count the additional false positives of `label` in `data_slice`, the largest first."""
        if data_slice not in self._false_positives:
            errors = self._count_additional_errors(data_slice)
            transposed = {(column, row): count for (row, column), count in errors.items()}
            self._false_positives[data_slice] = self._group_by_row(transposed)
        return self._false_positives[data_slice][label]

    def _count_additional_errors(self, data_slice: Slice | None) -> ConfusionMatrix:
        context = self._contexts[data_slice]
        candidate_counts = context.counts.shared_candidate or context.counts.candidate
        baseline_matrix = context.comparison.baseline.matrix if context.comparison else {}
        increases = Counter(candidate_counts.matrix) - Counter(baseline_matrix)
        return {
            (true_label, predicted_label): count
            for (true_label, predicted_label), count in increases.items()
            if true_label != predicted_label
        }

    def _group_by_row(self, matrix: ConfusionMatrix) -> _CountsByRow:
        """Return `matrix` as {row: {column: count}}, each row by descending count, then name."""
        rows: _CountsByRow = defaultdict(dict)
        if self._has_confusion_matrix:
            for row, column in sorted(matrix, key=lambda cell: (-matrix[cell], cell)):
                rows[row][column] = matrix[row, column]
        return rows
