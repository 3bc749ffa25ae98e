"""Decode and validate label sets that are encoded as indicators: a 0 or a 1 for each label.

`gate.io.columns.indicators` finds these columns.
"""

from collections.abc import Sequence
from functools import partial

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.operations import Frame, format_row_location
from gate.errors import GateError
from gate.io.columns.indicators import MISSING_INDICATOR_HINT, IndicatorColumns, split_list_cell
from gate.io.runs import PredictionTable
from gate.metrics.markers import UNKNOWN_PREDICTION
from gate.policy.model import InputConfig
from gate.tasks.base import Task
from gate.tasks.set_cells import ITEM_SEPARATOR, require_encodable_labels
from gate.tasks.vocabulary import Vocabulary
from gate.text import format_list
lazy from gate.dataframe.kernels.decisions import decode_indicators

_ERROR_CODE_COLUMN = "error_code"
"""The output of `decode_indicators` that is positive for an invalid row."""


def decode_indicator_column(
    source_name: str, frame: Frame, role: str, indicators: IndicatorColumns, vocabulary: Vocabulary
) -> Frame:
    """Return `frame` with the indicator vectors in its column `role` decoded to label sets.

    The vectors have the order of `indicators.labels`, or of `vocabulary` if that is empty.

    Raises:
        GateError: Located in `source_name`, if a row does not have a 0 or a 1 for each label.
    """
    require_encodable_labels(vocabulary, source_name)
    labels = [_resolve_label(name, vocabulary) for name in indicators.labels or vocabulary.labels]
    decode = partial(decode_indicators, role=role, labels=labels, separator=ITEM_SEPARATOR)
    frame = operations.map_batches(
        frame, [role], decode, {role: "text", _ERROR_CODE_COLUMN: "code"}
    )
    is_invalid = nw.col(_ERROR_CODE_COLUMN) > 0
    if operations.count_rows(frame.filter(is_invalid)):
        raise GateError(
            f"the {role} is not a 0 or a 1 for each of the {len(labels):,} labels",
            format_row_location(source_name, frame, is_invalid),
            "name scores with --scores",
        )
    return frame.drop(_ERROR_CODE_COLUMN)


def _resolve_label(name: str, vocabulary: Vocabulary) -> str | None:
    """Return the label that the indicator `name` sets, or None for an abstention or ignored one."""
    label = vocabulary.find_label(name)
    if label in vocabulary.labels:
        return label
    return None if vocabulary.is_known(name) else UNKNOWN_PREDICTION


def list_indicator_labels(
    indicators: IndicatorColumns, head: Sequence[Sequence[str]]
) -> Sequence[str]:
    """Return the labels of `indicators`, from which a vocabulary is inferred if there is no policy.

    Unnamed indicators are numbered from 0. For a list column, the first row of `head` determines
    their number.
    """
    if indicators.is_list_column:
        label_count = len(split_list_cell(head[0][indicators.indices[0]]))
    else:
        label_count = len(indicators.indices)
    return indicators.labels or list(map(str, range(label_count)))


def require_unambiguous_order(
    run: PredictionTable, config: InputConfig, vocabulary: Vocabulary
) -> None:
    """Raise GateError if the unnamed indicators or scores of `run` could have two label orders.

    They could follow `vocabulary` or the truth's indicator columns. If those orders differ,
    `config` must set `matrix_order`.
    """
    truth_columns = (run.ground_truth or run).columns.indicators.get(col.TRUTH)
    output_columns = run.columns.indicators.get(col.PREDICTION) or run.columns.scores
    if truth_columns is None or not truth_columns.labels:
        return
    if output_columns is None or output_columns.labels or config.matrix_order:
        return
    if list(map(vocabulary.find_label, truth_columns.labels)) != list(vocabulary.labels):
        raise GateError(
            "its columns have no names, and the truth's are not in the order of `labels`",
            run.name,
            "list `labels` in the order of its columns, and set `input.matrix_order: labels`",
        )


def require_indicator_columns(run: PredictionTable, task: Task, vocabulary: Vocabulary) -> None:
    """Raise GateError if `run` has examples of a label but no prediction indicator for it.

    A baseline may lack the indicator of a label in `vocabulary` only if `task` finds no example of
    that label in it.
    """
    indicators = run.columns.indicators.get(col.PREDICTION)
    if indicators is None or not indicators.labels:
        return
    labels_without_column = vocabulary.labels.keys() - map(vocabulary.find_label, indicators.labels)
    if not labels_without_column:
        return
    if missing_labels := sorted(task.find_present_labels(run.frame) & labels_without_column):
        message = f"there is no 0/1 column for {format_list(missing_labels)} in the prediction"
        raise GateError(message, run.name, MISSING_INDICATOR_HINT)
