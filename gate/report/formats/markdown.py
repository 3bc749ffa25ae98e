"""Render a report as Markdown for a pull request comment.

The verdict, its cause and the largest changes are visible, and the rest is in collapsed sections.
The comment has a size budget, which the sections consume in order of importance.
"""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import starmap
from typing import NamedTuple

from gate.errors import Diagnostic
from gate.metrics.counts import Slice
from gate.policy.model import Policy
from gate.report.data import ReportData
from gate.report.finding import Finding
from gate.report.messages.error_counts import format_finding_details
from gate.report.messages.findings import (
    format_example_ids,
    format_recommendation,
    format_shown_cells,
    iter_finding_lines,
)
from gate.report.messages.headline import format_subtitle, format_title
from gate.report.messages.inputs import format_provenance
from gate.report.messages.numbers import format_number
from gate.report.messages.subjects import format_slice, format_subject
from gate.report.messages.summary import format_notes, format_skipped_checks, format_totals
from gate.report.messages.template import (
    Message,
    TrustedText,
    render_template,
)
from gate.report.messages.values import format_metric_name, format_run_ranges
from gate.report.metric_delta import MetricDelta
from gate.report.model import Report
from gate.text import MAX_EXAMPLES_SHOWN, truncate_and_escape

_MAX_COMMENT_BYTES = 15_500
"""The size of the whole comment. Reviewers do not read a longer one."""

_MAX_ITEM_BYTES = _MAX_COMMENT_BYTES - 1000
"""The size of all items. The remainder is for headings and markup, which the budget ignores."""

_MAX_VISIBLE_BYTES = 3_400
"""The size of the part before the first collapsed section."""

# The collapsed findings and the slices stop at these totals, to leave room for later sections.
_MAX_BYTES_AFTER_FINDINGS = _MAX_COMMENT_BYTES * 2 // 3
_MAX_BYTES_AFTER_SLICES = _MAX_COMMENT_BYTES * 5 // 6

_MAX_LINES_PER_FINDING = 8

_MAX_ITEMS_FORMATTED = 200
"""The number of findings, and of classes, that are formatted before the budget is applied."""

_VERDICT_ICONS = {"pass": "✅", "fail": "❌", "inconclusive": "❔"}


class _Section(NamedTuple):
    text: str
    item_count: int
    """The number of items that fit. A section without any is omitted."""


class _SizeBudget:
    """Builds the sections of one comment, and tracks the bytes that their items use."""

    def __init__(self) -> None:
        self._used_bytes = 0

    def build_section(
        self,
        items: Iterable[str],
        header: Sequence[str] = (),
        collapsed_title: str = "",
        max_total_bytes: int = _MAX_ITEM_BYTES,
    ) -> _Section:
        """Return a section with as many leading items as fit in the budget.

        Args:
            items: The lines or list items, the most important first.
            header: The lines before the items. They do not count towards the budget.
            collapsed_title: If not empty, the section is collapsed under this title.
            max_total_bytes: The limit on the items of this section and all earlier ones together.
        """
        included_items = []
        for item in items:
            item_bytes = len(item.encode()) + len("\n")
            if self._used_bytes + item_bytes > max_total_bytes:
                break
            self._used_bytes += item_bytes
            included_items.append(item)
        text = "\n".join([*header, *included_items])
        if collapsed_title:
            text = f"<details><summary>{collapsed_title}</summary>\n\n{text}\n\n</details>"
        return _Section(text, len(included_items))


def render_markdown(report: Report) -> str:
    """Return `report` as a comment, with a note on anything that was omitted for its size."""
    data = report.data
    changed_labels = [
        label
        for label in data.statuses.by_class
        if data.compute_delta("recall", None, label).change
    ]
    class_header = _format_class_header(data)
    class_rows = [_format_class_row(data, label) for label in changed_labels[:_MAX_ITEMS_FORMATTED]]
    finding_items = [
        _format_finding(data, finding) for finding in data.findings[:_MAX_ITEMS_FORMATTED]
    ]

    # The sections are built in order of importance, which differs from their order on the page.
    budget = _SizeBudget()
    icon = "⚠️" if data.borderline_drop else _VERDICT_ICONS[report.verdict]
    title = budget.build_section([f"### {icon} {render_message(data.policy, format_title(data))}"])
    subtitle = budget.build_section(
        f"**{line[0].upper()}{line[1:]}.**\n"
        for line in map(partial(render_message, data.policy), format_subtitle(data))
    )
    overall_metrics = budget.build_section(_format_overall_table(data))
    totals = budget.build_section(
        map(
            partial(render_message, data.policy),
            [format_totals(data), *(t"- {line}" for line in format_notes(data))],
        )
    )
    top_findings = _build_top_findings_section(budget, data, finding_items)
    top_classes = budget.build_section(
        class_rows[:MAX_EXAMPLES_SHOWN], class_header, max_total_bytes=_MAX_VISIBLE_BYTES
    )
    inputs = budget.build_section(
        (
            render_message(data.policy, t"- {TrustedText(heading)}: {text}")
            for heading, text in format_provenance(data).items()
        ),
        collapsed_title="What was read",
    )
    skipped_checks = budget.build_section(
        (render_message(data.policy, t"- {line}") for line in format_skipped_checks(data)),
        collapsed_title="Skipped checks",
    )
    other_findings = budget.build_section(
        finding_items[top_findings.item_count :],
        collapsed_title="More findings",
        max_total_bytes=_MAX_BYTES_AFTER_FINDINGS,
    )
    slices = _build_slices_section(budget, data)
    other_classes = budget.build_section(
        class_rows[top_classes.item_count :], class_header, "More classes that moved"
    )

    visible_sections = (title, subtitle, top_findings, overall_metrics, top_classes, totals)
    collapsed_sections = (other_findings, other_classes, slices, skipped_checks, inputs)
    paragraphs = [
        section.text.strip()
        for section in (*visible_sections, *collapsed_sections)
        if section.item_count
    ]
    shown_finding_count = top_findings.item_count + other_findings.item_count
    shown_class_count = top_classes.item_count + other_classes.item_count
    omitted_counts = {
        "findings": len(data.findings) - shown_finding_count,
        "classes that moved": len(changed_labels) - shown_class_count,
        "slices": len(data.statuses.by_slice) - slices.item_count,
    }
    omitted = ", ".join(f"{count:,} more {noun}" for noun, count in omitted_counts.items() if count)
    if omitted:
        paragraphs.append(f"Left out to fit a comment: {omitted}. The JSON report has them all.")
    return "\n\n".join(paragraphs) + "\n"


def render_diagnostics(diagnostics: Sequence[Diagnostic]) -> str:
    """Return the comment for a check that stopped with the errors in `diagnostics`."""
    items = (
        "- " + " ".join(quote_markdown(part) for part in diagnostic if part)
        for diagnostic in diagnostics
    )
    section = _SizeBudget().build_section(items)
    return f"### ⚠️ ERROR: the gate could not judge\n\n{section.text}\n"


def render_message(policy: Policy, message: Message | None) -> str:
    """Return `message` with the user's text as inline code. None gives ""."""
    return render_template(policy, message, quote_markdown) if message else ""


def quote_markdown(text: str) -> str:
    """Return `text` as inline code, in which GitHub creates no links, mentions or emoji."""
    text = truncate_and_escape(text)
    if re.fullmatch(r"[\w./-]+([ :,][\w./-]+)*", text):
        return f"`{text}`"
    return "<code>" + re.sub(r"[^\w ]|_", lambda match: f"&#{ord(match[0])};", text) + "</code>"


def format_table(header: Sequence[str], *rows: Sequence[str]) -> list[str]:
    """Return the lines of a table of `header` and `rows`. All but the first column align right."""
    alignments = ["---", *["--:"] * (len(header) - 1)]
    return [_format_row(cells) for cells in (header, alignments, *rows)]


def _format_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _format_delta_cells(delta: MetricDelta) -> list[str]:
    """Return the cells for the baseline, the candidate and the change."""
    if delta.baseline is None:
        return ["", format_number(delta.candidate), ""]
    return [
        format_number(delta.baseline),
        format_number(delta.candidate),
        format_number(delta.change, signed=True),
    ]


def _format_overall_table(data: ReportData) -> list[str]:
    has_several_runs = data.overall_context.seed_variance is not None
    header = ["overall", "baseline", "candidate", "change"]
    if has_several_runs:
        header.append("range")
    rows = []
    for name, delta in data.overall_deltas.items():
        row: list[str] = [format_metric_name(name), *_format_delta_cells(delta)]
        if has_several_runs:
            row.append(render_message(data.policy, format_run_ranges(data, name)))
        rows.append(row)
    for name in data.overall_deltas:
        full_value = data.compute_full_test_set_value(name)
        if full_value is not None:
            row_name = f"{format_metric_name(name)}, with the new examples"
            rows.append([row_name, "", format_number(full_value), ""])
    return format_table(header, *rows)


def _has_flip_columns(data: ReportData) -> bool:
    """Return whether the class table shows flips, which needs one labelled pair of runs."""
    return data.is_paired and not (data.overall_context.seed_variance or data.policy.is_unlabelled)


def _format_class_header(data: ReportData) -> list[str]:
    metric_name = format_metric_name(data.class_metric)
    header = ["class", f"{metric_name} before", f"{metric_name} after", "change"]
    if _has_flip_columns(data):
        header += ["broke", "fixed"]
    return format_table(header)


def _format_class_row(data: ReportData, label: str) -> str:
    recall = data.compute_delta("recall", None, label)
    cells = [render_message(data.policy, t"{label}"), *_format_delta_cells(recall)]
    if _has_flip_columns(data):
        flips = data.class_flips[label]
        cells += [format_number(flips.negative_flips), format_number(flips.positive_flips)]
    return _format_row(cells)


def _format_finding(data: ReportData, finding: Finding) -> str:
    """Return `finding` as a list item, with its checks and examples in a nested list."""
    heading = t"- **{format_subject(finding.slice, finding.target)}**"
    if details := format_finding_details(data, finding):
        heading += t": {details}"
    lines = [heading]

    finding_lines = list(iter_finding_lines(data, finding))
    for status, text, location in finding_lines[:_MAX_LINES_PER_FINDING]:
        prefix = t"**{TrustedText(status)}** " if status else t""
        suffix = t" ({location})" if location else t""
        lines.append(t"  - {prefix}{text}{suffix}")
    if len(finding_lines) > _MAX_LINES_PER_FINDING:
        lines.append(t"  - and {len(finding_lines) - _MAX_LINES_PER_FINDING:,} more, left out")

    lines += [t"  - {line}" for line in format_recommendation(data, finding)]
    if example_ids := format_example_ids(data, finding):
        lines.append(t"  - {example_ids}")
    lines += [t"    - {line}" for line in format_shown_cells(data, finding)]
    return "\n".join(map(partial(render_message, data.policy), lines))


def _build_top_findings_section(
    budget: _SizeBudget, data: ReportData, finding_items: Sequence[str]
) -> _Section:
    """Return the visible findings: the first major ones, or else the first warnings."""
    max_count = MAX_EXAMPLES_SHOWN
    if data.major_findings:
        max_count = min(len(data.major_findings), max_count)
    section = budget.build_section(finding_items[:max_count], max_total_bytes=_MAX_VISIBLE_BYTES)
    if section.item_count or not finding_items:
        return section
    # Long names have used up the visible part, so give only the first finding's subject and status.
    finding = data.findings[0]
    subject = format_subject(finding.slice, finding.target)
    return budget.build_section(
        [render_message(data.policy, t"- **{subject}**: {TrustedText(finding.status)}")]
    )


def _build_slices_section(budget: _SizeBudget, data: ReportData) -> _Section:
    def format_slice_row(data_slice: Slice, status: str) -> str:
        delta_cells = _format_delta_cells(data.compute_delta(data.main_metric, data_slice))
        return _format_row(
            [render_message(data.policy, format_slice(data_slice)), *delta_cells, status]
        )

    metric_name = format_metric_name(data.main_metric)
    header = ["slice", f"{metric_name} before", f"{metric_name} after", "change", "status"]
    return budget.build_section(
        starmap(format_slice_row, data.statuses.by_slice.items()),
        format_table(header),
        collapsed_title="Slices",
        max_total_bytes=_MAX_BYTES_AFTER_SLICES,
    )
