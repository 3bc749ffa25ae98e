"""Predictions are derived from scores by argmax or by a decision threshold."""

import json
from pathlib import Path

import numpy as np
import pytest

import gate
from tests.helpers import capture_error_message, make_policy, make_scored_examples
from tests.io.score_data import LABELS, SCORES, Y_PRED, Y_TRUE, make_score_columns, summarize_model

FRAUD_POLICY = make_policy(["ok", "fraud"], positive="fraud", input={"score": "p"})
FRAUD_TABLE = {"truth": ["ok"] * 6 + ["fraud"] * 6, "p": [0.1] * 5 + [0.6, 0.3, *[0.5] * 4, 0.7]}
"""The class fraud has 6 true positives at the threshold 0.3, 5 at 0.5, and 1 at 0.7."""


def check_fraud_table(table=FRAUD_TABLE, **options):
    """Return the report of `table` as the baseline against a copy of it as the candidate."""
    return gate.check(FRAUD_POLICY, table, dict(table), **options)


def get_true_positives(report, model="candidate"):
    """Return the true positives of the class fraud for `model`, "baseline" or "candidate"."""
    return report.to_dict()[model]["classes"]["fraud"]["tp"]


def test_prediction_column_takes_precedence_over_scores():
    table = {"truth": Y_TRUE, "prediction": Y_TRUE} | make_score_columns("prob_{}")
    assert summarize_model(table).metrics["accuracy"] == 1


def test_check_rejects_one_prediction_column_for_two_score_columns():
    policy = make_policy(LABELS)
    table = {"truth": Y_TRUE, "prediction": Y_PRED, "old": SCORES, "new": SCORES[:, ::-1]}
    score_options = {"baseline_scores": "old", "scores": "new"}

    message = capture_error_message(policy, None, table, **score_options)
    assert "would both be the column 'prediction'" in message

    report = gate.check(policy, None, table, prediction_column="", **score_options).to_dict()
    assert report["baseline"]["counts"] != report["candidate"]["counts"]


def test_tied_scores_predict_first_label():
    table = {"truth": ["ant", "bee", "cow"], "scores": np.full((3, 3), 1 / 3)}
    assert all(row == {"ant": 1} for row in summarize_model(table).counts.values())


def test_scores_give_same_snapshot_when_processed_in_chunks(monkeypatch):
    y_true, scores = make_scored_examples("abc", 350, seed=1)
    table = {"truth": y_true, "scores": np.log(scores)}
    expected = gate.score(table, labels=list("abc"), scale="logit").to_dict()

    monkeypatch.setattr("gate.dataframe.kernels.chunking._CHUNK_ELEMENTS", 300)

    assert gate.score(table, labels=list("abc"), scale="logit").to_dict() == expected


def test_baseline_and_candidate_have_separate_thresholds():
    assert get_true_positives(check_fraud_table()) == 5

    report = check_fraud_table(threshold=0.7, baseline_threshold=0.3)
    assert get_true_positives(report, "baseline") == 6
    assert get_true_positives(report, "candidate") == 1
    assert report.lost == ["fraud"]


def test_threshold_file_may_contain_number_or_mapping(write_file):
    for content in ("0.3", "fraud: 0.3", '{"fraud": 0.3}'):
        report = check_fraud_table(threshold=write_file("t.yaml", content))
        assert get_true_positives(report) == 6


def test_float32_score_meets_threshold_with_same_decimal_representation():
    """The float32 nearest to 0.7 is less than the float64 nearest to 0.7."""
    table = FRAUD_TABLE | {"p": np.array(FRAUD_TABLE["p"], np.float32)}
    assert get_true_positives(check_fraud_table(table, threshold=0.7)) == 1


@pytest.mark.parametrize("threshold", [1.5, "nan", [0.5], {"frud": 0.5}, {"ok": 0.5}, "none.json"])
def test_check_rejects_invalid_threshold(write_file, threshold):
    message = capture_error_message(function=check_fraud_table, threshold=threshold)
    assert ("cannot read the file" if threshold == "none.json" else "hreshold") in message


def test_tab_separated_threshold_file_error_shows_expected_syntax(write_file):
    policy = make_policy(task="multi_label")
    table = {"truth": [["a"]], "prob_a": [0.3], "prob_b": [0.1]}
    threshold_path = write_file("t.txt", "a\t0.2\nb\t0.3\n")

    assert "spam: 0.2" in capture_error_message(policy, table, table, threshold=threshold_path)


def test_report_states_default_threshold(run_gate, write_file):
    write_file("gate.yaml", FRAUD_POLICY)
    result = run_gate("check -b a.json -c", write_file("a.json", FRAUD_TABLE))
    assert "threshold 0.5 by default" in result.stdout


def test_top_score_below_threshold_abstains_or_predicts_fallback():
    table = {"truth": list("aabb"), "prediction": list("aaba"), "sure": [0.9, 0.2, 0.9, 0.3]}
    policy = make_policy(input={"top_score": "sure"}, overall={"ece": {"max": 1}})

    assert summarize_model(table, policy).counts == {"a": {"a": 2}, "b": {"a": 1, "b": 1}}
    assert summarize_model(table, policy, threshold=0.5).counts == {
        "a": {"(no answer)": 1, "a": 1},
        "b": {"(no answer)": 1, "b": 1},
    }

    policy["input"]["fallback"] = "b"
    assert summarize_model(table, policy).counts == {"a": {"a": 1, "b": 1}, "b": {"b": 2}}

    # The Brier score needs the probability of every class.
    policy["overall"] = {"brier": {"max": 1}}
    assert "only the top score" in capture_error_message(policy, None, table, no_baseline=True)


@pytest.mark.parametrize("baseline_path", ["base.csv", "base.parquet", "base.json"])
def test_accept_stores_thresholded_predictions_and_scores(run_gate, write_file, baseline_path):
    write_file("gate.yaml", FRAUD_POLICY | {"classes": {"fraud": {"auc": {"max_drop": 0}}}})
    write_file("a.json", FRAUD_TABLE | {"id": list(range(12))})
    assert run_gate(f"accept -b {baseline_path} -c a.json --threshold 0.3").exit_code == 0

    report = run_gate(f"check -b {baseline_path} -c a.json --threshold 0.7 --format json").json

    baseline_metrics = report["baseline"]["classes"]["fraud"]
    candidate_metrics = report["candidate"]["classes"]["fraud"]
    assert baseline_metrics["tp"] == 6
    assert candidate_metrics["tp"] == 1
    assert report["lost"] == ["fraud"]
    assert baseline_metrics["auc"] == candidate_metrics["auc"] == pytest.approx(31 / 36)


def test_check_fails_if_threshold_file_change_since_base_ref_loses_class(
    run_gate, write_file, run_git
):
    write_file("gate.yaml", FRAUD_POLICY)
    write_file("a.json", FRAUD_TABLE)
    write_file("threshold.json", {"fraud": 0.3})
    run_git("add", ".")
    run_git("commit", "-m", "start")
    write_file("threshold.json", {"fraud": 0.7})
    write_file("b.json", FRAUD_TABLE)

    result = run_gate("check -b a.json -c b.json --threshold threshold.json --base-ref main")

    assert result.exit_code == 1


def test_verify_fails_if_recorded_threshold_is_edited(run_gate, write_file):
    write_file("gate.yaml", FRAUD_POLICY)
    write_file("a.json", FRAUD_TABLE)
    write_file("t.json", {"fraud": 0.3})
    command = "check -b a.json -c a.json --threshold t.json --record r.json --approver QA"
    assert run_gate(command).exit_code == 0
    assert run_gate("verify r.json").exit_code == 0

    record = json.loads(Path("r.json").read_text())
    record["predicate"]["options"]["threshold"] = 0.7

    assert run_gate("verify", write_file("r.json", record)).exit_code == 1
