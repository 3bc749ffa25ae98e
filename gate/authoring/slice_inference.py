"""Choose the columns that `gate init` writes under `slices`.

A slice is the part of the test set that has one value in some column. Such a column must describe
the example, such as its language. A column that the model writes, such as its confidence, would
differ between the baseline and the candidate.

Only unassigned columns are considered: those that have no role such as id, truth or score.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gate.comparison.slice_search.features import MAX_FEATURE_COLUMNS
from gate.io.baseline.table import STORED_COLUMN_PREFIX
from gate.io.columns.categories import CategoricalColumn, find_categorical_columns
from gate.io.columns.names import is_model_output_name
from gate.io.runs import ModelRuns, PredictionTable
from gate.policy.model import DEFAULT_SLICE_MIN_SUPPORT, SliceConfig, SliceSearchConfig


class _ColumnClassification(NamedTuple):
    """The unassigned columns of a model's runs, by their use in the policy."""

    slice_columns: dict[str, CategoricalColumn]
    """The categorical columns that describe the example."""
    search_columns: list[str]
    """The other columns that describe the example, such as texts, numbers and dates."""
    model_output_columns: list[str]
    """The columns that the model appears to write."""


def infer_slice_config(runs: ModelRuns) -> tuple[SliceConfig, list[str]]:
    """Return the slice settings for `runs`, and the columns excluded as outputs of the model.

    The settings have no limits. They have no columns either, unless every run is a table.
    """
    tables = [run for run in runs if isinstance(run, PredictionTable)]
    if tables and len(tables) == len(runs):
        columns = _classify_columns(tables)
    else:
        columns = _ColumnClassification({}, [], [])
    has_case_variants = any(map(_has_case_variants, columns.slice_columns.values()))
    slice_config = SliceConfig(
        declared_columns=dict.fromkeys(columns.slice_columns),
        min_support=DEFAULT_SLICE_MIN_SUPPORT,
        letter_case="ignore" if has_case_variants else None,
        search=SliceSearchConfig(columns=tuple(columns.search_columns[:MAX_FEATURE_COLUMNS])),
    )
    return slice_config, columns.model_output_columns


def _classify_columns(runs: Sequence[PredictionTable]) -> _ColumnClassification:
    """Classify the unassigned columns of the first of `runs`, and of its ground-truth file."""
    first_categories, *other_categories = [_find_run_categories(run) for run in runs]
    columns_by_run = [_collect_unassigned_columns(run) for run in runs]
    result = _ColumnClassification({}, [], [])
    for table in _list_run_tables(runs[0]):
        if table.table.has_fixed_columns:
            continue
        for header in table.columns.unassigned_columns:
            name = header.removeprefix(STORED_COLUMN_PREFIX)
            category = first_categories.get(name)
            is_in_every_run = all(header in run_columns for run_columns in columns_by_run)
            if (
                is_model_output_name(name)
                or not is_in_every_run
                or _has_model_dependent_values(name, category, other_categories)
            ):
                result.model_output_columns.append(name)
            elif category is not None:
                result.slice_columns[name] = category
            else:
                result.search_columns.append(name)
    return result._replace(search_columns=list(dict.fromkeys(result.search_columns)))


def _has_model_dependent_values(
    name: str,
    category: CategoricalColumn | None,
    other_categories: Sequence[Mapping[str, CategoricalColumn]],
) -> bool:
    """Return whether the column `name` resembles predictions, or differs between the runs.

    Args:
        name: The name of the column.
        category: Its values in the first run. None, if it is not categorical, gives False.
        other_categories: The categorical columns of each other run.
    """
    if category is None:
        return False
    return category.resembles_predictions or any(
        name in categories and categories[name].value_counts != category.value_counts
        for categories in other_categories
    )


def _has_case_variants(column: CategoricalColumn) -> bool:
    """Return whether two values of `column` differ only in case, as `de` and `DE` do."""
    return len({value.casefold() for value in column.value_counts}) < len(column.value_counts)


def _list_run_tables(run: PredictionTable) -> list[PredictionTable]:
    """Return `run`, followed by its separate ground-truth table if it has one."""
    return [run] if run.ground_truth is None else [run, run.ground_truth]


def _collect_unassigned_columns(run: PredictionTable) -> set[str]:
    return {name for table in _list_run_tables(run) for name in table.columns.unassigned_columns}


def _find_run_categories(run: PredictionTable) -> dict[str, CategoricalColumn]:
    """Return the categorical columns of `run`. Its ground-truth table takes precedence."""
    categories: dict[str, CategoricalColumn] = {}
    for table in _list_run_tables(run):
        categories |= find_categorical_columns(table.table, table.columns)
    return categories
