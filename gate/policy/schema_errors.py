"""The messages for violations of the policy's schema.

jsonschema's own messages describe the schema, so these replace them with messages that describe
the policy. Each public function returns (message, hint), and the hint may be empty.
"""

from fractions import Fraction
from typing import Any, cast

from jsonschema import ValidationError

from gate.policy.model import LIMITS_BY_DIRECTION, KeyPath
from gate.policy.parser import Node
from gate.policy.schema import LIMIT_OPTION_KEYS, Schema, get_schema_types
from gate.text import format_list, quote_value, suggest_alternative, truncate_middle

_COLLECTION_DESCRIPTIONS = {"object": "keys and values", "array": "a list"}
"""How a message refers to each JSON type that is not a scalar."""

_REQUIRED_KEY_EXAMPLES = {"version": "`version: 1`", "labels": "`labels: [cat, dog]`"}


def describe_missing_key(key: str, path: KeyPath) -> tuple[str, str]:
    """Return the message and hint for the object at `path`, which lacks the required `key`."""
    example = _REQUIRED_KEY_EXAMPLES.get(key, "it")
    return f"{_describe_path(path)} has no '{key}'", f"add {example}"


def describe_unknown_key(key: str, schema: Schema, path: KeyPath) -> tuple[str, str]:
    """Return the message and hint for `key`, which `schema` forbids in the object at `path`."""
    allowed_keys = schema["properties"]
    noun = schema["x-noun"]
    if noun == "limit" and any(key in names for names in LIMITS_BY_DIRECTION.values()):
        # The limit exists, but this metric does not accept it.
        allowed_limits = [name for name in allowed_keys if name not in LIMIT_OPTION_KEYS]
        better_direction = "higher" if "min" in allowed_keys else "lower"
        message = f"'{key}' does not suit {path[-1]}, where {better_direction} is better"
        return message, f"use {format_list(allowed_limits)}"
    return f"unknown {noun} {quote_value(key)}", suggest_alternative(key, allowed_keys)


def describe_invalid_value(error: ValidationError, node: Node, path: KeyPath) -> tuple[str, str]:
    """Return the message and hint for `error`, which is about the value of `node` at `path`."""
    schema = cast(Schema, error.schema)
    value = cast(Any, error.instance)
    subject = _describe_path(path)
    actual = _describe_node(node)
    expected_type = get_schema_types(schema)[0]
    involves_collection = (
        expected_type in _COLLECTION_DESCRIPTIONS or node.kind in _COLLECTION_DESCRIPTIONS
    )
    match error.validator:
        case "type" | "enum" if involves_collection:
            expected = _COLLECTION_DESCRIPTIONS.get(expected_type, "a single value")
            return f"{subject} needs {expected}, found {actual}", _suggest_syntax(schema)
        case "type" if isinstance(value, Fraction):
            return f"{subject} needs a whole number, found {node.value}", ""
        case "type":
            hint = "write a finite number such as 0.05, with no % sign"
            return f"{subject} needs a number, found {actual}", hint
        case "minimum" | "maximum":
            message = f"{subject} must be {_describe_range(schema)}, found {node.value}"
            return message, _suggest_range_fix(value, schema, path)
        case "enum":
            choices = [str(choice) for choice in schema["enum"]]
            return f"unknown {path[-1]} {actual}", suggest_alternative(value, choices)
        case "format":
            return f"{actual} is not a date", "write it as YYYY-MM-DD"
        case "minItems":
            return f"{subject} is empty", "list at least one"
        case "maxItems":
            return f"{subject} has {len(value):,} entries; the limit is {schema['maxItems']:,}", ""
        case _:
            return f"{subject}: {truncate_middle(error.message)}", ""


def _describe_path(path: KeyPath) -> str:
    """Return how a message refers to the value at `path`, such as "an entry of 'labels'"."""
    if not path:
        return "the policy"
    if isinstance(path[-1], int):
        return f"an entry of {_describe_path(path[:-1])}"
    return quote_value(path[-1])


def _describe_node(node: Node) -> str:
    """Return the quoted text of `node` if it is a scalar, and otherwise its shape."""
    if node.kind in _COLLECTION_DESCRIPTIONS:
        return _COLLECTION_DESCRIPTIONS[node.kind]
    return quote_value(node.value) if node.value else "nothing"


def _describe_range(schema: Schema) -> str:
    minimum = float(schema.get("minimum", 0))
    if "maximum" in schema:
        return f"from {minimum:g} to {float(schema['maximum']):g}"
    return f"at least {minimum:g}"


def _suggest_range_fix(number: Fraction, schema: Schema, path: KeyPath) -> str:
    """Return a hint for `number` if it looks like a percentage or a negative tolerance."""
    if "maximum" in schema and schema["maximum"] < number <= 100:
        return f"rates are fractions: did you mean {float(number / 100):g}?"
    if number < 0 and str(path[-1]).startswith("max_"):
        return "an allowance is never negative; to require an improvement use 'min_gain'"
    return ""


def _suggest_syntax(schema: Schema) -> str:
    """Return a hint that shows the syntax of the object or list that `schema` expects, if any."""
    if "properties" in schema:
        first_key = next(iter(schema["properties"]))
        return f"write it as `{{{first_key}: ...}}`"
    if get_schema_types(schema)[0] == "array":
        return "write it as `[a, b]`"
    return ""
