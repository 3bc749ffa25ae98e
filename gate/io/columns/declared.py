"""Assign the roles whose column names an option or the policy declares."""

from collections.abc import Mapping

from gate.dataframe import col
from gate.dataframe.operations import Table
from gate.errors import AmbiguousInputError, GateError
from gate.io.baseline.table import get_stored_column_name
from gate.io.columns.names import (
    CONVENTIONAL_NAMES,
    LABEL_PLACEHOLDER,
    describe_header,
    find_columns_by_name,
)
from gate.io.columns.roles import ColumnRoles
from gate.io.input_spec import InputSpec
from gate.text import find_closest_match, format_list, normalize_text, quote_value

type DeclaredNames = Mapping[str, str | None]
"""The declared column name for each role that applies to an input.

None means that the column is to be inferred, and "" that there is no such column.
"""

_EXCLUSIVE_ROLES = (*CONVENTIONAL_NAMES, col.WEIGHT)
"""The roles that cannot share a column with each other."""


def collect_declared_names(table: Table, spec: InputSpec) -> DeclaredNames:
    """Return the column names that `spec` declares, with None for any that `table` cannot use.

    A pattern such as `true_{label}` also becomes None, since it does not name a single column.
    """
    primary_roles = [col.ID, col.PREDICTION, col.TRUTH]
    if col.PREDICTION not in spec.required_roles:
        primary_roles.remove(col.PREDICTION)
    names: dict[str, str | None] = {}
    for role in (*primary_roles, col.COUNT, col.GROUP, col.WEIGHT):
        name = spec.get_declared_column(role)
        names[role] = None if name and LABEL_PLACEHOLDER in name else name

    is_bare_array = len(spec.required_roles) == 1 and table.header in ([""], ["scores"])
    if is_bare_array:
        names |= {role: None for role in primary_roles if names[role]}
    id_name = names[col.ID]
    if spec.role == "truth" and id_name and not find_columns_by_name(table.header, id_name):
        names[col.ID] = None  # A separate ground truth may use another name for the id.
    return names


def assign_declared_roles(
    table: Table, spec: InputSpec, declared_names: DeclaredNames
) -> ColumnRoles:
    """Return the roles of the columns of `table` in `declared_names` and in the slices of `spec`.

    Raises:
        GateError: If a required column is missing, a name matches several columns, or a column has
            two incompatible roles.
    """
    slices = {
        col.get_slice_name(slice_index): name
        for slice_index, name in enumerate(spec.slice_config.columns)
    }
    slice_names = {role: get_stored_column_name(table, name) for role, name in slices.items()}
    indices = _locate_columns(table, {**declared_names, **slice_names}, spec)

    if col.TRUTH not in spec.required_roles and _is_same_column(indices, col.TRUTH, col.PREDICTION):
        del indices[col.TRUTH]  # The truth's name refers to the separate ground truth's column.
    _reject_conflicting_roles(table, indices)
    if _is_same_column(indices, col.ID, col.GROUP):
        del indices[col.ID]  # The ids repeat, so rows are paired within each group instead.
    has_no_id = declared_names[col.ID] == "" or table.has_fixed_columns
    return ColumnRoles(indices, slices=slices, has_no_id=has_no_id)


def _locate_columns(table: Table, names: DeclaredNames, spec: InputSpec) -> dict[str, int]:
    """Return the column index for each role in `names`. An optional column may be missing."""
    header = list(map(normalize_text, table.header))
    indices_by_name: dict[str, list[int]] = {}
    for index, cell in enumerate(header):
        indices_by_name.setdefault(cell, []).append(index)
    indices = {}
    for role, name in names.items():
        if not name:
            continue
        if matches := indices_by_name.get(normalize_text(name)) or find_columns_by_name(
            header, name
        ):
            indices[role] = require_single_match(table, matches, role)
        elif _is_required_if_declared(role, spec):
            if closest_name := find_closest_match(name, header):
                hint = f"did you mean {quote_value(closest_name)}?"
            else:
                hint = describe_header(table.header)
            message = f"there is no column {quote_value(name)} for the {role}"
            raise GateError(message, table.name, hint)
    return indices


def _is_required_if_declared(role: str, spec: InputSpec) -> bool:
    if role in (col.GROUP, col.WEIGHT):
        return spec.is_self_contained  # Otherwise either of the two joined tables may supply it.
    return role in (*spec.required_roles, col.ID, col.COUNT)


def _is_same_column(indices: Mapping[str, int], role: str, other_role: str) -> bool:
    return role in indices and indices[role] == indices.get(other_role)


def _reject_conflicting_roles(table: Table, indices: Mapping[str, int]) -> None:
    """Raise GateError if a column has two exclusive roles, or is both the group and a label."""
    used_indices = [index for role, index in indices.items() if role in _EXCLUSIVE_ROLES]
    if any(_is_same_column(indices, col.GROUP, role) for role in (col.TRUTH, col.PREDICTION)):
        used_indices.append(indices[col.GROUP])
    for index in used_indices:
        if used_indices.count(index) > 1:
            message = (
                f"column {quote_value(normalize_text(table.header[index]))} is given two roles"
            )
            raise GateError(message, table.name, "name one for each")


def require_single_match(table: Table, matches: list[int], role: str) -> int:
    """Return the only index in `matches`, the columns of `table` that suit `role`.

    Raises:
        GateError: If there are several.
    """
    names = [normalize_text(table.header[index]) for index in matches]
    if len(set(names)) > 1 and role in CONVENTIONAL_NAMES:
        suggested_config = {"id": names[0]} if role == col.ID else {}
        raise AmbiguousInputError(
            f"columns {format_list(names)} could each be the {role}",
            table.name,
            f"choose with --{role}-column or `input.{role}`",
            **suggested_config,
        )
    if len(names) > 1:
        message = f"column {quote_value(names[0])} appears twice"
        raise GateError(message, table.name, "rename one of them")
    return matches[0]
