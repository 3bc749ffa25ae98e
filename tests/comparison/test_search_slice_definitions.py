"""How the slice search derives slices from columns: ranges, categories and excluded columns."""

import numpy as np
import pytest

import gate
from tests.helpers import get_single_check, make_policy

ROW_INDICES = np.arange(1200)
DATES = np.datetime64("2025-11-10") + (ROW_INDICES % 40).astype("timedelta64[D]")
SEARCH_LIMIT_POLICY = make_policy(slices={"search": {"max_drop": 0.1}})


def run_search(policy, column, is_flipped):
    """Return the report on tables whose extra column x holds the values `column`.

    The baseline is always correct, and the candidate is wrong exactly where `is_flipped` is true.
    """
    y_true = np.where(ROW_INDICES // 14 % 2, "a", "b")
    wrong_labels = np.where(y_true == "a", "b", "a")
    baseline = {"id": ROW_INDICES, "truth": y_true, "prediction": y_true, "x": column}
    candidate = baseline | {"prediction": np.where(is_flipped, wrong_labels, y_true)}
    return gate.check(policy, baseline, candidate)


@pytest.mark.parametrize(
    ("column", "is_flipped", "expected_text"),
    [
        (
            ROW_INDICES % 60,
            ROW_INDICES % 60 == 17,
            "x has one particular value got worse: 20 broke",
        ),
        (
            ROW_INDICES % 40,
            np.isin(ROW_INDICES % 40, (17, 18)),
            "x is 17 to under 19 got worse: 60 broke",
        ),
        (ROW_INDICES, ROW_INDICES < 168, "x is under 168 got worse: 168 broke"),
        (
            ROW_INDICES,
            (ROW_INDICES >= 360) & (ROW_INDICES < 480),
            "x is 360 to under 480 got worse: 120 broke",
        ),
        (DATES.astype(str), ROW_INDICES % 40 >= 33, "x is from 2025-12-13 got worse: 210 broke"),
    ],
    ids=["value", "two values", "percentile", "decile", "date"],
)
def test_search_reports_exact_range_of_negative_flips(column, is_flipped, expected_text):
    report = run_search(make_policy(), column, is_flipped)
    assert expected_text in get_single_check(report, limit="search")["message"]


@pytest.mark.parametrize(("distinct_count", "should_pass"), [(20, False), (21, True)])
def test_numeric_column_is_categorical_up_to_twenty_distinct_values(distinct_count, should_pass):
    """The search's `max_drop` fails a category, but not a numeric range."""
    column = ROW_INDICES % distinct_count
    report = run_search(SEARCH_LIMIT_POLICY, column, is_flipped=column == 3)
    assert report.passed == should_pass


@pytest.mark.parametrize(("category_size", "should_pass"), [(30, False), (29, True)])
def test_category_fails_search_limit_only_from_thirty_rows(category_size, should_pass):
    column = np.where(category_size > ROW_INDICES, "u", "v")
    report = run_search(SEARCH_LIMIT_POLICY, column, is_flipped=ROW_INDICES < 6)
    assert report.passed == should_pass


@pytest.mark.parametrize(("column_name", "expected_slice_count"), [("site", 1), ("new_route", 0)])
def test_search_of_combined_table_excludes_columns_named_after_a_model(
    column_name, expected_slice_count
):
    y_true = np.where(ROW_INDICES % 2, "a", "b")
    is_in_slice = ROW_INDICES < 60
    table = {
        "truth": y_true,
        "old": y_true,
        "new": np.where(is_in_slice, "a", y_true),
        column_name: np.where(is_in_slice, "u", "v"),
    }

    report = gate.check(make_policy(), None, table, baseline_column="old", candidate_column="new")

    assert len(report.to_dict()["found_slices"]) == expected_slice_count
