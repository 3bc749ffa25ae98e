"""The policy's `data` section, which gives the default paths of the input files."""

import gate
from tests.cli.tables import BASELINE_TABLE, CANDIDATE_TABLE
from tests.helpers import capture_error_message, drop_columns, format_csv, make_policy


def test_check_rejects_missing_candidate_path(run_gate, write_file):
    write_file("gate.yaml", make_policy())
    assert "data.candidate" in run_gate("check").stderr


def test_check_rejects_data_paths_that_name_the_same_file(run_gate, write_file):
    write_file("gate.yaml", make_policy(data={"baseline": "p.csv", "candidate": "./p.csv"}))
    assert "the same file" in run_gate("check").stderr


def test_check_rejects_output_path_equal_to_data_path(run_gate, write_file):
    write_file("gate.yaml", make_policy(data={"baseline": "b.json", "candidate": "c.json"}))
    for path in ("b.json", "c.json"):
        write_file(path, [[5, 0], [0, 5]])
        assert "overwrite an input" in run_gate(f"check -o {path}").stderr


def test_record_covers_truth_file_named_in_policy(run_gate, write_file):
    truth_csv = format_csv(drop_columns(BASELINE_TABLE, "prediction"))
    write_file("gold.csv", truth_csv)
    write_file("p.csv", format_csv(drop_columns(BASELINE_TABLE, "truth", "lang")))
    run_gate("init -b b.csv --truth gold.csv", "p.csv")

    assert run_gate("check --record r/r.json --approver ml-team").exit_code == 0
    assert run_gate("verify r/r.json").exit_code == 0

    write_file("gold.csv", truth_csv + "\n")
    assert "the truth has changed" in run_gate("verify r/r.json").stdout


def test_python_check_of_single_model_requires_candidate_keyword(init_gate):
    init_gate(BASELINE_TABLE)

    assert "candidate=" in capture_error_message("gate.yaml", CANDIDATE_TABLE)
    assert not gate.check("gate.yaml", candidate=CANDIDATE_TABLE)
    assert not gate.check("gate.yaml", BASELINE_TABLE, candidate=CANDIDATE_TABLE)
