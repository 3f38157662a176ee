"""The inbox of a team, in Chromium and Firefox: a real issuer, nginx with TLS, and PostgreSQL."""

import base64
import hashlib
import http.client
import json
import os
import shutil
import ssl
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

import jwt
import pytest
from support import peers
from support.network import free_port, wait_for_port
from support.postgres import on_postgres
from support.wire import MODERN, PREFIX, ran, until

ISSUER = "oidc-provider@9.16.1"
AUDIENCE = "https://sayso.example.com/mcp"
NGINX = """daemon off; master_process off; pid nginx.pid; error_log error.log; events {{}}
http {{
  access_log access.log; log_format replica "$upstream_addr"; access_log replicas.log replica;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  upstream sayso {{ server 127.0.0.1:{0}; server 127.0.0.1:{1}; }}
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
    proxy_http_version 1.1; proxy_buffering off; proxy_set_header Host $http_host;
    location = /mcp {{ proxy_pass http://sayso; }}
    location /inbox {{ proxy_pass http://sayso; }}
  }}
}}
"""


@contextmanager
def listening(port, argv, folder):
    with (
        open(folder / "output", "ab") as log,
        subprocess.Popen(argv, cwd=folder, env=peers.bare_env(folder), stdout=log, stderr=log) as process,
    ):
        try:
            wait_for_port(port, process)
            yield
        finally:
            process.terminate()


class StayAway(urllib.request.HTTPRedirectHandler):
    """The last redirect is to the client, which is the test itself."""

    def http_error_303(self, request, reply, code, message, headers):
        if headers["Location"].startswith("http://127.0.0.1/back"):
            return reply
        return super().http_error_303(request, reply, code, message, headers)


@pytest.fixture(scope="session")
def issuer(tmp_path_factory):
    if not shutil.which("npm"):
        peers.missing("Node.js is not on PATH")
    install = [shutil.which("npm"), "install", "--no-audit", "--no-fund", "--prefix", ".", ISSUER]
    folder, port = peers.installed(peers.folder_for("issuer", ISSUER), install), free_port()
    argv = ["node", Path(__file__).with_name("issuer.mjs"), folder, str(port), AUDIENCE]
    with listening(port, argv, tmp_path_factory.mktemp("issuer")):
        yield f"http://127.0.0.1:{port}"


def log_in(issuer, name):
    """An access token, by the authorization code flow."""
    visit = urllib.request.build_opener(
        urllib.request.HTTPCookieProcessor(), StayAway, urllib.request.ProxyHandler({})
    ).open
    verifier, client = os.urandom(32).hex(), {"client_id": "app", "redirect_uri": "http://127.0.0.1/back"}
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
    asked = {
        "response_type": "code",
        "scope": "openid mcp",
        "code_challenge": challenge,
        "code_challenge_method": "S256",
    }
    reply = visit(f"{issuer}/auth?{urlencode(client | asked)}")
    for form in ({"prompt": "login", "login": name, "password": "any"}, {"prompt": "consent"}):
        reply = visit(reply.url, urlencode(form).encode())
    (code,) = parse_qs(urlsplit(reply.headers["Location"]).query)["code"]
    exchange = client | {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
    return json.load(visit(f"{issuer}/token", urlencode(exchange).encode()))["access_token"]


def refused(page, token, cause):
    page.sign_in(token)
    page.expect("#sign-in-problem", cause)


def test_an_approver_signs_in_with_a_jwt_from_a_real_issuer(team, issuer, page):
    caller, approver, brief = (log_in(issuer, name) for name in ("bot", "an-approver", "brief-approver"))
    team.settings(
        f'publicUrl = "{AUDIENCE}"',
        f'oidcIssuer = "{issuer}"',
        'oidcScope = "mcp"',
        'oidcApprovers = { roles = "approver" }',
    )
    replica = team.replica()
    client = replica.client("modern", token=caller)
    id = client.start_call("mock__write")
    page.open(f"http://127.0.0.1:{replica.port}/inbox")
    refused(page, caller, "a caller's token")
    until(lambda: time.time() > jwt.decode(brief, options={"verify_signature": False})["exp"])
    page.open(f"http://127.0.0.1:{replica.port}/inbox/#token={brief}")
    page.expect("#sign-in-problem", "has expired")
    page.sign_in(approver)
    page.expect(".card .facts", "oidc:bot")
    page.click("Allow once")
    assert ran(client.result(id))
    assert [(row["principal"], row["approver"]) for row in team.user.json("log")] == [
        ("oidc:bot", "oidc:an-approver")
    ]


def test_each_cause_of_a_refusal_is_named_and_what_cannot_work_is_not_offered(team, page):
    bot, own, boss = team.token("bot"), team.token("boss"), team.token("Boss", "approver")
    revoked, expired = team.token("gone", "approver"), team.token("old", "approver", seconds=0.001)
    team.store.tokens.revoke("gone")
    replica = team.replica("--wait", 0)
    for token in (own, bot):
        replica.client(token=token).call("mock__write")
    page.open(f"http://127.0.0.1:{replica.port}/inbox/")
    for token, cause in (
        (boss[:-1], "not known here"),
        (bot, "a caller's token"),
        (revoked, "was revoked"),
        (expired, "has expired"),
    ):
        refused(page, token, cause)
    page.sign_in(f" {boss} ")
    page.expect(".scope", "This call is your own")
    assert page.texts('.card .now [aria-disabled="false"], .open-wider') == []

    page.select(team.questions(2)[1].id)
    page.click("Wider")
    page.expect(".choices", "This tool, for this session", "Only for bot")
    page.field("For everyone").click()
    page.until(lambda: "For everyone" in page.text(".choices") and "session" not in page.text(".choices"))
    page.click("This tool", ".choice strong")
    page.click("Allow and grant")
    page.expect("#receipt", "For everyone, until you revoke it")
    assert ran(team.post(replica, team.token("other"), "mock__write")[2]["result"])

    team.user.policy("[[rule]]\ndecison = 1\n")
    page.click("Tools")
    page.expect("#tools-warnings", "rules.toml:2", "The last good policy stays in force")
    assert page.texts("#tools .badge") == ["runs", "runs", "runs", "asks"]
    page.click("Sign out")
    page.field("Token")


def call_over_tls(port, authority, token):
    meta = {f"{PREFIX}protocolVersion": MODERN, f"{PREFIX}clientCapabilities": {}}
    body = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "mock__write", "_meta": meta},
    }
    headers = {
        "MCP-Protocol-Version": MODERN,
        "Mcp-Method": "tools/call",
        "Mcp-Name": "mock__write",
        "Content-Type": "application/json",
    }
    connection = http.client.HTTPSConnection(
        "127.0.0.1", port, timeout=60, context=ssl.create_default_context(cafile=authority)
    )
    connection.request("POST", "/mcp", json.dumps(body), headers | {"Authorization": f"Bearer {token}"})
    with connection.getresponse() as reply:
        last_line = reply.read().decode().strip().splitlines()[-1]
    return json.loads(last_line.removeprefix("data:"))["result"]


@on_postgres
def test_two_replicas_behind_nginx_with_tls_outlast_one_of_them_and_the_database(team, postgres_server, page):
    nginx, folder, port = (
        shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin"),
        team.user.root,
        free_port(),
    )
    if not (nginx and shutil.which("openssl")):
        peers.missing("nginx and openssl are not both installed")
    certificate = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    subprocess.run(
        [
            "openssl",
            "req",
            *certificate.split(),
            "-subj",
            "/CN=test",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        ],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    team.settings(f'publicUrl = "https://127.0.0.1:{port}"')
    caller, approver = team.token("bot"), team.token("boss", "approver")
    replicas = team.replica(), team.replica()
    (folder / "nginx.conf").write_text(NGINX.format(*(one.port for one in replicas), port=port))

    def answered(button):
        call = pool.submit(call_over_tls, port, folder / "cert.pem", caller)
        page.ready(team.questions()[0].id)
        page.click(button)
        return ran(call.result())

    with (
        listening(port, [nginx, "-p", folder, "-c", folder / "nginx.conf", "-e", "error.log"], folder),
        ThreadPoolExecutor() as pool,
    ):
        page.open(f"https://127.0.0.1:{port}/inbox")
        page.sign_in(approver)
        assert answered("Allow once")
        page.expect("#receipt", "It ran.")
        assert {f"127.0.0.1:{one.port}" for one in replicas} <= set(
            (folder / "replicas.log").read_text().split()
        )

        replicas[0].process.kill()
        with postgres_server.stopped():
            page.reload()
            page.expect("#outage", "Questions may be waiting", "Check that the database")
            assert "Nothing is waiting" not in page.text("main")
        page.expect("main", "Nothing is waiting")
        until(lambda: team.is_ready(replicas[1]))
        assert page.texts("#outage .notice") == [] and not answered("Deny")
    assert team.mock.calls() == ["write"]
