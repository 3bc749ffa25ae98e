"""Reading the evaluation logs of Inspect, promptfoo and lm-evaluation-harness.

The logs in examples/harnesses are real output of those tools.
"""

import gzip
import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest

import gate
from tests.helpers import ROOT, capture_error_message, filter_checks, make_policy

LOG_DIRECTORY = ROOT / "examples" / "harnesses"
LOG_STEMS = {"baseline": "old", "candidate": "new"}
"""The name of each model's example log, without its extension."""


def run_init_check_accept(run_gate, baseline_log, candidate_log, *init_flags):
    """Return the JSON report that compares two logs, whose paths are relative to `LOG_DIRECTORY`.

    Also assert that `candidate_log`, once accepted, is identical to the stored baseline.
    """
    candidate_path = LOG_DIRECTORY / candidate_log
    init_result = run_gate("init -b baseline.csv", LOG_DIRECTORY / baseline_log, *init_flags)
    assert init_result.exit_code == 0
    report = run_gate("check --format json -c", candidate_path).json

    assert run_gate("accept --force -c", candidate_path).exit_code == 0
    report_after_accept = run_gate("check --format json -c", candidate_path).json
    assert filter_checks(report_after_accept, limit="identical")
    return report


def read_inspect_entry(log_name, entry_name):
    """Return the parsed JSON entry `entry_name` of the `.eval` archive `log_name`."""
    return json.loads(ZipFile(LOG_DIRECTORY / log_name).read(entry_name))


def make_inspect_log(task="t", scorer="match", epochs=1, **metadata):
    """Return an Inspect JSON log of 5 items that have `metadata` and pass in every epoch."""
    scores = {scorer: {"value": "C"}}
    samples = [
        {"id": item_id, "epoch": epoch, "scores": scores, "metadata": metadata}
        for item_id in range(5)
        for epoch in range(epochs)
    ]
    return {"status": "success", "eval": {"task": task}, "plan": {}, "samples": samples}


def read_promptfoo_log(stem):
    """Return the parsed example log promptfoo/`stem`.json."""
    return json.loads((LOG_DIRECTORY / f"promptfoo/{stem}.json").read_text())


@pytest.fixture
def inspect_json_log():
    """The example baseline log, converted from the `.eval` format to Inspect's JSON format."""
    samples = read_inspect_entry("inspect/old.eval", "summaries.json")
    return read_inspect_entry("inspect/old.eval", "header.json") | {"samples": samples}


def test_inspect_accuracy_matches_log_header_with_errored_item_as_failure(run_gate):
    report = run_init_check_accept(run_gate, "inspect/old.eval", "inspect/new.eval")

    assert report["lost"] == ["squares"]
    assert report["candidate"]["groups"] == 24
    for model, stem in LOG_STEMS.items():
        header = read_inspect_entry(f"inspect/{stem}.eval", "header.json")
        (score,) = header["results"]["scores"]
        pass_count = score["metrics"]["accuracy"]["value"] * score["scored_samples"]
        # One of the 24 items errored. Inspect excludes it, and the gate counts it as a failure.
        assert score["scored_samples"] == 23
        assert report[model]["overall"]["accuracy"] == pytest.approx(pass_count / 24)


def test_inspect_json_log_has_same_counts_as_eval_archive(inspect_json_log):
    expected = gate.score(LOG_DIRECTORY / "inspect/old.eval").to_dict()["counts"]
    assert gate.score(inspect_json_log).to_dict()["counts"] == expected


def test_inspect_log_of_unfinished_run_is_rejected(inspect_json_log):
    cancelled_log = inspect_json_log | {"status": "cancelled"}
    truncated_log = inspect_json_log | {"samples": inspect_json_log["samples"][:40]}

    assert "status is 'cancelled'" in capture_error_message(cancelled_log, function=gate.score)
    assert "holds 40 of its 48" in capture_error_message(truncated_log, function=gate.score)


def test_inspect_log_with_two_scorers_is_rejected_as_ambiguous(inspect_json_log):
    inspect_json_log["samples"][0]["scores"]["judge"] = {"value": "C"}
    assert "'match', 'judge'" in capture_error_message(inspect_json_log, function=gate.score)


def test_inspect_log_with_non_numeric_sample_count_is_rejected():
    log = make_inspect_log() | {"results": {"total_samples": "x"}}
    assert "is damaged" in capture_error_message(log, function=gate.score)


def test_inspect_logs_with_different_scorers_are_different_test_sets(run_gate, write_file):
    write_file("gate.yaml", json.dumps(make_policy(["t"], task="graded")))
    write_file("old.json", make_inspect_log(scorer="exact"))
    write_file("new.json", make_inspect_log(scorer="includes"))

    assert run_gate("accept -c old.json -b b.csv").exit_code == 0
    for baseline_path in ("old.json", "b.csv"):
        assert "different test sets" in run_gate("check -c new.json -b", baseline_path).stderr


def test_inspect_directory_may_mix_formats_scorers_epochs_and_metadata(run_gate, write_file):
    write_file("logs/a.json", make_inspect_log("a", "match", epochs=2, subject="law"))
    write_file("logs/b.json", make_inspect_log("b", "choice"))
    shutil.copy(LOG_DIRECTORY / "inspect/old.eval", "logs")
    write_file("logs/logs.json", {"old.eval": {"status": "success"}})  # a manifest, not a log

    assert run_gate("init logs -b b.csv").stderr == ""
    report = run_gate("check --format json").json

    assert {"law", "b", "squares"} <= report["candidate"]["classes"].keys()
    assert report["candidate"]["groups"] == 5 + 5 + 24


def test_inspect_sample_metadata_provides_slice_columns():
    policy = make_policy(["t"], task="graded", slices={"columns": ["level"], "min_support": 1})
    log = make_inspect_log(level="hard")

    report = gate.check(policy, baseline=log, candidate=log)

    assert "hard" in json.dumps(report.to_dict()["slices"])


def test_promptfoo_accuracy_matches_log_statistics(run_gate):
    report = run_init_check_accept(run_gate, "promptfoo/old.json", "promptfoo/new.json")

    assert report["summary"].startswith("class divides is lost, although accuracy rose")
    for model, stem in LOG_STEMS.items():
        statistics = read_promptfoo_log(stem)["results"]["stats"]
        assert statistics["errors"] == 2
        assert report[model]["overall"]["accuracy"] == statistics["successes"] / 10


def test_promptfoo_log_with_two_providers_requires_provider_option():
    log = read_promptfoo_log("old")
    rows = log["results"]["results"]
    rows += [row | {"provider": {"id": "other"}, "promptIdx": 1, "success": True} for row in rows]

    assert "'scripted', 'other'" in capture_error_message(log, function=gate.score)
    assert gate.score(log, provider="other").to_dict()["overall"]["accuracy"] == 1


def test_promptfoo_tests_and_providers_with_equal_names_are_not_merged():
    log = read_promptfoo_log("old")
    rows = log["results"]["results"]
    class_count = len(gate.score(log).to_dict()["classes"])

    for row in rows:
        row["testCase"]["description"] = "alike"
    assert len(gate.score(log).to_dict()["classes"]) == class_count

    message = capture_error_message(log, function=gate.score, provider="other")
    assert "offers as the provider" in message

    rows += [row | {"promptIdx": 1} for row in rows]
    assert "have the same name" in capture_error_message(log, function=gate.score)


@pytest.mark.parametrize("metric", ["acc", "acc_norm"])
def test_lm_eval_pass_rates_match_results_file_for_selected_metric(run_gate, metric):
    assert "'acc', 'acc_norm'" in run_gate("init", LOG_DIRECTORY / "lm-eval/old").stderr

    report = run_init_check_accept(run_gate, "lm-eval/old", "lm-eval/new", "--grade-column", metric)

    for model, stem in LOG_STEMS.items():
        (results_path,) = (LOG_DIRECTORY / "lm-eval" / stem).glob("*/results_*.json")
        for task, task_results in json.loads(results_path.read_text())["results"].items():
            expected = task_results[f"{metric},none"]
            assert report[model]["classes"][task]["pass_rate"] == pytest.approx(expected)
    assert not filter_checks(report, metric="precision")


def test_lm_eval_directory_is_validated_for_changed_missing_and_repeated_samples(run_gate):
    shutil.copytree(LOG_DIRECTORY / "lm-eval/old", "logs")
    assert run_gate("init logs --grade-column acc -b baseline.csv").exit_code == 0
    (samples_path,) = Path("logs").glob("*/samples_sums*")
    samples = samples_path.read_text()
    with_changed_document = samples.replace('"doc_hash": "', '"doc_hash": "0', 1)
    without_first_sample = samples.partition("\n")[2]
    with_second_filter = samples + samples.replace('"filter": "none"', '"filter": "other"')

    for content, expected_error in (
        (with_changed_document, "different test sets"),
        (without_first_sample, "has 9 of its 10 samples"),
    ):
        samples_path.write_text(content)
        result = run_gate("check")
        assert result.exit_code == 2
        assert expected_error in result.stderr

    samples_path.write_text(with_second_filter)
    assert run_gate("check").exit_code == 0

    shutil.copytree(LOG_DIRECTORY / "lm-eval/new", "logs", dirs_exist_ok=True)
    assert "several dates" in run_gate("check").stderr


def test_lm_eval_directory_of_gzipped_samples_is_read_from_base_ref(run_gate, write_file, run_git):
    shutil.copytree(LOG_DIRECTORY / "lm-eval/old", "logs")
    for path in list(Path("logs").glob("*/samples_*")):
        Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    write_file("logs/README.md", "The released model.")
    policy = make_policy(["sums", "squares"], task="graded", input={"grade": "acc"})
    write_file("gate.yaml", json.dumps(policy))
    run_git("add", "-A")
    run_git("commit", "-m", "Adopt")

    assert run_gate("check -b logs -c logs --base-ref main").exit_code == 0


def test_lm_eval_sample_files_with_same_name_in_two_directories_are_both_read(write_file):
    for task in ("sums", "squares"):
        (samples_path,) = (LOG_DIRECTORY / "lm-eval/old").glob(f"*/samples_{task}*")
        write_file(f"logs/{task}/samples.jsonl", samples_path.read_text())
    expected = gate.score(LOG_DIRECTORY / "lm-eval/old", grade_column="acc").to_dict()["examples"]

    assert gate.score("logs", grade_column="acc").to_dict()["examples"] == expected
