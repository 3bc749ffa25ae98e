"""The format of a sign-off record, which is an in-toto Statement v1.

The Statement's `subject` lists the files that the verdict is about, and its `predicate` holds the
evidence: the inputs, the options, the approver, the evaluation date (`day`) and the JSON report.
Every file is a descriptor, `{"name": ..., "digest": ...}`, whose name is relative to the record.

`predicate.inputs` is keyed by role. A model's first run has the key `baseline` or `candidate`, and
its later runs have keys such as `candidate_run_2`.
"""

from collections.abc import Mapping
from typing import Any

from gate.io.options import RunOptions, get_flags
from gate.report.schema import build_object_schema

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
RECORD_VERSION = 1
PREDICATE_TYPE = f"urn:capability-gate:sign-off:v{RECORD_VERSION}"

THRESHOLD_ROLES = ("threshold", "baseline_threshold")
"""The options whose value is recorded, and whose file is also an input if they name one."""

_FILE_ROLES = ("policy", "baseline", "candidate", "truth")

# The pattern excludes what no file path can hold: NUL, and any surrogate other than those with
# which Python represents an undecodable byte.
_TEXT_SCHEMA = {"type": "string", "minLength": 1, "pattern": r"^[^\0\ud800-\udc7f\udd00-\udfff]*$"}

_DIGEST_SCHEMA = {
    "type": "object",
    "anyOf": [build_object_schema(sha256=_TEXT_SCHEMA), build_object_schema(dirHash=_TEXT_SCHEMA)],
}
_DESCRIPTOR_SCHEMA = build_object_schema(name=_TEXT_SCHEMA, digest=_DIGEST_SCHEMA)


def _build_option_schemas() -> dict[str, Any]:
    """Return the JSON Schema of each option of `gate check` that `predicate.options` holds."""
    schemas: dict[str, Any] = {}
    for name, flag in get_flags(RunOptions).items():
        if name in _FILE_ROLES or name == "as_of":  # These are recorded in `inputs` and `day`.
            continue
        if flag.metavar_or_choices is None:
            schemas[name] = {"type": "boolean"}
        else:
            schemas[name] = _TEXT_SCHEMA | {"type": ["string", "null"], "minLength": 0}
    for name in THRESHOLD_ROLES:
        schemas[name] = {"type": ["number", "object", "null"]}
    schemas["show"] = {"type": ["array", "null"], "items": _TEXT_SCHEMA}
    return schemas


OPTION_SCHEMAS = _build_option_schemas()

RECORD_SCHEMA = build_object_schema(
    _type={"const": STATEMENT_TYPE},
    subject={"type": "array", "items": _DESCRIPTOR_SCHEMA, "minItems": 1},
    predicateType={"const": PREDICATE_TYPE},
    predicate=build_object_schema(
        tool=build_object_schema(version=_TEXT_SCHEMA),
        approver=_TEXT_SCHEMA,
        day=_TEXT_SCHEMA,
        inputs={
            "type": "object",
            "properties": dict.fromkeys((*_FILE_ROLES, *THRESHOLD_ROLES), _DESCRIPTOR_SCHEMA),
            "patternProperties": {"^(baseline|candidate)_run_[0-9]+$": _DESCRIPTOR_SCHEMA},
            "required": ["policy", "candidate"],
            "additionalProperties": False,
        },
        # No option is required, so that a record stays valid when a later release adds options.
        options={"type": "object", "properties": OPTION_SCHEMAS, "additionalProperties": False},
        report=build_object_schema(verdict={}, lost={}, summary={"type": "string"}),
    ),
)


def format_input_key(role: str, run_number: int) -> str:
    """Return the key in `predicate.inputs` of the run `run_number` of `role`, counted from 1."""
    return role if run_number == 1 else f"{role}_run_{run_number}"


def get_role_inputs[T](inputs: Mapping[str, T], role: str) -> list[T]:
    """Return the value of each run of `role`, in order.

    `inputs` has the same keys as `predicate.inputs`.
    """
    keys = (format_input_key(role, run_number) for run_number in range(1, len(inputs) + 1))
    return [inputs[key] for key in keys if key in inputs]
