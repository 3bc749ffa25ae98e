"""`test_set: unlabelled`: verdicts with no labels, or with labels for only the changed rows."""

import json

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gate
from gate.report.schema import REPORT_SCHEMA
from tests.helpers import (
    WAIVER_METADATA,
    capture_error_message,
    drop_columns,
    filter_checks,
    get_single_check,
    make_policy,
    select_rows,
)
from tests.rules.policies_and_tables import (
    make_changed_tables,
    make_unlabelled_policy,
    make_unlabelled_tables,
)

POLICY = make_unlabelled_policy()


def make_truth_table(y_true):
    """Return a table that labels the first `len(y_true)` rows of an unlabelled table."""
    return {"id": [f"e{index}" for index in range(len(y_true))], "truth": list(y_true)}


# Bounds on the change in accuracy


@pytest.mark.parametrize(
    ("changed_count", "y_true", "expected_verdict", "expected_row_bounds"),
    [
        (4, "", "pass", [-4, 4]),
        (5, "", "inconclusive", [-5, 5]),
        (5, "b", "pass", [-3, 5]),
        (9, "aaaaaa", "inconclusive", [-9, -3]),
        (9, "aaaaaaa", "fail", [-9, -5]),
        (9, "aaaabbccc", "pass", [-2, -2]),
    ],
)
def test_accuracy_change_is_bounded_by_changed_rows(
    changed_count, y_true, expected_verdict, expected_row_bounds
):
    """The policy's `max_drop` of 0.02 is 4 of the 200 rows."""
    tables = make_changed_tables(changed_count)
    options = {"truth": make_truth_table(y_true)} if y_true else {}
    expected_interval = [row_count / 200 for row_count in expected_row_bounds]

    report = gate.check(make_unlabelled_policy("abc"), *tables, **options).to_dict()

    jsonschema.validate(report, REPORT_SCHEMA)
    assert report["verdict"] == expected_verdict
    assert get_single_check(report, metric="accuracy")["interval"] == expected_interval
    assert report["changed"]["accuracy"] == expected_interval
    assert report["changed"]["unlabelled"] == changed_count - len(y_true)
    assert report["candidate"]["overall"]["agreement"] == (200 - changed_count) / 200
    assert report["candidate"]["overall"]["accuracy"] is None


PREDICTION = st.sampled_from("aabbc?")
ROW = st.tuples(
    PREDICTION,  # the baseline's prediction
    st.none() | PREDICTION,  # the candidate's prediction, or None if it is unchanged
    st.sampled_from("abc"),  # the true label
    st.booleans(),  # whether the true label is provided
    st.integers(1, 3),  # the weight
    st.booleans(),  # the slice value
)


@given(
    rows=st.lists(ROW, min_size=8, max_size=40),
    max_drop=st.sampled_from([0, 0.1, 0.25, 0.5]),
    evidence=st.sampled_from(["observed", "significant"]),
    input_config=st.sampled_from([{}, {"weight": "w"}]),
)
def test_accuracy_bounds_are_tight_and_hold_once_labelled(rows, max_drop, evidence, input_config):
    columns = map(list, zip(*rows, strict=True))
    baseline_pred, changes, y_true, is_labelled, weights, slice_values = columns
    baseline_pred[0] = changes[0] = "a"
    candidate_pred = [
        change or prediction for prediction, change in zip(baseline_pred, changes, strict=True)
    ]
    shared = {"id": list(range(len(rows))), "w": weights, "lang": slice_values}
    tables = [shared | {"prediction": y_pred} for y_pred in (baseline_pred, candidate_pred)]
    limits = {"accuracy": {"max_drop": max_drop}}
    policy_keys = {
        "abstain": ["?"],
        "evidence": evidence,
        "input": input_config,
        "overall": limits,
        "slices": {"columns": ["lang"], "overall": limits, "search": False},
    }
    partial_truth = select_rows({"id": shared["id"], "truth": y_true}, np.flatnonzero(is_labelled))

    report = gate.check(
        make_unlabelled_policy("abc", **policy_keys),
        *tables,
        truth=partial_truth if any(is_labelled) else None,
    )
    unlabelled_checks = filter_checks(report, metric="accuracy")

    def impute_label(index, favoured_pred):
        """Return the provided label of row `index`, or else the best one for `favoured_pred`."""
        if is_labelled[index]:
            return y_true[index]
        if favoured_pred[index] != "?":
            return favoured_pred[index]
        predictions = (baseline_pred[index], candidate_pred[index])
        return next(label for label in "abc" if label not in predictions)

    worst_case = [impute_label(index, baseline_pred) for index in range(len(rows))]
    best_case = [impute_label(index, candidate_pred) for index in range(len(rows))]
    for bound_index, labels in ((0, worst_case), (1, best_case), (None, y_true)):
        labelled_tables = [table | {"truth": labels} for table in tables]
        labelled_report = gate.check(make_policy("abc", **policy_keys), *labelled_tables)
        labelled_checks = filter_checks(labelled_report, metric="accuracy")
        for unlabelled, labelled in zip(unlabelled_checks, labelled_checks, strict=True):
            interval = unlabelled["interval"]
            lower_bound, upper_bound = interval
            difference = labelled["candidate"] - labelled["baseline"]
            assert lower_bound - 1e-9 <= difference <= upper_bound + 1e-9
            assert bound_index is None or difference == pytest.approx(interval[bound_index])
            assert unlabelled["status"] in ("inconclusive", labelled["status"])


def test_insignificant_drop_is_inconclusive_until_changed_rows_are_labelled():
    policy = make_unlabelled_policy(max_drop=0, evidence="significant")
    assert gate.check(policy, *make_changed_tables(1)).verdict == "inconclusive"

    report = gate.check(policy, *make_changed_tables(1), truth=make_truth_table("a"))
    assert get_single_check(report, metric="accuracy")["unconfirmed"]


def test_significant_drop_is_inconclusive_unless_best_case_fails():
    policy = make_unlabelled_policy(evidence="significant")
    report = gate.check(policy, *make_changed_tables(6), truth=make_truth_table("a" * 5))
    assert report.verdict == "inconclusive"


def test_proven_evidence_is_inconclusive_unless_worst_case_passes():
    policy = make_unlabelled_policy(evidence="proven")
    assert gate.check(policy, *make_changed_tables(3)).verdict == "inconclusive"


def test_min_gain_requires_labels_and_enough_changed_rows():
    policy = make_unlabelled_policy(overall={"accuracy": {"min_gain": 0.02}})

    assert gate.check(policy, *make_changed_tables(3)).verdict == "fail"
    assert gate.check(policy, *make_changed_tables(4)).verdict == "inconclusive"
    assert gate.check(policy, *make_changed_tables(4), truth=make_truth_table("bbbb")).passed


# Rules that need no labels


def test_class_is_lost_if_no_longer_predicted_or_heavily_overpredicted():
    policy = make_unlabelled_policy("abc", max_drop=1)

    def make_tables(*row_specs):
        return make_unlabelled_tables(("a", "a", 500), ("b", "b", 500), *row_specs)

    assert gate.check(policy, *make_tables(("c", "a", 4))).lost == ["c"]
    assert gate.check(policy, *make_tables(("c", "c", 4), ("a", "c", 12))).lost == ["c"]

    report = gate.check(policy | {"capability": {"min_found": 3}}, *make_tables(("c", "a", 2)))
    assert report.passed
    assert report.summary.startswith("class c is lost, but excused by the policy")


def test_summary_names_class_that_baseline_never_predicts():
    policy = make_unlabelled_policy("abc", each_class={"agreement": {"min": 0.9}})

    report = gate.check(policy, *make_changed_tables(0))

    assert report.passed
    assert report.summary == "both models give the same answers; no input brings out class c"


def test_abstentions_count_in_agreement_and_coverage():
    limits = {"agreement": {"min": 0.9}, "coverage": {"max_drop": 0.05}}
    tables = make_unlabelled_tables(
        ("a", "a", 50), ("b", "b", 20), ("?", "?", 15), ("?", "a", 5), ("a", "?", 10)
    )

    report = gate.check(make_unlabelled_policy(abstain=["?"], overall=limits), *tables)

    assert get_single_check(report, metric="agreement")["candidate"] == 0.85
    coverage_check = get_single_check(report, metric="coverage")
    assert (coverage_check["baseline"], coverage_check["candidate"]) == (0.8, 0.75)


def test_unknown_prediction_is_rejected_in_baseline_and_is_change_in_candidate():
    """Unknown predictions all map to one abstention, so a change from x to y would not be seen."""
    policy = make_unlabelled_policy(unknown_predictions="abstain")
    unchanged_specs = [("a", "a", 50), ("b", "b", 50)]
    unknown_in_both = make_unlabelled_tables(*unchanged_specs, ("x", "y", 9))
    unknown_in_candidate = make_unlabelled_tables(*unchanged_specs, ("a", "y", 9))

    assert "must all be classes" in capture_error_message(policy, *unknown_in_both)
    assert gate.check(policy, *unknown_in_candidate).verdict == "inconclusive"


def test_changed_rows_are_counted_from_count_column():
    table = {"old": list("aab"), "new": list("abb"), "count": [60, 40, 900]}

    report = gate.check(POLICY, None, table, baseline_column="old", candidate_column="new")

    assert report.verdict == "inconclusive"
    assert report.to_dict()["changed"]["answers"] == 40


# Unsupported policies and inputs


@pytest.mark.parametrize(
    "policy_keys",
    [
        {"overall": {"accuracy": {"min": 0.5}}},
        {"overall": {"accuracy": {"max_relative_drop": 0.1}}},
        {"overall": {"macro_f1": {"max_drop": 0.1}}},
        {"each_class": {"recall": {"min": 0.5}}},
        {"each_class": {"auc": {"min": 0.5}}},
        {"slices": {"columns": ["x"], "overall": {"flip_rate": {"max": 0.1}}}},
        {"confusions": [{"truth": "a", "prediction": "b", "count": {"max": 0}}]},
        {"ignore": ["skip"]},
        {"waivers": [WAIVER_METADATA | {"metric": "accuracy", "worst": 0.5}]},
        {"task": "graded"},
    ],
)
def test_policy_key_that_requires_all_labels_is_rejected(policy_keys):
    message = capture_error_message(make_unlabelled_policy(**policy_keys), *make_changed_tables(1))
    assert "needs a label for every row" in message


def test_inputs_that_cannot_be_paired_by_row_are_rejected():
    baseline, candidate = make_changed_tables(1)
    two_runs = gate.Runs([candidate, dict(candidate)])
    incomplete_candidate = select_rows(candidate, range(1, 200))
    unequal_lists = (baseline["prediction"], candidate["prediction"][1:])

    assert "holds only counts" in capture_error_message(POLICY, [[5, 0], [0, 5]], [[5, 0], [0, 5]])
    assert "several runs cannot" in capture_error_message(POLICY, baseline, two_runs)
    assert "is missing 1 id" in capture_error_message(POLICY, baseline, incomplete_candidate)
    assert "cannot be paired" in capture_error_message(POLICY, *unequal_lists)


def test_check_and_score_reject_single_unlabelled_model():
    _, table = make_changed_tables(1)
    assert "nothing to judge" in capture_error_message(POLICY, candidate=table, no_baseline=True)
    assert "has no figures" in capture_error_message(table, function=gate.score, policy=POLICY)


def test_labels_that_match_no_row_are_rejected():
    def capture_truth_error(truth):
        return capture_error_message(POLICY, *make_changed_tables(1), truth=truth)

    assert "lacks 1 labelled example" in capture_truth_error({"id": ["x"], "truth": ["a"]})
    assert "no row has a label" in capture_truth_error(make_truth_table(["", " "]))
    assert "nothing says which rows" in capture_truth_error(["a", "b"])


# Labels that may be copied from the candidate


def test_labels_equal_to_candidate_predictions_are_reported_as_possible_copy():
    """Labelling only the changed rows gives a warning, and labelling all rows is inconclusive."""
    baseline, candidate = make_changed_tables(10)

    for y_true, expected_status in (("b" * 10, "warn"), (candidate["prediction"], "inconclusive")):
        report = gate.check(POLICY, baseline, candidate, truth=make_truth_table(y_true))
        assert get_single_check(report, limit="perfect")["status"] == expected_status


@pytest.mark.parametrize(
    ("changed_count", "y_true"), [(9, "b" * 9), (12, "b" * 11 + "a"), (12, "b" * 11)]
)
def test_few_mixed_or_incomplete_labels_are_not_reported_as_copy(changed_count, y_true):
    report = gate.check(POLICY, *make_changed_tables(changed_count), truth=make_truth_table(y_true))
    assert not filter_checks(report, limit="perfect")


def test_allow_loosening_accepts_labels_equal_to_candidate_predictions():
    baseline, candidate = make_changed_tables(10)
    truth_table = make_truth_table(candidate["prediction"])
    assert gate.check(POLICY, baseline, candidate, truth=truth_table, allow_loosening=True).passed


# Labels that may be misaligned with the rows


def make_tables_without_ids():
    """Return two tables without an id column that differ in their first 9 rows."""
    return [drop_columns(table, "id") for table in make_changed_tables(9)]


def test_shuffled_labels_are_rejected_unless_they_have_position_column():
    baseline, candidate = make_tables_without_ids()
    permutation = np.random.default_rng(0).permutation(200)
    shuffled = select_rows({"id": range(200), "truth": baseline["prediction"]}, permutation)
    assert "in another order" in capture_error_message(POLICY, baseline, candidate, truth=shuffled)

    with_positions = {"": range(200), "position": shuffled["id"], "truth": shuffled["truth"]}
    assert gate.check(POLICY, baseline, candidate, truth=with_positions).verdict == "fail"


def test_labels_that_match_under_60_percent_of_unchanged_rows_are_rejected():
    y_true = [*"a" * 100, *"abbb" * 5, *"a" * 80]
    message = capture_error_message(POLICY, *make_tables_without_ids(), truth=y_true)
    assert "in another order" in message


def test_labels_that_correlate_weakly_with_rare_class_are_accepted():
    tables = make_unlabelled_tables(("a", "a", 3790), ("b", "b", 200), ("b", "a", 10))
    truth_table = make_truth_table("b" * 2 + "a" * 3788 + "b" * 8 + "a" * 202)
    assert gate.check(POLICY, *tables, truth=truth_table).passed


def test_positional_labels_written_for_another_baseline_are_rejected():
    stale_labels = {"position": [0], "flip": ["changed"], "truth": ["b"], "baseline": ["b"]}
    message = capture_error_message(POLICY, *make_tables_without_ids(), truth=stale_labels)
    assert "are for other inputs" in message


def test_shuffled_labels_are_rejected_despite_dominant_class():
    tables = make_unlabelled_tables(("a", "b", 30), ("a", "a", 870), ("b", "b", 100))
    shuffled_labels = make_truth_table("aaaaaaaaab" * 100)

    assert "in another order" in capture_error_message(POLICY, *tables, truth=shuffled_labels)
    assert gate.check(POLICY, *tables, truth=make_truth_table("a" * 500)).verdict == "fail"


def test_labels_unrelated_to_changed_predictions_are_inconclusive():
    policy = make_unlabelled_policy("abcdefgh")
    unchanged_specs = [(label, label, 100) for label in "abcdefgh"]
    tables = make_unlabelled_tables(("a", "b", 40), *unchanged_specs)
    assert gate.check(policy, *tables, truth=make_truth_table("a" * 40)).verdict == "fail"

    report = gate.check(policy, *tables, truth=make_truth_table("abcdefgh" * 5))
    assert report.verdict == "inconclusive"
    assert report.summary == "the labels seem to be on the wrong rows"


def test_labels_stay_valid_after_baseline_change_or_spreadsheet_formatting():
    """Labels with ids may record another baseline. A spreadsheet may rewrite "1" as "1.0"."""
    tables = make_unlabelled_tables(("1", "2", 5), ("1", "1", 95), ("2", "2", 100))
    label_columns = {"flip": ["changed"], "truth": ["2"]}

    for key_columns in ({"id": ["e0"], "baseline": ["2"]}, {"position": [0], "baseline": ["1.0"]}):
        truth_table = key_columns | label_columns
        assert gate.check(make_unlabelled_policy("12"), *tables, truth=truth_table).passed


def test_positional_label_sets_are_accepted_despite_no_exact_matches():
    baseline, candidate = (
        {"prediction": [json.dumps([label]) for label in table["prediction"]]}
        for table in make_changed_tables(5)
    )
    truth_table = {
        "position": range(200),
        "truth": ['["a", "b"]'] * 200,
        "baseline": baseline["prediction"],
    }
    policy = make_unlabelled_policy(task="multi_label")

    assert gate.check(policy, baseline, candidate, truth=truth_table).passed
