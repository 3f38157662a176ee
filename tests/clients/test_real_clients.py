"""Real clients, configured by `sayso setup` and driven by a scripted model."""

import json
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import peers
from support.agents import program, save
from support.scripted_model import ScriptedModel

POLICY = """
[[rule]]
mcpName = "files"
toolName = "move_file"
args.destination = { regex = ".*denied.*" }
decision = "deny"
denyMessage = "Not that name."

[[rule]]
mcpName = "web"
decision = "allow"
"""


def gemini(home, model, files, url):
    web = {"httpUrl": url, "headers": {"Authorization": "Bearer $WEB_TOKEN"}}
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "mcpServers": {"files": files, "web": web},
    }
    save(home / ".gemini/settings.json", settings)
    save(home / ".gemini/trustedFolders.json", {str(home / "project"): "TRUST_FOLDER"})
    command = [peers.node_program("gemini"), "--model", "gemini-2.5-flash", "--prompt", "Go."]
    return command, {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": model}


def claude_code(home, model, files, url):
    web = {"type": "http", "url": url, "headers": {"Authorization": "Bearer ${WEB_TOKEN}"}}
    save(home / ".claude.json", {"mcpServers": {"files": files, "web": web}})
    env = {
        "ANTHROPIC_API_KEY": "dummy",
        "ANTHROPIC_BASE_URL": model,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "30000",  # or a busy machine's servers start too late
        "ENABLE_TOOL_SEARCH": "false",
    }
    command = [program("claude"), "--permission-mode", "default", "--print", "Go."]
    return command, env


def codex(home, model, files, url):
    web = {"url": url, "bearer_token_env_var": "WEB_TOKEN"}
    settings = {
        "model": "scripted",
        "model_provider": "scripted",
        "model_providers": {"scripted": {"name": "scripted", "base_url": model, "wire_api": "responses"}},
        # Without `required`, `codex exec` does not wait for a server to start.
        "mcp_servers": {"files": files | {"required": True}, "web": web | {"required": True}},
    }
    save(home / ".codex/config.toml", settings)
    return [program("codex"), "exec", "--skip-git-repo-check", "Go."], {}


def opencode(home, model, files, url):
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": model}, "models": {"model": {}}}
    settings = {
        "$schema": "https://opencode.ai/config.json",
        "model": "scripted/model",
        "provider": {"scripted": provider},
        "permission": {"*": "ask"},
        "mcp": {
            "files": {"type": "local", "command": [files["command"], *files["args"]]},
            "web": {"type": "remote", "url": url, "headers": {"Authorization": "Bearer {env:WEB_TOKEN}"}},
        },
    }
    save(home / ".config/opencode/opencode.json", settings)
    return [program("opencode"), "run", "Go."], {"OPENCODE_DISABLE_MODELS_FETCH": "1"}


class RemoteServer(BaseHTTPRequestHandler):
    """Its one tool tells the caller which token arrived."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        info = {"name": "web", "version": "1"}
        result = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": info,
            },
            "tools/list": {
                "tools": [{"name": "whoami", "inputSchema": {"type": "object", "properties": {}}}]
            },
            "tools/call": {
                "content": [{"type": "text", "text": f"You sent {self.headers['Authorization']}."}]
            },
        }.get(request.get("method"))
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown method"}}
        self.send_response(200 if "id" in request else 202)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if "id" in request:
            self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}).encode())

    def do_GET(self):
        self.send_error(405)

    def log_message(self, *_):
        pass


@pytest.fixture
def remote_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), RemoteServer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/mcp"
        server.shutdown()


@pytest.mark.timeout(300)
@pytest.mark.parametrize("client", [gemini, claude_code, codex, opencode])
@pytest.mark.slow
def test_a_call_is_allowed_one_is_denied_and_one_is_approved_from_the_inbox(
    client, scratch_home, project, remote_url, tmp_path
):
    def sayso(*args):
        command = [sys.executable, "-m", "sayso", *args, "--home", str(state)]
        return subprocess.check_output(command, env=peers.bare_env(scratch_home), text=True)

    state = tmp_path / "state"  # not the default, so the wrapped command has to say where it is
    (state / "policies").mkdir(parents=True)
    (state / "policies/test.toml").write_text(POLICY)
    (project / "note.txt").write_text("Buy quinces.")
    files = {"command": peers.node_program("mcp-server-filesystem"), "args": [str(project)]}
    script = [
        ("read_text_file", {"path": str(project / "note.txt")}),
        ("move_file", {"source": str(project / "note.txt"), "destination": str(project / "denied.txt")}),
        ("move_file", {"source": str(project / "note.txt"), "destination": str(project / "approved.txt")}),
        ("whoami", {}),
    ]
    asked, output = [], tmp_path / "output.txt"
    with ScriptedModel(script) as model, open(output, "w") as sink:
        command, env = client(scratch_home, model.url, files, remote_url)
        name = client.__name__.replace("_", "-")
        sayso("setup", name, "--yes", "--trust-annotations", "files", "--no-client-prompts")
        env = peers.bare_env(scratch_home, WEB_TOKEN="sesame", **env)
        process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink)
        try:
            while process.poll() is None:
                time.sleep(0.2)
                if len(model.results) == 2 and (questions := json.loads(sayso("pending", "--json"))):
                    time.sleep(1.5)  # by now a headless client has turned the form down
                    assert not (project / "approved.txt").exists()
                    asked += [question["args"] for question in questions]
                    sayso("approve", str(questions[0]["id"]))
        finally:
            process.kill()

    assert process.returncode == 0 and len(model.results) == 4, f"{model.offered}\n{output.read_text()}"
    read, denied, approved, remote = model.results
    assert "Buy quinces." in read
    assert "Not that name." in denied and not (project / "denied.txt").exists()
    assert "Successfully moved" in approved and (project / "approved.txt").exists()
    assert "You sent Bearer sesame." in remote
    assert asked == [script[2][1]]
    log = [(row["server"], row["tool"], row["outcome"]) for row in json.loads(sayso("log", "--json"))]
    assert log == [
        ("files", "read_text_file", "allowed"),
        ("files", "move_file", "denied"),
        ("files", "move_file", "allowed"),
        ("web", "whoami", "allowed"),
    ]
