"""`gate init`: infer a starter policy from a model's predictions, and store the baseline.

Each input file is one run of the model. The inference and the policy template are in
`gate.authoring`. This module validates the arguments and writes the files, and `init_warnings.py`
and `init_summary.py` produce what the command prints.
"""

import os
from argparse import Namespace

from gate.authoring.baseline import BASELINE_SUFFIXES, serialize_baseline
from gate.authoring.input_inference import infer_input
from gate.authoring.policy_template import (
    SCHEMA_FILE,
    render_policy_template,
    render_unlabelled_policy_template,
)
from gate.cli.exit_codes import EXIT_SUCCESS
from gate.cli.init_summary import format_init_summary
from gate.cli.init_warnings import find_init_warnings
from gate.cli.output_paths import reject_path_conflicts, select_by_suffix
from gate.cli.progress import show_progress
from gate.cli.schema import serialize_schema
from gate.comparison.run_pairs import compute_mean_metrics, get_run_names
from gate.comparison.slice_search.clustering import are_groups_equal_to_classes
from gate.errors import GateError
from gate.io.formats.json_parser import parse_json
from gate.io.input_spec import InputSpec, wrap_run_paths
from gate.io.loader import load_runs
from gate.io.options import ReadOptions, select_options
from gate.io.output import (
    encode_utf8,
    get_path_relative_to_file,
    print_diagnostics,
    write_files,
    write_stdout,
)
from gate.io.request import build_input_spec
from gate.io.runs import ModelRuns, PredictionTable, Run
from gate.io.scores.thresholds import is_threshold_file
from gate.io.sources import FileRegistry, list_part_files
from gate.metrics.markers import resolve_abstention
from gate.metrics.model_metrics import ModelMetrics
from gate.policy.loader import load_policy
from gate.policy.model import DataPaths, Policy
from gate.rules.degenerate_runs import reject_degenerate_runs
from gate.source import Source, open_source
from gate.tasks.vocabulary import Vocabulary
from gate.text import normalize_text


def run_init_command(arguments: Namespace) -> int:
    """Write a policy for the runs in `arguments.files`, and return the exit code.

    With `--baseline`, the runs are also stored as the baseline. The policy's JSON Schema is
    written beside the policy, unless it is already there.
    """
    policy_path = arguments.output
    baseline_path = arguments.baseline
    baseline_suffix = select_by_suffix(baseline_path, BASELINE_SUFFIXES) if baseline_path else ""
    _validate_output_paths(arguments)
    input_spec = _build_run_input_spec(arguments)
    input_files = FileRegistry()

    with show_progress() as report_progress:
        inferred = infer_input(input_spec, input_files, report_progress)
        runs = inferred.runs
        # The draft has the labels, the input settings and the data paths, but no limits yet.
        draft_policy = inferred.policy._replace(data_paths=_build_data_paths(arguments))
        metrics = compute_mean_metrics(runs, draft_policy)
        _require_true_positives(metrics)
        reject_degenerate_runs(metrics, get_run_names(runs))
        if arguments.group_column:
            _reject_groups_equal_to_classes(runs[0])

        policy_text = _render_policy(runs, metrics, draft_policy, is_unlabelled=arguments.no_truth)
        contents_by_path = {policy_path: encode_utf8(policy_text)}
        policy = load_policy(Source.from_bytes(policy_path, contents_by_path[policy_path]))
        if baseline_path:
            contents_by_path[baseline_path] = _build_baseline_file(
                input_spec, policy, input_files, baseline_suffix
            )
        warnings = find_init_warnings(runs, metrics, draft_policy, policy)
        input_files.require_unchanged()

    schema_path = policy_path.removesuffix(os.path.basename(policy_path)) + SCHEMA_FILE
    if _should_write_schema(schema_path, policy_path):
        contents_by_path[schema_path] = encode_utf8(serialize_schema("policy"))
    write_files(contents_by_path)

    print_diagnostics(warnings, "warning")
    written_schema_path = schema_path if schema_path in contents_by_path else None
    write_stdout(
        format_init_summary(arguments, inferred, draft_policy.data_paths, written_schema_path)
    )
    return EXIT_SUCCESS


def _validate_output_paths(arguments: Namespace) -> None:
    """Raise GateError if an output conflicts with another path, or exists without `--force`."""
    output_paths = [path for path in (arguments.output, arguments.baseline) if path]
    input_paths = [*arguments.files, arguments.truth, arguments.threshold, arguments.id2label]
    reject_path_conflicts(output_paths, input_paths)
    if arguments.force:
        return
    for path in output_paths:
        if os.path.isfile(path):
            raise GateError("the file exists", path, "choose another, or replace it with --force")


def _build_run_input_spec(arguments: Namespace) -> InputSpec:
    """Return the specification with which to read `arguments.files` before a policy exists."""
    vocabulary = _build_known_vocabulary(arguments)
    options = select_options(vars(arguments), ReadOptions)
    input_spec = build_input_spec("run", wrap_run_paths(arguments.files), None, options)
    return input_spec._replace(known_vocabulary=vocabulary, is_unlabelled=arguments.no_truth)


def _build_known_vocabulary(arguments: Namespace) -> Vocabulary:
    """Return the part of the vocabulary that `--id2label`, `--abstain` and `--ignore` declare."""
    labels_by_id = _load_id2label(arguments.id2label) if arguments.id2label else {}
    # A Hugging Face model may write a class as its id, or as "LABEL_<id>".
    aliases = {
        alias: label
        for label_id, label in labels_by_id.items()
        for alias in (label_id, f"LABEL_{label_id}")
        if alias != label
    }
    return Vocabulary(
        labels_by_id.values(),
        [
            resolve_abstention(normalize_text(name), labels_by_id.values())
            for name in arguments.abstain
        ],
        aliases,
        ignore=map(normalize_text, arguments.ignore),
        allows_unknown_predictions=True,
    )


def _load_id2label(path: str) -> dict[str, str]:
    """Return the label of each class id in the JSON file at `path`, in numeric order of id.

    The file holds an object from id to label or a list of labels, either at the top level or
    under the key `id2label`, as in a Hugging Face `config.json`. Anything else raises GateError.
    """
    id2label = parse_json(open_source(path).read_text(), path)
    if isinstance(id2label, dict):
        id2label = id2label.get("id2label", id2label)
    if isinstance(id2label, list):
        id2label = dict(enumerate(id2label))

    has_numeric_keys = isinstance(id2label, dict) and all(str(key).isdecimal() for key in id2label)
    if not has_numeric_keys or not id2label:
        hint = 'write it as {"0": "NEGATIVE", "1": "POSITIVE"}'
        raise GateError("it has no `id2label`", path, hint)
    return {str(key): normalize_text(str(id2label[key])) for key in sorted(id2label, key=int)}


def _build_data_paths(arguments: Namespace) -> DataPaths:
    """Return the policy's `data` section, with paths relative to the policy file.

    The input files become `data.candidate` only if `--baseline` is provided. Without it, nothing
    says whether they are the baseline or the location of future candidates.
    """
    policy_path = arguments.output
    baseline = arguments.baseline
    if baseline:
        baseline = get_path_relative_to_file(policy_path, baseline)

    persistent_paths = (_get_persistent_path(policy_path, path) for path in arguments.files)
    run_paths = tuple(path for path in persistent_paths if path)
    candidate: str | tuple[str, ...] | None = None
    if baseline and len(run_paths) == len(arguments.files):
        candidate = run_paths if len(run_paths) > 1 else run_paths[0]

    truth = _get_persistent_path(policy_path, arguments.truth)
    threshold = arguments.threshold
    if is_threshold_file(threshold):
        threshold = _get_persistent_path(policy_path, threshold)
    return DataPaths(baseline, candidate, truth, threshold)


def _get_persistent_path(policy_path: str, path: str | None) -> str | None:
    """Return `path` relative to the policy, or None if it cannot be read again, like a pipe."""
    if path and (os.path.isfile(path) or list_part_files(path)):
        return get_path_relative_to_file(policy_path, path)
    return None


def _require_true_positives(metrics: ModelMetrics) -> None:
    """Raise GateError if no run has a true positive in any class."""
    if not any(counts.tp for run in metrics.runs for counts in run.class_counts.values()):
        hint = "check that the predictions belong to these truths, and use the same labels"
        raise GateError("the model gets nothing right, so no limit could fail", hint=hint)


def _reject_groups_equal_to_classes(run: Run) -> None:
    """Raise GateError if each class of `run` lies in one group, and so is one sampling unit."""
    if isinstance(run, PredictionTable) and are_groups_equal_to_classes(run.frame):
        message = "each class lies in one group, so chance would excuse its drops"
        hint = "a group is a patient, a document or a prompt: name such a column, or none"
        raise GateError(message, run.name, hint)


def _render_policy(
    runs: ModelRuns, metrics: ModelMetrics, draft_policy: Policy, *, is_unlabelled: bool
) -> str:
    """Return the YAML of the starter policy, which adds limits to `draft_policy`."""
    run_metadata = [run.metadata for run in runs]
    if is_unlabelled:
        return render_unlabelled_policy_template(metrics, draft_policy, run_metadata)
    return render_policy_template(metrics, draft_policy, run_metadata)


def _build_baseline_file(
    input_spec: InputSpec, policy: Policy, input_files: FileRegistry, suffix: str
) -> bytes:
    """Read the runs again under `policy`, as `gate accept` would, and return the baseline file."""
    is_snapshot = suffix == ".json"
    input_spec = input_spec._replace(
        policy=policy,
        config=policy.input_config,
        reads_optional_scores=True,
        keeps_raw_ids=is_snapshot,
    )
    runs = load_runs([input_spec], input_files).runs_by_role[input_spec.role]
    return serialize_baseline(runs, policy, suffix)


def _should_write_schema(schema_path: str, policy_path: str) -> bool:
    """Return whether `schema_path` is free, and the policy is a file rather than a device."""
    if os.path.lexists(schema_path):
        return False
    return os.path.isfile(policy_path) or not os.path.exists(policy_path)
