"""Write output files atomically, and write to the standard streams.

All output is UTF-8 whatever the locale, so that a report that is redirected from standard output
equals one that is written with `-o`.
"""

import os
import stat
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import PurePath
from typing import TextIO

from gate.errors import Diagnostic, GateError

_MAX_DIAGNOSTICS_SHOWN = 100


def encode_utf8(text: str) -> bytes:
    """Return `text` as UTF-8, with any lone surrogate written as a backslash escape."""
    return text.encode(errors="backslashreplace")


def write_stdout(text: str) -> None:
    """Write `text` to standard output and flush it.

    Raises:
        GateError: If standard output is closed or the write fails.
    """
    try:
        _write_stream(sys.stdout, text)
    except OSError as error:
        raise GateError(f"cannot write to standard output: {error.strerror}") from None


def print_diagnostics(diagnostics: Sequence[Diagnostic], severity: str = "error") -> None:
    """Write `diagnostics` to standard error, each prefixed with `severity`.

    Those beyond the first `_MAX_DIAGNOSTICS_SHOWN` are only counted. A failed write is ignored.
    """
    shown_diagnostics = diagnostics[:_MAX_DIAGNOSTICS_SHOWN]
    paragraphs = [diagnostic.format_text(severity) for diagnostic in shown_diagnostics]
    omitted_count = len(diagnostics) - len(shown_diagnostics)
    if omitted_count:
        paragraphs.append(f"and {omitted_count:,} more")
    if paragraphs:
        with suppress(OSError):
            _write_stream(sys.stderr, "\n\n".join(paragraphs) + "\n")


def _write_stream(stream: TextIO | None, text: str) -> None:
    """Write all of `text` to `stream` as UTF-8, or raise OSError. None is a closed stream."""
    if stream is None:
        raise OSError(0, "it is closed")
    try:
        remaining = memoryview(encode_utf8(text))
        while remaining:  # An unbuffered stream may accept only part of a write.
            written_count = stream.buffer.write(remaining)
            remaining = remaining[written_count:]
        stream.flush()
    except OSError:
        # Python flushes the stream again at exit, and a second failure would set exit code 120.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def get_relative_path(start_directory: str, path: str) -> str:
    """Return `path` relative to `start_directory`, with forward slashes.

    The result is absolute if the two are on different Windows drives.
    """
    try:
        return PurePath(os.path.relpath(path, start_directory)).as_posix()
    except ValueError:
        return PurePath(os.path.abspath(path)).as_posix()


def get_path_relative_to_file(referring_file: str, path: str) -> str:
    """Return the relative path by which `referring_file`, such as a policy, can name `path`.

    Symbolic links in the directories of both are resolved, because `..` from a linked directory
    leads to the parent of the link's target. The last component of `path` is kept as written.
    """
    start_directory = os.path.realpath(os.path.dirname(referring_file))
    directory, file_name = os.path.split(os.path.abspath(path))
    return get_relative_path(start_directory, os.path.join(os.path.realpath(directory), file_name))


def write_files(
    contents_by_path: Mapping[str, bytes], lock: AbstractContextManager[object] | None = None
) -> None:
    """Write several files, and replace none of them until all are on disk.

    Each file is written to a temporary file in its own directory, which is created if necessary,
    and is then renamed. A symbolic link is followed, and an existing file keeps its permissions.
    A device or a pipe is written to directly.

    Args:
        contents_by_path: The content of each file, in the order in which to rename them.
        lock: A context manager to hold while the temporary files are renamed, or None.

    Raises:
        GateError: If a file is read-only or cannot be written.
    """
    temporary_paths: dict[str, str] = {}
    path = ""  # The error handler reports the path that either loop has reached.
    try:
        for path, content in contents_by_path.items():
            target_path = os.path.realpath(path)
            if os.path.exists(target_path) and not os.path.isfile(target_path):
                # Renaming a file over a device such as /dev/stdout would destroy the device.
                with open(target_path, "wb") as device:
                    device.write(content)
                continue
            if os.path.exists(target_path) and not os.access(target_path, os.W_OK):
                raise PermissionError(0, "it is read-only")
            directory = os.path.dirname(target_path)
            os.makedirs(directory, exist_ok=True)
            temporary_paths[path] = os.path.join(directory, f".gate-{os.urandom(6).hex()}.tmp")
            _write_temporary_file(temporary_paths[path], content, target_path)
        with lock or nullcontext():
            for path, temporary_path in temporary_paths.items():
                os.replace(temporary_path, os.path.realpath(path))
    except OSError as error:
        raise GateError(f"cannot write the file: {error.strerror}", path) from None
    finally:
        for temporary_path in temporary_paths.values():
            with suppress(OSError):
                os.remove(temporary_path)


def _write_temporary_file(temporary_path: str, content: bytes, target_path: str) -> None:
    """Write and sync `content` to a new file, with the permissions of any file at `target_path`."""
    with open(temporary_path, "xb") as file:
        if os.path.exists(target_path):
            os.chmod(temporary_path, stat.S_IMODE(os.stat(target_path).st_mode))
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
