"""Verification that two runs share a test set, and pairing of their rows.

A *role* is the purpose of a column (id, truth, group, a slice, ...), and is also its name in a
run's frame. A table with the `count` role is *pre-counted*: each row represents many examples.
"""

from collections.abc import Collection

lazy import narwhals as nw

from gate.comparison.aggregation import aggregate_run
from gate.comparison.model import (
    BASELINE_PREFIX,
    AlignedPair,
    PairedRuns,
    Pairing,
    TestSetDiff,
    UnpairedRuns,
)
from gate.comparison.slice_columns import require_slice_columns
from gate.comparison.unpaired import align_unpaired_runs
from gate.dataframe import col, operations
from gate.dataframe.operations import Frame
from gate.errors import GateError
from gate.io.implicit_keys import require_same_keys
from gate.io.runs import PredictionTable, Run
from gate.policy.model import Policy
lazy from gate.comparison.partial_labels import validate_partial_labels
lazy from gate.comparison.test_set_diff import attach_test_set_edits
lazy from gate.io.joins import (
    MAY_CHANGE_HINT,
    MAY_GROW_HINT,
    SAME_TEST_SET_HINT,
    build_mismatch_predicate,
    find_mismatches,
    find_missing_ids,
    join_tables,
    list_shared_roles,
    raise_diagnostics,
)

_SAVE_IDS_HINT = "run both models on the same inputs, and save a row with an id for each"
_NEW_BASELINE_HINT = "run `gate accept --force`, and have a maintainer grant --new-baseline"


def align_pair(
    baseline: Run | None,
    candidate: Run,
    policy: Policy,
    *,
    added_slice_columns: Collection[str] = (),
) -> AlignedPair:
    """Align two runs by pairing their rows or, if that is impossible, by aggregating each.

    Args:
        baseline: The baseline run, or None if the check has no baseline.
        candidate: The candidate run.
        policy: The policy, whose `test_set` says how the two test sets may differ.
        added_slice_columns: Slice columns that the policy gained after the baseline was stored,
            which the baseline may therefore lack.

    Raises:
        GateError: If the test sets differ in a way that `policy` does not allow, a slice column
            is missing, or `policy` requires paired rows and they cannot be paired.
    """
    if baseline is None:
        require_slice_columns(candidate, policy)
        return UnpairedRuns(None, aggregate_run(candidate, policy))

    if policy.test_set == "may_change":
        _require_ids(baseline)
        _require_ids(candidate)

    if isinstance(baseline, PredictionTable) and isinstance(candidate, PredictionTable):
        paired = _pair_rows(baseline, candidate, policy)
        if paired is not None:
            require_slice_columns(candidate, policy)
            if candidate.partial_labels:
                validate_partial_labels(paired, candidate.partial_labels, policy)
            return paired

    if policy.is_unlabelled:
        message = "without labels, each row's answers are compared, and these rows cannot be paired"
        raise GateError(message, candidate.metadata.name, _SAVE_IDS_HINT)
    unpaired = align_unpaired_runs(baseline, candidate, policy, added_slice_columns)
    _reject_unpaired_significance_test(baseline, candidate, policy)
    return unpaired


def _pair_rows(
    baseline: PredictionTable, candidate: PredictionTable, policy: Policy
) -> PairedRuns | None:
    """Return the paired rows of the two tables, or None if nothing identifies matching rows."""
    is_single_file = baseline.file_key is not None and baseline.file_key == candidate.file_key
    pairing = _choose_pairing(baseline, candidate, policy, is_single_file=is_single_file)
    if pairing == "none":
        return None

    if pairing == "group":
        if not is_single_file:
            require_same_keys(baseline, candidate, requires_same_order=False)
        sort_columns = list_shared_roles(baseline, candidate)
        baseline = _assign_ids_within_groups(baseline, sort_columns)
        candidate = _assign_ids_within_groups(candidate, sort_columns)

    key_column = col.POSITION if pairing == "position" else col.ID
    frame = _join_runs(baseline, candidate, key_column)
    if policy.is_unlabelled:
        frame = frame.with_columns(truth=nw.col(col.BASELINE_PREDICTION))

    if pairing == "position":
        is_row_aligned = policy.is_unlabelled or _has_equal_truths(frame)
        if not is_single_file:
            require_same_keys(baseline, candidate, requires_same_order=is_row_aligned)
        if not is_row_aligned:
            return None

    shared_row_count = operations.count_rows(frame)
    diff = TestSetDiff(
        added=candidate.row_count - shared_row_count,
        removed=baseline.row_count - shared_row_count,
    )
    paired = PairedRuns(frame, pairing, baseline, candidate, diff, is_single_file=is_single_file)

    has_row_keys = pairing != "position" and col.COUNT not in candidate.roles
    if policy.test_set == "may_change" and has_row_keys:
        _require_shared_ids(paired)
        return attach_test_set_edits(paired, policy)
    _reject_test_set_edits(paired, policy)
    return paired


def _choose_pairing(
    baseline: PredictionTable, candidate: PredictionTable, policy: Policy, *, is_single_file: bool
) -> Pairing:
    """Return the most reliable way of matching rows that both tables support."""
    common_roles = baseline.roles & candidate.roles
    is_either_precounted = col.COUNT in baseline.roles | candidate.roles
    if col.ID in common_roles and (col.COUNT in common_roles or not is_either_precounted):
        return "id"
    if is_either_precounted:
        # Pre-counted rows correspond by position only if they are the same rows of one file.
        return "position" if is_single_file else "none"
    if col.GROUP in common_roles:
        return "group"
    if baseline.row_count == candidate.row_count:
        return "position"
    if policy.allows_new_examples and baseline.row_count < candidate.row_count:
        return "position"
    return "none"


def _assign_ids_within_groups(table: PredictionTable, sort_columns: list[str]) -> PredictionTable:
    """Return `table` with an `id` made of each row's group and its rank within that group.

    Rows are ranked by `sort_columns`, and ties keep their order in the file.
    """
    rank = nw.col(col.POSITION).cum_count().over(col.GROUP, order_by=[*sort_columns, col.POSITION])
    ids = nw.concat_str(rank.cast(nw.String), nw.col(col.GROUP), separator=" ")
    return table._replace(frame=operations.materialize(table.frame.with_columns(id=ids)))


def _join_runs(baseline: PredictionTable, candidate: PredictionTable, key_column: str) -> Frame:
    """Return the inner join of the two tables on `key_column`, as in `PairedRuns.frame`.

    A slice column that only the baseline has is included without a prefix.
    """
    # `join_tables` always keeps the candidate's `row`.
    candidate_columns = [column for column in candidate.row_columns if column != col.ROW]
    candidate_columns.extend(candidate.roles - {col.ID})
    if candidate.partial_labels:
        candidate_columns.append(col.PARTIAL_LABEL)
    baseline_only_slices = baseline.slice_columns.keys() - candidate.roles
    return join_tables(
        candidate, baseline, key_column, BASELINE_PREFIX, candidate_columns, baseline_only_slices
    )


def _has_equal_truths(frame: Frame) -> bool:
    """Return whether both runs have the same true label on every paired row of `frame`."""
    mismatches = frame.filter(build_mismatch_predicate(col.TRUTH, BASELINE_PREFIX))
    return operations.count_rows(mismatches) == 0


def _require_shared_ids(paired: PairedRuns) -> None:
    """Raise `GateError` if the candidate has none of the baseline's rows."""
    baseline, candidate = paired.baseline, paired.candidate
    if paired.test_set_diff.removed == baseline.row_count:
        raise GateError(
            f"different test sets: {baseline.name} and {candidate.name} share no id",
            candidate.name,
            f"{SAME_TEST_SET_HINT}; for a wholly new one, {_NEW_BASELINE_HINT}",
        )


def _reject_test_set_edits(paired: PairedRuns, policy: Policy) -> None:
    """Raise `GateError` for removed or edited rows, and for added rows that `policy` forbids."""
    frame, baseline, candidate = paired.frame, paired.baseline, paired.candidate
    removal_hint = SAME_TEST_SET_HINT if policy.is_unlabelled else MAY_CHANGE_HINT
    diagnostics = list(find_missing_ids(baseline, candidate, frame, removal_hint))
    if not policy.allows_new_examples:
        addition_hint = SAME_TEST_SET_HINT if policy.is_unlabelled else MAY_GROW_HINT
        diagnostics += find_missing_ids(candidate, baseline, frame, addition_hint)
    diagnostics += find_mismatches(frame, candidate, baseline, BASELINE_PREFIX, policy.slice_config)
    raise_diagnostics(*diagnostics)


def _require_ids(run: Run) -> None:
    """Raise `GateError` unless `run` identifies its examples by id, group or fingerprint."""
    if isinstance(run, PredictionTable):
        has_ids = run.id_role in run.roles
    else:
        has_ids = bool(run.fingerprint)
    if not has_ids:
        raise GateError(
            "`test_set: may_change` needs an id for each row",
            run.metadata.name,
            "name the id with --id-column, and store the baseline as a table with `gate accept`",
        )


def _reject_unpaired_significance_test(baseline: Run, candidate: Run, policy: Policy) -> None:
    """Raise `GateError` if `baseline` has ids and `policy` tests a change for significance.

    The unpaired test has less power than the paired one, so a candidate could otherwise hide a
    regression by omitting its ids.
    """
    has_ids = isinstance(baseline, PredictionTable) and col.ID in baseline.roles
    if has_ids and policy.tests_significance:
        raise GateError(
            "the baseline has ids, and the candidate's rows cannot be paired with them, as"
            " `significant` needs",
            candidate.metadata.name,
            "save a row with an id for each example, or name their column with --id-column",
        )
