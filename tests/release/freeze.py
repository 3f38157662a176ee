"""How tests/data/release-1 was made. Never run it on that folder again: a new release gets a new folder.

Run it as root, with the Python in which the release is installed. /srv is then private to it:

    PYTHONPATH=tests unshare -m sh -c 'mount -t tmpfs none /srv && PYTHON tests/release/freeze.py FOLDER'
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx2
from support import file_keyring, network, peers, postgres, release
from support.gateway import User, rule
from support.wire import FORMS, ran

ROOT = Path(release.FROZEN_ROOT)
CLIENT_FILES = {
    ".cursor/mcp.json": '{\n  // mine\n  "mcpServers": {"files": {"command": "files-server"}}\n}\n',
    ".codex/config.toml": '# mine\n[mcp_servers.files]\ncommand = "files-server"\n',
    ".gemini/settings.json": json.dumps(
        {"mcpServers": {"far": {"httpUrl": "https://example.com/mcp", "headers": {"X-Key": "value"}}}}
    ),
}


def answer(user, client, tool, *flags):
    assert not ran(client.call(tool))
    user.approve("--as", *flags)


def fill_store(user):
    """Grants of every scope and limit, tokens, open questions and a log. Returns what the release reports."""
    release.files_server(user)
    for server, tool, *flags in [
        ("tool", "write", "always_tool"),
        ("reads", "read", "always_reads"),
        ("server", "write", "always_server"),
        ("counted", "write", "always_tool", "--uses", 2),
        ("timed", "write", "always_tool", "--for", "5200w"),
        ("expired", "write", "always_tool", "--for", "0.1s"),
        ("revoked", "write", "always_tool"),
        ("session", "write", "session"),
    ]:
        client = release.guard(user, server, "--wait", 0)
        answer(user, client, tool, *flags)
        if server == "session":
            client.process.kill()  # which leaves its grant in the store
        client.close()
    user.cli("revoke", next(one["id"] for one in user.json("grants") if one["server"] == "revoked"))

    roles = {"ci": "caller", "nightly": "caller", "gone": "caller", "oncall": "approver"}
    tokens = {name: user.json("token", "create", name, "--role", roles[name])["token"] for name in roles}
    user.cli("token", "revoke", "gone")
    shared = user.http("run", "--name", "shared", "--wait", 0, "--", "files-server")
    answer(user, shared.client(token=tokens["ci"]), "write", "always_tool")
    answer(user, shared.client(token=tokens["ci"]), "peek", "always_tool", "--everyone")
    shared.close()

    client = release.guard(user, "asked", capabilities=FORMS)
    for _ in range(3):
        assert ran(client.call_answering("once", "write", {"path": "notes.md", "password": "hunter2"}))
    assert not ran(client.call_answering("deny", "delete"))
    client.close()
    # From the root folder, which every machine has, so that a test can retry as the same caller.
    client = release.guard(user, "open", "--wait", 0, cwd="/")
    for tool in ("write", "delete", "read"):
        assert not ran(client.call(tool, {"path": "é.md"}))
    client.close()
    reports = ("pending", "grants", "log --all", "log --events", "token list")
    return {"tokens": tokens, "reports": {report: user.json(*report.split()) for report in reports}}


def log_in(user, kind, port):
    """The access token expires at once. Returns what the authorization server must know to refresh it."""
    origin = f"http://127.0.0.1:{port}"
    server = subprocess.Popen([sys.executable, peers.TESTS / "servers/authorization.py", str(port)])
    network.wait_for_port(port, server)
    httpx2.post(f"{origin}/control", json={"lifetime": 2}, trust_env=False)
    flags = ["--no-browser", *(["--no-keyring"] if kind == "plain" else [])]
    argv = [sys.executable, "-m", "sayso", "login", f"{origin}/mcp", *flags]
    with subprocess.Popen(argv, env=user.env, stderr=subprocess.PIPE, text=True) as login:
        page = httpx2.URL(login.stderr.readline().split()[-1])
        httpx2.get(page, follow_redirects=True, trust_env=False)
        assert login.wait() == 0
    state = httpx2.post(f"{origin}/control", json={}, trust_env=False).json()
    server.kill()
    client = {
        "client_id": page.params["client_id"],
        "redirect_uris": [page.params["redirect_uri"]],
        "token_endpoint_auth_method": "none",
        "scope": "read write",
    }
    return {"refresh": state["refresh"], "client": client}


def set_up_clients(user, out):
    program = ROOT.parent / "bin/sayso"
    program.parent.mkdir()
    program.symlink_to(Path(sys.executable).with_name("sayso"))
    for name, text in CLIENT_FILES.items():
        user.write(ROOT / name, text)
        user.write(out / "clients-before" / name, text)
    subprocess.run([program, "setup", "--yes", "--no-client-prompts"], env=user.env, cwd=ROOT, check=True)
    for name in CLIENT_FILES:
        shutil.copytree((ROOT / name).parent, (out / "clients" / name).parent)


def new_user(root):
    root.mkdir()
    return User(root)


def save(path, value):
    """One line for each item of a list or table, to the second level."""

    def lines(value, depth):
        if depth == 0 or not isinstance(value, dict | list) or not value:
            return json.dumps(value)
        if isinstance(value, list):
            return "[\n" + ",\n".join(lines(item, 0) for item in value) + "\n]"
        return "{\n" + ",\n".join(f"{json.dumps(k)}: {lines(v, depth - 1)}" for k, v in value.items()) + "\n}"

    path.write_text(lines(value, 2 if path.name == "surface.json" else 3) + "\n")


def main(out):
    assert network.leave_only_loopback()
    os.environ.clear()
    os.environ.update(HOME=str(ROOT), PATH=os.defpath, LOGNAME="user", LANG="C.UTF-8")
    user = new_user(ROOT)
    user.home = ROOT / ".sayso"
    del user.env["SAYSO_HOME"]
    user.env |= file_keyring.environment(out / "keyring.json")
    user.config("[assistant]\nembeddingModel = false\n")
    user.policy(rule("deny", mcpName="server", toolName="delete"))
    user.cli("trust")
    save(out / "sqlite.json", fill_store(user))
    save(out / "logins.json", {kind: log_in(user, kind, port) for kind, port in release.LOGIN_PORTS.items()})
    set_up_clients(user, out)
    shutil.copytree(user.home, out / "home")

    database, team = postgres.Postgres(), new_user(ROOT.with_name("team"))
    try:
        team.env["SAYSO_DATABASE_URL"] = database.url
        save(out / "postgres.json", fill_store(team))
        argv = [postgres.programs() / "pg_dump", "--inserts", "--no-owner", database.url]
        dump = subprocess.check_output(argv, text=True)
        (out / "postgres.sql").write_text(re.sub(r"(?m)^(--.*|\\.*)?\n", "", dump))
    finally:
        database.close()

    reader = new_user(ROOT.with_name("reader"))
    reader.env["HOME"] = str(reader.root)
    release.restore_home(reader, out)
    surface = {
        "commands": release.commands(),
        "python": release.python_names(),
        "json": release.json_fields(reader),
        "assistant": release.assistant_tools(reader),
    }
    reader.close()
    save(out / "surface.json", surface)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
