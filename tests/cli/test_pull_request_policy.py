"""Pull requests that edit the policy, which `gate check --base-ref` compares with main's."""

import os
import re
from pathlib import Path

import pytest

from tests.helpers import filter_checks, format_csv, get_single_check


def test_ci_fails_changed_candidate_path_while_original_file_exists(repository):
    Path("stale.csv").write_text(Path("candidate.csv").read_text())
    repository.model.edit_policy("candidate: candidate.csv", "candidate: stale.csv")

    failed_check = get_single_check(repository.run_ci().json, status="fail")
    assert "data.candidate" in failed_check["message"]

    os.remove("candidate.csv")
    assert repository.run_gate("check --base-ref main").exit_code == 0


def test_ci_reports_location_of_merge_conflict_in_policy(repository):
    conflict = "<<<<<<< HEAD\na: 1\n=======\nb: 2\n>>>>>>> main"
    repository.model.edit_policy("evidence: significant", conflict)

    assert re.search(r"merge conflict\n  --> gate.yaml:\d+", repository.run_ci().stderr)


@pytest.mark.parametrize(
    ("policy_text", "is_relaxation"),
    [
        ("labels: [bug, text, sales]\naliases: {docs: text}\nclasses: {text: *min}", False),
        ("labels: [bug, text, sales]\naliases: {docs: text}\nclasses: {bug: *min}", True),
        ("labels: [text, sales]\naliases: {docs: text, bug: text}\nclasses: {text: *min}", True),
        ("labels: [bug, sales]\naliases: {docs: bug}\nclasses: {bug: *min}", True),
    ],
    ids=["renamed", "renamed without its minimum", "two into one", "merged"],
)
def test_label_change_is_relaxation_unless_one_to_one_rename_with_its_limits(
    repository, policy_text, is_relaxation
):
    def write_policy(text):
        """Write `text` as the policy, with an F1 minimum instead of the placeholder `*min`."""
        Path("gate.yaml").write_text(f"version: 1\n{text}".replace("*min", "{f1: {min: 0.5}}"))

    write_policy("labels: [bug, docs, sales]\nclasses: {docs: *min}")
    repository.commit_changes()
    write_policy(policy_text)

    command = "check -b baseline.csv -c candidate.csv --base-ref main --format json"
    report = repository.run_gate(command).json

    assert bool(filter_checks(report, limit="loosening")) == is_relaxation


def test_baseline_uses_threshold_of_policy_at_base_ref(run_gate, write_file, run_git):
    def write_policy(threshold_entry):
        data = f"data: {{baseline: old.csv, candidate: new.csv{threshold_entry}}}"
        write_file("gate.yaml", f"version: 1\nlabels: [0, 1]\ninput: {{score: p}}\n{data}")

    for path in ("old.csv", "new.csv"):
        write_file(path, format_csv({"truth": ["0", "1"] * 10, "p": [0.1, 0.7] * 10}))
    write_policy(", threshold: t.json")
    run_git("add", ".", write_file("t.json", 0.6))
    run_git("commit", "-qm", "Add the gate")
    os.remove("t.json")

    expected_exit_codes = {", threshold: 0.65": 0, ", threshold: 0.9": 1, "": 1}
    for threshold_entry, expected_exit_code in expected_exit_codes.items():
        write_policy(threshold_entry)
        assert run_gate("check --base-ref main").exit_code == expected_exit_code
