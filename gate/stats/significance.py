"""One-sided significance tests for a degradation in a metric, and multiple-testing corrections.

The null hypothesis is that the baseline and the candidate perform equally, and the alternative is
that the candidate is worse. The tests allow for sampling error only; `seed_variance` adds the
variance between training runs. No p-value here is adjusted for multiple testing.

- Paired rows have a sign-flip test (`sign_test`) on the gains of the sampling units. A *gain* is
  the first-order improvement in the metric from the baseline's predictions to the candidate's. For
  recall and accuracy on independent rows, this is McNemar's exact test.
- Unpaired counts have a two-sample z-test with a pooled, delta-method variance.

A *discordant pair* is a row for which the two models' predictions have a nonzero gain.
docs/reference/evidence.md gives the simulated type I error rates of the tests.
"""

from collections import Counter, defaultdict
from functools import lru_cache
from operator import add

from gate.metrics.comparison import MetricComparison
from gate.metrics.counts import ModelCounts, PairedClassCounts
from gate.metrics.definitions import RECALL, ClassCounts, Metric, Target
from gate.metrics.gradients import build_metric_gradient, compute_class_gradient
from gate.metrics.markers import NO_LABEL
from gate.metrics.model_metrics import build_model_metrics
from gate.metrics.sampling_units import INDEPENDENT_ROWS
from gate.stats.distributions import compute_normal_cdf
from gate.stats.sign_test import compute_sign_test_p_value

# With many small classes, the same gains and counts occur repeatedly.
_compute_cached_sign_test_p_value = lru_cache(maxsize=1 << 14)(compute_sign_test_p_value)


def compute_p_value(metric: Metric, target: Target, comparison: MetricComparison) -> float:
    """Return the one-sided p-value for a degradation of `metric` on `target` in `comparison`.

    `metric` must be a metric of counts. For paired rows, the null hypothesis is that the two
    models' predictions are exchangeable within each sampling unit. For unpaired counts, it is that
    the models have the same distribution of predictions for each true label.
    """
    units = comparison.candidate.counts.sampling_units.select_for_target(target)
    weighted = comparison.weighted
    if not comparison.is_paired:
        design_effect, _ = units.compute_design_effect(metric, target, comparison.candidate)
        if target.label is None:
            return _compute_unpaired_overall_p_value(metric, weighted, design_effect)
        return compute_unpaired_class_p_value(
            metric,
            weighted.baseline.get_class_counts(target.label, target.prediction),
            weighted.candidate.get_class_counts(target.label, target.prediction),
            design_effect=design_effect,
        )
    if target.label is None:
        cell_gains = _compute_cell_gains(metric, weighted)
        return compute_sign_test_p_value(
            units.count_overall_gains(cell_gains, weighted.joint_counts)
        )
    counts = weighted.get_paired_counts(target)
    gain_counts = units.count_class_gains(target, _compute_paired_gains(metric, counts), counts)
    return _compute_cached_sign_test_p_value(tuple(gain_counts))


def compute_row_level_p_value(metric: Metric, comparison: MetricComparison) -> float:
    """Return the sign-flip p-value for the overall `metric` in the paired `comparison`.

    Unlike `compute_p_value`, it ignores groups and treats all rows as independent.
    """
    cell_gains = _compute_cell_gains(metric, comparison.weighted)
    return compute_sign_test_p_value(
        INDEPENDENT_ROWS.count_overall_gains(cell_gains, comparison.joint_counts)
    )


def compute_paired_class_p_value(metric: Metric, counts: PairedClassCounts) -> float:
    """Return the sign-flip p-value for the class `metric`, given `counts` of independent rows."""
    return compute_sign_test_p_value(
        zip(_compute_paired_gains(metric, counts), counts, strict=True)
    )


def compute_unpaired_class_p_value(
    metric: Metric, baseline: ClassCounts, candidate: ClassCounts, *, design_effect: float = 1
) -> float:
    """Return the one-sided p-value of a pooled two-sample z-test on the class `metric`.

    The null hypothesis is that the `baseline` and `candidate` counts have the same true positive
    rate r and false positive rate f. With the pooled estimates of r and f, a model with P positives
    and N negatives contributes the delta-method variance

        a^2 P r (1 - r) + b^2 N f (1 - f),

    where a and b are the gains from `compute_class_gains`. The sum of the two variances is
    multiplied by `design_effect`.

    The p-value is at least 2^(-d / design_effect), where d = |change in TP| + |change in FP|. That
    is the smallest p-value of a sign test on the fewest discordant pairs that the counts imply.
    """
    pooled = ClassCounts(*map(add, baseline, candidate, strict=True))
    true_positive_rate = pooled.tp / (pooled.support or 1)
    false_positive_rate = pooled.fp / ((pooled.fp + pooled.tn) or 1)
    variance = 0.0
    for counts in (baseline, candidate):
        negative_count = counts.fp + counts.tn
        expected = ClassCounts(
            tp=counts.support * true_positive_rate,
            fp=negative_count * false_positive_rate,
            fn=counts.support * (1 - true_positive_rate),
            tn=negative_count * (1 - false_positive_rate),
        )
        tp_gain, fp_gain = compute_class_gains(metric, expected)
        tp_variance = tp_gain**2 * expected.tp * (1 - true_positive_rate)
        fp_variance = fp_gain**2 * expected.fp * (1 - false_positive_rate)
        variance += tp_variance + fp_variance

    change = (metric.compute_value(candidate) or 0) - (metric.compute_value(baseline) or 0)
    p_value = compute_normal_cdf(float(metric.direction * change), variance * design_effect)
    discordant_count = abs(candidate.tp - baseline.tp) + abs(candidate.fp - baseline.fp)
    return max(p_value, compute_min_attainable_p_value(discordant_count / design_effect))


def _compute_unpaired_overall_p_value(
    metric: Metric, comparison: MetricComparison, design_effect: float
) -> float:
    """Return the one-sided p-value of a pooled two-sample z-test on the overall `metric`.

    The null hypothesis is that, for each true label, both models' predictions have the same
    multinomial distribution. With the pooled estimate of that distribution, let n be a model's
    expected cell counts and g their influences. A true label with N trials contributes the
    delta-method variance sum(n g^2) - sum(n g)^2 / N. The number of false positives of a label set
    is not fixed, so the truth `NO_LABEL` contributes the Poisson variance sum(n g^2).

    The total variance is multiplied by `design_effect`. The p-value is at least 2^-d, where d is
    the total by which cells of the candidate's confusion matrix exceed the baseline's.
    """
    baseline = comparison.baseline
    candidate = comparison.candidate
    pooled_matrix = Counter(baseline.matrix) + Counter(candidate.matrix)
    baseline_trials = baseline.count_trials_by_truth()
    candidate_trials = candidate.count_trials_by_truth()
    pooled_trials = baseline_trials + candidate_trials

    variance = 0.0
    for model, trials in ((baseline, baseline_trials), (candidate, candidate_trials)):
        expected_matrix = {
            (truth, prediction): count * trials[truth] / pooled_trials[truth]
            for (truth, prediction), count in pooled_matrix.items()
        }
        null_model = build_model_metrics(ModelCounts.from_matrix(expected_matrix), model.config)
        gradient = build_metric_gradient(metric, null_model)
        influence_sums: defaultdict[str, float] = defaultdict(float)
        for (truth, prediction), count in expected_matrix.items():
            influence = gradient.compute_cell_influence(truth, prediction)
            variance += count * influence**2
            if truth != NO_LABEL:
                influence_sums[truth] += count * influence
        variance -= sum(
            total**2 / trials[truth] for truth, total in influence_sums.items() if total
        )

    change = (candidate.compute_value(metric) or 0) - (baseline.compute_value(metric) or 0)
    p_value = compute_normal_cdf(float(metric.direction * change), variance * design_effect)
    discordant_count = (Counter(candidate.matrix) - Counter(baseline.matrix)).total()
    return max(p_value, compute_min_attainable_p_value(discordant_count))


def compute_class_gains(metric: Metric, counts: ClassCounts) -> tuple[float, float]:
    """Return the gains in the class `metric` from one more true positive and false positive.

    These are first-order improvements at `counts`: the first if a false negative becomes a true
    positive, and the second if a true negative becomes a false positive.
    """
    gradient = compute_class_gradient(metric, counts)
    tp_gain = metric.direction * (gradient.tp - gradient.fn)
    fp_gain = metric.direction * (gradient.fp - gradient.tn)
    return tp_gain, fp_gain


def _compute_paired_gains(metric: Metric, counts: PairedClassCounts) -> PairedClassCounts:
    """Return the gain of one row in each field of `counts`, at the mean of both models' counts."""
    totals = map(add, counts.baseline, counts.candidate, strict=True)
    mean_counts = ClassCounts(*(total / 2 for total in totals))
    tp_gain, fp_gain = compute_class_gains(metric, mean_counts)
    return PairedClassCounts(
        negative_flips=-tp_gain,
        positive_flips=tp_gain,
        fp_baseline_only=-fp_gain,
        fp_candidate_only=fp_gain,
    )


def _compute_cell_gains(
    metric: Metric, comparison: MetricComparison
) -> dict[tuple[str, str, str], float]:
    """Return the gain in the overall `metric` of one row in each cell where the models differ.

    The gradient is evaluated at the sum of both confusion matrices. Swapping the models'
    predictions for a row does not change that sum, so it changes only the sign of the row's gain,
    as the sign-flip test requires.
    """
    pooled_matrix = Counter(comparison.baseline.matrix) + Counter(comparison.candidate.matrix)
    pooled_model = build_model_metrics(
        ModelCounts.from_matrix(pooled_matrix), comparison.baseline.config
    )
    gradient = build_metric_gradient(metric, pooled_model, metric.direction)
    return {
        (truth, baseline, candidate): (
            gradient.compute_cell_influence(truth, candidate)
            - gradient.compute_cell_influence(truth, baseline)
        )
        for truth, baseline, candidate in comparison.joint_counts
        if baseline != candidate
    }


def count_groups_if_all_worse(metric: Metric, comparison: MetricComparison) -> int:
    """Return the number of groups with a negative gain in the overall `metric`.

    The result is 0 if any group has a positive gain. It is also 0 unless `comparison` has paired
    rows in groups and `metric` is a metric of counts.
    """
    units = comparison.candidate.counts.sampling_units
    if not units.group_count or not comparison.is_paired or metric.score_metric_name:
        return 0
    cell_gains = _compute_cell_gains(metric, comparison.weighted)
    gain_counts = units.count_overall_gains(cell_gains, comparison.joint_counts)
    nonzero_gain_counts = [(gain, count) for gain, count in gain_counts if gain]
    if all(gain < 0 for gain, _ in nonzero_gain_counts):
        return sum(count for _, count in nonzero_gain_counts)
    return 0


def count_min_discordant_pairs(
    metric: Metric, target: Target, comparison: MetricComparison
) -> float:
    """Return the number of discordant pairs that the class counts in `comparison` alone imply.

    If `metric` is a recall of `target`, or single-label accuracy, this is |change in total TP|.
    For other metrics of counts, it is the sum of |change in TP| + |change in FP| over the target's
    classes, so a row that changes the counts of two classes is counted twice. For a metric of
    scores it is the number of examples, because the score of every row may have changed.
    """
    baseline = comparison.baseline
    candidate = comparison.candidate
    if metric.score_metric_name:
        return float(candidate.example_count)
    labels = baseline.config.labels if target.label is None else [target.label]
    tp_changes = []
    fp_changes = []
    for label in labels:
        baseline_counts = baseline.get_class_counts(label, target.prediction)
        candidate_counts = candidate.get_class_counts(label, target.prediction)
        tp_changes.append(candidate_counts.tp - baseline_counts.tp)
        fp_changes.append(candidate_counts.fp - baseline_counts.fp)
    is_class_recall = target.label is not None and metric.compute_terms == RECALL.compute_terms
    if is_class_recall or candidate.is_pooled_recall(metric):
        return float(abs(sum(tp_changes)))
    return float(sum(map(abs, tp_changes + fp_changes)))


def compute_min_attainable_p_value(discordant_count: float) -> float:
    """Return 2^-`discordant_count`, the sign-test p-value if all discordant pairs are negative."""
    return float(0.5**discordant_count)
