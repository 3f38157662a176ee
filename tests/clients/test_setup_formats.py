"""Every client's file, as people really save it."""

import codecs
import json
import os
import re
import stat
import sys
import tomllib

import pytest

from sayso.base.jsonfile import read_json

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the files below are in their Linux places")

COMMON = """\
// mine
{
  "theme": "dünn", // unknown
  "SECTION": {
    /* local */
    "files": {
      "command": "npx", // launcher
      "args": [
        "-y", // quiet
        "server-files",
      ],
      "env": { "A": "1" },
      "extra": [1, 2.50, 12345678901234567890123],
    },
    "bare": { "command": "bare-server" },
    "web": {
      REMOTE: "https://example.com/mcp",
      "headers": {
        "Authorization": "Bearer s3cret-value"
      },
      "timeout": 5
    },
  },
  "last": null,
}
"""
OPENCODE = (
    COMMON.replace('"command": "npx"', '"type": "local"')
    .replace('"args": [\n', '"command": [\n        "npx",\n')
    .replace('"env"', '"environment"')
    .replace('"command": "bare-server"', '"type": "local", "command": ["bare-server"]')
)
CODEX = """\
# mine
theme = "dünn" # unknown

# local
[mcp_servers.files]
command = "npx" # launcher
args = [
  "-y", # quiet
  "server-files",
]
env = { A = "1" }
extra = [1, 2.50]

[[hooks.before]]
run = 'a'

[mcp_servers.bare]
command = "bare-server"

# remote
[mcp_servers.web]
url = "https://example.com/mcp"
http_headers = { Authorization = "Bearer s3cret-value" }
timeout = 5

[[hooks.before]]
run = 'b'
"""
CLIENTS = {
    "claude-code": (".claude.json", "mcpServers", '"type": "http",\n      "url"'),
    "claude-desktop": (".config/Claude/claude_desktop_config.json", "mcpServers", '"url"'),
    "codex": (".codex/config.toml", "mcp_servers", ""),
    "gemini": (".gemini/settings.json", "mcpServers", '"httpUrl"'),
    "opencode": (".config/opencode/opencode.jsonc", "mcp", '"type": "remote",\n      "url"'),
    "copilot": (".copilot/mcp-config.json", "mcpServers", '"type": "http",\n      "url"'),
    "devin": (".config/devin/mcp_config.json", "mcpServers", '"url"'),
    "cursor": (".cursor/mcp.json", "mcpServers", '"url"'),
    "vscode": (".config/Code/User/mcp.json", "servers", '"type": "http",\n      "url"'),
    "windsurf": (".codeium/windsurf/mcp_config.json", "mcpServers", '"serverUrl"'),
    "zed": (".config/zed/settings.json", "context_servers", '"url"'),
}
SAVED = {
    "plain": lambda text: text.encode(),
    "bom-crlf": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "tabs-no-final-newline": lambda text: text.replace("  ", "\t").rstrip().encode(),
    "mixed-line-ends": lambda text: text.replace("\n", "\r\n", 2).encode(),
}


class Settings:
    def __init__(self, home, client):
        file, self.section, remote = CLIENTS[client]
        self.client, self.path = client, home / file
        template = {"codex": CODEX, "opencode": OPENCODE}.get(client, COMMON)
        self.text = template.replace("SECTION", self.section).replace("REMOTE", remote)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(self.text.encode())

    def read(self):
        data = self.path.read_bytes()
        return data.decode("utf-16" if data.startswith(codecs.BOM_UTF16_BE) else "utf-8-sig")

    def data(self):
        return tomllib.loads(self.read()) if self.client == "codex" else read_json(self.path)

    def command(self, name):
        entry = self.data()[self.section][name]
        return entry["command"] if self.client == "opencode" else [entry["command"], *entry["args"]]


@pytest.fixture(params=CLIENTS)
def settings(request, scratch_home):
    return Settings(scratch_home, request.param)


def comments(text):
    return re.findall(r"(?:// |# |/\* )\w+", text)


@pytest.mark.parametrize("saved", SAVED)
def test_setup_wraps_each_server_and_keeps_the_rest(sayso, settings, saved):
    original = SAVED[saved](settings.text)
    settings.path.write_bytes(original)
    before, old_text = settings.data(), settings.read()

    sayso("setup", "--yes")

    program, *files = settings.command("files")
    assert os.path.isabs(program) and os.access(program, os.X_OK)
    assert files == ["run", "--name", "files", "--", "npx", "-y", "server-files"]
    assert settings.command("bare") == [program, "run", "--name", "bare", "--", "bare-server"]
    assert settings.command("web")[1:] == [
        *("run", "--name", "web", "--url", "https://example.com/mcp"),
        *("--header", "Authorization: ${SAYSO_HEADER_AUTHORIZATION}"),
    ]
    after, text = settings.data(), settings.read()
    web = after[settings.section]["web"]
    assert web.get("env", web.get("environment"))["SAYSO_HEADER_AUTHORIZATION"] == "Bearer s3cret-value"
    assert web.keys() - {"type", "command", "args", "env", "env_vars", "environment"} == {"timeout"}
    assert web.get("type") in (None, "local" if settings.client in ("opencode", "copilot") else "stdio")
    assert list(after) == list(before) and list(after[settings.section]) == ["files", "bare", "web"]
    assert comments(text) == comments(old_text)
    rewritten = re.compile(r'command|url"|url =|type|headers|Authorization|^\s*},\s*$', re.IGNORECASE)
    remaining = iter(text.splitlines(keepends=True))
    for line in old_text.splitlines(keepends=True):
        assert rewritten.search(line) or line in remaining, f"{line!r} changed or moved"
    assert (text.count("\r\n") == text.count("\n")) == (saved == "bom-crlf")

    written = settings.path.read_bytes()
    assert written[:3] == original[:3]
    assert "Nothing to change" in sayso("setup", "--yes")
    assert settings.path.read_bytes() == written
    sayso("setup", "--undo", "--yes")
    assert settings.path.read_bytes() == original


@pytest.mark.parametrize("saved", ["plain", "bom-crlf"])
def test_undo_unwraps_a_file_that_has_changed_since(sayso, settings, saved):
    settings.path.write_bytes(
        SAVED[saved](settings.text.replace("dünn", "dark").replace("server-files", "v2"))
    )
    expected = settings.data()
    settings.path.write_bytes(SAVED[saved](settings.text))
    sayso("setup", "--yes", "--no-client-prompts", "--trust-annotations", "files")
    edited = settings.path.read_bytes().replace("dünn".encode(), b"dark").replace(b"server-files", b"v2")
    settings.path.write_bytes(edited)

    sayso("setup", "--undo", "--yes")

    assert settings.data() == expected
    assert comments(settings.read()) == comments(settings.text)


def test_undo_needs_no_record(sayso, settings, scratch_home):
    before = settings.data()[settings.section]
    sayso("setup", "--yes", "--no-client-prompts")
    (scratch_home / ".sayso/setup/record.json").unlink()

    sayso("setup", "--undo", "--yes")

    after = settings.data()[settings.section]
    assert after["files"] == before["files"]
    assert sorted(map(json.dumps, after["web"].values())) == sorted(map(json.dumps, before["web"].values()))
    assert "sayso" not in settings.read().lower() and '"allow"' not in settings.read()


@pytest.mark.parametrize("content", [b"", b"\r\n", codecs.BOM_UTF8])
def test_an_empty_file_is_left_alone(sayso, settings, content):
    settings.path.write_bytes(content)
    assert "Found no servers" in sayso("setup", settings.client, "--yes")
    assert settings.path.read_bytes() == content


def test_a_read_only_file_is_reported_and_left_alone(sayso, settings, scratch_home):
    settings.path.chmod(0o444)
    assert f"{settings.path} is read-only" in sayso("setup", "--yes", "--no-client-prompts", status=1)
    assert settings.read() == settings.text
    assert not (scratch_home / ".claude").exists()


def test_a_link_into_a_dotfiles_folder_stays_a_link(sayso, settings, scratch_home):
    real = scratch_home / "dotfiles/settings"
    real.parent.mkdir()
    settings.path.rename(real)
    settings.path.symlink_to(os.path.relpath(real, settings.path.parent))
    real.chmod(0o640)

    sayso("setup", "--yes")
    assert settings.path.is_symlink() and settings.command("files")[1] == "run"
    assert stat.S_IMODE(real.stat().st_mode) == 0o640 and os.listdir(real.parent) == ["settings"]
    sayso("setup", "--undo", "--yes")
    assert settings.path.is_symlink() and real.read_bytes() == settings.text.encode()


def test_a_broken_file_is_named_and_the_others_are_done(sayso, settings, scratch_home):
    other = Settings(scratch_home, "cursor" if settings.client == "zed" else "zed")
    broken = settings.text.replace('"dünn"', "dünn")
    settings.path.write_bytes(broken.encode())
    line = 2 if settings.client == "codex" else 3
    assert f"{settings.path}:{line}: invalid" in sayso("setup", "--yes", status=2)
    assert settings.read() == broken and other.command("files")[1] == "run"


def test_a_dry_run_shows_the_diff_without_secrets_and_writes_nothing(sayso, settings, scratch_home):
    output = sayso("setup", "--dry-run")
    assert re.search(r'^\+.*"--name",', output, re.MULTILINE) and "s3cret" not in output
    assert settings.read() == settings.text and not (scratch_home / ".sayso").exists()
