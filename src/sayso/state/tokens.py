"""The tokens of named callers and approvers. Only a hash of each is kept."""

from __future__ import annotations

import hashlib
import os
import time

from msgspec import Struct, structs

from sayso.state.db.database import Database

PREFIX = "sayso_"  # a shape that the audit log redacts
ROLES = ("caller", "approver")


class Token(Struct, frozen=True, gc=False):
    id: str
    name: str
    role: str
    digest: str
    created: float
    expires: float | None


_COLUMNS = ", ".join(Token.__struct_fields__)
_LIVE = "(expires IS NULL OR expires > ?)"


def token_digest(secret: str) -> str:
    # The secret is 192 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, role: str, seconds: float | None = None) -> tuple[Token, str]:
        """The token, and its secret."""
        secret, now = PREFIX + os.urandom(24).hex(), time.time()
        token = Token(
            f"t{os.urandom(4).hex()}", name, role, token_digest(secret), now, seconds and now + seconds
        )
        with self._database.transaction() as db:
            db.execute(f"INSERT INTO tokens ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", *structs.astuple(token))
        return token, secret

    def live(self) -> list[Token]:
        sql = f"SELECT {_COLUMNS} FROM tokens WHERE {_LIVE} ORDER BY created"
        return [Token(*row) for row in self._database.query(sql, time.time())]

    def find(self, secret: str) -> Token | None:
        """Also one that has ended. A revoked one has `expires` 0."""
        rows = self._database.query(f"SELECT {_COLUMNS} FROM tokens WHERE digest = ?", token_digest(secret))
        return Token(*rows[0]) if rows else None

    def callers_are_named(self) -> bool:
        """It stays so after the last is revoked, or revoking would open the door to the shared token."""
        return bool(self._database.query("SELECT 1 FROM tokens WHERE role = 'caller' LIMIT 1"))

    def revoke(self, id_or_name: str) -> list[Token]:
        match, params = f"(id = ? OR name = ?) AND {_LIVE}", (id_or_name, id_or_name, time.time())
        with self._database.transaction() as db:
            rows = db.query(f"SELECT {_COLUMNS} FROM tokens WHERE {match} ORDER BY created", *params)
            db.execute(f"UPDATE tokens SET expires = 0 WHERE {match}", *params)  # past, on every clock
        return [Token(*row) for row in rows]
