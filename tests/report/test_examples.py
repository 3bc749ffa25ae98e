"""The misclassified examples that a report shows, and the values that it omits for privacy."""

import csv
import json
from pathlib import Path

import pytest

import gate
from gate.render import render
from tests.helpers import filter_checks, format_csv, make_policy, make_prediction_tables
from tests.report.row_specs import make_correct_rows


@pytest.mark.parametrize("report_format", ["text", "markdown", "junit", "html"])
def test_failed_confusion_limit_lists_ids_of_that_confusion(report_format):
    limit = {"truth": "u", "prediction": "s", "count": {"max": 0}}
    tables = make_prediction_tables(
        ("u", "u", "r", 6), ("u", "u", "s", 2), *make_correct_rows("urs", 30)
    )

    report = gate.check(make_policy("urs", confusions=[limit]), *tables)

    assert "new ids: e6, e7" in render(report, report_format).replace("`", "")


def test_failed_slice_lists_ids_of_its_negative_flips():
    policy = make_policy(slices={"columns": ["s"], "overall": {"accuracy": {"max_drop": 0.02}}})
    tables = make_prediction_tables(
        ("a", "a", "b", 2, "app"), *make_correct_rows("ab", 100, "web"), s=4
    )

    report = gate.check(policy, *tables)

    for report_format in ("text", "html"):
        assert "broken ids: e0, e1" in render(report, report_format)


def test_precision_failure_links_to_false_positive_examples():
    limits = {"precision": {"max_drop": 0.05}, "f1": {"max_drop": 0.01}}
    tables = make_prediction_tables(
        *make_correct_rows("abc", 100), ("b", "b", "c", 1), ("a", "a", "b", 30)
    )

    html = render(gate.check(make_policy("abc", classes={"b": limits}), *tables), "html")

    findings = html.partition('id="findings"')[2]
    first_link_target = findings.partition('<a href="#')[2].partition('"')[0]
    linked_element = html.partition(f'id="{first_link_target}"')[2]
    assert linked_element.startswith('><th colspan="3">a went to b')


def test_span_errors_are_categorized_and_quote_entity_text():
    true_spans = [(0, 12, "P"), (17, 24, "P"), (28, 34, "L")]
    predicted_spans = [(0, 3, "P"), (17, 24, "L"), (35, 40, "L")]
    shared_columns = {
        "id": [1],
        "text": ["Ada Lovelace met Babbage in London today"],
        "truth": [json.dumps(true_spans)],
    }
    baseline = shared_columns | {"prediction": [json.dumps(true_spans)]}
    candidate = shared_columns | {"prediction": [json.dumps(predicted_spans)]}

    report = gate.check(make_policy("PL", task="spans"), baseline, candidate, show=["text"])

    document = report.to_dict()
    error_types = "missed", "wrong type", "wrong boundary", "spurious"
    assert document["new_errors"] == dict.fromkeys(error_types, 1)
    assert {example["error"]: example["entity"] for example in document["examples"]} == {
        "wrong boundary": 'P "Ada Lovelace", given as P "Ada"',
        "wrong type": 'P "Babbage", given as L "Babbage"',
        "missed": 'L "London"',
        "spurious": 'L "today"',
    }
    html = render(report, "html")
    examples_section = html.partition('id="examples"')[2].partition("</section>")[0]
    assert "start" not in examples_section


def test_conll_span_error_quotes_tokens_and_gives_line_number(run_gate, write_file):
    write_file("gate.yaml", make_policy("P", task="spans"))
    baseline_path, candidate_path = [
        write_file(f"{last_tag}.conll", f"Hi O O\n\nAda B-P B-P\nLovelace I-P {last_tag}\n")
        for last_tag in ("I-P", "O")
    ]

    stdout = run_gate(f"check --show text -b {baseline_path} -c {candidate_path}").stdout

    assert 'line 3, wrong boundary: P "Ada Lovelace", given as P "Ada"' in stdout


def test_span_missed_by_baseline_and_mistyped_by_candidate_is_new_error():
    shared_columns = {"source": ["web"], "text": ["in Oslo"], "truth": ["O B-L"]}
    baseline = shared_columns | {"prediction": ["O O"]}
    candidate = shared_columns | {"prediction": ["O B-P"]}
    policy = make_policy("LP", task="spans")

    report = gate.check(policy, baseline, candidate, show=["source", "text"]).to_dict()

    assert report["new_errors"] == {"wrong type": 1}
    assert [example["entity"] for example in report["examples"]] == ['L "Oslo", given as P "Oslo"']


def test_slice_search_omits_rare_value_of_high_cardinality_column():
    """Such a value could identify a person."""
    correct_rows = [
        (label, label, label, 25, f"patient{index}") for index, label in enumerate("ab" * 15)
    ]
    tables = make_prediction_tables(*correct_rows, ("a", "a", "b", 25, "Jo"), who=4)

    report = gate.check(make_policy(), *tables)

    assert "who has one particular value" in filter_checks(report, limit="search")[0]["message"]
    for report_format in ("text", "json", "markdown", "junit"):
        assert "Jo" not in render(report, report_format)


def test_flips_file_omits_columns_excluded_from_slice_search(run_gate, write_file):
    baseline, candidate = make_prediction_tables(
        *make_correct_rows("ab", 100, "web"), ("a", "a", "b", 2, "x"), who=4
    )
    write_file("0.csv", format_csv(baseline))
    write_file("1.csv", format_csv(candidate))
    write_file("gate.yaml", make_policy(slices={"search": {"without": ["who"]}}))

    run_gate("check --flips f.csv -b 0.csv -c 1.csv")

    header = next(csv.reader(Path("f.csv").read_text().splitlines()))
    assert "who" not in header
