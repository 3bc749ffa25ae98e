"""Run git in the repository that holds the policy, and find the base commit of a change.

The base commit is the commit from which the change under review started. CI systems often check
out a *test merge*: a temporary commit that merges a pull request into its target branch. Its
first parent is the target branch, and its second parent is the pull request.
"""

import json
import os
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from gate.errors import GateError
from gate.text import quote_value

_GIT_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX")
"""Git sets these for a hook. They would make it treat its working directory as the root."""

_DEFAULT_BRANCH_REFS = ("refs/remotes/origin/HEAD", "refs/remotes/origin/main", "refs/heads/main")

_BRANCH_PREFIX_PATTERN = r"^(refs/heads|(refs/remotes/)?origin)/"


class Repository(NamedTuple):
    """A git checkout."""

    root: str
    """The top-level directory, with symbolic links resolved."""
    allows_fetch: bool = False
    """Whether git may download the files that a partial clone or Git LFS has omitted."""

    def run_git(self, *arguments: str, stdin: bytes = b"") -> bytes | None:
        """Run git with `arguments` and `stdin`, and return its output, or None if it fails.

        Raises:
            GateError: If git cannot be started.
        """
        command = ["git", "--literal-pathspecs", "-C", self.root, *arguments]
        environment = build_subprocess_environment(
            GIT_NO_LAZY_FETCH="0" if self.allows_fetch else "1", GIT_LFS_SKIP_SMUDGE="0"
        )
        try:
            process = subprocess.run(command, input=stdin, capture_output=True, env=environment)
        except OSError as error:
            raise GateError(f"--base-ref cannot run git: {error.strerror}") from None
        return process.stdout if process.returncode == 0 else None

    def query_git(self, *arguments: str) -> str:
        """Run git with `arguments`, and return its output as stripped text, or "" if it fails."""
        return os.fsdecode(self.run_git(*arguments) or b"").strip()

    def find_relative_path(self, path: str) -> str | None:
        """Return `path` relative to the root with forward slashes, or None if it lies outside.

        Symbolic links below the root are not resolved, because the change may have replaced the
        file with a link. The path as written is the one to look up at the base commit.
        """
        path = _resolve_parent_references(path)
        absolute_path = os.path.abspath(path)
        components = absolute_path.split(os.sep)
        for depth in range(1, len(components)):
            ancestor = os.sep.join(components[:depth]) + os.sep
            if os.path.realpath(ancestor) == self.root:
                return "/".join(components[depth:])
        # A link outside the repository may still lead into it.
        real_path = os.path.realpath(path)
        if real_path != absolute_path:
            return self.find_relative_path(real_path)
        return None

    def find_commit_id(self, revision: str) -> str:
        """Return the id of the commit that `revision` names, or "" if the checkout lacks it."""
        return self.query_git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def resolve_ref(self, ref: str) -> str:
        """Return the commit id of `ref`, or else of the branch of that name on `origin`.

        A CI checkout often has a branch only as a remote-tracking branch.

        Raises:
            GateError: If neither exists.
        """
        remote_ref = f"refs/remotes/origin/{ref.removeprefix('refs/heads/')}"
        for revision in (ref, remote_ref):
            if commit_id := self.find_commit_id(revision):
                return commit_id
        hint = "check its name; in a shallow clone, `git fetch origin` it first"
        raise GateError(f"git cannot resolve {quote_value(ref)}", "--base-ref", hint)

    def list_head_parents(self) -> list[str]:
        """Return the commit ids of the parents of HEAD, even if a shallow clone hides them."""
        header, _, _ = self.query_git("cat-file", "commit", "HEAD").partition("\n\n")
        return re.findall(r"(?m)^parent (\w+)$", header)

    def is_descendant(self, revision: str, ancestor: str) -> bool:
        """Return whether `revision` equals or descends from `ancestor`. An unknown one does not."""
        output = self.run_git("merge-base", "--is-ancestor", "--end-of-options", ancestor, revision)
        return output is not None

    def find_base_commit_id(self, ref: str) -> str:
        """Return the id of the commit at which the change diverged from `ref`.

        That is the first parent of a test merge, and otherwise the merge base. If there is no
        merge base, as may happen in a shallow clone, it is the commit of `ref` itself.

        Raises:
            GateError: If the checkout lacks `ref`, or the first parent of the test merge.
        """
        if self.is_head_test_merge(ref):
            return self.resolve_ref(self.list_head_parents()[0])
        ref_commit_id = self.resolve_ref(ref)
        # While a merge's conflicts are being resolved, the working tree already includes the
        # commits that are being merged.
        merge_heads = self.query_git("rev-parse", "--quiet", "--verify", "MERGE_HEAD").split()
        merge_base = self.query_git("merge-base", ref_commit_id, "HEAD", *merge_heads)
        return merge_base or ref_commit_id

    def is_head_test_merge(self, ref: str) -> bool:
        """Return whether HEAD merges a pull request into the branch of `ref`.

        That branch may have advanced beyond `ref`. A merge commit inside the change also has two
        parents, but its first parent belongs to the change and must not serve as the base commit.
        """
        parents = self.list_head_parents()
        if len(parents) != 2:
            return False
        first_parent, second_parent = parents

        pull_request = load_pull_request()
        if pull_request or os.environ.get("GITHUB_EVENT_NAME") == "pull_request":
            if not _is_pull_request_base(ref, pull_request):
                return False
            head_commit_id: str = pull_request.get("head", {}).get("sha", second_parent)
            return head_commit_id == second_parent

        # Without a GitHub event, the first parent is trusted only if it lies between the commit
        # `ref` and the tip of the default branch.
        return (
            is_commit_id(ref)
            and self.is_descendant(first_parent, ref)
            and any(self.is_descendant(branch, first_parent) for branch in _DEFAULT_BRANCH_REFS)
        )


def find_repository(policy_path: str) -> Repository:
    """Return the repository that contains the file `policy_path`.

    Raises:
        GateError: If there is none, or git does not trust it.
    """
    policy_directory = os.path.dirname(os.path.abspath(policy_path))
    output = Repository(policy_directory).run_git("rev-parse", "--show-toplevel")
    if output is None:
        hint = "run it in a checkout that git trusts, with the policy committed"
        raise GateError("--base-ref needs the policy to be in a git repository", policy_path, hint)
    return Repository(os.path.realpath(os.fsdecode(output.rstrip(b"\r\n"))))


def build_subprocess_environment(**overrides: str) -> dict[str, str]:
    """Return this process's environment without `_GIT_HOOK_VARIABLES`, and with `overrides`."""
    inherited = {
        name: value for name, value in os.environ.items() if name not in _GIT_HOOK_VARIABLES
    }
    return inherited | overrides


def is_commit_id(ref: str) -> bool:
    """Return whether `ref` has the form of a full SHA-1 or SHA-256 commit id."""
    return re.fullmatch(r"[0-9a-f]{40,64}", ref) is not None


def load_pull_request() -> Mapping[str, Any]:
    """Return the `pull_request` object of the GitHub workflow's event, or {} if there is none."""
    with suppress(KeyError, OSError, ValueError):
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        return dict(event["pull_request"])
    return {}


def _is_pull_request_base(ref: str, pull_request: Mapping[str, Any]) -> bool:
    """Return whether `ref` names the target branch or the base commit of `pull_request`.

    If the event states no base commit, any full commit id is accepted.
    """
    base = pull_request.get("base", {})
    target_branch = base.get("ref") or os.environ.get("GITHUB_BASE_REF")
    if re.sub(_BRANCH_PREFIX_PATTERN, "", ref) == target_branch:
        return True
    return is_commit_id(ref) and base.get("sha", ref) == ref


def _resolve_parent_references(path: str) -> str:
    """Return `path` with symbolic links resolved up to its last `..` component, if it has one.

    After a link, `..` leads to the parent of the link's target, so it cannot be removed textually.
    """
    components = Path(path).parts
    if os.pardir not in components:
        return path
    prefix_length = len(components) - components[::-1].index(os.pardir)
    resolved_prefix = os.path.realpath(Path(*components[:prefix_length]))
    return os.path.join(resolved_prefix, *components[prefix_length:])
