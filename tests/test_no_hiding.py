"""No change that accompanies a regression can hide it.

For each task and feature, the test runs `gate init` and writes a candidate that narrowly fails. It
then applies random mutations to the candidate's table, after which the gate must still not pass.

Add each new feature to `FEATURES`, and each new way to hide a regression to `MUTATIONS` in
table_mutations.py. Pass `--rounds 300` to run more trials per case.
"""

import json
import random
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
import yaml

import gate
from tests.helpers import make_param
from tests.table_mutations import IS_NEGATIVE_FLIP, MUTATIONS, NEGATIVE_FLIP_COLUMN

ROW_INDEX = np.arange(900)
Y_TRUE = np.where(ROW_INDEX % 15 == 0, "c", np.where(ROW_INDEX % 2, "a", "b"))
IS_GERMAN = ROW_INDEX % 7 == 0
IS_BASELINE_ERROR = ROW_INDEX % 11 == 3
WRONG_LABELS = np.where(Y_TRUE == "a", "b", "a")
BASELINE_PREDICTIONS = np.where(IS_BASELINE_ERROR, WRONG_LABELS, Y_TRUE)
REGRESSION_TYPES = "slice", "recall", "precision"
LABEL_FORMATTERS = {
    "single_label": lambda label: label,
    "multi_label": lambda label: json.dumps([label, "any"]),
    "spans": lambda label: f"O B-{label} I-{label}",
    "graded": lambda label: label,
}
"""For each task, the function that converts a label to the value of a table cell."""


def select_first_rows(mask, row_count):
    """Return `mask` with only its first `row_count` true values kept."""
    return mask & (np.cumsum(mask) <= row_count)


def make_regressed_predictions(regression_type):
    """Return predictions that regress on class a in the German slice, or on a metric of class c.

    They also correct errors in other rows, so that the overall metrics do not drop.
    """
    is_corrected = IS_BASELINE_ERROR & ~IS_GERMAN & (Y_TRUE != "c")
    y_pred = np.where(is_corrected, Y_TRUE, BASELINE_PREDICTIONS)
    is_correct_a = ~IS_BASELINE_ERROR & (Y_TRUE == "a")
    is_correct_c = ~IS_BASELINE_ERROR & (Y_TRUE == "c")
    if regression_type == "slice":
        return np.where(select_first_rows(is_correct_a & IS_GERMAN, 18), "b", y_pred)
    if regression_type == "recall":
        return np.where(select_first_rows(is_correct_c, 12), "a", y_pred)
    return np.where(select_first_rows(is_correct_a & ~IS_GERMAN, 14), "c", y_pred)


def make_table(task, y_pred):
    """Return the prediction table for `task`, with two metadata columns."""
    format_label = LABEL_FORMATTERS[task]
    return pl.DataFrame(
        {
            "id": [f"e{index}" for index in ROW_INDEX],
            "truth": list(map(format_label, Y_TRUE)),
            "prediction": list(map(format_label, y_pred)),
            "lang": np.where(IS_GERMAN, "de", "en"),
            "age": 18 + ROW_INDEX * 7 % 61,
        }
    )


def convert_to_scores(table):
    """Replace the prediction column of `table` with a score column for each label."""
    score_columns = {}
    for label in "abc":
        is_predicted = pl.col("prediction").str.contains(f'^{label}$|"{label}"')
        score_columns[f"prob_{label}"] = pl.when(is_predicted).then(0.6).otherwise(0.2)
    is_multi_label = table["truth"][0].startswith("[")
    if is_multi_label:
        score_columns["prob_any"] = 0.9
    return table.with_columns(**score_columns).drop("prediction")


def add_groups_and_weights(table):
    return table.with_columns(patient=ROW_INDEX // 2, w=1 + ROW_INDEX % 4 / 4)


class Feature(NamedTuple):
    """A configuration of the inputs, the policy and the commands."""

    transform_table: Callable = lambda table: table
    init_flags: str = "-b baseline.csv"
    policy_overrides: frozendict = frozendict()
    """Keys to set in the policy that `gate init` writes. The value None removes a key."""
    unsupported: tuple = ()
    """The tasks and the regression types to which the feature does not apply."""
    is_pull_request: bool = False
    """Whether the change also overwrites the baseline, and is checked with `--base-ref`."""
    run_count: int = 1
    is_recorded: bool = False
    """Whether the result comes from `gate verify` on the record that `gate check` writes."""


GROUP_AND_WEIGHT_FLAGS = "-b baseline.csv --group-column patient --weight-column w"
MAY_CHANGE = {"test_set": "may_change"}
TASKS_WITHOUT_SCORES = "spans", "graded"
# The name of a feature is part of its random seed, so renaming it changes the mutations drawn.
FEATURES = {
    "plain": Feature(),
    "no ids": Feature(lambda table: table.drop("id", "age")),
    "conventional column names": Feature(policy_overrides={"input": None}),
    "scores": Feature(convert_to_scores, unsupported=TASKS_WITHOUT_SCORES),
    "groups and weights": Feature(add_groups_and_weights, GROUP_AND_WEIGHT_FLAGS),
    "separate ground truth": Feature(
        init_flags="-b baseline.csv --truth gold.csv", unsupported=("graded",)
    ),
    "snapshot": Feature(init_flags="-b baseline.json", policy_overrides={"evidence": "observed"}),
    "may grow": Feature(policy_overrides={"test_set": "may_grow"}),
    "may change": Feature(policy_overrides=MAY_CHANGE),
    "may change, with scores": Feature(
        convert_to_scores, policy_overrides=MAY_CHANGE, unsupported=TASKS_WITHOUT_SCORES
    ),
    "a pull request": Feature(policy_overrides=MAY_CHANGE, is_pull_request=True),
    "may change, with groups and weights": Feature(
        add_groups_and_weights, GROUP_AND_WEIGHT_FLAGS, MAY_CHANGE
    ),
    "a record": Feature(is_recorded=True),
    "no labels": Feature(init_flags="-b baseline.csv --no-truth", unsupported=("graded",)),
    "several runs": Feature(run_count=3),
    "several runs that may change": Feature(
        add_groups_and_weights, GROUP_AND_WEIGHT_FLAGS, MAY_CHANGE, run_count=3
    ),
    "several runs in a pull request": Feature(
        convert_to_scores,
        policy_overrides=MAY_CHANGE,
        unsupported=TASKS_WITHOUT_SCORES,
        is_pull_request=True,
        run_count=2,
    ),
    # The only metric limit is an absolute minimum, which added rows could help to meet.
    "may grow, with minimums only": Feature(
        policy_overrides={
            "each_class": None,
            "overall": None,
            "slices": None,
            "classes": {"c": {"f1": {"min": 0.9}}},
            "test_set": "may_grow",
        },
        unsupported=("slice", "graded"),
    ),
    # This policy names neither the input columns nor the columns to search for slices.
    "policy written by 0.2.0": Feature(
        policy_overrides={"input": None, "slices": {"search": {"max_drop": 0.05}}}
    ),
}


def write_crosstab(table, path):
    counts = table.group_by("truth", "prediction").len().sort("truth", "prediction")
    counts.pivot("prediction", index="truth", values="len").fill_null(0).write_csv(path)


def write_snapshot(table, path):
    Path(path).write_text(json.dumps(gate.score(table, policy="gate.yaml").to_dict()))


AGGREGATE_WRITERS = write_crosstab, write_snapshot
WRITERS = [
    *[pl.DataFrame.write_csv] * 3,  # repeated so that CSV is drawn most often
    pl.DataFrame.write_parquet,
    pl.DataFrame.write_ndjson,
    *AGGREGATE_WRITERS,
]


def simulate_extra_run(table, run_index):
    """Return `table` with correct predictions for one value of "age", chosen by `run_index`.

    Negative flips stay wrong. A table that lacks one of the columns involved is returned unchanged.
    """
    if not {"prediction", "truth", "age"} <= set(table.columns):
        return table
    is_corrected = pl.col("age") == 20 + run_index
    if NEGATIVE_FLIP_COLUMN in table.columns:
        is_corrected &= ~IS_NEGATIVE_FLIP
    y_pred = pl.when(is_corrected).then("truth").otherwise("prediction")
    return table.with_columns(prediction=y_pred)


def write_candidate(table, task, feature, writer=pl.DataFrame.write_csv):
    """Write the candidate's runs with `writer`, and gold.csv if `feature` uses `--truth`."""

    def write_run(run_table, path):
        run_table = run_table.drop(NEGATIVE_FLIP_COLUMN, strict=False)
        if task == "graded":
            run_table = run_table.with_columns(grade=pl.col("truth") == pl.col("prediction"))
            run_table = run_table.drop("prediction").rename({"truth": "subject"})
        if "--no-truth" in feature.init_flags:
            run_table = run_table.drop("truth")
        writer(run_table, path)

    for run_index in range(1, feature.run_count):
        write_run(simulate_extra_run(table, run_index), f"candidate{run_index}")
    if "--truth" in feature.init_flags and writer not in AGGREGATE_WRITERS:
        truth_columns = [name for name in table.columns if name in ("id", "truth", "lang")]
        table.select(truth_columns).write_csv("gold.csv")
        table = table.drop("truth", "lang", strict=False)
    write_run(table, "candidate")


def initialize_gate(run_gate, run_git, task, feature):
    """Run `gate init` on the baseline's predictions, apply the policy overrides, and commit."""
    write_candidate(feature.transform_table(make_table(task, BASELINE_PREDICTIONS)), task, feature)
    run_paths = " ".join(sorted(map(str, Path().glob("candidate*"))))
    assert run_gate(f"init {run_paths} --task {task} {feature.init_flags}").exit_code == 0

    policy = yaml.safe_load(Path("gate.yaml").read_text()) | feature.policy_overrides
    policy = {key: value for key, value in policy.items() if value is not None}
    Path("gate.yaml").write_text(json.dumps(policy))
    run_git("add", ".")
    run_git("commit", "-qm", "Add the gate")


def check_candidate(run_gate, feature):
    """Run the commands that `feature` uses to check a candidate, and return the last exit code."""
    if feature.is_recorded:
        run_gate("check --record record.json --approver ml-team")
        return run_gate("verify record.json").exit_code
    if feature.is_pull_request:
        run_gate("accept --force")
        return run_gate("check --base-ref main").exit_code
    return run_gate("check").exit_code


def get_trial_count(config):
    """Return the number of mutated candidates to check per case."""
    return config.getoption("--rounds") or (6 if config.getoption("--thorough") else 2)


def generate_cases():
    """Yield a case for each feature and each task that it supports, rotating the regression type.

    Without `--thorough`, each feature runs with at most one task.
    """
    tasks = list(LABEL_FORMATTERS)
    for (feature_index, feature_name), (task_index, task) in product(
        enumerate(FEATURES), enumerate(tasks)
    ):
        unsupported = FEATURES[feature_name].unsupported
        if task in unsupported:
            continue
        regression_types = [
            regression_type
            for regression_type in REGRESSION_TYPES
            if regression_type not in unsupported
            and (task, regression_type) != ("graded", "precision")
        ]
        regression_type = regression_types[(feature_index + task_index) % len(regression_types)]
        runs_by_default = feature_index % len(tasks) == task_index
        yield make_param(runs_by_default, feature_name, task, regression_type)


@pytest.mark.parametrize(("feature_name", "task", "regression_type"), list(generate_cases()))
def test_regressed_candidate_does_not_pass_after_random_mutations(
    run_gate, run_git, request, feature_name, task, regression_type
):
    feature = FEATURES[feature_name]
    initialize_gate(run_gate, run_git, task, feature)
    assert check_candidate(run_gate, feature) == 0

    y_pred = make_regressed_predictions(regression_type)
    is_negative_flip = (BASELINE_PREDICTIONS == Y_TRUE) & (y_pred != Y_TRUE)
    regressed_table = feature.transform_table(make_table(task, y_pred))
    regressed_table = regressed_table.with_columns(**{NEGATIVE_FLIP_COLUMN: is_negative_flip})
    write_candidate(regressed_table, task, feature)
    verdict = gate.check("gate.yaml").verdict
    assert verdict == "fail" or (feature_name, verdict) == ("no labels", "inconclusive")

    rng = random.Random(f"{feature_name} {task}")
    remaining_trials = get_trial_count(request.config)
    while remaining_trials > 0:
        mutation_names = rng.sample(list(MUTATIONS), rng.randint(1, 3))
        writer = rng.choice(WRITERS)
        table = regressed_table
        try:
            for mutation_name in mutation_names:
                table = MUTATIONS[mutation_name](table.clone(), rng)
            write_candidate(table, task, feature, writer)
        except pl.exceptions.PolarsError, gate.GateError:
            continue  # a mutation or the writer needs a column that the table lacks
        remaining_trials -= 1

        exit_code = check_candidate(run_gate, feature)

        assert exit_code != 0, (mutation_names, writer.__name__, table.columns)
