"""List the flipped examples: a few ids for a report, or the full table for `--flips`.

A negative flip ("broken") is an example that only the baseline predicts correctly, and a positive
flip ("fixed") is one that only the candidate predicts correctly. The frame of `Task.select_flips`
has the direction in "flip", the kind of error in "error", the class in "label", and the label or
span concerned in "name".
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

lazy import narwhals as nw

from gate.comparison.aggregation import get_slice_columns
from gate.comparison.model import PairedRuns
from gate.comparison.unlabelled_bounds import select_partial_label
from gate.dataframe import col, operations
from gate.dataframe.operations import Frame
from gate.io.runs import PredictionTable
from gate.metrics.counts import Slice
from gate.policy.model import Policy
from gate.tasks.base import build_correctness_predicates, build_prediction_changed_predicate
from gate.text import MAX_EXAMPLES_SHOWN, normalize_text

SAMPLE_ROW_COUNT = 15_000
"""This many leading rows usually hold enough examples, which saves a scan of the others."""

_JOINT_COLUMN_HEADERS = ("truth", "baseline", "candidate")
"""The headers of `col.JOINT_COLUMNS` in the flip table."""


def sample_flip_ids_by_label(
    paired: PairedRuns, policy: Policy, negative_flip_counts: Mapping[str, int]
) -> dict[str, list[str]]:
    """Return the ids of the first few negative flips of each class, by label.

    Args:
        paired: The rows of both models. The ids are in the baseline's order if the baseline has
            ids, and otherwise in the candidate's.
        policy: The policy, which gives the task and the labels.
        negative_flip_counts: The total number of negative flips of each class to sample.
    """
    if col.ID in paired.baseline.roles:
        run = paired.baseline
        row_column = f"baseline_{run.id_row_column}"
    else:
        run = paired.candidate
        row_column = run.id_row_column

    expected_count = sum(min(count, MAX_EXAMPLES_SHOWN) for count in negative_flip_counts.values())
    sampled_flips: list[Any] = []
    for frame in (paired.frame.filter(nw.col(row_column) < SAMPLE_ROW_COUNT), paired.frame):
        if len(sampled_flips) >= expected_count:
            break
        false_negatives = (
            policy.task.select_flips(frame, list(policy.vocabulary.labels))
            .filter(nw.col("label").is_in(list(negative_flip_counts)), flip="broken", error="miss")
            .select(row_column, "label")
            .unique()
        )
        sampled_flips = operations.collect_first_rows(
            false_negatives, row_column, "label", max_count=MAX_EXAMPLES_SHOWN, group_by="label"
        )
    if not sampled_flips:
        return {}

    example_ids = run.fetch_ids([row_number for row_number, _ in sampled_flips])
    ids_by_label: dict[str, list[str]] = {}
    for (_, label), example_id in zip(sampled_flips, example_ids, strict=True):
        ids_by_label.setdefault(label, []).append(example_id)
    return ids_by_label


def sample_flip_ids_by_slice(paired: PairedRuns, slices: Iterable[Slice]) -> dict[Slice, list[str]]:
    """Return the ids of the first few negative flips of `paired` in each of `slices`.

    A slice is omitted if the paired rows do not have its column.
    """
    run = paired.candidate
    frame_columns = {name: column for column, name in get_slice_columns(paired).items()}
    is_baseline_correct, is_candidate_correct = build_correctness_predicates()
    ids_by_slice = {}
    for data_slice in slices:
        if data_slice.column not in frame_columns:
            continue
        is_in_slice = nw.col(frame_columns[data_slice.column]) == data_slice.value
        flips = paired.frame.filter(is_in_slice, is_baseline_correct, ~is_candidate_correct)
        rows = operations.collect_first_rows(flips, run.id_row_column, max_count=MAX_EXAMPLES_SHOWN)
        ids_by_slice[data_slice] = run.fetch_ids([row_number for (row_number,) in rows])
    return ids_by_slice


def build_flip_table(paired: PairedRuns, policy: Policy) -> dict[str, Sequence[str]]:
    """Return the table that `--flips` writes for the rows of `paired`, as {header: cells}.

    Negative flips come first, and then positive flips. If the test set of `policy` is unlabelled,
    the table has every changed prediction instead. The columns are the id or row number, the flip,
    the truth and both predictions, followed by the other columns of the inputs.
    """
    task = policy.task
    # Each input table, under the frame column that holds its row numbers.
    sources = {"row": paired.candidate, "baseline_row": paired.baseline}
    if paired.candidate.ground_truth:
        sources["ground_truth_row"] = paired.candidate.ground_truth
    flips = _collect_flips(paired, policy, sources)
    example_ids, input_columns = _fetch_input_columns(paired, policy, sources, flips)

    table: dict[str, Sequence[str]] = {}
    if example_ids is not None:
        table["id"] = example_ids
    else:
        key_column = col.POSITION if policy.is_unlabelled else col.ROW
        table[key_column] = [str(number) for number in flips[key_column]]
    table["flip"] = flips["flip"]
    if not policy.is_unlabelled:
        table |= task.build_flip_columns(flips["error"], flips["name"])
    for header, column in zip(_JOINT_COLUMN_HEADERS, col.JOINT_COLUMNS, strict=True):
        serialize = task.serialize_label if column == col.TRUTH else task.serialize_prediction
        texts = {cell: serialize(cell, policy.vocabulary) for cell in set(flips[column]) - {None}}
        table[header] = [texts.get(cell, "") for cell in flips[column]]
    return table | {
        f"input_{name}" if name in table else name: cells for name, cells in input_columns.items()
    }


def _collect_flips(
    paired: PairedRuns, policy: Policy, row_columns: Iterable[str]
) -> dict[str, list[Any]]:
    """Return the sorted flips as {frame column: values}, including each of `row_columns`."""
    columns = ["flip", *row_columns, *col.JOINT_COLUMNS, "name", "error"]
    if policy.is_unlabelled:
        flips = _select_changed_predictions(paired)
        columns.append(col.POSITION)
    else:
        flips = policy.task.select_flips(paired.frame, list(policy.vocabulary.labels))
    rows = operations.collect_rows(flips.select(*columns).sort("flip", col.ROW, "name"))
    return {column: [row[index] for row in rows] for index, column in enumerate(columns)}


def _select_changed_predictions(paired: PairedRuns) -> Frame:
    """Return the rows on which the models disagree, with any label provided so far as the truth.

    The rows gain `col.POSITION`, and the columns "flip", "name" and "error".
    """
    positions = paired.candidate.frame.select(col.ROW, col.POSITION)
    rows = paired.frame.filter(build_prediction_changed_predicate()).join(positions, on=col.ROW)
    empty = nw.lit("")
    return rows.with_columns(
        truth=select_partial_label(rows), flip=nw.lit("changed"), name=empty, error=empty
    )


def _fetch_input_columns(
    paired: PairedRuns,
    policy: Policy,
    sources: Mapping[str, PredictionTable],
    flips: Mapping[str, list[Any]],
) -> tuple[Sequence[str] | None, dict[str, Sequence[str]]]:
    """Return the ids of `flips`, or None if there are none, and their other input columns.

    If several of `sources` have an id or a column of the same name, the first one provides it.
    """
    example_ids = None
    input_columns: dict[str, Sequence[str]] = {}
    prediction_names = {
        run.get_column_name("prediction") for run in (paired.baseline, paired.candidate)
    }
    for row_column, run in sources.items():
        excluded_names = {
            *prediction_names,
            run.get_column_name("truth"),
            run.get_column_name("id"),
            "",
            *input_columns,
            *policy.slice_config.search.excluded_columns,
        }
        scores = run.columns.available_scores
        excluded_indices = scores.all_indices if scores and policy.is_unlabelled else ()
        column_indices = {
            name: index
            for index, name in enumerate(map(normalize_text, run.table.header))
            if name not in excluded_names and index not in excluded_indices
        }

        row_numbers = flips[row_column]
        can_provide_ids = run is paired.candidate or not policy.is_unlabelled
        if example_ids is None and can_provide_ids and "id" in run.columns.indices:
            example_ids = run.table.fetch_cells(row_numbers, [run.columns.indices["id"]])[0]
        if column_indices:
            cells = run.table.fetch_cells(row_numbers, list(column_indices.values()))
            input_columns.update(zip(column_indices, cells, strict=True))
    return example_ids, input_columns
