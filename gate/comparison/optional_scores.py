"""Attach scores that were collected after the evaluation to the counts that it already has."""

lazy import narwhals as nw

from gate.comparison.model import AlignedPair, PairedRuns
from gate.comparison.scores import attach_scores
from gate.dataframe import col, operations
from gate.dataframe.operations import Frame
from gate.io.runs import PredictionTable, Run
from gate.metrics.counts import ComparisonCounts, ModelCounts
from gate.metrics.model_metrics import MetricConfig

_BASELINE_ROW = col.get_baseline_name(col.ROW)


def attach_optional_scores(
    counts: ComparisonCounts,
    aligned: AlignedPair,
    baseline: Run | None,
    candidate: Run,
    metric_config: MetricConfig,
) -> ComparisonCounts:
    """Return `counts` with each model's scores, or unchanged if the candidate has none.

    No row is aligned or counted again.

    Args:
        counts: The counts of `aligned` on the whole test set.
        aligned: The two runs, as they were aligned without their scores.
        baseline: The baseline run with its scores, or None if the check has no baseline.
        candidate: The candidate run with its scores.
        metric_config: The labels, and those that macro averages exclude.
    """

    def attach_to_model(model: ModelCounts, rows: Frame, run: PredictionTable) -> ModelCounts:
        model_only = ComparisonCounts(model, None, None)
        return attach_scores({None: model_only}, rows, {}, None, run, metric_config)[None].candidate

    if not (isinstance(candidate, PredictionTable) and candidate.score_config):
        return counts
    counts = counts._replace(
        candidate=attach_to_model(counts.candidate, candidate.frame, candidate)
    )
    if counts.baseline and isinstance(baseline, PredictionTable) and baseline.score_config:
        rows = _select_baseline_rows(aligned, baseline)
        counts = counts._replace(baseline=attach_to_model(counts.baseline, rows, baseline))
    return counts


def _select_baseline_rows(aligned: AlignedPair, baseline: PredictionTable) -> Frame:
    """Return the rows that were counted for `baseline`, with its predictions and scores.

    Paired rows exclude the examples that the candidate lacks, and have the candidate's labels.
    """
    if not isinstance(aligned, PairedRuns):
        return baseline.frame
    schema = aligned.frame.collect_schema()
    example_columns = [name for name in (col.TRUTH, col.GROUP, col.WEIGHT) if name in schema]
    examples = aligned.frame.select(*example_columns, nw.col(_BASELINE_ROW).alias(col.ROW))
    outputs = baseline.frame.select(col.ROW, col.PREDICTION, col.SCORES)
    return operations.join_left(examples, outputs, col.ROW)
