"""The settings of the policy's `capability`, `slices`, `data` and `input` sections.

A slice is the part of the test set that has one value in some column, such as one language.

The fields of `CapabilityConfig`, `DataPaths` and `InputConfig` are named after policy keys, and
are filled in by keyword from the policy. Renaming one changes the file format.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

from gate.policy.model.limits import Limit, Limits, Rules, SourceLocation
from gate.text import quote_value

COLUMN_ROLES = ("id", "truth", "prediction", "count", "group", "weight")
"""The roles that a column of a prediction table can have. Each is a field of `InputConfig`."""

SCALES = ("probability", "logit", "log_probability")
"""The values that a user may give for `input.scale`."""

DEFAULT_SLICE_MIN_SUPPORT = 30
"""The `slices.min_support` that `gate init` writes, and that `slices.search.max_drop` implies."""


class CapabilityConfig(NamedTuple):
    """The policy's `capability`: the parameters of the rule that no class may be lost.

    A class is lost if the candidate has no true positive for it, if its true positives fall too
    far, or if false positives reduce its F1 too far.
    """

    min_found: int = 1
    """A loss only warns if the baseline has fewer true positives, and a recall below 0.5."""
    keep: Fraction = Fraction(1, 2)
    """The proportion of the baseline's true positives, and of its F1, that must be retained."""
    min_loss: int = 5
    """The fewest true positives lost, or false positives added, that can make a partial loss."""
    min_recall: Fraction = Fraction(0)
    """If the baseline's recall is below this, a loss fails only if statistically significant."""
    exempt: frozenset[str] = frozenset()
    """The labels whose loss only warns."""
    location: SourceLocation | None = None
    """The position of the `capability` key, or None if the policy has none."""


class SliceSearchConfig(NamedTuple):
    """The policy's `slices.search`: the search for undeclared slices that got worse.

    A slice that the search finds produces a warning, never a failure.
    """

    is_enabled: bool = True
    columns: tuple[str, ...] = ()
    """The columns to search in the candidate, in addition to those that both inputs have."""
    excluded_columns: frozenset[str] = frozenset()
    """The columns listed under `without`."""
    limit: Limit | None = None
    """The deprecated `max_drop`, which can fail a check. See `Policy.add_implicit_slices`."""


class SliceConfig(NamedTuple):
    """The policy's `slices`: the columns that define slices, and the limits within each slice."""

    declared_columns: Mapping[str, SourceLocation | None] = frozendict()
    """The columns listed under `slices.columns`, each with the position of its entry."""
    min_support: int = 1
    """The limits on a slice, or on a class within it, are skipped if it has fewer examples."""
    rules: Rules = Rules()
    """The limits on each slice of a declared column."""
    letter_case: Literal["ignore", "keep"] | None = None
    """Whether values that differ only in case are one slice ("ignore") or two. None if unset."""
    search: SliceSearchConfig = SliceSearchConfig()
    cuts: Mapping[str, Sequence[str]] = frozendict()
    """For a column of numbers or dates, the values at which its slices start."""
    lengths: Mapping[str, Sequence[str]] = frozendict()
    """For a column of text, the word counts at which its slices start."""
    implicit_columns: tuple[str, ...] = ()
    """The categorical columns that define slices because `search.max_drop` is set."""
    category_limits: Limits = frozendict()
    """The overall limits that `search.max_drop` sets on each slice of an implicit column."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The declared columns and then the implicit ones, without duplicates."""
        return tuple(dict.fromkeys([*self.declared_columns, *self.implicit_columns]))

    def get_rules(self, column: str) -> Rules:
        """Return the limits on each slice of `column`, which may be declared, implicit or both."""
        rules = self.rules if column in self.declared_columns else Rules()
        if column in self.implicit_columns:
            return rules._replace(overall={**rules.overall, **self.category_limits})
        return rules

    def format_removal_hint(self, column: str) -> str:
        """Return a hint on how to stop slicing by `column`, in case it is an output of the model.

        A slice column must describe the example, so that it is the same for both models.
        """
        prefix = f"if the model writes {quote_value(column)}, it is no slice:"
        if column not in self.declared_columns:
            return f"{prefix} list it under `slices.search.without`"
        hint = f"{prefix} remove it from `slices.columns`"
        location = self.declared_columns[column]
        if location is not None and location.line:
            return f"{hint} at {location._replace(column=None)}"
        return hint


class DataPaths(NamedTuple):
    """The policy's `data`: the default inputs, as paths relative to the policy file.

    A field is None if the policy does not set it.
    """

    baseline: str | None = None
    candidate: str | tuple[str, ...] | None = None
    """One path, or a path for each run."""
    truth: str | None = None
    """The file of ground-truth labels, if they are stored separately from the predictions."""
    threshold: str | None = None
    """The decision threshold: a number, or the path of a file that has one for each label."""


class InputConfig(NamedTuple):
    """The policy's `input`, `positive` and `task`: how to interpret the input files.

    A field is None if it is not set. The first six fields name the column for each of
    `COLUMN_ROLES`. An empty string there means that there is no such column, whereas None lets
    the loader recognise a column by its conventional name, if the role has one.
    """

    id: str | None = None
    truth: str | None = None
    prediction: str | None = None
    count: str | None = None  # type: ignore[assignment]  # It shadows tuple.count.
    """The column that gives the number of examples that each row represents."""
    group: str | None = None
    """The column that identifies the independent sampling unit, such as a patient."""
    weight: str | None = None
    truth_axis: Literal["rows", "columns"] | None = None
    """The axis of a confusion matrix that holds the true labels."""
    matrix_order: Literal["labels", "sorted"] | None = None
    """The class order of a matrix, or of scores, that has no labels: as in `labels`, or sorted."""
    matrix: str | None = None
    """The dotted path of the matrix within a JSON file that has several."""
    positive: str | None = None
    """The positive label of a binary task."""
    scores: str | None = None
    """The scores of all labels: a column name pattern such as `prob_{label}`, or a list column."""
    score: str | None = None
    """The column that holds the score of the positive label."""
    top_score: str | None = None
    """The column that holds the score of the predicted label."""
    scale: Literal["probability", "logit", "log_probability", "log_odds"] | None = None
    """The scale of the scores. A stored baseline has logits and log probabilities as "log_odds"."""
    fallback: str | None = None
    """The prediction for a row in which no score reaches the threshold."""
    separator: str | None = None
    """The delimiter between several labels in one cell."""
    capability: str | None = None
    """For the task `graded`, the column that holds each item's class, such as its subject."""
    grade: str | None = None
    """For the task `graded`, the column, metric or scorer that holds each item's grade."""
    pass_mark: str | None = None
    """The lowest grade that passes, such as "0.8" or "4 of 5"."""
    filter: str | None = None
    """The filter to read from an lm-evaluation-harness log that has several."""
    provider: str | None = None
    """The provider to read from a promptfoo log that has several."""
    prompt: str | None = None
    """The prompt to read from a promptfoo log that has several."""
    task: str | None = None
    """The name of the task, such as "multi_label". None means the default task."""
