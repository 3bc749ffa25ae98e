"""The encoding that counts label sets and spans in the same tables as single labels.

An *entry* is one item in a confusion matrix. An example with a label set or spans contributes:

- One entry for each label or span that the truth or a model gives it. The entry's truth and
  predictions are either that label or `NO_LABEL`.
- One *example-level* entry. Its truth is the *exact-match label*, `LABEL_SET` or `SENTENCE`. Its
  prediction is the same label if the model's whole set is correct, and otherwise a marker that
  encodes the numbers of true positives and errors.

`gate.metrics.markers` defines these values, none of which can equal a label.
"""

from fractions import Fraction

from gate.metrics.markers import LABEL_SET, SENTENCE, build_partial_match_marker

TRIALS_PER_EXAMPLE = {LABEL_SET: 1, SENTENCE: 1000}
"""The number of binary decisions per class that one example represents, by exact-match label.

A sentence has no fixed number of possible spans, so its value is only a nominal large number.
"""


def encode_example_outcome(
    exact_match_label: str,
    true_positives: int,
    error_count: int,
    *,
    is_distinct_from_baseline: bool = False,
) -> str:
    """Return the prediction of an example-level entry.

    Args:
        exact_match_label: The result if `error_count` is 0.
        true_positives: The number of the example's labels or spans that the model predicts.
        error_count: The example's false positives plus its false negatives.
        is_distinct_from_baseline: Whether the candidate's set differs from the baseline's although
            their counts are equal. It selects another marker, so that the prediction counts as
            changed.
    """
    if not error_count:
        return exact_match_label
    prefix = "another " if is_distinct_from_baseline else ""
    return build_partial_match_marker(f"{prefix}{true_positives} {error_count}")


ZERO_F1_OUTCOME = encode_example_outcome("", 0, 1)
"""The example-level prediction for one error and no true positives, which has the worst F1."""


def compute_f1_loss(outcome: str) -> Fraction:
    """Return 1 - F1 = (FP + FN) / (2 TP + FP + FN) for one example that is not an exact match.

    `outcome` is the example's result from `encode_example_outcome`.
    """
    true_positives, error_count = map(int, outcome.split()[-2:])
    return Fraction(error_count, 2 * true_positives + error_count)
