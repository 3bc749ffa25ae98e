"""The id column, which pairs each of the baseline's rows with one of the candidate's."""

import numpy as np
import pytest

import gate
from tests.cli.tables import BASELINE_TABLE, CANDIDATE_TABLE, rename_columns
from tests.helpers import (
    capture_error_message,
    drop_columns,
    format_csv,
    make_policy,
    make_prediction_tables,
    select_rows,
)

SIGNIFICANCE_POLICY = make_policy(
    evidence="significant", confidence=0.975, overall={"accuracy": {"max_drop": 0.02}}
)
PAIRED_BASELINE, PAIRED_CANDIDATE = make_prediction_tables(
    ("a", "a", "b", 21), ("a", "b", "b", 120), ("a", "a", "a", 159), ("b", "b", "b", 300)
)
"""21 of 600 rows regress, which is significant in a paired test but not in an unpaired one."""


def test_init_infers_file_column_as_id(init_gate):
    baseline = rename_columns(BASELINE_TABLE, id="file")
    candidate = rename_columns(CANDIDATE_TABLE, id="file")
    reversed_candidate = select_rows(candidate, range(1000)[::-1])

    check_candidate = init_gate(baseline)

    assert check_candidate(reversed_candidate).json["pairing"] == "id"


def test_check_rejects_duplicate_in_inferred_id_column():
    table = rename_columns(BASELINE_TABLE, id="ticket_id") | {"ticket_id": [*range(999), 500]}
    assert "duplicate id" in capture_error_message(make_policy(), table, table)


def test_candidate_without_ids_is_rejected_if_baseline_has_ids(init_gate):
    rng = np.random.default_rng(0)
    shuffled_table = select_rows(drop_columns(PAIRED_CANDIDATE, "id"), rng.permutation(600))
    snapshot = gate.score(PAIRED_CANDIDATE)
    confusion_matrix = [[159, 141], [0, 300]]

    assert not gate.check(SIGNIFICANCE_POLICY, PAIRED_BASELINE, PAIRED_CANDIDATE)
    for candidate in (shuffled_table, snapshot, confusion_matrix):
        message = capture_error_message(SIGNIFICANCE_POLICY, PAIRED_BASELINE, candidate)
        assert "cannot be paired" in message

    check_candidate = init_gate(PAIRED_BASELINE)
    assert check_candidate(shuffled_table).exit_code == 2
    assert check_candidate(shuffled_table, "accept").exit_code == 2


def test_shuffled_rows_without_ids_cannot_pass_by_weaker_significance_test():
    rng = np.random.default_rng(0)
    baseline = drop_columns(PAIRED_BASELINE, "id")
    candidate = drop_columns(PAIRED_CANDIDATE, "id")

    order = rng.permutation(600)
    message = capture_error_message(SIGNIFICANCE_POLICY, baseline, select_rows(candidate, order))
    assert "without ids" in message
    assert gate.check(SIGNIFICANCE_POLICY, baseline, select_rows(baseline, order))

    # Shuffling only the rows of class a leaves the column of true labels unchanged.
    order_within_class = [*rng.permutation(300), *range(300, 600)]
    shuffled_candidate = select_rows(candidate, order_within_class)
    message = capture_error_message(SIGNIFICANCE_POLICY, PAIRED_BASELINE, shuffled_candidate)
    assert "without ids" in message


@pytest.mark.parametrize(
    "truth_id_columns", [{"ticket_id": BASELINE_TABLE["id"]}, {}], ids=["another name", "none"]
)
def test_candidate_requires_id_column_regardless_of_truth_file_ids(
    init_gate, write_file, truth_id_columns
):
    write_file("gold.csv", format_csv(truth_id_columns | {"truth": BASELINE_TABLE["truth"]}))
    baseline = drop_columns(BASELINE_TABLE, "truth", "lang")
    check_candidate = init_gate(baseline, "--truth", "gold.csv")

    result = check_candidate({"prediction": CANDIDATE_TABLE["prediction"]})

    assert "no column 'id'" in result.stderr
