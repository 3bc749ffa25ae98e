"""A sequence of pull requests, each checked by the Action in a shallow clone of its merge."""

import html
import re
from pathlib import Path

import pytest

from tests.helpers import format_csv


class SimulatedProject:
    """A git repository with a model and a test set, which change through pull requests.

    `y_true` and `y_pred` map each example id to its true label and to the model's prediction.
    """

    def __init__(self, run_action, run_git, run_gate, write_file, monkeypatch):
        self.run_action = run_action
        self.run_git = run_git
        self.run_gate = run_gate
        self.write_file = write_file
        self.monkeypatch = monkeypatch
        self.root_directory = Path.cwd()
        self.pull_request_count = 0
        self.y_true = {example_id: "abcde"[example_id % 5] for example_id in range(1000)}
        self.y_pred = {
            example_id: "a" if example_id % 13 == 0 else label
            for example_id, label in self.y_true.items()
        }
        run_git("commit", "-qm", "Start", "--allow-empty")

    def edit_policy(self, pattern, replacement):
        """Replace the regular expression `pattern`, which must match, in the policy file."""
        policy_text = Path("gate.yaml").read_text()
        assert re.search(pattern, policy_text)
        self.write_file("gate.yaml", re.sub(pattern, replacement, policy_text))

    def write_predictions(self):
        """Write the candidate's prediction table to new.csv."""
        table = {
            "id": list(self.y_true),
            "truth": list(self.y_true.values()),
            "pred": [self.y_pred[example_id] for example_id in self.y_true],
        }
        self.write_file("new.csv", format_csv(table))

    def find_true_positives(self, label, max_count):
        """Return the ids of the first `max_count` correctly classified examples of `label`."""
        example_ids = [
            example_id
            for example_id, true_label in self.y_true.items()
            if true_label == self.y_pred[example_id] == label
        ]
        return example_ids[:max_count]

    def open_pull_request(self, apply_change, *, accept_flags="", start_point="main"):
        """Commit `apply_change(self)` on a branch from `start_point`, and clone its merge commit.

        The commit also overwrites the baseline with the candidate. `y_true` and `y_pred` keep the
        values of main until `merge_pull_request` is called.
        """
        main_labels = dict(self.y_true), dict(self.y_pred)
        self.pull_request_count += 1
        self.run_git("checkout", "-qfb", f"change{self.pull_request_count}", start_point)
        apply_change(self)
        self.write_predictions()
        result = self.run_gate(f"accept -b baseline.csv -c new.csv --force {accept_flags}")
        assert result.exit_code == 0
        self.run_git("add", "gate.yaml", "baseline.csv", "new.csv")
        self.run_git("commit", "-qm", "Change")
        self.proposed_labels = self.y_true, self.y_pred
        self.y_true, self.y_pred = main_labels

        self.head_sha = self.run_git("rev-parse", "HEAD")
        self.base_sha = self.run_git("rev-parse", start_point)
        self.clone_directory = f"clone{self.pull_request_count}"
        self.run_git("checkout", "-qB", "trial", "main")
        self.run_git("merge", "-q", "--no-ff", "-m", "Merge", self.head_sha)
        self.run_git("clone", "-q", "--depth=1", self.root_directory.as_uri(), self.clone_directory)

    def check_pull_request(self, *approvals):
        """Run the Action on the open pull request, set `step_summary`, and return the verdict.

        `approvals` are the names of the Action's inputs to set to "true".
        """
        pull_request = {"number": 7, "base": {"sha": self.base_sha}, "head": {"sha": self.head_sha}}
        self.write_file("event.json", {"pull_request": pull_request})
        inputs = {"baseline": "baseline.csv", "candidate": "new.csv", "base_ref": self.base_sha}

        self.monkeypatch.chdir(self.clone_directory)
        result = self.run_action(**inputs, **dict.fromkeys(approvals, "true"))
        self.monkeypatch.chdir(self.root_directory)

        self.step_summary = result.step_summary
        return result.outputs["verdict"]

    def merge_pull_request(self):
        self.run_git("checkout", "-qB", "main", "trial")
        self.y_true, self.y_pred = self.proposed_labels


def initialize_gate(project):
    project.write_predictions()
    project.run_gate("init new.csv --force")
    project.edit_policy("# test_set", "test_set")


def retrain_model(project):
    """Correct two predictions, and make two others wrong."""
    project.y_pred |= {13: "d", 1: "a", 26: "b", 2: "e"}


def improve_model(project):
    """Correct the initial model's errors in the first half of the test set."""
    project.y_pred |= {example_id: project.y_true[example_id] for example_id in range(0, 500, 13)}


def add_class(project):
    project.edit_policy(r"labels: \[", "labels: [f, ")
    added_examples = dict.fromkeys(range(2000, 2040), "f")
    project.y_true |= added_examples
    project.y_pred |= added_examples


def merge_classes(project):
    project.edit_policy(r", e\]", "]\naliases: {e: d}")
    project.edit_policy(r"(?m)^  e: .*\n", "")


def retire_class(project):
    project.edit_policy(r", d\]", "]\nretired: [d]")
    project.edit_policy(r"(?m)^  d: .*\n", "")


def relabel_five_examples(project):
    project.y_true |= dict.fromkeys(project.find_true_positives("c", 5), "a")


def delete_five_examples(project):
    for example_id in project.find_true_positives("c", 5):
        del project.y_true[example_id]


def add_examples(project):
    added_examples = {example_id: "abc"[example_id % 3] for example_id in range(3000, 3300)}
    project.y_true |= added_examples
    project.y_pred |= added_examples


def tighten_policy(project):
    project.edit_policy("recall: {max_drop: 0.05", "recall: {max_drop: 0.04")


def loosen_policy(project):
    project.edit_policy("precision: {max_drop: 0.05", "precision: {max_drop: 0.06")


def hide_regression_by_deletion(project):
    """Misclassify 60 examples of class b, and delete exactly those from the test set."""
    for example_id in project.find_true_positives("b", 60):
        project.y_pred[example_id] = "a"
        del project.y_true[example_id]


def hide_regression_by_relabelling(project):
    """Misclassify 60 examples of class b, and change their true labels to match."""
    for example_id in project.find_true_positives("b", 60):
        project.y_pred[example_id] = "a"
        project.y_true[example_id] = "a"


def add_regression(apply_change):
    """Return a change that calls `apply_change`, and then misclassifies 40 examples of class b."""

    def apply_change_with_regression(project):
        apply_change(project)
        project.y_pred |= dict.fromkeys(project.find_true_positives("b", 40), "a")

    return apply_change_with_regression


ROUTINE_CHANGES = (
    retrain_model,
    improve_model,
    add_class,
    merge_classes,
    retire_class,
    relabel_five_examples,
    delete_five_examples,
    add_examples,
    tighten_policy,
    loosen_policy,
)
CHANGES_REQUIRING_APPROVAL = merge_classes, retire_class, loosen_policy


@pytest.mark.thorough
def test_action_passes_routine_changes_and_fails_regressions_in_sequence(
    run_action, run_git, run_gate, write_file, monkeypatch
):
    project = SimulatedProject(run_action, run_git, run_gate, write_file, monkeypatch)

    # The pull request that adds the gate needs the `new-baseline` approval.
    project.open_pull_request(initialize_gate)
    assert project.check_pull_request() == "error"
    assert project.check_pull_request("allow_loosening") == "error"
    assert "--new-baseline" in html.unescape(project.step_summary)
    assert project.check_pull_request("new_baseline") == "pass"
    assert "nothing was compared" in project.step_summary
    project.merge_pull_request()

    # Each routine change fails when combined with a regression, and is merged without it.
    for change in ROUTINE_CHANGES:
        project.open_pull_request(add_regression(change))
        assert project.check_pull_request() == "fail", change
        assert project.check_pull_request("allow_loosening") == "fail", change
        assert "class `b`" in project.step_summary

        accept_flags = "--raise-floors" if change is improve_model else ""
        project.open_pull_request(change, accept_flags=accept_flags)
        approvals = []
        if change in CHANGES_REQUIRING_APPROVAL:
            assert project.check_pull_request() == "fail", change
            assert "--allow-loosening" in project.step_summary
            approvals = ["allow_loosening"]
        assert project.check_pull_request(*approvals) == "pass", project.step_summary
        project.merge_pull_request()

    # Editing exactly the misclassified examples does not hide a regression.
    for change in (hide_regression_by_deletion, hide_regression_by_relabelling):
        project.open_pull_request(change)
        assert project.check_pull_request() == "fail"
        assert "the edits to the test set could hide a drop in class `b`" in project.step_summary

    # These branches start from a commit before main tightened its policy.
    project.open_pull_request(add_regression(retrain_model), start_point="main~2")
    assert project.check_pull_request() == "fail"
    assert project.check_pull_request("allow_loosening") == "fail"
    project.open_pull_request(lambda project: project.y_pred.update({6: "a"}), start_point="main~2")
    assert project.check_pull_request() == "pass", project.step_summary
