"""The id, truth, prediction and count columns of a table are inferred, or named by the user."""

import pandas as pd
import pytest

import gate
from tests.helpers import capture_error_message, drop_columns, format_csv, make_policy
from tests.io.confusion_data import POLICY, compute_counts, format_grouped_csv
from tests.io.table_data import FRAME, TABLE, TableSummary, summarize_table


@pytest.mark.parametrize(
    "header", ["y_true,y_pred", "label,prediction", "Actual,Predicted", "label_true,label_pred"]
)
def test_score_recognizes_standard_column_names(write_file, header):
    path = write_file("t.csv", f"{header}\ncat,dog\n")
    records = [dict(zip(header.split(","), ["cat", "dog"], strict=True))]
    expected = TableSummary(counts={"cat": {"dog": 1}}, fingerprint=None)

    assert summarize_table(path) == expected
    assert summarize_table(records) == expected


def test_column_option_overrides_policy(write_file):
    renamed_table = dict(zip(("doc", "gold", "guess"), TABLE.values(), strict=True))
    path = write_file("t.csv", format_csv(renamed_table | {"label": "xyz"}))
    policy = POLICY | {"input": {"id": "doc", "truth": "gold", "prediction": "other"}}

    assert summarize_table(path, policy, prediction_column="GUESS") == summarize_table(TABLE)
    assert "no column 'other'" in capture_error_message(policy, path, path)
    assert "two roles" in capture_error_message(policy, path, path, prediction_column="gold")


def test_column_options_accept_integer_column_names():
    frame = FRAME.set_axis([0, 1, 2], axis=1)
    summary = summarize_table(frame, id_column=0, truth_column=1, prediction_column=2)
    assert summary == summarize_table(TABLE)


def test_score_reads_table_whose_column_name_is_also_a_label(write_file):
    frame = pd.DataFrame({"y": list("yyn"), "prediction": list("ynn")})
    path = write_file("t.json", frame.to_json())
    assert compute_counts(path, make_policy("yn")) == {"y": {"y": 1, "n": 1}, "n": {"n": 1}}


@pytest.mark.parametrize(
    ("extra_columns", "input_config", "expected_example_count"),
    [
        ({}, {}, 18),
        ({"note": list("xxx")}, {}, 18),
        ({"note": list("xyz")}, {"count": "count"}, 18),
        ({}, {"count": ""}, 3),
    ],
)
def test_count_column_is_used_if_unambiguous_or_declared(
    extra_columns, input_config, expected_example_count
):
    table = drop_columns(TABLE, "id") | {"count": [5, 6.0, 7]} | extra_columns
    snapshot = gate.score(table, policy=POLICY | {"input": input_config}).to_dict()
    assert snapshot["examples"] == expected_example_count


def test_integer_column_in_unique_rows_requires_count_column_option(write_file):
    path = write_file("t.csv", format_grouped_csv("age"))
    assert "--count-column ''" in capture_error_message(path, function=gate.score)
    assert gate.score(path, count_column="").to_dict()["examples"] == 4


def test_count_like_column_is_ignored_by_default_if_rows_repeat():
    table = {"truth": ["cat"] * 3, "prediction": ["cat"] * 3, "size": [5, 6, 7]}
    assert summarize_table(table).counts == {"cat": {"cat": 3}}
    assert summarize_table(table, count_column="size").counts == {"cat": {"cat": 18}}


def test_count_like_column_is_ignored_if_rows_repeat_only_after_first_300():
    labels = [f"c{index}" for index in range(300)] * 2
    table = {"truth": labels, "pred": labels, "word_count": [7] * 600}
    assert gate.score(table).to_dict()["examples"] == 600


def test_count_column_is_ignored_if_truth_is_separate():
    predictions = {"prediction": TABLE["prediction"], "count": [9] * 3}
    assert summarize_table(predictions, truth=TABLE) == summarize_table(TABLE)


def test_column_of_30_digit_numbers_is_not_read_as_scores():
    table = {"truth": ["a", "b"], "prediction": ["a", "a"], "barcode": ["1" * 30, "2" * 30]}
    assert gate.score(table, count_column="").to_dict()["examples"] == 2
