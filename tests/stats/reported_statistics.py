"""Accessors for the confidence interval and the p-value that the gate reports for one metric.

In each function, a `label` of None selects the overall metric, and `policy_keys` are passed to
`make_policy`.
"""

import gate
from tests.helpers import get_single_check, make_policy

LOSS_METRICS = ("log_loss", "brier")
PATIENT_GROUPS = {"input": {"group": "patient"}}


def make_limit_keys(metric, label, limit):
    """Return the top-level policy keys that apply `limit` to `metric`."""
    return {"classes": {label: {metric: limit}}} if label else {"overall": {metric: limit}}


def get_value_interval(metric, label, candidate, **policy_keys):
    """Return the reported confidence interval of `metric` for `candidate` alone."""
    limit = {"max" if metric in LOSS_METRICS else "min": 1}
    policy = make_policy(**make_limit_keys(metric, label, limit), **policy_keys)
    report = gate.check(policy, None, candidate, no_baseline=True)
    return get_single_check(report, metric=metric)["interval"]


def get_change_interval(metric, label, baseline, candidate, **policy_keys):
    """Return the reported confidence interval of the change in `metric` between the models."""
    limit = {"max_rise" if metric in LOSS_METRICS else "max_drop": 1}
    policy = make_policy(**make_limit_keys(metric, label, limit), **policy_keys)
    return get_single_check(gate.check(policy, baseline, candidate), metric=metric)["interval"]


def get_p_value(metric, label, baseline, candidate, **policy_keys):
    """Return the reported p-value of a drop in `metric` between the models."""
    limit_keys = make_limit_keys(metric, label, {"max_drop": 0})
    policy = make_policy(evidence="significant", **limit_keys, **policy_keys)
    return get_single_check(gate.check(policy, baseline, candidate), metric=metric)["p_value"]
