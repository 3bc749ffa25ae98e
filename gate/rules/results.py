"""The result of a *check*: one rule, evaluated on one target in one slice.

A *target* is what a metric is computed for: all classes, one class, or one cell of the confusion
matrix. A check is a `LimitResult`, a `CapabilityResult` or a `Notice`. All three have `status`,
`target`, `slice`, `location`, `baseline` and `candidate`, and are named by `metric` and
`limit_name`. They hold no sentences: `gate.report.messages` describes them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar, Literal

from gate.metrics.counts import Slice
from gate.metrics.definitions import OVERALL, Target
from gate.policy.model import Limit, SourceLocation, Waiver
from gate.rules.estimate import Estimate
from gate.rules.notice_kinds import NOTICE_NAMES, NoticeKind

Status = Literal["fail", "inconclusive", "waived", "warn", "skipped", "pass"]
"""The statuses of a check, from the most severe to the least."""

type CapabilityFailure = Literal["missed", "excess_false_positives", "never found"]
"""How a class fails the capability rule.

- "missed": the candidate lost all or most of the baseline's true positives.
- "excess_false_positives": excess false positives destroyed its F1.
- "never found": it has examples, and neither model has a true positive.
"""

type Exemption = Literal["exempt", "min_found", "min_recall", "minority_of_runs"]
"""Why a capability failure is only a warning.

The first three are settings under the policy's `capability`. "minority_of_runs" means that at most
half of the candidate's runs have the failure, and its median run does not.
"""

type MetricValue = Fraction | int | None
"""The exact value of a metric, or None if it is undefined or does not apply."""


type SkipReason = Literal[
    "no_baseline",
    "new_class",
    "new_slice",
    "no_examples",
    "below_min_support",
    "undefined_baseline_value",
    "no_other_class",
    "zero_became_undefined",
    "exempt_class_not_predicted",
]
"""Why a rule does not apply to a target."""


@dataclass(frozen=True, slots=True, eq=False)
class LimitResult:
    """The result of one limit of the policy."""

    limit: Limit
    status: Status
    target: Target
    slice: Slice | None
    """None for the whole test set."""
    baseline: MetricValue
    candidate: MetricValue
    is_violated: bool
    """Whether the observed values violate `limit`, even if evidence or a waiver set the status."""
    estimate: Estimate | None
    """The confidence interval and the p-values, if the metric and the inputs support them."""
    skip_reason: SkipReason | None
    is_not_significant: bool = False
    """Whether `limit` is violated as observed, but not with statistical significance."""
    delta_bounds: tuple[Fraction, Fraction] | None = None
    """On an unlabelled test set, the minimum and maximum change over all possible labels."""
    waiver: Waiver | None = None
    """The waiver that covers the check or, if none does, one that expired or was exceeded."""

    @property
    def metric(self) -> str:
        """The name of the metric that `limit` constrains."""
        return self.limit.metric

    @property
    def limit_name(self) -> str:
        """The key of `limit`, such as "max_drop"."""
        return self.limit.name

    @property
    def location(self) -> SourceLocation | None:
        """Where `limit` is written in the policy."""
        return self.limit.location

    @property
    def identity(self) -> tuple[object, ...]:
        """A key that identifies the same check in evaluations of different rows."""
        return self.slice, self.target, self.metric, self.limit_name, self.limit.key_path

    @property
    def interval(self) -> tuple[float, float] | None:
        """`delta_bounds` if there are any, else the confidence interval, else None."""
        if self.delta_bounds:
            lower, upper = self.delta_bounds
            return float(lower), float(upper)
        return self.estimate.interval if self.estimate else None

    @property
    def p_value(self) -> float | None:
        """The uncorrected p-value of a violated `significant` limit. None for any other limit.

        It is the larger of the sampling and the seed p-values, since both tests must reject.
        """
        if not self.is_violated or self.limit.evidence != "significant" or self.estimate is None:
            return None
        return max(self.estimate.sampling_p_value, self.estimate.seed_p_value)


@dataclass(frozen=True, slots=True, eq=False)
class CapabilityResult:
    """The result of the capability rule for one class. `baseline` and `candidate` are recalls."""

    metric: ClassVar[str] = "capability"
    limit_name: ClassVar[str] = "capability"

    status: Status
    target: Target
    slice: Slice | None
    """None for the whole test set."""
    baseline: MetricValue
    candidate: MetricValue
    location: SourceLocation | None
    """Where `capability` is written in the policy."""
    is_violated: bool
    """Whether the class has a failure and no exemption, even if a waiver set the status."""
    estimate: Estimate | None
    """The confidence interval of the change in recall, if the inputs support one."""
    skip_reason: SkipReason | None
    capability_failure: CapabilityFailure | None
    """What the rule detected, whether or not an exemption applies."""
    exemption: Exemption | None
    """Why a failure of this class is, or would be, only a warning."""
    failing_runs: tuple[str, ...]
    """The names of the candidate's runs that have the failure, if it has several."""
    waiver: Waiver | None = None
    """The waiver that covers the check or, if none does, one that expired or was exceeded."""

    @property
    def identity(self) -> tuple[object, ...]:
        """A key that identifies the same check in evaluations of different rows."""
        return self.slice, self.target

    @property
    def interval(self) -> tuple[float, float] | None:
        """The confidence interval of the change in recall, or None if there is no estimate."""
        return self.estimate.interval if self.estimate else None


@dataclass(frozen=True, slots=True, eq=False)
class Notice:
    """A check of the inputs or the policy, such as a warning that a waiver has expired.

    It comes from no rule of the policy, and no waiver applies to it.
    """

    kind: NoticeKind
    status: Status
    values: frozendict[str, Any] = frozendict()
    """What was observed. `gate.rules.notice_kinds` lists the keys for each `kind`."""
    target: Target = OVERALL
    slice: Slice | None = None
    location: SourceLocation | None = None
    """The position in the policy that the notice is about, if there is one."""
    baseline: MetricValue = None
    """For a regression that edits to the test set hide, the value that regressed."""
    candidate: MetricValue = None

    @property
    def metric(self) -> str:
        """The subject of the notice in reports, such as "test_set"."""
        return NOTICE_NAMES[self.kind][0]

    @property
    def limit_name(self) -> str:
        """The name of the notice in reports, such as "stale". Several kinds may share one."""
        return NOTICE_NAMES[self.kind][1]


type RuleResult = LimitResult | CapabilityResult
"""The result of a rule of the policy, which a waiver can cover."""

type CheckResult = LimitResult | CapabilityResult | Notice


def select_limit_results(checks: Iterable[CheckResult]) -> list[LimitResult]:
    """Return the results of limits among `checks`, in their order."""
    return [check for check in checks if isinstance(check, LimitResult)]


def select_capability_results(checks: Iterable[CheckResult]) -> list[CapabilityResult]:
    """Return the results of the capability rule among `checks`, in their order."""
    return [check for check in checks if isinstance(check, CapabilityResult)]


def select_rule_results(checks: Iterable[CheckResult]) -> list[RuleResult]:
    """Return `checks` without the notices."""
    return [check for check in checks if not isinstance(check, Notice)]


def get_limit(check: CheckResult) -> Limit | None:
    """Return the limit that `check` evaluated, or None if it is not the result of a limit."""
    return check.limit if isinstance(check, LimitResult) else None


def get_capability_failure(check: CheckResult) -> CapabilityFailure | None:
    """Return the failure that `check` detected, if it is a result of the capability rule."""
    return check.capability_failure if isinstance(check, CapabilityResult) else None
