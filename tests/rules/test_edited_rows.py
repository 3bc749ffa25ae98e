"""Edits under `test_set: may_change` and `may_grow`, which must not hide a regression.

This module covers added, relabelled and regrouped rows, and the interaction of edits with waivers.
The imputation of removed rows is covered by test_removed_rows.py.
"""

import numpy as np
import pytest

import gate
from tests.helpers import (
    WAIVER_METADATA,
    capture_error_message,
    drop_columns,
    filter_checks,
    get_single_check,
    make_policy,
    make_prediction_tables,
    select_rows,
)
from tests.rules.policies_and_tables import (
    EDITABLE_POLICY,
    PERFECT_BASELINE,
    PERFECT_CANDIDATE,
    REGRESSED_CANDIDATE,
    append_rows,
    make_editable_policy,
)


def test_report_counts_edits_and_scores_both_models_on_new_labels():
    relabelled = PERFECT_CANDIDATE | {"truth": ["b"] * 5 + PERFECT_CANDIDATE["truth"][5:]}
    candidate = select_rows(relabelled, [*range(197), 0, 1])
    candidate["id"][-2:] = ["new", "newer"]

    report = gate.check(EDITABLE_POLICY, PERFECT_BASELINE, candidate).to_dict()

    assert report["verdict"] == "pass"
    assert report["test_set"] == {"added": 2, "removed": 3, "relabelled": 5}
    # `max_drop` uses the 102 shared rows of class b, and `min` includes the 2 added rows.
    drop_check = get_single_check(report, label="b", metric="recall", limit="max_drop")
    minimum_check = get_single_check(report, label="b", metric="recall", limit="min")
    assert drop_check["baseline"] == 97 / 102
    assert drop_check["candidate"] == 97 / 102
    assert minimum_check["candidate"] == 97 / 104


@pytest.mark.parametrize(
    "candidate",
    [
        select_rows(REGRESSED_CANDIDATE, range(20, 200)),
        REGRESSED_CANDIDATE | {"truth": REGRESSED_CANDIDATE["prediction"]},
    ],
    ids=["removed", "relabelled"],
)
@pytest.mark.parametrize(
    "limits",
    [EDITABLE_POLICY, {"overall": {"accuracy": {"max_drop": 0.05}}}],
    ids=["recall", "accuracy"],
)
def test_editing_regressed_rows_requires_allow_loosening(candidate, limits):
    policy = make_policy(test_set="may_change") | limits

    check = get_single_check(gate.check(policy, PERFECT_BASELINE, candidate), status="fail")
    assert check["metric"] == "test_set"
    assert check["class"] == "a"
    assert "found 100 -> 80 of 100" in check["message"]

    approved_report = gate.check(policy, PERFECT_BASELINE, candidate, allow_loosening=True)
    assert get_single_check(approved_report, metric="test_set")["status"] == "warn"


def test_may_change_requires_id_column():
    baseline = drop_columns(PERFECT_BASELINE, "id")
    candidate = drop_columns(PERFECT_CANDIDATE, "id")
    assert "needs an id" in capture_error_message(EDITABLE_POLICY, baseline, candidate)


def test_snapshot_baseline_is_rejected_only_if_test_set_is_edited():
    snapshot = gate.score(PERFECT_BASELINE)
    edited_candidate = select_rows(PERFECT_CANDIDATE, range(199))

    assert "gate accept" in capture_error_message(EDITABLE_POLICY, snapshot, edited_candidate)
    assert gate.check(EDITABLE_POLICY, snapshot, PERFECT_CANDIDATE).passed


def test_may_change_rejects_test_set_without_shared_ids():
    candidate = PERFECT_CANDIDATE | {"id": [f"x{index}" for index in range(200)]}
    message = capture_error_message(
        EDITABLE_POLICY, PERFECT_BASELINE, candidate, allow_loosening=True
    )
    assert "--new-baseline" in message


def test_error_for_edited_fixed_test_set_suggests_may_change():
    candidate = select_rows(PERFECT_CANDIDATE, range(199))
    assert "may_change" in capture_error_message(make_policy(), PERFECT_BASELINE, candidate)


# Relabelled rows, and rows that move between slices


@pytest.mark.parametrize(("relabelled_count", "should_pass"), [(5, True), (49, False)])
def test_relabelling_more_rows_than_may_regress_requires_approval(relabelled_count, should_pass):
    policy = make_policy(
        test_set="may_change", evidence="significant", overall={"accuracy": {"max_drop": 0.02}}
    )
    baseline, _ = make_prediction_tables(
        ("a", "b", "b", 50), ("a", "a", "a", 450), ("b", "b", "b", 500)
    )
    candidate = baseline | {
        "truth": ["b"] * relabelled_count + baseline["truth"][relabelled_count:]
    }

    assert gate.check(policy, baseline, candidate).passed == should_pass
    assert gate.check(policy, baseline, candidate, allow_loosening=True)


@pytest.mark.parametrize(
    ("prediction", "expected_verdict"), [(["a", "c"], "pass"), (["a"], "fail")]
)
def test_new_label_on_existing_rows_must_be_predicted(prediction, expected_verdict):
    policy = make_editable_policy(task="multi_label", overall={"accuracy": {"max_drop": 0.02}})
    baseline, _ = make_prediction_tables(
        (["a"], ["a"], ["a"], 100), (["b"], ["b"], ["b"], 100), (["b"], [], [], 1)
    )
    candidate = baseline | {
        "truth": [["a", "c"]] * 40 + baseline["truth"][40:],
        "prediction": [prediction] * 40 + baseline["prediction"][40:],
    }

    report = gate.check(policy, baseline, candidate)

    assert report.verdict == expected_verdict
    assert report.passed or report.summary.startswith("the new class c is never found")


def test_rows_moved_to_another_slice_still_count_in_original_slice():
    slices = {"columns": ["site"], "min_support": 30, "overall": {"accuracy": {"max_drop": 0.1}}}
    policy = make_policy(test_set="may_change", slices=slices)
    # Site x has 11 errors in 100 rows, and 4 of them move to site z.
    candidate = PERFECT_CANDIDATE | {
        "prediction": ["b"] * 11 + PERFECT_CANDIDATE["prediction"][11:],
        "site": ["z"] * 4 + PERFECT_CANDIDATE["site"][4:],
    }

    report = gate.check(policy, PERFECT_BASELINE, candidate)

    assert get_single_check(report, status="fail")["slice"] == {"site": "x"}


def test_merging_slices_fails():
    policy = EDITABLE_POLICY | {"slices": {"columns": ["site"]}}
    report = gate.check(policy, PERFECT_BASELINE, PERFECT_CANDIDATE | {"site": ["x"] * 200})
    assert {check["limit"] for check in filter_checks(report, status="fail")} == {"as_if_broken"}


# Added rows and classes


def test_new_class_does_not_violate_minimum_on_original_test_set():
    policy = EDITABLE_POLICY | {"labels": list("abc"), "overall": {"macro_f1": {"min": 0.9}}}
    new_row = {"id": "n", "truth": "c", "prediction": "c", "site": "c"}
    candidate = append_rows(select_rows(PERFECT_CANDIDATE, range(1, 200)), [new_row])

    assert gate.check(policy, PERFECT_BASELINE, candidate).passed


def test_added_rows_suppress_identical_predictions_warning():
    baseline = select_rows(PERFECT_BASELINE, range(190))
    report = gate.check(EDITABLE_POLICY, baseline, PERFECT_BASELINE)
    assert not filter_checks(report, limit="identical")


def make_score_columns(labels, scores):
    return {f"prob_{label}": scores[:, index] for index, label in enumerate(labels)}


def make_score_lists(labels, scores):
    return {"scores": scores.tolist()}


def make_score_mappings(labels, scores):
    return {"scores": [dict(zip(labels, row, strict=True)) for row in scores.tolist()]}


@pytest.mark.parametrize(
    "make_scores",
    [make_score_columns, make_score_lists, make_score_mappings],
    ids=["columns", "lists", "maps"],
)
def test_baseline_may_omit_scores_only_for_new_class(make_scores):
    def make_table(labels, y_true):
        scores = 0.05 + np.equal.outer(y_true, list(labels)) * (1 - 0.05 * len(labels))
        return {"id": range(len(y_true)), "truth": y_true} | make_scores(labels, scores)

    policy = make_editable_policy(each_class={"auc": {"max_drop": 0.01}})
    baseline = make_table("ac", ["a", "c"] * 20)
    candidate = make_table("abc", ["a", "c"] * 20 + ["b"] * 10)

    assert gate.check(policy, baseline, candidate).to_dict()["new"] == ["b"]
    assert gate.check(policy, baseline, candidate)

    baseline_with_class_b = baseline | {"truth": [*"acb", *baseline["truth"][3:]]}
    assert "score" in capture_error_message(policy, baseline_with_class_b, candidate)


def test_added_rows_do_not_lift_regressed_candidate_above_minimum():
    """The candidate's recall of class a is 0.8 on the first 200 rows, and 0.9 on all rows."""
    policy = make_policy(test_set="may_grow", classes={"a": {"recall": {"min": 0.85}}})
    full_baseline, candidate = make_prediction_tables(
        ("a", "a", "b", 20), ("a", "a", "a", 80), ("b", "b", "b", 100), ("a", "a", "a", 99)
    )
    better_baseline = select_rows(full_baseline, range(200))
    equal_baseline = select_rows(candidate, range(200))

    assert not gate.check(policy, better_baseline, candidate)
    assert gate.check(policy, equal_baseline, candidate)


def test_may_grow_accepts_longer_truth_list_without_ids():
    policy = EDITABLE_POLICY | {"test_set": "may_grow"}
    baseline = drop_columns(PERFECT_BASELINE, "id", "site")
    y_pred = [*PERFECT_BASELINE["prediction"], "a"]
    y_true = [*PERFECT_BASELINE["truth"], "a"]

    assert gate.check(policy, baseline, y_pred, truth=y_true)


# Edits that reduce the effective sample size


@pytest.mark.parametrize("test_set", ["may_grow", "may_change"])
def test_adding_row_with_dominant_weight_requires_allow_loosening(test_set):
    policy = EDITABLE_POLICY | {"test_set": test_set, "input": {"weight": "w"}}
    baseline = PERFECT_BASELINE | {"w": [1] * 200}
    new_row = {"id": "new", "truth": "a", "prediction": "a", "site": "x"}
    assert gate.check(policy, baseline, append_rows(baseline, [new_row | {"w": 2}]))

    candidate = append_rows(baseline, [new_row | {"w": 1e6}])
    report = gate.check(policy, baseline, candidate)
    assert "worth 1 independent" in get_single_check(report, status="fail")["message"]
    assert gate.check(policy, baseline, candidate, allow_loosening=True)
    assert not gate.check(policy, gate.score(baseline, policy=policy), candidate)


def test_merging_groups_of_one_small_class_fails():
    policy = EDITABLE_POLICY | {"input": {"group": "user"}}
    table, _ = make_prediction_tables(("a", "a", "a", 20), ("b", "b", "b", 400))
    baseline = table | {"user": range(420)}
    candidate = table | {"user": [index // 4 for index in range(20)] + list(range(20, 420))}

    check = get_single_check(gate.check(policy, baseline, candidate), status="fail")

    assert "class a is now worth 5 independent examples and was worth 20" in check["message"]


def test_merging_small_groups_fails_despite_one_large_group():
    def make_table(small_group_size):
        user_ids = [0] * 60 + [index // small_group_size for index in range(60, 200)]
        return PERFECT_BASELINE | {"user": user_ids}

    policy = EDITABLE_POLICY | {"input": {"group": "user"}}
    assert not gate.check(policy, make_table(1), make_table(10))


# Waivers and their recovery targets (`owed`)

CORRECT_ROWS = [
    {"id": f"n{index}", "truth": "a", "prediction": "a", "site": "x"} for index in range(150)
]
RECOVERY_TARGETS = [{"class": "a", "metric": "recall", "min": 0.9}]
CAPABILITY_WAIVER = WAIVER_METADATA | {
    "class": "a",
    "metric": "capability",
    "owed": [{"class": "a", "metric": "recall", "min": 0.4}],
}


@pytest.mark.parametrize(
    ("baseline", "candidate", "recovery_targets"),
    [
        (REGRESSED_CANDIDATE, select_rows(REGRESSED_CANDIDATE, range(3, 200)), RECOVERY_TARGETS),
        (REGRESSED_CANDIDATE, append_rows(REGRESSED_CANDIDATE, CORRECT_ROWS), RECOVERY_TARGETS),
        (PERFECT_BASELINE, select_rows(REGRESSED_CANDIDATE, range(15, 200)), []),
    ],
    ids=["wrong rows removed", "correct rows added", "regressed and removed together"],
)
def test_edit_that_improves_waived_metric_requires_approval(baseline, candidate, recovery_targets):
    waiver = {"class": "a", "metric": "recall", "worst": 0.5, "owed": recovery_targets}
    policy = EDITABLE_POLICY | {"waivers": [WAIVER_METADATA | waiver]}
    assert gate.check(policy, baseline, REGRESSED_CANDIDATE)

    report = gate.check(policy, baseline, candidate)
    assert get_single_check(report, status="fail")["metric"] == "test_set"
    assert gate.check(policy, baseline, candidate, allow_loosening=True)


def test_capability_waiver_covers_partial_recovery_but_not_new_drop():
    def make_table(true_positives):
        predictions = ["a"] * true_positives + ["b"] * (200 - true_positives)
        return PERFECT_CANDIDATE | {"prediction": predictions}

    policy = EDITABLE_POLICY | {"waivers": [CAPABILITY_WAIVER]}

    assert gate.check(policy, make_table(0), make_table(25))
    assert gate.check(policy, make_table(25), make_table(45))
    assert not gate.check(policy, make_table(45), make_table(25))


def test_capability_waiver_does_not_cover_minimum_after_full_recovery():
    policy = make_policy(each_class={"recall": {"min": 0.9}}, waivers=[CAPABILITY_WAIVER])
    assert not gate.check(policy, PERFECT_BASELINE, REGRESSED_CANDIDATE)
