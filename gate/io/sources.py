"""Open an input by its path: a file, a pipe, or a directory or glob of part files.

Part files are several files that together hold one table, as Spark writes them.
"""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, cast
lazy from hashlib import file_digest

from gate.errors import GateError
from gate.source import Source, open_source

_SORT_KEY_DIGITS = 20
"""The width to which numbers in a path are zero-padded, so that they sort numerically."""

type _PathState = list[tuple[int, int, int, int]]
"""The inode, size, modification time and status change time of each file of a path."""


class PartFiles(NamedTuple):
    """Several files that together hold one table."""

    name: str
    """The directory or the glob pattern."""
    sources: list[Source]


class FileRegistry:
    """Opens each path only once, since a pipe cannot be reread, and detects changes to files."""

    def __init__(self) -> None:
        """Create an empty registry."""
        self._opened_by_real_path: dict[str, Source | PartFiles] = {}
        self._initial_states: dict[str, _PathState] = {}

    def open_path(self, path: str) -> Source | PartFiles:
        """Open and watch `path`, or return the result of opening it earlier.

        Raises:
            GateError: If the path cannot be read.
        """
        real_path = os.path.realpath(path)
        if real_path not in self._opened_by_real_path:
            self.watch_path(path)
            self._opened_by_real_path[real_path] = _open_file_or_parts(path)
        return self._opened_by_real_path[real_path]

    def watch_path(self, path: str) -> None:
        """Make `require_unchanged` fail if `path` is changed, created or removed from now on."""
        self._initial_states.setdefault(path, _read_path_state(path))

    @property
    def sources(self) -> list[Source]:
        """Every file that has been opened, including each part file."""
        sources = []
        for opened in self._opened_by_real_path.values():
            sources += opened.sources if isinstance(opened, PartFiles) else [opened]
        return sources

    def compute_digests(self, inputs: Mapping[str, object]) -> dict[str, str]:
        """Return the hexadecimal SHA-256 of each of `inputs` that is a single file, by its key.

        An input is omitted if it is an in-memory object, consists of part files, or has changed
        since it was opened.
        """
        digests = {}
        for role, data in inputs.items():
            source = data
            if isinstance(data, str | os.PathLike):
                path = os.fspath(data)
                if _read_path_state(path) != self._initial_states.get(path):
                    continue
                source = self._opened_by_real_path.get(os.path.realpath(path))
            if isinstance(source, Source):
                with source.open_binary() as file:
                    digests[role] = file_digest(cast(Any, file), "sha256").hexdigest()
        return digests

    def require_unchanged(self) -> None:
        """Raise GateError if a path has changed since it was first opened or watched."""
        for path, initial_state in self._initial_states.items():
            if _read_path_state(path) != initial_state:
                hint = "let the step that writes it finish, then run the gate again"
                raise GateError("the input changed while it was being read", path, hint)


def _open_file_or_parts(path: str) -> Source | PartFiles:
    part_paths = list_part_files(path)
    if part_paths is None:
        return open_source(path)
    return PartFiles(path, list(map(open_source, part_paths)))


def _read_path_state(path: str) -> _PathState:
    file_paths = filter(os.path.isfile, list_part_files(path) or [path])
    return [
        (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        for status in map(os.stat, file_paths)
    ]


def list_part_files(path: str) -> list[str] | None:
    """Return the part files of the directory or glob pattern `path`, in natural order.

    Return None if `path` is an existing file or pipe, or if it matches nothing.

    Raises:
        GateError: If `path` is a Delta table or a directory that cannot be read.
    """
    if os.path.isdir(path):
        file_paths = _list_directory(path)
    elif os.path.lexists(path):
        return None
    else:
        file_paths = glob.glob(path, recursive=True)
        if not file_paths:
            return None
    return sort_naturally(list(filter(is_part_file, file_paths)))


def _list_directory(directory: str) -> list[str]:
    if os.path.isdir(os.path.join(directory, "_delta_log")):
        raise GateError(
            "this is a Delta table, whose folder keeps removed files too",
            directory,
            "read it with Spark or `polars.read_delta`, and pass or save that frame",
        )
    try:
        return list(walk_files(directory, is_part_file))
    except OSError as error:
        raise GateError(f"cannot read the folder: {error.strerror}", directory) from None


def walk_files(
    directory: str,
    is_included: Callable[[str], bool] = bool,
    ancestors: frozenset[str] = frozenset(),
) -> Iterator[str]:
    """Yield the path of every file under `directory`, in arbitrary order.

    Symbolic links are followed, since a model's weights are often links into a cache.

    Args:
        directory: The directory to walk.
        is_included: A predicate on the name of each file and subdirectory. The default accepts all.
        ancestors: The real paths of the directories being walked. Only the recursion passes it.

    Raises:
        OSError: If a directory cannot be listed, or a link forms a cycle.
    """
    real_path = os.path.realpath(directory)
    if real_path in ancestors:
        raise OSError(0, f"the link {directory} leads back to a folder that holds it")
    for name in filter(is_included, os.listdir(directory)):
        path = os.path.join(directory, name)
        if os.path.isdir(path):
            yield from walk_files(path, is_included, ancestors | {real_path})
        else:
            yield path


def is_part_file(path: str) -> bool:
    """Return whether `path` holds data, unlike Spark's `_SUCCESS` marker and hidden checksums."""
    return not os.path.basename(path).startswith(("_", "."))


def sort_naturally(paths: list[str]) -> list[str]:
    """Return `paths` sorted with numbers compared by value, so that part-2 precedes part-10."""

    def pad_numbers(path: str) -> str:
        return re.sub(r"\d+", lambda match: match[0].zfill(_SORT_KEY_DIGITS), path)

    return sorted(paths, key=pad_numbers)
