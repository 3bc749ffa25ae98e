"""Serialize the runs of a model, so that they can be stored as the baseline.

The suffix of the baseline's path selects the format. `.csv` and `.parquet` store a table with a
row for each example, which a later check can pair with the candidate's rows. `.json` stores a
snapshot, which has only counts and metrics.
"""

from collections.abc import Sequence
from typing import cast

from gate.comparison.run_pairs import align_to_first_run, compute_mean_metrics, get_run_names
from gate.comparison.slice_columns import require_slice_columns
from gate.dataframe import col
from gate.errors import GateError
from gate.io.request import STORED_SUFFIXES
from gate.io.runs import ModelRuns, PredictionTable
from gate.io.unlabelled import reject_unknown_predictions
from gate.policy.model import Policy
from gate.report.formats.json import render_json
from gate.report.snapshot import build_snapshot
from gate.rules.degenerate_runs import reject_degenerate_runs
lazy from gate.io.baseline.table_writer import serialize_baseline_table

BASELINE_SUFFIXES = {suffix: suffix for suffix in STORED_SUFFIXES}
"""The suffixes of a baseline file, as the mapping that the CLI's lookup by suffix expects."""

_USE_SNAPSHOT_HINT = "give the baseline the suffix .json"


def serialize_baseline(runs: ModelRuns, policy: Policy, suffix: str) -> bytes:
    """Return the content of a baseline file that stores `runs`.

    Args:
        runs: One or more runs of the model. For a snapshot, they must have been loaded with
            `keeps_raw_ids`, because its fingerprint is computed from the text of the ids.
        policy: The policy under which later checks will read the baseline.
        suffix: One of `BASELINE_SUFFIXES`.

    Raises:
        GateError: If a slice column is missing, a run is degenerate, or the format cannot store
            these runs with all that `policy` needs.
    """
    require_slice_columns(runs[0], policy)
    if len(runs) > 1:
        reject_degenerate_runs(compute_mean_metrics(runs, policy), get_run_names(runs))
    if suffix == ".json":
        return _serialize_snapshot(runs, policy)
    return _serialize_table(runs, policy, suffix)


def _serialize_snapshot(runs: ModelRuns, policy: Policy) -> bytes:
    snapshot = build_snapshot(runs, policy)
    statistical_limits = [
        limit for limit in policy.limits if limit.is_delta and limit.evidence != "observed"
    ]
    # A test of a change needs the group and the weight of each row, which a snapshot omits.
    # Every later check would reject such a baseline.
    if not snapshot.model.counts.sampling_units.is_unweighted_rows and statistical_limits:
        evidence = statistical_limits[0].evidence
        raise GateError(
            f"a snapshot lacks the groups and weights that `{evidence}` needs",
            hint="give the baseline the suffix .csv or .parquet",
        )
    return render_json(snapshot).encode(errors="backslashreplace")


def _serialize_table(runs: ModelRuns, policy: Policy, suffix: str) -> bytes:
    first_run = runs[0]
    if not isinstance(first_run, PredictionTable):
        message = "the candidate has no rows to store, only counts"
        raise GateError(message, first_run.metadata.name, _USE_SNAPSHOT_HINT)
    if policy.is_unlabelled:
        reject_unknown_predictions(first_run)
    # The alignment rejects runs that differ in format, so all of them are tables.
    tables = cast(Sequence[PredictionTable], align_to_first_run(runs, policy))
    if len(tables) > 1 and col.COUNT in first_run.roles:
        message = "several runs of pre-counted rows share no rows"
        raise GateError(message, first_run.name, _USE_SNAPSHOT_HINT)
    return serialize_baseline_table(tables, policy, suffix)
