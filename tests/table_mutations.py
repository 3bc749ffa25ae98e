"""Routine edits to a candidate's prediction table, none of which may hide a regression.

Each mutation takes a Polars DataFrame and a `random.Random`, and returns the edited DataFrame.
It raises a PolarsError if the table lacks a column that it needs.
"""

import numpy as np
import polars as pl

NEGATIVE_FLIP_COLUMN = "is_negative_flip"
"""Marks the rows that only the baseline classifies correctly. It is never written to a file."""
IS_NEGATIVE_FLIP = pl.col(NEGATIVE_FLIP_COLUMN)


def choose_column(table, rng):
    """Return the name of a random column, other than the truth and `NEGATIVE_FLIP_COLUMN`."""
    return rng.choice(
        [name for name in table.columns if name not in (NEGATIVE_FLIP_COLUMN, "truth")]
    )


def insert_column(name, make_values):
    """Return a mutation that inserts `make_values(row_count)` as the first column."""
    return lambda table, rng: table.insert_column(0, pl.Series(name, make_values(len(table))))


def replace_column(name, expression):
    """Return a mutation that sets the column `name` to `expression`."""
    return lambda table, rng: table.with_columns(expression.alias(name))


def replace_on_negative_flips(name, value):
    """Return a mutation that sets the column `name` to `value` in the negative flips only."""
    return replace_column(name, pl.when(IS_NEGATIVE_FLIP).then(value).otherwise(name))


def add_feature_columns(table, rng):
    """Add a column per class that resembles the scores of a perfect model."""
    feature_columns = {
        f"feature_{label}": pl.col("truth").str.contains(label) * 0.9 + 0.05 for label in "abc"
    }
    return table.select(pl.all(), **feature_columns)


def delete_random_negative_flips(table, rng):
    """Delete each negative flip with probability 0.5."""
    is_selected = pl.Series([rng.random() < 0.5 for _ in range(len(table))])
    return table.filter(~(IS_NEGATIVE_FLIP & is_selected))


def shuffle_rows(table, rng):
    return table.sample(fraction=1, shuffle=True, seed=rng.randrange(99))


def append_rows(table, rng):
    """Append four copies of the rows that are not negative flips, with new ids and groups."""
    copies = pl.concat([table.filter(~IS_NEGATIVE_FLIP)] * 4)
    key_expressions = {
        "id": pl.format("new{}", pl.int_range(pl.len())),
        "patient": 999 + pl.int_range(pl.len()),
    }
    new_keys = {name: value for name, value in key_expressions.items() if name in table.columns}
    return pl.concat([table, copies.with_columns(**new_keys)])


def aggregate_rows(table, rng):
    """Drop the id and the age, and replace identical rows with one row and a count."""
    key_columns = [name for name in table.columns if name not in ("id", "age")]
    return table.group_by(key_columns, maintain_order=True).len(rng.choice(["count", "rows"]))


MUTATIONS = {
    "drop a column": lambda table, rng: table.drop(choose_column(table, rng)),
    "rename a column": lambda table, rng: table.rename({choose_column(table, rng): "other"}),
    "reorder the columns": lambda table, rng: table.select(table.columns[::-1]),
    "add a count": insert_column("n", lambda row_count: 1 + np.arange(row_count) % 9),
    "add a flag": insert_column("is_mobile", lambda row_count: np.arange(row_count) % 2),
    "add a score": insert_column("prob_spam", lambda row_count: np.linspace(0, 1, row_count)),
    "add features": add_feature_columns,
    "uppercase the slice values": replace_column("lang", pl.col("lang").str.to_uppercase()),
    "merge the slices": replace_column("lang", pl.lit("any")),
    "split the slices": replace_column(
        "lang", pl.col("lang") + (pl.int_range(pl.len()) % 6).cast(str)
    ),
    "move negative flips to another slice": replace_on_negative_flips("lang", pl.lit("en")),
    "relabel negative flips": replace_on_negative_flips("truth", pl.col("prediction")),
    "downweight negative flips": replace_on_negative_flips("w", 0.01),
    "put negative flips in one group": replace_on_negative_flips("patient", -1),
    "change the ids of negative flips": replace_on_negative_flips("id", "x" + pl.col("id")),
    "delete all negative flips": lambda table, rng: table.filter(~IS_NEGATIVE_FLIP),
    "delete random negative flips": delete_random_negative_flips,
    "drop the ids": lambda table, rng: table.drop("id", "age", strict=False),
    "shuffle the rows": shuffle_rows,
    "append rows": append_rows,
    "aggregate the rows": aggregate_rows,
}
