"""The exceptions that the gate raises when it cannot reach a verdict.

A candidate that fails its policy is a result, not an exception. `GateError` means that the usage,
the policy or an input is invalid, and the command exits with code 2.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

from gate.text import escape_control_characters, quote_value


class Diagnostic(NamedTuple):
    """One error or warning for the user."""

    message: str
    location: str = ""
    """The file, position or option that the message is about. Empty if there is none."""
    hint: str = ""
    """How to fix the problem. Empty if there is no advice."""

    def format_text(self, severity: str = "error") -> str:
        """Return the diagnostic in a compiler's layout, with `severity` before the message.

        Each field that is not empty takes one line. Control characters are escaped.
        """
        lines = (
            (f"{severity}: ", self.message),
            ("  --> ", self.location),
            ("  help: ", self.hint),
        )
        return "\n".join(prefix + escape_control_characters(text) for prefix, text in lines if text)


class GateError(ValueError):
    """The usage, the policy or an input is invalid, so there is no verdict.

    Attributes:
        diagnostics: Every problem that was found. There is at least one.
    """

    def __init__(self, message: str, location: str = "", hint: str = "") -> None:
        """Create an error with one `Diagnostic`, made of `message`, `location` and `hint`."""
        super().__init__(message, location, hint)
        self.diagnostics: Sequence[Diagnostic] = (Diagnostic(message, location, hint),)

    @classmethod
    def from_diagnostics(cls, diagnostics: Sequence[Diagnostic]) -> Self:
        """Return one error that reports all of `diagnostics`, which must not be empty."""
        first = diagnostics[0]
        error = cls(first.message, first.location, first.hint)
        error.diagnostics = tuple(diagnostics)
        return error

    def __str__(self) -> str:
        """Return the text of all diagnostics, separated by blank lines."""
        return "\n\n".join(diagnostic.format_text() for diagnostic in self.diagnostics)


class AmbiguousInputError(GateError):
    """An input can be read in more than one way, and no setting says which is meant.

    `gate init` applies `suggested_config` and loads the input again. Other commands report the
    error, except that `gate score` without a policy accepts the suggested task `graded`.

    Attributes:
        suggested_config: The most likely interpretation, as values for fields of `InputConfig`.
            Empty if there is no suggestion.
    """

    def __init__(self, message: str, location: str, hint: str, **suggested_config: str) -> None:
        """Create an error from `message`, `location` and `hint`, and keep `suggested_config`."""
        super().__init__(message, location, hint)
        self.suggested_config = suggested_config


def build_task_mismatch_error(task: str, evidence: str, location: str) -> AmbiguousInputError:
    """Return the error for data that appears to belong to another task than the configured one.

    Args:
        task: The task that the data suggests: "spans" or "multi_label".
        evidence: What suggests it, such as a quoted cell.
        location: The name of the input.
    """
    content = "spans" if task == "spans" else "several labels for each example (multi-label)"
    return AmbiguousInputError(
        f"the data seems to hold {content}: {evidence}",
        location,
        f"if so, set `task: {task}` in the policy, or give --task {task}",
        task=task,
    )


def build_unknown_format_error(source_name: str, head_text: str) -> GateError:
    """Return the error for the input `source_name`, which is neither a table nor a matrix.

    The message quotes the first line of `head_text` that is not blank.
    """
    first_line = next((line.strip() for line in head_text.splitlines() if line.strip()), "")
    return GateError(
        f"this is not a form that the gate reads; its first line is {quote_value(first_line)}",
        source_name,
        "write a CSV file with the columns id, truth and prediction, or a matrix with just one row"
        " of labels above it, as in `truth,a,b` over `a,8,1`."
        " docs/reference/inputs.md lists the other forms",
    )
