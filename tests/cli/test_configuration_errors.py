"""Errors for a missing policy, and for settings that do not fit the input."""

from tests.helpers import capture_error_message, format_csv, make_policy, make_prediction_tables


def test_check_suggests_init_if_policy_is_missing(run_gate, write_file):
    assert "`gate init" in run_gate("check -b a.json -c b.json").stderr


def test_check_rejects_truth_column_as_group_column():
    tables = make_prediction_tables(("a", "a", "b", 5), ("b", "b", "b", 5))
    policy = make_policy(input={"truth": "truth"})
    assert "two roles" in capture_error_message(policy, *tables, group_column="truth")


def test_init_rejects_group_column_equal_to_labels(run_gate, write_file):
    table, _ = make_prediction_tables(("a", "a", "a", 50), ("b", "b", "b", 50))
    write_file("c.csv", format_csv(table | {"source": table["truth"]}))
    assert "each class lies in one group" in run_gate("init c.csv --group-column source").stderr


def test_check_rejects_candidate_grades_on_different_scale_than_baseline():
    policy = make_policy(task="graded", input={"pass_mark": 0.5})
    baseline = {"subject": ["a", "b"], "grade": [0.2, 0.9]}
    candidate = baseline | {"grade": [2, 9]}
    assert "has their scale changed" in capture_error_message(policy, baseline, candidate)
