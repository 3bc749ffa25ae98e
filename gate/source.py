"""Uniform access to the bytes and the text of an input, from a file, a pipe or git."""

import io
import os
from typing import BinaryIO, NamedTuple

from gate.errors import GateError

_HEAD_BYTES = 1 << 20
"""The size of `Source.head`, and of the tail that is searched for the last line."""

_SCAN_BLOCK_BYTES = 1 << 18
"""How many bytes are in memory at a time while a whole source is scanned."""

_CONFLICT_MARKER = b"<<<<<<< "

_UNREADABLE_FILE_HINT = "check the path, and that the step which writes the file has run"
_MERGE_CONFLICT_HINT = (
    "in the policy, keep the floors of the branch that you merge into, and both sides' other"
    " edits. Then evaluate the merged model and run `gate accept --base-ref BRANCH`, which replaces"
    " the baseline"
)


class Source(NamedTuple):
    """A named sequence of bytes, on disk or in memory, that can be read any number of times."""

    name: str
    """The name that messages use, usually the path as the user gave it."""
    head: bytes
    """The first `_HEAD_BYTES` bytes, which are enough to detect the format."""
    content: bytes | str
    """All the bytes if they are in memory, and otherwise the absolute path of the file."""

    @classmethod
    def from_bytes(cls, name: str, data: bytes) -> Source:
        """Return a source called `name` that holds `data` in memory."""
        return cls(name, data[:_HEAD_BYTES], data)

    def open_binary(self) -> BinaryIO:
        """Return a new binary stream at the start of the content. The caller closes it."""
        if isinstance(self.content, bytes):
            return io.BytesIO(self.content)
        return open(self.content, "rb")

    def measure_size(self) -> int:
        """Return the length of the content in bytes."""
        with self.open_binary() as file:
            return file.seek(0, os.SEEK_END)

    def read_bytes(self) -> bytes:
        """Return the whole content."""
        with self.open_binary() as file:
            return file.read()

    def contains_any_byte(self, byte_values: bytes) -> bool:
        """Return whether any single byte of `byte_values` occurs in the content."""
        with self.open_binary() as file:
            while block := file.read(_SCAN_BLOCK_BYTES):
                if any(byte in block for byte in byte_values):
                    return True
        return False

    def read_last_line(self, *, skip_blank_lines: bool = False) -> bytes:
        """Return the bytes after the last line terminator.

        The result is empty if the content ends with a terminator. With `skip_blank_lines`,
        trailing whitespace is removed first, so the result is the last line that is not blank.
        """
        with self.open_binary() as file:
            byte_count = file.seek(0, os.SEEK_END)
            file.seek(max(byte_count - _HEAD_BYTES, 0))
            tail = file.read()
        if skip_blank_lines:
            tail = tail.rstrip()
        line_start = max(tail.rfind(b"\r"), tail.rfind(b"\n")) + 1
        return tail[line_start:]

    def read_text(self) -> str:
        """Return the whole content as text. Raise `GateError` if it is not UTF-8."""
        return self._decode_utf8(self.read_bytes())

    def read_head_text(self) -> str:
        """Return `head` as text, without a final line that its size limit may have truncated.

        Raises:
            GateError: If the text is not UTF-8.
        """
        if len(self.head) < _HEAD_BYTES:
            return self._decode_utf8(self.head)
        terminator = b"\n" if b"\n" in self.head else b"\r"
        return self._decode_utf8(self.head[: self.head.rfind(terminator) + 1])

    def _decode_utf8(self, data: bytes) -> str:
        """Decode `data`, which is a prefix of the content, and drop any byte order mark."""
        try:
            return data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            # `error.start` is an offset in `error.object`, which excludes the byte order mark.
            line_number = error.object.count(b"\n", 0, error.start) + 1
            raise GateError(
                f"the text is not UTF-8 (byte 0x{error.object[error.start]:02x})",
                f"{self.name}:{line_number}",
                "save it with UTF-8 encoding",
            ) from None


def open_source(
    path: str | os.PathLike[str], max_bytes: int | None = None, hint: str = _UNREADABLE_FILE_HINT
) -> Source:
    """Return a `Source` for the file or pipe at `path`.

    A regular file with no size limit stays on disk. Anything else is read into memory, since a
    pipe can be read only once.

    Args:
        path: The path to read.
        max_bytes: The largest size to accept, or None for no limit.
        hint: The hint of the error that is raised if `path` cannot be read.

    Raises:
        GateError: If `path` cannot be read, or holds more than `max_bytes` bytes.
    """
    name = os.fspath(path)
    try:
        with open(name, "rb") as file:
            if max_bytes is None and os.path.isfile(name):
                return Source(name, file.read(_HEAD_BYTES), os.path.realpath(name))
            data = file.read(-1 if max_bytes is None else max_bytes + 1)
    except OSError as error:
        raise GateError(f"cannot read the file: {error.strerror}", name, hint) from None
    if max_bytes is not None and len(data) > max_bytes:
        raise GateError(f"the file is larger than the limit of {max_bytes >> 20} MB", name)
    return Source.from_bytes(name, data)


def reject_merge_conflict(source: Source) -> None:
    """Raise `GateError` if a line of `source` starts with git's conflict marker."""
    if not source.contains_any_byte(b"<"):  # This is much faster than iterating over lines.
        return
    with source.open_binary() as file:
        for line_number, line in enumerate(file, 1):
            if line.startswith(_CONFLICT_MARKER):
                location = f"{source.name}:{line_number}"
                raise GateError("the file holds a merge conflict", location, _MERGE_CONFLICT_HINT)
