"""Policies whose limits make a report include a confidence interval for every metric."""

from scipy import stats

from gate.metrics.definitions import CLASS_METRICS, OVERALL_METRICS
from tests.helpers import make_policy

Z_SCORE = stats.norm.ppf(0.95)
"""The standard normal quantile of a one-sided bound at the default confidence."""
COSTS = {"matrix": {"a": 10, "b": {"c": 4}}}
_UNAVAILABLE_INPUTS = {"pairs", "scores", "sets", "grades", "spans"}


def make_permissive_limits(metrics):
    """Return a permissive limit on the value, and one on the change, of each of `metrics`.

    `metrics` maps names to metrics. Counts are skipped, as are metrics that cannot be computed
    from a single-label confusion matrix.
    """
    return {
        name: {"min": 0, "max_drop": 1} if metric.direction > 0 else {"max": 99, "max_rise": 99}
        for name, metric in metrics.items()
        if metric.kind != "count" and _UNAVAILABLE_INPUTS.isdisjoint(metric.required_inputs)
    }


def make_all_metrics_policy(labels):
    """Return a policy with permissive limits on all metrics. Errors on the last label cost 100."""
    return make_policy(
        labels,
        costs={"matrix": {labels[-1]: 100}},
        overall=make_permissive_limits(OVERALL_METRICS),
        each_class=make_permissive_limits(CLASS_METRICS),
    )
