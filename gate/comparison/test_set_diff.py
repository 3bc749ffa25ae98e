"""Detection of edits to the test set, under `test_set: may_change`.

Removing or relabelling the rows that the candidate gets wrong would hide a regression. This
module counts the edits, and builds the counterfactual test sets on which the rules evaluate the
policy again (see `CounterfactualTestSets`).

The *shared roles* are the columns that describe the example rather than the model and that both
runs have: the truth, and any slices, group and weight.
"""

from collections.abc import Collection

lazy import narwhals as nw

from gate.comparison.model import BASELINE_PREFIX, CounterfactualTestSets, PairedRuns
from gate.dataframe import col, operations
from gate.dataframe.operations import Frame
from gate.io.joins import build_mismatch_predicate, list_shared_roles
from gate.policy.model import Policy

_MIN_RETAINED_WEIGHT_RATIO = 0.1
"""A row counts as removed if its share of the total weight falls below this multiple of its
original share, since it then hardly affects any metric."""

_BASELINE_TRUTH = col.get_baseline_name(col.TRUTH)
_BASELINE_SCORES = col.get_baseline_name(col.SCORES)


def attach_test_set_edits(paired: PairedRuns, policy: Policy) -> PairedRuns:
    """Return `paired` with its edited rows counted in `test_set_diff`.

    If any row was edited or removed, the result also has `counterfactuals`, built for the task
    and the labels of `policy`.
    """
    shared_roles = list_shared_roles(paired.baseline, paired.candidate)
    edit_counts = {
        role: operations.count_rows(
            paired.frame.filter(build_mismatch_predicate(role, BASELINE_PREFIX))
        )
        for role in shared_roles
    }
    diff = paired.test_set_diff._replace(
        relabelled=edit_counts[col.TRUTH],
        regrouped=edit_counts.get(col.GROUP, 0),
        reweighted=edit_counts.get(col.WEIGHT, 0),
    )
    if not diff.removed and not any(edit_counts.values()):
        return paired._replace(test_set_diff=diff)
    counterfactuals = _build_counterfactuals(paired, shared_roles, policy)
    return paired._replace(test_set_diff=diff, counterfactuals=counterfactuals)


def _build_counterfactuals(
    paired: PairedRuns, shared_roles: list[str], policy: Policy
) -> CounterfactualTestSets:
    baseline_labels = policy.task.find_present_labels(paired.baseline.frame)
    candidate_labels = policy.task.find_present_labels(paired.candidate.frame)
    new_labels = candidate_labels - baseline_labels

    label_columns = [*col.JOINT_COLUMNS, _BASELINE_TRUTH]
    shared_rows = paired.frame.with_columns(nw.col(label_columns).cast(nw.String))
    if new_labels:
        # Adding a new class to the label set of an existing row is not a correction of that row.
        shared_rows = policy.task.remove_labels(shared_rows, new_labels)

    original_rows = _restore_original_test_set(shared_rows, paired, shared_roles, policy)
    removed_row_count = operations.count_rows(original_rows.filter(col.IS_REMOVED))
    original_test_set = PairedRuns(original_rows, "id", paired.baseline, paired.candidate)

    error_rows = _convert_edits_to_errors(shared_rows, shared_roles, policy)
    edits_as_errors = None if error_rows is None else original_test_set._replace(frame=error_rows)
    return CounterfactualTestSets(
        original_test_set, removed_row_count, edits_as_errors, frozenset(new_labels)
    )


def _restore_original_test_set(
    shared_rows: Frame, paired: PairedRuns, shared_roles: list[str], policy: Policy
) -> Frame:
    """Return the paired rows of `CounterfactualTestSets.original_test_set`.

    The result has the columns that counting needs, any scores, and `is_removed`.
    """
    baseline, candidate = paired.baseline, paired.candidate
    is_removed = nw.lit(False)
    if col.WEIGHT in shared_roles:
        is_removed = _build_negligible_weight_predicate(shared_rows)
    shared_rows = shared_rows.with_columns(is_removed=is_removed)
    shared_rows = _restore_baseline_values(shared_rows, shared_roles)

    deleted_rows = baseline.frame.join(candidate.frame.select(col.ID), on=col.ID, how="anti")
    deleted_rows = deleted_rows.with_columns(
        baseline_prediction=nw.col(col.PREDICTION),
        # Negation keeps these row numbers distinct from the candidate's.
        row=0 - nw.col(col.ROW).cast(nw.Int64),
        is_removed=nw.lit(True),
    )

    columns = [*_select_counting_columns(shared_roles), nw.col(col.IS_REMOVED)]
    if col.SCORES in candidate.roles:
        if col.SCORES in baseline.roles:
            deleted_rows = deleted_rows.rename({col.SCORES: _BASELINE_SCORES})
            columns.append(nw.col(_BASELINE_SCORES))
        # Any row's scores serve as a placeholder: score metrics substitute the worst-case
        # scores wherever `is_removed` is true.
        placeholder_scores = operations.materialize(candidate.frame.select(col.SCORES).head(1))
        deleted_rows = deleted_rows.join(placeholder_scores, how="cross")
        columns.append(nw.col(col.SCORES))

    rows = operations.materialize(
        nw.concat([shared_rows.select(columns), deleted_rows.select(columns)])
    )
    imputed_rows = policy.task.impute_worst_predictions(
        rows.filter(col.IS_REMOVED), policy.vocabulary.labels
    )
    retained_rows = rows.filter(~nw.col(col.IS_REMOVED))
    return operations.materialize(nw.concat([retained_rows, imputed_rows]))


def _build_negligible_weight_predicate(shared_rows: Frame) -> nw.Expr:
    """Return a predicate for the rows that count as removed by `_MIN_RETAINED_WEIGHT_RATIO`."""
    candidate_weight = nw.col(col.WEIGHT)
    baseline_weight = nw.col(col.get_baseline_name(col.WEIGHT))
    ((candidate_total, baseline_total),) = operations.collect_rows(
        shared_rows.select(candidate_weight.sum(), baseline_weight.sum())
    )
    scaled_total = _MIN_RETAINED_WEIGHT_RATIO * candidate_total
    is_negligible: nw.Expr = candidate_weight * baseline_total < baseline_weight * scaled_total
    return is_negligible


def _convert_edits_to_errors(
    shared_rows: Frame, shared_roles: list[str], policy: Policy
) -> Frame | None:
    """Return the paired rows of `CounterfactualTestSets.edits_as_errors`.

    On an edited row, the baseline predicts the original truth. The candidate predicts the new
    truth if the row was relabelled, and otherwise a value that is always wrong. On any other row,
    both models have the baseline's prediction. Returns None if no row was edited.
    """
    is_changed_by_role = {
        role: nw.col(role) != nw.col(col.get_baseline_name(role))
        for role in shared_roles
        if role not in (col.GROUP, col.WEIGHT)
    }
    is_edited = nw.any_horizontal(*is_changed_by_role.values(), ignore_nulls=False)
    if not operations.count_rows(shared_rows.filter(is_edited)):
        return None

    is_relabelled = is_changed_by_role[col.TRUTH]
    wrong_prediction = (
        nw.when(is_relabelled).then(col.TRUTH).otherwise(nw.lit(policy.task.wrong_prediction))
    )
    rows = shared_rows.with_columns(
        prediction=nw.when(is_edited).then(wrong_prediction).otherwise(col.BASELINE_PREDICTION),
        baseline_prediction=(
            nw.when(is_edited).then(_BASELINE_TRUTH).otherwise(col.BASELINE_PREDICTION)
        ),
    )
    rows = _restore_baseline_values(rows, shared_roles)
    return operations.materialize(rows.select(_select_counting_columns(shared_roles)))


def _restore_baseline_values(frame: Frame, roles: Collection[str]) -> Frame:
    """Return the paired `frame` with the column of each of `roles` taken from the baseline."""
    return frame.with_columns(**{role: nw.col(col.get_baseline_name(role)) for role in roles})


def _select_counting_columns(shared_roles: Collection[str]) -> list[nw.Expr]:
    """Return the columns that counting needs, cast to types that are the same for both runs."""
    roles = dict.fromkeys([*col.JOINT_COLUMNS, *shared_roles])
    string_columns = [role for role in roles if role != col.WEIGHT]
    columns = [nw.col(string_columns).cast(nw.String), nw.col(col.ROW).cast(nw.Int64)]
    if col.WEIGHT in shared_roles:
        columns.append(nw.col(col.WEIGHT))
    return columns
