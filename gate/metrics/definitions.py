"""The definition of each metric that a policy can name.

A metric of counts has two steps. `compute_terms` maps one class's `ClassCounts` to a tuple of
additive *terms*, and `combine_terms` maps terms to the value. A class metric combines the terms of
one class, and an overall metric combines their sums over all classes. For example, the terms of
recall are (TP, TP + FN). Their ratio is a class's recall, and the ratio of their sums is accuracy.

Each formula must accept three types of number: integers and fractions give the exact value, floats
give confidence bounds, and complex numbers give the complex-step derivatives in `gradients`.

A metric of scores, such as AUC, is only declared here. `score_metrics` computes it.
"""

import re
from collections.abc import Callable, Collection
from fractions import Fraction
from math import isqrt
from typing import Any, Literal, NamedTuple

type Number = Any
"""An int, Fraction, float or complex. The module docstring gives the use of each."""

type RequiredInput = Literal[
    "costs", "pairs", "matrix", "sets", "negatives", "scores", "ranks", "answers", "grades", "spans"
]
"""What a metric requires besides each class's true positives and false negatives.

costs: A cost for each type of error.
pairs: Both models' predictions for the same rows.
matrix: Exactly one label for each example.
sets: A label set for each example.
negatives: A known number of examples that do not have a given class.
scores: The model's scores.
ranks: Of the scores, only the order in which one class's score ranks the rows.
answers: Predictions that are labels, so that false positives exist.
grades: A pass or fail grade for each example.
spans: Labelled spans for each example.
"""

_MCC_SCALE = 10**40
"""An irrational MCC is computed as a fraction that is accurate to 1 / _MCC_SCALE."""


class ClassCounts(NamedTuple):
    """The one-vs-rest counts of one class for one model.

    Attributes:
        tp: True positives.
        fp: False positives.
        fn: False negatives.
        tn: True negatives.
        cost: The total cost of the errors that are attributed to the class.
        negative_flips: The class's examples that the baseline predicts correctly and this model
            does not.
        changed_predictions: The class's examples for which this model's prediction differs from
            the baseline's.
    """

    tp: Number = 0
    fp: Number = 0
    fn: Number = 0
    tn: Number = 0
    cost: Number = 0
    negative_flips: Number = 0
    changed_predictions: Number = 0

    @property
    def support(self) -> Number:
        """The number of examples whose true label is the class: TP + FN."""
        return self.tp + self.fn

    @property
    def predicted_count(self) -> Number:
        """The number of examples whose prediction is the class: TP + FP."""
        return self.tp + self.fp


class Target(NamedTuple):
    """What a metric is computed for: all classes, one class or one confusion.

    Attributes:
        label: The class, or the true label of the confusion. None means all classes.
        prediction: The predicted label of the confusion. None for any other target.
    """

    label: str | None = None
    prediction: str | None = None


OVERALL = Target()
"""The target of an overall metric."""


def divide_exactly(numerator: Number, denominator: Number) -> Number | None:
    """Return `numerator` / `denominator`, as a Fraction if both are integers.

    The result is None, which means undefined, if the real part of `denominator` is 0.
    """
    if denominator.real == 0:
        return None
    if type(numerator) is int and type(denominator) is int:
        return Fraction(numerator, denominator)
    return numerator / denominator


class Metric(NamedTuple):
    """The formula of a metric, and the properties that determine how it can be used.

    Attributes:
        compute_terms: Returns the additive terms of one class.
        combine_terms: Returns the value for the terms, or None if the value is undefined.
        kind: Selects the confidence interval. A "proportion" is an increasing function of a
            binomial proportion, and has a Clopper-Pearson interval; if it is a metric of counts,
            its terms are (successes, trials). A "ratio" has an approximate interval. A "count"
            and an "observed" metric have no interval. A "count" also ignores row weights.
        direction: 1 if a greater value is better, and -1 if a smaller value is better.
        value_range: The minimum and the maximum value. None means that there is no maximum.
        is_average: Whether it is a micro, macro or weighted average over the classes. The
            policy's `average_without` applies to these.
        is_mean_of_class_values: Whether it is a macro or weighted mean of per-class values, as
            opposed to a function of pooled counts.
        required_inputs: What the task and the data must provide.
        is_two_sided: Whether a limit may treat either a rise or a drop as the degradation.
        score_metric_name: The name of a metric of scores. Empty for a metric of counts.
        example_level_terms: For label sets and spans, the terms that count whole examples
            (see `set_entries`). "all" means that every term comes from the example-level entries,
            and "last" that the last term is the number of examples. None means neither.
        requires_truth: Whether it needs true labels, which an unlabelled test set does not have.
    """

    compute_terms: Callable[[ClassCounts], tuple[Number, ...]]
    combine_terms: Callable[..., Number | None] = divide_exactly
    kind: Literal["proportion", "ratio", "count", "observed"] = "proportion"
    direction: Literal[1, -1] = 1
    value_range: tuple[int, int | None] = (0, 1)
    is_average: bool = False
    is_mean_of_class_values: bool = False
    required_inputs: tuple[RequiredInput, ...] = ()
    is_two_sided: bool = False
    score_metric_name: str = ""
    example_level_terms: Literal["all", "last"] | None = None
    requires_truth: bool = True

    @property
    def supports_intervals(self) -> bool:
        """Whether the metric has a confidence interval."""
        return self.kind in ("proportion", "ratio")

    def compute_value(self, counts: ClassCounts) -> Number | None:
        """Return the value for the `counts` of one class, or None if it is undefined."""
        return self.combine_terms(*self.compute_terms(counts))


def _define_count(get_count: Callable[[ClassCounts], Number], direction: Literal[1, -1]) -> Metric:
    """Return the metric that sums `get_count` over the classes of its target."""
    return Metric(
        lambda counts: (get_count(counts),),
        lambda total: total,
        kind="count",
        direction=direction,
        value_range=(0, None),
    )


def _define_macro_average(metric: Metric) -> Metric:
    """Return the unweighted mean of `metric` over the classes. An undefined value counts as 0."""
    return Metric(
        lambda counts: (metric.compute_value(counts) or 0, 1),
        kind="ratio",
        is_average=True,
        is_mean_of_class_values=True,
        required_inputs=metric.required_inputs,
    )


def _define_weighted_average(metric: Metric) -> Metric:
    """Return the mean of `metric` weighted by class support. An undefined value counts as 0."""

    def compute_terms(counts: ClassCounts) -> tuple[Number, Number]:
        return counts.support * (metric.compute_value(counts) or 0), counts.support

    return _define_macro_average(metric)._replace(compute_terms=compute_terms)


def _define_score_metric(*required_inputs: RequiredInput, **fields: Any) -> Metric:
    """Return a metric of scores, which has no terms. `fields` are attributes of `Metric`."""
    metric = Metric(
        lambda counts: (), lambda: None, kind="ratio", required_inputs=("scores", *required_inputs)
    )
    return metric._replace(**fields)


def _compute_mcc_terms(counts: ClassCounts) -> tuple[Number, ...]:
    """Return one class's contribution to each argument of `_compute_mcc`."""
    support = counts.support
    predicted_count = counts.predicted_count
    return (
        counts.tp,
        support,
        predicted_count,
        support * predicted_count,
        support * support,
        predicted_count * predicted_count,
    )


def _compute_mcc(
    correct_count: Number,
    example_count: Number,
    predicted_count: Number,
    sum_of_products: Number,
    sum_of_squared_supports: Number,
    sum_of_squared_predictions: Number,
) -> Number | None:
    """Return the multiclass Matthews correlation coefficient, or None if it is undefined.

    With c correct predictions among n examples, a abstentions, and a support t_k and predicted
    count p_k for each class k,

        MCC = (c n - sum(t_k p_k)) / sqrt((n^2 - sum(t_k^2)) (n^2 - sum(p_k^2) - a^2)).

    The abstentions therefore count as one more predicted class.
    """
    squared_count = example_count * example_count
    abstention_count = example_count - predicted_count
    covariance = correct_count * example_count - sum_of_products
    truth_variance = squared_count - sum_of_squared_supports
    prediction_variance = squared_count - sum_of_squared_predictions - abstention_count**2
    variance_product = truth_variance * prediction_variance
    if variance_product.real <= 0:
        return None
    if not isinstance(variance_product, int | Fraction):
        return covariance / variance_product**0.5
    # sqrt(p / q) = sqrt(p q) / q. The integer square root makes this exact if it is rational.
    numerator, denominator = Fraction(covariance**2, variance_product).as_integer_ratio()
    magnitude = Fraction(isqrt(numerator * denominator * _MCC_SCALE**2), denominator * _MCC_SCALE)
    return magnitude if covariance >= 0 else -magnitude


RECALL = Metric(lambda counts: (counts.tp, counts.tp + counts.fn))
PRECISION = Metric(lambda counts: (counts.tp, counts.tp + counts.fp), required_inputs=("answers",))
# F1 = 2 J / (1 + J) increases with the proportion J = TP / (TP + FP + FN), which is the IoU.
F1 = Metric(
    lambda counts: (counts.tp, counts.tp + counts.fp + counts.fn),
    lambda true_positives, union: divide_exactly(2 * true_positives, true_positives + union),
    required_inputs=("answers",),
)
IOU = F1._replace(combine_terms=divide_exactly)
FLIP_RATE = Metric(
    lambda counts: (counts.negative_flips, counts.support),
    direction=-1,
    required_inputs=("pairs",),
    example_level_terms="all",
)
AGREEMENT = Metric(
    lambda counts: (counts.support - counts.changed_predictions, counts.support),
    required_inputs=("pairs",),
    example_level_terms="all",
    requires_truth=False,
)

CLASS_METRICS = {
    "recall": RECALL,
    "pass_rate": RECALL._replace(required_inputs=("grades",)),
    "precision": PRECISION,
    "f1": F1,
    "iou": IOU,
    "specificity": Metric(
        lambda counts: (counts.tn, counts.tn + counts.fp), required_inputs=("negatives", "answers")
    ),
    "predicted_rate": Metric(
        lambda counts: (counts.predicted_count, counts.support + counts.fp + counts.tn),
        required_inputs=("negatives", "answers"),
        is_two_sided=True,
        requires_truth=False,
    ),
    # This replaces `predicted_rate` for spans, whose number of negatives is unknown.
    "span_ratio": Metric(
        lambda counts: (counts.predicted_count, counts.support),
        kind="ratio",
        value_range=(0, None),
        required_inputs=("spans",),
        is_two_sided=True,
        requires_truth=False,
    ),
    "auc": _define_score_metric("ranks"),
    "average_precision": _define_score_metric("ranks"),
    # No valid confidence bound is known for this metric.
    "recall_at_precision_P": _define_score_metric("ranks", kind="observed"),
    "recall_at_fpr_F": _define_score_metric("ranks", kind="proportion"),
    "top_K_recall": _define_score_metric("matrix", kind="proportion"),
    "support": _define_count(lambda counts: counts.support, 1)._replace(requires_truth=False),
    "flip_rate": FLIP_RATE,
    "agreement": AGREEMENT,
}
"""The metrics of one class, by name. The capital letters P, F and K stand for numbers."""

OVERALL_METRICS = {
    "accuracy": RECALL._replace(required_inputs=("negatives",), example_level_terms="all"),
    # As in scikit-learn, and unlike in macro recall, a class without examples is excluded.
    "balanced_accuracy": Metric(
        lambda counts: (RECALL.compute_value(counts) or 0, 1 if counts.support.real > 0 else 0),
        kind="ratio",
        required_inputs=("matrix",),
    ),
    "macro_f1": _define_macro_average(F1),
    "macro_recall": _define_macro_average(RECALL),
    "macro_precision": _define_macro_average(PRECISION),
    "mean_iou": _define_macro_average(IOU),
    "weighted_f1": _define_weighted_average(F1),
    # The support cancels out of the weighted mean, which leaves micro recall.
    "weighted_recall": RECALL._replace(is_average=True),
    "weighted_precision": _define_weighted_average(PRECISION),
    # One error is both a false positive and a false negative, so TP + FP + FN summed over the
    # classes is not a number of independent trials.
    "micro_f1": F1._replace(is_average=True, kind="ratio"),
    "micro_recall": RECALL._replace(is_average=True),
    "micro_precision": PRECISION._replace(is_average=True),
    "mcc": Metric(
        _compute_mcc_terms,
        _compute_mcc,
        kind="ratio",
        value_range=(-1, 1),
        required_inputs=("matrix",),
    ),
    "total_cost": _define_count(lambda counts: counts.cost, -1)._replace(
        required_inputs=("costs",)
    ),
    "mean_cost": Metric(
        lambda counts: (counts.cost, counts.support),
        kind="ratio",
        direction=-1,
        value_range=(0, None),
        required_inputs=("costs",),
        example_level_terms="last",
    ),
    "coverage": Metric(
        lambda counts: (counts.predicted_count, counts.support),
        required_inputs=("matrix",),
        requires_truth=False,
    ),
    "flip_rate": FLIP_RATE,
    "agreement": AGREEMENT,
    "hamming_loss": Metric(
        lambda counts: (counts.fp + counts.fn, 1, counts.support),
        lambda error_count, label_count, example_count: divide_exactly(
            error_count, label_count * example_count
        ),
        kind="ratio",
        direction=-1,
        required_inputs=("sets",),
        example_level_terms="last",
    ),
    # The cost of an example-level entry is 1 minus the example's F1.
    "samples_f1": Metric(
        lambda counts: (counts.support - counts.cost, counts.support),
        kind="ratio",
        required_inputs=("sets",),
        example_level_terms="all",
    ),
    "macro_auc": _define_score_metric("ranks"),
    "macro_average_precision": _define_score_metric("ranks"),
    "top_K_accuracy": _define_score_metric("matrix", kind="proportion"),
    "log_loss": _define_score_metric("matrix", direction=-1, value_range=(0, None)),
    "brier": _define_score_metric("matrix", direction=-1, value_range=(0, 2)),
    "ece": _define_score_metric("matrix", direction=-1),
}
"""The metrics of all classes together, by name."""

CONFUSION_METRICS = {
    "count": _define_count(lambda counts: counts.tp, -1)._replace(required_inputs=("matrix",)),
    "rate": RECALL._replace(direction=-1, required_inputs=("matrix",)),
}
"""The metrics of one confusion, which is one cell (truth, prediction) of the confusion matrix.

A confusion is counted like a class. Its true positives are the examples in the cell, and its false
negatives are the other examples with the same true label.
"""

_DEFINITIONS = CLASS_METRICS | OVERALL_METRICS | CONFUSION_METRICS

_PLACEHOLDER_PATTERNS = {
    "_P": r"_(0?\.[0-9]+|1(\.0*)?)",  # a precision
    "_F": r"_(0?\.[0-9]+|0)",  # a false positive rate
    "_K": r"_[1-9][0-9]{0,5}",  # a number of top scores
}


def filter_count_metrics(
    metrics: dict[str, Metric], unsupported_inputs: Collection[RequiredInput]
) -> dict[str, Metric]:
    """Return those of `metrics` that one model's counts determine and that a task supports.

    The result excludes each metric that requires scores, paired rows or one of the task's
    `unsupported_inputs`.
    """
    unavailable_inputs = {"pairs", "scores", *unsupported_inputs}
    return {
        name: metric
        for name, metric in metrics.items()
        if unavailable_inputs.isdisjoint(metric.required_inputs)
    }


def build_name_pattern(template_name: str) -> str:
    """Return a regular expression that matches `template_name` with numbers for P, F and K."""
    return re.sub("_[PFK]", lambda match: _PLACEHOLDER_PATTERNS[match[0]], template_name)


def find_template_name(name: str) -> str | None:
    """Return the key under which the metric `name` is defined, or None if it is unknown.

    For example, the key is "top_K_recall" for "top_5_recall", and "f1" for "f1".
    """
    if name in _DEFINITIONS:
        return name
    for template_name in _DEFINITIONS:
        pattern = build_name_pattern(template_name)
        if pattern != template_name and re.fullmatch(pattern, name):
            return template_name
    return None


class _MetricRegistry(dict[str, Metric]):
    """A dict of metrics whose `[]` operator also resolves names such as "top_5_recall"."""

    def __missing__(self, name: str) -> Metric:
        return _DEFINITIONS[find_template_name(name) or name]._replace(score_metric_name=name)


METRICS = _MetricRegistry(
    (
        name,
        metric._replace(score_metric_name=name) if "scores" in metric.required_inputs else metric,
    )
    for name, metric in _DEFINITIONS.items()
)
"""All metrics by name. Unlike in the tables above, metrics of scores have `score_metric_name`."""
