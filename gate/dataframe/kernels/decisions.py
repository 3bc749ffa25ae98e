"""Row-wise kernels that turn a model's raw scores into probabilities and decisions.

Scores are a two-dimensional array with one row per example. They are *exclusive* if a row is one
distribution over the labels, and *independent* if each label has its own probability, as in a
multi-label task. A *decision* is the prediction that the scores imply. Start at `transform_scores`.

The module also converts between label sets and indicator vectors, which hold 0 or 1 for each label.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gate.dataframe.literals import parse_literal
from gate.dataframe.operations import Arrays
from gate.metrics.arrays import Array
from gate.text import NUMBER_PATTERN

# The error codes of a row of scores, which `transform_scores` returns in the column `error_code`.
VALID = 0
NOT_PROBABILITY = 1
SUM_NOT_ONE = 2
NOT_A_NUMBER = 3

_SCORE = re.compile(rf"(?i)(?<![\w.])(?:{NUMBER_PATTERN}|[-+]?(?:inf(?:inity)?|nan))(?![\w.])")

_PARSE_ERRORS = AttributeError, KeyError, StopIteration, SyntaxError, TypeError, ValueError
"""The exceptions that a malformed cell of scores can cause."""

_RANGE_TOLERANCE = 1e-4
"""How far a probability may lie outside [0, 1]. fastText's probabilities reach 1.00001."""

# The parameters of `_estimate_sum_tolerance`.
_MIN_SUM_TOLERANCE = 0.005
_MAX_SUM_TOLERANCE = 0.05
_PRECISION_SAMPLE_ROWS = 100
_ROUNDED_DECIMAL_COUNTS = (2, 3, 4)
_UNROUNDED_DECIMAL_COUNT = 9

_DEFAULT_THRESHOLD = 0.5
"""The threshold of independent scores if none is set."""


def transform_scores(rows: Arrays, plan: Mapping[str, Any]) -> Arrays:
    """Validate raw scores, put them in the order of the labels, and derive a decision from them.

    Args:
        rows: Has `scores`, as numbers or as text. It may have `order`, a list of the labels of each
            row's scores. For top scores it has `predicted_index`, the index of the predicted label
            or -1.
        plan: The settings, as plain values that Spark can send.

            - `kind`: "per_label" for a score per label, "positive_label" for the score of the
              positive label, or "top" for the score of the predicted label.
            - `scale`: The scale of the raw scores, or None if it is not declared.
            - `as_log_odds`: Whether to return log-odds instead of probabilities.
            - `labels`, `label_count`: The policy's labels, and their number.
            - `scored_label_count`: The number of labels that have scores, including retired labels.
            - `columns`: The index among the raw scores of each label and alias.
            - `label_indices`: The label index of each raw score.
            - `separator`: The separator of a label set if the scores are independent, else "".
            - `positive`: The index of the positive label of a binary threshold, or None.
            - `thresholds`: The threshold of each label, or None.

    Returns:
        `scores`; `error_code`, the error code of each row; and `decision`. The decision is an
        encoded label set for independent scores. Otherwise it is -1 where the top score is below
        its threshold, and elsewhere a label index, or 0 for the kind "top".
    """
    is_independent = bool(plan["separator"])
    is_exclusive = plan["kind"] == "per_label" and not is_independent
    raw_scores = _read_raw_scores(rows, plan)
    probabilities = _to_probabilities(raw_scores, plan["scale"], is_exclusive=is_exclusive)
    error_codes = _validate_probabilities(probabilities, is_exclusive=is_exclusive)
    if plan["kind"] == "top":
        scores, decisions = _transform_top_scores(probabilities, rows["predicted_index"], plan)
        return {"scores": scores, "error_code": error_codes, "decision": decisions}

    log_odds = None
    if plan["as_log_odds"]:
        log_odds = _to_log_odds(raw_scores, plan["scale"], is_exclusive=is_exclusive)
    probabilities, scores = _align_with_labels(probabilities, log_odds, plan)

    if is_independent:
        label_count = plan["label_count"]  # The columns beyond these belong to retired labels.
        thresholds = np.array(plan["thresholds"] or _DEFAULT_THRESHOLD)
        is_predicted = _is_at_least(probabilities[:, :label_count], thresholds)
        decisions = _join_labels(is_predicted, plan["labels"], plan["separator"])
        scores = scores[:, :label_count]
    else:
        decisions = _decide_labels(probabilities, plan["thresholds"], plan["positive"])
    return {"scores": scores, "error_code": error_codes, "decision": decisions}


def _read_raw_scores(rows: Arrays, plan: Mapping[str, Any]) -> Array:
    """Return the scores in `rows` as floats. They are NaN if their number does not fit `plan`."""
    raw_scores = rows["scores"]
    if "order" in rows and raw_scores.dtype != object:
        # Only the parser of text matches scores with the labels of their own row.
        raw_scores = np.array(list(map(str, raw_scores.tolist())), object)
    if raw_scores.dtype == object:
        raw_scores = _parse_score_cells(
            raw_scores, rows.get("order"), plan["columns"], is_independent=bool(plan["separator"])
        )
    expected_width = len(plan["label_indices"])
    if raw_scores.shape[1] != expected_width:
        return np.full((len(raw_scores), expected_width), np.nan)
    return raw_scores


def _parse_score_cells(
    cells: Sequence[str],
    order_cells: Sequence[str] | None,
    column_indices: Mapping[str, int],
    *,
    is_independent: bool = False,
) -> Array:
    """Return a row of scores for each cell, with NaN for a missing score or a malformed cell.

    Args:
        cells: The text of each row's scores.
        order_cells: For each cell, a list of the labels of its scores, if the table has one.
        column_indices: The output column of each label and alias.
        is_independent: Whether to skip the score of an unknown label instead of treating the cell
            as malformed. An independent score takes no probability from the other labels.
    """
    width = max(column_indices.values()) + 1
    scores = np.full((len(cells), width), np.nan)
    for row_index, cell in enumerate(cells):
        try:
            order_cell = order_cells[row_index] if order_cells is not None else None
            cell_scores = _parse_score_cell(cell, order_cell)
            if isinstance(cell_scores, dict):
                named_scores = {
                    label: score
                    for label, score in cell_scores.items()
                    if str(label) in column_indices or not is_independent
                }
                columns = [column_indices[str(label)] for label in named_scores]
                scores[row_index, columns] = list(named_scores.values())
            elif len(cell_scores) == width:
                scores[row_index] = cell_scores
        except _PARSE_ERRORS:
            scores[row_index] = np.nan
    return scores


def parse_score_labels(cell: str, order_cell: str | None) -> list[str]:
    """Return the labels of the scores in `cell`, or an empty list if it is malformed.

    `order_cell` lists the labels of a plain list of scores. Without it, they are "0", "1", ...
    """
    try:
        scores = _parse_score_cell(cell, order_cell)
        labels = scores if isinstance(scores, dict) else range(len(scores))
        return list(map(str, labels))
    except _PARSE_ERRORS:
        return []


def _parse_score_cell(cell: str, order_cell: str | None) -> Any:
    """Return the scores in `cell` as a dictionary by label, or as a list if they have no labels."""
    if "{" not in cell:
        is_truncated = "..." in cell
        scores = [] if is_truncated else [float(score) for score in _SCORE.findall(cell)]
        if order_cell is None:
            return scores
        return dict(zip(parse_literal(order_cell), scores, strict=True))

    value = parse_literal(cell)
    if isinstance(value, list):
        return dict(map(_parse_score_record, value))
    if {"labels", "scores"} <= value.keys():
        return dict(zip(value["labels"], value["scores"], strict=True))
    is_spark_ml_vector = {"type", "values"} <= value.keys()
    return value["values"] if is_spark_ml_vector else value


def _parse_score_record(record: dict[str, Any]) -> tuple[Any, Any]:
    """Return the label and the score in `record`, such as {"label": "a", "score": 0.9}."""
    label = record["label"] if "label" in record else record["name"]
    score = next(record[key] for key in ("score", "prob", "confidence") if key in record)
    return label, score


def _to_probabilities(raw_scores: Array, scale: str | None, *, is_exclusive: bool) -> Array:
    """Convert `raw_scores` from `scale` by exp, softmax or sigmoid. Other scales are unchanged."""
    with np.errstate(all="ignore"):
        if scale == "log_probability":
            return np.exp(raw_scores)
        if scale == "logit" and is_exclusive:
            softmax = np.exp(raw_scores - raw_scores.max(axis=1, keepdims=True))
            softmax /= softmax.sum(axis=1, keepdims=True)
            return softmax
        if scale in ("logit", "log_odds"):
            return 1 / (1 + np.exp(-raw_scores))
    return raw_scores


def _validate_probabilities(probabilities: Array, *, is_exclusive: bool) -> Array:
    """Return the error code of each row. A later check overrides an earlier one."""
    with np.errstate(all="ignore"):
        row_sums = probabilities @ np.ones(probabilities.shape[1])
    error_codes = np.full(len(probabilities), VALID, np.int32)
    if is_exclusive:
        error_codes[np.abs(row_sums - 1) > _estimate_sum_tolerance(probabilities)] = SUM_NOT_ONE
    minimum = -_RANGE_TOLERANCE
    maximum = 1 + _RANGE_TOLERANCE
    if not minimum <= probabilities.min(initial=0) <= probabilities.max(initial=0) <= maximum:
        is_out_of_range = (probabilities < minimum) | (probabilities > maximum)
        error_codes[is_out_of_range.any(axis=1)] = NOT_PROBABILITY
    error_codes[np.isnan(row_sums) | (row_sums == np.inf)] = NOT_A_NUMBER
    return error_codes


def _estimate_sum_tolerance(probabilities: Array) -> float:
    """Return how far the sum of a row of `probabilities` may lie from 1.

    Scores that were saved with few decimals are allowed half a unit of the last decimal each.
    """
    sample = probabilities[:_PRECISION_SAMPLE_ROWS]
    exact_decimal_counts = (
        count for count in _ROUNDED_DECIMAL_COUNTS if np.array_equal(sample, sample.round(count))
    )
    decimal_count = next(exact_decimal_counts, _UNROUNDED_DECIMAL_COUNT)
    rounding_error = probabilities.shape[1] * 0.5 * 10.0**-decimal_count
    return float(min(_MIN_SUM_TOLERANCE + rounding_error, _MAX_SUM_TOLERANCE))


def _to_log_odds(raw_scores: Array, scale: str, *, is_exclusive: bool) -> Array:
    """Return log(p / (1 - p)) for the probability p of each of `raw_scores`.

    It is computed without forming p, so that scores whose p would round to 0 or 1 stay distinct.
    """
    with np.errstate(all="ignore"):
        if scale == "log_probability":
            return raw_scores - np.log(-np.expm1(np.minimum(raw_scores, 0)))
        if scale == "log_odds" or not is_exclusive or raw_scores.shape[1] == 1:
            return raw_scores

        # Under softmax, the log-odds of a label are its logit minus the log-sum-exp of the other
        # logits. For stability, the logits are shifted by the largest of those others.
        top_indices = np.arange(len(raw_scores)), raw_scores.argmax(axis=1)
        shifted = raw_scores - raw_scores[top_indices][:, None]
        shifted[top_indices] = -np.inf
        exponentials = np.exp(shifted)
        log_odds = shifted - np.log1p(exponentials.sum(axis=1, keepdims=True) - exponentials)

        runner_up = shifted.max(axis=1, keepdims=True)
        top_log_odds = -runner_up[:, 0] - np.log(np.exp(shifted - runner_up).sum(axis=1))
        log_odds[top_indices] = np.where(np.isinf(runner_up[:, 0]), np.inf, top_log_odds)
        return log_odds


def _align_with_labels(
    probabilities: Array, log_odds: Array | None, plan: Mapping[str, Any]
) -> tuple[Array, Array]:
    """Return the probabilities and the output scores, each with one column per label.

    The output scores are `log_odds`, or the probabilities if that is None.
    """
    if plan["kind"] == "positive_label":
        # The negative label comes first, unless the positive label has index 0.
        step = 1 if plan["positive"] else -1
        probabilities = np.hstack([1 - probabilities, probabilities][::step])
        if log_odds is not None:
            log_odds = np.hstack([-log_odds, log_odds][::step])
    else:
        probabilities = _reorder_probabilities(
            probabilities, plan["label_indices"], plan["scored_label_count"]
        )
        if log_odds is not None:
            log_odds = _reorder_log_odds(log_odds, probabilities, plan["label_indices"])
    return probabilities, probabilities if log_odds is None else log_odds


def _reorder_probabilities(probabilities: Array, label_indices: Sequence[int], width: int) -> Array:
    """Move each column to its entry in `label_indices`. Columns of merged classes are summed."""
    if list(label_indices) == list(range(width)):
        return probabilities
    reordered = np.zeros((len(probabilities), width))
    for column_index, label_index in enumerate(label_indices):
        reordered[:, label_index] += probabilities[:, column_index]
    return reordered


def _reorder_log_odds(log_odds: Array, probabilities: Array, label_indices: Sequence[int]) -> Array:
    """Move each column of `log_odds` to its entry in `label_indices`.

    Log-odds cannot be summed, so those of merged classes are computed from `probabilities`, which
    must be in label order already.
    """
    if list(label_indices) == list(range(probabilities.shape[1])):
        return log_odds
    with np.errstate(all="ignore"):
        reordered = np.log(probabilities) - np.log1p(-np.minimum(probabilities, 1))
    column_counts = Counter(label_indices)
    for column_index, label_index in enumerate(label_indices):
        if column_counts[label_index] == 1:
            reordered[:, label_index] = log_odds[:, column_index]
    return reordered


def _is_at_least(scores: Array, threshold: Array) -> Array:
    """Return `scores >= threshold`, but let a float32 0.7 meet 0.7 after widening to float64."""
    return (scores >= threshold) | (scores == np.asarray(threshold, np.float32))


def _decide_labels(
    probabilities: Array, thresholds: Sequence[float] | None, positive_index: int | None
) -> Array:
    """Return the predicted label index of each row, or -1 if the top score is below its threshold.

    With both `thresholds` and `positive_index`, the task is binary, and the prediction is the
    positive label if its score meets its threshold and the other label if not.
    """
    if thresholds is not None and positive_index is not None:
        is_positive = _is_at_least(probabilities[:, positive_index], thresholds[positive_index])
        return np.where(is_positive, positive_index, 1 - positive_index).astype(np.int32)

    top_indices = probabilities.argmax(axis=1).astype(np.int32)
    if thresholds is None:
        return top_indices
    retired_label_count = probabilities.shape[1] - len(thresholds)
    padded_thresholds = np.array([*thresholds, *[0] * retired_label_count])
    top_scores = probabilities[np.arange(len(top_indices)), top_indices]
    is_confident = _is_at_least(top_scores, padded_thresholds[top_indices])
    return np.where(is_confident, top_indices, np.int32(-1))


def _transform_top_scores(
    top_scores: Array, predicted_indices: Array, plan: Mapping[str, Any]
) -> tuple[Array, Array]:
    """Return the scores and the decisions of a model that saves only its prediction's score.

    Every other label scores 0. The decision is -1 below the threshold, and otherwise 0, which means
    that the prediction stands, whether or not it is a label.
    """
    label_count = plan["label_count"]
    label_thresholds = plan["thresholds"] or [0] * label_count
    # A prediction that is not a label has index -1, which selects the lowest threshold.
    thresholds = np.array([*label_thresholds, min(label_thresholds, default=0)])
    is_confident = _is_at_least(top_scores[:, 0], thresholds[predicted_indices])
    decisions = np.where(is_confident, 0, -1).astype(np.int32)
    scores = top_scores * (predicted_indices[:, None] == np.arange(label_count))
    return scores, decisions


def compute_argmax(rows: Arrays) -> Arrays:
    """Return the index of the highest of the `scores` in each of `rows`, as `argmax_index`."""
    return {"argmax_index": rows["scores"].argmax(axis=1).astype(np.int32)}


def _join_labels(indicators: Array, labels: Sequence[str | None], separator: str) -> Array:
    """Encode each row of the boolean matrix `indicators` as a label set.

    The encoding is the sorted labels, each after `separator`, or `separator` alone for the empty
    set. A column whose entry in `labels` is None is omitted.
    """
    # Rows are packed into byte strings, so that each distinct set is encoded only once.
    packed = np.ascontiguousarray(np.packbits(indicators, axis=1))
    row_keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first_rows, set_indices = np.unique(row_keys, return_index=True, return_inverse=True)

    label_sets: list[set[str]] = [set() for _ in first_rows]
    member_rows, member_columns = np.nonzero(indicators[first_rows])
    for set_index, column_index in zip(member_rows.tolist(), member_columns.tolist(), strict=True):
        if label := labels[column_index]:
            label_sets[set_index].add(label)
    encoded_sets = [separator + separator.join(sorted(label_set)) for label_set in label_sets]
    return np.array(encoded_sets, object)[set_indices]


def decode_indicators(
    rows: Arrays, role: str, labels: Sequence[str | None], separator: str
) -> Arrays:
    """Convert a column of indicator vectors to encoded label sets.

    Args:
        rows: Has the indicators, as numbers or as text.
        role: The name of their column.
        labels: The label of each indicator, or None for one to omit.
        separator: The text that precedes each label in an encoded set.

    Returns:
        The sets as `role`, and `error_code`, which is 1 where a row lacks a 0 or a 1 for each
        label.
    """
    indicators = rows[role]
    if indicators.dtype == object:
        cells = [cell.lower().replace("true", "1").replace("false", "0") for cell in indicators]
        # The indicators have no names, so the mapping only sets the expected width.
        indicators = _parse_score_cells(cells, None, {"": len(labels) - 1})
    if indicators.shape[1] != len(labels):
        indicators = np.full((len(indicators), len(labels)), np.nan)
    is_invalid = ((indicators != 0) & (indicators != 1)).any(axis=1)
    label_sets = _join_labels(indicators == 1, labels, separator)
    return {role: label_sets, "error_code": is_invalid.astype(np.int32)}


def encode_label_sets(rows: Arrays, labels: Sequence[str], separator: str) -> Arrays:
    """Convert `truth` in `rows` from sets joined by `separator` to indicators for `labels`."""
    label_indices = {label: index for index, label in enumerate(labels)}
    set_indices: dict[str, int] = {}
    row_set_indices = [set_indices.setdefault(cell, len(set_indices)) for cell in rows["truth"]]
    indicators = np.zeros((len(set_indices), len(labels)))
    for cell, set_index in set_indices.items():
        columns = [label_indices[name] for name in cell.split(separator) if name in label_indices]
        indicators[set_index, columns] = 1
    return {"truth": indicators[row_set_indices]}
