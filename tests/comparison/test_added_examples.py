"""Comparing models under `test_set: may_grow`, where the candidate's test set has more examples."""

import pytest

import gate
from tests.comparison.prediction_tables import (
    BASELINE,
    CANDIDATE,
    MAY_GROW_POLICY,
    ROW_INDICES,
    append_rows,
    run_check,
)
from tests.helpers import (
    capture_error_message,
    drop_columns,
    filter_checks,
    get_single_check,
    make_policy,
    select_rows,
)


def get_statuses(report, **fields):
    """Return the status of each check of `report` that has all of `fields`."""
    return [check["status"] for check in filter_checks(report, **fields)]


@pytest.mark.parametrize("baseline", [BASELINE, gate.score(BASELINE)], ids=["table", "snapshot"])
def test_added_correct_rows_do_not_mask_drop_on_shared_rows(baseline):
    """`max_drop` applies to the shared rows (8/10), and `min` to all rows (98/100)."""
    policy = MAY_GROW_POLICY | {"classes": {"a": {"recall": {"min": 0.95}}}}

    report = run_check(baseline, append_rows(CANDIDATE, "a", "a", 90), policy=policy)

    results_by_limit = {
        check["limit"]: (check["candidate"], check["status"])
        for check in filter_checks(report, label="a", metric="recall")
    }
    assert results_by_limit == {"max_drop": (0.8, "fail"), "min": (0.98, "pass")}

    without_errors = append_rows(select_rows(CANDIDATE, ROW_INDICES[2:]), "a", "a", 90)
    assert "different test sets" in capture_error_message(policy, baseline, without_errors)


def test_separate_truth_with_added_rows_gives_same_report_as_truth_column():
    candidate = append_rows(CANDIDATE, "a", "a", 5)

    report = run_check(
        drop_columns(BASELINE, "truth"),
        drop_columns(candidate, "truth"),
        truth=drop_columns(candidate, "prediction"),
        policy=MAY_GROW_POLICY,
    )

    assert report == run_check(BASELINE, candidate, policy=MAY_GROW_POLICY)


def test_matrices_with_added_examples_are_compared_by_rate():
    policy = MAY_GROW_POLICY | {"costs": {}, "overall": {"total_cost": {"max_rise": 0}}}
    baseline = [[9, 1], [1, 9]]
    assert gate.check(policy, baseline, [[99, 1], [1, 99]]).passed
    # The error rate is unchanged, but the errors could all be on the baseline's examples.
    assert "may hide" in capture_error_message(policy, baseline, [[90, 10], [10, 90]])
    assert not gate.check(policy, baseline, [[90, 10], [11, 89]]).passed
    # The total grows, but class a has lost an example.
    assert "'a' has 10 and 9" in capture_error_message(policy, baseline, [[9, 0], [1, 99]])

    full_recall_baseline = [[10, 0], [1, 9]]
    assert gate.check(policy, full_recall_baseline, [[10, 90], [1, 9]]).lost == ["a"]
    assert gate.check(policy, full_recall_baseline, [[50, 50], [1, 9]]).lost == []


@pytest.mark.parametrize(
    "baseline", [BASELINE, [[10, 0, 0], [1, 9, 0], [0, 0, 0]]], ids=["paired", "unpaired"]
)
def test_new_class_gets_only_absolute_limits_and_does_not_inflate_averages(baseline):
    overall_metrics = "macro_recall", "balanced_accuracy", "accuracy"
    policy = make_policy(
        "abc",
        test_set="may_grow",
        each_class={"recall": {"min": 0.5, "max_drop": 0.5}},
        overall={metric: {"max_drop": 0.04} for metric in overall_metrics},
    )

    report = run_check(baseline, append_rows(CANDIDATE, "c", "c", 50), policy=policy)

    assert report["new"] == ["c"]
    assert get_statuses(report, label="c", metric="recall") == ["pass", "skipped"]
    overall_results = {
        (check["baseline"], check["candidate"], check["status"])
        for check in filter_checks(report, label=None)
    }
    assert overall_results == {(0.95, 0.9, "fail")}


def test_new_slice_gets_only_absolute_limits():
    baseline = BASELINE | {"site": ["x"] * 20}
    candidate = append_rows(CANDIDATE, "a", "b", 3) | {"site": ["x"] * 20 + ["y"] * 3}
    policy = MAY_GROW_POLICY | {
        "slices": {"columns": ["site"], "overall": {"accuracy": {"min": 0.5, "max_drop": 1}}}
    }

    report = run_check(baseline, candidate, policy=policy)

    assert get_statuses(report, slice={"site": "y"}) == ["fail", "skipped"]


def test_check_rejects_shared_row_whose_slice_differs_from_snapshot():
    policy = MAY_GROW_POLICY | {"slices": {"columns": ["site"]}}
    sites = ["x"] * 5 + ["y"] * 15
    snapshot = gate.score(BASELINE | {"site": sites}, policy=policy)
    candidate = append_rows(CANDIDATE, "a", "a", 1)
    with_same_slices = candidate | {"site": [*sites, "x"]}
    with_moved_row = candidate | {"site": ["y", *sites[1:], "x"]}

    assert run_check(snapshot, with_same_slices, policy=policy)["paired"] is False
    assert "in slice" in capture_error_message(policy, snapshot, with_moved_row)


def test_total_cost_and_support_use_unscaled_counts():
    policy = MAY_GROW_POLICY | {
        "costs": {},
        "overall": {"total_cost": {"max": 99}},
        "each_class": {"support": {"min_gain": 5}},
    }

    report = run_check([[9, 1], [1, 9]], [[18, 2], [1, 9]], policy=policy)

    assert get_single_check(report, metric="total_cost")["baseline"] == 2
    assert get_statuses(report, limit="min_gain") == ["pass", "fail"]


def test_limits_that_need_baseline_are_skipped_for_new_class_and_slice():
    limits = {"flip_rate": {"max": 0}, "support": {"min_gain": 99}}
    policy = make_policy(
        "abc",
        test_set="may_grow",
        classes={"c": limits},
        slices={"columns": ["site"], "classes": {"b": limits}, "min_support": 0},
    )
    baseline = BASELINE | {"site": ["x"] * 20}
    candidate = append_rows(CANDIDATE, "c", "a", 1) | {"site": ["x"] * 20 + ["y"]}

    report = run_check(baseline, candidate, policy=policy)

    assert get_statuses(report, label="c") == ["warn", "pass", "skipped", "skipped"]
    assert set(get_statuses(report, slice={"site": "y"})) == {"skipped"}

    # Without the added row, class c has limits but no examples.
    same_test_set_policy = policy | {"test_set": "same", "slices": None}
    assert "no examples" in gate.check(same_test_set_policy, BASELINE, CANDIDATE).summary


def test_overall_drop_counts_errors_into_new_class_but_not_its_examples():
    """The two errors on class a count (18/20), and the five errors on the new class c do not."""
    limits = {metric: {"max_drop": 0} for metric in ("accuracy", "micro_precision")}
    policy = make_policy("abc", test_set="may_grow", overall=limits)
    baseline = [[10, 0, 0], [0, 10, 0], [0, 0, 0]]
    candidate = [[8, 0, 2], [0, 10, 0], [5, 0, 5]]

    report = run_check(baseline, candidate, policy=policy)

    assert [check["candidate"] for check in filter_checks(report, status="fail")] == [0.9, 0.9]


def test_may_grow_policy_passes_first_model_without_baseline():
    policy = MAY_GROW_POLICY | {"overall": {"accuracy": {"min": 0.5}}}

    assert gate.check(policy, None, CANDIDATE, no_baseline=True)
