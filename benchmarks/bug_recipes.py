"""Train the recipes that bugs.py evaluates with several runs per model, with and without bugs.

A recipe is a dataset and an estimator. "steady" recipes have low seed variance, and "unstable"
recipes have high seed variance. This module does not import the gate, so the gate's verdicts cannot
affect which bugs are kept.
"""

from itertools import product

import numpy as np
import polars as pl
from bug_models import (
    BOOSTING,
    FOREST,
    LINEAR,
    NETWORK,
    SEED_COUNT,
    SEED_UPPER_BOUND,
    clone_with_seed,
    load_digits_dataset,
    make_long_tail_dataset,
    make_tabular_dataset,
    mislabel_class,
    train_seeds,
    undersample_class,
)
from sklearn.linear_model import SGDClassifier
from sklearn.neural_network import MLPClassifier

RUNS_PER_BUG = 3
MAX_BUGS_PER_RECIPE = 16
# A bug's severity is the drop in its class's mean recall or mean precision, whichever is larger.
MIN_MILD_DROP = 0.1
MIN_LARGE_DROP = 0.2

# (function that injects the bug, its `fraction` argument).
CLASS_BUGS = [
    (undersample_class, 0.1),
    (undersample_class, 0.25),
    (undersample_class, 0.5),
    (mislabel_class, 0.2),
    (mislabel_class, 0.35),
    (mislabel_class, 0.5),
]
UNSTABLE_NETWORK = MLPClassifier(
    hidden_layer_sizes=(32,), learning_rate_init=0.03, batch_size=32, max_iter=6
)
UNAVERAGED_LINEAR = SGDClassifier(loss="log_loss", alpha=0.001, max_iter=5, tol=None)

# Family -> recipe name -> (function that returns the dataset, estimator).
RECIPES = {
    "steady": {
        "digits-forest": (load_digits_dataset, FOREST),
        "digits-network": (load_digits_dataset, NETWORK),
        "long-tail-network": (make_long_tail_dataset, NETWORK),
        "tabular-boosting": (make_tabular_dataset, BOOSTING),
    },
    "unstable": {
        "digits-hasty-network": (load_digits_dataset, UNSTABLE_NETWORK),
        "digits-unaveraged": (load_digits_dataset, UNAVERAGED_LINEAR),
        "long-tail-linear": (make_long_tail_dataset, LINEAR),
        "tabular-hasty-network": (make_tabular_dataset, UNSTABLE_NETWORK),
    },
}


def compute_mean_recall_and_precision(y_true, runs, label):
    """Return the recall and precision of `label` against `y_true`, averaged over `runs`."""
    is_predicted = np.array(runs) == label
    is_positive = y_true == label
    true_positives = (is_predicted & is_positive).sum(axis=1)
    recalls = true_positives / is_positive.sum()
    precisions = true_positives / is_predicted.sum(axis=1).clip(min=1)
    return np.mean([recalls, precisions], axis=1)


def train_recipe_runs(load_dataset, model):
    """Train `model` on the result of `load_dataset`, and return a table of test predictions.

    The columns are id, truth, harmless_0 to harmless_9 for the seeds without a bug, and one per
    run of each harmful bug, named `<severity><bug number>_<run index>`, such as mild3_0.
    """
    dataset = load_dataset()
    rng = np.random.default_rng(0)
    baseline_runs = train_seeds(model, dataset)
    columns = {"id": np.arange(len(dataset.y_test)), "truth": dataset.y_test}
    for seed, y_pred in enumerate(baseline_runs):
        columns[f"harmless_{seed}"] = y_pred

    bugs = list(product(np.unique(dataset.y_train), CLASS_BUGS))
    for bug_number, bug_index in enumerate(rng.permutation(len(bugs))[:MAX_BUGS_PER_RECIPE]):
        label, (inject_bug, fraction) = bugs[bug_index]
        bug_runs = []
        for seed in rng.integers(SEED_COUNT, SEED_UPPER_BOUND, RUNS_PER_BUG):
            # Reseeding makes the bug affect the same training rows in each of its runs.
            bug_rng = np.random.default_rng(bug_index)
            seeded_model = clone_with_seed(model, seed)
            bug_runs.append(inject_bug(seeded_model, dataset, bug_rng, label, fraction))

        baseline_metrics = compute_mean_recall_and_precision(dataset.y_test, baseline_runs, label)
        bug_metrics = compute_mean_recall_and_precision(dataset.y_test, bug_runs, label)
        drop = (baseline_metrics - bug_metrics).max()
        if drop >= MIN_MILD_DROP:
            severity = "large" if drop >= MIN_LARGE_DROP else "mild"
            for run_index, y_pred in enumerate(bug_runs):
                columns[f"{severity}{bug_number}_{run_index}"] = y_pred
    return pl.DataFrame(columns)
