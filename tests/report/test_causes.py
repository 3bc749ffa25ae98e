"""The top of a report: the likely cause of a regression, the headline and the order of findings."""

from pathlib import Path

import pytest

import gate
from gate.render import render
from tests.helpers import format_csv, get_single_check, make_policy, make_prediction_tables
from tests.report.row_specs import make_correct_rows

DROP_LIMITS = {
    "each_class": {metric: {"max_drop": 0.05} for metric in ("recall", "precision")},
    "overall": {"accuracy": {"max_drop": 0.02}},
}
SLICED_POLICY = make_policy(
    "abcde", **DROP_LIMITS, slices={"columns": ["channel"], "overall": DROP_LIMITS["overall"]}
)


def collapse_whitespace(text):
    """Return `text` with each run of whitespace replaced by one space, which undoes wrapping."""
    return " ".join(text.split())


@pytest.mark.parametrize(
    ("negative_flips", "expected_kind", "expected_text"),
    [
        (
            [("a", "a", "b", 300, "web"), ("b", "b", "a", 300, "web")],
            "swap",
            "classes a and b look swapped",
        ),
        (
            [("c", "c", prediction, 20, "web") for prediction in "ab"],
            "class",
            "class c lost 40 right answers, and no other class did",
        ),
        (
            [(label, label, "e", 15, "web") for label in "abcd"],
            "class",
            "class e gained 60 false positives",
        ),
        (
            [
                (label, label, prediction, 15, "web")
                for label, prediction in zip("abcd", "bcde", strict=True)
            ],
            "most classes",
            "4 of 5 classes fell",
        ),
        (
            [(label, label, "e", 15, "app") for label in "abcd"],
            "slice",
            "slice channel = app holds 100% of the loss",
        ),
    ],
)
def test_cause_is_stated_first_in_each_format(negative_flips, expected_kind, expected_text):
    correct_rows = make_correct_rows("abcde", 100, "web")
    tables = make_prediction_tables(*correct_rows, *negative_flips, channel=4)

    report = gate.check(SLICED_POLICY, *tables)

    cause = report.to_dict()["cause"]
    assert cause["kind"] == expected_kind

    first_lines = render(report, "text").splitlines()[:5]
    assert expected_text in collapse_whitespace(" ".join(first_lines))
    # Markdown and HTML may capitalize the first letter.
    assert expected_text[1:] in render(report, "markdown").replace("`", "").splitlines()[2]
    assert expected_text[1:] in render(report, "html").partition("</header>")[0]

    first_finding = report.data.findings[0]
    assert first_finding.target.label in (cause["classes"] or [None])
    assert bool(first_finding.slice) == (expected_kind == "slice")


def test_cause_is_text_length_when_long_texts_regress_in_every_class(run_gate, write_file):
    long_text = " ".join(["word"] * 30)
    row_specs = [(label, label, label, 200, f"a short text {label}") for label in "abcde"]
    row_specs += [
        (label, label, prediction, 20, long_text)
        for label, prediction in zip("abcde", "bcdea", strict=True)
    ]
    baseline, candidate = make_prediction_tables(*row_specs, text=4)
    unique_texts = [f"{text} {index}" for index, text in enumerate(baseline["text"])]
    write_file("old.csv", format_csv(baseline | {"text": unique_texts}))
    write_file("new.csv", format_csv(candidate | {"text": unique_texts}))

    run_gate("init -b baseline.csv", "old.csv")
    stdout = run_gate("check -c", "new.csv").stdout

    assert "rows where text has 31 or more words got worse" in stdout.splitlines()[1]
    assert "searched: text" in stdout


def test_cause_is_class_when_class_is_lost_in_every_slice():
    tables = make_prediction_tables(
        ("c", "c", "a", 20, "web"),
        ("c", "c", "a", 60, "app"),
        *make_correct_rows("abde", 100, "web"),
        ("a", "a", "a", 20, "app"),
        channel=4,
    )

    cause = gate.check(SLICED_POLICY, *tables).to_dict()["cause"]

    assert cause["kind"] == "class"
    assert cause["classes"] == ["c"]


def test_lost_class_and_drop_within_limits_are_not_attributed_to_most_classes():
    tables = make_prediction_tables(
        *make_correct_rows("ab", 1000), ("a", "a", "b", 12), ("c", "c", "a", 10)
    )

    report = gate.check(make_policy("abc"), *tables)

    assert report.to_dict()["cause"] is None
    assert report.data.findings[0].target.label == "c"


def test_failed_checks_of_one_class_are_merged_into_one_finding():
    limits = {"recall": {"min": 0.8, "max_drop": 0.05}, "f1": {"min": 0.8, "max_drop": 0.05}}
    policy = make_policy("abcde", classes={"c": limits})
    tables = make_prediction_tables(*make_correct_rows("abcde", 100), ("c", "c", "a", 150))

    text = render(gate.check(policy, *tables), "text")

    assert text.count("fail  ") == 1
    assert "lost; recall" in text
    assert "F1 0.571 (min 0.8)" in collapse_whitespace(text)


def test_headline_prefers_class_lost_in_slice_to_recall_drops():
    policy = make_policy(
        "abcde", each_class={"recall": {"max_drop": 0.05}}, slices={"columns": ["s"]}
    )
    tables = make_prediction_tables(
        *make_correct_rows("abcde", 1000, "web"),
        *((label, label, "e", 90, "web") for label in "abd"),
        ("c", "c", "e", 30, "app"),
        s=4,
    )

    assert gate.check(policy, *tables).summary.startswith("class c in slice s = app is lost")


def test_headline_lists_lost_class_with_most_negative_flips_first():
    tables = make_prediction_tables(
        *((label, label, "a", 1) for label in "bcd"),
        ("e", "e", "a", 300),
        *make_correct_rows("a", 1000),
    )

    report = gate.check(make_policy("abcde"), *tables)

    assert report.summary.startswith("classes e, b, c and 1 more")


def test_passing_headline_names_large_drop_that_is_not_significant():
    labels = [f"c{index}" for index in range(77)]
    policy = make_policy(labels, evidence="significant", confidence=0.975, **DROP_LIMITS)
    unchanged_rows = [
        *make_correct_rows(labels[1:], 40),
        ("c0", "c0", "c0", 28),
        ("c0", "c1", "c1", 2),
    ]

    report = gate.check(policy, *make_prediction_tables(*unchanged_rows, ("c0", "c0", "c2", 10)))

    headline = "PASS, but c0 fell 0.95 -> 0.70, on too few examples to be sure"
    assert report.passed
    assert render(report, "text").startswith(headline)
    assert headline in render(report, "markdown").replace("`", "").splitlines()[0]
    assert 'class="status unconfirmed"' in render(report, "html").partition('id="class-table"')[2]
    assert get_single_check(report, label="c0", metric="recall")["unconfirmed"]

    # With 4 negative flips, p = 1/16 is not significant even without a multiple-testing correction.
    report = gate.check(policy, *make_prediction_tables(*unchanged_rows, ("c0", "c0", "c2", 4)))
    assert render(report, "text").startswith("PASS  no class")


def test_check_error_deletes_stale_report_with_pass_but_headline(run_gate, write_file):
    write_file("r.txt", "PASS, but c0 fell")

    assert run_gate("check -o r.txt").exit_code == 2
    assert not Path("r.txt").exists()


@pytest.mark.parametrize("report_format", ["text", "markdown", "html"])
def test_missing_baseline_is_stated_in_report_header(report_format):
    policy = make_policy(overall={"accuracy": {"min": 0.5}})
    report = gate.check(policy, None, [[8, 2], [0, 9]], no_baseline=True)

    text = render(report, report_format)

    header = text.partition("</header>")[0] if report_format == "html" else text[:200]
    assert "here is no baseline" in header  # matches both "There" and "there"
