"""The Action keeps one pull-request comment per job, with the verdict on the latest commit."""

import pytest

from tests.helpers import BASELINE_MATRIX, CANDIDATE_MATRIX
from tests.integrations.github_action.mock_github import (
    BOT_LOGIN,
    INITIAL_COMMENT_COUNT,
    TOKEN,
    Comment,
    WriteResponse,
)

VERDICT_WORD_INDEX = 6
"""A comment starts with a hidden marker, followed by a heading that contains the verdict."""


def get_posted_verdicts(server):
    """Return the verdict in each comment that the Action has posted to `server`."""
    return [body.split()[VERDICT_WORD_INDEX].strip(":") for body in server.posted_comments]


@pytest.mark.parametrize("login", [BOT_LOGIN, "model-checks[bot]", "owner-of-the-token"])
def test_action_updates_only_its_own_comment_for_every_verdict(
    run_action, github_server, write_file, login
):
    github_server.login = login
    run_action(comment="true")
    assert get_posted_verdicts(github_server) == ["FAIL"]
    assert "Commit c0ffee: `gate.yaml`" in github_server.posted_comments[0]

    copied_comment = Comment("someone", github_server.posted_comments[0])
    github_server.comments[3] = copied_comment
    for candidate, expected_verdict in ((BASELINE_MATRIX, "PASS"), ("", "ERROR")):
        write_file("new.json", candidate)
        run_action(comment="true")
        assert get_posted_verdicts(github_server) == [expected_verdict]
    assert github_server.comments[3] == copied_comment


@pytest.mark.parametrize(
    "error_response",
    [
        WriteResponse(403, {"Retry-After": "0.2"}, is_applied=False),
        WriteResponse(502, {}, is_applied=False),
        WriteResponse(502, {}, is_applied=True),
    ],
)
def test_comment_is_retried_after_rate_limit_or_bad_gateway(
    run_action, github_server, write_file, error_response
):
    for candidate, expected_verdict in ((BASELINE_MATRIX, "PASS"), (CANDIDATE_MATRIX, "FAIL")):
        write_file("new.json", candidate)
        github_server.queued_responses = [error_response]

        result = run_action(comment="true")

        assert "could not post" not in result.log
        assert get_posted_verdicts(github_server) == [expected_verdict]


def test_comment_is_not_retried_if_retry_after_exceeds_timeout(run_action, github_server):
    github_server.queued_responses = [WriteResponse(403, {"Retry-After": "3600"}, is_applied=False)]

    assert "could not post the comment: HTTP Error 403" in run_action(comment="true").log


def test_each_job_and_matrix_entry_has_separate_comment(run_action, github_server, write_file):
    linux_job = {"matrix": {"os": "linux"}}
    mac_job = {"matrix": {"os": "mac"}}
    gpu_job = {"env": {"GITHUB_JOB": "gpu"}}
    for job in (linux_job, mac_job, gpu_job):
        run_action(comment="true", **job)

    write_file("new.json", BASELINE_MATRIX)
    run_action(comment="true", **mac_job)

    assert get_posted_verdicts(github_server) == ["FAIL", "PASS", "FAIL"]
    assert "`mac`" in github_server.posted_comments[1]


def test_duplicate_comment_is_deleted(run_action, github_server, write_file):
    run_action(comment="true", candidate=write_file("new.json", BASELINE_MATRIX))
    posted_id = INITIAL_COMMENT_COUNT
    github_server.comments[posted_id + 1] = github_server.comments[posted_id]

    run_action(comment="true", candidate=write_file("new.json", CANDIDATE_MATRIX))

    assert get_posted_verdicts(github_server) == ["FAIL"]


def test_run_on_outdated_commit_does_not_update_comment(run_action, github_server, write_file):
    github_server.head_sha = "c0ffee"  # the commit in the event payload
    run_action(comment="true")

    github_server.head_sha = "decade"
    run_action(comment="true", candidate=write_file("new.json", BASELINE_MATRIX))

    assert get_posted_verdicts(github_server) == ["FAIL"]


@pytest.mark.parametrize(
    ("candidate", "expected_verdict"), [("old.json", "pass"), ("new.json", "fail")]
)
def test_rejected_comment_does_not_change_verdict(
    run_action, github_server, candidate, expected_verdict
):
    github_server.is_read_only = True

    result = run_action(comment="true", candidate=candidate)

    assert result.outputs["verdict"] == expected_verdict
    assert "could not post the comment: HTTP Error 403" in result.log


def test_malformed_token_is_reported_without_its_value(run_action):
    """`run_action` asserts that the log does not contain `TOKEN`."""
    assert "the token is malformed" in run_action(comment="true", token=f"{TOKEN}\nmore").log


def test_input_containing_commit_sha_does_not_create_second_comment(run_action, github_server):
    for commit_sha in ("abc123", "def456"):
        run_action(comment="true", args=f"-o {commit_sha}.html", env={"GITHUB_SHA": commit_sha})

    assert len(github_server.posted_comments) == 1
