"""Pairing the baseline's rows with the candidate's, and rejecting test sets that differ."""

import polars as pl
import pytest

from gate.dataframe import polars_backend
from tests.comparison.prediction_tables import (
    BASELINE,
    CANDIDATE,
    POLICY,
    ROW_INDICES,
    append_rows,
    run_check,
)
from tests.helpers import capture_error_message, drop_columns, get_single_check, select_rows

REVERSED_CANDIDATE = select_rows(CANDIDATE, ROW_INDICES[::-1])


def test_rows_are_joined_by_id_regardless_of_order(monkeypatch):
    # These limits are below the row count, so the code for large tables runs.
    monkeypatch.setattr(polars_backend, "_JOIN_BUCKET_ROWS", 6)
    monkeypatch.setattr(polars_backend, "_SORT_BUCKET_ROWS", 6)

    report = run_check(BASELINE, CANDIDATE)

    assert run_check(BASELINE, REVERSED_CANDIDATE) == report
    assert report["flips"]["a"]["ids"] == ["e0", "e1"]


@pytest.mark.parametrize(
    ("candidate", "expected_message"),
    [
        (
            select_rows(CANDIDATE, ROW_INDICES[2:]),
            "candidate is missing 2 ids of baseline: 'e0', 'e1'",
        ),
        (
            select_rows(CANDIDATE, [2, 3, *ROW_INDICES[2:]]),
            "2 duplicate ids: 'e2' (2 times), 'e3' (2 times)",
        ),
        (CANDIDATE | {"id": ["same"] * 20}, "'same' (20 times)"),
        (
            CANDIDATE | {"id": ["x", *CANDIDATE["id"][1:]]},
            "baseline is missing 1 id of candidate: 'x'",
        ),
        (
            CANDIDATE | {"truth": ["b", *CANDIDATE["truth"][1:-1], "a"]},
            "truth differs for 2 examples: 'e0' is 'b'",
        ),
        (append_rows(CANDIDATE, "a", "a", 1), "may_grow"),
        (select_rows(drop_columns(CANDIDATE, "id"), ROW_INDICES[2:]), "'a' has 10 and 8"),
        ([[8, 0], [0, 10]], "'a' has 10 and 8"),
    ],
)
def test_check_rejects_candidate_with_different_test_set(candidate, expected_message):
    assert expected_message in capture_error_message(POLICY, BASELINE, candidate)


def test_check_rejects_id_duplicated_in_both_tables():
    baseline = select_rows(BASELINE, [0, *ROW_INDICES])
    candidate = select_rows(CANDIDATE, [0, *ROW_INDICES])

    assert "duplicate" in capture_error_message(POLICY, baseline, candidate)


def test_id_hash_collisions_do_not_change_report(monkeypatch):
    expected = run_check(BASELINE, REVERSED_CANDIDATE)
    original_hash = pl.Expr.hash
    monkeypatch.setattr(pl.Expr, "hash", lambda self: original_hash(self) % 4)

    assert run_check(BASELINE, REVERSED_CANDIDATE) == expected


@pytest.mark.parametrize(
    ("baseline", "candidate", "expected_pairing"),
    [
        (drop_columns(BASELINE, "id"), drop_columns(CANDIDATE, "id"), "position"),
        (BASELINE, drop_columns(CANDIDATE, "id"), "position"),
        (drop_columns(BASELINE, "id"), CANDIDATE, "position"),
        (drop_columns(BASELINE, "id"), drop_columns(REVERSED_CANDIDATE, "id"), "none"),
        ([[10, 0], [1, 9]], {"truth": list("aab"), "pred": list("abb"), "n": [8, 2, 10]}, "none"),
        ([[10, 0], [1, 9]], CANDIDATE, "none"),
    ],
)
def test_report_states_pairing_method_when_ids_are_missing(baseline, candidate, expected_pairing):
    report = run_check(baseline, candidate)

    assert report["pairing"] == expected_pairing
    assert report["paired"] == (expected_pairing != "none")
    assert get_single_check(report, status="fail")["candidate"] == 0.8


def test_one_table_holds_both_models_in_distinct_columns():
    table = drop_columns(BASELINE, "prediction")
    table |= {"v1": BASELINE["prediction"], "v2": CANDIDATE["prediction"]}
    column_options = {"baseline_column": "v1", "candidate_column": "v2"}
    expected = run_check(BASELINE, CANDIDATE)

    assert run_check(table, table, **column_options) == expected
    assert run_check(None, table, **column_options) == expected
    assert "same column" in capture_error_message(
        POLICY, table, table, baseline_column="v1", candidate_column="v1"
    )


def test_baseline_column_does_not_reserve_name_in_separate_candidate_table():
    report = run_check(BASELINE, CANDIDATE, baseline_column="prediction")

    assert report == run_check(BASELINE, CANDIDATE)
