"""Confusion matrices are read from text, JSON, library files and Python objects."""

import gzip
import json

import numpy as np
import pandas as pd
import polars as pl
import pycm
import pytest

import gate
from tests.helpers import make_policy
from tests.io.confusion_data import (
    ACTUAL_SERIES,
    COUNTS,
    LABELS,
    MATRIX,
    MATRIX_FRAME,
    POLICY,
    PREDICTED_SERIES,
    Y_PRED,
    Y_TRUE,
    compute_counts,
    expand_lines,
)

TEXT_MATRICES = [
    ",cat,dog / cat,8,2 / dog,1,4",
    ",cat,dog / cat,8.0,2.0 / dog,1.0,4.0",
    ",dog,cat / cat,2,8 / dog,4,1",
    "actual,cat,dog,All / cat,8,2,10 / dog,1,4,5 / All,9,6,15",
    "actual,cat,dog,Summe / cat,8,2,10 / dog,1,4,5 / Summe,9,6,15",
    "actual,cat,dog,Total / cat,8,2,10 / dog,1,4,5",
    "   actual /     cat dog /  cat 8 1 /  dog 2 4",
    "predicted,cat,dog / cat,8,1 / dog,2,4",
    "Predicted \\ Actual,cat,dog / cat,8,1 / dog,2,4",
    "true\\pred;cat;dog / cat;8,0;2,0 / dog;1,0;4,0",
    "predicted,cat,dog / actual,, / cat,8,2 / dog,1,4",
    ",true_cat,true_dog / pred_cat,8,1 / pred_dog,2,4",
    "cat,dog / 8,2 / 1,4",
    "dog,cat, / 2,8,cat / 4,1,dog",
    "cat,dog,actual / 8,2,cat / 1,4,dog",
    f"{8:.18e} {2:.18e} / {1:.18e} {4:.18e}",
    "8,2 / 1,4",
    "# cat,dog / 8,2 / 1,4",
    "# cat dog /  8  2 /  1  4",
    '"cat" "dog" / "cat" 8 2 / "dog" 1 4',
    '"","cat","dog" / "cat",8,2 / "dog",1,4',
    "Confusion matrix,, / ,, / ,cat,dog / cat,8,2 / ,, / dog,1,4",
    "\tcat\tdog\t / cat\t8\t2\t / dog\t1\t4\t",
    "truth,prediction,count / cat,cat,8 / cat,dog,2 / dog,cat,1 / dog,dog,4",
    '"","Prediction","Reference","Freq" / "1","cat","cat",8 / "2","dog","cat",2'
    ' / "3","cat","dog",1 / "4","dog","dog",4',
]
VERTEX_AI_LABELS = [{"id": "7", "displayName": "cat"}, {"id": "3", "displayName": "dog"}]
JSON_MATRICES = [
    MATRIX,
    COUNTS,
    {"labels": LABELS[::-1], "matrix": [[4, 1], [2, 8]]},
    {"labels": LABELS, "matrix": [[8, 1], [2, 4]], "rows": "predicted"},
    {"labels": LABELS, "matrix": [[8, 1], [2, 4]], "truth_axis": "columns"},
    {"predicted": MATRIX_FRAME.to_dict()},
    json.loads(MATRIX_FRAME.to_json(orient="split")),
    pd.crosstab(PREDICTED_SERIES, ACTUAL_SERIES).reset_index().to_dict("records"),
    {"multiclass_classification_metrics": {"confusion_matrix": COUNTS, "accuracy": {"value": 0.8}}},
    {"binary_classification_metrics": {"confusion_matrix": COUNTS}},
    {"confusionMatrix": {"annotationSpecs": VERTEX_AI_LABELS, "rows": MATRIX}},
    {
        "confusionMatrix": {
            "annotationSpecs": VERTEX_AI_LABELS,
            "rows": [{"row": row} for row in MATRIX],
        }
    },
    {"schema_type": "confusion_matrix", "data": {"class_labels": LABELS, "matrix": MATRIX}},
    {"Matrix": [[label, [list(cell) for cell in row.items()]] for label, row in COUNTS.items()]},
]
IN_MEMORY_MATRICES = {
    "array": np.array(MATRIX),
    "floats": np.array(MATRIX, dtype=float),
    "labelled array": {"labels": np.array(LABELS), "matrix": np.array(MATRIX)},
    "frame": MATRIX_FRAME,
    "crosstab": pd.crosstab(ACTUAL_SERIES, PREDICTED_SERIES, margins=True),
    "crosstab by prediction": pd.crosstab(PREDICTED_SERIES, ACTUAL_SERIES),
    "columns named only": MATRIX_FRAME.T.rename_axis(columns="actual"),
    "polars": pl.DataFrame({"truth": LABELS, "cat": [8, 1], "dog": [2, 4]}),
}


@pytest.mark.parametrize("text", TEXT_MATRICES)
def test_score_reads_text_matrix(write_file, text):
    assert compute_counts(write_file("m.csv", expand_lines(text))) == COUNTS


@pytest.mark.parametrize("text", [text for text in TEXT_MATRICES if "cat" in text])
def test_score_reads_labelled_text_matrix_without_policy(write_file, text):
    assert compute_counts(write_file("m.csv", expand_lines(text)), policy=None) == COUNTS


@pytest.mark.parametrize("document", JSON_MATRICES, ids=str)
def test_score_reads_json_matrix_from_file_object_and_gzip(write_file, document):
    json_path = write_file("m.json", document)
    gzip_path = write_file("no-suffix", gzip.compress(json.dumps(document, indent=1).encode()))

    assert compute_counts(json_path) == compute_counts(document) == COUNTS
    assert compute_counts(gzip_path) == COUNTS


@pytest.mark.parametrize("case_name", IN_MEMORY_MATRICES)
def test_score_reads_in_memory_matrix(case_name):
    assert compute_counts(IN_MEMORY_MATRICES[case_name]) == COUNTS


def test_score_reads_matrices_saved_by_pycm_numpy_and_pandas(write_file):
    pycm.ConfusionMatrix(Y_TRUE, Y_PRED).save_obj("vectors")
    pycm.ConfusionMatrix(matrix=MATRIX_FRAME.to_dict(), transpose=True).save_obj("transposed")
    np.savetxt("m.txt", MATRIX)
    pd.crosstab(ACTUAL_SERIES, PREDICTED_SERIES, margins=True).to_excel("m.xlsx")
    pd.crosstab(ACTUAL_SERIES, PREDICTED_SERIES).reset_index().to_parquet("m.parquet")

    for path in ("vectors.obj", "transposed.obj", "m.txt", "m.xlsx", "m.parquet"):
        assert compute_counts(path) == COUNTS


def test_score_reads_json_lines_matrix_with_blank_lines(write_file):
    text = MATRIX_FRAME.rename_axis("actual").reset_index().to_json(orient="records", lines=True)
    assert compute_counts(write_file("m.jsonl", text.replace("\n", "\n\n"))) == COUNTS


def test_score_reads_counts_with_thousands_separators(write_file):
    path = write_file("m.csv", expand_lines(',cat,dog / cat,"8,000",2 / dog,1,"1,234,567"'))
    expected = {"cat": {"cat": 8000, "dog": 2}, "dog": {"cat": 1, "dog": 1234567}}
    assert compute_counts(path) == expected


def test_check_reports_class_without_prediction_column_as_lost(write_file):
    candidate = write_file("c.csv", expand_lines("actual,cat / cat,10 / dog,5"))
    assert gate.check(POLICY, MATRIX, candidate).lost == ["dog"]


@pytest.mark.parametrize(
    "text", [",1,10,2 / 1,5,0,1 / 10,0,7,0 / 2,2,0,3", "1,10,2 / 5,0,1 / 0,7,0 / 2,0,3"]
)
def test_check_matches_matrix_labels_by_name(write_file, text):
    baseline = [[5, 1, 0], [2, 3, 0], [0, 0, 7]]
    candidate = write_file("c.csv", expand_lines(text))

    report = gate.check(make_policy([1, 2, 10]), baseline, candidate).to_dict()

    assert report["baseline"] == report["candidate"]


def test_score_distinguishes_class_named_all_from_margin(write_file):
    path = write_file("m.csv", expand_lines(",x,All / x,3,3 / All,3,3"))
    assert gate.score(path, ["x", "All"]).to_dict()["examples"] == 12


def test_aliases_merge_matrix_rows_and_columns():
    policy = make_policy(["pet"], aliases={"cat": "pet", "dog": "pet"})
    assert compute_counts(MATRIX_FRAME, policy) == {"pet": {"pet": 15}}


@pytest.mark.parametrize("policy", [make_policy([0, 1]), None])
@pytest.mark.parametrize("index_name", ["", "row_0", "actual"])
def test_score_reads_crosstab_with_integer_labels(write_file, policy, index_name):
    square_text = expand_lines(index_name + ",0,1 / 0,8,2 / 1,1,4")
    square_counts = compute_counts(write_file("m.csv", square_text), policy)
    assert square_counts == {"0": {"0": 8, "1": 2}, "1": {"0": 1, "1": 4}}

    single_column_text = expand_lines(index_name + ",0 / 0,10 / 1,5")
    single_column_counts = compute_counts(write_file("m.csv", single_column_text), policy)
    assert single_column_counts == {"0": {"0": 10}, "1": {"0": 5}}


@pytest.mark.parametrize(("first", "second"), [("False", "True"), ("other", "target")])
def test_score_reads_labels_that_are_also_standard_column_names(write_file, first, second):
    text = expand_lines(f"actual,{first},{second} / {first},8,2 / {second},1,4")
    assert gate.score(write_file("m.csv", text)).to_dict()["examples"] == 15

    truth_path = write_file("gold.txt", expand_lines("true / false / true"))
    assert gate.score([True, False, False], truth=truth_path).to_dict()["examples"] == 3
