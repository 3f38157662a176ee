"""Third-party clients and servers: installed on first use, elsewhere, and run with a scratch HOME."""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support import network

TESTS = Path(__file__).parent.parent
CACHE = Path(os.environ.get("SAYSO_TEST_CACHE") or Path(tempfile.gettempdir()) / "sayso-test-peers")
BIN = "Scripts" if os.name == "nt" else "bin"
PYTHON_PEERS = {
    "servers": ["mcp-server-git==2026.10.19", "mcp-server-time==2026.10.19", "mcp==2.4.1"],
    "sdk1": ["mcp==1.30.0"],
    "fastmcp": ["fastmcp==4.2.*"],
}
_INSTALLER_ENV = dict(os.environ)  # with the real HOME, where pip and npm find their settings
allowed = True  # false during a test that is not marked slow


def missing(reason):
    """Skip on a user's machine. CI must have everything."""
    import pytest  # late, so that CI can install the peers while pip installs pytest

    if os.environ.get("CI"):
        pytest.fail(f"CI lacks something that this test needs: {reason}")
    pytest.skip(reason)


def bare_env(home, **extra):
    """A scratch HOME and an emptied environment."""
    kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT", "PATHEXT") if name in os.environ}
    return {**kept, "HOME": str(home), "USERPROFILE": str(home), "LANG": "C.UTF-8", **extra}


def node_modules(major=20):
    """The folder of the npm packages in tests/node/package.json."""
    _check_allowed()
    if _node_major() < major:
        missing(f"Node.js {major} or newer is not on PATH")
    return installed(*_node_recipe()) / "node_modules"


def node_program(name, major=20):
    return str(node_modules(major) / ".bin" / name)


def python_program(peer, name="python"):
    """A program from the virtual environment of one of PYTHON_PEERS."""
    return str(installed(*_python_recipe(peer)) / BIN / name)


def installed(folder, *commands):
    """`folder`, after `commands` have once succeeded in it. They can reach the package registries."""
    _check_allowed()
    if not (folder / "ready").exists():
        with _timeout_paused():
            network.with_network(lambda: build(folder, *commands))
    if not (folder / "ready").exists():
        missing(f"an install failed; see {folder / 'install.log'}")
    return folder


def install():
    """Fetch every peer ahead of its first use. A failure shows later, in the tests that need the thing."""
    if _node_major():
        build(*_node_recipe())
    for peer in PYTHON_PEERS:
        build(*_python_recipe(peer))


def build(folder, *commands):
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "install.log", "a") as log:
        if os.name == "posix":
            import fcntl

            fcntl.flock(log, fcntl.LOCK_EX)  # another worker may be installing the same
        if (folder / "ready").exists():
            return
        print(f"installing test peers in {folder}", file=sys.stderr)
        for command in commands:
            if subprocess.run(command, cwd=folder, env=_INSTALLER_ENV, stdout=log, stderr=log).returncode:
                return
        (folder / "ready").touch()


def folder_for(name, recipe):
    return CACHE / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"


def _check_allowed():
    assert allowed, "this test needs a download, so mark it with @pytest.mark.slow"


@contextmanager
def _timeout_paused():
    """A download does not count against the time limit of the test that happens to need it first."""
    left = signal.setitimer(signal.ITIMER_REAL, 0)[0] if os.name == "posix" else 0
    try:
        yield
    finally:
        if left:
            signal.setitimer(signal.ITIMER_REAL, left)


def _node_recipe():
    manifest = TESTS / "node/package.json"
    copy = [sys.executable, "-c", "import shutil, sys; shutil.copy(sys.argv[1], '.')", manifest]
    npm = [shutil.which("npm") or "npm", "install", "--no-audit", "--no-fund"]
    return folder_for("node", manifest.read_text()), copy, npm


def _python_recipe(peer):
    folder = folder_for(peer, str(PYTHON_PEERS[peer]))
    pip = [str(folder / BIN / "python"), "-m", "pip", "install", "-q", *PYTHON_PEERS[peer]]
    return folder, [sys.executable, "-m", "venv", "."], pip


def _node_major():
    if not shutil.which("node"):
        return 0
    return int(subprocess.check_output(["node", "--version"], text=True)[1:].split(".")[0])
