"""Convert a report to the dictionary that is written as the JSON report.

The keys are a public contract, so they are written out here instead of being derived from field
names. `schema.py` describes the same document. Within one version, keys are only ever added.
"""

from typing import Any

from gate.metrics.counts import Slice
from gate.metrics.definitions import METRICS, Target
from gate.metrics.model_metrics import ModelMetrics, build_model_metrics
from gate.report.data import ClassFlips, ReportData
from gate.report.diagnostics.model import ErrorExample, ThresholdRecommendation
from gate.report.messages.causes import format_cause
from gate.report.messages.checks import format_check_message
from gate.report.messages.headline import format_headline
from gate.report.messages.template import (
    render_plain_text,
)
from gate.report.metric_delta import MetricDelta
from gate.report.metric_values import serialize_number, serialize_runs
from gate.rules.results import CheckResult, LimitResult, Notice, RuleResult

REPORT_VERSION = 1

_PAIRED_METRICS = ("flip_rate", "agreement")
"""The metrics that compare the two models row by row. They are reported under `candidate`."""


def serialize_report(data: ReportData) -> dict[str, Any]:
    """Return the JSON report of `data`."""
    context = data.overall_context
    diagnostics = data.diagnostics
    candidate_document = _serialize_candidate(data)
    return {
        "version": REPORT_VERSION,
        "verdict": data.verdict,
        "summary": render_plain_text(data.policy, format_headline(data)),
        "cause": _serialize_cause(data),
        "paired": data.is_paired,
        "pairing": diagnostics.pairing,
        "lost": data.lost_labels,
        "new": [label for label in context.labels if label in context.new_labels],
        "test_set": diagnostics.test_set_diff.to_dict(),
        "could_miss": _serialize_minimum_detectable_effect(data),
        "counts": dict(data.status_counts),
        "policy": data.policy.name,
        "confidence": float(data.policy.confidence),
        "inputs": {
            role: metadata.to_dict() for role, metadata in diagnostics.input_metadata.items()
        },
        "baseline": _serialize_baseline(data),
        "candidate": candidate_document,
        "flips": {label: _serialize_flips(flips, data) for label, flips in data.class_flips.items()}
        or None,
        "changed": _serialize_changed_predictions(data),
        "new_errors": data.count_new_errors_by_kind(),
        "rescue": {
            label: _serialize_recommendation(recommendation)
            for label, recommendation in diagnostics.threshold_recommendations.items()
        },
        "slices": [_serialize_slice_metrics(data, data_slice) for data_slice in data.slices],
        "found_slices": [discovered.to_dict() for discovered in diagnostics.discovered_slices],
        "examples": [
            _serialize_example(example, data)
            for example in diagnostics.examples
            if example.shown_cells
        ],
        "checks": [_serialize_check(data, check) for check in data.checks],
    }


def _serialize_baseline(data: ReportData) -> dict[str, Any] | None:
    context = data.overall_context
    if context.comparison is None:
        return None
    baseline = context.comparison.baseline
    if context.new_labels:
        # The comparison leaves new classes out of its averages, but a model's own metrics do not.
        baseline = ModelMetrics.average_runs(
            [build_model_metrics(run.counts, data.policy.metric_config) for run in baseline.runs]
        )
    return serialize_runs(baseline, data.run_names["baseline"], data.policy)


def _serialize_candidate(data: ReportData) -> dict[str, Any]:
    context = data.overall_context
    document = serialize_runs(context.candidate, data.run_names["candidate"], data.policy)
    if context.comparison is None or not data.is_paired:
        return document

    values_by_label = {None: document["overall"], **document["classes"]}
    for label, values in values_by_label.items():
        for name in _PAIRED_METRICS:
            if data.policy.task.supports_metric(METRICS[name]):
                value = context.comparison.candidate.compute_value(METRICS[name], Target(label))
                values[name] = serialize_number(value)
    return document


def _serialize_slice(data_slice: Slice | None) -> dict[str, str] | None:
    return None if data_slice is None else {data_slice.column: data_slice.value}


def _serialize_cause(data: ReportData) -> dict[str, Any] | None:
    cause = data.cause
    if cause is None:
        return None
    return {
        "kind": cause.kind,
        "classes": list(map(data.policy.vocabulary.format_label, cause.labels)),
        "slice": _serialize_slice(cause.slice),
        "message": render_plain_text(data.policy, format_cause(data, cause)),
    }


def _serialize_changed_predictions(data: ReportData) -> dict[str, Any] | None:
    if data.changed_prediction_count is None:
        return None
    accuracy_bounds = data.overall_context.counts.accuracy_bounds
    document: dict[str, Any] = {
        "answers": data.changed_prediction_count,
        "unlabelled": accuracy_bounds.missing_label_count if accuracy_bounds else 0,
        "accuracy": None,
        "scores": None,
    }
    if data.accuracy_delta_bounds is not None:
        document["accuracy"] = [float(bound) for bound in data.accuracy_delta_bounds]
    if data.diagnostics.score_difference is not None:
        max_difference, mean_difference = data.diagnostics.score_difference
        document["scores"] = {"largest": max_difference, "mean": mean_difference}
    return document


def _serialize_minimum_detectable_effect(data: ReportData) -> dict[str, Any] | None:
    effect = data.minimum_detectable_effect
    if effect is None:
        return None
    return {
        "class": effect.label,
        "examples": effect.support,
        "recall_drop": float(effect.recall_drop),
    }


def _serialize_flips(flips: ClassFlips, data: ReportData) -> dict[str, Any]:
    return {
        "broken": flips.negative_flips,
        "fixed": flips.positive_flips,
        "went_to": {
            data.policy.vocabulary.format_label(prediction): count
            for prediction, count in flips.negative_flips_by_prediction.items()
        },
        "ids": flips.negative_flip_ids,
    }


def _serialize_recommendation(recommendation: ThresholdRecommendation) -> dict[str, Any]:
    return {
        "diagnosis": recommendation.diagnosis,
        "found": recommendation.true_positives,
        "taken": recommendation.true_positives_lost_by_label,
        "false_positives": recommendation.false_positives,
        "expected_recall": recommendation.expected_recall,
        "baseline_average_precision": recommendation.baseline_average_precision,
        "average_precision": recommendation.candidate_average_precision,
        "offset": recommendation.offset,
        "threshold": recommendation.threshold,
    }


def _serialize_example(example: ErrorExample, data: ReportData) -> dict[str, Any]:
    return {
        "id": example.id,
        "label": data.policy.vocabulary.format_label(example.true_label),
        "said": data.policy.vocabulary.format_label(example.predicted_label),
        "is_broken": example.is_negative_flip,
        "truth": example.ground_truth,
        "baseline": example.baseline_prediction,
        "candidate": example.candidate_prediction,
        "shown": example.shown_cells,
        "error": example.error_kind,
        "entity": example.span_description,
    }


def _serialize_slice_metrics(data: ReportData, data_slice: Slice) -> dict[str, Any]:
    metric_names = sorted({"accuracy", data.main_metric})
    deltas = {name: data.compute_delta(name, data_slice) for name in metric_names}
    if data.policy.is_unlabelled:
        deltas["accuracy"] = MetricDelta.from_values(None, None)
    return {
        "slice": _serialize_slice(data_slice),
        "examples": data.contexts[data_slice].candidate.example_count,
        **{f"baseline_{name}": serialize_number(delta.baseline) for name, delta in deltas.items()},
        **{
            f"candidate_{name}": serialize_number(delta.candidate) for name, delta in deltas.items()
        },
    }


def _serialize_check(data: ReportData, check: CheckResult) -> dict[str, Any]:
    """Return the JSON object of `check`. All three types of check have the same keys."""
    document: dict[str, Any] = {
        "class": check.target.label,
        "prediction": check.target.prediction
        and data.policy.vocabulary.format_label(check.target.prediction),
        "slice": _serialize_slice(check.slice),
        "metric": check.metric,
        "limit": check.limit_name,
        "threshold": None,
        "evidence": None,
        "baseline": serialize_number(check.baseline),
        "candidate": serialize_number(check.candidate),
        "interval": None,
        "p_value": None,
        "examples_needed": None,
        "status": check.status,
        "unconfirmed": False,
        "message": render_plain_text(data.policy, format_check_message(data, check)),
        "line": location.line if (location := check.location) else None,
        "waiver": None,
    }
    if isinstance(check, Notice):
        return document

    if interval := check.interval:
        document["interval"] = list(interval)
    document["waiver"] = _serialize_applied_waiver(check)
    if isinstance(check, LimitResult):
        document["threshold"] = serialize_number(check.limit.threshold)
        document["evidence"] = check.limit.evidence
        document["p_value"] = check.p_value
        document["unconfirmed"] = check.is_not_significant
        if check.estimate and check.status == "inconclusive" and not check.is_violated:
            document["examples_needed"] = check.estimate.required_sample_size
    return document


def _serialize_applied_waiver(check: RuleResult) -> dict[str, str] | None:
    """Return the waiver of `check`, or None if it has none or the waiver does not apply."""
    waiver = check.waiver
    if waiver is None or check.status != "waived":
        return None
    return {"reason": waiver.reason, "owner": waiver.owner, "expires": str(waiver.expires)}
