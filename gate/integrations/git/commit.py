"""Read files as they are at a git commit, without checking that commit out.

A file may be in git itself, in a submodule, in Git LFS or in DVC, and each is queried through its
own command. A `relative_path` is relative to the repository's root and has forward slashes. Part
files are the files of a directory or a glob that together make one table.
"""

import glob
import hashlib
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gate.errors import GateError
from gate.integrations import dvc
from gate.integrations.git.repository import Repository
from gate.io.sources import PartFiles, is_part_file, list_part_files, sort_naturally
from gate.source import Source

_LFS_POINTER_PATTERN = re.compile(
    rb"version https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\n"
)
"""The blob that git stores in place of a Git LFS file. The group is the SHA-256 of the content."""

_LFS_UNFILTERED_OPTIONS = ("-c", "lfs.fetchexclude=", "-c", "lfs.fetchinclude=")
"""Git options that clear any configuration that excludes paths from Git LFS."""

_LFS_OFFLINE_OPTIONS = ("-c", "lfs.url=file:///nowhere")
"""Git options that keep Git LFS from downloading, so that it reads only its local cache."""

_REGULAR_FILE_MODE_PREFIX = b"100"
"""The start of the modes 100644 and 100755 in the output of `git ls-tree`."""

_NEW_BASELINE_ALTERNATIVE = "or have a maintainer grant --new-baseline"


class Commit(NamedTuple):
    """A commit from which files can be read."""

    repository: Repository
    id: str
    ref_name: str
    """The ref as the user wrote it, for messages."""

    def is_in_repository(self, path: object) -> bool:
        """Return whether `path` is a string that names a location that a change can edit."""
        return isinstance(path, str) and self.repository.find_relative_path(path) is not None

    def read_path(self, path: str) -> Source | PartFiles | None:
        """Return the content that the working-tree `path` has at this commit.

        Returns:
            A `Source` for a file, and `PartFiles` for a directory or a glob. None if the path is
            outside the repository or is absent at this commit.

        Raises:
            GateError: If the commit has the path, but a partial clone, Git LFS or a submodule
                lacks its content. Also if git or DVC cannot be run.
        """
        relative_path = self.repository.find_relative_path(path)
        # A newline would end the request to `git cat-file --batch`.
        if relative_path is None or "\n" in relative_path:
            return None
        submodule_commit = self._find_submodule_commit(relative_path)
        if submodule_commit is not None:
            return submodule_commit.read_path(path)

        content = self._read_git_file(relative_path)
        if content is not None:
            return Source.from_bytes(f"{self.ref_name}:{relative_path}", content)

        contents = self._read_git_part_files(relative_path) or self._read_dvc_files(relative_path)
        if not contents:
            return None
        sources = [
            Source.from_bytes(f"{self.ref_name}:{file_path}", contents[file_path])
            for file_path in sort_naturally(list(contents))
        ]
        if relative_path in contents:  # It is a single file that DVC tracks.
            return sources[0]
        return PartFiles(f"{self.ref_name}:{relative_path}", sources)

    def format_fetch_hint(self, path: str) -> str:
        """Return the start of a hint for a `path` that `read_path` did not find.

        It is empty unless the path lies in a DVC project.
        """
        relative_path = self.repository.find_relative_path(path) or ""
        if dvc.find_project_root(self.repository.root, relative_path) is None:
            return ""
        return "if DVC holds it, run `dvc fetch --all-commits` first; "

    def _find_submodule_commit(self, relative_path: str) -> Commit | None:
        """Return the commit of the outermost submodule above `relative_path`, or None."""
        directories = PurePosixPath(relative_path).parents[:-1]  # The last parent is the root.
        for directory in map(str, reversed(directories)):
            match self.repository.query_git("ls-tree", self.id, "--", directory).split():
                case [_mode, "commit", commit_id, *_]:
                    return self._open_submodule(directory, commit_id)
        return None

    def _open_submodule(self, directory: str, commit_id: str) -> Commit:
        """Return `commit_id` of the submodule at `directory`, fetching it if that is allowed."""
        submodule_root = os.path.realpath(os.path.join(self.repository.root, directory))
        submodule = self.repository._replace(root=submodule_root)
        is_checked_out = os.path.exists(f"{submodule_root}/.git")
        if is_checked_out and submodule.allows_fetch and not submodule.find_commit_id(commit_id):
            submodule.run_git("fetch", "--no-tags", "origin", commit_id)
        if not (is_checked_out and submodule.find_commit_id(commit_id)):
            message = f"the submodule {directory} lacks {commit_id}, its commit at {self.ref_name}"
            hint = f"fetch that commit in it, {_NEW_BASELINE_ALTERNATIVE}"
            raise GateError(message, "--base-ref", hint)
        return Commit(submodule, commit_id, self.ref_name)

    def _read_git_file(self, relative_path: str) -> bytes | None:
        """Return the content of a file, following links, or None if git has no such file."""
        request = os.fsencode(f"{self.id}:{relative_path}\n")
        output = self.repository.run_git("cat-file", "--batch", "--follow-symlinks", stdin=request)
        header, _, body = (output or b"").partition(b"\n")
        if re.fullmatch(rb"[0-9a-f]+ blob \d+", header):
            blob = body[:-1]  # `cat-file` appends a newline to the blob.
            return self._convert_blob_to_content(relative_path, blob)

        # If the tree lists a regular file whose blob cannot be read, a partial clone lacks it.
        tree_entry = self.repository.run_git("ls-tree", self.id, "--", relative_path)
        if tree_entry is None or tree_entry.startswith(_REGULAR_FILE_MODE_PREFIX):
            message = f"git cannot read {relative_path} at {self.ref_name}"
            hint = "this is a partial clone, so fetch the file first"
            raise GateError(message, "--base-ref", hint)
        return None

    def _convert_blob_to_content(self, relative_path: str, blob: bytes) -> bytes:
        """Return the content of the file that git stores as `blob`.

        The two differ if a git filter applies, such as Git LFS or encryption. A Git LFS pointer
        is always expanded. Any other filter is undone only if the working-tree file is unchanged,
        by returning that file.
        """
        working_path = Path(self.repository.root, relative_path)
        working_content = working_path.read_bytes() if working_path.is_file() else None

        if pointer := _LFS_POINTER_PATTERN.match(blob):
            expected_digest = pointer[1].decode()
            if (
                working_content is not None
                and hashlib.sha256(working_content).hexdigest() == expected_digest
            ):
                return working_content
            return self._read_lfs_object(relative_path, blob)

        if working_content is None or working_content == blob:
            return blob
        # `hash-object` applies the filters to a named file, but not to standard input.
        working_object_id = self.repository.run_git("hash-object", "--", str(working_path))
        blob_object_id = self.repository.run_git("hash-object", "--stdin", stdin=blob)
        return working_content if working_object_id == blob_object_id else blob

    def _read_lfs_object(self, relative_path: str, pointer: bytes) -> bytes:
        """Return the content that a Git LFS `pointer` refers to, or raise GateError."""
        options = list(_LFS_UNFILTERED_OPTIONS)
        if not self.repository.allows_fetch:
            options += _LFS_OFFLINE_OPTIONS
        content = self.repository.run_git(
            *options, "lfs", "smudge", "--", relative_path, stdin=pointer
        )
        if content is None or _LFS_POINTER_PATTERN.match(content):
            message = (
                f"Git LFS does not have the data of {relative_path}"
                f" at {self.ref_name} in this checkout"
            )
            hint = f"run `git lfs fetch origin {self.id}` first, {_NEW_BASELINE_ALTERNATIVE}"
            raise GateError(message, "--base-ref", hint)
        return content

    def _read_git_part_files(self, pattern: str) -> dict[str, bytes]:
        """Return the part files of the directory or glob `pattern`, by relative path.

        The result is empty if any of them is a `.dvc` file, because DVC then holds the data.
        """
        listing = self.repository.run_git(
            "ls-tree", "-rz", "--name-only", self.id, "--", _get_literal_prefix(pattern)
        )
        listed_paths = [os.fsdecode(entry) for entry in (listing or b"").split(b"\0") if entry]
        part_paths = [path for path in listed_paths if _is_selected_part_file(path, pattern)]
        if any(path.endswith(".dvc") for path in part_paths):
            return {}
        contents = {path: self._read_git_file(path) for path in part_paths}
        return {path: content for path, content in contents.items() if content is not None}

    def _read_dvc_files(self, pattern: str) -> dict[str, bytes]:
        """Return the file or the part files that DVC holds for `pattern`, by relative path."""
        literal_prefix = _get_literal_prefix(pattern)
        contents = dvc.read_tracked_files(self.repository.root, literal_prefix, self.id)
        return {
            path: content
            for path, content in contents.items()
            if path == pattern or _is_selected_part_file(path, pattern)
        }


def is_content_unchanged(path: str, committed: Source | PartFiles) -> bool:
    """Return whether the working tree has the `committed` content at `path`, ignoring CRLF."""
    file_paths = list_part_files(path) or [path]
    sources = committed.sources if isinstance(committed, PartFiles) else [committed]
    if len(file_paths) != len(sources):
        return False
    for file_path, source in zip(file_paths, sources, strict=True):
        if not os.path.isfile(file_path):
            return False
        working_content = Path(file_path).read_bytes().replace(b"\r\n", b"\n")
        if working_content != source.read_bytes().replace(b"\r\n", b"\n"):
            return False
    return True


def _get_literal_prefix(pattern: str) -> str:
    """Return the components of `pattern` before the first wildcard, or "." if there are none."""
    literal_components = takewhile(lambda name: not glob.has_magic(name), pattern.split("/"))
    return "/".join(literal_components) or "."


def _is_selected_part_file(relative_path: str, pattern: str) -> bool:
    """Return whether `relative_path` is a part file of the directory or glob `pattern`."""
    path = PurePosixPath(relative_path)
    if path.is_relative_to(pattern):
        components_below = path.relative_to(pattern).parts
        return relative_path != pattern and all(map(is_part_file, components_below))
    return (
        glob.has_magic(pattern)
        and _matches_glob(relative_path.split("/"), pattern.split("/"))
        and is_part_file(relative_path)
    )


def _matches_glob(path_components: Sequence[str], pattern_components: Sequence[str]) -> bool:
    """Return whether a path matches a pattern, as in `glob.glob` with `recursive=True`."""
    if not path_components:
        return all(pattern == "**" for pattern in pattern_components)
    if not pattern_components:
        return False

    name, *remaining_names = path_components
    pattern, *remaining_patterns = pattern_components
    # A name that starts with a dot matches only a pattern that also does.
    is_hidden = name.startswith(".") and not pattern.startswith(".")
    if pattern == "**":  # It matches either no component, or this one and possibly more.
        if _matches_glob(path_components, remaining_patterns):
            return True
        return not is_hidden and _matches_glob(remaining_names, pattern_components)
    if is_hidden or not fnmatchcase(name, pattern):
        return False
    return _matches_glob(remaining_names, remaining_patterns)
