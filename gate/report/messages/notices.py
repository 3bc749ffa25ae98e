"""Describe each kind of notice. `gate.rules.notice_kinds` lists the kinds and their values."""

from gate.policy.model import Policy, Waiver
from gate.report.messages.numbers import format_count
from gate.report.messages.subjects import format_slice
from gate.report.messages.template import Message, TrustedText, list_names
from gate.rules.results import Notice
lazy from gate.report.messages.discovered_slices import format_discovered_slice_notice
lazy from gate.report.messages.relaxations import format_relaxation


def format_notice(notice: Notice, policy: Policy) -> Message:
    """Return what `notice` observed under `policy`, and how to get approval if it needs that."""
    observation = _format_observation(notice, policy)
    is_allowed = notice.status == "warn"
    if notice.kind == "relaxation":
        if is_allowed:
            return t"loosening, allowed: {observation}"
        return t"loosening: {observation}; undo it, or have a maintainer grant --allow-loosening"
    if notice.metric == "test_set":
        if is_allowed:
            return t"{observation}; allowed"
        return t"{observation}; if the edits are right, a maintainer grants --allow-loosening"
    if notice.status == "inconclusive":
        return t"{observation} If not, a maintainer grants --allow-loosening"
    return observation


def _format_observation(notice: Notice, policy: Policy) -> Message:
    values = notice.values
    match notice.kind:
        case "degenerate_run":
            return (
                t"the candidate's {values['run_name']} has collapsed: its macro F1 is"
                t" {values['macro_f1']:.3f}, and the best run's {values['best_macro_f1']:.3f}"
            )
        case "identical_predictions":
            noun = t"predictions" if values["is_paired"] else t"counts"
            scope = t"" if values["affects_all_runs"] else t" in some runs"
            return (
                t"baseline and candidate have identical {noun}{scope}: is one of the files stale?"
            )
        case "perfect_candidate":
            return (
                t"the candidate gets every example right, where the baseline made"
                t" {values['baseline_error_count']:,} errors: is its prediction column"
                t" a copy of the truth?"
            )
        case "unpredicted_class":
            return t"the baseline gives it to none of these inputs, so its loss would not show"
        case "labels_copy_candidate":
            return (
                t"the labels side with the candidate on every changed answer:"
                t" are they a copy of it?"
            )
        case "misaligned_labels":
            return (
                t"the labels name one of the two answers only by chance:"
                t" are they on the wrong rows?"
            )
        case "clustered_errors":
            return (
                t"errors cluster along the column {values['column']}; if its rows share a patient,"
                t" a document or a prompt, the evidence is overstated until `input.group` or"
                t" --group-column names it"
            )
        case "unused_threshold":
            return t"the threshold was not used: the candidate's own predictions are its decisions"

        case "regression_on_original_test_set":
            return (
                t"on the test set as it was, with its old labels and the worst answer on each"
                t" removed row: {_format_hidden_regression(notice)}"
            )
        case "regression_with_edits_as_errors":
            return (
                t"more rows were relabelled, or moved to another slice,"
                t" than the policy would let break: {_format_hidden_regression(notice)}"
            )
        case "unbounded_removal":
            rows = format_count(values["row_count"], "row")
            metric = values["metric"]
            quantity = TrustedText(metric) if metric else t"a sentence's false alarms"
            return t"with {rows} removed, nothing bounds what that hides of {quantity}"
        case "reduced_sample_size":
            subset = t"the test set"
            if values["label"]:
                subset = t"class {values['label']}"
            elif values["slice"]:
                subset = t"the slice {format_slice(values['slice'])}"
            return (
                t"by its groups and weights, {subset} is now worth {values['candidate_size']:,.0f}"
                t" independent examples and was worth {values['baseline_size']:,.0f},"
                t" which weakens its tests"
            )
        case "slice_below_min_support":
            column, value = values["slice"]
            return (
                t"the edits leave {values['support']:,} examples where {column} is {value}, which"
                t" is under min_support"
            )

        case "discovered_slice":
            return format_discovered_slice_notice(values["discovered_slice"], policy)
        case "missing_search_columns":
            columns = list_names(values["columns"], max_items=1)
            return t"the candidate lacks the column {columns} of `slices.search.columns`"
        case "search_without_categories":
            return (
                t"the baseline holds only counts, and so no categories for `slices.search.max_drop`"
            )

        case "expired_waiver":
            waiver = values["waiver"]
            return t"{_format_waiver_subject(waiver)} expired on {waiver.expires}"
        case "unused_waiver":
            return t"{_format_waiver_subject(values['waiver'])} is unused and can be removed"

        case "relaxation":
            return format_relaxation(values["relaxation"])
        case "failure_against_replacement":
            return t"against this change's own baseline: {values['headline']}"
        case "stale_test_set":
            hint = _format_accept_hint(values["ref_name"])
            return t"the test set has changed, and the baseline has not followed; {hint}"
        case "missing_recovery_target":
            hint = _format_accept_hint(values["ref_name"])
            return t"the baseline holds a waived drop that the policy does not list as owed; {hint}"
        case "missing_minimums":
            return t"a new class has no floors; {_format_accept_hint(values['ref_name'])}"


def _format_hidden_regression(notice: Notice) -> Message:
    """Return the change that edits to the test set hide, and the rule that it violates."""
    limit = notice.values["limit"]
    if class_counts := notice.values["class_counts"]:
        baseline, candidate = class_counts
        change = t"found {baseline.tp:,} -> {candidate.tp:,} of {candidate.support:,}"
        if candidate.fp > baseline.fp:
            change += t", with false positives {baseline.fp:,} -> {candidate.fp:,}"
    else:
        change = (
            t"{TrustedText(notice.values['metric'])}"
            t" {float(notice.baseline or 0):.3f} -> {float(notice.candidate or 0):.3f}"
        )
    if removed_slice := notice.values["removed_slice"]:
        change = t"where {removed_slice.column} is {removed_slice.value}, {change}"
    rule = TrustedText(f"{limit.metric} {limit.name}") if limit else t"the capability rule"
    return t"{change}, which breaks {rule}"


def _format_waiver_subject(waiver: Waiver) -> Message:
    scope = t"" if waiver.label is None else t" for {waiver.label}"
    return t"the waiver of {TrustedText(waiver.metric)}{scope}, owned by {waiver.owner},"


def _format_accept_hint(ref_name: str) -> Message:
    # The whole command is interpolated, so that Markdown shows it as one code span.
    command = f"gate accept --base-ref {ref_name}"
    return t"run: {command}"
