"""Which candidates fail and which pass under the unedited policy that `gate init` writes."""

import pytest

import gate
from gate.render import render
from tests.helpers import (
    filter_checks,
    format_csv,
    get_single_check,
    make_policy,
    make_prediction_tables,
)
from tests.rules.synthetic_models import make_unchanged_row_specs


@pytest.fixture
def init_policy(run_gate, write_file):
    """Return a function that runs `gate init` on prediction tables and returns the policy path."""

    def run_init(*tables):
        paths = [
            write_file(f"run{index}.csv", format_csv(table)) for index, table in enumerate(tables)
        ]
        assert run_gate("init --force", *paths).exit_code == 0
        return "gate.yaml"

    return run_init


def get_failed_limits(report):
    """Return the (class, metric, limit) of each failed check in `report`."""
    checks = filter_checks(report, status="fail")
    return {(check["class"], check["metric"], check["limit"]) for check in checks}


def test_excess_false_positives_fail_default_and_minimal_policies(init_policy):
    false_positives = [(f"c{index}", f"c{index}", "fraud", 3) for index in range(100)]
    baseline, candidate = make_prediction_tables(
        *make_unchanged_row_specs(class_count=100, correct_count=197),
        *false_positives,
        ("fraud", "fraud", "fraud", 20),
    )
    minimal_policy = make_policy(sorted(set(baseline["truth"])))

    for policy in (init_policy(baseline), minimal_policy):
        for baseline_input in (baseline, gate.score(baseline)):
            report = gate.check(policy, baseline_input, candidate)
            assert report.verdict == "fail"
            assert report.lost == ["fraud"]

    text = " ".join(render(report, "text").split())
    assert "swamped by false positives, so F1 fell 1.000 -> 0.118" in text
    assert "false positives 0 -> 300, the new ones from c0 (3), c1 (3), c10 (3) and 97 more" in text


def test_lowered_decision_threshold_fails_precision_limit(init_policy):
    baseline, candidate = make_prediction_tables(
        ("yes", "yes", "yes", 40),
        ("yes", "no", "yes", 15),
        ("yes", "no", "no", 5),
        ("no", "yes", "yes", 80),
        ("no", "no", "yes", 105),
        ("no", "no", "no", 755),
    )
    report = gate.check(init_policy(baseline), baseline, candidate)
    assert ("yes", "precision", "max_drop") in get_failed_limits(report)


def test_twelve_negative_flips_in_one_of_77_classes_are_significant(init_policy):
    baseline, candidate = make_prediction_tables(
        *make_unchanged_row_specs(class_count=76, correct_count=36, error_count=4),
        ("x", "x", "x", 24),
        ("x", "x", "c0", 12),
        ("x", "c0", "c0", 4),
    )

    report = gate.check(init_policy(baseline), baseline, candidate)

    check = get_single_check(report, label="x", metric="recall", limit="max_drop")
    assert check["status"] == "fail"
    assert check["p_value"] == 0.5**12
    assert check["message"].endswith("(beyond chance, p = 0.00024)")


def test_small_drop_in_every_class_fails_accuracy_limit_against_snapshot(init_policy):
    class_count = 77
    support = 40
    negative_flips = []
    both_correct = []
    both_wrong = []
    for index in range(class_count):
        label = f"c{index}"
        next_label = f"c{(index + 1) % class_count}"
        flip_count = 2 if index < 22 else 1
        error_count = 4 if index < 28 else 5
        negative_flips.append((label, label, next_label, flip_count))
        both_correct.append((label, label, label, support - flip_count - error_count))
        both_wrong.append((label, next_label, next_label, error_count))
    baseline, candidate = make_prediction_tables(*negative_flips, *both_correct, *both_wrong)

    report = gate.check(init_policy(baseline), gate.score(baseline), candidate)

    check = get_single_check(report, metric="accuracy", limit="max_drop")
    assert round(check["baseline"], 3) == 0.884
    assert round(check["candidate"], 3) == 0.852
    assert check["status"] == "fail"


def test_large_drop_on_fifteen_rows_fails_accuracy_limit_against_snapshot(init_policy):
    row_specs = []
    for label, wrong_label in ("ab", "bc", "ca"):
        row_specs += [(label, label, label, 1), (label, label, wrong_label, 4)]
    baseline, candidate = make_prediction_tables(*row_specs)

    report = gate.check(init_policy(baseline), gate.score(baseline), candidate)

    assert (None, "accuracy", "max_drop") in get_failed_limits(report)


def test_two_example_class_with_perfect_baseline_recall_can_be_lost(init_policy):
    baseline, candidate = make_prediction_tables(
        ("A", "A", "A", 500), ("B", "B", "B", 500), ("C", "C", "A", 2)
    )
    assert gate.check(init_policy(baseline), baseline, candidate).lost == ["C"]


def test_recall_minimum_stops_cumulative_drops_among_150_classes(init_policy):
    def make_table(true_positives):
        """Return a prediction table in which class x has `true_positives` of 16 examples."""
        table, _ = make_prediction_tables(
            *make_unchanged_row_specs(class_count=148, correct_count=16),
            ("weak", "weak", "weak", 1),
            ("weak", "c0", "c0", 15),
            ("x", "x", "x", true_positives),
            ("x", "c1", "c1", 16 - true_positives),
        )
        return table

    policy = init_policy(make_table(16))

    for baseline_true_positives, candidate_true_positives in ((16, 8), (8, 4), (4, 1)):
        baseline = make_table(baseline_true_positives)
        candidate = make_table(candidate_true_positives)
        assert ("x", "recall", "min") in get_failed_limits(gate.check(policy, baseline, candidate))


def test_losing_only_true_positive_of_rare_class_passes_and_skips_precision(init_policy):
    baseline, candidate = make_prediction_tables(
        *make_unchanged_row_specs(class_count=2, correct_count=200),
        ("rare", "rare", "c0", 1),
        ("rare", "c0", "c0", 17),
    )

    report = gate.check(init_policy(baseline), baseline, candidate)

    assert report.passed
    assert get_single_check(report, label="rare", metric="precision")["status"] == "skipped"


@pytest.mark.parametrize("report_format", ["text", "markdown"])
def test_insignificant_drops_pass_and_render_on_one_line_without_bounds(init_policy, report_format):
    negative_flips = [(f"c{index}", f"c{index}", f"c{index + 1}", 4) for index in range(6)]
    baseline, candidate = make_prediction_tables(
        *make_unchanged_row_specs(class_count=77, correct_count=32, error_count=4), *negative_flips
    )

    report = gate.check(init_policy(baseline), baseline, candidate)
    text = render(report, report_format)

    assert report.passed
    assert len(filter_checks(report, status="warn")) > 5
    assert len([line for line in text.splitlines() if "unconfirmed" in line]) == 1
    assert "bounds" not in text + "".join(check["message"] for check in filter_checks(report))
