"""Render findings as GitHub Actions workflow commands, which annotate the lines of the policy."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice

from gate.report.messages.checks import format_check_message
from gate.report.messages.template import (
    render_template,
)
from gate.report.model import Report
from gate.rules.results import CheckResult
from gate.text import MAX_EXAMPLES_SHOWN, format_list, truncate_and_escape

_MAX_ANNOTATIONS_PER_COMMAND = 10
"""GitHub discards any further errors, warnings or notices of one step."""

_COMMANDS_BY_STATUS = {
    "fail": "error",
    "inconclusive": "error",
    "warn": "warning",
    "waived": "notice",
}


def render_annotations(report: Report, to_repository_path: Callable[[str], str]) -> Iterator[str]:
    """Yield an annotation for each policy line and severity in `report`, the most severe first.

    `to_repository_path` converts the path of the policy to the path that GitHub knows it by. A
    check without a line is attached to the first line.
    """
    data = report.data
    checks_by_command: defaultdict[str, dict[int, list[CheckResult]]] = defaultdict(dict)
    for finding in data.findings:
        for check in finding.checks:
            line_number = check.location.line if check.location else None
            checks_by_line = checks_by_command[_COMMANDS_BY_STATUS[check.status]]
            checks_by_line.setdefault(line_number or 1, []).append(check)

    for command, checks_by_line in checks_by_command.items():
        for line_number, checks in islice(checks_by_line.items(), _MAX_ANNOTATIONS_PER_COMMAND):
            messages = [
                render_template(data.policy, format_check_message(data, check), truncate_and_escape)
                for check in checks[:MAX_EXAMPLES_SHOWN]
            ]
            omitted_suffix = format_list([], total_count=len(checks) - len(messages))
            yield format_workflow_command(
                command,
                "\n".join(messages) + omitted_suffix,
                file=to_repository_path(data.policy.name),
                line=str(line_number),
            )


def format_workflow_command(command: str, message: str, **properties: str) -> str:
    """Return the line "::`command` `properties`::`message`", escaped and with the tool's title."""
    properties["title"] = "capability-gate"
    escaped_properties = ",".join(
        f"{key}={_escape_text(value, ':,')}" for key, value in properties.items()
    )
    return f"::{command} {escaped_properties}::{_escape_text(message)}"


def _escape_text(text: str, extra_characters: str = "") -> str:
    """Percent-encode the percent signs and line breaks in `text`, and any `extra_characters`."""
    reserved = "%\r\n" + extra_characters
    return "".join(
        f"%{ord(character):02X}" if character in reserved else character for character in text
    )
