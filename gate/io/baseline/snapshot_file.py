"""Parse a snapshot, and verify that its redundant counts agree.

A *snapshot* is the JSON document that `gate score` writes through `gate.report.snapshot`. It holds
one model's confusion matrix, overall and for each slice, but no rows.
"""

import json
import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from gate.errors import GateError
from gate.io.matrix.model import RawMatrix
from gate.metrics.counts import ModelCounts, Slice
from gate.metrics.markers import is_set_marker, parse_marker
from gate.metrics.score_source import VarianceEstimate

SNAPSHOT_VERSION = 1
"""The format version that is written, and the latest that can be read."""

_DIGEST_PATTERN = "[0-9a-f]{16}"
_REGENERATE_HINT = "write it again with `gate score`, and do not edit it by hand"

type _ScoreMetrics = dict[tuple[str, str | None], tuple[Fraction, VarianceEstimate] | None]
"""The value and variance of each (metric, label), or None where the metric is undefined.

The label is None for an overall metric.
"""


class SerializableSnapshot(ABC):
    """A snapshot in memory, which can be used as an input without being written to a file."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the JSON document of the snapshot."""


class RawSnapshot(NamedTuple):
    """A parsed snapshot, whose labels and slice values are not yet matched with the policy's."""

    matrix: RawMatrix
    """The confusion matrix of the whole test set."""
    slices: dict[Slice, RawMatrix]
    fingerprint: dict[str, int] | None
    """A 64-bit digest of the ids of each true class, or None if the examples had no ids."""
    score_metrics: Mapping[Slice | None, _ScoreMetrics]
    """The metrics that were computed from scores, by slice. None is the whole test set."""
    weights: Mapping[tuple[Slice | None, str, str], Fraction]
    """The summed weight of each (slice, true label, prediction). It is empty without weights."""
    group_count: int | None
    """The number of groups in the test set, or None if the snapshot does not state it."""
    task: str
    labels: frozenset[str]
    """The labels at the time of writing. Any other name may be the spelling of a marker."""
    additional_runs: Sequence[RawSnapshot] = ()
    """The model's runs after the first."""


def is_snapshot_document(document: Mapping[Any, Any]) -> bool:
    """Return whether `document` is like `{"examples": ..., "counts": ..., "fingerprint": ...}`."""
    return {"examples", "counts", "fingerprint"} <= document.keys()


def read_snapshot(source_name: str, document: Mapping[str, Any]) -> RawSnapshot:
    """Parse `document`, the JSON of the snapshot `source_name`.

    Raises:
        GateError: If its version is not supported, or a field is malformed or contradicts the
            confusion matrix.
    """
    _require_supported_version(source_name, document.get("version"))
    matrix = _parse_matrix(source_name, "counts", document.get("counts"))
    _require_consistent_totals(source_name, document, matrix)
    slices = _parse_slices(source_name, document, matrix)
    group_count = document.get("groups")
    if group_count is not None and type(group_count) is not int:
        raise _build_field_error(source_name, "groups")
    return RawSnapshot(
        matrix=matrix,
        slices=slices,
        fingerprint=_parse_fingerprint(source_name, document),
        score_metrics=_parse_entries(source_name, document, "scores", _parse_score_metrics),
        weights=_parse_entries(source_name, document, "weights", _parse_weights),
        group_count=group_count,
        task=str(document.get("task", "single_label")),
        labels=frozenset(document["classes"]),
        additional_runs=_parse_additional_runs(source_name, document),
    )


def find_set_marker(name: str, labels: Container[str]) -> str | None:
    """Return the marker of label sets or spans that `name` spells in a snapshot of `labels`."""
    marker = parse_marker(name, labels)
    return marker if marker and is_set_marker(marker) else None


def _build_field_error(source_name: str, key: str) -> GateError:
    message = f"the snapshot's '{key}' is damaged or does not match its counts"
    return GateError(message, source_name, _REGENERATE_HINT)


def _require_mapping(source_name: str, key: str, value: Any) -> Mapping[Any, Any]:
    """Return `value`, a part of the field `key`, or raise GateError if it is not a mapping."""
    if not isinstance(value, Mapping):
        raise _build_field_error(source_name, key)
    return value


def _require_supported_version(source_name: str, version: Any) -> None:
    if type(version) is not int:
        version_text = json.dumps(version, default=str)
        message = f"the snapshot's 'version' must be a whole number, not {version_text}"
        raise GateError(message, source_name, _REGENERATE_HINT)
    if not 1 <= version <= SNAPSHOT_VERSION:
        hint = "was it written by a later release? Upgrade the gate"
        raise GateError(f"unknown snapshot version {version}", source_name, hint)


def _parse_matrix(source_name: str, key: str, value: Any) -> RawMatrix:
    """Parse `value`, a `{true label: {prediction: count}}` mapping within the field `key`."""
    rows = [
        (true_label, _require_mapping(source_name, key, row).items())
        for true_label, row in _require_mapping(source_name, key, value).items()
    ]
    return RawMatrix.from_sparse(source_name, rows)._replace(truth_axis="rows")


def _require_consistent_totals(
    source_name: str, document: Mapping[str, Any], matrix: RawMatrix
) -> None:
    """Raise GateError unless the example count and true positives of `document` match `matrix`."""
    classes = _require_mapping(source_name, "classes", document.get("classes"))
    cells = {
        (find_set_marker(true_name, classes) or true_name, predicted_name): count
        for (true_name, predicted_name), count in _sum_matrices(matrix).items()
    }
    if ModelCounts.from_matrix(cells).example_count != document.get("examples"):
        raise _build_field_error(source_name, "examples")
    for label, class_metrics in classes.items():
        true_positives = _require_mapping(source_name, "classes", class_metrics).get("tp")
        if true_positives != document["counts"].get(label, {}).get(label, 0):
            raise _build_field_error(source_name, "classes")


def _parse_slices(
    source_name: str, document: Mapping[str, Any], overall_matrix: RawMatrix
) -> dict[Slice, RawMatrix]:
    """Return the matrix of each slice. Those of each column must sum to `overall_matrix`."""
    slices: dict[Slice, RawMatrix] = {}
    columns = _require_mapping(source_name, "slices", document.get("slices"))
    for column, counts_by_value in columns.items():
        column_slices = {
            Slice(column, value): _parse_matrix(source_name, "slices", counts)
            for value, counts in _require_mapping(source_name, "slices", counts_by_value).items()
        }
        if _sum_matrices(*column_slices.values()) != _sum_matrices(overall_matrix):
            raise _build_field_error(source_name, "slices")
        slices |= column_slices
    return slices


def _parse_fingerprint(source_name: str, document: Mapping[str, Any]) -> dict[str, int] | None:
    """Return the digest of each class, or None if the required field "fingerprint" is null."""
    if "fingerprint" in document and document["fingerprint"] is None:
        return None
    digests = _require_mapping(source_name, "fingerprint", document.get("fingerprint"))
    are_valid = all(re.fullmatch(_DIGEST_PATTERN, str(digest)) for digest in digests.values())
    if not digests or not are_valid:
        raise _build_field_error(source_name, "fingerprint")
    return {label: int(str(digest), 16) for label, digest in digests.items()}


def _parse_additional_runs(source_name: str, document: Mapping[str, Any]) -> list[RawSnapshot]:
    """Parse the snapshots under "more_runs", which must not have that field themselves."""
    run_documents = document.get("more_runs", [])
    if not isinstance(run_documents, list):
        raise _build_field_error(source_name, "more_runs")
    for run_document in run_documents:
        if "more_runs" in _require_mapping(source_name, "more_runs", run_document):
            raise _build_field_error(source_name, "more_runs")
    return [read_snapshot(source_name, run_document) for run_document in run_documents]


def _parse_entries[T](
    source_name: str, document: Mapping[str, Any], key: str, parse_list: Callable[[Any], T]
) -> T:
    """Apply `parse_list` to the optional list under `key`, and report a failure as a GateError."""
    try:
        return parse_list(document.get(key, ()))
    except ArithmeticError, KeyError, TypeError, ValueError:
        raise _build_field_error(source_name, key) from None


def _parse_score_metrics(entries: Any) -> dict[Slice | None, _ScoreMetrics]:
    """Parse `entries` with the keys "slice", "metric", "class", "value" and "spread"."""
    metrics_by_slice: defaultdict[Slice | None, _ScoreMetrics] = defaultdict(dict)
    for entry in entries:
        estimate = None
        if entry["value"]:
            value = _parse_fraction(entry["value"])
            estimate = (value, VarianceEstimate._make(map(abs, entry["spread"])))
        metrics_by_slice[_parse_slice(entry["slice"])][entry["metric"], entry["class"]] = estimate
    return metrics_by_slice


def _parse_weights(entries: Any) -> dict[tuple[Slice | None, str, str], Fraction]:
    """Parse `entries` such as `{"slice": null, "cell": ["cat", "dog"], "weight": "3/2"}`."""
    weights = {}
    for entry in entries:
        true_label, prediction = map(str, entry["cell"])
        weight = _parse_fraction(entry["weight"])
        weights[_parse_slice(entry["slice"]), true_label, prediction] = weight
    return weights


def _parse_slice(column_and_value: Any) -> Slice | None:
    """Parse a `[column, value]` pair. Null, for the whole test set, is returned as it is."""
    return Slice(*column_and_value) if column_and_value else column_and_value


def _parse_fraction(text: str) -> Fraction:
    """Parse `text` such as "3" or "3/2", and raise ValueError for anything else.

    `Fraction` alone would accept an exponent, with which a short text can denote a huge number.
    """
    if not re.fullmatch(r"[0-9]+(/[0-9]+)?", text):
        raise ValueError
    return Fraction(text)


def _sum_matrices(*matrices: RawMatrix) -> Counter[tuple[str, str]]:
    """Return the total count of each (row name, column name) over `matrices`."""
    cells: Counter[tuple[str, str]] = Counter()
    for matrix in matrices:
        column_names = matrix.column_names or []
        for row_name, row in zip(matrix.row_names or [], matrix.rows, strict=True):
            cells.update({(row_name, column_names[index]): count for index, count in row.items()})
    return cells
