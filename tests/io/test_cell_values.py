"""Labels, ids and slice values are normalized, and other predictions may count as abstentions."""

import json
import unicodedata
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gate
from gate.policy.loader import load_policy
from tests.helpers import (
    capture_error_message,
    format_csv,
    make_policy,
    make_prediction_tables,
    select_rows,
)
from tests.io import confusion_data
from tests.io.confusion_data import POLICY, Y_PRED, Y_TRUE
from tests.io.table_data import FRAME, TABLE, summarize_table


@pytest.mark.parametrize(
    "labels",
    [["NA", "None", "null", "nan", "no", "accuracy", "All"], ["01", "1", "1.10", "1.1", "1.0"]],
)
def test_labels_that_resemble_nulls_keywords_or_numbers_stay_distinct(write_file, labels):
    ids = ["007", "7", *"abcde"][: len(labels)]
    path = write_file("t.csv", format_csv({"id": ids, "truth": labels, "prediction": labels}))

    counts_with_policy = summarize_table(path, make_policy(labels)).counts
    counts_without_policy = summarize_table(path, policy=None).counts

    assert counts_with_policy == counts_without_policy == {label: {label: 1} for label in labels}


@pytest.mark.parametrize(
    ("labels", "y_pred"),
    [
        ([0, 1], [0.0, 1.0]),
        ([0, 1], ["0", 1]),
        ([0, 1], ["0.000000000000000000e+00", "1.000000000000000000e+00"]),
        (["false", "true"], [False, True]),
        ([False, True], ["FALSE", "True"]),
        (["é", "x"], [unicodedata.normalize("NFD", "é"), " x "]),
    ],
)
def test_prediction_matches_label_despite_serialization_differences(write_file, labels, y_pred):
    table = {"truth": labels, "prediction": y_pred}
    json_lines = "".join(
        json.dumps({"truth": true_label, "pred": predicted_label}) + "\n"
        for true_label, predicted_label in zip(labels, y_pred, strict=True)
    )

    for data in (table, write_file("t.csv", format_csv(table)), write_file("t.jsonl", json_lines)):
        assert gate.score(data, labels).to_dict()["overall"]["accuracy"] == 1


def test_ids_match_across_unicode_normalization_forms():
    nfc_ids = [unicodedata.normalize("NFC", character) for character in "éèê"]
    nfd_ids = [unicodedata.normalize("NFD", character) for character in "éèê"]
    assert summarize_table(TABLE | {"id": nfc_ids}) == summarize_table(TABLE | {"id": nfd_ids})


def test_float_ids_match_in_any_row_order_and_type():
    table = TABLE | {"id": ["1.0", "2", "7.5"]}
    reversed_table = select_rows(table, [2, 1, 0])
    numeric_table = TABLE | {"id": [1, 2.0, 7.5]}

    expected = summarize_table(table)
    assert summarize_table(reversed_table) == expected
    assert summarize_table(numeric_table) == expected


def test_typed_ids_and_slice_values_match_their_csv_text(write_file):
    days = pd.to_datetime(["2027-01-01", "2027-01-01", "2027-02-01"])
    frame = FRAME.assign(
        id=[uuid.UUID(int=number) for number in (9, 10, 32)],
        day=days,
        score=[0.0, 0.0, 1.0],
        month=days.to_period("M"),
        band=pd.cut([1, 2, 9], [0, 5, 10]),
    )
    frame.to_csv("t.csv")
    frame.drop(columns="band").to_parquet("t.parquet")
    policy = POLICY | {"slices": {"columns": ["day", "score", "band"]}}

    for baseline in (frame, "t.parquet"):
        assert len(gate.check(policy, baseline, "t.csv").to_dict()["slices"]) == 6


def test_slice_values_that_differ_only_in_case_require_letter_case_setting():
    tables = make_prediction_tables(
        ("a", "a", "b", 3, "de"),
        ("a", "a", "b", 3, "DE"),
        ("a", "a", "a", 50, "en"),
        ("b", "b", "b", 50, "en"),
        lang=4,
    )

    def make_slice_policy(**slice_keys):
        return make_policy(slices={"columns": ["lang"]} | slice_keys)

    assert "`letter_case: keep`" in capture_error_message(make_slice_policy(), *tables)
    assert not gate.check(make_slice_policy(letter_case="ignore"), *tables).passed
    assert len(gate.check(make_slice_policy(letter_case="keep"), *tables).to_dict()["slices"]) == 3


def test_missing_predictions_are_abstentions_if_declared():
    policy = POLICY | {"abstain": [""]}
    for missing_value in (None, np.nan, pd.NA, " "):
        frame = pd.DataFrame(TABLE | {"prediction": ["cat", missing_value, "dog"]})
        assert summarize_table(frame, policy).counts["cat"] == {"": 1, "cat": 1}


@pytest.mark.parametrize(
    "unknown_predictions", [["nlu_fallback"] * 60, [f"I think {index}" for index in range(60)]]
)
def test_unknown_predictions_are_abstentions_if_declared(run_gate, write_file, unknown_predictions):
    table = {"truth": Y_TRUE + ["cat"] * 60, "prediction": Y_PRED + unknown_predictions}
    path = write_file("t.csv", format_csv(table))

    message = capture_error_message(path, policy=POLICY, function=gate.score)
    assert "`abstain`" in message
    assert "`unknown_predictions: abstain`" in message

    snapshot = gate.score(path, policy=POLICY | {"unknown_predictions": "abstain"}).to_dict()
    assert snapshot["overall"]["coverage"] == 0.2
    assert snapshot["classes"]["cat"]["fn"] == 62
    assert next(iter(snapshot["inputs"]["data"]["other_answers"])) == unknown_predictions[0]

    assert run_gate("init t.csv").exit_code == 0
    assert list(load_policy("gate.yaml").vocabulary.labels) == ["cat", "dog"]
    assert "  coverage: {min:" in Path("gate.yaml").read_text()
    assert gate.check("gate.yaml", snapshot, path).passed


def test_check_rejects_column_of_only_unknown_predictions_despite_abstain_setting():
    """A column that contains no label is probably not the prediction column."""
    policy = POLICY | {"unknown_predictions": "abstain"}
    baseline = confusion_data.TABLE | {"prediction": ["x"] * 15}
    assert "unknown label" in capture_error_message(policy, baseline, confusion_data.TABLE)
