"""The format of a file is detected from its content.

If the content is ambiguous, the error suggests a fix, and that fix must give the correct counts.
"""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest

import gate
from tests.helpers import capture_error_message, drop_columns, format_csv, make_policy
from tests.io.confusion_data import (
    CELLS,
    COUNTS,
    MATRIX,
    POLICY,
    TABLE,
    Y_PRED,
    Y_TRUE,
    compute_counts,
    expand_lines,
    format_grouped_csv,
    serialize_arrays,
)

TABLE_WITHOUT_IDS = drop_columns(TABLE, "id")
SUPPORTED_FILES = {
    **{column: format_grouped_csv(column) for column in ("nPredictions", "row_count", "count(id)")},
    "count and proportion": format_grouped_csv("count", include_proportion=True),
    "W&B table": {"columns": ["Actual", "Predicted", "nPredictions"], "data": CELLS},
    "feature named like a count": format_csv(TABLE_WITHOUT_IDS | {"word_count": [9, 1, 7] * 5}),
    "features": format_csv(TABLE_WITHOUT_IDS | {"age": range(20, 35), "zip": range(50, 80, 2)}),
    "non-unique id column": format_csv(TABLE_WITHOUT_IDS | {"user_id": ["u", "v", "w"] * 5}),
    "compound column names": format_csv(
        {"true_pet": Y_TRUE, "predicted_pet": Y_PRED, "pred_prob": [0.5] * 15}
    ),
    "printed array": str(np.array(MATRIX)),
    "printed tensor": "tensor([[8, 2],\n        [1, 4]], device='cuda:0')",
    "log": "Confusion matrix:\n[[8. 2.]\n [1. 4.]]\n\naccuracy 0.8\n",
    "log with labels": "classes: ['dog' 'cat']\n[[4 1]\n [2 8]]\n",
    "single matrix under any key": {"labels": ["cat", "dog"], "data": MATRIX},
    "nested matrix": {"combined": {"loss": 0.4}, "pet": {"confusion_matrix": MATRIX}},
    "counts and rates": {"names": ["dog", "cat"], "cm": [[4, 1], [2, 8]], "r": [[0.8, 0.2]] * 2},
    "no grand total": expand_lines(",cat,dog,sum / cat,8,2,10 / dog,1,4,5 / sum,9,6"),
    "H2O": expand_lines(
        '"","cat","dog","Error","Rate" / "cat",8,2,0.2,"2/10" / "dog",1,4,0.2,"1/5"'
        ' / "Totals",9,6,0.2,"3/15"'
    ),
    "total and area": expand_lines(",cat,dog,Total,Area / cat,8,2,10,700 / dog,1,4,5,90"),
    "rates on both axes": expand_lines(
        ",cat,dog,recall / cat,8,2,80% / dog,1,4,80% / precision,0.9,0.7"
    ),
    "Classified": expand_lines("Classified,cat,dog / cat,8,1 / dog,2,4"),
    "Map \\ Reference": expand_lines("Karte \\ Reference,cat,dog / cat,8,1 / dog,2,4"),
    "response": expand_lines("response,cat,dog / cat,8,1 / dog,2,4"),
    "pandas tight dict": pd.crosstab(
        pd.Series(Y_PRED, name="x"), pd.Series(Y_TRUE, name="truth")
    ).to_dict("tight"),
    "npy": serialize_arrays(np.save, np.array(MATRIX)),
    "npz": serialize_arrays(np.savez_compressed, y_true=Y_TRUE, y_pred=Y_PRED),
    "NUL in text column": format_csv(TABLE | {"text": ["a\0b"] * 15}),
}


@pytest.mark.parametrize("case_name", SUPPORTED_FILES)
def test_score_detects_format_without_options(write_file, case_name):
    assert compute_counts(write_file("results", SUPPORTED_FILES[case_name])) == COUNTS


def test_snapshot_lists_unused_matrix_columns(write_file):
    snapshot = gate.score(write_file("m.csv", SUPPORTED_FILES["H2O"])).to_dict()
    assert snapshot["inputs"]["data"]["unused_columns"] == ["Error", "Rate"]


BINARY_COUNTS = {
    "true_positives": 4,
    "true_negatives": 8,
    "false_positives": 2,
    "false_negatives": 1,
}


@pytest.mark.parametrize(
    "content",
    [
        BINARY_COUNTS | {"accuracy": 0.8},
        {"metrics": {"tp": 4, "fp": 2, "tn": 8, "fn": 1}},
        expand_lines("metric,value / accuracy,0.8 / TP,4 / FP,2 / TN,8 / FN,1"),
        expand_lines("model,TP,FP,TN,FN,f1 / mine,4,2,8,1,0.7"),
    ],
    ids=str,
)
def test_score_reads_tp_fp_tn_fn_as_binary_matrix(write_file, content):
    path = write_file("results", content)

    for policy, negative, positive in (
        (None, "negative", "positive"),
        (make_policy([1, 0]), "0", "1"),
    ):
        expected = {negative: {negative: 8, positive: 2}, positive: {negative: 1, positive: 4}}
        assert compute_counts(path, policy) == expected
    assert "two classes" in capture_error_message(path, list("abc"), function=gate.score)


TWO_MATRICES = {
    "train": {"confusion_matrix": [[9, 0], [0, 9]]},
    "test": {"confusion_matrix": MATRIX},
}
NESTED_RECORDS = [
    {"intent": true_label, "intent_prediction": {"name": predicted_label, "confidence": 0.5}}
    for true_label, predicted_label in zip(Y_TRUE, Y_PRED, strict=True)
]
# Each case is (content, expected hint, options that apply it, policy keys that apply it).
AMBIGUOUS_FILES = {
    **{
        name: (format_grouped_csv(name), f"--count-column '{name}'", {"count_column": name}, {})
        for name in ("value", "cases")
    },
    "several matrices": (
        TWO_MATRICES,
        "'test.confusion_matrix'",
        {"matrix": "test.confusion_matrix"},
        {},
    ),
    "input.matrix": (
        TWO_MATRICES,
        "input.matrix",
        {},
        {"input": {"matrix": "test.confusion_matrix"}},
    ),
    "positive": (BINARY_COUNTS, "`positive`", {}, {"positive": "dog"}),
    "--positive": (
        expand_lines("tp,4 / fn,1 / fp,2 / tn,8"),
        "--positive",
        {"positive": "dog"},
        {},
    ),
    "nested": (NESTED_RECORDS, "COLUMN.name", {"prediction_column": "intent_prediction.name"}, {}),
    "nested Parquet": (
        pd.DataFrame(NESTED_RECORDS).to_parquet(),
        "COLUMN.name",
        {},
        {"input": {"prediction": "intent_prediction.name"}},
    ),
    "one list per model": (
        {"y_true": Y_TRUE, "predictions": {"old": Y_TRUE, "new": Y_PRED}},
        "--prediction-column",
        {"prediction_column": "predictions.new"},
        {},
    ),
    "padding": (
        format_csv({"truth": Y_TRUE + [-100] * 40, "prediction": Y_PRED + ["pad"] * 40}),
        "`ignore`",
        {},
        {"ignore": [-100]},
    ),
    "padding in a matrix": (
        expand_lines(",-100,cat,dog / -100,0,30,10 / cat,0,8,2 / dog,0,1,4"),
        "`ignore`",
        {},
        {"ignore": [-100]},
    ),
}


@pytest.mark.parametrize("case_name", AMBIGUOUS_FILES)
def test_ambiguous_file_error_suggests_fix_that_gives_correct_counts(write_file, case_name):
    content, expected_hint, options, policy_keys = AMBIGUOUS_FILES[case_name]
    path = write_file("results", content)

    assert expected_hint in capture_error_message(path, policy=POLICY, function=gate.score)
    assert compute_counts(path, POLICY | policy_keys, **options) == COUNTS


def make_zip_archive(contents_by_name):
    """Return the bytes of a compressed zip archive with one member per item of the mapping."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents_by_name.items():
            archive.writestr(name, content)
    return buffer.getvalue()


UNKNOWN_FORMAT_ERROR = "not a form that the gate reads"
OVERSIZED_BYTE_COUNT = 65 << 20
WEKA_MATRIX = " a b   <-- classified as\n 8 2 | a = cat\n 1 4 | b = dog\n"
# Each case is (content, expected error).
UNSUPPORTED_FILES = {
    "four models": (
        expand_lines(
            "True Negative,False Positive,False Negative,True Positive" + " / 8,2,1,4" * 4
        ),
        "of 4 models",
    ),
    "Weka summary": (
        "=== Summary ===\n\nCorrectly Classified Instances  12  80 %\n\n" + WEKA_MATRIX,
        UNKNOWN_FORMAT_ERROR,
    ),
    "Weka matrix": ("=== Confusion Matrix ===\n\n" + WEKA_MATRIX, UNKNOWN_FORMAT_ERROR),
    "ASCII table": (
        expand_lines("+---+---+ / | | cat | dog | / +---+---+ / | cat | 8 | 2 |"),
        UNKNOWN_FORMAT_ERROR,
    ),
    "fastText": (
        expand_lines("__label__cat 0.9 / __label__dog 0.8 / __label__cat 0.7"),
        UNKNOWN_FORMAT_ERROR,
    ),
    "no header": (
        expand_lines("no,no,40 / no,yes,3 / yes,no,2 / yes,yes,9"),
        "first line is 'no,no,40'",
    ),
    "prose": (expand_lines("The model did well. / It found most cats."), UNKNOWN_FORMAT_ERROR),
    "JSON with comment": (
        '// note\n{"labels": ["dog", "cat"], "matrix": [[4, 1], [2, 8]]}',
        UNKNOWN_FORMAT_ERROR,
    ),
    "zip archive": (make_zip_archive({"weights": "0"}), UNKNOWN_FORMAT_ERROR),
    "deeply nested lists": ("[" * 900 + "]" * 900, "nests too deeply"),
    "deeply nested objects": ('{"a":' * 900 + "1" + "}" * 900, "nests too deeply"),
    "string snapshot version": (gate.score(MATRIX).to_dict() | {"version": "1"}, 'number, not "1"'),
    "pickled array": (serialize_arrays(np.save, np.array([{}, {}])), "pickle"),
    "truncated printed array": ("[[8 2 ... 0]\n ...\n [1 4 ... 0]]", "cut short"),
    "gzip bomb": (gzip.compress(b"\n" * OVERSIZED_BYTE_COUNT), "expands past the limit"),
    "zip bomb": (
        make_zip_archive({"y.npy": b"\0" * OVERSIZED_BYTE_COUNT}),
        "expands past the limit",
    ),
    "unknown class before margin": (
        expand_lines(",cat,dog,unsure,sum / cat,8,1,1,10 / dog,1,4,0,5"),
        "unsure",
    ),
}


@pytest.mark.parametrize("case_name", UNSUPPORTED_FILES)
def test_unsupported_file_error_names_cause(write_file, case_name):
    content, expected_error = UNSUPPORTED_FILES[case_name]
    path = write_file("results", content)

    assert expected_error in capture_error_message(path, policy=POLICY, function=gate.score)
    if expected_error == UNKNOWN_FORMAT_ERROR:
        assert expected_error in capture_error_message(path, function=gate.score)


def test_score_rejects_snapshot_whose_slice_counts_contradict_totals():
    policy = POLICY | {"slices": {"columns": ["s"]}}
    snapshot = gate.score(TABLE | {"s": ["x"] * 15}, policy=policy).to_dict()
    snapshot["slices"]["s"]["x"]["dog"] = {"cat": 4, "dog": 1}

    message = capture_error_message(snapshot, policy=policy, function=gate.score)

    assert "'slices' is damaged" in message
