"""Render a report as JUnit XML, with one test case for each check."""

from xml.etree import ElementTree

from gate.report.data import ReportData
from gate.report.formats.named_checks import iter_named_checks, render_check_details
from gate.report.messages.checks import format_check_message
from gate.report.messages.inputs import format_provenance
from gate.report.messages.template import (
    render_plain_text,
)
from gate.report.model import Report
from gate.rules.results import CheckResult

# An inconclusive check stops the build, so it must not appear as a passing test.
_ELEMENTS_BY_STATUS = {
    "fail": "failure",
    "inconclusive": "failure",
    "skipped": "skipped",
    "waived": "skipped",
}


def render_junit(report: Report) -> str:
    """Return `report` as a test suite, whose properties are the verdict and the inputs."""
    status_counts = report.data.status_counts
    totals = {
        "tests": str(len(report.data.checks)),
        "failures": str(status_counts["fail"] + status_counts["inconclusive"]),
        "errors": "0",
        "time": "0",
    }
    root = ElementTree.Element("testsuites", name="capability-gate", attrib=totals)
    suite = ElementTree.SubElement(root, "testsuite", name="capability-gate", attrib=totals)
    # The JUnit schema does not allow this attribute on the root.
    suite.set("skipped", str(status_counts["skipped"] + status_counts["waived"]))

    properties = ElementTree.SubElement(suite, "properties")
    ElementTree.SubElement(properties, "property", name="verdict", value=report.verdict)
    for name, value in format_provenance(report.data).items():
        ElementTree.SubElement(
            properties, "property", name=name, value=render_plain_text(report.data.policy, value)
        )
    for name, check in iter_named_checks(report.data):
        suite.append(_build_test_case(name, check, report.data))

    ElementTree.indent(root)
    body = ElementTree.tostring(root, encoding="us-ascii").decode()
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _build_test_case(name: str, check: CheckResult, data: ReportData) -> ElementTree.Element:
    test_case = ElementTree.Element("testcase", classname="gate", name=name, time="0")
    if tag := _ELEMENTS_BY_STATUS.get(check.status):
        message = render_plain_text(data.policy, format_check_message(data, check))
        outcome = ElementTree.SubElement(test_case, tag, type=check.status, message=message)
        # GitLab shows the text of the element, and not its `message` attribute.
        outcome.text = render_check_details(data, check)
    elif check.status == "warn":
        output = ElementTree.SubElement(test_case, "system-out")
        output.text = f"warning: {render_check_details(data, check)}"
    return test_case
