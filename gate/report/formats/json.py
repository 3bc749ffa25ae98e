"""Render JSON in a layout that suits diffs: one class, matrix row or check on each line."""

import json
import re
from typing import Any

from gate.report.model import Report
from gate.report.snapshot import Snapshot

_MAX_TOP_LEVEL_INLINE_KEYS = 2
"""The root object, or a direct child of it, takes a line for each key if it has more than this."""

_encode_value = json.JSONEncoder(allow_nan=False).encode


def render_json(result: Report | Snapshot) -> str:
    """Return `result`, a report or a snapshot, as JSON text."""
    return serialize_json(result.to_dict())


def serialize_json(document: Any) -> str:
    """Return `document` as JSON text that is safe to print in a CI log."""
    # A CI runner executes `##[error]` anywhere in a log line. The escape decodes to the same text.
    return re.sub(r"(##\w*)\[", r"\1\\u005b", _format_value(document, depth=0)) + "\n"


def _is_inline(value: Any, depth: int) -> bool:
    """Return whether `value` is written on one line. A container of objects never is."""
    if isinstance(value, list):
        return dict not in map(type, value)
    if not isinstance(value, dict):
        return True
    if depth <= 1 and len(value) > _MAX_TOP_LEVEL_INLINE_KEYS:
        return False
    return dict not in map(type, value.values())


def _format_value(value: Any, depth: int) -> str:
    if type(value) is int:  # Starting the encoder takes far longer than writing an integer.
        return str(value)
    if _is_inline(value, depth):
        return _encode_value(value)
    indent = "  " * depth
    if isinstance(value, list):
        lines = (f"{indent}  {_encode_value(item)}" for item in value)
        return "[\n" + ",\n".join(lines) + f"\n{indent}]"
    lines = (
        f"{indent}  {_encode_value(key)}: {_format_value(child, depth + 1)}"
        for key, child in value.items()
    )
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
