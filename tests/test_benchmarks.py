"""The simulations in benchmarks/ run against the current internals. No test here measures time."""

from importlib import import_module

import numpy as np
import pytest

from tests.helpers import ROOT


@pytest.fixture
def import_benchmark(monkeypatch):
    """Return a function that imports a script of benchmarks/ by its module name."""
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.setattr("sys.argv", ["benchmark"])
    return import_module


@pytest.mark.parametrize("paired", [True, False])
def test_evidence_benchmark_detects_large_recall_drop(import_benchmark, monkeypatch, paired):
    evidence = import_benchmark("evidence")
    monkeypatch.setattr(evidence, "VERDICT_TRIAL_COUNT", 2)
    regressed_rates = evidence.ClassRates(0.9, 0.5, 0)

    assert evidence.estimate_failure_rate(3, 200, regressed_rates, "significant", paired) == 1


def test_group_bounds_benchmark_gets_interval_for_each_metric(import_benchmark):
    group_bounds = import_benchmark("group_bounds")
    rng = np.random.default_rng(0)

    checks = group_bounds.simulate_checks(rng, 20, 0.2, group_bounds.NO_REGRESSION)

    assert {check.metric for check in checks if check.interval} == set(group_bounds.METRICS)


def test_slice_search_benchmark_finds_regressed_slice(import_benchmark):
    assert import_benchmark("slice_search").run_trial(0, {"c6": 1})
