import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.http_wire import fetch
from support.wire import MODERN, PREFIX, until

from sayso.state.store import Store


class Team:
    """The user, as the admin of replicas. It reads the store directly, which is quicker than a command."""

    def __init__(self, user):
        self.user, self.mock, self.url = user, user.mock(), user.env.get("SAYSO_DATABASE_URL")
        user.home.mkdir()
        self.store = self.open_store()
        self.settings()

    def open_store(self, retention=None):
        if not self.url:
            return Store.in_home(self.user.home, retention, print)
        from sayso.state.db.postgres.store import postgres_store

        return postgres_store(self.url, retention, print)

    def settings(self, *lines):
        self.user.config(self.mock.table(trustAnnotations=True), "\n".join(["[team]", *lines, ""]))

    def token(self, name, role="caller", seconds=None):
        return self.store.tokens.create(name, role, seconds)[1]

    def replica(self, *flags):
        return self.user.http("serve", *flags)

    def questions(self, count=1):
        return until(lambda: len(found := self.store.questions.open()) == count and [found], "questions")[0]

    def inbox(self, replica, token, path, body=None):
        headers = {"Authorization": f"Bearer {token}"}
        status, _, reply = fetch(replica.port, "POST" if body else "GET", f"/inbox/api/{path}", body, headers)
        return status, json.loads(reply)

    def post(self, replica, token, tool="mock__read", args=None, headers=None, meta=None):
        """One modern call: the status, the headers and the message."""
        era = {f"{PREFIX}protocolVersion": MODERN, f"{PREFIX}clientCapabilities": {}}
        params = {"name": tool, "arguments": args or {}, "_meta": era | (meta or {})}
        sent = {
            "MCP-Protocol-Version": MODERN,
            "Mcp-Method": "tools/call",
            "Mcp-Name": tool,
            **(headers or {}),
        }
        if token:
            sent["Authorization"] = f"Bearer {token}"
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        status, received, reply = fetch(replica.port, body=body, headers=sent)
        return status, received, json.loads(reply)

    def is_ready(self, replica):
        return fetch(replica.port, "GET", "/readyz")[0] == 200


class Site(ThreadingHTTPServer):
    """Serves `pages` as JSON, and answers each POST with the next of `statuses`, or else 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.statuses, self.fetched, self.posted = {}, [], [], []
        self.answering = threading.Event()
        self.answering.set()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetched.append(self.path)
        self.send_response(200 if self.path in self.server.pages else 404)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.pages.get(self.path)).encode())

    def do_POST(self):
        self.server.posted.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.answering.wait(30)
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        yield site
        site.shutdown()


@pytest.fixture
def team(user):
    team = Team(user)
    yield team
    team.store.close()
