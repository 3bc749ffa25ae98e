"""Verify a sign-off record by hashing its files and replaying its check.

To replay a check is to run it again with the recorded inputs, options and date, under the rules
of the installed release. A record verifies only if no file has changed, the replay reproduces
the recorded figures, and both verdicts are a pass.
"""

import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from gate.errors import Diagnostic, GateError
from gate.integrations.attestation.digests import (
    LINE_ENDING_CONVERTERS,
    TextConverter,
    compute_digest,
)
from gate.integrations.attestation.report_diff import JsonObject, find_unreproduced_keys
from gate.integrations.attestation.schema import get_role_inputs
from gate.integrations.git.hooks import BaseRefHooks
from gate.io.input_spec import wrap_run_paths
from gate.io.migrations.records import migrate_record_options
from gate.io.options import apply_task_option, parse_date
from gate.io.request import CheckRequest, build_explicit_request
from gate.pipeline import run_check
from gate.policy.loader import load_policy
from gate.text import MAX_EXAMPLES_SHOWN
from gate.version import __version__


class VerificationResult(NamedTuple):
    """The outcome of verifying a sign-off record."""

    failures: list[Diagnostic]
    """The reasons why the record does not attest to a pass. Empty if it verifies."""
    summary: str = ""
    """The headline of the replayed report, or "" if there is none.

    The recorded headline is not used, because verification does not cover wording.
    """


def verify_record(record: JsonObject, record_directory: str) -> VerificationResult:
    """Verify `record`, whose file names are relative to `record_directory`.

    Raises:
        GateError: If the replay ends in an error although this release wrote the record. For a
            record from another release, such an error is returned as a failure.
    """
    if file_failures := list(_find_changed_files(record, record_directory)):
        return VerificationResult(file_failures)

    predicate = record["predicate"]
    recorded_version = predicate["tool"]["version"]
    try:
        request = _build_replay_request(predicate, record_directory)
        replayed_report = run_check(request, BaseRefHooks()).report.to_dict()
    except GateError as error:
        if recorded_version == __version__:
            raise
        prefix = "today's stricter rules refuse it"
        failures = [
            Diagnostic(f"{prefix}: {diagnostic.message}", diagnostic.location)
            for diagnostic in error.diagnostics
        ]
        return VerificationResult(failures)

    failures = list(_compare_reports(replayed_report, predicate["report"], recorded_version))
    return VerificationResult(failures, replayed_report["summary"])


def _find_changed_files(record: JsonObject, record_directory: str) -> Iterator[Diagnostic]:
    """Yield a failure for each input or artifact that no longer has its recorded digest."""
    inputs = record["predicate"]["inputs"]
    files = list(inputs.items())
    # Without artifacts the subjects are the candidate's runs, which are among the inputs.
    candidate_runs = get_role_inputs(inputs, "candidate")
    files += [("artifact", file) for file in record["subject"] if file not in candidate_runs]
    for role, descriptor in files:
        path = os.path.join(record_directory, descriptor["name"])
        message = _describe_file_change(role, path, descriptor["digest"])
        if message is not None:
            yield Diagnostic(message, path)


def _describe_file_change(role: str, path: str, recorded_digest: Mapping[str, str]) -> str | None:
    """Return a message on why `path` does not match `recorded_digest`, or None if it matches."""

    def matches_digest(convert_text: TextConverter = bytes) -> bool:
        # A digest set may also list other algorithms, so this is a subset test.
        return compute_digest(path, convert_text).items() <= recorded_digest.items()

    try:
        if matches_digest():
            return None
        if any(matches_digest(converter) for converter in LINE_ENDING_CONVERTERS):
            return (
                f"the {role} differs only in its line ends, which git's autocrlf converts"
                ": mark it `-text` in .gitattributes, and check it out again"
            )
    except OSError as error:
        return f"the {role} cannot be read: {error.strerror}"
    return f"the {role} has changed since it was recorded"


def _build_replay_request(predicate: JsonObject, record_directory: str) -> CheckRequest:
    """Return the request that repeats the check in `predicate`, ignoring the policy's `data`."""
    paths = {
        key: os.path.join(record_directory, descriptor["name"])
        for key, descriptor in predicate["inputs"].items()
    }
    evaluation_date = parse_date(predicate["day"], "the record's day")
    options: Any = migrate_record_options(predicate)
    options |= {"truth": paths.get("truth"), "as_of": evaluation_date}
    policy = apply_task_option(load_policy(paths["policy"]), options)
    baseline = wrap_run_paths(get_role_inputs(paths, "baseline") or None)
    candidate = wrap_run_paths(get_role_inputs(paths, "candidate") or None)
    return build_explicit_request(policy, baseline, candidate, options, is_replay=True)


def _compare_reports(
    replayed_report: JsonObject, recorded_report: JsonObject, recorded_version: str
) -> Iterator[Diagnostic]:
    """Yield a failure for each unreproduced key, and for any verdict that is not a pass."""
    unreproduced_keys = find_unreproduced_keys(replayed_report, recorded_report, recorded_version)
    for key in unreproduced_keys:
        yield Diagnostic(f"the record's report was edited: '{key}' is not reproduced")

    recorded_verdict = recorded_report["verdict"]
    replayed_verdict = replayed_report["verdict"]
    if recorded_verdict == replayed_verdict:
        if replayed_verdict != "pass" and not unreproduced_keys:
            yield Diagnostic(f"the record is consistent, but its verdict is {replayed_verdict!r}")
        return

    yield Diagnostic(
        f"the record's verdict is {recorded_verdict!r},"
        f" but judging again gives {replayed_verdict!r}"
    )
    if recorded_version != __version__ and not unreproduced_keys and replayed_verdict == "fail":
        yield Diagnostic(
            "its figures are reproduced, but "
            f"today's rules are stricter than those of {recorded_version}"
        )
    failed_checks = [check for check in replayed_report["checks"] if check["status"] == "fail"]
    for check in failed_checks[:MAX_EXAMPLES_SHOWN]:
        yield Diagnostic(f"it fails: {check['message']}")
