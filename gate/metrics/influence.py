"""The result types of the metrics of scores.

The *influence* of a row is its first-order contribution to the estimation error of a metric: the
empirical influence function times the row's normalised weight. For the mean of n values x, it is
(x - mean) / n. The influences sum to 0, and the sum of their squares estimates the variance.
"""

from collections.abc import Callable
from typing import NamedTuple

from gate.metrics.arrays import Array


class Influence(NamedTuple):
    """The inputs to the confidence interval of a metric of scores.

    Attributes:
        by_row: The influence of each row.
        pseudo_count_effect: How far the value could move if the test set had one more row with a
            worst-case outcome.
    """

    by_row: Array
    pseudo_count_effect: float


class ScoreMetricResult(NamedTuple):
    """The value of a metric of scores.

    Attributes:
        value: The value of the metric.
        compute_influence: Returns the `Influence`, which only a confidence bound needs.
    """

    value: float
    compute_influence: Callable[[], Influence]
