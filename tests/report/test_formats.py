"""Report formats: escaping, consistency between formats, size limits and JUnit compatibility."""

import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from junitparser import JUnitXml
from markdown_it import MarkdownIt

import gate
from gate.render import FORMATS, render
from gate.report.formats import github_annotations
from gate.text import escape_control_characters
from tests.helpers import (
    BASELINE_MATRIX,
    CANDIDATE_MATRIX,
    INJECTION_STRINGS,
    WAIVER_METADATA,
    make_policy,
    make_prediction_tables,
    select_rows,
)

WORKFLOW_COMMAND_PATTERN = r"(?m)^\s*::|##\["
"""Matches the start of a command that a CI runner would execute if it appeared in a log."""


class ParsedHtml(HTMLParser):
    """The tag names, attribute names and text of an HTML document."""

    def __init__(self, html):
        super().__init__()
        self.tag_names = set()
        self.attribute_names = set()
        self.text = ""
        self.text_outside_code = ""
        self._is_in_code = False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tag_names.add(tag)
        self.attribute_names.update(name for name, _ in attributes)
        self._is_in_code = tag == "code"

    def handle_endtag(self, tag):
        self._is_in_code = False

    def handle_data(self, data):
        self.text += data
        if not self._is_in_code:
            self.text_outside_code += data


def make_report_containing(text):
    """Return a report with `text` as a label, an id, a slice value, a waiver reason and owner."""
    baseline, candidate = make_prediction_tables(
        (text, text, "ok", 6, text), ("ok", "ok", "ok", 3, "x"), site=4
    )
    baseline["id"][0] = candidate["id"][0] = text
    waiver = WAIVER_METADATA | {"metric": "recall", "worst": 0, "reason": text, "owner": text}
    policy = make_policy(
        [text, "ok"],
        each_class={"recall": {"min": 0.5}},
        waivers=[waiver],
        slices={"columns": ["site"]},
    )
    return gate.check(policy, baseline, candidate, show=["site"])


@pytest.fixture(scope="module")
def large_report():
    """A report on 1,000 classes with long labels. The classes with an odd index are lost."""
    labels = [f"{'ü' * 60}_{index}" for index in range(1000)]
    row_specs = [(label, label, labels[index // 2 * 2], 6) for index, label in enumerate(labels)]
    policy = make_policy(labels, each_class={"f1": {"min": 0.9}})
    return gate.check(policy, *make_prediction_tables(*row_specs))


@pytest.fixture(scope="module")
def all_statuses_report():
    """A report with at least one check of every status."""
    policy = make_policy(
        "ABCD",
        evidence="proven",
        waivers=[WAIVER_METADATA | {"class": "C", "metric": "capability"}],
        each_class={"recall": {"min": 0.75}, "f1": {"min": 0.9, "severity": "warn"}},
        overall={"macro_f1": {"max_drop": 0}},
        classes={"D": {"support": {"min": 0}}},
    )
    # The padding adds class D, which has no examples.
    baseline = np.pad(BASELINE_MATRIX, (0, 1))
    candidate = np.pad(CANDIDATE_MATRIX, (0, 1))
    report = gate.check(policy, baseline, candidate)
    assert all(report.to_dict()["counts"].values())
    return report


@pytest.mark.parametrize("text", INJECTION_STRINGS)
def test_every_format_escapes_markup_and_commands_in_input(text):
    report = make_report_containing(text)
    displayed_text = escape_control_characters(text)

    outputs = {report_format: render(report, report_format) for report_format in FORMATS}

    for report_format, output in outputs.items():
        assert "\x1b" not in output
        assert not re.search(WORKFLOW_COMMAND_PATTERN, output), report_format
    assert displayed_text in outputs["text"]
    assert json.loads(outputs["json"])["lost"] == [text]
    suites = JUnitXml.fromstring(outputs["junit"].encode())
    assert any(displayed_text in case.name for suite in suites for case in suite)

    page = ParsedHtml(outputs["html"])
    assert displayed_text in page.text
    assert not {"img", "link"} & page.tag_names
    assert "src" not in page.attribute_names
    assert outputs["html"].count("<script") == 1
    for href in re.findall(r'href="(.*?)"', outputs["html"]):
        assert re.fullmatch(r"#[\w-]+", href)

    comment = ParsedHtml(MarkdownIt("commonmark").enable("table").render(outputs["markdown"]))
    assert displayed_text in comment.text
    # GitHub creates no mentions or links inside a code span, so the text must appear only there.
    assert displayed_text not in comment.text_outside_code
    assert "script" not in comment.tag_names
    for table in re.findall(r"(?m)(?:^\|.*\n)+", outputs["markdown"]):
        delimiter_counts = {line.count("|") for line in table.splitlines()}
        assert len(delimiter_counts) == 1

    for command in github_annotations.render_annotations(report, lambda path: "a,b:c%\n.yaml"):
        assert re.fullmatch(
            r"::\w+ file=a%2Cb%3Ac%25%0A.yaml,line=1,title=capability-gate::.+", command
        )


def test_every_format_has_same_check_message(all_statuses_report):
    expected = "macro F1 fell 0.544 -> 0.457, no drop allowed"
    for report_format in FORMATS:
        assert expected in render(all_statuses_report, report_format).replace("&gt;", ">")


def test_every_format_reports_undefined_precision_without_baseline():
    policy = make_policy("ABC", each_class={"precision": {"min": 0.1}})

    report = gate.check(policy, None, CANDIDATE_MATRIX, no_baseline=True)

    for report_format in FORMATS:
        assert "precision is undefined" in render(report, report_format)


@pytest.mark.parametrize("report_format", ["text", "markdown", "html"])
def test_report_on_grown_test_set_gives_results_on_original_and_all_rows(report_format):
    baseline, candidate = make_prediction_tables(
        ("a", "a", "a", 10), ("b", "b", "b", 70), ("b", "a", "b", 5), ("b", "a", "a", 115)
    )
    policy = make_policy(test_set="may_grow", each_class={"recall": {"min": 0.5}})

    report = gate.check(policy, select_rows(baseline, range(100)), candidate)

    text = render(report, report_format)
    assert "75 of 90 on the old examples, and 75 of 190 on all" in text
    assert "0.425" in text  # the candidate's accuracy on all rows, 85 / 200


def test_report_on_thousand_classes_stays_within_size_limits(large_report):
    lines = render(large_report, "text").splitlines()
    assert len(lines) <= 45
    assert max(len(line) for line in lines) <= 100

    assert len(render(large_report, "html").encode()) < 5_000_000

    comment = render(large_report, "markdown")
    assert len(comment.encode()) < 16_000
    assert len(comment.partition("<details>")[0].encode()) < 4000
    assert comment.count("<details>") == comment.count("</details>")
    assert re.search(r"Left out to fit a comment: \d+ more findings", comment)
    assert "lost" in comment.splitlines()[0]


def test_annotations_are_limited_to_ten_per_level(write_file):
    labels = [f"c{index}" for index in range(15)]
    class_limits = "".join(f"  {label}: {{recall: {{min: 1}}}}\n" for label in labels)
    policy_path = write_file("gate.yaml", f"version: 1\nlabels: {labels}\nclasses:\n{class_limits}")
    candidate = {"labels": labels, "matrix": np.ones((15, 15))}
    report = gate.check(policy_path, None, candidate, no_baseline=True)

    commands = list(github_annotations.render_annotations(report, str))

    # The limit of the first class is on line 4 of the policy.
    line_numbers = [re.search(r"line=(\d+)", command)[1] for command in commands]
    assert line_numbers == [str(number) for number in range(4, 14)]


def test_junit_counts_match_json_report_and_case_names_are_stable(all_statuses_report):
    counts = all_statuses_report.to_dict()["counts"]
    expected = (
        sum(counts.values()),
        counts["fail"] + counts["inconclusive"],
        counts["skipped"] + counts["waived"],
    )

    (suite,) = JUnitXml.fromstring(render(all_statuses_report, "junit").encode())

    assert (suite.tests, suite.failures, suite.skipped) == expected
    suite.update_statistics()  # recomputes the attributes from the test cases
    assert (suite.tests, suite.failures, suite.skipped) == expected

    case_names = [case.name for case in suite]
    assert len(set(case_names)) == len(case_names)
    assert not re.search(r"\d\.\d", "".join(case_names))  # no name contains a metric value
    assert all(result.message in result.text for case in suite for result in case.result)


def test_junit_has_only_attributes_that_jenkins_allows(all_statuses_report):
    root = ElementTree.fromstring(render(all_statuses_report, "junit"))

    assert root.attrib.keys() == {"name", "tests", "failures", "errors", "time"}
    assert all(element.get("time") == "0" for element in (root[0], *root.iter("testcase")))
