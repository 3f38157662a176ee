"""A real PostgreSQL on loopback, in a scratch folder."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.network import free_port
from support.wire import until

PASSWORD = "s3cret-of-the-database"
_POSTGRES = pytest.param("postgres", marks=pytest.mark.slow)
on_both_stores = pytest.mark.parametrize("user", ["sqlite", _POSTGRES], indirect=True)
on_postgres = pytest.mark.parametrize("user", [_POSTGRES], indirect=True)


def programs():
    """The folder of PostgreSQL's programs, if it is installed and can be driven."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debian[-1] if debian else shutil.which("initdb")
    return Path(initdb).resolve().parent if initdb and os.name == "posix" else None


class Postgres:
    """`durable` commits wait for the disk. Without it they still survive a crash of PostgreSQL."""

    def __init__(self, durable=False):
        self.port, self._durable, self._process = free_port(), durable, None
        self.url = f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self._folder = Path(tempfile.mkdtemp(prefix="sayso-postgres-"))
        (self._folder / "password").write_text(PASSWORD)
        self._as = {"cwd": self._folder, "env": {"LC_ALL": "C"}, "stdin": subprocess.DEVNULL}
        if os.geteuid() == 0:  # which PostgreSQL refuses to run as
            shutil.chown(self._folder, "nobody")
            (self._folder / "password").chmod(0o644)
            self._as |= {"user": "nobody", "extra_groups": []}
        options = ["-D", "data", "-U", "tester", "--pwfile=password", "-A", "password", "-E", "UTF8", "-N"]
        subprocess.run([programs() / "initdb", *options], check=True, capture_output=True, **self._as)
        self.start()

    def emptied(self):
        """Its URL, with nothing of sayso's left there. A new database for each test would take longer."""
        sql(self.url, "DROP SCHEMA IF EXISTS sayso CASCADE")
        return self.url

    def start(self):
        import psycopg

        if self._process:
            return
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "fsync": "on" if self._durable else "off",
            "shared_buffers": "32MB",
        }
        argv = [programs() / "postgres", "-D", "data", *(f"--{k}={v}" for k, v in settings.items())]
        with open(self._folder / "log", "ab") as log:
            self._process = subprocess.Popen(argv, stdout=log, stderr=log, **self._as)

        def answers():
            assert self._process.poll() is None, (self._folder / "log").read_text()
            with suppress(psycopg.OperationalError):
                return sql(self.url, "SELECT 1")

        until(answers, "PostgreSQL to start")

    def stop(self):
        """As in a crash."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()
            self._process = None

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Its connections stay open and say nothing."""
        pids = [self._process.pid]
        self._process.send_signal(signal.SIGSTOP)
        try:
            for stat in Path("/proc").glob("[0-9]*/stat"):
                with suppress(OSError):
                    if int(stat.read_text().rpartition(")")[2].split()[1]) == self._process.pid:
                        pids.append(int(stat.parent.name))
                        os.kill(pids[-1], signal.SIGSTOP)
            yield
        finally:
            for pid in reversed(pids):
                with suppress(OSError):
                    os.kill(pid, signal.SIGCONT)

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)


def sql(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None
