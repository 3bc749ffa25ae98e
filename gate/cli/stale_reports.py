"""Remove the reports that an earlier `gate check` left at the output paths of this one.

If this run ends in an error or is killed, such a stale report could be mistaken for its result.
A file is removed only if it starts like the gate's own output and no flag names it as an input.
The content must decide, because a policy that fails to load may name the file as an input.
"""

import io
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
lazy import csv

from gate.cli.arguments import build_parser, parse_flags_separately
from gate.cli.output_paths import is_path_within
from gate.errors import Diagnostic, GateError

_OUTPUT_DESTINATIONS = ("output", "record", "flips")
_INPUT_DESTINATIONS = (
    "policy",
    "baseline",
    "candidate",
    "truth",
    "threshold",
    "baseline_threshold",
    "artifact",
)

_MAX_HEAD_BYTES = 1 << 16
"""How much of the start of a file is read to identify it."""

_TITLE_PREFIXES = tuple(
    verdict + separator
    for verdict in ("PASS", "FAIL", "INCONCLUSIVE")
    for separator in ("  ", ": ", ", but ")
)
"""How the title of a text, Markdown or HTML report starts."""


@contextmanager
def parse_and_guard_outputs(argv: Sequence[str]) -> Iterator[Namespace]:
    """Parse `argv`, the command line after the program name, and yield the arguments.

    For `gate check`, the reports at its output paths are removed before the block runs. They are
    also removed if `argv` is invalid, or if the block raises after writing them.

    Raises:
        GateError: If `argv` is invalid, or a stale report cannot be removed.
    """
    command_name = argv[0] if argv else ""
    parser = build_parser(command_name)
    if command_name != "check":
        yield parser.parse_args(argv)
        return

    try:
        arguments = parser.parse_args(argv)
    except GateError:
        remove_reports_after_usage_error(argv)
        raise
    _remove_reports([arguments])
    try:
        yield arguments
    except BaseException:
        with suppress(GateError):
            _remove_reports([arguments])
        raise


def remove_reports_after_usage_error(argv: Sequence[str]) -> None:
    """Remove the reports that the valid flags of the `gate check` command line `argv` name."""
    with suppress(GateError):  # The usage error is the one to report.
        _remove_reports(parse_flags_separately(argv))


def _remove_reports(namespaces: Sequence[Namespace]) -> None:
    """Remove any report, sign-off record or flips table at the output paths in `namespaces`.

    Raises:
        GateError: If a file at an output path cannot be read or removed.
    """
    input_paths = _list_existing_files(namespaces, _INPUT_DESTINATIONS)
    diagnostics = []
    for path in _list_existing_files(namespaces, _OUTPUT_DESTINATIONS):
        if any(is_path_within(path, input_path) for input_path in input_paths):
            continue
        try:
            if _is_gate_output(path):
                os.remove(os.path.realpath(path))
        except FileNotFoundError:  # Two flags name the same file.
            continue
        except OSError as error:
            message = f"cannot replace the report: {error.strerror}"
            hint = "it is an earlier run's. Close any program that has it open"
            diagnostics.append(Diagnostic(message, path, hint))
    if diagnostics:
        raise GateError.from_diagnostics(diagnostics)


def _list_existing_files(namespaces: Sequence[Namespace], destinations: Sequence[str]) -> list[str]:
    """Return the values of `destinations` in `namespaces` that are paths of regular files."""
    paths = []
    for namespace in namespaces:
        for destination in destinations:
            value = getattr(namespace, destination)
            paths += value if isinstance(value, list) else [value]
    return [path for path in paths if path and os.path.isfile(path)]


def _is_gate_output(path: str) -> bool:
    with open(path, "rb") as file:
        head = file.read(_MAX_HEAD_BYTES).decode(errors="replace")
    return _is_report_or_record(head) or _is_flips_table(head)


def _is_report_or_record(head: str) -> bool:
    """Return whether a file that starts with `head` is a report or a sign-off record."""
    if head.startswith("{"):
        compact_json = "".join(head.split())
        return compact_json.startswith('{"version":1,"verdict":') or (
            compact_json.startswith('{"_type":') and '"urn:capability-gate:sign-off:' in head
        )
    if head.startswith("<?xml"):
        return 'name="capability-gate"' in head
    title = head
    if head.startswith("<!doctype html>"):
        title = head.partition("<title>")[2]
    elif head.startswith("### "):
        title = head.split(" ", 2)[-1]  # The title follows an icon.
    return title.startswith(_TITLE_PREFIXES)


def _is_flips_table(head: str) -> bool:
    """Return whether a file that starts with `head` is a CSV or TSV table that --flips wrote.

    The table of an unlabelled test set, whose flips are "changed", is excluded because a user may
    have entered labels in its `truth` column.
    """
    for delimiter in ",\t":
        if head.startswith(tuple(f"{key}{delimiter}flip{delimiter}" for key in ("id", "row"))):
            rows = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter)
            return all(row[1:2] != ["changed"] for row in rows)
    return False
