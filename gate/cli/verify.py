"""`gate verify`: confirm that a sign-off record still attests to a pass.

A sign-off record is the file that `gate check --record` writes. The verification itself is in
`gate.integrations.attestation`, and this module prints its result.
"""

import os
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gate.cli.exit_codes import EXIT_FAILURE, EXIT_SUCCESS
from gate.errors import Diagnostic
from gate.integrations.attestation.record import read_record
from gate.integrations.attestation.verification import verify_record
from gate.io.options import format_flag
from gate.io.output import write_stdout
from gate.text import escape_control_characters, format_list, truncate_and_escape

_APPROVAL_OPTIONS = ("allow_loosening", "new_baseline")
"""The options with which a maintainer approves what a change may not decide for itself."""

_ISO_DATE_LENGTH = len("YYYY-MM-DD")


def run_verify_command(arguments: Namespace) -> int:
    """Verify the record at `arguments.record`, print the result, and return the exit code."""
    record = read_record(arguments.record)
    if os.path.isfile(arguments.record):
        record_directory = os.path.dirname(os.path.realpath(arguments.record))
    else:
        record_directory = ""  # The paths in a piped record are relative to the working directory.

    verification = verify_record(record, record_directory)
    if verification.failures:
        _write_lines(_format_failures(verification.failures))
        return EXIT_FAILURE
    _write_lines(_format_success(record, verification.summary))
    return EXIT_SUCCESS


def _write_lines(lines: Iterator[str]) -> None:
    write_stdout("".join(f"{line}\n" for line in lines))


def _format_failures(failures: Sequence[Diagnostic]) -> Iterator[str]:
    yield "NOT VERIFIED"
    for failure in failures:
        line = f"  {failure.message}"
        if failure.location:
            line += f" -- {failure.location}"
        yield escape_control_characters(line)


def _format_success(record: Mapping[str, Any], summary: str) -> Iterator[str]:
    """Yield the lines that describe a verified `record`, whose repeated check gave `summary`."""
    predicate = record["predicate"]
    subjects = format_list([subject["name"] for subject in record["subject"]], truncate_and_escape)
    evaluation_date = truncate_and_escape(predicate["day"])
    approver = truncate_and_escape(predicate["approver"])
    yield f"VERIFIED  {subjects} passed as of {evaluation_date}, and nothing has changed"
    yield f"  verdict: {truncate_and_escape(summary)}"
    yield f"  approver: {approver} (which only a signature can prove)"

    approvals = [format_flag(name) for name in _APPROVAL_OPTIONS if predicate["options"].get(name)]
    if approvals:
        yield "  granted: " + " ".join(approvals)

    creation_time = truncate_and_escape(str(predicate.get("createdAt", "")))
    creation_date = creation_time[:_ISO_DATE_LENGTH]
    if creation_date > evaluation_date:  # ISO 8601 dates sort chronologically as strings.
        yield f"  written later, on {creation_date}: a waiver may have expired by then"
