"""Alignment of the baseline and the candidate on one test set, and aggregation into counts.

A *run* is the output of one training or sampling of a model on the whole test set. Start
reading at `run_pairs`, whose two stages produce everything that `gate.rules` evaluates:

1. `align_runs` verifies that the runs share a test set, and pairs their rows where possible
   (`alignment`, `unpaired`, `test_set_diff`). `model` defines the result.
2. `aggregate_runs` reduces the rows to counts, overall and for each slice (`aggregation`).

Some statistics cannot be computed from counts. For those, the counts carry objects that query
the rows on demand (`scores`, `sampling_units`, `run_errors`). The `slice_search` subpackage
produces diagnostics, and never affects the verdict.
"""
