"""Measure each rule's detection rate on injected bugs, and its false failure rate on retrains.

Usage: python benchmarks/bugs.py [CACHE_DIRECTORY]

CACHE_DIRECTORY stores the models' predictions, so that a later run skips training. Empty it to
train again.
"""

import contextlib
import os
import string
import sys
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from bug_models import BUG_TYPES, MODELS, train_model_runs
from bug_recipes import RECIPES, train_recipe_runs
from markdown_table import print_header, print_row
from sklearn.metrics import precision_recall_fscore_support

import gate
import gate.cli.main

# Each rule's name in the printed table, which is also its column in the results.
OVERALL_RULE = "Accuracy or macro F1 falls 0.02"
RECALL_RULE = "Any class's recall falls 0.05"
RELATIVE_RULE = "Any class's recall, precision or F1 falls by a fifth"
PAIRED_GATE = "The gate, on paired rows"
SNAPSHOT_GATE = "The gate, against a snapshot"

MAX_OVERALL_DROP = 0.02
MAX_RECALL_DROP = 0.05
MAX_RELATIVE_DROP = 0.2
FLOAT_TOLERANCE = 1e-9

# (baseline run count, candidate run count) of each comparison of recipes.
RUN_COUNTS = ((1, 1), (5, 1), (5, 3))
MAX_BASELINE_RUNS = 5
DRAW_COUNT = 10
RETRAINS_PER_DRAW = 3


def load_model_runs(model_name, cache_directory):
    """Return a mapping from run name to the gate's input table, for each run of `model_name`.

    The model is trained unless `cache_directory` already holds its predictions.
    """
    cache_path = cache_directory / f"{model_name}.csv"
    if not cache_path.exists():
        train_model_runs(model_name).write_csv(cache_path)
    table = pl.read_csv(cache_path)
    return {
        run_name: table.select("id", "truth", pl.col(run_name).alias("prediction"), "channel")
        for run_name in table.columns
        if run_name.startswith(("seed", "bug_"))
    }


def load_recipe_runs(recipe_name, recipe, cache_directory):
    """Return a mapping from variant ("harmless", "mild3", ...) to the input tables of its runs.

    `recipe` is trained unless `cache_directory` already holds the predictions of `recipe_name`.
    """
    cache_path = cache_directory / f"recipe-{recipe_name}.csv"
    if not cache_path.exists():
        train_recipe_runs(*recipe).write_csv(cache_path)
    table = pl.read_csv(cache_path)
    runs_by_variant = defaultdict(list)
    for column in table.drop("id", "truth").columns:
        variant = column.partition("_")[0]
        runs_by_variant[variant].append(table.select("id", "truth", prediction=column))
    return runs_by_variant


def compute_metrics(run):
    """Return the overall and per-class metrics of the table `run`, computed by scikit-learn."""
    y_true = run["truth"].to_numpy()
    y_pred = run["prediction"].to_numpy()
    precision, recall, f1, _ = precision_recall_fscore_support(
        y_true, y_pred, average=None, zero_division=0
    )
    return {
        "accuracy": (y_true == y_pred).mean(),
        "macro_f1": f1.mean(),
        "precision": precision,
        "recall": recall,
        "f1": f1,
    }


def evaluate_threshold_rules(baseline, candidate):
    """Return whether each fixed-threshold rule fails the metrics `candidate` against `baseline`.

    As in the gate, a drop equal to the limit passes.
    """
    drops = {metric: baseline[metric] - candidate[metric] - FLOAT_TOLERANCE for metric in baseline}
    return {
        OVERALL_RULE: bool(max(drops["accuracy"], drops["macro_f1"]) > MAX_OVERALL_DROP),
        RECALL_RULE: bool(drops["recall"].max() > MAX_RECALL_DROP),
        RELATIVE_RULE: any(
            (drops[metric] > MAX_RELATIVE_DROP * baseline[metric]).any()
            for metric in ("recall", "precision", "f1")
        ),
    }


def generate_policy(baseline_runs, work_directory):
    """Run `gate init` on the tables `baseline_runs`, and return the path of the policy.

    The tables and the policy are written to `work_directory`.
    """
    run_paths = [str(work_directory / f"run{index}.csv") for index in range(len(baseline_runs))]
    for run, run_path in zip(baseline_runs, run_paths, strict=True):
        run.write_csv(run_path)
    policy_path = work_directory / "gate.yaml"
    with open(os.devnull, "w") as devnull, contextlib.redirect_stdout(devnull):
        exit_code = gate.cli.main.main(["init", *run_paths, "-o", str(policy_path), "--force"])
    if exit_code:
        sys.exit("gate init failed")
    return policy_path


def evaluate_model_runs(model_name, runs, work_directory):
    """Yield a result row per (baseline, candidate) pair that says whether each rule fails it.

    `runs` maps the run names of `model_name` to tables. Each seed in turn is the baseline for all
    the other runs. Policies are written to `work_directory`.
    """
    metrics = {run_name: compute_metrics(run) for run_name, run in runs.items()}
    seed_names = [run_name for run_name in runs if run_name.startswith("seed")]
    for baseline_name in seed_names:
        baseline = runs[baseline_name]
        policy = generate_policy([baseline], work_directory)
        snapshot = gate.score(baseline, policy=policy)
        for candidate_name, candidate in runs.items():
            if candidate_name == baseline_name:
                continue
            yield {
                "model": model_name,
                "run_type": candidate_name.removeprefix("bug_").rstrip(string.digits),
                "run": candidate_name,
                **evaluate_threshold_rules(metrics[baseline_name], metrics[candidate_name]),
                PAIRED_GATE: not gate.check(policy, baseline, candidate).passed,
                SNAPSHOT_GATE: not gate.check(policy, snapshot, candidate).passed,
            }


def evaluate_recipe_runs(runs_by_variant, work_directory):
    """Yield a result row per comparison of several runs that says whether the gate fails it.

    For each entry of `RUN_COUNTS`, the baseline is drawn `DRAW_COUNT` times from the harmless runs
    in `runs_by_variant`. The candidates are the held-out harmless runs, and each bug's runs.
    Policies are written to `work_directory`.
    """
    rng = np.random.default_rng(0)
    for _, (baseline_count, candidate_count) in product(range(DRAW_COUNT), RUN_COUNTS):
        shuffled_runs = {
            variant: [runs[index] for index in rng.permutation(len(runs))]
            for variant, runs in runs_by_variant.items()
        }
        harmless_runs = shuffled_runs.pop("harmless")
        baseline_runs = harmless_runs[:baseline_count]
        held_out_runs = harmless_runs[MAX_BASELINE_RUNS:]
        candidates = [("harmless", held_out_runs[offset:]) for offset in range(RETRAINS_PER_DRAW)]
        candidates += shuffled_runs.items()

        policy = generate_policy(baseline_runs, work_directory)
        for variant, runs in candidates:
            report = gate.check(policy, gate.Runs(baseline_runs), gate.Runs(runs[:candidate_count]))
            yield {
                "baseline_count": baseline_count,
                "candidate_count": candidate_count,
                "severity": variant.rstrip(string.digits),
                PAIRED_GATE: not report.passed,
            }


def format_failure_rate(results, rule):
    """Return the rate at which `rule` fails the rows of `results`, such as "5.0% (1 of 20)"."""
    return f"{results[rule].mean():.1%} ({results[rule].sum():,} of {len(results):,})"


def format_gate_failure_rates(results):
    """Return two cells: the gate's failure rate in `results` when paired, and with a snapshot."""
    return [format_failure_rate(results, rule) for rule in (PAIRED_GATE, SNAPSHOT_GATE)]


def count_bugs(bug_results):
    """Return the number of distinct bugs in `bug_results`, which has a row per bug and baseline."""
    return bug_results.n_unique(["model", "run"])


def format_detection_cells(bug_results):
    """Return three cells: the bug count in `bug_results`, and the gate's two detection rates."""
    return [str(count_bugs(bug_results)), *format_gate_failure_rates(bug_results)]


def print_model_tables(results):
    """Print the failure rates in `results` by rule, by model and by bug type."""
    bugs = results.filter(pl.col("run_type") != "seed")
    retrains = results.filter(run_type="seed")

    print_header("Rule", "Bugs caught", "Retrains failed")
    for rule in (OVERALL_RULE, RECALL_RULE, RELATIVE_RULE, PAIRED_GATE, SNAPSHOT_GATE):
        print_row(rule, format_failure_rate(bugs, rule), format_failure_rate(retrains, rule))

    bug_columns = ("Bugs", "Caught, paired", "Caught, snapshot")
    print_header("Model", *bug_columns, "Retrains failed, paired", "Retrains failed, snapshot")
    for model_name in MODELS:
        print_row(
            model_name,
            *format_detection_cells(bugs.filter(model=model_name)),
            *format_gate_failure_rates(retrains.filter(model=model_name)),
        )

    print_header("Kind of bug", *bug_columns)
    for bug_name, bug_type in BUG_TYPES.items():
        print_row(bug_type.description, *format_detection_cells(bugs.filter(run_type=bug_name)))
    print(f"\n{count_bugs(bugs)} bugs, each judged against every seed of its model.")


def run_model_benchmark(cache_directory, work_directory):
    """Evaluate single runs of every model, and print the failure rates.

    Predictions are cached in `cache_directory`, and policies are written to `work_directory`.
    """
    results = []
    for model_name in MODELS:
        runs = load_model_runs(model_name, cache_directory)
        results += evaluate_model_runs(model_name, runs, work_directory)
    print_model_tables(pl.DataFrame(results))


def run_recipe_benchmark(cache_directory, work_directory):
    """Evaluate several runs of every recipe, and print the failure rates by family and run count.

    Predictions are cached in `cache_directory`, and policies are written to `work_directory`.
    """
    print_header("Recipes", "Runs", "Retrains failed", "Mild bugs caught", "Large bugs caught")
    for family, recipes in RECIPES.items():
        family_results = []
        for recipe_name, recipe in recipes.items():
            runs_by_variant = load_recipe_runs(recipe_name, recipe, cache_directory)
            family_results += evaluate_recipe_runs(runs_by_variant, work_directory)
        for baseline_count, candidate_count in RUN_COUNTS:
            results = pl.DataFrame(family_results).filter(
                baseline_count=baseline_count, candidate_count=candidate_count
            )
            cells = [
                format_failure_rate(results.filter(severity=severity), PAIRED_GATE)
                for severity in ("harmless", "mild", "large")
            ]
            print_row(family, f"{baseline_count} against {candidate_count}", *cells)


def main():
    """Run both benchmarks, with the cache directory from the command line if there is one."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory = Path(temporary_directory)
        cache_directory = Path(sys.argv[1]) if len(sys.argv) > 1 else work_directory
        cache_directory.mkdir(parents=True, exist_ok=True)
        run_model_benchmark(cache_directory, work_directory)
        run_recipe_benchmark(cache_directory, work_directory)


if __name__ == "__main__":
    main()
