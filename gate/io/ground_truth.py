"""Join a run to a ground truth that is a separate input (`--truth`, "gold labels" in messages).

The ground truth supplies the true labels, and any ids, groups, weights and slice columns that the
run lacks. For an unlabelled test set, see `gate.io.unlabelled` instead.
"""

from collections import Counter
from collections.abc import Sequence

from gate.dataframe import col, operations
from gate.errors import GateError
from gate.io.columns.roles import ColumnRoles
from gate.io.implicit_keys import require_same_keys
from gate.io.input_spec import InputSpec
from gate.io.joins import find_mismatches, find_missing_ids, join_tables, raise_diagnostics
from gate.io.opening import OpenedInput
from gate.io.runs import GROUND_TRUTH_PREFIX, AggregatedRun, PredictionTable, Run
from gate.io.validation import drop_ignored_rows
from gate.metrics.counts import compute_marginal_counts
from gate.policy.model import SliceConfig
from gate.text import format_count, quote_value

_WRONG_GROUND_TRUTH_HINT = (
    "check that --truth names the right gold labels; a baseline that `gate accept` wrote keeps"
    " its own"
)


def validate_ground_truth(ground_truth: OpenedInput, models: Sequence[OpenedInput]) -> None:
    """Raise GateError if `ground_truth` is not a table, or is the predictions of any `models`."""
    if ground_truth.columns is None:
        raise GateError("gold labels must be a table or a list, not a matrix", "--truth")
    truth_indices = _get_column_indices(ground_truth.columns, col.TRUTH)
    for model in models:
        if model.columns is None:
            continue
        is_same_column = _get_column_indices(model.columns, col.PREDICTION) == truth_indices
        if is_same_column and model.spec.is_same_file(ground_truth.spec):
            message = f"the {model.spec.role}'s predictions are the gold labels themselves"
            raise GateError(message, "--truth", "check the paths and the column names")


def _get_column_indices(columns: ColumnRoles, role: str) -> tuple[int, ...] | int | None:
    """Return the indices of the indicator columns for `role`, or else its one column's index."""
    indicators = columns.indicators.get(role)
    return indicators.indices if indicators else columns.indices.get(role)


def join_ground_truth(spec: InputSpec, run: Run, ground_truth: PredictionTable) -> Run:
    """Return `run`, which was loaded from `spec`, with the columns of `ground_truth` added.

    A run that has only counts is returned unchanged, and so is a baseline that holds its own test
    set.

    Raises:
        GateError: If the rows cannot be matched, or the two describe different test sets.
    """
    # The policy's `test_set` can only let the baseline differ from the current ground truth.
    test_set = spec.policy.test_set if spec.policy and spec.is_baseline else "same"
    if isinstance(run, AggregatedRun):
        # In the other cases, the comparison with the other model verifies the test set.
        if test_set == "same" and spec.task.has_confusion_matrix:
            _require_same_supports(run, ground_truth)
        return run
    if spec.is_baseline and _has_own_test_set(run, ground_truth, test_set):
        return run
    if spec.vocabulary and col.TRUTH in run.roles and run.row_count < ground_truth.row_count:
        # `gate accept` stores a baseline without the ignored rows.
        ground_truth = drop_ignored_rows(ground_truth, spec.vocabulary)

    key = _choose_join_key(run, ground_truth)
    length_columns = _find_sentence_length_columns(run)
    run_columns = [col.POSITION, *run.roles, *length_columns]
    added_columns = ground_truth.roles - run.roles
    added_columns |= _find_sentence_length_columns(ground_truth) - length_columns
    joined = join_tables(run, ground_truth, key, GROUND_TRUTH_PREFIX, run_columns, added_columns)

    diagnostics = list(find_missing_ids(run, ground_truth, joined, _WRONG_GROUND_TRUTH_HINT, key))
    if test_set == "same":
        hint = "every example needs a prediction"
        diagnostics += find_missing_ids(ground_truth, run, joined, hint, key)
    diagnostics += find_mismatches(joined, run, ground_truth, GROUND_TRUTH_PREFIX, SliceConfig())
    raise_diagnostics(*diagnostics)
    return run._replace(frame=joined, ground_truth=ground_truth)


def _has_own_test_set(
    baseline: PredictionTable, ground_truth: PredictionTable, test_set: str
) -> bool:
    """Return whether `baseline` keeps its own true labels instead of joining `ground_truth`."""
    if col.TRUTH not in baseline.roles:
        return False
    if col.ID in baseline.roles:
        # A baseline with ids has its own row order, so it cannot be joined by position.
        return test_set == "may_change" or col.ID not in ground_truth.roles
    return test_set != "same" and baseline.row_count < ground_truth.row_count


def _choose_join_key(run: PredictionTable, ground_truth: PredictionTable) -> str:
    """Return the column to join on: the id, else the group, else the position."""
    shared_roles = run.roles & ground_truth.roles
    if col.ID in shared_roles:
        return col.ID
    if col.GROUP in shared_roles and operations.is_unique(ground_truth.frame, col.GROUP):
        return col.GROUP  # One true label applies to a group, such as the samples of one prompt.
    _require_same_row_order(run, ground_truth)
    return col.POSITION


def _require_same_row_order(run: PredictionTable, ground_truth: PredictionTable) -> None:
    """Raise GateError if the row counts or a key column show that a join by position is wrong."""
    if run.row_count != ground_truth.row_count:
        raise GateError(
            f"{format_count(run.row_count, 'prediction')} for {ground_truth.row_count:,} rows in"
            f" {ground_truth.name}",
            run.name,
            "without ids on both sides the rows must match one for one; a blank line counts as a"
            ' prediction only with `abstain: [""]`',
        )
    require_same_keys(run, ground_truth, requires_same_order=True)


def _require_same_supports(run: AggregatedRun, ground_truth: PredictionTable) -> None:
    """Raise GateError unless each class has as many examples in `run` as in `ground_truth`."""
    row_counts = operations.count_rows_by(ground_truth.frame, col.TRUTH)
    # An ignored row has an empty true label.
    expected = Counter({label: count for (label,), count in row_counts.items() if label})
    actual = compute_marginal_counts(run.counts[None].matrix)
    for label in sorted({*actual, *expected}):
        if actual[label] != expected[label]:
            raise GateError(
                f"different test sets: class {quote_value(label)} has {actual[label]:,} examples"
                f" here and {expected[label]:,} in {ground_truth.name}",
                run.metadata.name,
            )


def _find_sentence_length_columns(table: PredictionTable) -> set[str]:
    """Return the frame columns in which the spans task records tag counts and span ends."""
    return {name for name in table.frame.collect_schema() if name.endswith(("_tags", "_end"))}
