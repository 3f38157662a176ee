import compileall
import gc
import importlib.util
import os
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

from support import network, peers, postgres  # noqa: E402
from support.gateway import User, assert_no_bug  # noqa: E402

pytest_plugins = ["support.browser", "support.forks", "support.slow"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    # A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if session.config.pluginmanager.has_plugin("dsession"):
        # Once, or each worker and each process that it starts might compile the package for itself.
        compileall.compile_dir(Path(importlib.util.find_spec("sayso").origin).parent, quiet=2, workers=0)
        return  # this process only hands out tests, and each worker confines itself
    if not network.leave_only_loopback() and os.environ.get("CI"):
        pytest.exit("CI must be able to confine the tests to loopback", returncode=1)


def pytest_collection_finish():
    gc.freeze()  # the tests and all that they import stay, so collections need not walk them


@pytest.fixture(autouse=True, scope="session")
def no_notifications(tmp_path_factory):
    """Waiting questions would otherwise pop up on the developer's desktop."""
    folder = tmp_path_factory.mktemp("bin")
    for name in ("notify-send", "osascript"):
        (folder / name).write_text("#!/bin/sh\n")
        (folder / name).chmod(0o755)
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def scratch_home(homes, monkeypatch):
    """No test sees the real home."""
    home = Path(tempfile.mkdtemp(prefix="user", dir=homes))  # pytest's mktemp lists all earlier folders
    for name in [name for name in os.environ if name.startswith(("SAYSO_", "XDG_")) and "_TEST_" not in name]:
        monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "APPDATA"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or every gateway compiles the package anew
    return home


@pytest.fixture(scope="session")
def postgres_server():
    if not (postgres.programs() and importlib.util.find_spec("psycopg")):
        peers.missing("PostgreSQL and psycopg are not both installed")
    server = postgres.Postgres()
    yield server
    server.close()


@pytest.fixture
def user(request, tmp_path, scratch_home):
    """The marks in support/postgres.py give it an empty PostgreSQL database."""
    user = User(tmp_path)
    if getattr(request, "param", None) == "postgres":
        user.env["SAYSO_DATABASE_URL"] = request.getfixturevalue("postgres_server").emptied()
    yield user
    user.close()


@pytest.fixture
def join(user, monkeypatch, capsys):
    """Like `user.run`, but with client, gateway and server in this process. See support/memory.py."""
    from support.memory import Joiner

    joiner = Joiner(user, monkeypatch)
    yield joiner
    joiner.close()
    assert_no_bug(capsys.readouterr().err)


@pytest.fixture
def anyio_backend():
    return "asyncio"
