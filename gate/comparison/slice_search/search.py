"""The search for slices of the test set on which the candidate is worse than the baseline.

A *negative flip* is an example that only the baseline predicts correctly, and a *positive flip*
one that only the candidate does. A slice is reported if it has significantly more negative than
positive flips by a sign test, and has regressed more than the other rows.

This module encodes the rows for `gate.dataframe.kernels.slice_search`, which runs the search,
and then computes exact counts for the slices that it selects.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import and_

lazy import narwhals as nw
lazy import numpy as np

from gate.comparison.sampling_units import select_unit_id
from gate.comparison.slice_search.conditions import (
    MIN_SLICE_ROWS,
    ColumnConditions,
    ColumnEncoding,
    build_column_conditions,
)
from gate.comparison.slice_search.features import FeatureColumn, FeatureTable
from gate.comparison.slice_search.results import DiscoveredSlice, SliceCondition
from gate.dataframe import col, operations
from gate.dataframe.operations import ColumnMapping, Frame
from gate.io.columns.cell_statistics import exceeds_cohen_kappa
from gate.policy.model import Policy
from gate.stats.sign_test import compute_sign_test_p_value
from gate.tasks.base import build_prediction_changed_predicate
lazy from gate.dataframe.kernels.slice_search import ConditionMatrix, build_search_query

_MAX_SEARCHED_CLASSES = 30
"""The number of classes, those with the most flips, that are also searched individually."""
_SAMPLE_ROW_COUNT = 20_000
"""The approximate size of the sample from which the kernel estimates the sizes of slices."""
_LABEL_SAMPLE_ROW_COUNT = 1000
"""The number of leading rows that are read to see whether a column holds only labels."""

# The columns of `Task.compute_correctness`.
_BASELINE_CORRECT = "baseline_correct"
_CANDIDATE_CORRECT = "candidate_correct"
_IS_EXAMPLE = "is_example"


def select_searchable_columns(features: FeatureTable, policy: Policy) -> list[ColumnConditions]:
    """Return the conditions to try on each column of `features` that describes the example.

    A column that holds the labels of `policy` and agrees with the truth or a prediction is
    skipped, since it is probably a third model's output.
    """
    frame = features.frame
    row_count = operations.count_rows(frame) if features.columns else 0
    searchable_columns = []
    for column in features.columns:
        if not column.describes_example or _is_prediction_column(frame, column, policy):
            continue
        if conditions := build_column_conditions(frame, column, row_count):
            searchable_columns.append(conditions)
    return searchable_columns


def search_slices(
    features: FeatureTable, columns: Sequence[ColumnConditions], policy: Policy
) -> list[DiscoveredSlice]:
    """Return the slices on which the candidate regressed, in the order of their discovery.

    Args:
        features: The paired rows and their feature columns.
        columns: The conditions to try, from `select_searchable_columns`.
        policy: The policy that provides the task and the labels.
    """
    if not columns:
        return []
    encodings = {_get_code_column(index): column.encoding for index, column in enumerate(columns)}

    # The search needs every flip, but only a sample of the other rows.
    sample_step = (operations.count_rows(features.frame) // _SAMPLE_ROW_COUNT) | 1
    is_sampled = build_prediction_changed_predicate() | (nw.col(col.ROW) % sample_step == 0)
    sample, labels = _encode_entries(features.frame.filter(is_sampled), encodings, policy)
    matrices = [_build_condition_matrix(column) for column in columns]
    sample = sample.drop(_BASELINE_CORRECT, _CANDIDATE_CORRECT)
    partition = operations.partition_by_slice(sample, {})[None]
    selections = partition.map_reduce(
        *build_search_query(matrices, len(labels), sample_step, compute_sign_test_p_value)
    )
    if not selections:
        return []

    entries, _ = _encode_entries(features.frame, encodings, policy)
    discovered_slices = []
    for condition_indices, label_index in selections:
        conditions = {
            _get_code_column(column_index): columns[column_index].conditions[condition_index]
            for column_index, condition_index in condition_indices
        }
        if discovered_slice := _measure_slice(entries, conditions, label_index, labels):
            discovered_slices.append(discovered_slice)
    return discovered_slices


def _is_prediction_column(frame: Frame, column: FeatureColumn, policy: Policy) -> bool:
    """Return whether `column` holds labels that agree with the truth or either prediction."""
    sample_values = operations.collect_distinct_values(
        frame.head(_LABEL_SAMPLE_ROW_COUNT), column.text_column, _LABEL_SAMPLE_ROW_COUNT
    )
    if not all(value in policy.vocabulary.labels for value in sample_values):
        return False
    return any(exceeds_cohen_kappa(frame, column.text_column, role) for role in col.JOINT_COLUMNS)


def _get_code_column(column_index: int) -> str:
    """Return the frame column in which the kernel expects the codes of a searched column."""
    return f"code{column_index}"


def _build_condition_matrix(column: ColumnConditions) -> ConditionMatrix:
    """Return the indicator matrix of `column`, with a row per condition and a column per code."""
    all_codes = range(column.max_code + 1)
    indicators = np.array([np.isin(all_codes, codes) for _, codes in column.conditions], float)
    return ConditionMatrix(indicators, column.coarse_count)


def _encode_entries(
    frame: Frame, encodings: Mapping[str, ColumnEncoding], policy: Policy
) -> tuple[Frame, list[str]]:
    """Return the kernel's input for the paired rows of `frame`, and the classes to search.

    There is an entry for each example and, for sets of labels, one for each true label. It has
    the columns of `Task.compute_correctness`, `row`, `unit`, a code for each of `encodings`, and
    `flip`, which is 1 for a negative flip and -1 for a positive one. Its `label` is an index into
    the returned classes, or -1. Rows with zero weight are omitted.
    """
    labels = list(policy.vocabulary.labels)
    if col.WEIGHT in frame.collect_schema():
        frame = frame.filter(nw.col(col.WEIGHT) > 0)
    mappings = {
        name: encoding
        for name, encoding in encodings.items()
        if isinstance(encoding, ColumnMapping)
    }
    expressions = {
        name: encoding
        for name, encoding in encodings.items()
        if not isinstance(encoding, ColumnMapping)
    }
    frame = operations.map_columns(frame, **mappings).with_columns(
        unit=select_unit_id(frame), **expressions
    )
    retained_columns = [col.ROW, "unit", *encodings]
    frame = operations.materialize(frame.select(*retained_columns, *col.JOINT_COLUMNS))
    entries = policy.task.compute_correctness(frame, retained_columns, labels)
    entries = operations.materialize(entries)

    label_indices = _select_most_flipped_classes(entries)
    entries = operations.map_columns(
        entries, label=operations.build_index_mapping("label", label_indices)
    )
    entries = entries.with_columns(flip=nw.col(_BASELINE_CORRECT) - nw.col(_CANDIDATE_CORRECT))
    return operations.materialize(entries), [labels[index] for index in label_indices]


def _select_most_flipped_classes(entries: Frame) -> list[int]:
    """Return the indices of the classes with the most flips, or the first class if none has any.

    The number of flips does not depend on their direction, so this selection does not bias the
    sign test.
    """
    is_flip = nw.col(_BASELINE_CORRECT) != nw.col(_CANDIDATE_CORRECT)
    flip_counts = operations.count_rows_by(entries.filter(is_flip, nw.col("label") >= 0), "label")
    ranking = sorted((-count, label_index) for (label_index,), count in flip_counts.items())
    return [label_index for _, label_index in ranking[:_MAX_SEARCHED_CLASSES]] or [0]


def _measure_slice(
    entries: Frame,
    conditions: Mapping[str, tuple[SliceCondition, range]],
    label_index: int,
    labels: Sequence[str],
) -> DiscoveredSlice | None:
    """Return the exact counts of a slice, or None if it has fewer than `MIN_SLICE_ROWS` examples.

    `conditions` are keyed by code column. A negative `label_index` selects all classes.
    """
    if label_index < 0:
        label = None
        class_predicate = nw.col(_IS_EXAMPLE)
    else:
        label = labels[label_index]
        class_predicate = nw.col("label") == label_index
    code_predicates = (
        nw.col(code_column).is_between(codes[0], codes[-1])
        for code_column, (_, codes) in conditions.items()
    )
    slice_entries = entries.filter(reduce(and_, code_predicates, class_predicate))
    outcome_counts = operations.count_rows_by(slice_entries, _BASELINE_CORRECT, _CANDIDATE_CORRECT)

    example_count = sum(outcome_counts.values())
    if example_count < MIN_SLICE_ROWS:
        return None
    negative_flips = outcome_counts.get((1, 0), 0)
    positive_flips = outcome_counts.get((0, 1), 0)
    both_correct = outcome_counts.get((1, 1), 0)
    return DiscoveredSlice(
        conditions=[condition for condition, _ in conditions.values()],
        label=label,
        example_count=example_count,
        negative_flips=negative_flips,
        positive_flips=positive_flips,
        baseline_accuracy=(both_correct + negative_flips) / example_count,
        candidate_accuracy=(both_correct + positive_flips) / example_count,
    )
