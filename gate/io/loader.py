"""Load inputs as runs: open and validate each one, join its ground truth, and apply its scores.

The inputs of a check are loaded together, because they must share one vocabulary, one spelling of
each slice value and one representation of ids. A run is one training or one sampling of a model,
evaluated on the whole test set.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast
lazy from concurrent.futures import ThreadPoolExecutor

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.operations import Frame, Table
from gate.errors import GateError
from gate.io.baseline.snapshot_file import RawSnapshot
from gate.io.groups_and_weights import require_groups_and_weights
from gate.io.input_spec import InputSpec, Runs
from gate.io.name_inference import build_slice_value_mappings, infer_shared_vocabulary
from gate.io.opening import OpenedInput, open_input
from gate.io.optional_scores import apply_optional_scores, select_available_scores
from gate.io.runs import ModelRuns, PredictionTable, Run
from gate.io.sources import FileRegistry
from gate.io.validation import (
    ParsedInput,
    drop_ignored_rows,
    parse_table,
    validate_ids,
    validate_input,
)
from gate.source import reject_merge_conflict
from gate.tasks.vocabulary import Vocabulary
lazy from gate.io.baseline.table import detect_stored_scores
lazy from gate.io.columns.indicator_values import (
    require_indicator_columns,
    require_unambiguous_order,
)
lazy from gate.io.ground_truth import join_ground_truth, validate_ground_truth
lazy from gate.io.scores.decisions import apply_scores
lazy from gate.io.unlabelled import reject_unknown_predictions, set_predictions_as_truth

type ProgressCallback = Callable[[str], None]
"""A function that receives a description of each step when the step starts."""

_THREAD_COUNT = 2


class LoadedInputs(NamedTuple):
    """The runs of all the inputs, and the vocabulary that they share."""

    runs_by_role: dict[str, ModelRuns]
    """The runs of each input, by `InputSpec.role`."""
    vocabulary: Vocabulary
    """The policy's vocabulary, or the inferred one if there is no policy."""


def ignore_progress(step: str) -> None:
    """Discard `step`. This is the default `ProgressCallback`."""


def load_runs(
    specs: Sequence[InputSpec],
    files: FileRegistry,
    report_progress: ProgressCallback = ignore_progress,
) -> LoadedInputs:
    """Load and validate the inputs of one check.

    Args:
        specs: The models' inputs, which share a policy and a task. If there is a baseline, it comes
            first and the candidate second.
        files: The registry through which paths are opened.
        report_progress: Called at the start of each step.

    Raises:
        GateError: If an input cannot be read or is invalid.
    """
    try:
        return _load_inputs(specs, files, report_progress)
    except GateError:
        # Merge conflict markers cause arbitrary parse errors, so report the conflict instead.
        for source in files.sources:
            reject_merge_conflict(source)
        raise


def _load_inputs(
    specs: Sequence[InputSpec], files: FileRegistry, report_progress: ProgressCallback
) -> LoadedInputs:
    report_progress("opening the inputs")
    models = _open_models(specs, files)
    ground_truths = _open_ground_truths(specs, files)
    for ground_truth in ground_truths.values():
        validate_ground_truth(ground_truth, models)
    inputs = [*models, *ground_truths.values()]
    _require_single_backend(inputs)

    has_fingerprint = any(
        isinstance(model.raw_input, RawSnapshot) and model.raw_input.fingerprint for model in models
    )
    hash_ids = not (has_fingerprint or specs[0].keeps_raw_ids)
    runs, vocabulary = _parse_and_validate(inputs, report_progress, hash_ids=hash_ids)

    model_runs = runs[: len(models)]
    truth_tables = dict(zip(ground_truths, runs[len(models) :], strict=True))
    runs_by_role: dict[str, list[Run]] = {spec.role: [] for spec in specs}
    for model, run in zip(models, model_runs, strict=True):
        truth_table = None
        if truth_spec := model.spec.ground_truth_spec:
            truth_table = cast(PredictionTable, truth_tables[truth_spec.file_key])
        run = _finalize_run(model.spec, run, truth_table, vocabulary)
        require_groups_and_weights(run, specs[0].config)
        runs_by_role[model.spec.role].append(run)
    return LoadedInputs(apply_optional_scores(runs_by_role, vocabulary), vocabulary)


def _open_models(specs: Sequence[InputSpec], files: FileRegistry) -> list[OpenedInput]:
    """Open every run of every input in `specs`, in order."""
    runs_by_model = [open_input(spec, files) for spec in specs]
    if specs[0].role == "baseline":
        baseline_runs, candidate_runs, *_ = runs_by_model
        if _needs_baseline_scores(baseline_runs[0], candidate_runs[0]):
            runs_by_model[0] = [
                run._replace(columns=run.columns and select_available_scores(run.columns))
                for run in baseline_runs
            ]
    return [run for runs in runs_by_model for run in runs]


def _needs_baseline_scores(baseline: OpenedInput, candidate: OpenedInput) -> bool:
    """Return whether the baseline's stored scores are needed to detect a missing threshold.

    If the candidate's predictions come from its scores and it has no threshold, only those stored
    scores can show that the baseline's predictions came from one.
    """
    table = baseline.raw_input
    has_stored_scores = isinstance(table, Table) and detect_stored_scores(table.header)
    if not has_stored_scores or candidate.columns is None:
        return False
    spec = candidate.spec
    if col.PREDICTION in candidate.columns.present_roles or spec.threshold is not None:
        return False
    is_binary = spec.vocabulary is not None and len(spec.vocabulary.labels) == 2
    return is_binary or spec.task.score_semantics == "independent"


def _open_ground_truths(
    specs: Sequence[InputSpec], files: FileRegistry
) -> dict[object, OpenedInput]:
    """Open each distinct ground truth of `specs`, and return them by `InputSpec.file_key`."""
    truth_specs = {
        truth_spec.file_key: truth_spec for spec in specs if (truth_spec := spec.ground_truth_spec)
    }
    if any(isinstance(spec.data, Runs) for spec in truth_specs.values()):
        raise GateError("all runs share one test set, and so one set of gold labels", "--truth")
    return {file_key: open_input(spec, files)[0] for file_key, spec in truth_specs.items()}


def _require_single_backend(inputs: Sequence[OpenedInput]) -> None:
    """Raise GateError if `inputs` include both Polars tables and Spark tables."""
    tables = [opened.raw_input for opened in inputs if isinstance(opened.raw_input, Table)]
    local_names = [table.name for table in tables if table.backend == "polars"]
    if 0 < len(local_names) < len(tables):
        raise GateError(
            "a local table cannot be joined with a Spark DataFrame",
            local_names[0],
            "load it with spark.read too, or give its snapshot from `gate score`",
        )


def _parse_and_validate(
    inputs: Sequence[OpenedInput], report_progress: ProgressCallback, *, hash_ids: bool
) -> tuple[list[Run], Vocabulary]:
    """Return a run for each of `inputs`, and their shared vocabulary.

    If `hash_ids` is set, the runs hold hashes of their ids, unless two ids of a table collide.
    """
    first_spec = inputs[0].spec
    preloaded_frames = _read_shared_files(inputs, hash_ids=hash_ids)

    def parse_input(input_index: int) -> ParsedInput:
        spec, raw_input, columns = inputs[input_index]
        if not isinstance(raw_input, Table):
            return raw_input
        assert columns is not None
        report_progress(f"reading {raw_input.name}")
        frame = preloaded_frames.get(input_index)
        return parse_table(raw_input, columns, spec, frame, hash_ids=hash_ids)

    # Much of the work on label sets and spans uses one core and releases the GIL.
    map_inputs: Callable[..., Iterable[Any]]
    map_inputs = map if first_spec.task.has_confusion_matrix else _map_in_threads
    parsed_inputs = list(map_inputs(parse_input, range(len(inputs))))

    report_progress("validating")
    vocabulary = first_spec.vocabulary or infer_shared_vocabulary(parsed_inputs, first_spec)
    slice_mappings = build_slice_value_mappings(parsed_inputs, first_spec.slice_config)
    validate = partial(validate_input, vocabulary=vocabulary, slice_mappings=slice_mappings)
    runs = list(map_inputs(validate, parsed_inputs, [opened.spec for opened in inputs]))
    if not validate_ids(parsed_inputs, runs, vocabulary, first_spec.task):
        runs = list(map(_replace_hashes_with_ids, runs))
        validate_ids(parsed_inputs, runs, vocabulary, first_spec.task)
    return runs, vocabulary


def _replace_hashes_with_ids(run: Run) -> Run:
    """Return `run` with the text of its ids, if it has any. Only the id column is read."""
    if not isinstance(run, PredictionTable) or col.ID not in run.roles:
        return run
    ids = run.table.read_columns({col.ID: run.columns.indices[col.ID]}, hash_ids=False)
    frame = operations.join_left(run.frame.drop(col.ID), ids.select(col.ROW, col.ID), col.ROW)
    return run._replace(frame=frame)


def _map_in_threads[T](function: Callable[..., T], *iterables: Iterable[Any]) -> list[T]:
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        return list(pool.map(function, *iterables))


def _read_shared_files(inputs: Sequence[OpenedInput], *, hash_ids: bool) -> dict[int, Frame]:
    """Read in one scan the models that share a file and differ only in their prediction column.

    Return the frame of each such model, by its index in `inputs`.
    """
    frames = {}
    for prediction_indices in _group_by_shared_columns(inputs):
        _, table, columns = inputs[min(prediction_indices)]
        assert isinstance(table, Table)
        assert columns is not None
        shared_columns = {
            role: index for role, index in columns.indices.items() if role != col.PREDICTION
        }
        prediction_columns = {
            f"model{input_index}": column_index
            for input_index, column_index in prediction_indices.items()
        }
        frame = table.read_columns(shared_columns | prediction_columns, hash_ids=hash_ids)
        for input_index, name in zip(prediction_indices, prediction_columns, strict=True):
            model_frame = frame.with_columns(prediction=nw.col(name))
            frames[input_index] = model_frame.drop(*prediction_columns)
    return frames


def _group_by_shared_columns(inputs: Sequence[OpenedInput]) -> list[dict[int, int]]:
    """Return the groups of two or more `inputs` that differ only in their prediction column.

    Each group maps an index in `inputs` to the index of that input's prediction column.
    """
    groups: defaultdict[object, dict[int, int]] = defaultdict(dict)
    for input_index, (spec, table, columns) in enumerate(inputs):
        if not isinstance(table, Table) or columns is None:
            continue
        if table.nested_fields or columns.scores or columns.indicators:
            continue
        shared_columns = dict(columns.indices)
        prediction_index = shared_columns.pop(col.PREDICTION, None)
        if prediction_index is not None:
            group_key = (spec.file_key, *sorted(shared_columns.items()))
            groups[group_key][input_index] = prediction_index
    return [group for group in groups.values() if len(group) > 1]


def _finalize_run(
    spec: InputSpec, run: Run, ground_truth: PredictionTable | None, vocabulary: Vocabulary
) -> Run:
    """Return `run` with its true labels and its final predictions."""
    if ground_truth and not spec.is_unlabelled:
        run = join_ground_truth(spec, run, ground_truth)
    if not isinstance(run, PredictionTable):
        return run
    run = drop_ignored_rows(run._replace(spec=spec), vocabulary)
    run = _finalize_predictions(spec, run, vocabulary)
    if not spec.is_unlabelled:
        return run
    if spec.role != "candidate":
        reject_unknown_predictions(run)
    partial_labels = None if spec.role == "baseline" else ground_truth
    return set_predictions_as_truth(run, partial_labels)


def _finalize_predictions(
    spec: InputSpec, run: PredictionTable, vocabulary: Vocabulary
) -> PredictionTable:
    """Return `run` with its scores applied and its predictions validated against `vocabulary`.

    Scores that `spec` allows to be dropped are left to `apply_optional_scores`.
    """
    require_unambiguous_order(run, spec.config, vocabulary)
    require_indicator_columns(run, spec.task, vocabulary)
    are_scores_optional = col.PREDICTION in run.columns.present_roles and not spec.requires_scores
    if run.columns.scores and not (are_scores_optional and spec.drops_invalid_scores):
        try:
            run = apply_scores(run, vocabulary, spec)
        except GateError:
            # If the predictions are invalid too, the likelier cause is that the model uses other
            # label names, so that error takes precedence.
            if col.PREDICTION in run.roles:
                spec.task.finalize_predictions(run.name, run.frame, vocabulary)
            raise
    frame, unknown_predictions = spec.task.finalize_predictions(run.name, run.frame, vocabulary)
    return run._replace(
        frame=frame, unknown_predictions=unknown_predictions or run.unknown_predictions
    )
