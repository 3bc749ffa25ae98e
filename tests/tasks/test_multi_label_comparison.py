"""Comparing two multi-label models: reports, stored baselines and changes to the test set."""

import json
from pathlib import Path

import numpy as np
import pytest

import gate
from gate.render import FORMATS, render
from tests.helpers import (
    WAIVER_METADATA,
    capture_error_message,
    filter_checks,
    format_csv,
    make_prediction_tables,
    select_rows,
)
from tests.tasks.multi_label_data import (
    BASELINE_TABLE,
    CANDIDATE_TABLE,
    DROP_LIMIT,
    LABELS,
    POLICY,
    Y_BASELINE,
    Y_CANDIDATE,
)

ID_AND_SLICE_COLUMNS = {"id": list(range(120)), "side": ["l", "r"] * 60}
BASELINE_WITH_IDS = BASELINE_TABLE | ID_AND_SLICE_COLUMNS
CANDIDATE_WITH_IDS = CANDIDATE_TABLE | ID_AND_SLICE_COLUMNS


def test_every_format_names_lost_label_and_omits_reserved_label_and_confusions():
    report = gate.check(POLICY, BASELINE_TABLE, CANDIDATE_TABLE)

    assert report.lost == ["bee"]
    for report_format in FORMATS:
        text = render(report, report_format)
        assert "bee" in text
        assert "no label)" not in text
        assert "Confusion" not in text


def test_flips_file_has_one_row_per_changed_label(run_gate, write_file):
    baseline, candidate = make_prediction_tables(
        (["ant", "bee"], ["ant", "bee"], ["ant", "cow"], 1), (["cow"], [], ["cow"], 1)
    )
    write_file("a.json", baseline)
    write_file("b.json", candidate)
    write_file("p.json", POLICY)

    run_gate("check -b a.json -c b.json -p p.json --flips f.jsonl")

    rows = [json.loads(line) for line in Path("f.jsonl").read_text().splitlines()]
    assert [(row["id"], row["flip"], row["error"], row["label"]) for row in rows] == [
        ("e0", "broken", "miss", "bee"),
        ("e0", "broken", "false_alarm", "cow"),
        ("e1", "fixed", "miss", "cow"),
    ]
    assert rows[0]["candidate"] == '["ant", "cow"]'


@pytest.mark.parametrize("stored_path", ["base.csv", "base.parquet", "base.json"])
def test_stored_baseline_supports_slices_records_and_waivers(run_gate, write_file, stored_path):
    slices = {"columns": ["side"], "overall": {"micro_f1": DROP_LIMIT}}
    write_file("gate.yaml", POLICY | {"slices": slices})
    write_file("a.json", BASELINE_WITH_IDS)
    write_file("b.json", CANDIDATE_WITH_IDS)
    assert run_gate(f"accept -b {stored_path} -c a.json").exit_code == 0

    expected = run_gate("check -b a.json -c b.json --format json").json
    report = run_gate(f"check -b {stored_path} -c b.json --format json").json
    for key in ("baseline", "slices", "lost"):
        assert report[key] == expected[key]

    result = run_gate(f"check -b {stored_path} -c a.json --record r.json --approver QA")
    assert result.exit_code == 0
    assert run_gate("verify r.json").exit_code == 0

    write_file("c.json", BASELINE_WITH_IDS | {"id": [1000, *range(1, 120)]})
    assert "different test sets" in run_gate(f"check -b {stored_path} -c", "c.json").stderr

    waiver = WAIVER_METADATA | {"metric": "capability", "class": "bee"}
    write_file("gate.yaml", POLICY | {"overall": None, "waivers": [waiver]})
    assert run_gate(f"check -b {stored_path} -c b.json").exit_code == 0


def test_model_with_unknown_predictions_equals_its_stored_baseline(run_gate, write_file):
    write_file("gate.yaml", POLICY | {"unknown_predictions": "abstain"})
    table = {"id": range(40), "truth": [*LABELS, ""] * 10, "prediction": [*LABELS, "wasp"] * 10}
    write_file("a.csv", format_csv(table))
    assert run_gate("accept -b base.csv -c", "a.csv").exit_code == 0

    report = run_gate("check -b base.csv -c a.csv --format json").json

    assert report["baseline"]["overall"].items() <= report["candidate"]["overall"].items()
    assert report["baseline"]["overall"]["micro_precision"] == 0.75


def test_check_fails_when_regressed_rows_are_relabelled_or_removed():
    truth_without_missed_bee = [
        [label for label in true_labels if label != "bee" or label in predicted_labels]
        for true_labels, predicted_labels in zip(
            CANDIDATE_TABLE["truth"], CANDIDATE_TABLE["pred"], strict=True
        )
    ]
    relabelled = CANDIDATE_WITH_IDS | {"truth": truth_without_missed_bee}
    unchanged_indices = np.flatnonzero((Y_BASELINE == Y_CANDIDATE).all(axis=1))
    without_regressed_rows = select_rows(CANDIDATE_WITH_IDS, unchanged_indices)

    assert "the truth differs" in capture_error_message(POLICY, BASELINE_WITH_IDS, relabelled)
    for candidate in (relabelled, without_regressed_rows):
        report = gate.check(POLICY | {"test_set": "may_change"}, BASELINE_WITH_IDS, candidate)
        assert filter_checks(report, metric="test_set", label="bee", status="fail")


def test_check_passes_when_rows_are_added_under_may_grow():
    baseline = select_rows(BASELINE_WITH_IDS, range(100))
    assert gate.check(POLICY | {"test_set": "may_grow"}, baseline, BASELINE_WITH_IDS)
