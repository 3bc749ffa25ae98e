"""The report that `gate.check` returns."""

from datetime import date
from typing import Any, NamedTuple

from gate.report.data import ReportData
from gate.report.messages.headline import format_headline
from gate.report.messages.template import render_plain_text
from gate.rules.evaluator import Verdict
lazy from gate.report.serialization import serialize_report


class Report(NamedTuple):
    """The result of a check. A report is truthy only if its verdict is "pass"."""

    data: ReportData
    """The check results and everything derived from them. It is not part of the public API."""
    evaluation_date: date
    """The date against which the expiry of waivers was evaluated."""

    @property
    def verdict(self) -> Verdict:
        """The overall outcome: "pass", "fail" or "inconclusive"."""
        return self.data.verdict

    @property
    def passed(self) -> bool:
        """Whether the verdict is "pass"."""
        return self.verdict == "pass"

    @property
    def lost(self) -> list[str]:
        """The classes that the capability rule fails as lost, including waived ones."""
        return self.data.lost_labels

    @property
    def summary(self) -> str:
        """The reason for the verdict, in one line."""
        return render_plain_text(self.data.policy, format_headline(self.data))

    def __bool__(self) -> bool:
        """Return `passed`, so that `assert gate.check(...)` fails whenever the check does."""
        return self.passed

    def __repr__(self) -> str:
        """Return the verdict and the summary."""
        return f"<Report {self.verdict}: {self.summary}>"

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON report, whose schema `gate schema report` prints."""
        return serialize_report(self.data)
