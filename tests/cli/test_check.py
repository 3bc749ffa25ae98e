"""`gate check` as a program: its exit codes, output files, signals and resource limits."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import jsonschema
import polars as pl
import pytest

from gate.cli import check, progress
from gate.cli.main import main
from gate.render import FORMATS
from tests.helpers import (
    BASELINE_MATRIX,
    CANDIDATE_MATRIX,
    drop_columns,
    format_csv,
    make_policy,
    make_prediction_tables,
    select_rows,
)

FAILING_CHECK = "check -b old.json -c new.json"
PASSING_CHECK = "check -b old.json -c old.json"
UNPROVEN_CHECK = f"{PASSING_CHECK} -p proven.yaml"
REPORT_PATHS = [f"report{report_format.suffix}" for report_format in FORMATS.values()]
ALL_REPORT_FLAGS = " ".join(f"-o {path}" for path in REPORT_PATHS)
ANSI_ESCAPE = "\x1b"
requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture(autouse=True)
def write_inputs(write_file):
    write_file("gate.yaml", make_policy("ABC"))
    write_file("old.json", BASELINE_MATRIX)
    write_file("new.json", CANDIDATE_MATRIX)
    write_file(
        "proven.yaml",
        make_policy("ABC", evidence="proven", each_class={"recall": {"max_drop": 0.05}}),
    )


def build_argv(command):
    """Return the arguments that run `gate <command>` in a new interpreter."""
    return [sys.executable, "-m", "gate", *command.split()]


def run_subprocess(command, **options):
    """Run `gate <command>` and capture its output. `options` are passed to `subprocess.run`."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run(build_argv(command), **pipes | options)


def read_all_files():
    """Return the content of each file in the working directory, by path."""
    return {path: path.read_bytes() for path in Path().iterdir()}


# Reports and other output


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format_has_same_exit_codes_and_matching_report_file(run_gate, format_name):
    commands = (PASSING_CHECK, FAILING_CHECK, "check -b old.json -c absent", UNPROVEN_CHECK)

    results = [run_gate(f"{command} --format {format_name}") for command in commands]

    assert [result.exit_code for result in results] == [0, 1, 2, 3]
    _, failed_result, error_result, _ = results
    assert error_result.stdout == ""

    assert run_gate(f"{FAILING_CHECK} {ALL_REPORT_FLAGS}").exit_code == 1
    report_path = Path("report" + FORMATS[format_name].suffix)
    assert report_path.read_text("utf-8") == failed_result.stdout


@pytest.mark.parametrize("command", [FAILING_CHECK, UNPROVEN_CHECK])
def test_json_report_matches_its_schema(run_gate, command):
    jsonschema.validate(run_gate(f"{command} --format json").json, run_gate("schema report").json)


def test_score_writes_metric_tables_and_snapshot_usable_as_baseline(run_gate):
    result = run_gate("score old.json -p gate.yaml -o snapshot.json -o sheet.md -o sheet.html")

    assert ">0.571</td>" in Path("sheet.html").read_text()
    assert "| C           10      8   0.800      0.444  0.571" in result.stdout
    assert "| `C` | 10 | 8 | 0.800 |" in Path("sheet.md").read_text()
    assert run_gate("check -b snapshot.json -c new.json --format json").json["lost"] == ["C"]


def test_flips_file_includes_extra_columns_and_escapes_csv_formulas(run_gate, write_file):
    baseline, candidate = make_prediction_tables(
        ("A", "A", "B", 2), ("B", "C", "B", 1), ("C", "C", "C", 1)
    )
    candidate["text"] = ["=cmd()", "-5", " @a,\nb", "kept"]
    write_file("old.csv", format_csv(baseline | {"source": "wxyz"}))
    write_file("new.csv", format_csv(select_rows(candidate, [3, 2, 0, 1])))

    for suffix in ("csv", "jsonl", "parquet"):
        assert run_gate(f"check -b old.csv -c new.csv --flips f.{suffix}").exit_code == 1

    with open("f.csv", newline="") as file:
        assert list(csv.reader(file)) == [
            ["id", "flip", "truth", "baseline", "candidate", "text", "source"],
            ["e0", "broken", "A", "A", "B", "'=cmd()", "w"],
            ["e1", "broken", "A", "A", "B", "-5", "x"],
            ["e2", "fixed", "B", "C", "B", "' @a,\nb", "y"],
        ]
    jsonl_rows = [json.loads(line) for line in Path("f.jsonl").read_text().splitlines()]
    assert jsonl_rows[0]["text"] == "=cmd()"
    assert pl.read_parquet("f.parquet").to_dicts() == jsonl_rows

    # With no ids and no flips, the file is replaced by a header that starts with `row`.
    write_file("bare.csv", format_csv(drop_columns(baseline, "id")))
    assert run_gate("check -b bare.csv -c bare.csv --flips f.csv").exit_code == 0
    assert Path("f.csv").read_text() == "row,flip,truth,baseline,candidate\n"


def test_non_ascii_label_is_printed_in_ascii_locale(write_file):
    write_file("gate.yaml", make_policy(["a", "b", "日本"]))
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    process = run_subprocess(f"{FAILING_CHECK} -o r.md", env=environment)

    assert process.returncode == 1
    assert "class 日本 is lost" in process.stdout.decode()


def test_output_is_coloured_only_on_terminal_without_no_color(run_gate, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    assert ANSI_ESCAPE not in run_gate(FAILING_CHECK).stdout

    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run_gate(f"{FAILING_CHECK} -o r.txt").stdout.startswith("\x1b[1;31mFAIL")
    assert ANSI_ESCAPE not in Path("r.txt").read_text()

    monkeypatch.setenv("NO_COLOR", "1")
    assert ANSI_ESCAPE not in run_gate(FAILING_CHECK).stdout


def test_progress_is_shown_only_on_terminal(capsys, monkeypatch):
    with progress.show_progress() as report_step:
        assert report_step is progress.ignore_progress

    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(progress, "_INITIAL_DELAY_SECONDS", 0)
    stderr = ""
    with progress.show_progress() as report_step:
        report_step("reading")
        deadline = time.monotonic() + 60
        while "reading" not in stderr and time.monotonic() < deadline:
            stderr += capsys.readouterr().err
    assert "reading" in stderr
    assert capsys.readouterr().err.endswith(" \r")  # the progress line is erased


# Errors


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("", "required"),
        ("check -c new.json", "--no-baseline"),
        (f"{FAILING_CHECK} --no-baseline", "cannot both"),
        (f"{FAILING_CHECK} --as-of soon", "not a date"),
        (f"{FAILING_CHECK} --record r.json", "--approver"),
        (f"{FAILING_CHECK} --flips f.csv", "paired rows"),
        (f"{FAILING_CHECK} -o report.pdf", ".html"),
        (f"{FAILING_CHECK} -o r.md -o ./r.md", "same path"),
        (f"{FAILING_CHECK} -o ./old.json", "overwrite an input"),
        (f"{FAILING_CHECK} -o old.json/r.md", "old.json"),
        ("score old.json -o old.json", "overwrite an input"),
        ("check -b . -c new.json", "name one file"),
    ],
)
def test_usage_error_exits_2_and_changes_no_file(run_gate, command, expected_message):
    original_files = read_all_files()

    result = run_gate(command)

    assert result.exit_code == 2
    assert result.stdout == ""
    assert expected_message in result.stderr
    assert read_all_files() == original_files


@pytest.mark.parametrize("invalid_flags", ["-c absent", "--no-such-flag", "-p absent"])
def test_error_removes_stale_reports_but_not_other_files(run_gate, write_file, invalid_flags):
    record_flags = "--record record.json --approver me"
    run_gate(f"{PASSING_CHECK} {ALL_REPORT_FLAGS} {record_flags}")
    write_file("notes.md", "my own notes")

    result = run_gate(
        f"{PASSING_CHECK} {ALL_REPORT_FLAGS} -o notes.md {record_flags} {invalid_flags}"
    )

    assert result.exit_code == 2
    assert not any(os.path.exists(path) for path in [*REPORT_PATHS, "record.json"])
    assert Path("notes.md").read_text() == "my own notes"


def test_error_removes_stale_report_in_directory_named_like_an_argument(run_gate):
    run_gate(f"{PASSING_CHECK} -o junit/gate.xml")

    assert run_gate(f"{PASSING_CHECK} --format junit -o junit/gate.xml -c absent").exit_code == 2
    assert not Path("junit/gate.xml").exists()


def test_error_keeps_input_file_that_resembles_a_report(run_gate, write_file):
    write_file("said.txt", "PASS\nFAIL\n")

    assert run_gate("check -b old.json --candidate=said.txt -o said.txt").exit_code == 2
    assert Path("said.txt").exists()


@pytest.mark.parametrize("exception_type", [ZeroDivisionError, KeyboardInterrupt, MemoryError])
def test_unexpected_exception_exits_2(monkeypatch, capsys, exception_type):
    def raise_exception(*_):
        raise exception_type

    monkeypatch.setattr(check, "run_check", raise_exception)

    assert main(PASSING_CHECK.split()) == 2
    assert capsys.readouterr().err.startswith("error: ")


@requires_posix
@pytest.mark.parametrize("command", [f"{PASSING_CHECK} -o r.txt", "--help"])
def test_closed_stdout_pipe_exits_2_and_leaves_no_report(command):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)

    process = run_subprocess(command, stdout=write_descriptor)
    os.close(write_descriptor)

    assert process.returncode == 2
    assert process.stderr.startswith(b"error: cannot write to standard output")
    assert not Path("r.txt").exists()


# Signals. The candidate is a named pipe, so opening it blocks until the process opens it too.


@requires_posix
def test_killed_process_leaves_no_stale_report(run_gate):
    run_gate(f"{PASSING_CHECK} {ALL_REPORT_FLAGS}")
    os.mkfifo("slow")
    argv = build_argv(f"check -b old.json -c slow {ALL_REPORT_FLAGS}")

    with subprocess.Popen(argv) as process, open("slow", "w"):
        process.kill()

    assert not any(os.path.exists(path) for path in REPORT_PATHS)


@requires_posix
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_exits_2_and_leaves_no_stale_report(run_gate, signal_number):
    def restore_sigint_handler():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    run_gate(f"{PASSING_CHECK} -o r.txt")
    os.mkfifo("slow")
    argv = build_argv("check -b old.json -c slow -o r.txt")

    with subprocess.Popen(
        argv, stderr=subprocess.PIPE, preexec_fn=restore_sigint_handler
    ) as process:
        # Close the pipe before waiting: a signal that arrives just before a read is handled only
        # after the read returns.
        with open("slow", "w"):
            process.send_signal(signal_number)
        assert process.wait() == 2
        assert process.stderr.read() == b"error: interrupted\n"
    assert not Path("r.txt").exists()


# Resource use


@requires_posix
def test_failed_write_leaves_existing_files_unchanged(write_file):
    import resource

    def limit_file_size():
        """Simulate a full disk."""
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    write_file("r.html", "my own page")
    original_files = read_all_files()

    process = run_subprocess(f"{PASSING_CHECK} -o r.txt -o r.html", preexec_fn=limit_file_size)

    assert process.returncode == 2
    assert process.stdout == b""
    assert read_all_files() == original_files


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's address-space limit")
def test_parquet_input_is_scored_within_1_gib_of_address_space():
    import resource

    def limit_address_space():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    pl.DataFrame({"truth": list("ABC"), "prediction": list("ABC")}).write_parquet("t.parquet")
    environment = os.environ | {"POLARS_MAX_THREADS": "2"}

    process = run_subprocess("score t.parquet", preexec_fn=limit_address_space, env=environment)

    assert process.returncode == 0


def test_check_of_confusion_matrices_imports_no_large_library():
    arguments = FAILING_CHECK.split()
    script = f"import sys, gate.cli.main; gate.cli.main.main({arguments}); print(*sys.modules)"

    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    imported_modules = set(process.stdout.split())
    assert "gate.rules" in imported_modules
    assert not {"polars", "numpy", "jinja2", "narwhals", "pytest"} & imported_modules
