"""Train a digit classifier with high seed variance once per seed, and save each run's predictions.

Usage: python train.py NAME SEED... [--few-eights] [--folds]
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier

MAX_PIXEL_VALUE = 16
FOLD_COUNT = 3

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name")
parser.add_argument("seeds", type=int, nargs="+")
parser.add_argument("--few-eights", action="store_true", help="train on a tenth of the eights")
parser.add_argument(
    "--folds", action="store_true", help="cross-validate, with a file for each fold"
)
arguments = parser.parse_args()

images, digits = load_digits(return_X_y=True)
features = images / MAX_PIXEL_VALUE
row_ids = np.arange(len(digits))
is_trainable = np.full(len(digits), True)
if arguments.few_eights:
    # Keep the eights in 2 of every 20 rows: one even and one odd, as the split is by parity.
    is_trainable = (digits != 8) | (row_ids % 20 < 2)


def train_and_save(seed, is_test, output_path):
    """Train with `seed` outside the row mask `is_test`, and save predictions for the rows in it.

    The predictions are written to `output_path` as CSV.
    """
    is_train = is_trainable & ~is_test
    model = SGDClassifier(loss="log_loss", alpha=0.001, max_iter=5, tol=None, random_state=seed)
    model.fit(features[is_train], digits[is_train])
    columns = {
        "id": row_ids[is_test],
        "truth": digits[is_test],
        "prediction": model.predict(features[is_test]),
    }
    output_path.parent.mkdir(exist_ok=True)
    pl.DataFrame(columns).write_csv(output_path)


for seed in arguments.seeds:
    run_name = f"{arguments.name}{seed}"
    if arguments.folds:
        for fold in range(FOLD_COUNT):
            train_and_save(seed, row_ids % FOLD_COUNT == fold, Path(run_name, f"fold{fold}.csv"))
    else:
        train_and_save(seed, row_ids % 2 == 1, Path(f"{run_name}.csv"))
