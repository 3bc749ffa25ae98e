"""Compute the values that the plots and matrices of the HTML report show."""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil, floor
from typing import NamedTuple

from gate.metrics.definitions import CLASS_METRICS, METRICS, Target, divide_exactly
from gate.metrics.model_metrics import ModelMetrics
from gate.report.data import ReportData
from gate.report.metric_delta import MetricDelta
from gate.report.statuses import DisplayStatus
from gate.rules.results import MetricValue

type Interval = tuple[float, float]

type MatrixCell = tuple[str, str | None]
"""A true label and a predicted label. None stands for all predictions that have no column."""

_AXIS_STEPS_PER_UNIT = 20
"""The axis of a row of runs starts and ends at a multiple of 1/20."""

_MIN_AXIS_PADDING_STEPS = 0.1
"""The minimum distance between a run and an end of its axis, as a fraction of one step."""


class ClassPlotRow(NamedTuple):
    """One class in the plot of a metric. An interval or limit is None if there is none to draw."""

    delta: MetricDelta
    candidate_interval: Interval | None
    """The confidence interval of the candidate's value."""
    change_interval: Interval | None
    """The confidence interval of the change."""
    min_value: MetricValue
    """The policy's minimum for the candidate's value."""
    min_change: MetricValue
    """The lowest change that the policy allows. It is negative if a drop is allowed."""
    status: DisplayStatus


class ConfusionCost(NamedTuple):
    """How often each model predicts one label for another, and what that costs in total."""

    true_label: str
    predicted_label: str
    unit_cost: MetricValue
    example_counts: MetricDelta
    total_costs: MetricDelta


class ConfusionMatrices(NamedTuple):
    """The confusion matrices of both models. Cells that are 0 for both are absent."""

    true_labels: list[str]
    predicted_labels: list[str | None]
    """None stands for all predictions that are not listed."""
    counts: dict[MatrixCell, MetricDelta]
    proportions: dict[MatrixCell, MetricDelta]
    """Each count divided by the support of its true label."""


class Curve(NamedTuple):
    """A precision-recall curve or a calibration curve of one model."""

    points: list[list[float]]
    """[recall, precision], or for calibration [top score, accuracy, proportion of the rows]."""
    operating_point: tuple[MetricValue, MetricValue] | None = None
    """The recall and the precision of the model's actual predictions."""


class RunRow(NamedTuple):
    """The value of one metric for each run, with the range of the axis that shows them."""

    metric_name: str
    label: str | None
    """None for an overall metric."""
    status: DisplayStatus
    baseline_values: list[MetricValue]
    candidate_values: list[MetricValue]
    axis_min: float
    axis_max: float


def _get_models(data: ReportData) -> tuple[ModelMetrics | None, ModelMetrics]:
    """Return the baseline, or None, and the candidate, on the examples that they share."""
    comparison = data.overall_context.comparison
    if comparison is None:
        return None, data.overall_context.candidate
    return comparison.baseline, comparison.candidate


def build_class_plot(
    data: ReportData, metric_name: str, max_classes: int
) -> dict[str, ClassPlotRow]:
    """Return the rows of the plot of `metric_name`, by label, for up to `max_classes` classes.

    The classes of `data` with a finding on this metric come first, then those that changed most.
    """

    def compute_sort_key(label: str) -> tuple[object, ...]:
        status = data.statuses.by_metric.get((label, metric_name), "pass")
        change = data.compute_delta(metric_name, None, label).change or 0
        return status == "pass", status == "unconfirmed", -abs(change)

    labels = sorted(data.statuses.by_class, key=compute_sort_key)[:max_classes]
    return {label: _build_class_plot_row(data, metric_name, label) for label in labels}


def _build_class_plot_row(data: ReportData, metric_name: str, label: str) -> ClassPlotRow:
    context = data.overall_context
    metric = CLASS_METRICS[metric_name]
    target = Target(label)
    delta = data.compute_delta(metric_name, None, label)

    candidate_interval = None
    if delta.candidate is not None:
        _, candidate = _get_models(data)
        if label in context.new_labels:
            candidate = context.candidate
        candidate_interval = context.build_estimate(metric, target, candidate).interval
    change_interval = None
    if candidate_interval and metric_name == "agreement":
        # The baseline's agreement with itself is exactly 1.
        lower, upper = candidate_interval
        change_interval = (lower - 1, upper - 1)
    elif context.comparison and context.comparison.supports_intervals and delta.change is not None:
        change_interval = context.build_estimate(metric, target, context.comparison).interval

    limits = data.policy.rules.get_class_limits(label)
    min_limit = limits.get((metric_name, "min"))
    baseline_value = delta.baseline or 0
    allowed_changes = []
    for limit in limits.values():
        if limit.metric == metric_name and limit.is_delta:
            slope, offset = limit.compute_threshold_coefficients(baseline_value)
            allowed_changes.append(slope * baseline_value + offset - baseline_value)

    return ClassPlotRow(
        delta=delta,
        candidate_interval=candidate_interval,
        change_interval=change_interval,
        min_value=min_limit.threshold if min_limit else None,
        min_change=max(allowed_changes, default=None),
        status=data.statuses.by_metric.get((label, metric_name), "pass"),
    )


def build_confusion_costs(data: ReportData) -> list[ConfusionCost]:
    """Return each confusion in `data` that has a cost, by change in cost and then by cost."""
    baseline, candidate = _get_models(data)
    cells = {*candidate.matrix, *(baseline.matrix if baseline else ())}
    rows = []
    for cell in sorted(cells):
        true_label, predicted_label = cell
        unit_cost = data.policy.metric_config.costs.get_cost(true_label, predicted_label)
        if not unit_cost:
            continue
        baseline_count = baseline.matrix.get(cell, 0) if baseline else None
        baseline_cost = None if baseline_count is None else baseline_count * unit_cost
        candidate_count = candidate.matrix.get(cell, 0)
        example_counts = MetricDelta.from_values(baseline_count, candidate_count)
        total_costs = MetricDelta.from_values(baseline_cost, candidate_count * unit_cost)
        rows.append(
            ConfusionCost(true_label, predicted_label, unit_cost, example_counts, total_costs)
        )
    return sorted(
        rows,
        key=lambda row: (-abs(row.total_costs.change or 0), -(row.total_costs.candidate or 0)),
    )


def build_confusion_matrices(data: ReportData, max_labels: int) -> ConfusionMatrices:
    """Return the confusion matrices in `data`, reduced if there are over `max_labels` labels."""
    true_labels, predicted_labels = _select_matrix_labels(data, max_labels)
    shown_rows = set(true_labels)
    shown_columns = set(predicted_labels)

    def count_shown_cells(model: ModelMetrics) -> defaultdict[MatrixCell, int]:
        cell_counts: defaultdict[MatrixCell, int] = defaultdict(int)
        for (true_label, predicted_label), count in model.matrix.items():
            if true_label in shown_rows:
                column = predicted_label if predicted_label in shown_columns else None
                cell_counts[true_label, column] += count
        return cell_counts

    def compute_proportion(model: ModelMetrics, true_label: str, count: int) -> MetricValue:
        return divide_exactly(count, model.get_class_counts(true_label).support)

    baseline, candidate = _get_models(data)
    baseline_counts = count_shown_cells(baseline) if baseline else {}
    candidate_counts = count_shown_cells(candidate)
    counts = {}
    proportions = {}
    for cell in baseline_counts | candidate_counts:
        true_label, _ = cell
        baseline_count = baseline_proportion = None
        if baseline:
            baseline_count = baseline_counts[cell]
            baseline_proportion = compute_proportion(baseline, true_label, baseline_count)
        candidate_proportion = compute_proportion(candidate, true_label, candidate_counts[cell])
        counts[cell] = MetricDelta.from_values(baseline_count, candidate_counts[cell])
        proportions[cell] = MetricDelta.from_values(baseline_proportion, candidate_proportion)
    return ConfusionMatrices(true_labels, predicted_labels, counts, proportions)


def _select_matrix_labels(data: ReportData, max_labels: int) -> tuple[list[str], list[str | None]]:
    """Return the labels of the rows and of the columns of the confusion matrices.

    With more than `max_labels` labels, the rows are the most important classes. The columns add the
    label that each of them is most often mistaken for, and a last column for all the others.
    """
    labels = data.overall_context.labels
    if len(labels) <= max_labels:
        return labels, [*labels, *data.abstention_labels]

    # A third of the columns is reserved for the mistaken labels.
    true_labels = list(data.statuses.by_class)[: max_labels * 2 // 3]
    predicted_labels = dict.fromkeys(true_labels)
    for label in true_labels:
        if counts := data.errors.count_false_negatives_by_prediction(None, label):
            predicted_labels.setdefault(next(iter(counts)))
    return true_labels, [*list(predicted_labels)[:max_labels], None]


def build_precision_recall_curves(
    data: ReportData, max_classes: int
) -> dict[str, dict[str, Curve]]:
    """Return curves by label and then by role, for up to `max_classes` classes with a finding.

    Only the models in `data` whose scores can rank the rows have a curve.
    """
    scores_by_role = {
        role: scores
        for role, scores in data.diagnostics.scores_by_role.items()
        if not scores.find_missing_input("auc")
    }
    if not scores_by_role:
        return {}

    def build_curve(role: str, label: str) -> Curve:
        # Each role is also the name of a field of MetricDelta.
        recall = getattr(data.compute_delta("recall", None, label), role)
        precision = getattr(data.compute_delta("precision", None, label), role)
        points = scores_by_role[role].compute_precision_recall_curve(label)
        return Curve(points, None if precision is None else (recall, precision))

    labels = [
        label
        for label, status in data.statuses.by_class.items()
        if status not in ("pass", "unconfirmed")
    ]
    return {
        label: {role: build_curve(role, label) for role in scores_by_role}
        for label in labels[:max_classes]
    }


def build_calibration_curves(data: ReportData) -> dict[str, Curve]:
    """Return, by role, the calibration curve of each model in `data` that has probabilities."""
    return {
        role: Curve(scores.compute_calibration_curve())
        for role, scores in data.diagnostics.scores_by_role.items()
        if not scores.find_missing_input("ece")
    }


def build_run_rows(data: ReportData, labels: Sequence[str]) -> list[RunRow]:
    """Return the rows of the plot of runs, or none if each model in `data` has a single run.

    The overall metrics come first. Each of `labels` then has a row for the leading per-class
    metric, and one for each other metric that does not pass.
    """
    if data.overall_context.seed_variance is None:
        return []
    row_keys: list[tuple[str, str | None]] = [(name, None) for name in data.overall_deltas]
    for class_label in labels:
        flagged_metrics = (
            name
            for name in CLASS_METRICS
            if (class_label, name) in data.statuses.by_metric and name != "support"
        )
        metric_names = dict.fromkeys((data.class_metric, *flagged_metrics))
        row_keys += [(name, class_label) for name in metric_names]

    rows = []
    for name, label in row_keys:
        baseline_values, candidate_values = data.compute_run_values(name, None, Target(label))
        values = [
            float(value) for value in (*baseline_values, *candidate_values) if value is not None
        ]
        if not values:
            continue
        axis_min, axis_max = _compute_axis_range(name, values)
        status = data.statuses.by_metric.get((label, name), "pass")
        rows.append(
            RunRow(name, label, status, baseline_values, candidate_values, axis_min, axis_max)
        )
    return rows


def _compute_axis_range(metric_name: str, values: Sequence[float]) -> tuple[float, float]:
    """Return round axis ends that enclose `values`, within the possible range of the metric."""
    first_step = floor(min(values) * _AXIS_STEPS_PER_UNIT - _MIN_AXIS_PADDING_STEPS)
    last_step = ceil(max(values) * _AXIS_STEPS_PER_UNIT + _MIN_AXIS_PADDING_STEPS)
    metric_min, metric_max = METRICS[metric_name].value_range
    axis_min = max(first_step / _AXIS_STEPS_PER_UNIT, metric_min)
    axis_max = last_step / _AXIS_STEPS_PER_UNIT
    if metric_max is not None:
        axis_max = min(axis_max, metric_max)
    return axis_min, axis_max
