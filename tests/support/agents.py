"""The four real clients that have hooks, set up by `sayso setup` and driven by a scripted model."""

import json
import os
import select
import shutil
import signal
import struct
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import tomlkit

from support import peers
from support.scripted_model import ScriptedModel

PACKAGES = ["@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.3", "opencode-ai@1.19.5"]


def program(name):
    if name == "gemini":
        return peers.node_program(name)
    npm = shutil.which("npm") or peers.missing("npm is not on PATH")
    install = [npm, "install", "--no-audit", "--no-fund", "--prefix", ".", *PACKAGES]
    return str(
        peers.installed(peers.folder_for("agents", str(PACKAGES)), install) / "node_modules/.bin" / name
    )


def save(path, settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(tomlkit.dumps(settings) if path.suffix == ".toml" else json.dumps(settings, indent=2))


class Terminal:
    """A program in a pseudo-terminal."""

    def __init__(self, command, env, cwd):
        import fcntl
        import pty
        import termios

        import pyte

        self._keys, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
        self._screen = pyte.Screen(160, 50)
        # Only the text matters, and pyte fails on the newer forms of these.
        self._screen.report_device_status = self._screen.select_graphic_rendition = lambda *_, **__: None
        self._stream = pyte.ByteStream(self._screen)
        streams = {"stdin": inner, "stdout": inner, "stderr": inner}
        env = env | {"TERM": "xterm-256color"}
        self._process = subprocess.Popen(command, env=env, cwd=cwd, start_new_session=True, **streams)
        os.close(inner)

    def wait_until(self, condition, timeout=90):
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert time.monotonic() < deadline, self.text
            pause = time.monotonic() + 0.3  # a spinner must not make this a busy loop
            while (left := pause - time.monotonic()) > 0 and select.select([self._keys], [], [], left)[0]:
                self._stream.feed(os.read(self._keys, 1 << 16))
        return value

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self._screen.display)

    def wait_for(self, text):
        self.wait_until(lambda: text in self.text)

    def type(self, keys):
        os.write(self._keys, keys.encode())

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        os.close(self._keys)


class Agent:
    """A client in the scratch home of the `user` fixture. Use it in a `with` statement.

    `servers` are Mocks. `settings` are added to the client's own. Run `sayso setup` next, and then `run`.
    """

    name = servers_file = servers_key = ""

    def __init__(self, user, servers=(), **settings):
        self.user, self.home, self.model = user, Path(user.env["HOME"]), ScriptedModel([])
        self.env = peers.bare_env(self.home, SAYSO_HOOK_RESIDENT="1")
        self.output = ""
        self.configure({mock.name: self.entry(mock.argv) for mock in servers}, settings)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.model.__exit__()
        for socket in (self.user.home / "hooks").glob("*.sock"):
            socket.unlink()  # which ends the resident process

    def add_server(self, mock):
        """After `sayso setup`, this gives a server that is not wrapped."""
        path = self.home / self.servers_file
        settings = tomlkit.parse(path.read_text()) if path.suffix == ".toml" else json.loads(path.read_text())
        settings[self.servers_key][mock.name] = self.entry(mock.argv)
        save(path, settings)

    def entry(self, argv):
        return {"command": argv[0], "args": argv[1:]}

    @contextmanager
    def in_terminal(self, script, *flags):
        """An interactive run that starts with a prompt. Gives a Terminal."""
        self.model.script, self.model.results = script, []
        terminal = Terminal(self.interactive_command(flags), self.env, self.user.project)
        try:
            yield terminal
        finally:
            terminal.close()

    def run(self, script, *flags, prompt="Go.", answer=None, to_the_end=True):
        """One headless run. Returns what the model was told of each call.

        `answer` is given each question that appears in the inbox, as `sayso pending --json` shows it.
        """
        self.model.script, self.model.results = script, []
        log, seen = self.user.root / "agent-output.txt", set()
        with open(log, "w") as sink:
            options = {"stdin": subprocess.DEVNULL, "stdout": sink, "stderr": sink}
            process = subprocess.Popen(
                self.command(prompt, flags), env=self.env, cwd=self.user.project, **options
            )
        try:
            while not _has_ended(process):
                for question in self.user.json("pending") if answer else ():
                    if question["id"] not in seen:
                        seen.add(question["id"])
                        answer(question)
        finally:
            process.kill()
        self.output = log.read_text()
        is_done = len(self.model.results) == len(script)
        assert is_done or not to_the_end, f"{self.model.offered}\n{self.model.results}\n{self.output}"
        return self.model.results


def _has_ended(process):
    try:
        process.wait(0.5)
    except subprocess.TimeoutExpired:
        return False
    return True


class ClaudeCode(Agent):
    name, servers_file, servers_key = "claude-code", ".claude.json", "mcpServers"

    def configure(self, servers, settings):
        save(self.home / ".claude.json", {"mcpServers": servers})
        save(self.home / ".claude/settings.json", {"permissions": {"defaultMode": "default"}} | settings)
        self.env |= {
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": self.model.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "30000",  # or a busy machine's servers start too late
            "ENABLE_TOOL_SEARCH": "false",
        }

    def command(self, prompt, flags):
        return [program("claude"), *flags, "--print", prompt]

    def interactive_command(self, flags):
        path = self.home / ".claude.json"
        welcomed = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy"]},
            "projects": {str(self.user.project): {"hasTrustDialogAccepted": True}},
        }
        save(path, json.loads(path.read_text()) | welcomed)
        return [program("claude"), "Go.", *flags]

    def shell(self, command, **more):
        return "Bash", {"command": command, **more}


class Codex(Agent):
    name, servers_file, servers_key = "codex", ".codex/config.toml", "mcp_servers"

    def configure(self, servers, settings):
        provider = {"name": "scripted", "base_url": self.model.url, "wire_api": "responses"}
        model = {"model": "scripted", "model_provider": "scripted", "model_providers": {"scripted": provider}}
        save(self.home / ".codex/config.toml", settings | model | {"mcp_servers": servers})

    def entry(self, argv):
        return super().entry(argv) | {"required": True}  # or `codex exec` does not wait for it to start

    def command(self, prompt, flags):
        return [program("codex"), "exec", "--skip-git-repo-check", *flags, prompt]

    def shell(self, command, **more):
        return "exec_command", {"cmd": command, "login": False, **more}


class Gemini(Agent):
    name, servers_file, servers_key = "gemini", ".gemini/settings.json", "mcpServers"

    def configure(self, servers, settings):
        quiet = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        save(self.home / ".gemini/settings.json", quiet | {"mcpServers": servers} | settings)
        save(self.home / ".gemini/trustedFolders.json", {str(self.user.project): "TRUST_FOLDER"})
        self.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": self.model.url}

    def command(self, prompt, flags):
        return [program("gemini"), "--model", "gemini-2.5-flash", *flags, "--prompt", prompt]

    def interactive_command(self, flags):
        return [program("gemini"), "--model", "gemini-2.5-flash", *flags, "--prompt-interactive", "Go."]

    def shell(self, command, **more):
        return "run_shell_command", {"command": command, **more}


class Opencode(Agent):
    name, servers_file, servers_key = "opencode", ".config/opencode/opencode.json", "mcp"

    def configure(self, servers, settings):
        provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": self.model.url}}
        model = {"model": "scripted/model", "provider": {"scripted": provider | {"models": {"model": {}}}}}
        schema = {"$schema": "https://opencode.ai/config.json"}
        save(self.home / ".config/opencode/opencode.json", schema | model | {"mcp": servers} | settings)
        self.env |= {
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "npm_config_offline": "true",  # or it tries for a minute to install a package for plugins
        }

    def entry(self, argv):
        return {"type": "local", "command": argv}

    def command(self, prompt, flags):
        return [program("opencode"), "run", *flags, prompt]

    def interactive_command(self, flags):
        return [program("opencode"), *flags, "--prompt", "Go."]

    def shell(self, command, **more):
        return "bash", {"command": command, "description": "Run", **more}
