"""Worst-case imputation of the candidate's predictions for rows removed from the test set.

A removed row is already a false negative of its true class. This module chooses the class of which
it is also a false positive, so that removing rows cannot improve an overall metric.
"""

from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from heapq import heapify, heappop, heappush

from gate.metrics.definitions import ClassCounts, Metric, Number

_MAX_STEP_COUNT = 200
"""The maximum number of greedy steps. More rows, or weighted rows, form this many equal batches."""


def impute_worst_case_false_positives(
    metric: Metric, class_counts: Mapping[str, ClassCounts], removed_row_counts: Counter[str]
) -> dict[str, ClassCounts]:
    """Return `class_counts` with the removed rows added as the worst false positives for `metric`.

    `removed_row_counts` has the number or weight of the removed rows by true label. Each greedy
    step assigns one batch of them to the class for which that degrades `metric` most. A further
    false positive degrades a class less than the previous one, so greedy selection finds the worst
    case. Rows that would not degrade `metric` remain unassigned.
    """
    imputed_counts = dict(class_counts)
    removed_total = removed_row_counts.total()
    step_count = _MAX_STEP_COUNT
    if isinstance(removed_total, int):
        step_count = min(removed_total, _MAX_STEP_COUNT)
    batch_size: Number = 1 if removed_total == step_count else Fraction(removed_total) / step_count
    # A row cannot be a false positive of its own class.
    capacities = {label: removed_total - removed_row_counts[label] for label in class_counts}
    class_terms = map(metric.compute_terms, class_counts.values())
    term_sums = [sum(terms) for terms in zip(*class_terms, strict=True)]

    def add_batch(counts: ClassCounts) -> ClassCounts:
        return counts._replace(fp=counts.fp + batch_size, tn=counts.tn - batch_size)

    def compute_gain(label: str) -> float:
        """Return the improvement in `metric`, usually negative, from one more batch for `label`."""
        current_terms = metric.compute_terms(imputed_counts[label])
        next_terms = metric.compute_terms(add_batch(imputed_counts[label]))
        next_sums = (
            term_sum + next_term - current_term
            for term_sum, next_term, current_term in zip(
                term_sums, next_terms, current_terms, strict=True
            )
        )
        change = (metric.combine_terms(*next_sums) or 0) - (metric.combine_terms(*term_sums) or 0)
        return metric.direction * float(change)

    gain_heap = [(compute_gain(label), label) for label in class_counts if capacities[label] > 0]
    heapify(gain_heap)
    for _ in range(step_count):
        if not gain_heap:
            break
        gain, label = heappop(gain_heap)
        if gain >= 0:
            break
        imputed_counts[label] = add_batch(imputed_counts[label])
        capacities[label] -= batch_size
        if capacities[label] > 0:
            heappush(gain_heap, (compute_gain(label), label))
    return imputed_counts
