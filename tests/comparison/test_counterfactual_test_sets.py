"""Under `test_set: may_change`, the checks that evaluate the test set without its edits.

These checks have the metric "test_set". They count each removed row as an error of the candidate.
"""

import numpy as np
import pytest

import gate
from tests.helpers import (
    filter_checks,
    get_single_check,
    make_policy,
    make_prediction_tables,
    select_rows,
)

PERFECT_TABLE, _ = make_prediction_tables(("a", "a", "a", 100), ("b", "b", "b", 100))
PROVEN_DROP_POLICY = make_policy(
    test_set="may_change", evidence="proven", classes={"a": {"recall": {"max_drop": 0.05}}}
)


def test_added_example_can_prove_minimum_that_original_test_set_cannot():
    """The lower bound on a perfect recall, 0.05 ** (1 / support), reaches 0.9 at 29 examples."""
    policy = make_policy(
        test_set="may_change", evidence="proven", classes={"a": {"recall": {"min": 0.9}}}
    )
    table, _ = make_prediction_tables(("b", "b", "b", 50), ("a", "a", "a", 29))
    baseline = select_rows(table, range(78))
    candidate = select_rows(table, range(1, 79))

    assert gate.check(policy, baseline, candidate).verdict == "pass"


def test_max_drop_that_is_proven_only_on_edited_test_set_is_inconclusive():
    candidate = select_rows(PERFECT_TABLE, range(4, 200))

    report = gate.check(PROVEN_DROP_POLICY, PERFECT_TABLE, candidate)

    assert report.verdict == "inconclusive"
    assert get_single_check(report, metric="test_set")["class"] == "a"


def test_no_test_set_check_is_added_if_both_test_sets_are_inconclusive():
    baseline = select_rows(PERFECT_TABLE, range(80, 200))
    candidate = select_rows(baseline, range(119))

    report = gate.check(PROVEN_DROP_POLICY, baseline, candidate)

    assert report.verdict == "inconclusive"
    assert filter_checks(report, metric="test_set") == []


def test_masked_failure_takes_precedence_over_masked_inconclusive_check_in_same_class():
    limits = {"recall": {"max_drop": 0.05, "evidence": "proven"}, "f1": {"max_drop": 0.01}}
    policy = make_policy(test_set="may_change", classes={"a": limits})

    report = gate.check(policy, PERFECT_TABLE, select_rows(PERFECT_TABLE, range(4, 200)))

    check = get_single_check(report, metric="test_set")
    assert check["status"] == "fail"
    assert (check["baseline"], check["candidate"]) == (1, 0.96)
    assert "found 100 -> 96 of 100, which breaks f1 max_drop" in check["message"]


def test_masked_accuracy_drop_is_attributed_to_class_with_removed_rows():
    """Class a regresses more than class b, but the edits do not mask its regression."""
    baseline, candidate = make_prediction_tables(
        ("b", "a", "b", 3),
        ("b", "b", "b", 97),
        ("a", "a", "b", 8),
        ("a", "b", "a", 1),
        ("a", "a", "a", 91),
    )
    policy = make_policy(test_set="may_change", overall={"accuracy": {"max_drop": 0.045}})

    report = gate.check(policy, baseline, select_rows(candidate, range(6, 200)))

    check = get_single_check(report, status="fail")
    assert check["class"] == "b"
    assert "found 97 -> 94 of 100, with false positives 1 -> 8" in check["message"]


@pytest.mark.parametrize(
    ("allow_loosening", "expected_suffix"),
    [(False, "grants --allow-loosening"), (True, "; allowed")],
)
def test_masked_drop_in_slice_reports_values_of_that_slice(allow_loosening, expected_suffix):
    baseline, _ = make_prediction_tables(("a", "a", "a", 20, "x"), ("b", "b", "b", 80, "y"), site=4)
    candidate = select_rows(baseline, range(3, 100))
    slices = {"columns": ["site"], "overall": {"accuracy": {"max_drop": 0.1}}}
    policy = make_policy(test_set="may_change", slices=slices)

    report = gate.check(policy, baseline, candidate, allow_loosening=allow_loosening)

    message = get_single_check(report, metric="test_set")["message"]
    assert "accuracy 1.000 -> 0.850" in message
    assert message.endswith(expected_suffix)


@pytest.mark.parametrize(("max_rise", "should_pass"), [(0.194, True), (0.1939, False)])
def test_removed_row_is_imputed_with_worst_brier_score(max_rise, should_pass):
    """Probability 1 on a wrong label raises the Brier score of one row in ten from 0.06 to 2."""
    scores = np.full((10, 3), 0.1) + 0.7 * np.eye(3)[np.arange(10) % 3]
    baseline = {"id": list(range(10)), "truth": list("abcabcabca"), "scores": scores}
    policy = make_policy("abc", test_set="may_change", overall={"brier": {"max_rise": max_rise}})

    assert gate.check(policy, baseline, select_rows(baseline, range(9))).passed == should_pass


@pytest.mark.parametrize(("reduced_weight", "should_pass"), [(1, True), (0.9, False)])
def test_row_counts_as_removed_below_one_tenth_of_its_relative_weight(reduced_weight, should_pass):
    policy = make_policy(
        test_set="may_change", input={"weight": "w"}, classes={"a": {"recall": {"max_drop": 0}}}
    )
    baseline, _ = make_prediction_tables(("a", "a", "a", 9, 10), ("b", "b", "b", 9, 10), w=4)
    # The second row gains the weight that the first loses, so the total weight is unchanged.
    candidate = baseline | {"w": [reduced_weight, 20 - reduced_weight, *baseline["w"][2:]]}

    assert gate.check(policy, baseline, candidate).passed == should_pass


@pytest.mark.parametrize(
    "policy_keys",
    [
        {"each_class": {"predicted_rate": {"max_drop": 0.1}}},
        {
            "slices": {
                "columns": ["lang"],
                "min_support": 30,
                "overall": {"accuracy": {"max_drop": 0.1}},
            }
        },
        {"overall": {"accuracy": {"min": 0.9975}}, "each_class": {"recall": {"max_drop": 0.1}}},
    ],
    ids=["no row is removed", "the slice was too small before", "a class may be empty"],
)
def test_one_corrected_label_passes_without_allow_loosening(policy_keys):
    baseline, candidate = make_prediction_tables(
        ("a", "a", "a", 200, "en"), ("b", "b", "b", 200, "en"), ("b", "b", "b", 5, "de"), lang=4
    )
    candidate["truth"] = ["b", *candidate["truth"][1:]]
    candidate["prediction"] = ["b", *candidate["prediction"][1:]]
    policy = make_policy(
        "abc", test_set="may_change", classes={"c": {"support": {"min": 0}}}, **policy_keys
    )

    assert gate.check(policy, baseline, candidate).passed
