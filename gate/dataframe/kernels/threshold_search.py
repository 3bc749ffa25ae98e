"""The search for a decision threshold or a logit offset that restores the recall of one class.

Each row has a *distance* from being predicted as the class. Moving the decision boundary to a
*cutoff* predicts the class for every row whose distance is below it.
"""

from decimal import ROUND_FLOOR, Decimal
from typing import Any

import numpy as np

from gate.metrics.arrays import Array

_TIE_TOLERANCE = 1e-5
"""The relative difference within which two distances may come from scores that were rounded to the
same number."""

_MIN_PROBABILITY = 1e-300
"""Probabilities are clipped to this, so that their logarithms are finite."""

# The range of the number of decimals in a cutoff.
_MIN_DECIMALS = 2
_MAX_DECIMALS = 16


def compute_log_margins(probabilities: Array, label_index: int) -> Array:
    """Return log(highest other probability / probability of the label) for each row.

    This is the offset that the logit of `label_index` needs to tie for the top of `probabilities`.
    """
    best_other = np.delete(probabilities, label_index, axis=1).max(axis=1).clip(_MIN_PROBABILITY)
    return np.log(best_other) - np.log(probabilities[:, label_index].clip(_MIN_PROBABILITY))


def find_cutoff(distances: Array, in_class: Array, target_true_positives: int) -> float:
    """Return a cutoff with few decimals that is just high enough to reach a target.

    Args:
        distances: The distance of each row.
        in_class: Whether each row belongs to the class.
        target_true_positives: How many rows of the class must lie below the cutoff.
    """
    last_distance = float(np.sort(distances[in_class])[target_true_positives - 1])
    tolerance = _TIE_TOLERANCE * abs(last_distance) or _TIE_TOLERANCE
    # The next row of the class would do no harm, but stopping before it limits false positives.
    is_beyond_target = in_class & (distances > last_distance + 2 * tolerance)
    upper_bound = distances[is_beyond_target].min(initial=last_distance + 1)
    lower_bound = last_distance + tolerance
    for decimals in range(_MIN_DECIMALS, _MAX_DECIMALS + 1):
        step = Decimal(10) ** -decimals
        cutoff = float(Decimal(lower_bound).quantize(step, ROUND_FLOOR) + step)
        if cutoff < upper_bound and np.abs(distances - cutoff).min() > tolerance:
            return cutoff
    return float(f"{lower_bound:.7g}")


def evaluate_cutoff(
    is_predicted: Array, in_class: Array, truth: Array, is_correct: Array, stays_correct: Array
) -> dict[str, Any]:
    """Return the effect of a cutoff on the class and on the other classes.

    Args:
        is_predicted: Whether the cutoff predicts the class for each row.
        in_class: Whether each row belongs to the class.
        truth: The index of each row's true label.
        is_correct: Whether each row's current prediction is correct.
        stays_correct: Whether the scores keep a correct row correct, unless `is_predicted` is true.

    Returns:
        `true_positives`, the true positives of the class; its `false_positives`; and
        `true_positives_lost_by_label`, the number of correct rows that each other class loses, by
        label index.
    """
    becomes_wrong = ~in_class & is_correct & (is_predicted | ~stays_correct)
    lost_counts = np.bincount(truth[becomes_wrong])
    return {
        "true_positives": int((is_predicted & in_class).sum()),
        "false_positives": int((is_predicted & ~in_class).sum()),
        "true_positives_lost_by_label": {
            int(index): int(lost_counts[index]) for index in np.flatnonzero(lost_counts)
        },
    }
