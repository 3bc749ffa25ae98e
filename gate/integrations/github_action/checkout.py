"""Prepare the git checkout of a GitHub runner for `gate check --base-ref`.

The checkout may be shallow, may belong to another user, may have no credentials, and may not
contain the pull request at all.
"""

import os
import re
import tempfile
from pathlib import Path

from gate.errors import GateError
from gate.integrations.git.repository import (
    Repository,
    find_repository,
    is_commit_id,
    load_pull_request,
)

_CREDENTIAL_HELPER = """!f() {
  [ "$1" != erase ] || : >"$GATE_REFUSED"
  [ -e "$GATE_REFUSED" ] || printf 'username=x-access-token\\npassword=%s\\n' "$GATE_TOKEN"
}; f"""
"""A git credential helper that supplies `GATE_TOKEN` until the server rejects it.

Git calls it with `erase` after a rejection, which creates the marker file `GATE_REFUSED`. Without
the marker, Git LFS would retry the same token indefinitely.
"""

_NON_INTERACTIVE_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "120",
}
"""Keeps git from prompting, and aborts a transfer that stays below 1 byte/s for 120 seconds."""

_MERGE_BASE_FETCH_DEPTH = 200
"""How many commits of history a shallow checkout fetches to find the merge base."""


def prepare_checkout(policy_path: str, base_ref: str | None) -> str | None:
    """Configure git, confirm that the checkout holds the pull request, and fetch `base_ref`.

    Args:
        policy_path: The policy file, which identifies the repository.
        base_ref: The value of `--base-ref`, or None if there is none.

    Returns:
        The name under which the checkout now has `base_ref`, or None if `base_ref` is None.

    Raises:
        GateError: If the checkout lacks the pull request, or `base_ref` cannot be resolved.
    """
    _configure_git(policy_path)
    # For this event, actions/checkout defaults to a commit that lacks the pull request.
    is_target_event = os.environ.get("GITHUB_EVENT_NAME") == "pull_request_target"
    if not is_target_event and base_ref is None:
        return None
    repository = find_repository(policy_path)
    if is_target_event or _is_head_at_pull_request_base(repository):
        _require_pull_request_head(repository)
    if not base_ref:
        return base_ref
    return _fetch_base_ref(repository, base_ref)


def _configure_git(policy_path: str) -> None:
    """Make git trust the workspace, authenticate with the Action's token, and never prompt.

    The settings are environment variables of this process, so the token is written to no file.
    """
    workspace = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    policy_parents = Path(policy_path).resolve().parents
    safe_directories = [parent for parent in policy_parents if parent.is_relative_to(workspace)]
    safe_directories.append(workspace / "*")
    settings = [("safe.directory", directory.as_posix()) for directory in safe_directories]

    server_url = os.environ.get("GITHUB_SERVER_URL")
    if server_url and os.environ.get("GATE_TOKEN"):
        helper_key = f"credential.{server_url}.helper"
        # The empty value clears the list of helpers. Git would ask each one to store the token.
        settings += [(helper_key, ""), (helper_key, _CREDENTIAL_HELPER)]
        marker_path = Path(tempfile.gettempdir(), f"gate-refused-{os.urandom(6).hex()}")
        os.environ["GATE_REFUSED"] = marker_path.as_posix()

    existing_count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    for index, (key, value) in enumerate(settings, start=existing_count):
        os.environ[f"GIT_CONFIG_KEY_{index}"] = key
        os.environ[f"GIT_CONFIG_VALUE_{index}"] = value
    os.environ["GIT_CONFIG_COUNT"] = str(existing_count + len(settings))
    os.environ.update(_NON_INTERACTIVE_ENVIRONMENT)


def _is_head_at_pull_request_base(repository: Repository) -> bool:
    base_commit_id: str | None = load_pull_request().get("base", {}).get("sha")
    return repository.find_commit_id("HEAD") == base_commit_id


def _require_pull_request_head(repository: Repository) -> None:
    """Raise GateError unless HEAD is, merges or descends from the pull request's last commit."""
    head_commit_id = load_pull_request().get("head", {}).get("sha", "")
    is_parent = head_commit_id in repository.list_head_parents()
    if not is_parent and not repository.is_descendant("HEAD", head_commit_id):
        raise GateError(
            "the checkout does not hold the pull request's change",
            hint="run the gate on `pull_request`, and give actions/checkout no `ref`",
        )


def _fetch_base_ref(repository: Repository, ref: str) -> str:
    """Fetch `ref` and the history that locates the base commit, and return the ref's local name.

    A branch or tag is fetched even if the checkout has that name, because the local one may be
    stale or may be a fork's own branch.
    """
    is_shallow = repository.query_git("rev-parse", "--is-shallow-repository") == "true"

    def try_fetch(*refspecs: str, depth: int = 1) -> bool:
        options = ["--no-tags", "--no-recurse-submodules"]
        if is_shallow:
            options.append(f"--depth={depth}")
        output = repository.run_git("fetch", *options, "--end-of-options", "origin", *refspecs)
        return output is not None

    is_fetched = False
    if not is_commit_id(ref):
        name = re.sub(r"^(origin|refs/heads|refs/tags)/", "", ref)
        if try_fetch(f"+refs/heads/{name}:refs/remotes/origin/{name}"):
            ref = f"origin/{name}"
            is_fetched = True
        else:
            is_fetched = try_fetch(f"+refs/tags/{name}:refs/tags/{name}")
    if not is_fetched and not repository.find_commit_id(ref):
        try_fetch(ref)

    # If HEAD merges the pull request into its target branch, the first parent is the base commit.
    parents = repository.list_head_parents()
    if len(parents) > 1 and not repository.find_commit_id(parents[0]):
        try_fetch(parents[0])

    # Otherwise the base commit is the merge base, for which a shallow clone may be too short.
    ref_commit_id = repository.resolve_ref(ref)
    may_lack_merge_base = is_shallow and not repository.is_head_test_merge(ref)
    if may_lack_merge_base and not repository.query_git("merge-base", ref_commit_id, "HEAD"):
        try_fetch(repository.find_commit_id("HEAD"), ref_commit_id, depth=_MERGE_BASE_FETCH_DEPTH)
    return ref
