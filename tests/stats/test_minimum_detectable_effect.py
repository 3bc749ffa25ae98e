"""The largest recall drop that a pass under `significant` could have missed ("could_miss")."""

import pytest

import gate
from gate.render import render
from tests.helpers import make_policy, make_prediction_tables
from tests.rules.synthetic_models import make_unchanged_row_specs


@pytest.mark.parametrize(("is_paired", "expected_flip_count"), [(True, 6), (False, 8)])
def test_could_miss_is_largest_recall_drop_that_passes(is_paired, expected_flip_count):
    support = 40
    policy = make_policy(
        [f"c{index}" for index in range(5)],
        evidence="significant",
        abstain=["?"],
        each_class={"recall": {"max_drop": 0.05}},
    )
    row_specs = make_unchanged_row_specs(class_count=5, correct_count=36, error_count=4)
    other_classes = [row_spec for row_spec in row_specs if row_spec[0] != "c2"]

    def run_check(negative_flip_count):
        """Return the report for a candidate with `negative_flip_count` new errors in class c2."""
        baseline, candidate = make_prediction_tables(
            *other_classes,
            ("c2", "c2", "c2", 36 - negative_flip_count),
            ("c2", "c2", "?", negative_flip_count),
            ("c2", "?", "?", 4),
        )
        if not is_paired:
            baseline = gate.score(baseline, policy=policy)
        return gate.check(policy, baseline, candidate)

    unchanged_report = run_check(0)
    could_miss = unchanged_report.to_dict()["could_miss"]
    assert could_miss["class"] == "c2"
    assert could_miss["examples"] == support
    max_flip_count = round(could_miss["recall_drop"] * support)
    assert max_flip_count == expected_flip_count
    expected_text = f"could have missed a drop in recall of up to {max_flip_count / support:.3f}"
    assert expected_text in render(unchanged_report, "text")

    assert run_check(max_flip_count).passed
    failing_report = run_check(max_flip_count + 1)
    assert failing_report.to_dict()["could_miss"] is None
    assert not failing_report.passed


@pytest.mark.parametrize(
    ("minimum_limit", "expected_lost_count"),
    [({"min": 0}, 5), ({"min": 0.83}, 3), ({"min": 0.83, "severity": "warn"}, 5)],
)
def test_could_miss_accounts_for_offsetting_flips_and_minimum_recall(
    minimum_limit, expected_lost_count
):
    """Against 1 positive flip, 6 negative flips have p = 8/128, and 7 have p = 9/256.

    The baseline has 37 true positives among 40 examples, and a minimum of 0.83 requires 34.
    """
    tables = make_prediction_tables(
        ("a", "a", "b", 1), ("a", "b", "a", 3), ("a", "a", "a", 36), ("b", "b", "b", 99)
    )
    policy = make_policy(
        evidence="significant",
        classes={"a": {"recall": {"max_drop": 0}}},
        each_class={"recall": minimum_limit},
    )

    could_miss = gate.check(policy, *tables).to_dict()["could_miss"]

    assert could_miss["recall_drop"] == expected_lost_count / 40


@pytest.mark.parametrize("minimum_limit", [{}, {"min": 0.9}])
def test_could_miss_ignores_minimum_that_baseline_violates(minimum_limit):
    tables = make_prediction_tables(
        ("a", "a", "a", 40), ("a", "b", "a", 10), ("b", "b", "b", 90), ("b", "a", "a", 1)
    )
    limits = {"recall": {"max_drop": 0.05} | minimum_limit}

    report = gate.check(make_policy(evidence="significant", each_class=limits), *tables)

    assert report.to_dict()["could_miss"]["recall_drop"] == 0.1
