"""The JSON Schema of a policy, which is the only definition of its grammar.

`gate schema policy` prints it for editors. `gate.policy.document` uses it both to assign types to
scalars and to validate them. Two keywords have a special meaning to the gate:

- `x-noun` says what an error message calls a key of the object: "key", "metric" or "limit".
- `default` on a nullable value means that it may be left empty, and is then null.
"""

import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, get_args

from gate.metrics.definitions import (
    CLASS_METRICS,
    CONFUSION_METRICS,
    METRICS,
    OVERALL_METRICS,
    Metric,
    build_name_pattern,
)
from gate.policy.model import (
    ABSOLUTE_LIMITS,
    COLUMN_ROLES,
    LIMITS_BY_DIRECTION,
    RELATIVE_LIMITS,
    SCALES,
    Evidence,
)
from gate.tasks.registry import TASKS
from gate.tasks.vocabulary import MAX_LABELS
from gate.text import NUMBER_PATTERN

type Schema = dict[str, Any]

LIMIT_OPTION_KEYS = ("severity", "evidence")
"""The keys under a metric that are not limits, but modify the limits written beside them."""

_LIMIT_DESCRIPTIONS = {
    "min": "The lowest value allowed.",
    "max": "The highest value allowed.",
    "max_drop": "How far below the baseline's value the candidate's may be.",
    "max_rise": "How far above the baseline's value the candidate's may be.",
    "max_relative_drop": "The drop allowed, as a share of the baseline's value.",
    "max_relative_rise": "The rise allowed, as a share of the baseline's value.",
    "min_gain": "How much better than the baseline's value the candidate's must be.",
}

# The gate reads any scalar as text. The other types are allowed because an editor's YAML parser
# reads labels such as `no`, `010` and `null` as a boolean, a number and null.
_TEXT: Schema = {"type": ["string", "number", "boolean", "null"]}
_TEXT_LIST: Schema = {"type": "array", "items": _TEXT}
_COST: Schema = {"type": "number", "minimum": 0}
_EVIDENCE: Schema = {"enum": list(get_args(Evidence))}


def find_property_schema(schema: Schema, key: str) -> Schema | None:
    """Return the schema of `key` in the object `schema`, by its name or by a matching pattern.

    The result is None for a key that only `additionalProperties` could cover.
    """
    property_schema: Schema | None = schema.get("properties", {}).get(key)
    if property_schema:
        return property_schema
    schemas_by_pattern: dict[str, Schema] = schema.get("patternProperties", {})
    for pattern, pattern_schema in schemas_by_pattern.items():
        if re.match(pattern, key):
            return pattern_schema
    return None


def get_schema_types(schema: Schema) -> list[str]:
    """Return the JSON types that `schema` allows. A schema with no `type` counts as a string."""
    types = schema.get("type", "string")
    return [types] if isinstance(types, str) else types


def build_map_schema(value_schema: Schema) -> Schema:
    """Return the schema of an object that has arbitrary keys, and values of `value_schema`."""
    return {"type": "object", "additionalProperties": value_schema}


def _build_object_schema(properties: Schema, *required_keys: str, noun: str = "key") -> Schema:
    """Return the schema of an object that allows only `properties`. `noun` is its `x-noun`."""
    return {
        "type": "object",
        "properties": properties,
        "additionalProperties": False,
        "required": list(required_keys),
        "x-noun": noun,
    }


def _make_nullable(schema: Schema) -> Schema:
    return schema | {"type": [schema["type"], "null"]}


def _add_description(schema: Schema, description: str) -> Schema:
    return schema | {"description": description}


def _build_section_schema(description: str, schema: Schema) -> Schema:
    """Return `schema` as a section of the policy, which may be left empty."""
    return _make_nullable(schema) | {"description": description, "default": None}


def _build_integer_schema(minimum: int, description: str) -> Schema:
    return {"type": "integer", "minimum": minimum, "description": description}


def _build_proportion_schema(description: str) -> Schema:
    return {"type": "number", "minimum": 0, "maximum": 1, "description": description}


def _get_threshold_range(metric: Metric, limit_name: str) -> tuple[int, int | None]:
    """Return the lowest and highest threshold of `limit_name` on `metric`. None is unbounded."""
    if limit_name in ABSOLUTE_LIMITS:
        return metric.value_range
    if limit_name in RELATIVE_LIMITS:
        return (0, 1) if limit_name == "max_relative_drop" else (0, None)
    lowest_value, highest_value = metric.value_range
    if highest_value is None:
        return 0, None
    return 0, highest_value - lowest_value


def _build_threshold_schema(metric: Metric, limit_name: str) -> Schema:
    """Return the schema of the threshold of `limit_name` on `metric`. Null removes the limit."""
    minimum, maximum = _get_threshold_range(metric, limit_name)
    schema = {
        "type": ["number", "null"],
        "description": _LIMIT_DESCRIPTIONS[limit_name],
        "minimum": minimum,
    }
    if maximum is not None:
        schema["maximum"] = maximum
    return schema


def _list_limit_names(metric: Metric) -> list[str]:
    """Return the names of the limits that `metric` accepts."""
    if metric.is_two_sided:
        # Neither direction is better, so either may be limited, and there is no gain to require.
        all_names = (*LIMITS_BY_DIRECTION[1], *LIMITS_BY_DIRECTION[-1])
        return [name for name in all_names if name != "min_gain"]
    names = LIMITS_BY_DIRECTION[metric.direction]
    if "pairs" in metric.required_inputs:
        # The metric itself compares the two models, so it has no change from the baseline.
        return [name for name in names if name in ABSOLUTE_LIMITS]
    return list(names)


def _build_limits_schema(metric: Metric) -> Schema:
    """Return the schema of the limits under `metric`, such as `{min: 0.9, severity: warn}`."""
    properties = {name: _build_threshold_schema(metric, name) for name in _list_limit_names(metric)}
    properties |= {"severity": {"enum": ["fail", "warn"]}, "evidence": _EVIDENCE}
    return _make_nullable(_build_object_schema(properties, noun="limit"))


def _build_metrics_schema(metrics: Mapping[str, Metric]) -> Schema:
    """Return the schema of an object that maps the names of `metrics` to their limits.

    A name that has a numeric parameter, such as `top_K_accuracy`, is matched by a pattern.
    """
    schemas_by_name = {}
    schemas_by_pattern = {}
    for name, metric in metrics.items():
        pattern = build_name_pattern(name)
        if pattern == name:
            schemas_by_name[name] = _build_limits_schema(metric)
        else:
            schemas_by_pattern[f"^{pattern}$"] = _build_limits_schema(metric)
    schema = _build_object_schema(schemas_by_name, noun="metric")
    return schema | {"patternProperties": schemas_by_pattern}


_CLASS_LIMITS = _build_metrics_schema(CLASS_METRICS)

# These three sections occur both at the top level and under `slices`.
_RULE_PROPERTIES = {
    "overall": _build_section_schema(
        "Limits on metrics of all classes together.", _build_metrics_schema(OVERALL_METRICS)
    ),
    "each_class": _build_section_schema("Limits on every label.", _CLASS_LIMITS),
    "classes": _build_section_schema(
        "Overrides each_class limit by limit; null lifts one.", build_map_schema(_CLASS_LIMITS)
    ),
}

_CONFUSION = _build_object_schema(
    {"truth": _TEXT, "prediction": _TEXT, **_build_metrics_schema(CONFUSION_METRICS)["properties"]},
    "truth",
    "prediction",
)

_COSTS_BY_LABEL = _add_description(
    build_map_schema(_COST), "For label sets and spans: label -> cost."
)
_COST_OR_COST_MAP = _COST | build_map_schema(_COST) | {"type": ["number", "object"]}
_COSTS = _build_object_schema(
    {
        "default": _add_description(_COST, "The cost of any error that is not named."),
        "miss": _COSTS_BY_LABEL,
        "false_alarm": _COSTS_BY_LABEL,
        "labels": _add_description(_TEXT_LIST, "The order of a full matrix's rows and columns."),
        "matrix": {
            "description": "truth -> cost, truth -> prediction -> cost, or a full list of rows.",
            "type": ["object", "array"],
            "additionalProperties": _COST_OR_COST_MAP,
            "items": {"type": "array", "items": _COST},
        },
    }
)

_CAPABILITY = _build_object_schema(
    {
        "min_found": _build_integer_schema(
            1, "A class can be lost once the baseline finds this many examples."
        ),
        "keep": _build_proportion_schema("The share to keep."),
        "min_loss": _build_integer_schema(1, "A partial loss counts from this many examples."),
        "min_recall": _build_proportion_schema("Under this recall, a loss must be beyond chance."),
        "exempt": _add_description(_TEXT_LIST, "Labels that come and go between training runs."),
    }
)

_INPUT = _build_object_schema(
    {
        **dict.fromkeys(COLUMN_ROLES, _TEXT),
        **dict.fromkeys(("matrix", "scores", "score", "top_score", "fallback"), _TEXT),
        "separator": {"type": "string", "description": "What joins the labels in one cell."},
        **dict.fromkeys(("capability", "grade", "filter", "provider", "prompt"), _TEXT),
        "pass_mark": {
            "type": ["string", "number"],
            "pattern": f"^{NUMBER_PATTERN}( of {NUMBER_PATTERN})?$",
            "description": "The least grade that passes, as `4 of 5` if the best is not 1.",
        },
        "scale": {"enum": list(SCALES)},
        "truth_axis": {"enum": ["rows", "columns"]},
        "matrix_order": {"enum": ["labels", "sorted"]},
    }
)

_DATA = _build_object_schema(
    {
        "baseline": {"type": "string", "description": "The file that `gate accept` writes."},
        "candidate": {
            "type": ["string", "array"],
            "items": {"type": "string", "minLength": 1},
            "minItems": 1,
            "description": "The file that your evaluation writes, or one for each run.",
        },
        "truth": {"type": "string", "description": "Gold labels kept apart from the predictions."},
        "threshold": {"type": ["string", "number"], "description": "A number, or a file."},
    }
)

_SLICE_SEARCH = _build_object_schema(
    {
        "columns": _add_description(
            _TEXT_LIST, "Read from the candidate, if the baseline lacks them."
        ),
        "without": _add_description(_TEXT_LIST, "Columns that the gate is to pass over."),
        "max_drop": {
            **_build_threshold_schema(METRICS["accuracy"], "max_drop"),
            "deprecated": True,
            "description": "List the columns under `slices.columns` instead.",
        },
    }
)
_CUT_POINTS_BY_COLUMN = build_map_schema(_TEXT_LIST | {"minItems": 1})
_SLICES = _build_object_schema(
    {
        "columns": {
            **_make_nullable(_TEXT_LIST),
            "default": None,
            "description": "Each value is a slice.",
        },
        "min_support": _build_integer_schema(0, "Limits on fewer examples than this are skipped."),
        "letter_case": {"enum": ["ignore", "keep"], "description": "Are `de` and `DE` one slice?"},
        "cuts": _add_description(
            _CUT_POINTS_BY_COLUMN, "Column -> the numbers or dates that cut it."
        ),
        "lengths": _add_description(_CUT_POINTS_BY_COLUMN, "Column of text -> numbers of words."),
        "search": _SLICE_SEARCH | {"type": ["object", "boolean"], "description": "It only warns."},
        **_RULE_PROPERTIES,
    }
)
_SLICES["dependentRequired"] = {
    key: ["columns"] for key in _SLICES["properties"] if key != "search"
}

# The keys that say what a waiver or a recovery target applies to.
_TARGET_PROPERTIES = {"class": _TEXT, "prediction": _TEXT, "slice": build_map_schema(_TEXT)}
_RECOVERY_TARGET = _build_object_schema(
    {
        "metric": {"type": "string"},
        **_TARGET_PROPERTIES,
        "min": {"type": "number"},
        "max": {"type": "number"},
    },
    "metric",
)
_WAIVER = _build_object_schema(
    {
        "metric": {"type": "string", "examples": [*METRICS, "capability"]},
        **_TARGET_PROPERTIES,
        "worst": {"type": "number", "description": "The worst value of the metric to accept."},
        "reason": _TEXT,
        "owner": _TEXT,
        "expires": {"type": "string", "format": "date", "description": "The last valid day."},
        "owed": {
            "type": "array",
            "items": _RECOVERY_TARGET,
            "description": "`gate accept` writes this.",
        },
    },
    "metric",
    "reason",
    "owner",
    "expires",
)

_TOP_LEVEL_PROPERTIES = {
    "version": {"enum": [1], "description": "The version of the policy format."},
    "labels": {
        **_TEXT_LIST,
        "minItems": 1,
        "maxItems": MAX_LABELS,
        "description": "The fixed vocabulary.",
    },
    "task": {"enum": list(TASKS), "description": "What the model predicts."},
    **_RULE_PROPERTIES,
    "confusions": _build_section_schema(
        "Limits on single cells of the matrix.", {"type": "array", "items": _CONFUSION}
    ),
    "costs": _build_section_schema("What each kind of error costs.", _COSTS),
    "capability": _build_section_schema("When a class counts as lost.", _CAPABILITY),
    "abstain": _build_section_schema('Predictions that mean "no answer".', _TEXT_LIST),
    "unknown_predictions": {
        "enum": ["refuse", "abstain"],
        "description": "Is a prediction that is no label an error in the file, or a miss?",
    },
    "ignore": _build_section_schema("Rows with one of these truths are left out.", _TEXT_LIST),
    "positive": _add_description(_TEXT, "Of two labels, the one that TP is about."),
    "aliases": _build_section_schema(
        "Other spellings of labels: spelling -> label.", build_map_schema(_TEXT)
    ),
    "average_without": _build_section_schema(
        "Labels left out of macro, weighted and micro.", _TEXT_LIST
    ),
    "test_set": {
        "enum": ["same", "may_grow", "may_change", "unlabelled"],
        "description": "May examples be added? Or also edited? Or is there no truth?",
    },
    "retired": _build_section_schema("Former labels: their rows are left out.", _TEXT_LIST),
    "data": _build_section_schema("Where the inputs are, relative to the policy.", _DATA),
    "input": _build_section_schema("Column names and matrix axes that are not evident.", _INPUT),
    "evidence": _add_description(_EVIDENCE, "What decides whether a limit is broken."),
    "confidence": {
        "type": "number",
        # The bounds are exact, because the value that they are compared with is a Fraction.
        "minimum": Fraction("0.6"),
        "maximum": Fraction("0.999999"),
        "description": "The level of each one-sided bound.",
    },
    "slices": _build_section_schema("Limits inside each value of some columns.", _SLICES),
    "show": _build_section_schema("Columns to print beside broken examples.", _TEXT_LIST),
    "waivers": _build_section_schema(
        "Known failures, for a time.", {"type": "array", "items": _WAIVER}
    ),
}

POLICY_SCHEMA: Schema = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "capability-gate policy",
    **_build_object_schema(_TOP_LEVEL_PROPERTIES, "version", "labels"),
}
