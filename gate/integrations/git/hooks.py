"""The steps that `--base-ref` adds to the pipeline of a check."""

from collections.abc import Sequence
from typing import override

from gate.io.request import CheckRequest
from gate.io.request_loader import RunsByRole
from gate.pipeline import PipelineHooks
from gate.rules.results import CheckResult
from gate.rules.run_evaluation import RunEvaluation
lazy from gate.integrations.git.base_ref import BaseRefContext, resolve_base_ref
lazy from gate.integrations.git.baseline_update import build_change_checks


class BaseRefHooks(PipelineHooks):
    """Applies the `base_ref` option of a request. Without that option, it does nothing.

    The baseline is read from the base commit, and the report gains checks on the edits to the
    policy and the baseline.
    """

    def __init__(self) -> None:
        """Start without a base commit, which `resolve_request` finds."""
        self._base_ref: BaseRefContext | None = None

    @override
    def resolve_request(self, request: CheckRequest) -> CheckRequest:
        ref_name = request.options.get("base_ref")
        if ref_name is None:
            return request
        self._base_ref = resolve_base_ref(request, ref_name)
        return self._base_ref.request

    @override
    def validate_runs(self, request: CheckRequest, runs: RunsByRole) -> None:
        if self._base_ref is not None:
            self._base_ref.require_baseline_inputs(runs.get("baseline", ()))

    @override
    def review_evaluation(
        self, request: CheckRequest, runs: RunsByRole, run_evaluation: RunEvaluation
    ) -> Sequence[CheckResult]:
        if self._base_ref is None:
            return ()
        return build_change_checks(self._base_ref, runs, run_evaluation, request)
