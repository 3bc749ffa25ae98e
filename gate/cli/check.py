"""`gate check`: evaluate a candidate against a policy and a baseline, and write the reports.

Besides the reports, it can write a flips table (`--flips`), which lists the examples that became
correct or incorrect, and a sign-off record (`--record`), which `gate verify` can check later.
"""

import os
from argparse import Namespace
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from gate.cli.color import should_use_color
from gate.cli.exit_codes import EXIT_CODES_BY_VERDICT
from gate.cli.output_paths import reject_path_conflicts, select_by_suffix
from gate.cli.progress import show_progress
from gate.comparison.model import PairedRuns
from gate.errors import GateError
from gate.integrations.git.hooks import BaseRefHooks
from gate.io.input_spec import wrap_run_paths
from gate.io.options import RunOptions, select_options
from gate.io.output import encode_utf8, write_files, write_stdout
from gate.io.request import CheckRequest, build_request
from gate.io.request_loader import reject_overwriting_labels
from gate.pipeline import CheckOutput, run_check
from gate.render import FORMATS, render
from gate.report.formats.text import render_text
from gate.report.model import Report
from gate.rules.limits import PAIRING_HINT
lazy from gate.integrations.attestation.record import build_record, describe_files
lazy from gate.report.diagnostics.flips import build_flip_table
lazy from gate.report.formats.flips_file import FLIP_TABLE_WRITERS
lazy from gate.report.formats.json import serialize_json

_FORMATS_BY_SUFFIX = {report_format.suffix: name for name, report_format in FORMATS.items()}

_FORMATS_WITH_ALL_EXAMPLES = frozenset({"json", "html"})
"""The other formats show examples only for findings, so the rest need not be collected."""


def run_check_command(arguments: Namespace) -> int:
    """Run the check that `arguments` describe, and return the exit code of its verdict."""
    return EXIT_CODES_BY_VERDICT[check_and_write_reports(arguments).verdict]


def check_and_write_reports(arguments: Namespace, *, allows_fetch: bool = False) -> Report:
    """Run a check, write its output files, print its report, and return the report.

    Args:
        arguments: The parsed arguments of `gate check`.
        allows_fetch: Whether git may download the files that `--base-ref` needs.

    Raises:
        GateError: If no verdict can be reached, or an output cannot be written.
    """
    options = select_options(vars(arguments), RunOptions)
    baseline = wrap_run_paths(arguments.baseline)
    candidate = wrap_run_paths(arguments.candidate)
    request = build_request(arguments.policy, baseline, candidate, options)
    formats_by_path = {
        path: select_by_suffix(path, _FORMATS_BY_SUFFIX) for path in arguments.output
    }
    _validate_outputs(arguments, formats_by_path, request)

    requested_formats = {arguments.format, *formats_by_path.values()}
    # A sign-off record embeds the JSON report.
    needs_all_examples = bool(arguments.record or requested_formats & _FORMATS_WITH_ALL_EXAMPLES)

    contents_by_path: dict[str, bytes] = {}
    with show_progress() as report_progress:
        request = request._replace(
            report_progress=report_progress,
            limits_examples_to_findings=not needs_all_examples,
            allows_fetch=allows_fetch,
        )
        if arguments.record:
            output, contents_by_path[arguments.record] = _run_recorded_check(request, arguments)
        else:
            output = run_check(request, BaseRefHooks())

        report_progress("writing reports")
        render_once = cache(lambda format_name: render(output.report, format_name))
        for path, format_name in formats_by_path.items():
            contents_by_path[path] = encode_utf8(render_once(format_name))
        if arguments.flips:
            contents_by_path[arguments.flips] = _serialize_flip_table(output, arguments.flips)
        request.files.require_unchanged()
        if arguments.format == "text" and should_use_color():
            stdout_text = render_text(output.report, uses_color=True)
        else:
            stdout_text = render_once(arguments.format)

    write_files(contents_by_path)
    write_stdout(stdout_text)
    return output.report


def _validate_outputs(
    arguments: Namespace, formats_by_path: Mapping[str, str], request: CheckRequest
) -> None:
    """Raise GateError for conflicting paths, a bad `--flips` suffix or an incomplete sign-off."""
    output_paths = [*formats_by_path, *filter(None, (arguments.flips, arguments.record))]
    reject_path_conflicts(output_paths, [*request.paths, *arguments.artifact])
    if arguments.flips:
        select_by_suffix(arguments.flips, FLIP_TABLE_WRITERS)

    is_sign_off = arguments.record is not None or arguments.approver or arguments.artifact
    has_approver = bool(arguments.approver and arguments.approver.strip())
    if is_sign_off and not (arguments.record and has_approver):
        raise GateError("a sign-off needs both --record FILE and --approver NAME")


def _run_recorded_check(request: CheckRequest, arguments: Namespace) -> tuple[CheckOutput, bytes]:
    """Run the check in `request`, and return its output and its serialised sign-off record."""
    recorded_files = describe_files(request, arguments.artifact, arguments.record)
    output = run_check(request, BaseRefHooks())
    # Hash the inputs again, because the digests must be those of the bytes that were evaluated.
    if describe_files(request, (), arguments.record).inputs != recorded_files.inputs:
        raise GateError("an input changed while it was being judged", hint="run the check again")
    record = build_record(output, recorded_files, arguments.approver)
    return output, encode_utf8(serialize_json(record))


def _serialize_flip_table(output: CheckOutput, path: str) -> bytes:
    """Return the flips table of `output`, in the format that the suffix of `path` names.

    Raises:
        GateError: If the rows are not paired, or if the test set is unlabelled and the existing
            file at `path` may hold labels that a user has entered.
    """
    if not isinstance(output.aligned, PairedRuns):
        raise GateError("--flips needs paired rows", hint=PAIRING_HINT)
    serialize_table = select_by_suffix(path, FLIP_TABLE_WRITERS)
    content = serialize_table(build_flip_table(output.aligned, output.report.data.policy))

    may_hold_labels = output.request.policy.is_unlabelled and os.path.isfile(path)
    if may_hold_labels and Path(path).read_bytes() != content:
        reject_overwriting_labels(output.request.candidate._replace(truth=path))
    return content
