"""Fixtures that set up a project with `gate init`."""

import pytest

from tests.cli.repository import Repository
from tests.helpers import format_csv


@pytest.fixture
def init_gate(run_gate, write_file):
    """Return a function that runs `gate init` on a table, and asserts that the table then passes.

    That function stores the table in baseline.csv and returns `check_candidate`, which overwrites
    the candidate's file with another table and returns the `CommandResult` of a command.
    """

    def check_candidate(candidate, command="check --format json"):
        write_file("p.csv", format_csv(candidate))
        return run_gate(command)

    def run_init(baseline, *flags):
        path = write_file("p.csv", format_csv(baseline))
        result = run_gate("init -b baseline.csv --force", path, *flags)
        assert result.exit_code == 0, result.stderr
        assert check_candidate(baseline).exit_code == 0
        return check_candidate

    return run_init


@pytest.fixture
def repository(run_gate, run_git):
    """Return a `Repository` whose main branch has a policy and a baseline."""
    repository = Repository(run_gate, run_git)
    repository.adopt_gate()
    return repository
