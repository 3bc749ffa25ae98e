"""Inference of the prediction and label-set columns, and errors where the choice is ambiguous."""

import csv

import numpy as np
import pytest

import gate
from tests.cli.tables import (
    BASELINE_TABLE,
    CANDIDATE_TABLE,
    INDICATORS,
    load_policy_yaml,
    make_indicator_table,
    make_score_columns,
    rename_columns,
)
from tests.helpers import (
    capture_error_message,
    drop_columns,
    format_csv,
    make_policy,
    make_prediction_tables,
    make_scored_examples,
)


def make_logit_table(mispredictions, prediction_column="output"):
    """Return a table with accurate logits and a separate column of predictions.

    `mispredictions` maps a true label to its prediction. All other predictions are correct.
    """
    y_true, scores = make_scored_examples("abc", row_count=300, seed=0, signal=5)
    logit_columns = make_score_columns("abc", np.log(scores), "logit_{}")
    y_pred = [mispredictions.get(label, label) for label in y_true]
    return {"id": range(300), "truth": y_true, **logit_columns, prediction_column: y_pred}


# The prediction column


def test_numbered_feature_columns_are_not_inferred_as_scores(init_gate):
    rng = np.random.default_rng(0)
    tables = make_prediction_tables(("0", "0", "0", 50), ("1", "1", "1", 50), ("2", "2", "0", 20))
    features = {f"feature_{index}": rng.normal(size=120) for index in range(6)}
    baseline, candidate = (
        rename_columns(table, truth="label", prediction="output") | features for table in tables
    )

    assert "it may be 'output'" in capture_error_message(make_policy("012"), baseline, candidate)

    check_candidate = init_gate(baseline)
    assert check_candidate(candidate).json["lost"] == ["2"]


@pytest.mark.parametrize("pattern", ["topic_{}", "prob_{}"])
def test_check_rejects_scores_with_possible_prediction_column(pattern):
    y_true, scores = make_scored_examples("abc", row_count=90, seed=0)
    table = {"truth": y_true, "output": y_true} | make_score_columns("abc", scores, pattern)

    assert "it may be 'output'" in capture_error_message(make_policy("abc"), table, table)
    assert gate.check(make_policy("abc"), table, table, prediction_column="")


@pytest.mark.parametrize("flags", [(), ("--scores", "logit_{label}")])
def test_prediction_column_takes_precedence_over_scores(init_gate, flags):
    check_candidate = init_gate(make_logit_table({}), *flags)
    assert check_candidate(make_logit_table({"c": "a"})).json["lost"] == ["c"]


@pytest.mark.parametrize("column_name", ["decision", "baseline_pred"])
def test_scores_only_policy_rejects_new_possible_prediction_column(init_gate, column_name):
    check_candidate = init_gate(drop_columns(make_logit_table({}), "output"))

    result = check_candidate(make_logit_table({}, prediction_column=column_name))

    assert f"it may be '{column_name}'" in result.stderr


def test_copy_of_true_labels_is_not_used_as_prediction(init_gate, write_file):
    ids = BASELINE_TABLE["id"]
    write_file("gold.csv", format_csv({"id": ids, "label": BASELINE_TABLE["truth"]}))
    baseline = {"id": ids, "label": BASELINE_TABLE["prediction"]}
    check_candidate = init_gate(baseline, "--truth", "gold.csv")

    # `label` holds the baseline's predictions, but the candidate's true labels.
    candidate = rename_columns(drop_columns(CANDIDATE_TABLE, "lang"), truth="label")

    assert "could each be" in check_candidate(candidate).stderr


def test_integer_ids_and_predictions_are_not_inferred_as_scores(run_gate, write_file):
    write_file("g.csv", "id,truth\n0,0\n1,1\n2,2\n3,1\n")
    write_file("p.csv", "id,prediction\n0,0\n1,1\n2,2\n3,2\n")

    assert run_gate("init p.csv --truth g.csv -b b.csv").exit_code == 0
    assert run_gate("check --format json").json["candidate"]["overall"]["accuracy"] == 0.75


def test_long_text_column_does_not_change_csv_field_size_limit(write_file):
    size_limit = csv.field_size_limit()
    long_text = "x" * (size_limit + 1)
    write_file("p.csv", format_csv({"truth": ["a"], "prediction": ["a"], "text": [long_text]}))

    assert gate.score("p.csv").to_dict()["examples"] == 1
    assert csv.field_size_limit() == size_limit


# Label sets


def test_init_writes_inferred_label_separator(init_gate):
    label_sets = ["a", "b", "a;b"] * 10

    init_gate({"truth": label_sets, "prediction": label_sets})

    policy = load_policy_yaml()
    assert policy["task"] == "multi_label"
    assert policy["input"]["separator"] == ";"


def test_init_accepts_label_lists_with_score_columns(init_gate):
    """`init_gate` asserts that `gate init` succeeds and that the table then passes."""
    init_gate(
        {
            "truth": [["a"], ["a", "b"], ["b"]] * 20,
            "prob_a": [0.9, 0.8, 0.3] * 20,
            "prob_b": [0.3, 0.8, 0.9] * 20,
        }
    )


def test_init_distinguishes_indicator_columns_from_binary_slice_column(init_gate):
    prediction_columns = {f"pred_{label}": column for label, column in INDICATORS.items()}

    init_gate(INDICATORS | prediction_columns | {"is_mobile": [0, 1] * 40})

    policy = load_policy_yaml()
    assert policy["labels"] == ["a", "b"]
    assert policy["slices"]["columns"] == ["is_mobile"]


def test_indicator_column_of_unknown_label_is_rejected_or_counted_as_error(init_gate):
    baseline = make_indicator_table()
    candidate = baseline | {"pred_z": [1] * 80}

    check_candidate = init_gate(baseline)
    assert "unknown label 'z'" in check_candidate(candidate).stderr
    assert load_policy_yaml()["input"] == {"truth": "true_{label}", "prediction": "pred_{label}"}

    policy = make_policy(task="multi_label", unknown_predictions="abstain")
    report = gate.check(policy, baseline, candidate).to_dict()
    assert report["candidate"]["overall"]["micro_precision"] == 0.5


def test_missing_indicator_columns_do_not_fall_back_to_scores(init_gate):
    score_columns = {f"prob_{label}": np.add(column, 1) / 3 for label, column in INDICATORS.items()}
    baseline = make_indicator_table() | score_columns
    check_candidate = init_gate(baseline)

    result = check_candidate(drop_columns(baseline, "pred_a", "pred_b"))

    assert "no columns 'pred_{label}'" in result.stderr
