"""Running a row-wise kernel on chunks of rows, so that its temporary arrays fit the CPU cache."""

from collections.abc import Callable

import numpy as np

from gate.dataframe.operations import Arrays

_CHUNK_ELEMENTS = 1 << 18
"""The target number of array elements in a chunk, over all its columns."""

_MIN_CHUNK_ROWS = 100


def apply_in_chunks(function: Callable[[Arrays], Arrays], rows: Arrays) -> Arrays:
    """Return `function(rows)`, computed on one chunk of `rows` at a time.

    `function` must return one output row for each input row. Input with a text column is not split,
    because the width of the output could then differ between chunks.
    """
    row_count = len(next(iter(rows.values())))
    element_count = sum(column.size for column in rows.values())
    has_text = any(column.dtype == object for column in rows.values())
    if element_count <= _CHUNK_ELEMENTS or has_text:
        return function(rows)

    chunk_rows = max(row_count * _CHUNK_ELEMENTS // element_count, _MIN_CHUNK_ROWS)
    outputs: Arrays = {}
    for start in range(0, row_count, chunk_rows):
        chunk = slice(start, start + chunk_rows)
        chunk_outputs = function({name: column[chunk] for name, column in rows.items()})
        for name, values in chunk_outputs.items():
            if name not in outputs:
                outputs[name] = np.empty((row_count, *values.shape[1:]), values.dtype)
            outputs[name][chunk] = values
    return outputs
