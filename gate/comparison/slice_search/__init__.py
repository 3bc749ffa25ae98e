"""Diagnostics from the columns that the check does not otherwise use. They cannot fail a check.

Start reading at `search`, which looks for slices of the test set on which the candidate
regressed. `features` loads the columns, `conditions` enumerates the conditions to try on each,
and `results` defines the output. `clustering` uses the same columns to detect one that should
have been declared as the group. docs/reference/evidence.md describes the methods.
"""
