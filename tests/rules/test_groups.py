"""The group column, which makes groups the independent units of significance tests and bounds."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import gate
from gate.render import FORMATS, render
from tests.helpers import (
    capture_error_message,
    drop_columns,
    filter_checks,
    format_csv,
    get_single_check,
    make_policy,
    make_prediction_tables,
    make_scored_examples,
    select_rows,
)
from tests.rules.policies_and_tables import (
    MIN_AND_DROP_LIMITS,
    RECALL_DROP_LIMIT,
    make_patient_tables,
)

GROUPED_INPUT = {"input": {"group": "patient"}}


# Significance tests


def test_regressed_group_counts_as_one_observation():
    """The sign test gives a p-value of 1 / 2**k for k regressed groups."""
    row_policy = make_policy(evidence="significant", **RECALL_DROP_LIMIT)
    group_policy = row_policy | GROUPED_INPUT
    assert not gate.check(row_policy, *make_patient_tables(1, 10))

    report = gate.check(group_policy, *make_patient_tables(1, 10))
    assert report.passed
    assert get_single_check(report, label="a", metric="recall")["p_value"] == 0.5

    report = gate.check(group_policy, *make_patient_tables(7, 20))
    assert get_single_check(report, status="fail")["p_value"] == 1 / 128


def test_single_errors_in_four_groups_are_not_significant():
    policy = make_policy(
        evidence="significant", overall={"accuracy": {"max_drop": 0}}, **GROUPED_INPUT
    )
    baseline, _ = make_patient_tables(0, 25, rows_per_class=2)
    class_a_predictions = ["b" if index in (0, 2, 4, 6) else "a" for index in range(50)]
    candidate = baseline | {"prediction": class_a_predictions + baseline["truth"][50:]}

    assert gate.check(policy, baseline, candidate).passed


@pytest.mark.parametrize(
    ("regressed_count", "patient_count", "expected_verdict"),
    [
        (2, 2, "inconclusive"),
        (3, 3, "inconclusive"),
        (2, 3, "inconclusive"),
        (2, 4, "pass"),
        (3, 25, "pass"),
        (4, 25, "inconclusive"),
        (5, 25, "fail"),
    ],
)
def test_large_drop_is_inconclusive_when_too_few_groups_regress_for_significance(
    regressed_count, patient_count, expected_verdict
):
    policy = make_policy(
        evidence="significant",
        overall={"accuracy": {"max_drop": 0.02}},
        capability={"exempt": ["a"]},
        **GROUPED_INPUT,
    )

    report = gate.check(policy, *make_patient_tables(regressed_count, patient_count))

    assert report.verdict == expected_verdict
    check = get_single_check(report, metric="accuracy")
    assert ("too few got worse" in check["message"]) == (expected_verdict == "inconclusive")
    assert check["examples_needed"] is None


def test_minimum_from_init_fails_regression_with_only_five_groups(run_gate, write_file):
    baseline, candidate = make_patient_tables(2, 5, rows_per_class=100)
    write_file("a.csv", format_csv(baseline))
    assert run_gate("init --group-column patient", "a.csv").exit_code == 0

    report = gate.check("gate.yaml", baseline, candidate)

    check = get_single_check(report, label="a", limit="min", metric="recall")
    assert check["threshold"] == pytest.approx(0.88)
    assert report.verdict == "fail"


def test_significance_in_slice_is_tested_on_groups():
    def add_site_column(table):
        return table | {"site": [int(patient[1:]) < 10 for patient in table["patient"]]}

    baseline, candidate = map(add_site_column, make_patient_tables(1, 40))
    policy = make_policy(evidence="significant", slices={"columns": ["site"], **RECALL_DROP_LIMIT})

    assert not gate.check(policy, baseline, candidate)
    assert gate.check(policy | GROUPED_INPUT, baseline, candidate)


def test_minimum_detectable_drop_grows_with_few_groups():
    policy = make_policy(evidence="significant", **RECALL_DROP_LIMIT)
    tables = make_patient_tables(0, 20)

    row_report = gate.check(policy, *tables).to_dict()
    group_report = gate.check(policy | GROUPED_INPUT, *tables).to_dict()

    assert row_report["could_miss"]["recall_drop"] == 0.05
    assert group_report["could_miss"]["recall_drop"] > 0.25


# Confidence intervals


def test_proven_evidence_with_few_large_groups_reports_required_group_count():
    def make_tables(patient_count):
        return make_patient_tables(0, patient_count, rows_per_class=200)

    row_policy = make_policy(evidence="proven", **RECALL_DROP_LIMIT)
    group_policy = row_policy | GROUPED_INPUT
    tables = make_tables(6)
    assert gate.check(row_policy, *tables)

    report = gate.check(group_policy, *tables)
    assert report.verdict == "inconclusive"

    check = get_single_check(report, label="a", metric="recall")
    required_count = check["examples_needed"]
    assert f"about {required_count} groups of this class would settle it" in check["message"]
    assert gate.check(group_policy, *make_tables(required_count))
    assert not gate.check(group_policy, *make_tables(required_count // 2))


@pytest.mark.parametrize("confidence", [0.95, 0.999999])
def test_interval_from_two_groups_spans_zero_to_one(confidence):
    policy = make_policy(confidence=confidence, each_class={"recall": {"min": 0}}, **GROUPED_INPUT)

    report = gate.check(policy, *make_patient_tables(1, 2))

    lower_bound, upper_bound = get_single_check(report, label="a", metric="recall")["interval"]
    assert (lower_bound, upper_bound) == pytest.approx((0, 1), abs=0.001)


ROW_SPECS = st.lists(st.tuples(*[st.sampled_from("abc")] * 3, st.just(1), st.integers(0, 7)))
ONE_CORRECT_ROW_PER_CLASS = [(label, label, label, 1, 0) for label in "abc"]


@settings(max_examples=settings().max_examples // 3)
@given(row_specs=ROW_SPECS, evidence=st.sampled_from(["significant", "proven"]))
@example(row_specs=[("b", "a", "b", 1, 0)], evidence="significant")  # a perfect candidate
def test_repeating_rows_within_groups_keeps_intervals_and_p_values(row_specs, evidence):
    policy = make_policy("abc", evidence=evidence, **GROUPED_INPUT, **MIN_AND_DROP_LIMITS)

    def compute_checks(repeat_count):
        """Return the checks when each row spec is one group of `repeat_count` identical rows."""
        group_specs = [
            (*spec[:3], repeat_count * spec[3], group_id)
            for group_id, spec in enumerate(ONE_CORRECT_ROW_PER_CLASS + row_specs)
        ]
        report = gate.check(policy, *make_prediction_tables(*group_specs, patient=4))
        # The "perfect" sanity check has no interval or p-value, and it is present only if the
        # baseline misclassifies at least 5 rows, which depends on `repeat_count`.
        return [check for check in filter_checks(report) if check["limit"] != "perfect"]

    for check, repeated_check in zip(compute_checks(1), compute_checks(5), strict=True):
        assert check["interval"] == pytest.approx(repeated_check["interval"], abs=1e-4)
        assert check["p_value"] == pytest.approx(repeated_check["p_value"], abs=1e-6)


def test_repeating_rows_within_groups_keeps_score_metric_intervals():
    y_true, scores = make_scored_examples("ab", 60, seed=1)
    policy = make_policy(
        **GROUPED_INPUT, classes={"a": {"auc": {"min": 0}}}, overall={"brier": {"max": 1}}
    )

    def compute_bounds(indices):
        table = {"truth": np.array(y_true)[indices], "scores": scores[indices], "patient": indices}
        report = gate.check(policy, None, table, no_baseline=True)
        auc_interval = get_single_check(report, metric="auc")["interval"]
        brier_interval = get_single_check(report, metric="brier")["interval"]
        return [*auc_interval, *brier_interval]

    assert compute_bounds(np.arange(60)) == pytest.approx(compute_bounds(np.arange(60).repeat(5)))


def test_groups_with_identical_recall_do_not_narrow_interval():
    """Each group has one correct and one wrong row, so the between-group variance is 0."""
    policy = make_policy("a", abstain=["b"], each_class={"recall": {"min": 0.1}})
    row_specs = [
        ("a", "a", prediction, 1, group_id) for group_id in range(400) for prediction in "ab"
    ]
    _, candidate = make_prediction_tables(*row_specs, patient=4)

    def compute_interval(**options):
        report = gate.check(policy, None, candidate, no_baseline=True, **options)
        return get_single_check(report, metric="recall")["interval"]

    assert compute_interval(group_column="patient") == pytest.approx(compute_interval(), abs=2e-4)


# Pairing the rows of the two models


@pytest.mark.parametrize("options", [{}, {"id_column": "patient"}])
def test_grouped_rows_without_unique_ids_are_paired_in_any_order(options):
    """Repeated samples of one prompt have this layout."""
    policy = make_policy(evidence="significant", **GROUPED_INPUT, **RECALL_DROP_LIMIT)
    baseline, candidate = make_patient_tables(7, 20)
    row_count = len(candidate["id"])
    baseline_without_ids = drop_columns(baseline, "id")
    permutation = np.random.default_rng(0).permutation(row_count)
    shuffled_candidate = select_rows(drop_columns(candidate, "id"), permutation)

    report = gate.check(policy, baseline_without_ids, shuffled_candidate, **options)
    assert filter_checks(report) == filter_checks(gate.check(policy, baseline, candidate))

    incomplete_candidate = select_rows(shuffled_candidate, range(1, row_count))
    message = capture_error_message(policy, baseline_without_ids, incomplete_candidate, **options)
    assert "missing 1 example" in message


def test_truth_table_may_have_one_row_per_group():
    policy = make_policy()
    truth_table = {"id": ["x", "y"], "label": ["a", "b"]}
    samples = {"id": ["x", "y"] * 3, "prediction": list("ababbb")}
    assert "--group-column" in capture_error_message(policy, samples, samples, truth=truth_table)

    report = gate.check(policy, samples, dict(samples), truth=truth_table, group_column="id")
    assert report.to_dict()["candidate"]["counts"] == {"a": {"a": 2, "b": 1}, "b": {"b": 3}}

    longer_truth = {"id": [*truth_table["id"], "z"], "label": list("abb")}
    message = capture_error_message(policy, samples, samples, truth=longer_truth, group_column="id")
    assert "missing 1" in message


@pytest.mark.parametrize(
    ("options", "expected_verdict"), [({}, "fail"), ({"group_column": "image"}, "pass")]
)
def test_groups_apply_to_unpaired_pixel_counts(options, expected_verdict):
    """The candidate misclassifies 300 more pixels, all in the first of six images."""

    def make_pixel_counts(extra_error_count):
        extra_errors = [extra_error_count if image == 0 else 0 for image in range(6)]
        rows = [(image, "a", "a", 900 - errors) for image, errors in enumerate(extra_errors)]
        rows += [(image, "a", "b", 100 + errors) for image, errors in enumerate(extra_errors)]
        return [dict(zip(("image", "truth", "pred", "count"), row, strict=True)) for row in rows]

    policy = make_policy(
        "a", abstain=["b"], evidence="significant", each_class={"recall": {"max_drop": 0.01}}
    )

    report = gate.check(policy, make_pixel_counts(0), make_pixel_counts(300), **options)

    assert report.verdict == expected_verdict


def test_drop_in_every_image_of_unpaired_pixel_counts_fails(run_gate, write_file):
    def format_pixel_counts(true_positives):
        rows = [
            f"{image},road,road,9000\n"
            f"{image},pole,pole,{true_positives}\n"
            f"{image},pole,road,{100 - true_positives}\n"
            for image in range(5)
        ]
        return "image,truth,prediction,count\n" + "".join(rows)

    write_file("new.csv", format_pixel_counts(90))
    run_gate("init --group-column image --count-column count -b old.csv", "new.csv")
    write_file("new.csv", format_pixel_counts(83))

    assert run_gate("check").exit_code == 1


# Reports and commands


def test_reports_state_group_count():
    policy = make_policy(**GROUPED_INPUT, **RECALL_DROP_LIMIT)

    report = gate.check(policy, *make_patient_tables(1, 10))

    assert report.to_dict()["candidate"]["groups"] == 10
    assert all("405 in 10 groups" in render(report, name) for name in FORMATS if name != "json")


def make_clustered_table():
    """Return 3,000 rows whose error rate depends on the patient and on the word count.

    Only "patient" is a group: "words" is a covariate, and "dice" is independent of the errors.
    """
    rng = np.random.default_rng(0)
    patients = np.arange(3000) // 100
    word_counts = rng.integers(5, 45, 3000)
    y_true = rng.integers(0, 2, 3000)
    is_wrong = rng.random(3000) < rng.beta(2, 12, 30)[patients] + word_counts / 200
    return {
        "truth": y_true,
        "prediction": y_true ^ is_wrong,
        "patient": patients,
        "words": word_counts,
        "dice": rng.integers(0, 50, 3000),
    }


def test_check_warns_of_undeclared_group_column():
    policy = make_policy("01", evidence="proven", **RECALL_DROP_LIMIT)
    table = make_clustered_table()

    warning = get_single_check(gate.check(policy, table, table), limit="clustered")
    assert "column patient;" in warning["message"]

    for unaffected_policy in (policy | GROUPED_INPUT, policy | {"evidence": "observed"}):
        assert not filter_checks(gate.check(unaffected_policy, table, table), limit="clustered")


def test_init_suggests_undeclared_group_column(run_gate, write_file):
    write_file("a.csv", format_csv(make_clustered_table()))

    assert "--group-column 'patient'" in run_gate("init", "a.csv").stderr
    assert not run_gate("init a.csv --force --group-column patient").stderr
    assert "in 30 groups" in run_gate("check -b a.csv -c a.csv").stdout


@pytest.mark.parametrize(("group_count", "should_pass"), [(8, True), (7, False)])
def test_merging_many_groups_requires_allow_loosening(group_count, should_pass):
    policy = make_policy(test_set="may_change", **GROUPED_INPUT, **RECALL_DROP_LIMIT)
    baseline, _ = make_patient_tables(0, 10)
    merged_patients = [f"p{int(patient[1:]) % group_count}" for patient in baseline["patient"]]
    candidate = baseline | {"patient": merged_patients}

    assert gate.check(policy, baseline, candidate).passed == should_pass

    approved_report = gate.check(policy, baseline, candidate, allow_loosening=True)
    assert approved_report.to_dict()["test_set"]["regrouped"]


def test_accept_rejects_snapshot_if_policy_tests_significance_on_groups(run_gate, write_file):
    """`gate check` would reject the snapshot, which does not store the counts of each group."""
    baseline, _ = make_patient_tables(0, 10)
    write_file("a.csv", format_csv(baseline))
    policy = make_policy(**GROUPED_INPUT, **RECALL_DROP_LIMIT)

    write_file("gate.yaml", policy | {"evidence": "significant"})
    assert ".csv or .parquet" in run_gate("accept -b base.json -c a.csv").stderr

    write_file("gate.yaml", policy)
    assert run_gate("accept -b base.json -c a.csv").exit_code == 0
