"""The result of aligning one baseline run with one candidate run.

Two runs are *paired* if each baseline row is matched with the candidate row of the same
example. Otherwise they are *unpaired*, and only their aggregated counts can be compared.
"""

from typing import Literal, NamedTuple

from gate.dataframe import col
from gate.dataframe.operations import Frame
from gate.io.runs import AggregatedRun, PredictionTable

Pairing = Literal["id", "position", "group", "none"]
"""How rows are matched: by id, by position in the file, within each group, or not at all."""

BASELINE_PREFIX = col.get_baseline_name("")
"""The prefix of the baseline's columns in a frame of paired rows."""


class TestSetDiff(NamedTuple):
    """The number of test set rows that changed since the baseline was evaluated, by change."""

    added: int = 0
    removed: int = 0
    relabelled: int = 0
    regrouped: int = 0
    reweighted: int = 0

    def to_dict(self) -> dict[str, int]:
        """Return the JSON form, which omits `regrouped` and `reweighted` when they are 0."""
        row_counts = {"added": self.added, "removed": self.removed, "relabelled": self.relabelled}
        if self.regrouped:
            row_counts["regrouped"] = self.regrouped
        if self.reweighted:
            row_counts["reweighted"] = self.reweighted
        return row_counts


class PairedRuns(NamedTuple):
    """A baseline run and a candidate run whose rows are matched one to one."""

    frame: Frame
    """The rows in both runs: the candidate's columns, and the baseline's with `BASELINE_PREFIX`."""
    pairing: Pairing
    baseline: PredictionTable
    candidate: PredictionTable
    test_set_diff: TestSetDiff = TestSetDiff()
    counterfactuals: CounterfactualTestSets | None = None
    """None unless some of the baseline's rows were edited or removed."""
    is_single_file: bool = False
    """Whether one file holds the predictions of both models."""


class CounterfactualTestSets(NamedTuple):
    """Variants of an edited test set that reveal whether the edits hide a regression."""

    original_test_set: PairedRuns
    """The baseline's rows, with its labels, slices, groups and weights.

    The candidate has the worst-case prediction on each removed row.
    """
    removed_row_count: int
    """The number of rows that were deleted, or whose weight became negligible."""
    edits_as_errors: PairedRuns | None
    """The baseline compared with itself, with each edited row counted as a negative flip.

    A row is edited if it was relabelled or moved to another slice. None if no row was.
    """
    new_labels: frozenset[str]
    """The labels that have examples only in the candidate's test set."""


class UnpairedRuns(NamedTuple):
    """The counts of two runs whose rows cannot be matched, or of a candidate run alone."""

    baseline: AggregatedRun | None
    """None if the check has no baseline."""
    candidate: AggregatedRun
    shared_candidate: AggregatedRun | None = None
    """The candidate on the baseline's examples, if the test set has grown and they are known."""


type AlignedPair = PairedRuns | UnpairedRuns
