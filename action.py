"""Run one of the two steps of `action.yml`: `python action.py install|check`.

This script runs outside the gate's virtual environment, so it imports only the standard library.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

SOURCE_DIRECTORY = Path(__file__).parent
VENV_DIRECTORY = Path(os.environ["RUNNER_TEMP"], "capability-gate")
VENV_PYTHON = VENV_DIRECTORY / ("Scripts" if os.name == "nt" else "bin") / "python"
# Isolated mode (-I) keeps the working directory off `sys.path`, so a directory named `gate` or
# `pip` in the change under review cannot shadow the installed package.
RUN_MODULE_COMMAND = [str(VENV_PYTHON), "-I", "-m"]


def install() -> int:
    """Install the gate in a new virtual environment, and return pip's exit code.

    `requirements.lock` pins the dependencies to the versions that the gate is tested with.
    """
    venv.create(VENV_DIRECTORY, with_pip=True, symlinks=os.name != "nt")
    pip_options = ["--quiet", "--disable-pip-version-check", "--constraint=requirements.lock"]
    command = [*RUN_MODULE_COMMAND, "pip", "install", *pip_options, ".[xlsx]"]
    return subprocess.call(command, cwd=SOURCE_DIRECTORY)


def run_check() -> int:
    """Run the Action's check in the virtual environment, and return its exit code."""
    return subprocess.call([*RUN_MODULE_COMMAND, "gate.cli.github_action"])


if __name__ == "__main__":
    steps = {"install": install, "check": run_check}
    run_step = steps[sys.argv[1]]
    sys.exit(run_step())
