"""Fail the build when a classifier loses a class, even if its accuracy rises.

`check` compares a candidate model with a baseline model under a policy, and `score` computes the
metrics of one model. docs/reference/python.md documents both. Every name that it does not list
is internal.

To read the source, start with `gate.pipeline`, which runs the stages of a check in order.
"""

from gate.version import __version__

# These are lazy so that the command can configure its process before any library is imported.
lazy import gate.render as render
lazy from gate.api import check, score
lazy from gate.errors import GateError
lazy from gate.io.input_spec import Runs
lazy from gate.report.model import Report
lazy from gate.report.snapshot import Snapshot

__all__ = ["GateError", "Report", "Runs", "Snapshot", "__version__", "check", "render", "score"]
