"""The public Python API: `check` and `score`. See docs/reference/python.md."""

from collections.abc import Iterable, Sequence
from typing import Any, Unpack, cast

from gate.errors import AmbiguousInputError, GateError
from gate.io.input_spec import InputSpec
from gate.io.loader import (
    LoadedInputs,
    ProgressCallback,
    ignore_progress,
    load_runs,
)
from gate.io.options import (
    CheckOptions,
    ReadOptions,
    RunOptions,
    apply_task_option,
    reject_unknown_options,
)
from gate.io.request import (
    apply_data_defaults,
    build_input_spec,
    build_request,
    resolve_data_paths,
)
from gate.io.request_loader import resolve_implicit_slices
from gate.io.sources import FileRegistry
from gate.pipeline import run_check
from gate.policy.loader import PolicyLike, load_policy
from gate.policy.model import DataPaths, InputConfig, Policy
from gate.report.model import Report
from gate.report.snapshot import Snapshot, build_snapshot
from gate.tasks.registry import GRADED


def check(
    policy: PolicyLike,
    *models: Any,
    baseline: Any = None,
    candidate: Any = None,
    **options: Unpack[CheckOptions],
) -> Report:
    """Compare a candidate model with a baseline model under `policy`, and return the report.

    The data of a model is a path, a confusion matrix (nested lists, NumPy, a pandas crosstab), a
    mapping of columns, a list of records, a pandas, Polars, Arrow or Spark frame, or a result of
    `score`. Wrap several runs of one model in `gate.Runs`.

    Args:
        policy: The path of a policy file, or a mapping with the same keys.
        *models: The baseline and then the candidate, as an alternative to the two keywords. The
            baseline alone may be positional if `candidate` is given.
        baseline: The data of the model to compare against. None means the policy's
            `data.baseline`.
        candidate: The data of the model under test. None means the policy's `data.candidate`.
        **options: The flags of `gate check` that say how to read and evaluate the data, such as
            `id_column="id"` or `allow_loosening=True`. With `truth=y`, each model may be a plain
            list or array of predictions.

    Returns:
        The report, which is truthy only if the candidate passed. A candidate that fails raises
        no exception: inspect `passed`, `verdict`, `summary`, `lost` or `to_dict()`.

    Raises:
        GateError: If the policy or the data is invalid, or the models cannot be compared.
        TypeError: If a keyword is unknown, or more than one baseline or candidate is given.

    Example:
        >>> truth = ["cat", "cat", "dog", "dog"]
        >>> report = gate.check(
        ...     {"version": 1, "labels": ["cat", "dog"]},
        ...     baseline={"truth": truth, "prediction": ["cat", "dog", "dog", "cat"]},
        ...     candidate={"truth": truth, "prediction": ["cat", "cat", "cat", "cat"]},
        ... )
        >>> report.passed, report.lost
        (False, ['dog'])
    """
    reject_unknown_options(options, CheckOptions)
    baseline, candidate = _bind_model_arguments(models, baseline, candidate)
    request = build_request(policy, baseline, candidate, cast(RunOptions, options))
    return run_check(request).report


def score(
    data: Any,
    labels: Iterable[Any] | None = None,
    *,
    policy: PolicyLike | None = None,
    progress: ProgressCallback | None = None,
    **options: Unpack[ReadOptions],
) -> Snapshot:
    """Compute the metrics of one model.

    The classes come from `labels` or from `policy`. If both are None, they come from `data`.

    Args:
        data: The model's predictions or confusion matrix, in any form that `check` accepts.
        labels: The class labels. As in scikit-learn, they also give the row and column order of
            a matrix that has no labels of its own.
        policy: The path of a policy file, or a mapping with the same keys.
        progress: A function that is called with a description of each loading step.
        **options: The keywords of `check` that say how to read the data, such as `truth=y` or
            `id_column="id"`.

    Returns:
        A snapshot. Its `to_dict()` holds the metrics, and `check` accepts it as a model's data.

    Raises:
        GateError: If the policy or the data is invalid, if `labels` is a string or is not
            iterable, or if both `labels` and `policy` are given.
        TypeError: If a keyword is unknown.

    Example:
        >>> snapshot = gate.score([[8, 2], [1, 4]], labels=["cat", "dog"])
        >>> snapshot.to_dict()["classes"]["dog"]["recall"]
        0.8
    """
    reject_unknown_options(options, ReadOptions)
    if labels is not None:
        if policy is not None or isinstance(labels, str) or not isinstance(labels, Iterable):
            raise GateError("give either a list of `labels` or a `policy`")
        policy = {"version": 1, "labels": list(labels), "input": {"matrix_order": "labels"}}

    loaded_policy = None
    data_paths = DataPaths()
    if policy is not None:
        loaded_policy = apply_task_option(load_policy(policy), options)
        data_paths = resolve_data_paths(loaded_policy)

    options = apply_data_defaults(options, data_paths)
    input_spec = build_input_spec("data", data, loaded_policy, options)
    files = FileRegistry()
    input_spec = input_spec._replace(
        policy=resolve_implicit_slices(input_spec, files),
        reads_optional_scores=True,
        drops_invalid_scores=True,
        keeps_raw_ids=True,  # The snapshot's fingerprint is computed from the text of the ids.
    )
    input_spec, inputs = _load_scored_input(input_spec, files, progress or ignore_progress)

    effective_policy = input_spec.policy
    if effective_policy is None:
        input_config = InputConfig(task=input_spec.config.task)
        effective_policy = Policy("", inputs.vocabulary, input_config=input_config)
    snapshot = build_snapshot(inputs.runs_by_role["data"], effective_policy)
    files.require_unchanged()
    return snapshot


def _bind_model_arguments(models: Sequence[Any], baseline: Any, candidate: Any) -> tuple[Any, Any]:
    """Return (baseline, candidate) from the positional `models` and the two keywords of `check`."""
    if not models:
        return baseline, candidate
    if len(models) == 1 and candidate is None:
        # If the caller meant the candidate, binding it to `baseline` would let a worse model pass.
        raise GateError("it is not clear which model this is", hint="give candidate= or baseline=")
    has_two_candidates = len(models) == 2 and candidate is not None
    if len(models) > 2 or baseline is not None or has_two_candidates:
        raise TypeError("check() takes one baseline and one candidate")
    if len(models) == 1:
        return models[0], candidate
    return models[0], models[1]


def _load_scored_input(
    input_spec: InputSpec, files: FileRegistry, progress: ProgressCallback
) -> tuple[InputSpec, LoadedInputs]:
    """Load the input of `score`, and return the spec that it was loaded with and its runs.

    The log of an evaluation harness identifies its own task. If neither a policy nor an option
    sets the task, such a log is loaded a second time with the task `graded`.
    """
    try:
        return input_spec, load_runs([input_spec], files, progress)
    except AmbiguousInputError as error:
        is_task_configured = input_spec.policy is not None or bool(input_spec.config.task)
        if is_task_configured or error.suggested_config != {"task": GRADED.name}:
            raise
        graded_spec = input_spec._replace(config=input_spec.config._replace(task=GRADED.name))
        return graded_spec, load_runs([graded_spec], files, progress)
