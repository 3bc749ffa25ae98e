"""Parse a model's threshold: a number, a mapping of label to number, or a file that holds either.

A threshold is the lowest score at which a model predicts a label.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import yaml

from gate.dataframe.conversion import to_text
from gate.errors import GateError
from gate.source import Source, open_source
from gate.text import quote_value

type Threshold = float | dict[str, float]
"""One probability for all labels, or one for each label."""

THRESHOLD_SCALE_HINT = (
    "a threshold is a probability, even where the scores are logits: a logit of 0 is 0.5"
)

_MAX_FILE_BYTES = 16 << 20


def is_threshold_file(value: Any) -> bool:
    """Return whether the threshold option `value` is a path, and not a number written as text."""
    if not isinstance(value, str | os.PathLike):
        return False
    try:
        float(os.fspath(value))
    except ValueError:
        return True
    return False


def load_threshold(value: Any, location: str = "--threshold") -> Threshold | None:
    """Return the threshold that `value` specifies, or None if `value` is None.

    `value` is a number, a mapping of label to number, or the path or `Source` of a JSON or YAML
    file that holds either.

    Raises:
        GateError: If the file cannot be read or parsed, or a threshold is not from 0 to 1. It is
            located in the file if there is one, or else at `location`.
    """
    if value is None:
        return None
    if is_threshold_file(value):
        hint = "give a number, or a JSON or YAML file of label to number"
        value = open_source(value, _MAX_FILE_BYTES, hint)
    if isinstance(value, Source):
        location = value.name
        value = _parse_threshold_file(value)
    if isinstance(value, Mapping):
        return {
            to_text(label): _parse_probability(threshold, location)
            for label, threshold in value.items()
        }
    return _parse_probability(value, location)


def _parse_threshold_file(source: Source) -> Any:
    try:
        # BaseLoader keeps every scalar a string, so that a label such as `no` stays as written.
        return yaml.load(source.read_text(), yaml.BaseLoader)
    except yaml.YAMLError, RecursionError:
        hint = "write a line such as `spam: 0.2` for each label, with no tab"
        raise GateError("the thresholds are neither JSON nor YAML", source.name, hint) from None


def _parse_probability(value: Any, location: str) -> float:
    with suppress(TypeError, ValueError):
        probability = float(value)
        if 0 <= probability <= 1:
            return probability
    if isinstance(value, list | tuple):
        description = "a list"
    elif isinstance(value, str | float | int):
        description = quote_value(value)
    else:
        description = quote_value(type(value).__name__)
    hint = f"{THRESHOLD_SCALE_HINT}. Give one, or one for each label by name"
    raise GateError(f"a threshold must be from 0 to 1, found {description}", location, hint)
