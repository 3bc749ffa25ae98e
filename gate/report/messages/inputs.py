"""Describe how the inputs were read, so that a reader can spot a misinterpreted file."""

from collections.abc import Collection

from gate.io.metadata import InputMetadata
from gate.report.data import ReportData
from gate.report.messages.numbers import format_count
from gate.report.messages.template import (
    Message,
    TrustedText,
    join_messages,
    list_items,
    list_names,
)

_PAIRING_DESCRIPTIONS = {
    "id": t"rows paired by id",
    "position": t"rows paired by position",
    "group": t"rows paired within each group",
    "none": t"rows not paired, so counts are compared",
}


def format_provenance(data: ReportData) -> dict[str, Message]:
    """Return what was read, as {heading: description}: the policy, each input, the examples."""
    context = data.overall_context
    searched_columns = set(data.policy.slice_config.search.columns)
    for discovered in data.diagnostics.discovered_slices:
        searched_columns.update(condition.column for condition in discovered.conditions)

    entries = {"policy": t"{data.policy.name}"}
    for role, metadata in data.diagnostics.input_metadata.items():
        entries[role] = format_input(metadata, searched_columns)
    entries["examples"] = _format_test_set(data)
    if context.seed_variance:
        run_counts = (t"{len(names)}" for names in data.run_names.values() if names)
        entries["runs"] = (
            join_messages(t" against ", run_counts)
            + t"; values are means, and flips are between each side's first run"
        )
    if context.new_labels:
        entries["new classes"] = list_names(sorted(context.new_labels))
    return entries


def format_input(metadata: InputMetadata, searched_columns: Collection[str] = ()) -> Message:
    """Return the name of an input, with how it was read in parentheses.

    Args:
        metadata: What was recorded while the input was read.
        searched_columns: The columns without a role to list as "searched" rather than "unused".
    """
    parts = [_format_layout(metadata)]
    searched = [name for name in metadata.unused_columns if name in searched_columns]
    if searched:
        parts.append(t"searched: {list_names(searched)}")
    unused = [name for name in metadata.unused_columns if name not in searched_columns]
    if unused:
        parts.append(t"unused: {list_names(unused)}")
    if metadata.ignored_count:
        parts.append(t"{format_count(metadata.ignored_count, 'example')} ignored")
    if counts := metadata.unknown_predictions:
        items = (t"{prediction} ({count:,})" for prediction, count in counts.items())
        parts.append(t"commonest answers that are no label: {list_items(items, len(counts))}")
    details = join_messages(t"; ", parts)
    return t"{metadata.name} ({details})"


def _format_layout(metadata: InputMetadata) -> Message:
    """Return the format of an input, its axes or the role of each column, and its threshold."""
    details = [t"{TrustedText(metadata.format)}"]
    if metadata.truth_axis:
        details.append(t"{TrustedText(metadata.truth_axis)} are truth")
    if metadata.label_order:
        details.append(t"no labels, taken in {TrustedText(metadata.label_order)} order")
    details += [t"{_format_role(role)}={name}" for role, name in metadata.columns.items()]
    if isinstance(metadata.threshold, float):
        suffix = t" by default" if metadata.is_default_threshold else t""
        details.append(t"threshold {metadata.threshold:g}{suffix}")
    elif metadata.threshold:
        details.append(t"a threshold for each label")
    return join_messages(t", ", details)


def _format_role(role: str) -> Message:
    """Return `role`: a keyword, which the user's name for a column follows in "slice lang"."""
    keyword, separator, column = role.partition(" ")
    return t"{TrustedText(keyword)} {column}" if separator else t"{TrustedText(keyword)}"


def _format_test_set(data: ReportData) -> Message:
    """Return the size of the test set, its changes since the baseline, and how rows pair."""
    candidate = data.overall_context.candidate
    comparison = data.overall_context.comparison
    description = t"{candidate.example_count:,}"
    if candidate.group_count:
        description += t" in {format_count(candidate.group_count, 'group')}"

    edit_counts = data.diagnostics.test_set_diff.to_dict()
    if edits := [t"{count:,} {TrustedText(edit)}" for edit, count in edit_counts.items() if count]:
        description += t" (" + join_messages(t", ", edits) + t")"
    elif comparison and comparison.baseline.example_count != candidate.example_count:
        description += t", grown from {comparison.baseline.example_count:,}"
    pairing = _PAIRING_DESCRIPTIONS[data.diagnostics.pairing] if comparison else t"no baseline"
    return t"{description}; {pairing}"
