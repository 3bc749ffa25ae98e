"""Train the models that bugs.py evaluates: ten seeds of each, and variants with injected bugs.

This module does not import the gate, so the gate's verdicts cannot affect which bugs are kept.
"""

import warnings
from collections.abc import Callable
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

SEED_COUNT = 10
SEED_UPPER_BOUND = 2**31
MAX_BUGS_PER_TYPE = 3
MAX_ATTEMPTS_PER_TYPE = 10
CHANNELS = ("api", "app", "batch", "email", "web")

# A bug is harmful if a metric drops by at least one of these amounts from its mean over the seeds.
MIN_F1_DROP = 0.15
MIN_CHANNEL_ACCURACY_DROP = 0.15
MIN_ACCURACY_DROP = 0.025
# For bugs that target no class: the worst of many classes can lose 0.15 from seed variance alone.
MIN_UNTARGETED_F1_DROP = 0.30


class Dataset(NamedTuple):
    """Hold a standardised train/test split, and the slice (`channel`) of each test row."""

    x_train: np.ndarray
    x_test: np.ndarray
    y_train: np.ndarray
    y_test: np.ndarray
    channel: np.ndarray


def build_dataset(x_train, x_test, y_train, y_test):
    """Return a `Dataset` with the labels `y_train` and `y_test`, and random channels.

    `x_train` and `x_test` are standardised by the mean and variance of `x_train`.
    """
    scaler = StandardScaler().fit(x_train)
    channel = np.random.default_rng(0).choice(CHANNELS, len(y_test))
    return Dataset(scaler.transform(x_train), scaler.transform(x_test), y_train, y_test, channel)


def split_dataset(features, labels):
    """Return a `Dataset` from a stratified 50/50 split of `features` and `labels`."""
    split = train_test_split(features, labels, test_size=0.5, stratify=labels, random_state=0)
    return build_dataset(*split)


def load_digits_dataset():
    """Return scikit-learn's handwritten digits as a `Dataset`."""
    return split_dataset(*load_digits(return_X_y=True))


def load_cancer_dataset():
    """Return scikit-learn's breast cancer data as a `Dataset`."""
    return split_dataset(*load_breast_cancer(return_X_y=True))


def make_long_tail_dataset():
    """Return a `Dataset` of 50 classes, each with 160 to 30 training rows and 40 test rows."""
    class_count = 50
    features, labels = make_classification(
        n_samples=10_000,
        n_features=30,
        n_informative=24,
        n_classes=class_count,
        n_clusters_per_class=1,
        class_sep=2,
        flip_y=0,
        random_state=0,
    )
    x_train, x_test, y_train, y_test = train_test_split(
        features, labels, test_size=2000, stratify=labels, random_state=0
    )
    supports = np.geomspace(160, 30, class_count).astype(int)
    train_indices = np.concatenate(
        [np.flatnonzero(y_train == label)[:support] for label, support in enumerate(supports)]
    )
    return build_dataset(x_train[train_indices], x_test, y_train[train_indices], y_test)


def make_rare_positives_dataset():
    """Return a binary `Dataset` in which about 6% of the rows are positive."""
    features, labels = make_classification(
        n_samples=8000, n_features=16, n_informative=8, weights=[0.945], random_state=0
    )
    return split_dataset(features, labels)


def make_tabular_dataset():
    """Return a `Dataset` of five classes, with prevalences from 40% to 5%."""
    features, labels = make_classification(
        n_samples=8000,
        n_features=16,
        n_informative=10,
        n_classes=5,
        weights=[0.4, 0.25, 0.2, 0.1, 0.05],
        class_sep=1.5,
        random_state=0,
    )
    return split_dataset(features, labels)


FOREST = RandomForestClassifier(n_estimators=60)
NETWORK = MLPClassifier(hidden_layer_sizes=(64,), learning_rate_init=0.005, max_iter=50)
# Without feature subsampling (`max_features`), boosting does not depend on its seed.
BOOSTING = HistGradientBoostingClassifier(max_iter=50, max_leaf_nodes=15, max_features=0.5)
LINEAR = SGDClassifier(loss="log_loss", alpha=0.001, average=True, max_iter=15, tol=None)

# Model name -> (function that returns the dataset, estimator).
MODELS = {
    "digits-forest": (load_digits_dataset, FOREST),
    "digits-network": (load_digits_dataset, NETWORK),
    "cancer-forest": (load_cancer_dataset, FOREST),
    # NETWORK is not used on this dataset, since its seeds often give identical predictions.
    "cancer-boosting": (load_cancer_dataset, BOOSTING),
    "long-tail-linear": (make_long_tail_dataset, LINEAR),
    "long-tail-network": (make_long_tail_dataset, NETWORK),
    "rare-positives-boosting": (make_rare_positives_dataset, BOOSTING),
    "rare-positives-network": (make_rare_positives_dataset, NETWORK),
    "tabular-boosting": (make_tabular_dataset, BOOSTING),
    "tabular-forest": (make_tabular_dataset, FOREST),
}


def clone_with_seed(model, seed):
    """Return an unfitted copy of `model` whose `random_state` is `seed`."""
    return clone(model).set_params(random_state=seed)


def fit_model(model, dataset):
    """Fit `model` on the training rows of `dataset` without convergence warnings, and return it."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(dataset.x_train, dataset.y_train)


def fit_and_predict(model, dataset):
    """Fit `model` on `dataset`, and return its predictions for the test rows."""
    return fit_model(model, dataset).predict(dataset.x_test)


def train_seeds(model, dataset):
    """Return the predictions of `model` on `dataset` for each seed below `SEED_COUNT`."""
    return [fit_and_predict(clone_with_seed(model, seed), dataset) for seed in range(SEED_COUNT)]


def select_training_rows(dataset, rows):
    """Return `dataset` with only the training rows that `rows`, a mask or indices, selects."""
    return dataset._replace(x_train=dataset.x_train[rows], y_train=dataset.y_train[rows])


def sample_indices(rng, mask, fraction):
    """Return `fraction` of the indices where `mask` is true, and at least one, drawn by `rng`."""
    sample_size = max(1, round(fraction * mask.sum()))
    return rng.choice(np.flatnonzero(mask), sample_size, replace=False)


def swap_labels(model, dataset, rng, first_label, second_label):
    """Return the predictions of `model` on `dataset`, swapping `first_label` and `second_label`.

    `rng` is unused.
    """
    y_pred = fit_and_predict(model, dataset)
    conditions = [y_pred == first_label, y_pred == second_label]
    return np.select(conditions, [second_label, first_label], default=y_pred)


def drop_class(model, dataset, rng, label):
    """Return the predictions of `model` trained on `dataset` without the class `label`.

    `rng` is unused.
    """
    return fit_and_predict(model, select_training_rows(dataset, dataset.y_train != label))


def undersample_class(model, dataset, rng, label, fraction):
    """Return the predictions of `model` on `dataset` after undersampling the class `label`.

    `rng` draws the `fraction` of that class's training rows that is kept.
    """
    is_kept = dataset.y_train != label
    is_kept[sample_indices(rng, dataset.y_train == label, fraction)] = True
    return fit_and_predict(model, select_training_rows(dataset, is_kept))


def mislabel_class(model, dataset, rng, label, fraction):
    """Return the predictions of `model` on `dataset` after adding noise to the class `label`.

    `rng` draws one incorrect label, and the `fraction` of that class's training rows that get it.
    """
    y_train = dataset.y_train.copy()
    incorrect_label = rng.choice(np.setdiff1d(y_train, label))
    y_train[sample_indices(rng, y_train == label, fraction)] = incorrect_label
    return fit_and_predict(model, dataset._replace(y_train=y_train))


def apply_fallback_label(model, dataset, rng, label, fraction):
    """Return the predictions of `model` on `dataset`, with `label` as a fallback class.

    The fallback replaces the least confident `fraction` of the predictions. `rng` is unused.
    """
    probabilities = fit_model(model, dataset).predict_proba(dataset.x_test)
    confidence = probabilities.max(axis=1)
    is_uncertain = confidence < np.quantile(confidence, fraction)
    return np.where(is_uncertain, label, probabilities.argmax(axis=1))


def mask_features(model, dataset, rng, fraction, row_mask=True):
    """Return the predictions of `model` on `dataset` when features are missing at serving time.

    `rng` draws the `fraction` of the features that is set to zero in the test rows that `row_mask`
    selects (all by default). The features are standardised, so zero is mean imputation.
    """
    feature_count = dataset.x_train.shape[1]
    is_missing = rng.permutation(feature_count) < fraction * feature_count
    x_test = np.where(np.outer(row_mask, is_missing), 0, dataset.x_test)
    return fit_and_predict(model, dataset._replace(x_test=x_test))


def mask_channel_features(model, dataset, rng, channel, fraction):
    """Return the predictions of `model` on `dataset` when features are missing in one `channel`.

    `rng` draws the `fraction` of the features that is missing.
    """
    return mask_features(model, dataset, rng, fraction, row_mask=dataset.channel == channel)


def subsample_training_set(model, dataset, rng, fraction):
    """Return the predictions of `model` trained on a stratified sample of `dataset`.

    `rng` draws `fraction` of the training rows of each class.
    """
    class_masks = [dataset.y_train == label for label in np.unique(dataset.y_train)]
    indices = np.concatenate([sample_indices(rng, mask, fraction) for mask in class_masks])
    return fit_and_predict(model, select_training_rows(dataset, indices))


def shift_threshold(model, dataset, rng, threshold):
    """Return the binary predictions of `model` on `dataset` at the decision `threshold`.

    `rng` is unused.
    """
    scores = fit_model(model, dataset).predict_proba(dataset.x_test)[:, 1]
    return (scores > threshold).astype(int)


class BugType(NamedTuple):
    """Describe one type of injected bug.

    Attributes:
        description: The bug type's name in the printed table.
        inject: A function `(model, dataset, rng, *parameters)` that returns test predictions.
        min_f1_drop: The smallest drop in a class's F1 that makes the bug harmful.
    """

    description: str
    inject: Callable[..., np.ndarray]
    min_f1_drop: float = MIN_F1_DROP


# Each key seeds the random generator of its bug type, so renaming a key changes the results.
BUG_TYPES = {
    "swapped": BugType("Two labels swapped", swap_labels),
    "dropped": BugType("A class dropped from training", drop_class),
    "starved": BugType("A class starved in training", undersample_class),
    "mislabelled": BugType("A class mislabelled in training", mislabel_class),
    "fallback": BugType("Unsure rows sent to one class", apply_fallback_label),
    "inputs": BugType("Features lost everywhere", mask_features, MIN_UNTARGETED_F1_DROP),
    "channel": BugType(
        "Features lost in one channel", mask_channel_features, MIN_UNTARGETED_F1_DROP
    ),
    "less_data": BugType("Less training data", subsample_training_set, MIN_UNTARGETED_F1_DROP),
    "threshold": BugType("A slipped threshold", shift_threshold),
}


def build_parameter_grids(labels):
    """Return the parameter tuples, mild and severe, of each bug type for the classes `labels`."""
    is_binary = len(labels) == 2
    # Dropping one of two classes would leave a single class, on which no classifier can be trained.
    droppable_labels = [] if is_binary else labels
    thresholds = (0.02, 0.05, 0.1, 0.2, 0.8, 0.9, 0.95, 0.98) if is_binary else ()
    return {
        "swapped": list(combinations(labels, 2)),
        "dropped": list(product(droppable_labels)),
        "starved": list(product(labels, (0.05, 0.1, 0.25))),
        "mislabelled": list(product(labels, (0.3, 0.5, 0.7))),
        "fallback": list(product(labels, (0.05, 0.1, 0.2))),
        "inputs": list(product((0.1, 0.2, 0.3, 0.4, 0.5))),
        "channel": list(product(CHANNELS, (0.25, 0.5, 0.75))),
        "less_data": list(product((0.05, 0.1, 0.2, 0.3, 0.5))),
        "threshold": list(product(thresholds)),
    }


class HarmMetrics(NamedTuple):
    """Hold the metrics that determine whether a bug is harmful."""

    class_f1: np.ndarray
    channel_accuracy: np.ndarray
    accuracy: float


def compute_harm_metrics(dataset, y_pred):
    """Return the `HarmMetrics` of the predictions `y_pred` for the test rows of `dataset`."""
    is_correct = y_pred == dataset.y_test
    channel_accuracy = [is_correct[dataset.channel == channel].mean() for channel in CHANNELS]
    return HarmMetrics(
        class_f1=f1_score(dataset.y_test, y_pred, average=None),
        channel_accuracy=np.array(channel_accuracy),
        accuracy=is_correct.mean(),
    )


def compute_mean_harm_metrics(dataset, runs):
    """Return the mean `HarmMetrics` of `runs`, a list of predictions for `dataset`."""
    run_metrics = [compute_harm_metrics(dataset, y_pred) for y_pred in runs]
    return HarmMetrics(*(np.mean(values, axis=0) for values in zip(*run_metrics, strict=True)))


def is_harmful(bug_type, baseline, candidate):
    """Return whether the drop from `baseline` to `candidate` metrics is harmful for `bug_type`."""
    return (
        np.max(baseline.class_f1 - candidate.class_f1) >= bug_type.min_f1_drop
        or np.max(baseline.channel_accuracy - candidate.channel_accuracy)
        >= MIN_CHANNEL_ACCURACY_DROP
        or baseline.accuracy - candidate.accuracy >= MIN_ACCURACY_DROP
    )


def generate_harmful_runs(bug_name, parameter_grid, model, dataset, baseline_metrics):
    """Yield the predictions of `model` on `dataset` for each harmful injection of `bug_name`.

    Up to `MAX_ATTEMPTS_PER_TYPE` entries of `parameter_grid` are tried in random order. Harm is
    measured against `baseline_metrics`.
    """
    bug_type = BUG_TYPES[bug_name]
    rng = np.random.default_rng(list(bug_name.encode()))
    for index in rng.permutation(len(parameter_grid))[:MAX_ATTEMPTS_PER_TYPE]:
        # The seed differs from every baseline's. Otherwise a serving bug would match one baseline
        # exactly on all the rows that it does not affect.
        seeded_model = clone_with_seed(model, rng.integers(SEED_COUNT, SEED_UPPER_BOUND))
        y_pred = bug_type.inject(seeded_model, dataset, rng, *parameter_grid[index])
        if is_harmful(bug_type, baseline_metrics, compute_harm_metrics(dataset, y_pred)):
            yield y_pred


def train_model_runs(model_name):
    """Train every run of `MODELS[model_name]`, and return a table of their test predictions.

    The columns are id, truth, channel, seed0 to seed9, and one per harmful bug, such as
    bug_swapped0.
    """
    load_dataset, model = MODELS[model_name]
    dataset = load_dataset()
    seed_runs = train_seeds(model, dataset)
    baseline_metrics = compute_mean_harm_metrics(dataset, seed_runs)

    columns = {
        "id": np.arange(len(dataset.y_test)),
        "truth": dataset.y_test,
        "channel": dataset.channel,
    }
    for seed, y_pred in enumerate(seed_runs):
        columns[f"seed{seed}"] = y_pred
    for bug_name, parameter_grid in build_parameter_grids(np.unique(dataset.y_train)).items():
        bug_runs = generate_harmful_runs(bug_name, parameter_grid, model, dataset, baseline_metrics)
        for index, y_pred in enumerate(islice(bug_runs, MAX_BUGS_PER_TYPE)):
            columns[f"bug_{bug_name}{index}"] = y_pred
    return pl.DataFrame(columns)
