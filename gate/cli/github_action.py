"""The entry point of the GitHub Action: `python -m gate.cli.github_action`.

It prepares the checkout, runs `gate check` and publishes the result to the workflow. `action.yml`
passes the Action's inputs as `GATE_*` environment variables.
"""

import os

from gate.cli.check import check_and_write_reports
from gate.cli.exit_codes import EXIT_CODES_BY_VERDICT, EXIT_ERROR, EXIT_SUCCESS
from gate.cli.main import run_with_error_handling
from gate.cli.stale_reports import parse_and_guard_outputs, remove_reports_after_usage_error
from gate.errors import GateError
from gate.integrations.github_action.checkout import prepare_checkout
from gate.integrations.github_action.inputs import build_check_arguments, build_output_arguments
from gate.integrations.github_action.publish import publish_result
from gate.process import run_process
from gate.report.model import Report


def main() -> int:
    """Run the Action and return its exit code.

    The result is published even if the check ends in an error. The exit code is that of the
    check, except that a pass becomes `EXIT_ERROR` if publishing fails.
    """
    report: Report | None = None

    def run_check_step() -> int:
        nonlocal report
        try:
            argv = ["check", *build_check_arguments(os.environ)]
        except GateError:
            remove_reports_after_usage_error(["check", *build_output_arguments(os.environ)])
            raise
        with parse_and_guard_outputs(argv) as arguments:
            arguments.base_ref = prepare_checkout(arguments.policy, arguments.base_ref)
            report = check_and_write_reports(arguments, allows_fetch=True)
        return EXIT_CODES_BY_VERDICT[report.verdict]

    exit_code, diagnostics = run_with_error_handling(run_check_step)
    if report is None and not diagnostics:
        exit_code = EXIT_ERROR  # The input `args` asked for --help, which must not count as a pass.

    def run_publish_step() -> int:
        publish_result(os.environ, report, diagnostics, exit_code)
        return EXIT_SUCCESS

    publish_exit_code = run_with_error_handling(run_publish_step).exit_code
    return publish_exit_code if exit_code == EXIT_SUCCESS else exit_code


if __name__ == "__main__":
    run_process(main)
