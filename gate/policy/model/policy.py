"""`Policy`: a whole policy, after validation."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from gate.metrics.model_metrics import CostMatrix, MetricConfig
from gate.policy.model.limits import RELATIVE_LIMITS, KeyPath, Limit, Rules
from gate.policy.model.sections import CapabilityConfig, DataPaths, InputConfig, SliceConfig
from gate.policy.model.waivers import Waiver
from gate.tasks.base import Task
from gate.tasks.registry import get_task
from gate.tasks.vocabulary import Vocabulary

DEFAULT_CONFIDENCE = Fraction(95, 100)
"""The confidence level of a policy that does not set `confidence`."""


class Policy(NamedTuple):
    """What a candidate model must achieve, and how its data is read.

    docs/reference/policy.md describes the keys of the file that these fields come from.
    """

    name: str
    """The name of the policy file, "policy" for a mapping, or "" if the gate built the policy."""
    vocabulary: Vocabulary
    """The labels, their aliases, the abstentions and the ignored true labels."""
    rules: Rules = Rules()
    """The limits on the whole test set."""
    slice_config: SliceConfig = SliceConfig()
    capability: CapabilityConfig = CapabilityConfig()
    costs: CostMatrix | None = None
    """The cost of each kind of error, or None if the policy has no `costs`."""
    average_without: frozenset[str] = frozenset()
    """The labels that are excluded from macro, weighted and micro averages."""
    test_set: Literal["same", "may_grow", "may_change"] = "same"
    """How the candidate's test set may differ from the baseline's."""
    is_unlabelled: bool = False
    """Whether the policy has `test_set: unlabelled`. The field `test_set` is then "same"."""
    input_config: InputConfig = InputConfig()
    confidence: Fraction = DEFAULT_CONFIDENCE
    """The level of each one-sided confidence bound, and one minus the significance level."""
    waivers: tuple[Waiver, ...] = ()
    show: tuple[str, ...] = ()
    """The columns that a report displays beside each example."""
    data_paths: DataPaths = DataPaths()
    settings: Mapping[str, Any] = frozendict()
    """The whole policy as nested dicts and lists: typed, but with no defaults filled in."""
    label_paths: Sequence[KeyPath] = ()
    """The paths in `settings` at which a label occurs, as a key or as a value."""

    @property
    def task(self) -> Task:
        """The task, in its unlabelled variant if the test set has no ground truth."""
        task = get_task(self.input_config.task)
        return task.unlabelled if self.is_unlabelled else task

    @property
    def allows_new_examples(self) -> bool:
        """Whether the candidate's test set may have examples that the baseline's lacks."""
        return self.test_set != "same"

    @property
    def limits(self) -> list[Limit]:
        """All limits: on the whole test set, on slices, and in the waivers' recovery targets."""
        return [
            *self.rules.list_limits(),
            *self.slice_config.rules.list_limits(),
            *self.slice_config.category_limits.values(),
            *(target.limit for waiver in self.waivers for target in waiver.recovery_targets),
        ]

    @property
    def uses_statistical_evidence(self) -> bool:
        """Whether any limit has `significant` or `proven` evidence."""
        return any(limit.evidence != "observed" for limit in self.limits)

    @property
    def tests_significance(self) -> bool:
        """Whether any delta limit has `significant` evidence."""
        return any(limit.is_delta and limit.evidence == "significant" for limit in self.limits)

    @property
    def score_limits(self) -> list[Limit]:
        """The limits on metrics that are computed from scores and not from counts, such as AUC."""
        return [limit for limit in self.limits if limit.metric_definition.score_metric_name]

    @property
    def metric_config(self) -> MetricConfig:
        """The settings that affect the values of metrics."""
        return MetricConfig(
            self.vocabulary.labels,
            self.vocabulary.abstain,
            self.average_without,
            self.costs or CostMatrix(),
        )

    def allows_empty_class(self, label: str) -> bool:
        """Return whether the class `label` may have no examples, by `support: {min: 0}`."""
        support_limit = self.rules.get_class_limits(label).get(("support", "min"))
        return support_limit is not None and support_limit.threshold == 0

    def uses_accuracy_bounds(self, limit: Limit) -> bool:
        """Return whether `limit` is evaluated on worst-case and best-case bounds of accuracy.

        Without ground truth, accuracy is unknown, but the number of changed predictions bounds
        its change. That suffices for a delta limit that is not relative to the baseline's value.
        """
        is_on_difference = limit.is_delta and limit.name not in RELATIVE_LIMITS
        return self.is_unlabelled and limit.metric == "accuracy" and is_on_difference

    def add_implicit_slices(self, columns: Iterable[str]) -> Policy:
        """Return a policy in which `slices.search.max_drop` limits the slices of `columns`.

        The limit applies to each of the task's leading metrics. Columns that are listed under
        `slices.search.without` are skipped. If no column remains, or `max_drop` is not set, the
        policy is returned unchanged.
        """
        search = self.slice_config.search
        implicit_columns = tuple(name for name in columns if name not in search.excluded_columns)
        if search.limit is None or not implicit_columns:
            return self
        # "search" is used instead of the limit's name, so that a declared `max_drop` on the same
        # metric is not overwritten when the two are merged.
        category_limits = {
            (metric, "search"): search.limit._replace(metric=metric)
            for metric in get_task(self.input_config.task).leading_metrics
        }
        slice_config = self.slice_config._replace(
            implicit_columns=implicit_columns, category_limits=category_limits
        )
        return self._replace(slice_config=slice_config)
