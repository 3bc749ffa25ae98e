"""Models with several training runs in `gate init`, `check`, `accept` and `verify`."""

import sys
from pathlib import Path

import pytest

import gate
from gate.policy.loader import load_policy
from tests.helpers import (
    format_csv,
    get_single_check,
    make_scored_examples,
    select_rows,
    simulate_training_run,
)


@pytest.fixture
def write_runs(write_file):
    """Return a function that writes one simulated run for each recall of class a.

    The function returns the paths, which are <prefix>0.csv, <prefix>1.csv and so on. The runs have
    consecutive seeds that start at `first_seed`.
    """

    def write_run_files(prefix, *recalls, first_seed=0):
        paths = []
        for index, recall in enumerate(recalls):
            table = simulate_training_run(first_seed + index, a=recall)
            paths.append(write_file(f"{prefix}{index}.csv", format_csv(table)))
        return paths

    return write_run_files


def list_log_losses(model_report):
    """Return the log loss of each run in the `baseline` or `candidate` section of a report."""
    return [run["overall"]["log_loss"] for run in model_report["each_run"]]


# Storing runs


@pytest.mark.parametrize("baseline_path", ["baseline.csv", "baseline.parquet", "baseline.json"])
def test_baseline_file_stores_all_runs(run_gate, write_runs, baseline_path):
    baseline_runs = write_runs("seed", 0.9, 0.8, 0.85, 0.9, 0.8)
    assert run_gate(f"init -b {baseline_path}", *baseline_runs).exit_code == 0
    assert run_gate("check").exit_code == 0

    # The stored baseline gives the same results as the files that it was made from.
    candidate_runs = write_runs("new", 0.8, 0.9, 0.85, first_seed=5)
    check_arguments = ("check --format json -c", *candidate_runs, "-b")
    stored_report = run_gate(*check_arguments, baseline_path).json
    source_report = run_gate(*check_arguments, *baseline_runs).json
    assert stored_report["verdict"] == "pass"
    assert stored_report["baseline"]["runs"] == 5
    assert stored_report["baseline"]["classes"] == source_report["baseline"]["classes"]
    if baseline_path != "baseline.json":  # a snapshot has no rows to pair
        assert stored_report["checks"] == source_report["checks"]

    regressed_runs = write_runs("bad", 0.6, 0.55, 0.6, first_seed=5)
    assert run_gate("check -c", *regressed_runs).exit_code == 1

    # A single run replaces several only with --force.
    assert "the old baseline has 5 runs" in run_gate("accept -c", candidate_runs[1]).stderr
    assert run_gate("accept -c", *candidate_runs).exit_code == 0
    assert run_gate("check --format json").json["baseline"]["runs"] == 3
    assert run_gate("accept --force -c", candidate_runs[1]).exit_code == 0
    assert run_gate("check --format json").json["baseline"]["runs"] == 1


def test_baseline_file_stores_scores_of_each_run(run_gate, write_file):
    def write_scored_run(seed):
        y_true, scores = make_scored_examples("abc", row_count=300, seed=1, noise_seed=seed)
        table = {"id": range(300), "truth": y_true}
        table |= {f"prob_{label}": scores[:, index].tolist() for index, label in enumerate("abc")}
        return write_file(f"{seed}.csv", format_csv(table))

    run_paths = [write_scored_run(seed) for seed in range(3)]
    assert run_gate("init -b baseline.csv", *run_paths).exit_code == 0
    policy_text = Path("gate.yaml").read_text()
    write_file("gate.yaml", policy_text.replace("overall:", "overall:\n  log_loss: {max_rise: 0}"))

    report = run_gate("check --format json").json

    baseline_losses = list_log_losses(report["baseline"])
    assert baseline_losses == pytest.approx(list_log_losses(report["candidate"]))
    assert len(set(baseline_losses)) == 3


def test_baseline_file_keeps_its_runs_with_title_case_header(run_gate, write_runs):
    """A spreadsheet may rewrite the header in this way."""
    run_gate("init -b baseline.csv", *write_runs("seed", 0.9, 0.8))
    header, rows = Path("baseline.csv").read_text().split("\n", 1)
    Path("baseline.csv").write_text(f"{header.replace('_', ' ').title()}\n{rows}")

    assert run_gate("check --format json").json["baseline"]["runs"] == 2


def test_snapshot_of_several_runs_is_a_multi_run_baseline():
    snapshot = gate.score(gate.Runs([simulate_training_run(0), simulate_training_run(1)]))
    policy = {"version": 1, "labels": list("abcd")}

    report = gate.check(policy, snapshot, simulate_training_run(2))

    assert report.to_dict()["baseline"]["runs"] == 2


def test_init_keeps_default_drop_limits_and_sets_minimums_below_worst_run(run_gate, write_runs):
    assert "one run cannot show" in run_gate("init", *write_runs("seed", 0.9)).stdout

    result = run_gate("init --force", *write_runs("seed", 0.9, 0.7, 0.8))

    assert "one run cannot show" not in result.stdout
    policy = load_policy("gate.yaml")
    assert {float(limit.threshold) for limit in policy.limits if limit.is_delta} == {0.02, 0.05}
    assert not policy.capability.exempt
    assert 0.2 < policy.rules.get_class_limits("a")["recall", "min"].threshold < 0.6


def test_init_reads_cross_validation_folds_as_partitions_of_one_run(run_gate, write_file):
    for fold in (0, 1):
        table = select_rows(simulate_training_run(0), range(fold, 800, 2))
        write_file(f"cv/fold{fold}.csv", format_csv(table))
    folds_path = "cv" if sys.platform == "win32" else "cv/fold*.csv"

    assert "'fold*.csv'" in run_gate("init cv/fold0.csv cv/fold1.csv").stderr
    assert "from 1 run" in run_gate("init", folds_path).stdout


# Degenerate and duplicate runs


def test_init_and_accept_reject_degenerate_run(run_gate, write_file, write_runs):
    run_paths = write_runs("seed", 0.9, 0.9, 0.9)
    write_file("dead.csv", format_csv(simulate_training_run(3) | {"prediction": ["a"] * 800}))

    assert "dead.csv" in run_gate("init", *run_paths, "dead.csv").stderr
    assert not Path("gate.yaml").exists()

    assert run_gate("init -b baseline.csv", *run_paths).exit_code == 0
    original_baseline = Path("baseline.csv").read_bytes()
    assert "dead.csv" in run_gate("accept --force -c", *run_paths, "dead.csv").stderr
    assert Path("baseline.csv").read_bytes() == original_baseline


def test_init_reports_run_with_lost_class(run_gate, write_runs):
    assert "seed2.csv" in run_gate("init", *write_runs("seed", 0.9, 0.9, 0)).stderr


def test_accept_and_base_ref_reject_baseline_with_run_that_lost_a_class(
    run_gate, run_git, write_runs
):
    run_gate("init -b baseline.csv", *write_runs("seed", 0.9, 0.88, 0.9))
    Path("gate.yaml").write_text(
        "{version: 1, labels: [a, b, c, d], data: {baseline: baseline.csv}}"
    )
    run_git("add", ".")
    run_git("commit", "-qm", "Add the gate")
    candidate_runs = write_runs("new", 0.9, 0.3, 0.9, first_seed=5)

    assert "would excuse the next" in run_gate("accept -c", *candidate_runs).stderr

    assert run_gate("accept --force -c", *candidate_runs).exit_code == 0
    result = run_gate("check --base-ref main --format json -c", *candidate_runs)
    assert "may not replace" in result.stdout


def test_check_rejects_baseline_runs_that_mask_regressed_candidate_run(run_gate, write_runs):
    baseline_runs = write_runs("seed", 0.9, 0.88, 0.9)
    run_gate("init -b baseline.csv", *baseline_runs)
    (regressed_run,) = write_runs("bad", 0.7, first_seed=5)
    (passing_run,) = write_runs("good", 0.9, first_seed=5)

    result = run_gate("check -c", baseline_runs[2], regressed_run, baseline_runs[0])

    assert "one of the baseline's" in result.stderr
    assert run_gate("check -c", passing_run, *baseline_runs[1:]).exit_code == 0


def test_check_rejects_duplicate_run_that_masks_regressed_run(run_gate, write_runs, write_file):
    run_gate("init -b baseline.csv", *write_runs("seed", 0.9, 0.88, 0.9, 0.89, 0.9))
    passing_run, regressed_run = write_runs("new", 0.9, 0.6, first_seed=5)
    assert run_gate("check -c", passing_run, regressed_run).exit_code == 1

    duplicate_run = write_file("copy.csv", Path(passing_run).read_text())
    result = run_gate("check -c", passing_run, duplicate_run, regressed_run)

    assert "repeats another" in result.stderr


# Pull requests and records


def test_base_ref_reports_runs_dropped_from_baseline_or_candidate(run_gate, run_git, write_runs):
    assert run_gate("init -b baseline.csv", *write_runs("seed", 0.9, 0.85, 0.9)).exit_code == 0
    run_git("add", "gate.yaml", "baseline.csv")
    run_git("commit", "-qm", "Add the gate")
    write_runs("seed", 0.9, 0.92, 0.9, first_seed=5)
    assert run_gate("accept").exit_code == 0
    assert run_gate("check --base-ref main").exit_code == 0

    assert run_gate("accept --force -c seed0.csv").exit_code == 0
    report = run_gate("check --base-ref main --format json").json
    assert "has 3 runs" in get_single_check(report, status="fail")["message"]
    assert "in one file" in run_gate("check --base-ref main -b seed0.csv seed1.csv").stderr

    run_git("checkout", "baseline.csv")
    Path("gate.yaml").write_text(Path("gate.yaml").read_text().replace("seed1.csv, ", ""))
    assert "seed1.csv is still there" in run_gate("check --base-ref main").stdout


def test_verify_detects_changed_run_of_either_model(run_gate, write_runs):
    baseline_runs = write_runs("old", 0.9, 0.85)
    candidate_runs = write_runs("new", 0.9, 0.9, 0.88, first_seed=5)
    run_gate("init", *baseline_runs)
    result = run_gate(
        "check --record r.json --approver ml-team -b", *baseline_runs, "-c", *candidate_runs
    )
    assert result.exit_code == 0
    assert run_gate("verify r.json").exit_code == 0

    for path in (baseline_runs[1], candidate_runs[2]):
        original_text = Path(path).read_text()
        Path(path).write_text(original_text + "\n")
        assert path in run_gate("verify r.json").stdout
        Path(path).write_text(original_text)
