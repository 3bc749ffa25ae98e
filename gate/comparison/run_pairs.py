"""Alignment and aggregation of all the runs of the baseline and the candidate.

A *run* is the output of one training or sampling of a model on the whole test set. Either model
may have several. They are arranged in pairs of one baseline run and one candidate run, and each
pair is aligned and counted separately.
"""

from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

lazy import narwhals as nw

from gate.comparison.aggregation import aggregate_counts, aggregate_run
from gate.comparison.alignment import align_pair
from gate.comparison.model import AlignedPair, PairedRuns
from gate.dataframe import col, operations
from gate.errors import AmbiguousInputError, GateError
from gate.io.runs import AggregatedRun, ModelRuns, PredictionTable, Run
from gate.metrics.counts import ComparisonCounts, CountsBySlice, RunSet, Slice
from gate.metrics.model_metrics import ModelMetrics, build_model_metrics
from gate.policy.model import Policy
from gate.text import format_list
lazy from gate.comparison.run_errors import RunErrorIndex

_RUNS_SHARE_TEST_SET_HINT = (
    "several files are several runs on one whole test set. If they are parts of one run, such as"
    " folds, name them with a quoted glob, as in 'fold*.csv'"
)
_MAX_COLUMNS_SHOWN = 12


class AlignedRuns(NamedTuple):
    """All the runs of both models, as aligned pairs."""

    pairs: Sequence[AlignedPair]
    """Pair k holds run k of each model. The model with fewer runs repeats them cyclically."""
    baseline_names: Sequence[str]
    """The name of each baseline run. Empty if the check has no baseline."""
    candidate_names: Sequence[str]
    """The name of each candidate run."""

    @property
    def first_pair(self) -> AlignedPair:
        """The pair that holds the first run of each model."""
        return self.pairs[0]


def align_runs(
    baseline_runs: ModelRuns,
    candidate_runs: ModelRuns,
    policy: Policy,
    added_slice_columns: Collection[str] = (),
) -> AlignedRuns:
    """Arrange the runs of both models in pairs, and align each pair.

    Args:
        baseline_runs: The baseline's runs. Empty if the check has no baseline.
        candidate_runs: The candidate's runs.
        policy: The policy, whose `test_set` says how the two test sets may differ.
        added_slice_columns: Slice columns that the policy gained after the baseline was stored.

    Raises:
        GateError: If the runs do not share a test set, or a model has several runs and any run
            is on Spark.
    """
    baseline_names = get_run_names(baseline_runs)
    candidate_names = get_run_names(candidate_runs)
    pair_count = max(len(baseline_runs), len(candidate_runs))
    if pair_count > 1:
        _reject_spark_runs([*baseline_runs, *candidate_runs])
    baseline_runs = align_to_first_run(baseline_runs, policy)
    candidate_runs = align_to_first_run(candidate_runs, policy)

    pairs = []
    for index in range(pair_count):
        baseline = baseline_runs[index % len(baseline_runs)] if baseline_runs else None
        candidate = candidate_runs[index % len(candidate_runs)]
        pairs.append(
            align_pair(baseline, candidate, policy, added_slice_columns=added_slice_columns)
        )
    return AlignedRuns(pairs, baseline_names, candidate_names)


def get_run_names(runs: ModelRuns) -> list[str]:
    """Return the input names of `runs`, or "run 1", "run 2", ... if they are not unique."""
    names = [run.metadata.name for run in runs]
    if len(set(names)) == len(names):
        return names
    return [f"run {index + 1}" for index in range(len(names))]


def align_to_first_run(runs: ModelRuns, policy: Policy) -> ModelRuns:
    """Return the `runs` of one model, each with its predictions on the rows of the first run.

    Runs that come from one file, or have no individual rows to pair, are returned unchanged.

    Raises:
        GateError: If the runs differ in format, columns or test set, if their rows cannot be
            paired, or if there are several and the test set of `policy` is unlabelled.
    """
    if len(runs) < 2:
        return runs
    first_run, *other_runs = runs
    if policy.is_unlabelled:
        raise GateError(
            "several runs cannot be compared without labels, since no one of them is the truth",
            other_runs[0].metadata.name,
            "give one run on each side",
        )
    for run in other_runs:
        _require_same_columns(run, first_run)
    if isinstance(first_run, PredictionTable) and all(
        isinstance(run, PredictionTable) and run.file_key == first_run.file_key for run in runs
    ):
        return runs

    strict_policy = policy._replace(test_set="same")
    slice_columns = policy.slice_config.columns
    try:
        pairs = [
            align_pair(run, first_run, strict_policy, added_slice_columns=slice_columns)
            for run in other_runs
        ]
    except AmbiguousInputError:
        raise
    except GateError as error:
        raise GateError(*error.diagnostics[0]._replace(hint=_RUNS_SHARE_TEST_SET_HINT)) from None

    paired_runs = [pair for pair in pairs if isinstance(pair, PairedRuns)]
    if len(paired_runs) == len(pairs):
        return [first_run, *map(_copy_predictions_to_first_run, paired_runs)]
    if isinstance(first_run, PredictionTable) and col.COUNT not in first_run.roles:
        hint = "save a row with an id for each example, in every run"
        raise GateError("the rows of the runs cannot be matched", first_run.name, hint)
    return runs


def aggregate_runs(aligned_runs: AlignedRuns, policy: Policy) -> CountsBySlice:
    """Return the counts of `aligned_runs`, overall and for each slice of `policy`.

    With several pairs of runs, each slice has the counts of the first pair, and its `run_set`
    holds those of all the pairs.
    """
    counts_by_pair = [aggregate_counts(pair, policy) for pair in aligned_runs.pairs]
    if len(counts_by_pair) == 1:
        return counts_by_pair[0]

    baseline_names = aligned_runs.baseline_names
    candidate_names = aligned_runs.candidate_names
    row_level_pairs = [
        pair
        for pair in aligned_runs.pairs
        if isinstance(pair, PairedRuns) and col.COUNT not in pair.candidate.roles
    ]
    has_row_level_errors = len(row_level_pairs) == len(counts_by_pair)
    error_index = RunErrorIndex(row_level_pairs, len(baseline_names), len(candidate_names), policy)

    def combine_pairs(data_slice: Slice | None) -> ComparisonCounts:
        get_error_table = None
        if has_row_level_errors:
            get_error_table = partial(error_index.get_error_table, data_slice)
        pair_counts = [counts[data_slice] for counts in counts_by_pair]
        run_set = RunSet(pair_counts, baseline_names, candidate_names, get_error_table)
        return pair_counts[0]._replace(run_set=run_set)

    return {data_slice: combine_pairs(data_slice) for data_slice in counts_by_pair[0]}


def compute_mean_metrics(runs: ModelRuns, policy: Policy) -> ModelMetrics:
    """Return the metrics of `policy` on the whole test set, averaged over one model's `runs`."""
    run_metrics = [
        build_model_metrics(aggregate_run(run, policy).counts[None], policy.metric_config)
        for run in runs
    ]
    return ModelMetrics.average_runs(run_metrics)


def _reject_spark_runs(runs: Sequence[Run]) -> None:
    for run in runs:
        if isinstance(run, PredictionTable) and run.table.backend != "polars":
            hint = "collect the ids, truths and predictions with `.toArrow()`, and pass those"
            raise GateError("several runs cannot be compared on Spark", run.name, hint)


def _require_same_columns(run: Run, first_run: Run) -> None:
    """Raise `GateError` unless both runs are aggregated, or are tables with the same roles."""
    columns = _list_columns(run)
    expected_columns = _list_columns(first_run)
    if columns != expected_columns:
        raise GateError(
            "the runs differ in their form or their columns: this one has"
            f" {_describe_columns(columns, expected_columns)}, and {first_run.metadata.name} has"
            f" {_describe_columns(expected_columns, columns)}",
            run.metadata.name,
            "save all runs alike",
        )


def _list_columns(run: Run) -> list[str] | None:
    """Return the sorted roles and slice columns of `run`, or None if it is aggregated."""
    if isinstance(run, AggregatedRun):
        return None
    return sorted(run.slice_columns.get(role, role) for role in run.roles - {"order"})


def _describe_columns(names: list[str] | None, other_names: list[str] | None) -> str:
    """Return `names`, a result of `_list_columns`, as text for an error message.

    If the list must be truncated, the names that `other_names` lacks come first.
    """
    if names is None:
        return "only counts"
    if len(names) > _MAX_COLUMNS_SHOWN:
        names = sorted(names, key=set(other_names or ()).__contains__)
    return format_list(names, max_items=_MAX_COLUMNS_SHOWN)


def _copy_predictions_to_first_run(pair: PairedRuns) -> PredictionTable:
    """Return a model's first run, with the predictions and scores of another of its runs.

    `pair` has the first run as its candidate, and the other run as its baseline.
    """
    first_run, other_run = pair.candidate, pair.baseline
    output_columns = {
        role: nw.col(col.get_baseline_name(role))
        for role in (col.PREDICTION, col.SCORES)
        if role in other_run.roles
    }
    outputs = pair.frame.select(col.ROW, **output_columns)
    frame = operations.join_left(first_run.frame.drop(*output_columns), outputs, col.ROW)
    return first_run._replace(
        frame=operations.materialize(frame),
        score_config=other_run.score_config,
        unknown_predictions=other_run.unknown_predictions,
    )
