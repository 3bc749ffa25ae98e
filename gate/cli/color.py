"""Decide whether the text report uses ANSI colours."""

import os
import sys


def should_use_color() -> bool:
    """Return whether standard output is a terminal, unless `NO_COLOR` or `TERM=dumb` is set."""
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return sys.stdout is not None and sys.stdout.isatty()
