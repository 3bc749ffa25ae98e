"""Rows removed by `test_set: may_change` or by `retired`, which must not hide a regression.

Under `may_change`, the original test set is evaluated too, with the worst-case prediction imputed
for each removed row.
"""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gate
from tests.helpers import (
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
    make_editable_policy,
)

CLASS_METRICS = ["recall", "precision", "f1", "specificity"]
OVERALL_METRICS = ["accuracy", "macro_f1", "macro_precision", "weighted_f1", "micro_f1", "coverage"]


def test_allow_loosening_does_not_allow_regression_on_remaining_rows():
    candidate = select_rows(REGRESSED_CANDIDATE, range(195))
    assert not gate.check(EDITABLE_POLICY, PERFECT_BASELINE, candidate, allow_loosening=True).passed


def test_retired_label_is_ignored_as_truth_and_wrong_as_prediction():
    baseline_table, candidate_table = make_prediction_tables(
        ("a", "a", "z", 3), ("a", "a", "a", 7), ("b", "b", "b", 9), ("z", "z", "a", 9)
    )
    without_retired_rows = select_rows(candidate_table, range(19))

    for baseline in (baseline_table, gate.score(baseline_table)):
        for candidate in (candidate_table, without_retired_rows):
            report = gate.check(make_policy(retired=["z"]), baseline, candidate).to_dict()
            assert report["candidate"]["counts"] == {"a": {"a": 7, "z": 3}, "b": {"b": 9}}
            assert report["inputs"]["baseline"]["ignored"] == 9
            assert not filter_checks(report, label="z")


def test_removing_every_row_of_slice_requires_allow_loosening():
    policy = EDITABLE_POLICY | {"slices": {"columns": ["site"]}}
    baseline = PERFECT_BASELINE | {"site": ["z"] * 10 + PERFECT_BASELINE["site"][10:]}
    candidate = select_rows(baseline, range(10, 200))

    report = gate.check(policy, baseline, candidate)

    assert "where site is z" in get_single_check(report, status="fail")["message"]
    assert gate.check(policy, baseline, candidate, allow_loosening=True)


def test_removal_that_takes_slice_below_min_support_fails():
    slices = {"columns": ["site"], "min_support": 100, "overall": {"accuracy": {"max_drop": 0.1}}}
    candidate = select_rows(PERFECT_CANDIDATE, range(1, 200))

    report = gate.check(EDITABLE_POLICY | {"slices": slices}, PERFECT_BASELINE, candidate)
    assert get_single_check(report, status="fail")["limit"] == "min_support"

    lower_support_policy = EDITABLE_POLICY | {"slices": slices | {"min_support": 99}}
    assert gate.check(lower_support_policy, PERFECT_BASELINE, candidate)


def test_removed_rows_with_empty_label_set_count_as_false_positives():
    """Each counts against both labels: micro F1 is 80/84 for 2 removed rows, and 80/86 for 3."""
    policy = make_policy(
        task="multi_label", test_set="may_change", overall={"micro_f1": {"max_drop": 0.05}}
    )
    baseline, _ = make_prediction_tables(
        ("", "", "", 200), ("a", "a", "a", 20), ("b", "b", "b", 20)
    )

    assert gate.check(policy, baseline, select_rows(baseline, range(2, 240)))

    report = gate.check(policy, baseline, select_rows(baseline, range(3, 240)))
    assert get_single_check(report, status="fail")["class"] == "a"


def test_removing_rows_that_baseline_misclassifies_fails_under_log_loss_limit():
    """The candidate could be more confident in its errors on those rows than the baseline is."""
    policy = make_policy(test_set="may_change", overall={"log_loss": {"max_rise": 0.05}})
    correct_scores = [[0.9, 0.1], [0.1, 0.9]]
    wrong_scores = [[0.1, 0.9], [0.9, 0.1]]
    baseline = {
        "id": list(range(200)),
        "truth": ["a", "b"] * 100,
        "scores": wrong_scores * 10 + correct_scores * 90,
    }

    report = gate.check(policy, baseline, select_rows(baseline, range(20, 200)))

    assert get_single_check(report, status="fail")["metric"] == "test_set"


@pytest.mark.parametrize(
    ("false_positive_count", "policy_keys"),
    [
        (20, {"evidence": "significant", "each_class": {"precision": {"max_drop": 0.05}}}),
        (4, {"confusions": [{"truth": "a", "prediction": "c", "count": {"max": 3}}]}),
        (4, {"costs": {"matrix": {"a": {"c": 1000}}}, "overall": {"total_cost": {"max": 3999}}}),
        (9, {"overall": {"macro_f1": {"max_drop": 0.04}}}),
        (9, {"overall": {"mcc": {"max_drop": 0.02}}}),
        (61, {}),
    ],
    ids=["precision", "confusion", "cost", "macro F1", "MCC", "capability"],
)
@pytest.mark.parametrize("options", [{}, {"group_column": "user", "weight_column": "w"}])
def test_removing_false_positives_does_not_hide_failure(false_positive_count, policy_keys, options):
    policy = make_editable_policy(**policy_keys)
    tables = make_prediction_tables(
        ("a", "a", "c", false_positive_count),
        ("a", "a", "a", 2000 - false_positive_count),
        ("b", "b", "b", 100),
        ("c", "c", "c", 30),
    )
    row_count = 2130
    baseline, candidate = (
        table | {"user": range(row_count), "w": [2] * row_count} for table in tables
    )
    assert not gate.check(policy, baseline, candidate, **options)

    without_false_positives = select_rows(candidate, range(false_positive_count, row_count))
    report = gate.check(policy, baseline, without_false_positives, **options)
    assert filter_checks(report, metric="test_set", status="fail")
    assert gate.check(policy, baseline, without_false_positives, allow_loosening=True, **options)

    # Three rows are too few to violate a limit, whatever their predictions.
    assert gate.check(policy, baseline, select_rows(baseline, range(3, row_count)), **options)


@settings(max_examples=settings().max_examples // 7)
@given(
    removed_rows=st.lists(st.tuples(*[st.sampled_from("abc")] * 2), min_size=1, max_size=3),
    class_b_count=st.integers(1, 5),
)
def test_removed_rows_are_imputed_with_worst_case_predictions(removed_rows, class_b_count):
    """The oracle scores every combination of predictions that the removed rows could have had.

    Each of `removed_rows` is (truth, baseline prediction).
    """
    remaining_specs = [
        ("a", "a", "a", 9),
        ("b", "b", "b", class_b_count),
        ("c", "c", "c", 3),
        ("a", "c", "c", 1),
    ]
    scoring_policy = make_editable_policy(
        abstain=["none"],
        each_class={metric: {"min": 0} for metric in CLASS_METRICS},
        overall={metric: {"min": 0} for metric in OVERALL_METRICS},
    )
    worst_values = {}
    for predictions in product(["a", "b", "c", "none"], repeat=len(removed_rows)):
        removed_specs = [
            (*row, prediction, 1) for row, prediction in zip(removed_rows, predictions, strict=True)
        ]
        baseline, full_candidate = make_prediction_tables(*removed_specs, *remaining_specs)
        snapshot = gate.score(full_candidate, policy=scoring_policy).to_dict()
        for label, values in ((None, snapshot["overall"]), *snapshot["classes"].items()):
            for metric in CLASS_METRICS if label else OVERALL_METRICS:
                key = (label, metric)
                worst_values[key] = min(worst_values.get(key, 1), values[metric])

    # The baseline and the remaining rows are the same in every iteration above.
    candidate = select_rows(full_candidate, range(len(removed_rows), len(full_candidate["id"])))
    for (label, metric), worst_value in worst_values.items():
        if not 0 < worst_value < 1:
            continue
        for margin, should_pass in ((-1e-9, True), (1e-9, False)):
            limit = {metric: {"min": round(worst_value + margin, 12)}}
            policy_keys = {"classes": {label: limit}} if label else {"overall": limit}
            report = gate.check(make_editable_policy(**policy_keys), baseline, candidate)
            assert report.passed == should_pass, (label, metric)


@pytest.mark.parametrize(
    ("base_policy", "columns"),
    [
        (
            make_policy(task="spans"),
            {"truth": ["B-a", "B-b"] * 500, "prediction": ["B-a", "B-b"] * 500},
        ),
        (
            make_policy(overall={"log_loss": {"max_rise": 0.5}}),
            {"truth": ["a", "b"] * 500, "scores": [[0.9, 0.1], [0.1, 0.9]] * 500},
        ),
    ],
    ids=["spans", "log loss"],
)
def test_removal_without_worst_case_bound_requires_allow_loosening(base_policy, columns):
    policy = base_policy | {"test_set": "may_change"}
    baseline = {"id": range(1000)} | columns
    candidate = select_rows(baseline, range(999))

    report = gate.check(policy, baseline, candidate)

    assert get_single_check(report, status="fail")["limit"] == "removed"
    assert gate.check(policy, baseline, candidate, allow_loosening=True)


def test_auc_minimum_accounts_for_removed_rows_without_baseline_scores():
    policy = make_policy(test_set="may_change", each_class={"auc": {"min": 0.9}})
    scores = [[0.9, 0.1]] * 100 + [[0.1, 0.9]] * 99
    candidate = select_rows(PERFECT_CANDIDATE, range(199)) | {"scores": scores}

    assert gate.check(policy, PERFECT_BASELINE, candidate)
    assert not gate.check(policy, PERFECT_BASELINE, select_rows(candidate, range(11, 199)))
