"""Assign a role, such as `id`, `truth` or `prediction`, to each column of a table.

`assign_column_roles` runs the steps in order of precedence. Each step chooses from the columns that
the earlier steps have left unassigned.
"""

from collections.abc import Mapping

from gate.dataframe import col
from gate.dataframe.operations import Table
from gate.errors import AmbiguousInputError, GateError
from gate.io.baseline.table import is_additional_run_column
from gate.io.columns.counts import find_count_column
from gate.io.columns.declared import (
    DeclaredNames,
    assign_declared_roles,
    collect_declared_names,
    require_single_match,
)
from gate.io.columns.indicators import detect_indicator_lists, find_indicator_columns
from gate.io.columns.names import describe_header, find_columns_by_name, is_conventional_name
from gate.io.columns.predictions import reject_ambiguous_prediction, reject_second_prediction_column
from gate.io.columns.roles import ColumnRoles
from gate.io.columns.score_detection import find_score_columns
from gate.io.columns.scores import ScoreColumns
from gate.io.columns.task_detection import reject_indicator_columns, require_single_labels
from gate.io.columns.undeclared import assign_only_label_column, find_best_named_columns
from gate.io.input_spec import InputSpec
from gate.text import normalize_text, quote_value


def assign_column_roles(table: Table, spec: InputSpec) -> ColumnRoles:
    """Return the roles of the columns of `table`, under the settings of `spec`.

    Raises:
        AmbiguousInputError: If the table has several plausible interpretations.
        GateError: If a required column is missing, or the declared names conflict.
    """
    if not table.header:
        raise GateError("the table has no columns", table.name)
    declared_names = collect_declared_names(table, spec)
    columns = assign_declared_roles(table, spec, declared_names)
    if spec.task.has_indicators:
        columns = _assign_indicators(table, spec, columns, declared_names)
    scores, score_error = _try_find_scores(table, spec, columns)
    columns = columns._replace(available_scores=scores)
    columns = _assign_conventional_names(table, spec, columns, declared_names, score_error)

    _require_matching_task(table, spec, columns)
    has_scores = scores is not None or score_error is not None
    _require_unambiguous_prediction(table, spec, columns, declared_names, has_scores=has_scores)
    columns = _select_scores_to_read(spec, columns, score_error)
    columns = _assign_label_column_by_elimination(table, spec, columns)
    _require_all_roles(table, spec, columns)
    columns = _assign_count(table, spec, columns, declared_names)

    # Score columns that are not read count as unused.
    other_columns = _find_unassigned_columns(
        table, spec, columns._replace(available_scores=columns.scores)
    )
    if spec.task.has_indicators:
        columns = _convert_indicator_lists(table, spec, columns)
    indices = dict(columns.indices)
    if spec.is_unlabelled and col.TRUTH not in spec.required_roles:
        # On an unlabelled test set, a truth column in a model's table is not read.
        indices.pop(col.TRUTH, None)
    return columns._replace(indices=indices, other_columns=other_columns)


def _find_unassigned_columns(table: Table, spec: InputSpec, columns: ColumnRoles) -> dict[int, str]:
    """Return, by index, the names of the columns with no role in this or another run or model."""
    header = list(map(normalize_text, table.header))
    assigned = set(columns.indices.values())
    for indicators in columns.indicators.values():
        assigned.update(indicators.indices)
    assigned.update(index for index, name in enumerate(header) if is_additional_run_column(name))
    if columns.available_scores:
        assigned.update(columns.available_scores.all_indices)
    if spec.other_model_column:
        assigned.update(find_columns_by_name(header, spec.other_model_column))
    return {index: name for index, name in enumerate(header) if index not in assigned}


def _assign_indicators(
    table: Table, spec: InputSpec, columns: ColumnRoles, declared_names: DeclaredNames
) -> ColumnRoles:
    """Return `columns` with the roles that are encoded as one 0/1 column per label."""
    unassigned_columns = _find_unassigned_columns(table, spec, columns)
    # `declared_names` has None where `spec` declares a pattern such as `true_{label}`.
    pattern_roles = {
        role
        for role in spec.required_roles
        if spec.get_declared_column(role) != declared_names[role]
    }
    missing_roles = [
        role
        for role in spec.required_roles
        if role not in columns.indices
        and (role in pattern_roles or not _has_conventional_name(unassigned_columns, role))
    ]
    indicators = find_indicator_columns(table, unassigned_columns, missing_roles, spec)
    for role in missing_roles:
        has_column = role in indicators or _has_conventional_name(unassigned_columns, role)
        if role in pattern_roles and not has_column:
            pattern = spec.get_declared_column(role)
            message = f"there are no columns {quote_value(pattern)} for the {role}"
            raise GateError(message, table.name, describe_header(table.header))
    return columns._replace(indicators=indicators)


def _has_conventional_name(unassigned_columns: Mapping[int, str], role: str) -> bool:
    return any(is_conventional_name(name, role) for name in unassigned_columns.values())


def _try_find_scores(
    table: Table, spec: InputSpec, columns: ColumnRoles
) -> tuple[ScoreColumns | None, GateError | None]:
    """Return the score columns, if any, and the error that finding them raised, if any.

    The error is deferred, because scores that nothing uses must not cause one.
    """
    if col.PREDICTION not in spec.required_roles or spec.task.score_semantics is None:
        return None, None
    unassigned_columns = _find_unassigned_columns(table, spec, columns)
    if col.TRUTH in columns.indices:
        truth_indices = [columns.indices[col.TRUTH]]
    else:
        truth_indices = find_best_named_columns(
            table, unassigned_columns, col.TRUTH, columns.indices
        )
    truth_index = truth_indices[0] if truth_indices and spec.task.has_confusion_matrix else None
    try:
        return find_score_columns(table, unassigned_columns, truth_index, spec), None
    except GateError as error:
        return None, error


def _assign_conventional_names(
    table: Table,
    spec: InputSpec,
    columns: ColumnRoles,
    declared_names: DeclaredNames,
    score_error: GateError | None,
) -> ColumnRoles:
    """Return `columns` with the undeclared id, prediction and truth assigned by their names."""
    for role in (col.ID, col.PREDICTION, col.TRUTH):
        is_undeclared = role in declared_names and declared_names[role] is None
        if not is_undeclared or role in columns.indicators:
            continue
        unassigned_columns = _find_unassigned_columns(table, spec, columns)
        matches = find_best_named_columns(table, unassigned_columns, role, columns.indices)
        if not matches:
            continue
        if len(matches) > 1:
            # The matches may be one indicator or score per label, which has a more useful error.
            if role != col.ID and _expects_single_true_labels(spec):
                reject_indicator_columns(table, spec)
            if role == col.PREDICTION and score_error:
                raise score_error
        index = require_single_match(table, matches, role)
        columns = columns._replace(indices={**columns.indices, role: index})
    return columns


def _expects_single_true_labels(spec: InputSpec) -> bool:
    return col.TRUTH in spec.required_roles and spec.task.has_confusion_matrix


def _require_matching_task(table: Table, spec: InputSpec, columns: ColumnRoles) -> None:
    """Raise AmbiguousInputError if the task expects single labels, and the table has sets."""
    if spec.is_unlabelled and spec.task.has_confusion_matrix and col.PREDICTION in columns.indices:
        require_single_labels(table, columns.indices[col.PREDICTION], spec)
    if not _expects_single_true_labels(spec):
        return
    if col.TRUTH in columns.indices:
        require_single_labels(table, columns.indices[col.TRUTH], spec)
    else:
        reject_indicator_columns(table, spec)


def _require_unambiguous_prediction(
    table: Table,
    spec: InputSpec,
    columns: ColumnRoles,
    declared_names: DeclaredNames,
    *,
    has_scores: bool,
) -> None:
    if col.PREDICTION not in spec.required_roles or col.PREDICTION in columns.indicators:
        return
    unassigned_columns = _find_unassigned_columns(table, spec, columns)
    declared_name = declared_names[col.PREDICTION]
    if declared_name is None:
        reject_ambiguous_prediction(
            table, columns.indices, unassigned_columns, spec, has_scores=has_scores
        )
    elif declared_name and declared_name == declared_names[col.TRUTH]:
        reject_second_prediction_column(table, unassigned_columns, declared_name)


def _select_scores_to_read(
    spec: InputSpec, columns: ColumnRoles, score_error: GateError | None
) -> ColumnRoles:
    """Return `columns` with `scores` set if they are to be read, or raise the deferred error.

    Optional scores that are merely ambiguous, or that `spec` allows to be dropped, are skipped
    without an error.
    """
    are_required = col.PREDICTION not in columns.present_roles or spec.requires_scores
    if not (are_required or spec.reads_optional_scores):
        return columns
    can_skip = spec.drops_invalid_scores or isinstance(score_error, AmbiguousInputError)
    if score_error and (are_required or not can_skip):
        raise score_error
    return columns._replace(scores=columns.available_scores)


def _assign_label_column_by_elimination(
    table: Table, spec: InputSpec, columns: ColumnRoles
) -> ColumnRoles:
    """Return `columns` with the only label column assigned, if the one required role lacks one."""
    if len(spec.required_roles) != 1 or columns.scores:
        return columns
    if spec.required_roles[0] in columns.present_roles:
        return columns
    unassigned_columns = _find_unassigned_columns(table, spec, columns)
    indices = assign_only_label_column(table, unassigned_columns, columns.indices, spec)
    return columns._replace(indices=indices)


def _require_all_roles(table: Table, spec: InputSpec, columns: ColumnRoles) -> None:
    """Raise GateError if a required role has no column. Scores can replace the prediction."""
    present_roles = columns.present_roles
    if columns.available_scores:
        present_roles.add(col.PREDICTION)
    for role in spec.required_roles:
        if role in present_roles:
            continue
        hint = f"{describe_header(table.header)}; name it with --{role}-column or `input.{role}`"
        if role == col.TRUTH and col.PREDICTION in spec.required_roles:
            hint += ", or give gold labels with --truth"
        elif role == col.PREDICTION:
            hint += "; name scores with --scores or --score-column"
        raise GateError(f"cannot tell which column holds the {role}", table.name, hint)


def _assign_count(
    table: Table, spec: InputSpec, columns: ColumnRoles, declared_names: DeclaredNames
) -> ColumnRoles:
    """Return `columns` with the count column, if the table is pre-counted."""
    indices = dict(columns.indices)
    supports_counts = spec.task.has_confusion_matrix and col.WEIGHT not in indices
    # A row that is joined to a separate ground truth is always one example.
    if declared_names[col.COUNT] is None and spec.is_self_contained:
        unassigned_columns = _find_unassigned_columns(table, spec, columns)
        eligible_columns = {
            index: name
            for index, name in unassigned_columns.items()
            if name not in spec.auxiliary_columns
        }
        key_indices = [
            index
            for index in range(len(table.header))
            if index not in unassigned_columns and index != indices.get(col.ID)
        ]
        count_index = find_count_column(
            table,
            key_indices,
            eligible_columns,
            has_ids=col.ID in indices,
            by_name_only=columns.scores is not None or not supports_counts,
        )
        if count_index is not None:
            indices[col.COUNT] = count_index
    if col.COUNT in indices and not supports_counts:
        message = "pre-counted rows can have neither weights, nor label sets, nor spans"
        raise GateError(message, table.name, "give a row for each example")
    return columns._replace(indices=indices)


def _convert_indicator_lists(table: Table, spec: InputSpec, columns: ColumnRoles) -> ColumnRoles:
    """Return `columns` with each label column of lists like [0, 1, 0] moved to `indicators`."""
    indices = dict(columns.indices)
    indicators = dict(columns.indicators)
    for role in spec.required_roles:
        if role in indices and (list_column := detect_indicator_lists(table, indices[role], spec)):
            indicators[role] = list_column
            del indices[role]
    return columns._replace(indices=indices, indicators=indicators)
