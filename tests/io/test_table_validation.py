"""An invalid prediction table is rejected with an error that names the cause."""

import gzip

import polars as pl
import pyarrow as pa
import pytest

import gate
from gate.errors import GateError
from gate.source import Source
from tests.helpers import capture_error_message, drop_columns, format_csv, select_rows
from tests.io.confusion_data import POLICY
from tests.io.table_data import CSV_TEXT, FRAME, JSON_LINES, TABLE


def make_csv(**columns):
    """Return `TABLE` as CSV, with `columns` added or replaced."""
    return format_csv(TABLE | columns)


# Each case is (content, expected error).
INVALID_FILES = [
    (
        make_csv(prediction=["cat", "Dog", "Dog"]),
        "row 3 (the first of 2)\n  help: did you mean 'dog'?",
    ),
    (make_csv(prediction=["cat", "dog.", "dog"]), "unknown label 'dog.'"),
    (make_csv(prediction=["cat", "", "dog"]), "abstain"),
    (make_csv(truth=["cat", "", "dog"]), "empty truth"),
    (make_csv(id=["1", " ", "3"]), "empty id"),
    (make_csv(id=["1", "1 ", "3"]), "1 duplicate id: '1' (2 times)"),
    (make_csv(prediction=["cat|dog", "cat", "cat"]), "several labels"),
    (make_csv(prediction=[["cat", "dog"], "cat", "cat"]), "several labels"),
    (make_csv(prediction=[0.93, 0.1, 0.5]), "is a score"),
    (make_csv(label=TABLE["truth"]), "could each be the truth"),
    (CSV_TEXT.replace("id,", "truth,"), "appears twice"),
    (
        format_csv(drop_columns(TABLE, "prediction") | {"one": [1, 0, 0], "two": [0, 1, 1]}),
        "--prediction-column",
    ),
    (format_csv(drop_columns(TABLE, "truth")), "--truth"),
    (format_csv(drop_columns(TABLE, "id") | {"n": [1, -1, 1]}), "negative"),
    (format_csv(drop_columns(TABLE, "id") | {"n": [1, "2.000", 1]}), "thousands"),
    ("text,truth,prediction\nx,cat,cat\nhello,,\n", "empty truth"),
    (CSV_TEXT + "4,cat,dog,cat\n", "4 cells"),
    (CSV_TEXT + '4,cat,"dog\n5,cat,cat\n', "never closed"),
    (CSV_TEXT + "4,cat,dog,,cat\n", "5 cells"),
    ('truth,pred,text\ncat,cat,"Hi\ncat,dog,x\ndog,dog,a 5" pipe\n', "stray"),
    ("4,cat,dog\n" + CSV_TEXT, "examples above the header"),
    ('{"truth": "cat", "pred": "cat", "pred": "dog"}\n' * 2, "repeated"),
    (FRAME.groupby(["truth", "prediction"]).size().to_csv(), "--count-column '0'"),
    ("truth,pred,lang,total\ncat,cat,en,9\ncat,dog,en,95\n", "--count-column 'total'"),
    ("truth,pred,count,note\ncat,cat,9,x\ncat,dog,1,y\n", "--count-column 'count'"),
    (CSV_TEXT + "4,ca", "truncated"),
    (JSON_LINES.replace("dog", "\\ud800"), "unknown label"),
    (JSON_LINES[:-9], "truncated"),
    (JSON_LINES + "[1]\n", "not an object"),
    (gzip.compress(CSV_TEXT.encode())[:-9], "truncated"),
    (FRAME.to_parquet()[:-9], "truncated"),
    (b"PK\x03\x04 no workbook", "zip file is truncated"),
    ("cat\ncat\ndog\n", "--truth"),
    ("", "empty"),
    ("id,truth,prediction\n", "header but no rows"),
    (CSV_TEXT.encode("utf-16"), "UTF-8"),
    (CSV_TEXT.replace("3", "é").encode("latin-1"), "not UTF-8"),
    ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "git lfs pull"),
    ("outs:\n- md5: 0\n  size: 1\n  path: t.csv\n", "dvc pull"),
    (
        format_csv(
            {"truth": ["cat"] * 99, "prediction": [f"It is a {index}" for index in range(99)]}
        ),
        "free text",
    ),
]


@pytest.mark.parametrize(
    ("content", "expected_error"),
    INVALID_FILES,
    ids=[expected_error for _, expected_error in INVALID_FILES],
)
def test_invalid_table_error_is_short_and_names_cause_and_file(write_file, content, expected_error):
    message = capture_error_message(POLICY, TABLE, write_file("the-file", content))
    assert expected_error in message
    assert "the-file" in message
    assert len(message) < 1000


@pytest.mark.parametrize(
    "y_pred", [[0.93, 0.1, "dog"], ["LABEL_0", "LABEL_0", "LABEL_1"], ["cat|dog", "cat", "dog"]]
)
def test_score_without_policy_rejects_predictions_that_are_not_labels(y_pred):
    assert "row 1" in capture_error_message(TABLE | {"prediction": y_pred}, function=gate.score)


def test_score_suggests_multi_label_task_for_delimited_labels():
    table = {"truth": ["red", "blue", "red|blue"], "prediction": ["red", "blue", "red|blue"]}
    assert "multi-label" in capture_error_message(table, function=gate.score)


def test_score_rejects_more_than_100_000_labels():
    labels = list(map(str, range(100_001)))
    table = {"truth": labels, "prediction": labels}
    assert "limit of 100,000" in capture_error_message(table, function=gate.score)


def test_check_rejects_more_than_10_000_slice_values():
    policy = POLICY | {"slices": {"columns": ["time"]}}
    table = select_rows(drop_columns(TABLE, "id"), [0] * 10_001) | {"time": list(range(10_001))}
    assert "limit of 10,000" in capture_error_message(policy, table, table)


def test_check_rejects_unreadable_dataframe():
    missing_file_scan = pl.scan_csv("absent.csv")
    duplicate_column_table = pa.table([[1], [2]], names=["x", "x"])

    for candidate in (missing_file_scan, duplicate_column_table):
        assert "cannot read" in capture_error_message(POLICY, TABLE, candidate)


@pytest.mark.parametrize("byte_order_mark", [b"", b"\xef\xbb\xbf"])
def test_invalid_utf8_is_reported_with_its_line_number(byte_order_mark):
    source = Source.from_bytes("data.csv", byte_order_mark + b"id,label\n1,a\n\xe9,b\n")

    with pytest.raises(GateError, match=r"data\.csv:3"):
        source.read_text()
