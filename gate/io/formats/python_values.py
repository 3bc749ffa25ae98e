"""Interpret a Python value, parsed from JSON or passed to the API, as an input.

A *column* is any list, tuple, range, array or series, and a *record* is a mapping from column names
to the cells of one row. An input needs a *single role* when it supplies only predictions or only
true labels, and it may then be one unnamed column.
"""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from gate.dataframe.conversion import is_column, to_list, to_text
from gate.dataframe.operations import Table
from gate.errors import GateError, build_task_mismatch_error, build_unknown_format_error
from gate.io.baseline.snapshot_file import RawSnapshot, is_snapshot_document, read_snapshot
from gate.io.eval_logs.detection import read_log_document
from gate.io.formats.hugging_face import (
    has_trainer_logits,
    is_ranking,
    read_rankings,
    read_trainer_logits,
    unpack_trainer_output,
)
from gate.io.formats.pandas_json import is_split_orient, read_nested_mapping, read_split_orient
from gate.io.input_spec import InputSpec
from gate.io.matrix.axes import infer_axis_from_row_title
from gate.io.matrix.model import RawMatrix
from gate.io.matrix.vendors import find_matrix
from gate.tasks.set_cells import TAG_PATTERN
from gate.text import format_list, quote_value
lazy from gate.io.formats.arrays import (
    build_table_from_columns,
    build_table_from_records,
    is_column_vector,
)
lazy from gate.io.formats.sheet import convert_if_matrix, read_sheet

type RawInput = Table | RawMatrix | RawSnapshot
"""An input whose format is known, but whose labels are not yet validated."""

_SAMPLE_LENGTH = 200
"""The number of leading elements of a column from which its contents are inferred."""

_MAX_KEYS_SEARCHED_FOR_COLUMNS = 100
"""The number of leading values of a mapping that are searched for nested columns."""

_WRITE_MATRIX_HINT = (
    'write one with json.dump({"labels": labels, "matrix":'
    " confusion_matrix(y_true, y_pred, labels=labels).tolist()}, file)"
)


def read_python_value(source_name: str, value: Any, input_spec: InputSpec) -> RawInput:
    """Interpret `value` as a prediction table, a confusion matrix or a snapshot.

    Args:
        source_name: The name of the input, for error messages and reports.
        value: A mapping, a Hugging Face `Trainer` output, or a column of labels, records or lists.
        input_spec: The task, labels and column names, by which ambiguous layouts are distinguished.

    Raises:
        GateError: If `value` is empty, or has no supported layout.
    """
    value = unpack_trainer_output(value)
    if isinstance(value, Mapping):
        return _read_mapping(source_name, value, input_spec)
    if not is_column(value):
        description = quote_value(to_text(value))
        message = f"expected a path, a matrix, columns or a frame, found {description}"
        raise GateError(message, source_name)
    if len(value) == 0:
        raise GateError("the input is empty", source_name)

    first_element = next(iter(value))
    if isinstance(first_element, Mapping):
        return convert_if_matrix(build_table_from_records(source_name, value), input_spec)
    if is_ranking(first_element):
        return read_rankings(source_name, value, input_spec)
    if not is_column(first_element) or (is_column_vector(value) and len(value) > 1):
        return build_table_from_columns(source_name, [""], [value])
    _require_rows_are_lists(source_name, value)
    if column_name := _infer_list_column_name(value, first_element, input_spec):
        return build_table_from_columns(source_name, [column_name], [value])
    return _read_rows(source_name, value, input_spec)


def _require_rows_are_lists(source_name: str, rows: Any) -> None:
    """Raise GateError if a leading element of `rows`, whose first is a list, is not a list."""
    for row_number, row in enumerate(to_list(rows, _SAMPLE_LENGTH), 1):
        if not is_column(row):
            message = "the rows are ragged: this one is not a list like the first"
            raise GateError(message, f"{source_name}, row {row_number}")


def _infer_list_column_name(lists: Any, first_list: Any, input_spec: InputSpec) -> str | None:
    """Return the name of the column that `lists` forms, if it has a list for each example.

    `[[0.9, 0.1], [0.2, 0.8]]` is "scores". For a multi-label or span task, `[["a", "b"], ["a"]]` is
    the single role that `input_spec` needs. None means that `lists` holds the rows of a matrix or
    of a table.
    """
    if len(input_spec.required_roles) != 1:
        return None
    if not input_spec.task.has_confusion_matrix:
        cells = (cell for row in to_list(lists, _SAMPLE_LENGTH) for cell in to_list(row))
        return "scores" if _has_fractional_float(cells) else input_spec.required_roles[0]
    starts_with_text = isinstance(next(iter(first_list), ""), str)
    can_be_matrix = len(first_list) == len(lists) and not _has_fractional_float(to_list(first_list))
    return None if starts_with_text or can_be_matrix else "scores"


def _has_fractional_float(cells: Iterable[Any]) -> bool:
    return any(isinstance(cell, float) and cell % 1 for cell in cells)


def _read_rows(source_name: str, value: Any, input_spec: InputSpec) -> Table | RawMatrix:
    """Read `value` as an unlabelled matrix, `[[8, 1], [2, 9]]`, or as a sheet with a header row."""
    rows = to_list(value)
    if not all(map(is_column, rows)):
        raise GateError("the matrix is ragged: not every row is a list", source_name)
    rows = [to_list(row) for row in rows]
    if len(input_spec.required_roles) == 1 and len(set(map(len, rows))) > 1:
        sampled_cells = (cell for row in rows[:_SAMPLE_LENGTH] for cell in row)
        are_tags = all(TAG_PATTERN.fullmatch(str(cell)) for cell in sampled_cells)
        likely_task = "spans" if are_tags else "multi_label"
        raise build_task_mismatch_error(likely_task, "lists of unequal length", source_name)
    if any(map(is_column, rows[0])):
        raise build_unknown_format_error(source_name, "[[[...")
    if any(isinstance(cell, str) for cell in rows[0]):
        return read_sheet(source_name, [list(map(to_text, row)) for row in rows], input_spec)
    return RawMatrix.from_dense(source_name, rows)


def _read_mapping(source_name: str, mapping: Mapping[Any, Any], input_spec: InputSpec) -> RawInput:
    """Read `mapping` in the format that its keys identify, or else by its structure."""
    if is_snapshot_document(mapping):
        return read_snapshot(source_name, mapping)
    if log_table := read_log_document(source_name, mapping, input_spec):
        return log_table
    if has_trainer_logits(mapping):
        return read_trainer_logits(source_name, mapping)
    is_gate_report = {"verdict", "checks"} <= mapping.keys()
    if is_gate_report:
        hint = "`gate score` writes a baseline"
        raise GateError("this is a report of `gate check`", source_name, hint)
    if is_split_orient(mapping):
        return read_split_orient(source_name, mapping, input_spec)
    return _read_mapping_by_structure(source_name, mapping, input_spec)


def _read_mapping_by_structure(
    source_name: str, mapping: Mapping[Any, Any], input_spec: InputSpec
) -> RawInput:
    """Read `mapping` in the first of these layouts that fits.

    1. One tagged sentence: `{"tokens": ["Ada"], "truth": ["B-PER"], "prediction": ["O"]}`.
    2. The required columns: `{"truth": ["cat"], "prediction": ["dog"]}`.
    3. A matrix at any depth: `{"test": {"matrix": [[8, 1], [2, 9]]}}`.
    4. One list of records: `{"model": "v2", "rows": [{"truth": "cat", "prediction": "dog"}]}`.
    5. A mapping of mappings.
    6. Any other columns, whose roles are assigned later.
    7. One record: `{"truth": "cat", "prediction": "dog"}`.
    """
    columns = {to_text(key): value for key, value in mapping.items() if is_column(value)}
    column_lengths = set(map(len, columns.values()))
    columns |= _collect_nested_columns(mapping, column_lengths)
    if _is_single_sentence(columns, input_spec):
        return build_table_from_records(source_name, [mapping])
    if len(column_lengths) > 1:
        columns = _drop_unrelated_lists(columns, input_spec)
    if _has_required_columns(columns, input_spec):
        return build_table_from_columns(source_name, list(columns), list(columns.values()))

    if matrix := find_matrix(source_name, mapping, input_spec):
        return matrix
    is_classification_report = {"macro avg", "weighted avg"} <= mapping.keys()
    if is_classification_report:
        message = "a classification_report holds no confusion matrix"
        raise GateError(message, source_name, _WRITE_MATRIX_HINT)

    record_lists = list(filter(_is_record_list, columns.values()))
    if len(record_lists) == 1:
        return read_python_value(source_name, record_lists[0], input_spec)
    if mapping and all(isinstance(value, Mapping) for value in mapping.values()):
        if _is_wrapper(mapping):
            return _read_wrapper(source_name, mapping, input_spec)
        return read_nested_mapping(source_name, mapping, input_spec)
    if columns:
        return build_table_from_columns(source_name, list(columns), list(columns.values()))

    keys = list(map(to_text, mapping))
    if input_spec.is_table_header(keys):
        return build_table_from_records(source_name, [mapping])
    if not mapping:
        raise GateError("the input is empty", source_name, _WRITE_MATRIX_HINT)
    message = f"found neither a matrix nor predictions; the keys are {format_list(keys)}"
    raise GateError(message, source_name, _WRITE_MATRIX_HINT)


def _collect_nested_columns(mapping: Mapping[Any, Any], lengths: set[int]) -> dict[str, Any]:
    """Return the columns one level down in `mapping` that have one of `lengths`, by dotted name.

    A file may have a column for each model: `{"truth": [...], "predictions": {"v1": [...]}}` gives
    the column "predictions.v1".
    """
    columns = {}
    for key, value in islice(mapping.items(), _MAX_KEYS_SEARCHED_FOR_COLUMNS):
        if isinstance(value, Mapping) and all(map(is_column, value.values())):
            for inner_key, column in value.items():
                if len(column) in lengths:
                    columns[f"{key}.{inner_key}"] = column
    return columns


def _is_single_sentence(columns: Mapping[str, Any], input_spec: InputSpec) -> bool:
    """Return whether `columns` are the fields of one sentence: one has tags, and none has ids."""
    has_tag_list = input_spec.task.has_tags and any(map(_is_tag_list, columns.values()))
    return has_tag_list and not any(input_spec.matches_role(name, "id") for name in columns)


def _is_tag_list(column: Any) -> bool:
    cells = to_list(column, _SAMPLE_LENGTH)
    return bool(cells) and all(
        isinstance(cell, str) and TAG_PATTERN.fullmatch(cell) for cell in cells
    )


def _is_record_list(column: Any) -> bool:
    return isinstance(next(iter(column), None), Mapping)


def _drop_unrelated_lists(columns: dict[str, Any], input_spec: InputSpec) -> dict[str, Any]:
    """Return only the list that holds the rows, or all `columns` if none evidently does.

    That is a list of records, and the only list whose name matches a required role, as
    "predictions" is in `{"losses": [0.4], "predictions": [{...}, {...}]}`.
    """
    role_columns = {
        name: column
        for name, column in columns.items()
        if any(input_spec.matches_role(name, role) for role in input_spec.required_roles)
    }
    if len(role_columns) == 1 and all(map(_is_record_list, role_columns.values())):
        return role_columns
    return columns


def _has_required_columns(columns: Mapping[str, Any], input_spec: InputSpec) -> bool:
    """Return whether `columns` are themselves the columns that `input_spec` requires.

    A sole list of records, as in `{"predictions": [{...}]}`, holds rows and is not a column, unless
    a declared column name such as "predictions.label" refers to its fields.
    """
    if not input_spec.is_table_header(columns):
        return False
    is_sole_record_list = len(columns) == 1 and all(map(_is_record_list, columns.values()))
    if not is_sole_record_list:
        return True
    (list_name,) = columns
    declared_names = map(input_spec.get_declared_column, input_spec.required_roles)
    return any(name.startswith(f"{list_name}.") for name in declared_names if name)


def _is_wrapper(mapping: Mapping[Any, Mapping[Any, Any]]) -> bool:
    """Return whether `mapping` has one key around the data, as in `{"test": {"truth": [...]}}`."""
    if len(mapping) != 1:
        return False
    (inner_mapping,) = mapping.values()
    return any(isinstance(value, Mapping) or is_column(value) for value in inner_mapping.values())


def _read_wrapper(
    source_name: str, wrapper: Mapping[Any, Mapping[Any, Any]], input_spec: InputSpec
) -> RawInput:
    """Read the only value of `wrapper`. Its key, such as "actual", may title a matrix's rows."""
    ((key, inner_mapping),) = wrapper.items()
    contents = _read_mapping(source_name, inner_mapping, input_spec)
    if isinstance(contents, RawMatrix) and contents.truth_axis is None:
        return contents._replace(truth_axis=infer_axis_from_row_title(to_text(key)))
    return contents
