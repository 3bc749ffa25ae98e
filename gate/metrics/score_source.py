"""The interface through which metrics of scores are obtained.

Metrics such as AUC cannot be computed from counts. A `ScoreSource` either computes them from the
rows on demand, or looks them up in a snapshot.
"""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple, Protocol

from gate.errors import Diagnostic


class VarianceEstimate(NamedTuple):
    """The sampling uncertainty of a metric of scores.

    Snapshots store the fields in this order.

    Attributes:
        variance: The estimated sampling variance of the value.
        unit_count: The number of examples of the class, or of groups that contain such examples.
        pseudo_count_effect: How far the value could move if the test set had one more sampling
            unit with a worst-case outcome. It keeps a confidence interval from having zero width.
    """

    variance: float
    unit_count: int
    pseudo_count_effect: float


class ScoreSource(Protocol):
    """The metrics of one model's scores. The label None selects an overall metric."""

    def find_missing_input(self, metric_name: str) -> Diagnostic | None:
        """Return the reason why `metric_name` cannot be computed, or None if it can."""

    def compute_value(self, metric_name: str, label: str | None) -> Fraction | None:
        """Return the value of `metric_name` for `label`, or None if it is undefined."""

    def estimate_variance(
        self, metric_name: str, label: str | None, baseline_factor: float = 0
    ) -> VarianceEstimate:
        """Return the sampling uncertainty of `metric_name` for `label`.

        The statistic is this model's value - `baseline_factor` * the baseline's value. A nonzero
        factor requires paired rows.
        """


class StoredScores(NamedTuple):
    """The `ScoreSource` of a snapshot.

    Attributes:
        source_name: The name of the snapshot in error messages.
        estimates: The value and its uncertainty by (metric name, label). None means undefined.
    """

    source_name: str
    estimates: Mapping[tuple[str, str | None], tuple[Fraction, VarianceEstimate] | None]

    def find_missing_input(self, metric_name: str) -> Diagnostic | None:
        """Return a diagnostic if the snapshot does not have `metric_name`, and otherwise None."""
        if any(metric_name == stored_name for stored_name, _ in self.estimates):
            return None
        hint = "store the baseline again with `gate accept`, under this policy"
        return Diagnostic(f"the snapshot holds no '{metric_name}'", self.source_name, hint)

    def compute_value(self, metric_name: str, label: str | None) -> Fraction | None:
        """Return the value of `metric_name` for `label`, or None if it is undefined or absent."""
        estimate = self.estimates.get((metric_name, label))
        if estimate is None:
            return None
        value, _ = estimate
        return value

    def estimate_variance(
        self, metric_name: str, label: str | None, baseline_factor: float = 0
    ) -> VarianceEstimate:
        """Return the uncertainty of `metric_name` for `label`, which is 0 for an undefined value.

        `baseline_factor` is ignored, because a snapshot has no rows to pair.
        """
        estimate = self.estimates[metric_name, label]
        if estimate is None:
            return VarianceEstimate(variance=0, unit_count=1, pseudo_count_effect=0)
        _, variance_estimate = estimate
        return variance_estimate
