"""Open gzip and zip files, within a limit on their decompressed size."""

import io
from collections.abc import Sequence
lazy import gzip
lazy import zipfile
lazy import zlib

from gate.errors import GateError
from gate.io.eval_logs.inspect import is_inspect_archive, read_inspect_archive
from gate.io.formats.excel import read_workbook
from gate.io.formats.limits import DecompressionLimit
from gate.io.formats.numpy import read_numpy
from gate.io.formats.python_values import RawInput
from gate.io.input_spec import InputSpec
from gate.source import Source
from gate.text import format_list

_GZIP_SIGNATURE = b"\x1f\x8b"

_MAX_MEMBERS_SHOWN = 3
_DAMAGED_FILE_HINT = "write or download it again"


def decompress_gzip_files(source_name: str, sources: Sequence[Source]) -> list[Source]:
    """Return `sources`, the files of the input `source_name`, with each gzip file decompressed.

    Raises:
        GateError: If the gzip data is damaged, or in total decompresses to more than the limit.
    """
    limit = DecompressionLimit(source_name, sources)
    return [
        _decompress_gzip(source, limit) if source.head.startswith(_GZIP_SIGNATURE) else source
        for source in sources
    ]


def _decompress_gzip(source: Source, limit: DecompressionLimit) -> Source:
    buffer = io.BytesIO()
    try:
        with source.open_binary() as compressed_file, gzip.open(compressed_file) as file:
            buffer.writelines(limit.iterate_chunks(file))
    except (EOFError, OSError, zlib.error) as error:
        message = f"the gzip file is truncated or damaged: {error}"
        raise GateError(message, source.name, _DAMAGED_FILE_HINT) from None
    return Source.from_bytes(source.name, buffer.getvalue())


def read_zip(source: Source, input_spec: InputSpec) -> RawInput:
    """Read the zip file `source` under `input_spec`, in the format that its member names indicate.

    It may be an Inspect log ("header.json"), a NumPy `.npz` file ("y_true.npy"), an Excel workbook
    ("xl/workbook.xml") or an OpenDocument spreadsheet ("content.xml").

    Raises:
        GateError: If it is none of those, is damaged, or exceeds the size limit.
    """
    try:
        with source.open_binary() as file:
            members = zipfile.ZipFile(file).infolist()
    except NotImplementedError, OSError, ValueError, zipfile.BadZipFile:
        message = "the zip file is truncated or damaged"
        raise GateError(message, source.name, _DAMAGED_FILE_HINT) from None
    member_names = [member.filename for member in members]
    if is_inspect_archive(member_names):
        return read_inspect_archive(source, input_spec)

    limit = DecompressionLimit(source.name, [source])
    limit.require_capacity(sum(member.file_size for member in members))
    if all(name.endswith(".npy") for name in member_names):
        # NumPy reads through `zipfile` in chunks, which stops at a member's declared size.
        return read_numpy(source, input_spec)
    if any(name.startswith("xl/") or name == "content.xml" for name in member_names):
        _require_members_within_limit(source, limit)
        return read_workbook(source, input_spec)
    member_list = format_list(member_names, max_items=_MAX_MEMBERS_SHOWN)
    message = f"this is not a form that the gate reads: it is a zip file of {member_list}"
    raise GateError(message, source.name, "unpack it; docs/reference/inputs.md lists the forms")


def _require_members_within_limit(source: Source, limit: DecompressionLimit) -> None:
    """Decompress and discard each member of `source`, and raise GateError if they pass `limit`."""
    try:
        with source.open_binary() as file, zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                for _ in limit.iterate_member_chunks(archive, member):
                    pass
    except GateError:
        raise
    except Exception as error:  # Each compression method raises its own exception types.
        message = f"the zip file is truncated or damaged: {error}"
        raise GateError(message, source.name, _DAMAGED_FILE_HINT) from None
