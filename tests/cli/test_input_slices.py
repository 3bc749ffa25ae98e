"""Which columns `gate init` selects as slices, and how the baseline stores them."""

from pathlib import Path

import numpy as np
import pytest

from tests.cli.tables import (
    BASELINE_TABLE,
    CANDIDATE_TABLE,
    load_policy_yaml,
    read_baseline_header,
    rename_columns,
)
from tests.helpers import filter_checks, format_csv, get_single_check, make_policy


@pytest.mark.parametrize("values", [(0, 1), ("no", "yes")])
def test_binary_column_is_a_slice_whether_numeric_or_text(init_gate, values):
    ids = np.arange(4000)
    y_true = np.where(ids % 11 == 0, 1, 0)
    false_value, true_value = values
    is_mobile = np.where(ids % 40 == 1, true_value, false_value)
    shared_columns = {"id": ids, "truth": y_true, "is_mobile": is_mobile}
    baseline_errors = ids % 100 == 0
    candidate_errors = baseline_errors | (ids % 80 == 1)  # half of the mobile rows
    baseline = shared_columns | {"prediction": np.where(baseline_errors, 1 - y_true, y_true)}
    candidate = shared_columns | {"prediction": np.where(candidate_errors, 1 - y_true, y_true)}

    check_candidate = init_gate(baseline)
    report = check_candidate(candidate).json

    failed_checks = filter_checks(report, status="fail", metric="accuracy")
    assert [check["slice"] for check in failed_checks] == [{"is_mobile": str(true_value)}]


def test_binary_column_correlated_with_label_is_a_slice(init_gate):
    indices = np.arange(1000)
    y_true = np.where(indices % 10 == 0, 1, 0)
    is_mobile = np.where(indices % 30 == 0, 1, 0)

    init_gate({"truth": y_true, "prediction": y_true, "is_mobile": is_mobile})

    assert load_policy_yaml()["slices"]["columns"] == ["is_mobile"]


@pytest.mark.parametrize("pattern", ["prob_{}", "feature_{}"])
def test_slice_column_is_selected_after_many_numeric_columns(init_gate, pattern):
    rng = np.random.default_rng(0)
    numeric_columns = {pattern.format(index): rng.random(1000) for index in range(64)}

    check_candidate = init_gate(numeric_columns | BASELINE_TABLE)
    report = check_candidate(numeric_columns | CANDIDATE_TABLE).json

    assert get_single_check(report, status="fail")["slice"] == {"lang": "de"}


def test_file_with_both_models_allows_slice_name_containing_model_name(run_gate, write_file):
    """The slice column `household` ends in `old`, the name of the baseline's column."""
    table = rename_columns(BASELINE_TABLE, prediction="old", lang="household")
    table["new"] = CANDIDATE_TABLE["prediction"]

    run_gate("init --prediction-column old", write_file("both.csv", format_csv(table)))

    assert load_policy_yaml()["slices"]["columns"] == ["household"]
    assert run_gate("check -c both.csv --baseline-column old --candidate-column new").exit_code == 1


def test_error_for_missing_or_changed_slice_column_gives_policy_line(init_gate, write_file):
    """`bucket` stands for an output of the baseline model that `gate init` selected as a slice."""
    check_candidate = init_gate(BASELINE_TABLE | {"bucket": ["high", "low"] * 500})
    policy_lines = Path("gate.yaml").read_text().splitlines()
    line_number = policy_lines.index("    - bucket") + 1
    improved_table = BASELINE_TABLE | {"prediction": ["b", *BASELINE_TABLE["truth"][1:]]}

    expected_hint = f"remove it from `slices.columns` at gate.yaml:{line_number}"
    for candidate in (improved_table, improved_table | {"bucket": ["high"] * 1000}):
        assert expected_hint in check_candidate(candidate).stderr

    kept_lines = [line for line in policy_lines if line not in ("    - bucket", "    - lang")]
    write_file("gate.yaml", "\n".join(kept_lines))
    assert check_candidate(improved_table).exit_code == 0


def test_model_output_columns_are_not_slices(init_gate):
    output_columns = {
        "ok": np.equal(BASELINE_TABLE["truth"], BASELINE_TABLE["prediction"]),
        "runner_up": BASELINE_TABLE["prediction"],
        "confidence": [1, 2] * 500,
    }

    init_gate(BASELINE_TABLE | output_columns)

    assert load_policy_yaml()["slices"]["columns"] == ["lang"]


@pytest.mark.parametrize("placeholder", ["", "n/a"])
def test_mostly_empty_free_text_column_is_not_stored(init_gate, placeholder):
    notes = [
        f"the caller said secret {index}" if index % 125 == 0 else placeholder
        for index in range(1000)
    ]

    init_gate(BASELINE_TABLE | {"note": notes})

    assert read_baseline_header() == ["id", "truth", "prediction", "lang"]


@pytest.mark.parametrize("slice_column", ["group", "weight", "id", "count", "truth", "prediction"])
def test_slice_column_can_have_name_of_a_column_role(run_gate, write_file, slice_column):
    roles = {"id": "doc", "truth": "answer", "prediction": "guess", "group": "user", "weight": "w"}
    slices = {"columns": [slice_column], "overall": {"accuracy": {"max_drop": 0.05}}}
    write_file("gate.yaml", make_policy(input=roles, slices=slices))
    groups_and_weights = {"user": np.arange(1000) % 250, "w": [1, 2] * 500}
    for path, table in (("old.csv", BASELINE_TABLE), ("new.csv", CANDIDATE_TABLE)):
        renamed_table = rename_columns(table, **roles, lang=slice_column)
        write_file(path, format_csv(renamed_table | groups_and_weights))

    assert run_gate("accept -b b.csv -c old.csv").exit_code == 0
    assert run_gate("check -b b.csv -c old.csv").exit_code == 0

    report = run_gate("check -b b.csv -c new.csv --format json").json
    assert get_single_check(report, status="fail")["slice"] == {slice_column: "de"}
