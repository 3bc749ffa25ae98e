"""Convert a tree of untyped nodes to typed values, and validate them against the schema.

YAML's own type resolution would read the label `no` as False and the threshold `1e-3` as a string,
so the schema decides the type of each scalar. A value that then violates the schema is reported
and removed. Later stages can therefore rely on the types, and still report their own errors in
the same run.
"""

import re
from contextlib import suppress
from datetime import date
from fractions import Fraction
from functools import lru_cache
from typing import Any, cast

from jsonschema import Draft202012Validator, FormatChecker, ValidationError

from gate.errors import Diagnostic
from gate.policy.model import KeyPath, SourceLocation
from gate.policy.parser import Node
from gate.policy.schema import Schema, find_property_schema, get_schema_types
from gate.text import NUMBER_PATTERN, normalize_text, quote_value
lazy from gate.policy.schema_errors import (
    describe_invalid_value,
    describe_missing_key,
    describe_unknown_key,
)

_NUMBER_OR_RATIO = re.compile(rf"{NUMBER_PATTERN}|[-+]?[0-9]+/[1-9][0-9]*")
"""A decimal number, or a ratio of integers such as `2/3`."""

_THREE_DIGIT_EXPONENT = re.compile(r"[eE][-+]?[0-9]{3}")
"""An exponent that is too large to accept in a policy."""

_MAX_NUMBER_LENGTH = 60
"""The most characters that a number in a policy may have."""

_DEDUPLICATION_THRESHOLD = 100
"""Longer collections are deduplicated for validation. No object with fixed keys is this long."""

_parse_fraction = lru_cache(maxsize=1 << 12)(Fraction)


class Document:
    """The typed values of a policy, their locations, and the errors found in them so far.

    Attributes:
        values: The policy as nested dicts and lists, without the values that violate the schema.
            A removed list item leaves None at its index.
        locations: For each path, the position of its key, or of the item if it is in a list.
        nodes: For each path, the node of its value.
        invalid_paths: Each path at which an error was reported, and all of its prefixes. Later
            checks consult it to avoid reporting a consequence of an earlier error.
    """

    def __init__(self, root: Node, schema: Schema) -> None:
        """Convert the tree under `root`, and record every violation of `schema`."""
        self._errors: list[tuple[SourceLocation, Diagnostic]] = []
        self.locations: dict[KeyPath, SourceLocation] = {(): root.location}
        self.nodes: dict[KeyPath, Node] = {}
        self.invalid_paths: set[KeyPath] = set()
        self.values = self._convert_node(root, schema, ())

        validator = Draft202012Validator(schema, format_checker=FormatChecker(["date"]))
        if not validator.is_valid(_deduplicate_values(self.values)):
            self._handle_schema_errors(list(validator.iter_errors(self.values)))
        if not isinstance(self.values, dict):
            self.values = {}

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The reported errors, without duplicates, in order of their position in the file."""

        def get_position(error: tuple[SourceLocation, Diagnostic]) -> tuple[int, int]:
            location, _ = error
            return location.line or 0, location.column or 0

        sorted_errors = sorted(self._errors, key=get_position)
        return list(dict.fromkeys(diagnostic for _, diagnostic in sorted_errors))

    def report_error(self, path: KeyPath, message: str, hint: str = "") -> None:
        """Record an error with `message` and `hint` at `path`, and mark `path` as invalid."""
        location = self.locations[path]
        # A policy that was given as a mapping has no line numbers, so the path is shown instead.
        dotted_path = ".".join(map(str, (location.file, *path)))
        location_text = str(location) if location.line else dotted_path
        self._errors.append((location, Diagnostic(message, location_text, hint)))
        self.invalid_paths.update(path[:length] for length in range(len(path) + 1))

    def _convert_node(self, node: Node, schema: Schema, path: KeyPath) -> Any:
        """Return the value of `node`, typed by `schema`, and record the node under `path`."""
        self.nodes[path] = node
        if node.kind == "array":
            return self._convert_array(node, schema, path)
        if node.kind == "object":
            return self._convert_object(node, schema, path)
        text = normalize_text(node.value)
        if node.kind == "null" and _is_null_allowed(text, schema):
            return None
        return _convert_scalar(text, schema)

    def _convert_array(self, node: Node, schema: Schema, path: KeyPath) -> list[Any]:
        item_schema = schema.get("items", {})
        items = []
        for index, item_node in enumerate(node.value):
            item_path = (*path, index)
            self.locations[item_path] = item_node.location
            items.append(self._convert_node(item_node, item_schema, item_path))
        return items

    def _convert_object(self, node: Node, schema: Schema, path: KeyPath) -> dict[str, Any]:
        fallback_schema = schema.get("additionalProperties") or {}
        values: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = normalize_text(key_node.value)
            key_path = (*path, key)
            previous_location = self.locations.get(key_path)
            self.locations[key_path] = key_node.location
            if key in values:
                message = f"{quote_value(key)} is given twice"
                self.report_error(key_path, message, f"merge it with {previous_location}")
            value_schema = find_property_schema(schema, key) or fallback_schema
            values[key] = self._convert_node(value_node, value_schema, key_path)
        return values

    def _handle_schema_errors(self, errors: list[ValidationError]) -> None:
        """Report each of jsonschema's `errors`, and remove the offending values from `values`."""
        paths_to_remove: list[KeyPath] = []
        for error in errors:
            path: KeyPath = tuple(error.absolute_path)
            schema = cast(Schema, error.schema)
            value = cast(Any, error.instance)
            if error.validator in ("required", "dependentRequired"):
                for key in _list_required_keys(schema):
                    if key not in value:
                        self.report_error(path, *describe_missing_key(key, path))
            elif error.validator == "additionalProperties":
                for key in value:
                    if not find_property_schema(schema, key):
                        paths_to_remove.append((*path, key))
                        self.report_error((*path, key), *describe_unknown_key(key, schema, path))
            else:
                paths_to_remove.append(path)
                self.report_error(path, *describe_invalid_value(error, self.nodes[path], path))

        for path in paths_to_remove:
            if path:  # The root has no parent to be removed from.
                self._remove_value(path)

    def _remove_value(self, path: KeyPath) -> None:
        """Remove the value at `path`. A list item becomes None, so later items keep their index."""
        *parent_path, last_key = path
        parent = self.values
        # The value, or one of its ancestors, may have been removed already.
        with suppress(KeyError, TypeError, AttributeError):
            for key in parent_path:
                parent = parent[key]
            if isinstance(parent, list):
                parent[int(last_key)] = None
            else:
                parent.pop(last_key)


def _is_null_allowed(text: str, schema: Schema) -> bool:
    """Return whether `text`, which YAML would read as null, means null under `schema`.

    Where a string is allowed, `null` is ordinary text, such as a label. An empty value means null
    only if the schema has a default: a forgotten threshold must not remove a limit, which takes
    an explicit `null`.
    """
    types = get_schema_types(schema)
    is_nullable = "null" in types and "string" not in types
    return is_nullable and (text != "" or "default" in schema)


def _convert_scalar(text: str, schema: Schema) -> Any:
    """Convert `text` to the type that `schema` expects. A number becomes a `Fraction` or an int.

    Text that cannot be converted is returned unchanged, for jsonschema to reject.
    """
    types = get_schema_types(schema)
    if "string" not in types:
        if _is_number(text):
            number = _parse_fraction(text)
            return int(number) if "integer" in types and number.denominator == 1 else number
        if "boolean" in types and text.lower() in ("true", "false"):
            return text.lower() == "true"
    if schema.get("format") == "date":
        with suppress(ValueError):
            return date.fromisoformat(text).isoformat()
    # The choices of an enum need not be strings, as in `version: 1`.
    return next((choice for choice in schema.get("enum", ()) if str(choice) == text), text)


def _is_number(text: str) -> bool:
    """Return whether `text` is a number or a ratio of an acceptable length and exponent."""
    return (
        len(text) <= _MAX_NUMBER_LENGTH
        and _NUMBER_OR_RATIO.fullmatch(text) is not None
        and _THREE_DIGIT_EXPONENT.search(text) is None
    )


def _list_required_keys(schema: Schema) -> list[str]:
    """Return the keys that `schema` requires, always or because another key depends on them."""
    keys = list(schema["required"])
    for dependencies in schema.get("dependentRequired", {}).values():
        keys += dependencies
    return list(dict.fromkeys(keys))


def _deduplicate_values(value: Any) -> Any:
    """Return a copy of `value` in which each long list or dict has every distinct item only once.

    jsonschema is slow, and a long collection, such as the limits of thousands of classes, consists
    mostly of repeated items. Validating the copy is a fast test of whether `value` has errors.
    """
    if isinstance(value, dict):
        pairs: Any = value.items()
        if len(value) > _DEDUPLICATION_THRESHOLD:
            pairs = {repr(item): (key, item) for key, item in pairs}.values()
        return {key: _deduplicate_values(item) for key, item in pairs}
    if isinstance(value, list):
        items: Any = value
        if len(value) > _DEDUPLICATION_THRESHOLD:
            items = {repr(item): item for item in items}.values()
        return list(map(_deduplicate_values, items))
    return value
