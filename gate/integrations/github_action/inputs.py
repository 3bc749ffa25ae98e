"""Convert the inputs of the GitHub Action to the arguments of `gate check`.

`action.yml` passes each input as an environment variable: `base-ref` becomes `GATE_BASE_REF`.
"""

import shlex
from collections.abc import Mapping

from gate.errors import GateError

FILE_INPUTS = ("policy", "baseline", "candidate", "truth")
"""The inputs that hold one path on each line. Each has a flag of the same name."""

_BOOLEAN_FLAG_INPUTS = ("no-baseline", "allow-loosening", "new-baseline")


def get_input(environment: Mapping[str, str], name: str) -> str:
    """Return the stripped value of the input `name` in `environment`, or "" if it is unset."""
    variable_name = f"GATE_{name.upper().replace('-', '_')}"
    return environment.get(variable_name, "").strip()


def build_check_arguments(environment: Mapping[str, str]) -> list[str]:
    """Return the arguments that follow `gate check`, for the inputs in `environment`.

    Only the input `args` can add arbitrary flags. Any other value is written as `--flag=value`,
    or is prefixed with `./` if necessary, so that it cannot be parsed as a flag.

    Raises:
        GateError: If a boolean input is invalid, or `args` cannot be split.
    """
    argv = []
    for name in FILE_INPUTS:
        paths = _parse_list_input(environment, name)
        if len(paths) > 1:  # Several runs must be separate arguments.
            argv.append(f"--{name}")
            argv += [f"./{path}" if path.startswith("-") else path for path in paths]
        elif paths:
            argv.append(f"--{name}={paths[0]}")
    argv += build_output_arguments(environment)
    argv += [
        f"--{name}" for name in _BOOLEAN_FLAG_INPUTS if _parse_boolean_input(environment, name)
    ]
    # `comment` is not a flag, but an invalid value should be rejected before the check runs.
    _parse_boolean_input(environment, "comment")
    base_ref = get_input(environment, "base-ref")
    if base_ref not in ("", "none"):
        argv.append(f"--base-ref={base_ref}")
    return argv + _split_extra_arguments(environment)


def build_output_arguments(environment: Mapping[str, str]) -> list[str]:
    """Return an `--output` argument for each path in the input `reports` of `environment`."""
    return [f"--output={path}" for path in _parse_list_input(environment, "reports")]


def _parse_list_input(environment: Mapping[str, str], name: str) -> list[str]:
    """Return the stripped, non-empty lines of the input `name`."""
    lines = (line.strip() for line in get_input(environment, name).splitlines())
    return [line for line in lines if line]


def _parse_boolean_input(environment: Mapping[str, str], name: str) -> bool:
    """Return the value of the input `name`, which is false if it is unset."""
    value = get_input(environment, name).lower()
    if value not in ("", "true", "false"):
        raise GateError(f"the input '{name}' must be true or false")
    return value == "true"


def _split_extra_arguments(environment: Mapping[str, str]) -> list[str]:
    """Split the input `args` as a POSIX shell would, but with no expansion and no comments."""
    lexer = shlex.shlex(get_input(environment, "args"), posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if environment.get("RUNNER_OS") == "Windows":
        lexer.escape = ""  # A backslash is a path separator there.
    try:
        return list(lexer)
    except ValueError as error:
        raise GateError(f"cannot split the input 'args': {error}") from None
