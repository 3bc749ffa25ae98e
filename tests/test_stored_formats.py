"""Files that earlier releases stored. The samples in tests/stored are never edited.

A new format version adds a directory. The directories tests/stored/v1* hold samples of version 1.

Each directory of tests/stored/0.3.0 holds three models: `original`, `accepted` (slightly better)
and `regressed` (one class is lost). Version 0.3.0 wrote the other files:

    gate init original.* -b init-baseline.csv           gate.yaml, init-baseline.csv
    gate accept -b accept-FILE -c accepted.*            accept-baseline.*, accept-snapshot.json
    gate check -c accepted.* --record record.json       record.json
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.helpers import ROOT

SAMPLES = ROOT / "tests" / "stored"
SAMPLES_0_3_0 = SAMPLES / "0.3.0"
STORED_BASELINES = sorted([*SAMPLES_0_3_0.glob("*/init-*"), *SAMPLES_0_3_0.glob("*/accept-*")])


def format_sample_id(path):
    return path.relative_to(SAMPLES_0_3_0).as_posix()


def copy_sample(directory):
    """Copy the files in `directory` to the working directory."""
    shutil.copytree(directory, ".", dirs_exist_ok=True)


def list_run_files(model_name):
    return sorted(Path().glob(f"{model_name}*"))


@pytest.mark.parametrize("baseline_path", STORED_BASELINES, ids=format_sample_id)
def test_baseline_from_0_3_0_has_metrics_of_its_source_file(run_gate, baseline_path):
    copy_sample(baseline_path.parent)
    source_files = list_run_files("original" if "init" in baseline_path.name else "accepted")

    report = run_gate(f"check -b {baseline_path.name} --format json -c", *source_files).json

    assert report["verdict"] == "pass"
    assert report["baseline"]["overall"].items() <= report["candidate"]["overall"].items()


@pytest.mark.parametrize("baseline_path", STORED_BASELINES, ids=format_sample_id)
def test_baseline_from_0_3_0_fails_candidate_that_loses_a_class(run_gate, baseline_path):
    copy_sample(baseline_path.parent)

    result = run_gate(
        f"check -b {baseline_path.name} --format json -c", *list_run_files("regressed")
    )

    assert result.exit_code == 1
    assert result.json["lost"] == ["LOC" if baseline_path.parent.name == "spans" else "refund"]


@pytest.mark.parametrize("directory", sorted(SAMPLES_0_3_0.iterdir()), ids=format_sample_id)
def test_record_from_0_3_0_verifies(run_gate, directory):
    copy_sample(directory)
    assert run_gate("verify record.json").stdout.startswith("VERIFIED")


def test_record_and_snapshot_of_each_format_version_are_readable(run_gate):
    directories = list(SAMPLES.glob("v?"))
    assert directories

    for directory in directories:
        copy_sample(directory)
        assert run_gate("verify record.json").exit_code == 0

        stored_snapshot = json.loads(Path("snapshot.json").read_text())
        rescored_snapshot = run_gate("score snapshot.json -p gate.yaml --format json").json
        for key in ("examples", "counts", "slices", "fingerprint"):
            assert rescored_snapshot[key] == stored_snapshot[key]


@pytest.mark.parametrize("baseline_name", ["baseline.csv", "snapshot.json"])
@pytest.mark.parametrize("sample_kind", ["scores", "sets", "spans"])
def test_v1_baseline_has_metrics_of_its_source_file(run_gate, sample_kind, baseline_name):
    copy_sample(SAMPLES / f"v1-{sample_kind}")

    source_files = Path().glob("candidate.*")
    report = run_gate(f"check -b {baseline_name} --format json -c", *source_files).json

    baseline = report["baseline"]
    candidate = report["candidate"]
    assert baseline["overall"].items() <= candidate["overall"].items()
    for label, metrics in baseline["classes"].items():
        assert metrics.items() <= candidate["classes"][label].items()


@pytest.mark.parametrize(
    ("sample_kind", "baseline_name"),
    [("graded", "baseline.csv"), ("runs", "baseline.csv"), ("runs", "snapshot.json")],
)
def test_v1_graded_or_multi_run_baseline_passes_its_source_files(
    run_gate, sample_kind, baseline_name
):
    copy_sample(SAMPLES / f"v1-{sample_kind}")

    report = run_gate(f"check -b {baseline_name} --format json").json

    assert report["verdict"] == "pass"
    assert report["baseline"]["overall"].items() <= report["candidate"]["overall"].items()


@pytest.mark.parametrize("sample_name", ["v1-edits", "v1-adopted", "v1-unlabelled", "v1-owed"])
def test_v1_record_verifies(run_gate, sample_name):
    copy_sample(SAMPLES / sample_name)
    assert run_gate("verify record.json").stdout.startswith("VERIFIED")


@pytest.mark.parametrize("release", ["0.1.0", "9.9.9"])
@pytest.mark.parametrize(
    ("original_entry", "edited_entry"),
    [
        ('"accuracy": 0.8333333333333334', '"accuracy": 0.99'),
        ('"tp": 3', '"tp": 30'),
        ('"status": "waived"', '"status": "pass"'),
    ],
)
def test_verify_detects_edited_value_in_record_of_any_release(
    run_gate, write_file, release, original_entry, edited_entry
):
    copy_sample(SAMPLES / "v1")
    record_text = Path("record.json").read_text().replace('"0.1.0"', f'"{release}"')
    assert original_entry in record_text
    write_file("record.json", record_text.replace(original_entry, edited_entry))

    assert "was edited" in run_gate("verify", "record.json").stdout


def test_verify_fails_passing_record_that_current_rules_would_fail(run_gate):
    copy_sample(SAMPLES / "v1-swamped")

    result = run_gate("verify record.json")

    assert result.exit_code == 1
    assert "its figures are reproduced, but today's rules are stricter" in result.stdout
    assert "class rare: lost: swamped" in result.stdout
