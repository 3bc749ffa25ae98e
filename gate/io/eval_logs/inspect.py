"""Read the logs of Inspect, in its `.json` format and in its zipped `.eval` format.

Both have a header that describes the run, and a *sample* for each item in each epoch::

    {"id": 7, "epoch": 1, "metadata": {"subject": "law"}, "scores": {"match": {"value": "C"}}}

A *scorer*, here "match", is Inspect's term for a grader.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any
lazy from zipfile import ZipFile

from gate.dataframe.operations import Table
from gate.errors import GateError
from gate.io.eval_logs.common import (
    UNFINISHED_RUN_HINT,
    GradedItem,
    LogTableBuilder,
    translate_structure_errors,
)
from gate.io.formats.limits import DecompressionLimit, require_json_depth_limit
from gate.io.input_spec import InputSpec
from gate.source import Source
from gate.text import quote_value

INSPECT_INDEX_FILES = ("logs.json", "listing.json", "eval-set.json")
"""The files, other than logs, that Inspect writes into a log directory."""

_HARNESS_NAME = "Inspect"
_HEADER_MEMBER = "header.json"
_SAMPLES_MEMBER = "summaries.json"

_GRADES_BY_LETTER = {"C": "pass", "I": "fail", "N": "fail", "P": "0.5"}
"""Inspect's score values for correct, incorrect, no answer and partially correct."""


def is_inspect_document(document: Mapping[str, Any]) -> bool:
    """Return whether `document` is a `.json` log: `{"status": ..., "eval": ..., "plan": ...}`."""
    return {"status", "eval", "plan"} <= document.keys()


def is_inspect_archive(member_names: Sequence[str]) -> bool:
    """Return whether a zip file with `member_names` is an `.eval` log, finished or not.

    Such a log has "header.json", or a journal entry such as "_journal/start.json".
    """
    return any(name.startswith("_journal/") or name == _HEADER_MEMBER for name in member_names)


def read_inspect_document(
    source_name: str, document: Mapping[str, Any], input_spec: InputSpec
) -> Table:
    """Return the graded items in `document`, the parsed `.json` log `source_name`.

    Raises:
        GateError: If the log is incomplete or malformed, or `input_spec` does not determine the
            scorer and the capability.
    """
    with translate_structure_errors(source_name, _HARNESS_NAME):
        builder = LogTableBuilder(source_name, input_spec, _HARNESS_NAME)
        return _read_samples(builder, document, document.get("samples") or [])


def read_inspect_archive(source: Source, input_spec: InputSpec) -> Table:
    """Return the graded items in `source`, an `.eval` log.

    Only the header and the sample summaries are decompressed, not the transcripts.

    Raises:
        GateError: If the log is incomplete or malformed, or `input_spec` does not determine the
            scorer and the capability.
    """
    builder = LogTableBuilder(source.name, input_spec, _HARNESS_NAME)
    with (
        source.open_binary() as file,
        ZipFile(file) as archive,
        translate_structure_errors(source.name, _HARNESS_NAME),
    ):
        if not {_HEADER_MEMBER, _SAMPLES_MEMBER} <= set(archive.namelist()):
            message = "the log is of a run that has not finished"
            raise GateError(message, source.name, UNFINISHED_RUN_HINT)
        limit = DecompressionLimit(source.name, [source])
        header = _parse_member(source.name, archive, _HEADER_MEMBER, limit)
        samples = _parse_member(source.name, archive, _SAMPLES_MEMBER, limit)
        return _read_samples(builder, header, samples)


def _parse_member(
    source_name: str, archive: ZipFile, member_name: str, limit: DecompressionLimit
) -> Any:
    """Parse the JSON member `member_name` of `archive`, the log `source_name`, within `limit`."""
    member = archive.getinfo(member_name)
    limit.require_capacity(member.file_size)
    try:
        content = b"".join(limit.iterate_member_chunks(archive, member))
        require_json_depth_limit(source_name, content)
        return json.loads(content)
    except GateError:
        raise
    except Exception as error:  # Each compression method raises its own exception types.
        raise GateError(f"the log is damaged: {error}", source_name) from None


def _read_samples(
    builder: LogTableBuilder, header: Mapping[str, Any], samples: Sequence[Any]
) -> Table:
    """Return the table of `samples`, with ids of the form "<task>/<sample id>@<scorer>"."""
    _require_complete_run(builder.source_name, header, samples)
    samples = sorted(samples, key=lambda sample: sample["epoch"])
    sample_scores = list(map(_flatten_scores, samples))
    sample_metadata = [sample.get("metadata") or {} for sample in samples]
    scorer = builder.select_option("grade", (name for scores in sample_scores for name in scores))
    capability_key = builder.select_capability_key(sample_metadata)
    task_name = header["eval"]["task"]

    items = []
    for sample, scores, metadata in zip(samples, sample_scores, sample_metadata, strict=True):
        grade = None if sample.get("error") else scores.get(scorer)
        if isinstance(grade, str):
            grade = _GRADES_BY_LETTER.get(grade, grade)
        item_id = f"{task_name}/{sample['id']}@{scorer}"
        capability = metadata.get(capability_key) if capability_key else task_name
        items.append(GradedItem(item_id, capability, grade, metadata))
    return builder.build_table(items)


def _require_complete_run(
    source_name: str, header: Mapping[str, Any], samples: Sequence[Any]
) -> None:
    """Raise GateError unless `header` reports success, and the number of `samples` matches it."""
    if header["status"] != "success":
        message = f"the run's status is {quote_value(header['status'])}"
        raise GateError(message, source_name, UNFINISHED_RUN_HINT)
    sample_count = len(samples)
    expected_count = (header.get("results") or {}).get("total_samples", sample_count)
    if sample_count != expected_count:
        message = f"the log holds {sample_count:,} of its {expected_count:,} samples"
        raise GateError(message, source_name, UNFINISHED_RUN_HINT)


def _flatten_scores(sample: Mapping[str, Any]) -> dict[str, Any]:
    """Return the score values of `sample` by scorer, or by "<scorer>.<key>" for a dict value."""
    values_by_name: dict[str, Any] = {}
    for scorer, score in (sample.get("scores") or {}).items():
        value = score["value"]
        if isinstance(value, dict):
            values_by_name |= {f"{scorer}.{key}": entry for key, entry in value.items()}
        else:
            values_by_name[scorer] = value
    return values_by_name
