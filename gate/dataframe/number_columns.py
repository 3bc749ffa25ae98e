"""Parse columns of text as numbers, by the rule of `number_formats`, on either backend.

Inferring a format takes a pass over the column, which most inputs do not need. A column is
therefore parsed first in the format that `guess_number_format` returns. That format has no
thousands separators, so if every number matches it, `infer_number_format` would have chosen it too.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

lazy import narwhals as nw

from gate.dataframe import operations
from gate.dataframe.number_formats import (
    DECIMAL_COMMA,
    GROUPED_COMMA,
    GROUPED_POINT,
    NEUTRAL_SEPARATORS,
    PLAIN,
    NumberFormat,
    infer_number_format,
    requires_decimal_comma,
)
from gate.dataframe.operations import Frame, Table
from gate.errors import GateError
from gate.text import quote_value

_GUESS_ROW_COUNT = 10
"""The number of leading rows that `guess_number_format` reads. It affects only the speed."""


def guess_number_format(table: Table, column_index: int) -> NumberFormat:
    """Return the likely format of the column at `column_index`, from the first rows of `table`."""
    cells = (row[column_index] for row in table.head[:_GUESS_ROW_COUNT])
    has_decimal_comma = any("," in cell and requires_decimal_comma(cell) for cell in cells)
    return DECIMAL_COMMA if has_decimal_comma else PLAIN


def select_number(column: str, number_format: NumberFormat) -> nw.Expr:
    """Return the text `column` as floats, with null where it does not match `number_format`."""
    text = nw.col(column).str.strip_chars()
    number = nw.when(text.str.contains(number_format.pattern)).then(text)
    if number_format.has_grouping:
        number = number.str.replace_all(number_format.separator_pattern, "")
    if number_format.decimal_mark == ",":
        number = number.str.replace_all(",", ".", literal=True)
    return number.cast(nw.Float64)


def collect_format_examples(frame: Frame, column: str) -> list[str]:
    """Return a few cells of `column` in `frame` that imply the same format as all of its cells."""
    kinds = frame.select(**_select_cells_by_kind(column))
    (examples,) = operations.collect_rows(kinds.select(nw.all().max()))
    return list(filter(None, examples))


def infer_column_formats(
    table: Table, column_indices: Sequence[int], guessed_formats: Mapping[int, NumberFormat]
) -> dict[int, NumberFormat]:
    """Return the format of each of `column_indices` in `table`, from all of its rows.

    `guessed_formats` has the guess for every column that is read together with them. A decimal
    comma in any of these columns resolves a column that has only cells such as `1,500`.

    Raises:
        GateError: If a column mixes formats or is ambiguous.
    """
    examples_by_column = _scan_format_examples(table, column_indices)
    has_decimal_comma = DECIMAL_COMMA in guessed_formats.values() or any(
        requires_decimal_comma(cell) for examples in examples_by_column for cell in examples
    )
    return {
        index: infer_number_format(
            examples,
            f"the numbers in the column {quote_value(table.header[index])}",
            table.name,
            prefers_decimal_comma=has_decimal_comma,
        )
        for index, examples in zip(column_indices, examples_by_column, strict=True)
    }


def select_with_numbers(
    table: Table,
    roles: Mapping[str, int],
    expressions: Mapping[str, nw.Expr],
    number_roles: Mapping[str, str],
) -> tuple[Frame, set[str]]:
    """Read columns of `table`, and parse some as numbers without ever rejecting the table.

    Args:
        table: The table to read.
        roles: The column index of each role. These columns are read as text.
        expressions: The columns of the result that are computed from `roles` and `col.ROW`.
        number_roles: For each float column of the result, the role that it is parsed from. A cell
            that is not a number gives null.

    Returns:
        The frame, and the roles whose column mixes formats or is ambiguous. Their floats are all
        null, and the caller should treat them as text.
    """
    if not number_roles:
        return table.transform_columns(roles, lambda cells: cells.select(**expressions)), set()
    formats: dict[str, NumberFormat | None] = {
        role: guess_number_format(table, roles[role]) for role in number_roles.values()
    }

    def select_columns(cells: Frame) -> Frame:
        numbers = {
            name: select_number(role, number_format)
            if (number_format := formats[role])
            else nw.lit(None, nw.Float64)
            for name, role in number_roles.items()
        }
        mismatches = {
            f"{name}_mismatch": _matches_any_format(nw.when(nw.col(name).is_null()).then(role))
            for name, role in number_roles.items()
        }
        return cells.with_columns(**numbers).select(*numbers, **expressions, **mismatches)

    frame = table.transform_columns(roles, select_columns)
    flag_names = [f"{name}_mismatch" for name in number_roles]
    (flags,) = operations.collect_rows(frame.select(nw.col(*flag_names).any()))
    if other_roles := [
        role for role, flag in zip(number_roles.values(), flags, strict=True) if flag
    ]:
        examples_by_column = _scan_format_examples(table, [roles[role] for role in other_roles])
        for role, examples in zip(other_roles, examples_by_column, strict=True):
            formats[role] = None
            with suppress(GateError):
                formats[role] = infer_number_format(examples, role, table.name)
        frame = table.transform_columns(roles, select_columns)
    return frame.drop(flag_names), {role for role in formats if formats[role] is None}


def _matches_any_format(cells: nw.Expr) -> nw.Expr:
    pattern = f"{GROUPED_POINT.pattern}|{GROUPED_COMMA.pattern}"
    return cells.str.strip_chars().str.contains(pattern).fill_null(False)


def _scan_format_examples(table: Table, column_indices: Sequence[int]) -> list[list[str]]:
    """Return `collect_format_examples` of each of `column_indices`, in one scan of `table`."""
    roles = {f"number{position}": index for position, index in enumerate(column_indices)}

    def aggregate_examples(cells: Frame) -> Frame:
        all_cells = cells.unpivot(list(roles), variable_name="role", value_name="cell")
        kinds = _select_cells_by_kind("cell")
        return all_cells.select("role", **kinds).group_by("role").agg(nw.col(*kinds).max())

    rows = operations.collect_rows(table.transform_columns(roles, aggregate_examples))
    examples_by_role = {role: list(filter(None, examples)) for role, *examples in rows}
    return [examples_by_role[role] for role in roles]


def _select_cells_by_kind(column: str) -> dict[str, nw.Expr]:
    """Return an expression for each kind of cell: `column` where it is of that kind, or null."""
    return {
        f"kind{kind_index}": nw.when(is_of_kind).then(column)
        for kind_index, is_of_kind in enumerate(_iterate_cell_kinds(column))
    }


def _iterate_cell_kinds(column: str) -> Iterator[nw.Expr]:
    """Yield a predicate on `column` for each kind of cell that `infer_number_format` tests for."""
    text = nw.col(column).str.strip_chars()
    for number_format, other in ((GROUPED_POINT, GROUPED_COMMA), (GROUPED_COMMA, GROUPED_POINT)):
        matches = text.str.contains(number_format.pattern)
        matches_other = text.str.contains(other.pattern)
        has_grouping_mark = text.str.contains(number_format.grouping_mark, literal=True)
        yield matches & ~matches_other
        yield matches & ~matches_other & has_grouping_mark
        yield matches & matches_other & has_grouping_mark
        yield matches & text.str.contains(f"[{NEUTRAL_SEPARATORS}]")
