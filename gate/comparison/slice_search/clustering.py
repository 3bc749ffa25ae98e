"""Detection of a group column that is missing or wrongly chosen.

Rows that share a *group*, such as a patient, are not independent. If the policy does not declare
the group, confidence intervals are too narrow and p-values too small.
"""

from collections.abc import Collection, Iterator
from math import sqrt

lazy import narwhals as nw

from gate.comparison.slice_search.features import FeatureTable
from gate.dataframe import col, operations
from gate.dataframe.operations import Frame
from gate.io.columns.cell_statistics import exceeds_cohen_kappa

_MIN_GROUP_COUNT = 10
"""A column with fewer values is a category: the test set covers all its values, not a sample."""
_MIN_VARIANCE_RATIO = 1.5
"""The smallest excess of between-group variance, as a ratio, that is reported."""
_MIN_Z_SCORE = 6
"""The ratio must also exceed 1 by this many standard deviations, of sqrt(2 / group count) each."""


def find_clustering_columns(
    features: FeatureTable, slice_columns: Collection[str] = ()
) -> Iterator[str]:
    """Yield the names of the columns in `features` along which the candidate's errors cluster.

    Errors cluster if the error rate varies far more between a column's values than it would for
    independent rows. Columns of fractions and `slice_columns` are skipped. Nothing is yielded if
    the rows already have groups, or are pre-counted.
    """
    columns = [
        column
        for column in features.columns
        if not column.has_fractions and column.name not in slice_columns
    ]
    if not columns or not {col.GROUP, col.COUNT}.isdisjoint(features.frame.collect_schema()):
        return

    # A difficult class is not a cluster, so each error is centred on its class's error rate.
    is_error = (nw.col(col.TRUTH) != nw.col(col.PREDICTION)).cast(nw.Float64)
    frame = features.frame.with_columns(is_error=is_error)
    class_error_rate = nw.col("is_error").mean().over(col.TRUTH)
    frame = frame.with_columns(residual=nw.col("is_error") - class_error_rate)
    frame = operations.materialize(
        frame.select("residual", col.TRUTH, *(column.text_column for column in columns))
    )
    ((row_variance,),) = operations.collect_rows(frame.select((nw.col("residual") ** 2).mean()))
    if not row_variance:
        return

    for column in columns:
        group_count, variance_ratio = _compute_variance_ratio(
            frame, column.text_column, row_variance, is_ordered=column.kind in ("number", "date")
        )
        if group_count < _MIN_GROUP_COUNT:
            continue
        min_ratio = max(_MIN_VARIANCE_RATIO, 1 + _MIN_Z_SCORE * sqrt(2 / group_count))
        # A column that agrees with the truth holds another model's predictions.
        if variance_ratio > min_ratio and not exceeds_cohen_kappa(
            frame, column.text_column, col.TRUTH
        ):
            yield column.name


def are_groups_equal_to_classes(frame: Frame) -> bool:
    """Return whether each class in `frame`, which needs `truth` and `group`, lies in one group.

    Each class would then be a single sampling unit, and most drops would not be significant. The
    result is false if there is only one class, or each class has only one row.
    """
    class_count = operations.count_rows(frame.select(col.TRUTH).unique())
    class_group_count = operations.count_rows(frame.select(col.TRUTH, col.GROUP).unique())
    return 1 < class_count == class_group_count < operations.count_rows(frame)


def _compute_variance_ratio(
    frame: Frame, column: str, row_variance: float, *, is_ordered: bool
) -> tuple[int, float]:
    """Return the number of groups in `column`, and their variance relative to independent rows.

    A group is a non-empty value that several rows share. For groups of n rows with mean
    `residual` m, the ratio is mean(n * m^2) / `row_variance`, which is about 1 under independence.

    If `is_ordered` is true, the numerator is instead the mean of (m - m')^2 / (1/n + 1/n') over
    consecutive groups. That ignores a smooth trend, such as errors that increase with age.
    """
    mean_residual = nw.col("residual")
    group_size = nw.col("len")
    groups = (
        frame.filter(nw.col(column) != "")
        .group_by(column)
        .agg(nw.col("residual").mean(), nw.len())
        .filter(group_size > 1)
    )
    if is_ordered:
        # Sorting by length and then by text puts non-negative integers in numeric order.
        groups = groups.with_columns(text_length=nw.col(column).cast(nw.String).str.len_chars())
        groups = groups.with_columns(
            previous_residual=mean_residual.shift(1).over(order_by=["text_length", column]),
            previous_size=group_size.shift(1).over(order_by=["text_length", column]),
        )
        difference = mean_residual - nw.col("previous_residual")
        scaled_square = difference**2 / (1 / group_size + 1 / nw.col("previous_size"))
    else:
        scaled_square = mean_residual * mean_residual * group_size
    ((group_count, mean_square),) = operations.collect_rows(
        groups.select(nw.len(), scaled_square.mean())
    )
    return group_count, (mean_square or 0) / row_variance
