"""The version of the package. The build backend reads it from this file."""

__version__ = "0.3.0"
