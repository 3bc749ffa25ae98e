"""Build and serialize snapshots.

A snapshot holds the counts and metrics of one model, without its rows. `gate score` writes one,
and a later check can use it as the baseline. `gate.io.baseline.snapshot_file` reads it back.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gate.comparison.aggregation import aggregate_run
from gate.comparison.run_pairs import align_to_first_run
from gate.comparison.slice_columns import require_slice_columns
from gate.errors import GateError
from gate.io.baseline.snapshot_file import SNAPSHOT_VERSION, SerializableSnapshot
from gate.io.metadata import InputMetadata
from gate.io.runs import ModelRuns, Run, collect_metadata
from gate.metrics.counts import ModelCounts, Slice
from gate.metrics.definitions import CLASS_METRICS, find_template_name
from gate.metrics.model_metrics import ModelMetrics, build_model_metrics
from gate.policy.model import Policy
from gate.report.metric_values import serialize_matrix, serialize_model


@SerializableSnapshot.register
class Snapshot(NamedTuple):
    """The result of `gate.score`: the metrics of one model, which can serve as a baseline."""

    model: ModelMetrics
    """The metrics of the first run on the whole test set."""
    input_metadata: Mapping[str, InputMetadata]
    """How each input was read, by role."""
    slice_counts: Mapping[Slice, ModelCounts]
    fingerprint: Mapping[str, int] | None
    """A digest of the example ids of each class, or None if the input has no ids."""
    policy: Policy
    additional_runs: Sequence[Snapshot] = ()
    """The snapshots of the runs after the first."""

    def to_dict(self) -> dict[str, Any]:
        """Return the snapshot as it is stored in a JSON file."""
        document: dict[str, Any] = {
            "version": SNAPSHOT_VERSION,
            "kind": "snapshot",
            **serialize_model(self.model, self.policy),
            # Unlike a report, a snapshot needs the counts of label sets and spans too.
            "counts": serialize_matrix(self.model.matrix, self.policy),
            "task": self.policy.task.name,
            "slices": self._serialize_slices(),
            "fingerprint": self._serialize_fingerprint(),
            "inputs": {role: metadata.to_dict() for role, metadata in self.input_metadata.items()},
        }
        optional_sections = {
            "scores": list(self._serialize_score_metrics()),
            "weights": list(self._serialize_weights()),
            "more_runs": [run.to_dict() for run in self.additional_runs],
        }
        return document | {key: entries for key, entries in optional_sections.items() if entries}

    def _list_counts(self) -> list[tuple[Slice | None, ModelCounts]]:
        """Return the counts of the whole test set, under None, and then those of each slice."""
        return [(None, self.model.counts), *sorted(self.slice_counts.items())]

    def _serialize_slices(self) -> dict[str, dict[str, Any]]:
        """Return the confusion matrix of each slice, by column and then by value."""
        matrices: dict[str, dict[str, Any]] = {}
        for (column, value), counts in sorted(self.slice_counts.items()):
            matrices.setdefault(column, {})[value] = serialize_matrix(counts.matrix, self.policy)
        return matrices

    def _serialize_fingerprint(self) -> dict[str, str] | None:
        if self.fingerprint is None:
            return None
        format_label = self.policy.vocabulary.format_label
        return {
            format_label(label): f"{digest:016x}"
            for label, digest in sorted(self.fingerprint.items())
        }

    def _serialize_weights(self) -> Iterator[dict[str, Any]]:
        """Yield the total weight of each confusion matrix cell, if the rows have weights."""
        for data_slice, counts in self._list_counts():
            if counts.weighted is None:
                continue
            for cell, weight in sorted(counts.weighted.matrix.items()):
                yield {
                    "slice": list(data_slice) if data_slice else None,
                    "cell": list(map(self.policy.vocabulary.format_label, cell)),
                    "weight": str(weight),
                }

    def _serialize_score_metrics(self) -> Iterator[dict[str, Any]]:
        """Yield each score metric that has a limit, with the variance that its bounds need."""
        for data_slice, counts in self._list_counts():
            rules = self.policy.slice_config.rules if data_slice else self.policy.rules
            metric_names = dict.fromkeys(
                limit.metric
                for limit in rules.list_limits()
                if limit.metric_definition.score_metric_name
            )
            scores = counts.scores
            for metric_name in metric_names:
                if not scores or scores.find_missing_input(metric_name):
                    continue
                is_per_class = find_template_name(metric_name) in CLASS_METRICS
                for label in self.model.config.labels if is_per_class else [None]:
                    entry: dict[str, Any] = {
                        "slice": list(data_slice) if data_slice else None,
                        "metric": metric_name,
                        "class": label,
                        "value": None,
                        "spread": None,
                    }
                    value = scores.compute_value(metric_name, label)
                    if value is not None:
                        entry["value"] = str(value)
                        entry["spread"] = list(scores.estimate_variance(metric_name, label))
                    yield entry


def build_snapshot(runs: ModelRuns, policy: Policy) -> Snapshot:
    """Return the snapshot of the `runs` of one model under `policy`.

    Raises:
        GateError: The test set is unlabelled, the runs have different test sets, or a run lacks a
            slice column or has scores that do not suffice for a limit of `policy`.
    """
    if policy.is_unlabelled:
        message = "without labels, one model has no figures, and a baseline needs its rows"
        raise GateError(message, policy.name, "store it as .csv or .parquet with `gate accept`")
    align_to_first_run(runs, policy)  # called only to verify that the runs share a test set
    first_snapshot, *other_snapshots = (_build_run_snapshot(run, policy) for run in runs)
    return first_snapshot._replace(additional_runs=other_snapshots)


def _build_run_snapshot(run: Run, policy: Policy) -> Snapshot:
    require_slice_columns(run, policy)
    aggregated = aggregate_run(run, policy, includes_fingerprint=True)
    overall_counts = aggregated.counts[None]
    if scores := overall_counts.scores:
        # The snapshot must hold the value of every score metric that has a limit.
        for limit in policy.score_limits:
            if diagnostic := scores.find_missing_input(limit.metric):
                raise GateError(*diagnostic)
    return Snapshot(
        model=build_model_metrics(overall_counts, policy.metric_config),
        input_metadata=collect_metadata({"data": [run]}),
        slice_counts={
            data_slice: counts for data_slice, counts in aggregated.counts.items() if data_slice
        },
        fingerprint=aggregated.fingerprint,
        policy=policy,
    )
