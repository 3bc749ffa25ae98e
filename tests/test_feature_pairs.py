"""Every task with every feature and, under `--thorough`, with every pair of features.

Each combination is set up with `gate init`, as a user would. A candidate without a regression must
pass, one that loses a class must fail, and the reported metrics must equal a direct computation.
An unsupported combination must instead be rejected with a message, and be listed in
docs/reference/support.md. tests/dataframe/test_spark.py covers the features on Spark.
"""

import json
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import yaml

from tests.helpers import ROOT, format_csv

LABEL_FORMATTERS = {
    "single_label": str,
    "multi_label": lambda label: json.dumps([label, "any"]),
    "spans": lambda label: f"O B-{label} I-{label}",
    "graded": str,
}
"""For each task, the function that converts a label to the value of a table cell."""
FEATURES = (
    "runs",
    "scores",
    "groups",
    "weights",
    "slices",
    "edits",
    "snapshots",
    "accept",
    "--base-ref",
    "records",
    "no labels",
)
UNSUPPORTED_PAIR_MESSAGES = {
    ("spans", "scores"): "cannot tell which column holds the prediction",
    ("graded", "scores"): "cannot tell which column holds the grade",
    ("graded", "no labels"): "a grade needs a truth",
    ("runs", "no labels"): "several runs cannot be compared without labels",
    ("snapshots", "no labels"): "a baseline needs its rows",
    ("snapshots", "edits"): "needs the baseline as a table",
    ("snapshots", "groups"): "a snapshot lacks the groups and weights",
    ("snapshots", "weights"): "a snapshot lacks the groups and weights",
    ("edits", "no labels"): "different test sets",
}
INIT_FLAGS = {
    "groups": "--group-column patient",
    "weights": "--weight-column w",
    "no labels": "--no-truth",
}

LABELS = "abc"
ROW_INDEX = np.arange(320)
ALL_ROWS = np.ones_like(ROW_INDEX, dtype=bool)
IS_GERMAN = ROW_INDEX % 3 == 0
Y_TRUE = np.where(ROW_INDEX % 8 == 0, "c", np.where(ROW_INDEX % 2, "a", "b"))
WRONG_LABELS = np.where(Y_TRUE == "a", "b", "a")
INITIAL_PREDICTIONS = np.where(ROW_INDEX % 11 == 3, WRONG_LABELS, Y_TRUE)
# Each of the next two models corrects one more error.
ACCEPTED_PREDICTIONS = np.where(ROW_INDEX == 3, Y_TRUE, INITIAL_PREDICTIONS)
PASSING_PREDICTIONS = np.where(ROW_INDEX == 14, Y_TRUE, ACCEPTED_PREDICTIONS)
FAILING_PREDICTIONS = np.where(PASSING_PREDICTIONS == "c", "a", PASSING_PREDICTIONS)


def pytest_generate_tests(metafunc):
    """Parametrize `features` with each feature and, under `--thorough`, with each pair."""
    if "features" in metafunc.fixturenames:
        sizes = (1, 2) if metafunc.config.getoption("--thorough") else (1,)
        feature_sets = [features for size in sizes for features in combinations(FEATURES, size)]
        metafunc.parametrize("features", feature_sets, ids=" and ".join)


class InputRejectedError(Exception):
    """A command exited with 2. The message is its stderr."""


class Evaluation(NamedTuple):
    """A model's predictions for all rows, and the mask of the rows that are evaluated."""

    y_pred: np.ndarray
    row_mask: np.ndarray


class Scenario:
    """Writes the inputs and computes the expected metrics for one task and a set of features."""

    def __init__(self, task, features, run_gate):
        self.task = task
        self.features = features
        self.run_gate = run_gate
        self.weights = 1 + ROW_INDEX % 5 if "weights" in features else np.ones_like(ROW_INDEX)

    def run_command(self, command):
        """Return the result of `gate <command>`. Raise InputRejectedError if it exits with 2."""
        result = self.run_gate(command)
        if result.exit_code == 2:
            raise InputRejectedError(result.stderr)
        return result

    def simulate_runs(self, y_pred):
        """Return each run's predictions: `y_pred`, then variants that each correct one error."""
        corrected_indices = (25, 47) if "runs" in self.features else ()
        variants = [np.where(index == ROW_INDEX, Y_TRUE, y_pred) for index in corrected_indices]
        return [y_pred, *variants]

    def make_table(self, y_pred):
        """Return the prediction table of one run, with the columns that the features need."""
        format_label = LABEL_FORMATTERS[self.task]
        table = {"id": ROW_INDEX}
        if "no labels" not in self.features:
            truth_column = "subject" if self.task == "graded" else "truth"
            table[truth_column] = list(map(format_label, Y_TRUE))

        if "scores" in self.features:
            table |= {f"prob_{label}": np.where(y_pred == label, 0.6, 0.2) for label in LABELS}
            if self.task == "multi_label":
                table["prob_any"] = np.full(len(ROW_INDEX), 0.9)
        elif self.task == "graded":
            table["grade"] = y_pred == Y_TRUE
        else:
            table["prediction"] = list(map(format_label, y_pred))

        if "groups" in self.features:
            table["patient"] = ROW_INDEX // 2
        if "weights" in self.features:
            table["w"] = self.weights
        if "slices" in self.features:
            table["lang"] = np.where(IS_GERMAN, "de", "en")
        return table

    def write_runs(self, y_pred, row_mask):
        """Write the rows in `row_mask` of each run to run<index>.csv."""
        for index, run_predictions in enumerate(self.simulate_runs(y_pred)):
            table = self.make_table(run_predictions)
            selected_rows = {name: np.array(column)[row_mask] for name, column in table.items()}
            Path(f"run{index}.csv").write_text(format_csv(selected_rows))

    def compute_recalls(self, y_true, y_pred, row_mask):
        """Return the weighted recall of each label on `row_mask`, averaged over the runs."""

        def compute_recall(run_predictions, label):
            class_mask = (y_true == label) & row_mask
            is_correct = run_predictions[class_mask] == label
            return np.average(is_correct, weights=self.weights[class_mask])

        runs = self.simulate_runs(y_pred)
        return {label: np.mean([compute_recall(run, label) for run in runs]) for label in LABELS}


def initialize_gate(scenario, row_mask, run_git):
    """Create the policy and the baseline from the rows in `row_mask`, and return its `y_pred`."""
    features = scenario.features
    y_pred = INITIAL_PREDICTIONS
    scenario.write_runs(y_pred, row_mask)
    run_paths = " ".join(sorted(map(str, Path().glob("run*.csv"))))
    flags = " ".join(flag for feature, flag in INIT_FLAGS.items() if feature in features)
    extension = "json" if "snapshots" in features else "csv"
    scenario.run_command(f"init {run_paths} --task {scenario.task} {flags} -b old.{extension}")

    if "edits" in features and "no labels" not in features:
        policy = yaml.safe_load(Path("gate.yaml").read_text())
        Path("gate.yaml").write_text(json.dumps(policy | {"test_set": "may_change"}))
    if "accept" in features:
        y_pred = ACCEPTED_PREDICTIONS
        scenario.write_runs(y_pred, row_mask)
        assert scenario.run_command("accept").exit_code == 0
    if "--base-ref" in features:
        run_git("add", ".")
        run_git("commit", "-qm", "Add the gate")
    return y_pred


def build_check_command(scenario):
    command = "check --format json"
    if "--base-ref" in scenario.features:
        command += " --base-ref main"
    if "edits" in scenario.features and scenario.task == "spans":
        command += " --allow-loosening"
    if "records" in scenario.features:
        command += " --record record.json --approver ml-team"
    return command


def assert_metrics_match(scenario, report, baseline, candidate):
    """Assert that the per-class metrics in the JSON `report` match the two `Evaluation`s."""
    if "no labels" in scenario.features:
        # Agreement is recall with the baseline's predictions as the true labels.
        metric = "agreement"
        y_true = baseline.y_pred
        evaluations = {"candidate": candidate}
    else:
        metric = "recall"
        y_true = Y_TRUE
        evaluations = {"baseline": baseline, "candidate": candidate}

    for model_name, (y_pred, row_mask) in evaluations.items():
        actual = {label: report[model_name]["classes"][label][metric] for label in LABELS}
        assert actual == pytest.approx(scenario.compute_recalls(y_true, y_pred, row_mask))

    if "slices" in scenario.features:
        slice_recalls = {
            check["class"]: check["candidate"]
            for check in report["checks"]
            if check["slice"] == {"lang": "de"} and check["metric"] == "capability"
        }
        expected = scenario.compute_recalls(y_true, candidate.y_pred, baseline.row_mask & IS_GERMAN)
        assert {label: slice_recalls[label] for label in LABELS} == pytest.approx(expected)


def run_scenario(scenario, run_git):
    """Set up the gate, and assert the reports of a passing and of a failing candidate."""
    baseline_mask = candidate_mask = ALL_ROWS
    if "edits" in scenario.features:  # the candidate's test set adds 20 rows and removes one
        baseline_mask = ROW_INDEX < 300
        candidate_mask = ROW_INDEX != 2
    baseline_predictions = initialize_gate(scenario, baseline_mask, run_git)
    baseline = Evaluation(baseline_predictions, baseline_mask & candidate_mask)

    for y_pred, expected_exit_code, expected_lost in (
        (PASSING_PREDICTIONS, 0, []),
        (FAILING_PREDICTIONS, 1, ["c"]),
    ):
        scenario.write_runs(y_pred, candidate_mask)
        if "--base-ref" in scenario.features:
            scenario.run_command("accept --force")

        result = scenario.run_command(build_check_command(scenario))

        report = result.json
        assert result.exit_code == expected_exit_code, report["summary"]
        assert report["lost"] == expected_lost, report["summary"]
        if "records" in scenario.features:
            assert scenario.run_command("verify record.json").exit_code == expected_exit_code
        assert_metrics_match(scenario, report, baseline, Evaluation(y_pred, candidate_mask))


@pytest.mark.parametrize("task", LABEL_FORMATTERS)
def test_combination_gives_correct_report_or_documented_error(run_gate, run_git, task, features):
    expected_messages = [
        message
        for pair, message in UNSUPPORTED_PAIR_MESSAGES.items()
        if {task, *features}.issuperset(pair)
    ]

    try:
        run_scenario(Scenario(task, features, run_gate), run_git)
    except InputRejectedError as error:
        if not any(message in str(error) for message in expected_messages):
            raise
    else:
        assert not expected_messages


def test_support_reference_lists_every_unsupported_pair():
    lines = (ROOT / "docs/reference/support.md").read_text().splitlines()
    table_rows = [line.lower().replace("`", "") for line in lines if line.startswith("|")]

    for pair in UNSUPPORTED_PAIR_MESSAGES:
        assert any(all(name in row for name in pair) for row in table_rows), pair
