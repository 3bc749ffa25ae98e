"""Validate output paths: each must name a format, and none may overwrite another file in use."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath

from gate.errors import GateError
from gate.io.sources import list_part_files


def select_by_suffix[T](path: str, choices: Mapping[str, T]) -> T:
    """Return the value in `choices` for the suffix of `path`, such as ".csv", ignoring case.

    Raises:
        GateError: If the suffix is not a key of `choices`.
    """
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in choices:
        raise GateError("the suffix names no format", path, f"use one of {' '.join(choices)}")
    return choices[suffix]


def reject_path_conflicts(output_paths: Sequence[str], input_paths: Iterable[str | None]) -> None:
    """Raise GateError if an output would overwrite or add to an input, or another output.

    Args:
        output_paths: The files that the command will write.
        input_paths: The files, directories and globs that it reads. None stands for an option
            that was not provided, and is skipped.
    """
    protected_paths: list[str] = []
    for input_path in filter(None, input_paths):
        protected_paths.append(input_path)
        protected_paths.extend(list_part_files(input_path) or ())

    for index, path in enumerate(output_paths):
        if any(is_path_within(path, protected_path) for protected_path in protected_paths):
            message = "this output would overwrite an input, or add to an artifact"
            raise GateError(message, path, "choose another path")
        if any(is_path_within(path, earlier_path) for earlier_path in output_paths[:index]):
            raise GateError("two outputs have the same path", path, "choose another path")


def is_path_within(path: str, container: str) -> bool:
    """Return whether `path` is the file `container`, or lies in that directory or glob.

    A symbolic or hard link to a file counts as that file. Neither path needs to exist.
    """
    with suppress(OSError):
        if os.path.samefile(path, container):
            return True
    may_be_glob = not os.path.lexists(container)
    if may_be_glob and PurePath(os.path.abspath(path)).match(os.path.abspath(container)):
        return True
    return (os.path.realpath(path) + os.sep).startswith(os.path.realpath(container) + os.sep)
