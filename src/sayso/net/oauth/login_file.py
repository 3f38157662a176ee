"""One server's saved login: a private file, sealed with a key from the system's keyring where there is one.

The keyring holds a key and not the tokens, because Windows takes only 2.5 kB an item, and because no keyring
can replace a value atomically for several processes.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from sayso.base import files
from sayso.base.errors import SaysoError
from sayso.net.oauth.options import Provider
from sayso.state.config.home import make_private, write_private

FORMAT = 1
_SERVICE = "sayso"


class Login(msgspec.Struct, frozen=True, omit_defaults=True):
    state: str  # the SDK's `StoredTokens`, which must be kept to the letter
    client: dict[str, str] | None = None  # one that the user registered: issuer, client_id, client_secret
    provider: Provider = Provider()


class _Saved(msgspec.Struct, omit_defaults=True):
    version: int
    login: Login | None = None
    key: str | None = None  # the name of the keyring's item
    sealed: str | None = None


class NewerFormat(SaysoError):
    """Such a file is never replaced or removed."""


class NoKey(SaysoError):
    """Some clients start a server without the variables that lead to the keyring."""


class LoginFile:
    """Every method but `stamp` may block, on another process or on the keyring."""

    def __init__(self, home: Path, url: str) -> None:
        name = hashlib.sha256(url.encode(errors="replace")).hexdigest()[:32]
        self.path = home / "logins" / f"{name}.json"
        self._keys: dict[str, str] = {}

    def stamp(self) -> tuple[int, int] | None:
        """Changes whenever the file does."""
        try:
            status = os.stat(self.path)
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    def read(self) -> Login | None:
        saved = self._saved()
        if saved is None or saved.key is None:
            return saved.login if saved else None
        from cryptography.fernet import Fernet, InvalidToken

        try:
            return msgspec.json.decode(Fernet(self._key(saved.key)).decrypt(saved.sealed or ""), type=Login)
        except (InvalidToken, ValueError):
            raise self._damaged() from None

    def create(self, login: Login, *, use_keyring: bool) -> bool:
        """Save a new login in place of any other. Returns whether the keyring protects it."""
        with self._locked():
            old = self._key_name()
            key = self._new_key() if use_keyring else None
            self._write(login, key)
            _forget(old)
        return key is not None

    def swap(self, expected: str | None, state: str | None) -> bool:
        """Replace the state if it is still `expected`. A login that was removed stays removed."""
        with self._locked():
            login = self.read()
            if login is None or login.state != expected:
                return False
            if state is None:
                self._remove()
            else:
                self._write(Login(state, login.client, login.provider), self._key_name())
            return True

    def remove(self) -> None:
        with self._locked():
            self._remove()

    def _remove(self) -> None:
        key = self._key_name()
        self.path.unlink(missing_ok=True)
        _forget(key)

    def _saved(self) -> _Saved | None:
        try:
            value = json.loads(files.read_bytes(self.path))
            if value["version"] > FORMAT:
                raise NewerFormat(f"{self.path} was written by a newer sayso; upgrade this one")
            return msgspec.convert(value, _Saved)
        except FileNotFoundError:
            return None
        except OSError as problem:
            raise SaysoError(f"cannot read {self.path}: {problem.strerror}") from None
        except (ValueError, KeyError, TypeError):
            raise self._damaged() from None

    def _write(self, login: Login, key: str | None) -> None:
        saved = _Saved(FORMAT, login)
        if key:
            from cryptography.fernet import Fernet

            sealed = Fernet(self._key(key)).encrypt(msgspec.json.encode(login))
            saved = _Saved(FORMAT, key=key, sealed=sealed.decode())
        write_private(self.path, msgspec.json.encode(saved))

    def _key_name(self) -> str | None:
        try:
            saved = self._saved()
        except NewerFormat:
            raise
        except SaysoError:
            return None
        return saved.key if saved else None

    def _key(self, name: str) -> str:
        if name not in self._keys:
            with contextlib.suppress(Exception):  # each back end has errors of its own
                import keyring

                if key := keyring.get_password(_SERVICE, name):
                    self._keys[name] = key
        if name not in self._keys:
            raise NoKey("the saved login needs a key from the keyring, which is out of reach here")
        return self._keys[name]

    def _new_key(self) -> str | None:
        from cryptography.fernet import Fernet

        name = f"login-{os.urandom(8).hex()}"
        with contextlib.suppress(Exception):
            import keyring

            keyring.set_password(_SERVICE, name, Fernet.generate_key().decode())
            self._key(name)  # some back ends accept a value and keep nothing
            return name
        return None

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """SQLite's is the one file lock in the standard library that works on every system."""
        import sqlite3

        make_private(self.path.parent.parent)
        lock = make_private(self.path.parent) / "lock"
        try:
            with contextlib.suppress(FileExistsError):
                os.close(os.open(lock, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            with contextlib.closing(sqlite3.connect(lock, timeout=30, isolation_level=None)) as connection:
                connection.execute("BEGIN EXCLUSIVE")
                yield
        except (OSError, sqlite3.Error) as problem:
            raise SaysoError(f"cannot change {self.path}: {problem}") from None

    def _damaged(self) -> SaysoError:
        return SaysoError(f"the saved login in {self.path} is damaged")


def _forget(key: str | None) -> None:
    if key:
        with contextlib.suppress(Exception):  # without its file, the key opens nothing
            import keyring

            keyring.delete_password(_SERVICE, key)
