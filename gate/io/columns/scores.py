"""The description of the columns that hold a model's scores.

`gate.io.columns.score_detection` finds these columns, and `gate.io.scores` interprets their values.
"""

from typing import Literal, NamedTuple


class ScoreColumns(NamedTuple):
    """The columns of a table that hold a model's scores."""

    kind: Literal["per_label", "positive_label", "top"]
    """Whether there is a score for each label, for the positive one, or for the predicted one."""
    name: str
    """The column's name, or a pattern such as `prob_{label}`. Empty for an unnamed array."""
    indices: tuple[int, ...]
    """The index of each label's column, or of the one column that holds all the scores."""
    labels: tuple[str, ...] = ()
    """The label in each column's name, as it is spelt there. Empty if the names contain none."""
    label_column_index: int | None = None
    """The index of a column that lists the labels of each row's scores, if there is one."""
    is_list_column: bool = False
    """Whether each cell holds all the scores of its row, as a list or a mapping."""
    unknown_label_columns: tuple[str, ...] = ()
    """The names of the columns that match the pattern `name`, but with an unknown label."""

    @property
    def all_indices(self) -> tuple[int, ...]:
        """`indices`, followed by `label_column_index` if there is one."""
        if self.label_column_index is None:
            return self.indices
        return (*self.indices, self.label_column_index)
