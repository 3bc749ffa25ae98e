"""True labels that the `truth` option provides separately from the predictions."""

import pytest

import gate
from tests.comparison.prediction_tables import BASELINE, CANDIDATE, POLICY, ROW_INDICES, run_check
from tests.helpers import capture_error_message, drop_columns, format_csv, make_policy, select_rows

REVERSED_PREDICTIONS = select_rows(drop_columns(CANDIDATE, "truth"), ROW_INDICES[::-1])
"""The candidate's ids and predictions, which match the true labels only when joined by id."""


@pytest.fixture
def truth_path(write_file):
    return write_file("gold.csv", format_csv(drop_columns(BASELINE, "prediction")))


@pytest.fixture
def prediction_paths(write_file):
    """The paths of the baseline's and the candidate's predictions, with one label per line."""
    return [
        write_file(f"{index}.txt", "\n".join(table["prediction"]) + "\n\n")
        for index, table in enumerate((BASELINE, CANDIDATE))
    ]


def test_separate_truth_gives_same_report_as_truth_column(truth_path, prediction_paths):
    baseline_path, candidate_path = prediction_paths
    expected = run_check(BASELINE, CANDIDATE)

    for baseline, candidate in (
        (baseline_path, candidate_path),
        (baseline_path, REVERSED_PREDICTIONS),
        (BASELINE, CANDIDATE["prediction"]),
        (BASELINE, {"prediction": CANDIDATE["prediction"]}),
    ):
        assert run_check(baseline, candidate, truth=truth_path) == expected
    assert run_check(*prediction_paths, truth=BASELINE["truth"])["checks"] == expected["checks"]


def test_check_rejects_fewer_predictions_than_truth_rows(truth_path):
    message = capture_error_message(POLICY, BASELINE, CANDIDATE["prediction"][1:], truth=truth_path)

    assert "19 predictions for 20 rows" in message


def test_check_rejects_truth_id_missing_from_both_models(truth_path):
    predictions = select_rows(REVERSED_PREDICTIONS, ROW_INDICES[1:])

    message = capture_error_message(POLICY, predictions, predictions, truth=truth_path)

    assert "missing 1 id" in message


def test_check_rejects_truth_column_that_contradicts_truth_file(truth_path):
    candidate = CANDIDATE | {"truth": ["a"] * 20}

    assert "truth differs" in capture_error_message(POLICY, BASELINE, candidate, truth=truth_path)


def test_check_rejects_candidate_file_as_truth_file(prediction_paths):
    baseline_path, candidate_path = prediction_paths

    message = capture_error_message(POLICY, baseline_path, candidate_path, truth=candidate_path)

    assert "gold labels themselves" in message


def test_check_rejects_matrices_whose_support_differs_from_truth_file(truth_path):
    matrix = [[1, 0], [0, 1]]

    assert "different test sets" in capture_error_message(POLICY, matrix, matrix, truth=truth_path)


def test_label_list_file_supports_commas_brackets_and_blank_lines(write_file):
    labels = ["Hunting, Fishing", "[red]", "two words"]
    predictions_path = write_file("said.txt", "[red]\nHunting, Fishing\n\n")
    y_true = ["[red]", "Hunting, Fishing", "two words"]

    snapshot = gate.score(predictions_path, policy=make_policy(labels, abstain=[""]), truth=y_true)

    # The blank third line is an abstention.
    overall_metrics = snapshot.to_dict()["overall"]
    assert overall_metrics["accuracy"] == 2 / 3
    assert overall_metrics["coverage"] == 2 / 3


@pytest.mark.parametrize(("prediction_key", "truth_key"), [("file", "file"), ("id", "file")])
def test_check_rejects_positional_match_with_reordered_truth(prediction_key, truth_key):
    predictions = {prediction_key: CANDIDATE["id"], "prediction": CANDIDATE["prediction"]}
    truth = {truth_key: CANDIDATE["id"], "truth": CANDIDATE["truth"]}
    reversed_truth = select_rows(truth, ROW_INDICES[::-1])

    assert gate.check(POLICY, predictions, predictions, truth=truth).passed
    assert "another order" in capture_error_message(
        POLICY, predictions, predictions, truth=reversed_truth
    )
