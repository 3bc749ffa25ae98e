"""The types and functions that the readers of evaluation logs share.

An *item* is one question or test of an evaluation. Its *grade* says whether the model passed, and
its *capability*, such as a subject or a task, is the class under which the gate counts it.

A log may have several graders, filters, providers or prompts, of which the reader selects one. The
*log config* records the selections under the keys of the policy's `input`, so that `gate init` can
write them into the policy.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
lazy from hashlib import sha256

from gate.dataframe.conversion import to_text
from gate.dataframe.operations import Table
from gate.errors import AmbiguousInputError, GateError
from gate.io.input_spec import InputSpec
from gate.tasks.registry import GRADED
from gate.text import format_list
lazy from gate.io.formats.arrays import build_table_from_columns

UNFINISHED_RUN_HINT = "let the evaluation finish, or run it again"

_MAX_OPTIONS_SHOWN = 12

_DIGEST_LENGTH = 8
"""The number of hexadecimal digits in a digest. Stored baselines contain such digests in ids."""


class GradedItem(NamedTuple):
    """The result of one attempt at an item."""

    id: str
    """The same for every repeat. It covers the grader, so ids match only under the same grader."""
    capability: object
    grade: object
    """The grade as the log has it, or None if the attempt ended in an error."""
    metadata: Mapping[str, Any]
    """The fields that the policy may use as columns, for slices or for display."""


class LogTableBuilder:
    """Selects among the options of one log, records the selections, and builds the log's table.

    Attributes:
        source_name: The name of the log, for error messages.
    """

    def __init__(self, source_name: str, input_spec: InputSpec, harness_name: str) -> None:
        """Prepare to read the log `source_name`, which `harness_name` wrote, under `input_spec`.

        Raises:
            AmbiguousInputError: If the task of `input_spec` is not `graded`.
        """
        if input_spec.task is not GRADED:
            message = f"this is a log of {harness_name}"
            hint = "set `task: graded` in the policy, or give --task graded"
            raise AmbiguousInputError(message, source_name, hint, task=GRADED.name)
        self.source_name = source_name
        self._input_config = input_spec.config
        self._metadata_columns = [
            *input_spec.slice_config.columns,
            *sorted(input_spec.auxiliary_columns),
        ]
        self._log_config: dict[str, str] = {}

    def is_declared(self, key: str) -> bool:
        """Return whether the policy or a flag sets `key` of the input config."""
        return bool(getattr(self._input_config, key))

    def select_option(self, key: str, options: Iterable[str], subject: str = "the log") -> str:
        """Return the option that the input config requests, or else the only one that there is.

        The request may list several names with commas, since the logs of several tasks may each
        need a different one. The first name that is among `options` is selected.

        Args:
            key: The key of the input config: "grade", "filter", "provider" or "prompt".
            options: The values that the log has for `key`. They may repeat.
            subject: What has the options, for the error message.

        Raises:
            GateError: If the request matches no option, or there is no request and the number of
                distinct options is not 1.
        """
        distinct_options = list(dict.fromkeys(options))
        requested: str | None = getattr(self._input_config, key)
        if requested:
            names = [requested, *requested.split(",")]
            matches = [name for name in names if name in distinct_options]
        else:
            matches = distinct_options if len(distinct_options) == 1 else []
        selected = next(iter(matches), None)
        if selected is None:
            flag = f"--{key}-column" if key == "grade" else f"--{key}"
            option_list = format_list(distinct_options, max_items=_MAX_OPTIONS_SHOWN)
            message = f"{subject} offers as the {key}: {option_list}"
            hint = f"name one with {flag} or `input.{key}`, or one for each task with commas"
            raise GateError(message, self.source_name, hint)
        earlier_selections = self._log_config.get(key, "")
        self._log_config[key] = requested or _merge_name_lists([earlier_selections, selected])
        return selected

    def select_capability_key(
        self, item_metadata: Sequence[Mapping[str, Any]], *, use_conventional_keys: bool = True
    ) -> str | None:
        """Return the metadata key that holds each item's capability.

        None means that no key does, and that the reader uses the name of the task or the test.

        Args:
            item_metadata: The metadata of each item.
            use_conventional_keys: Whether to select a key such as "category" when the input
                config requests none.

        Raises:
            GateError: If no item has the requested key, or several conventional keys are present.
        """
        available_keys = dict.fromkeys(key for metadata in item_metadata for key in metadata)
        conventional_keys = []
        if use_conventional_keys:
            conventional_keys = [
                key for key in GRADED.column_names["truth"] if key in available_keys
            ]
        requested = self._input_config.capability
        if requested is None and len(conventional_keys) <= 1:
            requested = conventional_keys[0] if conventional_keys else ""

        metadata_key = (requested or "").removeprefix("metadata.")
        if requested != "" and metadata_key not in available_keys:
            key_list = format_list(available_keys, max_items=_MAX_OPTIONS_SHOWN) or "no metadata"
            hint = "name it with --capability-column or `input.capability`"
            raise GateError(f"cannot tell the capability among {key_list}", self.source_name, hint)
        self._log_config["capability"] = requested or ""
        return metadata_key or None

    def build_table(self, items: Sequence[GradedItem]) -> Table:
        """Return a table with a row for each of `items`, and with the log config attached.

        Its columns are "id", "truth" (the capability), "prediction" (the grade) and the metadata
        fields that the policy names. Repeats of an item get the ids "<id> #2", "<id> #3" and so
        on, and share a value in an additional "group" column.

        Raises:
            GateError: If `items` is empty.
        """
        if not items:
            raise GateError("the log holds no item", self.source_name, UNFINISHED_RUN_HINT)
        repeat_counts: Counter[str] = Counter()
        row_ids = []
        for item in items:
            repeat_counts[item.id] += 1
            repeat_number = repeat_counts[item.id]
            row_ids.append(item.id if repeat_number == 1 else f"{item.id} #{repeat_number}")
        columns = {
            "id": row_ids,
            "truth": [to_text(item.capability) for item in items],
            "prediction": [to_text(item.grade) for item in items],
        }
        has_repeats = len(repeat_counts) < len(items)
        if has_repeats or self._input_config.group == "group":
            columns["group"] = [item.id for item in items]
        for name in self._metadata_columns:
            if name != "group" and any(name in item.metadata for item in items):
                columns.setdefault(name, [to_text(item.metadata.get(name)) for item in items])
        table = build_table_from_columns(self.source_name, list(columns), list(columns.values()))
        return table._replace(log_config=dict(self._log_config))


def merge_log_configs(tables: Sequence[Table]) -> Mapping[str, str] | None:
    """Return one log config under which each of `tables` would be read as it was.

    Differing selections are joined with commas. "capability" takes no such list, so it is omitted
    if the logs disagree on it. Returns None if no table was read from a log.
    """
    log_configs = [table.log_config for table in tables if table.log_config is not None]
    if not log_configs:
        return None
    keys = dict.fromkeys(key for log_config in log_configs for key in log_config)
    merged_config = {
        key: _merge_name_lists(log_config.get(key, "") for log_config in log_configs)
        for key in keys
    }
    if len({log_config.get("capability") for log_config in log_configs}) > 1:
        del merged_config["capability"]
    return merged_config


def compute_digest(*values: object) -> str:
    """Return a short SHA-256 digest of the JSON-serialisable `values`, for use in an item's id."""
    return sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:_DIGEST_LENGTH]


@contextmanager
def translate_structure_errors(source_name: str, harness_name: str) -> Iterator[None]:
    """Turn the exceptions caused by a missing or mistyped field of a log into a GateError.

    The error names the log, `source_name`, and the harness that wrote it, `harness_name`.
    """
    try:
        yield
    except GateError:  # It is a subclass of ValueError.
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        message = f"this log of {harness_name} is damaged, or of an unknown version: {error!r}"
        hint = "write it again, or give a table of its grades"
        raise GateError(message, source_name, hint) from None


def _merge_name_lists(name_lists: Iterable[str]) -> str:
    """Join comma-separated `name_lists` without duplicates: "a,b" and "b,c" give "a,b,c"."""
    names = (name for name_list in name_lists for name in name_list.split(",") if name)
    return ",".join(dict.fromkeys(names))
