"""The exit codes of the `gate` command, as listed in docs/reference/commands.md."""

EXIT_SUCCESS = 0

EXIT_FAILURE = 1
"""The candidate violates the policy, or a sign-off record does not verify."""

EXIT_ERROR = 2
"""There is no verdict: invalid usage or input, a failed write, an interruption or a bug."""

EXIT_INCONCLUSIVE = 3
"""No check fails, but the evidence is insufficient to decide at least one."""

EXIT_CODES_BY_VERDICT = {
    "pass": EXIT_SUCCESS,
    "fail": EXIT_FAILURE,
    "inconclusive": EXIT_INCONCLUSIVE,
}
