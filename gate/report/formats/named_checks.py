"""Present each check as a test case with a name and details, for JUnit XML and pytest."""

from collections import Counter
from collections.abc import Iterator

from gate.metrics.counts import Slice
from gate.metrics.definitions import Target
from gate.report.data import ReportData
from gate.report.finding import Finding
from gate.report.messages.checks import format_check_message
from gate.report.messages.error_counts import format_finding_details
from gate.report.messages.findings import (
    format_example_ids,
    format_recommendation,
    format_shown_cells,
)
from gate.report.messages.subjects import format_location, format_subject
from gate.report.messages.template import Message, render_plain_text
from gate.report.messages.values import format_rule_name
from gate.rules.results import CheckResult


def iter_named_checks(data: ReportData) -> Iterator[tuple[str, CheckResult]]:
    """Yield each check of `data` with a unique name.

    The names identify test cases in CI, so they must stay the same between runs and releases.
    """
    name_counts: Counter[str] = Counter()
    subjects: dict[tuple[Slice | None, Target], str] = {}
    for check in data.checks:
        key = check.slice, check.target
        if key not in subjects:
            subjects[key] = render_plain_text(data.policy, format_subject(*key))
        name = f"{subjects[key]}: {format_rule_name(check)}"
        name_counts[name] += 1
        occurrence = name_counts[name]
        yield (name if occurrence == 1 else f"{name} #{occurrence}"), check


def render_check_details(data: ReportData, check: CheckResult) -> str:
    """Return `check` with its counts, examples and location, for display without the report."""
    lines: list[Message | None] = [format_check_message(data, check)]
    if check.target.label is not None:
        finding = Finding(check.slice, check.target, [check])
        lines.append(format_finding_details(data, finding))
        lines += format_recommendation(data, finding)
        lines.append(format_example_ids(data, finding))
        lines += [t"| {line}" for line in format_shown_cells(data, finding)]
    if location := format_location(check):
        lines.append(t"set at {location}")
    return "\n".join(render_plain_text(data.policy, line) for line in lines if line)
