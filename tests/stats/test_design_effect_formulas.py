"""Confidence bounds for grouped and weighted rows, compared with independently computed values."""

from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats

from tests.helpers import drop_columns, format_csv, make_policy, make_prediction_tables
from tests.stats.reference_intervals import compute_clopper_pearson_interval
from tests.stats.reported_statistics import PATIENT_GROUPS, get_change_interval, get_value_interval

# The row counts of six patients, by paired outcome. The true label of every row is a.
BOTH_CORRECT = np.array([20, 9, 30, 4, 14, 11])
NEGATIVE_FLIPS = np.array([0, 8, 1, 6, 0, 2])
POSITIVE_FLIPS = np.array([3, 0, 2, 0, 1, 0])
BOTH_WRONG = np.array([1, 5, 0, 6, 2, 0])

GROUP_SIZES = BOTH_CORRECT + NEGATIVE_FLIPS + POSITIVE_FLIPS + BOTH_WRONG
ROW_COUNT = GROUP_SIZES.sum()
T_CRITICAL_VALUE = stats.t.ppf(0.95, len(GROUP_SIZES) - 1)
SINGLE_CLASS = {"labels": "a", "abstain": ["b"]}


def make_patient_tables():
    """Return the baseline's table and the candidate's, with the group column `patient`."""
    outcomes = [
        ("a", "a", BOTH_CORRECT),
        ("a", "b", NEGATIVE_FLIPS),
        ("b", "a", POSITIVE_FLIPS),
        ("b", "b", BOTH_WRONG),
    ]
    row_specs = [
        ("a", baseline_prediction, candidate_prediction, row_count, f"p{index}")
        for baseline_prediction, candidate_prediction, row_counts in outcomes
        for index, row_count in enumerate(row_counts)
    ]
    return make_prediction_tables(*row_specs, patient=4)


BASELINE, CANDIDATE = make_patient_tables()


def compute_design_effect(group_sums, row_variance):
    """Return the design effect of a mean over rows, as docs/reference/evidence.md defines it.

    `group_sums` holds the sum of the rows' values in each group, and `row_variance` is the
    variance of one row's value.
    """
    proportions = GROUP_SIZES / ROW_COUNT
    residuals = group_sums / ROW_COUNT - proportions * group_sums.sum() / ROW_COUNT
    between_group_variance = (residuals**2 / (1 - proportions)).sum()
    pseudo_count_effect = proportions @ proportions
    clustered_variance = between_group_variance + pseudo_count_effect**2 / 2
    independent_variance = row_variance / ROW_COUNT + pseudo_count_effect / ROW_COUNT / 2
    return clustered_variance / independent_variance


@pytest.mark.parametrize(("metric", "label"), [("recall", "a"), ("accuracy", None)])
def test_grouped_proportion_interval_divides_counts_by_design_effect(metric, label):
    correct_by_group = BOTH_CORRECT + POSITIVE_FLIPS
    correct_count = correct_by_group.sum()
    proportion = correct_count / ROW_COUNT
    design_effect = compute_design_effect(correct_by_group, proportion * (1 - proportion))
    expected = compute_clopper_pearson_interval(
        successes=correct_count / design_effect,
        failures=(ROW_COUNT - correct_count) / design_effect,
        alpha=stats.norm.sf(T_CRITICAL_VALUE),
    )

    interval = get_value_interval(metric, label, CANDIDATE, **SINGLE_CLASS, **PATIENT_GROUPS)

    assert interval == pytest.approx(expected, abs=1e-5)


def test_grouped_binary_specificity_interval_equals_recall_interval_of_other_class():
    recall_interval = get_value_interval("recall", "a", CANDIDATE, **PATIENT_GROUPS)
    specificity_interval = get_value_interval("specificity", "b", CANDIDATE, **PATIENT_GROUPS)
    assert specificity_interval == pytest.approx(recall_interval)


def test_grouped_tango_interval_divides_sample_size_by_design_effect():
    negative_rate = NEGATIVE_FLIPS.sum() / ROW_COUNT
    positive_rate = POSITIVE_FLIPS.sum() / ROW_COUNT
    observed_change = positive_rate - negative_rate
    row_variance = negative_rate + positive_rate - observed_change**2
    design_effect = compute_design_effect(POSITIVE_FLIPS - NEGATIVE_FLIPS, row_variance)
    effective_sample_size = ROW_COUNT / design_effect

    def compute_score_residual(change, critical_value):
        """Return Tango's score statistic for a true change of `change`, minus `critical_value`."""
        # The constrained maximum-likelihood rate of negative flips is the root of a quadratic.
        linear_term = -negative_rate - positive_rate + (2 - observed_change) * change
        discriminant = linear_term**2 + 8 * negative_rate * change * (1 - change)
        constrained_rate = (np.sqrt(discriminant) - linear_term) / 4
        variance = (2 * constrained_rate + change * (1 - change)) / effective_sample_size
        return (observed_change - change) / np.sqrt(variance) - critical_value

    expected = [
        optimize.brentq(compute_score_residual, -0.99, 0.99, args=(critical_value,))
        for critical_value in (T_CRITICAL_VALUE, -T_CRITICAL_VALUE)
    ]

    interval = get_change_interval(
        "accuracy", None, BASELINE, CANDIDATE, **SINGLE_CLASS, **PATIENT_GROUPS
    )

    assert interval == pytest.approx(expected, abs=1e-3)


def test_weighted_recall_interval_uses_kish_effective_sample_size():
    row_specs = [
        ("a", "a", prediction, row_count, weight)
        for prediction, row_count in (("a", 600), ("b", 200))
        for weight in (1, 9)
    ]
    _, candidate = make_prediction_tables(*row_specs, w=4)
    # 800 rows have the weight 1, and 800 have the weight 9.
    weight_sum = 800 * 10
    squared_weight_sum = 800 * 82
    sample_size = weight_sum**2 / squared_weight_sum
    expected = compute_clopper_pearson_interval(sample_size * 3 / 4, sample_size / 4)

    interval = get_value_interval("recall", "a", candidate, **SINGLE_CLASS, input={"weight": "w"})

    assert interval == pytest.approx(expected, abs=1e-4)


def test_groups_lower_minimum_from_raise_floors_by_at_most_five_points(run_gate, write_file):
    limits = {"a": {"recall": {"min": 0.1}}}
    write_file("gate.yaml", make_policy(**SINGLE_CLASS, **PATIENT_GROUPS, classes=limits))
    candidate_path = write_file("c.csv", format_csv(drop_columns(CANDIDATE, "id")))
    # The candidate is correct on 94 of 125 rows. The bound is three standard deviations below that.
    ungrouped_bound, _ = compute_clopper_pearson_interval(94, 31, alpha=stats.norm.sf(3))
    expected_minimum = int((ungrouped_bound - 0.05) * 100) / 100

    result = run_gate("accept -b b.csv --raise-floors -c", candidate_path)

    assert result.exit_code == 0
    assert f'"min": {expected_minimum}}}' in Path("gate.yaml").read_text()
