"""The documentation's code blocks run, its links resolve, and its reference matches the code."""

import argparse
import importlib.util
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

import gate
from gate.cli.arguments import build_parser
from gate.io.columns.names import CONVENTIONAL_NAMES, normalize_column_name
from gate.metrics.definitions import METRICS
from gate.policy.loader import load_policy
from tests.helpers import (
    ROOT,
    capture_error_message,
    format_csv,
    make_param,
    make_policy,
    make_prediction_tables,
    select_rows,
)

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SLOW_PAGE_NAMES = "adopt.md", "retraining.md", "scores.md"
INPUTS_REFERENCE = (ROOT / "docs/reference/inputs.md").read_text("utf-8")
HAS_MLFLOW = importlib.util.find_spec("mlflow") is not None

SKIPPED_BLOCK_PREFIXES = ["pip install", "python benchmarks/"]
"""The CI workflow already runs the installation, and the benchmarks take minutes."""
if not shutil.which("cosign"):
    SKIPPED_BLOCK_PREFIXES.append("cosign")
if not HAS_MLFLOW:
    SKIPPED_BLOCK_PREFIXES.append("$ python examples/mlflow/")

BASELINE, CANDIDATE = make_prediction_tables(
    ("A", "A", "A", 40), ("A", "B", "A", 3), ("B", "B", "B", 20), ("C", "C", "C", 9)
)
ROW_COUNT = len(CANDIDATE["id"])


def read_project_file(relative_path):
    return (ROOT / relative_path).read_text("utf-8")


def extract_code_blocks(markdown):
    """Return (language, code) for each fenced code block in `markdown`."""
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", markdown)


def run_bash(script):
    """Run `script` with this interpreter's `gate` on the PATH, and return the completed process."""
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True)


def check_shell_block(script):
    """Assert that `script` exits with 0. A cosign script first gets a key pair."""
    if script.startswith("cosign"):
        script = f"cd archive; export COSIGN_PASSWORD=test; cosign generate-key-pair\n{script}"
    process = run_bash(script)
    assert process.returncode == 0, process


def check_console_block(transcript):
    """Assert that each `$ command` prints the lines that follow it. "..." matches any text."""
    for command, expected_stdout in re.findall(r"(?ms)^\$ (.*?)\n(.*?)(?=^\$ |\Z)", transcript):
        process = run_bash(command)
        pattern = re.escape(expected_stdout).replace(r"\.\.\.", "(?s:.*)")
        assert re.fullmatch(pattern, process.stdout), process


def check_yaml_block(text):
    """Validate a GitHub workflow, a pre-commit configuration, a GitLab job or a policy."""
    document = yaml.safe_load(text)
    if "jobs" in document:
        check_github_job(document["jobs"]["gate"])
    elif "repos" in document:
        check_pre_commit_config(document)
    elif "gate" in document:
        check_gitlab_job(document["gate"])
    else:
        is_complete_policy = "labels" in document
        policy_text = text if is_complete_policy else f"version: 1\nlabels: [A, B, C]\n{text}"
        Path("docs.yaml").write_text(policy_text)
        load_policy("docs.yaml")


def check_github_job(job):
    """Assert that `job` passes only inputs that the Action declares, and has read-only contents."""
    inputs = job["steps"][-1].get("with", {})
    assert inputs.keys() <= yaml.safe_load(read_project_file("action.yml"))["inputs"].keys()
    assert job["permissions"]["contents"] == "read"


def check_pre_commit_config(config):
    """Assert that `config` uses the project's hook, and that the hook accepts gate.yaml."""
    (hook,) = yaml.safe_load(read_project_file(".pre-commit-hooks.yaml"))
    assert config["repos"][0]["hooks"] == [{"id": hook["id"]}]
    assert re.search(hook["files"], "ml/gate.yaml")
    check_shell_block(f"{hook['entry']} gate.yaml")


def check_gitlab_job(job):
    """Assert that the script of `job` succeeds and writes its JUnit artifact."""
    check_shell_block("\n".join(job["script"]))
    assert Path(job["artifacts"]["reports"]["junit"]).exists()


def run_query(query, baseline, candidate):
    """Load the two prediction tables into SQLite, and return the DataFrame that `query` selects."""
    connection = sqlite3.connect(":memory:")
    for model_name, table in (("baseline", baseline), ("candidate", candidate)):
        pd.DataFrame(table).to_sql(f"{model_name}_predictions", connection)
    counts = pd.read_sql(query, connection)
    connection.close()
    return counts


def check_sql_block(query):
    """Assert that the counts from `query` give the same checks as the rows, or else an error."""
    policy = make_policy("ABC", each_class={"f1": {"max_drop": 0}})
    column_options = {"baseline_column": "baseline", "candidate_column": "candidate"}
    run_query(query, BASELINE, CANDIDATE).to_csv("counts.csv", index=False)
    report = gate.check(policy, None, "counts.csv", **column_options).to_dict()
    assert report["checks"] == gate.check(policy, BASELINE, CANDIDATE).to_dict()["checks"]

    # Different test sets must be an error, even if a missing prediction counts as an abstention.
    policy["unknown_predictions"] = "abstain"
    with_missing_row = select_rows(CANDIDATE, range(1, ROW_COUNT))
    with_duplicate_row = select_rows(CANDIDATE, [0, *range(ROW_COUNT)])
    with_different_truth = CANDIDATE | {"truth": CANDIDATE["truth"][::-1]}
    for mismatched_table in (with_missing_row, with_duplicate_row, with_different_truth):
        for tables in ((BASELINE, mismatched_table), (mismatched_table, BASELINE)):
            counts = run_query(query, *tables)
            assert "empty truth" in capture_error_message(policy, None, counts, **column_options)


def check_python_block(code):
    """Execute `code`, or save it for later blocks if it starts with a `# name.py` comment."""
    if file_name_match := re.match(r"# (\w+\.py)", code):
        Path(file_name_match[1]).write_text(code)
    else:
        exec(code, {})


BLOCK_CHECKERS = {
    "sh": check_shell_block,
    "console": check_console_block,
    "yaml": check_yaml_block,
    "sql": check_sql_block,
    "python": check_python_block,
}


def assert_links_resolve(page):
    """Assert that each relative link in `page` names an existing file, and an existing heading."""
    links = re.findall(r"\]\((?!https:)([^)#]+)#?([^)]*)\)", page.read_text("utf-8"))
    for target, anchor in links:
        target_path = page.parent / target
        assert target_path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target_path.read_text("utf-8"))
            assert anchor in map(to_anchor, headings)


def to_anchor(heading):
    return re.sub(r"[^\w ]", "", heading).lower().replace(" ", "-")


def make_page_param(page):
    """Return the pytest parameter set for `page`, with the marks that its code blocks need."""
    if page.name == "sign-off.md":
        return pytest.param(page, marks=[pytest.mark.mlflow] if HAS_MLFLOW else [])
    return make_param(page.name not in SLOW_PAGE_NAMES, page)


@pytest.mark.skipif(os.name != "posix", reason="the docs' commands are for a POSIX shell")
@pytest.mark.parametrize("page", list(map(make_page_param, PAGES)), ids=lambda page: page.name)
def test_page_links_resolve_and_code_blocks_run(page, write_file, run_git):
    assert_links_resolve(page)

    # Create the files that the page assumes, except those that its own `gate init` writes.
    markdown = page.read_text("utf-8")
    run_git("config", "user.name", "test")
    run_git("config", "user.email", "test@example.invalid")
    shutil.copytree(ROOT / "examples", "examples")
    if page.name != "adopt.md":  # that page starts in an empty directory
        write_file("candidate.csv", format_csv(CANDIDATE))
    if not re.search(r"(?m)^(\$ )?gate init .* -b ", markdown):
        write_file("baseline.csv", format_csv(BASELINE))
    if not re.search(r"(?m)^(\$ )?gate init [\w*/]+\.\w+", markdown):
        data_paths = {"baseline": "baseline.csv", "candidate": "candidate.csv"}
        write_file("gate.yaml", make_policy("ABC", data=data_paths))

    for language, code in extract_code_blocks(markdown):
        if language != "text" and not code.startswith(tuple(SKIPPED_BLOCK_PREFIXES)):
            BLOCK_CHECKERS[language](code)


@pytest.mark.parametrize(
    "export_statement",
    # The table cells that write a file named "out...", except in the row for the R language.
    re.findall(r'(?m)^\| [^R].*? \| `([^`]*"out[^`]*)` \|$', INPUTS_REFERENCE),
)
def test_documented_export_statement_writes_readable_input(write_file, export_statement):
    _, setup_code = extract_code_blocks(INPUTS_REFERENCE)[0]
    exec(setup_code + export_statement, {})
    (exported_path,) = Path().iterdir()

    snapshot = gate.score(exported_path, policy=make_policy(["cat", "dog"]))

    assert snapshot.to_dict()["counts"] == {"cat": {"cat": 1, "dog": 1}, "dog": {"dog": 1}}


def test_policy_reference_lists_every_metric():
    policy_reference = read_project_file("docs/reference/policy.md")

    assert [metric for metric in METRICS if f"`{metric}`" not in policy_reference] == []


def test_inputs_reference_lists_recognized_column_names_by_priority():
    for role, expected_tiers in CONVENTIONAL_NAMES.items():
        table_cell = re.search(rf"(?m)^\| {role} \| (.*) \|$", INPUTS_REFERENCE)[1]
        documented_tiers = tuple(
            set(map(normalize_column_name, tier.split())) for tier in table_cell.split(";")
        )
        assert documented_tiers == expected_tiers


def test_docs_mention_every_command_line_option():
    (subparsers,) = (
        action
        for action in build_parser()._actions
        if isinstance(action, argparse._SubParsersAction)
    )
    docs_text = "".join(page.read_text("utf-8") for page in PAGES)

    documented_flags = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", docs_text))
    for subparser in subparsers.choices.values():
        for action in subparser._actions[1:]:  # the first action is --help
            if action.option_strings:
                assert not documented_flags.isdisjoint(action.option_strings)


def test_messages_quoted_in_troubleshooting_guide_occur_in_source():
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("gate/**/*.py"))
    # The guide quotes the text that this placeholder starts with.
    source = source.replace("lost: {counts_text}", "lost: found")
    guide = read_project_file("docs/guides/my-gate-failed.md")
    message_cells = re.findall(r"(?m)^\| (`.*?`) \|", guide)
    phrases = [phrase for cell in message_cells for phrase in re.findall("`(.*?)`", cell)]

    assert len(phrases) > 20
    assert [phrase for phrase in phrases if phrase not in source] == []


@pytest.mark.thorough
def test_scikit_learn_example_fails_on_lost_class():
    script = ROOT / "examples" / "digits" / "train_and_gate.py"

    process = subprocess.run([sys.executable, script], capture_output=True, text=True)

    assert process.returncode == 1
    assert process.stdout.startswith("FAIL  class 8 is lost, although accuracy rose")
