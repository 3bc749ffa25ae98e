"""The limits on the size and the shape of an input. docs/reference/inputs.md lists them.

Each limit is enforced before the input is parsed, so that a refusal takes little time and memory.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from io import Reader
from typing import IO
lazy from zipfile import ZipFile, ZipInfo

from gate.errors import GateError
from gate.source import Source
from gate.tasks.vocabulary import MAX_LABELS

MAX_JSON_DEPTH = 128
"""The maximum number of arrays and objects that may enclose a JSON value."""

MAX_LINE_BYTES = 64 << 20
"""The maximum length of a line of delimited text, CoNLL or JSON Lines."""

MAX_COLUMNS = MAX_LABELS + 2
"""The maximum width of a table. A matrix has a column for each label, row names and a margin."""

_MIN_SIZE_LIMIT_MEGABYTES = 64
"""Any file may decompress to this size, whatever its compression ratio."""

_MAX_COMPRESSION_RATIO = 100
"""Above `_MIN_SIZE_LIMIT_MEGABYTES`, a file may decompress to this multiple of its size."""

_CHUNK_BYTES = 1 << 20
_UNLIMITED_BYTES = 1 << 63

_BRACES_TO_BRACKETS = bytes.maketrans(b"{}", b"[]")
_ESCAPE_BYTES = b"\\/bfnrtu"
"""The bytes, other than the quote, that can follow a backslash in a JSON string."""
_NON_SYNTAX_BYTES = bytes(byte for byte in range(256) if byte not in b'[]{}"' + _ESCAPE_BYTES)


class DecompressionLimit:
    """Counts the bytes that one input decompresses to, whatever size its headers declare."""

    def __init__(self, source_name: str, sources: Sequence[Source]) -> None:
        """Create the limit that `sources`, the files of the input `source_name`, share."""
        compressed_bytes = sum(source.measure_size() for source in sources)
        self._source_name = source_name
        self._remaining_bytes = max(
            _MIN_SIZE_LIMIT_MEGABYTES << 20, _MAX_COMPRESSION_RATIO * compressed_bytes
        )

    def require_capacity(self, byte_count: int) -> None:
        """Raise GateError if `byte_count` more bytes would exceed the limit."""
        if byte_count > self._remaining_bytes:
            limit = f"{_MIN_SIZE_LIMIT_MEGABYTES} MB and {_MAX_COMPRESSION_RATIO} times its size"
            message = f"the file expands past the limit of {limit}"
            raise GateError(message, self._source_name, "unpack it first")

    def iterate_chunks(self, stream: Reader[bytes]) -> Iterator[bytes]:
        """Yield the content of the decompressing `stream`, and raise GateError at the limit."""
        while chunk := stream.read(_CHUNK_BYTES):
            self.require_capacity(len(chunk))
            self._remaining_bytes -= len(chunk)
            yield chunk

    def iterate_member_chunks(self, archive: ZipFile, member: ZipInfo) -> Iterator[bytes]:
        """Yield the content of `member` of `archive`, and raise GateError at the limit."""
        # `zipfile` would stop at the declared size, but other zip readers continue past it.
        unbounded_member = copy(member)
        unbounded_member.file_size = _UNLIMITED_BYTES
        with archive.open(unbounded_member) as stream:
            yield from self.iterate_chunks(stream)


def require_column_limit(source_name: str, column_count: int) -> None:
    """Raise GateError, located in `source_name`, if `column_count` exceeds `MAX_COLUMNS`."""
    if column_count > MAX_COLUMNS:
        message = f"there are {column_count:,} columns, more than the limit of {MAX_COLUMNS:,}"
        raise GateError(message, source_name, "save only the columns that the check needs")


def require_line_length_limit(source: Source) -> None:
    """Raise GateError if a line of `source` is longer than `MAX_LINE_BYTES`.

    For ordinary lines, this reads only one chunk in every `MAX_LINE_BYTES`.
    """
    source_bytes = source.measure_size()
    line_start = 0
    with source.open_binary() as file:
        while source_bytes - line_start > MAX_LINE_BYTES:
            terminator = _find_last_terminator(file, line_start, line_start + MAX_LINE_BYTES + 1)
            if terminator is None:
                message = (
                    f"the line at byte {line_start:,} is longer than the limit of"
                    f" {MAX_LINE_BYTES >> 20} MB"
                )
                raise GateError(message, source.name, "write one example per line")
            line_start = terminator + 1


def _find_last_terminator(file: IO[bytes], start: int, end: int) -> int | None:
    """Return the offset of the last CR or LF in `file` from `start` to before `end`, if any."""
    for chunk_end in range(end, start, -_CHUNK_BYTES):
        chunk_start = file.seek(max(start, chunk_end - _CHUNK_BYTES))
        chunk = file.read(chunk_end - chunk_start)
        index = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
        if index >= 0:
            return chunk_start + index
    return None


def require_json_depth_limit(source_name: str, json_bytes: bytes) -> None:
    """Raise GateError, located in `source_name`, if `json_bytes` nests past `MAX_JSON_DEPTH`.

    `json_bytes` may hold several documents, and is not parsed, so it need not be valid.
    """
    # The first pass keeps every character that can follow a backslash, so escapes stay intact.
    structure = json_bytes.translate(_BRACES_TO_BRACKETS, _NON_SYNTAX_BYTES)
    if structure.count(b"[") <= MAX_JSON_DEPTH:
        return
    if b'\\"' in structure:
        structure = structure.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = structure.translate(None, _ESCAPE_BYTES)
    # Removing adjacent quotes first leaves only the few strings that contain a bracket.
    brackets = b"".join(structure.replace(b'""', b"").split(b'"')[::2])
    depth = 0
    while depth <= MAX_JSON_DEPTH and b"[]" in brackets:
        brackets = brackets.replace(b"[]", b"")  # This removes the innermost level.
        depth += 1
    unclosed_count = brackets.count(b"[")
    if max(depth, unclosed_count) > MAX_JSON_DEPTH:
        message = f"the JSON nests too deeply: the limit is {MAX_JSON_DEPTH} levels"
        raise GateError(message, source_name, "save one flat record per example")
