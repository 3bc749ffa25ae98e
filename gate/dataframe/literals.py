"""Parsing of the lists and records that were saved as text in a cell.

`parse_literal` is sent to Spark executors, so this module must not use lazy imports.
"""

import json
import re
from ast import literal_eval
from typing import Any

NUMPY_SCALAR_PATTERN = r"np\.\w+\(([^()]*)\)"
"""The repr of a NumPy scalar, such as `np.float64(0.5)`. Group 1 is the plain value."""


def parse_literal(cell: str) -> Any:
    """Parse `cell` as JSON, or else as the Python literal that pandas writes for an object.

    Raises:
        SyntaxError, ValueError: If `cell` is neither, or nests too deeply.
    """
    try:
        return json.loads(cell)
    except RecursionError:
        raise ValueError("the cell nests too deeply") from None
    except ValueError:
        return literal_eval(re.sub(NUMPY_SCALAR_PATTERN, r"\1", cell))
