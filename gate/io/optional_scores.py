"""Read the scores that no limit requires, without ever causing an error.

Scores are *optional* if the input also has a prediction column, and the policy has no limit on a
metric of scores. They then only explain a result, so invalid ones are left unused.
"""

from collections.abc import Mapping
from typing import TypeGuard

from gate.dataframe import col, operations
from gate.errors import GateError
from gate.io.columns.roles import SCORE_LABELS_ROLE, ColumnRoles
from gate.io.runs import ModelRuns, PredictionTable, Run
from gate.io.validation import get_vector_columns
from gate.tasks.vocabulary import Vocabulary
from gate.text import normalize_text
lazy from gate.io.scores.decisions import apply_scores


def select_available_scores(columns: ColumnRoles) -> ColumnRoles:
    """Return `columns` with its `available_scores`, if any, selected for reading."""
    scores = columns.available_scores
    if scores is None:
        return columns
    score_indices = set(scores.all_indices)
    other_columns = {
        index: name for index, name in columns.other_columns.items() if index not in score_indices
    }
    return columns._replace(scores=scores, other_columns=other_columns)


def collect_optional_scores(
    runs_by_role: Mapping[str, ModelRuns], vocabulary: Vocabulary
) -> dict[str, ModelRuns]:
    """Return `runs_by_role` with the scores that were skipped when the runs were loaded.

    Only the score columns are read. They are joined to the loaded rows, and validated against
    `vocabulary` as by `apply_optional_scores`.
    """
    try:
        runs_with_scores = {
            role: list(map(_collect_score_columns, runs)) for role, runs in runs_by_role.items()
        }
    except GateError:
        return dict(runs_by_role)
    return apply_optional_scores(runs_with_scores, vocabulary)


def apply_optional_scores(
    runs_by_role: Mapping[str, ModelRuns], vocabulary: Vocabulary
) -> dict[str, ModelRuns]:
    """Validate against `vocabulary` the scores in `runs_by_role` that were read but not applied.

    If any are invalid, they are dropped from all the runs, so that the runs keep equal columns.
    """

    def apply_to_run(run: Run) -> Run:
        if not _has_unapplied_scores(run):
            return run
        assert run.spec is not None
        return apply_scores(run, vocabulary, run.spec)

    try:
        return {role: list(map(apply_to_run, runs)) for role, runs in runs_by_role.items()}
    except GateError:
        return {
            role: list(map(_drop_unapplied_scores, runs)) for role, runs in runs_by_role.items()
        }


def _has_unapplied_scores(run: Run) -> TypeGuard[PredictionTable]:
    return isinstance(run, PredictionTable) and bool(run.columns.scores) and not run.score_config


def _collect_score_columns(run: Run) -> Run:
    """Return `run` with any score columns that it has not read, as they are in its table."""
    if not isinstance(run, PredictionTable) or run.columns.scores:
        return run
    columns = select_available_scores(run.columns)
    if columns.scores is None:
        return run
    vector_columns = get_vector_columns(ColumnRoles({}, scores=columns.scores))
    scores = run.table.read_columns({}, hash_ids=False, vector_columns=vector_columns)
    frame = operations.join_left(run.frame, scores.select(col.ROW, *vector_columns), col.ROW)
    return run._replace(columns=columns, frame=frame)


def _drop_unapplied_scores(run: Run) -> Run:
    """Return `run` without the scores that it has read but not applied. They become unused."""
    if not _has_unapplied_scores(run):
        return run
    assert run.columns.scores is not None
    score_columns = {
        index: normalize_text(run.table.header[index]) for index in run.columns.scores.all_indices
    }
    other_columns = dict(sorted({**run.columns.other_columns, **score_columns}.items()))
    return run._replace(
        columns=run.columns._replace(scores=None, other_columns=other_columns),
        frame=run.frame.drop(col.SCORES, SCORE_LABELS_ROLE, strict=False),
    )
