"""Each real client gives a recording server the same things before `sayso setup` and after it."""

import json
import os
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from servers import recording
from support import agents

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(600),
    pytest.mark.skipif(sys.platform != "linux", reason="the recording server reads /proc"),
]

TOKEN, KEY = "tok3n-of-the-user", "k3y-in-the-file"
VARIABLES = {"WORD": "two words", "MY_TOKEN": TOKEN, "BLANK": "", "FOLDER": "sub"}
ARGUMENTS = [
    "*",
    "pa$$word",
    "$WORD",
    "${WORD}",
    "${UNSET:-x}",
    "{env:WORD}",
    "~/x",
    "%WORD%",
    "",
    "--",
    "é \\",
]
ARGUMENTS += ["--config", '{"key":"v"}', "--home", "-h"]
# The clients' own variables, such as a session's id, differ from one run to the next. sayso keeps its own.
VARYING = ("CLAUDE_CODE_", "OPENCODE_", "npm_config_user_agent", "SAYSO_HOOK_")


class Remote(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if request.get("method") == "tools/list":
            headers = {name.lower(): value for name, value in self.headers.items()}
            ours = {
                name: value for name, value in headers.items() if name.startswith(("x-", "authorization"))
            }
            self.server.seen[urlsplit(self.path).path] = {"path": unquote(self.path), "headers": ours}
        self.send_response(200 if "id" in request else 202)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if "id" in request:
            self.wfile.write(recording.answer(request).encode())

    def do_GET(self):
        self.send_response(405)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def remote():
    with ThreadingHTTPServer(("127.0.0.1", 0), Remote) as server:
        server.seen = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def differences(before, after, place=""):
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from differences(before.get(key), after.get(key), f"{place}.{key}")
    elif before != after:
        yield f"{place}: {before!r} became {after!r}"


def local_entries(records, project, variable):
    """`variable` spells a reference in the client's own way."""

    def entry(name, *args, command=sys.executable, **settings):
        return {
            "command": command,
            "args": ["-E", recording.__file__, str(records / name), *args],
            **settings,
        }

    env = {
        "PLAIN": "a b=c",
        "EMPTY": "",
        "FILLED": f"<{variable('WORD')}>",
        "SECRET": variable("MY_TOKEN"),
        "MISSING": variable("UNSET"),
        "DOLLARS": "pa$$word",
    }
    python = {
        "PYTHONPATH": str(project / "sub"),
        "PYTHONHOME": "/no/such/python",
        "HOME": str(project / "sub"),
    }
    python |= {"LD_LIBRARY_PATH": str(project / "sub"), "PATH": f"{project / 'bin'}:{os.defpath}"}
    return {
        "arguments": entry("arguments", *ARGUMENTS, env=env),
        "elsewhere": entry("elsewhere", command="python-of-its-own", env=python, cwd="sub"),
    }


def claude_code(local, url):
    headers = {"Authorization": "Bearer ${MY_TOKEN}", "X-Fixed": f"{KEY} $WORD", "X-Unset": "${UNSET}"}
    headers |= {"X-Default": "${UNSET:-a}"}
    remote = {"type": "http", "url": f"{url}/${{FOLDER}}?apiKey={KEY}&t=${{MY_TOKEN}}", "headers": headers}
    return ".claude.json", "mcpServers", local("${{{}}}".format) | {"remote": remote}


def codex(local, url):
    remote = {
        "url": f"{url}/sub?apiKey={KEY}&t=${{MY_TOKEN}}",
        "bearer_token_env_var": "MY_TOKEN",
        "http_headers": {"X-Fixed": KEY, "X-Literal": "${WORD}", "X-Both": "fixed", "X-Kept": "fixed"},
        "env_http_headers": {"X-Set": "WORD", "X-Unset": "UNSET", "X-Blank": "BLANK"}
        | {"x-both": "WORD", "X-Kept": "UNSET"},
    }
    entries = local("${{{}}}".format) | {"remote": remote}
    entries["arguments"]["env_vars"] = ["WORD", "UNSET"]
    patient = {"required": True, "startup_timeout_sec": 100}
    return ".codex/config.toml", "mcp_servers", {name: entry | patient for name, entry in entries.items()}


def gemini(local, url):
    headers = {"Authorization": "Bearer $MY_TOKEN", "X-Fixed": f"{KEY} pa$$word", "X-Unset": "<${UNSET}>"}
    remote = {"httpUrl": f"{url}/$FOLDER?apiKey={KEY}&t=${{MY_TOKEN}}", "headers": headers}
    return ".gemini/settings.json", "mcpServers", local("${}".format) | {"remote": remote}


def opencode(local, url):
    entries = {
        name: {
            "type": "local",
            "command": [one.pop("command"), *one.pop("args")],
            "environment": one.pop("env"),
        }
        | one
        for name, one in local("{{env:{}}}".format).items()
    }
    headers = {
        "Authorization": "Bearer {env:MY_TOKEN}",
        "X-Fixed": f"{KEY} ${{WORD}}",
        "X-Unset": "<{env:UNSET}>",
    }
    remote = {"type": "remote", "url": f"{url}/{{env:FOLDER}}?apiKey={KEY}&t=${{WORD}}", "headers": headers}
    entries = {name: entry | {"timeout": 100_000} for name, entry in (entries | {"remote": remote}).items()}
    return ".config/opencode/opencode.json", "mcp", entries


@pytest.mark.parametrize(
    ("agent_class", "entries_for"),
    [
        (agents.ClaudeCode, claude_code),
        (agents.Codex, codex),
        (agents.Gemini, gemini),
        (agents.Opencode, opencode),
    ],
    ids=lambda value: value.__name__,
)
def test_a_server_gets_the_same_arguments_environment_and_headers(user, remote, agent_class, entries_for):
    records, project = user.root / "records", Path(user.project)
    for folder in (records, project / "sub", project / "bin"):
        folder.mkdir()
    (project / "bin/python-of-its-own").symlink_to(os.path.realpath(sys.executable))
    (project / "sub/click.py").write_text("raise SystemExit('this is not for sayso')")
    url = f"http://127.0.0.1:{remote.server_port}"
    name, section, entries = entries_for(lambda variable: local_entries(records, project, variable), url)

    with agent_class(user) as agent:
        file = agent.home / name
        read = tomllib.loads if file.suffix == ".toml" else json.loads
        agents.save(file, read(file.read_text()) | {section: entries})
        agent.env |= VARIABLES

        def observe():
            remote.seen = {}
            agent.run([])
            seen = {path.name: json.loads(path.read_text()) for path in records.iterdir()}
            for name, record in seen.items():
                (records / name).unlink()
                record["env"] = {
                    key: value for key, value in record["env"].items() if not key.startswith(VARYING)
                }
            return seen | remote.seen

        before = observe()
        setup = [sys.executable, "-m", "sayso", "setup", "--yes", agent.name]
        output = subprocess.check_output(setup, env=agent.env, cwd=project, text=True)
        after = observe()

    assert before.keys() == {"arguments", "elsewhere", "/sub"}, agent.output
    changed = list(differences(before, after))
    assert not changed, "\n".join([*changed, agent.output])
    wrapped = read(file.read_text())[section]
    lines = [str([entry["command"], entry.get("args")]) for entry in wrapped.values()]
    assert all("'--name'" in line for line in lines)
    assert not any(secret in text for secret in (KEY, TOKEN) for text in [output, *lines])
