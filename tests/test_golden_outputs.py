"""Golden-file tests of the complete terminal output and the report files.

Each directory in cases/ has input files, a `commands` file, and the `expected` outputs. After an
intended change to the output, run `pytest tests/test_golden_outputs.py --update-cases` and review
the diff.
"""

import re
import shutil
from pathlib import Path

import pytest

import gate

CASE_DIRECTORIES = sorted(path.parent for path in Path(__file__).parent.glob("cases/*/commands"))


def normalize_output(text):
    """Return `text` without the parts that vary between runs.

    The version and the date become placeholders. Long floats, such as confidence bounds, are
    rounded to 8 decimals.
    """
    text = text.replace(gate.__version__, "VERSION")
    text = re.sub(r"<td>on [\d-]+(, as of [\d-]+)?,", "<td>on DAY,", text)
    return re.sub(r"\d\.\d{12,}", lambda match: f"{float(match[0]):.8f}", text)


def collect_outputs(run_gate):
    """Run each line of the `commands` file, and return the normalized outputs by file name."""
    transcript = ""
    for command in Path("commands").read_text().splitlines():
        exit_code, stdout, stderr = run_gate(command.removeprefix("gate "))
        transcript += f"$ {command}\n{stdout}{stderr}[exit code {exit_code}]\n"

    outputs = {"terminal.txt": transcript}
    for path in Path("out").glob("*"):
        if path.name != "gate.schema.json":
            outputs[path.name] = path.read_text("utf-8")
    return {file_name: normalize_output(text) for file_name, text in outputs.items()}


def write_golden_files(directory, outputs):
    """Replace the contents of `directory` with `outputs`, which maps file names to text."""
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    for file_name, text in outputs.items():
        (directory / file_name).write_text(text, "utf-8", newline="\n")


@pytest.mark.parametrize("case_directory", CASE_DIRECTORIES, ids=lambda directory: directory.name)
def test_command_outputs_match_golden_files(case_directory, run_gate, request):
    shutil.copytree(case_directory, ".", dirs_exist_ok=True)
    expected_directory = case_directory / "expected"

    outputs = collect_outputs(run_gate)
    if request.config.getoption("--update-cases"):
        write_golden_files(expected_directory, outputs)

    assert sorted(outputs) == sorted(path.name for path in expected_directory.iterdir())
    for file_name, text in outputs.items():
        assert text == (expected_directory / file_name).read_text("utf-8"), file_name
