"""Estimate the slice search's type I error rate, and its power to find a small regressed slice.

Usage: python benchmarks/slice_search.py [TRIAL_COUNT]
"""

import multiprocessing
import sys

import numpy as np
import polars as pl
from markdown_table import print_header, print_row

import gate

TRIAL_COUNT = int(sys.argv[1]) if len(sys.argv) > 1 else 200
ROW_COUNT = 20_000
CLASS_COUNT = 5
POLICY = {"version": 1, "labels": list(range(CLASS_COUNT))}
# The number of distinct values in each categorical column, c0 to c6.
CARDINALITIES = (2, 3, 5, 7, 7, 12, 50)
NUMERIC_COLUMN_COUNT = 3

# Outside the regressed slice, both models are 90% accurate, and they disagree on 6% of the rows.
ERROR_RATE = 0.1
FLIP_RATE = 0.03
SLICE_ACCURACY_DROP = 0.2

# Description -> the column values that define the regressed slice, if there is one.
CASES = {
    "Equal models: any slice is found": {},
    "One condition: it comes first": {"c6": 1},
    "Two conditions: they come first": {"c3": 1, "c4": 1},
}


def generate_tables(seed, regressed_slice):
    """Return the baseline's and the candidate's prediction tables, sampled with `seed`.

    The candidate is less accurate on the rows that match `regressed_slice`, a mapping from column
    to value. If the mapping is empty, the models are equally good.
    """
    rng = np.random.default_rng(seed)
    features = {}
    for index, cardinality in enumerate(CARDINALITIES):
        features[f"c{index}"] = rng.integers(0, cardinality, ROW_COUNT)
    for index in range(NUMERIC_COLUMN_COUNT):
        features[f"x{index}"] = rng.normal(size=ROW_COUNT).round(3)
    y_true = rng.integers(0, CLASS_COUNT, ROW_COUNT)

    accuracy_drop = 0
    if regressed_slice:
        matches = [features[column] == value for column, value in regressed_slice.items()]
        accuracy_drop = np.where(np.all(matches, axis=0), SLICE_ACCURACY_DROP, 0)
    # A model errs where a shared uniform variate is in its interval. The candidate's interval is
    # shifted by FLIP_RATE, so that fraction of the rows flips in each direction.
    uniform = rng.random(ROW_COUNT)
    baseline_errors = uniform < ERROR_RATE
    candidate_errors = (uniform > FLIP_RATE) & (uniform < FLIP_RATE + ERROR_RATE + accuracy_drop)

    tables = []
    for is_error in (baseline_errors, candidate_errors):
        columns = features | {
            "truth": y_true,
            "prediction": np.where(is_error, (y_true + 1) % CLASS_COUNT, y_true),
            "loss": is_error.astype(float) + rng.random(ROW_COUNT),
            "id": np.arange(ROW_COUNT),
        }
        tables.append(pl.DataFrame(columns))
    return tables


def run_trial(seed, regressed_slice):
    """Run one Monte Carlo trial with `seed`, and return whether `regressed_slice` is ranked first.

    If `regressed_slice` is empty, return whether the search reports any slice: a type I error.
    """
    report = gate.check(POLICY, *generate_tables(seed, regressed_slice))
    reported_slices = report.data.diagnostics.discovered_slices
    if not reported_slices:
        return False
    if not regressed_slice:
        return True
    top_slice = {condition.column: condition.value for condition in reported_slices[0].conditions}
    return top_slice == {column: str(value) for column, value in regressed_slice.items()}


def main():
    """Print the fraction of trials in which each case's description holds."""
    print_header("Case", "Runs")
    with multiprocessing.get_context("spawn").Pool() as pool:
        for description, regressed_slice in CASES.items():
            trials = [(seed, regressed_slice) for seed in range(TRIAL_COUNT)]
            rate = np.mean(pool.starmap(run_trial, trials))
            print_row(description, f"{rate:.1%}")


if __name__ == "__main__":
    main()
