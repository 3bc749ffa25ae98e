"""Adapters that run NumPy kernels on the Arrow record batches of Spark's `mapInArrow`.

This module runs on the executors, and follows the rules that `kernels` states for such code.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gate.dataframe.operations import Arrays

_PAYLOAD_COLUMN = "payload"

PAYLOAD_SCHEMA = f"{_PAYLOAD_COLUMN} binary"
"""The Spark schema of the batches that `run_map_step` and `run_reduce_step` yield."""


def transform_batches(
    function: Callable[[Arrays], Arrays],
    inputs: Sequence[str],
    outputs: Mapping[str, str],
    batches: Iterable[Any],
) -> Iterator[Any]:
    """Yield `batches` with the columns `inputs` replaced by the `outputs` of `function`.

    Empty batches are skipped. `outputs` has the form of `operations.OutputTypes`.
    """
    for batch in filter(len, batches):
        results = function(_to_arrays(batch.select(inputs)))
        output_batch = batch.drop_columns(inputs)
        for name, output_type in outputs.items():
            output_batch = output_batch.append_column(name, _to_arrow(results[name], output_type))
        yield output_batch


def run_map_step(map_batch: Callable[[Arrays], Arrays], batches: Iterable[Any]) -> Iterator[Any]:
    """Yield the pickled output of `map_batch` for each of `batches` that is not empty."""
    for batch in filter(len, batches):
        yield _to_payload_batch(map_batch(_to_arrays(batch)))


def run_reduce_step(
    reduce_batches: Callable[[Arrays], Any], batches: Iterable[Any]
) -> Iterator[Any]:
    """Yield the pickled result of `reduce_batches` on all `batches` that `run_map_step` made."""
    outputs = [
        pickle.loads(payload.as_py()) for batch in batches for payload in batch[_PAYLOAD_COLUMN]
    ]
    rows = {name: np.concatenate([output[name] for output in outputs]) for name in outputs[0]}
    yield _to_payload_batch(reduce_batches(rows))


def _to_payload_batch(value: object) -> Any:
    return pa.record_batch({_PAYLOAD_COLUMN: [pickle.dumps(value)]})


def _to_arrays(batch: Any) -> Arrays:
    """Convert `batch` to NumPy. The lists in a list column must all have the same length."""
    arrays = {}
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if pa.types.is_list(column.type):
            arrays[name] = column.flatten().to_numpy(zero_copy_only=False).reshape(len(column), -1)
        else:
            arrays[name] = column.to_numpy(zero_copy_only=False)
    return arrays


def _to_arrow(values: Any, output_type: str) -> Any:
    if output_type == "vector":
        offsets = np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]
        return pa.ListArray.from_arrays(offsets, values.ravel())
    return pa.array(values, pa.int32() if output_type == "code" else pa.string())
