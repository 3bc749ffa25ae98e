"""The minimum detectable effect: how large a drop in recall could pass under `significant`.

A pass only means that no drop was significant. To show how much that leaves open, drops of
increasing size are simulated in one typical class, until one of the class's checks would fail.
"""

from bisect import bisect_left
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from gate.metrics.counts import PairedClassCounts
from gate.metrics.definitions import METRICS, ClassCounts, Target
from gate.policy.model import Limit
from gate.rules.capability import detect_capability_failure, get_exemption
from gate.rules.context import SliceContext
from gate.rules.evidence import count_checks_by_family
from gate.rules.limits import is_limit_satisfied
from gate.rules.results import CheckResult, select_limit_results
lazy from gate.stats.significance import (
    compute_paired_class_p_value,
    compute_unpaired_class_p_value,
)

_SIMULATED_METRICS = ("recall", "pass_rate", "f1")
"""The metrics whose limits are evaluated on a simulated drop."""


class MinimumDetectableEffect(NamedTuple):
    """The largest drop in one class's recall that its checks would not detect."""

    label: str
    """The class with the median support, among those with a true positive in the baseline."""
    support: int
    recall_drop: Fraction
    """The largest drop that would pass the class's limits and the capability rule."""


def estimate_minimum_detectable_effect(
    overall: SliceContext, checks: Sequence[CheckResult]
) -> MinimumDetectableEffect | None:
    """Return the largest drop in a typical class's recall that `checks` would have passed.

    `overall` is the context of the whole test set. Returns None unless the test set is labelled,
    each model has one run, some delta limit is `significant`, and the baseline has a true positive.
    """
    comparison = overall.comparison
    if comparison is None or overall.seed_variance or overall.policy.is_unlabelled:
        return None
    estimated_limits = (check.limit for check in select_limit_results(checks) if check.estimate)
    if not any(limit.is_delta and limit.evidence == "significant" for limit in estimated_limits):
        return None
    classes_by_support = sorted(
        (counts.support, label)
        for label, counts in comparison.baseline.class_counts.items()
        if counts.tp
    )
    if not classes_by_support:
        return None

    support, label = classes_by_support[(len(classes_by_support) - 1) // 2]
    simulation = _DropSimulation(overall, checks, label, support)
    # The drops start at 1, so the index of the first that fails is the largest that passes.
    drops = range(1, simulation.baseline.tp + 1)
    max_passing_drop = bisect_left(drops, True, key=simulation.is_drop_detected)
    return MinimumDetectableEffect(label, support, Fraction(max_passing_drop, support))


class _DropSimulation:
    """The checks of one class, evaluated on hypothetical candidates with fewer true positives.

    Attributes:
        baseline: The baseline's counts for the class.
    """

    def __init__(
        self, overall: SliceContext, checks: Sequence[CheckResult], label: str, support: int
    ) -> None:
        comparison = overall.comparison
        assert comparison is not None
        target = Target(label)
        self.baseline: ClassCounts = comparison.baseline.get_class_counts(label)
        self._policy = overall.policy
        self._is_paired = comparison.is_paired
        self._is_exempt = get_exemption(label, comparison.baseline, overall.policy) is not None
        self._family_sizes = count_checks_by_family(checks)
        self._limits = [
            check.limit
            for check in select_limit_results(checks)
            if check.target == target and check.slice is None
        ]

        # The observed flips that cancel out are the noise against which a drop is tested.
        observed = comparison.get_paired_counts(target)
        self._cancelling_flips = min(observed.negative_flips, observed.positive_flips)

        # A drop is hardest to detect if it affects whole groups. The design effect is then the
        # mean size of a group.
        group_count = comparison.candidate.counts.sampling_units.count_groups_with_target(target)
        self._design_effect = support / (group_count or support)

    def is_drop_detected(self, lost_true_positives: int) -> bool:
        """Return whether a net loss of `lost_true_positives` would fail a check of the class."""
        baseline = self.baseline
        positive_flips = min(self._cancelling_flips, baseline.tp - lost_true_positives)
        counts = PairedClassCounts(
            both_correct=baseline.tp - lost_true_positives - positive_flips,
            negative_flips=lost_true_positives + positive_flips,
            positive_flips=positive_flips,
            both_wrong=baseline.fn - positive_flips,
            fp_both=baseline.fp,
            tn_both=baseline.tn,
        )
        if not self._is_exempt and detect_capability_failure(
            baseline, counts.candidate, self._policy.capability
        ):
            return True
        return any(self._is_limit_failed(limit, counts) for limit in self._limits)

    def _is_limit_failed(self, limit: Limit, counts: PairedClassCounts) -> bool:
        """Return whether `counts` fail `limit`, with Bonferroni's correction if it is tested."""
        if limit.severity == "warn" or limit.metric not in _SIMULATED_METRICS:
            return False
        metric = METRICS[limit.metric]
        candidate = counts.candidate
        baseline_value = metric.compute_value(self.baseline)
        if is_limit_satisfied(metric, limit, baseline_value, metric.compute_value(candidate)):
            return False
        # A limit that the baseline itself violates says nothing about a drop from the baseline.
        if not is_limit_satisfied(metric, limit, baseline_value, baseline_value):
            return False
        if limit.evidence != "significant":
            return True
        if not limit.is_delta:
            return False

        if self._is_paired:
            unit_counts = PairedClassCounts(*(int(count / self._design_effect) for count in counts))
            p_value = compute_paired_class_p_value(metric, unit_counts)
        else:
            p_value = compute_unpaired_class_p_value(
                metric, self.baseline, candidate, design_effect=self._design_effect
            )
        return p_value <= (1 - self._policy.confidence) / self._family_sizes[limit.family]
