"""The weight column, which weights every rate, alone and together with a group column."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import gate
from gate.render import render
from tests.helpers import (
    capture_error_message,
    drop_columns,
    filter_checks,
    format_csv,
    get_single_check,
    make_policy,
    make_prediction_tables,
    make_scored_examples,
    select_rows,
)
from tests.rules.policies_and_tables import (
    MIN_AND_DROP_LIMITS,
    RECALL_DROP_LIMIT,
    make_patient_tables,
)

WEIGHTED_INPUT = {"input": {"weight": "w"}}
WEIGHTS = st.sampled_from([0, 0.1, 0.25, 1, 3.7, 1e-4, 250])


@given(rows=st.lists(st.tuples(*[st.sampled_from("abc")] * 2, WEIGHTS)))
def test_weighted_metrics_equal_scikit_learn(rows):
    one_correct_row_per_class = [(label, label, 1) for label in "abc"]
    y_true, y_pred, weights = zip(*one_correct_row_per_class, *rows, strict=True)
    arguments = {"y_true": y_true, "y_pred": y_pred, "sample_weight": weights}
    expected = {
        "accuracy": metrics.accuracy_score(**arguments),
        "balanced_accuracy": metrics.balanced_accuracy_score(**arguments),
        "mcc": metrics.matthews_corrcoef(**arguments),
    }
    for average in ("macro", "weighted", "micro"):
        *values, _ = metrics.precision_recall_fscore_support(**arguments, average=average)
        for metric, value in zip(("precision", "recall", "f1"), values, strict=True):
            expected[f"{average}_{metric}"] = value

    table = {"truth": y_true, "prediction": y_pred, "w": weights}
    snapshot = gate.score(table, policy=make_policy("abc", **WEIGHTED_INPUT)).to_dict()

    assert {name: snapshot["overall"][name] for name in expected} == pytest.approx(expected)
    assert snapshot["classes"]["a"]["support"] == y_true.count("a")


def test_weighted_score_metrics_equal_scikit_learn():
    y_true, scores = make_scored_examples("abc", 90, seed=4)
    weights = np.random.default_rng(0).random(90)
    is_class_a = np.array(y_true) == "a"
    table = {"truth": y_true, "scores": scores, "w": weights}

    snapshot = gate.score(table, weight_column="w").to_dict()

    for metric, compute_metric in (
        ("auc", metrics.roc_auc_score),
        ("average_precision", metrics.average_precision_score),
    ):
        expected = compute_metric(is_class_a, scores[:, 0], sample_weight=weights)
        assert snapshot["classes"]["a"][metric] == pytest.approx(expected)
    expected_log_loss = metrics.log_loss(y_true, scores, sample_weight=weights)
    assert snapshot["overall"]["log_loss"] == pytest.approx(expected_log_loss)


@pytest.mark.parametrize("weight", [0.001, 1, 1000])
def test_uniform_weights_keep_statuses_p_values_and_intervals(weight):
    policy = make_policy("abc", evidence="significant", **MIN_AND_DROP_LIMITS)
    tables = make_prediction_tables(
        ("a", "a", "b", 9, weight),
        ("a", "a", "a", 11, weight),
        ("b", "c", "b", 4, weight),
        ("c", "c", "c", 9, weight),
        w=4,
    )

    unweighted_checks = filter_checks(gate.check(policy, *tables))
    weighted_checks = filter_checks(gate.check(policy | WEIGHTED_INPUT, *tables))

    for unweighted, weighted in zip(unweighted_checks, weighted_checks, strict=True):
        assert unweighted["status"] == weighted["status"]
        assert unweighted["p_value"] == pytest.approx(weighted["p_value"])
        assert unweighted["interval"] == pytest.approx(weighted["interval"], abs=1e-4)


@pytest.mark.parametrize(("regressed_count", "expected_lost"), [(4, []), (5, ["a"])])
def test_capability_rule_weights_recall_but_min_loss_counts_rows(regressed_count, expected_lost):
    tables = make_prediction_tables(
        ("a", "a", "b", regressed_count, 100), ("a", "a", "a", 30, 1), ("b", "b", "b", 9, 999), w=4
    )
    assert gate.check(make_policy(**WEIGHTED_INPUT), *tables).lost == expected_lost


@pytest.mark.parametrize(
    ("relative_weight", "should_pass"), [(1, True), (0.2, True), (0.01, False), (0, False)]
)
def test_rows_reweighted_to_nearly_zero_count_as_removed(relative_weight, should_pass):
    policy = make_policy(test_set="may_change", **WEIGHTED_INPUT, **RECALL_DROP_LIMIT)
    table, _ = make_patient_tables(0, 10)
    baseline = table | {"w": [1000] * 405}
    candidate = table | {"w": [relative_weight] * 40 + [1] * 365}

    report = gate.check(policy, baseline, candidate)

    assert report.passed == should_pass
    assert report.to_dict()["test_set"]["reweighted"] == 405


# Weights together with groups

POLICY = make_policy(input={"group": "patient", "weight": "w"}, **RECALL_DROP_LIMIT)
# The candidate misclassifies 1 of 19 rows, which has half of the weight of class a.
BASELINE, CANDIDATE = make_prediction_tables(
    ("a", "a", "a", 9, "p", 1),
    ("a", "a", "b", 1, "q", 9),
    ("b", "b", "b", 9, "q", 0.1),
    patient=4,
    w=5,
)
INVALID_WEIGHTS = [-1, None, "nan", float("inf"), "1e999", "heavy"]


@pytest.mark.parametrize(
    ("column", "value", "expected_message"),
    [
        ("patient", " ", "empty group"),
        ("patient", "r", "the group differs"),
        *(("w", weight, "the weight '") for weight in INVALID_WEIGHTS),
        ("w", 1.01, "the weight differs"),
        ("w", "1,000", "thousands"),
    ],
)
def test_check_rejects_invalid_or_mismatched_group_or_weight(column, value, expected_message):
    candidate = CANDIDATE | {column: [value, *CANDIDATE[column][1:]]}
    assert expected_message in capture_error_message(POLICY, BASELINE, candidate)


def test_check_rejects_baseline_without_group_or_weight_column():
    for column in ("patient", "w"):
        message = capture_error_message(POLICY, drop_columns(BASELINE, column), CANDIDATE)
        assert f"no column '{column}'" in message
    assert "a matrix has none" in capture_error_message(POLICY, [[10, 0], [0, 9]], CANDIDATE)


def test_check_rejects_all_zero_weights():
    candidate = CANDIDATE | {"w": [0] * 19}
    assert "every weight is 0" in capture_error_message(POLICY, BASELINE, candidate)


def test_check_accepts_weights_saved_as_float32_or_with_decimal_comma():
    float32_weights = np.float32(CANDIDATE["w"]).astype(float)
    decimal_comma_weights = [str(weight).replace(".", ",") for weight in CANDIDATE["w"]]

    for weights in (float32_weights, decimal_comma_weights):
        report = gate.check(POLICY, BASELINE, CANDIDATE | {"w": weights})
        assert get_single_check(report, status="fail")["candidate"] == 0.5


def test_snapshot_with_groups_and_weights_supports_only_observed_evidence():
    snapshot = gate.score(BASELINE, policy=POLICY)

    report = gate.check(POLICY, snapshot, CANDIDATE)

    check = get_single_check(report, status="fail")
    assert (check["baseline"], check["candidate"], check["interval"]) == (1, 0.5, None)
    render(report, "html")  # must not raise for a check without an interval
    for evidence in ("significant", "proven"):
        policy = POLICY | {"evidence": evidence}
        assert "gate accept" in capture_error_message(policy, snapshot, CANDIDATE)


def test_check_rejects_snapshot_with_different_groups_or_weights():
    snapshot = gate.score(BASELINE, policy=POLICY)
    reweighted = CANDIDATE | {"w": [1] * 19}
    regrouped = CANDIDATE | {"patient": [1] * 19}

    assert "weights of class 'a' differ" in capture_error_message(POLICY, snapshot, reweighted)
    assert "2 and 1 groups" in capture_error_message(POLICY, snapshot, regrouped)
    assert "is weighted" in capture_error_message(make_policy(), snapshot, CANDIDATE)
    assert "gate accept" in capture_error_message(POLICY, gate.score(BASELINE), CANDIDATE)


@pytest.mark.parametrize("dropped_column", ["", "id"], ids=["with ids", "without ids"])
def test_accept_stores_groups_and_weights(run_gate, write_file, dropped_column):
    write_file("gate.yaml", POLICY | {"evidence": "proven"})
    write_file("old.csv", format_csv(drop_columns(BASELINE, dropped_column)))
    write_file("new.csv", format_csv(drop_columns(CANDIDATE, dropped_column)))

    assert run_gate("accept -b base.csv -c old.csv").exit_code == 0

    original_report = run_gate("check -b old.csv -c new.csv --format json").json
    stored_report = run_gate("check -b base.csv -c new.csv --format json").json
    assert original_report["checks"] == stored_report["checks"]


def test_reweighting_or_removing_regressed_row_fails():
    policy = POLICY | {"test_set": "may_change"}
    reweighted = CANDIDATE | {"w": [1] * 9 + [0.01] * 10}
    without_regressed_row = select_rows(CANDIDATE, [*range(9), *range(10, 19)])

    for candidate in (reweighted, without_regressed_row):
        report = gate.check(policy, BASELINE, candidate)
        assert get_single_check(report, status="fail")["metric"] == "test_set"
