"""Infer from a model's data how to read it, for `gate init`.

A check does not guess: if an input is ambiguous, it raises `AmbiguousInputError`. `gate init` takes
the most likely interpretation once and writes it into the policy, where the user can review it.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gate.authoring.slice_inference import infer_slice_config
from gate.comparison.run_pairs import align_to_first_run
from gate.dataframe.conversion import parse_number
from gate.dataframe.operations import Table
from gate.errors import AmbiguousInputError
from gate.io.baseline.table import STORED_PREFIX
from gate.io.columns.cell_statistics import are_rows_unique, is_key_candidate
from gate.io.columns.names import is_model_output_name, rank_name_for_role
from gate.io.input_spec import InputSpec
from gate.io.loader import ProgressCallback, load_runs
from gate.io.runs import ModelRuns, PredictionTable
from gate.io.scores.label_order import (
    can_infer_label_order,
    count_argmax_by_truth,
    count_argmax_matches,
)
from gate.io.slice_values import is_date
from gate.io.sources import FileRegistry
from gate.policy.model import COLUMN_ROLES, InputConfig, Policy
from gate.tasks.base import Task
from gate.tasks.registry import DEFAULT_TASK, GRADED, get_task
from gate.tasks.vocabulary import Vocabulary
from gate.text import normalize_text

_INPUT_KEYS_BY_SCORE_KIND = {"per_label": "scores", "positive_label": "score", "top": "top_score"}
"""For each `ScoreColumns.kind`, the key under `input` that names such columns."""

_MAX_ID_LENGTH = 200
"""The length of the longest value that a column may have and still be inferred to be the id."""

_MIN_ERROR_RATIO = 2
"""An inferred order of scores is used only if the sorted order has over this many times its errors.

A weak model confuses a few classes, whereas a wrong order multiplies the number of errors.
"""


class InferredInput(NamedTuple):
    """The result of `infer_input`."""

    policy: Policy
    """A draft that has the labels, the input settings and the slice columns, but no limits."""
    runs: ModelRuns
    model_output_columns: Sequence[str]
    """The columns that are not used for slices, because the model appears to write them."""


def infer_input(
    input_spec: InputSpec, files: FileRegistry, progress: ProgressCallback
) -> InferredInput:
    """Load the runs of one model, and infer the settings with which a check can read them.

    Args:
        input_spec: The model's data. The settings that it already has are kept.
        files: The registry through which the files are opened.
        progress: A function that is called with a description of each loading step.

    Raises:
        GateError: If the data is invalid, or is ambiguous and has no likely interpretation.
    """
    runs, vocabulary, config = _load_resolving_ambiguities(input_spec, files, progress)

    tables = _select_tables(runs)
    if tables and not config.matrix_order:
        label_order = _infer_score_label_order(tables[0], vocabulary)
        if label_order:
            is_sorted = label_order == list(vocabulary.labels)
            config = config._replace(matrix_order="sorted" if is_sorted else "labels")
            vocabulary = vocabulary.replace_labels(label_order)

    config = _add_detected_settings(config, runs)
    slice_config, model_output_columns = infer_slice_config(runs)
    draft = Policy(
        "",
        vocabulary,
        slice_config=slice_config,
        input_config=config,
        is_unlabelled=input_spec.is_unlabelled,
    )

    # The runs were loaded before the order of the scores and the slice columns were known.
    has_several_sliced_runs = bool(slice_config.declared_columns) and len(runs) > 1
    if config.matrix_order == "labels" or has_several_sliced_runs:
        draft_spec = input_spec._replace(policy=draft, config=config)
        runs = load_runs([draft_spec], files, progress).runs_by_role[input_spec.role]
    return InferredInput(draft, runs, model_output_columns)


def _load_resolving_ambiguities(
    input_spec: InputSpec, files: FileRegistry, progress: ProgressCallback
) -> tuple[ModelRuns, Vocabulary, InputConfig]:
    """Load `input_spec` as a check would, and return its runs, its vocabulary and the settings.

    The input is loaded again each time that a setting is inferred, or is suggested by an
    `AmbiguousInputError`. Each retry sets a field that was None, so the loop terminates.
    """
    config = input_spec.config
    while True:
        settings: Mapping[str, Any]
        try:
            trial_spec = input_spec._replace(config=config, reads_optional_scores=True)
            inputs = load_runs([trial_spec], files, progress)
            runs = inputs.runs_by_role[input_spec.role]
            settings = _infer_key_settings(runs, config)
            if not settings:
                # Only its errors are needed: aligning the runs can reveal another ambiguity.
                policy = Policy(
                    "",
                    inputs.vocabulary,
                    input_config=config,
                    is_unlabelled=input_spec.is_unlabelled,
                )
                align_to_first_run(runs, policy)
                return runs, inputs.vocabulary, config
        except AmbiguousInputError as error:
            settings = error.suggested_config
            if not settings or any(getattr(config, key) is not None for key in settings):
                raise
        config = config._replace(**settings)


def _infer_key_settings(runs: ModelRuns, config: InputConfig) -> dict[str, Any]:
    """Return an `id` or else a `group` column that `config` lacks, or {} if `runs` have neither."""
    if config.id is None and (id_column := _find_id_column(runs)):
        return {"id": id_column}
    may_infer_group = config.group is None and config.task == GRADED.name
    if may_infer_group and (group_column := _find_repeated_id_column(runs)):
        return {"group": group_column}
    return {}


def _select_tables(runs: ModelRuns) -> list[PredictionTable]:
    """Return those of `runs` that have rows, unlike a matrix or a snapshot."""
    return [run for run in runs if isinstance(run, PredictionTable)]


def _list_input_tables(runs: ModelRuns) -> list[PredictionTable]:
    """Return the tables among `runs`, followed by their shared ground-truth table, if any."""
    tables = _select_tables(runs)
    if tables and tables[0].ground_truth is not None:
        return [*tables, tables[0].ground_truth]
    return tables


def _find_id_column(runs: ModelRuns) -> str | None:
    """Return the first unassigned column that identifies the rows of every table of `runs`.

    A column of file names is an example. The result is None if there is no such column, or if any
    table already has an id, a group or a count column.
    """
    tables = _list_input_tables(runs)
    if not tables or any({"id", "group", "count"} & table.roles for table in tables):
        return None
    indices_by_table = [table.columns.unassigned_columns for table in tables]
    for name in indices_by_table[0]:
        if not is_model_output_name(name) and all(
            _is_id_column(predictions.table, indices.get(name))
            for predictions, indices in zip(tables, indices_by_table, strict=True)
        ):
            return name
    return None


def _is_id_column(table: Table, column_index: int | None) -> bool:
    """Return whether `table` has a unique column at `column_index`, with id-like first cells."""
    if column_index is None or not is_key_candidate(table, column_index):
        return False
    if not all(_is_id_like(normalize_text(row[column_index])) for row in table.head):
        return False
    return are_rows_unique(table, [column_index])


def _is_id_like(cell: str) -> bool:
    """Return whether `cell` is one short word, and is not a number, a date, a list or an object."""
    if len(cell.split()) != 1 or len(cell) > _MAX_ID_LENGTH:
        return False
    return parse_number(cell) is None and not is_date(cell) and not cell.startswith(("[", "{"))


def _find_repeated_id_column(runs: ModelRuns) -> str | None:
    """Return the only unassigned column of `runs` that is named like an id, or None.

    If an evaluation repeats each item, a column such as `question_id` is not unique, and so was not
    assigned as the id. It identifies the group instead.
    """
    tables = _list_input_tables(runs)
    if not tables or {"id", "group"} & tables[0].roles:
        return None
    names = [
        name
        for name in tables[0].columns.unassigned_columns
        if rank_name_for_role(name, "id") is not None
    ]
    return names[0] if len(names) == 1 else None


def _infer_score_label_order(run: PredictionTable, vocabulary: Vocabulary) -> list[str] | None:
    """Return the label of each score of `run`, if it has a score per class and no names for them.

    The (true label, index of the highest score) pairs are matched greedily, most frequent first.
    That order is returned only if it clearly fits better than the order of `vocabulary`, which is
    returned otherwise. The result is None if there is no order to infer.
    """
    if not run.score_config or not can_infer_label_order(run, run.score_config):
        return None
    default_order = list(vocabulary.labels)
    argmax_counts = Counter(count_argmax_by_truth(run.frame))

    labels_by_index: dict[int, str] = {}
    unmatched_labels = dict.fromkeys(default_order)
    for (label, score_index), _ in argmax_counts.most_common():
        if score_index not in labels_by_index and label in unmatched_labels:
            labels_by_index[score_index] = label
            del unmatched_labels[label]
    remaining_labels = iter(unmatched_labels)
    inferred_order = [
        labels_by_index.get(score_index) or next(remaining_labels)
        for score_index in range(len(default_order))
    ]

    row_count = argmax_counts.total()
    inferred_error_count = row_count - count_argmax_matches(inferred_order, argmax_counts)
    default_error_count = row_count - count_argmax_matches(default_order, argmax_counts)
    if _MIN_ERROR_RATIO * inferred_error_count < default_error_count:
        return inferred_order
    return default_order


def _add_detected_settings(config: InputConfig, runs: ModelRuns) -> InputConfig:
    """Return `config` with its unset fields filled in from how `runs` were read.

    A setting is filled in only if it has the same value in every table that has it.
    """
    tables = _list_input_tables(runs)
    values_by_key: dict[str, set[str | None]] = {}
    for table in tables:
        for key, value in _iter_detected_settings(table, get_task(config.task)):
            values_by_key.setdefault(key, set()).add(value)
    # A prediction table that lacks the configured id column is rejected, so all of them must have
    # it. The ground-truth table is exempt.
    values_by_key["id"] = {run.get_column_name("id") or None for run in _select_tables(runs)}

    settings: dict[str, Any] = {
        key: values.pop() for key, values in values_by_key.items() if len(values) == 1
    }
    # The reader of an evaluation log builds the ids itself.
    if any(table.table.log_config is not None for table in tables):
        settings.pop("id", None)
    if any(run.metadata.is_axis_assumed for run in runs):
        settings["truth_axis"] = "rows"
    settings["task"] = DEFAULT_TASK.name
    return config._replace(
        **{key: value for key, value in settings.items() if getattr(config, key) is None}
    )


def _iter_detected_settings(run: PredictionTable, task: Task) -> Iterator[tuple[str, str | None]]:
    """Yield (field of `InputConfig`, value) for each setting with which `run` was read.

    The value is None if there is no name to write: the column has none, or the indicator columns
    are named by their labels alone.
    """
    table = run.table
    if table.log_config is not None:
        yield from table.log_config.items()
        return
    if table.has_fixed_columns:  # The file format determines the columns.
        return

    for role in COLUMN_ROLES:
        if role in run.columns.indices:
            # A task may have its own key for a role, as `graded` has `grade`.
            key = task.column_names.get(role, [role])[0]
            yield key, run.get_column_name(role) or None
    for role, indicators in run.columns.indicators.items():
        yield role, None if indicators.name in ("", "{label}") else indicators.name

    scores = run.columns.scores
    score_config = run.score_config
    # The score columns of a stored baseline have reserved names, which a candidate does not use.
    if scores and score_config and not scores.name.startswith(STORED_PREFIX):
        yield _INPUT_KEYS_BY_SCORE_KIND[scores.kind], scores.name or None
        if score_config.positive_index is not None:
            yield "positive", score_config.labels[score_config.positive_index]
    if run.separator:
        yield "separator", run.separator
