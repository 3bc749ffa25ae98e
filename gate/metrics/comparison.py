"""The metrics of the baseline and the candidate on the examples used to compare them."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from gate.metrics.counts import ComparisonCounts, ConfusionMatrix, ModelCounts, PairedClassCounts
from gate.metrics.definitions import Target
from gate.metrics.markers import REMOVED_ROW
from gate.metrics.model_metrics import MetricConfig, ModelMetrics, build_model_metrics


class MetricComparison:
    """Both models' metrics on comparable examples of the whole test set or of one slice.

    With several runs, the models' values are means over their runs, but all counts are those of
    the first pair of runs.

    Attributes:
        baseline: The baseline's metrics.
        candidate: The candidate's metrics. They exclude the examples that are known to be absent
            from the baseline's test set.
        is_paired: Whether both models' predictions are known for each row.
        joint_counts: The joint confusion counts. Empty if the rows are not paired.
    """

    def __init__(
        self, counts: ComparisonCounts, config: MetricConfig, new_labels: frozenset[str]
    ) -> None:
        """Compare the models in `counts`, which must have a baseline, under `config`.

        `new_labels` are the labels that have no examples in the baseline's test set.
        """
        assert counts.baseline is not None
        if counts.shared_candidate is not None:
            candidate_counts = counts.shared_candidate
        elif new_labels:
            candidate_counts = counts.candidate.exclude_classes(new_labels)
        else:
            candidate_counts = counts.candidate
        self._counts = counts
        self._paired_counts = counts.paired_counts or {}
        self.is_paired = counts.paired_counts is not None
        self.joint_counts = counts.joint_counts
        self.baseline = build_model_metrics(counts.baseline, config._replace(new_labels=new_labels))
        self.candidate = build_model_metrics(candidate_counts, self.baseline.config)
        self._run_pairs: Sequence[MetricComparison] = ()
        if run_set := counts.run_set:
            self._run_pairs = [MetricComparison(pair, config, new_labels) for pair in run_set.pairs]
            # The model with fewer runs repeats them in the later pairs.
            self.baseline = ModelMetrics.average_runs(
                [pair.baseline for pair in self._run_pairs[: len(run_set.baseline_names)]]
            )
            self.candidate = ModelMetrics.average_runs(
                [pair.candidate for pair in self._run_pairs[: len(run_set.candidate_names)]]
            )

    @property
    def run_pairs(self) -> Sequence[MetricComparison]:
        """The comparison of each pair of runs. With one run for each model, this is `[self]`."""
        return self._run_pairs or [self]

    @cached_property
    def weighted(self) -> MetricComparison:
        """The comparison of the weighted counts, or `self` if the rows have no weights."""
        candidate_counts = self.candidate.counts.weighted
        if candidate_counts is None:
            return self
        counts = self._counts.weighted
        if counts is None:
            baseline_counts = self.baseline.counts.weighted or ModelCounts.from_matrix({})
            counts = ComparisonCounts(candidate_counts, baseline_counts)
        return MetricComparison(counts, self.baseline.config, self.baseline.config.new_labels)

    @property
    def supports_intervals(self) -> bool:
        """Whether a change can have a confidence interval.

        It cannot if only the candidate's groups or weights are known. That is the case if the
        baseline is a snapshot, which does not store them.
        """
        return (
            self.candidate.counts.sampling_units.is_unweighted_rows
            or not self.baseline.counts.sampling_units.is_unweighted_rows
        )

    @cached_property
    def negative_flips(self) -> ConfusionMatrix:
        """The candidate's confusion matrix on the examples that only the baseline gets correct."""
        return {
            (truth, candidate): count
            for (truth, baseline, candidate), count in self.joint_counts.items()
            if baseline == truth and candidate != truth
        }

    def get_paired_counts(self, target: Target) -> PairedClassCounts:
        """Return the paired counts of `target`, which is a class or a confusion.

        The rows must be paired. Each removed row has its worst-case prediction for `target`.
        """
        label = target.label or ""
        if target.prediction is not None:
            return self._get_paired_confusion_counts(label, target.prediction)
        counts = self._paired_counts.get(label)
        if counts is None:
            counts = PairedClassCounts(tn_both=self.candidate.example_count)
        if self.candidate.removed_row_counts:
            return self._impute_false_positives(label, counts)
        return counts

    def _get_paired_confusion_counts(self, label: str, prediction: str) -> PairedClassCounts:
        """Return paired counts in which a true positive is `prediction` for the truth `label`."""
        baseline = self.baseline.get_class_counts(label, prediction)
        candidate = self.candidate.get_class_counts(label, prediction)
        shared_count = sum(
            self.joint_counts.get((label, prediction, candidate_prediction), 0)
            for candidate_prediction in (prediction, REMOVED_ROW)
        )
        return PairedClassCounts(
            both_correct=shared_count,
            negative_flips=baseline.tp - shared_count,
            positive_flips=candidate.tp - shared_count,
            both_wrong=baseline.fn - candidate.tp + shared_count,
        )

    def _impute_false_positives(self, label: str, counts: PairedClassCounts) -> PairedClassCounts:
        """Return `counts` with each removed negative of `label` as a candidate false positive."""
        shared_count = self._removed_baseline_false_positives[label]
        candidate_only_count = self.candidate.count_removed_negatives(label) - shared_count
        return counts._replace(
            fp_both=counts.fp_both + shared_count,
            fp_baseline_only=counts.fp_baseline_only - shared_count,
            fp_candidate_only=counts.fp_candidate_only + candidate_only_count,
            tn_both=counts.tn_both - candidate_only_count,
        )

    @cached_property
    def _removed_baseline_false_positives(self) -> Counter[str]:
        """The baseline's errors on the removed rows, by predicted label."""
        false_positives: Counter[str] = Counter()
        for (truth, baseline, candidate), count in self.joint_counts.items():
            if candidate == REMOVED_ROW and baseline != truth:
                false_positives[baseline] += count
        return false_positives
