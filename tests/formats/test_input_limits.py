"""Inputs are rejected above the limits on size, depth, line length and width, and read below."""

import gzip
import io
import json
import struct
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest

import gate
from gate.io.formats import limits
from gate.source import Source
from tests.helpers import capture_error_message

MEGABYTE = 1 << 20
RECORD = {"truth": "a", "prediction": "b"}
RECORDS = [RECORD, {"truth": "b", "prediction": "b"}] * 150


def score_error(data):
    return capture_error_message(data, function=gate.score)


def build_understated_zip(member_names, compression, prefix=b""):
    """Return a zip file whose last member holds 16 MB after `prefix`, but declares 1,000 bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name in member_names[:-1]:
            archive.writestr(name, "{}")
        archive.writestr(member_names[-1], prefix + b" " * (16 * MEGABYTE))
    data = bytearray(buffer.getvalue())
    struct.pack_into("<I", data, data.rfind(b"PK\x01\x02") + 24, 1000)
    return bytes(data)


@pytest.fixture
def small_size_limit(monkeypatch):
    monkeypatch.setattr(limits, "_MIN_SIZE_LIMIT_MEGABYTES", 1)


@pytest.mark.usefixtures("small_size_limit")
@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
@pytest.mark.parametrize("member_names", [["header.json", "summaries.json"], ["xl/workbook.xml"]])
def test_size_limit_applies_to_bytes_read_from_zip(write_file, member_names, compression):
    path = write_file("input", build_understated_zip(member_names, compression))
    assert "expands past the limit" in capture_error_message(
        path, task="graded", function=gate.score
    )


def test_npz_member_is_not_read_past_its_declared_size(write_file):
    header = io.BytesIO()
    fields = {"descr": "|u1", "fortran_order": False, "shape": (MEGABYTE,)}
    np.lib.format.write_array_header_1_0(header, fields)
    data = build_understated_zip(["y.npy"], zipfile.ZIP_ZSTANDARD, header.getvalue())
    path = write_file("input.npz", data)
    score_error(path)  # The imports must not count towards the peak.

    tracemalloc.start()
    try:
        assert "damaged" in score_error(path)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 8 * MEGABYTE


@pytest.mark.usefixtures("small_size_limit")
def test_gzip_part_files_share_one_size_limit(write_file):
    part = gzip.compress(b"truth,prediction\n" + b"a,b\nb,b\n" * (MEGABYTE // 12))
    write_file("parts/1.csv.gz", part)
    gate.score("parts")
    write_file("parts/2.csv.gz", part)
    assert "expands past the limit" in score_error("parts")


@pytest.mark.parametrize("layout", ["lines", "array", "document"])
def test_json_depth_limit_applies_to_last_record(write_file, layout):
    def write_nested(depth):
        records = [*RECORDS, RECORD | {"extra": json.loads("[" * depth + "]" * depth)}]
        records[0] = RECORD | {"extra": 0}
        contents = {
            "lines": "\n".join(map(json.dumps, records)),
            "array": records,
            "document": {"rows": records},
        }
        return write_file("input.json", contents[layout])

    gate.score(write_nested(limits.MAX_JSON_DEPTH - 3))
    assert "the limit is 128 levels" in score_error(write_nested(limits.MAX_JSON_DEPTH))


def test_json_depth_ignores_brackets_in_strings_and_sibling_values():
    value = ["[" * 200, '\\"{' * 200, "\\", "\n", "\u00e9", "[" * 200, *[[{}]] * 200]
    for _ in range(limits.MAX_JSON_DEPTH - 3):
        value = [value]

    limits.require_json_depth_limit("input", json.dumps(value).encode())
    with pytest.raises(gate.GateError, match="nests too deeply"):
        limits.require_json_depth_limit("input", json.dumps([value]).encode())


@pytest.mark.parametrize("terminator", [b"\n", b"\r", b"\r\n"])
@pytest.mark.parametrize("lines_after", [0, 50])
def test_line_length_limit_is_exact(monkeypatch, terminator, lines_after):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 20)
    monkeypatch.setattr(limits, "_CHUNK_BYTES", 8)

    def build_source(length):
        lines = [*[b"a,b"] * 50, b"x" * length, *[b"a,b"] * lines_after]
        return Source.from_bytes("input", terminator.join(lines))

    limits.require_line_length_limit(build_source(20))
    with pytest.raises(gate.GateError, match=f"byte {50 * (3 + len(terminator))} is longer"):
        limits.require_line_length_limit(build_source(21))


def test_line_length_limit_applies_to_tables_but_not_to_json_documents(write_file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 100)
    frame = pd.DataFrame([*RECORDS, RECORD | {"text": "x" * 100}])

    for text in (frame.to_csv(), frame.to_json(orient="records", lines=True)):
        assert "longer than the limit" in score_error(write_file("input", text))
    gate.score(write_file("input", frame.to_json(orient="records")))


@pytest.mark.parametrize("method", ["to_csv", "to_parquet", "to_dict", "copy"])
def test_column_limit_applies_to_every_table_format(write_file, monkeypatch, method):
    frame = pd.DataFrame(RECORDS).assign(a=0, b=0)
    options = {"to_csv": {"index": False}, "to_dict": {"orient": "records"}}.get(method, {})
    data = getattr(frame, method)(**options)
    if isinstance(data, str | bytes):
        data = write_file("input", data)

    monkeypatch.setattr(limits, "MAX_COLUMNS", 5)
    gate.score(data)
    monkeypatch.setattr(limits, "MAX_COLUMNS", 3)
    assert "4 columns, more than the limit of 3" in score_error(data)


def test_deeply_nested_score_cell_is_rejected_with_its_row():
    nested_cell = '{"a":' + "[" * 200_000 + "]" * 200_000 + "}"
    table = {"truth": ["a", "b"], "scores": ['{"a": 0.5, "b": 0.5}', nested_cell]}
    assert "row 2" in score_error(table)


@pytest.mark.parametrize("long_row_index", [0, 1])
def test_json_lines_may_start_with_line_longer_than_head(write_file, long_row_index):
    records = [
        RECORD | {"text": "x" * (2 * MEGABYTE if index == long_row_index else 1)}
        for index in range(4)
    ]
    path = write_file("long.jsonl", "".join(json.dumps(record) + "\n" for record in records))

    snapshot = gate.score(path, policy={"version": 1, "labels": ["a", "b"]}).to_dict()

    assert snapshot["counts"] == {"a": {"b": 4}}
