import json
import os
import re
import shlex
from pathlib import Path

import pytest

from sayso.policy.servers import files, known_server, parse_sql, recognize

CATALOGS = sorted((Path(__file__).parent.parent / "data/catalogs").glob("*.json"))
FILESYSTEM = "@modelcontextprotocol/server-filesystem"
PROJECT = os.path.abspath("/code/shop")


def recognized(line, **options):
    command, *args = shlex.split(line)
    server = recognize(command, args, **options)
    return server and server.id


def describe(server, tool, **args):
    return known_server(server).describe(tool, args)


@pytest.mark.parametrize(
    ("line", "server"),
    [
        (f"npx -y {FILESYSTEM} /code", "filesystem"),
        (f"/usr/bin/npx --yes {FILESYSTEM}@2026.8.31", "filesystem"),
        (f"'C:\\Program Files\\nodejs\\npx.CMD' {FILESYSTEM}@^2026", "filesystem"),
        (f"npx --package={FILESYSTEM}@latest -- mcp-server-filesystem", "filesystem"),
        (f"npm exec --yes -- {FILESYSTEM}", "filesystem"),
        (f"cmd /c npx -y {FILESYSTEM} C:/code", "filesystem"),
        (f"bash -lc 'exec npx -y {FILESYSTEM} /code'", "filesystem"),
        ("pnpm dlx @playwright/mcp@latest --headless", "playwright"),
        ("env DEBUG=1 bunx @upstash/context7-mcp", "context7"),
        ("npx -y mcp-remote@latest https://mcp.context7.com/mcp", "context7"),
        ("npx @modelcontextprotocol/server-github", "github-2025"),
        ("uvx mcp-server-git --repository .", "git"),
        ("uvx --python 3.12 --with 'mcp<2' MCP_Server.Git==2026.10.19", "git"),
        ("uvx --from redis-mcp-server@latest redis-mcp-server --url redis://db", "redis"),
        ("uv run --with mcp-clickhouse --python 3.13 mcp-clickhouse", "clickhouse"),
        ("uv tool run mcp-server-time", "time"),
        ("pipx run --spec 'mcp-server-fetch>=2025' mcp-server-fetch", "fetch"),
        ("/venv/bin/python3.12 -u -m mcp_server_fetch", "fetch"),
        ("docker run -i --rm -e TOKEN ghcr.io/github/github-mcp-server:v1", "github"),
        (f"podman run -i docker.io/mcp/memory@sha256:{'0' * 64}", "memory"),
    ],
)
def test_a_server_is_recognised_through_its_launcher(line, server):
    assert recognized(line) == server


@pytest.mark.parametrize(
    "line",
    [
        f"npx {FILESYSTEM}-plus",
        "npx server-filesystem",
        "npx @other/server-filesystem",
        "npx mcp-server-git",  # the known one is on PyPI
        "uvx mcp-server-kubernetes",  # and this one on npm
        f"npx other {FILESYSTEM}",
        f"npx {FILESYSTEM}@npm:other",
        f"npx {FILESYSTEM}@github:other/fork",
        f"npx {FILESYSTEM}@fork.tgz",
        f"npx {FILESYSTEM}@..",
        f"npx --registry https://npm.example {FILESYSTEM}",
        f"npm exec {FILESYSTEM} --registry=https://npm.example",
        f"npm exec {FILESYSTEM} --package=other",
        f"npx -p {FILESYSTEM} node other.js",
        f"npx -p other -p {FILESYSTEM} mcp-server-filesystem",
        f"env npm_config_registry=https://npm.example npx {FILESYSTEM}",
        f"sh -c 'npx {FILESYSTEM} </dev/null; other'",
        f"cmd /c npx {FILESYSTEM} & other",
        "uvx --from git+https://example.com/fork mcp-server-git",
        "uvx --from other mcp-server-git",
        "uvx --from mcp-server-git python",
        "uvx --with other mcp-server-git",
        "uvx --index-url https://pypi.example mcp-server-git",
        "uvx ./mcp-server-git",
        "python other.py -m mcp_server_git",
        "python -m mcp_server_git_extra",
        "docker run registry.example/mcp/git",
        "docker run --entrypoint sh mcp/git",
        "docker run --name mcp/git other",
        "docker run",
        "npx",
    ],
)
def test_a_look_alike_is_not(line):
    assert recognized(line) is None


def test_a_url_must_be_the_servers_own():
    assert recognize(url="https://API.githubcopilot.com/mcp/x/issues?a=1").id == "github"
    for url in (
        "http://mcp.context7.com/mcp",
        "https://mcp.context7.com.example.org/mcp",
        "https://mcp.context7.com@example.org/mcp",
        "https://mcp.context7.com/mcp/../other",
        "https://mcp.context7.com/mcpx",
        "https://example.org/?https://mcp.context7.com/mcp",
    ):
        assert recognize(url=url) is None, url


def test_an_installed_program_counts_only_with_its_package(tmp_path):
    script = tmp_path / "venv/bin/mcp-server-git"
    script.parent.mkdir(parents=True)
    script.touch()
    assert recognize(str(script)) is None
    (tmp_path / "venv/lib/python3.12/site-packages/mcp_server_git-1.0.dist-info").mkdir(parents=True)
    assert recognize(str(script)).id == "git"

    package = tmp_path / "node_modules" / FILESYSTEM
    package.mkdir(parents=True)
    for name, expected in ((FILESYSTEM, "filesystem"), ("installed-under-an-alias", None)):
        (package / "package.json").write_text(json.dumps({"name": name}))
        assert recognized(f"node node_modules/{FILESYSTEM}/dist/index.js", cwd=tmp_path) == expected


def test_a_module_in_the_working_folder_is_not_the_installed_one(tmp_path):
    (tmp_path / "mcp_server_git.py").touch()
    assert recognized("python -m mcp_server_git", cwd=tmp_path) is None


@pytest.mark.parametrize("catalog", CATALOGS, ids=lambda path: path.stem)
def test_every_published_tool_and_argument_is_described(catalog):
    published = json.loads(catalog.read_text())
    server = recognize("npx", [published["package"]]) or recognize("uvx", [published["package"]])
    for tool in published["tools"]:
        known = {name.partition(".")[0] for name in files.body(server.id).tools[tool["name"]].arguments}
        assert known == set(tool["inputSchema"].get("properties", {})), tool["name"]


@pytest.mark.parametrize("server", files.server_ids())
def test_a_data_file_is_consistent(server):
    head, body = files.head(server), files.body(server)
    for key in ("npm", "pypi", "programs", "modules", "images", "urls"):
        assert all(files.find(key, name) == server for name in getattr(head, key))
    for tool in body.tools.values():
        assert not tool.edit or tool.writes or tool.deletes
        assert tool.relative_to in (None, *tool.arguments)
    for case in body.case:
        assert (case.contains is None) != (case.unless is None)
        re.compile(case.contains or case.unless)
        assert all(case.argument in body.tools[tool].arguments for tool in case.tools)


def test_files_are_sorted_by_access():
    old, new = os.path.join(PROJECT, "a"), os.path.join(PROJECT, "b")
    move = describe("filesystem", "move_file", source=old, destination=new)
    assert (move.reads, move.deletes, move.writes) == ((old,), (old,), (new,))
    assert move.edit and move.complete
    assert describe("filesystem", "read_multiple_files", paths=[old, new]).reads == (old, new)
    add = describe("git", "git_add", repo_path=PROJECT, files=["a"])
    assert add.searches == (old,) and add.local and not add.edit
    assert describe("git", "git_show", repo_path=PROJECT, revision="HEAD:.env").unresolved == (
        ("read", ".env"),
    )


def test_what_the_file_does_not_know_is_left_to_a_guess():
    assert describe("filesystem", "delete_everything") is None
    for path in ("src/a.py", "~/a.py"):
        call = describe("filesystem", "write_file", path=path)
        assert (call.writes, call.unresolved, call.complete) == ((), (("write", path),), False)
    assert describe("filesystem", "write_file", path=PROJECT, backup="/etc/x").unknown == {"backup": "/etc/x"}
    assert describe("filesystem", "write_file", path={"to": "/x"}).unknown == {"path": {"to": "/x"}}
    assert not describe("git", "git_add", repo_path=PROJECT, files=["*.pem"]).complete
    assert not describe("git", "git_add", repo_path=".", files=["a"]).searches
    assert not describe("fetch", "fetch", url="file:///etc/passwd").complete
    assert not describe("circleci", "run_pipeline", **{"params.projectSlug": "a"}).complete


def test_a_containers_paths_are_known_only_through_its_mounts():
    mounts = ["--mount", f"type=bind,src={PROJECT},dst=/projects/shop", "-v", "cache:/projects/shop/cache"]
    server = recognize("docker", ["run", "-i", *mounts, "mcp/filesystem", "/projects"])

    def writes(path):
        return server.describe("write_file", {"path": path}).writes

    assert writes("/projects/shop/src/a.py") == (os.path.join(PROJECT, "src", "a.py"),)
    for path in ("/code/shop/a", "/projects/shopping", "/projects/shop/../a", "/projects/shop/cache/a"):
        assert writes(path) == (), path


def test_aims_are_apart_from_content_and_made_names():
    branch = describe("github-2025", "create_branch", owner="o", repo="r", branch="new")
    assert (branch.aims, branch.makes) == ({"owner": "o", "repo": "r"}, {"branch": "new"})
    assert describe("slack", "slack_post_message", channel_id="C1", text="hi").aims == {"channel_id": "C1"}
    assert describe("kubernetes", "kubectl_scale", name="web").aims["namespace"] is None
    assert describe("circleci", "run_pipeline", params={"branch": "b"}).aims["params.branch"] == "b"


def test_hints_fill_gaps_and_never_loosen_a_claim():
    sqlite = known_server("sqlite")
    read = {"readOnlyHint": True, "destructiveHint": False, "openWorldHint": False}
    assert sqlite.hints("list_tables", None) == read
    assert not sqlite.hints("list_tables", {"destructiveHint": True})["readOnlyHint"]
    assert sqlite.hints("list_tables", {"openWorldHint": True})["openWorldHint"]
    assert sqlite.hints("new_tool", None) is None


@pytest.mark.parametrize(
    ("server", "tool", "args"),
    [
        ("mongodb", "aggregate", {"pipeline": [{"$out": "users"}]}),
        ("kubernetes", "kubectl_context", {"operation": "set", "name": "production"}),
        ("playwright", "browser_take_screenshot", {"filename": "a.png"}),
        ("sqlite", "read_query", {"query": "SELECT 1; DELETE FROM t WHERE a"}),
        ("git", "git_diff", {"repo_path": PROJECT, "target": "--output=x"}),
    ],
)
def test_an_argument_can_turn_a_read_into_a_write(server, tool, args):
    claims = {"readOnlyHint": True}
    assert known_server(server).hints(tool, claims, {})["readOnlyHint"]
    assert not known_server(server).hints(tool, claims, args)["readOnlyHint"]


def test_danger_and_secrets_can_depend_on_the_call():
    assert not describe("git", "git_checkout", branch_name="feature/a-1").dangerous
    assert describe("git", "git_checkout", branch_name=".").dangerous
    assert not describe("mongodb", "delete-many", filter={"a": 1}).dangerous
    assert describe("mongodb", "delete-many").dangerous
    assert describe("kubernetes", "kubectl_get", resourceType="pods,Secrets").secret
    assert not describe("kubernetes", "kubectl_get", resourceType="pods").secret
    assert describe("sqlite", "write_query", query="INSERT INTO t VALUES (1)").local
    assert not describe("sqlite", "write_query", query="DELETE FROM t WHERE a").local


@pytest.mark.parametrize(
    ("text", "kind", "tables"),
    [
        ("select replace(a, 'x;', 'it''s') from t -- DROP TABLE t", "SELECT", ()),
        ("WITH n AS (SELECT count(*) FROM t) SELECT * FROM n;", "SELECT", ()),
        ("/* a */ insert into Orders(id) values (2, 8.5, '')", "INSERT", ("orders",)),
        ('INSERT INTO main."My T" SELECT * FROM u', "INSERT", ("main.My T",)),
        (
            "INSERT INTO files (a) VALUES (1) ON CONFLICT (a) DO UPDATE SET a = 2",
            "INSERT OR UPDATE",
            ("files",),
        ),
        ("REPLACE INTO t VALUES (1)", "INSERT OR REPLACE", ("t",)),
        ("UPDATE t SET a = 1 WHERE b", "UPDATE", ("t",)),
        ("DELETE FROM t WHERE id = $1", "DELETE", ("t",)),
        ("CREATE TABLE t (a INT REFERENCES u (a) ON DELETE CASCADE)", "CREATE TABLE", ()),
    ],
)
def test_sql_has_a_kind_and_a_table(text, kind, tables):
    (statement,) = parse_sql(text)
    assert (statement.kind, statement.tables, statement.dangerous) == (kind, tables, None)


@pytest.mark.parametrize(
    "text",
    [
        "DROP TABLE t",
        "DELETE FROM t",
        "UPDATE t SET a = (SELECT 1 WHERE b)",
        "UPDATE t, u SET u.a = 1 WHERE b",
        "ATTACH '/tmp/x' AS x",
        "SELECT 1 DROP TABLE t",
        "SELECT * INTO OUTFILE '/tmp/x' FROM t",
        "WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d",
        "SELECT * FROM t, url('https://example.org', CSV)",
        "SELECT \"pg_read_file\"('/etc/passwd')",
        "INSERT INTO FUNCTION s3('x') SELECT 1",
        "CREATE TABLE t (a INT) ENGINE = URL('x')",
        "EXPLAIN ANALYZE DELETE FROM t WHERE a",
    ],
)
def test_sql_that_goes_beyond_its_kind_is_dangerous(text):
    (statement,) = parse_sql(text)
    assert statement.dangerous and statement.effect == "destructive"


@pytest.mark.parametrize(
    "text",
    [
        r"SELECT '\'; DROP TABLE t; --'",
        "SELECT $$'$$; DROP TABLE t; --'",
        "SELECT 1 /*! ; DROP TABLE t */",
        "SELECT 1 /* /* */ ' */; DROP TABLE t; --'",
        "SELECT 1 # '\n; DROP TABLE t; -- '",
        "SELECT 1--1; DROP TABLE t",
        "SELECT ['], 1; DROP TABLE t; --']",
        "SELECT 'open",
        " ; ",
    ],
)
def test_sql_that_databases_split_differently_is_not_understood(text):
    assert parse_sql(text) is None
