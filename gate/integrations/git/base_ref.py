"""Resolve `--base-ref`: take the baseline from the base commit, and find the relaxations.

The base commit is the commit from which the change under review started. The baseline, its ground
truth and its decision threshold are all taken from there. The policy that is applied is still the
working tree's, but each edit that could let a worse model pass is reported as a relaxation.

Names with `base_` refer to the base commit, and names with `current_` to the working tree.
"""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from gate.errors import Diagnostic, GateError
from gate.integrations.git.commit import Commit, is_content_unchanged
from gate.integrations.git.repository import find_repository
from gate.io.input_spec import InputSpec, Runs, unpack_runs, wrap_run_paths
from gate.io.request import CheckRequest, is_same_path, resolve_data_paths
from gate.io.runs import ModelRuns, PredictionTable
from gate.io.scores.thresholds import is_threshold_file, load_threshold
from gate.io.sources import list_part_files
from gate.policy.diff import find_relaxations
from gate.policy.loader import load_policy
from gate.policy.model import DataPaths, Policy
from gate.policy.relaxation import PolicyRelaxation, RelaxationKind
from gate.policy.renames import find_label_renames, rename_labels_in_settings
from gate.source import Source

_NEW_BASELINE_HINT = (
    "for a first adoption or a wholly new test set, a maintainer grants --new-baseline. A file that"
    " comes from elsewhere belongs outside the repository"
)


class BaseRefContext(NamedTuple):
    """What a change is compared with, and the request that makes the comparison."""

    commit: Commit
    """The base commit."""
    base_policy: Policy | None
    """The policy at the base commit, with its labels renamed as the current policy renames them.

    None if it is absent or invalid.
    """
    relaxations: list[PolicyRelaxation]
    request: CheckRequest
    """The request to run, whose baseline is the one at the base commit."""
    is_baseline_tracked: bool = False
    """Whether the baseline is in the repository, so that the change has to keep it up to date."""
    missing_threshold_error: Diagnostic | None = None
    """The error to raise if the baseline needs a threshold file that the base commit lacks."""
    missing_truth_error: Diagnostic | None = None
    """The error to raise if the baseline needs a ground-truth file that the base commit lacks."""

    @property
    def baseline(self) -> InputSpec:
        """The baseline of `request`, which must have one."""
        assert self.request.baseline is not None
        return self.request.baseline

    def replace_baseline_fields(self, **fields: Any) -> Self:
        """Return a copy in which the baseline's `InputSpec` has the values in `fields`."""
        baseline = self.baseline._replace(**fields)
        return self._replace(request=self.request._replace(baseline=baseline))

    def add_relaxation(self, kind: RelaxationKind, **values: str) -> Self:
        """Return a copy with another relaxation, which has `kind` and `values`."""
        relaxation = PolicyRelaxation(kind, frozendict(values))
        return self._replace(relaxations=[*self.relaxations, relaxation])

    def require_baseline_inputs(self, baseline_runs: ModelRuns) -> None:
        """Raise GateError if `baseline_runs` needed a file that the base commit lacks.

        Whether they need a threshold or separate ground truth is known only once they are loaded.
        They were then read with the candidate's, which must not determine the baseline's results.
        """
        for run in baseline_runs:
            if self.missing_threshold_error and run.metadata.threshold:
                raise GateError(*self.missing_threshold_error)
            needs_ground_truth = isinstance(run, PredictionTable) and not run.has_own_truth
            if self.missing_truth_error and needs_ground_truth:
                raise GateError(*self.missing_truth_error)


def resolve_base_ref(request: CheckRequest, ref_name: str) -> BaseRefContext:
    """Locate the files that `request` needs at the base commit of `ref_name`.

    This runs before any predictions are parsed. In the returned request, the `base_ref` option is
    the id of the base commit. Under `--new-baseline`, the baseline stays the working tree's.

    Raises:
        GateError: If the baseline is given as several runs, the ref cannot be resolved, or the
            baseline is inside the repository but absent at the base commit.
    """
    policy = request.policy
    baseline = request.baseline
    if baseline is not None and isinstance(baseline.data, Runs):
        hint = "store its runs with `gate accept -c FILE... -b baseline.csv`"
        raise GateError("--base-ref needs the baseline in one file", hint=hint)

    commit = _find_base_commit(request, ref_name)
    is_new_baseline = bool(request.options.get("new_baseline"))
    is_first_adoption = (
        is_new_baseline and baseline is not None and commit.read_path(baseline.data) is None
    )
    base_policy, policy_relaxations = _load_and_compare_base_policy(
        commit, policy, is_first_adoption=is_first_adoption
    )
    # The base policy has no directory of its own, so both resolve against the current policy's.
    base_paths = resolve_data_paths(base_policy, policy.name) if base_policy else DataPaths()
    current_paths = resolve_data_paths(policy)

    request = request._replace(
        options=request.options | {"base_ref": commit.id},
        added_slice_columns=_find_added_slice_columns(base_policy, policy),
    )
    if base_policy is not None and not policy_relaxations:
        request = request._replace(previous_rules=base_policy.rules)
    relaxations = [
        *policy_relaxations,
        *_find_abandoned_candidate_files(request, base_paths, current_paths),
    ]
    context = BaseRefContext(commit, base_policy, relaxations, request)

    if baseline is None:
        return context.add_relaxation("baseline_skipped")
    if is_new_baseline:
        return context
    context = _resolve_baseline_data(context, base_paths, current_paths)
    context = _resolve_baseline_truth(context, base_paths, current_paths)
    context = _resolve_baseline_threshold(context, base_paths, current_paths)
    return _resolve_replacement(context, baseline)


def _find_base_commit(request: CheckRequest, ref_name: str) -> Commit:
    repository = find_repository(request.policy.name)
    if request.is_replay:  # A sign-off record names the base commit itself.
        commit_id = repository.resolve_ref(ref_name)
    else:
        commit_id = repository.find_base_commit_id(ref_name)
    return Commit(repository._replace(allows_fetch=request.allows_fetch), commit_id, ref_name)


def _load_and_compare_base_policy(
    commit: Commit, policy: Policy, *, is_first_adoption: bool
) -> tuple[Policy | None, list[PolicyRelaxation]]:
    """Return the version of `policy` at `commit`, and the ways in which `policy` relaxes it.

    If that version is absent or invalid, the result is None, and this is itself a relaxation. An
    absent policy is accepted if `is_first_adoption`, which means that the change adds the gate.
    """
    source = commit.read_path(policy.name)
    if not isinstance(source, Source):
        if is_first_adoption:
            return None, []
        values = frozendict(path=policy.name, ref_name=commit.ref_name)
        return None, [PolicyRelaxation("base_policy_missing", values)]
    try:
        base_policy = load_policy(source)
        if label_renames := find_label_renames(base_policy, policy):
            base_policy = load_policy(rename_labels_in_settings(base_policy, label_renames))
    except GateError as error:
        values = frozendict(ref_name=commit.ref_name, error_message=error.diagnostics[0].message)
        return None, [PolicyRelaxation("base_policy_invalid", values)]
    return base_policy, find_relaxations(base_policy, policy)


def _find_added_slice_columns(base_policy: Policy | None, policy: Policy) -> set[str]:
    if base_policy is None:
        return set()
    return policy.slice_config.declared_columns.keys() - base_policy.slice_config.declared_columns


def _find_abandoned_candidate_files(
    request: CheckRequest, base_paths: DataPaths, current_paths: DataPaths
) -> Iterator[PolicyRelaxation]:
    """Yield a relaxation for each file that was removed from `data.candidate` but still exists.

    A change may move the output of the evaluation. If the evaluation still writes to the earlier
    path, however, that file holds the real candidate. This applies only if `request` evaluates a
    file that `data.candidate` names.
    """
    evaluated_paths = unpack_runs(request.candidate.data)
    declared_paths = unpack_runs(wrap_run_paths(current_paths.candidate))

    def is_declared(path: object) -> bool:
        return any(is_same_path(path, declared_path) for declared_path in declared_paths)

    if not any(is_declared(path) for path in evaluated_paths):
        return
    for path in unpack_runs(wrap_run_paths(base_paths.candidate)):
        if path and not is_declared(path) and _is_existing_input(path):
            yield PolicyRelaxation("candidate_path_changed", frozendict(path=path))


def _is_existing_input(path: str) -> bool:
    """Return whether `path` exists, or is a glob that matches part files."""
    return os.path.exists(path) or bool(list_part_files(path))


def _get_path_at_base(path: Any, base_data_path: str | None, current_data_path: str | None) -> Any:
    """Return where the input `path` was at the base commit.

    If the current policy names the file under `data`, the same entry of the base policy gives its
    earlier location. Any other file is assumed not to have moved.
    """
    if base_data_path is not None and is_same_path(path, current_data_path):
        return base_data_path
    return path


def _resolve_baseline_data(
    context: BaseRefContext, base_paths: DataPaths, current_paths: DataPaths
) -> BaseRefContext:
    """Return `context` with the baseline's predictions as they are at the base commit.

    A baseline that was outside the repository is read from its path on disk.
    """
    commit = context.commit
    current_path = context.baseline.data
    base_path = _get_path_at_base(current_path, base_paths.baseline, current_paths.baseline)
    if not commit.is_in_repository(base_path):
        return context.replace_baseline_fields(data=base_path)

    base_content = commit.read_path(base_path)
    if base_content is None:
        message = (
            f"the baseline is absent at {commit.ref_name}, so there is nothing to compare with"
        )
        hint = commit.format_fetch_hint(base_path) + _NEW_BASELINE_HINT
        raise GateError(message, base_path, hint)
    if not commit.is_in_repository(current_path):
        context = context.add_relaxation("baseline_outside_repository", path=current_path)
    if not is_content_unchanged(current_path, base_content):
        context = context.replace_baseline_fields(data=base_content)
    return context._replace(is_baseline_tracked=True)


def _resolve_baseline_truth(
    context: BaseRefContext, base_paths: DataPaths, current_paths: DataPaths
) -> BaseRefContext:
    """Return `context` with the baseline's separate ground truth as it is at the base commit.

    Under `test_set: same`, changed ground truth is reported as a relaxation instead.
    """
    commit = context.commit
    current_path = context.baseline.truth
    if current_path is None:
        return context
    base_path = _get_path_at_base(current_path, base_paths.truth, current_paths.truth)
    if not commit.is_in_repository(base_path) and base_path == current_path:
        return context  # The change can neither edit the file nor has it named another.

    base_content = commit.read_path(base_path)
    if base_content is None:
        message = f"the baseline's gold labels are absent at {commit.ref_name}"
        hint = commit.format_fetch_hint(base_path) + _NEW_BASELINE_HINT
        return context._replace(missing_truth_error=Diagnostic(message, base_path, hint))
    if is_content_unchanged(current_path, base_content):
        return context
    if context.request.policy.test_set == "same":
        return context.add_relaxation("ground_truth_changed", path=current_path)
    return context.replace_baseline_fields(truth=base_content)


def _resolve_baseline_threshold(
    context: BaseRefContext, base_paths: DataPaths, current_paths: DataPaths
) -> BaseRefContext:
    """Return `context` with the baseline's decision threshold as it is at the base commit.

    A threshold that the change edits thus applies to the candidate alone.
    """
    if context.request.is_replay:  # A sign-off record holds the value of the threshold.
        return context
    commit = context.commit
    threshold = _select_baseline_threshold(context, base_paths, current_paths)
    if is_threshold_file(threshold) and commit.is_in_repository(threshold):
        base_content = commit.read_path(threshold)
        if not isinstance(base_content, Source):
            message = (
                f"the baseline's thresholds are unknown: the file is absent at {commit.ref_name}"
            )
            hint = "name the former file, or the former number, with --baseline-threshold"
            return context._replace(missing_threshold_error=Diagnostic(message, threshold, hint))
        threshold = base_content
    return context.replace_baseline_fields(threshold=load_threshold(threshold))


def _select_baseline_threshold(
    context: BaseRefContext, base_paths: DataPaths, current_paths: DataPaths
) -> Any:
    """Return the baseline's threshold as a number or a file path, or None if it has none.

    `--baseline-threshold` takes precedence. Otherwise, if the candidate's threshold is the
    current policy's `data.threshold`, the baseline's is the base policy's. In any other case the
    two models have the same setting.
    """
    options = context.request.options
    if options.get("baseline_threshold") is not None:
        return options["baseline_threshold"]

    threshold = options.get("threshold")
    is_from_policy = threshold == current_paths.threshold or is_same_path(
        threshold, current_paths.threshold
    )
    # If the base policy's `data` has neither entry, a flag may have supplied the threshold.
    has_base_entry = bool(base_paths.baseline or base_paths.threshold)
    if context.base_policy is not None and is_from_policy and has_base_entry:
        return base_paths.threshold
    return threshold


def _resolve_replacement(context: BaseRefContext, current_baseline: InputSpec) -> BaseRefContext:
    """Return `context` with `current_baseline` as the request's replacement, where it is one.

    The working tree's baseline is a replacement if it is tracked, and its predictions, ground
    truth or threshold differ from the base commit's. Removing its file is a relaxation.
    """
    base_baseline = context.baseline
    # The earlier steps keep the very same object for a file whose content is unchanged.
    is_unchanged = (
        base_baseline.data is current_baseline.data
        and base_baseline.truth is current_baseline.truth
        and base_baseline.threshold == current_baseline.threshold
    )
    if is_unchanged:
        return context
    if not _is_existing_input(current_baseline.data):
        context = context.add_relaxation("baseline_removed", path=current_baseline.data)
        return context._replace(is_baseline_tracked=False)

    replacement = None
    if context.is_baseline_tracked:
        replacement = current_baseline._replace(role="replacement")
    return context._replace(request=context.request._replace(replacement=replacement))
