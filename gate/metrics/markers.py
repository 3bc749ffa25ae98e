"""The values that share the label columns and the count tables with labels, but are not labels.

A *marker* is a string, so that Polars and Spark can keep it in a column of labels. It ends in a
control character that `str.strip` removes. Every label, alias and cell is stripped in Python before
it is resolved, so no label equals a marker.

In files and reports, a marker is spelled as its name in parentheses, such as `(no answer)`. If the
policy uses that text, more parentheses are added: `((no answer))`. Stored baselines and snapshots
contain these spellings, so the names must not change.
"""

import re
from collections.abc import Container

_SUFFIX = "\x1e"
"""The ASCII record separator, which ends each marker."""

NO_PREDICTION = f"(no answer){_SUFFIX}"
"""The built-in abstention, used when the top score is below its threshold, for example.

A policy does not need to declare it.
"""

UNKNOWN_PREDICTION = f"(other answer){_SUFFIX}"
"""The abstention that replaces each unknown prediction under `unknown_predictions: abstain`."""

REMOVED_ROW = f"(removed){_SUFFIX}"
"""The candidate's prediction for a single-label row that was removed from the test set.

Each metric imputes the incorrect prediction that is worst for that metric.
"""

CORRECT = f"(right){_SUFFIX}"
"""The only class of the counts in `AccuracyBounds`."""

NO_LABEL = f"(no label){_SUFFIX}"
"""The truth of a false-positive entry, and the prediction of a false-negative entry."""

LABEL_SET = f"(label set){_SUFFIX}"
"""The exact-match label of a multi-label task."""

SENTENCE = f"(sentence){_SUFFIX}"
"""The exact-match label of a span task."""

_PARTIAL_MATCH_PREFIX = "(partly right) "

_SET_MARKER_PATTERN = (
    rf"\((?:no label|label set|sentence)\){_SUFFIX}"
    rf"|\(partly right\)(?: another)? [0-9]{{1,18}} [0-9]{{1,18}}{_SUFFIX}"
)
"""The markers that only the counts of label sets and spans contain."""


def build_partial_match_marker(details: str) -> str:
    """Return the marker of an example whose set is not an exact match, ending in `details`."""
    return f"{_PARTIAL_MATCH_PREFIX}{details}{_SUFFIX}"


def is_set_marker(value: str) -> bool:
    """Return whether `value` is a marker of the encoding in `gate.metrics.set_entries`."""
    return value.endswith(_SUFFIX) and re.fullmatch(_SET_MARKER_PATTERN, value) is not None


def is_marker(value: str) -> bool:
    """Return whether `value` is any marker."""
    return value.endswith(_SUFFIX) and (
        value in (NO_PREDICTION, UNKNOWN_PREDICTION, REMOVED_ROW, CORRECT) or is_set_marker(value)
    )


def format_marker(marker: str, declared_names: Container[str]) -> str:
    """Return the shortest spelling of `marker` that is not in `declared_names`."""
    spelling = marker.removesuffix(_SUFFIX)
    while spelling in declared_names:
        spelling = f"({spelling})"
    return spelling


def parse_marker(text: str, declared_names: Container[str]) -> str | None:
    """Return the marker that the normalised `text` spells, with any number of parentheses.

    The result is None if `text` spells no marker, or if it is in `declared_names`.
    """
    if not text.startswith("(") or text in declared_names:
        return None
    added_depth = len(text) - len(text.lstrip("(")) - 1
    if not text.endswith(")" * added_depth):
        return None
    marker = text[added_depth : len(text) - added_depth] + _SUFFIX
    return marker if is_marker(marker) else None


def resolve_abstention(name: str, declared_names: Container[str]) -> str:
    """Return the built-in abstention that the normalised `name` spells, or else `name` itself.

    A name in `declared_names` is the user's own, and is never a built-in abstention.
    """
    marker = parse_marker(name, declared_names)
    return marker if marker in (NO_PREDICTION, UNKNOWN_PREDICTION) else name
