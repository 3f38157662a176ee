"""The tables, in SQL that SQLite and PostgreSQL both read. A released step is never edited: add one."""

from __future__ import annotations

from sayso.state.db.database import Migrations

STATE: Migrations = [
    [
        """CREATE TABLE questions (
            id TEXT PRIMARY KEY, key TEXT NOT NULL, state TEXT NOT NULL,
            created DOUBLE PRECISION NOT NULL, expires DOUBLE PRECISION NOT NULL,
            held_until DOUBLE PRECISION NOT NULL, form INTEGER NOT NULL, server TEXT NOT NULL,
            answer TEXT, approver TEXT, channel TEXT, grant_id TEXT, holder TEXT, body TEXT NOT NULL)""",
        "CREATE INDEX questions_by_key ON questions (key)",
        "CREATE INDEX questions_by_expiry ON questions (expires)",
        "CREATE INDEX questions_by_state ON questions (state, server)",
        """CREATE TABLE grants (
            id TEXT PRIMARY KEY, scope TEXT NOT NULL, server TEXT NOT NULL, identity TEXT NOT NULL,
            tool TEXT NOT NULL, principal TEXT, everyone INTEGER NOT NULL, subagent TEXT, session TEXT,
            created DOUBLE PRECISION NOT NULL, expires DOUBLE PRECISION, uses_left BIGINT, approver TEXT)""",
        "CREATE INDEX grants_by_tool ON grants (server, tool)",
        """CREATE TABLE pins (
            grant_id TEXT NOT NULL, tool TEXT NOT NULL, digest TEXT NOT NULL,
            PRIMARY KEY (grant_id, tool))""",
        "CREATE TABLE definitions (digest TEXT PRIMARY KEY, body TEXT NOT NULL)",
        """CREATE TABLE baselines (
            server TEXT NOT NULL, identity TEXT NOT NULL, tool TEXT NOT NULL, digest TEXT NOT NULL,
            PRIMARY KEY (server, identity, tool))""",
        """CREATE TABLE catalogs (
            server TEXT NOT NULL, identity TEXT NOT NULL, seen DOUBLE PRECISION NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (server, identity))""",
        """CREATE TABLE tickets (
            digest TEXT PRIMARY KEY, binding TEXT NOT NULL, expires DOUBLE PRECISION NOT NULL,
            body TEXT NOT NULL)""",
        "CREATE INDEX tickets_by_expiry ON tickets (expires)",
        """CREATE TABLE tokens (
            id TEXT PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL, digest TEXT NOT NULL UNIQUE,
            created DOUBLE PRECISION NOT NULL, expires DOUBLE PRECISION)""",
    ],
    [
        "ALTER TABLE grants ADD COLUMN conditions TEXT",
        "ALTER TABLE grants ADD COLUMN sentence TEXT",
        "ALTER TABLE grants ADD COLUMN project TEXT",
        "ALTER TABLE grants ADD COLUMN client TEXT",
        "ALTER TABLE grants ADD COLUMN format INTEGER NOT NULL DEFAULT 1",
        "ALTER TABLE questions ADD COLUMN message TEXT",
        """CREATE TABLE conversations (
            id TEXT PRIMARY KEY, secret TEXT NOT NULL, used DOUBLE PRECISION NOT NULL)""",
        "CREATE INDEX conversations_by_use ON conversations (used)",
        """CREATE TABLE digests (
            conversation TEXT NOT NULL, lane INTEGER NOT NULL, position BIGINT NOT NULL,
            time DOUBLE PRECISION NOT NULL, source TEXT NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (conversation, lane, position))""",
        """CREATE TABLE ties (
            key TEXT NOT NULL, conversation TEXT NOT NULL, mode TEXT, project TEXT, subagent TEXT,
            expires DOUBLE PRECISION NOT NULL, PRIMARY KEY (key, conversation))""",
    ],
]

AUDIT: Migrations = [
    [
        """CREATE TABLE audit (
            seq BIGINT PRIMARY KEY, id TEXT NOT NULL, time DOUBLE PRECISION NOT NULL, kind TEXT NOT NULL,
            server TEXT, tool TEXT, args TEXT, redacted INTEGER NOT NULL, caller TEXT, principal TEXT,
            subagent TEXT, outcome TEXT, decision TEXT, rule TEXT, reason TEXT, facts TEXT, answer TEXT,
            approver TEXT, channel TEXT, status TEXT, micros BIGINT, hash TEXT NOT NULL)""",
        "CREATE INDEX audit_by_id ON audit (id, seq)",
        "CREATE INDEX audit_by_time ON audit (time)",
        "CREATE INDEX audit_by_server ON audit (server, time)",
        "CREATE INDEX audit_by_tool ON audit (tool, time)",
        # Most rows are in none of these, and so do not pay for them.
        "CREATE INDEX audit_by_principal ON audit (principal, time) WHERE principal IS NOT NULL",
        "CREATE INDEX audit_stopped ON audit (outcome, time) WHERE outcome != 'allowed'",
        "CREATE INDEX audit_events ON audit (time) WHERE kind != 'call'",
        "CREATE TABLE chain (mark TEXT PRIMARY KEY, seq BIGINT NOT NULL, hash TEXT NOT NULL)",
        "INSERT INTO chain VALUES ('start', 0, ''), ('head', 0, '')",
        "CREATE TABLE journals (name TEXT PRIMARY KEY, indexed BIGINT NOT NULL)",
    ],
    [
        "ALTER TABLE audit ADD COLUMN conversation TEXT",
        "ALTER TABLE audit ADD COLUMN project TEXT",
        "CREATE INDEX audit_by_conversation ON audit (conversation, time) WHERE conversation IS NOT NULL",
    ],
]
