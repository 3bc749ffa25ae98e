"""The rows of the baseline and the candidate are paired by id, or else by position."""

import numpy as np
import pandas as pd
import pytest

import gate
from tests.helpers import (
    capture_error_message,
    drop_columns,
    make_policy,
    make_prediction_tables,
    select_rows,
)
from tests.io.pairing_data import BASELINE, CANDIDATE, ROW_COUNT

POLICY = make_policy()
FLIP_RATE_POLICY = make_policy(overall={"flip_rate": {"max": 0.02}})


def replace_ids(table, key_column, start=0):
    """Return `table` with `key_column` in place of `id`. Its keys are numbered from `start`."""
    keys = [f"t{start + index}" for index in range(ROW_COUNT)]
    return {key_column: keys} | drop_columns(table, "id")


def sort_by_labels(table):
    """Return `table` sorted by true label, then by predicted label."""
    row_indices = sorted(
        range(ROW_COUNT), key=lambda index: (table["truth"][index], table["prediction"][index])
    )
    return select_rows(table, row_indices)


@pytest.mark.parametrize("key_column", ["ticket_id", "TicketID", "file"])
def test_check_rejects_disjoint_keys_unless_id_column_is_disabled(key_column):
    baseline = replace_ids(BASELINE, key_column)
    candidate = replace_ids(CANDIDATE, key_column, start=ROW_COUNT)

    assert "different test sets" in capture_error_message(POLICY, baseline, candidate)
    assert gate.check(POLICY, baseline, candidate, id_column="").to_dict()["pairing"] == "position"


def test_separately_sorted_tables_are_not_paired_by_position():
    """Pairing the sorted rows by position would give a flip rate of 0."""
    tables = BASELINE, CANDIDATE
    tables_with_ids = [sort_by_labels(replace_ids(table, "a_id")) for table in tables]
    tables_with_file_names = [sort_by_labels(replace_ids(table, "file")) for table in tables]

    assert not gate.check(FLIP_RATE_POLICY, *tables_with_ids).passed
    assert "--id-column" in capture_error_message(FLIP_RATE_POLICY, *tables_with_file_names)
    assert not gate.check(FLIP_RATE_POLICY, *tables_with_file_names, id_column="file").passed


def test_model_output_columns_that_differ_in_every_row_allow_pairing_by_position():
    def add_model_outputs(table, model_number):
        return replace_ids(table, "text") | {
            "p": np.linspace(0.1, model_number / 10, ROW_COUNT),
            "why": [f"{model_number} {index}" for index in range(ROW_COUNT)],
        }

    tables = [add_model_outputs(BASELINE, 2), add_model_outputs(CANDIDATE, 3)]
    tables_without_text = [drop_columns(table, "text", "why") for table in tables]

    for baseline, candidate in (tables, tables_without_text):
        assert gate.check(POLICY, baseline, candidate).to_dict()["pairing"] == "position"


def test_snapshot_fingerprint_is_verified_if_id_column_has_another_name():
    snapshot = gate.score(replace_ids(BASELINE, "id"))
    different_examples = replace_ids(CANDIDATE, "ticket_id", start=ROW_COUNT)
    same_examples = replace_ids(CANDIDATE, "file")

    assert "fingerprint" in capture_error_message(POLICY, snapshot, different_examples)
    assert "--id-column 'file'" in capture_error_message(POLICY, snapshot, same_examples)
    assert gate.check(POLICY, snapshot, same_examples, id_column="file").passed


@pytest.mark.parametrize("start", [0, 100])
@pytest.mark.parametrize(
    "save_frame",
    [
        lambda frame, path: frame.to_json(path),
        lambda frame, path: frame.to_json(path, orient="split"),
        pd.DataFrame.to_parquet,
        pd.DataFrame.to_feather,
    ],
)
def test_check_reads_ids_from_saved_pandas_index(write_file, save_frame, start):
    for path, table, first_id in (
        ("old", BASELINE, start),
        ("same", CANDIDATE, start),
        ("other", CANDIDATE, 500),
    ):
        frame = pd.DataFrame(table | {"id": range(first_id, first_id + ROW_COUNT)})
        save_frame(frame.set_index("id"), path)

    assert gate.check(POLICY, "old", "same").to_dict()["paired"]
    assert "different test sets" in capture_error_message(POLICY, "old", "other")


def test_reset_pandas_index_is_not_used_as_id():
    baseline = pd.DataFrame(drop_columns(BASELINE, "id"))
    random_split_index = np.arange(ROW_COUNT) * 7 % 50
    candidate = pd.DataFrame(drop_columns(CANDIDATE, "id")).set_axis(random_split_index)

    assert gate.check(POLICY, baseline, candidate).passed


def test_added_correct_rows_without_ids_do_not_mask_lost_class():
    policy = make_policy("AC", test_set="may_grow")
    tables = make_prediction_tables(("A", "A", "A", 50), ("C", "C", "A", 20))
    baseline, candidate = [drop_columns(table, "id") for table in tables]
    extended_candidate = {name: column + ["C"] * 400 for name, column in candidate.items()}
    reversed_candidate = select_rows(extended_candidate, range(469, -1, -1))

    assert gate.check(policy, baseline, extended_candidate).lost == ["C"]
    assert "with ids" in capture_error_message(policy, baseline, reversed_candidate)

    # A matrix does not show which rows were added, so all errors could be on the original 20.
    baseline_matrix = [[50, 0], [0, 20]]
    assert "with ids" in capture_error_message(policy, baseline_matrix, [[50, 0], [20, 400]])
    assert gate.check(policy, baseline_matrix, [[50, 0], [2, 418]]).passed
