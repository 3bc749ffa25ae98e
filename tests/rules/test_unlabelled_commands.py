"""`gate init --no-truth`, `gate check` and `gate accept` on an unlabelled test set."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import WAIVER_METADATA, compute_softmax, drop_columns, format_csv
from tests.rules.policies_and_tables import (
    make_changed_tables,
    make_unlabelled_policy,
    make_unlabelled_tables,
)


def fill_truth_column(path, label):
    """Write `label` into every row of the `--flips` file at `path`, and return the row count.

    The truth column must be empty beforehand.
    """
    with open(path, newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["truth"] for row in rows} == {""}
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    Path(path).write_text(format_csv(columns | {"truth": [label] * len(rows)}))
    return len(rows)


# Inferring the columns and the task


@pytest.mark.parametrize(
    "columns",
    [
        {"label": ["a", "b"] * 50, "text": [f"text {index}" for index in range(100)]},
        {"label": ["a", "b"] * 50, "lang": ["de", "en", "fr", "es"] * 25},
        {"label": [0] * 200 + [1] * 200, "score": [0.6] * 300 + [0.1] * 100},
        {"label": ["a", "b"] * 50, "int8": ["b", "a"] * 50, "score": [0.9] * 100},
        {"text": [f"text {index}" for index in range(100)]},
        {"output": [0.25, 0.75] * 50},
    ],
)
def test_init_requires_prediction_column_option_if_ambiguous(run_gate, write_file, columns):
    row_count = len(next(iter(columns.values())))
    write_file("model.csv", format_csv({"id": range(row_count), **columns}))

    assert "--prediction-column" in run_gate("init model.csv --no-truth").stderr


def test_explicit_score_column_takes_precedence_over_label_column(run_gate, write_file):
    for name, scores in (("old", [0.6, 0.9]), ("new", [0.6, 0.6])):
        write_file(f"{name}.csv", format_csv({"label": [0, 1] * 50, "score": scores * 50}))
    run_gate("init old.csv --no-truth --score-column score --threshold 0.7 -b baseline.csv")

    assert "1" in run_gate("check -c new.csv --format json").json["lost"]


def test_init_infers_logit_columns_next_to_numeric_id(run_gate, write_file):
    table = {"id": range(4), "logit_a": [0.5, 2, 1, 0], "logit_b": [1.5, 0, 3, 1]}
    write_file("model.csv", format_csv(table))

    assert "logit_{label}" in run_gate("init model.csv --no-truth --scale logit").stdout


def test_init_suggests_spans_task_for_entity_lists(run_gate, write_file):
    write_file("model.json", [[{"entity_group": "PER", "score": 0.9, "start": 0, "end": 1}], []])
    assert "--task spans" in run_gate("init model.json --no-truth").stderr


@pytest.mark.parametrize(
    ("predictions", "expected_task"),
    [
        (["a|b", "a", "b"], "multi_label"),
        ([json.dumps(["O", "B-a"]), *[json.dumps(["O", "O"])] * 2], "spans"),
    ],
)
def test_init_infers_task_from_predictions(run_gate, write_file, predictions, expected_task):
    write_file("model.csv", format_csv({"id": range(60), "prediction": predictions * 20}))
    assert expected_task in run_gate("init model.csv --no-truth").stdout


# Labelling the changed rows


def convert_to_scores(table, prefix, predicted_score, other_score):
    """Return only a score column `<prefix>_<label>` per label, from the predictions of `table`."""
    return {
        f"{prefix}_{label}": [
            predicted_score if prediction == label else other_score
            for prediction in table["prediction"]
        ]
        for label in "ab"
    }


TABLE_TRANSFORMS = {
    "ids": lambda table: table,
    "ids like formulas": lambda table: (
        drop_columns(table, "id") | {"clip_id": [f"-{row_id}" for row_id in table["id"]]}
    ),
    "no ids": lambda table: drop_columns(table, "id"),
    "unrelated label column": lambda table: table | {"label": ["b"] * 200},
    "probabilities": lambda table: convert_to_scores(table, "prob", 0.8, 0.2),
    "logits": lambda table: convert_to_scores(table, "logit", 3.5, -2),
}


@pytest.mark.parametrize(
    ("variant", "baseline_path"),
    list(zip(TABLE_TRANSFORMS, ["baseline.csv", "baseline.parquet"] * 3, strict=True)),
)
def test_labelling_flips_resolves_inconclusive_check(run_gate, write_file, variant, baseline_path):
    """Run the complete workflow: init, check, label the flips, record, verify and accept."""
    baseline, candidate = map(TABLE_TRANSFORMS[variant], make_changed_tables(9))
    write_file("model.csv", format_csv(baseline))
    assert run_gate(f"init model.csv --no-truth -b {baseline_path}").exit_code == 0
    assert run_gate("check").stdout.startswith("PASS  both models give the same answers")
    assert run_gate("lint gate.yaml").stderr == ""

    # On the changed rows, the baseline predicts a and the candidate predicts b.
    write_file("model.csv", format_csv(candidate))
    for label, expected_exit_code in (("a", 1), ("b", 0)):
        Path("label.csv").unlink(missing_ok=True)
        result = run_gate("check --flips label.csv -o r.html -o r.md -o r.xml")
        assert result.exit_code == 3
        assert "label 9 rows" in result.stdout

        labelled_count = fill_truth_column("label.csv", label)
        assert labelled_count == 9
        result = run_gate("check --truth label.csv -o r.html -o r.md -o r.xml")
        assert result.exit_code == expected_exit_code

    assert run_gate("check --truth label.csv --record r.json --approver me").exit_code == 0
    assert run_gate("verify r.json").exit_code == 0

    assert run_gate("accept").exit_code == 3
    assert run_gate("accept --truth label.csv").exit_code == 0
    assert run_gate("check").exit_code == 0
    assert b"truth" not in Path(baseline_path).read_bytes()


def test_flips_file_is_overwritten_only_while_unlabelled(run_gate, write_file):
    write_file("gate.yaml", make_unlabelled_policy())
    for name, changed_count in (("old", 0), ("new", 9), ("newer", 10)):
        _, table = make_changed_tables(changed_count)
        write_file(f"{name}.csv", format_csv(table))
    assert run_gate("check -b old.csv -c newer.csv --flips label.csv").exit_code == 3
    assert run_gate("check -b old.csv -c new.csv --flips label.csv").exit_code == 3
    fill_truth_column("label.csv", "a")
    labelled_content = Path("label.csv").read_bytes()

    result = run_gate("check -b old.csv -c new.csv --flips label.csv")

    assert "would overwrite labels" in result.stderr
    assert Path("label.csv").read_bytes() == labelled_content


# Checks under the policy that `gate init` writes


@pytest.mark.parametrize("scale_option", ["", "--scale logit"])
def test_check_reports_score_differences_of_logit_arrays(run_gate, write_file, scale_option):
    # The last column, which is class a, never has the highest logit.
    baseline_logits = np.random.default_rng(0).normal(size=(300, 4)) - [0, 0, 0, 50]
    candidate_logits = baseline_logits + np.eye(300, 4) * 0.01
    np.save("old.npy", baseline_logits)
    np.save("new.npy", candidate_logits)
    write_file("config.json", {"id2label": dict(enumerate("dcba"))})
    if scale_option:
        differences = np.abs(compute_softmax(candidate_logits) - compute_softmax(baseline_logits))
    else:
        differences = np.abs(candidate_logits - baseline_logits)

    result = run_gate(
        f"init old.npy --no-truth --id2label config.json -b baseline.csv {scale_option}"
    )
    assert "no input brings out the class 'a'" in result.stderr

    report = run_gate("check -c new.npy --format json").json
    expected_differences = {"largest": differences.max(), "mean": differences.mean()}
    expected_support = (baseline_logits.argmax(axis=1) == 0).sum()
    assert report["changed"]["scores"] == pytest.approx(expected_differences)
    assert report["candidate"]["classes"]["d"]["support"] == expected_support
    assert report["summary"].endswith("no input brings out class a")


@pytest.mark.parametrize(
    ("task", "format_label"),
    [("multi_label", lambda label: json.dumps([label])), ("spans", lambda label: f"O B-{label}")],
)
def test_check_counts_changed_label_sets_and_spans(run_gate, write_file, task, format_label):
    for name, changed_count in (("old", 0), ("near", 2), ("far", 60)):
        _, table = make_changed_tables(changed_count)
        predictions = [format_label(label) for label in table["prediction"]]
        write_file(f"{name}.csv", format_csv(table | {"prediction": predictions}))
    assert run_gate(f"init old.csv --no-truth --task {task} -b baseline.csv").exit_code == 0

    report = run_gate("check -c near.csv --format json --flips f.csv -o r.html").json
    assert report["verdict"] == "pass"
    assert report["changed"]["answers"] == 2

    report = run_gate("check -c far.csv --format json --flips f.csv -o r.html").json
    flip_count = fill_truth_column("f.csv", "")
    assert report["lost"] == ["a"]
    assert flip_count == 60


@pytest.mark.parametrize(("extra_span_count", "expected_exit_code"), [(5, 0), (69, 1)])
def test_check_fails_on_many_extra_spans_of_rare_class(
    run_gate, write_file, extra_span_count, expected_exit_code
):
    def make_span(start, label):
        return {"start": start, "end": start + 4, "label": label}

    baseline_spans = [[make_span(0, "drug" if index < 40 else "person")] for index in range(2000)]
    candidate_spans = [list(spans) for spans in baseline_spans]
    for index in range(100, 100 + extra_span_count):
        candidate_spans[index].append(make_span(6, "drug"))
    for name, span_lists in (("old", baseline_spans), ("new", candidate_spans)):
        predictions = [json.dumps(spans) for spans in span_lists]
        write_file(f"{name}.csv", format_csv({"id": range(2000), "prediction": predictions}))
    run_gate("init old.csv --no-truth -b baseline.csv")

    result = run_gate("check -c new.csv -o r.html -o r.md -o r.json -o r.xml")

    assert result.exit_code == expected_exit_code


def test_check_fails_on_overpredicted_rare_class(run_gate, write_file):
    baseline, candidate = make_unlabelled_tables(("a", "b", 95), ("a", "a", 4845), ("b", "b", 60))
    run_gate("init --no-truth -b baseline.csv", write_file("model.csv", format_csv(baseline)))
    write_file("model.csv", format_csv(candidate))

    assert run_gate("check").exit_code == 1


# Replacing the baseline


def test_accept_keeps_policy_unchanged_when_candidate_predicts_new_class(run_gate, write_file):
    baseline, candidate = make_unlabelled_tables(("a", "a", 500), ("a", "b", 1))
    original_policy_text = Path(write_file("gate.yaml", make_unlabelled_policy())).read_text()
    write_file("old.csv", format_csv(baseline))
    write_file("new.csv", format_csv(candidate))

    assert run_gate("accept -b", "old.csv", "-c", "new.csv").exit_code == 0
    assert Path("gate.yaml").read_text() == original_policy_text


def test_accept_rejects_candidate_with_waived_drop(run_gate, write_file):
    baseline, candidate = make_unlabelled_tables(("a", "a", 500), ("b", "a", 5))
    waiver = WAIVER_METADATA | {"metric": "capability", "class": "b"}
    write_file("gate.yaml", make_unlabelled_policy(waivers=[waiver]))
    write_file("old.csv", format_csv(baseline))
    write_file("new.csv", format_csv(candidate))

    assert run_gate("check -b old.csv -c new.csv").exit_code == 0
    assert "no floor could hold" in run_gate("accept -b old.csv -c new.csv").stderr


def test_base_ref_detects_removed_labels_and_replaced_baseline(run_gate, write_file, run_git):
    baseline, candidate = make_changed_tables(30)
    write_file("model.csv", format_csv(baseline | {"truth": baseline["prediction"]}))
    run_gate("init model.csv -b baseline.csv")
    run_git("add", ".")
    run_git("commit", "-qm", "Add the gate")

    run_gate("init model.csv --no-truth -b baseline.csv --force")
    result = run_gate("check --base-ref main --format json")
    assert "the test set is now unlabelled" in result.stdout

    run_git("commit", "-qam", "Do without labels")
    assert run_gate("check --base-ref main").exit_code == 0

    write_file("model.csv", format_csv(candidate))
    run_gate("accept --force")
    assert run_gate("check --base-ref main").exit_code == 1
