"""Open an input: detect its format and, for a table, assign roles to its columns.

The settings that apply depend on the table. A baseline stored by `gate accept` and the log of an
evaluation have their own column names, whatever the policy declares for the candidate.
"""

import os
from typing import Any, NamedTuple

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.operations import Table
from gate.errors import GateError
from gate.io.baseline.snapshot_file import RawSnapshot
from gate.io.columns.names import (
    MAX_COLUMNS_SHOWN,
    find_columns_by_name,
    normalize_column_name,
    rank_name_for_role,
)
from gate.io.columns.roles import ColumnRoles
from gate.io.formats.detection import load_input
from gate.io.formats.python_values import RawInput
from gate.io.input_spec import InputSpec, Runs
from gate.io.sources import FileRegistry
from gate.policy.model import COLUMN_ROLES, InputConfig
from gate.tasks.labels import MAX_UNKNOWN_VALUES, describe_wrong_column
from gate.text import NUMBER_PATTERN, format_list
lazy from gate.io.baseline.table import adapt_config_to_stored_table, split_stored_runs
lazy from gate.io.columns.inference import assign_column_roles
lazy from gate.io.unlabelled import find_partial_label_columns

_SCORE_ROUNDING_TOLERANCE = 0.005
"""How far a score may lie below its lower bound because it was rounded."""
_MIN_CLASS_COUNT = 2
_PIPELINE_COLUMNS = ("label", "score")
"""The keys of a Hugging Face pipeline's output: the predicted label and its score."""


class OpenedInput(NamedTuple):
    """One run whose format is known, but whose cells have not been validated."""

    spec: InputSpec
    """The run's spec, with `config` adapted to what the input turned out to be."""
    raw_input: RawInput
    columns: ColumnRoles | None = None
    """None unless `raw_input` is a table."""


def open_input(spec: InputSpec, files: FileRegistry) -> list[OpenedInput]:
    """Open each run of `spec`, reading paths through `files`.

    One file yields several runs if it is a baseline in which `gate accept` stored several.

    Raises:
        GateError: If an input cannot be read, or its columns cannot be assigned their roles.
    """
    opened_runs = []
    for run_number, run_spec in enumerate(spec.runs, 1):
        name = f"{spec.role} run {run_number}" if isinstance(spec.data, Runs) else spec.role
        opened_runs += _open_file_or_object(name, run_spec, files)
    return opened_runs


def _open_file_or_object(name: str, spec: InputSpec, files: FileRegistry) -> list[OpenedInput]:
    """Open the runs in `spec.data`. Messages call it `name` if it is not a path."""
    is_path = isinstance(spec.data, str | os.PathLike)
    data = files.open_path(os.fspath(spec.data)) if is_path else spec.data
    raw_input = load_input(name, data, spec)
    if isinstance(raw_input, Table):
        spec = spec._replace(config=_resolve_table_config(spec, raw_input))
        return [_open_table(spec, table) for table in split_stored_runs(raw_input)]
    if spec.is_unlabelled:
        raise GateError(
            "without labels, each row's answers are compared, and this holds only counts",
            str(spec.data) if is_path else name,
            "give a row for each example",
        )
    if isinstance(raw_input, RawSnapshot):
        return [OpenedInput(spec, run) for run in (raw_input, *raw_input.additional_runs)]
    return [OpenedInput(spec, raw_input)]


def _resolve_table_config(spec: InputSpec, table: Table) -> InputConfig:
    """Return `spec.config`, adapted to the kind of table that `table` is."""
    config = InputConfig(task=spec.config.task) if table.has_fixed_columns else spec.config
    if table.log_config is not None:
        # The reader of an evaluation log has already named each column after its role.
        config = InputConfig(task=config.task, pass_mark=config.pass_mark, count="")
    if spec.task.column_names:
        config = _resolve_task_columns(spec, table, config)

    is_output_declared = config.prediction is not None or config.score or config.scores
    needs_only_prediction = spec.required_roles == (col.PREDICTION,)
    if needs_only_prediction and not is_output_declared and _is_pipeline_output(spec, table):
        config = config._replace(prediction="label")

    if spec.is_unlabelled and spec.role == "truth":
        # This table supplies only the true labels of some rows, so no other setting applies.
        label_columns = find_partial_label_columns(table, config)
        return InputConfig(task=config.task, separator=config.separator, **label_columns)
    can_be_stored_baseline = spec.role != "candidate" and not spec.prediction_column
    if not can_be_stored_baseline:
        return config
    return adapt_config_to_stored_table(
        table, config, spec.slice_config.columns, has_truth=not spec.is_unlabelled
    )


def _is_pipeline_output(spec: InputSpec, table: Table) -> bool:
    """Return whether `table` is a Hugging Face pipeline's output, whose `label` is the prediction.

    In any other table, `label` is the truth. In a pipeline's output no other column resembles a
    prediction, and `score` is the top probability, which is at least 1 / (number of classes).
    """
    if not set(_PIPELINE_COLUMNS) <= set(table.header) or _has_other_label_column(table):
        return False
    indices = {name: table.header.index(name) for name in _PIPELINE_COLUMNS}
    frame = table.transform_columns(indices, lambda text_frame: text_frame)
    is_number = nw.col("score").str.contains(f"^{NUMBER_PATTERN}$")
    score = nw.when(is_number).then("score").cast(nw.Float64)
    ((distinct_label_count, min_score),) = operations.collect_rows(
        frame.select(nw.col("label").n_unique(), score.min())
    )
    if min_score is None:
        return True
    vocabulary = spec.vocabulary or spec.known_vocabulary
    class_count = max(distinct_label_count, len(vocabulary.labels), _MIN_CLASS_COUNT)
    return bool(min_score >= 1 / class_count - _SCORE_ROUNDING_TOLERANCE)


def _has_other_label_column(table: Table) -> bool:
    """Return whether another column has only values of `label`, or a prediction's name."""
    values = {name: {row[index] for row in table.head} for index, name in enumerate(table.header)}
    for name in values.keys() - _PIPELINE_COLUMNS:
        holds_labels = values[name] <= values["label"] and rank_name_for_role(name, col.ID) is None
        if holds_labels or rank_name_for_role(name, col.PREDICTION) is not None:
            return True
    return False


def _resolve_task_columns(spec: InputSpec, table: Table, config: InputConfig) -> InputConfig:
    """Return `config` with the truth and prediction set from the task's own column names.

    In the graded task, the capability column is the truth and the grade column is the prediction.
    """
    if table.log_config is not None or _has_stored_grades(spec, table):
        # These tables put the repeats of one item in one group.
        group = "group" if "group" in table.header else config.group
        return config._replace(truth="truth", prediction="prediction", group=group)
    names_by_role: dict[str, Any] = {}
    for role, (config_key, *synonyms) in spec.task.column_names.items():
        if role not in spec.required_roles or getattr(config, role):
            continue
        declared_name = getattr(config, config_key)
        names_by_role[role] = declared_name or _find_task_column(table, config_key, synonyms)
    return config._replace(**names_by_role)


def _find_task_column(table: Table, config_key: str, synonyms: list[str]) -> str:
    """Return the only column named `config_key` or one of its `synonyms`, or raise GateError."""
    accepted_names = {normalize_column_name(name) for name in (config_key, *synonyms)}
    matches = [name for name in table.header if normalize_column_name(name) in accepted_names]
    if len(matches) != 1:
        raise GateError(
            f"cannot tell which column holds the {config_key}",
            table.name,
            f"the columns are {format_list(table.header, max_items=MAX_COLUMNS_SHOWN)}; name it"
            f" with --{config_key}-column or `input.{config_key}`",
        )
    return matches[0]


def _has_stored_grades(spec: InputSpec, table: Table) -> bool:
    """Return whether `table` has the form in which `gate accept` stores a graded baseline."""
    names = [name for name in table.header if name != "id"]
    leading_names, other_names = names[:2], names[2:]
    if leading_names != ["truth", "prediction"]:
        return False
    declared_grade = spec.config.grade
    grade_names = [declared_grade] if declared_grade else spec.task.column_names[col.PREDICTION]
    if any(find_columns_by_name(other_names, name) for name in grade_names):
        return False
    prediction_index = table.header.index("prediction")
    return all(row[prediction_index] in ("pass", "fail") for row in table.head)


def _open_table(spec: InputSpec, table: Table) -> OpenedInput:
    """Add the nested fields that `spec` declares to `table`, and assign the column roles."""
    config = spec.config
    declared_names = [
        *map(spec.get_declared_column, COLUMN_ROLES),
        config.scores,
        config.score,
        config.top_score,
        *spec.slice_config.columns,
    ]
    for name in filter(None, declared_names):
        table = table.add_nested_field(name)
    columns = assign_column_roles(table, spec)
    _reject_free_text(spec, table, columns)
    return OpenedInput(spec, table, columns)


def _reject_free_text(spec: InputSpec, table: Table, columns: ColumnRoles) -> None:
    """Raise GateError if the first rows of a label column hold many unknown values.

    This rejects a column of free text before the whole table is read.
    """
    vocabulary = spec.vocabulary
    if vocabulary is None or vocabulary.allows_unknown_predictions or vocabulary.ignore:
        return
    for role in columns.indices.keys() & spec.required_roles:
        index = columns.indices[role]
        values = {value for row in table.head for value in spec.task.extract_labels(row[index])}
        unknown_values = [value for value in values if not spec.is_label(value)]
        if len(unknown_values) > MAX_UNKNOWN_VALUES:
            raise GateError(*describe_wrong_column(unknown_values, role, vocabulary, table.name))
