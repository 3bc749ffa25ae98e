"""Which failures a waiver covers, when it expires, and the recovery targets in its `owed` list."""

import json
from pathlib import Path

import pytest
import yaml

import gate
from tests.helpers import (
    WAIVER_METADATA,
    filter_checks,
    format_csv,
    get_single_check,
    make_policy,
    make_prediction_tables,
    make_recall_matrices,
)

MIN_RECALL = {"recall": {"min": 0.7}}
EXPIRY_DATE = "2027-03-01"
DAY_AFTER_EXPIRY = "2027-03-02"
RECALL_WAIVER = WAIVER_METADATA | {
    "class": "a",
    "metric": "recall",
    "worst": 0.6,
    "expires": EXPIRY_DATE,
}
CAPABILITY_WAIVER = WAIVER_METADATA | {"class": "a", "metric": "capability"}


def run_check(candidate_true_positives, *waivers, as_of=EXPIRY_DATE, **policy_keys):
    """Return the report under `MIN_RECALL` and `waivers`. `policy_keys` override the policy's.

    Class a has 100 examples, of which the baseline detects 80.
    """
    policy = make_policy(each_class=MIN_RECALL, waivers=list(waivers)) | policy_keys
    matrices = make_recall_matrices(80, candidate_true_positives, support=100)
    return gate.check(policy, *matrices, as_of=as_of)


# The worst value and the expiry date


def test_waiver_applies_at_worst_value_on_expiry_date():
    report = run_check(60, RECALL_WAIVER)

    assert report.passed
    assert get_single_check(report, status="waived")["waiver"]["owner"] == "ml-team"
    assert not filter_checks(report, metric="waiver")


def test_waiver_does_not_apply_below_worst_value():
    report = run_check(59, RECALL_WAIVER)
    assert "accepts no worse than 0.600" in get_single_check(report, status="fail")["message"]


def test_waiver_does_not_apply_after_expiry_date():
    report = run_check(60, RECALL_WAIVER, as_of=DAY_AFTER_EXPIRY)

    assert "expired on 2027-03-01" in get_single_check(report, status="fail")["message"]
    assert get_single_check(report, metric="waiver", limit="expired")["status"] == "warn"


def test_renewed_waiver_applies_while_expired_waiver_remains_in_policy():
    renewed_waiver = RECALL_WAIVER | {"expires": "2027-04-01"}
    assert run_check(60, RECALL_WAIVER, renewed_waiver, as_of=DAY_AFTER_EXPIRY).passed


def test_failure_message_names_later_of_two_expired_waivers():
    waiver = WAIVER_METADATA | {"class": "a", "metric": "recall", "worst": 0}
    waivers = [waiver | {"expires": date} for date in ("2020-01-01", "2021-01-01")]
    policy = make_policy(waivers=waivers, classes={"a": {"recall": {"min": 0.9}}})

    report = gate.check(policy, *make_recall_matrices(9, 8, support=10), as_of="2022-01-01")

    assert "its waiver expired on 2021-01-01" in get_single_check(report, status="fail")["message"]


def test_waiver_does_not_cover_undefined_value():
    waiver = RECALL_WAIVER | {"metric": "precision", "worst": 0}
    policy = make_policy(classes={"a": {"precision": {"min": 0.5}}}, waivers=[waiver])
    matrices = make_recall_matrices(0, 0, support=10)
    assert not gate.check(policy, *matrices, as_of="2027-01-01").passed


@pytest.mark.parametrize(("worst_count", "should_pass"), [(40, True), (39, False)])
def test_confusion_waiver_covers_its_cell_up_to_worst_count(worst_count, should_pass):
    confusion = {"truth": "a", "prediction": "b", "count": {"max": 0}}
    policy_keys = {"each_class": {}, "confusions": [confusion]}
    waiver = RECALL_WAIVER | {"metric": "count", "prediction": "b", "worst": worst_count}

    assert run_check(60, waiver, **policy_keys).passed is should_pass
    assert not run_check(60, waiver | {"prediction": "a"}, **policy_keys).passed


def test_waiver_covers_inconclusive_check_at_or_above_worst_value():
    """Otherwise a model that violates a proven limit would pass, and a better model would not."""
    for true_positives in (60, 72, 90):
        assert run_check(true_positives, RECALL_WAIVER, evidence="proven").passed

    stricter_waiver = RECALL_WAIVER | {"worst": 0.75}
    assert run_check(72, stricter_waiver, evidence="proven").verdict == "inconclusive"


# Matching a waiver to checks


@pytest.mark.parametrize("waiver_keys", [{"class": "b"}, {"metric": "f1"}])
def test_waiver_for_other_class_or_metric_is_reported_as_unused(waiver_keys):
    report = run_check(60, RECALL_WAIVER | waiver_keys)

    assert not report.passed
    assert get_single_check(report, metric="waiver", limit="unused")["status"] == "warn"


def test_waiver_without_class_covers_overall_metric_or_else_every_class():
    tables = make_prediction_tables(("a", "a", "b", 4), ("a", "a", "a", 6), ("b", "b", "b", 9))
    flip_limit = {"flip_rate": {"max": 0}}
    waivers = [
        WAIVER_METADATA | {"metric": "flip_rate", "worst": 1},
        WAIVER_METADATA | {"metric": "recall", "worst": 0.6},
    ]
    policy = make_policy(overall=flip_limit, each_class=flip_limit | MIN_RECALL, waivers=waivers)

    waived_checks = filter_checks(gate.check(policy, *tables), status="waived")

    waived_targets = [(check["class"], check["metric"]) for check in waived_checks]
    assert waived_targets == [(None, "flip_rate"), ("a", "recall")]


def test_class_waiver_covers_metric_that_also_exists_overall():
    tables = make_prediction_tables(("a", "a", "b", 1), ("a", "a", "a", 6), ("b", "b", "b", 9))
    waiver = WAIVER_METADATA | {"class": "a", "metric": "flip_rate", "worst": 1}
    policy = make_policy(each_class={"flip_rate": {"max": 0}}, waivers=[waiver])
    assert gate.check(policy, *tables).passed


@pytest.mark.parametrize(
    ("waiver_keys", "expected_sites"),
    [
        ({"metric": "recall", "worst": 0}, {None}),
        ({"metric": "recall", "worst": 0, "slice": {"site": 1}}, {"1.0"}),
        ({"metric": "capability", "slice": {"site": 2}}, {"2.0"}),
        ({"metric": "capability"}, {None, "1.0", "2.0"}),
    ],
)
def test_only_capability_waiver_covers_slices_that_it_does_not_name(waiver_keys, expected_sites):
    """In `expected_sites`, None is the whole test set."""
    tables = make_prediction_tables(
        ("a", "a", "b", 6, 1.0), ("a", "a", "b", 6, 2.0), ("b", "b", "b", 1, 1.0), site=4
    )
    policy = make_policy(
        each_class=MIN_RECALL,
        slices={"columns": ["site"], "each_class": MIN_RECALL},
        waivers=[WAIVER_METADATA | {"class": "a"} | waiver_keys],
    )

    waived_checks = filter_checks(gate.check(policy, *tables), status="waived")

    waived_sites = {check["slice"] and check["slice"]["site"] for check in waived_checks}
    assert waived_sites == expected_sites


# Capability waivers


def test_recall_waiver_does_not_cover_lost_class():
    report = run_check(0, RECALL_WAIVER | {"worst": 0})
    assert get_single_check(report, status="fail")["metric"] == "capability"


def test_capability_waiver_covers_lost_class_and_its_recall_limit():
    report = run_check(0, CAPABILITY_WAIVER)

    assert report.passed is True
    assert report.lost == ["a"]
    waived_metrics = {check["metric"] for check in filter_checks(report, status="waived")}
    assert waived_metrics == {"capability", "recall"}


def test_capability_waiver_does_not_cover_overall_or_support_limits():
    assert not run_check(0, CAPABILITY_WAIVER, overall={"accuracy": {"min": 0.9}}).passed
    assert not run_check(0, CAPABILITY_WAIVER, classes={"a": {"support": {"min": 200}}}).passed


@pytest.mark.parametrize(
    ("candidate_true_positives", "expected_precision_status", "expected_unused_count"),
    [(50, "fail", 1), (0, "waived", 0)],
)
def test_capability_waiver_covers_class_limits_only_if_lost_and_never_confusions(
    candidate_true_positives, expected_precision_status, expected_unused_count
):
    tables = make_prediction_tables(
        ("A", "A", "A", 60),
        ("A", "A", "B", 40),
        ("B", "B", "B", candidate_true_positives),
        ("B", "B", "A", 50 - candidate_true_positives),
        ("B", "A", "A", 1),
    )
    policy = make_policy(
        "AB",
        classes={"B": {"precision": {"max_drop": 0.05}}},
        confusions=[{"truth": "B", "prediction": "A", "count": {"max": 0}}],
        waivers=[WAIVER_METADATA | {"class": "B", "metric": "capability"}],
    )

    report = gate.check(policy, *tables)

    assert get_single_check(report, metric="count")["status"] == "fail"
    assert get_single_check(report, metric="precision")["status"] == expected_precision_status
    assert len(filter_checks(report, limit="unused")) == expected_unused_count


def test_capability_waiver_for_slice_covers_class_limits_in_that_slice():
    tables = make_prediction_tables(
        ("a", "a", "b", 5, "x"), ("a", "a", "a", 99, "y"), ("b", "b", "b", 99, "y"), site=4
    )
    policy = make_policy(
        slices={"columns": ["site"], "classes": {"a": {"recall": {"min": 0.5}}}},
        waivers=[CAPABILITY_WAIVER | {"slice": {"site": "x"}}],
    )

    waived_checks = filter_checks(gate.check(policy, *tables), status="waived")

    assert [check["metric"] for check in waived_checks] == ["capability", "recall"]


def test_capability_waiver_applies_while_neither_model_detects_class():
    policy = make_policy(each_class=MIN_RECALL, waivers=[CAPABILITY_WAIVER])

    report = gate.check(policy, *make_recall_matrices(0, 0, support=100))

    assert report.passed
    assert not filter_checks(report, metric="waiver")
    assert not gate.check(policy, *make_recall_matrices(0, 10, support=100)).passed


# Recovery targets


@pytest.mark.parametrize(
    ("policy_keys", "waiver_keys", "regressed_rows", "expected_target"),
    [
        (
            {},
            {"metric": "capability", "class": "a"},
            ("a", "a", "b", 10),
            {"metric": "recall", "min": 0.5},
        ),
        (
            {},
            {"metric": "capability", "class": "a"},
            ("b", "b", "a", 30),
            {"metric": "f1", "min": 0.5},
        ),
        (
            {"overall": {"mean_cost": {"max_rise": 0.001}}, "costs": {"default": 1}},
            {"metric": "mean_cost", "worst": 1},
            ("b", "b", "a", 1),
            {"metric": "mean_cost", "max": 0.001},
        ),
    ],
)
def test_accept_records_recovery_target_for_waived_regression(
    run_gate, write_file, policy_keys, waiver_keys, regressed_rows, expected_target
):
    policy = make_policy(**policy_keys, waivers=[WAIVER_METADATA | waiver_keys])
    baseline, candidate = make_prediction_tables(
        ("a", "a", "a", 2), ("b", "b", "b", 200), regressed_rows
    )
    write_file("gate.yaml", yaml.safe_dump(policy))
    write_file("b.csv", format_csv(baseline))
    write_file("c.csv", format_csv(candidate))

    assert run_gate("accept -b b.csv -c c.csv").exit_code == 0

    updated_policy = yaml.safe_load(Path("gate.yaml").read_text())
    (recovery_target,) = updated_policy["waivers"][0]["owed"]
    assert expected_target.items() <= recovery_target.items(), json.dumps(recovery_target)


def test_unmet_recovery_target_is_waived_only_down_to_worst_value():
    recovery_targets = [{"class": "a", "metric": "recall", "min": 0.9}]
    waiver_keys = {"metric": "recall", "class": "a", "worst": 0.7, "owed": recovery_targets}
    policy = make_policy(waivers=[WAIVER_METADATA | waiver_keys])

    assert gate.check(policy, *make_recall_matrices(70, 70, support=100)).verdict == "pass"
    assert gate.check(policy, *make_recall_matrices(70, 69, support=100)).verdict == "fail"
