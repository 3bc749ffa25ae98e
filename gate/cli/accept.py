"""`gate accept`: store the candidate as the baseline, if it passes.

The command may also edit the policy: it adds minimums for new classes, raises minimums under
`--raise-floors`, and lists each waived drop under its waiver as a recovery target (`owed`).

It stores exactly the runs that it evaluated, and replaces the policy and the baseline only if
neither has changed since it read them.
"""

import os
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import override

from gate.authoring.baseline import BASELINE_SUFFIXES, serialize_baseline
from gate.authoring.policy_update import PolicyUpdate, build_policy_update
from gate.cli.exit_codes import EXIT_CODES_BY_VERDICT, EXIT_SUCCESS
from gate.cli.output_paths import reject_path_conflicts, select_by_suffix
from gate.cli.progress import show_progress
from gate.errors import Diagnostic, GateError
from gate.integrations.git.base_ref import BaseRefContext, resolve_base_ref
from gate.integrations.git.baseline_update import reject_less_detailed_baseline
from gate.io.input_spec import Runs, wrap_run_paths
from gate.io.options import AcceptOptions, select_options
from gate.io.output import print_diagnostics, write_files, write_stdout
from gate.io.request import CheckRequest, build_request
from gate.io.request_loader import RunsByRole, load_models, resolve_implicit_slices
from gate.io.sources import FileRegistry
from gate.pipeline import PipelineHooks, run_check
from gate.policy.loader import load_policy, open_policy_file
from gate.render import render
from gate.report.model import Report
from gate.rules.evaluator import NoApplicableLimitError
from gate.rules.results import CheckResult
from gate.rules.run_evaluation import RunEvaluation, reject_runs_with_lost_class
from gate.text import escape_control_characters, format_count, format_list

_LOCK_TIMEOUT_SECONDS = 5
_LOCK_POLL_INTERVAL_SECONDS = 0.05


def run_accept_command(arguments: Namespace) -> int:
    """Evaluate the candidate that `arguments` name, store it, and return the exit code.

    If the candidate does not pass and `--force` is absent, nothing is written and the exit code
    is that of the verdict.
    """
    watched_files = FileRegistry()
    watched_files.watch_path(arguments.policy)
    policy_source = open_policy_file(arguments.policy)
    options = select_options(vars(arguments), AcceptOptions)
    baseline = wrap_run_paths(arguments.baseline)
    candidate = wrap_run_paths(arguments.candidate)
    request = build_request(load_policy(policy_source), baseline, candidate, options)

    baseline_path = _get_baseline_path(request)
    suffix = select_by_suffix(baseline_path, BASELINE_SUFFIXES)
    reject_path_conflicts([baseline_path], request._replace(baseline=None).paths)
    watched_files.watch_path(baseline_path)

    with show_progress() as report_progress:
        # An empty `accept_command` keeps the report from suggesting the command that is running.
        request = request._replace(accept_command="", report_progress=report_progress)
        request, base_ref = _prepare_request(request, suffix)
        request, runs, report = _evaluate_candidate(request, base_ref, force=arguments.force)
        report_text = "" if report is None else render(report, "text") + "\n"
        is_accepted = report is None or report.passed or arguments.force
        if is_accepted:
            baseline_content = serialize_baseline(runs["candidate"], request.policy, suffix)
            policy_update = build_policy_update(
                policy_source,
                request.policy,
                runs,
                report,
                should_raise_minimums=arguments.raise_floors,
            )
            request.files.require_unchanged()

    # Nothing is printed until the progress line has been erased.
    if not is_accepted:
        assert report is not None
        write_stdout(
            f"{report_text}nothing was written; to accept the candidate all the same, add --force\n"
        )
        return EXIT_CODES_BY_VERDICT[report.verdict]

    # The policy is replaced first, so that no waived drop is stored without its recovery target.
    contents_by_path = {}
    if policy_update.content is not None:
        contents_by_path[arguments.policy] = policy_update.content
    contents_by_path[baseline_path] = baseline_content
    write_files(contents_by_path, _lock_baseline(baseline_path, watched_files))

    _warn_about_aliased_minimums(policy_update, arguments.policy)
    lines = _format_summary(baseline_path, policy_update, raises_minimums=arguments.raise_floors)
    write_stdout(report_text + "".join(escape_control_characters(line) + "\n" for line in lines))
    return EXIT_SUCCESS


def _get_baseline_path(request: CheckRequest) -> str:
    """Return the path at which to store the baseline. Raise GateError if several were provided."""
    assert request.baseline is not None  # `accept` has no --no-baseline flag.
    path: str | Runs = request.baseline.data
    if isinstance(path, Runs):
        hint = "give -b one path, and the runs to -c"
        raise GateError("the baseline is stored in one file", hint=hint)
    return path


def _prepare_request(
    request: CheckRequest, suffix: str
) -> tuple[CheckRequest, BaseRefContext | None]:
    """Adapt `request` so that it loads all that a baseline file with `suffix` stores.

    Returns:
        The request, and the context of `--base-ref`, which is None without that flag. The request
        has no baseline if there is no such flag and the baseline file does not exist yet.
    """
    base_ref = None
    ref_name = request.options.get("base_ref")
    if ref_name is not None:
        base_ref = resolve_base_ref(request, ref_name)
        # The working tree's baseline is about to be overwritten, so it is not evaluated as a
        # replacement. Relaxations of the policy are left to `gate check` in CI.
        request = base_ref.request._replace(replacement=None)
    elif request.baseline is not None and not os.path.lexists(request.baseline.data):
        request = request._replace(baseline=None)

    is_snapshot = suffix == ".json"
    request = request.replace_input_fields(reads_optional_scores=True, keeps_raw_ids=is_snapshot)
    return request, base_ref


class _AcceptHooks(PipelineHooks):
    """Rejects a candidate that would be a weaker baseline, and keeps the runs to store.

    Attributes:
        loaded: The request as it was evaluated and its runs, or None until they are loaded.
    """

    def __init__(self, base_ref: BaseRefContext | None, *, force: bool) -> None:
        """Keep the context of `--base-ref`, if any. `force` allows a weaker baseline."""
        self._base_ref = base_ref
        self._force = force
        self.loaded: tuple[CheckRequest, RunsByRole] | None = None

    @override
    def resolve_request(self, request: CheckRequest) -> CheckRequest:
        return request if request.baseline else _build_first_baseline_request(request)

    @override
    def validate_runs(self, request: CheckRequest, runs: RunsByRole) -> None:
        self.loaded = request, runs
        baseline_runs = runs.get("baseline", ())
        if self._base_ref is not None:
            self._base_ref.require_baseline_inputs(baseline_runs)
        if baseline_runs and not self._force:
            reject_less_detailed_baseline(baseline_runs, runs["candidate"])

    @override
    def review_evaluation(
        self, request: CheckRequest, runs: RunsByRole, run_evaluation: RunEvaluation
    ) -> Sequence[CheckResult]:
        if not self._force and run_evaluation.evaluation.verdict == "pass":
            reject_runs_with_lost_class(run_evaluation.evaluation)
        return ()


def _build_first_baseline_request(request: CheckRequest) -> CheckRequest:
    """Return `request` without a baseline. The candidate then determines the implicit slices."""
    policy = resolve_implicit_slices(request.candidate, request.files)
    return request._replace(baseline=None).replace_input_fields(policy=policy)


def _evaluate_candidate(
    request: CheckRequest, base_ref: BaseRefContext | None, *, force: bool
) -> tuple[CheckRequest, RunsByRole, Report | None]:
    """Run the check in `request`, under the context `base_ref` if there is one.

    Returns:
        The request as it was evaluated, its runs, and the report. The report is None if no limit
        applies to a first baseline, or if `force` overrides an error. An error in the candidate's
        own files is raised even with `force`.
    """
    hooks = _AcceptHooks(base_ref, force=force)
    report = None
    try:
        report = run_check(request, hooks).report
    except GateError as error:
        if not (force or isinstance(error, NoApplicableLimitError)):
            raise
        if hooks.loaded is None and request.baseline is None:
            raise
    if hooks.loaded is None:
        # The baseline may be what is invalid, and `force` replaces it with the candidate alone.
        request = _build_first_baseline_request(request)
        return request, load_models(request), None
    return *hooks.loaded, report


@contextmanager
def _lock_baseline(baseline_path: str, watched_files: FileRegistry) -> Iterator[None]:
    """Hold a lock file beside `baseline_path`, and confirm that `watched_files` are unchanged.

    The lock keeps another `gate accept` from writing between that confirmation and the end of the
    block.

    Raises:
        GateError: If the lock is not acquired within the timeout, or a watched file has changed.
    """
    lock_path = f"{os.path.realpath(baseline_path)}.lock"
    deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
    while True:
        with suppress(FileExistsError):
            os.close(os.open(lock_path, os.O_CREAT | os.O_EXCL))
            break
        if time.monotonic() > deadline:
            hint = "if no other `gate accept` is running, delete this file"
            raise GateError("the baseline is locked", lock_path, hint)
        time.sleep(_LOCK_POLL_INTERVAL_SECONDS)
    try:
        watched_files.require_unchanged()
        yield
    finally:
        os.remove(lock_path)


def _warn_about_aliased_minimums(policy_update: PolicyUpdate, policy_path: str) -> None:
    """Warn about the minimums that were not raised because a YAML alias shares their value."""
    if policy_update.aliased_minimum_count:
        minimums = format_count(policy_update.aliased_minimum_count, "floor")
        message = f"{minimums} stayed, as an alias uses the number too"
        print_diagnostics([Diagnostic(message, policy_path, "write that number out")], "warning")


def _format_summary(
    baseline_path: str, policy_update: PolicyUpdate, *, raises_minimums: bool
) -> Iterator[str]:
    """Yield a line for the stored baseline, and one for each kind of edit to the policy."""
    yield f"wrote {baseline_path}: the candidate is now the baseline"
    if policy_update.labels_given_minimums:
        yield f"gave floors to {format_list(policy_update.labels_given_minimums)}"
    if policy_update.recovery_target_count:
        limits = format_count(policy_update.recovery_target_count, "limit")
        yield f"wrote what is owed under its waiver: {limits}"
    if raises_minimums:
        yield f"raised {format_count(policy_update.raised_minimum_count, 'floor')}"
