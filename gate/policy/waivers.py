"""Read the policy's `waivers`, and the recovery targets under each waiver's `owed` key.

`gate.policy.model.waivers` defines both terms.
"""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

from gate.metrics.counts import Slice
from gate.metrics.definitions import (
    CLASS_METRICS,
    CONFUSION_METRICS,
    METRICS,
    OVERALL_METRICS,
    Metric,
    Target,
    find_template_name,
)
from gate.policy.model import ABSOLUTE_LIMITS, KeyPath, Limit, RecoveryTarget, SliceConfig, Waiver
from gate.policy.reader import DocumentReader
from gate.text import quote_value, suggest_alternative

_EMPTY_SPELLINGS = ("", "null", "~")
"""The texts that mean "no value". A string field keeps YAML's spellings of null as text."""


def read_waivers(reader: DocumentReader, slice_config: SliceConfig) -> tuple[Waiver, ...]:
    """Return the `waivers` from `reader`. A waiver may name only a slice of `slice_config`."""
    return tuple(
        _read_waiver(reader, path, entry, slice_config)
        for path, entry in reader.iter_entries(("waivers",))
    )


def _read_waiver(
    reader: DocumentReader, path: KeyPath, entry: Any, slice_config: SliceConfig
) -> Waiver:
    """Return the waiver `entry` at `path`. A required field is None if it was missing or invalid.

    An error has been reported in that case, so the waiver is never used.
    """
    target, data_slice = _read_target_and_slice(reader, path, entry, slice_config)
    for key in ("reason", "owner"):
        if entry.get(key) in _EMPTY_SPELLINGS:
            reader.report_error((*path, key), f"the waiver's {key} is empty")
    _validate_waiver_metric(reader, path, entry)
    expiry_date: Any = date.fromisoformat(entry["expires"]) if "expires" in entry else None
    return Waiver(
        metric=entry.get("metric"),
        label=target.label,
        prediction=target.prediction,
        slice=data_slice,
        worst_value=entry.get("worst"),
        reason=entry.get("reason"),
        owner=entry.get("owner"),
        expires=expiry_date,
        location=reader.document.locations[path],
        recovery_targets=tuple(_read_recovery_targets(reader, (*path, "owed"), slice_config)),
    )


def _read_target_and_slice(
    reader: DocumentReader, path: KeyPath, entry: Mapping[str, Any], slice_config: SliceConfig
) -> tuple[Target, Slice | None]:
    """Return what `entry`, a waiver or a recovery target, applies to. Its slice is optional."""
    target = Target(entry.get("class"), reader.resolve_prediction(entry.get("prediction")))
    reader.validate_label(target.label, (*path, "class"))
    reader.validate_label(entry.get("prediction"), (*path, "prediction"), allow_abstention=True)
    if "slice" not in entry:
        return target, None

    slices = [Slice(column, value) for column, value in entry["slice"].items()]
    # With `slices.search.max_drop`, the slice columns are not known until the baseline is read.
    allows_any_column = slice_config.search.limit is not None
    is_valid = len(slices) == 1 and (allows_any_column or slices[0].column in slice_config.columns)
    if not is_valid:
        hint = "write `slice: {column: value}`, with a column listed under 'slices'"
        reader.report_error((*path, "slice"), "a waiver's slice must name one slice column", hint)
    return target, slices[0] if slices else None


def _validate_waiver_metric(
    reader: DocumentReader, path: KeyPath, entry: Mapping[str, Any]
) -> None:
    """Report a waiver `entry` whose metric is unknown, or conflicts with its other keys."""
    metric = entry.get("metric")
    if metric is None:  # The schema validation has reported it.
        return
    if metric != "capability" and not find_template_name(metric):
        hint = suggest_alternative(metric, [*METRICS, "capability"])
        reader.report_error((*path, "metric"), f"unknown metric {quote_value(metric)}", hint)
    elif conflict := _describe_key_conflict(reader, path, entry):
        reader.report_error(path, f"a waiver of '{metric}' {conflict}")


def _describe_key_conflict(
    reader: DocumentReader, path: KeyPath, entry: Mapping[str, Any]
) -> str | None:
    """Return how the keys of the waiver `entry` conflict with its metric, or None if they do not.

    The result completes a sentence that starts with "a waiver of <metric>".
    """
    metric = entry["metric"]
    if "prediction" in entry and metric not in CONFUSION_METRICS:
        return "takes no 'prediction'"
    if metric == "capability":
        if "class" not in entry or "worst" in entry:
            return "needs the 'class' that it excuses, and takes no 'worst'"
        return None
    if "class" in entry and find_template_name(metric) in OVERALL_METRICS.keys() - CLASS_METRICS:
        return "takes no 'class'"
    if "worst" not in entry:
        # An invalid `worst` has already been reported and removed.
        return None if reader.has_error((*path, "worst")) else "needs the 'worst' value"
    minimum, maximum = METRICS[metric].value_range
    if entry["worst"] < minimum or (maximum is not None and entry["worst"] > maximum):
        return "has a 'worst' that the metric cannot take"
    return None


def _read_recovery_targets(
    reader: DocumentReader, path: KeyPath, slice_config: SliceConfig
) -> Iterator[RecoveryTarget]:
    """Yield the entries of the `owed` list at `path`, and report those that are invalid."""
    for entry_path, entry in reader.iter_entries(path):
        target, data_slice = _read_target_and_slice(reader, entry_path, entry, slice_config)
        is_metric_valid = find_template_name(entry.get("metric", "")) in _get_target_metrics(target)
        limit_names = [name for name in ABSOLUTE_LIMITS if name in entry]
        if not is_metric_valid or len(limit_names) != 1:
            message = "what is owed needs a metric that suits it, and a 'min' or a 'max'"
            reader.report_error(entry_path, message)
            continue
        (limit_name,) = limit_names
        limit = Limit(
            metric=entry["metric"],
            name=limit_name,
            threshold=entry[limit_name],
            location=reader.document.locations[entry_path],
            key_path=entry_path,
        )
        yield RecoveryTarget(target, data_slice, limit)


def _get_target_metrics(target: Target) -> Mapping[str, Metric]:
    """Return the metrics that are defined on `target`: a confusion, a class or all classes."""
    if target.prediction:
        return CONFUSION_METRICS
    if target.label:
        return CLASS_METRICS
    return OVERALL_METRICS
