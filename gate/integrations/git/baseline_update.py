"""Check that the policy and the baseline that a change leaves behind can gate the next change.

Under `--base-ref` there can be three sets of runs, each under its own role:

- "baseline" is the baseline at the base commit, from which the change started.
- "candidate" is the model under review.
- "replacement" is the baseline in the working tree, if the change has updated it.

A replacement must hold the candidate's test set and pass against the baseline, and the candidate
must pass against both. A baseline is *stale* if the change should have run `gate accept`.

A *relaxation* is an edit that could let a worse model pass. A *recovery target* is a limit that a
waiver lists under `owed`, and that a metric has to reach again after a waived drop.
"""

from collections.abc import Iterable, Iterator

from gate.authoring.minimums import compute_initial_minimums, list_metrics_with_minimum
from gate.comparison.aggregation import find_present_labels
from gate.comparison.model import AlignedPair, PairedRuns
from gate.comparison.run_pairs import aggregate_runs, align_runs
from gate.comparison.slice_columns import find_missing_slice_columns, require_slice_columns
from gate.dataframe import col
from gate.errors import GateError
from gate.integrations.git.base_ref import BaseRefContext
from gate.io.request import CheckRequest
from gate.io.request_loader import RunsByRole
from gate.io.runs import AggregatedRun, ModelRuns, PredictionTable, Run
from gate.policy.model import Policy, RecoveryTarget
from gate.policy.relaxation import PolicyRelaxation
from gate.report.data import ReportData
from gate.report.diagnostics.model import ReportDiagnostics
from gate.report.messages.headline import format_headline
from gate.report.messages.template import render_template
from gate.rules.evaluator import Evaluation, evaluate_policy
from gate.rules.limits import is_limit_satisfied
from gate.rules.notice_kinds import NoticeKind
from gate.rules.recovery_targets import (
    evaluate_recovery_target,
    find_missing_recovery_targets,
    find_relaxed_recovery_targets,
)
from gate.rules.results import Notice, Status, select_limit_results
from gate.rules.run_evaluation import RunEvaluation, evaluate_runs, reject_runs_with_lost_class
from gate.rules.test_set_edits import restrict_policy_to_deltas, restrict_policy_to_original_labels

_SAVE_IDS_HINT = "save a row with an id for each example, and store it as .csv or .parquet"


def build_change_checks(
    base_ref: BaseRefContext, runs: RunsByRole, run_evaluation: RunEvaluation, request: CheckRequest
) -> list[Notice]:
    """Return the checks on the change itself: its relaxations, then any on its baseline.

    Args:
        base_ref: The base commit, and the relaxations that were found before loading the runs.
        runs: The loaded runs, by role.
        run_evaluation: The evaluation of the candidate against the baseline at the base commit.
        request: The request from which `runs` were loaded.
    """
    relaxations = list(base_ref.relaxations)
    baseline_checks: list[Notice] = []
    is_test_set_edited = base_ref.is_baseline_tracked and _is_test_set_edited(
        runs["baseline"][0], run_evaluation, request.policy
    )
    is_baseline_stale = is_test_set_edited
    # The candidate against whichever baseline remains once the change is merged.
    post_merge_evaluation = run_evaluation.evaluation

    if "replacement" in runs:
        try:
            post_merge_evaluation = _evaluate_candidate_against_replacement(runs, request)
            is_baseline_stale = False  # The replacement holds the candidate's test set.
            # Any check that is yielded before an error stays in the list.
            baseline_checks.extend(
                _check_replacement(base_ref, runs, run_evaluation, post_merge_evaluation, request)
            )
        except GateError as error:
            if not is_baseline_stale:  # Otherwise the check below already fails the change.
                values = frozendict(
                    path=runs["replacement"][0].metadata.name,
                    error_message=error.diagnostics[0].message,
                )
                relaxations.append(PolicyRelaxation("baseline_replacement_rejected", values))
    if is_baseline_stale:
        baseline_checks.append(_build_stale_check("stale_test_set", base_ref))

    if base_ref.base_policy is not None:
        relaxations += _find_prematurely_removed_targets(
            base_ref.base_policy,
            request.policy,
            post_merge_evaluation,
            is_test_set_edited=is_test_set_edited,
        )
    unique_relaxations = dict.fromkeys(relaxations)
    return [
        *build_relaxation_checks(unique_relaxations, allows_loosening=request.allows_loosening),
        *baseline_checks,
    ]


def build_relaxation_checks(
    relaxations: Iterable[PolicyRelaxation], *, allows_loosening: bool
) -> list[Notice]:
    """Return a check for each of `relaxations`: a warning if `allows_loosening`, else a failure."""
    status: Status = "warn" if allows_loosening else "fail"
    return [
        Notice(
            "relaxation", status, frozendict(relaxation=relaxation), location=relaxation.location
        )
        for relaxation in relaxations
    ]


def reject_less_detailed_baseline(baseline_runs: ModelRuns, replacement_runs: ModelRuns) -> None:
    """Raise GateError if `replacement_runs` lack information that `baseline_runs` have.

    That is a row for each example, example ids, or more than one run. A baseline with less
    information makes later checks miss regressions or fail falsely.
    """
    baseline = baseline_runs[0]
    replacement = replacement_runs[0]
    location = replacement.metadata.name
    for detail, has_detail in (("a row for each example", _has_example_rows), ("ids", _has_ids)):
        if has_detail(baseline) and not has_detail(replacement):
            message = f"the old baseline has {detail}, and this has not"
            raise GateError(message, location, _SAVE_IDS_HINT)
    if len(baseline_runs) > 1 and len(replacement_runs) == 1:
        message = f"the old baseline has {len(baseline_runs)} runs, and this is one"
        hint = "one run cannot show how much training varies: give several, or add --force"
        raise GateError(message, location, hint)


def _has_example_rows(run: Run) -> bool:
    """Return whether `run` has a row for each example, rather than counts."""
    return isinstance(run, PredictionTable) and "count" not in run.roles


def _has_ids(run: Run) -> bool:
    """Return whether `run` identifies its examples, by an id column or a snapshot's fingerprint."""
    if isinstance(run, AggregatedRun):
        return bool(run.fingerprint)
    return "id" in run.roles


def _is_test_set_edited(baseline: Run, run_evaluation: RunEvaluation, policy: Policy) -> bool:
    """Return whether the candidate's examples, labels or slice columns differ from `baseline`'s."""
    overall = run_evaluation.evaluation.contexts[None]
    first_pair = run_evaluation.aligned_runs.first_pair
    has_different_size = (
        overall.comparison is not None
        and overall.comparison.baseline.example_count != overall.candidate.example_count
    )
    has_edited_rows = isinstance(first_pair, PairedRuns) and first_pair.counterfactuals is not None
    return (
        has_different_size or has_edited_rows or bool(find_missing_slice_columns(baseline, policy))
    )


def _evaluate_candidate_against_replacement(runs: RunsByRole, request: CheckRequest) -> Evaluation:
    """Return the evaluation of the candidate with the replacement as its baseline.

    Raises:
        GateError: If the replacement is less detailed than the baseline, lacks a slice column, or
            does not hold exactly the candidate's test set.
    """
    replacement_runs = runs["replacement"]
    reject_less_detailed_baseline(runs["baseline"], replacement_runs)
    require_slice_columns(replacement_runs[0], request.policy)
    strict_policy = request.policy._replace(test_set="same")
    strict_request = request.replace_input_fields(policy=strict_policy)
    strict_request = strict_request._replace(added_slice_columns=())
    return evaluate_runs(replacement_runs, runs["candidate"], strict_request).evaluation


def _check_replacement(
    base_ref: BaseRefContext,
    runs: RunsByRole,
    run_evaluation: RunEvaluation,
    candidate_vs_replacement: Evaluation,
    request: CheckRequest,
) -> Iterator[Notice]:
    """Yield a failed check if the candidate fails against the replacement, or the policy is stale.

    `run_evaluation` is the candidate against the baseline at the base commit.

    Raises:
        GateError: If the replacement is not good enough to become the baseline.
    """
    candidate_vs_baseline = run_evaluation.evaluation
    if _are_models_indistinguishable(candidate_vs_replacement):
        replacement_vs_baseline = candidate_vs_baseline
    else:
        if candidate_vs_replacement.verdict != "pass" and candidate_vs_baseline.verdict == "pass":
            headline = _format_headline(candidate_vs_replacement)
            yield Notice("failure_against_replacement", "fail", frozendict(headline=headline))
        replacement_vs_baseline = evaluate_runs(
            runs["baseline"], runs["replacement"], request
        ).evaluation
        if replacement_vs_baseline.verdict != "pass":
            raise GateError(_format_headline(replacement_vs_baseline))
        added_rows_evaluation = _evaluate_replacement_on_added_rows(runs, run_evaluation, request)
        if added_rows_evaluation is not None and added_rows_evaluation.verdict == "fail":
            headline = _format_headline(added_rows_evaluation)
            raise GateError(f"on the new examples, against the candidate, {headline}")

    reject_runs_with_lost_class(replacement_vs_baseline)
    if find_missing_recovery_targets(
        replacement_vs_baseline.checks, replacement_vs_baseline.contexts
    ):
        yield _build_stale_check("missing_recovery_target", base_ref)
    if _has_new_class_without_minimum(candidate_vs_baseline, runs["baseline"][0]):
        yield _build_stale_check("missing_minimums", base_ref)


def _are_models_indistinguishable(evaluation: Evaluation) -> bool:
    """Return whether the two models have equal values for every limit, and identical counts."""
    has_equal_values = all(
        check.baseline is None or check.baseline == check.candidate
        for check in select_limit_results(evaluation.checks)
    )
    return has_equal_values and all(
        context.counts.is_identical for context in evaluation.contexts.values()
    )


def _evaluate_replacement_on_added_rows(
    runs: RunsByRole, run_evaluation: RunEvaluation, request: CheckRequest
) -> Evaluation | None:
    """Return the evaluation of the replacement against the candidate, on the added examples.

    The baseline has no predictions for the examples that the change adds, so the candidate takes
    its role. Only the limits on differences apply. Runs whose rows are not paired are compared on
    all their examples. The result is None if the test set has not grown.
    """
    if run_evaluation.evaluation.contexts[None].counts.shared_candidate is None:
        return None
    policy = request.policy._replace(test_set="same")
    aligned_runs = align_runs(runs["candidate"], runs["replacement"], policy)
    shared_pair = run_evaluation.aligned_runs.first_pair

    def select_added_rows(pair: AlignedPair) -> AlignedPair:
        if not (isinstance(pair, PairedRuns) and isinstance(shared_pair, PairedRuns)):
            return pair
        # The candidate's row numbers are `ROW` in `shared_pair`, and `BASELINE_ROW` in `pair`.
        shared_rows = shared_pair.frame.select(baseline_row=col.ROW)
        return pair._replace(frame=pair.frame.join(shared_rows, on=col.BASELINE_ROW, how="anti"))

    added_pairs = [select_added_rows(pair) for pair in aligned_runs.pairs]
    counts = aggregate_runs(aligned_runs._replace(pairs=added_pairs), policy)
    policy = restrict_policy_to_deltas(policy, includes_score_metrics=True)
    policy = restrict_policy_to_original_labels(policy, counts)
    return evaluate_policy(policy, counts, request.evaluation_date)


def _has_new_class_without_minimum(evaluation: Evaluation, baseline: Run) -> bool:
    """Return whether every class of `baseline` has a minimum, but a new class has none.

    A new class counts only if `gate accept` would give it a minimum.
    """
    overall = evaluation.contexts[None]
    policy = overall.policy
    minimum_keys = {(metric_name, "min") for metric_name in list_metrics_with_minimum(policy.task)}

    def has_minimum(label: str) -> bool:
        return not minimum_keys.isdisjoint(policy.rules.get_class_limits(label))

    baseline_labels = find_present_labels(baseline, policy)
    new_labels = overall.candidate.counts.present_labels - baseline_labels
    if not all(has_minimum(label) for label in baseline_labels):
        return False
    return any(
        not has_minimum(label) and compute_initial_minimums(overall.candidate, policy, label)
        for label in new_labels
    )


def _find_prematurely_removed_targets(
    base_policy: Policy, policy: Policy, evaluation: Evaluation, *, is_test_set_edited: bool
) -> Iterator[PolicyRelaxation]:
    """Yield a relaxation for each recovery target that `policy` removes or eases too early.

    A target of `base_policy` may be removed once both models in `evaluation` meet it, but not in
    a change that also edits the test set.
    """
    for waiver, target in find_relaxed_recovery_targets(base_policy, policy):
        if _is_recovery_target_met(target, evaluation) and not is_test_set_edited:
            continue
        values = frozendict(metric=waiver.metric, label=waiver.label)
        yield PolicyRelaxation("recovery_target_removed", values)


def _is_recovery_target_met(target: RecoveryTarget, evaluation: Evaluation) -> bool:
    """Return whether both models in `evaluation` meet `target`.

    A target also counts as met if its class or slice no longer exists, or its check is skipped.
    """
    check = evaluate_recovery_target(target, evaluation.contexts)
    if check is None or check.status == "skipped":
        return True
    limit = target.limit
    return all(
        value is not None and is_limit_satisfied(limit.metric_definition, limit, None, value)
        for value in (check.baseline, check.candidate)
    )


def _build_stale_check(kind: NoticeKind, base_ref: BaseRefContext) -> Notice:
    """Return a failed notice of `kind`, which asks for `gate accept` against `base_ref`."""
    return Notice(kind, "fail", frozendict(ref_name=base_ref.commit.ref_name))


def _format_headline(evaluation: Evaluation) -> str:
    """Return the headline that a report on `evaluation` would have, with no text escaped."""
    data = ReportData(evaluation, ReportDiagnostics({}))
    return render_template(data.policy, format_headline(data), str)
