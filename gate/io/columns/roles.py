"""The result of assigning roles, such as `id` or `truth`, to the columns of a table."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from gate.io.columns.indicators import IndicatorColumns
from gate.io.columns.scores import ScoreColumns
lazy from gate.io.columns.cell_statistics import is_pandas_index_name

SCORE_LABELS_ROLE = "order"
"""The role, and the frame column, of `ScoreColumns.label_column_index`."""


class ColumnRoles(NamedTuple):
    """The role of each column of a table."""

    indices: Mapping[str, int]
    """The column index for each role that one column holds, including slice roles (`slice0`)."""
    other_columns: Mapping[int, str] = frozendict()
    """The names of the columns that are not read and are not another model's, by index."""
    slices: Mapping[str, str] = frozendict()
    """The name of each of the policy's slice columns by role, even if the table lacks it."""
    has_no_id: bool = False
    """Whether the user has declared that there is no id, or the file format cannot have one."""
    scores: ScoreColumns | None = None
    """The score columns, if they are to be read."""
    available_scores: ScoreColumns | None = None
    """The score columns that the table has, whether or not they are read."""
    indicators: Mapping[str, IndicatorColumns] = frozendict()
    """The columns for each role whose label sets are encoded as a 0 or a 1 for each label."""

    @property
    def present_roles(self) -> set[str]:
        """A new set of the roles in `indices` and `indicators`."""
        return {*self.indices, *self.indicators}

    @property
    def unused_names(self) -> tuple[str, ...]:
        """The names in `other_columns`, except that of a pandas index."""
        return tuple(name for name in self.other_columns.values() if not is_pandas_index_name(name))

    @property
    def unassigned_columns(self) -> dict[str, int]:
        """The index of each unused column by name, except for scores and duplicate names."""
        score_indices = set(self.available_scores.all_indices if self.available_scores else ())
        name_counts = Counter(self.unused_names)
        return {
            name: index
            for index, name in self.other_columns.items()
            if name_counts[name] == 1 and index not in score_indices
        }
