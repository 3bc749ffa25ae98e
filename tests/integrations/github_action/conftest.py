"""Fixtures that run the GitHub Action against a mock GitHub server."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest
import yaml

from gate.cli.github_action import main
from tests.helpers import BASELINE_MATRIX, CANDIDATE_MATRIX, ROOT, make_policy
from tests.integrations.github_action.mock_github import BASIC_CREDENTIALS, TOKEN, MockGitHubServer

ACTION_METADATA = yaml.safe_load((ROOT / "action.yml").read_text())
CHECK_STEP = ACTION_METADATA["runs"]["steps"][-1]
TEST_INPUTS = {"base-ref": "", "token": TOKEN, "baseline": "old.json", "candidate": "new.json"}
"""The inputs whose defaults in the tests differ from those in action.yml."""


class ActionResult(NamedTuple):
    outputs: dict
    log: str
    step_summary: str


def build_step_env(input_overrides, matrix):
    """Return the `env` of the check step, with each `${{ expression }}` replaced by its value.

    `input_overrides` has the Action's input names as keys, with underscores for hyphens.
    """
    inputs = {name: spec.get("default") for name, spec in ACTION_METADATA["inputs"].items()}
    inputs |= TEST_INPUTS
    inputs |= {name.replace("_", "-"): value for name, value in input_overrides.items()}
    expression_values = {f"inputs.{name}": value for name, value in inputs.items()} | {
        "toJSON(matrix)": json.dumps(matrix),
        "steps.python.outputs.python-path": sys.executable,
    }
    return {
        name: expression_values[template.split()[1]] for name, template in CHECK_STEP["env"].items()
    }


@pytest.fixture
def github_server(tmp_path):
    """Start a mock GitHub server that serves the git repository in `tmp_path`."""
    with MockGitHubServer(tmp_path) as server:
        poll_interval = 0.01
        threading.Thread(target=server.serve_forever, args=(poll_interval,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def run_action(write_file, tmp_path, github_server, capsys, monkeypatch):
    """Return a function that runs the Action's check step and returns its `ActionResult`.

    The step gets a GitHub runner's environment variables, overridden by `env`. It runs in this
    process, or through its bash script if `use_bash` is true. `matrix` is the job's matrix entry,
    and other keyword arguments are inputs. With the default inputs, the candidate loses class C.

    On teardown, the fixture asserts that no file contains the token.
    """
    policy = make_policy("ABC", each_class={"recall": {"min": 0.5}})
    write_file("gate.yaml", yaml.safe_dump(policy))
    write_file("old.json", BASELINE_MATRIX)
    write_file("new.json", CANDIDATE_MATRIX)
    write_file("event.json", {"pull_request": {"number": 7, "head": {"sha": "c0ffee"}}})
    # This credential helper would write to disk any token that git passed to it.
    write_file("home/.gitconfig", "[credential]\nhelper = store\n")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def run_check_step(*, env=(), matrix=None, use_bash=False, **inputs):
        output_path = Path(write_file(tmp_path / "output", ""))
        summary_path = Path(write_file(tmp_path / "summary", ""))
        step_env = {
            **build_step_env(inputs, matrix),
            "GITHUB_API_URL": github_server.url,
            "GITHUB_SERVER_URL": github_server.url,
            "GITHUB_OUTPUT": output_path,
            "GITHUB_STEP_SUMMARY": summary_path,
            "GITHUB_WORKSPACE": Path.cwd(),
            "GITHUB_REPOSITORY": "team/model",
            "GITHUB_EVENT_PATH": tmp_path / "event.json",
            "GITHUB_ACTION_PATH": ROOT,
            "RUNNER_TEMP": tmp_path / "temp",
            **dict(env),
        }

        capsys.readouterr()  # discard the output of earlier commands
        with patch.dict(os.environ, {name: str(value) for name, value in step_env.items()}):
            if use_bash:
                bash = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c"]
                process = subprocess.run([*bash, CHECK_STEP["run"]], capture_output=True, text=True)
                exit_code = process.returncode
                log = process.stdout + process.stderr
            else:
                exit_code = main()
                log = "".join(capsys.readouterr())

        outputs = dict(line.split("=", 1) for line in output_path.read_text().splitlines())
        assert outputs.keys() == ACTION_METADATA["outputs"].keys()
        assert outputs["exit-code"] == str(exit_code)
        assert "internal error" not in log
        assert TOKEN not in log + "".join(github_server.posted_comments)
        return ActionResult(outputs, log, summary_path.read_text("utf-8"))

    yield run_check_step

    for path in filter(Path.is_file, tmp_path.rglob("*")):
        content = path.read_bytes()
        assert not any(secret.encode() in content for secret in (TOKEN, BASIC_CREDENTIALS)), path
