"""Build the request for a check: its policy, its inputs and its options.

An input comes from an argument or, failing that, from the policy's `data` section. No input is
opened here; `gate.io.request_loader` does that.
"""

import os
import shlex
from collections.abc import Collection
from datetime import date
from typing import Any, NamedTuple, cast

from gate.errors import GateError
from gate.io.input_spec import InputSpec, unpack_runs, wrap_run_paths
from gate.io.loader import ProgressCallback, ignore_progress
from gate.io.options import (
    ReadOptions,
    RunOptions,
    apply_task_option,
    build_input_config,
    format_flag,
    get_column_option,
    parse_date,
)
from gate.io.scores.thresholds import is_threshold_file, load_threshold
from gate.io.sources import FileRegistry
from gate.policy.loader import PolicyLike, load_policy
from gate.policy.model import DataPaths, InputConfig, Policy, Rules

DEFAULT_POLICY = "gate.yaml"
STORED_SUFFIXES = (".csv", ".parquet", ".json")
"""The file name suffixes of the formats in which `gate accept` can store a baseline."""


class CheckRequest(NamedTuple):
    """Everything that determines the verdict of a check."""

    baseline: InputSpec | None
    """None if the candidate is evaluated on absolute limits only."""
    candidate: InputSpec
    options: RunOptions
    evaluation_date: date
    """The date against which waivers expire."""
    files: FileRegistry
    report_progress: ProgressCallback = ignore_progress
    replacement: InputSpec | None = None
    """Under --base-ref, the working tree's baseline, if it differs from the one at the ref."""
    added_slice_columns: Collection[str] = ()
    """The slice columns that were added to the policy after the baseline was stored."""
    previous_rules: Rules | None = None
    """The limits for the baseline's test set, if they were no stricter than the current ones."""
    is_replay: bool = False
    """Whether this repeats a recorded check, whose `base_ref` is the exact commit to use."""
    limits_examples_to_findings: bool = False
    """Whether to collect example rows only for findings. JSON and HTML need them for all."""
    allows_fetch: bool = False
    """Whether git may download the files of the ref, as it may in the GitHub Action."""
    accept_command: str = ""
    """The command that would store the candidate as the baseline, or "" if there is none."""

    @property
    def policy(self) -> Policy:
        """The policy of the check."""
        assert self.candidate.policy is not None
        return self.candidate.policy

    @property
    def allows_loosening(self) -> bool:
        """Whether --allow-loosening was passed."""
        return bool(self.options.get("allow_loosening"))

    @property
    def inputs(self) -> list[InputSpec]:
        """Those of the baseline, the candidate and the replacement that exist, in that order."""
        return [spec for spec in (self.baseline, self.candidate, self.replacement) if spec]

    def replace_input_fields(self, **fields: Any) -> CheckRequest:
        """Return a copy in which `fields` are replaced in every `InputSpec`."""
        specs: dict[str, Any] = {spec.role: spec._replace(**fields) for spec in self.inputs}
        return self._replace(**specs)

    @property
    def is_single_file(self) -> bool:
        """Whether one file or object holds both the baseline and the candidate."""
        return self.baseline is not None and self.baseline.is_same_file(self.candidate)

    @property
    def shown_columns(self) -> list[str]:
        """The columns to print beside examples: the policy's `show`, then those of --show."""
        option = self.options.get("show") or ()
        requested_columns = [option] if isinstance(option, str) else option
        return list(dict.fromkeys([*self.policy.show, *requested_columns]))

    @property
    def paths(self) -> list[str]:
        """The paths that the check reads: the policy, runs, ground truth and threshold files."""
        thresholds = (self.options.get("threshold"), self.options.get("baseline_threshold"))
        sources = (
            self.policy.name,
            *(run.data for spec in self.inputs for run in spec.runs),
            self.candidate.truth,
            *filter(is_threshold_file, thresholds),
        )
        return [source for source in sources if isinstance(source, str)]


def build_request(
    policy: PolicyLike, baseline: Any, candidate: Any, options: RunOptions
) -> CheckRequest:
    """Load `policy`, and build the request to check `candidate` against `baseline`.

    The policy's `data` supplies either input if it is None, and the ground truth and the threshold
    if `options` omits them.

    Raises:
        GateError: If the policy is invalid, an input is missing, or the options conflict.
    """
    loaded_policy = apply_task_option(load_policy(policy), options)
    data_paths = resolve_data_paths(loaded_policy)
    accept_arguments = _build_accept_arguments(loaded_policy, baseline, candidate, options)
    if options.get("no_baseline") and baseline is not None:
        raise GateError("a baseline and --no-baseline cannot both be given")
    if options.get("new_baseline") and options.get("no_baseline"):
        raise GateError("--new-baseline and --no-baseline cannot both be given")

    if candidate is None:
        candidate = wrap_run_paths(data_paths.candidate)
    if candidate is None:
        hint = "give one with -c, or name it in the policy as `data.candidate`"
        raise GateError("there is no candidate", hint=hint)
    if baseline is None and not options.get("no_baseline"):
        baseline = _resolve_default_baseline(data_paths, candidate, options)
    resolved_options = cast(RunOptions, apply_data_defaults(options, data_paths))
    request = build_explicit_request(loaded_policy, baseline, candidate, resolved_options)

    is_baseline_storable = isinstance(baseline, str) and baseline.endswith(STORED_SUFFIXES)
    is_candidate_on_disk = all(isinstance(run, str) for run in unpack_runs(candidate))
    if is_baseline_storable and is_candidate_on_disk and os.path.isfile(loaded_policy.name):
        return request._replace(accept_command=shlex.join(["gate", "accept", *accept_arguments]))
    return request


def _resolve_default_baseline(data_paths: DataPaths, candidate: Any, options: RunOptions) -> Any:
    """Return the baseline's data when no argument provides it, or raise GateError."""
    if options.get("baseline_column") is not None or options.get("baseline_scores") is not None:
        return candidate  # One file holds both models.
    if data_paths.baseline is not None:
        policy_candidates = unpack_runs(wrap_run_paths(data_paths.candidate))
        is_candidate_from_policy = unpack_runs(candidate)[0] is policy_candidates[0]
        if is_candidate_from_policy and any(
            is_same_path(data_paths.baseline, path) for path in policy_candidates
        ):
            raise GateError(
                "`data.baseline` and `data.candidate` are the same file",
                data_paths.baseline,
                "store the baseline in a file of its own",
            )
        return data_paths.baseline
    if options.get("baseline_threshold") is not None:
        return candidate  # The same scores are compared at two thresholds.
    hint = (
        "give one with -b or `data.baseline`, or judge a first model with --no-baseline"
        " (no_baseline=True)"
    )
    raise GateError("there is no baseline", hint=hint)


def _build_accept_arguments(
    policy: Policy, baseline: Any, candidate: Any, options: RunOptions
) -> list[str]:
    """Return the provided arguments that `gate accept` needs too, except in-memory objects."""
    values_by_flag = {
        "-p": None if policy.name == DEFAULT_POLICY else policy.name,
        "-b": baseline,
        "-c": candidate,
    }
    for name, value in options.items():
        if name in ReadOptions.__annotations__:
            values_by_flag[format_flag(name)] = value
    arguments = []
    for flag, value in values_by_flag.items():
        items = unpack_runs(value)
        if all(isinstance(item, str | int | float) for item in items):
            arguments += [flag, *map(str, items)]
    return arguments


def build_explicit_request(
    policy: Policy, baseline: Any, candidate: Any, options: RunOptions, *, is_replay: bool = False
) -> CheckRequest:
    """Build a request without taking any default from the `data` section of `policy`.

    Args:
        policy: The loaded policy.
        baseline: The baseline's data, or None to check absolute limits only.
        candidate: The candidate's data.
        options: The options of the check.
        is_replay: Whether the request repeats a recorded check.

    Raises:
        GateError: If an option is invalid, or both models would be read from the same columns.
    """
    shared_spec = build_input_spec("candidate", candidate, policy, options)
    candidate_spec = _set_prediction_column(shared_spec, get_column_option(options, "candidate"))
    evaluation_date = parse_date(options.get("as_of"))
    baseline_spec = None
    if baseline is not None:
        baseline_spec = shared_spec._replace(role="baseline", data=baseline)
        baseline_spec = _apply_baseline_options(baseline_spec, options, is_replay=is_replay)
        if baseline_spec.is_same_file(candidate_spec):
            _require_distinct_columns(baseline_spec, candidate_spec, options)
            baseline_spec, candidate_spec = (
                baseline_spec._replace(other_model_column=candidate_spec.prediction_column),
                candidate_spec._replace(other_model_column=baseline_spec.prediction_column),
            )
    return CheckRequest(
        baseline_spec, candidate_spec, options, evaluation_date, FileRegistry(), is_replay=is_replay
    )


def _require_distinct_columns(
    baseline: InputSpec, candidate: InputSpec, options: RunOptions
) -> None:
    """Raise GateError if two models in one file would share their predictions or needed scores."""
    if not baseline.prediction_column:
        return
    if baseline.prediction_column == candidate.prediction_column:
        raise GateError("baseline and candidate are the same column", hint="name one for each")
    if baseline.needs_scores and not options.get("baseline_scores"):
        hint = "name the baseline's with --baseline-scores, and the candidate's with --scores"
        raise GateError("baseline and candidate would have the same scores", hint=hint)


def build_input_spec(
    role: str, data: Any, policy: Policy | None, options: ReadOptions
) -> InputSpec:
    """Return the spec for loading `data` as the input `role`, under `policy` and `options`.

    Raises:
        GateError: If an option is invalid, or a threshold file cannot be read.
    """
    threshold = load_threshold(options.get("threshold"))
    return InputSpec(
        role,
        data,
        config=build_input_config(policy, options),
        policy=policy,
        truth=options.get("truth"),
        threshold=threshold,
        is_unlabelled=policy is not None and policy.is_unlabelled,
    )


def _set_prediction_column(spec: InputSpec, column: str | None) -> InputSpec:
    config = spec.config._replace(prediction=column or spec.config.prediction)
    return spec._replace(config=config, prediction_column=column)


def _apply_baseline_options(spec: InputSpec, options: RunOptions, *, is_replay: bool) -> InputSpec:
    """Return `spec` with the baseline's own prediction column, scores and threshold."""
    spec = _set_prediction_column(spec, get_column_option(options, "baseline"))
    if score_column := options.get("baseline_scores"):
        spec = spec._replace(config=_replace_score_column(spec.config, score_column))

    threshold = options.get("baseline_threshold")
    # By default the baseline shares the candidate's threshold. A record states the baseline's own,
    # so in a replay None means that the baseline had no threshold.
    if threshold is None and not is_replay:
        return spec
    is_only_at_base_ref = (
        options.get("base_ref")
        and is_threshold_file(threshold)
        and not os.path.exists(str(threshold))
    )
    if is_only_at_base_ref:
        return spec
    return spec._replace(threshold=load_threshold(threshold))


def _replace_score_column(config: InputConfig, name: str) -> InputConfig:
    """Return `config` with `name` as the column for the kind of scores that it declares."""
    if config.score:
        return config._replace(score=name)
    if config.top_score:
        return config._replace(top_score=name)
    return config._replace(scores=name)


def resolve_data_paths(policy: Policy, policy_path: str | None = None) -> DataPaths:
    """Return the `data` section of `policy`, with each path joined to the policy's directory.

    `policy_path` overrides the location of the policy, for one that was read from git. If the
    policy is not a file, the paths stay relative to the working directory.
    """
    policy_path = policy_path or policy.name
    directory = os.path.dirname(policy_path) if os.path.isfile(policy_path) else ""

    def resolve_path(path: Any) -> Any:
        if isinstance(path, tuple):
            return tuple(map(resolve_path, path))
        return os.path.join(directory, path) if path else path

    resolved_paths = DataPaths(*map(resolve_path, policy.data_paths))
    if is_threshold_file(policy.data_paths.threshold):
        return resolved_paths
    return resolved_paths._replace(threshold=policy.data_paths.threshold)


def apply_data_defaults(options: ReadOptions, data_paths: DataPaths) -> ReadOptions:
    """Return `options` with `truth` and `threshold` defaulting to those of `data_paths`.

    An option that is an empty string becomes None, which disables the policy's value.
    """
    resolved_options: Any = dict(options)
    for key in ("truth", "threshold"):
        value = resolved_options.get(key)
        if value is None:
            resolved_options[key] = getattr(data_paths, key)
        elif isinstance(value, str) and not value:
            resolved_options[key] = None
    return cast(ReadOptions, resolved_options)


def is_same_path(first: object, second: object) -> bool:
    """Return whether `first` and `second` are both paths, and resolve to the same location."""
    if not (isinstance(first, str | os.PathLike) and isinstance(second, str | os.PathLike)):
        return False
    return bool(os.path.realpath(first) == os.path.realpath(second))
