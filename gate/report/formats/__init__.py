"""Render reports and snapshots, with one module for each output format.

A format only lays out the values of `ReportData` and the messages of `gate.report.messages`. It
renders every message with one function, which escapes the user's text for that format.
Start at `junit`, the shortest one. `gate.render` maps format names to modules.
"""
