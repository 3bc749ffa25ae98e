"""Render a report as one self-contained HTML page, from the Jinja templates in `../templates`.

The page makes no network requests, and it can be read and printed without its small script.
"""

import re
from base64 import b64encode
from datetime import UTC, datetime
from fractions import Fraction
from functools import partial
from hashlib import sha256
from itertools import islice
from string.templatelib import Template
from typing import NamedTuple

import jinja2

from gate.metrics.definitions import CLASS_METRICS, METRICS
from gate.metrics.markers import NO_LABEL
from gate.policy.model import Policy
from gate.report.data import ReportData
from gate.report.formats import plot_data
from gate.report.messages.checks import format_check_message
from gate.report.messages.error_counts import format_finding_details
from gate.report.messages.findings import (
    format_example_ids,
    format_recommendation,
    format_shown_cells,
    iter_finding_lines,
    select_examples,
)
from gate.report.messages.headline import format_headline, format_subtitle, format_title
from gate.report.messages.inputs import format_provenance
from gate.report.messages.numbers import (
    format_decimal,
    format_interval,
    format_number,
    format_range,
)
from gate.report.messages.subjects import format_location, format_slice, format_subject, get_terms
from gate.report.messages.summary import format_notes, format_skipped_checks, format_totals
from gate.report.messages.template import (
    Message,
    render_template,
)
from gate.report.messages.values import format_metric_name
from gate.report.model import Report
from gate.text import truncate_and_escape
from gate.version import __version__


class _DisplayLimits(NamedTuple):
    """The maximum number of items in each section of the page."""

    findings: int = 30
    plotted_classes: int = 25
    matrix_labels: int = 18
    curves: int = 9
    confusions: int = 15
    slices: int = 40
    checks: int = 300


_MAX_SHOWN = _DisplayLimits()

_MESSAGE_FUNCTIONS = (
    format_check_message,
    format_example_ids,
    format_finding_details,
    format_headline,
    format_location,
    format_notes,
    format_provenance,
    format_recommendation,
    format_shown_cells,
    format_skipped_checks,
    format_slice,
    format_subject,
    format_subtitle,
    format_title,
    format_totals,
    iter_finding_lines,
    select_examples,
)
"""The functions that the template of the report calls by name."""

_PLOTTABLE_METRICS = {
    name
    for name, metric in CLASS_METRICS.items()
    if metric.supports_intervals
    and set(metric.required_inputs) <= {"negatives", "answers", "grades"}
    and not metric.is_two_sided
}
"""The per-class metrics that get a plot if the policy sets a limit on them."""

_RIGHT_TO_LEFT_CHARACTER = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")

# The opacity of a confusion matrix cell grows from the minimum by up to the range.
_MIN_CELL_OPACITY = 0.05
_CELL_OPACITY_RANGE = 0.45


def render_html(report: Report) -> str:
    """Return `report` as an HTML page."""
    data = report.data
    has_truth = not data.policy.is_unlabelled
    top_labels = list(islice(data.statuses.by_class, _MAX_SHOWN.plotted_classes))
    matrices = None
    if data.has_confusion_matrix:
        matrices = plot_data.build_confusion_matrices(data, _MAX_SHOWN.matrix_labels)
    unsampled_labels = [
        label
        for label, flips in data.class_flips.items()
        if flips.negative_flips > 0 and label not in data.grouped_examples
    ]
    script = load_template("report.js", data.policy).render()
    return load_template("report.html", data.policy).render(
        report=report,
        data=data,
        terms=get_terms(data.policy),
        **{function.__name__: function for function in _MESSAGE_FUNCTIONS},
        has_baseline=data.overall_context.comparison is not None,
        has_truth=has_truth,
        unsampled_class_count=len(unsampled_labels),
        class_plots={
            name: plot_data.build_class_plot(data, name, _MAX_SHOWN.plotted_classes)
            for name in _select_plotted_metrics(data)
        },
        run_rows=plot_data.build_run_rows(data, top_labels),
        matrices=matrices,
        confusion_costs=plot_data.build_confusion_costs(data) if matrices and has_truth else [],
        precision_recall_curves=plot_data.build_precision_recall_curves(data, _MAX_SHOWN.curves),
        calibration_curves=plot_data.build_calibration_curves(data),
        anchors=_build_example_anchors(data),
        no_label=NO_LABEL,
        max_shown=_MAX_SHOWN,
        metrics=METRICS,
        script=script,
        script_digest=b64encode(sha256(script.encode()).digest()).decode(),
        today=datetime.now(UTC).date(),
        version=__version__,
    )


def load_template(file_name: str, policy: Policy) -> jinja2.Template:
    """Return the template `file_name`, with escaping and the filters for a report on `policy`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gate.report"),
        autoescape=True,
        finalize=partial(_render_output_value, policy),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_number": format_number,
        "format_decimal": format_decimal,
        "format_interval": format_interval,
        "format_range": format_range,
        "format_metric_name": format_metric_name,
        "format_position": _format_position,
        "format_opacity": _format_opacity,
        "quote_text": lambda text: _render_message(policy, t"{text}"),
        "capitalize_message": partial(_capitalize_message, policy),
    }
    return environment.get_template(file_name)


def _select_plotted_metrics(data: ReportData) -> list[str]:
    """Return the task's leading per-class metric, and the plottable ones that have a limit."""
    limited_metrics = (
        limit.metric
        for limit in data.policy.rules.list_limits()
        if limit.key_path[0] != "overall" and limit.metric in _PLOTTABLE_METRICS
    )
    return list(dict.fromkeys([data.class_metric, *limited_metrics]))


def _build_example_anchors(data: ReportData) -> dict[str | tuple[str, str], str]:
    """Return the element id of the examples of each true label and each (true, predicted) pair.

    The ids are numbered, so that they contain no user text.
    """
    labels = [
        label for label in (*data.statuses.by_class, NO_LABEL) if label in data.grouped_examples
    ]
    anchors: dict[str | tuple[str, str], str] = {}
    for label_index, true_label in enumerate(labels):
        anchors[true_label] = f"e{label_index}"
        for prediction_index, predicted_label in enumerate(data.grouped_examples[true_label]):
            anchors[true_label, predicted_label] = f"e{label_index}-{prediction_index}"
    return anchors


def _render_message(policy: Policy, message: Message) -> str:
    """Return `message` as text. Jinja escapes any HTML in it afterwards."""
    return render_template(policy, message, _quote_text)


def _render_output_value(policy: Policy, value: object) -> object:
    """Return the `value` of a template expression, rendered if it is a message."""
    return _render_message(policy, value) if isinstance(value, Template) else value


def _capitalize_message(policy: Policy, message: Message) -> str:
    text = _render_message(policy, message)
    return text[0].upper() + text[1:]


def _quote_text(text: str) -> str:
    """Return the user's `text` truncated, with control characters escaped."""
    escaped = truncate_and_escape(text)
    if _RIGHT_TO_LEFT_CHARACTER.search(text):
        # Without Unicode isolates, right-to-left text would reverse the arrows next to it.
        return f"\u2068{escaped}\u2069"
    return escaped


def _format_position(value: float | Fraction, axis_min: float = 0, axis_max: float = 1) -> str:
    """Return the position of `value` on an axis as a percentage, clamped to the axis."""
    proportion = (float(value) - axis_min) / (axis_max - axis_min)
    return f"{min(max(proportion, 0), 1):.2%}"


def _format_opacity(proportion: Fraction) -> str:
    """Return the opacity, as a percentage, of a matrix cell that holds `proportion` of its row.

    The square root keeps a small proportion visible next to a large one, and the limited range
    keeps the count legible.
    """
    return f"{_MIN_CELL_OPACITY + _CELL_OPACITY_RANGE * abs(float(proportion)) ** 0.5:.0%}"
