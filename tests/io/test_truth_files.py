"""True labels may be supplied separately from the predictions, with the `truth` option."""

import numpy as np
import pytest

import gate
from tests.io.confusion_data import COUNTS, POLICY, Y_PRED, Y_TRUE, compute_counts, serialize_arrays


def format_kaggle_csv(header, labels, *, include_usage=False):
    """Return a CSV of ids and `labels`, optionally with the Usage column of a solution file."""
    rows = [f"{example_id},{label}" for example_id, label in enumerate(labels, start=100)]
    if include_usage:
        header += ",Usage"
        rows = [row + ",Public" for row in rows]
    return "\n".join([header, *rows])


@pytest.mark.parametrize("header", ["id,species", "ImageId,Label", "image,species"])
def test_score_joins_kaggle_submission_and_solution(write_file, header):
    submission_path = write_file("submission.csv", format_kaggle_csv(header, Y_PRED))

    for include_usage in (False, True):
        solution = format_kaggle_csv(header, Y_TRUE, include_usage=include_usage)
        truth_path = write_file("solution.csv", solution)
        for policy in (POLICY, None):
            assert compute_counts(submission_path, policy, truth=truth_path) == COUNTS


def test_score_reads_truth_and_predictions_from_separate_npy_files(write_file):
    truth_path = write_file("truth.npy", serialize_arrays(np.save, Y_TRUE))
    column_vector = np.array(Y_PRED)[:, None]
    predictions_path = write_file("said.npy", serialize_arrays(np.save, column_vector))

    assert compute_counts(predictions_path, truth=truth_path) == COUNTS


def test_ignore_applies_to_separate_truth_and_to_truth_column():
    policy = POLICY | {"ignore": [-100]}
    truth_padding = ["-100.0"] * 40
    prediction_padding = ["pad"] * 40

    report = gate.check(
        policy, Y_PRED + ["x"] * 40, Y_PRED + prediction_padding, truth=Y_TRUE + truth_padding
    )
    assert report.to_dict()["inputs"]["candidate"]["ignored"] == 40
    assert "40 examples ignored" in gate.render.render(report, "text")

    baseline = {"truth": Y_TRUE, "pred": Y_PRED}
    candidate = {"truth": truth_padding + Y_TRUE, "pred": prediction_padding + Y_PRED}
    assert gate.check(policy, baseline, candidate).to_dict()["pairing"] == "position"
