"""Validating a snapshot, and checking through its fingerprint that the test set is unchanged."""

import hashlib

import pytest

import gate
from tests.comparison.prediction_tables import (
    BASELINE,
    CANDIDATE,
    MAY_GROW_POLICY,
    POLICY,
    ROW_INDICES,
    run_check,
)
from tests.helpers import capture_error_message, make_policy, select_rows


def compute_fingerprint(example_ids):
    """Return the fingerprint of one class's ids, as docs/reference/inputs.md defines it."""
    digests = [hashlib.sha256(example_id.encode()).hexdigest() for example_id in example_ids]
    checksum = sum(int(digest[:16], 16) for digest in digests) % 2**64
    return f"{checksum:016x}"


def test_fingerprint_matches_documented_formula():
    expected = {
        "a": compute_fingerprint(BASELINE["id"][:10]),
        "b": compute_fingerprint(BASELINE["id"][10:]),
    }

    snapshot = gate.score(select_rows(CANDIDATE, ROW_INDICES[::-1]))

    assert snapshot.to_dict()["fingerprint"] == expected


def test_snapshot_baseline_accepts_only_candidate_with_matching_fingerprint(write_file):
    snapshot_path = write_file("baseline.json", gate.score(BASELINE).to_dict())
    expected_metrics = run_check(BASELINE, CANDIDATE)["baseline"]
    assert run_check(snapshot_path, CANDIDATE)["baseline"] == expected_metrics

    # Neither edit changes the support of a class, so only the fingerprint detects it.
    with_replaced_id = CANDIDATE | {"id": ["x", *CANDIDATE["id"][1:]]}
    with_swapped_labels = CANDIDATE | {"truth": ["b", *CANDIDATE["truth"][1:-1], "a"]}
    for candidate in (with_replaced_id, with_swapped_labels, gate.score(with_replaced_id)):
        for policy in (POLICY, MAY_GROW_POLICY):
            assert "fingerprint" in capture_error_message(policy, snapshot_path, candidate)

    merged_classes_policy = make_policy("c", aliases={"a": "c", "b": "c"})
    assert gate.check(merged_classes_policy, snapshot_path, CANDIDATE).passed


@pytest.mark.parametrize(
    "invalid_fields",
    [
        {"version": 2},
        {"examples": 5},
        {"counts": []},
        {"fingerprint": {"a": 1}},
        {"classes": {"a": {"tp": 0}}},
    ],
)
def test_check_rejects_corrupt_snapshot(invalid_fields):
    snapshot = gate.score(BASELINE).to_dict() | invalid_fields

    assert "snapshot" in capture_error_message(POLICY, snapshot, CANDIDATE)
