"""Explain a verdict: its likeliest cause, example rows, and thresholds that would fix it.

Nothing here can fail a check. Start at `model.ReportDiagnostics`, which lists what is collected.
`examples`, `flips`, `threshold_recommendation` and `unused_columns` query the input rows, while
`causes` and `error_breakdown` need only counts.
"""
