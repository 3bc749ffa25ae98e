"""`task: graded` on tables of grades. tests/io/test_eval_logs.py covers evaluation logs."""

import pytest

import gate
from gate.render import FORMATS, render
from tests.helpers import (
    capture_error_message,
    format_csv,
    get_single_check,
    make_policy,
    select_rows,
)

POLICY = make_policy(["law", "math"], task="graded", each_class={"pass_rate": {"max_drop": 0.05}})


def make_grade_table(law_pass_count, math_pass_count, pass_grade=1, fail_grade=0):
    """Return a table of 100 law items and 100 math items. In each subject, the first items pass."""
    grades = [
        pass_grade if index < pass_count else fail_grade
        for pass_count in (law_pass_count, math_pass_count)
        for index in range(100)
    ]
    return {
        "question_id": range(200),
        "subject": ["law"] * 100 + ["math"] * 100,
        "correct": grades,
    }


@pytest.mark.parametrize(
    ("pass_grade", "fail_grade"), [(1, 0), (True, False), (1.0, None), ("PASS", "error")]
)
def test_check_fails_subject_whose_pass_rate_drops_while_accuracy_rises(pass_grade, fail_grade):
    baseline = make_grade_table(50, 60, pass_grade, fail_grade)
    candidate = make_grade_table(90, 40, pass_grade, fail_grade)

    report = gate.check(POLICY, baseline, candidate)

    assert report.summary == (
        "class math breaks its limit on pass rate, although accuracy rose from 55.0% to 65.0%"
    )
    assert report.to_dict()["candidate"]["classes"]["math"]["pass_rate"] == 0.4
    for report_format in FORMATS:
        text_after_stylesheet = render(report, report_format).partition("</style>")[-1]
        assert "precision" not in text_after_stylesheet


def test_numeric_grades_other_than_zero_and_one_require_pass_mark():
    baseline = make_grade_table(50, 60, pass_grade=8, fail_grade=6.5)
    candidate = make_grade_table(50, 40, pass_grade=7, fail_grade=2)

    assert "--pass-mark" in capture_error_message(POLICY, baseline, candidate)

    report = gate.check(POLICY, baseline, candidate, pass_mark="7 of 10")
    assert get_single_check(report, status="fail")["candidate"] == 0.4

    letter_grades = baseline | {"correct": ["C"] * 200}
    message = capture_error_message(POLICY, letter_grades, candidate, pass_mark="7 of 10")
    assert "neither a pass nor a fail" in message


def test_pass_mark_above_one_requires_scale_that_covers_every_grade():
    out_of_five = make_grade_table(50, 60, pass_grade=5, fail_grade=2)
    out_of_fifty = make_grade_table(50, 10, pass_grade=50, fail_grade=20)

    message = capture_error_message(POLICY, out_of_five, out_of_fifty, pass_mark=4)
    assert "like '4 of 5'" in message

    message = capture_error_message(POLICY, out_of_five, out_of_fifty, pass_mark="4 of 5")
    assert "grades up to 5: has their scale" in message

    policy = POLICY | {"input": {"pass_mark": "4 of 5"}}
    assert gate.check(policy, out_of_five, out_of_five).passed


def test_pass_mark_option_cannot_lower_pass_mark_of_policy():
    policy = POLICY | {"input": {"pass_mark": 0.8}}
    table = make_grade_table(50, 50, pass_grade=0.9, fail_grade=0.1)

    assert gate.check(policy, baseline=table, candidate=table, pass_mark=0.8).passed
    with pytest.raises(gate.GateError, match=r"pass mark is 0\.8"):
        gate.check(policy, baseline=table, candidate=table, pass_mark=0.3)


@pytest.mark.parametrize("baseline_path", ["b.csv", "b.json"])
def test_pass_mark_is_not_reapplied_to_stored_baseline(run_gate, write_file, baseline_path):
    write_file("c.csv", format_csv(make_grade_table(50, 60, pass_grade=8, fail_grade=1)))
    write_file("d.csv", format_csv(make_grade_table(90, 20, pass_grade=8, fail_grade=1)))

    assert run_gate(f"init c.csv -b {baseline_path} --pass-mark", "7 of 10").exit_code == 0
    assert run_gate("check --format json").json["baseline"]["overall"]["accuracy"] == 0.55
    assert run_gate("check -c", "d.csv").exit_code == 1


def test_graded_task_rejects_metric_that_depends_on_false_positives():
    policy = POLICY | {"overall": {"macro_f1": {"min": 0.1}}}
    message = capture_error_message(policy, make_grade_table(1, 1), make_grade_table(1, 1))
    assert "no meaning" in message


def test_single_label_task_rejects_pass_rate():
    policy = POLICY | {"task": "single_label"}
    assert "no meaning" in capture_error_message(policy, [[1, 0], [0, 1]], [[1, 0], [0, 1]])


def test_prediction_column_is_not_inferred_as_grade_column():
    extra_columns = {"truth": [1] * 200, "prediction": [1] * 200}
    baseline = extra_columns | make_grade_table(50, 60)
    candidate = extra_columns | make_grade_table(50, 0)

    assert gate.check(POLICY, baseline, candidate).lost == ["math"]


def test_configured_grade_column_is_used_when_table_resembles_stored_baseline():
    stored_baseline_columns = {"truth": ["law", "math"] * 20, "prediction": ["pass"] * 40}
    baseline = stored_baseline_columns | {"judge": [1] * 40}
    candidate = stored_baseline_columns | {"judge": [0] * 40}
    policy = POLICY | {"input": {"capability": "truth", "grade": "judge"}}

    report = gate.check(policy, baseline=baseline, candidate=candidate)

    assert report.to_dict()["lost"] == ["law", "math"]


def test_init_groups_repeated_items_by_id(run_gate, write_file):
    three_repeats = select_rows(make_grade_table(50, 60), [*range(200)] * 3)
    write_file("c.csv", format_csv(three_repeats))

    assert run_gate("init c.csv --task graded -b b.csv").exit_code == 0
    assert run_gate("check --format json").json["candidate"]["groups"] == 200


def test_check_fails_when_newly_failed_items_are_moved_to_another_subject():
    subjects = ["law"] * 100 + ["math"] * 40 + ["law"] * 20 + ["math"] * 40
    candidate = make_grade_table(50, 40) | {"subject": subjects}
    policy = POLICY | {"test_set": "may_change"}

    assert not gate.check(policy, make_grade_table(50, 60), candidate)


def test_check_detects_significant_pass_rate_drop_across_multiple_runs():
    baseline = gate.Runs([make_grade_table(50, pass_count) for pass_count in (60, 62, 58)])
    candidate = gate.Runs([make_grade_table(50, pass_count) for pass_count in (40, 42)])

    report = gate.check(POLICY | {"evidence": "significant"}, baseline, candidate)

    assert get_single_check(report, status="fail")["class"] == "math"
