"""Multiple training runs per model (`gate.Runs`), where a drop must exceed the seed variance."""

import json
from functools import partial
from itertools import product

import jsonschema
import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

import gate
from gate.render import FORMATS, render
from gate.report.schema import REPORT_SCHEMA
from gate.rules.results import select_limit_results
from gate.stats.distributions import compute_t_cdf
from gate.stats.multiple_testing import count_testable_hypotheses
from tests.helpers import (
    capture_error_message,
    drop_columns,
    filter_checks,
    get_single_check,
    make_param,
    make_policy,
    make_scored_examples,
    select_rows,
    simulate_training_run,
)

ROW_COUNT = 800  # of each table from `simulate_training_run`
DROP_LIMIT = {"max_drop": 0.05}
POLICY = make_policy(
    "abcd",
    evidence="significant",
    confidence=0.975,
    each_class={"recall": DROP_LIMIT, "precision": DROP_LIMIT},
)
CAPABILITY_ONLY_POLICY = make_policy("abcd")
NOISY_RECALLS = (0.95, 0.75, 0.9, 0.7, 0.85)
STABLE_RECALLS = (0.9,) * 5


def make_runs(*recalls, first_seed=0, transform=lambda run: run):
    """Return one run for each of `recalls`, which is the approximate recall of its class a.

    The seeds are consecutive from `first_seed`, and `transform` is applied to each run's table.
    """
    seeded_recalls = enumerate(recalls, start=first_seed)
    return gate.Runs(
        [transform(simulate_training_run(seed, a=recall)) for seed, recall in seeded_recalls]
    )


def make_candidate_runs(*recalls, **options):
    """Return runs like `make_runs`, with seeds that a baseline of up to five runs does not use."""
    return make_runs(*recalls, first_seed=5, **options)


def convert_to_matrix(run):
    pairs = list(zip(run["truth"], run["prediction"], strict=True))
    matrix = [[pairs.count((truth, prediction)) for prediction in "abcd"] for truth in "abcd"]
    return {"labels": list("abcd"), "matrix": matrix}


def map_labels(format_label, run):
    """Return `run` with `format_label` applied to each true and predicted label."""
    return run | {name: list(map(format_label, run[name])) for name in ("truth", "prediction")}


# Reports and input validation


def test_reported_metric_is_mean_over_runs():
    baseline = make_runs(*NOISY_RECALLS)
    candidate = make_candidate_runs(0.8, 0.7, 0.9)

    report = gate.check(POLICY, baseline, candidate).to_dict()

    jsonschema.validate(report, REPORT_SCHEMA)
    for name, runs in (("baseline", baseline), ("candidate", candidate)):
        model = report[name]
        expected = [
            f1_score(run["truth"], run["prediction"], average="macro") for run in runs.inputs
        ]
        assert model["runs"] == len(expected)
        assert model["overall"]["macro_f1"] == pytest.approx(np.mean(expected))
        assert [run["overall"]["macro_f1"] for run in model["each_run"]] == pytest.approx(expected)
        class_a = model["classes"]["a"]
        assert class_a["tp"] / class_a["support"] == pytest.approx(class_a["recall"])


def test_single_run_gives_same_checks_as_plain_table():
    baseline = simulate_training_run(0)
    candidate = simulate_training_run(1, a=0.7)

    table_report = gate.check(POLICY, baseline, candidate)
    runs_report = gate.check(POLICY, gate.Runs([baseline]), gate.Runs([candidate]))

    assert runs_report.to_dict()["checks"] == table_report.to_dict()["checks"]
    assert table_report.to_dict()["candidate"]["runs"] == 1
    assert "more runs would rule out an unlucky seed" in render(table_report, "text")


def test_html_report_plots_each_run():
    report = gate.check(POLICY, make_runs(*NOISY_RECALLS), make_candidate_runs(0.8, 0.7, 0.9))
    plot_count = 6  # 2 overall metrics, and the recall of 4 classes

    page = render(report, "html")

    section = page.partition('<section id="runs">')[2].partition("</section>")[0]
    assert section.count("<title>baseline run") == 5 * plot_count
    assert section.count("<title>candidate run") == 3 * plot_count


def test_check_rejects_runs_with_different_formats_or_rows():
    run = simulate_training_run(7)

    def capture_error_with(second_run):
        return capture_error_message(POLICY, run, gate.Runs([run, second_run]))

    assert "save all runs alike" in capture_error_with(drop_columns(run, "id"))
    assert "save all runs alike" in capture_error_with(convert_to_matrix(run))
    assert "quoted glob" in capture_error_with(select_rows(run, range(700)))


def test_runs_constructor_rejects_string_duplicate_paths_and_empty_list():
    assert "takes a list" in capture_error_message("a.csv", function=gate.Runs)
    assert "two runs" in capture_error_message(["a.csv", "./a.csv"], function=gate.Runs)
    assert "from 1 to" in capture_error_message([], function=gate.Runs)


# Significance

SHUFFLE_RNG = np.random.default_rng(0)
# Each value is (extra policy keys, a function that transforms one run's table).
INPUT_VARIANTS = {
    "plain": ({}, lambda run: run),
    "shuffled": ({}, lambda run: select_rows(run, SHUFFLE_RNG.permutation(ROW_COUNT))),
    "no ids": ({}, lambda run: drop_columns(run, "id")),
    "label sets": ({"task": "multi_label"}, partial(map_labels, lambda label: json.dumps([label]))),
    "spans": ({"task": "spans"}, partial(map_labels, lambda label: f"O B-{label}")),
    "groups": ({"input": {"group": "g"}}, lambda run: run | {"g": np.arange(ROW_COUNT) // 8}),
    "weights": ({"input": {"weight": "w"}}, lambda run: run | {"w": 1 + np.arange(ROW_COUNT) % 3}),
    "matrices": ({}, convert_to_matrix),
    "slices": (
        {
            "each_class": None,
            "slices": {"columns": ["s"], "overall": {"accuracy": {"max_drop": 0.02}}},
        },
        lambda run: run | {"s": np.where(np.array(run["truth"]) == "a", "x", "y")},
    ),
}


@pytest.mark.parametrize(
    "variant", [make_param(index < 2, variant) for index, variant in enumerate(INPUT_VARIANTS)]
)
def test_drop_fails_only_if_it_exceeds_seed_variance(variant):
    policy_keys, transform = INPUT_VARIANTS[variant]

    def check_against(baseline_recalls, candidate):
        baseline = make_runs(*baseline_recalls, transform=transform)
        return gate.check(POLICY | policy_keys, baseline, candidate)

    slightly_worse = make_candidate_runs(0.72, 0.78, 0.72, transform=transform)
    assert check_against(STABLE_RECALLS, slightly_worse).verdict == "fail"

    report = check_against(NOISY_RECALLS, slightly_worse)
    assert report.passed
    assert any(check["unconfirmed"] for check in filter_checks(report, status="warn"))
    assert all(render(report, format_name) for format_name in FORMATS)

    much_worse = make_candidate_runs(0.45, 0.5, 0.45, transform=transform)
    assert check_against(NOISY_RECALLS, much_worse).verdict == "fail"


def test_seed_and_sampling_p_values_match_reference_formulas():
    """The references are a moderated t-test over runs, and a simulated sign-flip test over rows."""
    baseline = make_runs(*NOISY_RECALLS)
    candidate = make_candidate_runs(0.6, 0.7, 0.65)
    y_true = np.array(baseline.inputs[0]["truth"])
    # Rows 0-4 are the baseline's runs, and rows 5-7 are the candidate's.
    y_pred = np.array([run["prediction"] for run in (*baseline.inputs, *candidate.inputs)])
    residual_df = 6  # 8 runs, minus 2 means
    prior_df = 2  # 0.5 per class
    total_df = 8

    def compute_pooled_variance(values):
        return (values[:5].var(axis=0) * 5 + values[5:].var(axis=0) * 3) / residual_df

    def compute_variances(label, metric):
        """Return the observed between-run variance, and that expected of independent rows."""
        is_predicted = y_pred == label
        is_positive = y_true == label
        tp = (is_predicted & is_positive).sum(1)
        fp = (is_predicted & ~is_positive).sum(1)
        if metric == "recall":
            values = tp / is_positive.sum()
            gradient = is_positive / is_positive.sum()
        else:
            values = tp / (tp + fp)
            gradient = np.where(is_positive, fp.mean(), -tp.mean()) / (tp + fp).mean() ** 2
        row_variances = compute_pooled_variance(is_predicted * gradient)
        return compute_pooled_variance(values), row_variances.sum()

    dispersions = [
        np.divide(*compute_variances(label, metric))
        for label, metric in product("abcd", ("recall", "precision"))
    ]
    prior_dispersion = max(np.mean(dispersions), 1)
    observed, expected = compute_variances("a", "recall")
    moderated = (prior_df * prior_dispersion * expected + residual_df * observed) / total_df
    difference_variance = max(moderated, expected) * (1 / 5 + 1 / 3)
    is_true_positive = (y_pred == "a")[:, y_true == "a"]
    row_gains = is_true_positive[5:].mean(0) - is_true_positive[:5].mean(0)
    expected_seed_p = stats.t.cdf(row_gains.mean() / difference_variance**0.5, total_df)
    null_totals = np.random.default_rng(0).choice([-1, 1], (20_000, len(row_gains))) @ row_gains
    expected_sampling_p = (null_totals <= row_gains.sum()).mean()

    (recall_check,) = (
        check
        for check in select_limit_results(gate.check(POLICY, baseline, candidate).data.checks)
        if check.is_violated and check.identity[1:3] == (("a", None), "recall")
    )

    assert recall_check.estimate.seed_p_value == pytest.approx(expected_seed_p, rel=1e-6)
    assert recall_check.estimate.sampling_p_value == pytest.approx(expected_sampling_p, abs=1e-3)


@pytest.mark.parametrize(
    ("t_statistic", "degrees_of_freedom"), [*product((-30, -3.1, -0.01, 0, 2), (1.5, 8, 200))]
)
def test_student_t_cdf_equals_scipy(t_statistic, degrees_of_freedom):
    expected = stats.t.cdf(t_statistic, degrees_of_freedom)
    assert compute_t_cdf(t_statistic, degrees_of_freedom) == pytest.approx(expected)


def test_tarone_correction_excludes_tests_that_cannot_reach_significance():
    """The first argument holds the minimum attainable p-value of each test."""
    assert count_testable_hypotheses([0, 0, 0], 0.05) == 3
    assert count_testable_hypotheses([0.001, 0.5, 0.25, 1], 0.05) == 1
    assert count_testable_hypotheses([0.001, 0.03, 0.03], 0.05) == 2


def test_few_rows_that_regress_in_every_run_are_not_significant():
    """At an alpha of 0.025, five rows (p = 1/32) are within sampling error, and six are not."""
    policy = POLICY | {"each_class": {"recall": {"max_drop": 0}}}
    baseline = simulate_training_run(0)
    true_positive_indices = [
        index
        for index in range(ROW_COUNT)
        if baseline["truth"][index] == baseline["prediction"][index] == "a"
    ]

    def check_regression(row_count):
        predictions = list(baseline["prediction"])
        for index in true_positive_indices[:row_count]:
            predictions[index] = "b"
        candidate = baseline | {"prediction": predictions}
        return gate.check(policy, gate.Runs([baseline] * 3), gate.Runs([candidate] * 3))

    assert check_regression(5).passed
    assert not check_regression(6).passed


def test_drop_in_median_run_fails_despite_high_candidate_variance():
    assert not gate.check(POLICY, make_runs(*STABLE_RECALLS), make_candidate_runs(0.55, 0.6, 1))
    assert not gate.check(POLICY, make_runs(0.9), make_candidate_runs(0.5, 0.55, 1))


def test_proven_evidence_includes_seed_variance():
    policy = make_policy("abcd", evidence="proven", each_class={"recall": {"max_drop": 0.1}})

    report = gate.check(policy, make_runs(*STABLE_RECALLS), make_candidate_runs(*STABLE_RECALLS))
    assert report.verdict == "pass"

    report = gate.check(policy, make_runs(*NOISY_RECALLS), make_candidate_runs(0.95, 0.7))
    assert report.verdict == "inconclusive"


def test_auc_drop_fails_only_if_it_exceeds_seed_variance():
    def make_scored_run(signal):
        noise_seed = int(signal * 100)
        y_true, scores = make_scored_examples("abcd", ROW_COUNT, 1, signal, noise_seed=noise_seed)
        return {"truth": y_true, "scores": scores}

    def make_scored_runs(*signals):
        return gate.Runs([make_scored_run(signal) for signal in signals])

    policy = make_policy("abcd", evidence="significant", overall={"macro_auc": {"max_drop": 0.01}})

    assert not gate.check(policy, make_scored_runs(2.01, 2.02, 2.03), make_scored_runs(1.61, 1.62))
    assert gate.check(policy, make_scored_runs(2.4, 1.55, 2.03), make_scored_runs(1.61, 1.92))


def test_removing_rows_does_not_hide_drop_across_runs():
    policy = POLICY | {"test_set": "may_change"}
    baseline = make_runs(*STABLE_RECALLS)
    worse_runs = make_candidate_runs(0.7, 0.7, 0.7).inputs
    # Class a is the first 200 rows. Those that any run misclassifies are removed.
    remaining_indices = [
        index
        for index in range(ROW_COUNT)
        if index >= 200 or all(run["prediction"][index] == "a" for run in worse_runs)
    ]
    candidate = gate.Runs([select_rows(run, remaining_indices) for run in worse_runs])

    report = gate.check(policy, baseline, candidate)
    assert {check["metric"] for check in filter_checks(report, status="fail")} == {"test_set"}

    without_two_rows = make_candidate_runs(
        0.9, 0.9, transform=lambda run: select_rows(run, range(2, ROW_COUNT))
    )
    assert gate.check(policy, baseline, without_two_rows)


# The capability rule


def test_capability_rule_compares_median_candidate_run_with_worst_baseline_run():
    baseline = make_runs(0.9, 0.6, 0.9)

    def check_recalls(*recalls):
        return gate.check(CAPABILITY_ONLY_POLICY, baseline, make_candidate_runs(*recalls))

    assert check_recalls(0.4, 0.4, 0.4).lost == []
    assert check_recalls(0.9, 0.1, 0.1).lost == ["a"]

    report = check_recalls(0.9, 0, 0.9)
    assert report.passed
    warning = get_single_check(report, status="warn")
    assert "lost by candidate run 2, but not by the median run" in warning["message"]
    assert "some runs lose a" in report.summary


def test_capability_rule_takes_mean_of_two_runs_as_median():
    baseline = make_runs(*STABLE_RECALLS)
    assert gate.check(CAPABILITY_ONLY_POLICY, baseline, make_candidate_runs(0, 0.5)).lost == ["a"]
    assert gate.check(CAPABILITY_ONLY_POLICY, baseline, make_candidate_runs(0.1, 0.9)).lost == []


def test_zero_recall_fails_even_if_one_baseline_run_has_zero_recall():
    baseline = make_runs(0.9, 0.9, 0)
    assert not gate.check(POLICY, baseline, make_candidate_runs(0, 0, 0))

    report = gate.check(POLICY, baseline, make_candidate_runs(0, 0))
    check = get_single_check(report, label="a", limit="capability")
    assert "as in the baseline's worst run" in check["message"]


def test_capability_rule_fails_runs_that_each_lose_different_class():
    runs = [simulate_training_run(5 + index, **{label: 0}) for index, label in enumerate("abc")]
    report = gate.check(CAPABILITY_ONLY_POLICY, make_runs(*STABLE_RECALLS), gate.Runs(runs))
    assert report.lost == ["a", "b", "c"]


def test_class_below_min_recall_is_lost_despite_few_groups():
    """The capability rule tests significance on rows, so three groups do not exempt the class."""
    policy = make_policy("abcd", capability={"min_recall": 0.2}, input={"group": "g"})
    group_column = {"g": np.arange(ROW_COUNT) % 3}
    baseline = simulate_training_run(0, a=0.15) | group_column
    candidate = simulate_training_run(0, a=0) | group_column

    assert gate.check(policy, baseline, candidate).lost == ["a"]


# Sanity checks on individual runs


@pytest.mark.parametrize("recalls", [dict.fromkeys("abcd", 0.25), dict.fromkeys("abcd", 0.6)])
def test_degenerate_run_fails_as_candidate_and_is_rejected_as_baseline(recalls):
    stable_runs = make_runs(*STABLE_RECALLS)
    with_degenerate_run = gate.Runs(
        [simulate_training_run(7), simulate_training_run(8, **recalls), simulate_training_run(9)]
    )

    report = gate.check(CAPABILITY_ONLY_POLICY, stable_runs, with_degenerate_run)

    assert "candidate run 2 has collapsed" in get_single_check(report, status="fail")["message"]
    assert "baseline run 2" in capture_error_message(POLICY, with_degenerate_run, stable_runs)


def test_run_with_predictions_equal_to_truth_is_inconclusive():
    run = simulate_training_run(7)
    candidate = gate.Runs([simulate_training_run(8), run | {"prediction": run["truth"]}])
    assert gate.check(POLICY, make_runs(*STABLE_RECALLS), candidate).verdict == "inconclusive"


def test_run_shared_by_baseline_and_candidate_is_reported_as_identical():
    report = gate.check(POLICY, make_runs(0.9, 0.9), make_runs(0.9, 0.88))
    assert "in some runs" in get_single_check(report, limit="identical")["message"]
