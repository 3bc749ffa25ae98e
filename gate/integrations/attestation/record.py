"""Build a sign-off record from a finished check, and read one from a file.

`schema.py` describes the format. An artifact is a model file or directory, named with
`--artifact`, that the record attests to but the check does not read.
"""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import jsonschema

from gate.errors import GateError
from gate.integrations.attestation.digests import compute_digest
from gate.integrations.attestation.schema import (
    OPTION_SCHEMAS,
    PREDICATE_TYPE,
    RECORD_SCHEMA,
    STATEMENT_TYPE,
    THRESHOLD_ROLES,
    format_input_key,
    get_role_inputs,
)
from gate.io.formats.json_parser import parse_json
from gate.io.input_spec import unpack_runs
from gate.io.output import get_path_relative_to_file
from gate.io.request import CheckRequest
from gate.io.scores.thresholds import is_threshold_file
from gate.io.sources import walk_files
from gate.pipeline import CheckOutput
from gate.source import open_source
from gate.text import truncate_middle
from gate.version import __version__

type ResourceDescriptor = dict[str, Any]
"""An in-toto resource descriptor: a file's `name`, relative to the record, and its `digest`."""

_MAX_SCHEMA_ERROR_LENGTH = 120


class RecordedFiles(NamedTuple):
    """The descriptors of the files that a record covers."""

    inputs: dict[str, ResourceDescriptor]
    """The files that the check reads, by their key in `predicate.inputs`."""
    subjects: list[ResourceDescriptor]
    """The artifacts or, if there are none, the candidate's runs."""


def describe_files(
    request: CheckRequest, artifact_paths: Sequence[str], record_path: str
) -> RecordedFiles:
    """Hash the inputs of `request` and `artifact_paths`, and name them relative to `record_path`.

    Raises:
        GateError: If a file cannot be hashed, or an artifact is empty.
    """
    inputs = _describe_inputs(request, record_path)
    artifacts = [_describe_file(path, record_path) for path in artifact_paths]
    for path in artifact_paths:
        _reject_empty_artifact(path)
    if not artifacts:
        return RecordedFiles(inputs, get_role_inputs(inputs, "candidate"))
    artifacts_by_name = {artifact["name"]: artifact for artifact in artifacts}  # Drops repeats.
    return RecordedFiles(inputs, list(artifacts_by_name.values()))


def _describe_inputs(request: CheckRequest, record_path: str) -> dict[str, ResourceDescriptor]:
    data_by_role = {
        "policy": request.policy.name,
        "baseline": None if request.baseline is None else request.baseline.data,
        "candidate": request.candidate.data,
        "truth": request.candidate.truth,
    }
    inputs = {
        format_input_key(role, run_number): _describe_file(path, record_path)
        for role, data in data_by_role.items()
        for run_number, path in enumerate(unpack_runs(data), start=1)
        if path is not None
    }
    for role in THRESHOLD_ROLES:
        threshold: Any = request.options.get(role)
        # Under --base-ref, the baseline's threshold file may exist only in git.
        if is_threshold_file(threshold) and os.path.exists(threshold):
            inputs[role] = _describe_file(threshold, record_path)
    return inputs


def _describe_file(path: str, record_path: str) -> ResourceDescriptor:
    try:
        digest = compute_digest(path)
    except OSError as error:
        raise GateError(f"cannot record the file: {error.strerror}", path) from None
    return {"name": get_path_relative_to_file(record_path, path), "digest": digest}


def _reject_empty_artifact(path: str) -> None:
    """Raise GateError if `path` is an empty file, or a directory with no non-empty file."""
    if not os.path.exists(path):  # It is a glob.
        return
    file_paths = walk_files(path) if os.path.isdir(path) else [path]
    if not any(os.path.getsize(file_path) for file_path in file_paths):
        raise GateError("the artifact is empty", path, "check the step that writes it")


def build_record(output: CheckOutput, files: RecordedFiles, approver: str) -> dict[str, Any]:
    """Return the sign-off record of a check as a JSON object, whatever its verdict.

    Args:
        output: The report, and the request as it was evaluated.
        files: The result of `describe_files` for that check.
        approver: The name of whoever signs off.
    """
    request = output.request
    # The thresholds are recorded by value, even if the options name them by file.
    options = {
        **request.options,
        "threshold": request.candidate.threshold,
        "baseline_threshold": None if request.baseline is None else request.baseline.threshold,
    }
    return {
        "_type": STATEMENT_TYPE,
        "subject": files.subjects,
        "predicateType": PREDICATE_TYPE,
        "predicate": {
            "tool": {"name": "capability-gate", "version": __version__},
            "approver": approver,
            "day": str(output.report.evaluation_date),
            "createdAt": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "inputs": files.inputs,
            "options": {name: options.get(name) for name in OPTION_SCHEMAS},
            "report": output.report.to_dict(),
        },
    }


def read_record(path: str) -> dict[str, Any]:
    """Return the sign-off record in the JSON file at `path`.

    Raises:
        GateError: If the file cannot be read or does not match `RECORD_SCHEMA`.
    """
    record: dict[str, Any] = parse_json(open_source(path).read_text(), path)
    validator = jsonschema.Draft202012Validator(RECORD_SCHEMA)
    error = jsonschema.exceptions.best_match(validator.iter_errors(record))
    if error is not None:
        reason = truncate_middle(error.message, _MAX_SCHEMA_ERROR_LENGTH)
        message = f"not a sign-off record: at {error.json_path}, {reason}"
        raise GateError(message, path, "`gate check --record` writes one")
    return record
