"""Command-line options, and fixtures that run the command in a temporary directory."""

import compileall
import gc
import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from gate.cli.main import main
from tests.helpers import ROOT


def pytest_configure(config):
    settings.register_profile(
        "seeded",
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=60 if config.getoption("--thorough") else 15,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")
    # The tests start about a hundred subprocesses, which would each compile the package again.
    compileall.compile_dir(ROOT / "gate", quiet=2)
    if "PYTEST_XDIST_WORKER" in os.environ:  # one worker per core, so more threads only contend
        for name in ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
            os.environ.setdefault(name, "1")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--thorough"):
        deselected = [item for item in items if item.get_closest_marker("thorough")]
        config.hook.pytest_deselected(items=deselected)
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]


def pytest_collection_finish():
    """Exclude the imported libraries' objects from garbage collection, which saves time."""
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_addoption(parser):
    parser.addoption("--update-cases", action="store_true", help="rewrite tests/cases/*/expected")
    parser.addoption("--thorough", action="store_true", help="run more cases, as CI does")
    parser.addoption("--rounds", type=int, help="trials for each case of test_no_hiding")


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def write_file(tmp_path, monkeypatch):
    """Change to a temporary directory, and return a function that writes text, bytes or JSON."""
    monkeypatch.chdir(tmp_path)

    def write_content(name, content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write_content


@pytest.fixture
def run_gate(write_file, capsys):
    """Return a function that runs `gate` in this process and returns its `CommandResult`."""

    def run_command(command, *arguments):
        exit_code = main([*command.split(), *map(str, arguments)])
        result = CommandResult(exit_code, *capsys.readouterr())
        assert "internal error" not in result.stderr
        return result

    return run_command


@pytest.fixture
def run_git(write_file):
    """Create a git repository, and return a function that runs git and returns its stdout."""

    def run_command(*arguments):
        identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    run_command("init", "-q", "-b", "main")
    return run_command
