"""Parse JSON, rejecting repeated keys and reporting the line and column of a syntax error."""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from gate.errors import GateError
from gate.io.formats.limits import require_json_depth_limit
from gate.text import quote_value


def parse_json_lines(source_name: str, text: str) -> Iterator[Any]:
    """Return an iterator that parses each non-blank line of `text`, as `parse_json` does.

    Errors are located in `source_name`. Lines end with a line feed, or with a carriage return if
    `text` has no line feed.
    """
    require_json_depth_limit(source_name, text.encode())
    line_ending = "\n" if "\n" in text else "\r"
    return (
        _parse_document(line, source_name, line_number)
        for line_number, line in enumerate(text.split(line_ending), 1)
        if line.strip()
    )


def parse_json(text: str, source_name: str) -> Any:
    """Parse `text`, the content of the input `source_name`.

    Raises:
        GateError: If `text` is not valid JSON, repeats a key within an object, nests too deeply, or
            exceeds Python's limit on the digits of an integer.
    """
    require_json_depth_limit(source_name, text.encode())
    return _parse_document(text, source_name, 1)


def _parse_document(text: str, source_name: str, first_line_number: int) -> Any:
    """Parse `text`, which starts at line `first_line_number` of the input `source_name`."""

    def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        json_object = dict(pairs)
        if len(json_object) < len(pairs):
            keys = sorted(key for key, _ in pairs)
            repeated_key = next(key for key, next_key in pairwise(keys) if key == next_key)
            message = f"the key {quote_value(repeated_key)} is repeated"
            raise GateError(message, source_name, "remove one of them")
        return json_object

    try:
        return json.loads(text, object_pairs_hook=build_object)
    except json.JSONDecodeError as error:
        is_truncated = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        message = f"not valid JSON: {error.msg.removesuffix(' at')}"
        location = f"{source_name}:{first_line_number + error.lineno - 1}:{error.colno}"
        if is_truncated:
            hint = "the file looks truncated; write it again"
        else:
            hint = "write it with json.dump"
        raise GateError(message, location, hint) from None
    except GateError:  # It is a subclass of ValueError.
        raise
    except RecursionError, ValueError:
        message = "the JSON nests too deeply, or holds a number that is too long"
        raise GateError(message, source_name) from None
