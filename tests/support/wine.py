"""A Windows Python under Wine, built once and kept with the other peers."""

import contextlib
import platform
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest

from support import peers

ROOT = peers.TESTS.parent
VERSION = "3.12"
TOOLS = ("wine", "wineserver", "x86_64-w64-mingw32-ld", "micromamba")
# Wheels that are written in Rust need this library, which Wine 8 lacks.
RANDOM_LIBRARY = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
QUIET = {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe="}


@contextlib.contextmanager
def windows_python():
    """A function that runs a Windows Python in the project's folder, with this source tree installed."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("Wine is used only on x86-64 Linux")
    if absent := [tool for tool in TOOLS if not shutil.which(tool)]:
        peers.missing(f"{', '.join(absent)} must be on PATH")
    base = _base()
    packages, drive = _packages(base), base / "prefix/drive_c"
    with tempfile.TemporaryDirectory(prefix="run ", dir=drive) as folder:  # as in "Program Files"
        scratch = Path(folder)

        def wine(*command):
            # Python finds its standard streams under Wine only if they are pipes.
            pipes = {"input": b"", "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            done = subprocess.run(["wine", *map(str, command)], env=_environment(base), cwd=ROOT, **pipes)
            output = done.stdout.decode(errors="replace")
            assert done.returncode == 0, output
            return output

        on_drive_c = f"C:\\{scratch.name}"
        wine(drive / "python/python.exe", "-m", "venv", "--without-pip", f"{on_drive_c}\\venv")
        (scratch / "venv/Lib/site-packages/sayso.pth").write_text(
            f"Z:{ROOT / 'src'}\nimport site; site.addsitedir({f'Z:{packages}'!r})\n"
        )
        python = f"{on_drive_c}\\venv\\Scripts\\python.exe"
        yield lambda *args: wine(python, *(arg.replace("{scratch}", on_drive_c) for arg in args))


def _environment(base):
    return peers.bare_env(base, WINEPREFIX=str(base / "prefix"), **QUIET)


def _base():
    """Wine's drive, with Python on it."""
    base = peers.folder_for("wine", VERSION + RANDOM_LIBRARY)
    bare = ["env", "-i", *(f"{name}={value}" for name, value in _environment(base).items())]
    python, library = "prefix/drive_c/python", "prefix/drive_c/windows/system32/bcryptprimitives.dll"
    conda = ["micromamba", "create", "-q", "-y", "--platform", "win-64", "-c", "conda-forge"]
    return peers.installed(
        base,
        ["rm", "-rf", "prefix"],
        [*bare, "wine", "wineboot", "-i"],
        [*bare, "wine", "winecfg", "-v", "win10"],
        [*bare, "wineserver", "-w"],
        ["sh", "-c", 'printf %s "$0" > random.def', RANDOM_LIBRARY],
        ["sh", "-c", '[ -e "$0" ] || x86_64-w64-mingw32-ld --shared -e 0 -o "$0" random.def', library],
        [*conda, "-p", base / python, f"python={VERSION}"],
        # `lib` collides with `Lib`, and the module _wmi crashes Wine.
        ["rm", "-rf", f"{python}/lib", f"{python}/bin", f"{python}/DLLs/_wmi.pyd"],
        [sys.executable, "-m", "pip", "install", "-q", "--target", "tools", "uv"],
    )


def _packages(base):
    """pip would choose this machine's dependencies, where uv can choose those of Windows."""
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    wanted += ["hypothesis", "pytest", "pytest-timeout", "pytest-xdist"]
    pins = ROOT / "constraints.txt"
    windows = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", VERSION]
    install = [base / "tools/bin/uv", "pip", "install", "-q", "--python", sys.executable, *windows]
    folder = peers.folder_for("wine-packages", f"{wanted}{pins.read_text()}")
    return peers.installed(folder, [*install, "-c", pins, "--target", ".", *wanted])
