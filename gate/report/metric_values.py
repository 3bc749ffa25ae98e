"""Compute and serialize the metric values of one model, for JSON reports and snapshots."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import chain
from typing import Any

from gate.metrics.counts import ConfusionMatrix
from gate.metrics.definitions import (
    CLASS_METRICS,
    METRICS,
    OVERALL,
    OVERALL_METRICS,
    ClassCounts,
    Metric,
    Target,
    filter_count_metrics,
    find_template_name,
)
from gate.metrics.model_metrics import ModelMetrics, compute_mean_matrix
from gate.policy.model import Policy
from gate.rules.results import MetricValue

_DEFAULT_SCORE_METRICS = (
    "auc",
    "average_precision",
    "macro_auc",
    "macro_average_precision",
    "log_loss",
    "brier",
    "ece",
)
"""The score metrics that are reported even if the policy sets no limit on them."""


def compute_overall_values(model: ModelMetrics, policy: Policy) -> dict[str, MetricValue]:
    """Return the value of each overall metric of `model` that `policy` allows, by metric name."""
    metrics = _select_metrics(model, policy, OVERALL_METRICS)
    return _compute_values(model, policy, metrics, OVERALL)


def compute_class_values(model: ModelMetrics, policy: Policy) -> dict[str, dict[str, MetricValue]]:
    """Return, by label, the counts of `model` and each per-class metric that `policy` allows.

    The counts are "support", "tp", "fp" and "fn". Classes with equal counts may share one
    dictionary, so the result must not be modified.
    """
    metrics = _select_metrics(model, policy, CLASS_METRICS)
    depends_only_on_counts = len(model.runs) == 1 and not (
        model.counts.scores or model.counts.weighted
    )
    cached_values: dict[object, dict[str, MetricValue]] = {}
    values_by_label = {}
    for label in model.config.labels:
        counts = _compute_mean_class_counts(model, label)
        target = Target(label)
        key = (counts.tp, counts.fp, counts.fn, counts.tn) if depends_only_on_counts else label
        if key not in cached_values:
            cached_values[key] = {
                "support": model.get_support(target),
                "tp": counts.tp,
                "fp": counts.fp,
                "fn": counts.fn,
                **_compute_values(model, policy, metrics, target),
            }
        values_by_label[label] = cached_values[key]
    return values_by_label


def _select_metrics(
    model: ModelMetrics, policy: Policy, metric_table: dict[str, Metric]
) -> dict[str, Metric]:
    """Return the metrics of `metric_table` to report for `model`.

    These are the count metrics that the task supports, and then the default score metrics and
    those with a limit in `policy`, as far as the model's scores suffice to compute them.
    """
    count_metrics = filter_count_metrics(metric_table, policy.task.unsupported_inputs)
    scores = model.counts.scores
    names = [*_DEFAULT_SCORE_METRICS, *(limit.metric for limit in policy.score_limits)]
    score_metrics = {
        name: METRICS[name]
        for name in names
        if scores
        and find_template_name(name) in metric_table
        and not scores.find_missing_input(name)
    }
    return count_metrics | score_metrics


def _compute_values(
    model: ModelMetrics, policy: Policy, metrics: Mapping[str, Metric], target: Target
) -> dict[str, MetricValue]:
    """Return each of `metrics` on `target`, or None where it needs labels that are absent."""
    has_truth = not policy.is_unlabelled
    values: dict[str, MetricValue] = {}
    for name, metric in metrics.items():
        is_computable = has_truth or not metric.requires_truth
        values[name] = model.compute_value(metric, target) if is_computable else None
    return values


def _compute_mean_class_counts(model: ModelMetrics, label: str) -> ClassCounts:
    """Return the TP, FP, FN and TN of `label`, averaged over the runs of `model`."""
    run_count = len(model.runs)
    if run_count == 1:
        return model.get_class_counts(label)
    run_counts = [run.get_class_counts(label) for run in model.runs]
    return ClassCounts(
        tp=Fraction(sum(counts.tp for counts in run_counts), run_count),
        fp=Fraction(sum(counts.fp for counts in run_counts), run_count),
        fn=Fraction(sum(counts.fn for counts in run_counts), run_count),
        tn=Fraction(sum(counts.tn for counts in run_counts), run_count),
    )


def serialize_runs(model: ModelMetrics, run_names: Sequence[str], policy: Policy) -> dict[str, Any]:
    """Return the JSON report's `baseline` or `candidate` object for `model` under `policy`.

    With several runs, each value is their mean, and "each_run" holds the values of each run under
    its name in `run_names`.
    """
    document = serialize_model(model, policy) | {"runs": len(model.runs)}
    if len(model.runs) > 1:
        run_documents = [serialize_model(run, policy) for run in model.runs]
        document["each_run"] = [
            {"name": name, "overall": run_document["overall"], "classes": run_document["classes"]}
            for name, run_document in zip(run_names, run_documents, strict=True)
        ]
    return document


def serialize_model(model: ModelMetrics, policy: Policy) -> dict[str, Any]:
    """Return the example count, metrics and confusion matrix of `model` under `policy` as JSON.

    "counts" is empty for label sets and spans, which have no confusion matrix.
    """
    matrix = compute_mean_matrix(model.runs) if len(model.runs) > 1 else model.matrix
    document: dict[str, Any] = {"examples": model.example_count}
    if group_count := model.group_count:
        document["groups"] = group_count
    document["overall"] = _serialize_values(compute_overall_values(model, policy))
    document["classes"] = {
        label: _serialize_values(values)
        for label, values in compute_class_values(model, policy).items()
    }
    document["counts"] = {} if model.counts.exact_match_label else serialize_matrix(matrix, policy)
    return document


def serialize_matrix(matrix: ConfusionMatrix, policy: Policy) -> dict[str, dict[str, int]]:
    """Return `matrix` as {true label: {predicted label: count}}, with sorted keys.

    The vocabulary of `policy` spells the markers.
    """
    names = set(chain.from_iterable(matrix))
    texts = {name: policy.vocabulary.format_label(name) for name in names}
    rows: dict[str, dict[str, int]] = {}
    for (true_label, predicted_label), count in sorted(matrix.items()):
        rows.setdefault(texts[true_label], {})[texts[predicted_label]] = count
    return rows


def serialize_number(value: MetricValue) -> int | float | None:
    """Return `value` as a JSON value: a fraction becomes a float, and an int or None is kept."""
    return value if value is None or isinstance(value, int) else float(value)


def _serialize_values(values: Mapping[str, MetricValue]) -> dict[str, int | float | None]:
    return {name: serialize_number(value) for name, value in values.items()}
