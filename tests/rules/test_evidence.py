"""How the evidence modes `significant` and `proven` determine the status of a limit."""

import pytest

import gate
from tests.helpers import (
    filter_checks,
    get_single_check,
    make_policy,
    make_prediction_tables,
    make_recall_matrices,
)

MAX_RECALL_DROP = {"recall": {"max_drop": 0.05}}


def make_flipped_tables(*negative_flip_counts, support=40):
    """Return paired tables with the classes 0, 1, ..., one for each of `negative_flip_counts`.

    The baseline is always correct. The candidate abstains ("?") on that many rows of each class.
    """
    row_specs = []
    for label, flip_count in enumerate(negative_flip_counts):
        row_specs.append((label, label, label, support - flip_count))
        row_specs.append((label, label, "?", flip_count))
    return make_prediction_tables(*row_specs)


def compute_recall_statuses(*negative_flip_counts, **policy_keys):
    """Return the status of each class's recall limit under `significant` and `policy_keys`."""
    labels = range(len(negative_flip_counts))
    policy = make_policy(labels, abstain=["?"], each_class=MAX_RECALL_DROP, evidence="significant")
    report = gate.check(policy | policy_keys, *make_flipped_tables(*negative_flip_counts))
    return [check["status"] for check in filter_checks(report, metric="recall")]


# evidence: significant


def test_significant_fails_violated_limit_only_if_drop_is_significant():
    assert compute_recall_statuses(2) == ["pass"]
    assert compute_recall_statuses(3) == ["warn"]
    assert compute_recall_statuses(4) == ["warn"]
    assert compute_recall_statuses(5) == ["fail"]
    assert compute_recall_statuses(5, confidence=0.99) == ["warn"]

    warning_limit = {"recall": {"max_drop": 0.05, "severity": "warn"}}
    assert compute_recall_statuses(5, each_class=warning_limit) == ["warn"]


def test_multiple_testing_correction_counts_every_class_that_shares_limit():
    """Six negative flips have p = 1/64: significant among three classes, but not among four."""
    assert compute_recall_statuses(6, 0, 0)[0] == "fail"
    assert compute_recall_statuses(6, 0, 0, 0)[0] == "warn"
    assert compute_recall_statuses(6, 0, 0, 0, classes={0: MAX_RECALL_DROP})[0] == "fail"


def test_holm_correction_steps_down_after_each_rejection():
    assert compute_recall_statuses(6, 15, 0, 0) == ["fail", "fail", "pass", "pass"]
    assert compute_recall_statuses(6, 15, 0, 0, 0) == ["warn", "fail", "pass", "pass", "pass"]
    assert compute_recall_statuses(6, 15, 15, 0, 0)[0] == "fail"


def test_significant_drop_within_limit_passes():
    assert compute_recall_statuses(15, each_class={"recall": {"max_drop": 0.375}}) == ["pass"]
    assert compute_recall_statuses(15, each_class={"recall": {"max_drop": 0.37}}) == ["fail"]


def test_significant_minimum_tests_value_against_threshold():
    policy = make_policy(classes={"a": {"recall": {"min": 0.9, "evidence": "significant"}}})

    report = gate.check(policy, *make_recall_matrices(90, 84, support=100))

    check = get_single_check(report, metric="recall")
    assert check["status"] == "fail"
    assert check["p_value"] == pytest.approx(0.0399, abs=1e-4)
    assert gate.check(policy, *make_recall_matrices(90, 85, support=100)).passed


@pytest.mark.parametrize(
    ("limits", "expected_verdict"),
    [
        ({"each_class": {"recall": {"min": 0.9}}}, "fail"),
        ({"each_class": {"recall": {"min": 0.9, "evidence": "significant"}}}, "pass"),
        ({"each_class": {"recall": {"max_drop": 0, "evidence": "observed"}}}, "fail"),
        ({"overall": {"total_cost": {"max_rise": 0, "evidence": "significant"}}}, "fail"),
        ({"overall": {"mean_cost": {"max_rise": 0}}}, "pass"),
    ],
)
def test_policy_wide_significant_does_not_apply_to_minimums_or_counts(limits, expected_verdict):
    policy = make_policy(evidence="significant", costs={}, **limits)
    assert gate.check(policy, *make_recall_matrices(9, 8, support=10)).verdict == expected_verdict


@pytest.mark.parametrize("limit_keys", [{}, {"evidence": "significant"}])
def test_significant_does_not_relax_min_gain(limit_keys):
    limit = {"min_gain": 0.02} | limit_keys
    policy = make_policy(evidence="significant", overall={"accuracy": limit})
    assert gate.check(policy, *make_recall_matrices(90, 89, support=100)).verdict == "fail"


def test_significant_rise_in_cost_fails():
    policy = make_policy(evidence="significant", costs={}, overall={"mean_cost": {"max_rise": 0}})
    assert not gate.check(policy, *make_recall_matrices(90, 60, support=100)).passed


def test_overall_metric_that_becomes_undefined_fails_under_significant():
    policy = make_policy(
        abstain=["?"],
        evidence="significant",
        capability={"exempt": ["a", "b"]},
        overall={"mcc": {"max_drop": 0.1}},
    )
    tables = make_prediction_tables(("a", "a", "?", 1), ("b", "b", "?", 1))

    check = get_single_check(gate.check(policy, *tables), metric="mcc")

    assert check["candidate"] is None
    assert check["status"] == "fail"


REGRESSED_GROUP = ("a", "a", "b")
"""The true label, baseline prediction and candidate prediction of every row in a group."""
IMPROVED_GROUP = ("a", "b", "a")


@pytest.mark.parametrize(
    ("changed_groups", "group_size", "confidence", "expected_verdict"),
    [
        ([REGRESSED_GROUP] * 4, 2, 0.95, "inconclusive"),
        ([REGRESSED_GROUP] * 4, 2, 15 / 16, "fail"),
        ([REGRESSED_GROUP] * 4, 1, 0.95, "pass"),
        ([REGRESSED_GROUP] * 3 + [IMPROVED_GROUP], 2, 0.95, "pass"),
    ],
)
def test_four_changed_groups_are_inconclusive_only_if_all_regress_and_have_several_rows(
    changed_groups, group_size, confidence, expected_verdict
):
    groups = changed_groups + [("a", "a", "a")] * 10 + [("b", "b", "b")] * 10
    row_specs = [(*labels, group_size, patient) for patient, labels in enumerate(groups)]
    policy = make_policy(
        evidence="significant",
        confidence=confidence,
        input={"group": "patient"},
        overall={"accuracy": {"max_drop": 0}},
    )

    report = gate.check(policy, *make_prediction_tables(*row_specs, patient=4))

    assert report.verdict == expected_verdict


WARNING_POLICY = make_policy(
    overall={"accuracy": {"max_drop": 0.01, "severity": "warn"}}, evidence="significant"
)


def test_warning_limit_passes_with_too_few_groups_to_test():
    regressed = [("a", "a", "b", 20, f"g{index}") for index in range(4)]
    unchanged = [
        (label, label, label, 200, f"{label}{index}") for label in "ab" for index in range(2)
    ]
    tables = make_prediction_tables(*regressed, *unchanged, g=4)

    assert gate.check(WARNING_POLICY | {"input": {"group": "g"}}, *tables).passed


def test_warning_limit_passes_without_paired_rows():
    baseline = {"truth": ["a"] * 200 + ["b"] * 200, "prediction": ["a"] * 150 + ["b"] * 250}
    assert gate.check(WARNING_POLICY, baseline, [[142, 58], [0, 200]]).passed


# evidence: proven


@pytest.mark.parametrize(
    ("support", "expected_verdict"),
    [(10, "inconclusive"), (51, "inconclusive"), (52, "pass"), (500, "pass")],
)
def test_proven_is_inconclusive_below_required_sample_size(support, expected_verdict):
    policy = make_policy([0, 1], each_class=MAX_RECALL_DROP, evidence="proven")

    report = gate.check(policy, *make_flipped_tables(0, 0, support=support))

    assert report.verdict == expected_verdict
    assert report.passed == (expected_verdict == "pass")


def test_examples_needed_estimates_sample_size_that_proves_limit():
    limits = {"recall": {"max_drop": 0.2}}
    policy = make_policy([0], abstain=["?"], each_class=limits, evidence="proven")

    report = gate.check(policy, *make_flipped_tables(1, support=10))

    check = get_single_check(report, metric="recall")
    assert check["examples_needed"] == 44
    assert "about 44 examples" in check["message"]
    assert gate.check(policy, *make_flipped_tables(5, support=50)).passed
    assert not gate.check(policy, *make_flipped_tables(4, support=40)).passed


def test_examples_needed_is_none_for_value_equal_to_threshold():
    policy = make_policy(classes={"a": {"recall": {"min": 0.9}}}, evidence="proven")
    candidate, _ = make_recall_matrices(9, 9, support=10)

    report = gate.check(policy, None, candidate, no_baseline=True)

    check = get_single_check(report, metric="recall")
    assert check["status"] == "inconclusive"
    assert check["examples_needed"] is None


@pytest.mark.parametrize(
    ("limit", "baseline_true_positives", "candidate_true_positives", "expected_status"),
    [
        ({"min": 0.8}, 900, 799, "fail"),
        ({"min": 0.8}, 900, 820, "inconclusive"),
        ({"min": 0.8}, 900, 822, "pass"),
        ({"min": 0.8, "severity": "warn"}, 900, 820, "warn"),
        ({"max_relative_drop": 0.5}, 800, 420, "inconclusive"),
        ({"max_relative_drop": 0.5}, 800, 430, "pass"),
        ({"min_gain": 0.1}, 700, 820, "inconclusive"),
        ({"min_gain": 0.1}, 700, 840, "pass"),
    ],
)
def test_proven_limit_passes_only_if_confidence_bound_meets_it(
    limit, baseline_true_positives, candidate_true_positives, expected_status
):
    policy = make_policy(classes={"a": {"recall": limit}}, evidence="proven")
    matrices = make_recall_matrices(baseline_true_positives, candidate_true_positives, support=1000)

    report = gate.check(policy, *matrices)

    assert get_single_check(report, metric="recall")["status"] == expected_status


@pytest.mark.parametrize(("scope", "metric"), [("overall", "accuracy"), ("each_class", "recall")])
@pytest.mark.parametrize(
    ("negative_flip_count", "expected_verdict"), [(45, "inconclusive"), (40, "pass")]
)
def test_proven_relative_limit_on_paired_rows_uses_relative_scale(
    scope, metric, negative_flip_count, expected_verdict
):
    policy = make_policy([0], abstain=["?"], evidence="proven", capability={"keep": 0})
    policy[scope] = {metric: {"max_relative_drop": 0.5}}

    report = gate.check(policy, *make_flipped_tables(negative_flip_count, support=100))

    assert report.verdict == expected_verdict


def test_failed_check_takes_precedence_over_inconclusive_check():
    policy = make_policy([0, 1], abstain=["?"], each_class=MAX_RECALL_DROP, evidence="proven")
    assert gate.check(policy, *make_flipped_tables(0, 2, support=10)).verdict == "fail"


@pytest.mark.parametrize(
    "metric", ["accuracy", "balanced_accuracy", "macro_f1", "weighted_precision"]
)
def test_perfect_predictions_on_small_sample_do_not_prove_high_minimum(metric):
    labels = range(10)
    diagonal_matrix = [[3 if row == column else 0 for column in labels] for row in labels]
    policy = make_policy(labels, evidence="proven", overall={metric: {"min": 0.93}})

    assert gate.check(policy, None, diagonal_matrix, no_baseline=True).verdict == "inconclusive"


def test_confidence_bound_equal_to_threshold_proves_limit():
    policy = make_policy(classes={"a": {"recall": {"min": 0}}}, evidence="proven")
    assert gate.check(policy, *make_recall_matrices(0, 0, support=10)).passed
