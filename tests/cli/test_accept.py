"""`gate accept`, which stores a passing candidate as the baseline and updates the minimums."""

import json
import os
from pathlib import Path
from threading import Thread

import polars as pl
import pytest

import gate
from gate.cli import accept
from gate.policy.loader import load_policy
from tests.helpers import (
    BASELINE_MATRIX,
    drop_columns,
    format_csv,
    make_policy,
    make_prediction_tables,
    select_rows,
)

ACCEPT_COMMAND = "accept -b baseline.csv -c"
BASELINE_TABLE, CANDIDATE_TABLE = make_prediction_tables(
    ("a", "b", "a", 30), ("a", "a", "a", 70), ("b", "b", "b", 100), ("b", "a", "a", 1)
)
"""The candidate raises the recall of class a from 0.7 to 1."""
_, EXTENDED_TABLE = make_prediction_tables(
    ("a", "a", "a", 100), ("b", "b", "b", 100), ("b", "a", "a", 1), ("c", "c", "c", 20)
)
"""`CANDIDATE_TABLE` followed by 20 correct rows of a new class, c."""
EXTENDED_POLICY = "version: 1\nlabels: [a, b, c]\ntest_set: may_grow\n"
FORMATTED_POLICY = """\ufeffversion: 1
labels: [a, b]  # é
each_class:
  f1: {min: &f "0.1"}   # shared
classes:
  a: {recall: {min: 0.3, max_drop: 0.05}, precision: {min: 0.99}}  # kept
  b:
    support: {min: 1}
    recall:
      min: 1/2
""".replace("\n", "\r\n")
"""A policy with a byte order mark, CRLF line endings, comments, an anchor and a fraction."""


@pytest.fixture(autouse=True)
def write_inputs(write_file):
    write_file("gate.yaml", make_policy(each_class={"recall": {"max_drop": 0.05}}))
    write_file("old.csv", format_csv(BASELINE_TABLE))
    write_file("new.csv", format_csv(CANDIDATE_TABLE))


def compute_counts(predictions):
    """Return the confusion counts of `predictions`, which is a table or a path."""
    return gate.score(predictions).to_dict()["counts"]


def is_subsequence(original_text, edited_text):
    """Return whether `edited_text` can be made from `original_text` by insertions alone."""
    remaining_characters = iter(edited_text)
    return all(character in remaining_characters for character in original_text)


# Which candidates are stored


def test_accept_stores_failing_candidate_only_with_force(run_gate):
    check_command = "check -b baseline.csv -c new.csv"
    assert run_gate(ACCEPT_COMMAND, "old.csv").exit_code == 0
    assert "gate accept -b baseline.csv -c new.csv" in run_gate(check_command).stdout

    assert run_gate(ACCEPT_COMMAND, "new.csv").exit_code == 0
    stored_text = Path("baseline.csv").read_text()
    assert "gate accept" not in run_gate(check_command).stdout

    failed_result = run_gate(ACCEPT_COMMAND, "old.csv")
    assert failed_result.exit_code == 1
    assert Path("baseline.csv").read_text() == stored_text
    assert "--force" in failed_result.stdout

    assert run_gate(ACCEPT_COMMAND, "old.csv", "--force").exit_code == 0
    assert Path("baseline.csv").read_text() != stored_text


def test_accept_requires_force_for_different_test_set(run_gate, write_file):
    run_gate(ACCEPT_COMMAND, "old.csv")
    write_file("fewer.csv", format_csv(select_rows(CANDIDATE_TABLE, range(150))))

    assert run_gate(ACCEPT_COMMAND, "fewer.csv").exit_code == 2
    assert run_gate(ACCEPT_COMMAND, "fewer.csv", "--force").exit_code == 0


def test_accept_requires_approval_for_predictions_equal_to_truth(run_gate, write_file):
    run_gate(ACCEPT_COMMAND, "old.csv")
    write_file("copy.csv", format_csv(BASELINE_TABLE | {"prediction": BASELINE_TABLE["truth"]}))

    result = run_gate(ACCEPT_COMMAND, "copy.csv", "--raise-floors")

    assert result.exit_code == 3
    assert "a copy of the truth" in result.stdout.splitlines()[0]
    assert run_gate(ACCEPT_COMMAND, "copy.csv", "--allow-loosening").exit_code == 0


def test_accept_rejects_candidate_without_ids_if_baseline_has_ids(run_gate, write_file):
    run_gate(ACCEPT_COMMAND, "old.csv")
    write_file("c.csv", format_csv(drop_columns(CANDIDATE_TABLE, "id")))

    assert "has ids" in run_gate(ACCEPT_COMMAND, "c.csv").stderr


# What the baseline holds


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_accept_stores_only_used_columns_renamed_and_sorted_by_id(run_gate, write_file, suffix):
    input_config = {"id": "doc", "truth": "answer", "prediction": "guess"}
    policy = make_policy(input=input_config, slices={"columns": ["lang"]}, aliases={"B": "b"})
    write_file("gate.yaml", policy)
    write_file("t.csv", "text,guess,answer,doc,lang\nx,B,a,10,de\ny,a,a,9,en\nz,b,b,100,\n")

    assert run_gate(f"accept -b b.{suffix} -c t.csv").exit_code == 0

    if suffix == "parquet":
        stored_csv = pl.read_parquet("b.parquet").write_csv()
    else:
        stored_csv = Path("b.csv").read_text()
    assert stored_csv == 'id,truth,prediction,lang\n9,a,a,en\n10,a,b,de\n100,b,b,""\n'
    assert run_gate(f"check -b b.{suffix} -c t.csv --format json").json["pairing"] == "id"


def test_accept_stores_labels_and_ids_from_truth_file(run_gate, write_file):
    write_file("gold.csv", format_csv(drop_columns(BASELINE_TABLE, "prediction")))
    write_file("said.txt", "\n".join(BASELINE_TABLE["prediction"]))

    assert run_gate(ACCEPT_COMMAND, "said.txt", "--truth", "gold.csv").exit_code == 0

    assert compute_counts("baseline.csv") == compute_counts(BASELINE_TABLE)
    assert gate.check("gate.yaml", "baseline.csv", CANDIDATE_TABLE).to_dict()["pairing"] == "id"


@pytest.mark.parametrize("omitted_columns", [(), ("id",)])
def test_accept_allows_truth_file_with_rows_of_retired_class(run_gate, write_file, omitted_columns):
    write_file("gate.yaml", make_policy(retired=["c"]))
    table, _ = make_prediction_tables(("a", "a", "a", 5), ("c", "a", "a", 3), ("b", "b", "b", 5))
    table = drop_columns(table, *omitted_columns)
    write_file("gold.csv", format_csv(drop_columns(table, "prediction")))
    write_file("a.csv", format_csv(drop_columns(table, "truth")))

    assert run_gate(f"{ACCEPT_COMMAND} a.csv --truth gold.csv").exit_code == 0
    assert run_gate("check -b baseline.csv -c a.csv --truth gold.csv").exit_code == 0


def test_accept_stores_json_baseline_as_snapshot(run_gate):
    assert run_gate("accept -b baseline.json -c old.csv").exit_code == 0

    snapshot_text = run_gate("score old.csv -p gate.yaml --format json").stdout
    assert Path("baseline.json").read_text() == snapshot_text


def test_accept_requires_json_baseline_for_confusion_matrix(run_gate, write_file):
    write_file("gate.yaml", make_policy("ABC"))
    assert ".json" in run_gate(ACCEPT_COMMAND, write_file("m.json", BASELINE_MATRIX)).stderr


# Minimums


def test_raise_floors_preserves_formatting_and_never_lowers_minimums(run_gate, write_file):
    write_file("gate.yaml", FORMATTED_POLICY)

    assert "raised 3 floors" in run_gate(ACCEPT_COMMAND, "new.csv", "--raise-floors").stdout
    expected_text = (
        FORMATTED_POLICY.replace('"0.1"', '"0.9"').replace("0.3,", "0.88,").replace("1/2", "0.91")
    )
    assert Path("gate.yaml").read_bytes().decode() == expected_text

    assert run_gate(ACCEPT_COMMAND, "old.csv", "--raise-floors", "--force").exit_code == 0
    recall_minimum = load_policy("gate.yaml").rules.classes["a"]["recall", "min"]
    assert recall_minimum.threshold * 100 == 88


@pytest.mark.parametrize("limit_name", ["max_drop", "min_gain"])
def test_raise_floors_skips_minimum_aliased_by_another_limit(run_gate, write_file, limit_name):
    policy_text = (
        "version: 1\nlabels: [a, b]\n"
        f"classes: {{a: {{recall: {{min: &x 0.1, {limit_name}: *x}}}}}}\n"
    )
    write_file("gate.yaml", policy_text)

    result = run_gate(ACCEPT_COMMAND, "new.csv", "--raise-floors")

    assert "alias" in result.stderr
    assert result.stdout.splitlines()[-1] == "raised 0 floors"
    assert Path("gate.yaml").read_text() == policy_text


@pytest.mark.parametrize("evidence", ["proven", "observed"])
def test_accepted_model_passes_its_raised_minimums(run_gate, write_file, evidence):
    policy_header = f"version: 1\nlabels: [a, b]\nevidence: {evidence}\nconfidence: 0.999999\n"
    write_file("gate.yaml", policy_header + "each_class: {recall: {min: !!float 0.5}}\n")

    assert "raised 1 floor" in run_gate(ACCEPT_COMMAND, "new.csv", "--raise-floors").stdout

    assert load_policy("gate.yaml").rules.each_class["recall", "min"].threshold > 0.8
    assert run_gate("check -b baseline.csv -c new.csv").exit_code == 0


@pytest.mark.parametrize(
    "policy_text",
    [
        EXTENDED_POLICY,
        EXTENDED_POLICY.strip() + "  # no line end",
        EXTENDED_POLICY + "classes:\nshow: []\n",
        EXTENDED_POLICY + "classes: {}\n",
        EXTENDED_POLICY + "classes: {a: {recall: {min: 0.1}},}\n",
        EXTENDED_POLICY
        + "classes:\n    a:\n        recall:\n            min: 0.1  # kept\n\n# end\n",
        EXTENDED_POLICY
        + "classes:\n  c: {support: {min: 0}, recall: {max_drop: 0}}  # has no examples\n",
        (EXTENDED_POLICY + "classes:\n  a: &x {recall: {min: 0.1}}\n  b: *x\n").replace(
            "\n", "\r\n"
        ),
        json.dumps(make_policy("abc", test_set="may_grow"), indent=2),
    ],
)
def test_accept_inserts_minimums_for_new_class_in_any_yaml_style(run_gate, write_file, policy_text):
    run_gate(ACCEPT_COMMAND, "new.csv")
    write_file("gate.yaml", policy_text)
    write_file("grown.csv", format_csv(EXTENDED_TABLE))

    assert "gave floors to 'c'" in run_gate(ACCEPT_COMMAND, "grown.csv").stdout

    limits = load_policy("gate.yaml").rules.get_class_limits("c")
    assert [float(limits[metric, "min"].threshold) for metric in ("recall", "f1")] == [0.71, 0.83]
    edited_text = Path("gate.yaml").read_bytes().decode()
    assert is_subsequence(policy_text, edited_text)
    if policy_text.startswith("{"):  # a JSON policy must remain valid JSON
        assert json.loads(edited_text)


def test_minimums_of_new_class_stop_gradual_recall_decline(run_gate, write_file):
    run_gate(ACCEPT_COMMAND, "new.csv")
    limits_text = "evidence: significant\neach_class: {recall: {max_drop: 0.05}}\n"
    write_file("gate.yaml", EXTENDED_POLICY + limits_text)

    exit_codes = []
    for true_positives in (20, 15, 10):
        class_c_predictions = ["c"] * true_positives + ["a"] * (20 - true_positives)
        predictions = CANDIDATE_TABLE["prediction"] + class_c_predictions
        write_file("c.csv", format_csv(EXTENDED_TABLE | {"prediction": predictions}))
        exit_codes.append(run_gate(ACCEPT_COMMAND, "c.csv").exit_code)

    assert exit_codes == [0, 0, 1]


# File handling


@pytest.mark.skipif(os.name != "posix", reason="needs modes and named pipes")
def test_accept_preserves_file_mode_and_reads_named_pipe_once(run_gate):
    run_gate(ACCEPT_COMMAND, "old.csv")
    os.chmod("baseline.csv", 0o600)
    os.mkfifo("pipe")
    writer = Thread(target=Path("pipe").write_text, args=[format_csv(CANDIDATE_TABLE)])
    writer.start()

    assert run_gate(ACCEPT_COMMAND, "pipe", "--raise-floors").exit_code == 0
    writer.join()

    assert Path("baseline.csv").stat().st_mode & 0o777 == 0o600
    assert compute_counts("baseline.csv") == compute_counts(CANDIDATE_TABLE)


@pytest.mark.parametrize("modified_path", ["new.csv", "baseline.csv", "gate.yaml"])
@pytest.mark.parametrize("flags", ["", "--force"])
def test_accept_aborts_if_file_is_modified_while_it_runs(
    run_gate, monkeypatch, modified_path, flags
):
    serialize_baseline = accept.serialize_baseline

    def modify_file_and_serialize(*arguments):
        with open(modified_path, "a") as file:
            file.write("\n")
        return serialize_baseline(*arguments)

    run_gate(ACCEPT_COMMAND, "old.csv")
    original_text = Path("baseline.csv").read_text()
    unmodified_text = Path(modified_path).read_text()
    monkeypatch.setattr(accept, "serialize_baseline", modify_file_and_serialize)

    result = run_gate(f"{ACCEPT_COMMAND} new.csv --raise-floors {flags}")

    assert "changed while" in result.stderr
    assert Path("baseline.csv").read_text().strip() == original_text.strip()
    assert Path(modified_path).read_text() == unmodified_text + "\n"


def test_accept_times_out_if_baseline_is_locked(run_gate, write_file, monkeypatch):
    monkeypatch.setattr(accept, "_LOCK_TIMEOUT_SECONDS", 0)
    write_file("baseline.csv.lock", "")

    assert "locked" in run_gate(ACCEPT_COMMAND, "old.csv").stderr
    assert sorted(path.name for path in Path().glob("*baseline*")) == ["baseline.csv.lock"]


def test_accept_rejects_baseline_path_equal_to_candidate_path(run_gate, write_file):
    write_file("gate.yaml", make_policy("ABC"))
    assert "overwrite an input" in run_gate("accept -b old.csv -c old.csv").stderr


@pytest.mark.parametrize(
    "command", ["check -b old.csv -c new.csv -o", "score new.csv -o", "accept -c new.csv -b"]
)
def test_command_rejects_output_path_equal_to_threshold_file(run_gate, write_file, command):
    path = write_file("t.json", 0.5)
    assert "overwrite an input" in run_gate(command, path, "--threshold", path).stderr
