"""Read the output of lm-evaluation-harness, run with `--log_samples`.

A run writes a *results file*, "results_<date>.json", with its averages and sample counts. For each
task it writes a *samples file*, "samples_<task>_<date>.jsonl", with a line for each document and
each *filter*, which is a way of extracting the answer from the model's response::

    {"doc_id": 0, "doc": {...}, "filter": "none", "metrics": ["acc"], "doc_hash": ..., "acc": 1.0}
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gate.dataframe.operations import Table
from gate.errors import GateError
from gate.io.eval_logs.common import (
    UNFINISHED_RUN_HINT,
    GradedItem,
    LogTableBuilder,
    compute_digest,
    translate_structure_errors,
)
from gate.io.formats.json_parser import parse_json, parse_json_lines
from gate.io.formats.limits import require_line_length_limit
from gate.io.input_spec import InputSpec
from gate.source import Source
from gate.tasks.registry import GRADED
from gate.text import format_list, quote_value

_HARNESS_NAME = "lm-evaluation-harness"

_SAMPLES_FILE_PATTERN = re.compile(
    r"samples_(?P<task>.+)_(?P<date>\d{4}-\d\d-\d\dT[\d.:-]+)\.jsonl(?:\.gz)?"
)

_DEFAULT_TASK_NAME = "all"
"""The task of a samples file whose name does not state one, such as a pipe."""

_DEFAULT_FILTER = "none"


def is_lm_eval_samples(source: Source, input_spec: InputSpec) -> bool:
    """Return whether `source` is a samples file whose grades are to be read.

    If `input_spec` names a prediction column for a task other than `graded`, the responses are to
    be evaluated as labels, so the file is treated as ordinary JSON Lines.
    """
    expects_grades = input_spec.task is GRADED or not input_spec.config.prediction
    return (
        expects_grades and source.head.startswith(b'{"doc_id": ') and b'"doc_hash": ' in source.head
    )


def reject_lm_eval_results(source_name: str, document: Mapping[str, Any]) -> None:
    """Raise GateError if `document`, read from `source_name`, is a results file.

    That file, `{"results": ..., "n-samples": ...}`, has no grades of individual items.
    """
    if {"results", "n-samples"} <= document.keys():
        message = "these results of lm-evaluation-harness hold only averages"
        hint = "run it with --log_samples, and name the folder that it writes"
        raise GateError(message, source_name, hint)


def read_lm_eval_run(source_name: str, sources: Sequence[Source], input_spec: InputSpec) -> Table:
    """Return the graded items of one run.

    Args:
        source_name: The name of the file, directory or glob.
        sources: The samples files, and optionally the results file, against which the number of
            samples is then verified. Any other file is skipped.
        input_spec: Selects the filter, the metric that is the grade, and the capability.

    Raises:
        GateError: If the files are from several runs, are incomplete or are malformed, or
            `input_spec` does not determine the filter and the metric.
    """
    builder = LogTableBuilder(source_name, input_spec, _HARNESS_NAME)
    file_names = [os.path.basename(source.name) for source in sources]
    _require_single_run(source_name, file_names)

    expected_counts: dict[str, int] = {}
    sample_counts: dict[str, int] = {}
    items = []
    with translate_structure_errors(source_name, _HARNESS_NAME):
        for file_name, source in zip(file_names, sources, strict=True):
            name_match = _SAMPLES_FILE_PATTERN.fullmatch(file_name)
            if file_name.startswith("results_"):
                expected_counts |= _read_expected_counts(source, file_name)
            elif name_match or is_lm_eval_samples(source, input_spec):
                task_name = name_match["task"] if name_match else _DEFAULT_TASK_NAME
                task_items = _read_samples(builder, source, task_name, input_spec.config.capability)
                sample_counts[task_name] = len(task_items)
                items += task_items

    for task_name, expected_count in expected_counts.items():
        if sample_counts.get(task_name) != expected_count:
            message = (
                f"task {quote_value(task_name)} has {sample_counts.get(task_name, 0):,}"
                f" of its {expected_count:,} samples"
            )
            raise GateError(message, source_name, UNFINISHED_RUN_HINT)
    return builder.build_table(items)


def _require_single_run(source_name: str, file_names: Iterable[str]) -> None:
    """Raise GateError if the samples files among `file_names` have different dates."""
    name_matches = map(_SAMPLES_FILE_PATTERN.fullmatch, file_names)
    dates = sorted({match["date"] for match in name_matches if match})
    if len(dates) > 1:
        message = f"it holds the runs of several dates: {format_list(dates)}"
        hint = f"name one run's files with a quoted glob, such as '**/*_{dates[-1]}.json*'"
        raise GateError(message, source_name, hint)


def _read_expected_counts(results_source: Source, file_name: str) -> dict[str, int]:
    """Return the number of documents that the run evaluated, by task."""
    results = parse_json(results_source.read_text(), file_name)
    return {task_name: counts["effective"] for task_name, counts in results["n-samples"].items()}


def _read_samples(
    builder: LogTableBuilder, source: Source, task_name: str, capability_key: str | None
) -> list[GradedItem]:
    """Return the items of the samples file `source`, under the selected filter and metric.

    Each capability is the field `capability_key` of the document, or `task_name` if no key is set.
    """
    require_line_length_limit(source)
    samples = list(parse_json_lines(source.name, source.read_text()))
    subject = f"task {quote_value(task_name)}"
    filter_name = builder.select_option("filter", map(_get_filter_name, samples), subject)
    samples = [sample for sample in samples if _get_filter_name(sample) == filter_name]
    metric_names = (name for sample in samples for name in sample["metrics"])
    metric_name = builder.select_option("grade", metric_names, subject)

    items = []
    for sample in samples:
        digest = compute_digest(sample["doc_hash"], sample["target_hash"], metric_name, filter_name)
        item_id = f"{task_name}/{sample['doc_id']}@{digest}"
        document = sample["doc"]
        capability = (
            document.get(capability_key.removeprefix("doc.")) if capability_key else task_name
        )
        items.append(GradedItem(item_id, capability, sample.get(metric_name), document))
    return items


def _get_filter_name(sample: Mapping[str, Any]) -> str:
    filter_name: str = sample.get("filter", _DEFAULT_FILTER)
    return filter_name
