"""The values that every report format derives from an evaluation.

Throughout, a `data_slice` of None means the whole test set, and a `label` of None means the
overall metric. A negative flip is an example that only the baseline predicts correctly, and a
positive flip is one that only the candidate predicts correctly.

A *check* is the result of one rule for one class and slice. A *finding* groups the checks of one
class or slice that did not pass. A class is *lost* if it violates the capability rule, which
`gate.rules.capability` defines. The policy can *exempt* a class from that rule permanently, whereas
a waiver accepts a violation until a date.
"""

from collections import Counter
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from gate.metrics.comparison import MetricComparison
from gate.metrics.counts import Slice
from gate.metrics.definitions import AGREEMENT, METRICS, OVERALL, OVERALL_METRICS, Target
from gate.metrics.markers import NO_PREDICTION
from gate.metrics.model_metrics import ModelMetrics
from gate.report.diagnostics.causes import Cause, find_cause
from gate.report.diagnostics.error_breakdown import ErrorBreakdown
from gate.report.diagnostics.model import ErrorExample, ReportDiagnostics
from gate.report.finding import STATUSES, Finding, build_findings, sort_by_severity
from gate.report.metric_delta import MetricDelta, compute_metric_delta
from gate.report.statuses import TableStatuses
from gate.rules.detectable_effect import MinimumDetectableEffect, estimate_minimum_detectable_effect
from gate.rules.evaluator import Evaluation
from gate.rules.evidence import find_largest_borderline_drop
from gate.rules.results import (
    CapabilityResult,
    CheckResult,
    LimitResult,
    MetricValue,
    Notice,
    Status,
    get_limit,
    select_capability_results,
    select_limit_results,
)
from gate.rules.unlabelled import compute_accuracy_delta_bounds
from gate.tasks.registry import get_task
lazy from gate.stats.significance import compute_p_value

# A passing report mentions a drop in a class's recall only if it reaches both of these minimums.
_MIN_NOTABLE_RECALL_DROP = 0.02
_MIN_NOTABLE_TRUE_POSITIVE_DROP = 10

# A candidate is "clearly better" if an overall metric gains at least `_MIN_CLEAR_GAIN`, with a
# p-value below `_CLEAR_GAIN_ALPHA`.
_MIN_CLEAR_GAIN = 0.01
_CLEAR_GAIN_ALPHA = 0.01


class ClassFlips(NamedTuple):
    """The examples of one class that exactly one of the two models predicts correctly."""

    negative_flips: int
    positive_flips: int
    negative_flips_by_prediction: dict[str, int]
    """The negative flips by the candidate's prediction, the most frequent first."""
    negative_flip_ids: list[str]
    """The ids of the first few negative flips."""


class ReportData:
    """An `evaluation` with its `diagnostics`, and the values derived from them on demand.

    Attributes:
        contexts: The metrics of each slice, with those of the whole test set under None.
        overall_context: The metrics of the whole test set.
        is_paired: Whether the rows of the two models are matched one by one.
        has_confusion_matrix: Whether each example has a single label.
        class_metric: The per-class metric that reports lead with, such as "recall".
        main_metric: The overall metric that reports lead with, such as "accuracy".
        run_names: The run names of "baseline" and "candidate". Empty with one run of each.
        statuses: The status of each class, metric and slice, for tables.
        errors: The errors that the candidate makes in addition to the baseline's, by class.
    """

    def __init__(self, evaluation: Evaluation, diagnostics: ReportDiagnostics) -> None:
        """Store `evaluation` and `diagnostics`, without computing any metric."""
        self.evaluation = evaluation
        self.diagnostics = diagnostics
        self.verdict = evaluation.verdict
        self.checks = evaluation.checks
        self.contexts = evaluation.contexts
        self.overall_context = self.contexts[None]
        self.slices = [data_slice for data_slice in self.contexts if data_slice is not None]
        self.policy = self.overall_context.policy
        self.is_paired = self.overall_context.counts.paired_counts is not None
        self.has_confusion_matrix = self.policy.task.has_confusion_matrix
        self.class_metric = self.policy.task.class_metrics[0]
        self.main_metric = self.policy.task.main_metric
        run_set = self.overall_context.counts.run_set
        self.run_names = {
            "baseline": run_set.baseline_names if run_set else (),
            "candidate": run_set.candidate_names if run_set else (),
        }
        self.statuses = TableStatuses(self)
        self.errors = ErrorBreakdown(self.contexts, has_confusion_matrix=self.has_confusion_matrix)

    # Checks and findings

    @cached_property
    def status_counts(self) -> dict[Status, int]:
        """The number of checks with each status, the most severe status first."""
        counts = Counter(check.status for check in self.checks)
        return {status: counts[status] for status in STATUSES}

    @cached_property
    def findings(self) -> list[Finding]:
        """Every finding, the most important first."""
        return build_findings(self.evaluation, self.cause)

    @property
    def major_findings(self) -> list[Finding]:
        """The findings that fail, are inconclusive or are waived."""
        return [finding for finding in self.findings if finding.status != "warn"]

    @property
    def warning_checks(self) -> list[CheckResult]:
        """The checks of the findings that only warn."""
        findings = (finding for finding in self.findings if finding.status == "warn")
        return [check for finding in findings for check in finding.checks]

    @property
    def checks_by_severity(self) -> list[CheckResult]:
        """Every check, the most severe status first."""
        return sort_by_severity(self.checks)

    @cached_property
    def notices(self) -> list[Notice]:
        """The checks of the inputs and the policy."""
        return [check for check in self.checks if isinstance(check, Notice)]

    @cached_property
    def lost_class_checks(self) -> list[CapabilityResult]:
        """The checks of the classes that are lost in the whole test set, even if exempt."""
        return [
            check
            for check in select_capability_results(self.checks)
            if check.capability_failure in ("missed", "excess_false_positives") and not check.slice
        ]

    @property
    def lost_labels(self) -> list[str]:
        """The classes that are lost in the whole test set and have no exemption."""
        return [check.target.label or "" for check in self.lost_class_checks if check.is_violated]

    @cached_property
    def not_significant_checks(self) -> list[LimitResult]:
        """The violations that are not statistically significant, the smallest p-value first."""
        checks = (check for check in select_limit_results(self.checks) if check.is_not_significant)
        return sorted(checks, key=lambda check: check.p_value or 0)

    # The interpretation of the verdict

    @cached_property
    def cause(self) -> Cause | None:
        """The likeliest cause of a failed or waived check, or None if there is no clear one."""
        return find_cause(self.evaluation, self.diagnostics.discovered_slices)

    @cached_property
    def borderline_drop(self) -> LimitResult | None:
        """The nearly significant drop that the headline of a pass must mention, if any."""
        if self.verdict != "pass" or not self.not_significant_checks:
            return None
        return find_largest_borderline_drop(self.checks, self.policy.confidence)

    @cached_property
    def largest_drop_label(self) -> str | None:
        """The class with the largest notable drop in recall, if the report names no other drop.

        It is None unless the verdict is a pass without any violation, waived or not significant.
        """
        comparison = self.overall_context.comparison
        if self.verdict != "pass" or comparison is None:
            return None
        if self.not_significant_checks or self.major_findings:
            return None
        notable_drops = {}
        for label in self.overall_context.labels:
            drop = -(self.compute_delta("recall", None, label).change or 0)
            if drop < _MIN_NOTABLE_RECALL_DROP:
                continue
            true_positive_drop = drop * comparison.candidate.get_support(Target(label))
            if true_positive_drop >= _MIN_NOTABLE_TRUE_POSITIVE_DROP:
                notable_drops[label] = drop
        return max(notable_drops, key=notable_drops.__getitem__, default=None)

    @cached_property
    def minimum_detectable_effect(self) -> MinimumDetectableEffect | None:
        """The largest drop that a pass could have missed, or None if that does not apply."""
        if self.verdict != "pass" or self.is_self_comparison:
            return None
        return estimate_minimum_detectable_effect(self.overall_context, self.checks)

    @cached_property
    def is_clearly_better(self) -> bool:
        """Whether the verdict is a pass with a significant gain in the main metric or macro F1."""
        comparison = self.overall_context.comparison
        if self.verdict != "pass" or self.policy.is_unlabelled:
            return False
        if comparison is None or not comparison.supports_intervals:
            return False
        return any(
            (self.overall_deltas[name].change or 0) >= _MIN_CLEAR_GAIN
            and self._compute_gain_p_value(name, comparison) < _CLEAR_GAIN_ALPHA
            for name in self.overall_deltas.keys() & {self.main_metric, "macro_f1"}
        )

    def _compute_gain_p_value(self, metric_name: str, comparison: MetricComparison) -> float:
        """Return the one-sided p-value for a gain in the overall metric `metric_name`."""
        # The tests look for a degradation, and a gain is a degradation of the reversed metric.
        metric = OVERALL_METRICS[metric_name]
        reversed_metric = metric._replace(direction=-metric.direction)
        if self.overall_context.seed_variance is None:
            return compute_p_value(reversed_metric, OVERALL, comparison)
        estimate = self.overall_context.build_estimate(reversed_metric, OVERALL, comparison)
        return max(estimate.sampling_p_value, estimate.seed_p_value)

    def count_missing_labels(self, data_slice: Slice | None) -> int:
        """Return the number of changed predictions in `data_slice` that have no label."""
        accuracy_bounds = self.contexts[data_slice].counts.accuracy_bounds
        return accuracy_bounds.missing_label_count if accuracy_bounds else 0

    def count_rows_to_label(self) -> int:
        """Return the number of changed rows without a label, if the verdict depends on them.

        It does if the verdict is inconclusive and an inconclusive check of accuracy covers any such
        row. The count is of the whole test set. Otherwise, return 0.
        """
        if self.verdict != "inconclusive":
            return 0
        undecided_slices = {
            check.slice
            for check in select_limit_results(self.checks)
            if check.status == "inconclusive" and check.delta_bounds
        }
        if any(map(self.count_missing_labels, undecided_slices)):
            return self.count_missing_labels(None)
        return 0

    @property
    def may_be_seed_variance(self) -> bool:
        """Whether a single run fails only on drops, which the training seed might explain."""
        failed_limits = [get_limit(check) for check in self.checks if check.status == "fail"]
        fails_only_on_drops = bool(failed_limits) and all(
            limit and limit.is_delta and limit.name != "min_gain" for limit in failed_limits
        )
        # Swapped labels or a defect in one slice would not come from the seed.
        has_other_cause = self.cause is not None and self.cause.kind in ("swap", "slice")
        return (
            fails_only_on_drops
            and not has_other_cause
            and len(self.overall_context.candidate.runs) == 1
            and not self.policy.is_unlabelled
        )

    @property
    def has_identical_predictions(self) -> bool:
        """Whether both models have the same rows, and every run pair agrees on each of them.

        This is stricter than `counts.is_identical`, which also holds for unpaired inputs with equal
        counts, and when the candidate's test set has additional rows (`shared_candidate` is set).
        """
        counts = self.overall_context.counts
        if not self.is_paired or counts.shared_candidate is not None:
            return False
        return all(
            baseline_prediction == candidate_prediction
            for pair in counts.run_pairs
            for _, baseline_prediction, candidate_prediction in pair.joint_counts
        )

    @property
    def is_self_comparison(self) -> bool:
        """Whether `--new-baseline` was given, and that baseline is identical to the candidate."""
        return self.diagnostics.is_new_baseline and self.overall_context.counts.is_identical

    # Metric values

    def compute_delta(
        self, metric_name: str, data_slice: Slice | None = None, label: str | None = None
    ) -> MetricDelta:
        """Return both models' values of `metric_name` for `label` in `data_slice`."""
        return compute_metric_delta(self.contexts[data_slice], metric_name, label)

    def compute_run_values(
        self, metric_name: str, data_slice: Slice | None = None, target: Target = OVERALL
    ) -> tuple[list[MetricValue], list[MetricValue]]:
        """Return the value of `metric_name` on `target` in `data_slice` for each run.

        The first list is the baseline's, which is empty if it has no value to compare with. The
        second is the candidate's.
        """

        def compute_values(model: ModelMetrics) -> list[MetricValue]:
            return [run.compute_value(METRICS[metric_name], target) for run in model.runs]

        context = self.contexts[data_slice]
        comparison = context.comparison
        if (
            comparison is None
            or self.compute_delta(metric_name, data_slice, target.label).baseline is None
        ):
            return [], compute_values(context.candidate)
        return compute_values(comparison.baseline), compute_values(comparison.candidate)

    def compute_full_test_set_value(
        self, metric_name: str, label: str | None = None
    ) -> MetricValue:
        """Return the candidate's `metric_name` for `label`, including the added examples.

        Return None if `compute_delta` already covers them: the test set has not grown, or the
        class is new.
        """
        context = self.overall_context
        if context.counts.shared_candidate is None or label in context.new_labels:
            return None
        value: MetricValue = context.candidate.compute_value(METRICS[metric_name], Target(label))
        return value

    @cached_property
    def overall_deltas(self) -> dict[str, MetricDelta]:
        """The overall metrics to display, by name: the default ones and those with a limit.

        A metric that compares paired rows, such as `agreement`, has no value for each model. It is
        displayed only if it is the main metric.
        """
        names = [self.main_metric, "macro_f1", *(name for name, _ in self.policy.rules.overall)]
        if self.policy.costs:
            names.append("mean_cost")
        if self.abstention_labels and self.has_confusion_matrix:
            names.append("coverage")
        return {
            name: self.compute_delta(name)
            for name in names
            if self.policy.task.supports_metric(METRICS[name])
            and (name == self.main_metric or "pairs" not in METRICS[name].required_inputs)
        }

    @cached_property
    def abstention_labels(self) -> list[str]:
        """The policy's abstention labels, and `NO_PREDICTION` if either model predicts it."""
        counts = self.overall_context.counts
        labels = set(self.policy.vocabulary.abstain)
        for model_counts in (counts.candidate, counts.baseline):
            if model_counts is not None and NO_PREDICTION in model_counts.classes:
                labels.add(NO_PREDICTION)
        return sorted(labels)

    @cached_property
    def changed_prediction_count(self) -> int | None:
        """The number of predictions that differ in the first run pair, or None if unpaired."""
        comparison = self.overall_context.comparison
        if comparison is None or not self.is_paired:
            return None
        unchanged_count, example_count = comparison.run_pairs[0].candidate.compute_terms(AGREEMENT)
        return int(example_count - unchanged_count)

    @cached_property
    def accuracy_delta_bounds(self) -> tuple[Fraction, Fraction] | None:
        """The smallest and largest change in accuracy that any labelling could give.

        None unless the test set is unlabelled and the task has an accuracy.
        """
        accuracy_bounds = self.overall_context.counts.accuracy_bounds
        # `policy.task` is the unlabelled variant here, which never supports accuracy.
        labelled_task = get_task(self.policy.input_config.task)
        if accuracy_bounds is None or not labelled_task.supports_metric(METRICS["accuracy"]):
            return None
        return compute_accuracy_delta_bounds(accuracy_bounds)

    # Errors and examples

    @cached_property
    def class_flips(self) -> dict[str, ClassFlips]:
        """The flips of each class in the first run pair. Empty if the rows are not paired."""
        comparison = self.overall_context.comparison
        if comparison is None or not self.is_paired:
            return {}
        flips = {}
        for label in self.overall_context.labels:
            counts = comparison.get_paired_counts(Target(label))
            # With paired rows, the new false negatives are exactly the negative flips.
            flips[label] = ClassFlips(
                counts.negative_flips,
                counts.positive_flips,
                self.errors.count_false_negatives_by_prediction(None, label),
                self.diagnostics.negative_flip_ids_by_label.get(label, []),
            )
        return flips

    @cached_property
    def grouped_examples(self) -> dict[str, dict[str, list[ErrorExample]]]:
        """The sampled errors by true label and then by predicted label, negative flips first."""
        groups: dict[str, dict[str, list[ErrorExample]]] = {}
        examples = sorted(self.diagnostics.examples, key=lambda error: not error.is_negative_flip)
        for example in examples:
            examples_by_prediction = groups.setdefault(example.true_label, {})
            examples_by_prediction.setdefault(example.predicted_label, []).append(example)
        return groups

    def count_new_errors_by_kind(self, label: str | None = None) -> dict[str, int]:
        """Count the span errors that only the candidate makes, the most frequent kind first.

        Only errors of the class `label` are counted, or all if it is None. The result is empty for
        any task but `spans`, whose kinds of error include a wrong type and a wrong boundary.
        """
        counts: Counter[str] = Counter()
        for (error_label, kind), count in sorted(self.diagnostics.count_new_errors().items()):
            if label is None or label == error_label:
                counts[kind] += count
        return dict(counts.most_common())
