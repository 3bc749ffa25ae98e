"""Recommend a threshold or a score offset that restores the recall of a failing class.

Each recommendation has a diagnosis, which compares the average precision of the two models: how
well the class's score, relative to the best other score, ranks the class's examples first. If the
candidate retains it, the model can still separate the class, and only its decision rule has moved.
"""

from collections.abc import Mapping
from math import ceil
from typing import Any

from gate.comparison.scores import RowScores
from gate.metrics.counts import ComparisonCounts, ModelCounts
from gate.metrics.definitions import F1, PRECISION, ClassCounts
from gate.report.diagnostics.model import Diagnosis, ThresholdRecommendation
from gate.rules.evaluator import Evaluation
from gate.rules.results import RuleResult, get_capability_failure, get_limit, select_rule_results

_MAX_RECOMMENDATIONS = 20
"""The number is limited because each class takes a pass over all the scores."""

# Micro F1 counts as restored if its remaining drop is within either of these tolerances. The second
# is relative to the drop without the recommendation.
_RESTORED_ABSOLUTE_TOLERANCE = 0.01
_RESTORED_RELATIVE_TOLERANCE = 0.25

# The proportion of the baseline's average precision that the candidate must retain for a diagnosis.
_MIN_RETENTION_DECISION_MOVED = 0.8
_MIN_RETENTION_WEAKENED = 0.5

type _SearchResult = Mapping[str, Any]
"""The result of `RowScores.find_threshold`. It has an "offset" or a "threshold", and its effect:
the class's true positives ("true_positives") and "false_positives", and other classes' losses
("true_positives_lost_by_label")."""


def compute_target_true_positives(evaluation: Evaluation) -> dict[str, int]:
    """Return the number of true positives to restore for each class that fails on recall.

    The target of a check in `evaluation` is the baseline's recall or, if the candidate already has
    that, the policy's minimum. Only the classes that are furthest from their targets are returned.
    """
    candidate = evaluation.contexts[None].candidate
    targets: dict[str, int] = {}
    for check in filter(_is_recall_failure, select_rule_results(evaluation.checks)):
        label = check.target.label or ""
        counts = candidate.get_class_counts(label)
        limit = get_limit(check)
        min_recall = limit.threshold if limit and limit.name == "min" else 0
        for recall in (check.baseline or 0, min_recall):
            true_positives = ceil(recall * counts.support)
            if true_positives > counts.tp:
                targets[label] = max(true_positives, targets.get(label, 0))
                break

    labels_by_shortfall = sorted(
        targets, key=lambda label: candidate.get_class_counts(label).tp - targets[label]
    )
    selected_labels = labels_by_shortfall[:_MAX_RECOMMENDATIONS]
    return {label: target for label, target in targets.items() if label in selected_labels}


def _is_recall_failure(check: RuleResult) -> bool:
    """Return whether `check` fails or is waived for low recall on the whole test set."""
    failure = get_capability_failure(check)
    is_recall = check.metric == "recall" or failure in ("missed", "never found")
    return (
        is_recall and check.status in ("fail", "waived") and check.is_violated and not check.slice
    )


def recommend_thresholds(
    counts: ComparisonCounts, target_true_positives: Mapping[str, int]
) -> dict[str, ThresholdRecommendation]:
    """Return, by label, a recommendation that reaches each of `target_true_positives`.

    The result is empty unless the candidate in `counts` has row-level scores for every label. A
    class is omitted if its scores already reach the target.
    """
    scores = counts.candidate.scores
    if not isinstance(scores, RowScores) or scores.find_missing_input("average_precision"):
        return {}
    uses_threshold = scores.score_config.uses_threshold
    if scores.score_config.threshold is not None and not uses_threshold:
        # The threshold sends low top scores to a fallback, so an offset alone would not decide.
        return {}

    recommendations = {}
    for label, target in target_true_positives.items():
        result = scores.find_threshold(label, target, uses_threshold=uses_threshold)
        if "offset" in result and result["offset"] <= 0:
            continue  # The scores already reach the target, so they do not decide the predictions.
        recommendations[label] = _build_recommendation(counts, scores, label, result)
    return recommendations


def _build_recommendation(
    counts: ComparisonCounts, candidate_scores: RowScores, label: str, result: _SearchResult
) -> ThresholdRecommendation:
    uses_threshold = candidate_scores.score_config.uses_threshold
    candidate_average_precision = candidate_scores.compute_margin_average_precision(
        label, uses_threshold=uses_threshold
    )
    baseline_average_precision = _compute_baseline_average_precision(
        counts.baseline, label, uses_threshold=uses_threshold
    )

    if baseline_average_precision == 0:
        retention = 1.0
    elif baseline_average_precision is not None:
        retention = candidate_average_precision / baseline_average_precision
    elif counts.baseline and label in counts.baseline.classes:
        # Without the baseline's scores, compare precision at the same recall.
        precision = result["true_positives"] / (
            result["true_positives"] + result["false_positives"]
        )
        retention = precision / (PRECISION.compute_value(counts.baseline.classes[label]) or 1)
    else:
        retention = candidate_average_precision

    diagnosis: Diagnosis
    if retention >= _MIN_RETENTION_DECISION_MOVED and _is_micro_f1_restored(counts, label, result):
        diagnosis = "decision_moved"
    elif retention >= _MIN_RETENTION_WEAKENED:
        diagnosis = "weakened"
    else:
        diagnosis = "not_known"

    return ThresholdRecommendation(
        diagnosis=diagnosis,
        true_positives=result["true_positives"],
        true_positives_lost_by_label=result["true_positives_lost_by_label"],
        false_positives=result["false_positives"],
        # The threshold was fitted to these rows, so its recall on new ones is slightly lower.
        expected_recall=result["true_positives"] / (counts.candidate.classes[label].support + 1),
        baseline_average_precision=baseline_average_precision,
        candidate_average_precision=candidate_average_precision,
        offset=result.get("offset"),
        threshold=result.get("threshold"),
    )


def _compute_baseline_average_precision(
    baseline: ModelCounts | None, label: str, *, uses_threshold: bool
) -> float | None:
    """Return the average precision of `label`, or None if `baseline` has no suitable scores."""
    if baseline is None or not isinstance(baseline.scores, RowScores):
        return None
    # A threshold needs only a ranking, like AUC. An offset needs probabilities, like log loss.
    if baseline.scores.find_missing_input("auc" if uses_threshold else "log_loss"):
        return None
    return baseline.scores.compute_margin_average_precision(label, uses_threshold=uses_threshold)


def _is_micro_f1_restored(counts: ComparisonCounts, label: str, result: _SearchResult) -> bool:
    """Return whether applying `result` to `label` would nearly restore the baseline's micro F1.

    For single labels, micro F1 is the accuracy. Without a baseline, the result is True.
    """
    if counts.baseline is None:
        return True
    class_counts = counts.candidate.classes[label]
    true_positive_gain = (
        result["true_positives"]
        - class_counts.tp
        - sum(result["true_positives_lost_by_label"].values())
    )
    if counts.candidate.exact_match_label:
        false_positive_gain = result["false_positives"] - class_counts.fp
    else:
        # With single labels, each error is one false negative and one false positive.
        false_positive_gain = -true_positive_gain

    pooled = _pool_class_counts(counts.candidate)
    adjusted = pooled._replace(
        tp=pooled.tp + true_positive_gain,
        fn=pooled.fn - true_positive_gain,
        fp=pooled.fp + false_positive_gain,
    )
    baseline_f1 = float(F1.compute_value(_pool_class_counts(counts.baseline)) or 0)
    candidate_f1 = float(F1.compute_value(pooled) or 0)
    adjusted_f1 = float(F1.compute_value(adjusted) or 0)
    tolerance = max(
        _RESTORED_ABSOLUTE_TOLERANCE, _RESTORED_RELATIVE_TOLERANCE * (baseline_f1 - candidate_f1)
    )
    return baseline_f1 - adjusted_f1 <= tolerance


def _pool_class_counts(model_counts: ModelCounts) -> ClassCounts:
    """Return the sum of the counts of all classes, from which micro averages are computed."""
    class_counts = (
        counts
        for label, counts in model_counts.classes.items()
        if label != model_counts.exact_match_label
    )
    return ClassCounts(*map(sum, zip(*class_counts, strict=True)))
