"""Waivers, which accept a known failure until a date, and their recovery targets.

When `gate accept` stores a model whose drop was waived, the drop becomes part of the baseline, and
no delta limit can detect it again. A recovery target preserves the requirement as an absolute
limit. The policy lists these under the waiver's `owed` key.
"""

from datetime import date
from fractions import Fraction
from typing import NamedTuple

from gate.metrics.counts import Slice
from gate.metrics.definitions import METRICS, Target
from gate.policy.model.limits import Limit, SourceLocation


class RecoveryTarget(NamedTuple):
    """An absolute limit that a metric must meet again by the time its waiver expires."""

    target: Target
    slice: Slice | None
    """None for the whole test set."""
    limit: Limit

    def is_at_least_as_strict(self, other: RecoveryTarget) -> bool:
        """Return whether meeting this recovery target implies meeting `other`.

        The result is False unless both have the same target, slice, metric and kind of limit.
        """
        is_comparable = (
            self.target == other.target
            and self.slice == other.slice
            and self.limit.metric == other.limit.metric
            and self.limit.name == other.limit.name
        )
        if not is_comparable:
            return False
        direction = self.limit.metric_definition.direction
        return direction * (self.limit.threshold - other.limit.threshold) >= 0


class Waiver(NamedTuple):
    """An entry of the policy's `waivers`: a known failure that is accepted until a date."""

    metric: str
    """The name of a metric, or "capability" for a lost class."""
    label: str | None
    """The waiver's `class`. If None, a waiver of a per-class metric covers every class."""
    prediction: str | None
    """The predicted label of a confusion, or None if the waiver does not name one."""
    slice: Slice | None
    """The slice that the waiver names, or None."""
    worst_value: Fraction | None
    """The worst value of the metric that is accepted. None for a waiver of "capability"."""
    reason: str
    owner: str
    expires: date
    """The last day on which the waiver applies."""
    location: SourceLocation
    recovery_targets: tuple[RecoveryTarget, ...] = ()
    """The entries of the waiver's `owed` list."""

    def accepts_value(self, value: Fraction | int | None, limit: Limit | None = None) -> bool:
        """Return whether `value` is no worse than `worst_value`, or there is no `worst_value`.

        Args:
            value: The value of the metric. None means undefined, which is worse than any number.
            limit: The violated limit, which determines the worse direction of a two-sided metric.
                If it is None, only `worst_value` itself is accepted for such a metric.
        """
        if self.worst_value is None or value == self.worst_value:
            return True
        if value is None:
            return False
        metric = METRICS[self.metric] if limit is None else limit.metric_definition
        if limit is None and metric.is_two_sided:
            return False
        return metric.direction * (value - self.worst_value) >= 0

    @property
    def subject(self) -> tuple[object, ...]:
        """The key that identifies what is waived, regardless of the value and the expiry date."""
        return self.metric, self.label, self.prediction, self.slice
