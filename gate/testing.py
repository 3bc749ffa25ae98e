"""Run the gate under pytest, with one test for each check.

This module is not a pytest plugin, so a test run that does not import it loads nothing.
"""

import warnings
from collections.abc import Callable
from typing import Any

import pytest

from gate.api import check
from gate.errors import GateError
from gate.policy.loader import PolicyLike
from gate.report.formats.named_checks import iter_named_checks, render_check_details


class GateWarning(UserWarning):
    """The warning that a test issues if its check has the status `warn`."""


def as_tests(policy: PolicyLike, *models: Any, **options: Any) -> Callable[..., None]:
    """Run `gate.check`, and return a parametrised test that has one case for each check.

    Assign the result to a module-level name that starts with `test_`. The gate then runs once,
    when pytest collects the file. A case is named after its check, as in
    `test_model[class C: recall min]`, and reports the gate's message:

    - `pass` passes, and `warn` passes and issues a `GateWarning`.
    - `fail` and `inconclusive` fail.
    - `waived` is an expected failure, and `skipped` is skipped.

    If `gate.check` raises `GateError`, the test has a single case, which fails with that error.

    Args:
        policy: The path of a policy file, or a mapping with the same keys.
        *models: The baseline and the candidate, as in `gate.check`.
        **options: Any keyword of `gate.check`, including `baseline` and `candidate`.

    Example:
        >>> test_model = as_tests("gate.yaml", baseline="baseline.csv", candidate="new.csv")
    """
    try:
        data = check(policy, *models, **options).data
        cases = {
            name: (result.status, render_check_details(data, result))
            for name, result in iter_named_checks(data)
        }
    except GateError as error:
        cases = {"could not judge": ("fail", str(error))}

    @pytest.mark.parametrize("name", cases)
    def test_check(name: str) -> None:
        status, message = cases[name]
        if status == "skipped":
            pytest.skip(message)
        elif status == "waived":
            pytest.xfail(message)
        elif status == "warn":
            warnings.warn(message, GateWarning, stacklevel=1)
        elif status != "pass":
            pytest.fail(message, pytrace=False)

    return test_check
