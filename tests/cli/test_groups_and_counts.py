"""Group columns, which mark dependent rows, and count columns, which mark aggregated rows."""

import pytest

import gate
from tests.cli.tables import rename_columns
from tests.helpers import (
    capture_error_message,
    drop_columns,
    get_single_check,
    make_policy,
    make_prediction_tables,
)


def make_pixel_counts(true_positives):
    """Return 3 rows of pixel counts for each of 8 images.

    Each image has 100 pixels of class b, of which `true_positives` are classified correctly.
    """
    cells = [("a", "a", 900), ("b", "b", true_positives), ("b", "a", 100 - true_positives)]
    rows = [(f"image{index}", *cell) for index in range(8) for cell in cells]
    columns = zip(*rows, strict=True)
    return dict(zip(("image", "truth", "prediction", "count"), columns, strict=True))


def test_count_column_is_used_together_with_group_column(init_gate):
    baseline = make_pixel_counts(98)
    candidate = make_pixel_counts(2)

    check_candidate = init_gate(baseline, "--group-column", "image")

    assert check_candidate(candidate).json["lost"] == ["b"]
    assert gate.check(make_policy(), baseline, candidate, group_column="image").lost == ["b"]


@pytest.mark.parametrize(
    ("transform_table", "options"),
    [
        (lambda table: drop_columns(table, "image"), {}),
        (lambda table: rename_columns(table, count="size"), {"group_column": "image"}),
        (lambda table: table | {"id": range(101, 125)}, {}),
        (lambda table: table, {"task": "multi_label"}),
    ],
    ids=["appended shards", "another name", "ids", "label sets"],
)
def test_check_rejects_ambiguous_or_unsupported_count_column(transform_table, options):
    baseline = transform_table(make_pixel_counts(98))
    candidate = transform_table(make_pixel_counts(2))

    assert "count" in capture_error_message(make_policy(), baseline, candidate, **options)


@pytest.mark.parametrize("extra_row_count", [0, 1])
def test_lost_class_does_not_depend_on_common_divisor_of_group_sizes(extra_row_count):
    """Each video has 100 rows. An extra video of 1 row makes the greatest common divisor 1."""
    row_specs = [("a", "a", "a" if video == 0 else "b", 100, video) for video in range(5)]
    row_specs += [("b", "b", "b", 100, video) for video in range(5, 30)]
    row_specs.append(("b", "b", "b", extra_row_count, 30))
    baseline, candidate = make_prediction_tables(*row_specs, video=4)

    assert gate.check(make_policy(), baseline, candidate, group_column="video").lost == ["a"]


def test_confidence_bound_with_single_label_accounts_for_groups():
    """All 1,800 predictions are correct, but they come from only 6 patients."""
    row_specs = [("a", "a", "a", 300, patient) for patient in range(6)]
    table, _ = make_prediction_tables(*row_specs, patient=4)
    policy = make_policy("a", evidence="proven", overall={"accuracy": {"min": 0.9}})

    report = gate.check(policy, None, table, no_baseline=True, group_column="patient")

    lower_bound = get_single_check(report, metric="accuracy")["interval"][0]
    assert lower_bound == pytest.approx(0.529, abs=1e-3)


def test_check_rejects_score_metric_on_rows_with_counts():
    table = {"truth": [0, 1, 1], "p": [0.2, 0.1, 0.9], "count": [5, 1, 90]}
    policy = make_policy("01", input={"score": "p"}, each_class={"auc": {"min": 0.5}})

    assert "pre-counted" in capture_error_message(policy, table, table)
