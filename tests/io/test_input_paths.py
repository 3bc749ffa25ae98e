"""Input paths: directories, globs, pipes, symbolic links, and files that change during a run."""

import os
import threading

import polars as pl
import pytest

import gate
from gate import pipeline
from tests.helpers import capture_error_message, drop_columns, format_csv, make_policy
from tests.io import table_data
from tests.io.confusion_data import COUNTS, MATRIX, POLICY, TABLE, compute_counts
from tests.io.pairing_data import BASELINE, CANDIDATE


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_part_files_are_concatenated_in_numeric_order(run_gate, write_file, suffix):
    frame = pl.DataFrame(TABLE)
    write_file("out/_SUCCESS", "")
    write_file("out/.part-0.crc", "x")
    parts_by_number = {2: frame[:9], 10: frame[9:].select(reversed(frame.columns)), 3: frame[:0]}
    for part_number, part in parts_by_number.items():
        write_part = getattr(part, f"write_{suffix}")
        write_part(f"out/part-{part_number}.{suffix}")

    for path in ("out", f"out/part-*.{suffix}"):
        assert compute_counts(path) == COUNTS
        report = gate.check(POLICY, drop_columns(TABLE, "id"), path)
        assert report.to_dict()["pairing"] == "position"

        write_file("gate.yaml", POLICY | {"data": {"baseline": path}})
        assert run_gate("check -c out --record r.json --approver me").exit_code == 0
        assert run_gate("verify r.json").exit_code == 0

    write_file("out/part-11.csv", "id,truth,prediction,extra\n99,cat,cat,x\n")
    assert "columns differ" in capture_error_message("out", function=gate.score)


def test_score_reads_partitioned_directory_and_rejects_delta_table(write_file):
    frame = pl.DataFrame(
        {
            "id": [5, 6, 7],
            "day": ["mon", "mon", "tue"],
            "truth": list("abb"),
            "prediction": list("aba"),
        }
    )
    frame.write_parquet("out", partition_by="day")
    assert gate.score("out").to_dict()["examples"] == 3

    write_file("out/_delta_log/0.json", "{}")
    assert "Delta table" in capture_error_message("out", function=gate.score)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_named_pipe_shared_by_both_models_is_read_once(write_file):
    os.mkfifo("pipe")
    predictions = {"old": table_data.TABLE["truth"], "new": ["cat"] * 3}
    text = format_csv(drop_columns(table_data.TABLE, "prediction") | predictions)
    threading.Thread(target=write_file, args=("pipe", text), daemon=True).start()

    report = gate.check(POLICY, "pipe", "pipe", baseline_column="old", candidate_column="new")

    assert report.lost == ["dog"]


@pytest.mark.parametrize("flag", ["-c", "--baseline", "-p", "--truth"])
def test_check_rejects_repeated_input_flag(run_gate, flag):
    assert "given twice" in run_gate(f"check -p p -b b -c c --truth t {flag} x").stderr


@pytest.mark.parametrize(
    "modified_content",
    [format_csv(CANDIDATE), format_csv(BASELINE)[:40]],
    ids=["replaced", "truncated"],
)
def test_check_rejects_file_modified_during_run(write_file, monkeypatch, modified_content):
    original_compare = pipeline.evaluate_counts

    def modify_file_and_compare(*arguments):
        write_file("new.csv", modified_content)
        os.utime("new.csv", (0, 0))
        return original_compare(*arguments)

    monkeypatch.setattr(pipeline, "evaluate_counts", modify_file_and_compare)
    path = write_file("new.csv", format_csv(BASELINE))

    assert "changed while" in capture_error_message(make_policy(), BASELINE, path)


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_check_rejects_artifact_with_symbolic_link_cycle(run_gate, write_file):
    write_file("gate.yaml", POLICY)
    write_file("model/weights", "0")
    for link_name in "ab":
        os.symlink(".", f"model/{link_name}")

    command = "check --record r.json --approver me --artifact model -b m.json -c"
    result = run_gate(command, write_file("m.json", MATRIX))

    assert "leads back" in result.stderr
