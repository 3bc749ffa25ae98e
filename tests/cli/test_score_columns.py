"""Inference, validation and storage of score columns, and the thresholds that apply to them."""

import numpy as np
import pytest

import gate
from tests.cli.tables import (
    BASELINE_TABLE,
    load_policy_yaml,
    make_score_columns,
    read_baseline_header,
)
from tests.helpers import (
    capture_error_message,
    filter_checks,
    format_csv,
    make_policy,
    make_prediction_tables,
    make_scored_examples,
)

LARGE_LOGITS = np.linspace(40, 50, 40)
"""Increasing logits whose sigmoids all round to 1.0."""


# Inference


def test_scores_that_are_not_probabilities_must_be_named_in_policy(init_gate):
    y_true, scores = make_scored_examples("abc", row_count=90, seed=0)
    table = {"truth": y_true} | make_score_columns("abc", np.log(scores), "score_{}")

    message = capture_error_message(make_policy("abc"), table, table)
    assert "not probabilities that sum to one" in message

    init_gate(table)
    assert load_policy_yaml()["input"]["scores"] == "score_{label}"


@pytest.mark.parametrize("pattern", ["prob_{}", "{}"])
@pytest.mark.parametrize("scale", ["probability", "logit"])
def test_check_rejects_score_column_of_class_missing_from_policy(init_gate, pattern, scale):
    y_true, baseline_scores = make_scored_examples("ab", row_count=100, seed=0)
    spam_scores = np.where(np.arange(100) % 2, 0.7, 0.1)[:, None]
    candidate_scores = np.hstack([baseline_scores * (1 - spam_scores), spam_scores])
    if scale == "logit":
        baseline_scores = np.log(baseline_scores)
        candidate_scores = np.log(candidate_scores)
    truth_column = {"truth": y_true}
    baseline = truth_column | make_score_columns("ab", baseline_scores, pattern)
    candidate = truth_column | make_score_columns(["a", "b", "spam"], candidate_scores, pattern)

    check_candidate = init_gate(baseline, "--scale", scale)

    assert "spam" in check_candidate(candidate).stderr
    assert "spam" in capture_error_message(make_policy(), baseline, candidate, scale=scale)


def test_check_ignores_prob_max_column_that_matches_score_pattern():
    y_true, scores = make_scored_examples("ab", row_count=100, seed=0)
    table = {"truth": y_true, "prob_max": scores.max(axis=1)} | make_score_columns("ab", scores)

    assert gate.check(make_policy(), table, table)


def test_init_infers_no_label_from_p_value_column_that_matches_score_pattern(init_gate):
    rng = np.random.default_rng(0)
    y_true, scores = make_scored_examples("abc", row_count=90, seed=0)
    score_columns = make_score_columns("abc", scores, "p_{}")

    init_gate({"truth": y_true, "p_value": rng.random(90)} | score_columns)

    assert load_policy_yaml()["labels"] == list("abc")


def test_score_lists_require_label_order_which_init_infers(init_gate):
    score_lists = [[0.1, 0.9], [0.8, 0.2]] * 9
    table = {"truth": ["tern", "gull"] * 9, "probs": score_lists}

    policy = make_policy(["tern", "gull"])
    assert "matrix_order" in capture_error_message(table, policy=policy, function=gate.score)

    for scores, expected_labels in (
        (score_lists, ["gull", "tern"]),
        (score_lists[::-1], ["tern", "gull"]),
    ):
        baseline = table | {"probs": scores}
        check_candidate = init_gate(baseline)
        assert check_candidate(baseline).json["candidate"]["overall"]["accuracy"] == 1
        assert load_policy_yaml()["labels"] == expected_labels
        assert "matrix_order" in load_policy_yaml()["input"]


def test_score_column_named_after_label_0_requires_positive_which_init_infers(init_gate):
    table = {"truth": [0, 0, 1, 1], "prob_0": [0.9, 0.8, 0.2, 0.1]}

    message = capture_error_message(table, score_column="prob_0", function=gate.score)
    assert "the score of '0'" in message

    check_candidate = init_gate(table, "--score-column", "prob_0")
    assert check_candidate(table).json["candidate"]["overall"]["accuracy"] == 1
    assert load_policy_yaml()["positive"] == 0


# Storage


def test_accept_rejects_nan_scores_instead_of_dropping_them(init_gate, run_gate, write_file):
    y_true, scores = make_scored_examples("ab", row_count=100, seed=0)
    baseline = {"truth": y_true, "prediction": y_true} | make_score_columns("ab", scores)
    check_candidate = init_gate(baseline)

    assert "NaN" in check_candidate(baseline | {"prob_b": ["nan"] * 100}, "accept").stderr

    # The error is the same if the policy does not name the score columns.
    write_file("gate.yaml", make_policy())
    assert "NaN" in run_gate("accept -b baseline.csv -c p.csv").stderr
    assert read_baseline_header()[-1] == "stored_score_b"


@pytest.mark.parametrize(
    ("input_config", "make_columns"),
    [
        ({"score": "z", "scale": "logit"}, lambda logits: {"z": logits}),
        ({"score": "z"}, lambda logits: {"z": 10 ** (logits - 70)}),
        ({"score": "z", "scale": "log_probability"}, lambda logits: {"z": -(10**-logits)}),
        ({"scale": "logit"}, lambda logits: {"logit_1": 20 * logits, "logit_0": 0 * logits}),
    ],
    ids=["logit", "tiny", "log probability", "a logit for each"],
)
def test_auc_ranks_extreme_scores_before_rounding(run_gate, write_file, input_config, make_columns):
    policy = make_policy("01", input=input_config, each_class={"auc": {"max_drop": 0.01}})
    write_file("gate.yaml", policy)
    for path, logits in (("old.csv", LARGE_LOGITS), ("new.csv", LARGE_LOGITS[::-1])):
        write_file(path, format_csv({"truth": [0] * 20 + [1] * 20} | make_columns(logits)))

    assert run_gate("accept -b stored.csv -c old.csv").exit_code == 0

    for baseline_path in ("old.csv", "stored.csv"):
        report = run_gate(f"check -b {baseline_path} -c new.csv --format json").json
        checks = filter_checks(report, metric="auc")
        assert [(check["baseline"], check["candidate"]) for check in checks] == [(1, 0), (1, 0)]


@pytest.mark.parametrize("input_config", [{}, {"scores": "logit_{label}"}])
def test_score_requires_scale_if_policy_limits_log_loss(input_config):
    """Without the scale, the snapshot would omit a metric that the policy limits."""
    y_true, scores = make_scored_examples("ab", row_count=50, seed=0)
    table = {"truth": y_true} | make_score_columns("ab", np.log(scores), "logit_{}")
    policy = make_policy(input=input_config, overall={"log_loss": {"max_rise": 0}})

    assert "--scale" in capture_error_message(table, policy=policy, function=gate.score)


# Thresholds


def test_init_writes_threshold_that_later_checks_apply(init_gate):
    indices = np.arange(1000)
    baseline = BASELINE_TABLE | {"conf": np.where(indices % 7, 0.9, 0.3)}
    candidate = baseline | {"conf": np.where(indices % 3, baseline["conf"], 0.3)}

    check_candidate = init_gate(baseline, "--top-score-column", "conf", "--threshold", "0.5")

    assert check_candidate(candidate).exit_code == 1
    assert load_policy_yaml()["data"]["threshold"] == "0.5"


@pytest.mark.parametrize("task", ["single_label", "multi_label"])
def test_check_requires_threshold_if_baseline_was_stored_with_one(run_gate, write_file, task):
    y_true, scores = make_scored_examples("ab", row_count=100, seed=0)
    write_file("p.csv", format_csv({"truth": y_true} | make_score_columns("ab", scores)))
    write_file("gate.yaml", make_policy(positive="b", task=task))

    for flags, exit_code_without_flags in (("", 0), ("--threshold 0.7", 2)):
        assert run_gate(f"accept -b b.csv -c p.csv --force {flags}").exit_code == 0
        assert run_gate("check -b b.csv -c p.csv").exit_code == exit_code_without_flags
        assert run_gate(f"check -b b.csv -c p.csv {flags}").exit_code == 0


def test_unknown_prediction_becomes_fallback_label_only_below_threshold():
    baseline, candidate = make_prediction_tables(
        ("a", "a", "a", 20, 0.9), ("b", "b", "z", 20, 0.9), conf=4
    )
    policy = make_policy(input={"top_score": "conf", "fallback": "b"})

    assert "unknown label 'z'" in capture_error_message(policy, baseline, candidate, threshold=0.6)

    policy["unknown_predictions"] = "abstain"
    assert gate.check(policy, baseline, candidate, threshold=0.6).lost == ["b"]

    low_confidence_candidate = candidate | {"conf": [0.9] * 20 + [0.1] * 20}
    assert gate.check(policy, baseline, low_confidence_candidate, threshold=0.6)


@pytest.mark.parametrize("threshold", [0, -1, 1, {"a": 0, "b": 0.5}])
def test_check_rejects_threshold_on_logit_scale(threshold):
    table = {"truth": ["a", "b"] * 9, "logit_a": [3, -3] * 9, "logit_b": [-3, 3] * 9}
    policy = make_policy(task="multi_label", input={"scale": "logit"})

    message = capture_error_message(policy, table, table, threshold=threshold)

    assert "a threshold is a probability" in message
