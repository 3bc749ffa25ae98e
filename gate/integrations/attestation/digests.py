"""Compute the digest of a file, a directory or a glob, in the form that a sign-off record holds."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from gate.io.sources import list_part_files, walk_files

type TextConverter = Callable[[bytes], bytes]
"""A function that is applied to each chunk of a text file before the chunk is hashed."""

_CHUNK_BYTES = 1 << 20

_BINARY_DETECTION_BYTES = 8000
"""As in git, a file is binary if it has a NUL among this many leading bytes."""


def _convert_to_lf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n")


def _convert_to_crlf(text: bytes) -> bytes:
    return _convert_to_lf(text).replace(b"\n", b"\r\n")


LINE_ENDING_CONVERTERS: tuple[TextConverter, ...] = (_convert_to_lf, _convert_to_crlf)
"""The conversions that git may apply to a text file between two checkouts."""


def compute_digest(path: str, convert_text: TextConverter = bytes) -> dict[str, str]:
    """Return the in-toto digest set of `path`.

    Args:
        path: A file, a directory, or a glob of part files.
        convert_text: A conversion to apply to text files. The default leaves them unchanged.

    Returns:
        `{"sha256": ...}` for a file, and `{"dirHash": ...}` for a directory or a glob.

    Raises:
        OSError: If a file cannot be read, or is a pipe or a device.
    """
    if os.path.isdir(path):
        paths_by_name = {os.path.relpath(file, path): file for file in walk_files(path)}
    elif part_paths := list_part_files(path):
        paths_by_name = _assign_part_names(part_paths)
    else:
        return {"sha256": _hash_file(path, convert_text)}
    return {"dirHash": _compute_directory_hash(paths_by_name, convert_text)}


def _assign_part_names(part_paths: Sequence[str]) -> dict[str, str]:
    """Return `part_paths` by the name under which each enters the directory hash.

    Existing records use base names, so those are kept whenever they are unique. Otherwise the
    names are relative to the common parent directory.
    """
    paths_by_base_name = {os.path.basename(path): path for path in part_paths}
    if len(paths_by_base_name) == len(part_paths):
        return paths_by_base_name
    common_directory = os.path.commonpath(part_paths)
    return {os.path.relpath(path, common_directory): path for path in part_paths}


def _compute_directory_hash(paths_by_name: Mapping[str, str], convert_text: TextConverter) -> str:
    """Return in-toto's dirHash: the SHA-256 of the `sha256sum` listing, in byte order of name."""
    digests_by_name = {
        os.fsencode(Path(name).as_posix()): _hash_file(path, convert_text)
        for name, path in paths_by_name.items()
    }
    lines = (
        digests_by_name[name].encode() + b"  " + name + b"\n" for name in sorted(digests_by_name)
    )
    return hashlib.sha256(b"".join(lines)).hexdigest()


def _hash_file(path: str, convert_text: TextConverter) -> str:
    """Return the hexadecimal SHA-256 of a file, after `convert_text` unless the file is binary."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise OSError(0, "it is a pipe or a device, which cannot be read again")
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        is_binary = b"\0" in file.peek(_BINARY_DETECTION_BYTES)[:_BINARY_DETECTION_BYTES]
        # Each chunk is extended to the end of its line, so that a CRLF is not split in two.
        while chunk := file.read(_CHUNK_BYTES) + file.readline(_CHUNK_BYTES):
            digest.update(chunk if is_binary else convert_text(chunk))
    return digest.hexdigest()
