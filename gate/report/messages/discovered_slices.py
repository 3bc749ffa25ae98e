"""Describe a slice that the search found, and suggest the policy entries that would guard it."""

from collections.abc import Sequence
from typing import NamedTuple

from gate.comparison.slice_search.results import DiscoveredSlice, SliceCondition
from gate.policy.model import Policy
from gate.report.messages.numbers import format_decimal
from gate.report.messages.template import Message, TrustedText, join_messages
from gate.text import format_yaml_scalar


class _PolicyEdit(NamedTuple):
    yaml: str
    location: Message
    """Where to add `yaml`, as a phrase such as "to slices.columns"."""


def format_discovered_slice_notice(discovered: DiscoveredSlice, policy: Policy) -> Message:
    """Return the description of `discovered`, and how to add a limit on it to `policy`."""
    description = format_discovered_slice(discovered, policy)
    edits = _suggest_policy_edits(discovered, policy)
    if not edits:
        return description
    steps = join_messages(t", and ", (t"add {edit.yaml} {edit.location}" for edit in edits))
    return t"{description}. To guard them, {steps}"


def format_discovered_slice(discovered: DiscoveredSlice, policy: Policy) -> Message:
    """Return a sentence about the regression in `discovered`.

    If the test set of `policy` is unlabelled, the sentence speaks of changes rather than errors.
    """
    rows = t"rows" if discovered.label is None else t"rows of class {discovered.label}"
    conditions = join_messages(t" and ", map(_format_condition, discovered.conditions))
    if policy.is_unlabelled:
        predicate = t"changed most: {discovered.negative_flips:,} of {discovered.example_count:,}"
    else:
        predicate = (
            t"got worse: {discovered.negative_flips:,} broke, {discovered.positive_flips:,} fixed;"
            t" {format_decimal(discovered.baseline_accuracy)}"
            t" -> {format_decimal(discovered.candidate_accuracy)}"
            t" of {discovered.example_count:,} are right"
        )
    return t"{rows} where {conditions} {predicate}"


def _format_condition(condition: SliceCondition) -> Message:
    """Return a clause such as "length is under 20"."""
    column = condition.column
    if condition.is_withheld:
        return t"{column} has one particular value"
    if condition.value == "":
        return t"{column} is empty"
    if condition.value is not None:
        return t"{column} is {condition.value}"

    lower, upper = condition.at_least, condition.below
    if condition.kind == "date":
        # The search computes these ISO 8601 dates, so they are not the text of a cell.
        bounds = ((t"from", lower), (t"before", upper))
        periods = (t"{preposition} {TrustedText(day)}" for preposition, day in bounds if day)
        return t"{column} is " + join_messages(t" and ", periods)
    if lower is None:
        amount = t"under {upper}"
    elif upper is None:
        amount = t"{lower} or more"
    else:
        amount = t"{lower} to under {upper}"
    return t"{column} has {amount} words" if condition.kind == "text" else t"{column} is {amount}"


def _suggest_policy_edits(discovered: DiscoveredSlice, policy: Policy) -> list[_PolicyEdit]:
    """Return the additions to `policy` that would make a regression in `discovered` fail.

    There are none if the policy already slices by all its columns, or if the value of a new column
    is withheld because it could identify a person.
    """
    new_conditions = [
        condition
        for condition in discovered.conditions
        if condition.column not in policy.slice_config.columns
    ]
    if not new_conditions or any(condition.is_withheld for condition in new_conditions):
        return []
    entries = _build_slices_entries(new_conditions, discovered.label, policy)
    yaml_lines = {
        key: f"{key}: [{items}]" if key == "columns" else f"{key}: {{{items}}}"
        for key, items in entries.items()
    }

    existing_section = policy.settings.get("slices")
    if existing_section is None:
        return [_PolicyEdit(f"slices: {{{', '.join(yaml_lines.values())}}}", t"to the policy")]
    edits = [
        _PolicyEdit(items, t"to slices.{TrustedText(key)}")
        for key, items in entries.items()
        if key in existing_section
    ]
    if new_lines := [line for key, line in yaml_lines.items() if key not in existing_section]:
        location = t"under slices" if len(new_lines) == 1 else t"as new lines under slices"
        edits.append(_PolicyEdit("; ".join(new_lines), location))
    return edits


def _build_slices_entries(
    conditions: Sequence[SliceCondition], label: str | None, policy: Policy
) -> dict[str, str]:
    """Return the YAML items to add under each key of `slices`, without enclosing brackets."""
    entries = {
        "columns": ", ".join(format_yaml_scalar(condition.column) for condition in conditions),
        "cuts": _format_cut_points(conditions, ("number", "date")),
        "lengths": _format_cut_points(conditions, ("text",)),
    }

    rules = policy.slice_config.rules
    main_metric = policy.task.main_metric
    if policy.is_unlabelled:
        overall_limit = class_limit = "agreement: {min: 0.95}"
    else:
        overall_limit = f"{main_metric}: {{max_drop: 0.05}}"
        class_limit = "recall: {max_drop: 0.05}"
    if label is None:
        if not any(metric_name == main_metric for metric_name, _ in rules.overall):
            entries["overall"] = overall_limit
    elif label not in rules.classes:
        entries["classes"] = f"{format_yaml_scalar(label)}: {{{class_limit}}}"
    return {key: items for key, items in entries.items() if items}


def _format_cut_points(conditions: Sequence[SliceCondition], kinds: Sequence[str]) -> str:
    """Return "<column>: [<cut points>]" for each of `conditions` whose kind is among `kinds`."""
    items = []
    for condition in conditions:
        if condition.kind in kinds:
            bounds = (condition.at_least, condition.below)
            cut_points = ", ".join(str(bound) for bound in bounds if bound is not None)
            items.append(f"{format_yaml_scalar(condition.column)}: [{cut_points}]")
    return ", ".join(items)
