"""The record of how an input was interpreted, which every report includes."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple


class InputMetadata(NamedTuple):
    """How one input was interpreted, and what was excluded from it."""

    name: str
    """The path of the input, or a descriptive name if it is an in-memory object."""
    format: Literal["matrix", "table", "snapshot"]
    truth_axis: str | None = None
    """For a matrix, the axis that holds the true labels: `rows` or `columns`."""
    label_order: str | None = None
    """For a matrix without label names, the order that was applied: `sorted` or `labels`."""
    columns: Mapping[str, str] = frozendict()
    """For a table, the name of the column that was used for each role."""
    unused_columns: tuple[str, ...] = ()
    ignored_count: int = 0
    """The number of examples excluded because the policy's `ignore` lists their true label."""
    unknown_predictions: Mapping[str, int] = frozendict()
    """Counts of the most frequent predictions that are not labels and count as abstentions."""
    is_axis_assumed: bool = False
    """Whether `truth_axis` is only the default, for a matrix that may be transposed."""
    threshold: float | Mapping[str, float] | None = None
    """The threshold that was applied to the scores: one value, or one for each label."""
    is_default_threshold: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that describes the input in a report."""
        serialized: dict[str, Any] = {
            "path": self.name,
            "form": self.format,
            "truth_axis": self.truth_axis,
            "label_order": self.label_order,
            "columns": dict(self.columns),
            "unused_columns": list(self.unused_columns),
        }
        if self.ignored_count:
            serialized["ignored"] = self.ignored_count
        if self.unknown_predictions:
            serialized["other_answers"] = dict(self.unknown_predictions)
        if self.threshold is not None:
            serialized["threshold"] = self.threshold
        return serialized
