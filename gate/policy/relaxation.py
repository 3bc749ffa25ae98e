"""The record of a relaxation: a change that might let a worse candidate pass.

`gate.policy.diff` finds those in a policy, and `gate.integrations.git` those in the other files of
a change. `gate.report.messages.relaxations` has the message of each kind.
"""

from typing import Any, Literal, NamedTuple

from gate.policy.model import SourceLocation

# The comment on a kind lists the keys of `PolicyRelaxation.values`.
type RelaxationKind = Literal[
    "unclassified_key_changed",  # key_path
    "setting_changed",  # key
    "threshold_removed",
    "label_removed",  # label
    "label_may_be_empty",  # label
    "label_added",  # label
    "labels_reordered",
    "test_set_mode_relaxed",  # mode
    "test_set_unlabelled",
    "capability_relaxed",
    "confidence_changed",  # evidence
    "limit_relaxed",  # metric, limit_name, is_slice_limit, first_target, target_count, change
    "slice_column_removed",  # column
    "cut_points_changed",  # column
    "search_limit_relaxed",  # change
    "search_column_excluded",  # column
    "min_support_raised",  # previous, current
    "slices_added",
    "waiver_added",  # metric, label
    # The kinds that only `--base-ref` finds
    "recovery_target_removed",  # metric, label
    "baseline_replacement_rejected",  # path, error_message
    "base_policy_missing",  # path, ref_name
    "base_policy_invalid",  # ref_name, error_message
    "candidate_path_changed",  # path
    "baseline_skipped",
    "baseline_outside_repository",  # path
    "baseline_removed",  # path
    "ground_truth_changed",  # path
]


class LimitChange(NamedTuple):
    """How a limit became weaker."""

    kind: Literal["removed", "threshold", "severity", "evidence", "family"]
    """The kind "family" means that the multiple-testing correction now covers more classes."""
    previous: float | str | None = None
    """The threshold or the evidence mode before the change, for those two kinds."""
    current: float | str | None = None


class PolicyRelaxation(NamedTuple):
    """One relaxation."""

    kind: RelaxationKind
    values: frozendict[str, Any] = frozendict()
    """What changed. The keys depend on `kind`."""
    location: SourceLocation | None = None
    """The position of the change in the current policy, if it is known."""
