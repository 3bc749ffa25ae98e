"""Evaluation of the baseline's and the candidate's runs, from their counts to the final verdict.

A failure of the policy is final. Any other verdict is first tested against each way in which the
inputs could hide a regression: edits to the test set, duplicated runs, ambiguous counts, and rows
that cannot be paired.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gate.comparison.aggregation import aggregate_counts
from gate.comparison.model import AlignedPair, CounterfactualTestSets, PairedRuns
from gate.comparison.run_pairs import AlignedRuns, aggregate_runs, align_runs
from gate.errors import GateError
from gate.io.request import CheckRequest
from gate.io.runs import AggregatedRun, ModelRuns, PredictionTable, Run
from gate.metrics.counts import CountsBySlice
from gate.policy.model import Policy
from gate.rules.evaluator import Evaluation, evaluate_policy, require_applicable_limit
from gate.rules.evidence import find_drop_needing_paired_rows
from gate.rules.results import CheckResult, select_capability_results
from gate.text import quote_value
lazy from gate.comparison.effective_sample_size import compute_sample_sizes
lazy from gate.comparison.sensitivity import (
    can_improve_pairing,
    generate_alternative_interpretations,
)
lazy from gate.rules.sample_size import check_effective_sample_sizes, check_slice_supports
lazy from gate.rules.test_set_edits import (
    EDITS_AS_ERRORS,
    ORIGINAL_TEST_SET,
    check_unbounded_removal,
    exclude_added_examples,
    find_hidden_regressions,
    restrict_policy_to_deltas,
    restrict_policy_to_original_labels,
    select_checks_maskable_by_additions,
)


class RunEvaluation(NamedTuple):
    """An evaluation, together with the aligned runs from which reports take their examples."""

    aligned_runs: AlignedRuns
    evaluation: Evaluation


def evaluate_runs(
    baseline_runs: ModelRuns, candidate_runs: ModelRuns, request: CheckRequest
) -> RunEvaluation:
    """Align `baseline_runs` with `candidate_runs`, and evaluate the policy of `request` on them.

    This serves the further comparisons that some checks need, such as those of an updated baseline
    under `--base-ref`. It raises the errors of `align_runs` and `evaluate_counts`.
    """
    policy = request.policy
    aligned_runs = align_runs(baseline_runs, candidate_runs, policy, request.added_slice_columns)
    counts = aggregate_runs(aligned_runs, policy)
    return evaluate_counts(counts, aligned_runs, baseline_runs, candidate_runs, request)


def evaluate_counts(
    counts: CountsBySlice,
    aligned_runs: AlignedRuns,
    baseline_runs: ModelRuns,
    candidate_runs: ModelRuns,
    request: CheckRequest,
) -> RunEvaluation:
    """Evaluate a policy, and verify that the inputs do not hide a failure.

    Args:
        counts: The counts of `aligned_runs`.
        aligned_runs: `baseline_runs` aligned with `candidate_runs`.
        baseline_runs: The baseline's runs. Empty if the check has no baseline.
        candidate_runs: The candidate's runs.
        request: The policy and the options of the check.

    Raises:
        NoApplicableLimitError: If there is no baseline, and no limit applies without one.
        GateError: If a limit cannot be evaluated, or if the inputs could be hiding a failure.
    """
    policy = request.policy
    evaluation = _evaluate_with_test_set_edits(counts, aligned_runs, request)
    if not baseline_runs:
        require_applicable_limit(policy, evaluation.checks)
    if evaluation.verdict == "fail":
        return RunEvaluation(aligned_runs, evaluation)

    first_pair = aligned_runs.first_pair
    if baseline_runs:
        _reject_pass_from_duplicate_runs(baseline_runs, candidate_runs, evaluation, request)
        size_checks = _check_sample_sizes(baseline_runs[0], candidate_runs[0], first_pair, request)
        evaluation = evaluation._replace(checks=(*size_checks, *evaluation.checks))

    for alternative, diagnostic in generate_alternative_interpretations(aligned_runs, policy):
        alternative_counts = aggregate_runs(alternative, policy)
        verdict = _evaluate_with_test_set_edits(alternative_counts, alternative, request).verdict
        if verdict not in ("pass", evaluation.verdict):
            raise GateError(*diagnostic)

    if (
        baseline_runs
        and can_improve_pairing(baseline_runs[0], first_pair)
        and find_drop_needing_paired_rows(evaluation.checks, evaluation.contexts)
    ):
        raise GateError(
            "a drop is over its limit, and without ids it cannot be told from chance",
            candidate_runs[0].metadata.name,
            "save a row with an id for each example, for both models",
        )
    return RunEvaluation(aligned_runs, evaluation)


def reject_runs_with_lost_class(evaluation: Evaluation) -> None:
    """Raise `GateError` if `evaluation` tolerated a lost class because few runs lost it.

    Call this before storing the candidate as the baseline. The capability rule compares later
    models with the baseline's worst run, so that run would let them lose the class too.
    """
    for check in select_capability_results(evaluation.checks):
        is_lost = check.capability_failure in ("missed", "excess_false_positives")
        if is_lost and check.exemption == "minority_of_runs" and check.slice is None:
            raise GateError(
                f"this run has lost class {quote_value(check.target.label)}, and would excuse"
                " the next",
                check.failing_runs[0],
                "leave it out, or train it again",
            )


def _evaluate_with_test_set_edits(
    counts: CountsBySlice, aligned_runs: AlignedRuns, request: CheckRequest
) -> Evaluation:
    """Evaluate `counts` and, unless they fail, add checks for what test set edits may hide."""
    counterfactuals = [
        pair.counterfactuals
        for pair in aligned_runs.pairs
        if isinstance(pair, PairedRuns) and pair.counterfactuals
    ]
    evaluation = evaluate_policy(
        request.policy,
        counts,
        request.evaluation_date,
        allows_loosening=request.allows_loosening,
        new_labels=counterfactuals[0].new_labels if counterfactuals else frozenset(),
    )
    if evaluation.verdict == "fail":
        return evaluation
    if counterfactuals:
        edit_checks = _check_edited_rows(aligned_runs, counterfactuals, evaluation, request)
    else:
        edit_checks = _check_added_rows(counts, evaluation, request)
    return evaluation._replace(checks=(*edit_checks, *evaluation.checks))


def _check_added_rows(
    counts: CountsBySlice, current: Evaluation, request: CheckRequest
) -> Iterator[CheckResult]:
    """Yield the regressions that are hidden in `current` by examples added to the test set."""
    original_counts = exclude_added_examples(counts)
    if not original_counts:
        return
    original = _evaluate_counterfactual(_build_original_policy(request), original_counts, request)
    yield from find_hidden_regressions(
        current,
        select_checks_maskable_by_additions(original),
        ORIGINAL_TEST_SET,
        allows_loosening=request.allows_loosening,
    )


def _check_edited_rows(
    aligned_runs: AlignedRuns,
    counterfactuals: Sequence[CounterfactualTestSets],
    current: Evaluation,
    request: CheckRequest,
) -> Iterator[CheckResult]:
    """Yield the regressions that edited or removed rows hide, or could hide, in `current`.

    Of the three tests for a hidden regression, only the first that has a result is reported.
    """
    policy = _build_original_policy(request)
    allows_loosening = request.allows_loosening

    original_pairs = [test_sets.original_test_set for test_sets in counterfactuals]
    original_counts = aggregate_runs(aligned_runs._replace(pairs=original_pairs), policy)
    original = _evaluate_counterfactual(policy, original_counts, request)
    regressions = find_hidden_regressions(
        current, original, ORIGINAL_TEST_SET, allows_loosening=allows_loosening
    )

    # The edits affect the same rows in every run, so the variance between runs cannot explain
    # them, and the first pair is evaluated alone.
    edits_as_errors = counterfactuals[0].edits_as_errors
    if not regressions and edits_as_errors:
        error_evaluation = _evaluate_counterfactual(
            restrict_policy_to_deltas(policy), aggregate_counts(edits_as_errors, policy), request
        )
        regressions = find_hidden_regressions(
            current, error_evaluation, EDITS_AS_ERRORS, allows_loosening=allows_loosening
        )

    if regressions:
        yield from regressions
    else:
        yield from check_unbounded_removal(
            policy, counterfactuals[0].removed_row_count, allows_loosening=allows_loosening
        )
    yield from check_slice_supports(current, original, allows_loosening=allows_loosening)


def _build_original_policy(request: CheckRequest) -> Policy:
    """Return the policy of `request`, with the absolute limits that the original test set had.

    A minimum that was raised to suit the edited test set does not apply to the original one.
    """
    policy = request.policy
    if request.previous_rules is None:
        return policy
    return policy._replace(rules=policy.rules.replace_absolute_limits(request.previous_rules))


def _evaluate_counterfactual(
    policy: Policy, counts: CountsBySlice, request: CheckRequest
) -> Evaluation:
    """Evaluate `policy` on the `counts` of the baseline's examples, without any new class."""
    return evaluate_policy(
        restrict_policy_to_original_labels(policy, counts),
        counts,
        request.evaluation_date,
        allows_loosening=request.allows_loosening,
    )


def _reject_pass_from_duplicate_runs(
    baseline_runs: ModelRuns,
    candidate_runs: ModelRuns,
    evaluation: Evaluation,
    request: CheckRequest,
) -> None:
    """Raise `GateError` if the candidate would fail without its duplicate runs.

    A duplicate is identical to a baseline run or to an earlier candidate run, and can outweigh the
    new runs in the mean. For example, a job that stops early leaves the baseline's files in place.
    """
    if len(candidate_runs) == 1:
        return
    pair_counts = evaluation.contexts[None].counts.run_pairs

    def are_identical(earlier_run: Run, run: Run) -> bool:
        aligned_runs = align_runs([earlier_run], [run], request.policy, request.added_slice_columns)
        return aggregate_runs(aligned_runs, request.policy)[None].is_identical

    def is_duplicate(run_index: int) -> bool:
        # Only runs with equal confusion matrices need the costly comparison of their rows.
        counts = pair_counts[run_index]
        shared_matrix = (counts.shared_candidate or counts.candidate).matrix
        similar_runs = [
            run
            for run, pair in zip(baseline_runs, pair_counts, strict=False)
            if pair.baseline and pair.baseline.matrix == shared_matrix
        ]
        similar_runs += [
            candidate_runs[earlier_index]
            for earlier_index in range(run_index)
            if pair_counts[earlier_index].candidate.matrix == counts.candidate.matrix
        ]
        return any(are_identical(run, candidate_runs[run_index]) for run in similar_runs)

    duplicate_runs = []
    unique_runs = []
    for index, run in enumerate(candidate_runs):
        if is_duplicate(index):
            duplicate_runs.append(run)
        else:
            unique_runs.append(run)
    if not duplicate_runs or not unique_runs:
        return
    if evaluate_runs(baseline_runs, unique_runs, request).evaluation.verdict == "fail":
        raise GateError(
            "this run repeats another, or one of the baseline's, and the rest fail without it",
            duplicate_runs[0].metadata.name,
            "evaluate it again, or leave it out",
        )


def _check_sample_sizes(
    baseline: Run, candidate: Run, aligned: AlignedPair, request: CheckRequest
) -> Iterator[CheckResult]:
    """Yield a check if changes to the test set have lowered its effective sample size."""
    if not isinstance(candidate, PredictionTable):
        return
    if isinstance(aligned, PairedRuns):
        is_test_set_changed = aligned.counterfactuals is not None or aligned.test_set_diff.added > 0
        if not is_test_set_changed:
            return
    if isinstance(baseline, AggregatedRun):
        # Against a snapshot, new rows must come last, so the leading rows are the baseline's.
        baseline = candidate.take_first_rows(baseline.counts[None].example_count)
    yield from check_effective_sample_sizes(
        compute_sample_sizes(baseline, request.policy),
        compute_sample_sizes(candidate, request.policy),
        allows_loosening=request.allows_loosening,
    )
