"""The `agreement` metric on a labelled test set: the proportion of unchanged predictions."""

import json

import numpy as np
import pytest

import gate
from gate.render import render
from tests.helpers import (
    capture_error_message,
    get_single_check,
    make_policy,
    make_prediction_tables,
    simulate_training_run,
)

AGREEMENT_LIMITS = {
    "overall": {"agreement": {"min": 0.9}},
    "each_class": {"agreement": {"min": 0.9}},
}


def test_agreement_counts_change_between_two_wrong_predictions():
    tables = make_prediction_tables(
        ("a", "a", "a", 60),
        ("a", "b", "c", 15),
        ("a", "b", "a", 5),
        ("b", "b", "b", 10),
        ("c", "c", "c", 10),
    )

    report = gate.check(make_policy("abc", **AGREEMENT_LIMITS), *tables)

    assert get_single_check(report, metric="agreement", label=None)["candidate"] == 0.8
    assert get_single_check(report, metric="agreement", label="a")["candidate"] == 0.75
    assert "20 of 100 answers changed (20.0%)" in render(report, "text")


def test_agreement_limit_rejects_confusion_matrices():
    policy = make_policy(**AGREEMENT_LIMITS)
    assert "needs paired rows" in capture_error_message(policy, [[5, 0], [0, 5]], [[5, 0], [0, 5]])


def test_agreement_counts_change_between_equally_wrong_label_sets():
    set_a, set_b, set_c = (json.dumps([label]) for label in "abc")
    tables = make_prediction_tables(
        (set_a, set_b, set_c, 3),
        (set_a, set_b, set_b, 2),
        (set_b, set_b, set_b, 3),
        (set_c, set_c, set_c, 2),
    )

    report = gate.check(make_policy("abc", task="multi_label"), *tables).to_dict()

    assert report["changed"]["answers"] == 3
    assert report["candidate"]["overall"]["agreement"] == 0.7


@pytest.mark.parametrize("label", [None, "a"])
def test_agreement_lower_bound_falls_when_changes_cluster_in_groups(label):
    baseline, candidate = make_prediction_tables(
        ("a", "b", "c", 20), ("a", "a", "a", 380), ("b", "b", "b", 1), ("c", "c", "c", 1)
    )
    policy = make_policy("abc", input={"group": "g"}, **AGREEMENT_LIMITS)

    def compute_lower_bound(group_ids):
        report = gate.check(policy, baseline | {"g": group_ids}, candidate | {"g": group_ids})
        return get_single_check(report, metric="agreement", label=label)["interval"][0]

    # The 20 changed rows are in 2 groups, and then in 20 groups.
    clustered_bound = compute_lower_bound([index // 10 for index in range(402)])
    dispersed_bound = compute_lower_bound([index % 40 for index in range(402)])

    assert clustered_bound < dispersed_bound - 0.02


def test_agreement_of_multiple_runs_is_mean_over_run_pairs():
    runs = [simulate_training_run(seed) for seed in range(4)]
    policy = make_policy("abcd", **AGREEMENT_LIMITS)
    predictions = np.array([run["prediction"] for run in runs])

    report = gate.check(policy, gate.Runs(runs[:2]), gate.Runs(runs[2:]))

    check = get_single_check(report, metric="agreement", label=None)
    assert check["candidate"] == pytest.approx((predictions[:2] == predictions[2:]).mean())
    assert check["interval"][0] < check["candidate"] < check["interval"][1]
