"""Multi-label input: every encoding gives the same checks, and invalid input is rejected."""

import numpy as np
import pandas as pd
import pytest

import gate
from tests.helpers import capture_error_message, filter_checks, format_csv, make_policy
from tests.tasks.multi_label_data import (
    BASELINE_TABLE,
    CANDIDATE_TABLE,
    LABELS,
    POLICY,
    TABLE_BUILDERS,
    Y_BASELINE,
    Y_CANDIDATE,
    Y_TRUE,
    make_label_columns,
    make_label_set_table,
    to_label_lists,
)


def store_table(table, storage_format, path):
    """Write `table` to `path` and return `path`. For the format "frame", return a DataFrame."""
    frame = pd.DataFrame(table)
    match storage_format:
        case "frame":
            return frame
        case "csv":
            frame.to_csv(path)
        case "parquet":
            frame.to_parquet(path)
        case "jsonl":
            frame.to_json(path, orient="records", lines=True)
    return path


@pytest.fixture(scope="module")
def expected_checks():
    return filter_checks(gate.check(POLICY, BASELINE_TABLE, CANDIDATE_TABLE))


@pytest.mark.parametrize(
    ("encoding", "storage_format"),
    [(encoding, storage) for encoding in TABLE_BUILDERS for storage in ("frame", "csv")]
    + [("lists", "parquet"), ("lists", "jsonl"), ("0/1 lists", "parquet")],
)
def test_every_encoding_gives_same_checks(write_file, expected_checks, encoding, storage_format):
    build_table = TABLE_BUILDERS[encoding]
    baseline = store_table(build_table(Y_BASELINE), storage_format, "a")
    candidate = store_table(build_table(Y_CANDIDATE), storage_format, "b")

    assert filter_checks(gate.check(POLICY, baseline, candidate)) == expected_checks


@pytest.mark.parametrize(
    "convert_indicators",
    [
        to_label_lists,
        np.array,
        lambda indicators: indicators.astype(int),
        lambda indicators: pd.DataFrame(indicators.astype(int), columns=LABELS),
    ],
)
def test_separate_ground_truth_gives_same_checks(expected_checks, convert_indicators):
    baseline = convert_indicators(Y_BASELINE)
    candidate = convert_indicators(Y_CANDIDATE)

    report = gate.check(POLICY, baseline, candidate, truth=convert_indicators(Y_TRUE))

    assert filter_checks(report) == expected_checks


def test_custom_separator_gives_same_checks(expected_checks):
    baseline = make_label_set_table(Y_BASELINE, " + ".join)
    candidate = make_label_set_table(Y_CANDIDATE, " + ".join)

    report = gate.check(POLICY, baseline, candidate, separator=" + ")

    assert filter_checks(report) == expected_checks


@pytest.mark.parametrize(
    ("cell", "expected_error"),
    [
        ("['ant', 'bee'", "malformed"),
        ("['ant', 'bee]", "malformed"),
        ("[['ant']]", "malformed"),
        ("['ant' ... 'bee']", "cut short"),
        ("['ant', 'Bee']", "unknown label 'Bee'"),
        ("ant|wasp", "unknown label 'wasp'"),
    ],
)
def test_invalid_cell_is_rejected_with_row_number(cell, expected_error):
    candidate = CANDIDATE_TABLE | {"pred": ["", "ant", cell, *[""] * 117]}

    message = capture_error_message(POLICY, BASELINE_TABLE, candidate)

    assert expected_error in message
    assert "row 3" in message


def test_indicator_other_than_zero_or_one_is_rejected_with_row_number():
    baseline = Y_BASELINE.astype(int)
    candidate = Y_CANDIDATE.astype(int)
    candidate[7, 1] = 2

    assert "row 8" in capture_error_message(POLICY, baseline, candidate, truth=Y_TRUE.astype(int))


def test_unnamed_array_is_rejected_when_truth_columns_differ_from_label_order(write_file):
    truth_columns = make_label_columns("{}", Y_TRUE.astype(int))
    write_file("gold.csv", format_csv(dict(reversed(truth_columns.items()))))
    baseline = Y_BASELINE.astype(int)
    candidate = Y_CANDIDATE.astype(int)

    assert "matrix_order" in capture_error_message(POLICY, baseline, candidate, truth="gold.csv")


def test_score_handles_unknown_predictions_retired_labels_and_ignored_rows():
    policy = POLICY | {"unknown_predictions": "abstain", "retired": ["dodo"], "ignore": ["skip"]}
    table = {"truth": ["ant|dodo", "skip", "bee", ""], "prediction": ["ant", "cow", "bee|wasp", ""]}

    result = gate.score(table, policy=policy).to_dict()

    assert result["examples"] == 3
    assert result["overall"]["accuracy"] == 2 / 3
    assert result["overall"]["micro_f1"] == 0.8
    assert result["inputs"]["data"]["other_answers"] == {"wasp": 1}


@pytest.mark.parametrize("cell", ["skip", '["skip"]', "['skip', 'skip']"])
def test_row_with_only_ignored_label_is_excluded_in_every_encoding(cell):
    table = {"truth": [cell, '["ant", "skip"]', "[]"], "prediction": ["cow", "ant", ""]}

    result = gate.score(table, policy=POLICY | {"ignore": ["skip"]}).to_dict()

    assert result["examples"] == 2
    assert result["overall"]["micro_f1"] == 1


@pytest.mark.parametrize("encoding", ["lists", "pipes", "0/1 columns"])
def test_init_infers_multi_label_task_and_check_requires_it(run_gate, write_file, encoding):
    build_table = TABLE_BUILDERS[encoding]
    pd.DataFrame(build_table(Y_BASELINE)).to_csv("a.csv")
    pd.DataFrame(build_table(Y_CANDIDATE)).to_csv("b.csv")

    assert "--task multi_label" in capture_error_message(make_policy(LABELS), "a.csv", "b.csv")

    assert run_gate("init a.csv").exit_code == 0
    assert run_gate("check -b a.csv -c a.csv").exit_code == 0
    assert run_gate("check -b a.csv -c b.csv --format json").json["lost"] == ["bee"]


@pytest.mark.parametrize("labels", [["(0, 10]", "(10, 20]"], ["(don't know)", "[UNK]"]])
def test_init_does_not_parse_bracketed_labels_as_lists(run_gate, write_file, labels):
    write_file("a.csv", format_csv({"truth": labels, "prediction": labels}))

    assert run_gate("init", "a.csv").exit_code == 0
    assert list(gate.score("a.csv", policy="gate.yaml").to_dict()["classes"]) == labels


@pytest.mark.parametrize("header", ["id,is_fraud,flagged", "truth,pred_old,pred_new"])
def test_init_does_not_infer_multi_label_from_other_binary_columns(run_gate, write_file, header):
    remaining_rows = "".join(f"{index},0,1\n" for index in range(2, 40))
    write_file("a.csv", f"{header}\n1,1,1\n0,0,0\n" + remaining_rows)

    result = run_gate("init", "a.csv")

    assert result.exit_code == 2
    assert "-column" in result.stderr
    assert "--task" not in result.stderr
