"""Escaping: text from every user-controlled field stays text in every format."""

import json
import re
from datetime import date
from fractions import Fraction
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import gate
from gate.policy.loader import load_policy
from gate.render import render
from gate.report.formats import snapshot_summary
from gate.report.formats.github_annotations import render_annotations
from gate.report.messages.numbers import format_decimal
from gate.report.messages.template import TrustedText, join_messages, list_names, render_template
from tests.helpers import format_csv, make_policy
from tests.report.test_formats import WORKFLOW_COMMAND_PATTERN, ParsedHtml

MARKUP = "<img> @a *b*|` ##[\x1b"
FIELD_PATTERN = r"FIELD([a-z]+)"

COMMON_FIELDS = {
    *("label", "otherlabel", "id", "idcolumn", "predictioncolumn", "slicecolumn", "slicevalue"),
    *("showncolumn", "showncell", "unusedcolumn", "policy", "baseline", "candidate"),
    *("owner", "reason", "unusedowner", "searchcolumn"),
}
FIELDS_BY_SCENARIO = {
    "labelled": COMMON_FIELDS | {"truthcolumn"},
    "unlabelled": COMMON_FIELDS,
    "several runs": COMMON_FIELDS | {"truthcolumn", "run"},
}


def make_text(field):
    """Return markup and terminal commands, with a marker that identifies `field`."""
    return f"FIELD{field} {MARKUP}"


LABEL = make_text("label")
OTHER_LABEL = make_text("otherlabel")
TRUTH = [LABEL] * 40 + [OTHER_LABEL] * 40
COLUMN_OPTIONS = {
    "id_column": make_text("idcolumn"),
    "prediction_column": make_text("predictioncolumn"),
}


def format_table(predictions, *, has_truth=True):
    """Return a CSV table of `predictions`, with markup in each column's name and in its cells."""
    truth_column = {make_text("truthcolumn"): TRUTH} if has_truth else {}
    return format_csv(
        {
            make_text("idcolumn"): [f"{make_text('id')} {index}" for index in range(80)],
            **truth_column,
            make_text("predictioncolumn"): predictions,
            make_text("slicecolumn"): [make_text("slicevalue")] * 80,
            make_text("showncolumn"): [make_text("showncell")] * 80,
            make_text("unusedcolumn"): ["x"] * 80,
        }
    )


@pytest.fixture(params=FIELDS_BY_SCENARIO)
def scenario(request):
    return request.param


@pytest.fixture
def report(scenario, write_file):
    """A report on a candidate that loses a class, with markup in every user-controlled field."""
    has_truth = scenario != "unlabelled"
    metric = "recall" if has_truth else "agreement"
    waiver = {"metric": metric, "worst": 0, "reason": make_text("reason"), "expires": "2999-01-01"}
    policy = make_policy(
        [LABEL, OTHER_LABEL],
        each_class={metric: {"min": 0.5}},
        slices={
            "columns": [make_text("slicecolumn")],
            "search": {"columns": [make_text("searchcolumn")]},
        },
        waivers=[
            waiver | {"class": LABEL, "owner": make_text("owner")},
            waiver | {"class": OTHER_LABEL, "owner": make_text("unusedowner")},
        ],
    )
    options = COLUMN_OPTIONS | {"show": [make_text("showncolumn")]}
    if has_truth:
        options["truth_column"] = make_text("truthcolumn")
    else:
        policy["test_set"] = "unlabelled"

    def write_table(field, predictions):
        return write_file(f"{make_text(field)}.csv", format_table(predictions, has_truth=has_truth))

    baseline = write_table("baseline", TRUTH)
    candidate = write_table("candidate", [OTHER_LABEL] * 80)
    if scenario == "several runs":
        # One run keeps the class, so the report names the others as degenerate.
        candidate = gate.Runs(
            [candidate, write_table("run", [OTHER_LABEL] * 80), write_table("run 2", TRUTH)]
        )
    policy_path = write_file(f"{make_text('policy')}.yaml", json.dumps(policy))
    return gate.check(policy_path, baseline, candidate, **options)


def find_fields(text):
    return set(re.findall(FIELD_PATTERN, text))


def assert_no_commands(output):
    assert "\x1b" not in output
    assert not re.search(WORKFLOW_COMMAND_PATTERN, output)


def parse_markdown(output):
    """Assert that the Markdown `output` has user text only in code spans, and return its text."""
    assert_no_commands(output)
    comment = ParsedHtml(MarkdownIt("commonmark").enable("table").render(output))
    assert not find_fields(comment.text_outside_code)
    assert "@a" not in comment.text_outside_code
    assert not {"img", "em"} & comment.tag_names
    return comment.text


def parse_html(output):
    """Assert that the HTML `output` has no markup from user text, and return its text."""
    assert_no_commands(output)
    page = ParsedHtml(output)
    assert "img" not in page.tag_names
    assert "Template(" not in page.text
    return page.text


def test_markdown_shows_every_field_as_code(report, scenario):
    assert find_fields(parse_markdown(render(report, "markdown"))) == FIELDS_BY_SCENARIO[scenario]


def test_html_shows_every_field_as_text(report, scenario):
    assert find_fields(parse_html(render(report, "html"))) == FIELDS_BY_SCENARIO[scenario]


def test_junit_is_well_formed_and_shows_every_field(report, scenario):
    output = render(report, "junit")

    assert_no_commands(output)
    assert not list(ElementTree.fromstring(output).iter("img"))
    assert find_fields(output) == FIELDS_BY_SCENARIO[scenario]


def test_text_has_no_terminal_or_workflow_commands(report):
    output = render(report, "text")

    assert_no_commands(output)
    assert {"label", "slicecolumn", "policy", "candidate"} <= find_fields(output)


def test_annotation_is_one_command_with_escaped_message(report):
    messages = [line.split("::", 2)[2] for line in render_annotations(report, lambda _: "a.yaml")]

    assert {"label", "slicecolumn", "owner", "reason"} <= find_fields("".join(messages))
    for message in messages:
        assert "\n" not in message
        assert_no_commands(message)


def test_score_summary_escapes_every_field(write_file):
    policy = make_policy([LABEL, OTHER_LABEL], slices={"columns": [make_text("slicecolumn")]})
    path = write_file(f"{make_text('candidate')}.csv", format_table(TRUTH))
    snapshot = gate.score(
        path, policy=policy, truth_column=make_text("truthcolumn"), **COLUMN_OPTIONS
    )
    expected_fields = {"label", "candidate", "idcolumn", "slicecolumn", "unusedcolumn"}

    text = snapshot_summary.render_text(snapshot)

    assert_no_commands(text)
    assert expected_fields <= find_fields(text)
    assert expected_fields <= find_fields(
        parse_markdown(snapshot_summary.render_markdown(snapshot))
    )
    assert expected_fields <= find_fields(parse_html(snapshot_summary.render_html(snapshot)))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (t"class {'a'}", "class [a]"),
        (t"class {''}", "class (empty)"),
        (t"{'12'} and {12}", "[12] and 12"),
        (
            t"{1200:,} {0.25:.0%} {Fraction(1, 2):.1f} {date(2030, 1, 2)}",
            "1,200 25% 0.5 2030-01-02",
        ),
        (t"outer {t'inner {"a"}'}", "outer inner [a]"),
        (t"{['a']}", "[['a']]"),
        (t"{format_decimal(0.5)}", "0.500"),
        (t"{TrustedText('recall') + 'a'}", "[recalla]"),
        (join_messages(t", ", ["a", t"b", TrustedText("c")]), "[a], b, c"),
        (list_names(["a", "b", "c"], max_items=1), "[a] and 2 more"),
    ],
)
def test_render_template_escapes_values_unless_numbers_or_trusted(message, expected):
    policy = load_policy(make_policy())

    assert render_template(policy, message, lambda text: f"[{text}]") == expected
