"""Find the relaxations between two versions of a policy.

A relaxation is a change under which the current policy might pass a candidate that the previous
policy fails. The docs and `--allow-loosening` call it a loosening.

The comparison fails closed. The keys in `CLASSIFIED_KEYS` have rules here that tell a relaxation
from a harmless change. Any change to another key, including one that is added to the schema later,
counts as a relaxation.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, get_args

from gate.metrics.definitions import METRICS, OVERALL, Target, find_template_name
from gate.policy.model import (
    LIMITS_BY_DIRECTION,
    CapabilityConfig,
    DataPaths,
    Evidence,
    InputConfig,
    Limit,
    Limits,
    Policy,
    Rules,
    SliceConfig,
)
from gate.policy.relaxation import LimitChange, PolicyRelaxation
from gate.policy.schema import POLICY_SCHEMA, Schema, find_property_schema
from gate.text import canonicalize_literal

_LIMIT_KEYS = {*METRICS, *LIMITS_BY_DIRECTION[1], *LIMITS_BY_DIRECTION[-1], "severity", "evidence"}
_RULE_KEYS = {"overall", "each_class", "classes", *_LIMIT_KEYS}
_WAIVER_KEYS = {"metric", "class", "prediction", "slice", "worst", "reason", "owner", "expires"}

CLASSIFIED_KEYS: dict[str, Collection[str]] = {
    **dict.fromkeys(("labels", "aliases", "abstain", "average_without"), ()),
    **dict.fromkeys(("evidence", "confidence", "test_set", "show"), ()),
    **dict.fromkeys(("overall", "each_class", "classes"), _LIMIT_KEYS),
    "confusions": {"truth", "prediction", *_LIMIT_KEYS},
    "costs": {"default", "labels", "matrix", "miss", "false_alarm"},
    "capability": {"min_found", "keep", "min_loss", "min_recall", "exempt"},
    # `--base-ref` reads the baseline from the path in the previous policy.
    "data": DataPaths._fields,
    "input": set(InputConfig._fields) - {"positive", "task"},
    "slices": {"columns", "min_support", "cuts", "lengths", "search", "without", *_RULE_KEYS},
    # `--base-ref` checks separately that a removed recovery target has been met.
    "waivers": {*_WAIVER_KEYS, "owed", "min", "max"},
}
"""The top-level keys that this module has rules for, each with such keys at any depth below it."""

_EVIDENCE_STRICTNESS = {evidence: rank for rank, evidence in enumerate(get_args(Evidence))}
"""The rank of each evidence mode. A higher rank is stricter."""


def find_relaxations(previous: Policy, current: Policy) -> list[PolicyRelaxation]:
    """Return each relaxation of the policy `previous` in the policy `current`, once."""
    shared_labels = [
        label for label in previous.vocabulary.labels if label in current.vocabulary.labels
    ]
    previous_slice_rules = previous.slice_config.rules
    current_slice_rules = current.slice_config.rules
    relaxations = [
        *_compare_unclassified_keys(previous, current),
        *_compare_labels(previous, current),
        *_compare_metric_inputs(previous, current),
        *_compare_test_set_modes(previous, current),
        *_compare_capability_configs(previous.capability, current.capability),
        *_compare_confidence_levels(previous, current),
        *_compare_rules(previous.rules, current.rules, shared_labels, is_slice_limit=False),
        *_compare_rules(
            previous_slice_rules, current_slice_rules, shared_labels, is_slice_limit=True
        ),
        *_compare_slice_configs(previous.slice_config, current.slice_config),
        *_compare_waivers(previous, current),
    ]
    return list(dict.fromkeys(relaxations))


def _compare_unclassified_keys(previous: Policy, current: Policy) -> Iterator[PolicyRelaxation]:
    """Yield a relaxation for each added, removed or changed key outside `CLASSIFIED_KEYS`."""
    previous_values = dict(_iter_unclassified_values(previous.settings, POLICY_SCHEMA, ()))
    current_values = dict(_iter_unclassified_values(current.settings, POLICY_SCHEMA, ()))
    for path in sorted({*previous_values, *current_values}):
        if previous_values.get(path) != current_values.get(path):
            yield PolicyRelaxation("unclassified_key_changed", frozendict(key_path=path))


def _iter_unclassified_values(
    value: Any, schema: Schema, path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield the path and value of each unclassified key in `value`, the setting at `path`."""
    if isinstance(value, list) and "properties" in schema["items"]:
        for index, item in enumerate(value):
            yield from _iter_unclassified_values(item, schema["items"], (*path, str(index)))
    if not isinstance(value, dict):
        return
    for key, item in value.items():
        item_path = (*path, key)
        item_schema = find_property_schema(schema, key)
        if not item_schema:
            # The key is a label or another name that the user chose, so only its value matters.
            yield from _iter_unclassified_values(item, schema["additionalProperties"], item_path)
        elif _is_classified_key(key, path):
            yield from _iter_unclassified_values(item, item_schema, item_path)
        else:
            yield item_path, item


def _is_classified_key(key: str, parent_path: tuple[str, ...]) -> bool:
    classified_keys = CLASSIFIED_KEYS[parent_path[0]] if parent_path else CLASSIFIED_KEYS
    # A metric such as `top_5_accuracy` is listed under its template, `top_K_accuracy`.
    return (find_template_name(key) or key) in classified_keys


def _compare_labels(previous: Policy, current: Policy) -> Iterator[PolicyRelaxation]:
    """Yield the relaxations that come from removing, adding or reordering labels."""
    previous_labels = previous.vocabulary.labels
    current_labels = current.vocabulary.labels
    for label in previous_labels:
        if label not in current_labels:
            yield PolicyRelaxation("label_removed", frozendict(label=label))
        elif current.allows_empty_class(label) and not previous.allows_empty_class(label):
            yield PolicyRelaxation("label_may_be_empty", frozendict(label=label))

    # An added label normally must have examples, and the previous policy would have rejected data
    # that has them. So it is a relaxation only if the same data can be valid under both policies.
    previous_spellings = set(map(canonicalize_literal, previous_labels))
    waives_support = any(waiver.metric == "support" for waiver in current.waivers)
    for label in current_labels:
        if label in previous_labels:
            continue
        may_be_empty = current.allows_empty_class(label) or waives_support
        if may_be_empty or canonicalize_literal(label) in previous_spellings:
            yield PolicyRelaxation("label_added", frozendict(label=label))

    previous_order = [label for label in previous_labels if label in current_labels]
    current_order = [label for label in current_labels if label in previous_labels]
    if current_order != previous_order and current.input_config.matrix_order == "labels":
        yield PolicyRelaxation("labels_reordered")


def _compare_metric_inputs(previous: Policy, current: Policy) -> Iterator[PolicyRelaxation]:
    """Yield the changes to settings that alter the values of metrics, in either direction."""
    previous_abstentions = set(previous.settings.get("abstain") or ())
    current_abstentions = set(current.settings.get("abstain") or ())
    is_changed_by_key = {
        # No limit of a policy without `costs` depends on them, so adding them is harmless.
        "costs": previous.costs is not None and previous.costs != current.costs,
        "aliases": _are_aliases_relaxed(previous, current),
        "abstain": previous_abstentions != current_abstentions,
        "average_without": previous.average_without != current.average_without,
        "input": (previous.settings.get("input") or {}) != (current.settings.get("input") or {}),
    }
    for key, is_changed in is_changed_by_key.items():
        if is_changed:
            yield PolicyRelaxation("setting_changed", frozendict(key=key))
    if previous.data_paths.threshold and not current.data_paths.threshold:
        yield PolicyRelaxation("threshold_removed")


def _are_aliases_relaxed(previous: Policy, current: Policy) -> bool:
    """Return whether an alias was added or changed, or was removed without making data invalid.

    Data that uses a removed alias is rejected, so a removal cannot turn a failure into a pass.
    The exceptions are a policy that counts unknown predictions as abstentions, and an alias whose
    text now resolves to something else, as `1.0` does to the label `1`.
    """
    previous_aliases = _collect_alias_pairs(previous)
    current_aliases = _collect_alias_pairs(current)
    if current.vocabulary.allows_unknown_predictions:
        return current_aliases != previous_aliases
    return not current_aliases <= previous_aliases or any(
        current.vocabulary.find_label(alias) not in (None, label, alias)
        for alias, label in previous_aliases - current_aliases
    )


def _collect_alias_pairs(policy: Policy) -> set[tuple[str, str]]:
    """Return the (alias, label) pairs of `policy`, except those that map a name to itself."""
    return {(alias, label) for alias, label in policy.vocabulary.aliases.items() if alias != label}


def _compare_test_set_modes(previous: Policy, current: Policy) -> Iterator[PolicyRelaxation]:
    """Yield a move of `test_set` along same, may_grow, may_change, or to unlabelled."""
    is_changed = current.test_set != previous.test_set
    if is_changed and current.test_set != "same" and previous.test_set != "may_change":
        yield PolicyRelaxation("test_set_mode_relaxed", frozendict(mode=current.test_set))
    if current.is_unlabelled and not previous.is_unlabelled:
        yield PolicyRelaxation("test_set_unlabelled")


def _compare_capability_configs(
    previous: CapabilityConfig, current: CapabilityConfig
) -> Iterator[PolicyRelaxation]:
    if (
        current.min_found > previous.min_found
        or current.min_loss > previous.min_loss
        or current.min_recall > previous.min_recall
        or current.keep < previous.keep
        or not current.exempt <= previous.exempt
    ):
        yield PolicyRelaxation("capability_relaxed", location=current.location)


def _compare_confidence_levels(previous: Policy, current: Policy) -> Iterator[PolicyRelaxation]:
    if current.confidence == previous.confidence:
        return
    # A higher level is stricter on `proven` limits, but more lenient on `significant` limits.
    relaxed_evidence = "significant" if current.confidence > previous.confidence else "proven"
    if any(limit.evidence == relaxed_evidence for limit in previous.limits):
        yield PolicyRelaxation("confidence_changed", frozendict(evidence=relaxed_evidence))


def _compare_rules(
    previous: Rules, current: Rules, labels: Sequence[str], *, is_slice_limit: bool
) -> Iterator[PolicyRelaxation]:
    """Yield each limit of `previous` that is removed or weaker in `current`.

    Limits are compared per target, so moving one between `each_class` and `classes` is not in
    itself a relaxation. Only the classes in `labels` are compared. Targets whose limit changed in
    the same way share one relaxation. `is_slice_limit` is true for the rules under `slices`.
    """
    previous_limits = _group_limits_by_target(previous, labels)
    current_limits = _group_limits_by_target(current, labels)

    # For each current limit, the previous limits of its targets. None means that one had none.
    predecessors: defaultdict[Limit, set[Limit | None]] = defaultdict(set)
    for target, limits in current_limits.items():
        for key, limit in limits.items():
            predecessors[limit].add(previous_limits.get(target, {}).get(key))

    targets_by_change: defaultdict[tuple[Limit, Limit | None, LimitChange], list[Target]]
    targets_by_change = defaultdict(list)
    for target, limits in previous_limits.items():
        for key, limit in limits.items():
            successor = current_limits.get(target, {}).get(key)
            has_larger_family = successor is not None and len(predecessors[successor]) > 1
            change = _classify_limit_change(limit, successor, has_larger_family=has_larger_family)
            if change:
                targets_by_change[limit, successor, change].append(target)

    for (limit, successor, change), targets in targets_by_change.items():
        values = frozendict(
            metric=limit.metric,
            limit_name=limit.name,
            is_slice_limit=is_slice_limit,
            first_target=targets[0],
            target_count=len(targets),
            change=change,
        )
        yield PolicyRelaxation("limit_relaxed", values, successor.location if successor else None)


def _group_limits_by_target(rules: Rules, labels: Sequence[str]) -> dict[Target, Limits]:
    """Return the limits of `rules` on all classes together, each of `labels` and each confusion."""
    class_limits = {Target(label): rules.get_class_limits(label) for label in labels}
    return {OVERALL: rules.overall, **class_limits, **rules.confusions}


def _classify_limit_change(
    previous: Limit, current: Limit | None, *, has_larger_family: bool = False
) -> LimitChange | None:
    """Return how the limit `current` is weaker than `previous`, or None if it is not.

    Args:
        previous: The limit in the previous policy.
        current: The corresponding limit in the current policy, or None if it was removed.
        has_larger_family: Whether `current` also covers targets that `previous` did not. The
            multiple-testing correction then makes a drop less likely to be significant.
    """
    if (previous.metric, previous.name) == ("support", "min") and previous.threshold == 0:
        return None  # Nothing is weaker, and removing it restores the implicit minimum of 1.
    if current is None:
        return LimitChange("removed")
    if previous.name.startswith("min"):
        is_threshold_weaker = current.threshold < previous.threshold
    else:
        is_threshold_weaker = current.threshold > previous.threshold
    if is_threshold_weaker:
        return LimitChange("threshold", float(previous.threshold), float(current.threshold))
    if previous.severity == "fail" and current.severity == "warn":
        return LimitChange("severity")
    if _EVIDENCE_STRICTNESS[current.evidence] < _EVIDENCE_STRICTNESS[previous.evidence]:
        return LimitChange("evidence", previous.evidence, current.evidence)
    if current.evidence == "significant" and has_larger_family:
        return LimitChange("family")
    return None


def _compare_slice_configs(
    previous: SliceConfig, current: SliceConfig
) -> Iterator[PolicyRelaxation]:
    """Yield the relaxations in which slices are checked. `_compare_rules` covers their limits."""
    for column in previous.declared_columns:
        if column not in current.declared_columns:
            yield PolicyRelaxation("slice_column_removed", frozendict(column=column))
        elif _get_cut_points(previous, column) != _get_cut_points(current, column):
            yield PolicyRelaxation("cut_points_changed", frozendict(column=column))

    if previous.search.limit is not None:
        change = _classify_limit_change(previous.search.limit, current.search.limit)
        newly_excluded = current.search.excluded_columns - previous.search.excluded_columns
        if change:
            yield PolicyRelaxation("search_limit_relaxed", frozendict(change=change))
        elif newly_excluded:
            yield PolicyRelaxation("search_column_excluded", frozendict(column=min(newly_excluded)))

    previous_limits = previous.rules.list_limits()
    if previous_limits and current.min_support > previous.min_support:
        yield PolicyRelaxation(
            "min_support_raised",
            frozendict(previous=previous.min_support, current=current.min_support),
        )
    # More slices mean more tests in each family, so each test needs a smaller p-value to fail.
    has_added_columns = bool(current.declared_columns.keys() - previous.declared_columns)
    has_more_slices = current.min_support < previous.min_support or has_added_columns
    if has_more_slices and any(limit.evidence == "significant" for limit in previous_limits):
        yield PolicyRelaxation("slices_added")


def _get_cut_points(
    slice_config: SliceConfig, column: str
) -> tuple[Sequence[str] | None, Sequence[str] | None]:
    """Return the `cuts` and the `lengths` of `column`. Each is None if it is not set."""
    return slice_config.cuts.get(column), slice_config.lengths.get(column)


def _compare_waivers(previous: Policy, current: Policy) -> Iterator[PolicyRelaxation]:
    """Yield each waiver of `current` that is new, expires later, or accepts a worse value."""
    previous_waivers_by_subject = defaultdict(list)
    for waiver in previous.waivers:
        previous_waivers_by_subject[waiver.subject].append(waiver)
    for waiver in current.waivers:
        is_covered = any(
            waiver.expires <= previous_waiver.expires
            and previous_waiver.accepts_value(waiver.worst_value)
            for previous_waiver in previous_waivers_by_subject[waiver.subject]
        )
        if is_covered:
            continue
        values = frozendict(metric=waiver.metric, label=waiver.label)
        yield PolicyRelaxation("waiver_added", values, waiver.location)
