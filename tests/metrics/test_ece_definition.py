"""The bins and the confidence values from which the expected calibration error is computed."""

import numpy as np
import pytest

import gate
from tests.helpers import make_policy


def test_ece_uses_fifteen_bins_of_equal_width():
    """The only bin edge between these confidences is 14/15, which separates 0.93 from 0.935."""
    confidences = np.array([0.93, 0.93, 0.935, 0.935, 1])
    table = {"truth": list("aaaab"), "scores": np.column_stack([confidences, 1 - confidences])}

    ece = gate.score(table, policy=make_policy()).to_dict()["overall"]["ece"]

    assert ece == pytest.approx((2 * 0.07 + (1 - 2 * 0.065)) / 5)


def test_ece_treats_top_score_as_confidence_of_predicted_label():
    table = {"truth": list("abca"), "prediction": list("abcb"), "sure": [0.9] * 4}
    result = gate.score(table, policy=make_policy("abc", input={"top_score": "sure"})).to_dict()
    assert result["overall"]["ece"] == pytest.approx(0.9 - 3 / 4)
