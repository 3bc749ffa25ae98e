"""Each column is loaded, aligned and counted once, and optional scores only explain a result."""

import random
from collections import Counter

import polars as pl
import pytest

import gate
from gate.comparison import run_pairs
from gate.dataframe import polars_backend
from gate.io import opening
from tests.helpers import drop_columns, format_csv, make_policy, select_rows

ROW_COUNT = 400
POLICY = make_policy(each_class={"recall": {"max_drop": 0.05}})
SCORE_COLUMNS = ["prob_a", "prob_b"]


def make_scored_table(shift):
    """Return predictions whose score for class b is lowered by `shift`."""
    generator = random.Random(0)
    truth = ["a", "b"] * (ROW_COUNT // 2)
    scores = [
        round(max(0.01, generator.uniform(0, 0.6) + 0.35 * (label == "b") - shift), 4)
        for label in truth
    ]
    return {
        "id": [f"e{index}" for index in range(ROW_COUNT)],
        "truth": truth,
        "prediction": ["b" if score > 0.5 else "a" for score in scores],
        "prob_a": [round(1 - score, 4) for score in scores],
        "prob_b": scores,
    }


BASELINE = make_scored_table(0)
CANDIDATE = make_scored_table(0.3)
INVALID_CANDIDATE = CANDIDATE | {"prob_b": [*CANDIDATE["prob_b"][:-1], float("nan")]}


@pytest.fixture
def operation_counts(monkeypatch):
    """Count the files that are opened, the columns that are loaded, and the later stages."""
    counts = Counter()

    def count_calls(module, function_name, list_keys):
        original_function = getattr(module, function_name)

        def call_and_count(*arguments, **keywords):
            counts.update(list_keys(*arguments))
            return original_function(*arguments, **keywords)

        monkeypatch.setattr(module, function_name, call_and_count)

    def list_loaded_columns(table, roles, hash_ids, vector_columns, *_):
        indices = [*roles.values(), *vector_columns.get("scores", ())]
        return [(table.name, table.header[index]) for index in indices]

    count_calls(opening, "load_input", lambda role, *_: [f"open {role}"])
    count_calls(polars_backend, "read_columns", list_loaded_columns)
    count_calls(run_pairs, "align_pair", lambda *_: ["align"])
    count_calls(run_pairs, "aggregate_counts", lambda *_: ["aggregate"])
    return counts


def check_files(write_file, baseline, candidate, policy=POLICY):
    baseline_path = write_file("old.csv", format_csv(baseline))
    return gate.check(policy, baseline_path, write_file("new.csv", format_csv(candidate)))


def build_expected_counts(column_names):
    columns = [(path, name) for path in ("old.csv", "new.csv") for name in column_names]
    return Counter(["open baseline", "open candidate", "align", "aggregate", *columns])


def test_failing_check_with_scores_loads_each_column_once(write_file, operation_counts):
    report = check_files(write_file, BASELINE, CANDIDATE)

    assert list(report.data.diagnostics.threshold_recommendations) == ["b"]
    assert operation_counts == build_expected_counts(BASELINE)


def test_passing_check_reads_no_optional_scores(write_file, operation_counts):
    report = check_files(write_file, BASELINE, BASELINE)

    assert report.passed
    assert operation_counts == build_expected_counts(drop_columns(BASELINE, *SCORE_COLUMNS))
    assert report.to_dict()["inputs"]["candidate"]["unused_columns"] == SCORE_COLUMNS


def test_unlabelled_check_with_invalid_scores_loads_each_column_once(write_file, operation_counts):
    tables = [drop_columns(table, "truth") for table in (BASELINE, INVALID_CANDIDATE)]

    report = check_files(write_file, *tables, policy=make_policy(test_set="unlabelled"))

    assert report.data.diagnostics.score_difference is None
    assert operation_counts == build_expected_counts(tables[0])


def test_report_lists_scores_that_a_recommendation_used(write_file):
    report = check_files(write_file, BASELINE, CANDIDATE).to_dict()

    for role in ("baseline", "candidate"):
        assert report["inputs"][role]["columns"]["scores"] == "prob_{label}"
        assert report["inputs"][role]["unused_columns"] == []


def test_invalid_optional_scores_are_unused_and_keep_the_verdict(write_file):
    report = check_files(write_file, BASELINE, INVALID_CANDIDATE)

    assert report.verdict == "fail"
    assert not report.data.diagnostics.threshold_recommendations
    assert report.to_dict()["inputs"]["candidate"]["unused_columns"] == SCORE_COLUMNS


def test_score_ignores_invalid_optional_scores():
    expected = gate.score(drop_columns(CANDIDATE, *SCORE_COLUMNS)).to_dict()["overall"]

    assert gate.score(INVALID_CANDIDATE).to_dict()["overall"] == expected


def add_weights(table):
    return table | {"weight": [1 + index % 3 for index in range(ROW_COUNT)]}


@pytest.mark.parametrize(
    ("baseline", "candidate", "policy_keys"),
    [
        (BASELINE, select_rows(CANDIDATE, range(ROW_COUNT)[::-1]), {}),
        (select_rows(BASELINE, range(300)), CANDIDATE, {"test_set": "may_grow"}),
        (BASELINE, select_rows(CANDIDATE, range(20, ROW_COUNT)), {"test_set": "may_change"}),
        (
            drop_columns(BASELINE, "id"),
            drop_columns(select_rows(CANDIDATE, range(ROW_COUNT)[::-1]), "id"),
            {},
        ),
        (add_weights(BASELINE), add_weights(CANDIDATE), {"input": {"weight": "weight"}}),
        (
            BASELINE | {"truth": ["skip"] * 9 + BASELINE["truth"][9:]},
            CANDIDATE | {"truth": ["skip"] * 9 + CANDIDATE["truth"][9:]},
            {"ignore": ["skip"]},
        ),
    ],
    ids=["reordered", "added-rows", "removed-rows", "unpaired", "weighted", "ignored-rows"],
)
def test_optional_scores_give_the_recommendation_of_required_scores(
    baseline, candidate, policy_keys
):
    def compute_recommendations(policy):
        report = gate.check(policy, pl.DataFrame(baseline), pl.DataFrame(candidate))
        return report.data.diagnostics.threshold_recommendations

    policy = POLICY | policy_keys
    expected = compute_recommendations(policy | {"overall": {"brier": {"max": 1}}})

    assert expected["b"].baseline_average_precision is not None
    assert compute_recommendations(policy) == expected
