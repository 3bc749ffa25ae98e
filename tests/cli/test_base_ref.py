"""`gate check --base-ref`, which reads the policy and the baseline from a git commit."""

import json
import os
from pathlib import Path

import pytest

from tests.helpers import BASELINE_MATRIX, CANDIDATE_MATRIX, filter_checks, format_csv, make_policy

BASE_POLICY = make_policy("ABC", each_class={"recall": {"min": 0.7}})
CHECK_COMMAND = "check -p ml/gate.yaml -b ml/old.json -c new.json --format json --base-ref"
TRUTH_FILE_COMMAND = "check -p ml/gate.yaml -b a.txt -c a.txt --truth ml/gold.txt --base-ref main"
IMPROVED_MATRIX = [[880, 15, 5], [20, 65, 5], [0, 1, 9]]
BASELINE_ACCURACY = 0.923
"""The accuracy of `BASELINE_MATRIX`, which is the baseline at main."""


@pytest.fixture(autouse=True)
def commit_gate_files(run_git, write_file):
    """Commit a policy, a baseline and true labels to main, and write an improved candidate."""
    write_file("ml/gate.yaml", BASE_POLICY)
    write_file("ml/old.json", BASELINE_MATRIX)
    write_file("ml/gold.txt", "A\nB\nC\n")
    run_git("add", ".")
    run_git("commit", "-qm", "Add the gate")
    write_file("new.json", IMPROVED_MATRIX)


def list_relaxations(result):
    """Return the checks in the JSON report of `result` that report a relaxation of the gate."""
    return filter_checks(result.json, limit="loosening")


# The policy


def test_tightened_policy_with_updated_baseline_passes(run_gate, write_file):
    write_file("ml/gate.yaml", make_policy("ABC", each_class={"recall": {"min": 0.72}}))
    run_gate("score new.json -p ml/gate.yaml -o ml/old.json")

    result = run_gate(CHECK_COMMAND, "main")

    assert result.exit_code == 0
    assert list_relaxations(result) == []
    assert result.json["baseline"]["overall"]["accuracy"] == BASELINE_ACCURACY


def test_relaxed_limit_fails_without_allow_loosening(run_gate, write_file):
    write_file("ml/gate.yaml", make_policy("ABC", each_class={"recall": {"min": 0.1}}))

    result = run_gate(CHECK_COMMAND, "main")
    (relaxation,) = list_relaxations(result)
    assert result.exit_code == 1
    assert relaxation["status"] == "fail"
    assert "eased from 0.7 to 0.1" in relaxation["message"]

    approved_result = run_gate(CHECK_COMMAND, "main", "--allow-loosening")
    assert approved_result.exit_code == 0
    assert list_relaxations(approved_result)[0]["status"] == "warn"


def test_no_baseline_flag_fails(run_gate):
    command = CHECK_COMMAND.replace("-b ml/old.json", "--no-baseline")
    assert run_gate(command, "main").exit_code == 1


def test_renamed_policy_is_a_relaxation(run_gate, run_git):
    run_git("mv", "ml/gate.yaml", "ml/renamed.yaml")

    result = run_gate(CHECK_COMMAND.replace("gate.", "renamed."), "main")

    assert "renamed" in list_relaxations(result)[0]["message"]


def test_slice_column_can_be_added_when_baseline_is_a_snapshot(run_gate, write_file, run_git):
    write_file("t.csv", "id,truth,pred,site\n1,A,A,x\n2,B,B,x\n3,C,C,y\n")
    run_gate("score t.csv -p ml/gate.yaml -o ml/old.json")
    run_git("commit", "-qam", "Store a snapshot")
    slices = {"columns": ["site"], "overall": {"accuracy": {"min": 0.5, "max_drop": 0}}}
    write_file("ml/gate.yaml", BASE_POLICY | {"slices": slices})
    run_gate("score t.csv -p ml/gate.yaml -o ml/old.json")

    result = run_gate(CHECK_COMMAND.replace("new.json", "t.csv"), "main")

    # `max_drop` is skipped, because the snapshot at main has no counts for the slice.
    assert result.exit_code == 0
    slice_checks = filter_checks(result.json, slice={"site": "x"})
    assert [check["status"] for check in slice_checks] == ["pass", "skipped"]


# The baseline


def test_replaced_baseline_is_ignored_without_new_baseline_flag(run_gate, write_file):
    for path in ("ml/old.json", "new.json"):
        write_file(path, CANDIDATE_MATRIX)

    assert run_gate(CHECK_COMMAND, "main").json["lost"] == ["C"]
    assert run_gate(CHECK_COMMAND, "main", "--allow-loosening").json["lost"] == ["C"]

    write_file("ml/gate.yaml", BASE_POLICY | {"each_class": {"recall": {"min": 0}}})
    result = run_gate(CHECK_COMMAND, "main", "--allow-loosening", "--new-baseline")
    assert result.exit_code == 0
    assert result.json["summary"].startswith("nothing was compared")


@pytest.mark.parametrize(
    "change", ["weakened", "deleted", "untracked", "linked", "linked directory"]
)
def test_weakened_or_deleted_baseline_fails_and_is_read_at_base_ref(
    run_gate, write_file, run_git, change
):
    if "linked" in change and os.name != "posix":
        pytest.skip("needs symbolic links")
    write_file("ml/old.json", CANDIDATE_MATRIX)
    if change == "untracked":
        run_git("rm", "-qf", "--cached", "ml/old.json")
    elif change == "deleted":
        os.remove("ml/old.json")
    elif change == "linked":
        os.rename("ml/old.json", "weak.json")
        os.symlink("../weak.json", "ml/old.json")
    elif change == "linked directory":
        os.rename("ml", "elsewhere")
        os.symlink("elsewhere", "ml")

    result = run_gate(CHECK_COMMAND, "main")

    assert result.exit_code == 1
    assert result.json["baseline"]["overall"]["accuracy"] == BASELINE_ACCURACY


@pytest.mark.parametrize("file_state", ["untracked", "ignored", "added", "another letter case"])
def test_baseline_inside_repository_must_exist_at_base_ref(
    run_gate, write_file, run_git, file_state
):
    path = "ml/OLD.json" if file_state == "another letter case" else "downloaded.json"
    write_file(path, IMPROVED_MATRIX)
    if file_state == "ignored":
        write_file(".gitignore", path)
    elif file_state == "added":
        run_git("add", path)

    result = run_gate(CHECK_COMMAND.replace("ml/old.json", path), "main", "--allow-loosening")

    assert result.exit_code == 2
    assert "absent at main" in result.stderr


def test_baseline_outside_repository_is_read_from_disk(run_gate, tmp_path_factory):
    external_path = tmp_path_factory.mktemp("elsewhere") / "old.json"
    external_path.write_text(json.dumps(BASELINE_MATRIX))

    result = run_gate(CHECK_COMMAND.replace("ml/old.json", str(external_path)), "main")

    assert result.exit_code == 0


def test_baseline_in_submodule_is_read_at_base_ref(run_gate, write_file, run_git):
    write_file("data/old.json", BASELINE_MATRIX)
    for git_command in ("init -q", "add .", "commit -qm Baseline"):
        run_git("-C", "data", *git_command.split())
    run_git("-c", "advice.addEmbeddedRepo=false", "add", "data")
    command = CHECK_COMMAND.replace("ml/old.json", "data/old.json")
    assert "absent at main" in run_gate(command, "main").stderr

    run_git("commit", "-qm", "Add the data")
    assert run_gate(command, "main").exit_code == 0

    for path in ("data/old.json", "new.json"):
        write_file(path, CANDIDATE_MATRIX)
    run_git("-C", "data", "commit", "-qam", "Worse")
    assert run_gate(command, "main").json["lost"] == ["C"]


@pytest.mark.parametrize("baseline_path", ["ml/parts", "ml/parts/*.csv", "ml/**/*.csv"])
def test_partitioned_baseline_is_read_at_base_ref(run_gate, write_file, run_git, baseline_path):
    def write_partitions(directory, last_prediction):
        write_file(f"{directory}/0.csv", "id,truth,pred\n1,A,A\n2,B,B\n")
        write_file(f"{directory}/1.csv", f"id,truth,pred\n3,C,{last_prediction}\n")

    command = CHECK_COMMAND.replace("ml/old.json", baseline_path).replace("new.json", "new")
    write_partitions("ml/parts", "C")
    write_partitions("new", "C")
    run_git("add", "ml")
    assert "absent at main" in run_gate(command, "main").stderr

    run_git("commit", "-qm", "Store parts")
    assert run_gate(command, "main").exit_code == 0

    write_partitions("ml/parts", "A")
    write_partitions("new", "A")
    assert run_gate(command, "main").json["lost"] == ["C"]


def test_absent_baseline_is_detected_when_its_name_resembles_git_output(
    run_gate, write_file, run_git
):
    """`git cat-file --batch` describes a file that exists as "<id> blob <size>"."""
    path = write_file("a blob 1", BASELINE_MATRIX)
    run_git("add", path)

    result = run_gate(CHECK_COMMAND.replace("-b ml/old.json", ""), "main", "-b", path)

    assert "absent at main" in result.stderr


# Truth files and threshold files


def test_changed_truth_file_fails(run_gate, write_file, run_git):
    run_git("add", write_file("a.txt", "A\nB\nC\n"))
    run_git("commit", "-qm", "Store the predictions")
    assert run_gate(TRUTH_FILE_COMMAND).exit_code == 0

    for path in ("a.txt", "ml/gold.txt"):
        write_file(path, "B\nA\nC\n")
    assert run_gate(TRUTH_FILE_COMMAND).exit_code == 1


def test_changed_line_endings_pass(run_gate, write_file, run_git):
    write_file("ml/gold.txt", "A\r\nB\r\nC\r\n")
    run_git("add", write_file("a.txt", "A\r\nB\r\nC\r\n"))
    run_git("commit", "-qam", "Save on Windows")
    write_file(".gitattributes", "* text=auto\n")
    write_file("a.txt", "A\nB\nC\n")

    assert run_gate(TRUTH_FILE_COMMAND).exit_code == 0


def test_baseline_uses_truth_at_base_ref_if_test_set_may_change(run_gate, write_file, run_git):
    def write_labels(path, column_name, labels):
        write_file(path, format_csv({"id": range(len(labels)), column_name: labels}))

    write_file("ml/gate.yaml", BASE_POLICY | {"test_set": "may_change"})
    write_labels("ml/gold.csv", "truth", "ABC" * 20)
    write_labels("ml/said.csv", "prediction", "ABC" * 20)
    run_git("add", "ml")
    run_git("commit", "-qm", "Keep gold labels apart")
    command = "check -p ml/gate.yaml -b ml/said.csv -c new.csv --truth ml/gold.csv --base-ref main"

    # The first edit relabels 1 row and removes 3. The second relabels 15 of the 20 rows of class C.
    for labels, expected_exit_code in (("BBC" + "ABC" * 18, 0), ("ABA" * 15 + "ABC" * 5, 1)):
        write_labels("ml/gold.csv", "truth", labels)
        write_labels("new.csv", "prediction", labels)
        write_labels("ml/said.csv", "prediction", labels)
        assert run_gate(command).exit_code == expected_exit_code


def test_renamed_threshold_file_requires_baseline_threshold(run_gate, write_file, run_git):
    write_file("ml/gate.yaml", make_policy("01", input={"score": "p"}))
    write_file("ml/old.csv", format_csv({"truth": ["0", "1"] * 10, "p": [0.1, 0.7] * 10}))
    write_file("ml/t.json", 0.5)
    run_git("add", ".")
    run_git("commit", "-qm", "Decide by a threshold")
    run_git("mv", "ml/t.json", "ml/t2.json")
    write_file("new.csv", Path("ml/old.csv").read_text())
    write_file("ml/t2.json", 0.9)
    command = (
        "check -p ml/gate.yaml -b ml/old.csv -c new.csv --base-ref main --threshold ml/t2.json"
    )

    assert "thresholds are unknown" in run_gate(command).stderr
    assert "thresholds are unknown" in run_gate(command, "--allow-loosening").stderr
    assert "class 1 is lost" in run_gate(command, "--baseline-threshold", "ml/t.json").stdout


# Resolving the ref


@pytest.mark.parametrize("ref", ["nowhere", "--output=x", ""])
def test_unresolvable_ref_is_rejected(run_gate, ref):
    assert run_gate(f"{CHECK_COMMAND}={ref}").exit_code == 2


def test_shallow_clone_passes_from_subdirectory_once_ref_is_fetched(run_gate, run_git, monkeypatch):
    run_git("checkout", "-qb", "change")
    run_git("add", ".")
    run_git("commit", "-qm", "Train again")
    run_git("clone", "-q", "--depth=1", Path.cwd().as_uri(), "clone")
    monkeypatch.chdir("clone/ml")
    command = "check -b old.json -c ../new.json --base-ref"
    assert "shallow clone" in run_gate(command, "origin/main").stderr

    run_git("fetch", "-q", "--depth=1", "origin", "main")
    assert run_gate(command, "FETCH_HEAD").exit_code == 0


def test_branch_is_compared_with_its_merge_base(run_gate, write_file, run_git):
    run_git("branch", "change")
    write_file("ml/gate.yaml", make_policy("ABC", each_class={"recall": {"min": 0.71}}))
    run_git("commit", "-qam", "Tighten")
    run_git("checkout", "-q", "change")

    assert run_gate(CHECK_COMMAND, "main").exit_code == 0


def test_merge_is_compared_with_first_parent_only_if_that_is_on_main(run_gate, write_file, run_git):
    base_commit = run_git("rev-parse", "HEAD")
    run_git("checkout", "-qb", "side")
    run_git("commit", "-qm", "Other work", "--allow-empty")
    run_git("checkout", "-qb", "change", "main")
    write_file("ml/gate.yaml", make_policy("ABC", each_class={"recall": {"min": 0.1}}))
    run_git("commit", "-qam", "Loosen")
    run_git("merge", "-q", "--no-ff", "-m", "Merge", "side")
    assert run_gate(CHECK_COMMAND, base_commit).exit_code == 1

    # With its first parent on main, HEAD is like the trial merge that CI makes of a pull request.
    run_git("branch", "-f", "main", "HEAD^")
    assert run_gate(CHECK_COMMAND, base_commit).exit_code == 0


def test_check_passes_from_git_hook_in_linked_worktree(run_gate, write_file, run_git, monkeypatch):
    run_git("worktree", "add", "-q", "linked")
    monkeypatch.chdir("linked")
    monkeypatch.setenv("GIT_DIR", run_git("rev-parse", "--absolute-git-dir"))  # as in a hook
    write_file("new.json", IMPROVED_MATRIX)

    assert run_gate(CHECK_COMMAND, "main").exit_code == 0


def test_verify_repeats_comparison_after_ref_has_moved(run_gate, write_file, run_git):
    record_flags = ("--record", "r.json", "--approver", "me")
    write_file("ml/old.json", IMPROVED_MATRIX)
    assert run_gate(CHECK_COMMAND, "main", *record_flags).exit_code == 0
    run_git("commit", "-qam", "Update the baseline")
    assert run_gate("verify r.json").exit_code == 0

    write_file("ml/gate.yaml", make_policy("ABC"))
    assert run_gate(CHECK_COMMAND, "main", *record_flags).exit_code == 1
    assert "its verdict is 'fail'" in run_gate("verify r.json").stdout
