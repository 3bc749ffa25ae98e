"""The metric values of one model, computed from its counts and the policy's settings.

`build_model_metrics` is the entry point. `definitions` explains the *terms* of a metric, `counts`
explains removed rows, and `set_entries` explains the *entries* of label sets and spans.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, override

from gate.metrics.counts import ConfusionMatrix, ModelCounts, compute_marginal_counts
from gate.metrics.definitions import METRICS, OVERALL, ClassCounts, Metric, Number, Target
from gate.metrics.markers import NO_LABEL, NO_PREDICTION, REMOVED_ROW, UNKNOWN_PREDICTION
from gate.metrics.removed_rows import impute_worst_case_false_positives
from gate.metrics.set_entries import TRIALS_PER_EXAMPLE, compute_f1_loss

type Cost = int | Fraction


class CostMatrix(NamedTuple):
    """The cost of each type of error. The most specific setting applies.

    Attributes:
        default: The cost of an error that has no other setting.
        by_truth: The cost of an error, by true label.
        by_cell: The cost of an error, by true label and then by prediction.
    """

    default: Cost = 1
    by_truth: Mapping[str, Cost] = frozendict()
    by_cell: Mapping[str, Mapping[str, Cost]] = frozendict()

    def get_cost(self, truth: str, prediction: str) -> Cost:
        """Return the cost of `prediction` for one example of the class `truth`.

        A correct prediction costs 0, and a removed row has the highest cost set for its class.
        """
        if truth == prediction:
            return 0
        class_cost = self.by_truth.get(truth, self.default)
        if truth not in self.by_cell:
            return class_cost
        if prediction == REMOVED_ROW:
            return max([class_cost, *self.by_cell[truth].values()])
        return self.by_cell[truth].get(prediction, class_cost)


class MetricConfig(NamedTuple):
    """The settings that affect the values of metrics.

    Attributes:
        labels: The index of each label in the policy.
        abstain: The predictions that the policy declares to be abstentions.
        average_without: The labels to exclude from micro, macro and weighted averages.
        costs: The cost of each type of error.
        new_labels: The labels that have no examples in the baseline's test set. They are excluded
            from the means of per-class values that are compared between the models.
    """

    labels: Mapping[str, int]
    abstain: frozenset[str] = frozenset()
    average_without: frozenset[str] = frozenset()
    costs: CostMatrix = CostMatrix()
    new_labels: frozenset[str] = frozenset()


class ModelMetrics:
    """The metrics of one model whose examples each have a single label."""

    def __init__(self, counts: ModelCounts, config: MetricConfig) -> None:
        """Store `counts` and `config`. All values are computed on demand."""
        self.counts = counts
        self.config = config
        self.example_count = counts.example_count
        self.matrix = counts.matrix
        self._runs: Sequence[ModelMetrics] = ()
        self._overall_terms_cache: dict[Metric, tuple[Number, ...]] = {}

    @staticmethod
    def average_runs(runs: Sequence[ModelMetrics]) -> ModelMetrics:
        """Return a model whose `compute_value` is the mean over `runs`.

        Its counts, and everything else that is derived from them, are those of the first run.
        """
        if len(runs) == 1:
            return runs[0]
        averaged_model = copy(runs[0])
        averaged_model._runs = runs
        return averaged_model

    @property
    def runs(self) -> Sequence[ModelMetrics]:
        """The runs that this model averages, or `[self]` if it is a single run."""
        return self._runs or [self]

    @cached_property
    def weighted(self) -> ModelMetrics:
        """The metrics of the weighted counts, or `self` if the rows have no weights."""
        if self.counts.weighted is None:
            return self
        return type(self)(self.counts.weighted, self.config)

    @property
    def group_count(self) -> int | None:
        """The number of groups, or None if the rows have no groups."""
        return self.counts.sampling_units.group_count

    @property
    def error_count(self) -> Number:
        """The number of examples whose prediction is not entirely correct."""
        return sum(counts.fn for counts in self.class_counts.values())

    @property
    def trial_count(self) -> Number:
        """TP + FP + FN + TN, which is the same for all classes."""
        return self.example_count

    @cached_property
    def class_counts(self) -> dict[str, ClassCounts]:
        """The counts and cost of each policy label that occurs as a truth or as a prediction."""
        get_cost = self.config.costs.get_cost
        costs: defaultdict[str, Number] = defaultdict(int)
        for (truth, prediction), count in self.matrix.items():
            if truth != prediction:
                costs[self.get_cost_class(truth, prediction)] += count * get_cost(truth, prediction)
        return {
            label: counts._replace(cost=costs[label])
            for label, counts in self.counts.classes.items()
            if label in self.config.labels
        }

    @cached_property
    def baseline_abstention_counts(self) -> dict[str, ClassCounts]:
        """The counts of the rows whose truth is an abstention, as false negatives.

        Such rows exist only in an unlabelled test set, whose truth is the baseline's prediction.
        """
        abstention_counts = {}
        for abstention in (*self.config.abstain, NO_PREDICTION):
            counts = self.counts.classes.get(abstention)
            if counts is not None and counts.support:
                abstention_counts[abstention] = ClassCounts(
                    fn=counts.support, changed_predictions=counts.changed_predictions
                )
        return abstention_counts

    @cached_property
    def removed_row_counts(self) -> Counter[str]:
        """The number of rows that were removed from the test set, by true label."""
        if REMOVED_ROW not in self.counts.classes:
            return Counter()
        return Counter(
            {
                truth: count
                for (truth, prediction), count in self.matrix.items()
                if prediction == REMOVED_ROW
            }
        )

    @cached_property
    def _removed_row_total(self) -> Number:
        return self.removed_row_counts.total()

    def count_removed_negatives(self, label: str) -> Number:
        """Return the number of removed rows whose true label is not `label`."""
        return self._removed_row_total - self.removed_row_counts[label]

    def count_trials_by_truth(self) -> Counter[str]:
        """Return the sample size of each row of the confusion matrix, by true label."""
        return compute_marginal_counts(self.matrix)

    def get_cost_class(self, truth: str, prediction: str) -> str:
        """Return the class whose cost includes the error of `prediction` for `truth`."""
        return truth

    def is_pooled_recall(self, metric: Metric) -> bool:
        """Return whether `metric` is single-label accuracy: the recall of all classes pooled."""
        return metric == METRICS["accuracy"]

    def get_observed_class_counts(self, label: str) -> ClassCounts:
        """Return the counts of `label`, in which removed rows are not false positives."""
        return self.class_counts.get(label) or ClassCounts(tn=self.trial_count)

    def get_class_counts(self, label: str, prediction: str | None = None) -> ClassCounts:
        """Return the counts of the class `label`, or of its confusion with `prediction`.

        Each removed row has its worst-case prediction for this target. For a class, it is a false
        negative or a false positive. For a confusion, a removed row of `label` is in its cell.
        """
        counts = self.get_observed_class_counts(label)
        if prediction is not None:
            cell_count = self.matrix.get((label, prediction), 0) + self.removed_row_counts[label]
            return ClassCounts(tp=cell_count, fn=counts.support - cell_count)
        if self.removed_row_counts and (imputed_count := self.count_removed_negatives(label)):
            return counts._replace(fp=counts.fp + imputed_count, tn=counts.tn - imputed_count)
        return counts

    def get_support(self, target: Target) -> Number:
        """Return the number of examples with the true label of `target`, or of all examples."""
        if target.label is None:
            return self.example_count
        return self.get_class_counts(target.label).support

    def get_excluded_labels(self, metric: Metric) -> frozenset[str]:
        """Return the labels that do not contribute to the overall `metric`."""
        excluded_labels = self.config.average_without if metric.is_average else frozenset()
        if metric.is_mean_of_class_values:
            return excluded_labels | self.config.new_labels
        return excluded_labels

    def compute_terms(self, metric: Metric, target: Target = OVERALL) -> tuple[Number, ...]:
        """Return the terms of `metric` for `target`, summed over the classes if it is overall."""
        if target.label is not None:
            return metric.compute_terms(self.get_class_counts(target.label, target.prediction))
        if metric not in self._overall_terms_cache:
            self._overall_terms_cache[metric] = self._compute_overall_terms(metric)
        return self._overall_terms_cache[metric]

    def compute_value(self, metric: Metric, target: Target = OVERALL) -> Number | None:
        """Return the value of `metric` for `target`, or None if it is undefined."""
        if self._runs:
            return self._compute_mean_value(metric, target)
        if metric.score_metric_name:
            if self.counts.scores is None or not self.example_count:
                return None
            return self.counts.scores.compute_value(metric.score_metric_name, target.label)
        model = self if metric.kind == "count" else self.weighted
        return metric.combine_terms(*model.compute_terms(metric, target))

    def _compute_mean_value(self, metric: Metric, target: Target) -> Number | None:
        """Return the mean over the runs. An undefined value counts as 0, unless all are."""
        values = [run.compute_value(metric, target) for run in self._runs]
        if all(value is None for value in values):
            return None
        mean = Fraction(sum(value or 0 for value in values), len(values))
        return int(mean) if metric.kind == "count" and mean.denominator == 1 else mean

    def _select_included_counts(self, metric: Metric) -> dict[str, ClassCounts]:
        """Return the counts of the classes that occur and contribute to the overall `metric`."""
        excluded_labels = self.get_excluded_labels(metric)
        class_counts = {
            label: counts
            for label, counts in self.class_counts.items()
            if label not in excluded_labels
        }
        if self.removed_row_counts and class_counts:
            return impute_worst_case_false_positives(metric, class_counts, self.removed_row_counts)
        return class_counts

    def _compute_overall_terms(self, metric: Metric) -> tuple[Number, ...]:
        """Return the sums of the terms of `metric`, including those of labels that do not occur."""
        class_counts = self._select_included_counts(metric) | self.baseline_abstention_counts
        included_label_count = len(self.config.labels) - len(self.get_excluded_labels(metric))
        occurring_label_count = sum(label in self.config.labels for label in class_counts)
        # Classes with equal counts are evaluated once, so absent labels add almost no work.
        multiplicities = Counter(class_counts.values())
        multiplicities[ClassCounts()] += included_label_count - occurring_label_count
        term_rows = (
            [multiplicity * term for term in metric.compute_terms(counts)]
            for counts, multiplicity in multiplicities.items()
        )
        return tuple(map(sum, zip(*term_rows, strict=True)))


class SetModelMetrics(ModelMetrics):
    """The metrics of one model whose examples each have a set of labels or spans."""

    @cached_property
    def exact_match_label(self) -> str:
        """The class of the example-level entries."""
        return self.counts.exact_match_label or ""

    @cached_property
    def exact_match_counts(self) -> ClassCounts:
        """The counts of whole examples: TP are exact matches, and the cost is the sum of 1 - F1."""
        total_f1_loss = sum(
            count * compute_f1_loss(prediction)
            for (truth, prediction), count in self.matrix.items()
            if truth == self.exact_match_label and prediction != truth
        )
        return self.counts.classes[self.exact_match_label]._replace(cost=total_f1_loss)

    @property
    @override
    def error_count(self) -> Number:
        return self.exact_match_counts.fn

    @property
    @override
    def trial_count(self) -> Number:
        return self.example_count * TRIALS_PER_EXAMPLE[self.exact_match_label]

    @override
    def count_trials_by_truth(self) -> Counter[str]:
        """Use the example count for `NO_LABEL`, whose total depends on the predictions."""
        return Counter({**compute_marginal_counts(self.matrix), NO_LABEL: self.example_count})

    @override
    def get_cost_class(self, truth: str, prediction: str) -> str:
        """Attribute a false positive to the predicted class."""
        return prediction if truth == NO_LABEL else truth

    @override
    def is_pooled_recall(self, metric: Metric) -> bool:
        return False

    def has_unknown_false_positives(self, metric: Metric) -> bool:
        """Return whether `metric` includes predictions of unknown labels as false positives.

        A micro average does, if the model made any such prediction.
        """
        is_micro_average = metric.is_average and not metric.is_mean_of_class_values
        return is_micro_average and UNKNOWN_PREDICTION in self.counts.classes

    @override
    def _select_included_counts(self, metric: Metric) -> dict[str, ClassCounts]:
        class_counts = super()._select_included_counts(metric)
        if self.has_unknown_false_positives(metric):
            class_counts[UNKNOWN_PREDICTION] = self.counts.classes[UNKNOWN_PREDICTION]
        return class_counts

    @override
    def _compute_overall_terms(self, metric: Metric) -> tuple[Number, ...]:
        if metric.example_level_terms == "all":
            return metric.compute_terms(self.exact_match_counts)
        term_sums = super()._compute_overall_terms(metric)
        if metric.example_level_terms == "last":
            return (*term_sums[:-1], self.example_count)
        return term_sums


def build_model_metrics(counts: ModelCounts, config: MetricConfig) -> ModelMetrics:
    """Return the metrics of `counts` under `config`, for single labels, label sets or spans."""
    if counts.exact_match_label:
        return SetModelMetrics(counts, config)
    return ModelMetrics(counts, config)


def compute_mean_matrix(runs: Sequence[ModelMetrics]) -> ConfusionMatrix:
    """Return the cell-wise mean of the confusion matrices of `runs`, as floats."""
    totals: Counter[tuple[str, str]] = Counter()
    for run in runs:
        totals.update(run.matrix)
    return {cell: float(total) / len(runs) for cell, total in totals.items()}


def compute_mean_counts(model: ModelMetrics) -> ModelCounts:
    """Return the counts of the mean confusion matrix of the runs of `model`, without scores."""
    weighted = None
    if model.counts.weighted is not None:
        weighted = ModelCounts.from_matrix(
            compute_mean_matrix([run.weighted for run in model.runs])
        )
    return ModelCounts.from_matrix(compute_mean_matrix(model.runs))._replace(
        weighted=weighted, sampling_units=model.counts.sampling_units
    )
