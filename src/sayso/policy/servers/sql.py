"""The kind of each SQL statement, and the table that it changes.

The dialect is not known, so text that two databases could split differently is not understood at all.
That is why this is no general parser: one of those accepts such text, and picks a reading.
"""

from __future__ import annotations

import re
from itertools import pairwise

from msgspec import Struct

from sayso.policy.servers.files import Effect

_LONGEST = 1_000_000
_TOKEN = r"""(?xs)
    (?P<blank> [ \t\r\n]+ | --(?:[ \t][^\r\n]*)?(?:\r?\n|\Z) | /\*(?![!+M])(?:(?!/\*|\*/).)*+\*/ )
  | (?P<text> (?<![qQ])'(?:[^'\\]|\\[^']|'')*+' )
  | (?P<quoted> "[^"\\]*" | `[^`\\'";]*` | \[[\w\ ,.:]*\] )
  | (?P<number> \d+(?:\.\d*)?(?:[eE][-+]?\d+)?(?!\w) | \$\d+ )
  | (?P<word> [^\W\d]\w* )
  | (?P<mark> (?!--|/\*|//)[-+*/%<>=!|&^~,.;:?@(){}] )
"""
# One of these inside a statement starts another, or makes it do more than its first word says.
_VERBS = frozenset(
    re.split(
        r"\s+",
        "INSERT UPDATE DELETE MERGE REPLACE INTO CREATE ALTER DROP TRUNCATE GRANT REVOKE DENY EXEC EXECUTE"
        " CALL COPY ATTACH DETACH VACUUM PRAGMA SHUTDOWN KILL BACKUP RESTORE DBCC ENGINE SETTINGS",
    )
)
# Functions that reach files, programs or other servers, or that change something.
_RISKY_FUNCTION = (
    r"(?i)(?:pg_|lo_|dblink|sys_|xp_|dbms_|utl_|read_|load_|query_to_|open(?:rowset|query|datasource))\w*"
    r"|(?:file|url|s3|gcs|hdfs|azure|remote|cluster|iceberg|deltalake|hudi|executable)\w*"
    r"|mysql|postgresql|mongodb|redis|sqlite|jdbc|odbc|readfile|writefile|edit|setval|set_config"
)
_PLAIN_TABLE_FUNCTIONS = frozenset(
    {"GENERATE_SERIES", "UNNEST", "JSON_EACH", "JSON_TREE", "NUMBERS", "LATERAL"}
)

# These patterns read a statement's tokens, joined by single spaces, with the words in upper case.
_NAME = r"(?:\w+|<\d+>)"
_TABLE = rf"(?P<table>{_NAME}(?: \. {_NAME})*)"
_ALIAS = rf"(?: AS {_NAME}| (?!SET |WHERE ){_NAME})?"
_FORMS: tuple[tuple[str, Effect, str], ...] = (
    ("SELECT", "read", r"(?:\( )*(?:SELECT|WITH|VALUES) "),
    ("SELECT", "read", r"EXPLAIN (?:QUERY PLAN )?(?:SELECT|WITH) "),
    ("SHOW", "read", r"(?:SHOW(?: CREATE)?|DESCRIBE|DESC) "),
    ("INSERT", "write", rf"INSERT (?:OR IGNORE |IGNORE )?INTO (?!TABLE |FUNCTION ){_TABLE} "),
    ("INSERT OR REPLACE", "destructive", rf"(?:INSERT OR )?REPLACE INTO {_TABLE} "),
    ("UPDATE", "destructive", rf"UPDATE {_TABLE}{_ALIAS} SET "),
    ("DELETE", "destructive", rf"DELETE FROM {_TABLE}{_ALIAS} (?=WHERE |$)"),
    ("CREATE TABLE", "write", r"CREATE (?:TEMP |TEMPORARY )?TABLE "),
    ("CREATE INDEX", "write", rf"CREATE (?:UNIQUE )?INDEX (?:IF NOT EXISTS )?{_NAME} ON {_TABLE} (?=\()"),
    ("CREATE VIEW", "write", r"CREATE VIEW "),
    ("ADD COLUMN", "write", rf"ALTER TABLE {_TABLE} ADD COLUMN (?!.* , )"),
)


class Sql(Struct, frozen=True):
    kind: str
    tables: tuple[str, ...] = ()  # the existing tables that it changes
    effect: Effect = "destructive"
    dangerous: str | None = None  # why no narrow grant may cover it


def parse_sql(text: str) -> tuple[Sql, ...] | None:
    """Each statement in the text, or None if it has none or cannot be split with certainty."""
    if len(text) > _LONGEST or "'''" in text.replace("''''", "") or '"""' in text:
        return None
    statements: list[list[str]] = [[]]
    quoted: list[str] = []
    match_token, position = re.compile(_TOKEN).match, 0
    while position < len(text):
        token = match_token(text, position)
        if token is None:
            return None
        position = token.end()
        if token[0] == ";":
            statements.append([])
        elif token.lastgroup == "quoted":
            statements[-1].append(f"<{len(quoted)}>")
            quoted.append(token[0][1:-1])
        elif token.lastgroup in ("text", "number"):
            statements[-1].append("?")
        elif token.lastgroup == "word" and not token[0].isascii():
            statements[-1].append(f"<{len(quoted)}>")  # upper() could turn it into a keyword
            quoted.append(token[0])
        elif token.lastgroup != "blank":
            statements[-1].append(token[0].upper())
    return tuple(_statement(tokens, quoted) for tokens in statements if tokens) or None


def _statement(tokens: list[str], quoted: list[str]) -> Sql:
    def unquote(text: str) -> str:
        return re.sub(r"<(\d+)>", lambda mark: quoted[int(mark[1])], text)

    line = " ".join(tokens) + " "
    for kind, effect, form in _FORMS:
        if head := re.match(form, line):
            table = head.groupdict().get("table")
            tables = (unquote(table.replace(" . ", ".").lower()),) if table else ()
            return _checked(Sql(kind, tables, effect), line[head.end() :], [unquote(t) for t in tokens])
    verb = unquote(tokens[0])
    return Sql(verb, dangerous=f"runs a {verb} statement that could change anything")


def _checked(sql: Sql, rest: str, words: list[str]) -> Sql:
    """Look for anything after the statement's opening that goes beyond its kind."""
    kind, effect = sql.kind, sql.effect
    if kind == "INSERT":
        rest, upserts = re.subn(r"\b(?:DO|DUPLICATE KEY) UPDATE ", "", rest)
        if upserts:
            kind, effect = "INSERT OR UPDATE", "destructive"
    rest = re.sub(r"\bON (?:DELETE|UPDATE) (?=CASCADE|RESTRICT|SET|NO ACTION)|\bREPLACE (?=\()", "", rest)
    if verbs := _VERBS.intersection(rest.split()):
        return Sql(kind, sql.tables, dangerous=f"runs a {kind} statement that also holds {min(verbs)}")
    for before, (name, after) in zip(["", *words], pairwise(words), strict=False):
        if after != "(" or before in ("INTO", "TABLE", "EXISTS", "REFERENCES", "INDEX"):
            continue
        is_source = before in ("FROM", "JOIN") and name[:1].isalpha() and name not in _PLAIN_TABLE_FUNCTIONS
        if is_source or re.fullmatch(_RISKY_FUNCTION, name):
            return Sql(kind, sql.tables, dangerous=f"calls the SQL function {name.lower()}")
    if kind in ("UPDATE", "DELETE") and "WHERE" not in _outside_brackets(rest.split()):
        return Sql(kind, sql.tables, dangerous=f"{kind.lower()}s every row of a table")
    return Sql(kind, sql.tables, effect)


def _outside_brackets(tokens: list[str]) -> list[str]:
    depth, kept = 0, []
    for token in tokens:
        depth += (token == "(") - (token == ")")
        if not depth:
            kept.append(token)
    return kept
