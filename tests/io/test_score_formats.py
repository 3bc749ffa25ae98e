"""Scores give the same metrics in every layout and file format, and invalid scores are rejected."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gate
from tests.helpers import capture_error_message, make_policy
from tests.io.confusion_data import serialize_arrays
from tests.io.score_data import (
    LABELS,
    POLICY,
    SCORES,
    Y_PRED,
    Y_TRUE,
    make_score_columns,
    summarize_model,
)

REFERENCE_TABLE = {"truth": Y_TRUE, "scores": SCORES}
RANKED_INDICES = np.argsort(-SCORES, axis=1)


def make_ranked_records(score_key="score"):
    """Return, for each example, a list of {label, `score_key`} records in descending order."""
    return [
        [{"label": LABELS[index], score_key: float(row[index])} for index in ranking]
        for row, ranking in zip(SCORES, RANKED_INDICES, strict=True)
    ]


def make_table_with_score(value):
    """Return a table of score columns in which `value` is the score of bee in the fifth row."""
    scores = SCORES.copy()
    scores[4, 1] = value
    return {"truth": Y_TRUE} | make_score_columns("prob_{}", scores)


def convert_frame(frame, format_name):
    """Return `frame` as a dataframe of the type `format_name`, or the path of such a file."""
    match format_name:
        case "pandas":
            return frame
        case "polars":
            return pl.from_pandas(frame)
        case "csv":
            path = "out.csv"
            frame.to_csv(path)
        case "parquet":
            path = "out.parquet"
            frame.to_parquet(path)
        case "jsonl":
            path = "o"
            frame.to_json(path, orient="records", lines=True, double_precision=15)
    return path


SCORE_LAYOUTS = {
    "prefix": make_score_columns("prob_{}"),
    "suffix": make_score_columns("{}_score"),
    "AutoGluon": make_score_columns("{}"),
    "tidymodels": make_score_columns(".pred_{}") | {".pred_class": Y_PRED},
    "mlr3": make_score_columns("prob.{}") | {"response": Y_PRED},
    "H2O": {"predict": Y_PRED} | make_score_columns("{}"),
    "reversed columns": dict(reversed(make_score_columns("p_{}").items())),
    "lists": {"scores": SCORES.tolist()},
    "arrays": {"probs": list(SCORES)},
    "maps": {"scores": [dict(zip(LABELS, row, strict=True)) for row in SCORES.tolist()]},
    "records, sorted by score": {"scores": make_ranked_records()},
    "BigQuery": {"predicted_truth_probs": make_ranked_records("prob")},
    "zero-shot": {
        "labels": [[LABELS[index] for index in ranking] for ranking in RANKED_INDICES],
        "scores": np.take_along_axis(SCORES, RANKED_INDICES, axis=1).tolist(),
    },
}


@pytest.mark.parametrize("format_name", ["pandas", "csv", "parquet", "jsonl", "polars"])
@pytest.mark.parametrize("layout_name", SCORE_LAYOUTS)
def test_scores_give_same_metrics_in_every_layout_and_format(write_file, layout_name, format_name):
    frame = pd.DataFrame({"truth": Y_TRUE} | SCORE_LAYOUTS[layout_name])
    assert summarize_model(convert_frame(frame, format_name)) == summarize_model(REFERENCE_TABLE)


def test_check_reads_score_array_with_separate_truth(write_file):
    expected = summarize_model(REFERENCE_TABLE)
    np.save("scores.npy", SCORES)
    np.savez("both.npz", scores=SCORES, targets=np.array(Y_TRUE))
    np.savetxt("scores.txt", SCORES)

    for data in (SCORES, SCORES.tolist(), "scores.npy", "scores.txt"):
        assert summarize_model(data, truth=Y_TRUE) == expected
    assert summarize_model("both.npz") == expected


def test_check_parses_uppercase_and_lowercase_exponents():
    table = {"truth": LABELS, "scores": ["[1.0E-4, 0.9998, 1e-04]"] * 3}
    expected_log_loss = -np.log([1e-4, 0.9998, 1e-4]).mean()
    assert summarize_model(table).metrics["log_loss"] == pytest.approx(expected_log_loss)


def test_check_parses_scores_with_decimal_commas(write_file):
    frame = pd.DataFrame({"truth": Y_TRUE} | make_score_columns("prob_{}"))
    frame.to_csv("a.csv", sep=";", decimal=",")
    assert summarize_model("a.csv") == summarize_model(REFERENCE_TABLE)


@pytest.mark.parametrize(
    "padded_rows", [slice(None), slice(-1, None)], ids=["every row", "last row"]
)
def test_score_ignores_spaces_before_scores(write_file, padded_rows):
    def score_lines(lines):
        path = write_file("a.csv", "\n".join(["truth,ant,bee,cow", *lines]))
        return gate.score(path, policy=POLICY).to_dict()

    lines = [
        f"{label},{ant_score},{bee_score},{cow_score}"
        for label, (ant_score, bee_score, cow_score) in zip(Y_TRUE, SCORES, strict=True)
    ] * 5
    expected = score_lines(lines)

    lines[padded_rows] = [line.replace(",", ", ") for line in lines[padded_rows]]

    assert score_lines(lines) == expected


@pytest.mark.parametrize(
    "other_columns", [["id", "truth"], ["truth"], ["truth", "id", "fold", "n"]]
)
def test_score_reads_leading_label_named_columns_in_file_sorted_by_class(write_file, other_columns):
    frame = pd.DataFrame(SCORES, columns=LABELS).assign(id=range(60), truth=Y_TRUE, fold=1, n=2)
    sorted_frame = pd.concat([frame] * 2).sort_values("truth").assign(id=range(120))
    sorted_frame[LABELS + other_columns].to_csv("a.csv", index=False)

    expected = gate.score(REFERENCE_TABLE, policy=POLICY).to_dict()["overall"]
    assert gate.score("a.csv", policy=POLICY).to_dict()["overall"]["brier"] == expected["brier"]


def test_multi_label_score_map_may_contain_undeclared_labels():
    records = [
        {"truth": ["a"], "scores": {"a": 0.9, "b": 0.2, "z": 0.5}},
        {"truth": ["b"], "scores": {"a": 0.6, "b": 0.8, "z": 0.5}},
    ]
    snapshot = gate.score(records, policy=make_policy(task="multi_label")).to_dict()
    assert snapshot["overall"]["micro_f1"] == 0.8


@pytest.mark.parametrize(
    "score_columns", [make_score_columns("prob_{}"), {"scores": SCORES.tolist()}]
)
def test_init_accepts_scores_without_prediction_column(run_gate, write_file, score_columns):
    pd.DataFrame({"truth": Y_TRUE} | score_columns).to_csv("a.csv", index=False)
    assert run_gate("init a.csv").exit_code == 0
    assert run_gate("check -b a.csv -c a.csv").exit_code == 0


def test_accept_stores_scores_of_retired_class(run_gate, write_file):
    policy = make_policy(LABELS[:2], retired=["cow"], overall={"log_loss": {"max_rise": 0}})
    write_file("gate.yaml", policy)
    frame = pl.DataFrame(SCORES, [f"p_{label}" for label in LABELS])
    frame.with_columns(truth=pl.Series(Y_TRUE)).with_row_index("id").write_csv("a.csv")

    assert run_gate("accept -b base.csv -c a.csv").exit_code == 0
    assert run_gate("check -b base.csv -c a.csv").exit_code == 0


@pytest.mark.parametrize(("scale", "offset"), [("logit", 3.0), ("log_probability", 0.0)])
def test_non_probability_scores_require_scale_if_limit_uses_them(scale, offset):
    table = {"truth": Y_TRUE, "scores": np.log(SCORES) + offset}

    message = capture_error_message(POLICY, None, table, no_baseline=True)
    assert "not probabilities" in message
    assert "row 1" in message
    assert "--scale" in message
    assert summarize_model(table, scale=scale) == summarize_model(REFERENCE_TABLE)

    # Recall needs only the argmax, which does not depend on the scale.
    recall_policy = make_policy(LABELS, each_class={"recall": {"min": 0}})
    expected = summarize_model({"truth": Y_TRUE, "prediction": Y_PRED}, recall_policy)
    assert summarize_model(table, recall_policy).counts == expected.counts


@pytest.mark.parametrize(
    ("data", "expected_phrases"),
    [
        (make_table_with_score(np.nan), ["NaN", "row 5"]),
        (make_table_with_score(np.inf), ["row 5"]),
        (make_table_with_score(SCORES[4, 1] / 2 + 0.5), ["sum to one", "row 5"]),
        ({"truth": Y_TRUE, "prob_ant": SCORES[:, 0], "prob_bee": SCORES[:, 1]}, ["'prob_cow'"]),
        ({"truth": Y_TRUE, "scores": SCORES[:, :2]}, ["each of the 3 labels"]),
        (
            {"truth": Y_TRUE, "scores": [row[:2] for row in make_ranked_records()]},
            ["each of the 3 labels"],
        ),
        ({"truth": Y_TRUE, "scores": ["[0.1 ... 0.2]"] * 60}, ["row 1"]),
        ({"truth": Y_TRUE, "prediction": Y_PRED}, ["needs scores", "--scores"]),
        ([[1, 0, 0], [0, 1, 0], [0, 0, 1]], ["needs scores"]),
        (
            {"truth": Y_TRUE} | make_score_columns("a_{}") | make_score_columns("b_{}"),
            ["could each be", "--scores"],
        ),
    ],
)
def test_invalid_or_missing_scores_error_names_cause(data, expected_phrases):
    message = capture_error_message(POLICY, None, data, no_baseline=True)
    assert [phrase for phrase in expected_phrases if phrase not in message] == []


@pytest.mark.parametrize("invalid_score", [np.nan, 7.0])
def test_check_ignores_invalid_scores_that_no_limit_uses(invalid_score):
    baseline = {"truth": Y_TRUE, "prediction": Y_TRUE}
    candidate = make_table_with_score(invalid_score) | {"prediction": ["ant"] * 60}
    assert gate.check(make_policy(LABELS), baseline, candidate).lost == ["bee", "cow"]


@pytest.mark.parametrize("save_function", [np.save, np.savez, np.savez_compressed])
def test_corrupted_numpy_file_raises_only_gate_error(write_file, save_function):
    """Corrupt each byte of the header and the trailer. Some of these edits leave a valid file."""
    content = serialize_arrays(save_function, SCORES[:4])
    magic_length = 6
    error_count = 0

    for offset in [*range(magic_length, 80), *range(len(content) - 80, len(content))]:
        corrupted_content = bytearray(content)
        corrupted_content[offset] ^= 0x63
        write_file("a.npy", bytes(corrupted_content))
        try:
            gate.score("a.npy", truth=Y_TRUE[:4], policy=POLICY)
        except gate.GateError:
            error_count += 1

    assert error_count > 70
