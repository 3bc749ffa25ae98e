"""Metrics of predicted labels, compared with worked examples and with scikit-learn."""

import json
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import gate
from tests.helpers import BASELINE_MATRIX, CANDIDATE_MATRIX, capture_error_message, make_policy

LABELS = ["a", "b", "c", "d"]
ROWS = st.lists(st.tuples(*[st.sampled_from(LABELS)] * 2), min_size=1, max_size=40)
"""Each row is a pair (true label, predicted label)."""
COST_POLICY = make_policy("ABC", costs={"matrix": {"C": 100}})


def score_rows(rows, **policy_keys):
    """Return the JSON result of `gate.score` on `rows` of (true label, predicted label)."""
    y_true, y_pred = zip(*rows, strict=True)
    table = {"truth": y_true, "prediction": y_pred}
    return gate.score(table, policy=make_policy(LABELS) | policy_keys).to_dict()


def serialize_metrics(result):
    """Return the overall and per-class metrics of `result` as JSON text with sorted keys."""
    return json.dumps([result["overall"], result["classes"]], sort_keys=True)


def compute_one_vs_rest_metrics(y_true, y_pred):
    """Return scikit-learn's one-vs-rest precision, recall, F1 and support for each of `LABELS`.

    An undefined value is NaN.
    """
    precision, recall, f1, support = metrics.precision_recall_fscore_support(
        y_true, y_pred, labels=LABELS, average=None, zero_division=np.nan
    )
    return {"precision": precision, "recall": recall, "f1": f1, "support": support}


def compute_specificities(y_true, y_pred):
    """Return the true negative rate TN / (TN + FP) of each of `LABELS`, or None if undefined."""
    matrices = metrics.multilabel_confusion_matrix(y_true, y_pred, labels=LABELS)
    return [tn / (tn + fp) if tn + fp else None for (tn, fp), _ in matrices]


def compute_overall_metrics(y_true, y_pred, averaged_labels):
    """Return scikit-learn's accuracy, Matthews correlation coefficient and balanced accuracy.

    Also return the macro, weighted and micro averages of precision, recall and F1 over
    `averaged_labels`. An undefined value is 0.
    """
    with warnings.catch_warnings(action="ignore"):
        values = {
            "accuracy": metrics.accuracy_score(y_true, y_pred),
            "mcc": metrics.matthews_corrcoef(y_true, y_pred),
            "balanced_accuracy": metrics.balanced_accuracy_score(y_true, y_pred),
        }
    for average in ("macro", "weighted", "micro"):
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(
            y_true, y_pred, labels=averaged_labels, average=average, zero_division=0
        )
        values[f"{average}_precision"] = precision
        values[f"{average}_recall"] = recall
        values[f"{average}_f1"] = f1
    return values


@pytest.mark.parametrize(
    ("matrix", "accuracy", "class_f1", "macro_f1", "weighted_f1", "total_cost"),
    [
        (BASELINE_MATRIX, 0.923, [0.960452, 0.643564, 0.571429], 0.725148, 0.928042, 275),
        (CANDIDATE_MATRIX, 0.965, [0.980822, 0.848485, 0], 0.609769, 0.959103, 1025),
    ],
)
def test_metrics_of_documents_example_match_known_values(
    matrix, accuracy, class_f1, macro_f1, weighted_f1, total_cost
):
    result = gate.score(matrix, policy=COST_POLICY).to_dict()

    overall = result["overall"]
    assert overall["accuracy"] == overall["micro_f1"] == accuracy
    assert [round(values["f1"], 6) for values in result["classes"].values()] == class_f1
    assert round(overall["macro_f1"], 6) == macro_f1
    assert round(overall["weighted_f1"], 6) == weighted_f1
    assert overall["total_cost"] == total_cost
    assert overall["mean_cost"] == total_cost / 1000

    # With the default cost of 1 per error, the mean cost is the zero-one loss.
    overall_with_unit_costs = gate.score(matrix, labels=list("ABC")).to_dict()["overall"]
    assert overall_with_unit_costs["mean_cost"] == pytest.approx(1 - accuracy)


def test_metrics_of_majority_class_predictor_match_known_values():
    table = {"truth": ["routine"] * 8 + ["urgent"] * 2, "prediction": ["routine"] * 10}

    result = gate.score(table, labels=["routine", "urgent"]).to_dict()

    assert result["overall"]["accuracy"] == 0.8
    assert result["overall"]["macro_f1"] == 4 / 9
    assert [values["f1"] for values in result["classes"].values()] == [16 / 18, 0]


def test_precision_is_undefined_for_class_that_is_never_predicted():
    values = gate.score(CANDIDATE_MATRIX, policy=COST_POLICY).to_dict()["classes"]["C"]

    assert values["precision"] is None
    assert values["f1"] == 0
    assert (values["tp"], values["fp"], values["fn"]) == (0, 0, 10)


def test_macro_average_includes_class_without_examples():
    assert gate.score([[5, 0], [0, 0]], list("ab")).to_dict()["overall"]["macro_f1"] == 0.5


@pytest.mark.parametrize(
    ("data", "labels", "expected_error"),
    [
        ({"truth": [], "prediction": []}, "ab", "no rows"),
        ([], "ab", "empty"),
        ({"truth": ["a"], "prediction": ["a", "b"]}, "ab", "differ in length"),
        ({"truth": ["a"], "prediction": ["z"]}, "ab", "unknown label 'z'"),
        ({"truth": ["a"], "prediction": ["a"]}, "aba", "'a' is listed twice"),
        ({"truth": ["a", None], "prediction": ["a", None]}, "ab", "empty truth"),
        (3, "ab", "expected a path"),
    ],
)
def test_score_rejects_invalid_input_with_value_error(data, labels, expected_error):
    assert expected_error in capture_error_message(data, list(labels), function=gate.score)
    assert issubclass(gate.GateError, ValueError)


def test_abstentions_are_false_negatives_but_not_false_positives():
    rows = [("a", "a")] * 5 + [("a", "")] * 3 + [("a", "unsure")] * 2
    costs = {"matrix": {"a": {"unsure": 0.5}}, "default": 2}

    result = score_rows(rows, abstain=["", "unsure"], costs=costs)

    assert result["classes"]["a"]["recall"] == 0.5
    assert result["overall"]["coverage"] == 0.5
    assert result["overall"]["micro_precision"] == 1
    assert result["overall"]["total_cost"] == 7  # 3 * 2 + 2 * 0.5


@pytest.mark.parametrize(
    ("costs", "expected_cost"),
    [
        ({"matrix": {"a": 9}}, 9),
        ({"matrix": {"a": {"b": 9}}}, 1),
        ({"matrix": {"a": {"b": 9, "c": 3, "d": 3}}}, 9),
        (
            {
                "labels": LABELS[::-1],
                "matrix": [[0, 1, 1, 1], [1, 0, 1, 1], [1, 1, 0, 1], [7, 7, 7, 0]],
            },
            7,
        ),
    ],
)
def test_abstention_cost_is_derived_from_other_errors_of_true_class(costs, expected_cost):
    result = score_rows([("a", "?")], abstain=["?"], costs=costs)
    assert result["overall"]["total_cost"] == expected_cost


@given(ROWS, st.sets(st.sampled_from(LABELS), max_size=2))
def test_class_and_overall_metrics_match_scikit_learn(rows, excluded_labels):
    y_true, y_pred = zip(*rows, strict=True)

    result = score_rows(rows, average_without=sorted(excluded_labels))

    for name, class_values in compute_one_vs_rest_metrics(y_true, y_pred).items():
        expected = [None if np.isnan(value) else pytest.approx(value) for value in class_values]
        assert [result["classes"][label][name] for label in LABELS] == expected

    specificities = [result["classes"][label]["specificity"] for label in LABELS]
    assert specificities == compute_specificities(y_true, y_pred)

    averaged_labels = [label for label in LABELS if label not in excluded_labels]
    expected = compute_overall_metrics(y_true, y_pred, averaged_labels)
    assert {name: result["overall"][name] or 0 for name in expected} == pytest.approx(expected)


@given(ROWS, st.randoms())
def test_metrics_are_invariant_to_row_order_label_order_and_input_format(rows, rng):
    snapshot = score_rows(rows)
    expected = serialize_metrics(snapshot)
    shuffled_labels = rng.sample(LABELS, 4)
    shuffled_rows = rng.sample(rows, len(rows))

    assert serialize_metrics(score_rows(shuffled_rows, labels=shuffled_labels)) == expected

    matrix = [
        [rows.count((truth, prediction)) for prediction in shuffled_labels]
        for truth in shuffled_labels
    ]
    aggregated_rows = [
        {"truth": truth, "prediction": prediction, "n": rows.count((truth, prediction))}
        for truth, prediction in set(rows)
    ]
    for data in ({"labels": shuffled_labels, "matrix": matrix}, aggregated_rows, snapshot):
        assert serialize_metrics(gate.score(data, LABELS).to_dict()) == expected


@given(ROWS)
def test_duplicating_rows_changes_no_overall_metric_except_total_cost(rows):
    original = score_rows(rows)["overall"]
    duplicated = score_rows(rows * 2)["overall"]

    assert duplicated == original | {"total_cost": 2 * original["total_cost"]}


def test_matthews_correlation_treats_abstention_as_additional_class():
    rows = [("a", "a")] * 4 + [("a", "?"), ("b", "?"), ("b", "b"), ("b", "a")]
    y_true, y_pred = zip(*rows, strict=True)
    expected = metrics.matthews_corrcoef(y_true, y_pred)

    assert score_rows(rows, abstain=["?"])["overall"]["mcc"] == pytest.approx(expected)


def test_matthews_correlation_accepts_limits_only_within_its_range():
    policy = make_policy(
        overall={"mcc": {"min": -1, "max_drop": 2}}, capability={"exempt": ["a", "b"]}
    )
    assert gate.check(policy, [[1, 0], [0, 1]], [[0, 1], [1, 0]]).passed

    for limits in ({"min": -1.1}, {"min": 1.1}):
        invalid_policy = make_policy(overall={"mcc": limits})
        assert "from -1 to 1" in capture_error_message(invalid_policy, None, None, no_baseline=True)
