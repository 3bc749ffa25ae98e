"""Synthetic predictions and class probabilities that tests of several rules share."""

from tests.helpers import make_scored_examples

SCORED_ROW_COUNT = 600
Y_TRUE, STRONG_SCORES = make_scored_examples("abc", SCORED_ROW_COUNT, seed=2, signal=3)
_, RETRAINED_SCORES = make_scored_examples("abc", SCORED_ROW_COUNT, seed=2, signal=3, noise_seed=1)
"""The strong model with extra noise, as if it were trained with another seed."""
_, WEAK_SCORES = make_scored_examples("abc", SCORED_ROW_COUNT, seed=2, signal=1.5)


def make_score_table(scores, **extra_columns):
    """Return a prediction table of the examples in `Y_TRUE` with the probabilities `scores`."""
    return {"id": list(range(len(scores))), "truth": Y_TRUE, "scores": scores, **extra_columns}


def make_unchanged_row_specs(class_count, correct_count, error_count=0):
    """Return row specs for the classes c0, c1, ... on which both models predict the same label.

    Each class has `correct_count` correct predictions, and `error_count` of the next class.
    """
    row_specs = []
    for index in range(class_count):
        label = f"c{index}"
        next_label = f"c{(index + 1) % class_count}"
        row_specs.append((label, label, label, correct_count))
        row_specs.append((label, next_label, next_label, error_count))
    return row_specs
