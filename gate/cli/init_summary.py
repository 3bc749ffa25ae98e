"""Format what `gate init` prints: the files written, the settings inferred and the next command."""

import shlex
from argparse import Namespace
from collections.abc import Iterator

from gate.authoring.input_inference import InferredInput
from gate.io.request import DEFAULT_POLICY
from gate.io.runs import PredictionTable
from gate.policy.model import COLUMN_ROLES, DataPaths
from gate.text import (
    escape_control_characters,
    format_count,
    format_list,
    quote_value,
    truncate_and_escape,
)

_ROLES_SHOWN = (*COLUMN_ROLES, "scores", "capability", "grade", "filter", "provider", "prompt")
"""The column roles that the summary lists, in order."""

_SETTING_NAME_WIDTH = 11
_MAX_COLUMNS_SHOWN = 12

_SINGLE_RUN_NOTE = (
    "one run cannot show how much training varies: if it does, give several seeds' files"
)


def format_init_summary(
    arguments: Namespace, inferred: InferredInput, data_paths: DataPaths, schema_path: str | None
) -> str:
    """Return the text that `gate init` writes to standard output.

    Args:
        arguments: The parsed arguments of `gate init`.
        inferred: The runs, and the settings that were inferred from them.
        data_paths: The `data` section of the new policy.
        schema_path: The path of the policy's JSON Schema, or None if it was not written.
    """
    run_count = len(inferred.runs)
    labels = format_count(len(inferred.policy.vocabulary.labels), "label")
    lines = [f"wrote {arguments.output}: {labels}, from {format_count(run_count, 'run')}"]
    for name, value in _describe_inferred_settings(inferred):
        lines.append(f"  {name:<{_SETTING_NAME_WIDTH}} {value}")
    if arguments.baseline:
        run_paths = format_list(arguments.files, str)
        lines.append(f"wrote {arguments.baseline}: the baseline, from {run_paths}")
    if schema_path is not None:
        lines.append(f"wrote {schema_path}, for completion in editors")
    if run_count == 1 and not arguments.no_truth:
        lines.append(_SINGLE_RUN_NOTE)
    lines.append(f"next: {_format_check_command(arguments, data_paths)}")
    return "".join(escape_control_characters(line) + "\n" for line in lines)


def _describe_inferred_settings(inferred: InferredInput) -> Iterator[tuple[str, str]]:
    """Yield the name and the displayed value of each setting in `inferred`."""
    policy = inferred.policy
    yield "task", policy.task.name
    yield from _describe_column_roles(inferred)

    input_config = policy.input_config
    if input_config.matrix_order:
        yield "their order", format_list(policy.vocabulary.labels, truncate_and_escape)
    if input_config.positive:
        yield "positive", truncate_and_escape(input_config.positive)
    if input_config.separator:
        yield "separator", quote_value(input_config.separator)

    slice_config = policy.slice_config
    for name, column_names, explanation in (
        ("slices", slice_config.declared_columns, "a drop in one of their values fails the check"),
        ("searched", slice_config.search.columns, "a drop in a part of them only warns"),
        ("not used", inferred.model_output_columns, "the model seems to write them"),
    ):
        if column_names:
            columns = format_list(column_names, truncate_and_escape, max_items=_MAX_COLUMNS_SHOWN)
            yield name, f"{columns} ({explanation})"


def _describe_column_roles(inferred: InferredInput) -> Iterator[tuple[str, str]]:
    """Yield each role that the first run or its ground truth has, with the name of its column."""
    first_run = inferred.runs[0]
    columns_by_role = dict(first_run.metadata.columns)
    if isinstance(first_run, PredictionTable) and first_run.ground_truth:
        columns_by_role.update(first_run.ground_truth.metadata.columns)
    for role in _ROLES_SHOWN:
        if role in columns_by_role:
            # A task may have names of its own for a role. The first of them is displayed.
            role_names = inferred.policy.task.column_names.get(role, [role])
            yield role_names[0], truncate_and_escape(columns_by_role[role])


def _format_check_command(arguments: Namespace, data_paths: DataPaths) -> str:
    """Return the `gate check` command to run next, with a flag for each file it would not find."""
    command = ["gate", "check"]
    if arguments.output != DEFAULT_POLICY:
        command += ["-p", arguments.output]
    if not data_paths.baseline:
        command += ["-b", *arguments.files]
    if not data_paths.candidate:
        command += ["-c", "CANDIDATE"]
    return shlex.join(command)
