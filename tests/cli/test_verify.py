"""The record that `gate check --record` writes, and its verification by `gate verify`."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

from tests.helpers import BASELINE_MATRIX, CANDIDATE_MATRIX, ROOT, WAIVER_METADATA, make_policy

RECORD_PATH = "v/out/r.json"
RECORD_COMMAND = (
    "check -p v/gate.yaml -b v/old.json -c v/new.json --as-of 2020-01-01"
    " --record v/out/r.json --approver ml-team --artifact v/model.bin --artifact v/weights"
)
EXPIRED_WAIVER = WAIVER_METADATA | {"class": "C", "metric": "capability", "expires": "2020-01-01"}
"""Its last valid day is the --as-of date of `RECORD_COMMAND`."""


@pytest.fixture
def record(run_gate, write_file):
    """Write the record of a check that passes only because of a waiver, and return its JSON."""
    write_file("v/gate.yaml", make_policy("ABC", waivers=[EXPIRED_WAIVER]))
    write_file("v/old.json", BASELINE_MATRIX)
    write_file("v/new.json", CANDIDATE_MATRIX)
    for name in ("model.bin", "weights/a", "weights/b/c"):
        write_file(f"v/{name}", name)
    assert run_gate(RECORD_COMMAND).exit_code == 0
    return json.loads(Path(RECORD_PATH).read_text())


def compute_sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


# Writing a record


def test_record_is_an_in_toto_statement(record):
    directory_listing = f"{compute_sha256('weights/a')}  a\n{compute_sha256('weights/b/c')}  b/c\n"

    assert list(record) == ["_type", "subject", "predicateType", "predicate"]
    assert record["_type"] == "https://in-toto.io/Statement/v1"
    assert record["subject"] == [
        {"name": "../model.bin", "digest": {"sha256": compute_sha256("model.bin")}},
        {"name": "../weights", "digest": {"dirHash": compute_sha256(directory_listing)}},
    ]


def test_check_rejects_record_path_inside_artifact(run_gate, record):
    assert run_gate(RECORD_COMMAND, "--artifact", "v").exit_code == 2


def test_check_rejects_empty_artifact(run_gate, write_file, record):
    empty_file = write_file("export/model.bin", "")
    for path in (empty_file, "export"):
        assert "the artifact is empty" in run_gate(RECORD_COMMAND, "--artifact", path).stderr


# Valid records


def test_verify_uses_recorded_date_and_passes_after_directory_is_moved(run_gate, record):
    os.rename("v", "archive")

    result = run_gate("verify archive/out/r.json")

    assert result.exit_code == 0
    assert result.stdout.split()[0] == "VERIFIED"


def test_verify_prints_waiver_backdating_and_approval_flags(run_gate, record):
    lines = run_gate("verify", RECORD_PATH).stdout.splitlines()
    assert lines[1].startswith("  verdict: class C is lost, but waived")
    assert lines[3].startswith("  written later, on ")

    approved_command = RECORD_COMMAND.replace("--as-of 2020-01-01", "--allow-loosening")
    run_gate(approved_command.replace("new.json", "old.json"))
    lines = run_gate("verify", RECORD_PATH).stdout.splitlines()
    assert lines[3:] == ["  granted: --allow-loosening"]


def test_verify_ignores_recorded_messages_and_prints_recomputed_summary(
    run_gate, write_file, record
):
    report = record["predicate"]["report"]
    report["summary"] = "accuracy is 99.0%"
    report["checks"][0]["message"] = "all is well"

    result = run_gate("verify", write_file(RECORD_PATH, record))

    assert result.exit_code == 0
    assert "verdict: class C is lost, but waived" in result.stdout


# Changed files


@pytest.mark.parametrize(
    ("file_name", "role"),
    [
        ("gate.yaml", "policy"),
        ("old.json", "baseline"),
        ("new.json", "candidate"),
        ("model.bin", "artifact"),
        ("weights/b/c", "artifact"),
    ],
)
def test_verify_fails_changed_or_deleted_file(run_gate, record, file_name, role):
    path = f"v/{file_name}"
    with open(path, "a") as file:
        file.write(" ")

    result = run_gate("verify", RECORD_PATH)
    assert result.exit_code == 1
    assert f"the {role} has changed" in result.stdout

    os.remove(path)
    assert run_gate("verify", RECORD_PATH).exit_code == 1


def test_verify_fails_changed_threshold_file(run_gate, write_file):
    policy = make_policy("01", input={"score": "p"}, overall={"accuracy": {"min": 1}})
    write_file("gate.yaml", policy)
    write_file("a.csv", "truth,p\n0,0.1\n1,0.7\n")
    write_file("t.json", 0.5)
    run_gate("check --no-baseline -c a.csv --threshold t.json --record r.json --approver ml-team")
    assert run_gate("verify r.json").exit_code == 0

    write_file("t.json", 0.9)
    assert "the threshold has changed" in run_gate("verify r.json").stdout


def test_verify_distinguishes_artifacts_with_same_name_in_two_directories(run_gate, write_file):
    shutil.copytree(ROOT / "tests" / "stored" / "v1-runs", ".", dirs_exist_ok=True)
    write_file("model/a/weights", "0")
    write_file("model/b/weights", "1")
    result = run_gate("check --record r.json --approver me --artifact", "model/*/weights")
    assert result.exit_code == 0
    assert run_gate("verify r.json").exit_code == 0

    write_file("model/a/weights", "2")
    assert run_gate("verify r.json").exit_code == 1


# Edited and malformed records


def test_verify_reports_edited_verdict(run_gate, write_file, record):
    assert run_gate(RECORD_COMMAND.replace("2020-01-01", "2020-01-02")).exit_code == 1
    assert run_gate("verify", RECORD_PATH).exit_code == 1

    record_text = Path(RECORD_PATH).read_text()
    write_file(RECORD_PATH, record_text.replace('"verdict": "fail"', '"verdict": "pass"'))
    result = run_gate("verify", RECORD_PATH)

    assert "verdict is 'pass', but judging again gives 'fail'" in result.stdout


@pytest.mark.parametrize(
    "edit_report",
    [
        lambda report: report["lost"].clear(),
        lambda report: report["checks"].pop(),
        lambda report: report["checks"][2].update(status="pass"),
        lambda report: report["checks"][2].pop("status"),
        lambda report: report["candidate"]["overall"].update(macro_f1=0.9),
        lambda report: report["candidate"]["classes"].pop("C"),
    ],
)
def test_verify_detects_edited_report(run_gate, write_file, record, edit_report):
    edit_report(record["predicate"]["report"])
    assert "was edited" in run_gate("verify", write_file(RECORD_PATH, record)).stdout


@pytest.mark.parametrize("content", ["{}", "[1]", "not json", {"_type": 1}])
def test_verify_rejects_file_that_is_not_a_record(run_gate, write_file, content):
    assert run_gate("verify", write_file("r.json", content)).exit_code == 2


@pytest.mark.parametrize("subject_name", ["\0", "\ud800", ""])
def test_verify_rejects_subject_with_invalid_file_name(run_gate, write_file, record, subject_name):
    record["subject"][0]["name"] = subject_name
    assert run_gate("verify", write_file(RECORD_PATH, record)).exit_code == 2
