"""The pipeline that every comparison of two models runs through.

`run_check` calls each stage once, in this order:

    load_policy -> load_runs -> align_runs -> aggregate_counts -> evaluate_policy
        -> compute_diagnostics -> build_report

`gate.io.request.build_request` parses the policy file before the pipeline starts, because the
policy names the inputs. A command adds its own steps through `PipelineHooks`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gate.comparison.model import AlignedPair
from gate.comparison.run_pairs import aggregate_runs, align_runs
from gate.io.request import CheckRequest
from gate.io.request_loader import RunsByRole, apply_implicit_slices, load_models
from gate.report.builder import build_report
from gate.report.diagnostics.collector import compute_diagnostics
from gate.report.model import Report
from gate.rules.results import CheckResult
from gate.rules.run_evaluation import RunEvaluation, evaluate_counts


class CheckOutput(NamedTuple):
    """A report, with the inputs that `--flips` and `--record` need in addition."""

    report: Report
    aligned: AlignedPair
    """The first run of each model, aligned on one test set."""
    request: CheckRequest
    """The request as it was evaluated."""


class PipelineHooks:
    """The steps that a command adds between the stages. By default they do nothing.

    An instance serves one call of `run_check`. Any method may raise GateError to end that call.
    """

    def resolve_request(self, request: CheckRequest) -> CheckRequest:
        """Return the request to run instead of `request`. No input has been opened yet."""
        return request

    def validate_runs(self, request: CheckRequest, runs: RunsByRole) -> None:
        """Inspect the `runs` that were loaded for `request`, before they are aligned."""

    def review_evaluation(
        self, request: CheckRequest, runs: RunsByRole, run_evaluation: RunEvaluation
    ) -> Sequence[CheckResult]:
        """Return checks to add to `run_evaluation`, which is that of `runs` under `request`.

        They count towards the verdict, and the report lists them first.
        """
        return ()


def run_check(request: CheckRequest, hooks: PipelineHooks | None = None) -> CheckOutput:
    """Run every stage of a check, and return its output.

    Args:
        request: The policy, the inputs and the options of the check.
        hooks: The steps that the calling command adds, or None if it adds none.

    Raises:
        GateError: If an input is invalid or changes during the check, or the two models cannot be
            compared.
    """
    hooks = hooks or PipelineHooks()

    # load_policy: add the settings that depend on the base commit or on the baseline's columns.
    request = apply_implicit_slices(hooks.resolve_request(request))
    policy = request.policy

    # load_runs
    runs = load_models(request)
    hooks.validate_runs(request, runs)
    baseline_runs = runs.get("baseline", ())  # Empty under --no-baseline.
    candidate_runs = runs["candidate"]

    # align_runs
    request.report_progress("judging")
    aligned_runs = align_runs(baseline_runs, candidate_runs, policy, request.added_slice_columns)

    # aggregate_counts
    counts = aggregate_runs(aligned_runs, policy)

    # evaluate_policy
    run_evaluation = evaluate_counts(counts, aligned_runs, baseline_runs, candidate_runs, request)
    command_checks = hooks.review_evaluation(request, runs, run_evaluation)

    # compute_diagnostics
    evaluation, diagnostics = compute_diagnostics(request, runs, run_evaluation, command_checks)
    request.files.require_unchanged()

    # build_report
    report = build_report(evaluation, diagnostics, request.evaluation_date)
    return CheckOutput(report, aligned_runs.first_pair, request)
