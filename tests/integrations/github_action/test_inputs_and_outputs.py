"""The Action's inputs, its outputs and its install step."""

import os
import runpy
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from gate.integrations.github_action.inputs import build_check_arguments
from tests.helpers import ROOT


def test_step_scripts_do_not_interpolate_expressions():
    """An input that is interpolated into a script would allow shell injection."""
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]

    assert not any("${{" in step.get("run", "") for step in steps)


@pytest.mark.skipif(os.name != "posix", reason="the workflow's self-test covers Windows")
def test_failing_check_writes_outputs_annotation_summary_and_reports(
    run_action, github_server, write_file
):
    # A package named `gate` in the workspace must not shadow the installed package.
    write_file(
        "gate/__init__.py", "raise SystemExit('the change under review ran in place of the gate')"
    )
    # This wrapper replaces the install step, which the CI workflow's self-test covers.
    python_wrapper = write_file(
        "temp/capability-gate/bin/python", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n'
    )
    os.chmod(python_wrapper, 0o755)

    result = run_action(use_bash=True, reports="out/a b.html\nr.xml\n", args="--as-of '2027-01-01'")

    assert result.outputs == {"verdict": "fail", "exit-code": "1", "lost": '["C"]'}
    assert (
        "::error file=gate.yaml,line=3,title=capability-gate::class C: recall 0.000" in result.log
    )
    assert "class `C` is lost" in result.step_summary
    assert Path("out/a b.html").exists()
    assert github_server.posted_comments == []


def test_install_step_pins_every_dependency_with_lock_file(monkeypatch):
    calls = []
    monkeypatch.setenv("RUNNER_TEMP", "temp")
    monkeypatch.setattr("venv.create", lambda *_, **__: None)
    monkeypatch.setattr("subprocess.call", lambda command, cwd: calls.append((command, cwd)))

    runpy.run_path(str(ROOT / "action.py"))["install"]()

    [(pip_command, working_directory)] = calls
    [constraint_option] = [option for option in pip_command if option.startswith("--constraint=")]
    lock_text = (working_directory / constraint_option.removeprefix("--constraint=")).read_text()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for requirement in (*project["dependencies"], *project["optional-dependencies"]["xlsx"]):
        package_name = requirement.partition(">")[0]
        assert f"\n{package_name}==" in lock_text


def test_empty_path_inputs_default_to_policy_data(run_action, write_file):
    write_file(
        "gate.yaml",
        "{version: 1, labels: [A, B, C], data: {baseline: old.json, candidate: new.json}}",
    )

    assert run_action(baseline="", candidate="").outputs["lost"] == '["C"]'


@pytest.mark.parametrize(
    "inputs", [{"candidate": "$(touch ran)"}, {"no_baseline": "yes"}, {"args": "--help"}]
)
def test_invalid_input_exits_with_2_without_shell_expansion(run_action, inputs):
    assert run_action(**inputs).outputs["exit-code"] == "2"
    assert not Path("ran").exists()


def test_args_input_preserves_backslashes_on_windows():
    env = {
        "GATE_ARGS": r"""--flips out\flips.csv --record "a b\#1.json" """,
        "RUNNER_OS": "Windows",
    }

    assert build_check_arguments(env) == ["--flips", r"out\flips.csv", "--record", r"a b\#1.json"]
