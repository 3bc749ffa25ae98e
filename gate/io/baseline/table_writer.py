"""Serialise a model's runs as the table that `gate accept` stores as the baseline.

The table has only the columns that a check uses: those with a role, the slices and the scores.
`gate.io.baseline.table` defines their names.
"""

import io
from collections.abc import Sequence

import polars as pl

from gate.dataframe import col
from gate.dataframe.operations import collect_distinct_values
from gate.dataframe.polars_conversion import normalize_ids
from gate.io.baseline.table import STORED_COLUMN_PREFIX, STORED_PREFIX, format_run_column_name
from gate.io.columns.names import normalize_column_name
from gate.io.runs import PredictionTable, ScoreConfig
from gate.policy.model import COLUMN_ROLES, Policy

_ID_TEXT = "id_text"
"""A temporary column with the original text of each id. A run's own "id" column may be hashed."""


def serialize_baseline_table(runs: Sequence[PredictionTable], policy: Policy, suffix: str) -> bytes:
    """Return the contents of the stored table for `runs`.

    The rows are sorted by id, so that a diff of two baselines shows the examples that changed.
    Without ids, they keep their order.

    Args:
        runs: The runs of one model, on Polars. They must be aligned: their frames are joined on the
            row number.
        policy: Supplies the task, which serialises the labels, and the slice columns.
        suffix: The suffix of the output path. ".parquet" selects Parquet, and any other CSV.
    """
    first_run, *later_runs = runs
    stored_names = _choose_stored_names(first_run, policy)
    frame: pl.LazyFrame = first_run.frame.to_native()
    frame = frame.with_columns(
        _serialize_label_column(first_run, role, policy)
        for role in (col.TRUTH, col.PREDICTION)
        if role in stored_names
    )
    output_columns = [
        pl.col(role).cast(pl.String).alias(name) for role, name in stored_names.items()
    ]
    output_columns += _build_score_columns(first_run.score_config)

    for run_number, run in enumerate(later_runs, 2):
        run_columns = _build_later_run_columns(run, run_number, policy)
        frame = frame.join(run.frame.to_native().select(col.ROW, *run_columns), on=col.ROW)
        output_columns += [pl.col(column.meta.output_name()) for column in run_columns]

    if "id" in first_run.roles:
        ids = normalize_ids(pl.col(_ID_TEXT))
        frame = frame.join(_read_ids(first_run), left_on=first_run.id_row_column, right_on=col.ROW)
        # Integer ids sort numerically, and precede the others.
        frame = frame.sort(ids.cast(pl.Int64, strict=False), ids, nulls_last=True)
        output_columns.insert(0, ids.alias("id"))
    else:
        frame = frame.sort(col.ROW)

    table = frame.select(output_columns).collect()
    buffer = io.BytesIO()
    if suffix == ".parquet":
        table.write_parquet(buffer)
    else:
        table.write_csv(buffer)
    return buffer.getvalue()


def _choose_stored_names(run: PredictionTable, policy: Policy) -> dict[str, str]:
    """Return the stored name of each role column and slice column of `run`, except the id."""
    roles = run.roles - {"id"}
    stored_names: dict[str, str] = {role: role for role in COLUMN_ROLES if role in roles}
    for role, column in run.slice_columns.items():
        stored_names[role] = _choose_slice_column_name(column, policy)
    return stored_names


def _choose_slice_column_name(column: str, policy: Policy) -> str:
    """Return the stored name of the slice column `column`.

    A prefix keeps a reserved name from being read as a role or a score. It also marks a column
    that `policy` does not list, so that the column is still read as a slice.
    """
    is_reserved = normalize_column_name(column) in COLUMN_ROLES or column.startswith(STORED_PREFIX)
    if column in policy.slice_config.declared_columns and not is_reserved:
        return column
    return STORED_COLUMN_PREFIX + column


def _serialize_label_column(run: PredictionTable, role: str, policy: Policy) -> pl.Expr:
    """Return the truth or prediction column (`role`) of `run`, as the text that the task stores."""
    task = policy.task
    serialize = task.serialize_label if role == col.TRUTH else task.serialize_prediction
    values = collect_distinct_values(run.frame, role, run.row_count)
    texts_by_value = {value: serialize(value, policy.vocabulary) for value in values}
    return pl.col(role).replace_strict(texts_by_value, return_dtype=pl.String)


def _build_score_columns(score_config: ScoreConfig | None) -> list[pl.Expr]:
    """Return the stored columns for a frame's "scores" array: none if `score_config` is None."""
    if score_config is None:
        return []
    scores = pl.col("scores").arr
    if score_config.kind == "top":
        return [scores.max().alias(f"{STORED_PREFIX}top_score")]
    name = STORED_PREFIX + ("logit" if score_config.is_log_odds else "score")
    if score_config.kind == "positive_label":
        return [scores.get(score_config.positive_index or 0).alias(name)]
    return [
        scores.get(index).alias(f"{name}_{label}")
        for index, label in enumerate(score_config.labels)
    ]


def _build_later_run_columns(
    run: PredictionTable, run_number: int, policy: Policy
) -> list[pl.Expr]:
    """Return the prediction and score columns of `run`, named with the prefix for `run_number`."""
    columns = [
        _serialize_label_column(run, col.PREDICTION, policy),
        *_build_score_columns(run.score_config),
    ]
    return [
        column.alias(format_run_column_name(run_number, column.meta.output_name()))
        for column in columns
    ]


def _read_ids(run: PredictionTable) -> pl.LazyFrame:
    """Return the columns "row" and `_ID_TEXT` from the file that has the ids of `run`.

    That is the run's own file, or its separate ground truth.
    """
    id_source = run
    if run.ground_truth and run.id_row_column == "ground_truth_row":
        id_source = run.ground_truth
    id_index = id_source.columns.indices["id"]
    ids = id_source.table.transform_columns({_ID_TEXT: id_index}, lambda frame: frame)
    native_ids: pl.LazyFrame = ids.to_native()
    return native_ids
