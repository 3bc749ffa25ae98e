"""Compute the diagnostics of a check from its evaluation and its loaded runs.

This stage adds what needs the input rows: examples, threshold recommendations, the search for
slices, and notices. A notice is a check about the inputs or the policy rather than the model.
"""

from collections.abc import Sequence
from functools import cache, partial

from gate.comparison.model import AlignedPair, PairedRuns
from gate.io.optional_scores import collect_optional_scores
from gate.io.request import CheckRequest
from gate.io.request_loader import RunsByRole
from gate.io.runs import PredictionTable, collect_metadata
from gate.metrics.definitions import Target
from gate.report.diagnostics.causes import find_cause
from gate.report.diagnostics.model import ErrorExample, ReportDiagnostics
from gate.report.diagnostics.notices import check_search_limit_applies, check_threshold_is_used
from gate.report.diagnostics.unused_columns import analyze_unused_columns
from gate.rules.evaluator import Evaluation
from gate.rules.results import CheckResult
from gate.rules.run_evaluation import RunEvaluation
from gate.text import MAX_EXAMPLES_SHOWN
lazy from gate.comparison.optional_scores import attach_optional_scores
lazy from gate.comparison.scores import RowScores, compute_score_difference
lazy from gate.report.diagnostics.examples import count_new_errors, sample_new_errors
lazy from gate.report.diagnostics.flips import sample_flip_ids_by_label, sample_flip_ids_by_slice
lazy from gate.report.diagnostics.threshold_recommendation import (
    compute_target_true_positives,
    recommend_thresholds,
)

_MAX_FULLY_SAMPLED_LABELS = 30
"""The number of failing classes whose examples are sampled from all rows, not only the first."""


def compute_diagnostics(
    request: CheckRequest,
    runs_by_role: RunsByRole,
    run_evaluation: RunEvaluation,
    command_checks: Sequence[CheckResult],
) -> tuple[Evaluation, ReportDiagnostics]:
    """Collect the notices and the diagnostics. With several runs, examples are the first pair's.

    Args:
        request: The inputs and options of the check.
        runs_by_role: The loaded runs of each input.
        run_evaluation: The aligned runs and the evaluation of the policy on them.
        command_checks: Further checks, such as those of `--base-ref`.

    Returns:
        The evaluation, with `command_checks` and the notices before its own checks, and the
        diagnostics that explain it.

    Raises:
        GateError: If a column to show does not exist.
    """
    policy = request.policy
    aligned = run_evaluation.aligned_runs.first_pair
    candidate_run = runs_by_role["candidate"][0]

    column_analysis = analyze_unused_columns(aligned, candidate_run, policy)
    checks = (
        *command_checks,
        *check_search_limit_applies(policy, runs_by_role),
        *column_analysis.notices,
        *check_threshold_is_used(request.candidate, candidate_run),
        *run_evaluation.evaluation.checks,
    )
    evaluation = run_evaluation.evaluation._replace(checks=checks)

    diagnostics = _describe_inputs(request, runs_by_role)
    diagnostics = diagnostics._replace(discovered_slices=column_analysis.discovered_slices)
    if isinstance(aligned, PairedRuns):
        diagnostics = _add_examples(diagnostics, aligned, evaluation, request)
    if isinstance(candidate_run, PredictionTable) and candidate_run.columns.available_scores:
        if policy.is_unlabelled:
            diagnostics = _add_score_difference(diagnostics, aligned, request)
        elif len(run_evaluation.aligned_runs.pairs) == 1:
            diagnostics = _add_recommendations(
                diagnostics, runs_by_role, aligned, evaluation, request
            )
    return evaluation, diagnostics


def _describe_inputs(request: CheckRequest, runs_by_role: RunsByRole) -> ReportDiagnostics:
    """Return the diagnostics that need no query on the rows."""
    sources = {input_spec.role: input_spec.data for input_spec in request.inputs[:2]}
    sources["truth"] = request.candidate.truth
    can_suggest_accept = not (request.is_single_file or request.replacement)
    return ReportDiagnostics(
        collect_metadata(_select_compared_runs(runs_by_role)),
        is_new_baseline=bool(request.options.get("new_baseline")),
        accept_command=request.accept_command if can_suggest_accept else "",
        compute_digests=partial(request.files.compute_digests, sources),
    )


def _select_compared_runs(runs_by_role: RunsByRole) -> RunsByRole:
    """Return the baseline and the candidate of `runs_by_role`, without any replacement."""
    return {role: runs for role, runs in runs_by_role.items() if role != "replacement"}


def _add_examples(
    diagnostics: ReportDiagnostics,
    paired: PairedRuns,
    evaluation: Evaluation,
    request: CheckRequest,
) -> ReportDiagnostics:
    """Return `diagnostics` with the ids and examples that are sampled from the rows of `paired`."""
    context = evaluation.contexts[None]
    policy = context.policy
    negative_flip_counts = {
        label: counts.negative_flips
        for label, counts in (context.counts.paired_counts or {}).items()
        if label in policy.vocabulary.labels
    }
    failing_labels = dict.fromkeys(
        check.target.label
        for check in evaluation.checks
        if check.status in ("fail", "waived") and check.target.label
    )
    failing_slices = dict.fromkeys(
        check.slice for check in evaluation.checks if check.status == "fail" and check.slice
    )

    needs_examples = True
    if request.limits_examples_to_findings:
        reported_targets = {
            check.target for check in evaluation.checks if check.status not in ("pass", "skipped")
        }
        negative_flip_counts = {
            label: count
            for label, count in negative_flip_counts.items()
            if Target(label) in reported_targets
        }
        reports_confusion = any(target.prediction is not None for target in reported_targets)
        needs_examples = bool(request.shown_columns) or reports_confusion

    ids_by_slice = sample_flip_ids_by_slice(paired, list(failing_slices)[:MAX_EXAMPLES_SHOWN])
    ids_by_label = sample_flip_ids_by_label(paired, policy, negative_flip_counts)
    examples: Sequence[ErrorExample] = ()
    if needs_examples:
        fully_sampled_labels = list(failing_labels)[:_MAX_FULLY_SAMPLED_LABELS]
        examples = sample_new_errors(paired, policy, fully_sampled_labels, request.shown_columns)
    return diagnostics._replace(
        pairing=paired.pairing,
        test_set_diff=paired.test_set_diff,
        negative_flip_ids_by_slice=ids_by_slice,
        negative_flip_ids_by_label=ids_by_label,
        examples=examples,
        count_new_errors=cache(partial(count_new_errors, paired, policy.task)),
    )


def _add_recommendations(
    diagnostics: ReportDiagnostics,
    runs_by_role: RunsByRole,
    aligned: AlignedPair,
    evaluation: Evaluation,
    request: CheckRequest,
) -> ReportDiagnostics:
    """Return `diagnostics` with threshold recommendations, and with each model's scores.

    Scores that no limit requires are collected here, and only for a recommendation, so that a
    passing check spends neither time nor memory on them.
    """
    policy = request.policy
    counts = evaluation.contexts[None].counts
    target_true_positives = compute_target_true_positives(evaluation)
    cause = find_cause(evaluation, diagnostics.discovered_slices)
    if cause and cause.kind != "class":
        # The regression is not specific to one class, so advice on one class would mislead.
        target_true_positives = {}
    if target_true_positives and not counts.candidate.scores and not _has_shared_scores(request):
        scored_runs = collect_optional_scores(
            _select_compared_runs(runs_by_role), policy.vocabulary
        )
        baseline = scored_runs["baseline"][0] if "baseline" in scored_runs else None
        candidate = scored_runs["candidate"][0]
        counts = attach_optional_scores(counts, aligned, baseline, candidate, policy.metric_config)
        diagnostics = diagnostics._replace(input_metadata=collect_metadata(scored_runs))

    counts_by_role = {"baseline": counts.baseline, "candidate": counts.candidate}
    scores_by_role = {
        role: model_counts.scores
        for role, model_counts in counts_by_role.items()
        if model_counts and isinstance(model_counts.scores, RowScores)
    }
    return diagnostics._replace(
        threshold_recommendations=recommend_thresholds(counts, target_true_positives),
        scores_by_role=scores_by_role,
    )


def _add_score_difference(
    diagnostics: ReportDiagnostics, aligned: AlignedPair, request: CheckRequest
) -> ReportDiagnostics:
    if not isinstance(aligned, PairedRuns) or _has_shared_scores(request):
        return diagnostics
    return diagnostics._replace(score_difference=compute_score_difference(aligned))


def _has_shared_scores(request: CheckRequest) -> bool:
    """Return whether one file holds the predictions of both models but only one set of scores."""
    return bool(
        request.is_single_file
        and request.baseline
        and request.baseline.prediction_column
        and not request.options.get("baseline_scores")
    )
