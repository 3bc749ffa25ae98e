"""`slices.search.max_drop`, which slices the test set by every categorical column.

`gate init` of release 0.2.0 writes this key, so the files that it stored are tested here too.
"""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gate
from gate.policy.diff import find_relaxations
from gate.policy.loader import load_policy
from tests.helpers import (
    ROOT,
    WAIVER_METADATA,
    capture_error_message,
    filter_checks,
    format_csv,
    get_single_check,
    make_policy,
    make_prediction_tables,
    select_rows,
)

STORED_DIRECTORY = ROOT / "tests" / "stored"
POLICY = make_policy(slices={"search": {"max_drop": 0.05}})
# The candidate misclassifies the first 15 rows, which are all in the category lang=de.
BASELINE, CANDIDATE = make_prediction_tables(
    ("a", "a", "b", 15, "de"), ("a", "a", "a", 85, "de"), ("b", "b", "b", 400, "en"), lang=4
)


@pytest.fixture
def stored_project(run_gate):
    """Copy the policy and baselines that release 0.2.0 stored into the working directory."""
    shutil.copytree(STORED_DIRECTORY / "v1-adopted", ".", dirs_exist_ok=True)


@pytest.mark.parametrize("baseline_path", ["baseline.csv", "baseline.parquet"])
def test_stored_baseline_keeps_slices_after_accept(run_gate, stored_project, baseline_path):
    for _ in range(2):  # the second iteration reads the baseline that `gate accept` has rewritten
        report = run_gate(f"check -b {baseline_path} -c worse-in-german.csv --format json").json
        assert get_single_check(report, status="fail")["slice"] == {"lang": "de"}

        pl.read_csv("worse-in-german.csv").drop("lang").write_csv("dropped.csv")
        result = run_gate(f"check -b {baseline_path} -c dropped.csv")
        assert "no slice column 'lang'" in result.stderr

        assert run_gate(f"accept -b {baseline_path} -c candidate.csv").exit_code == 0


def test_check_reads_stored_snapshot(run_gate, stored_project):
    assert run_gate("check -b snapshot.json -c candidate.csv").exit_code == 0


def test_stored_baseline_supports_explicit_slice_columns(run_gate, stored_project, write_file):
    policy_text = Path("gate.yaml").read_text()
    assert "slices.columns" in run_gate("lint gate.yaml").stderr

    search_yaml = "  search: {max_drop: 0.05}"
    columns_yaml = "  columns: [lang]\n  overall: {accuracy: {max_drop: 0.05}}"
    write_file("gate.yaml", policy_text.replace(search_yaml, columns_yaml))

    assert run_gate("check -b baseline.csv -c candidate.csv").exit_code == 0
    assert run_gate("check -b baseline.csv -c worse-in-german.csv").exit_code == 1


def test_init_on_stored_baseline_keeps_slice_columns(run_gate, stored_project):
    assert run_gate("init baseline.csv --force").exit_code == 0
    assert load_policy("gate.yaml").slice_config.columns == ("lang", "is_mobile")


def test_check_requires_threshold_that_stored_project_omits(run_gate):
    shutil.copytree(STORED_DIRECTORY / "v1-top-score", ".", dirs_exist_ok=True)

    assert "data.threshold" in run_gate("check -b baseline.csv -c candidate.csv").stderr
    assert run_gate("check -b baseline.csv -c candidate.csv --threshold 0.5").exit_code == 0


def test_drop_in_category_fails_unless_waived():
    report = gate.check(POLICY, BASELINE, CANDIDATE)
    assert get_single_check(report, status="fail")["slice"] == {"lang": "de"}

    waiver = WAIVER_METADATA | {"metric": "accuracy", "slice": {"lang": "de"}, "worst": 0.5}
    assert gate.check(POLICY | {"waivers": [waiver]}, BASELINE, CANDIDATE)


def test_excluding_column_from_search_passes_and_relaxes_policy():
    for search in (False, {"max_drop": 0.05, "without": ["lang"]}):
        relaxed_policy = make_policy(slices={"search": search})
        assert gate.check(relaxed_policy, BASELINE, CANDIDATE)
        assert find_relaxations(load_policy(POLICY), load_policy(relaxed_policy))


def test_limits_of_explicit_slice_columns_do_not_apply_to_categories():
    site_column = {"site": ["x", "y"] * 250}
    slices = {"columns": ["site"], "overall": {"macro_f1": {"min": 0.9}}, **POLICY["slices"]}

    report = gate.check(make_policy(slices=slices), BASELINE | site_column, CANDIDATE | site_column)

    macro_f1_checks = filter_checks(report, metric="macro_f1")
    assert {next(iter(check["slice"])) for check in macro_f1_checks} == {"site"}
    assert get_single_check(report, status="fail")["slice"] == {"lang": "de"}


def test_error_suggests_excluding_column_that_differs_between_models():
    candidate = BASELINE | {"lang": BASELINE["lang"][::-1]}
    assert "`slices.search.without`" in capture_error_message(POLICY, BASELINE, candidate)


def test_categories_are_read_from_truth_table():
    truth_table = {name: BASELINE[name] for name in ("id", "truth", "lang")}
    baseline = {name: BASELINE[name] for name in ("id", "prediction")}
    candidate = {name: CANDIDATE[name] for name in ("id", "prediction")}

    report = gate.check(POLICY, baseline, candidate, truth=truth_table)

    assert get_single_check(report, status="fail")["slice"] == {"lang": "de"}


def test_removing_regressed_rows_of_category_fails():
    policy = POLICY | {"test_set": "may_change"}
    report = gate.check(policy, BASELINE, select_rows(CANDIDATE, range(15, 500)))
    assert get_single_check(report, status="fail")["metric"] == "test_set"


@pytest.mark.parametrize(("rare_row_count", "should_fail"), [(0, True), (40, True), (41, False)])
def test_column_is_categorical_if_20_values_cover_99_percent(rare_row_count, should_fail):
    """A 21st value may occur in 40 of 4,000 rows. With more, the drop in shop 0 is not checked."""
    indices = np.arange(4000)
    shops = np.where(indices >= 4000 - rare_row_count, "odd", (indices % 20).astype(str))
    y_true = np.where(indices % 3, "a", "b")
    is_regressed = (indices % 20 == 0) & (indices < 600)
    y_pred = np.where(is_regressed, np.where(indices % 3, "b", "a"), y_true)
    baseline = {"truth": y_true, "prediction": y_true, "shop": shops}
    candidate = baseline | {"prediction": y_pred}

    assert gate.check(POLICY, baseline, candidate).passed != should_fail


def test_span_model_that_predicts_no_spans_in_one_category_fails():
    """Most sentences contain no span, so the exact-match accuracy of the category stays high."""
    y_true = [["B-X" if index % 25 == 0 else "O"] for index in range(4000)]
    shared = {"truth": y_true, "lang": ["de"] * 1000 + ["en"] * 3000}
    baseline = shared | {"prediction": y_true}
    candidate = shared | {"prediction": [["O"]] * 1000 + y_true[1000:]}

    report = gate.check(POLICY | {"labels": ["X"]}, baseline, candidate, task="spans")

    assert get_single_check(report, metric="micro_f1", status="fail")["slice"] == {"lang": "de"}


def test_accept_stores_categories_in_first_baseline(run_gate, write_file):
    write_file("gate.yaml", POLICY)

    assert run_gate("accept -b b.csv -c", write_file("c.csv", format_csv(BASELINE))).exit_code == 0
    assert run_gate("check -b b.csv -c", write_file("c.csv", format_csv(CANDIDATE))).exit_code == 1


def test_snapshot_stores_categories_only_when_scored_with_policy():
    assert not gate.check(POLICY, gate.score(BASELINE, policy=POLICY), CANDIDATE)
    assert get_single_check(gate.check(POLICY, gate.score(BASELINE), CANDIDATE), status="skipped")
