"""Resolve the counts of a snapshot to the labels and slice values of the current policy.

The policy may have renamed, merged or ignored labels and slice values since the snapshot was
written. Mappings in this module are keyed by slice, and the key None stands for the whole test set.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import override

from gate.dataframe.operations import FINGERPRINT_MODULUS
from gate.errors import GateError
from gate.io.baseline.snapshot_file import RawSnapshot, find_set_marker
from gate.io.metadata import InputMetadata
from gate.io.runs import AggregatedRun
from gate.metrics.counts import ModelCounts, Slice
from gate.metrics.definitions import Number
from gate.metrics.markers import (
    NO_PREDICTION,
    UNKNOWN_PREDICTION,
    resolve_abstention,
)
from gate.metrics.score_source import StoredScores
from gate.policy.model import InputConfig
from gate.tasks.base import Task
from gate.tasks.vocabulary import Vocabulary

type SliceValueMappings = Mapping[str, Mapping[str, str]]
"""For each slice column, the slice value that each value in the inputs is normalised to."""


class _SnapshotVocabulary(Vocabulary):
    """The current vocabulary, extended by the markers as one snapshot spells them.

    The snapshot's own labels decide which names are markers, since the policy may have gained a
    label with a marker's spelling after the snapshot was written.
    """

    def __init__(self, vocabulary: Vocabulary, snapshot: RawSnapshot, task: Task) -> None:
        """Extend `vocabulary` by the markers in `snapshot`, whose counts are those of `task`."""
        self._markers_by_name: dict[str, str | None] = {}
        set_markers = []
        for name in {*(snapshot.matrix.row_names or ()), *(snapshot.matrix.column_names or ())}:
            abstention = resolve_abstention(name, snapshot.labels)
            if not task.has_confusion_matrix and (marker := find_set_marker(name, snapshot.labels)):
                self._markers_by_name[name] = marker
                set_markers.append(marker)
            elif abstention != name and vocabulary.find_label(name) in vocabulary.labels:
                is_allowed = abstention == NO_PREDICTION or abstention in vocabulary.abstain
                self._markers_by_name[name] = abstention if is_allowed else None
        super().__init__(
            [*vocabulary.labels, *set_markers],
            vocabulary.abstain,
            vocabulary.aliases,
            ignore=vocabulary.ignore,
            allows_unknown_predictions=vocabulary.allows_unknown_predictions,
        )

    @override
    def find_label(self, text: str) -> str | None:
        """Return the label, abstention or marker that the name `text` in the snapshot denotes."""
        if text in self._markers_by_name:
            return self._markers_by_name[text]
        return super().find_label(text)


def resolve_snapshot(
    snapshot: RawSnapshot, task: Task, vocabulary: Vocabulary, value_mappings: SliceValueMappings
) -> AggregatedRun:
    """Return the counts of `snapshot` under the current labels and slice values.

    Args:
        snapshot: The parsed snapshot. Its additional runs are not resolved.
        task: The task of the check.
        vocabulary: The labels, aliases and ignored labels.
        value_mappings: The slice columns to keep, with the mapping of their values. Slices that map
            to the same value are merged.

    Raises:
        GateError: If the snapshot is of another task, or has a label that `vocabulary` lacks.
    """
    source_name = snapshot.matrix.name
    if snapshot.task != task.name:
        message = f"the snapshot's task is {snapshot.task}, and this check's is {task.name}"
        raise GateError(message, source_name, f"set `task: {snapshot.task}`, or give --task")
    vocabulary = _SnapshotVocabulary(vocabulary, snapshot, task)

    overall_matrix, matrix_metadata = snapshot.matrix.resolve_counts(InputConfig(), vocabulary)
    matrices = {
        None: Counter(overall_matrix),
        **_resolve_slice_matrices(snapshot, vocabulary, value_mappings),
    }
    counts = {key: ModelCounts.from_matrix(matrix) for key, matrix in matrices.items()}
    for stored_key, score_metrics in snapshot.score_metrics.items():
        key = _resolve_slice(stored_key, value_mappings)
        if key in counts:
            counts[key] = counts[key]._replace(scores=StoredScores(source_name, score_metrics))
    if weighted_matrices := _resolve_weights(snapshot, vocabulary, value_mappings):
        counts = {
            key: slice_counts._replace(weighted=ModelCounts.from_matrix(weighted_matrices[key]))
            for key, slice_counts in counts.items()
        }
    metadata = InputMetadata(source_name, "snapshot", ignored_count=matrix_metadata.ignored_count)
    fingerprint = _resolve_fingerprint(snapshot, vocabulary)
    return AggregatedRun(metadata, counts, fingerprint, snapshot.group_count)


def _resolve_slice(key: Slice | None, value_mappings: SliceValueMappings) -> Slice | None:
    """Return the slice `key` with its value mapped, or with "" if the value has no mapping."""
    if not key:
        return key
    return Slice(key.column, value_mappings.get(key.column, {}).get(key.value, ""))


def _resolve_slice_matrices(
    snapshot: RawSnapshot, vocabulary: Vocabulary, value_mappings: SliceValueMappings
) -> dict[Slice | None, Counter[tuple[str, str]]]:
    """Return the confusion matrix of each slice that is in use and has a label to evaluate."""
    matrices: defaultdict[Slice | None, Counter[tuple[str, str]]] = defaultdict(Counter)
    for stored_slice, raw_matrix in snapshot.slices.items():
        if stored_slice.column not in value_mappings:
            continue
        if all(map(vocabulary.is_ignored, raw_matrix.row_names or ())):
            continue
        matrix, _ = raw_matrix.resolve_counts(InputConfig(), vocabulary)
        matrices[_resolve_slice(stored_slice, value_mappings)].update(matrix)
    return matrices


def _resolve_weights(
    snapshot: RawSnapshot, vocabulary: Vocabulary, value_mappings: SliceValueMappings
) -> defaultdict[Slice | None, dict[tuple[str, str], Number]]:
    """Return the confusion matrix of summed weights, by slice. It is empty without weights."""
    matrices: defaultdict[Slice | None, dict[tuple[str, str], Number]] = defaultdict(Counter)
    for (key, true_name, predicted_name), weight in snapshot.weights.items():
        if vocabulary.is_ignored(true_name):
            continue
        true_label = vocabulary.find_label(true_name) or true_name
        prediction = vocabulary.find_label(predicted_name) or UNKNOWN_PREDICTION
        matrices[_resolve_slice(key, value_mappings)][true_label, prediction] += weight
    return matrices


def _resolve_fingerprint(snapshot: RawSnapshot, vocabulary: Vocabulary) -> dict[str, int] | None:
    """Return the fingerprint by current label, or None if no label that is not ignored has one.

    A class's digest is a modular sum over its ids, so the digests of merged classes are added.
    """
    fingerprint: dict[str, int] = {}
    for name, digest in (snapshot.fingerprint or {}).items():
        if not vocabulary.is_ignored(name):
            label = vocabulary.find_label(name) or name
            fingerprint[label] = (fingerprint.get(label, 0) + digest) % FINGERPRINT_MODULUS
    return fingerprint or None
