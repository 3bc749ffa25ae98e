"""A simulated model and git repository for the pull-request tests, and changes to the model."""

from copy import deepcopy
from pathlib import Path

from tests.helpers import filter_checks, format_csv

DATE_BEFORE_EXPIRY = "2027-01-10"
DATE_AFTER_EXPIRY = "2027-02-10"
WAIVERS_YAML = """
waivers:
  - class: docs
    metric: recall
    worst: 0.6
    reason: its labels are being redone
    owner: ml-team
    expires: 2027-01-31
  - {class: docs, metric: f1, worst: 0.6, reason: likewise, owner: ml-team, expires: 2027-01-31}
"""
COSTS_COMMENT = "\n# To weigh errors"
"""The start of a comment in the policy from `gate init`. The waivers are inserted before it."""


class Model:
    """A classifier with its test set, whose policy and predictions are in `directory`.

    `y_true` maps each row id to its true label. `mispredictions` maps the id of each misclassified
    row to its prediction, and at first holds every 11th row.
    """

    def __init__(self, directory="."):
        self.directory = Path(directory)
        label_cycle = ("bug", "sales", "bug", "sales", "docs")
        self.y_true = {row_id: label_cycle[row_id % 5] for row_id in range(1500)}
        self.mispredictions = {
            row_id: "bug" if label != "bug" else "sales"
            for row_id, label in self.y_true.items()
            if row_id % 11 == 0
        }

    def write_predictions(self):
        """Write candidate.csv with its rows in a pseudo-random order, as a data loader would."""
        row_ids = sorted(self.y_true, key=lambda row_id: row_id * 7919 % 2003)
        predictions = self.y_true | self.mispredictions
        table = {
            "id": row_ids,
            "truth": [self.y_true[row_id] for row_id in row_ids],
            "prediction": [predictions[row_id] for row_id in row_ids],
            "lang": ["de" if row_id % 4 == 0 else "en" for row_id in row_ids],
        }
        self.directory.mkdir(exist_ok=True)
        (self.directory / "candidate.csv").write_text(format_csv(table))

    def list_correct_ids(self, label):
        """Return the ids of the correctly classified rows of class `label`."""
        return [
            row_id
            for row_id, true_label in self.y_true.items()
            if true_label == label and row_id not in self.mispredictions
        ]

    def add_errors(self, label, prediction, row_count=None):
        """Predict `prediction` for the first `row_count` correct rows of `label` (None: all)."""
        self.mispredictions |= dict.fromkeys(self.list_correct_ids(label)[:row_count], prediction)

    def fix_errors(self, row_count):
        """Correct the first `row_count` misclassified rows."""
        self.mispredictions = dict(list(self.mispredictions.items())[row_count:])

    def edit_policy(self, old_text, new_text):
        """Replace `old_text`, which must occur in the policy, with `new_text`."""
        policy_path = self.directory / "gate.yaml"
        assert old_text in policy_path.read_text()
        policy_path.write_text(policy_path.read_text().replace(old_text, new_text))


class Repository:
    """A git repository in which pull requests change `model`. Commands run as of `date`."""

    def __init__(self, run_gate, run_git):
        self._run_gate = run_gate
        self._run_git = run_git
        self.model = Model()
        self.date = DATE_BEFORE_EXPIRY
        Path(".gitignore").write_text("candidate.csv\n")
        run_git("add", ".")
        run_git("commit", "-qm", "Start")

    def run_gate(self, command, *flags):
        """Run `command` with the model's policy, and return its `CommandResult`."""
        policy_path = str(self.model.directory / "gate.yaml")
        return self._run_gate(command, "-p", policy_path, "--as-of", self.date, *flags)

    def run_ci(self, *approval_flags):
        """Write the model's predictions, and return the result of checking them against main."""
        self.model.write_predictions()
        return self.run_gate("check --base-ref main --format json", *approval_flags)

    def create_branch(self, name="change"):
        """Check out the branch `name` at main, and discard all uncommitted changes."""
        self._run_git("checkout", "-qfB", name, "main")
        self._run_git("clean", "-qfd")

    def commit_changes(self):
        self._run_git("add", "-A")
        self._run_git("commit", "-qm", "Change", "--allow-empty")

    def merge_branch(self, name="change"):
        """Check out main, and fast-forward it to the branch `name`."""
        self._run_git("checkout", "-q", "main")
        self._run_git("merge", "-q", "--ff-only", name)

    def merge_pull_request(self, change, *, approval_flags=(), accept_flags=("--raise-floors",)):
        """Apply `change(model)` on a branch, accept the model, assert that CI passes, and merge.

        If there are `approval_flags`, CI must fail without them. The change is first tried together
        with a real regression, which must fail.
        """
        self._assert_regression_fails(change)

        self.create_branch()
        change(self.model)
        self.model.write_predictions()
        accept_result = self.run_gate("accept", *accept_flags)
        assert accept_result.exit_code == 0, accept_result
        self.commit_changes()

        unapproved_result = self.run_ci()
        assert unapproved_result.exit_code == (1 if approval_flags else 0), unapproved_result.stdout
        assert self.run_ci(*approval_flags).exit_code == 0
        self.merge_branch()

    def adopt_gate(self):
        """Merge a pull request that adds the policy and the baseline from `gate init`."""
        self.create_branch()
        self.model.write_predictions()
        paths = [
            self.model.directory / name for name in ("candidate.csv", "baseline.csv", "gate.yaml")
        ]
        assert self._run_gate("init {} -b {} -o {}".format(*paths)).exit_code == 0
        self.commit_changes()

        assert "--new-baseline" in self.run_ci("--allow-loosening").stderr
        assert self.run_ci("--new-baseline").exit_code == 0
        self.merge_branch()

    def _assert_regression_fails(self, change):
        """Assert that `change` with a regression fails CI despite --force and --allow-loosening."""
        original_model = deepcopy(self.model)
        self.create_branch()
        change(self.model)
        add_sales_regression(self.model)
        self.model.write_predictions()

        assert self.run_gate("accept", "--allow-loosening").exit_code == 1
        assert self.run_gate("accept", "--force").exit_code == 0
        self.commit_changes()
        assert filter_checks(self.run_ci("--allow-loosening").json, status="fail", label="sales")
        self.model = original_model


def add_sales_regression(model):
    """Misclassify 70 more rows of class `sales`, which exceeds the policy's limits."""
    model.add_errors("sales", prediction="bug", row_count=70)


def allow_test_set_edits(model):
    model.edit_policy("# test_set: may_change", "test_set: may_change")


def add_rows(model):
    model.y_true |= {row_id: "bug" if row_id % 2 else "sales" for row_id in range(2000, 2040)}


def add_spam_class(model):
    model.edit_policy("labels: [", "labels: [spam, ")
    model.y_true |= dict.fromkeys(range(3000, 3030), "spam")


def relabel_rows(model):
    """Change the true labels of 5 misclassified rows to the model's predictions."""
    for row_id in list(model.mispredictions)[:5]:
        model.y_true[row_id] = model.mispredictions.pop(row_id)


def add_waived_regression(model):
    """Misclassify 20 more rows of class `docs`, and add waivers for the drop."""
    model.edit_policy(COSTS_COMMENT, WAIVERS_YAML + COSTS_COMMENT)
    row_ids = model.list_correct_ids("docs")[:20]
    model.mispredictions |= dict(zip(row_ids, ["bug", "sales"] * 10, strict=True))


def remove_waivers(model):
    """Delete the waivers that `add_waived_regression` added."""
    text = Path("gate.yaml").read_text()
    model.edit_policy(text[text.index("\nwaivers:") : text.index(COSTS_COMMENT)], "")
