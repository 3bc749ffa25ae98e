"""Read the sections of a policy that hold limits: `overall`, `each_class`, `classes`, `confusions`.

Each maps a metric to its limits, as in `recall: {min: 0.5, max_drop: 0.05, severity: warn}`. An
entry of `classes` inherits the limits of `each_class`, and overrides them one by one. A null
removes one inherited limit, or all inherited limits of a metric.
"""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from gate.metrics.definitions import METRICS, Target, find_template_name
from gate.policy.model import ABSOLUTE_LIMITS, Evidence, KeyPath, Limit, Limits, Rules, SliceConfig
from gate.policy.reader import DocumentReader
from gate.policy.schema import LIMIT_OPTION_KEYS

type _MutableLimits = dict[tuple[str, str], Limit]


def read_rules(reader: DocumentReader, parent_path: KeyPath) -> Rules:
    """Return `overall`, `each_class` and `classes` from `reader`, with no confusions.

    `parent_path` is () for the limits on the whole test set, or ("slices",) for those on slices.
    """
    each_class = _read_limits(reader, (*parent_path, "each_class"))
    classes = {}
    for label in reader.get_value((*parent_path, "classes"), {}):
        class_path = (*parent_path, "classes", label)
        reader.validate_label(label, class_path)
        classes[label] = _read_limits(reader, class_path, inherited_limits=each_class)
    overall = _read_limits(reader, (*parent_path, "overall"))
    return Rules(overall, each_class, classes)


def read_confusions(reader: DocumentReader) -> Mapping[Target, Limits]:
    """Return the limits under `confusions` from `reader`, by cell of the confusion matrix.

    Several entries for one cell are merged, provided that they set different limits.
    """
    limits_by_cell: dict[Target, _MutableLimits] = {}
    for path, entry in reader.iter_entries(("confusions",)):
        cell = Target(entry.get("truth"), reader.resolve_prediction(entry.get("prediction")))
        reader.validate_label(cell.label, (*path, "truth"))
        reader.validate_label(entry.get("prediction"), (*path, "prediction"), allow_abstention=True)
        entry_limits = _read_limits(reader, path)
        cell_limits = limits_by_cell.setdefault(cell, {})
        if reader.has_error(path):
            continue
        if cell.label == cell.prediction:
            message = "a correct decision is not a confusion"
            reader.report_error(path, message, "limit 'recall' instead")
        elif not entry_limits:
            reader.report_error(path, "this confusion has no limit", "add `count: {max: 0}`")
        elif entry_limits.keys() & cell_limits:
            message = "this confusion has the same limit twice"
            reader.report_error(path, message, "remove one of them")
        cell_limits.update(entry_limits)
    return limits_by_cell


def read_slice_min_support(reader: DocumentReader) -> int:
    """Return `slices.min_support` from `reader`, or its default."""
    return int(reader.get_value(("slices", "min_support"), SliceConfig().min_support))


def _read_limits(
    reader: DocumentReader, section_path: KeyPath, inherited_limits: Limits = frozendict()
) -> _MutableLimits:
    """Return `inherited_limits`, overridden by the limits of the section at `section_path`."""
    limits = dict(inherited_limits)
    for metric, settings in reader.get_value(section_path, {}).items():
        if not find_template_name(metric):  # The `truth` or the `prediction` of a confusion.
            continue
        if settings is None:
            limits = {key: limit for key, limit in limits.items() if limit.metric != metric}
            continue
        limit_names = [name for name in settings if name not in LIMIT_OPTION_KEYS]
        _validate_metric_entry(reader, section_path, metric, has_limits=bool(limit_names))
        for name in limit_names:
            if settings[name] is not None:
                limits[metric, name] = _build_limit(reader, section_path, metric, name, settings)
            elif (metric, name) == ("support", "min"):
                # Every class has an implicit `support: {min: 1}`. Only a minimum of 0 removes it.
                zero_minimum = {name: Fraction(0)}
                limits[metric, name] = _build_limit(
                    reader, section_path, metric, name, zero_minimum
                )
            else:
                limits.pop((metric, name), None)
    return limits


def _validate_metric_entry(
    reader: DocumentReader, section_path: KeyPath, metric: str, *, has_limits: bool
) -> None:
    """Report an entry for `metric` that sets no limit, or that needs `costs` which are absent."""
    path = (*section_path, metric)
    if not has_limits and not reader.has_error(path):
        hint = "'severity' and 'evidence' bind only to the limits written beside them"
        reader.report_error(path, f"'{metric}' has no limit", hint)
    if "costs" in METRICS[metric].required_inputs and not reader.has_costs:
        message = f"a limit on '{metric}' needs 'costs'"
        reader.report_error(path, message, "add `costs: {default: 1}`")


def _build_limit(
    reader: DocumentReader,
    section_path: KeyPath,
    metric: str,
    limit_name: str,
    settings: Mapping[str, Any],
) -> Limit:
    """Return the limit `limit_name` of `settings`, the object under `metric` in a section."""
    limit_path = (*section_path, metric, limit_name)
    # A limit on `support` itself is never skipped for lack of examples.
    uses_min_support = section_path[0] == "slices" and metric != "support"
    return Limit(
        metric=metric,
        name=limit_name,
        threshold=settings[limit_name],
        severity=settings.get("severity", "fail"),
        evidence=_resolve_evidence(reader, metric, limit_name, settings),
        location=reader.document.locations[limit_path],
        key_path=section_path,
        value_location=reader.document.nodes[limit_path].location,
        min_support=read_slice_min_support(reader) if uses_min_support else 0,
    )


def _resolve_evidence(
    reader: DocumentReader, metric: str, limit_name: str, settings: Mapping[str, Any]
) -> Evidence:
    """Return the evidence mode of a limit: that of `settings`, or else the policy's default."""
    if not METRICS[metric].supports_intervals:
        return "observed"
    default_evidence = reader.get_value(("evidence",), "observed")
    # A top-level `significant` applies only to delta limits.
    if default_evidence == "significant" and limit_name in ABSOLUTE_LIMITS:
        default_evidence = "observed"
    evidence: Evidence = settings.get("evidence", default_evidence)
    # A required gain must be observed: sampling error cannot excuse its absence.
    if evidence == "significant" and limit_name == "min_gain":
        return "observed"
    return evidence
