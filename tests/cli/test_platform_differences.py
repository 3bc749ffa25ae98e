"""Behaviour that is specific to Windows or macOS, simulated so that the tests run on any system."""

import errno
import json
import ntpath
import os
import sys
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace
from unittest.mock import DEFAULT, patch

import pytest

from gate import process
from gate.io import output
from tests.helpers import BASELINE_MATRIX, CANDIDATE_MATRIX, format_csv

RECORD_COMMAND = "check -b old.json -c old.json --record record.json --approver ml-team"


@pytest.fixture(autouse=True)
def write_inputs(write_file):
    write_file("gate.yaml", "version: 1\nlabels: [A, B, C]\n")
    write_file("old.json", BASELINE_MATRIX)
    write_file("new.json", CANDIDATE_MATRIX)


def test_path_on_another_windows_drive_stays_absolute(monkeypatch):
    monkeypatch.setattr(output, "os", SimpleNamespace(path=ntpath))
    monkeypatch.setattr(output, "PurePath", PureWindowsPath)

    assert output.get_relative_path(r"C:\work", r"D:\data\gold.csv") == "D:/data/gold.csv"
    assert output.get_relative_path(r"C:\work", r"C:\data\gold.csv") == "../data/gold.csv"


def test_init_on_windows_rejects_unexpanded_glob_but_accepts_directory(
    run_gate, write_file, monkeypatch
):
    for seed in "12":
        write_file(f"seeds/{seed}.csv", format_csv({"truth": "ABC", "prediction": "ABA"}))
    monkeypatch.setattr("gate.cli.main.sys", SimpleNamespace(platform="win32"))

    assert "for several runs, name each file" in run_gate("init seeds/*.csv -o new.yaml").stderr
    assert run_gate("init seeds -o new.yaml").exit_code == 0


def test_check_exits_2_if_stale_report_is_locked_by_another_process(run_gate, monkeypatch):
    def raise_permission_error(path):
        raise PermissionError(errno.EACCES, "it is being used by another process")

    run_gate("check -b old.json -c old.json -o report.html")
    monkeypatch.setattr(os, "remove", raise_permission_error)

    result = run_gate("check -b old.json -c new.json -o report.html")

    assert result.exit_code == 2
    assert result.stdout == ""
    assert "it is an earlier run's" in result.stderr


@pytest.mark.parametrize(
    ("platform", "expects_huge_pages"), [("darwin", False), (sys.platform, sys.platform == "linux")]
)
def test_huge_pages_are_enabled_only_on_linux(monkeypatch, platform, expects_huge_pages):
    fake_sys = SimpleNamespace(platform=platform, exit=sys.exit)
    monkeypatch.setattr(process, "sys", fake_sys)

    with patch.dict(os.environ, clear=True), patch.multiple(process, gc=DEFAULT, signal=DEFAULT):
        with pytest.raises(SystemExit):
            process.run_process(lambda: 0)
        assert ("POLARS_THP" in os.environ) == expects_huge_pages


def test_verify_reports_converted_line_endings(run_gate):
    policy_path = Path("gate.yaml")
    for recorded_ending, converted_ending in ((b"\n", b"\r\n"), (b"\r\n", b"\n")):
        run_gate(RECORD_COMMAND)
        policy_path.write_bytes(policy_path.read_bytes().replace(recorded_ending, converted_ending))

        result = run_gate("verify record.json")

        assert result.exit_code == 1
        assert "the policy differs only in its line ends" in result.stdout


def test_record_has_one_subject_for_two_paths_to_same_artifact(run_gate):
    run_gate(f"{RECORD_COMMAND} --artifact new.json --artifact ./new.json")
    assert len(json.loads(Path("record.json").read_text())["subject"]) == 1
