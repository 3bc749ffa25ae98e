"""A loopback mock of the GitHub services that the Action uses: git, Git LFS and the REST API."""

import json
import os
import re
import subprocess
import time
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

TOKEN = "ghs_0nly4Tests"
BASIC_CREDENTIALS = b64encode(f"x-access-token:{TOKEN}".encode()).decode()
BOT_LOGIN = "github-actions[bot]"
PAGE_SIZE = 30
INITIAL_COMMENT_COUNT = 70
"""More than `PAGE_SIZE`, so the Action has to paginate to find its own comment."""


class Comment(NamedTuple):
    author: str
    body: str


class WriteResponse(NamedTuple):
    """The response to a POST, PATCH or DELETE request for a comment."""

    status: int
    headers: dict
    is_applied: bool
    """Whether the write takes effect, which it can even if `status` is an error."""


class MockGitHubServer(ThreadingHTTPServer):
    """Serves the git repository at `repository_path`, and pull request 7 of team/model."""

    def __init__(self, repository_path):
        super().__init__(("127.0.0.1", 0), MockGitHubHandler)
        self.repository_path = repository_path
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.comments = {
            comment_id: Comment("someone", f"comment {comment_id}")
            for comment_id in range(INITIAL_COMMENT_COUNT)
        }
        self.login = BOT_LOGIN
        """The user that `TOKEN` authenticates."""
        self.head_sha = None
        """The pull request's head commit. If None, a request for the pull request gets a 403."""
        self.is_read_only = False
        self.rate_limited_until = 0
        self.queued_responses = []
        """A `WriteResponse` for each of the next writes. Once it is empty, writes succeed."""

    @property
    def posted_comments(self):
        """The bodies of the comments other than the initial ones."""
        return [
            comment.body
            for comment_id, comment in self.comments.items()
            if comment_id >= INITIAL_COMMENT_COUNT
        ]


class MockGitHubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.dispatch_request()

    def do_POST(self):
        self.dispatch_request()

    def do_PATCH(self):
        self.dispatch_request()

    def do_DELETE(self):
        self.dispatch_request()

    def dispatch_request(self):
        """Authenticate the request, and pass it to the handler for its path and method."""
        self.url = urlsplit(self.path)
        self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.headers["Authorization"] not in (f"Bearer {TOKEN}", f"Basic {BASIC_CREDENTIALS}"):
            self.write_response(401, headers={"WWW-Authenticate": 'Basic realm="GitHub"'})
        elif "/info/lfs/" in self.url.path:
            self.handle_lfs_request()
        elif self.url.path.startswith("/.git/"):
            self.handle_git_request()
        elif time.monotonic() < self.server.rate_limited_until:
            self.write_response(403, {"message": "You came back too soon"})
        elif self.command == "GET":
            self.handle_api_read()
        else:
            self.handle_api_write()

    def write_response(self, status, body=b"", headers=()):
        """Send a complete response. A `body` that is not bytes is serialized as JSON."""
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**dict(headers), "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def handle_git_request(self):
        """Forward the request to `git http-backend`, which is a CGI program."""
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.repository_path),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": self.url.path,
            "QUERY_STRING": self.url.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": self.headers["Content-Encoding"] or "",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
        }
        process = subprocess.run(
            ["git", "http-backend"], input=self.body, env=env, capture_output=True
        )
        header_block, _, body = process.stdout.partition(b"\r\n\r\n")
        headers = [line.split(": ", 1) for line in header_block.decode().splitlines()]
        self.write_response(200, body, headers)

    def handle_lfs_request(self):
        """Serve an LFS object for a GET request, or else the download URLs of a batch request."""
        if self.command == "GET":
            object_id = self.url.path.rpartition("/")[2]
            path = next(self.server.repository_path.glob(f".git/lfs/objects/*/*/{object_id}"))
            self.write_response(200, path.read_bytes())
            return
        lfs_objects = json.loads(self.body)["objects"]
        for lfs_object in lfs_objects:
            download_url = f"{self.server.url}/.git/info/lfs/{lfs_object['oid']}"
            lfs_object["actions"] = {"download": {"href": download_url}}
        headers = {"Content-Type": "application/vnd.git-lfs+json"}
        self.write_response(200, {"objects": lfs_objects}, headers)

    def handle_api_read(self):
        """Serve the authenticated user, the pull request, or a page of its comments."""
        server = self.server
        if self.url.path == "/user" and not server.login.endswith("[bot]"):
            self.write_response(200, {"login": server.login})
        elif self.url.path == "/repos/team/model/pulls/7" and server.head_sha:
            self.write_response(200, {"head": {"sha": server.head_sha}})
        elif self.url.path == "/repos/team/model/issues/7/comments":
            comments = [
                {"id": comment_id, "user": {"login": comment.author}, "body": comment.body}
                for comment_id, comment in server.comments.items()
            ]
            page_end = PAGE_SIZE * int(parse_qs(self.url.query)["page"][0])
            link = '<next>; rel="next"' if page_end < len(comments) else ""
            self.write_response(200, comments[page_end - PAGE_SIZE : page_end], {"Link": link})
        else:
            self.write_response(403, {"message": "Resource not accessible by integration"})

    def handle_api_write(self):
        """Create, update or delete a comment."""
        server = self.server
        response = WriteResponse(200, {}, is_applied=True)
        if server.queued_responses:
            response = server.queued_responses.pop(0)
        if server.is_read_only:
            response = WriteResponse(403, response.headers, is_applied=False)
        server.rate_limited_until = time.monotonic() + float(response.headers.get("Retry-After", 0))

        id_match = re.search(r"/comments/(\d+)$", self.url.path)
        comment_id = int(id_match[1]) if id_match else max(server.comments) + 1
        if response.is_applied and self.command == "DELETE":
            del server.comments[comment_id]
        elif response.is_applied:
            server.comments[comment_id] = Comment(server.login, json.loads(self.body)["body"])
        body = b"" if self.command == "DELETE" else {}
        self.write_response(response.status, body, response.headers)

    def log_message(self, *_):
        """Disable the access log, which would mix with the Action's captured stderr."""
