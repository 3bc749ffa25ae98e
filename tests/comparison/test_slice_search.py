"""The automatic search for slices in which the candidate's negative flips are concentrated."""

from pathlib import Path

import numpy as np
import pytest
import yaml

import gate
from gate.policy.diff import find_relaxations
from gate.policy.loader import load_policy
from gate.render import FORMATS, render
from tests.helpers import (
    capture_error_message,
    drop_columns,
    filter_checks,
    format_csv,
    get_single_check,
    make_policy,
)

ROW_COUNT = 4000
BASE_ERROR_RATE = 0.05
ERROR_RATE_INCREASE = 0.35
POLICY = make_policy("abc")

RNG = np.random.default_rng(0)
Y_TRUE = RNG.choice(list("abc"), ROW_COUNT)
WORD_COUNTS = RNG.integers(4, 16, ROW_COUNT)
METADATA_COLUMNS = {
    "device": RNG.choice(["phone", "tablet", "laptop", "watch"], ROW_COUNT, p=[0.3, 0.3, 0.3, 0.1]),
    "region": RNG.choice(["north", "south", "east", "west", ""], ROW_COUNT),
    "age": RNG.integers(18, 50, ROW_COUNT),
    "day": (
        np.datetime64("2026-01-01") + np.timedelta64(3, "D") * RNG.integers(0, 35, ROW_COUNT)
    ).astype(str),
    "text": [
        f"secret{index} " + "word " * (word_count - 1)
        for index, word_count in enumerate(WORD_COUNTS)
    ],
}
NO_ROWS = np.zeros(ROW_COUNT, bool)
IS_WATCH = METADATA_COLUMNS["device"] == "watch"
IS_PHONE = METADATA_COLUMNS["device"] == "phone"


def simulate_models(regression_mask, seed=1, **extra_columns):
    """Return the baseline's table and the candidate's, with independent random errors.

    Both have `BASE_ERROR_RATE`, but the candidate's rate is higher where `regression_mask` is true.
    """
    rng = np.random.default_rng(seed)
    baseline_error_rates = np.full(ROW_COUNT, BASE_ERROR_RATE)
    candidate_error_rates = baseline_error_rates + np.where(regression_mask, ERROR_RATE_INCREASE, 0)
    error_masks = rng.random((2, ROW_COUNT)) < [baseline_error_rates, candidate_error_rates]
    wrong_labels = np.where(Y_TRUE == "a", "b", "a")
    shared = {"id": np.arange(ROW_COUNT), "truth": Y_TRUE} | METADATA_COLUMNS | extra_columns
    return [shared | {"prediction": np.where(mask, wrong_labels, Y_TRUE)} for mask in error_masks]


def find_slices(baseline, candidate, *, policy=POLICY, **options):
    """Return the "found_slices" list of the JSON report."""
    return gate.check(policy, baseline, candidate, **options).to_dict()["found_slices"]


@pytest.mark.parametrize(
    ("regression_mask", "expected_message"),
    [
        (IS_WATCH, "rows where device is watch got"),
        (METADATA_COLUMNS["region"] == "", "rows where region is empty got"),
        (WORD_COUNTS >= 13, "rows where text has 13 or more words got"),
        (METADATA_COLUMNS["age"] < 24, "rows where age is under 24 got"),
        (METADATA_COLUMNS["day"] >= "2026-04-01", "rows where day is from 2026-04-01 got"),
        (
            IS_PHONE & (METADATA_COLUMNS["region"] == "east"),
            "where device is phone and region is east got",
        ),
        (IS_PHONE & (Y_TRUE == "c"), "rows of class c where device is phone got"),
    ],
)
def test_search_ranks_regressed_slice_first_and_suggests_limit_that_fails(
    regression_mask, expected_message
):
    baseline, candidate = simulate_models(regression_mask)

    report = gate.check(POLICY, baseline, candidate)

    message = filter_checks(report, status="warn")[0]["message"]
    assert report.passed
    assert expected_message in message

    top_slice = find_slices(baseline, candidate)[0]
    is_baseline_correct = baseline["prediction"] == Y_TRUE
    is_candidate_correct = candidate["prediction"] == Y_TRUE
    is_negative_flip = is_baseline_correct & ~is_candidate_correct
    assert top_slice["examples"] == regression_mask.sum()
    assert top_slice["broken"] == (regression_mask & is_negative_flip).sum()
    assert top_slice["candidate"] == pytest.approx(is_candidate_correct[regression_mask].mean())

    suggested_yaml = message.partition("guard them, add ")[2].removesuffix(" to the policy")
    suggested_policy = POLICY | yaml.safe_load(suggested_yaml)
    assert not gate.check(suggested_policy, baseline, candidate)
    assert gate.check(suggested_policy, *simulate_models(NO_ROWS))
    snapshot = gate.score(baseline, policy=suggested_policy)
    assert not gate.check(suggested_policy, snapshot, candidate)


def test_search_finds_slice_when_no_other_prediction_changes():
    baseline, candidate = simulate_models(IS_WATCH)
    candidate["prediction"] = np.where(IS_WATCH, candidate["prediction"], baseline["prediction"])

    slices = find_slices(baseline, candidate)

    assert [found_slice["conditions"][0]["value"] for found_slice in slices] == ["watch"]


def test_search_ignores_columns_derived_from_predictions():
    baseline, candidate = simulate_models(NO_ROWS)
    for table in (baseline, candidate):
        table["loss"] = np.where(table["prediction"] != Y_TRUE, 1, 0) + RNG.random(ROW_COUNT)
    assert not find_slices(baseline, candidate)

    combined_table = drop_columns(baseline, "prediction") | {
        "a": baseline["prediction"],
        "b": candidate["prediction"],
        "correct": baseline["prediction"] == Y_TRUE,
        "x": candidate["loss"],
        "third": baseline["prediction"],
    }
    assert not find_slices(None, combined_table, baseline_column="a", candidate_column="b")


def test_search_uses_groups_as_sampling_units():
    """A regression on one patient is significant only if its 200 rows count as independent."""
    patient_ids = np.arange(ROW_COUNT) // 200
    tables = simulate_models(patient_ids == 0, ward=patient_ids // 4, patient=patient_ids)

    assert find_slices(*tables)
    assert not find_slices(*tables, group_column="patient")


def test_search_finds_slice_in_multi_label_task():
    tables = simulate_models(IS_WATCH)
    for table in tables:
        for column_name in ("truth", "prediction"):
            table[column_name] = [[label] for label in table[column_name]]

    assert find_slices(*tables, task="multi_label")[0]["conditions"][0]["value"] == "watch"


@pytest.mark.parametrize("search_setting", [False, {"without": ["device"]}])
def test_disabling_search_finds_no_slice_and_is_not_policy_relaxation(search_setting):
    policy = make_policy("abc", slices={"search": search_setting})

    assert not find_slices(*simulate_models(IS_WATCH), policy=policy)
    assert not find_relaxations(load_policy(POLICY), load_policy(policy))


def test_search_finds_slice_in_column_that_stored_baseline_omits(run_gate, write_file):
    baseline, candidate = simulate_models(WORD_COUNTS >= 13)
    assert run_gate("init -b base.csv", write_file("a.csv", format_csv(baseline))).exit_code == 0
    assert Path("base.csv").read_text().startswith("id,truth,prediction,device,region\n")
    write_file("a.csv", format_csv(candidate))

    report = run_gate("check --format json").json

    (condition,) = report["found_slices"][0]["conditions"]
    assert condition == {"column": "text", "at_least": 13, "kind": "text"}


def test_missing_search_column_warns_and_passes():
    policy = make_policy("abc", slices={"search": {"columns": ["title"]}})

    report = gate.check(policy, *simulate_models(NO_ROWS))

    assert report.passed
    assert "lacks the column title" in get_single_check(report, status="warn")["message"]


@pytest.mark.parametrize("output_format", FORMATS)
def test_report_omits_cell_values_unless_show_names_their_column(output_format):
    tables = simulate_models(IS_WATCH)
    policy = POLICY | {"each_class": {"recall": {"max_drop": 0}}}

    output = render(gate.check(policy, *tables), output_format)
    assert [value for value in ("secret", "tablet", "north") if value in output] == []

    for report in (
        gate.check(policy | {"show": ["text"]}, *tables),
        gate.check(policy, *tables, show="text"),
    ):
        assert "secret" in render(report, output_format)


def test_show_rejects_unknown_column():
    message = capture_error_message(POLICY, *simulate_models(IS_WATCH), show=["txt"])

    assert "no column 'txt' to show" in message


def test_search_ignores_column_that_differs_between_tables():
    """A column that differs between the tables is a model output, not a property of the example."""
    baseline, candidate = simulate_models(NO_ROWS)
    is_baseline_correct = baseline["prediction"] == Y_TRUE
    is_even_row = np.arange(ROW_COUNT) % 2 == 0
    baseline["tier"] = np.where(is_baseline_correct, "high", "low")
    candidate["tier"] = np.where(is_baseline_correct & is_even_row, "high", "low")

    assert not find_slices(baseline, candidate)


@pytest.mark.parametrize(
    ("column_name", "is_searched"),
    [("problem_type", True), ("household", True), ("isCorrect", False), ("old_route", False)],
)
def test_search_of_combined_table_detects_model_outputs_by_whole_word(column_name, is_searched):
    """The words "prob", "old" and "correct" indicate a model output, unless they are substrings."""
    baseline, candidate = simulate_models(IS_WATCH)
    combined_table = drop_columns(baseline, "device", "prediction") | {
        column_name: METADATA_COLUMNS["device"],
        "old": baseline["prediction"],
        "new": candidate["prediction"],
    }

    slices = find_slices(None, combined_table, baseline_column="old", candidate_column="new")

    assert bool(slices) == is_searched
