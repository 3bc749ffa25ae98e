"""The changes that `gate accept` makes to the policy when it stores a new baseline.

It adds minimums for classes that the previous baseline had no examples of. It records each waived
drop as a recovery target: an absolute limit, under the waiver's `owed` key, that keeps the drop
detectable once it is part of the baseline. With `--raise-floors`, it also raises existing minimums.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

from gate.authoring.minimums import compute_initial_minimums, compute_raised_minimums
from gate.comparison.aggregation import find_present_labels
from gate.comparison.run_pairs import aggregate_runs, align_runs
from gate.errors import GateError
from gate.io.request_loader import RunsByRole
from gate.io.runs import ModelRuns
from gate.metrics.model_metrics import ModelMetrics
from gate.policy.diff import find_relaxations
from gate.policy.editor import PolicyEditor
from gate.policy.loader import load_policy
from gate.policy.model import Policy, RecoveryTarget, Waiver
from gate.report.model import Report
from gate.rules.evaluator import Evaluation, evaluate_policy
from gate.rules.recovery_targets import find_missing_recovery_targets
from gate.source import Source


class PolicyUpdate(NamedTuple):
    """The updated policy file, and a summary of the changes for the command's output."""

    content: bytes | None = None
    """The new content of the file, or None if it is unchanged."""
    labels_given_minimums: Sequence[str] = ()
    """The labels of the new classes that received minimums."""
    recovery_target_count: int = 0
    """The number of entries that were added to `owed` lists."""
    raised_minimum_count: int = 0
    aliased_minimum_count: int = 0
    """The number of minimums not raised because a YAML alias uses the number for another key."""


def build_policy_update(
    source: Source,
    policy: Policy,
    runs_by_role: RunsByRole,
    report: Report | None,
    *,
    should_raise_minimums: bool,
) -> PolicyUpdate:
    """Return the changes to the policy that must accompany storing the candidate as the baseline.

    Args:
        source: The policy file.
        policy: The policy that was loaded from `source`, with the command's options applied.
        runs_by_role: The runs of the candidate, and those of the baseline if there is one.
        report: The report on the candidate, or None if no limit applies to a first baseline or
            `--force` overrode an error.
        should_raise_minimums: Whether to raise existing minimums, as `--raise-floors` requests.

    Raises:
        GateError: If a YAML alias or merge key prevents an addition, or a waived drop cannot be
            recorded as a recovery target. An aliased minimum is left unchanged and is counted.
    """
    new_labels = _find_new_labels(runs_by_role, policy)
    recovery_targets: Mapping[Waiver, Sequence[RecoveryTarget]] = {}
    if report is not None:
        evaluation = report.data.evaluation
        recovery_targets = find_missing_recovery_targets(evaluation.checks, evaluation.contexts)
    if not (new_labels or recovery_targets or should_raise_minimums):
        return PolicyUpdate()

    candidate_evaluation = _evaluate_without_baseline(runs_by_role["candidate"], policy)
    candidate = candidate_evaluation.contexts[None].candidate
    class_additions = _build_class_additions(candidate, policy, new_labels)
    waiver_additions = {
        policy.waivers.index(waiver): {
            "owed": [_serialize_recovery_target(target, policy) for target in targets]
        }
        for waiver, targets in recovery_targets.items()
    }
    additions: dict[str, Any] = {"classes": class_additions, "waivers": waiver_additions}

    # Unlike `read_text`, this keeps a byte order mark, which the editor preserves.
    original_text = source.read_bytes().decode()
    editor = PolicyEditor(source.name, original_text)
    raised_minimums = compute_raised_minimums(candidate_evaluation) if should_raise_minimums else {}
    raised_count = editor.set_minimums(raised_minimums)
    editor.merge_settings({section: entries for section, entries in additions.items() if entries})
    updated_text = editor.apply_edits()
    updated_content = updated_text.encode()
    _reject_relaxing_update(source, updated_content)

    return PolicyUpdate(
        content=None if updated_text == original_text else updated_content,
        labels_given_minimums=list(class_additions),
        recovery_target_count=sum(len(targets) for targets in recovery_targets.values()),
        raised_minimum_count=raised_count,
        aliased_minimum_count=len(raised_minimums) - raised_count,
    )


def _find_new_labels(runs_by_role: RunsByRole, policy: Policy) -> set[str]:
    """Return the labels that have examples in the candidate's test set, but not the baseline's.

    The result is empty if there is no baseline. It is also empty for an unlabelled test set, whose
    classes are only the baseline's predictions and have no minimums.
    """
    candidate_runs = runs_by_role["candidate"]
    baseline_runs = runs_by_role.get("baseline", candidate_runs)
    candidate_labels = find_present_labels(candidate_runs[0], policy)
    baseline_labels = find_present_labels(baseline_runs[0], policy)
    return set() if policy.is_unlabelled else candidate_labels - baseline_labels


def _evaluate_without_baseline(candidate_runs: ModelRuns, policy: Policy) -> Evaluation:
    """Evaluate `candidate_runs` alone, to obtain the metric values that minimums derive from.

    The verdict is not used, so the date is an arbitrary one at which no waiver has expired.
    """
    counts = aggregate_runs(align_runs((), candidate_runs, policy), policy)
    return evaluate_policy(policy, counts, date.min)


def _build_class_additions(
    candidate: ModelMetrics, policy: Policy, new_labels: set[str]
) -> dict[str, dict[str, dict[str, float]]]:
    """Return the minimums to add under `classes` for `new_labels`, in the policy's label order."""
    minimums_by_label = {
        label: compute_initial_minimums(candidate, policy, label)
        for label in policy.vocabulary.labels
        if label in new_labels
    }
    return {label: minimums for label, minimums in minimums_by_label.items() if minimums}


def _serialize_recovery_target(recovery_target: RecoveryTarget, policy: Policy) -> dict[str, Any]:
    """Return `recovery_target` as an entry of a waiver's `owed` list.

    The key `prediction` is present only for a limit on one cell of the confusion matrix.
    """
    data_slice = recovery_target.slice
    limit = recovery_target.limit
    prediction = recovery_target.target.prediction
    entry = {
        "class": recovery_target.target.label,
        "prediction": prediction and policy.vocabulary.format_label(prediction),
        "slice": None if data_slice is None else {data_slice.column: data_slice.value},
        "metric": limit.metric,
        limit.name: limit.threshold,
    }
    return {key: value for key, value in entry.items() if value is not None}


def _reject_relaxing_update(source: Source, updated_content: bytes) -> None:
    """Raise `GateError` if `updated_content` is a relaxation of the policy in `source`.

    An explicit key replaces a key of the same name that `<<` merges in. Adding one can therefore
    remove a limit.
    """
    original_policy = load_policy(source)
    updated_policy = load_policy(Source.from_bytes(source.name, updated_content))
    relaxations = find_relaxations(original_policy, updated_policy)
    if relaxations:
        raise GateError(
            "adding to the policy would undo a limit that a YAML merge key brings in",
            str(relaxations[0].location or source.name),
            "write that limit out",
        )
