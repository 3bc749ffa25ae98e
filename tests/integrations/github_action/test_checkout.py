"""Reading the base ref in the checkouts that runners create, from a server that needs the token."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import BASELINE_MATRIX, CANDIDATE_MATRIX, make_policy
from tests.integrations.github_action.mock_github import BASIC_CREDENTIALS

GIT_AUTH_OPTIONS = "-c", f"http.extraHeader=Authorization: Basic {BASIC_CREDENTIALS}"
DIFFERENT_OWNER_ENV = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}
"""Makes git behave as it does in a container, where another user owns the workspace."""


@pytest.fixture
def create_checkout(run_action, run_git, github_server, monkeypatch):
    """Return a function that creates a pull request and changes to a shallow clone of `branch`.

    The branch "main" has the policy and the models, "change" adds the edits that `apply_change`
    makes, and "merge" merges the two. The function returns the commit SHAs of "main" and "change".
    Like actions/checkout, it leaves no credential in the clone.
    """

    def clone_pull_request(apply_change, *clone_options, branch="change"):
        run_git("config", "uploadpack.allowFilter", "true")
        run_git("config", "uploadpack.allowAnySHA1InWant", "true")
        run_git("add", "gate.yaml", "old.json", "new.json")
        run_git("commit", "-qm", "Add the gate")
        run_git("tag", "v1")

        run_git("checkout", "-qb", "change")
        apply_change()
        run_git("commit", "-qam", "Change")
        run_git("checkout", "-qb", "merge", "main")
        run_git("merge", "-q", "--no-ff", "change", "-m", "Merge")
        commits = {name: run_git("rev-parse", name) for name in ("main", "change")}

        options = "-q", "--depth=1", "-b", branch, *clone_options
        run_git(*GIT_AUTH_OPTIONS, "clone", *options, f"{github_server.url}/.git", "clone")
        monkeypatch.chdir("clone")
        return commits

    return clone_pull_request


@pytest.fixture
def overwrite_baseline(write_file):
    """Return a function that replaces the baseline with the candidate.

    After that change, the Action can report class C as lost only from the base ref's baseline.
    """
    return lambda: write_file("old.json", CANDIDATE_MATRIX)


@pytest.mark.parametrize("ref", ["commit", "main", "origin/main", "refs/heads/main", "v1"])
def test_shallow_checkout_fetches_base_policy(run_action, create_checkout, write_file, ref):
    commits = create_checkout(lambda: write_file("gate.yaml", make_policy("ABC")))
    inputs = {"base_ref": commits["main"] if ref == "commit" else ref, "candidate": "old.json"}

    assert "loosens its own gate" in run_action(**inputs).step_summary
    assert run_action(**inputs, allow_loosening="true").outputs["verdict"] == "pass"


def test_repository_of_another_user_is_trusted_only_inside_workspace(
    run_action, create_checkout, overwrite_baseline, tmp_path
):
    base_sha = create_checkout(overwrite_baseline)["main"]
    parent_workspace_env = DIFFERENT_OWNER_ENV | {"GITHUB_WORKSPACE": tmp_path}
    unrelated_workspace_env = DIFFERENT_OWNER_ENV | {"GITHUB_WORKSPACE": tmp_path / "home"}

    assert run_action(base_ref=base_sha, env=DIFFERENT_OWNER_ENV).outputs["lost"] == '["C"]'
    assert run_action(base_ref=base_sha, env=parent_workspace_env).outputs["lost"] == '["C"]'
    assert "git trusts" in run_action(base_ref=base_sha, env=unrelated_workspace_env).log


def test_sparse_checkout_fetches_base_baseline(run_action, create_checkout, overwrite_baseline):
    base_sha = create_checkout(overwrite_baseline, "--filter=blob:none", "--sparse")["main"]

    assert run_action(base_ref=base_sha).outputs["lost"] == '["C"]'


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs Git LFS")
def test_base_baseline_in_git_lfs_is_fetched_only_with_valid_token(
    run_action, create_checkout, overwrite_baseline, run_git
):
    run_git("lfs", "install", "--skip-repo")
    run_git("lfs", "track", "old.json")
    run_git("add", ".gitattributes")
    base_sha = create_checkout(overwrite_baseline)["main"]
    run_git(*GIT_AUTH_OPTIONS, "fetch", "-q", "origin", base_sha)

    assert "Git LFS does not have the data" in run_action(base_ref=base_sha, token="wrong").log
    assert run_action(base_ref=base_sha, env=DIFFERENT_OWNER_ENV).outputs["lost"] == '["C"]'


def test_empty_token_reports_unresolved_base_ref(run_action, create_checkout, overwrite_baseline):
    base_sha = create_checkout(overwrite_baseline)["main"]

    assert "git cannot resolve" in run_action(base_ref=base_sha, token="").log


@pytest.mark.parametrize(
    ("branch", "expected_verdict"), [("main", "error"), ("change", "fail"), ("merge", "fail")]
)
def test_pull_request_events_require_checkout_that_contains_head_commit(
    run_action, create_checkout, write_file, github_server, tmp_path, branch, expected_verdict
):
    Path("new.json").write_bytes(Path("old.json").read_bytes())
    commits = create_checkout(lambda: write_file("new.json", CANDIDATE_MATRIX), branch=branch)
    pull_request = {
        "number": 7,
        "base": {"sha": commits["main"]},
        "head": {"sha": commits["change"]},
    }
    write_file(tmp_path / "event.json", {"pull_request": pull_request})

    env = {"GITHUB_EVENT_NAME": "pull_request_target"}
    for base_ref in (commits["main"], "none"):
        result = run_action(base_ref=base_ref, comment="true", env=env)
        assert result.outputs["verdict"] == expected_verdict
    assert all(expected_verdict.upper() in body for body in github_server.posted_comments)
    assert len(github_server.posted_comments) == 2

    env = {"GITHUB_EVENT_NAME": "pull_request"}
    assert run_action(base_ref=commits["main"], env=env).outputs["verdict"] == expected_verdict


@pytest.mark.parametrize(("ref", "git_command"), [("main", "branch -M main"), ("v1", "tag -f v1")])
def test_local_ref_does_not_shadow_remote_base_ref(
    run_action, create_checkout, overwrite_baseline, run_git, ref, git_command
):
    create_checkout(overwrite_baseline)
    run_git(*git_command.split())

    assert run_action(base_ref=ref).outputs["lost"] == '["C"]'


def test_base_baseline_is_fetched_from_shallow_submodule(
    run_action, create_checkout, run_git, write_file
):
    def commit_baseline(matrix):
        write_file("data/old.json", matrix)
        run_git("-C", "data", "add", ".")
        run_git("-C", "data", "commit", "-qm", "Store the baseline")

    run_git("config", "--global", "protocol.file.allow", "always")
    run_git("init", "-q", "data")
    commit_baseline(BASELINE_MATRIX)
    run_git("submodule", "add", Path("data").absolute().as_uri(), "data")
    commits = create_checkout(
        lambda: commit_baseline(CANDIDATE_MATRIX), "--recurse-submodules", "--shallow-submodules"
    )

    result = run_action(base_ref=commits["main"], baseline="data/old.json")

    assert result.outputs["lost"] == '["C"]'
