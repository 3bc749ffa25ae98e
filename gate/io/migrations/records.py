"""Adapt the sign-off records of earlier releases, so that they can be replayed and compared."""

from collections.abc import Mapping
from typing import Any


def migrate_record_options(predicate: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options with which this release repeats the check in a record's `predicate`."""
    options = dict(predicate["options"])
    if "new_baseline" not in options:
        # Release 0.1.0 has no --new-baseline: its --allow-loosening grants that as well.
        has_baseline = "baseline" in predicate["inputs"]
        options["new_baseline"] = bool(options.get("allow_loosening") and has_baseline)
    return options


def find_redefined_metrics(report: Mapping[str, Any], recorded_version: str) -> frozenset[str]:
    """Return the metrics in a recorded JSON `report` that this release computes differently.

    `recorded_version` is the release that wrote `report`. Release 0.1.0 counts a class with no
    examples as recall 0 in the balanced accuracy, and later releases omit the class.
    """
    if recorded_version != "0.1.0":
        return frozenset()
    models = [model for model in (report["baseline"], report["candidate"]) if model]
    if all(metrics["support"] for model in models for metrics in model["classes"].values()):
        return frozenset()
    return frozenset({"balanced_accuracy"})
