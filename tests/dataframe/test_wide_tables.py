"""A table with many slice columns is queried through narrow views, with the same results."""

import narwhals as nw
import polars as pl

import gate
from gate.dataframe import operations
from tests.helpers import capture_error_message, filter_checks, make_policy

FEATURES = {f"f{index}": [int(row <= index) for row in range(50)] for index in range(40)}
BASELINE = {"id": list(range(50)), "truth": ["a", "b"] * 25, "prediction": ["a", "b"] * 25}
CANDIDATE = BASELINE | {"prediction": ["b", *BASELINE["prediction"][1:]]}
POLICY = make_policy(
    slices={"columns": list(FEATURES), "min_support": 1, "overall": {"accuracy": {"min": 0}}}
)


def test_split_by_column_keeps_only_shared_columns_and_baseline_counterpart():
    frame = nw.from_native(pl.LazyFrame(FEATURES | {"baseline_f1": range(50), "row": range(50)}))

    views = dict(operations.split_by_column(frame, FEATURES))

    assert views["f0"].collect_schema().names() == ["row", "f0"]
    assert operations.collect_rows(views["f1"])[1:3] == [(1, 1, 1), (2, 0, 2)]


def test_check_counts_every_slice_of_wide_table():
    report = gate.check(POLICY, BASELINE | FEATURES, CANDIDATE | FEATURES)

    accuracies = {
        round(check["candidate"], 6) for check in filter_checks(report, metric="accuracy")
    }

    assert accuracies == {1, *(round(index / (index + 1), 6) for index in range(40))}


def test_check_rejects_changed_slice_value_in_wide_table():
    candidate = CANDIDATE | FEATURES | {"f7": [0, *FEATURES["f7"][1:]]}
    message = capture_error_message(POLICY, BASELINE | FEATURES, candidate)
    assert "the slice 'f7' differs for 1 example" in message
