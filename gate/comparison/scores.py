"""Metrics of a model's scores (AUC, log loss, calibration, ...), computed from rows on demand.

Exact rankings cannot be reduced to counts, so the scores stay in the dataframe backend.
`RowScores` translates each request into a query of `gate.dataframe.kernels.score_queries`, and
runs it on the rows of one slice.
"""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache, cached_property, partial
from math import isfinite
from typing import Any

lazy import narwhals as nw

from gate.comparison.model import PairedRuns
from gate.comparison.sampling_units import select_unit_id
from gate.dataframe import col, operations
from gate.dataframe.kernels import decisions, score_queries
from gate.dataframe.kernels.score_queries import ScoreColumn
from gate.dataframe.operations import ColumnMapping, Frame, Partition
from gate.errors import Diagnostic, GateError
from gate.io.runs import PredictionTable
from gate.metrics.counts import CountsBySlice, Slice
from gate.metrics.definitions import METRICS
from gate.metrics.model_metrics import MetricConfig
from gate.metrics.score_source import VarianceEstimate
from gate.tasks.set_cells import ITEM_SEPARATOR

_BASELINE_SCORES = col.get_baseline_name(col.SCORES)
_MACRO_PREFIX = "macro_"

_DECIMAL_DIGITS = 13
"""The decimals kept of a metric. Later ones depend on row order, and must not decide a limit."""


class RowScores:
    """The `ScoreSource` of one model on the rows of one slice.

    A `metric` argument is a metric's name in the policy, such as "auc" or "top_5_accuracy". A
    `label` argument is a class, or None for an overall metric.

    Attributes:
        score_config: The kind of scores that the model has.
    """

    def __init__(
        self,
        partition: Partition,
        score_column: ScoreColumn,
        baseline_score_column: ScoreColumn,
        run: PredictionTable,
        metric_config: MetricConfig,
    ) -> None:
        """Store the rows without querying them.

        Args:
            partition: The rows of the slice.
            score_column: This model's scores in `partition`.
            baseline_score_column: The baseline's scores, for the variance of a paired difference.
            run: The model's run, which must have a `score_config`.
            metric_config: The labels, and those that macro averages exclude.
        """
        assert run.score_config is not None
        self.score_config = run.score_config
        self._partition = partition
        self._score_column = score_column
        self._baseline_score_column = baseline_score_column
        self._metric_config = metric_config
        self._run_name = run.name
        self._is_precounted = col.COUNT in run.roles
        self._get_metric = cache(self._query_metric)
        self._get_areas = cache(self._query_areas)

    def find_missing_input(self, metric: str) -> Diagnostic | None:
        """Return why `metric` cannot be computed from these scores, or None if it can."""
        config = self.score_config
        if config.is_independent and "matrix" in METRICS[metric].required_inputs:
            return Diagnostic(f"'{metric}' needs one label for each example", self._run_name)
        if self._is_precounted:
            message = f"'{metric}' cannot be taken of pre-counted rows"
            return Diagnostic(message, self._run_name, "give a row for each example")
        if config.kind == "top" and metric != "ece":
            message = f"'{metric}' needs a score for each label, and there is only the top score"
            return Diagnostic(message, self._run_name, "save them all, and name them with --scores")

        # A score that is not relative to other labels' ranks the rows identically on any scale.
        has_standalone_scores = config.kind == "positive_label" or config.is_independent
        if has_standalone_scores and "ranks" in METRICS[metric].required_inputs:
            return None
        if metric.startswith("top_"):
            return None
        return config.scale_error

    def compute_value(self, metric: str, label: str | None) -> Fraction | None:
        """Return the value of `metric` for `label`, or None if it is undefined.

        A macro average is the mean over the classes whose value is defined.

        Raises:
            GateError: If `metric` cannot be computed from these scores.
        """
        if diagnostic := self.find_missing_input(metric):
            raise GateError(*diagnostic)
        if metric.startswith(_MACRO_PREFIX):
            return self._compute_macro_average(metric.removeprefix(_MACRO_PREFIX))
        if metric in score_queries.AREA_METRICS:
            value = self._get_areas(label).get(metric)
        else:
            value = self._get_metric(metric, label, 0, returns_variance=False)
        return None if value is None else Fraction(f"{value:.{_DECIMAL_DIGITS}f}")

    def estimate_variance(
        self, metric: str, label: str | None, baseline_factor: float = 0
    ) -> VarianceEstimate:
        """Return the sampling variance of `metric` for `label`, from each row's influence on it.

        The variance is that of value - `baseline_factor` * baseline value. A nonzero factor
        requires paired rows.
        """
        fields = self._get_metric(metric, label, baseline_factor, returns_variance=True)
        return VarianceEstimate(*fields)

    def compute_precision_recall_curve(self, label: str) -> list[list[float]]:
        """Return the points of the precision-recall curve of `label`, for plotting."""
        label_index = self._metric_config.labels[label]
        query = score_queries.build_curve_query(label_index, self._score_column)
        return list(self._partition.map_reduce(*query))

    def compute_calibration_curve(self) -> list[list[float]]:
        """Return the points of the calibration curve of each row's top score, for plotting."""
        query = score_queries.build_calibration_query(self._score_column)
        return list(self._partition.map_reduce(*query))

    def compute_margin_average_precision(self, label: str, *, uses_threshold: bool) -> float:
        """Return the average precision of `label` over all shifts of its decision boundary.

        If `uses_threshold` is true, rows are ranked by the label's score. Otherwise they are
        ranked by the margin between its log-score and that of the best other label.
        """
        query = score_queries.build_margin_average_precision_query(
            self._metric_config.labels[label], self._score_column, uses_threshold=uses_threshold
        )
        return float(self._partition.map_reduce(*query))

    def find_threshold(
        self, label: str, target_true_positives: int, *, uses_threshold: bool
    ) -> dict[str, Any]:
        """Find a decision boundary at which `label` has at least `target_true_positives`.

        Returns:
            A dict with the boundary under "threshold" if `uses_threshold` is true, and otherwise
            under "offset", as an addition to the label's log-score. "true_positives" and
            "false_positives" are the label's counts at that boundary.
            "true_positives_lost_by_label" maps other labels to the number of correct predictions
            that they would lose, in descending order.
        """
        labels = list(self._metric_config.labels)
        query = score_queries.build_threshold_query(
            labels.index(label),
            self._score_column,
            target_true_positives,
            self.score_config.positive_index,
            uses_threshold=uses_threshold,
        )
        result: dict[str, Any] = self._partition.map_reduce(*query)
        lost_counts = sorted(
            result["true_positives_lost_by_label"].items(), key=lambda item: -item[1]
        )
        return result | {
            "true_positives_lost_by_label": {labels[index]: count for index, count in lost_counts}
        }

    @cached_property
    def _averaged_labels(self) -> list[str]:
        config = self._metric_config
        return [label for label in config.labels if label not in config.average_without]

    def _compute_macro_average(self, class_metric: str) -> Fraction | None:
        values = [self.compute_value(class_metric, label) for label in self._averaged_labels]
        defined_values = [value for value in values if value is not None]
        if not defined_values:
            return None
        return sum(defined_values, Fraction()) / len(defined_values)

    def _query_areas(self, label: str) -> Any:
        """Return the AUC and the average precision of `label` by name, where they are defined."""
        label_index = self._metric_config.labels[label]
        query = score_queries.build_area_query(label_index, self._score_column)
        return self._partition.map_reduce(*query)

    def _query_metric(
        self, metric: str, label: str | None, baseline_factor: float, *, returns_variance: bool
    ) -> Any:
        """Return value - `baseline_factor` * baseline value, or the fields of its variance."""
        label_indices = self._metric_config.labels
        selected_labels: int | Sequence[int] | None = None
        if label is not None:
            selected_labels = label_indices[label]
        if metric.startswith(_MACRO_PREFIX):
            selected_labels = [label_indices[name] for name in self._averaged_labels]

        coefficients = {self._score_column: 1.0}
        if baseline_factor:
            coefficients[self._baseline_score_column] = -baseline_factor

        kernel_name, parameter = _parse_metric_name(metric)
        query = score_queries.build_metric_query(
            kernel_name,
            parameter,
            selected_labels,
            len(label_indices),
            coefficients,
            returns_variance=returns_variance,
        )
        return self._partition.map_reduce(*query)


def attach_scores(
    counts: CountsBySlice,
    frame: Frame,
    slice_columns: Mapping[str, str],
    baseline: PredictionTable | None,
    candidate: PredictionTable,
    metric_config: MetricConfig,
) -> CountsBySlice:
    """Return `counts` with a `RowScores` in each slice, for each model that has scores.

    Args:
        counts: The counts of `frame`, by slice.
        frame: The paired rows, with `scores` and, if the baseline has any, `baseline_scores`.
        slice_columns: The name of each slice column, by its role in `frame`.
        baseline: The baseline run, or None if `frame` holds only the candidate.
        candidate: The candidate run.
        metric_config: The labels, and those that macro averages exclude.
    """
    partitions = _partition_scores(frame, slice_columns, list(metric_config.labels), candidate)
    candidate_column = _build_score_column(col.SCORES, candidate)
    baseline_column = _build_score_column(_BASELINE_SCORES, baseline or candidate)

    counts_with_scores = {}
    for data_slice, comparison in counts.items():
        partition = partitions[data_slice]
        scores = RowScores(partition, candidate_column, baseline_column, candidate, metric_config)
        candidate_counts = comparison.candidate._replace(scores=scores)
        baseline_counts = comparison.baseline
        if baseline_counts and baseline and baseline.score_config:
            scores = RowScores(partition, baseline_column, baseline_column, baseline, metric_config)
            baseline_counts = baseline_counts._replace(scores=scores)
        counts_with_scores[data_slice] = comparison._replace(
            candidate=candidate_counts, baseline=baseline_counts
        )
    return counts_with_scores


def compute_score_difference(paired: PairedRuns) -> tuple[float, float] | None:
    """Return the maximum and the mean absolute difference between the scores in `paired`.

    Returns None if a model has no scores or only its top score, if only one model's scores are
    probabilities, or if the maximum is not finite.
    """
    baseline_config = paired.baseline.score_config
    candidate_config = paired.candidate.score_config
    if baseline_config is None or candidate_config is None:
        return None
    if "top" in (baseline_config.kind, candidate_config.kind):
        return None
    if bool(baseline_config.scale_error) != bool(candidate_config.scale_error):
        return None

    query = score_queries.build_score_difference_query(
        _build_score_column(col.SCORES, paired.candidate),
        _build_score_column(_BASELINE_SCORES, paired.baseline),
    )
    frame = paired.frame.select(col.SCORES, _BASELINE_SCORES)
    partition = operations.partition_by_slice(frame, {})[None]
    max_difference, mean_difference = partition.map_reduce(*query)
    return (max_difference, mean_difference) if isfinite(max_difference) else None


def _parse_metric_name(metric: str) -> tuple[str, float]:
    """Return the kernel's name for `metric`, and its numeric parameter or 0.

    For example, "top_5_accuracy" gives ("top", 5), and "macro_auc" gives ("auc", 0).
    """
    parameter = re.search(r"\d*\.?\d+", metric)
    kernel_name = re.sub(r"^macro_|_[\d.]+.*", "", metric)
    return kernel_name, float(parameter[0]) if parameter else 0


def _build_score_column(column: str, run: PredictionTable) -> ScoreColumn:
    """Describe to the kernels how the frame's `column` encodes the scores of `run`."""
    config = run.score_config
    if config is None:
        return ScoreColumn(column)
    positive_index = config.positive_index if config.kind == "positive_label" else None
    return ScoreColumn(column, config.is_log_odds, positive_index)


def _partition_scores(
    frame: Frame, slice_columns: Mapping[str, str], labels: list[str], run: PredictionTable
) -> dict[Slice | None, Partition]:
    """Return the columns of `frame` that the score kernels read, by slice.

    `prediction` and `truth` become indices into `labels`, or -1 for any other value. If `run`
    scores each label independently, `truth` becomes an indicator vector instead.
    """
    schema = frame.collect_schema()
    optional_columns = [
        column
        for column in (col.SCORES, _BASELINE_SCORES, col.WEIGHT, col.IS_REMOVED)
        if column in schema
    ]
    group_ids = {col.GROUP: select_unit_id(frame)} if col.GROUP in schema else {}
    frame = frame.select(col.TRUTH, col.PREDICTION, *optional_columns, *slice_columns, **group_ids)

    label_indices = {label: index for index, label in enumerate(labels)}
    frame = operations.map_columns(
        frame, prediction=ColumnMapping(col.PREDICTION, label_indices, -1)
    )
    if run.score_config and run.score_config.is_independent:
        frame = frame.with_columns(nw.col(col.TRUTH).cast(nw.String))
        encode_truth = partial(decisions.encode_label_sets, labels=labels, separator=ITEM_SEPARATOR)
        frame = operations.map_batches(frame, [col.TRUTH], encode_truth, {col.TRUTH: "vector"})
    else:
        frame = operations.map_columns(frame, truth=ColumnMapping(col.TRUTH, label_indices, -1))
    return operations.partition_by_slice(frame, slice_columns)
