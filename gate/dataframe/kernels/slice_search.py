"""The search for slices of the test set on which the candidate is significantly worse.

Each searched column is encoded as small integer *codes*, and a *condition* is a set of one column's
codes. A *slice* is one condition, or two on different columns, applied to all examples or within
one class. A *negative flip* is a row that only the baseline gets right, and a *positive flip* one
that only the candidate gets right.

Slices are ranked by log-likelihood ratios, and the best are confirmed by a sign test with Tarone's
correction for multiple testing. The rows of the first confirmed slice are removed, and the search
repeats. docs/reference/evidence.md gives the measured error rates.

The query runs on entries with these columns:

- `row`: The row number. An example with several labels has several entries.
- `unit`: The number of the independent sampling unit.
- `flip`: 1 for a negative flip, -1 for a positive flip, and otherwise 0.
- `label`: The index of the entry's class, or -1 if it is in none of the searched classes.
- `is_example`: Whether the entry stands for a whole example.
- `code0`, `code1`, ...: The code in each searched column.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import log
from typing import Any, NamedTuple

import numpy as np

from gate.dataframe.kernels.score_queries import Query
from gate.dataframe.operations import Arrays
from gate.metrics.arrays import Array

_FAMILY_ALPHA = 0.05 / 4
"""The significance level of each of four families: one or two conditions, overall or by class."""

_MAX_SLICES = 5
"""The maximum number of slices that the search returns."""

_MAX_PAIRED_COLUMNS = 12
"""Only this many leading columns are also searched in pairs."""

_MAX_CANDIDATES_PER_TABLE = 40
"""The number of top-ranked slices that are kept from each table of counts."""

_MAX_TESTED_CANDIDATES = 200
"""The number of top-ranked slices that are considered for the sign test in each round."""

_COMPLEXITY_PENALTY = 0.88
"""The factor on a slice's score for each restriction after the first.

Without it, a large slice would always lose to a slightly trimmed version of itself.
"""

_MAX_COUNTED_FLIPS = 64
"""Tarone's correction clips flip counts here, since so many flips could reach any level."""

_MIN_MCNEMAR_STATISTIC = 6
"""A slice whose (b - f)^2 / (b + f) is at most this is not significant even if tested alone."""

_LOG_P_VALUE_MARGIN = 3
"""A log-likelihood ratio approximates -log(p-value), and falls short of it by at most this."""

_EPSILON = 1e-9
"""The lower bound of a divisor, and of the argument of a logarithm."""

_OVERALL = -1
"""The label index of a slice that is not restricted to one class."""

# The indices along the first axis of a table of counts. While the table is being counted, the last
# one holds only the sampled rows that did not flip.
_NEGATIVE_FLIPS = 0
_POSITIVE_FLIPS = 1
_ROW_COUNT = 2

SignTest = Callable[[list[tuple[float, int]]], float]
"""A function from (gain, number of units with that gain) pairs to a p-value."""

SliceConditions = tuple[tuple[int, int], ...]
"""The (column index, condition index) of each condition of a slice."""


class ConditionMatrix(NamedTuple):
    """The conditions on one column.

    Attributes:
        membership: One row per condition and one column per code, with 1 where the code meets it.
        coarse_count: The number of leading conditions that are also searched in pairs.
    """

    membership: Array
    coarse_count: int


class _CountTable(NamedTuple):
    """The counts of all slices on one column, or on one pair of columns.

    Attributes:
        column_indices: The column or columns.
        is_by_class: Whether the slices lie within single classes instead of among all examples.
        counts: Indexed by the kind of count, the class, and the condition on each column.
        totals: The counts without any condition, indexed by the kind of count and the class.
    """

    column_indices: tuple[int, ...]
    is_by_class: bool
    counts: Array
    totals: Array


class _CandidateSlice(NamedTuple):
    """A slice that may be worth testing.

    Attributes:
        conditions: The conditions that define it.
        label_index: The class that it lies within, or `_OVERALL`.
        score: The geometric mean of its two log-likelihood ratios, times the complexity penalty.
        min_log_ratio: The smaller of the two ratios.
    """

    conditions: SliceConditions
    label_index: int
    score: float
    min_log_ratio: float


def build_search_query(
    columns: Sequence[ConditionMatrix], label_count: int, sample_step: int, sign_test: SignTest
) -> Query:
    """Return a query for the slices that got significantly worse, in the order of discovery.

    The query returns each slice as its conditions and its label index, or -1 for all examples.

    Args:
        columns: The conditions on each searched column.
        label_count: The number of searched classes.
        sample_step: Rows that did not flip are sampled at this interval. They only contribute to
            the sizes of the slices, which the sign test does not use.
        sign_test: The test that confirms a slice.
    """

    def map_batch(rows: Arrays) -> Arrays:
        indices = np.flatnonzero((rows["flip"] != 0) | (rows["row"] % sample_step == 0))
        return _select_rows(rows, indices)

    def reduce_batches(rows: Arrays) -> list[tuple[SliceConditions, int]]:
        slices: list[tuple[SliceConditions, int]] = []
        while len(slices) < _MAX_SLICES:
            best_slice = _find_best_slice(rows, columns, label_count, sample_step, sign_test)
            if best_slice is None:
                break
            slices.append((best_slice.conditions, best_slice.label_index))
            explained_row_numbers = rows["row"][_compute_slice_mask(rows, columns, best_slice)]
            rows = _select_rows(rows, ~np.isin(rows["row"], explained_row_numbers))
        return slices

    return map_batch, reduce_batches


def _select_rows(rows: Arrays, selection: Array) -> Arrays:
    return {name: column[selection] for name, column in rows.items()}


def _compute_slice_mask(
    rows: Arrays, columns: Sequence[ConditionMatrix], candidate_slice: _CandidateSlice
) -> Array:
    """Return whether each entry of `rows` lies in `candidate_slice`."""
    if candidate_slice.label_index == _OVERALL:
        in_slice = rows["is_example"]
    else:
        in_slice = rows["label"] == candidate_slice.label_index
    for column_index, condition_index in candidate_slice.conditions:
        is_matching_code = columns[column_index].membership[condition_index] > 0
        in_slice = in_slice & is_matching_code[rows[f"code{column_index}"]]
    return in_slice


def _find_best_slice(
    rows: Arrays,
    columns: Sequence[ConditionMatrix],
    label_count: int,
    sample_step: int,
    sign_test: SignTest,
) -> _CandidateSlice | None:
    """Return the highest-ranked slice that `sign_test` confirms, or None if there is none."""
    # A family is identified by its number of conditions, and by whether it is by class.
    flip_histograms: dict[tuple[int, bool], Any] = {}
    candidate_slices: list[_CandidateSlice] = []
    for table in _iter_count_tables(rows, columns, label_count, sample_step):
        family = len(table.column_indices), table.is_by_class
        flip_histograms[family] = flip_histograms.get(family, 0) + _count_slices_by_flips(table)
        candidate_slices += _select_candidate_slices(table)
    family_alphas = {
        family: _FAMILY_ALPHA / _count_testable_hypotheses(histogram)
        for family, histogram in flip_histograms.items()
    }

    def get_alpha(candidate_slice: _CandidateSlice) -> float:
        is_by_class = candidate_slice.label_index != _OVERALL
        return family_alphas[len(candidate_slice.conditions), is_by_class]

    def compute_sort_key(candidate_slice: _CandidateSlice) -> tuple[float, SliceConditions]:
        """Rank slices by how far their score exceeds -log(alpha), and break ties by conditions."""
        return -candidate_slice.score - log(get_alpha(candidate_slice)), candidate_slice.conditions

    flipped_rows = _select_rows(rows, rows["flip"] != 0)
    candidate_slices.sort(key=compute_sort_key)
    for candidate_slice in candidate_slices[:_MAX_TESTED_CANDIDATES]:
        alpha = get_alpha(candidate_slice)
        if candidate_slice.min_log_ratio + _LOG_P_VALUE_MARGIN > -log(alpha):
            in_slice = _compute_slice_mask(flipped_rows, columns, candidate_slice)
            flips = flipped_rows["flip"][in_slice]
            if sign_test(_count_unit_gains(flips, flipped_rows["unit"][in_slice])) <= alpha:
                return candidate_slice
    return None


def _iter_count_tables(
    rows: Arrays, columns: Sequence[ConditionMatrix], label_count: int, sample_step: int
) -> Iterator[_CountTable]:
    """Yield an overall table and a table by class for each column and each pair of columns."""
    # Whole examples are counted as one more class, the last. An entry can count in both ways.
    class_count = label_count + 1
    labelled_indices = np.flatnonzero(rows["label"] >= 0)
    example_indices = np.flatnonzero(rows["is_example"])
    entry_indices = np.concatenate([labelled_indices, example_indices])
    classes = np.concatenate(
        [rows["label"][labelled_indices], np.full(len(example_indices), label_count)]
    )
    flips = rows["flip"]
    kinds = np.where(flips > 0, _NEGATIVE_FLIPS, np.where(flips < 0, _POSITIVE_FLIPS, _ROW_COUNT))
    base_keys = kinds[entry_indices] * class_count + classes

    def count_entries(keys: Array, *code_counts: int) -> Array:
        """Count `keys`, which are flat indices into an array of (kind, class, *codes)."""
        counts = np.bincount(keys, minlength=3 * class_count * int(np.prod(code_counts)))
        counts = counts.reshape(3, class_count, *code_counts).astype(float)
        counts[_ROW_COUNT] = (
            counts[_ROW_COUNT] * sample_step + counts[_NEGATIVE_FLIPS] + counts[_POSITIVE_FLIPS]
        )
        return counts

    totals = count_entries(base_keys)

    def split_counts(column_indices: tuple[int, ...], counts: Array) -> Iterator[_CountTable]:
        yield _CountTable(column_indices, False, counts[:, -1:], totals[:, -1:])
        yield _CountTable(column_indices, True, counts[:, :-1], totals)

    coarse_memberships = []
    coarse_codes = []
    for column_index, (membership, coarse_count) in enumerate(columns):
        codes = rows[f"code{column_index}"][entry_indices]
        code_count = membership.shape[1]
        counts = count_entries(base_keys * code_count + codes, code_count) @ membership.T
        yield from split_counts((column_index,), counts)

        # Codes that no coarse condition distinguishes are merged, which shrinks the pair tables.
        coarse_membership, merged_codes = np.unique(
            membership[:coarse_count], axis=1, return_inverse=True
        )
        coarse_memberships.append(coarse_membership)
        coarse_codes.append(merged_codes.ravel()[codes])

    for first, second in combinations(range(min(len(columns), _MAX_PAIRED_COLUMNS)), 2):
        first_count = coarse_memberships[first].shape[1]
        second_count = coarse_memberships[second].shape[1]
        keys = (base_keys * first_count + coarse_codes[first]) * second_count + coarse_codes[second]
        counts_by_code = count_entries(keys, first_count, second_count)
        counts = coarse_memberships[first] @ counts_by_code @ coarse_memberships[second].T
        yield from split_counts((first, second), counts)


def _count_slices_by_flips(table: _CountTable) -> Array:
    """Return how many slices in `table` have each number of flips, up to `_MAX_COUNTED_FLIPS`."""
    flip_counts = table.counts[_NEGATIVE_FLIPS] + table.counts[_POSITIVE_FLIPS]
    clipped_counts = flip_counts.clip(0, _MAX_COUNTED_FLIPS).astype(int)
    return np.bincount(clipped_counts.ravel(), minlength=_MAX_COUNTED_FLIPS + 1)


def _select_candidate_slices(table: _CountTable) -> Iterator[_CandidateSlice]:
    """Yield the highest-scoring slices in `table` among those that pass a McNemar screen."""
    negative_flips, positive_flips, row_counts = table.counts
    flip_counts = negative_flips + positive_flips
    passes_screen = (negative_flips - positive_flips) ** 2 > _MIN_MCNEMAR_STATISTIC * flip_counts
    indices = np.nonzero((negative_flips > positive_flips) & passes_screen)
    class_indices, *condition_indices = indices

    regression_ratios, contrast_ratios = _compute_log_likelihood_ratios(
        negative_flips[indices],
        positive_flips[indices],
        row_counts[indices],
        table.totals[:, class_indices],
    )
    restriction_count = len(table.column_indices) + (1 if table.is_by_class else 0)
    scores = np.sqrt(regression_ratios * contrast_ratios)
    scores *= _COMPLEXITY_PENALTY ** (restriction_count - 1)
    min_ratios = np.minimum(regression_ratios, contrast_ratios)

    for index in np.argsort(-scores)[:_MAX_CANDIDATES_PER_TABLE]:
        conditions = tuple(
            (column_index, int(axis[index]))
            for column_index, axis in zip(table.column_indices, condition_indices, strict=True)
        )
        label_index = int(class_indices[index]) if table.is_by_class else _OVERALL
        yield _CandidateSlice(conditions, label_index, scores[index], min_ratios[index])


def _compute_log_likelihood_ratios(
    negative_flips: Array, positive_flips: Array, row_counts: Array, totals: Array
) -> tuple[Array, Array]:
    """Return the evidence that each slice got worse, and that it fell further than other rows.

    Let a slice have b negative flips, f positive flips and the proportion s of the rows, and let B
    and F be the flips in `totals`. The first ratio is binomial:

        b log(2b / (b + f)) + f log(2f / (b + f))

    The second is the normal approximation z^2 / 2, where

        z = max(b - f - s (B - F), 0) / sqrt((B + F) s (1 - s))
    """
    flip_counts = negative_flips + positive_flips
    negative_terms = negative_flips * np.log(2 * negative_flips / flip_counts)
    positive_terms = positive_flips * np.log((2 * positive_flips / flip_counts).clip(_EPSILON))

    total_negative_flips, total_positive_flips, total_row_counts = totals
    proportions = row_counts / total_row_counts
    expected_net_flips = proportions * (total_negative_flips - total_positive_flips)
    excess_flips = (negative_flips - positive_flips - expected_net_flips).clip(0)
    total_flips = total_negative_flips + total_positive_flips
    doubled_variances = (2 * total_flips * proportions * (1 - proportions)).clip(_EPSILON)
    return negative_terms + positive_terms, excess_flips**2 / doubled_variances


def _count_testable_hypotheses(flip_histogram: Array) -> int:
    """Return the divisor K of Tarone's (1990) modified Bonferroni correction.

    A sign test on n flips cannot give a p-value below 2^-n, so a slice with too few flips needs no
    share of alpha. K is the smallest number such that at most K slices can reach alpha / K.
    `flip_histogram[n]` is the number of slices with n flips.
    """
    slices_with_at_least = flip_histogram[::-1].cumsum()[::-1]
    # Once K > alpha * 2^(n - 1), only the slices with n or more flips can reach alpha / K.
    return min(
        max(int(slices_with_at_least[flip_count]), int(_FAMILY_ALPHA * 2.0 ** (flip_count - 1)) + 1)
        for flip_count in range(1, _MAX_COUNTED_FLIPS)
    )


def _count_unit_gains(flips: Array, units: Array) -> list[tuple[float, int]]:
    """Return (gain, number of units) pairs, where a gain is positive minus negative flips."""
    _, unit_indices = np.unique(units, return_inverse=True)
    gains, unit_counts = np.unique(-np.bincount(unit_indices, flips), return_counts=True)
    return list(zip(gains.tolist(), unit_counts.tolist(), strict=True))
