"""Render the metrics of one model, as `gate score` shows them, in text, Markdown or HTML."""

from collections.abc import Callable
from typing import NamedTuple

from gate.metrics.model_metrics import ModelMetrics
from gate.policy.model import Policy
from gate.report.formats import markdown, text
from gate.report.messages.inputs import format_input
from gate.report.messages.numbers import format_number
from gate.report.messages.template import Message, TrustedText
from gate.report.messages.values import format_metric_name
from gate.report.metric_values import compute_class_values, compute_overall_values
from gate.report.snapshot import Snapshot
from gate.text import format_count
lazy from gate.report.formats.html import load_template

_MAX_CLASSES_SHOWN = 60
"""With more classes than this, only those with the lowest recall are shown."""

type _Table = list[list[str]]
"""Rows of cells. The first row is the header."""


class _Summary(NamedTuple):
    tables: tuple[_Table, _Table]
    """The per-class metrics, and then the overall metrics."""
    notes: list[str]


def render_text(snapshot: Snapshot) -> str:
    """Return the metrics of `snapshot` as plain text."""
    tables, notes = _build_summary(snapshot, text.render_message)
    # The bar keeps a label from starting a line, where a CI runner could execute it as a command.
    paragraphs = [[f"| {line}" for line in text.format_table(rows)] for rows in tables]
    return "\n\n".join("\n".join(lines) for lines in (*paragraphs, notes)) + "\n"


def render_markdown(snapshot: Snapshot) -> str:
    """Return the metrics of `snapshot` as Markdown."""
    tables, notes = _build_summary(snapshot, markdown.render_message)
    paragraphs = ["\n".join(markdown.format_table(*rows)) for rows in tables]
    return "\n\n".join([*paragraphs, *notes]) + "\n"


def render_html(snapshot: Snapshot) -> str:
    """Return the metrics of `snapshot` as an HTML page."""
    tables, notes = _build_summary(snapshot, text.render_message)
    return load_template("snapshot.html", snapshot.policy).render(tables=tables, notes=notes)


def _build_summary(
    snapshot: Snapshot, render_message: Callable[[Policy, Message], str]
) -> _Summary:
    policy = snapshot.policy
    model = ModelMetrics.average_runs([run.model for run in (snapshot, *snapshot.additional_runs)])

    overall_table = [["overall", "value"]]
    for name, value in compute_overall_values(model, policy).items():
        if policy.costs or not name.endswith("_cost"):
            overall_table.append([format_metric_name(name), format_number(value)])

    class_values = compute_class_values(model, policy)
    labels = list(class_values)
    if len(labels) > _MAX_CLASSES_SHOWN:
        labels.sort(key=lambda label: class_values[label]["recall"] or 0)
        labels = labels[:_MAX_CLASSES_SHOWN]
    metric_names = policy.task.class_metrics
    class_table = [["class", "support", "found", *map(format_metric_name, metric_names)]]
    for label in labels:
        values = (class_values[label][name] for name in ("support", "tp", *metric_names))
        class_table.append([render_message(policy, t"{label}"), *map(format_number, values)])

    test_set_size = format_count(model.example_count, "example")
    if model.group_count:
        test_set_size += f" in {format_count(model.group_count, 'group')}"
    notes = [test_set_size]
    if snapshot.additional_runs:
        notes.append(f"each figure is the mean of {len(model.runs)} runs")
    if len(labels) < len(class_values):
        notes.append(
            f"the {len(labels)} weakest of {len(class_values):,} classes;"
            " --format json has them all"
        )
    for role, metadata in snapshot.input_metadata.items():
        notes.append(render_message(policy, t"{TrustedText(role)}: {format_input(metadata)}"))
    return _Summary((class_table, overall_table), notes)
