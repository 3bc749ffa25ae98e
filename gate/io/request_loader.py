"""Load the models of a `CheckRequest`, and run the checks that involve the request as a whole."""

from collections.abc import Mapping
from contextlib import suppress

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.operations import Table
from gate.errors import GateError
from gate.io.baseline.snapshot_file import RawSnapshot
from gate.io.input_spec import InputSpec
from gate.io.loader import load_runs
from gate.io.opening import open_input
from gate.io.request import CheckRequest
from gate.io.runs import ModelRuns, PredictionTable, Run
from gate.io.sources import FileRegistry
from gate.metrics.markers import NO_PREDICTION, format_marker
from gate.policy.model import Policy
from gate.text import quote_value
lazy from gate.io.columns.categories import find_categorical_columns

type RunsByRole = Mapping[str, ModelRuns]
"""The runs of each model, by `InputSpec.role`."""


def load_models(request: CheckRequest) -> RunsByRole:
    """Load the runs of every input of `request`.

    Raises:
        GateError: If an input is invalid, the two models would have the same prediction column,
            only the baseline had a threshold, or a column to show does not exist.
    """
    if request.policy.is_unlabelled and not request.candidate.reads_optional_scores:
        # Every report on an unlabelled test set states how much the scores have changed.
        request = request.replace_input_fields(
            reads_optional_scores=True, drops_invalid_scores=True
        )
    runs_by_role = load_runs(request.inputs, request.files, request.report_progress).runs_by_role
    candidate = runs_by_role["candidate"][0]
    for baseline in runs_by_role.get("baseline", ()):
        _reject_shared_prediction_column(request, baseline, candidate)
        _require_candidate_threshold(request.candidate, baseline, candidate)
    if isinstance(candidate, PredictionTable):
        for name in request.shown_columns:
            candidate.locate_column(name)  # This raises if the column does not exist.
    return runs_by_role


def _reject_shared_prediction_column(request: CheckRequest, baseline: Run, candidate: Run) -> None:
    """Raise GateError if one prediction column would stand for both models.

    Two models in one file may differ only in their scores or thresholds. A prediction column takes
    precedence over both, so it would make the models identical.
    """
    baseline_spec, candidate_spec, *_ = request.inputs
    has_different_scoring = (
        request.options.get("baseline_scores")
        or baseline_spec.threshold != candidate_spec.threshold
    )
    if not (request.is_single_file and has_different_scoring):
        return
    if not (isinstance(baseline, PredictionTable) and isinstance(candidate, PredictionTable)):
        return
    if baseline.metadata.threshold or candidate.metadata.threshold:
        return
    name = baseline.get_column_name(col.PREDICTION)
    if name and name == candidate.get_column_name(col.PREDICTION):
        raise GateError(
            f"baseline and candidate would both be the column {quote_value(name)}",
            baseline.name,
            "to decide from the scores, give --prediction-column ''; or name each model's column"
            " with --baseline-column and --candidate-column",
        )


def _require_candidate_threshold(candidate_spec: InputSpec, baseline: Run, candidate: Run) -> None:
    """Raise GateError if a threshold made the baseline's predictions, and the candidate has none.

    A stored baseline keeps its predictions, so the two models would be thresholded differently.
    """
    if not _is_decided_by_scores(candidate):
        return
    if candidate_spec.threshold is not None or baseline.metadata.threshold is not None:
        return
    had_threshold = isinstance(baseline, PredictionTable) and baseline.had_threshold
    if had_threshold or _may_predict(baseline, NO_PREDICTION):
        raise GateError(
            "the baseline's decisions came from a threshold, and the candidate is given none",
            baseline.metadata.name,
            "write the model's threshold in the policy as `data.threshold`, or give --threshold",
        )
    # In a stored baseline, a label with this spelling cannot be told from the abstention.
    spelling = format_marker(NO_PREDICTION, ())
    if not _is_decided_by_scores(baseline) and _may_predict(baseline, spelling):
        raise GateError(
            f"the baseline's prediction {quote_value(spelling)} may be the label, or an abstention"
            " from a threshold, and the candidate is given no threshold",
            baseline.metadata.name,
            "give the candidate a prediction column, or write its threshold as `data.threshold`",
        )


def _is_decided_by_scores(run: Run) -> bool:
    """Return whether the predictions of `run` were computed from its scores when it was loaded."""
    score_config = run.score_config if isinstance(run, PredictionTable) else None
    return score_config is not None and score_config.determines_prediction


def _may_predict(run: Run, value: str) -> bool:
    """Return whether a table `run` predicts `value`, or an aggregated one has counts for it."""
    if isinstance(run, PredictionTable):
        return operations.count_rows(run.frame.filter(nw.col(col.PREDICTION) == value)) > 0
    return value in run.counts[None].classes


def apply_implicit_slices(request: CheckRequest) -> CheckRequest:
    """Return `request` with the baseline's implicit slices added to the policy of every input.

    See `resolve_implicit_slices`. A request without a baseline is returned unchanged.
    """
    if request.baseline is None:
        return request
    policy = resolve_implicit_slices(request.baseline, request.files)
    return request.replace_input_fields(policy=policy)


def resolve_implicit_slices(spec: InputSpec, files: FileRegistry) -> Policy | None:
    """Return the policy of `spec` with its implicit slices added, or None if it has no policy.

    If the policy sets `slices.search.max_drop`, that limit applies to every categorical column of
    the input and of its ground truth. Both are opened through `files`.
    """
    policy = spec.policy
    if policy is None or policy.slice_config.search.limit is None:
        return policy
    column_names: list[str] = []
    for source_spec in filter(None, (spec, spec.ground_truth_spec)):
        _, raw_input, columns = open_input(source_spec, files)[0]
        if isinstance(raw_input, Table) and columns:
            column_names += find_categorical_columns(raw_input, columns)
            column_names += policy.slice_config.declared_columns
        elif isinstance(raw_input, RawSnapshot):
            column_names += [slice_.column for slice_ in raw_input.slices]
    return policy.add_implicit_slices(dict.fromkeys(column_names))


def reject_overwriting_labels(spec: InputSpec) -> None:
    """Raise GateError unless the file `spec.truth` is a table whose truth column is still empty.

    Call this before --flips overwrites the file, since the user may have entered labels in it.
    """
    assert spec.ground_truth_spec is not None
    with suppress(GateError):
        _, table, columns = open_input(spec.ground_truth_spec, FileRegistry())[0]
        if isinstance(table, Table) and columns and col.TRUTH in columns.indices:
            frame = table.read_columns({col.TRUTH: columns.indices[col.TRUTH]}, hash_ids=False)
            # Two distinct values suffice, since at most one of them is the empty string.
            if not any(operations.collect_distinct_values(frame, col.TRUTH, 2)):
                return
    raise GateError("--flips would overwrite labels", spec.truth, "choose another path")
