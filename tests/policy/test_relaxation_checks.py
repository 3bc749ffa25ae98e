"""Changes to the baseline or the policy that relax the gate, and the checks that report them."""

from gate.integrations.git.baseline_update import build_relaxation_checks
from gate.policy.diff import find_relaxations
from gate.policy.loader import load_policy
from gate.policy.relaxation import PolicyRelaxation
from tests.helpers import (
    filter_checks,
    format_csv,
    get_single_check,
    make_policy,
    make_prediction_tables,
)

CHECK_COMMAND = "check -b base.csv --base-ref main --format json -c"


def test_relaxation_fails_by_default_and_warns_if_allowed():
    relaxations = [PolicyRelaxation("capability_relaxed")]
    assert build_relaxation_checks(relaxations, allows_loosening=False)[0].status == "fail"
    assert build_relaxation_checks(relaxations, allows_loosening=True)[0].status == "warn"


def test_lowering_minimum_or_parameter_of_parameterized_metric_is_relaxation():
    def make_minimum_policy(metric, minimum):
        return load_policy(make_policy(each_class={metric: {"min": minimum}}))

    base_policy = make_minimum_policy("recall_at_precision_0.9", 0.6)

    assert not find_relaxations(base_policy, make_minimum_policy("recall_at_precision_0.9", 0.7))
    assert find_relaxations(base_policy, make_minimum_policy("recall_at_precision_0.9", 0.5))
    assert find_relaxations(base_policy, make_minimum_policy("recall_at_precision_0.8", 0.6))


def test_replacing_baseline_with_one_that_is_worse_in_one_slice_is_relaxation(
    run_gate, write_file, run_git
):
    original, degraded = make_prediction_tables(
        ("a", "a", "a", 20, "x"), ("b", "b", "b", 20, "y"), ("b", "b", "a", 2, "y"), site=4
    )
    slices = {"columns": ["site"], "overall": {"accuracy": {"max_drop": 0}}}
    write_file("gate.yaml", make_policy(slices=slices))
    write_file("base.csv", format_csv(original))
    run_git("add", ".")
    run_git("commit", "-qm", "Add the gate")

    write_file("base.csv", format_csv(degraded))
    result = run_gate(CHECK_COMMAND, write_file("c.csv", format_csv(original)))

    assert get_single_check(result.json, status="fail")["limit"] == "loosening"


def test_replacing_baseline_with_one_that_has_worse_scores_is_relaxation(
    run_gate, write_file, run_git
):
    def format_scores(confidence):
        """Return CSV text of two rows that each give their true label the score `confidence`."""
        return format_csv({"id": [1, 2], "truth": ["a", "b"], "p": [1 - confidence, confidence]})

    limits = {"brier": {"max_rise": 0.01}}
    write_file("gate.yaml", make_policy(positive="b", input={"score": "p"}, overall=limits))
    write_file("base.csv", format_scores(0.9))
    run_git("add", ".")
    run_git("commit", "-qm", "Add the gate")
    candidate_path = write_file("c.csv", format_scores(0.95))

    for baseline_confidence, expected_count in ((0.6, 1), (0.95, 0)):
        write_file("base.csv", format_scores(baseline_confidence))
        result = run_gate(CHECK_COMMAND, candidate_path)
        assert len(filter_checks(result.json, limit="loosening")) == expected_count
