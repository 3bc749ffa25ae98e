"""`gate init` infers the input layout once and writes a policy, so later commands need no flags."""

import os
from pathlib import Path

import numpy as np
import pytest
import yaml

import gate
from gate.policy.loader import load_policy
from gate.testing import as_tests
from tests.cli.tables import BASELINE_TABLE, CANDIDATE_TABLE, load_policy_yaml, rename_columns
from tests.helpers import (
    BASELINE_MATRIX,
    CANDIDATE_MATRIX,
    INJECTION_STRINGS,
    format_csv,
    make_prediction_tables,
    make_recall_matrices,
)


def format_ticket_csv(table):
    """Return `table` as CSV, with other column names and extra `text` and `loss` columns."""
    rng = np.random.default_rng(0)
    table = rename_columns(table, id="ticket_id", truth="label", prediction="output")
    texts = [f"a text about number {index}" for index in range(1000)]
    return format_csv(table | {"text": texts, "loss": rng.random(1000)})


def test_init_writes_valid_policy_that_detects_lost_class(run_gate, write_file):
    baseline, candidate = make_prediction_tables(
        ("a", "a", "b", 8), ("a", "b", "b", 2), ("b", "b", "b", 80), ("b", "x", "b", 1)
    )
    for path, table in (("old.csv", baseline), ("new.csv", candidate)):
        write_file(path, format_csv(table).replace("truth", "answer"))

    init_result = run_gate("init old.csv --truth-column answer")

    assert "not among the true labels: 'x'" in init_result.stderr
    assert run_gate("check -b old.csv -c old.csv").exit_code == 0
    assert run_gate("check -b old.csv -c new.csv --format json").json["lost"] == ["a"]

    lint_result = run_gate("lint gate.yaml")
    assert lint_result.exit_code == 0
    assert lint_result.stderr == ""

    policy_text = Path("gate.yaml").read_text()
    schema_path = Path(policy_text.partition("$schema=")[2].split()[0])
    assert schema_path.read_text() == run_gate("schema policy").stdout

    limit = {"max_drop": 0.05}
    assert yaml.safe_load(policy_text)["each_class"] == {"recall": limit, "precision": limit}

    # The commented-out example of `costs` is valid when it is uncommented.
    uncommented_text = policy_text.replace("\n# costs", "\ncosts").replace("\n#   ", "\n  ")
    write_file("priced.yaml", uncommented_text)
    assert load_policy("priced.yaml").costs.get_cost("a", "b") == 10


def test_init_prints_inferred_columns_and_writes_them_to_policy(run_gate, write_file):
    write_file("out/p.csv", format_ticket_csv(BASELINE_TABLE))

    result = run_gate("init -b ml/base.csv -o ml/gate.yaml", "out/p.csv")

    summary_lines = result.stdout.splitlines()[1:8]
    assert [line.split()[:2] for line in summary_lines] == [
        ["task", "single_label"],
        ["id", "ticket_id"],
        ["truth", "label"],
        ["prediction", "output"],
        ["slices", "lang"],
        ["searched", "text"],
        ["not", "used"],
    ]
    assert result.stdout.endswith("next: gate check -p ml/gate.yaml\n")
    assert run_gate("check -p ml/gate.yaml").exit_code == 0
    assert run_gate("accept -p ml/gate.yaml").exit_code == 0

    # The Python API and the pytest helper also need only the policy.
    write_file("out/p.csv", format_ticket_csv(CANDIDATE_TABLE))
    assert gate.check("ml/gate.yaml").verdict == "fail"
    parametrize_mark = as_tests("ml/gate.yaml").pytestmark[0]
    assert "slice lang = de: accuracy max_drop" in parametrize_mark.args[1]

    # The paths in `data` are relative to the policy's directory.
    os.chdir("ml")
    policy = load_policy_yaml()
    assert policy["data"] == {"baseline": "base.csv", "candidate": "../out/p.csv"}
    assert policy["input"] == {"id": "ticket_id", "truth": "label", "prediction": "output"}
    assert run_gate("check").exit_code == 1
    assert run_gate("accept").exit_code == 1
    write_file("other.csv", format_ticket_csv(BASELINE_TABLE))
    assert run_gate("check -c", "other.csv").exit_code == 0


def test_init_overwrites_policy_only_with_force_and_never_an_input(run_gate, write_file):
    write_file("m.json", BASELINE_MATRIX)
    write_file("gate.yaml", "mine")

    assert run_gate("init m.json").exit_code == 2
    assert run_gate("init m.json -o m.json --force").exit_code == 2
    assert Path("gate.yaml").read_text() == "mine"

    assert run_gate("init m.json --force").exit_code == 0
    assert gate.check("gate.yaml", BASELINE_MATRIX, CANDIDATE_MATRIX).lost == ["2"]


def test_init_rejects_baseline_path_that_exists_or_is_an_input(run_gate, write_file):
    write_file("baseline.csv", "mine")
    write_file("p.csv", format_csv(BASELINE_TABLE))

    assert "exists" in run_gate("init -b baseline.csv", "p.csv").stderr
    assert "overwrite an input" in run_gate("init p.csv -b p.csv --force").stderr
    assert Path("baseline.csv").read_text() == "mine"
    assert not Path("gate.yaml").exists()


def test_init_rejects_baseline_path_that_matches_candidate_glob(run_gate, write_file):
    write_file("part.csv", format_csv(BASELINE_TABLE))
    assert "overwrite an input" in run_gate("init *.csv -b baseline.csv").stderr


@pytest.mark.parametrize(
    "labels",
    [[*INJECTION_STRINGS, "no", "010", "1.10", "~", "a: b", "é😀"], list(map(str, range(300)))],
)
def test_init_preserves_every_label_and_writes_its_minimums(run_gate, write_file, labels):
    # Each class has 20 examples, and the last of them is misclassified.
    predictions = [*labels * 19, *labels[1:], ""]
    write_file("t.csv", format_csv({"truth": labels * 20, "prediction": predictions}))

    assert run_gate("init t.csv --abstain=").exit_code == 0

    policy = load_policy("gate.yaml")
    assert set(policy.vocabulary.labels) == set(labels)
    for label in labels:
        limits = policy.rules.get_class_limits(label)
        for metric in ("recall", "f1"):
            assert limits[metric, "min"].threshold > 0.5
            assert limits[metric, "min"].evidence == "observed"


def test_init_policy_reports_low_recall_class_as_lost_only_if_significant(run_gate, write_file):
    baseline, candidate = make_recall_matrices(1, 0, support=18)
    run_gate("init", write_file("m.json", baseline))

    assert gate.check("gate.yaml", baseline, candidate).lost == []
    assert gate.check("gate.yaml", *make_recall_matrices(18, 0, support=337)).lost == ["0"]


def test_init_rejects_model_with_no_correct_prediction(run_gate, write_file):
    path = write_file("a.csv", "truth,prediction\na,b\nb,a\n")
    assert "nothing right" in run_gate("init", path).stderr
