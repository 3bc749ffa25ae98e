"""The kinds of `gate.rules.results.Notice`, and the names that reports give them.

`gate.report.messages.notices` has the message of each kind.
"""

from typing import Literal

# The comment on a kind lists the keys of `Notice.values`.
type NoticeKind = Literal[
    # The predictions
    "degenerate_run",  # run_name, macro_f1, best_macro_f1
    "identical_predictions",  # is_paired, affects_all_runs
    "perfect_candidate",  # baseline_error_count
    "unpredicted_class",
    "labels_copy_candidate",
    "misaligned_labels",
    "clustered_errors",  # column
    "unused_threshold",
    # Edits to the test set. The first two have: metric, limit (None for the capability rule),
    # class_counts (None if the notice's own values regressed), removed_slice.
    "regression_on_original_test_set",
    "regression_with_edits_as_errors",
    "unbounded_removal",  # row_count, metric (None for spans)
    "reduced_sample_size",  # label, slice, baseline_size, candidate_size
    "slice_below_min_support",  # slice, support
    # The search for slices
    "discovered_slice",  # discovered_slice
    "missing_search_columns",  # columns
    "search_without_categories",
    # Waivers
    "expired_waiver",  # waiver
    "unused_waiver",  # waiver
    # The change under `--base-ref`
    "relaxation",  # relaxation
    "failure_against_replacement",  # headline
    "stale_test_set",  # ref_name
    "missing_recovery_target",  # ref_name
    "missing_minimums",  # ref_name
]

NOTICE_NAMES: dict[NoticeKind, tuple[str, str]] = {
    "degenerate_run": ("predictions", "collapsed"),
    "identical_predictions": ("predictions", "identical"),
    "perfect_candidate": ("predictions", "perfect"),
    "unpredicted_class": ("predictions", "unseen"),
    "labels_copy_candidate": ("predictions", "perfect"),
    "misaligned_labels": ("predictions", "misplaced"),
    "clustered_errors": ("predictions", "clustered"),
    "unused_threshold": ("predictions", "threshold"),
    "regression_on_original_test_set": ("test_set", "as_it_was"),
    "regression_with_edits_as_errors": ("test_set", "as_if_broken"),
    "unbounded_removal": ("test_set", "removed"),
    "reduced_sample_size": ("test_set", "groups"),
    "slice_below_min_support": ("test_set", "min_support"),
    "discovered_slice": ("slices", "search"),
    "missing_search_columns": ("slices", "search"),
    "search_without_categories": ("slices", "search"),
    "expired_waiver": ("waiver", "expired"),
    "unused_waiver": ("waiver", "unused"),
    "relaxation": ("policy", "loosening"),
    "failure_against_replacement": ("policy", "replacement"),
    "stale_test_set": ("policy", "stale"),
    "missing_recovery_target": ("policy", "stale"),
    "missing_minimums": ("policy", "stale"),
}
"""The `metric` and the `limit` of each kind in the JSON report. They are a public contract."""
