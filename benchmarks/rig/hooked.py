"""A scratch user whose Claude Code has sayso's hooks: it sends what that client would."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SAYSO = str(Path(sys.executable).with_name("sayso"))


class HookedUser:
    def __enter__(self):
        self._scratch = tempfile.TemporaryDirectory()
        self.home = Path(self._scratch.name).resolve() / "me"
        self.project, self.state = self.home / "project", self.home / ".sayso"
        (self.project / ".git").mkdir(parents=True)
        self.state.mkdir(mode=0o700)
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "CLAUDE_PROJECT_DIR": str(self.project),
        }
        self.options = {"env": self.env, "cwd": self.project}
        return self

    def __exit__(self, *_):
        self._scratch.cleanup()  # the resident process ends when its socket is gone

    def payload(self, event, mode="default", **fields):
        common = {"session_id": "benchmark", "cwd": str(self.project), "permission_mode": mode}
        return json.dumps({**common, "hook_event_name": event, **fields}).encode()

    def start_hook(self, payload):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen([SAYSO, "hook", "claude-code"], **pipes, **self.options)
        with process.stdin:
            process.stdin.write(payload)
        return process

    def hook(self, payload):
        with self.start_hook(payload) as process:
            return json.load(process.stdout).get("hookSpecificOutput", {})

    def sayso(self, *arguments):
        return subprocess.check_output([SAYSO, *arguments], **self.options)

    def start_resident(self):
        self.hook(self.payload("SessionStart", source="startup"))
        deadline = time.monotonic() + 60
        while not any(self.state.glob("hooks/*.sock")):
            if time.monotonic() > deadline:
                sys.exit("The resident process did not start.")
            time.sleep(0.05)
