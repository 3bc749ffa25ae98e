"""Spark DataFrames give the same results as local tables.

The tests use real PySpark, with two executor processes. With GATE_TEST_CONNECT=1 and
`pyspark[connect]` installed, they run through Spark Connect instead.
"""

import os
import shutil
import sys
import unicodedata
from datetime import datetime

import numpy as np
import polars as pl
import pytest

import gate
from gate.dataframe import polars_backend, spark_backend
from gate.dataframe.number_columns import select_with_numbers
from gate.dataframe.operations import collect_rows
from gate.integrations.attestation.report_diff import find_unreproduced_keys
from tests.helpers import (
    capture_error_message,
    compute_softmax,
    drop_columns,
    make_policy,
    make_prediction_tables,
    make_scored_examples,
    select_rows,
)

pytestmark = [pytest.mark.spark, pytest.mark.skipif(not shutil.which("java"), reason="needs Java")]

BASELINE, CANDIDATE = make_prediction_tables(
    ("0", "0", "1", 9, "de"),
    ("0", "0", "0", 6, "en"),
    ("1", "", "1", 3, "en"),
    ("1", "1", "1", 12, ""),
    **{"lang.code": 4},  # Spark parses an unquoted dot as access to a nested field
)
ROW_INDICES = range(30)
POLICY = make_policy(
    "01",
    abstain=[""],
    each_class={"recall": {"max_drop": 0.1}, "flip_rate": {"max": 1}},
    overall={"macro_f1": {"max_drop": 0}},
    slices={"columns": ["lang.code"]},
)


@pytest.fixture(scope="module")
def to_spark(tmp_path_factory):
    """Start a Spark session, and return a function that converts a table to a DataFrame."""
    pyspark_sql = pytest.importorskip("pyspark.sql")
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.shuffle.partitions": "2",
    }
    if os.environ.get("GATE_TEST_CONNECT"):
        del settings["spark.master"]
        settings |= {"spark.remote": "local[2]", "spark.connect.grpc.binding.address": "127.0.0.1"}

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(tmp_path_factory.mktemp("spark"))
        # A cluster's executors do not have the gate, so importing it must fail on these too.
        executor_path = tmp_path_factory.mktemp("executor_path")
        (executor_path / "gate.py").write_text("raise ImportError('not installed on executors')")
        monkeypatch.setenv("PYTHONPATH", str(executor_path))
        monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
        with pyspark_sql.SparkSession.builder.config(map=settings).getOrCreate() as session:

            def create_dataframe(table):
                rows = list(zip(*table.values(), strict=True))
                return session.createDataFrame(rows, list(table))

            yield create_dataframe


@pytest.fixture
def run_both_engines(to_spark):
    """Return a function that returns the JSON report from Spark, and the one from local tables."""

    def run_checks(policy, baseline, candidate):
        spark_report = gate.check(policy, to_spark(baseline), to_spark(candidate))
        local_report = gate.check(policy, baseline, candidate)
        return spark_report.to_dict(), local_report.to_dict()

    return run_checks


def test_report_matches_local_after_normalizing_ids_and_labels(run_both_engines):
    baseline = BASELINE | {"id": ["é", *BASELINE["id"][1:]]}
    padded_decomposed_id = f" {unicodedata.normalize('NFD', 'é')}"
    candidate = CANDIDATE | {
        "id": [padded_decomposed_id, *CANDIDATE["id"][1:]],
        "prediction": list(map(float, CANDIDATE["prediction"])),
    }
    reversed_candidate = select_rows(candidate, ROW_INDICES[::-1])

    spark_report, local_report = run_both_engines(POLICY, baseline, reversed_candidate)

    assert spark_report == local_report


def test_report_matches_local_for_rows_paired_by_position(run_both_engines):
    baseline = drop_columns(BASELINE, "id")
    candidate = drop_columns(CANDIDATE, "id")

    spark_report, local_report = run_both_engines(POLICY, baseline, candidate)

    assert spark_report == local_report


def test_report_matches_local_for_scores(run_both_engines):
    y_true, scores = make_scored_examples("abc", 60, seed=1)
    shared = {"id": list(range(60)), "truth": y_true, "side": ["l", "r"] * 30}
    baseline = shared | {
        f"prob_{label}": scores[:, index].tolist() for index, label in enumerate("abc")
    }
    # The candidate's logit for class b is lower by 3.
    candidate = shared | {"scores": compute_softmax(np.log(scores) - [0, 3, 0]).tolist()}
    limits = {"overall": {"log_loss": {"max_rise": 0}}}
    policy = make_policy("abc", **limits, slices={"columns": ["side"], **limits})

    spark_report, local_report = run_both_engines(policy, baseline, candidate)

    assert local_report["rescue"]
    assert not find_unreproduced_keys(spark_report, local_report, "")


def test_report_matches_local_for_groups_and_weights(run_both_engines):
    extra_columns = {
        "patient": [index // 4 for index in ROW_INDICES],
        "w": [0.1 + index % 3 for index in ROW_INDICES],
    }
    baseline = drop_columns(BASELINE, "id", "lang.code") | extra_columns
    candidate = drop_columns(CANDIDATE, "id", "lang.code") | extra_columns
    policy = make_policy(
        "01",
        abstain=[""],
        input={"group": "patient", "weight": "w"},
        evidence="significant",
        overall={"macro_f1": {"max_drop": 0}},
    )

    spark_report, local_report = run_both_engines(policy, baseline, candidate)

    assert not find_unreproduced_keys(spark_report, local_report, "")


def test_multi_label_report_matches_local_and_spans_are_rejected(run_both_engines, to_spark):
    baseline, candidate = make_prediction_tables(
        (["a", "b"], ["b", "a"], ["a"], 7), (["b"], [], ["b", "a"], 3), ([], [], [], 2)
    )
    baseline["prediction"] = list(map("|".join, baseline["prediction"]))
    policy = make_policy(
        task="multi_label", evidence="significant", overall={"micro_f1": {"max_drop": 0}}
    )

    spark_report, local_report = run_both_engines(policy, baseline, candidate)
    assert not find_unreproduced_keys(spark_report, local_report, "")

    message = capture_error_message(policy, to_spark(baseline), to_spark(candidate), task="spans")
    assert "Spark" in message


def test_report_matches_local_for_binary_float_and_datetime_values(run_both_engines):
    extra_columns = {
        "id": [bytes([255, index] * 8) for index in ROW_INDICES],
        "blob": [b"\xff\xfe"] * 30,
        "size": [12345678.0, 0.0001, 0.25] * 10,
        "day": [datetime(2024, 1, 31, 9, 30, 0, 500_000 * (index % 2)) for index in ROW_INDICES],
    }
    baseline = drop_columns(BASELINE, "lang.code") | extra_columns
    candidate = drop_columns(CANDIDATE, "lang.code") | extra_columns
    policy = make_policy("01", abstain=[""], slices={"columns": ["size", "day"]})

    spark_report, local_report = run_both_engines(policy, baseline, candidate)

    assert spark_report == local_report


def test_report_matches_local_for_slice_search_with_removed_row(run_both_engines):
    baseline, candidate = make_prediction_tables(
        ("a", "a", "b", 35, "de"), ("a", "a", "a", 70, "en"), ("b", "b", "b", 40, "fr"), language=4
    )
    candidate = select_rows(candidate, range(1, 145))
    policy = make_policy(test_set="may_change", slices={"search": {"max_drop": 0.05}})

    spark_report, local_report = run_both_engines(policy, baseline, candidate)

    assert local_report["found_slices"]
    assert spark_report == local_report


def test_report_matches_local_for_edited_slice_values_and_weights(run_both_engines):
    baseline, candidate = make_prediction_tables(
        ("a", "a", "a", 40, "de"), ("b", "b", "b", 900, "en"), language=4
    )
    baseline["w"] = [1.0] * 940
    candidate["w"] = [0.0] * 10 + [1.0] * 930
    candidate["language"] = [language.upper() for language in candidate["language"]]
    policy = make_policy(
        test_set="may_change", slices={"search": {"max_drop": 0.05}}, input={"weight": "w"}
    )

    spark_report, local_report = run_both_engines(policy, baseline, candidate)

    assert "where language is de" in local_report["checks"][0]["message"]
    assert spark_report == local_report


def test_snapshot_matches_local(to_spark):
    spark_snapshot = gate.score(to_spark(BASELINE), policy=POLICY)
    local_snapshot = gate.score(BASELINE, policy=POLICY)

    assert spark_snapshot.to_dict() == local_snapshot.to_dict()


@pytest.mark.parametrize(
    "candidate",
    [
        select_rows(CANDIDATE, [*ROW_INDICES, 20, 3]),
        select_rows(CANDIDATE | {"truth": ["1", *CANDIDATE["truth"][1:]]}, ROW_INDICES[:-7]),
        CANDIDATE | {"prediction": [*CANDIDATE["prediction"][:-2], "one", "one"]},
    ],
    ids=["duplicates", "missing and edited", "unknown label"],
)
def test_error_message_matches_local(to_spark, candidate):
    spark_message = capture_error_message(POLICY, to_spark(BASELINE), to_spark(candidate))
    local_message = capture_error_message(POLICY, BASELINE, candidate)

    assert spark_message == local_message


def test_check_rejects_local_baseline_with_spark_candidate(to_spark):
    assert "spark.read" in capture_error_message(POLICY, BASELINE, to_spark(CANDIDATE))


def test_check_rejects_multiple_runs_on_spark(to_spark):
    candidate_runs = gate.Runs([to_spark(CANDIDATE), to_spark(CANDIDATE)])

    message = capture_error_message(POLICY, to_spark(BASELINE), candidate_runs)

    assert "cannot be compared on Spark" in message


def test_report_matches_local_for_graded_task(run_both_engines):
    def to_graded_table(table):
        label_pairs = zip(table["truth"], table["prediction"], strict=True)
        grades = [truth == prediction for truth, prediction in label_pairs]
        return {"id": table["id"], "subject": table["truth"], "grade": grades}

    policy = make_policy("01", task="graded", each_class={"pass_rate": {"max_drop": 0.1}})

    spark_report, local_report = run_both_engines(
        policy, to_graded_table(BASELINE), to_graded_table(CANDIDATE)
    )

    assert spark_report == local_report


def test_report_matches_local_for_unlabelled_test_set_with_partial_truth(to_spark):
    policy = make_policy(
        "01", abstain=[""], test_set="unlabelled", overall={"accuracy": {"max_drop": 0.3}}
    )
    tables = [drop_columns(table, "truth") for table in (BASELINE, CANDIDATE)]
    partial_truth = {"id": ["e0", "e16"], "truth": ["1", "1"]}

    spark_report = gate.check(policy, *map(to_spark, tables), truth=to_spark(partial_truth))
    local_report = gate.check(policy, *tables, truth=partial_truth)

    assert spark_report.to_dict() == local_report.to_dict()


def test_numbers_booleans_and_list_indices_match_local(to_spark):
    columns = {
        "comma": ["1,5", "1,500", "-inf"],
        "grouped": ["1.500", " 1.234,5 ", "1\u202f000"],
        "flag": ["True", "false", "TRUE"],
        "pair": ['{"p": ["0,5", 1]}', '{"p": [2, 1]}', '{"p": [3, 1]}'],
        "mixed": ["0,5", "0.5", "1"],
    }
    for table in (
        spark_backend.build_table("table", to_spark(columns)),
        polars_backend.build_table("table", lambda: pl.LazyFrame(columns)),
    ):
        table = table.add_nested_field("pair.p.0")

        frame = table.read_columns({}, hash_ids=False, vector_columns={"scores": [0, 1, 2, 5]})
        features, _ = select_with_numbers(table, {"a": 1, "b": 4}, {}, {"x": "a", "y": "b"})

        assert [scores for (scores,) in collect_rows(frame.sort("row").select("scores"))] == [
            [1.5, 1500, 1, 0.5],
            [1.5, 1234.5, 0, 2],
            [-np.inf, 1000, 1, 3],
        ]
        assert collect_rows(features.sort("x")) == [(1000, None), (1234.5, None), (1500, None)]
        with pytest.raises(gate.GateError, match="'mixed' mix decimal points and decimal commas"):
            table.read_columns({}, hash_ids=False, vector_columns={"scores": [0, 4]})
