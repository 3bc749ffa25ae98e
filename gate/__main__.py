"""The entry point of the `gate` command and of `python -m gate`."""

from typing import NoReturn

from gate.process import run_process
lazy from gate.cli.main import main


def run() -> NoReturn:
    """Run the command given by `sys.argv`, and exit the process with its exit code."""
    # The lambda defers the import of the CLI until `run_process` has configured the process.
    run_process(lambda: main())


if __name__ == "__main__":
    run()
