"""Find the likeliest cause of a regression. The result is a heuristic, and never changes a verdict.

The loss of a class is the number of true positives that the baseline has and the candidate does
not, net of those gained and averaged over the runs. A part of the test set explains a regression if
it holds most of the loss, and far more than its size would predict.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Literal, NamedTuple

from gate.comparison.slice_search.results import DiscoveredSlice
from gate.metrics.comparison import MetricComparison
from gate.metrics.counts import Slice
from gate.metrics.definitions import Target
from gate.metrics.model_metrics import ModelMetrics, compute_mean_matrix
from gate.rules.evaluator import Evaluation
from gate.rules.results import RuleResult, get_capability_failure, select_rule_results

_MIN_LOSS = 3
"""Fewer lost true positives than this show no pattern."""

_MAJORITY = 0.5
"""The proportion that "most" means, of a class's true positives, the loss or the classes."""

_MIN_LIFT = 1.5
"""The factor by which a count must exceed its reference, such as a slice's proportional loss."""

_MIN_SLICE_NET_LOSS_PROPORTION = 0.6
"""The proportion of the net loss that a slice must hold."""

_MIN_SLICE_GROSS_LOSS_PROPORTION = _MIN_SLICE_NET_LOSS_PROPORTION / 2
"""The proportion that it must hold if gains in some classes do not offset losses in others."""

_MAX_TOTAL_TO_DISCOVERED_LOSS_RATIO = 5
"""A discovered slice must hold at least one fifth of the loss of all classes."""

_MIN_RUNNER_UP_RATIO = 2
"""A single class is the cause only if its count is this many times that of any other."""

_MIN_RELATIVE_CLASS_LOSS = 0.02
"""A class has regressed if it has lost more than this proportion of its true positives."""


class Cause(NamedTuple):
    """The likeliest cause of a regression.

    The meaning of `observed_count` and `reference_count` depends on `kind`:

    - "swap": the examples that moved between two classes, and the loss of those classes.
    - "slice": the loss in the slice, and the loss that it is a part of.
    - "class": the loss or the additional false positives of a class, and those of the runner-up.
    - "most classes": the number of classes that regressed, and the number of all classes.
    """

    kind: Literal["swap", "slice", "class", "most classes"]
    labels: tuple[str, ...] = ()
    slice: Slice | None = None
    """For the kind "slice", the slice if the policy declares it."""
    discovered_slice: DiscoveredSlice | None = None
    """For the kind "slice", the slice if the search found it."""
    observed_count: float = 0
    reference_count: float = 0
    gains_false_positives: bool = False
    """For the kind "class", whether the counts are additional false positives, not losses."""


def find_cause(
    evaluation: Evaluation, discovered_slices: Sequence[DiscoveredSlice]
) -> Cause | None:
    """Return the likeliest cause of the failed checks in `evaluation`, or else of the waived ones.

    The hypotheses are tried in order: two swapped labels, a slice of the policy, a single class,
    one of `discovered_slices`, and a regression in most classes. Return None if none fits, if there
    is no baseline, or if no check is violated.
    """
    comparison = evaluation.contexts[None].comparison
    failed_checks = _select_checks_to_explain(evaluation)
    if comparison is None or not failed_checks:
        return None
    losses = _compute_losses(comparison)
    total_loss = sum(loss for loss in losses.values() if loss > 0)
    if total_loss < _MIN_LOSS:
        return None

    if cause := _find_swapped_labels(comparison, losses):
        return cause
    if cause := _find_policy_slice(evaluation, failed_checks):
        return cause
    if comparison.candidate.counts.weighted:
        return None  # The remaining hypotheses count rows, but weights decide the verdict.

    class_checks = [check for check in failed_checks if check.target.label is not None]
    lost_checks = [
        check for check in class_checks if get_capability_failure(check) and not check.slice
    ]
    failing_labels = {check.target.label for check in lost_checks or class_checks}
    # A class comes before a discovered slice, because the search also finds the kind of input that
    # is typical of a regressed class.
    class_cause = _find_dominant_class(comparison, losses)
    if class_cause and failing_labels.issuperset(class_cause.labels):
        return class_cause
    if cause := _find_discovered_slice(comparison, discovered_slices, total_loss):
        return cause
    has_overall_failure = len(class_checks) < len(failed_checks)
    if has_overall_failure or len(failing_labels) > 1:
        return _find_widespread_regression(comparison, losses)
    return None


def _select_checks_to_explain(evaluation: Evaluation) -> list[RuleResult]:
    """Return the violated checks that fail or, if there are none, those that are waived."""
    violations = [check for check in select_rule_results(evaluation.checks) if check.is_violated]
    failed_checks = [check for check in violations if check.status == "fail"]
    return failed_checks or [check for check in violations if check.status == "waived"]


def _compute_losses(comparison: MetricComparison) -> dict[str, float]:
    """Return the loss of each class that the baseline has examples of. A gain is negative."""
    labels = comparison.baseline.counts.present_labels
    return {label: -_compute_count_change(comparison, label, "tp") for label in labels}


def _compute_count_change(
    comparison: MetricComparison, label: str, count_name: Literal["tp", "fp"]
) -> float:
    """Return the candidate's mean `count_name` of `label` minus the baseline's."""

    def compute_mean(runs: Sequence[ModelMetrics]) -> float:
        counts = [getattr(run.get_class_counts(label), count_name) for run in runs]
        return float(sum(counts) / len(runs))

    return compute_mean(comparison.candidate.runs) - compute_mean(comparison.baseline.runs)


def _find_swapped_labels(comparison: MetricComparison, losses: Mapping[str, float]) -> Cause | None:
    """Find two classes that each lose most of their true positives to the other."""
    cell_changes = Counter(compute_mean_matrix(comparison.candidate.runs))
    cell_changes.subtract(compute_mean_matrix(comparison.baseline.runs))

    def is_mostly_predicted_as(true_label: str, predicted_label: str) -> bool:
        min_count = _MAJORITY * comparison.baseline.get_class_counts(true_label).tp
        return bool(cell_changes[true_label, predicted_label] > min_count > 0)

    for (first_label, second_label), increase in cell_changes.most_common(2):
        if (
            first_label != second_label
            and second_label in losses
            and is_mostly_predicted_as(first_label, second_label)
            and is_mostly_predicted_as(second_label, first_label)
        ):
            return Cause(
                "swap",
                (first_label, second_label),
                observed_count=increase + cell_changes[second_label, first_label],
                reference_count=losses[first_label] + losses[second_label],
            )
    return None


def _find_policy_slice(evaluation: Evaluation, failed_checks: Sequence[RuleResult]) -> Cause | None:
    """Find the slice of `failed_checks` that holds most of the loss of all slices of its column.

    If the loss were spread evenly, a slice would hold the same proportion of each class's loss as
    of that class's examples. The slice must exceed this expected loss by the factor `_MIN_LIFT`.
    """
    contexts = evaluation.contexts

    @cache
    def compute_positive_losses(data_slice: Slice) -> Counter[str]:
        comparison = contexts[data_slice].comparison
        return +Counter(_compute_losses(comparison) if comparison else {})

    causes = []
    for data_slice in dict.fromkeys(check.slice for check in failed_checks if check.slice):
        column_slices = [other for other in contexts if other and other.column == data_slice.column]
        column_losses = sum(map(compute_positive_losses, column_slices), Counter[str]())
        expected_loss = sum(
            loss
            * contexts[data_slice].candidate.get_support(Target(label))
            / (contexts[None].candidate.get_support(Target(label)) or 1)
            for label, loss in column_losses.items()
        )
        min_gross_loss = max(
            _MIN_LIFT * expected_loss, _MIN_SLICE_GROSS_LOSS_PROPORTION * column_losses.total()
        )
        if compute_positive_losses(data_slice).total() < min_gross_loss:
            continue

        # With many classes, some lose by chance in every slice. That cancels out in the net loss.
        net_losses = {
            other: max(sum(_compute_losses(comparison).values()), 0)
            for other in column_slices
            if (comparison := contexts[other].comparison)
        }
        slice_loss = net_losses[data_slice]
        column_loss = sum(net_losses.values())
        if slice_loss >= max(_MIN_LOSS, _MIN_SLICE_NET_LOSS_PROPORTION * column_loss):
            causes.append(
                Cause(
                    "slice",
                    slice=data_slice,
                    observed_count=slice_loss,
                    reference_count=column_loss,
                )
            )
    return max(causes, key=lambda cause: cause.observed_count, default=None)


def _find_discovered_slice(
    comparison: MetricComparison, discovered_slices: Sequence[DiscoveredSlice], total_loss: float
) -> Cause | None:
    """Find a discovered slice that holds most of the loss of its class, or of all classes.

    Slices that cover all classes are tried first. `total_loss` is the sum of the positive losses.
    """
    for discovered in sorted(discovered_slices, key=lambda other: other.label is not None):
        label = discovered.label
        slice_loss = discovered.negative_flips - discovered.positive_flips
        row_proportion = discovered.example_count / comparison.baseline.get_support(Target(label))
        if label is None:
            reference_loss = sum(_compute_losses(comparison).values())
        else:
            reference_loss = -_compute_count_change(comparison, label, "tp")
        min_loss = max(
            _MIN_SLICE_NET_LOSS_PROPORTION * reference_loss,
            _MIN_LIFT * row_proportion * reference_loss,
            total_loss / _MAX_TOTAL_TO_DISCOVERED_LOSS_RATIO,
        )
        if slice_loss >= min_loss:
            return Cause(
                "slice",
                () if label is None else (label,),
                discovered_slice=discovered,
                observed_count=slice_loss,
                reference_count=reference_loss,
            )
    return None


def _find_dominant_class(comparison: MetricComparison, losses: Mapping[str, float]) -> Cause | None:
    """Find a class that gains far more false positives, or has a far larger loss, than others."""
    false_positive_gains = {
        label: _compute_count_change(comparison, label, "fp")
        for label in {*losses, *comparison.candidate.class_counts}
    }
    gains_false_positives = max(false_positive_gains.values()) > _MIN_LIFT * max(losses.values())
    counts = false_positive_gains if gains_false_positives else losses
    top_label, *other_labels = sorted(counts, key=lambda label: (-counts[label], label))
    runner_up_count = max(counts[other_labels[0]], 0) if other_labels else 0
    min_count = max(_MAJORITY * sum(losses.values()), _MIN_RUNNER_UP_RATIO * runner_up_count)
    if counts[top_label] < min_count:
        return None
    return Cause(
        "class",
        (top_label,),
        observed_count=counts[top_label],
        reference_count=runner_up_count,
        gains_false_positives=gains_false_positives,
    )


def _find_widespread_regression(
    comparison: MetricComparison, losses: Mapping[str, float]
) -> Cause | None:
    """Return a cause if more than half of the classes, and at least two, have regressed."""
    regressed_labels = [
        label
        for label, loss in losses.items()
        if loss > _MIN_RELATIVE_CLASS_LOSS * comparison.baseline.get_class_counts(label).tp
    ]
    if len(regressed_labels) <= max(_MAJORITY * len(losses), 1):
        return None
    return Cause("most classes", observed_count=len(regressed_labels), reference_count=len(losses))
