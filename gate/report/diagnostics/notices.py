"""Notices about settings that had no effect on the inputs of a check."""

from collections.abc import Iterator

from gate.io.input_spec import InputSpec
from gate.io.request_loader import RunsByRole
from gate.io.runs import AggregatedRun, Run
from gate.policy.model import Policy
from gate.rules.results import Notice


def check_search_limit_applies(policy: Policy, runs_by_role: RunsByRole) -> Iterator[Notice]:
    """Yield a skipped check if `slices.search.max_drop` has no categories to apply to."""
    limit = policy.slice_config.search.limit
    baseline_runs = runs_by_role.get("baseline", ())
    has_only_counts = bool(baseline_runs) and isinstance(baseline_runs[0], AggregatedRun)
    if limit and has_only_counts and not policy.slice_config.implicit_columns:
        yield Notice("search_without_categories", "skipped", location=limit.location)


def check_threshold_is_used(input_spec: InputSpec, run: Run) -> Iterator[Notice]:
    """Yield a warning if `input_spec` sets a threshold that was not applied to `run`."""
    if input_spec.threshold is not None and run.metadata.threshold is None:
        yield Notice("unused_threshold", "warn")
