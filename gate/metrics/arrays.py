"""A name for the NumPy array type that does not require importing NumPy."""

from typing import Any

# This must not be a `type` statement. Pickle stores such an alias by reference, and it annotates
# functions that are sent to Spark executors, which cannot import this package.
Array = Any
"""A `numpy.ndarray`."""
