"""A failed `gate check` leaves no earlier report at its output paths, and removes nothing else."""

from pathlib import Path

import pytest

from gate.cli import github_action
from gate.render import FORMATS
from tests.helpers import BASELINE_MATRIX, CANDIDATE_MATRIX, format_csv, make_policy

REPORT_PATHS = [f"report{report_format.suffix}" for report_format in FORMATS.values()]
OUTPUT_FLAGS = " ".join(f"-o {path}" for path in REPORT_PATHS)
PASSING_INPUTS = "-b old.json -c old.json"


@pytest.fixture(autouse=True)
def write_inputs(write_file):
    write_file("gate.yaml", make_policy("ABC"))
    write_file("old.json", BASELINE_MATRIX)
    write_file("new.json", CANDIDATE_MATRIX)
    write_file(
        "proven.yaml",
        make_policy("ABC", evidence="proven", each_class={"recall": {"max_drop": 0.05}}),
    )


def list_existing_reports():
    return [path for path in REPORT_PATHS if Path(path).exists()]


@pytest.mark.parametrize(
    ("inputs", "expected_exit_code"),
    [(PASSING_INPUTS, 0), ("-b old.json -c new.json", 1), (f"{PASSING_INPUTS} -p proven.yaml", 3)],
)
def test_error_removes_reports_of_every_format_and_verdict(run_gate, inputs, expected_exit_code):
    assert run_gate(f"check {inputs} {OUTPUT_FLAGS}").exit_code == expected_exit_code
    assert list_existing_reports() == REPORT_PATHS

    assert run_gate(f"check -b old.json -c absent {OUTPUT_FLAGS}").exit_code == 2
    assert list_existing_reports() == []


@pytest.mark.parametrize(
    "invalid_flags",
    ["-c", "--format pdf", "--allow-loosening=true", "-p a -p b", "stray", "--format pdf --help"],
)
def test_usage_error_removes_reports_named_after_it(run_gate, invalid_flags):
    run_gate(f"check {PASSING_INPUTS} {OUTPUT_FLAGS}")

    result = run_gate(f"check {invalid_flags} {OUTPUT_FLAGS}")

    assert (result.exit_code, result.stdout) == (2, "")
    assert list_existing_reports() == []


def test_help_keeps_reports(run_gate):
    run_gate(f"check {PASSING_INPUTS} {OUTPUT_FLAGS}")

    assert run_gate(f"check {OUTPUT_FLAGS} --help").exit_code == 0
    assert list_existing_reports() == REPORT_PATHS


@pytest.mark.parametrize("other_flags", ["", "--format pdf"])
def test_error_keeps_report_that_a_flag_names_as_input(run_gate, other_flags):
    run_gate(f"check {PASSING_INPUTS} -o report.json")

    result = run_gate(f"check {other_flags} -b old.json -c report.json -o report.json")

    assert result.exit_code == 2
    assert Path("report.json").exists()


@pytest.mark.parametrize(
    "content",
    [[{"truth": "A", "prediction": "A", "verdict": "pass"}], {"verdict": "pass", "truth": ["A"]}],
)
def test_error_keeps_input_of_the_policy_that_contains_a_verdict(run_gate, write_file, content):
    write_file("rows.json", content)
    write_file("gate.yaml", make_policy("ABC", data={"candidate": "rows.json"}))
    original_text = Path("rows.json").read_text()

    assert run_gate("check -b old.json -o rows.json").exit_code == 2
    assert Path("rows.json").read_text() == original_text


@pytest.mark.parametrize(("flip", "is_kept"), [("broken", False), ("changed", True)])
def test_error_removes_flips_table_unless_it_may_hold_labels(run_gate, write_file, flip, is_kept):
    table = {
        "id": ["1"],
        "flip": [flip],
        "truth": ["changed"],
        "baseline": ["A"],
        "candidate": ["B"],
    }
    write_file("flips.csv", format_csv(table))

    assert run_gate("check -b old.json -c absent --flips flips.csv").exit_code == 2
    assert Path("flips.csv").exists() is is_kept


def test_invalid_action_input_removes_reports(run_gate, monkeypatch):
    run_gate(f"check {PASSING_INPUTS} {OUTPUT_FLAGS}")
    environment = {"GATE_REPORTS": "\n".join(REPORT_PATHS), "GATE_ALLOW_LOOSENING": "maybe"}
    monkeypatch.setattr(github_action.os, "environ", environment)
    monkeypatch.setattr(github_action, "publish_result", lambda *_: None)

    assert github_action.main() == 2
    assert list_existing_reports() == []
