"""The output of the slice search: subsets of the test set on which the candidate regressed."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class SliceCondition(NamedTuple):
    """A condition on one column: it equals `value`, or lies in [`at_least`, `below`)."""

    column: str
    value: str | None = None
    """The required value. An empty string selects the rows that have none."""
    at_least: float | str | None = None
    """The inclusive lower bound of a range, if it has one. A date is in ISO 8601 format."""
    below: float | str | None = None
    """The exclusive upper bound of a range, if it has one."""
    kind: str = "category"
    """For a range: "number", "date", or "text", whose bounds are word counts."""

    @property
    def is_withheld(self) -> bool:
        """Whether it selects one value, which is omitted because it could identify a person."""
        return self.value is None and self.at_least is None and self.below is None

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form, which omits the fields that are None."""
        fields = {
            "column": self.column,
            "value": self.value,
            "at_least": self.at_least,
            "below": self.below,
            "kind": self.kind,
        }
        return {key: value for key, value in fields.items() if value is not None}


class DiscoveredSlice(NamedTuple):
    """A subset of the test set on which the candidate is significantly worse than the baseline."""

    conditions: Sequence[SliceCondition]
    """The conditions that every example in the slice meets."""
    label: str | None
    """The true class to which the slice is restricted, or None for all classes."""
    example_count: int
    negative_flips: int
    """The number of its examples that only the baseline predicts correctly."""
    positive_flips: int
    """The number of its examples that only the candidate predicts correctly."""
    baseline_accuracy: float
    candidate_accuracy: float

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form."""
        return {
            "conditions": [condition.to_dict() for condition in self.conditions],
            "class": self.label,
            "examples": self.example_count,
            "broken": self.negative_flips,
            "fixed": self.positive_flips,
            "baseline": self.baseline_accuracy,
            "candidate": self.candidate_accuracy,
        }
