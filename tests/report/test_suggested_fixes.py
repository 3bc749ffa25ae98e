"""The fixes that reports and error messages suggest are correct, and apply to the input."""

import numpy as np
import pytest

import gate
from tests.helpers import (
    capture_error_message,
    compute_softmax,
    get_single_check,
    make_policy,
    make_prediction_tables,
    make_scored_examples,
)
from tests.report.row_specs import make_correct_rows


def test_slice_search_suggests_adding_column_to_existing_slice_columns():
    baseline, candidate = make_prediction_tables(
        *make_correct_rows("abcde", 100, "web"),
        *((label, label, "e", 10, "app") for label in "abcd"),
        channel=4,
    )
    baseline["lang"] = candidate["lang"] = ["de", "en"] * 270
    slices = {"columns": ["lang"], "overall": {"accuracy": {"max_drop": 0.5}}}

    report = gate.check(make_policy("abcde", slices=slices), baseline, candidate)
    message = get_single_check(report, limit="search")["message"]
    assert message.endswith("To guard them, add channel to slices.columns")

    slices["columns"].append("channel")
    assert not gate.check(make_policy("abcde", slices=slices), baseline, candidate)


def test_no_threshold_is_recommended_when_recall_of_both_classes_drops():
    policy = make_policy(each_class={"recall": {"max_drop": 0.05}})
    y_true, baseline_scores = make_scored_examples("ab", 2000, seed=1, signal=1.8)
    _, candidate_scores = make_scored_examples("ab", 2000, seed=1, signal=1.25)
    baseline = {"truth": y_true, "scores": baseline_scores}
    candidate = {"truth": y_true, "scores": candidate_scores}

    report = gate.check(policy, baseline, candidate).to_dict()

    assert report["cause"]["kind"] == "most classes"
    assert report["rescue"] == {}


@pytest.mark.parametrize("seed", range(5))
def test_recommended_offset_for_rounded_logits_is_short_and_gives_reported_true_positives(seed):
    y_true, scores = make_scored_examples("abc", 600, seed, signal=2.5)
    baseline_logits = np.log(scores).round(1).astype(np.float32)
    candidate_logits = baseline_logits - np.float32([0, 4.7, 0])
    baseline = {"truth": y_true, "scores": baseline_logits}
    candidate = {"truth": y_true, "scores": candidate_logits}

    report = gate.check(make_policy("abc"), baseline, candidate, scale="logit")

    recommendation = report.to_dict()["rescue"]["b"]
    assert len(repr(recommendation["offset"])) <= 5
    corrected_logits = candidate_logits + np.array([0, recommendation["offset"], 0])
    predicted_indices = compute_softmax(corrected_logits).argmax(axis=1)
    true_positives = np.count_nonzero((predicted_indices == 1) & (np.array(y_true) == "b"))
    assert recommendation["found"] == true_positives


def test_inconclusive_check_states_required_sample_size_for_class_and_in_total():
    policy = make_policy(evidence="proven", classes={"a": {"recall": {"min": 0.6}}})

    report = gate.check(policy, None, [[8, 2], [0, 990]], no_baseline=True)

    message = get_single_check(report, status="inconclusive")["message"]
    assert "about 21 examples of this class, or 2,100 in all, would settle it" in message


def test_error_hint_shell_quotes_column_name():
    table = {"truth": list("aabb"), "prediction": list("abab"), "it's $(n)": [5, 1, 2, 7]}
    assert r"--count-column 'it'\''s $(n)'" in capture_error_message(make_policy(), table, table)
