"""The capability rule, which fails a candidate that loses a class that the baseline detects.

A class is lost through false negatives, or through excess false positives.
"""

import pytest

import gate
from tests.helpers import (
    BASELINE_MATRIX,
    CANDIDATE_MATRIX,
    WAIVER_METADATA,
    capture_error_message,
    get_single_check,
    make_policy,
    make_prediction_tables,
    make_recall_matrices,
)

# False negatives


@pytest.mark.parametrize("evidence", ["observed", "significant", "proven"])
def test_policy_without_limits_fails_lost_class(evidence):
    report = gate.check(make_policy("ABC", evidence=evidence), BASELINE_MATRIX, CANDIDATE_MATRIX)

    assert report.verdict == "fail"
    assert report.lost == ["C"]
    assert report.summary == "class C is lost, although accuracy rose from 92.3% to 96.5%"
    check = get_single_check(report, status="fail")
    assert (check["baseline"], check["candidate"]) == (0.8, 0)
    assert check["interval"] == pytest.approx([-0.963, -0.399], abs=1e-3)


@pytest.mark.parametrize(
    ("baseline_true_positives", "candidate_true_positives", "settings", "expected_status"),
    [
        (1, 0, {}, "fail"),
        (20, 10, {}, "pass"),
        (20, 9, {}, "fail"),
        (7, 3, {}, "pass"),
        (8, 3, {}, "fail"),
        (0, 0, {}, "warn"),
        (0, 1, {}, "pass"),
        (2, 0, {"min_found": 3}, "warn"),
        (3, 0, {"min_found": 3}, "fail"),
        (20, 15, {"keep": 0.8}, "fail"),
        (20, 0, {"keep": 0, "min_loss": 99}, "fail"),
        (3, 1, {"min_loss": 2}, "fail"),
    ],
)
def test_capability_status_depends_on_true_positives_and_settings(
    baseline_true_positives, candidate_true_positives, settings, expected_status
):
    matrices = make_recall_matrices(baseline_true_positives, candidate_true_positives, support=20)

    report = gate.check(make_policy(capability=settings), *matrices)

    assert get_single_check(report, label="a", metric="capability")["status"] == expected_status
    assert report.lost == (["a"] if expected_status == "fail" else [])


def test_class_that_keeps_one_of_four_true_positives_is_not_lost():
    assert gate.check(make_policy(), *make_recall_matrices(4, 1, support=20)).passed


@pytest.mark.parametrize(
    ("new_class_support", "expected_verdict"), [(40, "fail"), (5, "fail"), (4, "pass")]
)
def test_undetected_new_class_fails_from_min_loss_examples(new_class_support, expected_verdict):
    baseline = [[90, 0, 0], [0, 90, 0], [0, 0, 0]]
    candidate = [*baseline[:2], [new_class_support, 0, 0]]

    report = gate.check(make_policy("abc", test_set="may_grow"), baseline, candidate)

    assert report.verdict == expected_verdict
    assert report.lost == []
    assert ("the new class c is never found" in report.summary) == (expected_verdict == "fail")


def test_capability_check_is_skipped_for_class_without_examples():
    policy = make_policy("abc", classes={"c": {"support": {"min": 0}}})
    report = gate.check(policy, *make_prediction_tables(("a", "a", "a", 5), ("b", "b", "b", 5)))
    assert get_single_check(report, metric="capability", label="c")["status"] == "skipped"


# Excess false positives


@pytest.mark.parametrize(
    ("true_positives", "false_positives", "expected_lost"),
    [(10, 20, []), (10, 21, ["a"]), (1, 4, []), (1, 5, ["a"])],
)
def test_class_is_lost_if_min_loss_false_positives_cut_f1_below_half(
    true_positives, false_positives, expected_lost
):
    baseline = [[true_positives, 0], [0, 1000]]
    candidate = [[true_positives, 0], [false_positives, 1000 - false_positives]]
    assert gate.check(make_policy(), baseline, candidate).lost == expected_lost


@pytest.mark.parametrize(("false_positives", "expected_verdict"), [(7, "pass"), (8, "fail")])
def test_min_loss_excludes_baseline_false_positives(false_positives, expected_verdict):
    baseline = [[3, 0], [3, 97]]
    candidate = [[1, 2], [false_positives, 100 - false_positives]]
    assert gate.check(make_policy(), baseline, candidate).verdict == expected_verdict


def test_min_loss_does_not_add_false_negatives_to_new_false_positives():
    """F1 falls from 4/5 to 2/8, with only four more false positives and one true positive fewer."""
    assert gate.check(make_policy(), [[2, 0], [1, 99]], [[1, 1], [5, 95]]).lost == []


def test_class_is_not_lost_if_false_positives_grow_in_proportion_to_test_set():
    policy = make_policy(test_set="may_grow")
    baseline = [[10, 0], [10, 90]]

    # The class is not lost, but matrices cannot show that the added rows mask no regression.
    assert "may hide" in capture_error_message(policy, baseline, [[10, 0], [100, 900]])
    assert gate.check(policy, baseline, [[10, 0], [450, 550]]).lost == ["a"]


def test_grown_test_set_loses_class_at_same_false_positive_rate():
    """At the baseline's size, 20 false positives and 10 true positives leave exactly half of F1."""
    policy = make_policy(test_set="may_grow")
    baseline = [[10, 0], [0, 100]]

    assert "may hide" in capture_error_message(policy, baseline, [[20, 0], [80, 320]])
    assert gate.check(policy, baseline, [[20, 0], [81, 319]]).lost == ["a"]


# Exemptions


@pytest.mark.parametrize(("baseline_true_positives", "expects_hint"), [(2, True), (3, False)])
def test_failure_suggests_min_found_for_at_most_two_true_positives(
    baseline_true_positives, expects_hint
):
    matrices = make_recall_matrices(baseline_true_positives, 0, support=20)
    check = get_single_check(gate.check(make_policy(), *matrices), status="fail")
    assert ("min_found" in check["message"]) is expects_hint


@pytest.mark.parametrize(("support", "expected_lost"), [(4, ["a"]), (5, [])])
def test_min_found_does_not_exempt_class_with_baseline_recall_of_half(support, expected_lost):
    policy = make_policy(capability={"min_found": 9})
    assert gate.check(policy, *make_recall_matrices(2, 0, support)).lost == expected_lost


def test_min_recall_exempts_only_insignificant_loss_of_low_recall_class():
    policy = make_policy(capability={"min_recall": 0.2})
    insignificant_loss = make_recall_matrices(2, 0, support=40)
    high_recall_loss = make_recall_matrices(2, 0, support=4)
    significant_loss = make_recall_matrices(18, 0, support=337)

    assert gate.check(policy, *insignificant_loss).verdict == "pass"
    assert gate.check(policy, *high_recall_loss).verdict == "fail"
    assert gate.check(policy, *significant_loss).verdict == "fail"
    assert gate.check(policy | {"confidence": 0.6}, *insignificant_loss).verdict == "fail"


@pytest.mark.parametrize(
    ("policy_keys", "expected_reason"),
    [
        ({"waivers": [WAIVER_METADATA | {"class": "a", "metric": "capability"}]}, "waived"),
        ({"capability": {"min_found": 3}}, "excused by the policy"),
        ({"capability": {"exempt": ["a"]}}, "excused by the policy"),
    ],
)
def test_summary_names_lost_class_that_is_waived_or_exempt(policy_keys, expected_reason):
    matrices = make_recall_matrices(2, 0, support=20)
    expected_clause = f"class a is lost, but {expected_reason}"

    assert gate.check(make_policy(**policy_keys), *matrices).summary.startswith(expected_clause)

    failing_policy = make_policy(overall={"accuracy": {"min": 1}}, **policy_keys)
    failing_report = gate.check(failing_policy, *matrices)
    assert failing_report.summary == f"accuracy breaks its limit; {expected_clause}"
