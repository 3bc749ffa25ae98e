"""The GitHub and GitLab workflows in docs/guides/ci.md, run locally with their services mocked."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.helpers import BASELINE_MATRIX, CANDIDATE_MATRIX, ROOT, make_policy

GITHUB_WORKFLOW, GITLAB_PIPELINE, _ = re.findall(
    r"(?ms)^```yaml\n(.*?)^```$", (ROOT / "docs/guides/ci.md").read_text()
)
GITHUB_SCRIPT_RUNNER = """
const { script, payload, events } = JSON.parse(process.argv[1]);
const removedLabels = [];
const permissions = { maintainer: "write", triager: "read" };
const github = {
  paginate: async (_, issue) => (issue.issue_number == 7 ? events : []),
  rest: {
    pulls: {
      get: async ({ pull_number }) => ({ data: { ...payload.queued, number: pull_number } }),
    },
    issues: { removeLabel: async ({ name }) => removedLabels.push(name) },
    repos: {
      getCollaboratorPermissionLevel: async ({ username }) => ({
        data: { permission: permissions[username] },
      }),
    },
  },
};
const AsyncFunction = (async () => {}).constructor;
const runScript = new AsyncFunction("github", "context", "core", script);
runScript(github, { repo: {}, payload }, console)
  .then((grantedLabels) => console.log(JSON.stringify([grantedLabels, removedLabels])));
"""
"""A Node.js program that runs a script as actions/github-script does, with a mock API client."""

APPROVAL_LABEL = {"name": "allow-loosening"}
NEW_BASELINE_LABEL = {"name": "new-baseline"}
INTERNAL_PULL_REQUEST = {"number": 7, "head": {"repo": {"id": 1}}, "base": {"repo": {"id": 1}}}
FORK_PULL_REQUEST = INTERNAL_PULL_REQUEST | {"head": {"repo": {"id": 2}}}
MERGE_QUEUE_PAYLOAD = {
    "merge_group": {"head_ref": "refs/heads/gh-readonly-queue/pr-1-fix/pr-7-0123abc"},
    "queued": INTERNAL_PULL_REQUEST,  # not sent by GitHub: the mock `pulls.get` returns it
}


def require_program(program):
    """Return a mark that skips a test unless `program` is on the PATH."""
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def make_payload(
    action, sender="maintainer", label=APPROVAL_LABEL, pull_request=INTERNAL_PULL_REQUEST
):
    """Return the payload of the `pull_request` event that triggers the workflow."""
    return {
        "action": action,
        "pull_request": pull_request,
        "sender": {"login": sender},
        "label": label,
    }


@pytest.mark.parametrize(
    "linter_command",
    [
        pytest.param(["actionlint"], marks=require_program("actionlint")),
        pytest.param(
            ["zizmor", "--offline", str(ROOT / "action.yml")], marks=require_program("zizmor")
        ),
    ],
    ids=lambda command: command[0],
)
def test_workflows_pass_linter(write_file, linter_command):
    documented_workflow = write_file(".github/workflows/gate.yml", GITHUB_WORKFLOW)
    workflow_paths = [documented_workflow, *ROOT.glob(".github/workflows/*.yml")]

    process = subprocess.run([*linter_command, *workflow_paths], capture_output=True, text=True)

    assert process.returncode == 0, process.stdout


@require_program("node")
@pytest.mark.parametrize(
    ("payload", "label_history", "is_granted"),
    [
        (make_payload("labeled"), ["labeled maintainer"], True),
        (make_payload("labeled", "triager"), ["labeled triager"], False),
        (make_payload("labeled", "triager", NEW_BASELINE_LABEL), ["labeled maintainer"], False),
        (make_payload("labeled", label={"name": "bug"}), ["labeled maintainer"], False),
        (make_payload("labeled"), ["labeled maintainer", "unlabeled maintainer"], False),
        (make_payload("synchronize", label=None), ["labeled maintainer"], False),
        (make_payload("reopened", label=None), ["labeled maintainer"], False),
        (make_payload("labeled", pull_request=FORK_PULL_REQUEST), ["labeled maintainer"], True),
        (
            make_payload("labeled", label=NEW_BASELINE_LABEL, pull_request=FORK_PULL_REQUEST),
            ["labeled maintainer"],
            False,
        ),
        (MERGE_QUEUE_PAYLOAD | {"queued": FORK_PULL_REQUEST}, ["labeled maintainer"], False),
        (MERGE_QUEUE_PAYLOAD, ["labeled maintainer"], True),
        (
            MERGE_QUEUE_PAYLOAD,
            ["labeled maintainer", "unlabeled triager", "labeled triager"],
            False,
        ),
    ],
)
def test_approval_requires_maintainer_label_on_current_commit(payload, label_history, is_granted):
    """Each item of `label_history` is "<event> <actor>", for an event on `APPROVAL_LABEL`."""
    script = yaml.safe_load(GITHUB_WORKFLOW)["jobs"]["gate"]["steps"][0]["with"]["script"]
    label_events = [
        {"event": event, "label": APPROVAL_LABEL, "actor": {"login": actor}}
        for event, actor in map(str.split, label_history)
    ]
    events = [{"event": "assigned"}, *label_events]
    runner_input = json.dumps({"script": script, "payload": payload, "events": events})

    stdout = subprocess.check_output(["node", "-e", GITHUB_SCRIPT_RUNNER, runner_input])

    granted_labels, removed_labels = json.loads(stdout)
    is_push = payload.get("action") == "synchronize"
    assert granted_labels == ([APPROVAL_LABEL["name"]] if is_granted else [])
    assert removed_labels == ([APPROVAL_LABEL["name"]] if is_push else [])


@pytest.mark.skipif(os.name != "posix", reason="the job is for a POSIX shell")
@pytest.mark.parametrize("is_merged_result", [False, True])
def test_gitlab_job_uses_changed_baseline_only_with_new_baseline_label(
    run_git, write_file, is_merged_result
):
    def commit_baseline(matrix):
        """Commit all files with `matrix` as the baseline, and return the commit SHA."""
        write_file("old.json", matrix)
        run_git("add", ".")
        run_git("commit", "-qm", "Change", "--allow-empty")
        return run_git("rev-parse", "HEAD")

    def run_job(env):
        """Run the job's script with the variables in `env`, and return its exit code."""
        search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        script = "\n".join(yaml.safe_load(GITLAB_PIPELINE)["gate"]["script"])
        return subprocess.run(["sh", "-ec", script], env=env | {"PATH": search_path}).returncode

    policy = make_policy("ABC", data={"baseline": "old.json", "candidate": "new.json"})
    write_file("gate.yaml", policy)
    write_file("new.json", CANDIDATE_MATRIX)
    pipeline_env = {"CI_MERGE_REQUEST_DIFF_BASE_SHA": commit_baseline(BASELINE_MATRIX)}
    run_git("checkout", "-qb", "change")
    commit_baseline(CANDIDATE_MATRIX)
    if is_merged_result:
        run_git("checkout", "-q", "main")
        pipeline_env["CI_MERGE_REQUEST_TARGET_BRANCH_SHA"] = commit_baseline(BASELINE_MATRIX)
        run_git("checkout", "-q", "--detach")
        run_git("merge", "-q", "--no-ff", "change", "-m", "Merge")

    assert run_job(pipeline_env | {"CI_MERGE_REQUEST_LABELS": "not new-baseline"}) == 1
    assert run_job(pipeline_env | {"CI_MERGE_REQUEST_LABELS": "bug,new-baseline"}) == 0
