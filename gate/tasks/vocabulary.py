"""Resolution of the text in a cell to a label.

Matching ignores only the differences that saving a file introduces: surrounding whitespace, Unicode
composition, `1.0` for `1`, and `True` for `true`. Otherwise it is exact and case-sensitive.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import override

from gate.metrics.markers import (
    NO_PREDICTION,
    UNKNOWN_PREDICTION,
    format_marker,
    is_marker,
    resolve_abstention,
)
from gate.text import canonicalize_literal, normalize_text

MAX_LABELS = 100_000
"""The maximum number of labels in a vocabulary."""

MAX_RAW_LABELS = 2 * MAX_LABELS
"""The maximum number of distinct spellings of labels that are collected from one column."""

IGNORED = ""
"""The truth of a row that the policy ignores. It cannot collide with a label, as none is empty."""


class LabelNormalizer:
    """A lookup from the accepted spellings of some labels to the labels."""

    def __init__(self, labels_by_spelling: Mapping[str, str]) -> None:
        """Index `labels_by_spelling` by exact and by canonical spelling."""
        self._labels_by_spelling = labels_by_spelling
        self._labels_by_canonical_spelling: defaultdict[str, set[str]] = defaultdict(set)
        for spelling, label in labels_by_spelling.items():
            self._labels_by_canonical_spelling[canonicalize_literal(spelling)].add(label)

    @property
    def spellings(self) -> Collection[str]:
        """The exact spellings that were declared."""
        return self._labels_by_spelling

    def find_label(self, text: str) -> str | None:
        """Return the label that `text` stands for, or None if it is unknown or ambiguous.

        An exact spelling takes precedence over a canonical one, so `1` and `1.0` can be two labels.
        """
        text = normalize_text(text)
        if text in self._labels_by_spelling:
            return self._labels_by_spelling[text]
        matches = self._labels_by_canonical_spelling.get(canonicalize_literal(text), ())
        return next(iter(matches)) if len(matches) == 1 else None


class Vocabulary(LabelNormalizer):
    """All the values that the truth and the prediction columns may hold.

    `find_label` resolves abstentions as well as labels. To tell them apart, test whether its result
    is in `labels`.

    Attributes:
        labels: The index of each label, in the policy's order.
        abstain: The abstentions, which are predictions that mean "no answer". The built-in ones
            are markers: see `gate.metrics.markers`.
        aliases: The label, abstention or ignored value that each alternative name stands for.
        ignore: The truths whose rows are left out of the test set.
        allows_unknown_predictions: Whether any other prediction counts as the abstention
            `UNKNOWN_PREDICTION` instead of being an error.
    """

    def __init__(
        self,
        labels: Iterable[str],
        abstain: Iterable[str] = (),
        aliases: Mapping[str, str] | None = None,
        *,
        ignore: Iterable[str] = (),
        allows_unknown_predictions: bool = False,
    ) -> None:
        """Build the lookups. Each argument sets the attribute of the same name."""
        self.labels = {label: index for index, label in enumerate(labels)}
        self.abstain = frozenset(
            [*abstain, UNKNOWN_PREDICTION] if allows_unknown_predictions else abstain
        )
        self.aliases = dict(aliases or {})
        self.ignore = frozenset(ignore)
        self.allows_unknown_predictions = allows_unknown_predictions
        self._ignored_values = LabelNormalizer({value: value for value in self.ignore})
        names = *self.labels, *(name for name in self.abstain if not is_marker(name))
        # An alias from a marker's spelling to that marker declares nothing.
        declared_aliases = {
            alias: label
            for alias, label in self.aliases.items()
            if not (is_marker(label) and resolve_abstention(alias, ()) == label)
        }
        super().__init__({name: name for name in names} | declared_aliases)

    @property
    def built_in_spellings(self) -> list[str]:
        """The spelling of each built-in abstention that `find_label` accepts."""
        markers = {NO_PREDICTION, *filter(is_marker, self.abstain)}
        return sorted(map(self.format_label, markers))

    @override
    def find_label(self, text: str) -> str | None:
        """Return the label or abstention that `text` stands for, or None if there is none.

        A declared name takes precedence over the spelling of a built-in abstention.
        """
        label = super().find_label(text)
        if label is not None or "(" not in text:
            return label
        abstention = resolve_abstention(normalize_text(text), ())
        return abstention if abstention == NO_PREDICTION or abstention in self.abstain else None

    def format_label(self, value: str) -> str:
        """Return the text of `value`, which is a label, an abstention or a marker.

        Every value that may be a marker must pass through here before it is displayed or stored.
        A marker gets a spelling that no declared name has. Any other `value` is returned unchanged.
        """
        return format_marker(value, self._labels_by_spelling) if is_marker(value) else value

    def is_ignored(self, truth: str) -> bool:
        """Return whether rows with this `truth` are left out. A label is never ignored."""
        # An alias may stand for a retired label, which the policy then lists under `ignore`.
        label = self.find_label(truth)
        if label in self.labels:
            return False
        value = label if label and not is_marker(label) else truth
        return self._ignored_values.find_label(value) is not None

    def is_known(self, text: str) -> bool:
        """Return whether `text` stands for a label, an abstention or an ignored value."""
        return self.find_label(text) is not None or self.is_ignored(text)

    def is_declared(self, text: str) -> bool:
        """Return whether `text` is known other than as the spelling of a built-in abstention."""
        return super().find_label(text) is not None or self.is_ignored(text)

    def replace_labels(self, labels: Iterable[str]) -> Vocabulary:
        """Return a copy of the vocabulary that has `labels` instead of its own."""
        return Vocabulary(
            labels,
            self.abstain,
            self.aliases,
            ignore=self.ignore,
            allows_unknown_predictions=self.allows_unknown_predictions,
        )


def sort_like_sklearn(labels: Iterable[str]) -> list[str]:
    """Return `labels` in scikit-learn's order: numeric if all are integers, else lexicographic."""
    names = list(labels)
    if all(re.fullmatch(r"-?[0-9]{1,30}", canonicalize_literal(name)) for name in names):
        return sorted(names, key=lambda name: (int(canonicalize_literal(name)), name))
    return sorted(names)
