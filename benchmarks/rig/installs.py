"""The peer proxies: each pinned, and installed once in a folder of its own, apart from the project."""

import fcntl
import shutil
import subprocess
import sys

from support import peers

PINS = {
    "fastmcp": ["fastmcp==4.2.10", "mcp==2.4.1", "uvloop"],
    "contextforge": ["mcp-contextforge-gateway==1.1.0", "uvloop", "httptools"],
    "pypi-mcp-proxy": ["mcp-proxy==0.13.0", "uvloop", "httptools"],
    "npm-mcp-proxy": ["mcp-proxy@6.7.19"],
    "nah": ["nah==0.11.0"],
}
_OLDEST_PYTHON = {"contextforge": (3, 12)}


def folder_of(name):
    return peers.folder_for(f"bench-{name}", str(PINS[name]))


def install(name):
    folder = folder_of(name)
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            _build(name, folder)


def _build(name, folder):
    if name.startswith("npm"):
        if not shutil.which("npm"):
            sys.exit(f"{name} needs Node.js on PATH. Install it, or leave the peer out with --only.")
        peers.build(folder, ["npm", "install", "--prefix", ".", "--no-audit", "--no-fund", *PINS[name]])
    else:
        pip = [str(folder / "bin/python"), "-m", "pip", "install", "-q", "--compile", *PINS[name]]
        peers.build(folder, [_python_for(name), "-m", "venv", "."], pip)
    if not (folder / "ready").exists():
        sys.exit(f"{name} could not be installed. See {folder / 'install.log'}.")


def _python_for(name):
    """The Python that sayso runs on, unless the peer needs a newer one."""
    oldest = _OLDEST_PYTHON.get(name, (3, 11))
    check = f"import sys; sys.exit(sys.version_info < {oldest})"
    for python in filter(None, [sys.executable, *map(shutil.which, ("python3.12", "python3.13"))]):
        if not subprocess.run([python, "-c", check], capture_output=True).returncode:
            return python
    sys.exit(f"{name} needs Python {oldest[0]}.{oldest[1]} or newer on PATH. Or leave it out with --only.")
