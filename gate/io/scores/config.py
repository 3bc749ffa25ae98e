"""Determine how a run's scores give predictions: the threshold and the positive label."""

import re
from collections.abc import Mapping

from gate.dataframe import col
from gate.errors import AmbiguousInputError, GateError
from gate.io.baseline.table import STORED_PREFIX
from gate.io.columns.scores import ScoreColumns
from gate.io.input_spec import InputSpec
from gate.io.runs import PredictionTable, ScoreConfig
from gate.io.scores.thresholds import THRESHOLD_SCALE_HINT, Threshold
from gate.policy.model import InputConfig
from gate.tasks.labels import find_conventional_positive_label, resolve_positive_label
from gate.tasks.vocabulary import Vocabulary
from gate.text import format_list, quote_value

DEFAULT_THRESHOLD = 0.5
"""The threshold for a binary score, independent labels or a fallback, if the user provides none."""


def build_score_config(
    run: PredictionTable, vocabulary: Vocabulary, spec: InputSpec, score_labels: list[str]
) -> ScoreConfig:
    """Return how the scores of `run` give predictions, even if it has a prediction column.

    Args:
        run: A run that has score columns.
        vocabulary: The labels of the check.
        spec: The input that the run belongs to.
        score_labels: The label of each score, from `resolve_score_labels`.

    Raises:
        GateError: If the kind of scores does not suit the task or the table, the positive label is
            unclear, or the threshold would give every row the same prediction.
    """
    scores = run.columns.scores
    assert scores is not None
    is_independent = spec.task.score_semantics == "independent"
    has_prediction = col.PREDICTION in run.roles
    if is_independent and scores.kind != "per_label":
        hint = "name them with --scores"
        raise GateError("label sets need a score for each label", run.name, hint)
    if scores.kind == "top" and not has_prediction:
        hint = "name its column with --prediction-column"
        raise GateError("a top score needs the predicted label beside it", run.name, hint)

    # A prediction column is the model's final output, except that a top score can turn it into an
    # abstention. A stored baseline always keeps its predictions.
    is_stored = scores.name.startswith(STORED_PREFIX)
    determines_prediction = not is_stored and (scores.kind == "top" or not has_prediction)
    threshold = spec.threshold if determines_prediction else None
    needs_threshold = (
        scores.kind == "positive_label" or spec.config.fallback is not None or is_independent
    )
    is_default_threshold = threshold is None and needs_threshold
    is_log_scale = spec.config.scale not in (None, "probability")
    score_config = ScoreConfig(
        kind=scores.kind,
        scale_error=None,
        threshold=DEFAULT_THRESHOLD if is_default_threshold else threshold,
        is_default_threshold=is_default_threshold,
        positive_index=None,
        is_independent=is_independent,
        labels=list(dict.fromkeys([*vocabulary.labels, *score_labels])),
        is_log_odds=is_log_scale and scores.kind != "top",
        determines_prediction=determines_prediction,
    )
    if scores.kind == "positive_label" or (
        is_binary(score_config) and isinstance(threshold, float)
    ):
        positive_label = _choose_positive_label(run.name, scores, vocabulary, spec.config)
        score_config = score_config._replace(positive_index=vocabulary.labels[positive_label])
    if score_config.uses_threshold or (is_log_scale and scores.kind == "top"):
        _reject_degenerate_threshold(score_config.threshold, is_log_scale=is_log_scale)
    return score_config


def is_binary(score_config: ScoreConfig) -> bool:
    """Return whether `score_config` gives a score to each of exactly two exclusive labels."""
    return (
        len(score_config.labels) == 2
        and score_config.kind != "top"
        and not score_config.is_independent
    )


def _choose_positive_label(
    source_name: str, scores: ScoreColumns, vocabulary: Vocabulary, config: InputConfig
) -> str:
    """Return the declared positive label, or else the conventional one.

    Raises:
        AmbiguousInputError: If none is declared, and the score column is named after a label other
            than the conventional one.
    """
    if scores.kind == "positive_label" and not config.positive and len(vocabulary.labels) == 2:
        label = _find_label_suffix(scores.name, vocabulary)
        if label is not None and label != find_conventional_positive_label(vocabulary):
            raise AmbiguousInputError(
                f"the column {quote_value(scores.name)} may be the score of {quote_value(label)}",
                source_name,
                "name the label that it scores with `positive` in the policy, or --positive",
                positive=label,
            )
    return resolve_positive_label(vocabulary, config.positive, source_name)


def _find_label_suffix(column_name: str, vocabulary: Vocabulary) -> str | None:
    """Return the longest label that ends `column_name`, as in `prob_spam` or `p0`, or None."""
    matches = [
        label
        for label in vocabulary.labels
        if re.search(rf"(?i)(^|[\W_]|(?<=[a-z])(?=\d)){re.escape(label)}\W?$", column_name)
    ]
    return sorted(matches, key=len)[-1] if matches else None


def _reject_degenerate_threshold(threshold: Threshold | None, *, is_log_scale: bool) -> None:
    """Raise GateError for a threshold of 0, or of 1 if the scores are on a logarithmic scale.

    Both models would give every row the same prediction, so that no check could fail.
    """
    values = threshold.values() if isinstance(threshold, Mapping) else [threshold]
    for value in values:
        if value == 0 or (value == 1 and is_log_scale):
            message = f"a threshold of {value:g} gives every row the same answer"
            raise GateError(message, "--threshold", THRESHOLD_SCALE_HINT)


def list_label_thresholds(score_config: ScoreConfig, vocabulary: Vocabulary) -> list[float] | None:
    """Return the threshold in `score_config` for each label of `vocabulary`, or None without one.

    If there is a positive label, only it needs a threshold, and the other label's defaults to 0.

    Raises:
        GateError: If a per-label threshold names an unknown label, or omits a required one.
    """
    threshold = score_config.threshold
    labels = list(vocabulary.labels)
    if threshold is None:
        return None
    if not isinstance(threshold, Mapping):
        return [threshold] * len(labels)

    for name in threshold:
        if vocabulary.find_label(name) not in vocabulary.labels:
            message = f"a threshold is given for {quote_value(name)}, which is no label"
            raise GateError(message, "--threshold")
    thresholds_by_label = {vocabulary.find_label(name): value for name, value in threshold.items()}
    positive_index = score_config.positive_index
    required_labels = labels if positive_index is None else [labels[positive_index]]
    if missing_labels := [label for label in required_labels if label not in thresholds_by_label]:
        message = f"there is no threshold for {format_list(missing_labels)}"
        raise GateError(message, "--threshold", "add one")
    return [thresholds_by_label.get(label, 0) for label in labels]
