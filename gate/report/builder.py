"""Build the report of a check from its evaluation and its diagnostics. No input is read here."""

from datetime import date

from gate.report.data import ReportData
from gate.report.diagnostics.model import ReportDiagnostics
from gate.report.model import Report
from gate.rules.evaluator import Evaluation


def build_report(
    evaluation: Evaluation, diagnostics: ReportDiagnostics, evaluation_date: date
) -> Report:
    """Return the report of a check.

    Args:
        evaluation: Every check result, including the notices.
        diagnostics: What explains the verdict.
        evaluation_date: The date against which the expiry of waivers was evaluated.
    """
    return Report(ReportData(evaluation, diagnostics), evaluation_date)
