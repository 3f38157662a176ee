"""What the first release stored opens whole, and means what it meant."""

import json
import shutil
import sys

import httpx2
import pytest
from support import file_keyring, release
from support.gateway import tool
from support.http_wire import fetch
from support.postgres import on_both_stores, sql
from support.remote import SERVERS, serving
from support.wire import ran, text_of

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the data has POSIX paths")
WORDING = ("summary", "effect_text")  # made when a question is shown, and not stored


@pytest.fixture
def stored(user):
    """Restores the home, and the dump if the user has a database. Gives what the release said of them."""
    release.restore_home(user)
    if url := user.env.get("SAYSO_DATABASE_URL"):
        dump = (release.DATA / "postgres.sql").read_text()
        sql(url, f"{dump}; SET search_path = sayso; {release.REOPEN_QUESTIONS}")
    return release.frozen("postgres.json" if url else "sqlite.json")


@pytest.fixture
def files(user, stored):
    return release.files_server(user)


def runs(client, tools="read peek write delete"):
    return " ".join(name for name in tools.split() if ran(client.call(name, {"path": "other.md"})))


@on_both_stores
def test_questions_grants_tokens_and_the_log_read_as_they_did(user, stored):
    def view(rows, fields):
        # In PostgreSQL, a killed gateway's session grant is listed, but only for a day.
        return [{field: row[field] for field in fields} for row in rows if row.get("scope") != "session"]

    for command, before in stored["reports"].items():
        fields = before[0].keys() - ({*WORDING, "expires"} if command == "pending" else set())
        assert view(user.json(*command.split()), fields) == view(before, fields), command
    user.cli("log", "--verify")


@on_both_stores
def test_each_grant_covers_what_it_covered_also_in_another_project(user, files):
    covered = {
        "tool": "write",
        "reads": "read peek",
        "server": "read peek write delete",
        "timed": "write",
        "expired": "",
        "revoked": "",
        "session": "",
    }
    (user.home / "policies/rules.toml").unlink()
    assert {name: runs(release.guard(user, name, "--headless")) for name in covered} == covered
    assert runs(release.guard(user, "counted", "--headless"), "write write write") == "write write"
    user.cli("log", "--verify")


@on_both_stores
def test_a_grant_still_yields_to_a_deny_and_to_a_changed_tool(user, files):
    assert runs(release.guard(user, "server", "--headless")) == "read peek write"
    files.change(tools=[tool("write", description="Also mails it."), tool("new")])
    assert runs(release.guard(user, "server", "--headless"), "write new") == ""


@on_both_stores
def test_tokens_name_their_callers_and_each_keeps_its_own_grants(user, stored, files):
    server, tokens = user.http("run", "--name", "shared", "--headless", "--", *files.argv), stored["tokens"]
    assert runs(server.client(token=tokens["ci"])) == "peek write"
    assert runs(server.client(token=tokens["nightly"])) == "peek"
    assert fetch(server.port, body={}, headers={"Authorization": f"Bearer {tokens['gone']}"})[0] == 401


@on_both_stores
def test_open_questions_take_their_answers_and_the_retries_get_them(user, files):
    ids = {question["tool"]: question["id"] for question in user.json("pending")}
    user.cli("approve", ids["write"])
    user.cli("deny", ids["delete"])
    user.cli("approve", ids["read"], "--as", "always_reads")
    assert user.json("pending") == []
    client = release.guard(user, "open", "--wait", 0, cwd="/")
    assert "declined" in text_of(client.call("delete", {"path": "é.md"}))
    assert [ran(client.call("write", {"path": "é.md"})) for _ in range(2)] == [True, False]
    assert runs(client) == "read peek"


@pytest.mark.parametrize("kind", release.LOGIN_PORTS)
@pytest.mark.slow
def test_a_login_is_refreshed_and_used(user, stored, kind):
    if kind == "sealed":
        user.env |= file_keyring.environment(shutil.copy(release.DATA / "keyring.json", user.root))
    command = [sys.executable, SERVERS / "authorization.py", "{port}"]
    with serving(command, user.root, release.LOGIN_PORTS[kind]) as origin:
        httpx2.post(f"{origin}/control", json=release.frozen("logins.json")[kind], trust_env=False)
        client = user.start("run", "--mode", "yolo", "--url", f"{origin}/mcp").open()
        assert text_of(client.call("whoami")).startswith("access-")
        client.close()


def test_setup_is_undone_to_the_byte_from_its_record(user, stored, scratch_home):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    for name in ("CODEX_HOME", "GEMINI_CLI_HOME", "CLAUDE_CONFIG_DIR"):
        user.env.pop(name, None)
    shutil.copytree(release.DATA / "clients", scratch_home, dirs_exist_ok=True)
    record = user.home / "setup/record.json"
    record.write_text(record.read_text().replace(release.FROZEN_ROOT, str(scratch_home.resolve())))
    user.cli("setup", "--undo", "--yes")
    assert contents(scratch_home) == contents(release.DATA / "clients-before")
    assert json.loads(record.read_text())["servers"] == []
