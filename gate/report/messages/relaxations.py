"""Describe each kind of relaxation. `gate.policy.relaxation` lists the kinds and their values."""

from collections.abc import Mapping
from typing import Any

from gate.policy.relaxation import LimitChange, PolicyRelaxation
from gate.report.messages.template import Message, TrustedText, join_messages


def format_relaxation(relaxation: PolicyRelaxation) -> Message:
    """Return a clause that says what `relaxation` changed."""
    values = relaxation.values
    match relaxation.kind:
        case "unclassified_key_changed":
            return t"{'.'.join(values['key_path'])} changed"
        case "setting_changed":
            return t"'{TrustedText(values['key'])}' changed"
        case "threshold_removed":
            return t"'data.threshold' was removed"
        case "label_removed":
            return t"the label {values['label']} was dropped"
        case "label_may_be_empty":
            return t"the label {values['label']} may now have no examples"
        case "label_added":
            return t"the label {values['label']} was added, which dilutes averages"
        case "labels_reordered":
            return t"the labels, which give the order of matrices, were reordered"
        case "test_set_mode_relaxed":
            return t"the test set may now {TrustedText(values['mode'].removeprefix('may_'))}"
        case "test_set_unlabelled":
            return t"the test set is now unlabelled"
        case "capability_relaxed":
            return t"the capability rule was eased"
        case "confidence_changed":
            evidence = TrustedText(values["evidence"])
            return t"'confidence' changed, which eases the limits that are {evidence}"
        case "limit_relaxed":
            return t"{_format_limit_subject(values)} {_format_limit_change(values['change'])}"
        case "slice_column_removed":
            return t"the slice column {values['column']} was dropped"
        case "cut_points_changed":
            return t"the slice column {values['column']} is cut elsewhere"
        case "search_limit_relaxed":
            return t"the max_drop of the search for slices {_format_limit_change(values['change'])}"
        case "search_column_excluded":
            return t"the search for slices now skips {values['column']}"
        case "min_support_raised":
            return t"min_support rose from {values['previous']} to {values['current']}"
        case "slices_added":
            return t"significant limits are now corrected across more slices"
        case "waiver_added":
            return t"a waiver of {_format_waiver_scope(values)} was added or widened"
        case "recovery_target_removed":
            scope = _format_waiver_scope(values)
            return t"the waiver of {scope} was removed, and its drop is still owed"
        case "baseline_replacement_rejected":
            path = values["path"]
            return t"the baseline {path} may not replace the old one: {values['error_message']}"
        case "base_policy_missing":
            path = values["path"]
            return t"the policy {path} is absent at {values['ref_name']}: it is new, or renamed"
        case "base_policy_invalid":
            return t"the policy at {values['ref_name']} cannot be read: {values['error_message']}"
        case "candidate_path_changed":
            return t"'data.candidate' was changed, and {values['path']} is still there"
        case "baseline_skipped":
            return t"--no-baseline skips every comparison"
        case "baseline_outside_repository":
            return t"the baseline {values['path']} lies outside the repository"
        case "baseline_removed":
            return t"the baseline {values['path']} was removed"
        case "ground_truth_changed":
            return (
                t"the gold labels in {values['path']} were changed, and the policy lacks"
                t" `test_set: may_change`"
            )


def _format_limit_subject(values: Mapping[str, Any]) -> Message:
    """Return a phrase such as "in slices, recall min for cat and 2 more"."""
    subject = t"{TrustedText(values['metric'])} {TrustedText(values['limit_name'])}"
    target = values["first_target"]
    if labels := [label for label in (target.label, target.prediction) if label is not None]:
        subject += t" for " + join_messages(t" -> ", labels)
    if values["target_count"] > 1:
        subject += t" and {values['target_count'] - 1:,} more"
    return t"in slices, {subject}" if values["is_slice_limit"] else subject


def _format_limit_change(change: LimitChange) -> Message:
    match change.kind:
        case "removed":
            return t"was removed"
        case "threshold":
            return t"was eased from {change.previous:.12g} to {change.current:.12g}"
        case "severity":
            return t"now only warns"
        case "evidence":
            previous, current = TrustedText(change.previous), TrustedText(change.current)
            return t"went from {previous} to {current} evidence"
        case "family":
            return t"is now corrected across more classes"


def _format_waiver_scope(values: Mapping[str, Any]) -> Message:
    metric = TrustedText(values["metric"])
    return t"{metric} for {values['label']}" if values["label"] else t"{metric}"
