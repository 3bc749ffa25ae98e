"""The conditions that the slice search tries on each feature column.

Each row's value is encoded as a small integer *code*, so that a condition is a range of codes.
A column with few values gets an equality condition for each frequent value. Any other column is
binned at percentile *cut points*, and gets conditions on ranges of bins. Code 0 is for a missing
value, or one that has no condition.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

lazy import narwhals as nw

from gate.comparison.slice_search.features import FeatureColumn
from gate.comparison.slice_search.results import SliceCondition
from gate.dataframe import col, operations
from gate.dataframe.operations import ColumnMapping, Frame
from gate.io.columns.categories import MAX_CATEGORY_VALUES, MAX_COMMON_VALUES

MIN_SLICE_ROWS = 20
"""Reports print values and cut points, so a slice must be too large to identify individuals."""

_MAX_PUBLIC_DISTINCT_VALUES = 10
"""A column with more distinct values than this may identify people, such as patients or users."""
_MIN_PUBLIC_VALUE_ROWS = 100
"""In such a column, a value that occurs in fewer rows than this is withheld from reports."""

_SAMPLE_ROW_COUNT = 10_000
"""The approximate size of the samples that give a column's cardinality and percentiles."""
_COARSE_PERCENTILES = (2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 98)
"""The cut points of the conditions that are also combined with a condition on another column."""
_FINE_PERCENTILES = tuple(range(2, 100, 2))
"""The additional cut points of the conditions that are only tried alone."""
_DENSE_PERCENTILES = tuple(permille / 10 for permille in range(1000))
"""The cut points of a column with few distinct values, dense enough to separate those values."""
_MAX_DENSE_DISTINCT_VALUES = 2 * MAX_CATEGORY_VALUES

type ColumnEncoding = nw.Expr | ColumnMapping
"""An expression or a lookup table that gives each row's code."""


class ColumnConditions(NamedTuple):
    """The conditions to try on one feature column."""

    column: FeatureColumn
    encoding: ColumnEncoding
    max_code: int
    """Codes range from 0 to this, inclusive."""
    conditions: Sequence[tuple[SliceCondition, range]]
    """Each condition, with the codes that satisfy it."""
    coarse_count: int
    """The number of leading `conditions` that are also combined with those of other columns."""


def build_column_conditions(
    frame: Frame, column: FeatureColumn, row_count: int
) -> ColumnConditions | None:
    """Return the conditions to try on `column`, or None if it cannot split the rows.

    `frame` is the frame of a `FeatureTable`, and has `row_count` rows.
    """
    if column.kind == "text":
        return _build_range_conditions(frame, column, row_count)

    # For most numeric columns, a sample proves a high cardinality at a fraction of the cost.
    sample_values = operations.collect_distinct_values(
        frame.head(_SAMPLE_ROW_COUNT), column.text_column, MAX_COMMON_VALUES + 1
    )
    if column.kind == "category" or len(sample_values) <= MAX_COMMON_VALUES:
        value_counts = _count_most_frequent_values(frame, column)
        if column.kind == "category" or len(value_counts) <= MAX_COMMON_VALUES:
            return _build_value_conditions(column, value_counts)
    return _build_range_conditions(frame, column, row_count)


def _count_most_frequent_values(frame: Frame, column: FeatureColumn) -> dict[str, int]:
    """Return the row counts of the `MAX_CATEGORY_VALUES` + 1 most frequent values, descending."""
    counts = frame.group_by(column.text_column).agg(nw.len())
    counts = counts.sort("len", column.text_column, descending=[True, False])
    return dict(operations.collect_rows(counts.head(MAX_CATEGORY_VALUES + 1)))


def _build_equality_condition(
    column: FeatureColumn, value: str, row_count: int, distinct_count: int
) -> SliceCondition:
    """Return the condition `column` == `value`, withholding a value that could identify a person.

    `value` occurs in `row_count` rows, and the column has `distinct_count` distinct values.
    """
    may_identify_person = (
        value != ""
        and distinct_count > _MAX_PUBLIC_DISTINCT_VALUES
        and row_count < _MIN_PUBLIC_VALUE_ROWS
    )
    return SliceCondition(column.name, None if may_identify_person else value)


def _build_value_conditions(
    column: FeatureColumn, value_counts: dict[str, int]
) -> ColumnConditions | None:
    """Return an equality condition for each frequent value. None if there is nothing to compare."""
    most_frequent = list(value_counts)[:MAX_CATEGORY_VALUES]
    values = sorted(value for value in most_frequent if value_counts[value] >= MIN_SLICE_ROWS)
    if not values or len(value_counts) < 2:
        return None
    conditions = [
        (
            _build_equality_condition(column, value, value_counts[value], len(value_counts)),
            range(code, code + 1),
        )
        for code, value in enumerate(values, 1)
    ]
    encoding = operations.build_index_mapping(column.text_column, values, 1)
    return ColumnConditions(
        column, encoding, max_code=len(values), conditions=conditions, coarse_count=len(values)
    )


def _build_range_conditions(
    frame: Frame, column: FeatureColumn, row_count: int
) -> ColumnConditions | None:
    """Return conditions on ranges of the numeric form of `column`. None without a cut point.

    The bin between edges i and i + 1 has code i + 1, where the edges are the cut points with an
    unbounded edge at each end.
    """
    number = nw.col(column.number_column)
    sample_step = (row_count // _SAMPLE_ROW_COUNT) | 1
    sample = frame.filter(nw.col(col.ROW) % sample_step == 0, ~number.is_null()).select(number)
    values = sorted(value for (value,) in operations.collect_rows(sample))
    distinct_count = len(set(values))

    if distinct_count <= _MAX_DENSE_DISTINCT_VALUES:
        cut_points = _compute_cut_points(values, _DENSE_PERCENTILES)
    else:
        cut_points = _compute_cut_points(values, (*_COARSE_PERCENTILES, *_FINE_PERCENTILES))
    if not cut_points:
        return None

    bin_count = len(cut_points) + 1
    coarse_edges = [
        cut_points.index(cut_point) + 1
        for cut_point in _compute_cut_points(values, _COARSE_PERCENTILES)
    ]
    coarse_ranges = _list_coarse_ranges(coarse_edges, bin_count)
    edges = [None, *(_format_cut_point(cut_point, column) for cut_point in cut_points), None]
    is_integer_column = column.kind == "number" and not any(value % 1 for value in values)

    # The first condition selects the missing values, and is one of the coarse conditions.
    conditions = [(SliceCondition(column.name, ""), range(1))]
    coarse_count = len(set(coarse_ranges)) + 1
    for start, stop in dict.fromkeys([*coarse_ranges, *_list_fine_ranges(bin_count)]):
        lower, upper = edges[start], edges[stop]
        if is_integer_column and isinstance(lower, int) and upper == lower + 1:
            estimated_rows = values.count(lower) * sample_step
            condition = _build_equality_condition(
                column, str(lower), estimated_rows, distinct_count
            )
        else:
            condition = SliceCondition(column.name, None, lower, upper, column.kind)
        conditions.append((condition, range(start + 1, stop + 1)))

    bin_index = nw.sum_horizontal((number >= cut_point).cast(nw.Int8) for cut_point in cut_points)
    encoding = nw.when(number.is_null()).then(0).otherwise(bin_index + 1).cast(nw.Int32)
    return ColumnConditions(column, encoding, bin_count, conditions, coarse_count)


def _compute_cut_points(sorted_values: list[float], percentiles: Sequence[float]) -> list[float]:
    """Return the distinct values at `percentiles` that leave `MIN_SLICE_ROWS` on each side."""
    value_count = len(sorted_values)
    indices = (int(value_count * percentile // 100) for percentile in percentiles)
    cut_points = {
        sorted_values[index]
        for index in indices
        if MIN_SLICE_ROWS <= index <= value_count - MIN_SLICE_ROWS
    }
    # With ties, a cut point at a valid index can still have too few values strictly below it.
    return sorted(point for point in cut_points if point > sorted_values[MIN_SLICE_ROWS - 1])


def _list_coarse_ranges(coarse_edges: list[int], bin_count: int) -> list[tuple[int, int]]:
    """Return each coarse interval, lower tail and upper tail, as a pair of edge indices."""
    return [
        *pairwise([0, *coarse_edges, bin_count]),
        *((0, edge) for edge in coarse_edges),
        *((edge, bin_count) for edge in coarse_edges),
    ]


def _list_fine_ranges(bin_count: int) -> list[tuple[int, int]]:
    """Return, for each cut point, both tails and the next one and two bins, as edge indices."""
    ranges = []
    for edge in range(1, bin_count):
        ranges += [(0, edge), (edge, bin_count), (edge, edge + 1), (edge, min(edge + 2, bin_count))]
    return ranges


def _format_cut_point(cut_point: float, column: FeatureColumn) -> float | str:
    """Return `cut_point` as reports show it: an ISO 8601 date, an integer or a float."""
    if column.kind == "date":
        year, month, day = cut_point // 10000, cut_point // 100 % 100, cut_point % 100
        return f"{year:04.0f}-{month:02.0f}-{day:02.0f}"
    return int(cut_point) if cut_point % 1 == 0 else cut_point
