"""Verification, from their counts alone, that two unpaired runs share a test set.

The runs must agree on the *support* (number of examples) of each class, overall and in each
slice, and on their groups and weights. If both have a *fingerprint*, which is an
order-independent digest of the ids in each class, the fingerprints must agree too.
"""

import operator
from collections.abc import Collection

from gate.comparison.aggregation import aggregate_run
from gate.comparison.model import UnpairedRuns
from gate.comparison.slice_columns import get_slice_column_names, require_slice_columns
from gate.errors import GateError
from gate.io.implicit_keys import reject_undeclared_key
from gate.io.runs import AggregatedRun, PredictionTable, Run
from gate.metrics.counts import ConfusionMatrix, Slice, compute_marginal_counts
from gate.metrics.definitions import ClassCounts
from gate.metrics.markers import NO_LABEL
from gate.policy.model import Policy
from gate.tasks.vocabulary import Vocabulary
from gate.text import format_list, quote_value
lazy from gate.io.joins import MAY_GROW_HINT, SAME_TEST_SET_HINT, WEIGHT_TOLERANCE

_BASELINE_TABLE_HINT = (
    "`test_set: may_change` needs the baseline as a table, which `gate accept` writes"
)
_TRANSPOSED_MATRIX_HINT = (
    "the column sums agree, so a matrix looks transposed: set `input.truth_axis` if both"
    " are, or else write both with the truth in rows"
)


def align_unpaired_runs(
    baseline_run: Run, candidate_run: Run, policy: Policy, added_slice_columns: Collection[str]
) -> UnpairedRuns:
    """Aggregate `baseline_run` and `candidate_run`, and verify that they share a test set.

    The baseline may lack `added_slice_columns`, which `policy` gained after it was stored.

    Raises:
        GateError: If the test sets differ in a way that `policy` does not allow, or a slice
            column is missing.
    """
    uses_fingerprint = any(
        isinstance(run, AggregatedRun) and run.fingerprint for run in (baseline_run, candidate_run)
    )
    baseline = aggregate_run(baseline_run, policy, includes_fingerprint=uses_fingerprint)
    candidate = aggregate_run(candidate_run, policy, includes_fingerprint=uses_fingerprint)

    _require_same_supports(
        baseline, candidate, None, policy.vocabulary, may_grow=policy.allows_new_examples
    )
    if baseline.counts[None].example_count == candidate.counts[None].example_count:
        _require_same_groups_and_weights(baseline, candidate)
    for run, aggregated in ((baseline_run, baseline), (candidate_run, candidate)):
        if uses_fingerprint and not aggregated.fingerprint and isinstance(run, PredictionTable):
            reject_undeclared_key(run)
    require_slice_columns(baseline_run, policy, added_slice_columns)
    require_slice_columns(candidate_run, policy)

    shared_candidate = None
    if baseline.fingerprint and candidate.fingerprint:
        shared_candidate = _verify_fingerprints(baseline, candidate, candidate_run, policy)
    if shared_candidate:
        _require_same_groups_and_weights(baseline, shared_candidate)

    baseline_columns = get_slice_column_names(baseline_run)
    may_grow = policy.allows_new_examples and shared_candidate is None
    for data_slice in sorted(filter(None, {*baseline.counts, *candidate.counts})):
        if data_slice.column in baseline_columns:
            _require_same_supports(
                baseline,
                shared_candidate or candidate,
                data_slice,
                policy.vocabulary,
                may_grow=may_grow,
            )
    return UnpairedRuns(baseline, candidate, shared_candidate)


def _require_same_groups_and_weights(baseline: AggregatedRun, candidate: AggregatedRun) -> None:
    """Raise `GateError` if the number of groups or the total weight of a class differs."""
    location = _format_location(baseline, candidate)
    baseline_groups = _get_group_count(baseline)
    candidate_groups = _get_group_count(candidate)
    if baseline_groups and candidate_groups and baseline_groups != candidate_groups:
        message = (
            f"different test sets: there are {baseline_groups:,} and {candidate_groups:,} groups"
        )
        raise GateError(message, location, SAME_TEST_SET_HINT)

    baseline_weighted = baseline.counts[None].weighted
    candidate_weighted = candidate.counts[None].weighted
    if baseline_weighted is None or candidate_weighted is None:
        return
    for label in sorted(baseline.counts[None].present_labels):
        baseline_weight = baseline_weighted.classes.get(label, ClassCounts()).support
        candidate_weight = candidate_weighted.classes.get(label, ClassCounts()).support
        if abs(baseline_weight - candidate_weight) > WEIGHT_TOLERANCE * baseline_weight:
            message = f"different test sets: the weights of class {quote_value(label)} differ"
            raise GateError(message, location, SAME_TEST_SET_HINT)


def _get_group_count(run: AggregatedRun) -> int | None:
    """Return the number of groups that a snapshot declares or the rows had. None without groups."""
    return run.group_count or run.counts[None].sampling_units.group_count


def _require_same_supports(
    baseline: AggregatedRun,
    candidate: AggregatedRun,
    data_slice: Slice | None,
    vocabulary: Vocabulary,
    *,
    may_grow: bool,
) -> None:
    """Raise `GateError` if a class's support in `data_slice` differs between the runs.

    If `may_grow` is true, the candidate may have more examples, but not fewer. `vocabulary` spells
    any marker in the message.
    """
    baseline_matrix = _get_matrix(baseline, data_slice)
    candidate_matrix = _get_matrix(candidate, data_slice)
    baseline_supports = compute_marginal_counts(baseline_matrix)
    candidate_supports = compute_marginal_counts(candidate_matrix)
    if candidate.counts[None].exact_match_label:
        # For sets of labels, this row holds false positives, which depend on the model.
        del baseline_supports[NO_LABEL], candidate_supports[NO_LABEL]
    is_mismatch = operator.gt if may_grow else operator.ne
    mismatched_labels = sorted(
        label
        for label in {*baseline_supports, *candidate_supports}
        if is_mismatch(baseline_supports[label], candidate_supports[label])
    )
    if not mismatched_labels:
        return

    has_only_grown = candidate_supports >= baseline_supports
    hint = MAY_GROW_HINT if has_only_grown and not may_grow else SAME_TEST_SET_HINT
    if baseline.metadata.format == "snapshot":
        hint += f". {_BASELINE_TABLE_HINT}"
    has_matrix_input = "matrix" in (baseline.metadata.format, candidate.metadata.format)
    if has_matrix_input and _is_either_transposed(baseline_matrix, candidate_matrix):
        hint = _TRANSPOSED_MATRIX_HINT

    slice_prefix = ""
    if data_slice is not None:
        slice_prefix = (
            f"in slice {quote_value(data_slice.column)} = {quote_value(data_slice.value)}, "
        )
    mismatches = [
        f"{quote_value(vocabulary.format_label(label))} has {baseline_supports[label]:,}"
        f" and {candidate_supports[label]:,}"
        for label in mismatched_labels
    ]
    raise GateError(
        f"different test sets: {slice_prefix}the examples per class (supports) differ between"
        f" baseline and candidate: {format_list(mismatches, str)}",
        _format_location(baseline, candidate),
        hint,
    )


def _get_matrix(run: AggregatedRun, data_slice: Slice | None) -> ConfusionMatrix:
    """Return the confusion matrix of `run` in `data_slice`, which is empty if it has no rows."""
    return run.counts[data_slice].matrix if data_slice in run.counts else {}


def _is_either_transposed(baseline: ConfusionMatrix, candidate: ConfusionMatrix) -> bool:
    """Return whether the supports would agree if one matrix, or both, were transposed."""
    return any(
        compute_marginal_counts(baseline, baseline_axis)
        == compute_marginal_counts(candidate, candidate_axis)
        for baseline_axis, candidate_axis in ((0, 1), (1, 0), (1, 1))
    )


def _verify_fingerprints(
    baseline: AggregatedRun, candidate: AggregatedRun, candidate_run: Run, policy: Policy
) -> AggregatedRun | None:
    """Raise `GateError` unless the candidate has the ids that the baseline's fingerprint covers.

    If `candidate_run` is a table with more examples than the baseline, its leading rows must be
    the baseline's examples, and their counts are returned. Otherwise the result is None.
    """
    baseline_example_count = baseline.counts[None].example_count
    hint = f"{SAME_TEST_SET_HINT}. {_BASELINE_TABLE_HINT}"
    shared_candidate = None
    if baseline_example_count < candidate.counts[None].example_count:
        hint = (
            "against a snapshot, a test set can be confirmed to have grown only if the new rows"
            f" come last. {_BASELINE_TABLE_HINT}"
        )
        if isinstance(candidate_run, PredictionTable):
            leading_rows = candidate_run.take_first_rows(baseline_example_count)
            shared_candidate = aggregate_run(leading_rows, policy, includes_fingerprint=True)

    expected = baseline.fingerprint or {}
    actual = (shared_candidate or candidate).fingerprint or {}
    mismatched_labels = sorted(
        label for label in {*expected, *actual} if expected.get(label) != actual.get(label)
    )
    if mismatched_labels:
        raise GateError(
            "different test sets: the fingerprint of the ids differs for"
            f" {format_list(list(map(policy.vocabulary.format_label, mismatched_labels)))}",
            _format_location(baseline, candidate),
            hint,
        )
    return shared_candidate


def _format_location(baseline: AggregatedRun, candidate: AggregatedRun) -> str:
    return f"{baseline.metadata.name} and {candidate.metadata.name}"
