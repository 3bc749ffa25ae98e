"""Promote a model in an MLflow registry only if the gate passes. Requires `pip install mlflow`.

Usage: python promote.py STORE_DIRECTORY

Three models are registered in turn, in a SQLite store in the new directory STORE_DIRECTORY.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")

import mlflow.sklearn
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

MODEL_NAME = "digits"
POLICY_PATH = Path(__file__).resolve().with_name("gate.yaml")
MAX_PIXEL_VALUE = 16
# The training set has this digit only in the rows whose id is below the limit.
RARE_DIGIT = 8
RARE_DIGIT_ID_LIMIT = 400


def promote(version: str, test_set: pd.DataFrame, output_directory: Path) -> bool:
    """Check a model version against the champion, and make it the champion if it passes.

    Args:
        version: The registered version of the candidate.
        test_set: The features, and the true labels in the column `truth`.
        output_directory: An existing directory for the models, predictions, report and sign-off
            record. Its contents are logged to the candidate's run.

    Returns:
        Whether `version` was promoted.
    """
    client = mlflow.MlflowClient()
    champion_version = client.get_registered_model(MODEL_NAME).aliases.get("champion")

    # The predictions come from the same model files that the sign-off record attests to.
    shutil.copy(POLICY_PATH, output_directory)
    write_predictions(version, test_set, output_directory, "candidate")
    if champion_version:
        write_predictions(champion_version, test_set, output_directory, "baseline")
    command = [sys.executable, "-m", "gate", "check", "-c", "candidate.csv", "-o", "report.html"]
    command += ["-b", "baseline.csv"] if champion_version else ["--no-baseline"]
    command += ["--record", "record.json", "--approver", "ml-team", "--artifact", "candidate"]
    process = subprocess.run(command, cwd=output_directory, stdout=subprocess.PIPE, text=True)
    verdict = process.stdout.partition("\n")[0] or "could not judge"
    print(f"version {version}: {verdict}")

    # Log the report and the record for every verdict. Only exit code 0 is a pass.
    run_id = client.get_model_version(MODEL_NAME, version).run_id
    client.log_artifacts(run_id, output_directory, "sign-off")
    client.set_model_version_tag(MODEL_NAME, version, "gate", verdict)
    has_passed = process.returncode == 0
    if has_passed:
        client.set_registered_model_alias(MODEL_NAME, "champion", version)
    return has_passed


def write_predictions(
    version: str, test_set: pd.DataFrame, output_directory: Path, role: str
) -> None:
    """Download the model `version`, and write its predictions for `test_set`.

    In `output_directory`, the model is saved as `<role>/` and the predictions as `<role>.csv`,
    where `role` is "baseline" or "candidate".
    """
    model_uri = f"models:/{MODEL_NAME}/{version}"
    model_path = mlflow.artifacts.download_artifacts(model_uri, dst_path=output_directory / role)
    model = mlflow.sklearn.load_model(model_path)
    predictions = model.predict(test_set.drop(columns="truth"))
    table = test_set[["truth"]].assign(prediction=predictions)
    table.to_csv(output_directory / f"{role}.csv", index_label="id")


def main(store_directory: Path) -> None:
    """Create a registry in `store_directory`, then register and try to promote three models."""
    store_directory.mkdir()
    os.chdir(store_directory)
    mlflow.set_tracking_uri("sqlite:///mlflow.db")

    images, digits = load_digits(return_X_y=True, as_frame=True)
    dataset = (images / MAX_PIXEL_VALUE).assign(truth=digits)
    row_ids = np.arange(len(digits))
    is_test = row_ids % 2 == 1
    is_trainable = (digits != RARE_DIGIT) | (row_ids < RARE_DIGIT_ID_LIMIT)
    test_set = dataset[is_test]
    train_set = dataset[~is_test & is_trainable]

    for model in (
        GaussianNB(var_smoothing=1e-4),
        LogisticRegression(C=0.05),
        LogisticRegression(C=0.05, class_weight="balanced"),
    ):
        model.fit(train_set.drop(columns="truth"), train_set["truth"])
        with mlflow.start_run():
            model_info = mlflow.sklearn.log_model(
                model,
                name="model",
                registered_model_name=MODEL_NAME,
                pip_requirements=["scikit-learn"],
            )
        version = str(model_info.registered_model_version)
        output_directory = Path(f"sign-off-{version}")
        output_directory.mkdir()
        promote(version, test_set, output_directory)
        champion = mlflow.MlflowClient().get_model_version_by_alias(MODEL_NAME, "champion")
        print(f"the champion is version {champion.version}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
