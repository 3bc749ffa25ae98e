"""Name what a sentence is about: a class, a slice, a line of the policy, or a changed example."""

from collections.abc import Mapping
from typing import NamedTuple

from gate.metrics.counts import Slice
from gate.metrics.definitions import Target
from gate.policy.model import Policy
from gate.report.messages.template import Message, list_items
from gate.rules.results import CheckResult

MAX_LABELS_LISTED = 3
"""The number of labels that a sentence lists before "and N more"."""


class Terms(NamedTuple):
    """The words that depend on whether the test set has ground truth."""

    flip_adjective: Message
    flip_verb: Message
    matrix_row_name: Message
    matrix_column_name: Message


_LABELLED_TERMS = Terms(t"broken", t"broke", t"truth", t"prediction")
_UNLABELLED_TERMS = Terms(t"changed", t"changed", t"baseline's answer", t"candidate's")


def get_terms(policy: Policy) -> Terms:
    """Return the terms that suit the test set of `policy`."""
    return _UNLABELLED_TERMS if policy.is_unlabelled else _LABELLED_TERMS


def format_subject(
    data_slice: Slice | None, target: Target | None, *, has_class_prefix: bool = True
) -> Message:
    """Return the name of `target` in `data_slice`, such as "class cat in slice lang = de".

    A `target` of None stands for notices. If `has_class_prefix` is false, "class" is omitted.
    """
    if target is None:
        return t"this run"
    if target.label is None:
        return t"slice {format_slice(data_slice)}" if data_slice else t"overall"
    subject = t"class {target.label}" if has_class_prefix else t"{target.label}"
    if target.prediction is not None:
        subject += t" predicted as {target.prediction}"
    if data_slice:
        subject += t" in slice {data_slice.column} = {data_slice.value}"
    return subject


def format_slice(data_slice: Slice) -> Message:
    """Return `data_slice` as "<column> = <value>"."""
    return t"{data_slice.column} = {data_slice.value}"


def format_location(check: CheckResult) -> Message | None:
    """Return the file and line of the policy that define `check`, or None if there are none."""
    if check.location is None:
        return None
    return t"{check.location._replace(column=None)}"


def format_label_counts(counts: Mapping[str, int], max_labels: int) -> Message:
    """Return up to `max_labels` of `counts`, as in "cat (8), dog (2)". One label has no count."""
    if len(counts) == 1:
        return t"{next(iter(counts))}"
    items = (t"{label} ({count:,})" for label, count in counts.items())
    return list_items(items, len(counts), max_labels)
