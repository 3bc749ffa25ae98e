"""The result of loading an input: one run's validated rows, or its counts.

A run is one training or one sampling of a model, evaluated on the whole test set. A table loads as
a `PredictionTable`, and a confusion matrix or a snapshot as an `AggregatedRun`.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

lazy import narwhals as nw

from gate.dataframe import col
from gate.dataframe.conversion import normalize_id
from gate.dataframe.operations import Frame, Table
from gate.errors import Diagnostic, GateError
from gate.io.columns.names import find_columns_by_name
from gate.io.columns.roles import SCORE_LABELS_ROLE, ColumnRoles
from gate.io.input_spec import InputSpec
from gate.io.metadata import InputMetadata
from gate.io.scores.thresholds import Threshold
from gate.metrics.counts import ModelCounts, Slice
from gate.text import format_list, normalize_text, quote_value

GROUND_TRUTH_PREFIX = "ground_truth_"
"""The prefix of a separate ground truth's columns in a joined frame."""
_GROUND_TRUTH_ROW = GROUND_TRUTH_PREFIX + col.ROW


class AggregatedRun(NamedTuple):
    """A run that has counts but no rows: a confusion matrix or a snapshot."""

    metadata: InputMetadata
    counts: Mapping[Slice | None, ModelCounts]
    """The counts of each slice. The key None stands for the whole test set."""
    fingerprint: Mapping[str, int] | None = None
    """For each true label, an order-independent digest of its ids, if a snapshot stores them."""
    group_count: int | None = None
    """The number of groups, if a snapshot stores it."""


class ScoreConfig(NamedTuple):
    """The kind of scores that a run has, and how its predictions follow from them."""

    kind: str
    """`per_label`, `positive_label` or `top`, as in `ScoreColumns.kind`."""
    scale_error: Diagnostic | None
    """Why the scores are not probabilities, or None if they are."""
    threshold: Threshold | None
    is_default_threshold: bool
    """Whether `threshold` is the default, because the user provided none."""
    positive_index: int | None
    """For two labels, the index of the one whose score is compared with the threshold."""
    is_independent: bool
    """Whether each label is decided separately, as in a multi-label task."""
    labels: Sequence[str]
    """The label of each score: the policy's labels, then any others that the input scores."""
    is_log_odds: bool = False
    """Whether the frame holds log-odds instead of probabilities."""
    determines_prediction: bool = False
    """Whether the predictions depend on the scores, so that a threshold can change them."""

    @property
    def uses_threshold(self) -> bool:
        """Whether a label is predicted by thresholding its score, rather than by the argmax."""
        return self.positive_index is not None or self.is_independent


class PredictionTable(NamedTuple):
    """One run's validated rows and their source. A separate ground truth has the same type."""

    table: Table
    """The source table, from which more columns can be read."""
    columns: ColumnRoles
    frame: Frame
    """The result of `Table.read_columns`, with labels and slice values normalized."""
    row_count: int
    ground_truth: PredictionTable | None = None
    """The separate ground truth. `frame` includes its columns, and its row number
    `ground_truth_row`."""
    ignored_count: int = 0
    """The number of examples excluded because the policy's `ignore` lists their true label."""
    unknown_predictions: Mapping[str, int] = frozendict()
    """Counts of the most frequent predictions that are not labels."""
    score_config: ScoreConfig | None = None
    """None unless the scores have been read and validated."""
    file_key: object = None
    """A key that is equal for two runs that come from the same file or object."""
    separator: str | None = None
    """The separator that was detected between the labels in a cell, if there is no policy."""
    had_threshold: bool = False
    """Whether a stored baseline's predictions differ from those its scores give by default."""
    partial_labels: PredictionTable | None = None
    """True labels for some rows of an unlabelled test set, in `col.PARTIAL_LABEL` of `frame`."""
    spec: InputSpec | None = None
    """The settings under which a model's table was read, as adapted to it. None for a truth."""

    @property
    def name(self) -> str:
        """The name of the source table, for messages."""
        return self.table.name

    @property
    def roles(self) -> set[str]:
        """The roles that `frame` has a column for, including those from the ground truth."""
        roles = self.columns.present_roles
        if score_columns := self.columns.scores:
            roles.add(col.SCORES)
            if self.score_config:
                roles.add(col.PREDICTION)
            elif score_columns.label_column_index is not None:
                roles.add(SCORE_LABELS_ROLE)
        if self.ground_truth:
            roles |= self.ground_truth.roles
        return roles

    @property
    def has_own_truth(self) -> bool:
        """Whether the source table itself holds true labels."""
        return col.TRUTH in self.columns.present_roles

    @property
    def slice_columns(self) -> dict[str, str]:
        """The name of each of the policy's slice columns that `frame` has, by role."""
        roles = self.roles
        return {role: name for role, name in self.columns.slices.items() if role in roles}

    @property
    def metadata(self) -> InputMetadata:
        """How the table was interpreted."""
        score_config = self.score_config
        return InputMetadata(
            self.name,
            "table",
            columns=self._describe_used_columns(),
            unused_columns=self.columns.unused_names,
            ignored_count=self.ignored_count,
            unknown_predictions=self.unknown_predictions,
            threshold=score_config.threshold if score_config else None,
            is_default_threshold=score_config is not None and score_config.is_default_threshold,
        )

    def _describe_used_columns(self) -> dict[str, str]:
        """Return the column name for each role, or the settings of an evaluation log's reader."""
        if self.table.log_config is not None:
            return {key: name for key, name in self.table.log_config.items() if name}
        indices = self.columns.indices
        slice_columns = self.slice_columns
        used_columns = {}
        for role in sorted(indices, key=indices.__getitem__):
            if name := self.get_column_name(role):
                key = f"slice {slice_columns[role]}" if role in slice_columns else role
                used_columns[key] = name
        for role, indicators in self.columns.indicators.items():
            if indicators.name:
                used_columns[role] = indicators.name
        if self.columns.scores and self.columns.scores.name:
            used_columns[col.SCORES] = self.columns.scores.name
        return used_columns

    def get_column_name(self, role: str) -> str:
        """Return the name of the source table's column for `role`, or "" if it has none."""
        indices = self.columns.indices
        return normalize_text(self.table.header[indices[role]]) if role in indices else ""

    def take_first_rows(self, row_count: int) -> PredictionTable:
        """Return a copy that has only the first `row_count` rows."""
        frame = self.frame.filter(nw.col(col.POSITION) < row_count)
        return self._replace(frame=frame, row_count=row_count)

    def locate_column(self, name: str) -> tuple[PredictionTable, int]:
        """Return the table that has the column `name`, which is to be shown, and its index.

        This table is searched before its ground truth.

        Raises:
            GateError: If neither has the column.
        """
        for owner in filter(None, (self, self.ground_truth)):
            header = list(map(normalize_text, owner.table.header))
            if matches := find_columns_by_name(header, name):
                return owner, matches[0]
        hint = f"the unused columns are {format_list(self.columns.unused_names) or 'none'}"
        raise GateError(f"there is no column {quote_value(name)} to show", self.name, hint)

    @property
    def row_columns(self) -> list[str]:
        """The columns of `frame` that hold row numbers: this table's, then the ground truth's."""
        return [col.ROW, _GROUND_TRUTH_ROW] if self.ground_truth else [col.ROW]

    @property
    def id_role(self) -> str:
        """The role that identifies an example in messages: the id, or else the group."""
        return col.ID if col.ID in self.roles else col.GROUP

    @property
    def id_row_column(self) -> str:
        """The column of `frame` that holds the row numbers to pass to `fetch_ids`."""
        id_role = self.id_role
        is_from_ground_truth = id_role in self.roles and id_role not in self.columns.indices
        return _GROUND_TRUTH_ROW if is_from_ground_truth else col.ROW

    def fetch_ids(self, row_numbers: Sequence[int]) -> list[str]:
        """Return a printable identifier for each of `row_numbers`, values of `id_row_column`.

        `frame` may hold only hashes, so the ids are read from the source table. Without ids, an
        example is identified by its row number, and by its group if it has one.
        """
        if self.ground_truth and self.id_row_column == _GROUND_TRUTH_ROW:
            return self.ground_truth.fetch_ids(row_numbers)
        if self.id_role not in self.roles:
            noun = "line" if self.table.has_fixed_columns else "row"
            return [f"{noun} {row_number}" for row_number in row_numbers]
        (cells,) = self.table.fetch_cells(row_numbers, [self.columns.indices[self.id_role]])
        identifiers = list(map(normalize_id, cells))
        if self.id_role == col.ID:
            return identifiers
        return [
            f"{group} (row {row_number})"
            for row_number, group in zip(row_numbers, identifiers, strict=True)
        ]


type Run = AggregatedRun | PredictionTable
type ModelRuns = Sequence[Run]
"""All the runs of one model."""


def collect_metadata(runs_by_role: Mapping[str, ModelRuns]) -> dict[str, InputMetadata]:
    """Return the metadata of the first run of each model in `runs_by_role`, by input role.

    A separate ground truth is included under the key `truth`.
    """
    metadata = {role: runs[0].metadata for role, runs in runs_by_role.items()}
    for first_run, *_ in runs_by_role.values():
        if isinstance(first_run, PredictionTable):
            ground_truth = first_run.ground_truth or first_run.partial_labels
            if ground_truth:
                metadata["truth"] = ground_truth.metadata
    return metadata
