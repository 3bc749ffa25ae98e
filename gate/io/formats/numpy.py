"""Read NumPy's `.npy` and `.npz` files."""

from typing import Any

lazy import numpy as np

from gate.errors import GateError
from gate.io.formats.python_values import RawInput, read_python_value
from gate.io.input_spec import InputSpec
from gate.source import Source

_UNNAMED_ARRAY_KEY = "arr_0"
"""The name that `numpy.savez` gives to its first positional argument."""


def read_numpy(source: Source, input_spec: InputSpec) -> RawInput:
    """Read the arrays in `source` under `input_spec`, as if they were passed to the Python API."""
    return read_python_value(source.name, load_numpy_arrays(source), input_spec)


def load_numpy_arrays(source: Source) -> Any:
    """Return the array in a `.npy` `source`, or the dict of arrays by name in a `.npz` one.

    A `.npz` file with a single unnamed array gives that array.

    Raises:
        GateError: If the file is damaged, or holds pickled objects.
    """
    try:
        with source.open_binary() as file:
            contents = np.load(file, allow_pickle=False)
            if isinstance(contents, np.ndarray):
                return contents
            arrays = dict(contents)
    except Exception as error:  # NumPy propagates any exception that its parsers raise.
        if "pickle" in str(error):
            message = "the array holds Python objects, and a pickle is not safe to open"
            raise GateError(message, source.name, "save it with `.astype(str)`") from None
        raise GateError(f"the NumPy file is truncated or damaged: {error}", source.name) from None
    return arrays[_UNNAMED_ARRAY_KEY] if list(arrays) == [_UNNAMED_ARRAY_KEY] else arrays
