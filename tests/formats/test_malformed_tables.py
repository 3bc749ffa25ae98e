"""Malformed tables are rejected with an error that names the cause."""

import pytest

import gate
from tests.helpers import capture_error_message, make_policy

POLICY = make_policy(each_class={"recall": {"min": 0}})


def check_error(candidate, truth, **policy_keys):
    return capture_error_message(
        POLICY | policy_keys, None, candidate, truth=truth, no_baseline=True
    )


@pytest.mark.parametrize(
    ("last_line", "expected_message"),
    [("0.", "the last row is cut short"), ("(40 rows)\n", "'(40 rows)', is no row of the table")],
)
def test_check_rejects_bad_last_line_of_csv_without_header(write_file, last_line, expected_message):
    path = write_file("scores.csv", "0.9,0.1\n0.2,0.8\n" * 20 + last_line)
    assert expected_message in check_error(path, [*"ab" * 20, "a"])


@pytest.mark.parametrize("other_row", [{"a": 0.5}, 3, None])
@pytest.mark.parametrize("row_index", [1, 300])
def test_check_rejects_list_that_mixes_lists_and_other_values(other_row, row_index):
    candidate = [*[[0.9, 0.1]] * row_index, other_row]
    truth = [["a"], *[["b"]] * row_index]
    assert f"row {row_index + 1}" in check_error(candidate, truth, task="multi_label")


@pytest.mark.parametrize("suffix", ["", ".", ".0"])
def test_one_hot_columns_do_not_suggest_multi_label(suffix):
    true_cell, false_cell = f"1{suffix}", f"0{suffix}"
    table = {
        "prob_x": [0.9, 0.2],
        "prob_z": [0.1, 0.8],
        "x": [true_cell, false_cell],
        "z": [false_cell, true_cell],
    }
    message = capture_error_message(table | {"prediction": ["x", "z"]}, function=gate.score)
    assert "cannot tell which column holds the truth" in message


@pytest.mark.parametrize("cell", ["N/A", "#DIV/0!", "inf"])
def test_check_reports_invalid_score_in_first_row(cell):
    candidate = {"prob_a": [cell, "0.2", "0.3", "0.4"], "prob_b": ["0.1", "0.8", "0.7", "0.6"]}
    message = check_error(candidate, list("abba"))
    assert "scores are NaN, are no numbers" in message
    assert "row 1" in message
