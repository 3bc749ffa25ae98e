"""The outputs of a Hugging Face text-classification pipeline and of `Trainer.predict` are read."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import gate
from tests.helpers import format_csv

Y_TRUE = [0, 1, 1, 0] * 10
Y_PRED = ["NEGATIVE", "POSITIVE", "NEGATIVE", "NEGATIVE"] * 10
OPPOSITE_LABELS = {"NEGATIVE": "POSITIVE", "POSITIVE": "NEGATIVE"}
TOP_1_RECORDS = [{"label": label, "score": 0.9} for label in Y_PRED]
TOP_K_RECORDS = [
    [record, {"label": OPPOSITE_LABELS[record["label"]], "score": 0.1}] for record in TOP_1_RECORDS
]
PIPELINE_OUTPUTS = {
    "plain": json.dumps(TOP_1_RECORDS),
    "frame": pd.DataFrame(TOP_1_RECORDS).to_csv(),
    "top_k": json.dumps(TOP_K_RECORDS),
}


@pytest.mark.parametrize("format_name", PIPELINE_OUTPUTS)
@pytest.mark.parametrize(
    "truth_content",
    [
        json.dumps(Y_TRUE),
        format_csv({"text": [f"t {index}" for index in range(40)], "label": Y_TRUE}),
    ],
    ids=["list", "table"],
)
def test_id2label_maps_pipeline_output_to_integer_truth(
    run_gate, write_file, format_name, truth_content
):
    write_file("out", PIPELINE_OUTPUTS[format_name])
    write_file("gold", truth_content)
    assert "--id2label" in run_gate("init out --truth gold").stderr

    write_file("config.json", {"id2label": {"0": "NEGATIVE", "1": "POSITIVE"}})
    assert run_gate("init out --truth gold --id2label config.json -b b.csv").stderr == ""
    counts = run_gate("check --format json").json["candidate"]["counts"]
    assert counts["POSITIVE"] == {"NEGATIVE": 10, "POSITIVE": 10}

    # A model without `id2label` in its configuration outputs LABEL_<index>.
    write_file("out", PIPELINE_OUTPUTS[format_name].replace("POSITIVE", "LABEL_1"))
    assert "the same answers" in run_gate("check").stdout


def test_trainer_output_is_read_from_npz_and_from_object(run_gate):
    trainer_output = {
        "predictions": np.array([[2.0, -1], [0.5, 3], [1, -2]]),
        "label_ids": np.array([0, 1, 1]),
    }
    np.savez("r.npz", **trainer_output)

    counts = run_gate("score r.npz --format json").json["counts"]
    assert counts == {"0": {"0": 1}, "1": {"0": 1, "1": 1}}
    assert run_gate("init r.npz --scale logit -b b.csv").exit_code == 0
    assert run_gate("check").exit_code == 0

    snapshot = gate.score(SimpleNamespace(**trainer_output), scale="logit").to_dict()
    assert snapshot["overall"]["log_loss"] > 1
