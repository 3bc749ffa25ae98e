"""Validate a run's scores, and derive its predictions from them if it has no prediction column.

The arithmetic is in `gate.dataframe.kernels.decisions`, which runs on batches of rows in Polars or
Spark. This module plans that work, and turns its results into predictions and errors.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.kernels import decisions
from gate.dataframe.operations import Frame, OutputTypes, format_row_location
from gate.errors import Diagnostic, GateError
from gate.io.baseline.table import STORED_PREFIX
from gate.io.columns.roles import SCORE_LABELS_ROLE
from gate.io.input_spec import InputSpec
from gate.io.runs import PredictionTable, ScoreConfig
from gate.io.scores.config import build_score_config, is_binary, list_label_thresholds
from gate.io.scores.label_order import (
    can_infer_label_order,
    require_plausible_order,
    resolve_score_labels,
)
from gate.metrics.markers import NO_PREDICTION, resolve_abstention
from gate.policy.model import InputConfig
from gate.tasks.set_cells import ITEM_SEPARATOR
from gate.tasks.vocabulary import Vocabulary
from gate.text import quote_value

_PREDICTION_INDEX_COLUMN = "predicted_index"
"""The kernel's input for a top score: the index of the predicted label."""
_ERROR_CODE_COLUMN = "error_code"
"""The kernel's output that holds `decisions.VALID` or a key of `_MESSAGES_AND_HINTS`."""
_DECISION_COLUMN = "decision"
"""The kernel's output that holds an encoded label set, or else a label index.

The index is negative if the score is below the threshold. For a top score it is otherwise 0.
"""
_DECIDED_LABEL_COLUMN = "decided_label"
"""The label that the index in `_DECISION_COLUMN` stands for."""

_MESSAGES_AND_HINTS = {
    decisions.NOT_PROBABILITY: (
        "the scores are not probabilities: one lies outside 0 to 1",
        "if they are logits or log probabilities, say so with --scale or `input.scale`",
    ),
    decisions.SUM_NOT_ONE: (
        "the scores of a row do not sum to one",
        "save one for every class. If they are logits, or log probabilities that leave out other"
        " answers, give --scale logit or `input.scale: logit`",
    ),
    decisions.NOT_A_NUMBER: (
        "a row's scores are NaN, are no numbers, or do not cover each of the {label_count:,} labels"
        " once",
        "save a number for every label in every row, and for nothing that is no label",
    ),
}


def apply_scores(run: PredictionTable, vocabulary: Vocabulary, spec: InputSpec) -> PredictionTable:
    """Return `run`, which was loaded from `spec`, with validated scores and a `score_config`.

    In the resulting frame, `scores` is a vector in the order of the labels of `vocabulary`, and
    there is always a `prediction` column. Scores that are not probabilities are accepted unless a
    threshold or a declared scale applies to them; `ScoreConfig.scale_error` then records why.

    Raises:
        GateError: If the scores or the threshold are invalid, or do not match the labels.
    """
    assert run.columns.scores is not None
    is_stored = run.columns.scores.name.startswith(STORED_PREFIX)
    config = spec.config
    labels = list(vocabulary.labels)
    score_labels = resolve_score_labels(run, vocabulary, spec)
    score_config = build_score_config(run, vocabulary, spec, score_labels)
    plan = _build_kernel_plan(score_config, vocabulary, config, score_labels)
    frame = _transform_scores(run.frame, score_config, labels, plan)

    scale_error = _find_scale_error(run.name, frame, len(labels))
    score_config = score_config._replace(scale_error=scale_error)
    if not is_stored:
        _reject_unknown_label_columns(run, score_config, config)
    applies_threshold = score_config.determines_prediction and score_config.threshold is not None
    if scale_error and (applies_threshold or config.scale):
        raise GateError(*scale_error)
    if can_infer_label_order(run, score_config) and not config.matrix_order:
        require_plausible_order(run.name, frame, labels)

    frame, decision = _build_decision_expression(frame, score_config, config, vocabulary)
    if score_config.determines_prediction:
        # Use the data type that a prediction column has when it is read.
        dtype = nw.Categorical() if run.table.backend == "polars" else nw.String()
        frame = frame.with_columns(prediction=decision.cast(dtype))
    else:
        if is_stored and (is_binary(score_config) or score_config.is_independent):
            differing_rows = frame.filter(nw.col(col.PREDICTION).cast(nw.String) != decision)
            run = run._replace(had_threshold=operations.count_rows(differing_rows) > 0)
        score_config = score_config._replace(threshold=None, is_default_threshold=False)
    if score_config.is_independent:
        # The kernel has dropped the scores of labels that are not in the policy.
        score_config = score_config._replace(labels=labels)
    frame = frame.drop(_ERROR_CODE_COLUMN, _DECISION_COLUMN, _DECIDED_LABEL_COLUMN, strict=False)
    return run._replace(frame=operations.materialize(frame), score_config=score_config)


def _build_kernel_plan(
    score_config: ScoreConfig, vocabulary: Vocabulary, config: InputConfig, score_labels: list[str]
) -> dict[str, Any]:
    """Return the `plan` of `decisions.transform_scores`, as plain values that Spark can send."""
    output_indices = {label: index for index, label in enumerate(score_config.labels)}
    input_indices = {label: index for index, label in enumerate(score_labels)}
    input_indices |= {
        alias: input_indices[label]
        for alias, label in vocabulary.aliases.items()
        if label in input_indices
    }
    if score_config.kind == "per_label":
        output_index_by_input = [output_indices[label] for label in score_labels]
    else:
        output_index_by_input = [0]
    return {
        "kind": score_config.kind,
        "scale": config.scale,
        "as_log_odds": score_config.is_log_odds,
        "label_count": len(vocabulary.labels),
        "labels": list(vocabulary.labels),
        "separator": ITEM_SEPARATOR if score_config.is_independent else "",
        "label_indices": output_index_by_input,
        "columns": input_indices,
        "scored_label_count": len(score_config.labels),
        "positive": score_config.positive_index,
        "thresholds": list_label_thresholds(score_config, vocabulary),
    }


def _transform_scores(
    frame: Frame, score_config: ScoreConfig, labels: list[str], plan: Mapping[str, Any]
) -> Frame:
    """Return `frame` with normalized `scores`, and with each row's error code and decision."""
    if score_config.kind == "top":
        label_indices = operations.build_index_mapping(col.PREDICTION, labels)
        frame = operations.map_columns(frame, **{_PREDICTION_INDEX_COLUMN: label_indices})
    input_columns = [
        name
        for name in (col.SCORES, SCORE_LABELS_ROLE, _PREDICTION_INDEX_COLUMN)
        if name in frame.collect_schema()
    ]
    output_types: OutputTypes = {
        col.SCORES: "vector",
        _ERROR_CODE_COLUMN: "code",
        _DECISION_COLUMN: "text" if score_config.is_independent else "code",
    }
    transform = partial(decisions.transform_scores, plan=plan)
    return operations.map_batches(frame, input_columns, transform, output_types)


def _find_scale_error(source_name: str, frame: Frame, label_count: int) -> Diagnostic | None:
    """Return why the scores in `frame` are not probabilities, or None if they are.

    Such scores can still serve where the scale does not matter, as in a ranking.

    Raises:
        GateError: If a row does not have a number for each of the `label_count` labels.
    """
    row_code = nw.col(_ERROR_CODE_COLUMN)
    ((error_code,),) = operations.collect_rows(frame.select(row_code.max()))
    if error_code == decisions.VALID:
        return None
    if error_code == decisions.SUM_NOT_ONE:
        out_of_range_rows = frame.filter(row_code == decisions.NOT_PROBABILITY)
        if operations.count_rows(out_of_range_rows):
            error_code = decisions.NOT_PROBABILITY
    message, hint = _MESSAGES_AND_HINTS[error_code]
    location = format_row_location(source_name, frame, row_code == error_code)
    diagnostic = Diagnostic(message.format(label_count=label_count), location, hint)
    if error_code == decisions.NOT_A_NUMBER:
        raise GateError(*diagnostic)
    return diagnostic


def _reject_unknown_label_columns(
    run: PredictionTable, score_config: ScoreConfig, config: InputConfig
) -> None:
    """Raise GateError if `run` has a score column for an unknown label that may matter.

    Such a column is harmless only if the known labels' probabilities sum to one without it. That
    cannot be verified for independent labels, nor for logits, which softmax always normalizes.
    """
    assert run.columns.scores is not None
    names = run.columns.scores.unknown_label_columns
    is_sum_verified = not (
        score_config.scale_error or score_config.is_independent or config.scale == "logit"
    )
    if names and not is_sum_verified:
        raise GateError(
            f"the column {quote_value(names[0])} seems to score a class that is not a label",
            run.name,
            "if it does, add the class to `labels`, or to `abstain`; if not, list the column under"
            " `slices.search.without`",
        )


def _build_decision_expression(
    frame: Frame, score_config: ScoreConfig, config: InputConfig, vocabulary: Vocabulary
) -> tuple[Frame, nw.Expr]:
    """Return a frame, and an expression on it for the prediction that the scores give, as text."""
    decision = nw.col(_DECISION_COLUMN)
    if score_config.is_independent:
        return frame, decision.cast(nw.String)
    if score_config.kind == "top":
        label = nw.col(col.PREDICTION)
    else:
        label_names = operations.build_name_mapping(_DECISION_COLUMN, score_config.labels)
        frame = operations.map_columns(frame, **{_DECIDED_LABEL_COLUMN: label_names})
        label = nw.col(_DECIDED_LABEL_COLUMN)
    fallback = nw.lit(NO_PREDICTION)
    if config.fallback:
        fallback = nw.lit(resolve_abstention(config.fallback, vocabulary.spellings))
    return frame, nw.when(decision < 0).then(fallback).otherwise(label.cast(nw.String))
