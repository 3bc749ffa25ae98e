"""Start-up and exit of a process that runs one command.

Polars and NumPy read their environment variables when they are imported, so this module must run
before either. The Python API does not use it, because the settings affect the whole process.
"""

import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

_POLARS_CHUNK_BYTES = 1 << 20
"""The chunk size of Polars' text readers. Reading ahead in larger chunks only uses more memory."""


def run_process(main: Callable[[], int]) -> NoReturn:
    """Configure the process, call `main`, and exit with the code that it returns."""
    # A command is short-lived and creates few reference cycles.
    gc.disable()
    # SIGTERM raises KeyboardInterrupt, so that a cancelled job also runs its cleanup code.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _set_environment_defaults()

    exit_code = main()

    # The interpreter collects garbage at shutdown despite `gc.disable`, but skips frozen objects.
    gc.freeze()
    sys.exit(exit_code)


def _set_environment_defaults() -> None:
    """Tune Polars and OpenBLAS through environment variables that the user has not set."""
    for file_format in ("CSV", "NDJSON"):
        os.environ.setdefault(f"POLARS_{file_format}_CHUNK_SIZE", str(_POLARS_CHUNK_BYTES))
    # Idle OpenBLAS threads busy-wait, which slows Polars down.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.platform == "linux":
        # Transparent huge pages save about 5% of the run time.
        os.environ.setdefault("POLARS_THP", "1")
