"""Keep one pull-request comment for each gate up to date, through GitHub's REST API.

A workflow may run several gates. Each comment starts with a *marker*, an HTML comment that
identifies its gate, so that a later run edits that comment instead of adding another.
"""

import hashlib
import json
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.request import Request, urlopen

type _Comment = dict[str, Any]

_PAGE_SIZE = 100
_MAX_PAGES = 100
_MAX_ATTEMPTS = 5
_REQUEST_TIMEOUT_SECONDS = 20

_RETRY_TIMEOUT_SECONDS = 180
"""No retry starts later than this after the first attempt."""

_DEFAULT_RATE_LIMIT_DELAY_SECONDS = 60
"""How long GitHub asks a rate-limited client to wait if the response states no time."""

# The delays before the first retry. They double with each further attempt.
_NETWORK_ERROR_DELAY_SECONDS = 0.25
_SERVER_ERROR_DELAY_SECONDS = 0.5

_MARKER_DIGEST_LENGTH = 16
_BOT_LOGIN_SUFFIX = "[bot]"


class PullRequestClient(NamedTuple):
    """A client of GitHub's REST API for one pull request."""

    api_url: str
    repository: str
    """The repository as "owner/name"."""
    number: int
    token: str

    @property
    def issues_path(self) -> str:
        """The API path of the repository's issues, under which pull-request comments are kept."""
        return f"/repos/{self.repository}/issues"

    def send_request(self, method: str, path: str, payload: object = None) -> tuple[Any, str]:
        """Send a request, and return the parsed JSON response and its `Link` header.

        Args:
            method: The HTTP method.
            path: The part of the URL that follows `api_url`.
            payload: The value to send as JSON, or None to send no body.

        Returns:
            The body, which is None if it is empty, and the header, which is "" if it is absent.

        Raises:
            ValueError: If the token is malformed, or the response is not JSON.
            OSError: If the request fails. `HTTPError` is the subclass for an error status.
            HTTPException: If the response is not valid HTTP.
        """
        headers = {
            "Accept": "application/vnd.github+json",
            "Content-Type": "application/json",
            "User-Agent": "capability-gate",
        }
        # Python's own error for an invalid header would quote the token.
        if not (self.token.isascii() and self.token.isprintable()):
            raise ValueError("the token is malformed")
        body = None if payload is None else json.dumps(payload).encode()
        request = Request(self.api_url + path, body, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        with urlopen(request, timeout=_REQUEST_TIMEOUT_SECONDS) as response:
            return json.loads(response.read() or "null"), response.headers.get("Link", "")

    def try_request(self, method: str, path: str, payload: object = None) -> Any:
        """Call `send_request` with `method`, `path` and `payload`, and return the parsed body.

        Return None for an error status that a retry would not change, as when the resource has
        been deleted or the token lacks permission. Any other error is raised.
        """
        try:
            body, _ = self.send_request(method, path, payload)
        except HTTPError as error:
            is_retryable = _compute_retry_delay(error, attempt_index=0) is not None
            if is_retryable:
                raise
            return None
        return body

    def iterate_comments(self) -> Iterator[_Comment]:
        """Yield the comments of the pull request, from at most `_MAX_PAGES` pages.

        Pages are requested by number rather than through the `Link` header, so that the token is
        never sent to a URL that a response names.
        """
        path = f"{self.issues_path}/{self.number}/comments?per_page={_PAGE_SIZE}"
        for page_number in range(1, _MAX_PAGES + 1):
            comments, link_header = self.send_request("GET", f"{path}&page={page_number}")
            yield from comments
            if 'rel="next"' not in link_header and len(comments) < _PAGE_SIZE:
                return


def post_comment(client: PullRequestClient, comment_key: str, commit_id: str, body: str) -> None:
    """Create or update the comment of one gate, retrying after transient errors.

    Each attempt lists the comments again, because a request that failed may still have posted one.

    Args:
        client: The client for the pull request.
        comment_key: Text that is the same for every run of this gate, and differs between gates.
        commit_id: The commit that was checked. Nothing is posted if the pull request has moved on.
        body: The comment, in Markdown.

    Raises:
        OSError: If a request fails permanently, or the retries are exhausted. The other errors of
            `PullRequestClient.send_request` are also passed on.
    """
    key_digest = hashlib.sha256(comment_key.encode()).hexdigest()[:_MARKER_DIGEST_LENGTH]
    marker = f"<!-- capability-gate {key_digest} -->"
    deadline = time.monotonic() + _RETRY_TIMEOUT_SECONDS
    for attempt_index in range(_MAX_ATTEMPTS):
        try:
            _create_or_update_comment(client, marker, commit_id, body)
            return
        except (OSError, HTTPException) as error:
            delay = _compute_retry_delay(error, attempt_index)
            is_last_attempt = attempt_index == _MAX_ATTEMPTS - 1
            if delay is None or is_last_attempt or time.monotonic() + delay > deadline:
                raise
        time.sleep(delay)


def _create_or_update_comment(
    client: PullRequestClient, marker: str, commit_id: str, body: str
) -> None:
    """Update the first editable comment with `marker`, or create one, and delete any duplicates."""
    marked_comments = [
        comment
        for comment in client.iterate_comments()
        if (comment.get("body") or "").startswith(marker)
    ]
    if _is_commit_superseded(client, commit_id):
        return  # A slow or repeated run must not overwrite the verdict on a later push.
    comment_paths = [
        f"{client.issues_path}/comments/{int(comment['id'])}"
        for comment in _filter_by_gate_author(client, marked_comments)
    ]

    payload = {"body": f"{marker}\n{body}"}
    updated_path = None
    for path in comment_paths:
        if client.try_request("PATCH", path, payload) is not None:
            updated_path = path
            break
    if updated_path is None:
        client.send_request("POST", f"{client.issues_path}/{client.number}/comments", payload)
    for path in comment_paths:
        if path != updated_path:
            client.try_request("DELETE", path)


def _is_commit_superseded(client: PullRequestClient, commit_id: str) -> bool:
    """Return whether GitHub reports a head other than `commit_id` for the pull request."""
    pull_request = client.try_request("GET", f"/repos/{client.repository}/pulls/{client.number}")
    if not isinstance(pull_request, dict):
        return False
    head_commit_id: str = pull_request.get("head", {}).get("sha", commit_id)
    return head_commit_id != commit_id


def _filter_by_gate_author(
    client: PullRequestClient, comments: Sequence[_Comment]
) -> list[_Comment]:
    """Return those of `comments` that a bot or the token's own user wrote.

    The marker alone is insufficient, because a person may have copied it. The token of a workflow
    or a GitHub App writes as a bot.
    """
    logins = [(comment.get("user") or {}).get("login", "") for comment in comments]
    token_login = None
    if not all(login.endswith(_BOT_LOGIN_SUFFIX) for login in logins):
        token_user = client.try_request("GET", "/user") or {}
        token_login = token_user.get("login")
    return [
        comment
        for comment, login in zip(comments, logins, strict=True)
        if login.endswith(_BOT_LOGIN_SUFFIX) or login == token_login
    ]


def _compute_retry_delay(error: Exception, attempt_index: int) -> float | None:
    """Return the seconds to wait after `error`, or None if a retry would not help.

    `attempt_index` counts from 0, and sets the exponential backoff.
    """
    backoff_factor = 2.0**attempt_index
    if not isinstance(error, HTTPError):
        return _NETWORK_ERROR_DELAY_SECONDS * backoff_factor
    with suppress(TypeError, ValueError):  # The header is absent, or is not a number.
        return max(float(error.headers["Retry-After"]), 0)
    if error.code in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        if error.headers["X-RateLimit-Remaining"] == "0":
            reset_time = float(error.headers["X-RateLimit-Reset"] or 0)
            return max(reset_time - time.time(), 1)
        if error.code == HTTPStatus.TOO_MANY_REQUESTS or b"rate limit" in error.peek():
            return _DEFAULT_RATE_LIMIT_DELAY_SECONDS
    if error.code >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return _SERVER_ERROR_DELAY_SECONDS * backoff_factor
    return None
