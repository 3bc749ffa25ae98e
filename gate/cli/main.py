"""Parse the command line, run the selected command, and turn any error into an exit code."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gate.cli.arguments import reject_ambiguous_wildcards
from gate.cli.exit_codes import EXIT_ERROR, EXIT_SUCCESS
from gate.cli.stale_reports import parse_and_guard_outputs
from gate.errors import Diagnostic, GateError
from gate.io.output import print_diagnostics
lazy from gate.cli.accept import run_accept_command
lazy from gate.cli.check import run_check_command
lazy from gate.cli.init import run_init_command
lazy from gate.cli.lint import run_lint_command
lazy from gate.cli.schema import run_schema_command
lazy from gate.cli.score import run_score_command
lazy from gate.cli.verify import run_verify_command

# Naming a lazily imported function imports its module. The lambdas defer that, so that only the
# selected command is imported.
_COMMANDS: dict[str, Callable[[Namespace], int]] = {
    "accept": lambda arguments: run_accept_command(arguments),
    "check": lambda arguments: run_check_command(arguments),
    "init": lambda arguments: run_init_command(arguments),
    "lint": lambda arguments: run_lint_command(arguments),
    "schema": lambda arguments: run_schema_command(arguments),
    "score": lambda arguments: run_score_command(arguments),
    "verify": lambda arguments: run_verify_command(arguments),
}


class CommandResult(NamedTuple):
    """How a command ended."""

    exit_code: int
    diagnostics: Sequence[Diagnostic] = ()
    """The errors that stopped the command. Empty if it ran to completion."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `gate` command and return its exit code.

    `argv` holds the arguments after the program name. None means `sys.argv[1:]`.
    """
    argv = list(sys.argv[1:] if argv is None else argv)
    return run_with_error_handling(lambda: _dispatch_command(argv)).exit_code


def _dispatch_command(argv: Sequence[str]) -> int:
    """Parse `argv`, run the command that it names, and return the exit code."""
    with parse_and_guard_outputs(argv) as arguments:
        if sys.platform == "win32":
            reject_ambiguous_wildcards(arguments)
        return _COMMANDS[arguments.command](arguments)


def run_with_error_handling(command: Callable[[], int]) -> CommandResult:
    """Call `command`, which returns an exit code. Report any exception on standard error.

    No exception may escape: Python would exit with 1, which means that the candidate failed. The
    exit code after an exception is `EXIT_ERROR`.
    """
    diagnostics: Sequence[Diagnostic]
    try:
        return CommandResult(command())
    except SystemExit:  # argparse raises it after printing --help or --version.
        return CommandResult(EXIT_SUCCESS)
    except GateError as error:
        diagnostics = error.diagnostics
    except KeyboardInterrupt:
        diagnostics = [Diagnostic("interrupted")]
    except MemoryError:
        diagnostics = [Diagnostic("out of memory", hint="pre-count the rows, or use Spark")]
    except BaseException as error:
        if os.environ.get("GATE_TRACEBACK"):
            sys.excepthook(type(error), error, error.__traceback__)
        hint = "this is a bug in the gate; please report it with the output of GATE_TRACEBACK=1"
        diagnostics = [Diagnostic(f"internal error: {error!r}", hint=hint)]
    print_diagnostics(diagnostics)
    return CommandResult(EXIT_ERROR, diagnostics)
