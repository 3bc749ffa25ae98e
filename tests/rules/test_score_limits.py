"""Limits on metrics that are computed from scores, such as AUC, log loss and calibration error."""

import numpy as np
import pytest

import gate
from tests.helpers import (
    WAIVER_METADATA,
    capture_error_message,
    compute_softmax,
    filter_checks,
    get_single_check,
    make_policy,
    select_rows,
)
from tests.rules.synthetic_models import (
    RETRAINED_SCORES,
    SCORED_ROW_COUNT,
    STRONG_SCORES,
    WEAK_SCORES,
    make_score_table,
)

MAX_AVERAGE_PRECISION_DROP = {"average_precision": {"max_drop": 0.01}}


@pytest.mark.parametrize(
    ("evidence", "candidate_scores", "expected_verdict"),
    [
        ("observed", STRONG_SCORES, "pass"),
        ("observed", RETRAINED_SCORES, "fail"),
        ("significant", RETRAINED_SCORES, "pass"),
        ("significant", WEAK_SCORES, "fail"),
        ("proven", STRONG_SCORES, "pass"),
    ],
)
def test_auc_limit_follows_evidence_mode(evidence, candidate_scores, expected_verdict):
    limit = {"max_drop": 0.01 if evidence == "proven" else 0}
    policy = make_policy("abc", evidence=evidence, classes={"c": {"auc": limit}})

    report = gate.check(policy, make_score_table(STRONG_SCORES), make_score_table(candidate_scores))

    assert report.verdict == expected_verdict


def test_proven_average_precision_limit_is_inconclusive_with_few_positives():
    table = select_rows(make_score_table(STRONG_SCORES), range(30)) | {"scores": STRONG_SCORES[:30]}
    policy = make_policy("abc", evidence="proven", each_class=MAX_AVERAGE_PRECISION_DROP)
    assert gate.check(policy, table, table).verdict == "inconclusive"


@pytest.mark.parametrize("metric", ["log_loss", "brier", "ece"])
def test_overconfident_candidate_fails_calibration_limit(metric):
    policy = make_policy("abc", evidence="significant", overall={metric: {"max_rise": 0.02}})
    sharpened_scores = compute_softmax(np.log(WEAK_SCORES) * 8)

    report = gate.check(policy, make_score_table(WEAK_SCORES), make_score_table(sharpened_scores))

    assert [check["metric"] for check in filter_checks(report, status="fail")] == [metric]


def test_snapshot_baseline_supports_only_score_metrics_that_it_stores():
    policy = make_policy("abc", evidence="significant", each_class=MAX_AVERAGE_PRECISION_DROP)
    snapshot = gate.score(make_score_table(STRONG_SCORES), policy=policy)

    assert gate.check(policy, snapshot, make_score_table(RETRAINED_SCORES))
    assert not gate.check(policy, snapshot, make_score_table(WEAK_SCORES))

    policy["overall"] = {"brier": {"max_rise": 0}}
    assert "gate accept" in capture_error_message(policy, snapshot, make_score_table(STRONG_SCORES))


def make_sliced_tables():
    """Return a baseline, and a candidate that has weaker scores only where `side` is "right"."""
    sides = ["left", "right"] * (SCORED_ROW_COUNT // 2)
    is_right = np.array(sides) == "right"
    candidate_scores = np.where(is_right[:, None], WEAK_SCORES, STRONG_SCORES)
    baseline = make_score_table(STRONG_SCORES, side=sides)
    return baseline, make_score_table(candidate_scores, side=sides)


SLICE_POLICY = make_policy(
    "abc", slices={"columns": ["side"], "overall": {"macro_auc": {"max_drop": 0.02}}}
)


def test_macro_auc_limit_fails_in_regressed_slice_against_table_and_snapshot():
    baseline, candidate = make_sliced_tables()

    for baseline_input in (baseline, gate.score(baseline, policy=SLICE_POLICY)):
        report = gate.check(SLICE_POLICY, baseline_input, candidate)
        check = get_single_check(report, status="fail", metric="macro_auc")
        assert check["slice"] == {"side": "right"}


@pytest.mark.parametrize(("worst_value", "expected_status"), [(0.8, "waived"), (0.99, "fail")])
def test_waiver_covers_macro_auc_in_slice_down_to_worst_value(worst_value, expected_status):
    waiver_keys = {"metric": "macro_auc", "slice": {"side": "right"}, "worst": worst_value}
    policy = SLICE_POLICY | {"waivers": [WAIVER_METADATA | waiver_keys]}

    report = gate.check(policy, *make_sliced_tables())

    check = get_single_check(report, metric="macro_auc", slice={"side": "right"})
    assert check["status"] == expected_status


def test_removing_rows_fails_under_log_loss_limit():
    """The log loss of a removed row has no upper bound, so its removal could mask any rise."""
    policy = make_policy("abc", test_set="may_change", overall={"log_loss": {"max_rise": 0.02}})
    baseline = make_score_table(STRONG_SCORES)
    candidate = select_rows(baseline, range(40, SCORED_ROW_COUNT)) | {"scores": STRONG_SCORES[40:]}

    assert filter_checks(gate.check(policy, baseline, candidate), metric="test_set", status="fail")
