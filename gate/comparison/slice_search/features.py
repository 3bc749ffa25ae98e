"""Loading of the feature columns that the slice search and the clustering check examine.

A *feature column* is an input column that has no role in the check, or is a slice column. Only
one that describes the example, such as its language, can define a slice. One that a model wrote,
such as its confidence, cannot.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

lazy import narwhals as nw

from gate.comparison.model import BASELINE_PREFIX, PairedRuns
from gate.dataframe import col, operations
from gate.dataframe.number_columns import select_with_numbers
from gate.dataframe.number_formats import is_number
from gate.dataframe.operations import Frame
from gate.io.baseline.table import STORED_COLUMN_PREFIX
from gate.io.columns.cell_statistics import FRACTIONAL_PATTERN
from gate.io.columns.names import is_model_output_name, split_name_into_words
from gate.io.runs import PredictionTable
from gate.io.slice_values import is_date
from gate.policy.model import SliceSearchConfig
from gate.text import NUMBER_PATTERN, normalize_text

type FeatureKind = Literal["category", "number", "date", "text"]

MAX_FEATURE_COLUMNS = 50
"""The maximum number of feature columns that are loaded."""

_NUMERIC_PERCENT_THRESHOLD = 90
"""A column is numeric if more than this percentage of its sampled cells are numbers."""
_TEXT_DISTINCT_THRESHOLD = 20
"""A column of free text has more distinct sampled cells than this."""
_TEXT_SPACES_THRESHOLD = 2
"""The distinct cells of a column of free text contain more spaces than this on average."""
_MAX_DISTINCT_RATIO = 0.9
"""A column has repeated values if at most this proportion of its sampled cells are distinct."""
_RELATIVE_TOLERANCE = 1e-6
"""Fractions that differ by at most this are equal, as files are saved with different precision."""
_ISO_DATE_LENGTH = len("YYYY-MM-DD")


class FeatureColumn(NamedTuple):
    """One feature column, with properties that are inferred from the first rows of its file."""

    name: str
    """The column's name in the input."""
    text_column: str
    """The frame column that holds its cells as text. It is empty for free text without repeats."""
    kind: FeatureKind
    has_fractions: bool
    """Whether it holds non-integer numbers, as a measurement or a score does."""
    has_repeated_values: bool
    describes_example: bool = False
    """Whether it describes the example rather than a model. Only such columns are searched."""

    @property
    def number_column(self) -> str:
        """The frame column that holds its numeric form. A category has none."""
        return f"{self.text_column}_number"


class FeatureTable(NamedTuple):
    """The rows of a check, together with their feature columns."""

    frame: Frame
    """The paired rows, or one run's rows, with the frame columns of each of `columns`."""
    columns: Sequence[FeatureColumn]


def load_feature_table(
    rows: PairedRuns | PredictionTable, config: SliceSearchConfig
) -> FeatureTable:
    """Read the feature columns of the ground truth and the candidate, and join them to `rows`.

    At most `MAX_FEATURE_COLUMNS` are read, and none that `config` excludes. The ground truth's
    come first. Within each file, slice columns and those that `config` lists have priority.
    """
    run = rows.candidate if isinstance(rows, PairedRuns) else rows
    declared_names = {*config.columns, *run.slice_columns.values()}
    frame = rows.frame
    columns: list[FeatureColumn] = []

    for source, row_column in ((run.ground_truth, "ground_truth_row"), (run, col.ROW)):
        if source is None:
            continue
        column_indices = _get_feature_indices(source)
        skipped_names = {*config.excluded_columns, *(column.name for column in columns)}
        names = [name for name in column_indices if name not in skipped_names]
        names.sort(key=lambda name: name not in declared_names)
        names = names[: MAX_FEATURE_COLUMNS - len(columns)]
        if not names:
            continue
        source_columns = [
            _infer_feature_column(source, name, column_indices[name], feature_index)
            for feature_index, name in enumerate(names, len(columns))
        ]
        frame, text_only = _join_feature_values(
            frame, source, row_column, source_columns, prefix=""
        )
        source_columns = [
            column._replace(kind="category") if column.text_column in text_only else column
            for column in source_columns
        ]
        # The only feature of a format with fixed columns is the length of the sentence.
        is_model_independent = source is run.ground_truth or source.table.has_fixed_columns
        columns += [
            column._replace(describes_example=is_model_independent or column.name in declared_names)
            for column in source_columns
        ]

    if isinstance(rows, PairedRuns):
        undecided_columns = [column for column in columns if not column.describes_example]
        shared_columns = _find_shared_columns(rows, frame, undecided_columns)
        columns = [
            column._replace(describes_example=True) if column in shared_columns else column
            for column in columns
        ]
    return FeatureTable(frame, columns)


def _get_feature_indices(run: PredictionTable) -> dict[str, int]:
    """Return the index of each feature column in the file of `run`, by name and in file order.

    Slice columns are included, so that declaring one does not remove it from the search.
    """
    role_indices = run.columns.indices
    slice_indices = {
        name: role_indices[role] for role, name in run.slice_columns.items() if role in role_indices
    }
    unassigned_indices = {
        name.removeprefix(STORED_COLUMN_PREFIX): index
        for name, index in run.columns.unassigned_columns.items()
    }
    return dict(sorted((unassigned_indices | slice_indices).items(), key=lambda item: item[1]))


def _infer_feature_column(
    run: PredictionTable, name: str, column_index: int, feature_index: int
) -> FeatureColumn:
    """Describe the file column at `column_index`. `feature_index` makes its frame name unique."""
    cells = [cell for row in run.table.head if (cell := normalize_text(row[column_index]))]
    return FeatureColumn(
        name,
        text_column=f"feature{feature_index}",
        kind="text" if run.table.has_fixed_columns else _infer_kind(cells),
        has_fractions=any(map(FRACTIONAL_PATTERN.fullmatch, cells)),
        has_repeated_values=len(set(cells)) <= _MAX_DISTINCT_RATIO * len(cells),
    )


def _infer_kind(cells: list[str]) -> FeatureKind:
    """Return the kind of a column, given a sample of its non-empty `cells`."""
    if cells and all(map(is_date, cells)):
        return "date"
    number_count = sum(map(is_number, cells))
    if 100 * number_count > _NUMERIC_PERCENT_THRESHOLD * len(cells):
        return "number"
    distinct_cells = set(cells)
    space_count = sum(cell.count(" ") for cell in distinct_cells)
    has_long_cells = space_count > _TEXT_SPACES_THRESHOLD * len(distinct_cells)
    if has_long_cells and len(distinct_cells) > _TEXT_DISTINCT_THRESHOLD:
        return "text"
    return "category"


def _select_numeric_form(column: FeatureColumn) -> nw.Expr:
    """Return `column` as a float: a text's word count, or a date as YYYYMMDD. Null if invalid."""
    text = nw.col(column.text_column).str.strip_chars()
    if column.kind == "text":
        without_spaces = text.str.replace_all(" ", "", literal=True)
        space_count = text.str.len_chars() - without_spaces.str.len_chars()
        return (space_count + (text != "").cast(nw.UInt32)).cast(nw.Float64)
    text = text.str.slice(0, _ISO_DATE_LENGTH).str.replace_all("-", "", literal=True)
    return nw.when(text.str.contains(f"^{NUMBER_PATTERN}$")).then(text).cast(nw.Float64)


def _join_feature_values(
    frame: Frame,
    run: PredictionTable,
    row_column: str,
    columns: Sequence[FeatureColumn],
    *,
    prefix: str,
) -> tuple[Frame, set[str]]:
    """Return `frame` with the text and the numeric form of `columns`, read from the file of `run`.

    `row_column` is the column of `frame` that holds that file's row numbers. `prefix` is added to
    the new names. It is non-empty for the baseline, whose values are only needed for comparison.
    The second result has the `text_column` of each column whose number format is undetermined.
    """
    row_number = nw.col(col.ROW).alias(row_column)
    if run.table.has_fixed_columns:
        # A sentence has one tag for each word, and the task has already counted the tags.
        (sentence_column,) = columns
        tag_count = nw.col(f"{min(run.columns.indices)}_tags").cast(nw.Float64)
        lengths = {
            sentence_column.text_column: nw.lit(""),
            sentence_column.number_column: tag_count,
        }
        return operations.join_left(
            frame, run.frame.select(row_number, **lengths), row_column
        ), set()

    expressions = {row_column: row_number}
    number_roles = {}
    for column in columns:
        # Free text is retained only if it repeats, since rows may then be grouped by it.
        retains_text = (
            column.kind == "category"
            or column.has_repeated_values
            or (not prefix and column.kind != "text")
        )
        text = nw.col(column.text_column).str.strip_chars() if retains_text else nw.lit("")
        expressions[prefix + column.text_column] = text
        if column.kind == "number":
            number_roles[prefix + column.number_column] = column.text_column
        elif column.kind != "category":
            expressions[prefix + column.number_column] = _select_numeric_form(column)

    column_indices = _get_feature_indices(run)
    values, text_only = select_with_numbers(
        run.table,
        {column.text_column: column_indices[column.name] for column in columns},
        expressions,
        number_roles,
    )
    return operations.materialize(operations.join_left(frame, values, row_column)), text_only


def _find_shared_columns(
    paired: PairedRuns, frame: Frame, columns: list[FeatureColumn]
) -> list[FeatureColumn]:
    """Return those of the candidate's `columns` that are the same for both models."""
    if paired.is_single_file:
        # The file also holds each model's other outputs, and there is no second file to compare.
        model_names = [
            run.get_column_name(col.PREDICTION) for run in (paired.baseline, paired.candidate)
        ]
        return [column for column in columns if not _is_likely_model_output(column, model_names)]

    baseline_indices = _get_feature_indices(paired.baseline)
    columns = [column for column in columns if column.name in baseline_indices]
    if not columns:
        return []
    frame, _ = _join_feature_values(
        frame, paired.baseline, col.BASELINE_ROW, columns, prefix=BASELINE_PREFIX
    )
    has_differences = {
        column.text_column: _build_difference_predicate(column).any() for column in columns
    }
    (results,) = operations.collect_rows(frame.select(**has_differences))
    return [column for column, differs in zip(columns, results, strict=True) if not differs]


def _build_difference_predicate(column: FeatureColumn) -> nw.Expr:
    """Return a predicate for the rows on which `column` differs between the two models' files."""
    name = column.text_column if column.kind == "category" else column.number_column
    candidate_value = nw.col(name)
    baseline_value = nw.col(col.get_baseline_name(name))
    if column.has_fractions and column.kind == "number":
        tolerance = _RELATIVE_TOLERANCE * candidate_value.abs()
        differs = (candidate_value - baseline_value).abs() > tolerance
    else:
        differs = candidate_value != baseline_value
    return differs.fill_null(candidate_value.is_null() != baseline_value.is_null())


def _is_likely_model_output(column: FeatureColumn, model_names: Sequence[str]) -> bool:
    """Return whether `column` is named after a model or an output, or holds unique fractions."""
    name_words = set(split_name_into_words(column.name))
    is_named_after_model = any(
        name and name_words.issuperset(split_name_into_words(name)) for name in model_names
    )
    if is_named_after_model or is_model_output_name(column.name):
        return True
    return column.has_fractions and not column.has_repeated_values
