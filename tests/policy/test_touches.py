"""`reads`, `writes`, `hosts` and `${project}`, across built-in tools, shells, known servers and guesses."""

import pytest

from sayso.base.errors import PolicyError
from sayso.policy.call import ToolCall
from sayso.policy.engine import PolicyEngine
from sayso.policy.rule import PolicyRule
from sayso.policy.verdict import GrantScope


def deny(**keys):
    return PolicyRule(decision="deny", **keys)


def allow(**keys):
    return PolicyRule(decision="allow", **keys)


def test_one_deny_meets_every_way_of_reading(world):
    world.rules = [deny(reads={"glob": ["*.crt", "*/vault/*"]})]
    key = world.file("certs/a.crt")
    (world.project / "alias").symlink_to(key)
    for verdict in (
        world.builtin("read", file_path="certs/a.crt"),
        world.builtin("read", file_path="alias"),
        world.builtin("search", path="vault", pattern="x"),
        world.shell("cd certs && cat *.crt | head"),
        world.shell("unknown-program certs/a.crt"),
        world.known("filesystem", "read_multiple_files", paths=[world.file("a.md"), key]),
        world.known("filesystem", "read_file", path=key, extra=1),
        world.mcp("anything", options={"inputs": [f"file://{key}"]}),
        world.mcp("anything", paths='["certs/a.crt"]'),
        world.mcp("run", command="cat certs/a.crt"),
    ):
        assert verdict.is_final_deny, verdict
    assert world.shell("make").decision == "ask_user"
    assert world.shell("cat a.md").decision == "allow"


def test_a_search_asks_only_if_it_would_open_a_denied_file(world):
    world.rules = [deny(reads="*.crt")]
    world.file("src/a.py")
    assert world.builtin("search", pattern="x").decision == "allow"
    world.file("certs/a.crt")
    for verdict in (world.builtin("search", pattern="x"), world.shell("grep -r x .")):
        assert (verdict.decision, verdict.max_grant_scope) == ("ask_user", GrantScope.NONE)
    for verdict in (
        world.builtin("search", pattern="x", path="src"),
        world.builtin("search", pattern="x", glob="*.py"),
        world.builtin("search", glob="**/*"),
        world.shell("grep -r --include='*.py' x ."),
    ):
        assert verdict.decision == "allow"
    world.file(".gitignore", "certs/\n")
    assert world.builtin("search", pattern="x").decision == "allow"
    assert world.shell("grep -r x .").decision == "ask_user"


def test_deleting_or_moving_a_folder_meets_a_deny_on_what_it_holds(world):
    world.rules = [deny(writes="${project}/data/keep")]
    world.file("data/keep/a.txt")
    assert world.shell("rm -rf data", mode="yolo").decision == "deny"
    moved = {"source": world.path("data"), "destination": world.path("other")}
    assert world.known("filesystem", "move_file", **moved).decision == "deny"


def test_an_allow_needs_all_that_the_call_does(world):
    world.rules = [allow(writes={"under": "${project}/docs"})]
    inside, outside = world.file("docs/a.md"), world.file("../other/a.md")
    (world.project / "docs/out").symlink_to(world.home / "other")
    for verdict in (
        world.builtin("edit", file_path="docs/a.md", old_string="a", new_string="b"),
        world.shell("cat README.md > docs/b.md"),
        world.known("filesystem", "write_file", path=inside, content="x"),
    ):
        assert verdict.decision == "allow"
    for verdict in (
        world.builtin("write", file_path="docs/out/a.md"),
        world.builtin("write", file_path="docs/out/../a.md"),
        world.shell("make > docs/b.md"),
        world.shell(f"cp {outside} docs"),
        world.shell("touch docs/b.md b.md"),
        world.known("filesystem", "move_file", source=world.file("a.md"), destination=inside),
        world.known("filesystem", "write_file", path="docs/a.md", content="x"),
        world.known("filesystem", "write_file", path=inside, content="x", mode="777"),
        world.mcp("write_file", path=inside),
        world.mcp("run", command=f"touch {inside}"),
    ):
        assert verdict.decision == "ask_user", verdict


def test_an_mcp_shell_is_known_to_a_rule_that_names_it(world):
    world.rules = [allow(mcpName="s", toolName="run", writes="${project}/docs")]
    assert world.mcp("run", command="touch docs/a").decision == "allow"
    assert world.mcp("run", command="touch docs/a", cwd=str(world.home)).decision == "ask_user"
    assert world.mcp("run", command="touch docs/a", host="prod").decision == "ask_user"


def test_an_allow_does_not_follow_a_link_that_replaces_its_folder(world):
    world.rules = [allow(writes="${project}/docs")]
    (world.project / "docs").symlink_to(world.home)
    assert world.builtin("write", file_path="docs/a.md").decision == "ask_user"


def test_hosts(world):
    world.rules = [allow(hosts=["*.python.org"], effect="read"), deny(hosts="evil.test")]
    url = "https://docs.python.org/3/"
    for verdict in (
        world.builtin("fetch", url=url),
        world.shell(f"curl -s {url}"),
        world.known("fetch", "fetch", url=url),
    ):
        assert verdict.decision == "allow"
    for verdict in (
        world.builtin("fetch", urls=[url, "https://other.test"]),
        world.shell(f"curl -d x {url}"),
        world.mcp("get", url=url, hints={"readOnlyHint": True}),
        world.mcp("get", uri="notes://one"),
    ):
        assert verdict.decision == "ask_user"
    for args in ({"u": "https://evil.test/x"}, {"host": "evil.test"}, {"dsn": "postgres://u@evil.test/db"}):
        assert world.mcp("get", **args).decision == "deny"


def test_the_project_is_the_repository_wherever_the_client_starts(world):
    world.rules = [allow(mcpName="s", args={"path": {"under": "${project}"}})]
    world.workspace = world.project / "src"
    assert world.mcp("write", path=world.path("README.md")).decision == "allow"


@pytest.mark.parametrize("variable", ["${project}", "${workspace}"])
def test_a_home_or_a_root_is_no_project(world, variable):
    path = world.path("../notes.md")
    for folder in (world.home, world.home.anchor):
        world.workspace = folder
        world.rules = [allow(mcpName="s", args={"path": {"under": variable}}), allow(writes=variable)]
        for verdict in (world.mcp("write", path=path), world.builtin("write", file_path=path)):
            assert verdict.decision == "ask_user" and "started in a home or root" in verdict.message
        assert PolicyEngine(world.rules).notice(world.context())
        world.rules = [deny(writes=variable)]
        assert world.mcp("write", path=path).decision == "deny"


def test_a_variable_in_an_exact_value_is_a_path(world):
    world.rules = [deny(args={"path": "${workspace}/a.txt"}), deny(args={"path": "~/b.txt"})]
    for path in ("a.txt", "src/../a.txt", "../b.txt"):
        assert world.mcp("read", path=f"{world.project}/{path}").decision == "deny"
    assert world.mcp("read", path=world.path("c.txt")).decision == "ask_user"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"args": {"path": "file://${workspace}/a"}}, "takes no variables"),
        ({"args": {"path": {"regex": "^${project}/a"}}}, "takes no variables"),
        ({"commandPrefix": "cat ${workspace}/.env"}, "takes no variables"),
        ({"reads": "secrets/*"}, r"Did you mean \"\$\{project\}/secrets"),
        ({"reads": "${HOME}/x"}, "knows only"),
        ({"writes": {"undr": "/x"}}, "Did you mean 'under'"),
        ({"writes": {}}, "is empty"),
        ({"hosts": "https://a.test"}, "is not a host"),
        ({"project": "shop"}, "absolute path"),
        ({"only": "vouched"}, "unknown key"),
        ({"narrow": True}, "allow rules only"),
    ],
)
def test_a_rule_that_could_never_match_does_not_load(keys, message):
    with pytest.raises(PolicyError, match=message):
        deny(**keys)


@pytest.mark.parametrize(
    ("spec", "matches"),
    [
        ("a.md", True),
        ("*.md", True),
        ("${project}/**/*.md", True),
        ("~/project/docs/*", True),
        ("${project}/doc", False),
        ("${project}/doc*x/*", False),
        ({"under": "~/project", "regex": r"\.md$"}, True),
        ({"under": "~/other", "regex": r"\.md$"}, False),
        ({"oneOf": "${project}/docs"}, False),
    ],
)
def test_ways_to_write_a_file_condition(world, spec, matches):
    for rule, decision in ((allow(writes=spec), "allow"), (deny(writes=spec), "deny")):
        world.rules = [rule]
        assert world.builtin("write", file_path="docs/a.md").decision == (decision if matches else "ask_user")


def test_a_rule_for_one_project_stays_there(world):
    engine = PolicyEngine([allow(mcpName="s", project="~/project")])
    assert engine.check(ToolCall("s", "t"), world.context()).decision == "allow"
    world.workspace = world.home / "other"
    assert engine.check(ToolCall("s", "t"), world.context()).decision == "ask_user"


def test_an_imported_allow_never_beats_a_rule_written_for_sayso(world):
    imported = allow(commandPrefix="git", importedFrom="Claude Code", priority=900)
    world.rules = [imported, deny(commandPrefix="git push", tier="workspace")]
    assert world.shell("git push").decision == "deny"
    assert world.shell("git fetch").decision == "allow"


def test_a_damaged_imported_pattern_is_doubt(world):
    world.rules = [allow(commandRegex="make (", importedFrom="Claude Code")]
    assert world.shell("make").decision == "ask_user"
    world.rules = [deny(commandRegex="rm (", importedFrom="Claude Code")]
    assert world.shell("ls").decision == "deny"


def test_sql_by_kind_of_statement(world):
    world.rules = [allow(mcpName="s", args={"q": {"sql": ["SELECT", "INSERT orders"]}})]
    for query, decision in {
        "select 1; insert into orders values (1)": "allow",
        "insert into users values (1)": "ask_user",
        "select 1; delete from orders where id = 1": "ask_user",
        "select load_file('x')": "ask_user",
    }.items():
        assert world.mcp("query", q=query).decision == decision


def test_any_one_key_of_a_deny_is_enough(world):
    world.rules = [deny(reads="*.crt", writes="*.crt", hosts="b.test")]
    for command in ("cat a.crt", "touch a.crt", "curl https://b.test"):
        assert world.shell(command, mode="yolo").is_final_deny, command
    assert world.shell("cp a b", mode="yolo").decision == "allow"
    world.file("src/a.crt")
    assert world.shell("grep -r x src").decision == "ask_user"
    assert world.shell("rm -r src").is_final_deny


@pytest.mark.parametrize(
    "glob", ["vault", "vault/", "*/vault", "${project}/*/vault", "${project}/src/vault/"]
)
def test_a_deny_that_names_a_folder_by_a_glob_takes_in_its_files(world, glob):
    world.rules = [deny(reads={"glob": glob})]
    assert world.builtin("read", file_path="src/vault/a/b").is_final_deny
    assert world.builtin("read", file_path="src/vault.py").decision == "allow"
    assert world.builtin("read", file_path="src/myvault/a").decision == "allow"
