"""`gate check --base-ref` with a baseline in DVC or Git LFS, tested with the real programs."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.helpers import BASELINE_MATRIX, CANDIDATE_MATRIX, make_policy

CHECK_COMMAND = "check -c new.json --format json --base-ref main -b"
BASELINE_PATH = "data/old.json"


def require_program(program):
    """Return a mark that skips a test unless `program` is on the PATH."""
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture
def run_dvc(run_git, write_file, monkeypatch, tmp_path_factory):
    """Create a DVC project with a policy and a candidate, and return a function that runs dvc."""
    config_directory = tmp_path_factory.mktemp("dvc")
    (config_directory / "config").write_text("[core]\nanalytics = false\ncheck_update = false\n")
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    monkeypatch.setenv("DVC_GLOBAL_CONFIG_DIR", str(config_directory))
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(config_directory / "site"))

    def run_command(command):
        subprocess.run(["dvc", *command.split()], check=True, capture_output=True)

    run_command("init")
    write_file("gate.yaml", make_policy("ABC"))
    write_file("new.json", BASELINE_MATRIX)
    return run_command


def commit_changes(run_git):
    run_git("add", ".")
    run_git("commit", "-qm", "Store the baseline")


def assert_baseline_is_read_at_base_ref(run_gate, write_file):
    """Overwrite both models with one that loses class C, and assert that the loss is reported."""
    for path in (BASELINE_PATH, "new.json"):
        write_file(path, CANDIDATE_MATRIX)
    assert run_gate(CHECK_COMMAND, BASELINE_PATH).json["lost"] == ["C"]


@require_program("dvc")
@pytest.mark.parametrize(
    ("pipeline_path", "stage"),
    [
        ("dvc.yaml", {"wdir": "data", "outs": ["old.json"]}),
        ("steps/dvc.yaml", {"outs": ["../data/old.json"]}),
    ],
    ids=["wdir", "parent directory"],
)
def test_dvc_stage_output_is_read_at_base_ref(
    run_gate, write_file, run_git, run_dvc, pipeline_path, stage
):
    write_file(BASELINE_PATH, BASELINE_MATRIX)
    write_file(pipeline_path, {"stages": {"evaluate": stage | {"cmd": "true"}}})
    run_dvc(f"commit --force {pipeline_path}")
    commit_changes(run_git)

    assert_baseline_is_read_at_base_ref(run_gate, write_file)


@require_program("dvc")
def test_dvc_directory_is_read_from_external_cache(
    run_gate, write_file, run_git, run_dvc, tmp_path_factory
):
    cache_directory = tmp_path_factory.mktemp("cache")
    remote_directory = tmp_path_factory.mktemp("remote")
    run_dvc(f"cache dir {cache_directory}")
    run_dvc(f"remote add -d store {remote_directory}")
    write_file(BASELINE_PATH, BASELINE_MATRIX)
    write_file("data/notes.txt", "one")
    run_dvc("add data")
    commit_changes(run_git)
    run_dvc("push")

    # The directory's hash changes, but the baseline in it does not.
    write_file("data/notes.txt", "two")
    run_dvc("add data")
    assert run_gate(CHECK_COMMAND, BASELINE_PATH).exit_code == 0
    assert run_gate(CHECK_COMMAND, "data/*.json").exit_code == 0

    shutil.rmtree(cache_directory)
    assert "`dvc fetch --all-commits`" in run_gate(CHECK_COMMAND, BASELINE_PATH).stderr

    # This overwrites the baseline without `dvc add`, so DVC has no record of the change.
    run_dvc("fetch --all-commits")
    assert_baseline_is_read_at_base_ref(run_gate, write_file)


@require_program("git-lfs")
def test_git_lfs_baseline_is_read_from_external_storage(
    run_gate, write_file, run_git, monkeypatch, tmp_path_factory
):
    storage_directory = tmp_path_factory.mktemp("storage")
    remote_directory = tmp_path_factory.mktemp("remote")
    run_git("init", "-q", "--bare", str(remote_directory))
    run_git("remote", "add", "origin", remote_directory.as_uri())
    run_git("lfs", "install", "--local")
    run_git("config", "lfs.storage", str(storage_directory))
    run_git("lfs", "track", "data/*")
    write_file("gate.yaml", make_policy("ABC"))
    for path in (BASELINE_PATH, "new.json"):
        write_file(path, BASELINE_MATRIX)
    commit_changes(run_git)
    run_git("push", "-q", "origin", "main")
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")

    assert run_gate(CHECK_COMMAND, BASELINE_PATH).exit_code == 0
    assert_baseline_is_read_at_base_ref(run_gate, write_file)

    # If the object is missing, the error gives a git command in backticks that fetches it.
    shutil.rmtree(storage_directory / "objects")
    suggested_command = run_gate(CHECK_COMMAND, BASELINE_PATH).stderr.split("`")[1]
    run_git(*suggested_command.split()[1:])
    assert_baseline_is_read_at_base_ref(run_gate, write_file)


def test_error_suggests_installing_dvc_if_project_uses_it(
    run_gate, write_file, run_git, monkeypatch
):
    write_file(".dvc/config", "")
    write_file("gate.yaml", make_policy("ABC"))
    commit_changes(run_git)
    for path in ("old.json", "new.json"):
        write_file(path, BASELINE_MATRIX)

    # Leave only git on the PATH.
    os.mkdir("bin")
    os.symlink(shutil.which("git"), "bin/git")
    monkeypatch.setenv("PATH", str(Path("bin").resolve()))

    assert "install DVC" in run_gate(CHECK_COMMAND, "old.json").stderr
