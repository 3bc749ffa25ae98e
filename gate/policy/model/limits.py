"""Limits, and their grouping by target.

A limit is one constraint on one metric, such as `recall: {max_drop: 0.05}`. An absolute limit
(`min` or `max`) constrains the candidate's value. A delta limit (any other) constrains its change
from the baseline's value. The target of a limit is what the metric is computed on: all classes
together, one class, or one cell of the confusion matrix.
"""

from collections.abc import Mapping
from fractions import Fraction
from typing import Literal, NamedTuple

from gate.metrics.definitions import METRICS, Metric, Target

Evidence = Literal["significant", "observed", "proven"]
"""How a limit treats sampling error. The order is from the most lenient to the strictest.

- `significant`: a violation fails only if it is statistically significant.
- `observed`: the observed value alone decides.
- `proven`: a pass also requires that the one-sided confidence bound meets the limit.
"""

type LinearThreshold = tuple[Fraction | int, Fraction | int]
"""(slope, offset), where `slope * baseline + offset` is the worst value that meets a limit."""

type KeyPath = tuple[str | int, ...]
"""The mapping keys and list indices that lead from the root of a policy to one of its values."""

ABSOLUTE_LIMITS = ("min", "max")
"""The names of the limits that do not depend on the baseline's value."""

RELATIVE_LIMITS = ("max_relative_drop", "max_relative_rise")
"""The names of the delta limits whose threshold is a proportion of the baseline's magnitude."""

LIMITS_BY_DIRECTION = {
    1: ("min", "max_drop", "max_relative_drop", "min_gain"),
    -1: ("max", "max_rise", "max_relative_rise", "min_gain"),
}
"""The names of the limits that a metric accepts if higher (1) or lower (-1) values are better."""


class SourceLocation(NamedTuple):
    """A position in a policy file.

    `line` and `column` start at 1. They are None if the policy was given as a Python mapping.
    """

    file: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        """Return "file:line:column", without the parts that are None."""
        return ":".join(str(part) for part in self if part is not None)


class Limit(NamedTuple):
    """One constraint on one metric, such as `recall: {max_drop: 0.05}`."""

    metric: str
    """The name of the metric, such as "recall"."""
    name: str
    """The kind of limit, such as "max_drop"."""
    threshold: Fraction
    """The number that the policy gives, without rounding."""
    severity: Literal["fail", "warn"] = "fail"
    evidence: Evidence = "observed"
    location: SourceLocation | None = None
    """The position of the limit's key."""
    key_path: KeyPath = ()
    """The path of the section that contains the limit, such as ("classes", "cat")."""
    value_location: SourceLocation | None = None
    """The position of the threshold, which `gate accept --raise-floors` rewrites."""
    min_support: int = 0
    """The limit is skipped if its target has fewer examples than this."""

    @property
    def is_delta(self) -> bool:
        """Whether the limit constrains the change from the baseline's value."""
        return self.name not in ABSOLUTE_LIMITS

    @property
    def is_recovery_target(self) -> bool:
        """Whether the limit comes from the `owed` list of a waiver."""
        return self.key_path[:1] == ("waivers",)

    @property
    def requires_baseline(self) -> bool:
        """Whether it is a delta limit, or its metric compares two models, as `flip_rate` does."""
        return self.is_delta or "pairs" in METRICS[self.metric].required_inputs

    @property
    def family(self) -> tuple[object, ...]:
        """The key of the limit's family in the multiple-testing correction.

        The `significant` checks that come from one written limit, over all of its classes and
        slices, share one family-wise error rate.
        """
        return self.key_path, self.metric, self.name

    @property
    def metric_definition(self) -> Metric:
        """The metric, with a `direction` in which violating this limit is a change for the worse.

        A two-sided metric such as `predicted_rate` has no better direction of its own. Under a
        limit on its rise, or a `max`, it is treated as lower-is-better.
        """
        metric = METRICS[self.metric]
        if metric.is_two_sided and self.name not in LIMITS_BY_DIRECTION[1]:
            return metric._replace(direction=-1)
        return metric

    def compute_threshold_coefficients(self, baseline_value: Fraction | int) -> LinearThreshold:
        """Return the worst value that meets the limit, as a linear function of the baseline's.

        For example, `min: 0.9` gives (0, 0.9), `max_drop: 0.05` gives (1, -0.05), and
        `max_relative_drop: 0.1` gives (0.9, 0). Only the sign of `baseline_value` is used.
        """
        if self.name in ABSOLUTE_LIMITS:
            return 0, self.threshold
        direction = self.metric_definition.direction
        if self.name in RELATIVE_LIMITS:
            # The tolerance must still loosen the limit if the baseline is negative, as MCC can be.
            baseline_sign = -1 if baseline_value < 0 else 1
            return 1 - direction * self.threshold * baseline_sign, 0
        # A required gain lies on the better side of the baseline, and a tolerance on the worse.
        is_above_baseline = direction > 0 if self.name == "min_gain" else direction < 0
        offset = self.threshold if is_above_baseline else -self.threshold
        return 1, offset


type Limits = Mapping[tuple[str, str], Limit]
"""The limits on one target, keyed by (metric name, limit name)."""


class Rules(NamedTuple):
    """All limits on the whole test set, or all limits that apply within each slice."""

    overall: Limits = frozendict()
    """The limits on metrics of all classes together."""
    each_class: Limits = frozendict()
    """The limits on every class that has no entry in `classes`."""
    classes: Mapping[str, Limits] = frozendict()
    """By label, all limits of a class, including those that it inherits from `each_class`."""
    confusions: Mapping[Target, Limits] = frozendict()
    """The limits on single cells of the confusion matrix."""

    def get_class_limits(self, label: str) -> Limits:
        """Return the limits that apply to the class `label`."""
        return self.classes.get(label, self.each_class)

    def replace_absolute_limits(self, other: Rules) -> Rules:
        """Return these rules with their absolute limits replaced by those of `other`.

        The delta limits and all limits in `confusions` are kept.
        """
        labels = {**self.classes, **other.classes}
        return self._replace(
            overall=_combine_limits(self.overall, other.overall),
            each_class=_combine_limits(self.each_class, other.each_class),
            classes={
                label: _combine_limits(self.get_class_limits(label), other.get_class_limits(label))
                for label in labels
            },
        )

    def list_limit_groups(self) -> list[Limits]:
        """Return `overall`, `each_class`, and the limits of each listed class and confusion."""
        return [self.overall, self.each_class, *self.classes.values(), *self.confusions.values()]

    def list_limits(self) -> list[Limit]:
        """Return every limit once, even if several classes inherit it."""
        groups = self.list_limit_groups()
        return list(dict.fromkeys(limit for limits in groups for limit in limits.values()))


def _combine_limits(delta_source: Limits, absolute_source: Limits) -> Limits:
    """Return the delta limits of `delta_source` and the absolute limits of `absolute_source`."""
    delta_limits = {key: limit for key, limit in delta_source.items() if limit.is_delta}
    absolute_limits = {key: limit for key, limit in absolute_source.items() if not limit.is_delta}
    return delta_limits | absolute_limits
