"""Show the current step of a long run on standard error, if that is a terminal and not a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
lazy import threading

from gate.io.loader import ProgressCallback, ignore_progress
from gate.text import escape_control_characters, truncate_middle

_INITIAL_DELAY_SECONDS = 0.7
"""A run that ends sooner than this shows no progress line."""

_REFRESH_INTERVAL_SECONDS = 0.2

_LINE_WIDTH = 70
"""Each line is padded to this many characters, so that it overwrites the previous line."""


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that takes the name of the current step.

    A background thread displays the elapsed time and the latest step on one line, and erases the
    line when the block ends. If standard error is not a terminal, the callback does nothing.
    """
    if sys.stderr is None or not sys.stderr.isatty():
        yield ignore_progress
        return
    steps = ["starting"]
    finished = threading.Event()
    start_time = time.monotonic()

    def draw_until_finished() -> None:
        if finished.wait(_INITIAL_DELAY_SECONDS):
            return
        with suppress(OSError):
            while not finished.is_set():
                elapsed_seconds = time.monotonic() - start_time
                step = truncate_middle(escape_control_characters(steps[-1]))
                line = f"{elapsed_seconds:4.0f} s  {step}"
                print(f"\r{line:{_LINE_WIDTH}}", end="", file=sys.stderr, flush=True)
                finished.wait(_REFRESH_INTERVAL_SECONDS)
            print(f"\r{' ' * _LINE_WIDTH}\r", end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=draw_until_finished, daemon=True)
    thread.start()
    try:
        yield steps.append
    finally:
        finished.set()
        thread.join()
