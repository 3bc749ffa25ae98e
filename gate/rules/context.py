"""The metrics and the rules of one slice, or of the whole test set."""

from collections.abc import Mapping
from functools import cached_property

from gate.metrics.comparison import MetricComparison
from gate.metrics.counts import ComparisonCounts, Slice
from gate.metrics.definitions import Metric, Target
from gate.metrics.model_metrics import ModelMetrics, build_model_metrics
from gate.policy.model import LinearThreshold, Policy, Rules
from gate.rules.estimate import IDENTITY_THRESHOLD, Estimate, MultiRunEstimate
from gate.stats.seed_variance import SeedVariance


class SliceContext:
    """Everything that a rule needs in order to be evaluated on one slice.

    Attributes:
        policy: The policy being evaluated.
        slice: The slice, or None for the whole test set.
        counts: The counts of both models in the slice.
        new_labels: The labels that have examples only in the candidate's test set.
        comparison: Both models' metrics on the examples that they share. None without a baseline.
        candidate: The candidate's metrics on all its examples, averaged over its runs.
        seed_variance: The variance between runs. None unless a model has several.
    """

    def __init__(
        self,
        policy: Policy,
        data_slice: Slice | None,
        counts: ComparisonCounts,
        new_labels: frozenset[str],
        overall: SliceContext | None = None,
    ) -> None:
        """Build the metrics of `data_slice` from its `counts`.

        For a slice, `overall` is the context of the whole test set, which provides the prior for
        the variance between runs.
        """
        self.policy = policy
        self.slice = data_slice
        self.counts = counts
        self.new_labels = new_labels

        self.comparison: MetricComparison | None = None
        if counts.baseline is not None:
            self.comparison = MetricComparison(counts, policy.metric_config, new_labels)

        run_set = counts.run_set
        has_new_examples = counts.shared_candidate is not None or bool(new_labels)
        if self.comparison and not has_new_examples:
            self.candidate = self.comparison.candidate
        else:
            run_count = len(run_set.candidate_names) if run_set else 1
            run_metrics = [
                build_model_metrics(pair.candidate, policy.metric_config)
                for pair in counts.run_pairs[:run_count]
            ]
            self.candidate = ModelMetrics.average_runs(run_metrics)

        self.seed_variance: SeedVariance | None = None
        if run_set:
            overall_variance = overall.seed_variance if overall else None
            self.seed_variance = SeedVariance(
                self.candidate, self.comparison, run_set, overall_variance
            )

    def build_estimate(
        self,
        metric: Metric,
        target: Target,
        source: ModelMetrics | MetricComparison,
        threshold: LinearThreshold = IDENTITY_THRESHOLD,
    ) -> Estimate:
        """Return the `Estimate` of `metric` on `target`, including any variance between runs.

        `source` is one model for a value, or both for a change. `threshold` is the limit to test.
        """
        confidence = self.policy.confidence
        if self.seed_variance:
            return MultiRunEstimate(
                metric, target, source, confidence, threshold, self.seed_variance
            )
        return Estimate(metric, target, source, confidence, threshold)

    @cached_property
    def rules(self) -> Rules:
        """The policy's limits that apply to this slice."""
        if self.slice is None:
            return self.policy.rules
        return self.policy.slice_config.get_rules(self.slice.column)

    @cached_property
    def labels(self) -> list[str]:
        """The labels to check, in the policy's order.

        A slice omits a label that has no examples in it, unless its rules name the label or set a
        minimum support for each class.
        """
        label_indices = self.policy.vocabulary.labels
        if self.slice is None or ("support", "min") in self.rules.each_class:
            return list(label_indices)
        labels = {*self.candidate.counts.present_labels, *self.rules.classes} & label_indices.keys()
        return sorted(labels, key=label_indices.__getitem__)


type SliceContexts = Mapping[Slice | None, SliceContext]
"""The context of each slice, with that of the whole test set under None."""
