"""Publish the result of a check to a GitHub workflow.

The result goes to the step's outputs, the step summary, annotations and, if the input `comment`
is true, a pull-request comment. An annotation is a *workflow command*: a line on standard output
that the runner interprets.
"""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from gate.errors import Diagnostic
from gate.integrations.git.repository import load_pull_request
from gate.integrations.github_action.comment import PullRequestClient, post_comment
from gate.integrations.github_action.inputs import FILE_INPUTS, get_input
from gate.io.output import encode_utf8, get_relative_path, write_stdout
from gate.render import render
from gate.report.formats.github_annotations import format_workflow_command, render_annotations
from gate.report.formats.markdown import quote_markdown, render_diagnostics
from gate.report.model import Report
from gate.text import escape_control_characters

_MAX_ERROR_ANNOTATIONS = 10
"""GitHub drops any further error annotations of a step."""


def publish_result(
    environment: Mapping[str, str],
    report: Report | None,
    diagnostics: Sequence[Diagnostic],
    exit_code: int,
) -> None:
    """Write the outputs, the step summary and the annotations, and post the comment.

    A comment that cannot be posted only adds a warning annotation.

    Args:
        environment: The environment variables of the workflow step.
        report: The report, or None if the check reached no verdict.
        diagnostics: The errors that stopped the check. They are used only if `report` is None.
        exit_code: The exit code of the check.
    """
    if report is None:
        summary = render_diagnostics(diagnostics)
        annotations = [
            format_workflow_command("error", diagnostic.format_text())
            for diagnostic in diagnostics[:_MAX_ERROR_ANNOTATIONS]
        ]
    else:
        summary = render(report, "markdown")
        annotations = list(render_annotations(report, partial(_get_workspace_path, environment)))

    _append_to_file(environment.get("GITHUB_OUTPUT"), _format_step_outputs(report, exit_code))
    _append_to_file(environment.get("GITHUB_STEP_SUMMARY"), summary)
    if get_input(environment, "comment").lower() == "true":
        try:
            _post_summary_comment(environment, summary)
        except Exception as error:  # No failure to comment may change the verdict.
            message = (
                f"could not post the comment: {error}. It needs write access, which forks lack."
            )
            warning = format_workflow_command("warning", escape_control_characters(message))
            annotations.insert(0, warning)
    write_stdout("".join(f"{annotation}\n" for annotation in annotations))


def _format_step_outputs(report: Report | None, exit_code: int) -> str:
    """Return the outputs that `action.yml` declares, as `name=value` lines."""
    outputs = {
        "verdict": "error" if report is None else report.verdict,
        "exit-code": exit_code,
        "lost": json.dumps([] if report is None else report.lost),
    }
    return "".join(f"{name}={value}\n" for name, value in outputs.items())


def _get_workspace_path(environment: Mapping[str, str], path: str) -> str:
    """Return `path` relative to the workflow's workspace."""
    return get_relative_path(environment.get("GITHUB_WORKSPACE", "."), path)


def _append_to_file(path: str | None, text: str) -> None:
    """Append `text` to the file at `path`. Do nothing if `path` is None or empty."""
    if path:
        with open(path, "ab") as file:
            file.write(encode_utf8(text))


def _post_summary_comment(environment: Mapping[str, str], summary: str) -> None:
    """Post `summary` with a footer that names the commit and the job, if in a pull request."""
    pull_request = load_pull_request()
    number = pull_request.get("number")
    if not number:
        return
    commit_id = pull_request.get("head", {}).get("sha") or environment.get("GITHUB_SHA", "")
    job_names = _list_job_names(environment)
    comment_key = _build_comment_key(environment, job_names, pull_request, commit_id)

    footer_names = [*job_names, get_input(environment, "policy")]
    footer = ", ".join(quote_markdown(name) for name in footer_names if name)
    client = PullRequestClient(
        api_url=environment["GITHUB_API_URL"],
        repository=environment["GITHUB_REPOSITORY"],
        number=int(number),
        token=get_input(environment, "token"),
    )
    post_comment(client, comment_key, commit_id, f"{summary}\nCommit {commit_id}: {footer}\n")


def _list_job_names(environment: Mapping[str, str]) -> list[str]:
    """Return the names of the workflow and the job, and the values of the job's matrix entry."""
    matrix_entry = json.loads(get_input(environment, "matrix") or "null") or {}
    return [
        environment.get("GITHUB_WORKFLOW", ""),
        environment.get("GITHUB_JOB", ""),
        *map(str, matrix_entry.values()),
    ]


def _build_comment_key(
    environment: Mapping[str, str],
    job_names: Sequence[str],
    pull_request: Mapping[str, Any],
    commit_id: str,
) -> str:
    """Return text that identifies this gate by its job, its working directory and its inputs.

    Commit ids and the run id are removed from it, so that it stays the same after a push.
    """
    working_directory = _get_workspace_path(environment, ".")
    inputs = [get_input(environment, name) for name in (*FILE_INPUTS, "base-ref", "args")]
    key = "\n".join([*job_names, working_directory, *inputs])
    run_specific_values = (
        commit_id,
        pull_request.get("base", {}).get("sha"),
        environment.get("GITHUB_SHA"),
        environment.get("GITHUB_RUN_ID"),
    )
    for value in run_specific_values:
        if value:
            key = key.replace(value, "")
    return key
