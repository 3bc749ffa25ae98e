"""The JSON Schema of the report, which `gate schema report` prints.

It describes the output of `serialization.serialize_report`. Later releases may add keys, so every
object allows keys that are not listed.
"""

from typing import get_args

from gate.comparison.model import Pairing, TestSetDiff
from gate.metrics.definitions import CLASS_METRICS, OVERALL_METRICS, filter_count_metrics
from gate.policy.model import Evidence
from gate.policy.schema import Schema, build_map_schema
from gate.report.finding import STATUSES
from gate.report.serialization import REPORT_VERSION
from gate.rules.evaluator import Verdict
from gate.tasks.registry import TASKS


def build_object_schema(**properties: Schema) -> Schema:
    """Return the schema of an object that must have all of `properties`, and may have others."""
    return {"type": "object", "properties": properties, "required": list(properties)}


def _build_array_schema(item_schema: Schema) -> Schema:
    return {"type": "array", "items": item_schema}


def _make_nullable(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


def _add_optional_properties(object_schema: Schema, **properties: Schema) -> Schema:
    """Return a copy of `object_schema` that also describes, but does not require, `properties`."""
    return object_schema | {"properties": object_schema["properties"] | properties}


_STRING: Schema = {"type": "string"}
_COUNT: Schema = {"type": "integer", "minimum": 0}
_MEAN_COUNT: Schema = {
    "type": "number",
    "minimum": 0,
    "description": "with several runs, their mean",
}
_METRIC_VALUE: Schema = {"type": ["number", "null"], "description": "null where undefined"}
_INTERVAL = _build_array_schema({"type": "number"}) | {"minItems": 2, "maxItems": 2}

# Only the metrics that every task supports are required. Those that depend on the task or on
# scores are additional properties.
_TASK_SPECIFIC_INPUTS = {name for task in TASKS.values() for name in task.unsupported_inputs}
_OVERALL_VALUES = build_object_schema(
    **dict.fromkeys(filter_count_metrics(OVERALL_METRICS, _TASK_SPECIFIC_INPUTS), _METRIC_VALUE)
) | {"additionalProperties": _METRIC_VALUE}
_CLASS_VALUES = build_object_schema(
    **dict.fromkeys(("tp", "fp", "fn"), _MEAN_COUNT),
    **dict.fromkeys(filter_count_metrics(CLASS_METRICS, _TASK_SPECIFIC_INPUTS), _METRIC_VALUE),
) | {"additionalProperties": _METRIC_VALUE}

_RUN = build_object_schema(
    name=_STRING, overall=_OVERALL_VALUES, classes=build_map_schema(_CLASS_VALUES)
)
_MODEL = _add_optional_properties(
    build_object_schema(
        examples=_COUNT,
        overall=_OVERALL_VALUES,
        classes=build_map_schema(_CLASS_VALUES),
        counts=build_map_schema(build_map_schema(_MEAN_COUNT))
        | {"description": "truth -> prediction -> examples"},
    ),
    groups=_COUNT,
    runs=_COUNT,
    each_run=_build_array_schema(_RUN),
)
_CHECK = build_object_schema(
    **{"class": _make_nullable(_STRING)},
    prediction=_make_nullable(_STRING),
    slice=_make_nullable(build_map_schema(_STRING)),
    metric=_STRING,
    limit=_STRING,
    threshold=_METRIC_VALUE,
    evidence={"enum": [*get_args(Evidence), None]},
    baseline=_METRIC_VALUE,
    candidate=_METRIC_VALUE,
    interval=_make_nullable(_INTERVAL),
    p_value=_METRIC_VALUE,
    examples_needed=_make_nullable(_COUNT),
    status={"enum": list(STATUSES)},
    unconfirmed={"type": "boolean"},
    message=_STRING,
    line=_make_nullable(_COUNT),
    waiver=_make_nullable(build_object_schema(reason=_STRING, owner=_STRING, expires=_STRING)),
)
_INPUT = _add_optional_properties(
    build_object_schema(
        path=_STRING,
        form={"enum": ["matrix", "table", "snapshot"]},
        truth_axis=_make_nullable(_STRING),
        label_order=_make_nullable(_STRING),
        columns=build_map_schema(_STRING),
        unused_columns=_build_array_schema(_STRING),
    ),
    ignored=_COUNT,
    other_answers=build_map_schema(_COUNT),
)
_FLIPS = build_object_schema(
    broken=_COUNT, fixed=_COUNT, went_to=build_map_schema(_COUNT), ids=_build_array_schema(_STRING)
)
_THRESHOLD_RECOMMENDATION = build_object_schema(
    diagnosis={"enum": ["decision_moved", "weakened", "not_known"]},
    taken=build_map_schema(_COUNT),
    found=_COUNT,
    false_positives=_COUNT,
    expected_recall=_METRIC_VALUE,
    baseline_average_precision=_METRIC_VALUE,
    average_precision=_METRIC_VALUE,
    offset=_METRIC_VALUE,
    threshold=_METRIC_VALUE,
)
_SLICE = build_object_schema(
    slice=build_map_schema(_STRING),
    examples=_COUNT,
    baseline_accuracy=_METRIC_VALUE,
    candidate_accuracy=_METRIC_VALUE,
)

_DISCOVERED_SLICE = build_object_schema(
    conditions=_build_array_schema(
        build_object_schema(column=_STRING, kind={"enum": ["category", "number", "date", "text"]})
    ),
    **{"class": _make_nullable(_STRING)},
    examples=_COUNT,
    broken=_COUNT,
    fixed=_COUNT,
    baseline=_METRIC_VALUE,
    candidate=_METRIC_VALUE,
)

REPORT_SCHEMA: Schema = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "capability-gate report",
    **build_object_schema(
        version={"const": REPORT_VERSION},
        verdict={"enum": list(get_args(Verdict))},
        summary=_STRING,
        cause=_make_nullable(
            build_object_schema(
                kind={"enum": ["swap", "slice", "class", "most classes"]},
                classes=_build_array_schema(_STRING),
                slice=_make_nullable(build_map_schema(_STRING)),
                message=_STRING,
            )
        ),
        changed=_make_nullable(
            build_object_schema(
                answers=_COUNT,
                unlabelled=_COUNT,
                accuracy=_make_nullable(_INTERVAL)
                | {"description": "without labels: the least and the greatest change"},
                scores=_make_nullable(
                    build_object_schema(largest=_METRIC_VALUE, mean=_METRIC_VALUE)
                ),
            )
        ),
        new_errors=build_map_schema(_COUNT),
        paired={"type": "boolean"},
        pairing={"enum": list(get_args(Pairing))},
        lost=_build_array_schema(_STRING),
        new=_build_array_schema(_STRING),
        test_set=build_object_schema(**dict.fromkeys(TestSetDiff().to_dict(), _COUNT))
        | {"additionalProperties": _COUNT},
        could_miss=_make_nullable(
            build_object_schema(**{"class": _STRING}, examples=_COUNT, recall_drop=_METRIC_VALUE)
        ),
        counts=build_object_schema(**dict.fromkeys(STATUSES, _COUNT)),
        policy=_STRING,
        confidence={"type": "number"},
        inputs=build_map_schema(_INPUT),
        baseline=_make_nullable(_MODEL),
        candidate=_MODEL,
        flips=_make_nullable(build_map_schema(_FLIPS)),
        rescue=build_map_schema(_THRESHOLD_RECOMMENDATION),
        slices=_build_array_schema(_SLICE),
        found_slices=_build_array_schema(_DISCOVERED_SLICE),
        examples=_build_array_schema(
            build_object_schema(
                id=_STRING, truth=_STRING, candidate=_STRING, shown=build_map_schema(_STRING)
            )
        ),
        checks=_build_array_schema(_CHECK),
    ),
}
