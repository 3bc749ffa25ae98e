"""Malformed confusion matrices, and those with ambiguous axes or label order, are rejected."""

import json

import numpy as np
import pandas as pd
import pycm
import pytest
from sklearn.metrics import classification_report

import gate
from gate.policy.loader import load_policy
from tests.helpers import capture_error_message, make_policy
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


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("[[0.8,0.2],[0.2,0.8]]", "normalised"),
        ("[[8,-2],[1,4]]", "negative"),
        ("[[8,NaN],[1,4]]", "NaN"),
        ("[[8,true],[1,4]]", "not a number"),
        ("[[8,1e99],[1,4]]", "above the limit"),
        ("[[8,2],[1]]", "ragged"),
        ("[[8,2],1]", "ragged"),
        ("[[4]]", "1 by 1"),
        ("[[0,0],[0,0]]", "all zeros"),
        ('{"cat": {}}', "all zeros"),
        ("[[8,2],[1,4", "truncated"),
        pytest.param("[" * 100_000, "nests too deeply", id="deep"),
        ('{"labels":["cat","cat"],"matrix":[[8,2],[1,4]]}', "repeated"),
        ('{"cat":{"cat":8},"cat":{"dog":2}}', "repeated"),
        ('{"labels":["cat"],"matrix":[[8,2],[1,4]]}', "2 by 2"),
        ('{"accuracy":0.8}', "neither a matrix nor predictions"),
        (
            json.dumps(classification_report(ACTUAL_SERIES, PREDICTED_SERIES, output_dict=True)),
            "confusion_matrix(y_true",
        ),
        (",cat,dog / cat,8,2 / cat,1,4", "repeated"),
        (",cat,dog / cat,8, / dog,1,4", "row 'cat', column 'dog'"),
        (",cat,dog / cat,8.000,2 / dog,1,4", "thousands"),
        (",cat,Dog / cat,5,5 / dog,2,2", "did you mean 'dog'?"),
        (",cat,dog,All / cat,8,2,11 / dog,1,4,5", "unknown label 'All'"),
        (",0,1 / 0,8,2 / 1,1,4", "aliases"),
        ("cat,dog / 8,2", "truncated"),
        (",cat,dog,unsure / cat,5,0,5 / dog,0,3,3", "unknown label 'unsure'"),
        pytest.param("," * 100_003 + "x / 1,2", "limit of 100,002", id="wide"),
        (",CAT,DOG / cat,8,2 / dog,1,4", "did you mean 'cat'?"),
    ],
)
def test_invalid_matrix_error_names_cause_and_file(write_file, text, expected_error):
    message = capture_error_message(POLICY, MATRIX, write_file("the-file", expand_lines(text)))
    assert expected_error in message
    assert "the-file" in message


@pytest.mark.parametrize("policy", [make_policy([0, 1, 2]), None])
@pytest.mark.parametrize("first_cell", ["NaN", "", "#N/A"])
def test_invalid_first_count_is_not_read_as_index_name(write_file, policy, first_cell):
    path = write_file("m.csv", expand_lines(f"{first_cell},2,0 / 1,4,3 / 0,1,7"))
    assert "row 1, column 1" in capture_error_message(path, policy=policy, function=gate.score)


def test_first_row_of_non_square_matrix_is_not_read_as_header(write_file):
    path = write_file("m.csv", expand_lines("0,2 / 1,4 / 0,1"))
    assert "3 by 2" in capture_error_message(path, [0, 1, 2], function=gate.score)


def test_score_rejects_margin_declared_as_class():
    crosstab = pd.crosstab(ACTUAL_SERIES, PREDICTED_SERIES, margins=True)
    message = capture_error_message(crosstab, [*LABELS, "All"], function=gate.score)
    assert "holds the sums" in message


def test_score_rejects_pycm_matrix_with_sample_weights(write_file):
    pycm.ConfusionMatrix(Y_TRUE, Y_PRED, sample_weight=[50] * 15).save_obj("weighted")
    assert "sample weights" in capture_error_message("weighted.obj", function=gate.score)


def test_score_rejects_default_index_with_reordered_columns():
    reordered_frame = pd.DataFrame(MATRIX, columns=[1, 0])
    assert "positions" in capture_error_message(reordered_frame, [0, 1], function=gate.score)
    assert gate.score(pd.DataFrame(MATRIX), [0, 1]).to_dict()["overall"]["accuracy"] == 0.8


def test_unlabelled_matrix_requires_matrix_order_if_policy_labels_are_unsorted():
    policy = make_policy(["dog", "cat"])
    sorted_order_policy = policy | {"input": {"matrix_order": "sorted"}}
    label_order_policy = policy | {"input": {"matrix_order": "labels"}}

    assert "matrix_order" in capture_error_message(policy, MATRIX, MATRIX)
    assert compute_counts(MATRIX, sorted_order_policy) == COUNTS
    assert compute_counts([[4, 1], [2, 8]], label_order_policy) == COUNTS


def test_transposed_matrix_requires_truth_axis():
    candidate_matrix = np.array([[9, 1], [3, 2]])
    transposed_counts = MATRIX_FRAME.to_dict()  # pandas uses the columns as the outer keys.
    for baseline, candidate in (
        (MATRIX, candidate_matrix.T),
        (np.array(MATRIX).T, candidate_matrix),
        (transposed_counts, candidate_matrix.T),
    ):
        assert "truth_axis" in capture_error_message(POLICY, baseline, candidate)

    policy = POLICY | {"input": {"truth_axis": "columns"}}
    snapshot = gate.score(MATRIX_FRAME)  # `truth_axis` must not transpose a snapshot.
    assert compute_counts(transposed_counts, policy) == compute_counts(snapshot, policy) == COUNTS


@pytest.mark.parametrize(
    "content",
    [
        expand_lines(",forest,water / forest,30,8 / water,0,2"),
        pd.DataFrame(
            [[30, 0], [8, 2]], index=["forest", "water"], columns=["forest", "water"]
        ).to_json(),
    ],
)
def test_unnamed_axes_require_truth_axis_if_verdict_depends_on_it(run_gate, write_file, content):
    """The recall of water is 1.0 if the rows are the true labels, and 0.2 if the columns are."""
    policy = make_policy(["forest", "water"], each_class={"recall": {"min": 0.7}})
    path = write_file("m", content)

    assert "truth_axis" in capture_error_message(policy, None, path, no_baseline=True)
    assert "truth_axis" in capture_error_message(policy, path, path)

    row_axis_policy = policy | {"input": {"truth_axis": "rows"}}
    assert gate.check(row_axis_policy, None, path, no_baseline=True).passed
    assert not gate.check(policy, None, path, truth_axis="columns", no_baseline=True).passed

    # Only one orientation matches the supports of this baseline.
    assert gate.check(policy, [[29, 9], [0, 2]], path).passed

    # Both orientations satisfy this minimum.
    lenient_policy = policy | {"each_class": {"recall": {"min": 0.1}}}
    assert gate.check(lenient_policy, None, path, no_baseline=True).passed

    assert "--truth-axis columns" in run_gate("init m").stderr
    assert load_policy("gate.yaml").input_config.truth_axis == "rows"
