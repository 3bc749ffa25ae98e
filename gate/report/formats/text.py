"""Render a report as text for a terminal or a CI log.

The verdict and its cause come first, followed by as much detail as fits on one screen.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from gate.policy.model import Policy
from gate.report.data import ReportData
from gate.report.finding import Finding
from gate.report.messages.checks import format_check_message
from gate.report.messages.error_counts import format_finding_details
from gate.report.messages.findings import (
    FindingLine,
    format_example_ids,
    format_recommendation,
    format_shown_cells,
    iter_finding_lines,
)
from gate.report.messages.headline import format_subtitle, format_title
from gate.report.messages.inputs import format_provenance
from gate.report.messages.numbers import format_number
from gate.report.messages.subjects import format_location, format_subject
from gate.report.messages.summary import format_notes, format_skipped_checks, format_totals
from gate.report.messages.template import (
    Message,
    list_items,
    render_template,
)
from gate.report.messages.values import format_metric_name, format_run_ranges
from gate.report.model import Report
from gate.text import (
    MAX_EXAMPLES_SHOWN,
    format_count,
    truncate_and_escape,
    truncate_middle,
)

_SCREEN_WIDTH = 100
_SCREEN_HEIGHT = 45
_MAX_OMITTED_FINDINGS_NAMED = 2

_ANSI_STYLE_CODES = {
    "fail": "1;31",  # bold red
    "pass": "1;32",  # bold green
    "waived": "36",  # cyan
    "warn": "33",  # yellow
    "inconclusive": "1;33",  # bold yellow
    "bold": "1",
    "dim": "2",
}

type _Paragraph = list[str]
"""Consecutive lines. A blank line separates two paragraphs."""


class _DetailLevel(NamedTuple):
    max_findings: int
    max_detailed_findings: int
    max_warnings: int


_DETAIL_LEVELS = (
    _DetailLevel(5, 5, 5),
    _DetailLevel(5, 3, 3),
    _DetailLevel(5, 2, 2),
    _DetailLevel(5, 1, 1),
    _DetailLevel(4, 1, 1),
    _DetailLevel(3, 1, 1),
    _DetailLevel(2, 1, 1),
    _DetailLevel(2, 0, 1),
    _DetailLevel(1, 0, 1),
)
"""The first level at which the report fits on the screen is used, or else the last one."""


def render_text(report: Report, *, uses_color: bool = False) -> str:
    """Return `report` as text, with ANSI colors if `uses_color` is true."""
    renderer = _TextRenderer(report.data, uses_color=uses_color)
    header = renderer.render_header()
    metric_table = renderer.render_overall_metrics()
    footer = renderer.render_footer()
    for level in _DETAIL_LEVELS:
        paragraphs = [
            header,
            *renderer.render_findings(level.max_findings, level.max_detailed_findings),
            renderer.render_warnings(level.max_warnings),
            metric_table,
            footer,
        ]
        text = "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"
        if text.count("\n") <= _SCREEN_HEIGHT:
            break
    return text


def render_message(policy: Policy, message: Message | None) -> str:
    """Return `message` with the user's text truncated and safe for a terminal. None gives ""."""
    return render_template(policy, message, truncate_and_escape) if message else ""


def format_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return a line for each of `rows`, with the first column aligned left and the others right.

    A column that is empty in every row is omitted.
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = (
            cell.ljust(width) if index == 0 else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
            if width
        )
        lines.append("  ".join(cells).rstrip())
    return lines


def _wrap_text(text: str, prefix: str = "", hanging_indent: int = 2) -> list[str]:
    """Wrap `text`, starting the first line with `prefix` and indenting the others."""
    if len(prefix + text) <= _SCREEN_WIDTH:
        lines = [prefix + text]
    else:
        lines = textwrap.wrap(
            text,
            _SCREEN_WIDTH - len("| "),
            initial_indent=prefix,
            subsequent_indent=" " * hanging_indent,
            break_on_hyphens=False,
        )
    # A CI runner executes a line that starts with "::", so a bar goes before such user text.
    return [re.sub(r"^(\s*)::", r"\1| ::", line) for line in lines]


def _wrap_indented(text: str, indent: int) -> list[str]:
    """Wrap `text` at `indent` spaces, with two more for each continuation line."""
    return _wrap_text(text, " " * indent, indent + 2)


class _TextRenderer:
    """Renders each section of the text report."""

    def __init__(self, data: ReportData, *, uses_color: bool) -> None:
        self._data = data
        self._uses_color = uses_color

    def _apply_style(self, text: str, style: str) -> str:
        if not self._uses_color or not text:
            return text
        return f"\x1b[{_ANSI_STYLE_CODES[style]}m{text}\x1b[0m"

    def _dim_lines(self, lines: Iterable[str]) -> list[str]:
        return [self._apply_style(line, "dim") for line in lines]

    def render_header(self) -> _Paragraph:
        """Return the verdict, the headline and the lines below it."""
        verdict = self._data.verdict
        indent = len("FAIL  ")
        title = render_message(self._data.policy, format_title(self._data, separator=t"  "))
        first_line, *other_lines = _wrap_text(title, hanging_indent=indent)
        verdict_style = "warn" if self._data.borderline_drop else verdict
        lines = [
            self._apply_style(verdict.upper(), verdict_style)
            + self._apply_style(first_line[len(verdict) :], "bold"),
            *(self._apply_style(line, "bold") for line in other_lines),
        ]
        for subtitle in format_subtitle(self._data):
            lines += _wrap_indented(render_message(self._data.policy, subtitle), indent)
        return lines

    def render_findings(self, max_count: int, max_detailed_count: int) -> Iterator[_Paragraph]:
        """Yield up to `max_count` findings, of which the first `max_detailed_count` are in full."""
        findings = self._data.major_findings
        for index, finding in enumerate(findings[:max_count]):
            yield list(self._render_finding(finding, is_detailed=index < max_detailed_count))
        if omitted_findings := findings[max_count:]:
            subjects = (
                format_subject(finding.slice, finding.target) for finding in omitted_findings
            )
            subject_list = list_items(subjects, len(omitted_findings), _MAX_OMITTED_FINDINGS_NAMED)
            note = t"not shown: {subject_list}; -o report.html has them all"
            yield _wrap_indented(render_message(self._data.policy, note), 2)

    def _render_finding(self, finding: Finding, *, is_detailed: bool) -> Iterator[str]:
        subject = render_message(self._data.policy, format_subject(finding.slice, finding.target))
        details = render_message(
            self._data.policy, format_finding_details(self._data, finding, is_short=not is_detailed)
        )
        for line in _wrap_indented(f"{subject}  {details}".rstrip(), 2):
            yield line.replace(subject, self._apply_style(subject, "bold"), 1)

        finding_lines = list(iter_finding_lines(self._data, finding, is_short=not is_detailed))
        for finding_line in finding_lines[:MAX_EXAMPLES_SHOWN]:
            yield from self._render_check_line(finding_line, indent=4)
        if len(finding_lines) > MAX_EXAMPLES_SHOWN:
            yield f"    and {len(finding_lines) - MAX_EXAMPLES_SHOWN:,} more"
        if not is_detailed:
            return

        for recommendation in format_recommendation(self._data, finding):
            yield from _wrap_indented(render_message(self._data.policy, recommendation), 4)
        if example_ids := format_example_ids(self._data, finding):
            yield from self._dim_lines(
                _wrap_indented(render_message(self._data.policy, example_ids), 4)
            )
        cell_prefix = "    | "
        for line in map(
            partial(render_message, self._data.policy), format_shown_cells(self._data, finding)
        ):
            yield cell_prefix + truncate_middle(line, _SCREEN_WIDTH - len(cell_prefix))

    def _render_check_line(self, finding_line: FindingLine, indent: int) -> list[str]:
        """Return `finding_line` wrapped, with its location at the right edge of the screen."""
        status = finding_line.status or " " * len("fail")
        prefix = f"{' ' * indent}{status}  "
        lines = _wrap_text(
            render_message(self._data.policy, finding_line.text), prefix, len(prefix)
        )
        if finding_line.location:
            max_length = _SCREEN_WIDTH - len(prefix)
            location = truncate_middle(
                render_message(self._data.policy, finding_line.location), max_length
            )
            if len(f"{lines[-1]}  {location}") > _SCREEN_WIDTH:
                lines.append("")
            padded_line = lines[-1].ljust(_SCREEN_WIDTH - len(location))
            lines[-1] = padded_line + self._apply_style(location, "dim")
        if finding_line.status:
            lines[0] = lines[0].replace(status, self._apply_style(status, status), 1)
        return lines

    def render_warnings(self, max_count: int) -> _Paragraph:
        """Return up to `max_count` warnings, and the number of the others."""
        checks = self._data.warning_checks
        lines = []
        for check in checks[:max_count]:
            message = format_check_message(self._data, check)
            location = format_location(check)
            lines += self._render_check_line(FindingLine(check.status, message, location), indent=2)
        if len(checks) > max_count:
            lines.append(f"  and {format_count(len(checks) - max_count, 'more warning')}")
        return lines

    def render_overall_metrics(self) -> _Paragraph:
        """Return the table of the overall metrics."""
        rows = []
        for name, delta in self._data.overall_deltas.items():
            # The baseline's agreement with itself is always 1, so it is not shown.
            has_baseline = delta.baseline is not None and name != "agreement"
            full_value = self._data.compute_full_test_set_value(name)
            growth_note = ""
            if full_value is not None:
                growth_note = f"on the old examples; {format_number(full_value)} on all"
            rows.append(
                [
                    format_metric_name(name),
                    format_number(delta.baseline) if has_baseline else "",
                    "->" if has_baseline else "",
                    format_number(delta.candidate),
                    growth_note,
                    render_message(self._data.policy, format_run_ranges(self._data, name)),
                ]
            )
        return [line for row in format_table(rows) for line in _wrap_indented(row, 2)]

    def render_footer(self) -> _Paragraph:
        """Return the totals and notes, followed by the skipped checks and the inputs, dimmed."""
        lines = []
        for note in (format_totals(self._data), *format_notes(self._data)):
            lines += _wrap_text(render_message(self._data.policy, note))
        for skipped_checks in format_skipped_checks(self._data):
            lines += self._dim_lines(_wrap_text(render_message(self._data.policy, skipped_checks)))
        provenance = format_provenance(self._data)
        heading_width = max(map(len, provenance)) + 2
        for heading, description in provenance.items():
            prefix = heading.ljust(heading_width)
            lines += self._dim_lines(
                _wrap_text(render_message(self._data.policy, description), prefix, heading_width)
            )
        return lines
