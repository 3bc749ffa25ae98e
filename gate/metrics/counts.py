"""The count tables to which every input is reduced.

The cost of all later computation depends on the size of these tables, not on the number of rows.

A *cell* is a key of a confusion matrix or of joint confusion counts. An *abstention* is a
prediction that is not a class. A *run* is one trained model; the baseline and the candidate can
each have several. For label sets and spans the tables count entries, as `set_entries` describes.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

from gate.metrics.definitions import ClassCounts, Number
from gate.metrics.markers import NO_LABEL, REMOVED_ROW, is_set_marker
from gate.metrics.sampling_units import INDEPENDENT_ROWS, GainCounts, SamplingUnits
from gate.metrics.score_source import ScoreSource
from gate.metrics.set_entries import TRIALS_PER_EXAMPLE

type ConfusionMatrix = Mapping[tuple[str, str], Number]
"""Example counts by (truth, prediction). Zeros are omitted. A prediction can be an abstention."""

type JointCell = tuple[str, str, str]
"""A cell of the joint confusion counts: (truth, baseline prediction, candidate prediction)."""

type JointConfusionCounts = Mapping[JointCell, Number]
"""Example counts by (truth, baseline prediction, candidate prediction)."""

type CountsBySlice = Mapping[Slice | None, ComparisonCounts]
"""The counts on which a policy is evaluated. The key None is the whole test set."""


class Slice(NamedTuple):
    """The rows of the test set in which `column` equals `value`."""

    column: str
    value: str


class PairedClassCounts(NamedTuple):
    """The one-vs-rest counts of one class, by which of the two models predict the class.

    The first four fields count the examples of the class, and the last four count all other
    examples. `get_paired_count_index` depends on the order of the fields.

    Attributes:
        both_correct: True positives of both models.
        negative_flips: True positives of the baseline only.
        positive_flips: True positives of the candidate only.
        both_wrong: False negatives of both models.
        fp_both: False positives of both models.
        fp_baseline_only: False positives of the baseline only.
        fp_candidate_only: False positives of the candidate only.
        tn_both: True negatives of both models.
    """

    both_correct: Number = 0
    negative_flips: Number = 0
    positive_flips: Number = 0
    both_wrong: Number = 0
    fp_both: Number = 0
    fp_baseline_only: Number = 0
    fp_candidate_only: Number = 0
    tn_both: Number = 0

    @property
    def baseline(self) -> ClassCounts:
        """The baseline's counts, without a cost."""
        tp = self.both_correct + self.negative_flips
        fp = self.fp_both + self.fp_baseline_only
        fn = self.positive_flips + self.both_wrong
        tn = self.fp_candidate_only + self.tn_both
        return ClassCounts(tp, fp, fn, tn)

    @property
    def candidate(self) -> ClassCounts:
        """The candidate's counts, without a cost or `changed_predictions`."""
        tp = self.both_correct + self.positive_flips
        fp = self.fp_both + self.fp_candidate_only
        fn = self.negative_flips + self.both_wrong
        tn = self.fp_baseline_only + self.tn_both
        return ClassCounts(tp, fp, fn, tn, negative_flips=self.negative_flips)


def get_paired_count_index(in_truth: bool, in_baseline: bool, in_candidate: bool) -> int:
    """Return the index of the `PairedClassCounts` field that counts an example.

    `in_truth`, `in_baseline` and `in_candidate` say whether the class is the example's true label,
    the baseline's prediction and the candidate's prediction.
    """
    return (0 if in_truth else 4) + (0 if in_baseline else 2) + (0 if in_candidate else 1)


def matches_label(prediction: str, label: str, truth: str) -> bool:
    """Return whether `prediction` counts as `label` in a metric of that label alone.

    `REMOVED_ROW` counts as any label except the row's `truth`, which is the worst case.
    """
    return prediction == label or (prediction == REMOVED_ROW and label != truth)


class ModelCounts(NamedTuple):
    """The counts of one model on one set of examples.

    Attributes:
        example_count: The number of examples.
        classes: The counts of each label or abstention that occurs, without costs.
        matrix: The confusion matrix.
        scores: The source of the metrics of scores. None if the model has no scores.
        weighted: The same counts as sums of row weights, from which rates are computed. None if
            the rows have no weights.
        sampling_units: The units that were sampled independently.
    """

    example_count: Number
    classes: Mapping[str, ClassCounts]
    matrix: ConfusionMatrix = frozendict()
    scores: ScoreSource | None = None
    weighted: ModelCounts | None = None
    sampling_units: SamplingUnits = INDEPENDENT_ROWS

    @classmethod
    def from_matrix(cls, matrix: ConfusionMatrix) -> Self:
        """Return the counts of the model whose confusion matrix is `matrix`."""
        supports = compute_marginal_counts(matrix)
        predicted_counts = compute_marginal_counts(matrix, axis=1)
        labels, example_count, trial_count = _get_labels_and_totals(
            supports, [*supports, *predicted_counts]
        )
        classes = {}
        for label in labels:
            tp = matrix.get((label, label), 0)
            fp = predicted_counts[label] - tp
            fn = supports[label] - tp
            classes[label] = ClassCounts(tp, fp, fn, trial_count - tp - fp - fn)
        return cls(example_count, classes, matrix)

    @property
    def present_labels(self) -> set[str]:
        """The labels that have at least one example, except the exact-match label."""
        labels = {label for label, counts in self.classes.items() if counts.support}
        return labels - {self.exact_match_label}

    @property
    def exact_match_label(self) -> str | None:
        """The class of the example-level entries. None if each example has a single label."""
        return _find_exact_match_label(self.classes)

    def exclude_classes(self, labels: frozenset[str]) -> ModelCounts:
        """Return the counts without the examples whose true label is in `labels`.

        The `scores` and `sampling_units` of the result still cover all examples.
        """
        matrix = {cell: count for cell, count in self.matrix.items() if cell[0] not in labels}
        weighted = None if self.weighted is None else self.weighted.exclude_classes(labels)
        return ModelCounts.from_matrix(matrix)._replace(
            scores=self.scores, weighted=weighted, sampling_units=self.sampling_units
        )


class ComparisonCounts(NamedTuple):
    """The counts of both models on the whole test set or on one slice.

    Rows are *paired* if both models' predictions are known for each example.

    Attributes:
        candidate: The candidate's counts.
        baseline: The baseline's counts. None if there is no baseline.
        shared_candidate: The candidate's counts on the baseline's examples only. None unless the
            candidate's test set has additional examples.
        paired_counts: The paired counts of each class. None if the rows are not paired.
        joint_counts: The joint confusion counts. Empty if the rows are not paired.
        weighted: The same counts as sums of row weights. None unless the rows are paired and have
            weights.
        run_set: All runs, if either model has more than one. The other fields then describe only
            the first pair of runs.
        accuracy_bounds: None unless the test set is unlabelled. The other fields then use the
            baseline's predictions as the truth.
    """

    candidate: ModelCounts
    baseline: ModelCounts | None = None
    shared_candidate: ModelCounts | None = None
    paired_counts: Mapping[str, PairedClassCounts] | None = None
    joint_counts: JointConfusionCounts = frozendict()
    weighted: ComparisonCounts | None = None
    run_set: RunSet | None = None
    accuracy_bounds: AccuracyBounds | None = None

    @classmethod
    def from_joint_counts(cls, joint_counts: JointConfusionCounts) -> Self:
        """Return the counts of two models on paired rows, given their `joint_counts`."""
        # Each list has the fields of PairedClassCounts except `tn_both`, which is the remainder.
        fields: defaultdict[str, list[Number]] = defaultdict(lambda: [0] * 7)
        baseline_matrix: Counter[tuple[str, str]] = Counter()
        candidate_matrix: Counter[tuple[str, str]] = Counter()
        changed_counts: Counter[str] = Counter()
        for (truth, baseline, candidate), count in joint_counts.items():
            if baseline != candidate:
                changed_counts[truth] += count
            baseline_matrix[truth, baseline] += count
            candidate_matrix[truth, candidate] += count
            for label in {truth, baseline, candidate}:
                index = get_paired_count_index(
                    label == truth, label == baseline, label == candidate
                )
                fields[label][index] += count

        labels, example_count, trial_count = _get_labels_and_totals(
            compute_marginal_counts(candidate_matrix), sorted(fields)
        )
        paired_counts = {
            label: PairedClassCounts._make([*fields[label], trial_count - sum(fields[label])])
            for label in labels
        }
        if _find_exact_match_label(paired_counts):
            # A false positive of one model is not an entry of the other model.
            del baseline_matrix[NO_LABEL, NO_LABEL]
            del candidate_matrix[NO_LABEL, NO_LABEL]

        baseline_classes = {label: counts.baseline for label, counts in paired_counts.items()}
        candidate_classes = {
            label: counts.candidate._replace(changed_predictions=changed_counts[label])
            for label, counts in paired_counts.items()
        }
        return cls(
            candidate=ModelCounts(example_count, candidate_classes, candidate_matrix),
            baseline=ModelCounts(example_count, baseline_classes, baseline_matrix),
            paired_counts=paired_counts,
            joint_counts=joint_counts,
        )

    @property
    def run_pairs(self) -> Sequence[ComparisonCounts]:
        """The counts of each pair of runs. With one run for each model, this is `[self]`."""
        return self.run_set.pairs if self.run_set else [self]

    @property
    def is_identical(self) -> bool:
        """Whether the models have equal predictions or, if rows are not paired, equal counts."""
        if self.run_set:
            return all(pair.is_identical for pair in self.run_pairs)
        if self.paired_counts is not None:
            return not any(
                counts.negative_flips
                or counts.positive_flips
                or counts.fp_baseline_only
                or counts.fp_candidate_only
                for counts in self.paired_counts.values()
            )
        if self.baseline is None:
            return False
        candidate = self.shared_candidate or self.candidate
        return (
            self.baseline.example_count == candidate.example_count
            and self.baseline.classes == candidate.classes
            and self.baseline.matrix == candidate.matrix
        )

    def map_run_pairs(
        self, transform: Callable[[ComparisonCounts], ComparisonCounts]
    ) -> ComparisonCounts:
        """Return the counts with `transform` applied to each pair of runs."""
        pairs = [transform(pair) for pair in self.run_pairs]
        run_set = None if self.run_set is None else self.run_set._replace(pairs=pairs)
        return pairs[0]._replace(run_set=run_set)

    def attach_weighted_counts(self, weighted: ComparisonCounts) -> ComparisonCounts:
        """Return a copy in which `weighted` holds the weighted counts, also for each model."""
        candidate = self.candidate._replace(weighted=weighted.candidate)
        baseline = self.baseline
        if baseline is not None:
            baseline = baseline._replace(weighted=weighted.baseline)
        return self._replace(candidate=candidate, baseline=baseline, weighted=weighted)

    def replace_model_fields(self, **fields: Any) -> ComparisonCounts:
        """Return a copy with `fields` replaced in both `candidate` and `baseline`."""
        baseline = None if self.baseline is None else self.baseline._replace(**fields)
        return self._replace(candidate=self.candidate._replace(**fields), baseline=baseline)


class AccuracyBounds(NamedTuple):
    """The correctness of both models under worst-case and best-case imputation of missing labels.

    Both cases have the single class `CORRECT`. A row on which the models agree counts as correct
    for both, because its label cannot affect the difference between their accuracies.

    Attributes:
        worst_case: The counts if each missing label equals the baseline's prediction.
        best_case: The counts if each missing label equals the candidate's prediction.
        missing_label_count: The number of changed predictions that have no label.
        labels_copy_candidate: Whether most rows have a label, and every label equals the
            candidate's prediction.
        labels_are_misaligned: Whether the labels of the changed rows match one of the two
            predictions only about as often as labels from unrelated rows would.
    """

    worst_case: ComparisonCounts
    best_case: ComparisonCounts
    missing_label_count: int
    labels_copy_candidate: bool = False
    labels_are_misaligned: bool = False


class UnitDifferences(NamedTuple):
    """How the sampling units' contributions to a metric differ between runs.

    Let g(u, r) be the first-order contribution of unit u in run r, where greater is better.

    Attributes:
        mean_differences: The nonzero values of (the mean of g over the candidate's runs) - (its
            mean over the baseline's runs), each with the number of units that have it.
        sums_of_squares: For the baseline and for the candidate, the sum over units and runs of
            the squared deviation of g(u, r) from the mean of unit u.
    """

    mean_differences: GainCounts
    sums_of_squares: tuple[float, float]


class RunErrorTable(Protocol):
    """Every incorrect prediction of every run, with the sampling unit that it belongs to."""

    def get_error_cells(self, label: str | None) -> Iterable[tuple[str, str]]:
        """Return the (truth, prediction) error cells that contain `label`, or all for None."""

    def compute_unit_differences(self, gains: Mapping[tuple[str, str], float]) -> UnitDifferences:
        """Return the differences between runs in the sum of `gains` over each unit's errors.

        `gains` maps an error cell to the improvement in a metric, usually negative, if one correct
        prediction is replaced by that error.
        """


class RunSet(NamedTuple):
    """The runs of the baseline and the candidate, if either has more than one.

    Attributes:
        pairs: Pair k compares run k of each model. The model with fewer runs repeats them
            cyclically.
        baseline_names: The name of each baseline run.
        candidate_names: The name of each candidate run.
        get_error_table: Returns the errors of all runs. None unless each row is one example and
            the rows of all runs are paired.
    """

    pairs: Sequence[ComparisonCounts]
    baseline_names: Sequence[str]
    candidate_names: Sequence[str]
    get_error_table: Callable[[], RunErrorTable] | None = None


def compute_marginal_counts(matrix: ConfusionMatrix, axis: int = 0) -> Counter[str]:
    """Return the totals of `matrix` by true label if `axis` is 0, or by prediction if it is 1."""
    totals: defaultdict[str, Number] = defaultdict(int)  # twice as fast to fill as a Counter
    for cell, count in matrix.items():
        totals[cell[axis]] += count
    return Counter(totals)


def _find_exact_match_label(labels: Container[str]) -> str | None:
    """Return the exact-match label in `labels`, or None if they come from a single-label task."""
    return next((label for label in TRIALS_PER_EXAMPLE if label in labels), None)


def _get_labels_and_totals(
    supports: Mapping[str, Number], labels: Iterable[str]
) -> tuple[list[str], Number, Number]:
    """Return the `labels` that have class counts, the example count and the trial count.

    `supports` has the total of each true label. The trial count is TP + FP + FN + TN, which is the
    same for all classes.
    """
    distinct_labels = list(dict.fromkeys(labels))
    exact_match_label = _find_exact_match_label(supports)
    if exact_match_label is None:
        example_count = sum(supports.values())
        return distinct_labels, example_count, example_count
    class_labels = [
        label for label in distinct_labels if label == exact_match_label or not is_set_marker(label)
    ]
    example_count = supports[exact_match_label]
    return class_labels, example_count, example_count * TRIALS_PER_EXAMPLE[exact_match_label]
