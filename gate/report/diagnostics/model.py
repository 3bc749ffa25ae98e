"""The data that a report holds in addition to the evaluation of the policy.

A negative flip is an example that the baseline predicts correctly and the candidate does not.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from gate.comparison.model import Pairing, TestSetDiff
from gate.comparison.slice_search.results import DiscoveredSlice
from gate.io.metadata import InputMetadata
from gate.metrics.counts import Slice
lazy from gate.comparison.scores import RowScores

type Diagnosis = Literal["decision_moved", "weakened", "not_known"]
"""Why a class's recall fell: only the decision boundary moved, the scores rank the class worse
than before, or they hardly separate it at all."""

# The alias keeps the NamedTuple below from resolving the lazy import, which would load NumPy.
type ScoresByRole = Mapping[str, RowScores]


class ThresholdRecommendation(NamedTuple):
    """A change to the decision rule that restores the recall of one class, and its cost.

    Exactly one of `offset` and `threshold` is set. The counts are those that the candidate would
    have on the test set after the change.
    """

    diagnosis: Diagnosis
    true_positives: int
    true_positives_lost_by_label: Mapping[str, int]
    """The correct predictions that each other class would lose, the largest count first."""
    false_positives: int
    expected_recall: float
    """The recall to expect on new data."""
    baseline_average_precision: float | None
    """None if the baseline has no suitable scores."""
    candidate_average_precision: float
    offset: float | None = None
    """The value to add to the log-score of the class."""
    threshold: float | None = None


class ErrorExample(NamedTuple):
    """An error that the candidate makes and the baseline does not.

    For label sets and spans, an error concerns one label or span of a row. `predicted_label` is
    then `NO_LABEL` for a false negative, and `true_label` is `NO_LABEL` for a false positive.
    """

    id: str
    true_label: str
    predicted_label: str
    is_negative_flip: bool
    """False if the baseline makes a different error on this example."""
    ground_truth: str
    """The serialized truth of the whole row. The two predictions are also of the whole row."""
    baseline_prediction: str
    candidate_prediction: str
    shown_cells: Mapping[str, str]
    """The row's value in each column that `--show` or the policy's `show` requests."""
    error_kind: str = ""
    """For a span, the kind of error, such as "wrong boundary"."""
    span_description: str = ""
    """For a span, its label with its text or its offsets."""


class ReportDiagnostics(NamedTuple):
    """What explains a verdict. A field keeps its default if the inputs cannot provide it."""

    input_metadata: Mapping[str, InputMetadata]
    """How each input was read, by role, such as "baseline", "candidate" or "truth"."""
    pairing: Pairing = "none"
    test_set_diff: TestSetDiff = TestSetDiff()
    is_new_baseline: bool = False
    """Whether `--new-baseline` was given."""
    accept_command: str = ""
    """The command that would make the candidate the baseline, if both are files."""
    negative_flip_ids_by_label: Mapping[str, list[str]] = frozendict()
    """The ids of the first few negative flips of each class."""
    negative_flip_ids_by_slice: Mapping[Slice, list[str]] = frozendict()
    """The ids of the first few negative flips in the first few failing slices."""
    examples: Sequence[ErrorExample] = ()
    discovered_slices: Sequence[DiscoveredSlice] = ()
    """The slices with a regression that the search of the unused columns found."""
    threshold_recommendations: Mapping[str, ThresholdRecommendation] = frozendict()
    """By label."""
    scores_by_role: ScoresByRole = frozendict()
    """The scores from which the HTML report draws its curves."""
    score_difference: tuple[float, float] | None = None
    """On an unlabelled test set, the largest and the mean change of a score."""
    count_new_errors: Callable[[], Counter[tuple[str, str]]] = Counter
    """Counts the span errors that only the candidate makes, by (label, kind of error)."""
    compute_digests: Callable[[], Mapping[str, str]] = dict
    """Computes the SHA-256 digest of each input that is a file, by role."""
