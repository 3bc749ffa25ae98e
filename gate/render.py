"""Render a report in each output format. A format's libraries load only when it is used."""

from collections.abc import Callable
from typing import NamedTuple

from gate.report.model import Report
lazy from gate.report.formats.html import render_html
lazy from gate.report.formats.json import render_json
lazy from gate.report.formats.junit import render_junit
lazy from gate.report.formats.markdown import render_markdown
lazy from gate.report.formats.text import render_text


class OutputFormat(NamedTuple):
    """An output format: its file suffix, and the function that renders a report in it."""

    suffix: str
    render_report: Callable[[Report], str]


# Naming a lazily imported function imports its module, so each is named only inside a lambda.
FORMATS = {
    "text": OutputFormat(".txt", lambda report: render_text(report)),
    "json": OutputFormat(".json", lambda report: render_json(report)),
    "markdown": OutputFormat(".md", lambda report: render_markdown(report)),
    "junit": OutputFormat(".xml", lambda report: render_junit(report)),
    "html": OutputFormat(".html", lambda report: render_html(report)),
}


def render(report: Report, format: str) -> str:  # noqa: A002 (a documented keyword)
    """Return `report` rendered in `format`: "text", "json", "markdown", "junit" or "html".

    Raises:
        KeyError: If `format` is none of these.
    """
    return FORMATS[format].render_report(report)
