"""The status that the tables of a report show for each class, metric and slice."""

from functools import cached_property
from typing import TYPE_CHECKING, Literal

from gate.metrics.counts import Slice
from gate.rules.results import (
    CheckResult,
    Status,
    get_capability_failure,
    select_limit_results,
)

if TYPE_CHECKING:
    from gate.report.data import ReportData

type DisplayStatus = Status | Literal["unconfirmed"]
"""The status shown in a table. "unconfirmed" marks a violation that is not significant."""


class TableStatuses:
    """The worst status among the checks of each table row, computed on demand."""

    def __init__(self, data: ReportData) -> None:
        """Store `data`, whose findings and checks determine the statuses."""
        self._data = data

    @cached_property
    def by_class(self) -> dict[str, DisplayStatus]:
        """The worst status of every class, in display order.

        Classes with a finding come first. The rest are sorted by the absolute change in recall.
        """
        statuses: dict[str, DisplayStatus] = {}
        for finding in self._data.findings:
            if finding.target and finding.target.label is not None:
                statuses.setdefault(finding.target.label, finding.status)
        for check in self._data.not_significant_checks:
            if check.target.label is not None and not check.slice:
                statuses.setdefault(check.target.label, "unconfirmed")
        passing_labels = [
            label for label in self._data.overall_context.labels if label not in statuses
        ]
        passing_labels.sort(key=lambda label: -self._compute_absolute_change("recall", None, label))
        return statuses | dict.fromkeys(passing_labels, "pass")

    @cached_property
    def by_metric(self) -> dict[tuple[str | None, str], DisplayStatus]:
        """The worst status by (label, metric name) in the whole test set, where it is no pass."""
        statuses: dict[tuple[str | None, str], DisplayStatus] = {}
        for finding in self._data.findings:
            if finding.slice:
                continue
            for check in finding.checks:
                key = (check.target.label, self._get_displayed_metric(check))
                statuses.setdefault(key, check.status)
        for check in self._data.not_significant_checks:
            if not check.slice:
                statuses.setdefault((check.target.label, check.metric), "unconfirmed")
        return statuses

    def _get_displayed_metric(self, check: CheckResult) -> str:
        """Return the metric beside which `check` is shown. The capability rule has none itself."""
        failure = get_capability_failure(check)
        if not failure:
            return check.metric
        if failure == "excess_false_positives" and self._data.policy.task.has_truth:
            return "precision"
        return self._data.class_metric

    @cached_property
    def by_slice(self) -> dict[Slice, DisplayStatus]:
        """The worst status of every slice, in display order.

        Slices with a finding come first. The rest are sorted by the main metric's absolute change.
        """
        statuses: dict[Slice, DisplayStatus] = {}
        for finding in self._data.findings:
            if finding.slice:
                statuses.setdefault(finding.slice, finding.status)
        for check in self._data.not_significant_checks:
            if check.slice:
                statuses.setdefault(check.slice, "unconfirmed")

        passed_slices = {
            check.slice
            for check in select_limit_results(self._data.checks)
            if check.status == "pass"
        }
        skipped_slices = {
            check.slice for check in self._data.checks if check.status == "skipped"
        } - passed_slices
        remaining_slices = sorted(
            (data_slice for data_slice in self._data.slices if data_slice not in statuses),
            key=lambda data_slice: (
                -self._compute_absolute_change(self._data.main_metric, data_slice)
            ),
        )
        for data_slice in remaining_slices:
            statuses[data_slice] = "skipped" if data_slice in skipped_slices else "pass"
        return statuses

    def _compute_absolute_change(
        self, metric_name: str, data_slice: Slice | None, label: str | None = None
    ) -> float:
        return abs(float(self._data.compute_delta(metric_name, data_slice, label).change or 0))
