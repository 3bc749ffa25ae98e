"""`gate score`: report the metrics of one model, with no comparison and no verdict.

The result is a snapshot, whose JSON form can serve as the baseline of a later check.
"""

from argparse import Namespace

from gate.api import score
from gate.cli.exit_codes import EXIT_SUCCESS
from gate.cli.output_paths import reject_path_conflicts, select_by_suffix
from gate.cli.progress import show_progress
from gate.io.options import ReadOptions, select_options
from gate.io.output import encode_utf8, write_files, write_stdout
from gate.io.request import apply_data_defaults, resolve_data_paths
from gate.policy.loader import load_policy
from gate.policy.model import DataPaths
from gate.render import FORMATS
from gate.report.formats import json, snapshot_summary

_RENDERERS_BY_FORMAT = {
    "text": snapshot_summary.render_text,
    "json": json.render_json,
    "html": snapshot_summary.render_html,
    "markdown": snapshot_summary.render_markdown,
}
_RENDERERS_BY_SUFFIX = {
    FORMATS[format_name].suffix: renderer for format_name, renderer in _RENDERERS_BY_FORMAT.items()
}


def run_score_command(arguments: Namespace) -> int:
    """Score the model in `arguments.file`, write the reports, and return the exit code."""
    renderers_by_path = {
        path: select_by_suffix(path, _RENDERERS_BY_SUFFIX) for path in arguments.output
    }
    # An empty path is passed on as it is, so that `score` reports it as an unreadable policy.
    policy = load_policy(arguments.policy) if arguments.policy else arguments.policy
    options = select_options(vars(arguments), ReadOptions)

    data_paths = resolve_data_paths(policy) if policy else DataPaths()
    effective_options = apply_data_defaults(options, data_paths)
    input_paths = [
        arguments.file,
        arguments.policy,
        effective_options["truth"],
        effective_options["threshold"],
    ]
    reject_path_conflicts(arguments.output, input_paths)

    with show_progress() as report_progress:
        snapshot = score(arguments.file, policy=policy, progress=report_progress, **options)
    write_files(
        {path: encode_utf8(renderer(snapshot)) for path, renderer in renderers_by_path.items()}
    )
    write_stdout(_RENDERERS_BY_FORMAT[arguments.format](snapshot))
    return EXIT_SUCCESS
