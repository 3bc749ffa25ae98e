"""The column names of a stored table, and the functions that interpret them.

A *stored table* is the CSV or Parquet baseline that `gate accept` writes. Whatever the model's own
output called its columns, the stored table names each after its *role*, such as "id", "truth" or
"prediction". The other columns are slices, scores, and the outputs of runs after the first::

    id,truth,prediction,stored_column_region,stored_score,stored_run2_prediction,stored_run2_score
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from gate.dataframe.operations import Table
from gate.errors import GateError
from gate.io.columns.names import find_columns_by_name, normalize_column_name
from gate.io.input_spec import MAX_RUNS
from gate.policy.model import COLUMN_ROLES, InputConfig

STORED_PREFIX = "stored_"
"""The prefix of every column that is not named after a role or a slice column of the policy."""

STORED_COLUMN_PREFIX = "stored_column_"
"""The prefix of a slice column that the policy does not list, or whose own name is reserved."""

_RUN_PREFIX = "stored_run"
"""With the run number, the prefix of each column of a run after the first."""

_RUN_COLUMN_PATTERN = re.compile(r"(?is)stored[_ ]run ?(?P<run_number>[0-9]+)[_ ](?P<name>.+)")

_SCORE_SETTINGS_BY_NAME = {
    "stored_top_score": {"top_score": "stored_top_score"},
    "stored_score": {"score": "stored_score"},
    "stored_logit": {"score": "stored_logit", "scale": "log_odds"},
}
"""The `InputConfig` fields for a table with a single score column, by the name of that column."""

_SCORE_SETTINGS_BY_PREFIX = {
    "stored_score_": {"scores": "stored_score_{label}"},
    "stored_logit_": {"scores": "stored_logit_{label}", "scale": "log_odds"},
}
"""The `InputConfig` fields for a table with a score column per label, by their common prefix."""

_CLEARED_SCORE_SETTINGS = dict.fromkeys(("scores", "score", "top_score", "scale", "fallback"))


def get_stored_column_name(table: Table, column: str) -> str:
    """Return the name in `table` of the policy's slice column `column`, with any stored prefix."""
    prefixed_name = STORED_COLUMN_PREFIX + column
    return prefixed_name if prefixed_name in table.header else column


def format_run_column_name(run_number: int, name: str) -> str:
    """Return the name, for the run `run_number`, of the column that run 1 calls `name`.

    For run 2, "stored_score" gives "stored_run2_score".
    """
    if run_number == 1:
        return name
    return f"{_RUN_PREFIX}{run_number}_{name.removeprefix(STORED_PREFIX)}"


def is_additional_run_column(name: str) -> bool:
    """Return whether `name` is that of a later run's column, such as "stored_run2_prediction"."""
    return bool(_RUN_COLUMN_PATTERN.fullmatch(name))


def split_stored_runs(table: Table) -> list[Table]:
    """Return a view of `table` for each run that it stores, starting with `table` itself.

    In the view of a later run, that run's columns and the first run's have exchanged names, so
    every view can be read with the same input config.

    Raises:
        GateError: If `table` has more than `MAX_RUNS` runs.
    """
    renamings_by_run: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name in table.header:
        if match := _RUN_COLUMN_PATTERN.fullmatch(name):
            first_run_name = _find_first_run_column(table.header, match["name"])
            renamings_by_run[match["run_number"]] |= {name: first_run_name, first_run_name: name}
    if 1 + len(renamings_by_run) > MAX_RUNS:
        raise GateError(f"it holds more than the limit of {MAX_RUNS} runs", table.name)
    later_runs = [
        table._replace(header=[renaming.get(name, name) for name in table.header])
        for renaming in renamings_by_run.values()
    ]
    return [table, *later_runs]


def detect_stored_scores(header: Sequence[str]) -> dict[str, str]:
    """Return the `InputConfig` fields that read the stored score columns in `header`.

    The result is empty if `header` has no such column.
    """
    for name in header:
        if name in _SCORE_SETTINGS_BY_NAME:
            return _SCORE_SETTINGS_BY_NAME[name]
        for prefix, settings in _SCORE_SETTINGS_BY_PREFIX.items():
            if name.startswith(prefix):
                return settings
    return {}


def adapt_config_to_stored_table(
    table: Table, config: InputConfig, slice_columns: Sequence[str], *, has_truth: bool
) -> InputConfig:
    """Return `config` with the column names of `table`, if `table` starts like a stored table.

    `config` describes the model's own output. If it declares `truth: intent`, for example, the
    stored table has that column under the name "truth".

    Args:
        table: An input that may be a stored table.
        config: The input config, which is returned unchanged for any other table.
        slice_columns: The policy's slice columns, which cannot have a role.
        has_truth: Whether a stored table would have a "truth" column, as it does unless the test
            set is unlabelled.
    """
    header = list(table.header)
    if not _starts_with_stored_columns(header, has_truth=has_truth):
        return config
    non_slice_names = [name for name in header if name not in slice_columns]

    overrides: dict[str, Any] = {}
    for role in COLUMN_ROLES:
        declared_name = getattr(config, role)
        if not declared_name or role not in header:
            continue
        # In a stored table, a column that is named after a role has that role and no other.
        if declared_name in COLUMN_ROLES or not _has_column(non_slice_names, declared_name):
            overrides[role] = role
    is_id_also_group = bool(config.id) and config.id == config.group
    if is_id_also_group and "id" not in header:
        overrides["id"] = None

    declared_scores = config.scores or config.score or config.top_score
    if score_settings := detect_stored_scores(header):
        overrides |= _CLEARED_SCORE_SETTINGS | score_settings | {"prediction": "prediction"}
    elif declared_scores and not _has_column(non_slice_names, declared_scores):
        overrides |= _CLEARED_SCORE_SETTINGS
    return config._replace(**overrides)


def _find_first_run_column(header: Sequence[str], base_name: str) -> str:
    """Return the first run's counterpart of the column "stored_run<number>_<base_name>"."""
    if normalize_column_name(base_name) == "prediction":
        for name in header:
            if normalize_column_name(name) == "prediction":
                return name
    return STORED_PREFIX + base_name


def _starts_with_stored_columns(header: list[str], *, has_truth: bool) -> bool:
    """Return whether `header` starts with "id" (optional), "truth" (if any) and "prediction"."""
    names = header[1:] if header[:1] == ["id"] else header
    expected_names = ["truth", "prediction"] if has_truth else ["prediction"]
    return names[: len(expected_names)] == expected_names


def _has_column(header: Sequence[str], declared_name: str) -> bool:
    """Return whether `header` has a column that `declared_name` refers to.

    `declared_name` may be a plain name, a nested field such as "intent.name", or a template such as
    "prob_{label}". A template does not match the role columns or the "stored_" columns.
    """
    prefix, placeholder, suffix = declared_name.partition("{label}")
    if placeholder:
        return any(
            name.startswith(prefix) and name.endswith(suffix)
            for name in header
            if name not in COLUMN_ROLES and not name.startswith(STORED_PREFIX)
        )
    outer_name = declared_name.partition(".")[0]
    return bool(
        find_columns_by_name(header, declared_name) or find_columns_by_name(header, outer_name)
    )
