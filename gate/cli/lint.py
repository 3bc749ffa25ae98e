"""`gate lint`: validate policy files without reading any predictions."""

from argparse import Namespace

from gate.cli.exit_codes import EXIT_SUCCESS
from gate.errors import Diagnostic, GateError
from gate.io.options import get_utc_date
from gate.io.output import print_diagnostics, write_stdout
from gate.policy.lint import lint_policy
from gate.policy.loader import load_policy
from gate.text import escape_control_characters, format_count


def run_lint_command(arguments: Namespace) -> int:
    """Validate each file in `arguments.policies`, print its warnings, and return the exit code.

    Warnings do not change the exit code.

    Raises:
        GateError: With the errors of every invalid policy, once all the files have been read.
    """
    errors: list[Diagnostic] = []
    for path in arguments.policies:
        try:
            policy = load_policy(path)
        except GateError as error:
            errors += error.diagnostics
            continue
        warnings = list(lint_policy(policy, get_utc_date()))
        print_diagnostics(warnings, "warning")
        warning_note = f", with {format_count(len(warnings), 'warning')}" if warnings else ""
        write_stdout(f"ok  {escape_control_characters(path)}{warning_note}\n")
    if errors:
        raise GateError.from_diagnostics(errors)
    return EXIT_SUCCESS
