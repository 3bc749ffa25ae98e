"""Limits and the capability rule within slices, and validation of the slice columns."""

import pytest

import gate
from tests.helpers import (
    capture_error_message,
    drop_columns,
    filter_checks,
    get_single_check,
    make_policy,
    make_prediction_tables,
)

BASELINE, CANDIDATE = make_prediction_tables(
    ("a", "a", "b", 4, "de"),
    ("a", "a", "a", 6, "de"),
    ("b", "b", "b", 20, "de"),
    ("a", "b", "a", 9, "en"),
    ("b", "b", "b", 40, "en"),
    ("b", "b", "a", 1, ""),
    language=4,
)


def make_slice_policy(**slice_keys):
    """Return a policy that limits the accuracy drop per language, with `slice_keys` in `slices`."""
    limits = {"accuracy": {"max_drop": 0.03}}
    return make_policy(slices={"columns": ["language"], "overall": limits, **slice_keys})


def get_accuracy_statuses(report):
    """Return the status of each accuracy check in `report`, by language."""
    checks = filter_checks(report, metric="accuracy")
    return {check["slice"]["language"]: check["status"] for check in checks}


# Limits


def test_slice_fails_although_overall_accuracy_rises():
    report = gate.check(make_slice_policy(), BASELINE, CANDIDATE)

    assert get_accuracy_statuses(report) == {"": "fail", "de": "fail", "en": "pass"}
    assert "although accuracy rose" in report.summary


@pytest.mark.parametrize(("min_support", "expected_german_status"), [(30, "fail"), (31, "skipped")])
def test_checks_below_min_support_are_reported_as_skipped(min_support, expected_german_status):
    policy = make_slice_policy(min_support=min_support, each_class={"recall": {"max_drop": 0}})

    report = gate.check(policy, BASELINE, CANDIDATE)

    expected_statuses = {"": "skipped", "de": expected_german_status, "en": "pass"}
    assert get_accuracy_statuses(report) == expected_statuses
    recall_checks = filter_checks(report, metric="recall")
    assert [
        (check["class"], check["slice"]) for check in recall_checks if check["status"] != "skipped"
    ] == [("b", {"language": "en"})]


@pytest.mark.parametrize(("min_support", "expected_recall_status"), [(10, "fail"), (11, "skipped")])
def test_min_support_is_inclusive_and_does_not_skip_support_limit(
    min_support, expected_recall_status
):
    tables = make_prediction_tables(
        ("a", "a", "b", 2, "x"), ("a", "a", "a", 8, "x"), ("b", "b", "b", 9, "y"), site=4
    )
    limits = {"a": {"recall": {"min": 0.9}, "support": {"min": 12}}}
    slices = {"columns": ["site"], "min_support": min_support, "classes": limits}

    report = gate.check(make_policy(slices=slices), *tables)

    recall_check = get_single_check(report, metric="recall", slice={"site": "x"})
    support_check = get_single_check(report, metric="support", slice={"site": "x"})
    assert recall_check["status"] == expected_recall_status
    assert support_check["status"] == "fail"


def test_class_support_limit_applies_in_slices_below_min_support():
    policy = make_slice_policy(min_support=99, classes={"a": {"support": {"min": 10}}})
    failed_checks = filter_checks(gate.check(policy, BASELINE, CANDIDATE), status="fail")
    assert [check["slice"]["language"] for check in failed_checks] == ["", "en"]


def test_each_class_support_limit_applies_in_slices_below_min_support():
    policy = make_slice_policy(min_support=99, each_class={"support": {"min": 1}})
    assert get_single_check(gate.check(policy, BASELINE, CANDIDATE), status="fail")["class"] == "a"


@pytest.mark.parametrize(("slice_count", "expected_verdict"), [(1, "fail"), (2, "pass")])
def test_multiple_testing_correction_counts_every_slice(slice_count, expected_verdict):
    """Five negative flips have a p-value of 1/32, which is between 0.05 / 2 and 0.05."""
    unchanged = [
        (label, label, label, 20, language) for label in "ab" for language in range(slice_count)
    ]
    tables = make_prediction_tables(("a", "a", "b", 5, 0), *unchanged, language=4)
    policy = make_slice_policy() | {"evidence": "significant"}

    assert gate.check(policy, *tables).verdict == expected_verdict


def test_slice_metrics_use_row_weights():
    tables = make_prediction_tables(
        ("a", "a", "b", 1, "de", 50),
        ("a", "a", "a", 50, "de", 1),
        ("b", "b", "b", 50, "en", 1),
        language=4,
        w=5,
    )
    report = gate.check(make_slice_policy(), *tables, weight_column="w")
    assert get_single_check(report, status="fail")["candidate"] == 0.5


# The capability rule


@pytest.mark.parametrize(
    ("negative_flip_count", "both_correct_count", "expected_verdict"),
    [(4, 0, "pass"), (5, 0, "fail"), (5, 4, "fail"), (5, 5, "pass")],
)
def test_capability_rule_applies_in_slices_below_min_support(
    negative_flip_count, both_correct_count, expected_verdict
):
    tables = make_prediction_tables(
        ("a", "a", "b", negative_flip_count, "de"),
        ("a", "a", "a", both_correct_count, "de"),
        ("a", "a", "a", 50, "en"),
        ("b", "b", "b", 9, "en"),
        language=4,
    )

    report = gate.check(make_slice_policy(min_support=99), *tables)

    assert report.verdict == expected_verdict
    assert report.lost == []


def test_class_with_exactly_min_found_true_positives_can_be_lost_in_slice():
    tables = make_prediction_tables(
        ("a", "a", "b", 5, "de"), ("a", "a", "a", 50, "en"), ("b", "b", "b", 9, "en"), language=4
    )
    policy = make_slice_policy(min_support=99) | {"capability": {"min_found": 5}}
    assert not gate.check(policy, *tables).passed


@pytest.mark.parametrize(("true_positives", "expected_verdict"), [(4, "pass"), (5, "fail")])
def test_excess_false_positives_fail_in_slice_below_min_support(true_positives, expected_verdict):
    tables = make_prediction_tables(
        ("b", "b", "b", true_positives, "de"),
        ("a", "a", "b", 20, "de"),
        ("a", "a", "a", 80, "de"),
        ("b", "b", "b", 99, "en"),
        language=4,
    )
    assert gate.check(make_slice_policy(min_support=999), *tables).verdict == expected_verdict


@pytest.mark.parametrize(("true_positives", "should_pass"), [(4, True), (5, False)])
def test_excess_false_positives_fail_only_in_slice_with_min_loss_true_positives(
    true_positives, should_pass
):
    tables = make_prediction_tables(
        ("a", "a", "a", true_positives, "x"),
        ("b", "b", "a", 11, "x"),
        ("b", "b", "b", 50, "x"),
        ("a", "a", "a", 99, "y"),
        ("b", "b", "b", 99, "y"),
        site=4,
    )
    assert gate.check(make_policy(slices={"columns": ["site"]}), *tables).passed == should_pass


# Slice columns


def test_snapshot_baseline_gives_same_slice_statuses_as_table():
    policy = make_slice_policy()
    snapshot = gate.score(BASELINE, policy=policy)

    snapshot_report = gate.check(policy, snapshot, CANDIDATE)
    table_report = gate.check(policy, BASELINE, CANDIDATE)

    assert get_accuracy_statuses(snapshot_report) == get_accuracy_statuses(table_report)


def test_slice_policy_rejects_snapshot_without_slices():
    snapshot = gate.score(BASELINE)
    assert "gate score -p" in capture_error_message(make_slice_policy(), snapshot, CANDIDATE)


def test_slice_policy_rejects_confusion_matrix():
    policy = make_slice_policy()
    matrix = gate.score(BASELINE, policy=policy).to_dict()["counts"]
    assert "a matrix has no slices" in capture_error_message(policy, matrix, CANDIDATE)


def test_only_baseline_of_paired_rows_may_omit_slice_column():
    policy = make_slice_policy()
    unsliced_baseline = drop_columns(BASELINE, "language")
    unsliced_candidate = drop_columns(CANDIDATE, "language")

    for baseline in (BASELINE, unsliced_baseline):
        message = capture_error_message(policy, baseline, unsliced_candidate)
        assert "no slice column 'language'" in message
    assert get_accuracy_statuses(gate.check(policy, unsliced_baseline, CANDIDATE))["de"] == "fail"


def test_check_rejects_slice_value_that_differs_between_models():
    policy = make_slice_policy()
    candidate = CANDIDATE | {"language": ["en", *CANDIDATE["language"][1:]]}

    message = capture_error_message(policy, BASELINE, candidate)
    assert "'e0' is 'en' here and 'de' in baseline" in message

    message = capture_error_message(policy, drop_columns(BASELINE, "id"), candidate)
    assert "'e0' is 'en' here" in message

    message = capture_error_message(policy, gate.score(BASELINE, policy=policy), candidate)
    assert "in slice 'language' = 'de'" in message


def test_slice_value_written_as_float_matches_integer():
    baseline, candidate = make_prediction_tables(
        ("a", "a", "a", 2, 1), ("b", "b", "b", 2, 2), language=4
    )
    candidate |= {"language": ["1.0", "1", "2.0", "2.0"]}

    report = gate.check(make_slice_policy(), baseline, candidate)

    assert get_accuracy_statuses(report) == {"1": "pass", "2": "pass"}
