"""Find the confusion matrix in a JSON document, by a vendor's known layout or by its structure.

A *key path* is the sequence of object keys and list indices that leads to a value in the document.
Users write it with dots, as in "test.confusion_matrix". A document that was passed to the Python
API may also hold tuples and arrays.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gate.dataframe.conversion import to_text
from gate.errors import GateError
from gate.io.columns.names import normalize_column_name
from gate.io.input_spec import InputSpec
from gate.io.matrix.axes import infer_axis_from_column_title, infer_axis_from_row_title
from gate.io.matrix.model import RawMatrix
from gate.text import format_list, quote_value
lazy from gate.io.matrix.binary_counts import build_binary_matrix, find_binary_count_indices

type KeyPath = tuple[str, ...]


class VendorLayout(NamedTuple):
    """Where a tool's JSON output has its confusion matrix. The truth is in rows by default."""

    counts_path: str
    """The dotted key path of a list of rows, or of `{true label: {prediction: count}}`."""
    labels_path: str = "classes"
    """The dotted key path of the labels, which only a list of rows of counts needs."""


VENDOR_LAYOUTS = {
    "SageMaker, multiclass": VendorLayout("multiclass_classification_metrics.confusion_matrix"),
    "SageMaker, binary": VendorLayout("binary_classification_metrics.confusion_matrix"),
    "Vertex AI, Kubeflow": VendorLayout("confusionMatrix.rows", "confusionMatrix.annotationSpecs"),
    "Vertex AI, evaluation": VendorLayout(
        "metrics.confusionMatrix.rows", "metrics.confusionMatrix.annotationSpecs"
    ),
    "Azure ML": VendorLayout("data.matrix", "data.class_labels"),
    "PyCM": VendorLayout("Matrix"),
}
"""The known layouts, in the order in which they are tried."""

_LABEL_KEYS = ("labels", "classes", "classnames", "classlabels", "targetnames", "labelnames")
"""The normalised keys under which a document may list its labels, in order of preference."""

_CANONICAL_PATHS = (("matrix",), ("confusion_matrix",))
"""The key paths at which a list of rows is assumed to follow scikit-learn's axis convention."""

_MAX_SEARCH_DEPTH = 12

_CONTAINER_LENGTH_LIMIT = 200
"""A list of this length is not searched, and nor is an object of this length for binary counts."""

_MAX_AXIS_TITLE_LENGTH = 100


def find_matrix(source_name: str, document: Any, input_spec: InputSpec) -> RawMatrix | None:
    """Return the confusion matrix in `document`, or None if it has none.

    The matrix is the one at the key path `input_spec.config.matrix` if that is set, else the one in
    a vendor's layout, else the only value that has the structure of a matrix, as in
    `{"test": {"labels": ["cat", "dog"], "cm": [[8, 1], [2, 9]]}}`.

    Raises:
        GateError: Located in `source_name`, if the requested key path has no matrix, there are
            several matrices to choose from, or the matrix is invalid.
    """
    if requested_path := input_spec.config.matrix:
        path = _resolve_requested_path(source_name, document, requested_path)
        return _read_matrix_at_path(source_name, document, path, input_spec)
    if matrix := _read_vendor_matrix(source_name, document):
        return matrix

    all_paths = list(_find_matrix_paths(document, ()))
    # Documents often have a normalised copy in addition to the counts.
    count_paths = [path for path in all_paths if not _is_normalized(_get_value(document, path))]
    paths = count_paths or all_paths
    if not paths:
        return None
    if len(paths) > 1:
        dotted_paths = [".".join(path) for path in paths]
        message = f"the file holds several matrices: {format_list(dotted_paths)}"
        hint = "name one with `input.matrix` in the policy, or with --matrix"
        raise GateError(message, source_name, hint)
    return _read_matrix_at_path(source_name, document, paths[0], input_spec)


def _resolve_requested_path(source_name: str, document: Any, requested_path: str) -> KeyPath:
    """Return the key path of the matrix whose dotted form is `requested_path`.

    The dotted form cannot simply be split, because a key may itself contain a dot.
    """
    paths = list(_find_matrix_paths(document, ()))
    dotted_paths = [".".join(path) for path in paths]
    if requested_path not in dotted_paths:
        hint = f"the file has {format_list(dotted_paths)}" if paths else "remove `input.matrix`"
        raise GateError(f"there is no matrix at {quote_value(requested_path)}", source_name, hint)
    return paths[dotted_paths.index(requested_path)]


def _read_vendor_matrix(source_name: str, document: Any) -> RawMatrix | None:
    """Read `document` by the first of `VENDOR_LAYOUTS` that fits, or return None if none does."""
    if not isinstance(document, Mapping):
        return None
    for layout in VENDOR_LAYOUTS.values():
        rows = _get_value(document, layout.counts_path.split("."))
        if not _is_row_collection(rows):
            continue
        if document.get("Sample-Weight") is not None:  # PyCM stores the weights under this key.
            message = "the matrix holds sums of sample weights, not counts of examples"
            hint = "give the predictions, or save it without weights"
            raise GateError(message, source_name, hint)
        labels = _get_value(document, layout.labels_path.split("."))
        matrix = _build_matrix(source_name, rows, labels)
        declared_axis = _read_declared_axis(source_name, document.get("data"))
        return matrix._replace(truth_axis=declared_axis or "rows")
    return None


def _find_matrix_paths(value: Any, path: KeyPath) -> Iterator[KeyPath]:
    """Yield the key path of each possible confusion matrix within `value`, which is at `path`.

    That is a collection of rows under a key such as "confusion_matrix", a square array of numbers
    under any key, or an object such as `{"tp": 8, "fp": 2, "fn": 1, "tn": 9}`.
    """
    value = _convert_array_to_list(value)
    has_matrix_key = bool(path) and normalize_column_name(path[-1]).endswith(
        ("matrix", "confusion")
    )
    if (has_matrix_key and _is_row_collection(value)) or _is_square_array(value):
        yield path
        return
    if len(path) >= _MAX_SEARCH_DEPTH:
        return
    if isinstance(value, Mapping):
        nested_paths = [
            nested_path
            for key in value
            for nested_path in _find_matrix_paths(value[key], (*path, to_text(key)))
        ]
        # Binary counts often duplicate a matrix in the same object, so the matrix takes precedence.
        if nested_paths:
            yield from nested_paths
        elif len(value) < _CONTAINER_LENGTH_LIMIT and find_binary_count_indices(value):
            yield path
    elif isinstance(value, list) and len(value) < _CONTAINER_LENGTH_LIMIT:
        for index, item in enumerate(value):
            if isinstance(item, Mapping):
                yield from _find_matrix_paths(item, (*path, str(index)))


def _is_row_collection(value: Any) -> bool:
    """Return whether `value` is a non-empty list, or a non-empty mapping of mappings.

    A mapping of counts does not qualify: `"matrix": {"cat": 1}` is the row of a class that is
    called "matrix".
    """
    if isinstance(value, Mapping):
        return bool(value) and all(isinstance(row, Mapping) for row in value.values())
    return isinstance(value, list | tuple) and bool(value)


def _is_square_array(value: Any) -> bool:
    """Return whether `value` is n lists of length n that each start with a number, for n >= 2."""
    if not isinstance(value, list | tuple) or len(value) < 2:
        return False
    return all(
        isinstance(row, list | tuple) and len(row) == len(value) and type(row[0]) in (int, float)
        for row in map(_convert_array_to_list, value)
    )


def _is_normalized(rows: Any) -> bool:
    """Return whether `rows` is a square array with a fraction, such as `[[0.9, 0.1], [0, 1]]`."""
    return _is_square_array(rows) and any(
        type(cell) is float and cell % 1 != 0
        for row in rows
        for cell in _convert_array_to_list(row)
    )


def _read_matrix_at_path(
    source_name: str, document: Any, path: KeyPath, input_spec: InputSpec
) -> RawMatrix:
    """Read the matrix at `path`, with the labels and the truth axis that `document` gives it."""
    value = _get_value(document, path)
    if isinstance(value, Mapping) and find_binary_count_indices(value):
        return build_binary_matrix(source_name, list(value), list(value.values()), input_spec)

    parent = _get_value(document, path[:-1])
    labels = _find_labels_by_key(document, path)
    if labels is None:
        labels = _find_labels_by_length(parent, len(value))
    matrix = _build_matrix(source_name, value, labels)

    truth_axis = _read_declared_axis(source_name, parent)
    if truth_axis is None and path:  # The key may be a title, such as "actual_by_predicted".
        truth_axis = infer_axis_from_row_title(path[-1])
    is_canonical = path in _CANONICAL_PATHS and not isinstance(value, Mapping)
    return matrix._replace(truth_axis=truth_axis, has_conventional_axes=is_canonical)


def _find_labels_by_key(document: Any, path: KeyPath) -> Any:
    """Return the value of a key such as "labels" in the nearest object around `path`, or None."""
    for depth in reversed(range(len(path))):
        ancestor = _get_value(document, path[:depth])
        if not isinstance(ancestor, Mapping):
            continue
        values_by_key = {
            normalize_column_name(to_text(key)): value for key, value in ancestor.items()
        }
        for key in _LABEL_KEYS:
            if key in values_by_key:
                return _convert_array_to_list(values_by_key[key])
    return None


def _find_labels_by_length(parent: Any, label_count: int) -> list[str] | None:
    """Return the list of `label_count` strings in `parent`, or None unless there is exactly one."""
    if not isinstance(parent, Mapping):
        return None
    string_lists = [
        value
        for value in parent.values()
        if isinstance(value, list)
        and len(value) == label_count
        and all(type(item) is str for item in value)
    ]
    return string_lists[0] if len(string_lists) == 1 else None


def _get_value(document: Any, path: Sequence[str]) -> Any:
    """Return the value at the key `path` in `document`, or None if a key is missing."""
    value = document
    for key in path:
        if isinstance(value, Mapping):
            value = next((item for name, item in value.items() if to_text(name) == key), None)
        elif isinstance(value, list) and key.isdigit():
            value = value[int(key)]
        else:
            return None
    return _convert_array_to_list(value)


def _convert_array_to_list(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _build_matrix(source_name: str, rows: Any, labels: Any) -> RawMatrix:
    """Build a matrix from `rows` in any of four representations.

    - Nested mappings: `{"cat": {"cat": 8, "dog": 1}, ...}`.
    - PyCM's pairs: `[["cat", [["cat", 8], ["dog", 1]]], ...]`.
    - Lists: `[[8, 1], ...]`.
    - Objects: `[{"row": [8, 1]}, ...]`.

    The last two take their names from `labels`: a list of names or of objects such as
    `{"displayName": "cat"}`, or None for an unlabelled matrix.
    """
    if isinstance(rows, Mapping):
        named_rows = [(row_name, row.items()) for row_name, row in rows.items()]
        return RawMatrix.from_sparse(source_name, named_rows)
    rows = [
        _convert_array_to_list(row.get("row") if isinstance(row, Mapping) else row) for row in rows
    ]
    if not all(isinstance(row, list | tuple) for row in rows):
        raise GateError("the matrix is not a list of rows", source_name)
    if all(len(row) == 2 and _is_pair_list(row[1]) for row in rows):
        return RawMatrix.from_sparse(source_name, rows)
    if labels is None:
        return RawMatrix.from_dense(source_name, rows)
    if not isinstance(labels, list | tuple | range):
        raise GateError("the matrix's labels are not a list", source_name)
    names = [
        label.get("displayName", label.get("id")) if isinstance(label, Mapping) else label
        for label in labels
    ]
    return RawMatrix.from_dense(source_name, rows, names, names)


def _is_pair_list(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(item, list) and len(item) == 2 for item in value
    )


def _read_declared_axis(source_name: str, parent: Any) -> str | None:
    """Return the truth axis that `parent`, the object around a matrix, declares, or None.

    `"truth_axis": "columns"`, `"rows": "predicted"` and `"columns": "actual"` are equivalent.
    """
    if not isinstance(parent, Mapping):
        return None
    if "truth_axis" in parent:
        truth_axis = to_text(parent["truth_axis"])
        if truth_axis not in ("rows", "columns"):
            raise GateError("'truth_axis' must be 'rows' or 'columns'", source_name)
        return truth_axis
    row_title = to_text(parent.get("rows"))[:_MAX_AXIS_TITLE_LENGTH]
    column_title = to_text(parent.get("columns"))[:_MAX_AXIS_TITLE_LENGTH]
    return infer_axis_from_row_title(row_title) or infer_axis_from_column_title(column_title)
