"""Read the outputs of a Hugging Face `Trainer` and of a classification pipeline.

A *ranking* is what a pipeline returns for one example when it is called with `top_k`::

    [{"label": "cat", "score": 0.9}, {"label": "dog", "score": 0.1}]
"""

import json
from collections.abc import Mapping
from typing import Any

from gate.dataframe.conversion import is_column, to_list
from gate.dataframe.operations import Table
from gate.errors import GateError
from gate.io.input_spec import InputSpec
lazy from gate.io.formats.arrays import build_table_from_columns


def unpack_trainer_output(value: Any) -> Any:
    """Return the arrays of a `Trainer.predict` result as a dict, and any other `value` as it is."""
    if hasattr(value, "label_ids") and hasattr(value, "predictions"):
        return {"predictions": value.predictions, "label_ids": value.label_ids}
    return value


def has_trainer_logits(mapping: Mapping[Any, Any]) -> bool:
    """Return whether `mapping` has "label_ids", and a two-dimensional array of "predictions"."""
    return getattr(mapping.get("predictions"), "ndim", 1) == 2 and "label_ids" in mapping


def read_trainer_logits(source_name: str, mapping: Mapping[Any, Any]) -> Table:
    """Return the table `source_name`, with the "truth" and "logits" of a Trainer's `mapping`."""
    columns = [mapping["label_ids"], mapping["predictions"]]
    return build_table_from_columns(source_name, ["truth", "logits"], columns)


def is_ranking(row: Any) -> bool:
    """Return whether `row` is a list that starts with an entry `{"label": ..., "score": ...}`."""
    return is_column(row) and any(
        isinstance(entry, Mapping) and entry.keys() == {"label", "score"}
        for entry in to_list(row, 1)
    )


def read_rankings(source_name: str, rankings: Any, input_spec: InputSpec) -> Table:
    """Return the table `source_name`, with a row for each of `rankings`.

    Its "prediction" column has the label with the highest score. It also has a "scores" column if
    every ranking covers the same two or more labels. If the task of `input_spec` decides each label
    by its own score, the table has only the "scores" column.

    Raises:
        GateError: If a row is not a ranking.
    """
    try:
        top_labels = [
            max(ranking, key=lambda entry: entry["score"])["label"] for ranking in rankings
        ]
        label_sets = {frozenset(entry["label"] for entry in ranking) for ranking in rankings}
        are_rankings_complete = len(label_sets) == 1 and len(rankings[0]) > 1
    except KeyError, TypeError, ValueError:
        message = "not every row is a list of labels with their scores"
        raise GateError(message, source_name) from None

    has_independent_scores = input_spec.task.score_semantics == "independent"
    columns = {}
    if not has_independent_scores:
        columns["prediction"] = top_labels
    if has_independent_scores or are_rankings_complete:
        columns["scores"] = [json.dumps(ranking, default=float) for ranking in rankings]
    return build_table_from_columns(source_name, list(columns), list(columns.values()))
