"""Compare the JSON report in a sign-off record with the report from replaying its check.

One rule applies to the records of every release: the recorded counts, metrics and figures of each
check must be reproduced. Wording and paths are never compared, nor are p-values and diagnostics
such as `rescue`. The replayed report may have figures and checks that the recorded one lacks.
"""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from gate.io.migrations.records import find_redefined_metrics

type JsonObject = Mapping[str, Any]

type _ValuesByPath = dict[tuple[Any, ...], Any]
"""The values to compare. A key path identifies a value, and starts with a top-level report key."""

_CHECK_IDENTITY_KEYS = ("class", "prediction", "slice", "metric", "limit", "line")
"""The keys by which a recorded check is matched to a replayed one."""

_CHECK_VALUE_KEYS = ("threshold", "baseline", "candidate", "interval")

_IGNORED_STATUSES = ("pass", "warn", "skipped")
"""The statuses of the checks on which the verdict does not depend."""

# Confidence bounds vary slightly with the platform's maths library.
_RELATIVE_TOLERANCE = 1e-6
_ABSOLUTE_TOLERANCE = 1e-9


def find_unreproduced_keys(
    replayed_report: JsonObject, recorded_report: JsonObject, recorded_version: str
) -> list[str]:
    """Return the sorted top-level keys of `recorded_report` that the replay does not reproduce.

    Args:
        replayed_report: The JSON report from running the check again.
        recorded_report: The JSON report in the record, which may be malformed.
        recorded_version: The release of the gate that wrote the record.

    Returns:
        The keys, or `["report"]` if `recorded_report` does not have the structure of a report.
    """
    try:
        recorded_values = _extract_report_values(recorded_report)
        replayed_values = _extract_report_values(replayed_report)
        # Different verdicts imply different outcomes, and the caller reports that separately.
        if recorded_report["verdict"] == replayed_report["verdict"]:
            recorded_values |= _extract_outcomes(recorded_report)
            replayed_values |= _extract_outcomes(replayed_report)
        has_consistent_counts = _has_consistent_status_counts(recorded_report)
        redefined_metrics = find_redefined_metrics(recorded_report, recorded_version)
    except ArithmeticError, AttributeError, KeyError, TypeError:
        return ["report"]

    unreproduced_keys = {
        key_path[0]
        for key_path, recorded_value in recorded_values.items()
        if redefined_metrics.isdisjoint(key_path)
        and not _is_reproduced(replayed_values.get(key_path), recorded_value)
    }
    if not has_consistent_counts:
        unreproduced_keys.add("counts")
    return sorted(unreproduced_keys)


def _extract_report_values(report: JsonObject) -> _ValuesByPath:
    """Return the counts and figures of `report` that do not depend on the verdict."""
    values: _ValuesByPath = {("new",): report["new"], ("confidence",): report["confidence"]}
    for edit_kind, row_count in report.get("test_set", {}).items():
        values["test_set", edit_kind] = row_count
    for role in ("baseline", "candidate"):
        for key_path, value in _extract_model_values(report[role]).items():
            values[role, *key_path] = value
    for label, flips in (report["flips"] or {}).items():
        for key in ("broken", "fixed", "went_to"):
            values["flips", label, key] = flips[key]
    for slice_entry in report["slices"]:
        for key, value in slice_entry.items():
            values["slices", repr(slice_entry["slice"]), key] = value
    for check in report["checks"]:
        if check["threshold"] is not None:
            for key in _CHECK_VALUE_KEYS:
                values["checks", *_get_check_identity(check), key] = check[key]
    return values


def _extract_model_values(model: JsonObject | None) -> _ValuesByPath:
    """Return the counts and metrics of a report's `baseline` or `candidate`.

    `model` is None if the check had no baseline.
    """
    if model is None:
        return {("examples",): None}
    values: _ValuesByPath = {
        (key,): model[key] for key in ("examples", "groups", "runs") if key in model
    }
    values[("counts",)] = model["counts"]
    values[("classes",)] = sorted(model["classes"])
    # Index 0 is the model as a whole, and the label None is its overall metrics.
    for run_index, run in enumerate([model, *model.get("each_run", ())]):
        for label, metrics in [(None, run["overall"]), *run["classes"].items()]:
            for metric_name, value in metrics.items():
                values[run_index, label, metric_name] = value
    return values


def _extract_outcomes(report: JsonObject) -> _ValuesByPath:
    """Return the lost classes of `report`, and its failed, inconclusive and waived checks."""
    decisive_checks = [
        repr([*_get_check_identity(check), check["status"]])
        for check in report["checks"]
        if check["status"] not in _IGNORED_STATUSES
    ]
    return {("lost",): report["lost"], ("checks",): sorted(decisive_checks)}


def _get_check_identity(check: JsonObject) -> tuple[str, ...]:
    return tuple(str(check[key]) for key in _CHECK_IDENTITY_KEYS)


def _has_consistent_status_counts(report: JsonObject) -> bool:
    """Return whether the `counts` of `report` agree with the statuses of its own `checks`."""
    # Unary plus keeps only the positive counts.
    stated_counts: Counter[str] = +Counter(report["counts"])
    return stated_counts == Counter(check["status"] for check in report["checks"])


def _is_reproduced(replayed_value: Any, recorded_value: Any) -> bool:
    """Return whether the values are equal, with a tolerance for floats, also inside lists."""
    if isinstance(recorded_value, list) and isinstance(replayed_value, list):
        if len(replayed_value) != len(recorded_value):
            return False
        return all(map(_is_reproduced, replayed_value, recorded_value, strict=True))
    if isinstance(recorded_value, float) and isinstance(replayed_value, float):
        return math.isclose(
            replayed_value, recorded_value, rel_tol=_RELATIVE_TOLERANCE, abs_tol=_ABSOLUTE_TOLERANCE
        )
    return bool(replayed_value == recorded_value)
