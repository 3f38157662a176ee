"""The answer `similar`, and the line that describes a call."""

import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.policy.call import ToolCall
from sayso.policy.describe import describe
from sayso.policy.rule import PolicyRule
from sayso.policy.servers import known_server
from sayso.policy.similar import similar_scope
from sayso.policy.verdict import GrantScope


def covers(scope, verdict):
    """As the gate reads a stored grant."""
    needed, stored = GrantScope.ANY if scope.any_tool else GrantScope.TOOL, json.dumps(scope.conditions)
    blockers = verdict.blockers
    return bool(blockers) and all(
        each.max_grant_scope >= needed and each.satisfies(stored) for each in blockers
    )


def families(world):
    """Each sentence, with calls that it describes. No sentence describes another's calls."""
    path, repo = world.path, str(world.project)
    write = lambda name: world.known("filesystem", "write_file", path=path(name), content="x")  # noqa: E731
    sql = lambda query: world.known("sqlite", "write_query", query=query)  # noqa: E731
    free = "whatever the other arguments, in this project."
    return {
        "Edits in this project, by any tool.": [
            write("a.md"),
            world.known("filesystem", "edit_file", path=path("src/b.py"), edits=[]),
            world.builtin("edit", file_path="c.md", old_string="a", new_string="b"),
            world.shell("cd src && touch a b"),
        ],
        "Edits in ~/other/docs, by any tool, in this project.": [
            write("../other/docs/a"),
            write("../other/docs/b"),
        ],
        "Reads in ~/other/docs, by any tool, in this project.": [
            world.builtin("read", file_path="~/other/docs/a"),
            world.shell("cat ~/other/docs/b"),
        ],
        "Edits of ~/a.txt, by any tool, in this project.": [write("../a.txt")],
        "Edits of ~/b.txt, by any tool, in this project.": [write("../b.txt")],
        "Edits of .mcp.json, by any tool, in this project.": [write(".mcp.json")],
        "Edits of .git/hooks/pre-push, by any tool, in this project.": [write(".git/hooks/pre-push")],
        "Reads of .env, by any tool, in this project.": [
            world.builtin("read", file_path=".env"),
            world.shell("cat .env"),
        ],
        "Reads from a.test, by any tool, in this project.": [
            world.known("fetch", "fetch", url="https://a.test/1"),
            world.builtin("fetch", url="https://A.test/2?q"),
        ],
        "Reads from b.a.test, by any tool, in this project.": [
            world.builtin("fetch", url="https://b.a.test")
        ],
        "Reads from localhost:80, by any tool, in this project.": [
            world.builtin("fetch", url="http://localhost")
        ],
        "Reads from localhost:81, by any tool, in this project.": [
            world.builtin("fetch", url="http://localhost:81")
        ],
        "Running `npm run check`, in this project.": [
            world.shell("cd src && npm run check 2>&1 | tail"),
            world.shell("npm run check"),
        ],
        "Running `npm run check:x`, in this project.": [world.shell("npm run check:x")],
        "Running `npm run build`, in this project.": [
            world.mcp("run", command="npm run build | tail", timeout=5),
            world.mcp("run", command="npm run build", cwd=path("src")),
        ],
        "Calls of git_commit with repo_path in this project.": [
            world.known("git", "git_commit", repo_path=repo, message=text) for text in "ab"
        ],
        "Calls of git_commit with repo_path in ~/other and reads in ~/other, in this project.": [
            world.known("git", "git_commit", repo_path=path("../other"), message="a")
        ],
        "Calls of git_create_branch with repo_path in this project.": [
            world.known("git", "git_create_branch", repo_path=repo, branch_name=name) for name in "ab"
        ],
        "Calls of write_query with INSERT on orders, in this project.": [
            sql("INSERT INTO orders VALUES (1)"),
            sql("insert into orders values (2)"),
        ],
        "Calls of write_query with INSERT on users, in this project.": [sql("INSERT INTO users VALUES (1)")],
        "Calls of write_query with DELETE on orders, in this project.": [
            sql("DELETE FROM orders WHERE id = 1")
        ],
        "Calls of send with to = kim@a.test, whatever the other arguments, in this project.": [
            world.mcp("send", to="kim@a.test", body="a"),
            world.mcp("send", to=["kim@a.test"], body="see https://b.test"),
        ],
        "Calls of send with to = lee@a.test, whatever the other arguments, in this project.": [
            world.mcp("send", to="lee@a.test")
        ],
        f"Calls of send with to = kim@a.test and hidden = eve@a.test, {free}": [
            world.mcp("send", to="kim@a.test", hidden="eve@a.test")
        ],
        "Every call of think, in this project.": [world.mcp("think", thought=text) for text in "ab"],
    }


def dangerous(world):
    commands = (
        *("python -c 'print(1)'", "bash /tmp/x.sh", "sudo npm run check", "git push --force", "rm -rf src"),
        *("git checkout -- .", "npm run check; eval $X", "npm run check > $X", "printenv"),
    )
    return [
        *map(world.shell, commands),
        *(world.mcp("run", command=command) for command in commands),
        world.known("sqlite", "write_query", query="DELETE FROM orders"),
        world.known("sqlite", "write_query", query="INSERT INTO orders VALUES (1); DROP TABLE orders"),
        world.known("git", "git_checkout", repo_path=str(world.project), branch_name="."),
        world.mcp("send", to="kim@a.test", amount=5),
        world.mcp("think", code="print(1)"),
        world.mcp("think", force=True),
        world.mcp("delete_item", path=world.path("src"), recursive=True),
        world.builtin("search", pattern="x", path="~"),
    ]


def test_a_grant_covers_what_its_sentence_says_and_nothing_else(world):
    world.file("../other/docs/a")
    calls = families(world)
    for sentence, verdicts in calls.items():
        for verdict in verdicts:
            scope = similar_scope(verdict)
            assert scope and scope.sentence == sentence, sentence
            for other, others in calls.items():
                assert [covers(scope, each) for each in others] == [other == sentence] * len(others), (
                    sentence,
                    other,
                )


def test_a_dangerous_call_gets_no_scope_and_is_covered_by_none(world):
    scopes = [similar_scope(verdicts[0]) for verdicts in families(world).values()]
    scopes += [
        similar_scope(world.shell(command)) for command in ("git push", "git checkout -b x", "python a.py")
    ]
    for verdict in dangerous(world):
        assert verdict.decision == "ask_user" and similar_scope(verdict) is None, verdict
        assert not any(covers(scope, verdict) for scope in scopes)


def test_a_narrow_rule_allows_what_the_grant_covers(world):
    scopes = {sentence: similar_scope(verdicts[0]) for sentence, verdicts in families(world).items()}
    chosen = [
        sentence
        for sentence in scopes
        if any(word in sentence for word in ("Edits in this", "check`", "kim@a.test,"))
    ]
    world.rules = [
        PolicyRule(decision="allow", narrow=True, **table)
        for each in chosen
        for table in scopes[each].conditions
    ]
    for sentence, verdicts in families(world).items():
        assert {each.decision for each in verdicts} == {"allow" if sentence in chosen else "ask_user"}, (
            sentence
        )
    assert {verdict.decision for verdict in dangerous(world)} == {"ask_user"}


def test_with_no_project_or_under_a_rule_on_the_tool_the_grant_is_for_one_tool(world):
    wide = similar_scope(world.builtin("write", file_path="a.md"))
    world.rules = [PolicyRule(decision="ask_user", toolName="write")]
    asked = world.builtin("write", file_path="a.md")
    assert not covers(wide, asked) and covers(similar_scope(asked), asked)
    world.rules, world.workspace = [], world.home
    scope = similar_scope(world.builtin("write", file_path="notes/a.md"))
    assert (scope.sentence, scope.any_tool) == ("Edits in ~/notes, by write.", False)


def test_a_grant_to_list_the_home_says_that_it_is_for_names(world):
    scope = similar_scope(world.shell("ls ~"))
    assert scope.sentence == "Reads of the names in ~, by any tool, in this project."
    assert not covers(scope, world.shell("grep -r x ~")) and not covers(scope, world.shell("cat ~/a.md"))


PIECES = st.sampled_from(["src", "..", "out", "in", ".git", "hooks", ".env", "other", "project", "a"])
PATHS = st.lists(PIECES, min_size=1, max_size=4).map("/".join)


def test_edits_in_the_project_stay_in_the_project(world):
    (world.project / "out").symlink_to(world.home / "other")
    (world.project / "in").symlink_to(".git/hooks")
    scope = similar_scope(world.builtin("write", file_path="a.md"))

    @settings(max_examples=150)
    @given(PATHS)
    def check(name):
        path = f"{world.project}/{name}"
        verdict = world.known("filesystem", "write_file", path=path, content="")
        own = similar_scope(verdict)
        assert own is None or covers(own, verdict)
        if covers(scope, verdict):
            for real in map(os.path.realpath, (path, os.path.normpath(path))):
                assert f"{real}/".startswith(f"{world.project}/") and "/.git/" not in f"{real}/"

    check()


def test_a_guess_never_allows(world):
    everything = {"reads": {"glob": "*"}, "writes": {"glob": "*"}, "hosts": "a.test"}
    world.rules = [
        PolicyRule(decision="allow", **everything),
        PolicyRule(decision="allow", mcpName="s", **everything),
    ]
    values = PATHS.map(world.path) | st.just("https://a.test/x")

    @settings(max_examples=60)
    @given(st.dictionaries(st.sampled_from(["path", "url", "x", "file_path"]), values, min_size=1))
    def check(args):
        verdict = world.mcp("write_file", **args)
        assert verdict.decision == "ask_user" and not verdict.blockers[0].satisfies([everything])

    check()


@pytest.mark.parametrize(
    ("server", "tool", "args", "line"),
    [
        (
            None,
            "edit",
            {"file_path": "src/cart.py", "old_string": "a\nb", "new_string": "a\nc\nd"},
            "Edits src/cart.py, 2 lines",
        ),
        (None, "write", {"file_path": "notes.md", "content": ""}, "Overwrites notes.md"),
        (None, "write", {"file_path": "out/a", "content": ""}, "Creates out/a (which leads to ~/other/a)"),
        (None, "shell", {"command": "cd src && npm test | tail"}, "Runs `npm test`"),
        (None, "shell", {"command": "rm -r src"}, "Deletes src with all that is in it"),
        (None, "fetch", {"url": "https://a.test/x"}, "Reads from a.test"),
        ("filesystem", "move_file", {"source": "@notes.md", "destination": "@b"}, "Moves notes.md to b"),
        (
            "filesystem",
            "edit_file",
            {"path": "@notes.md", "edits": [{"oldText": "a", "newText": "b"}]},
            "Edits notes.md, 1 line",
        ),
        ("sqlite", "write_query", {"query": "DELETE FROM orders WHERE id = 1"}, "Runs DELETE on orders"),
        (
            "git",
            "git_create_branch",
            {"repo_path": "@.", "branch_name": "b"},
            "Git: create branch (b, this project)",
        ),
        (None, "shell", {"command": "git checkout -- ."}, "Runs a command, which discards work"),
        ("unknown", "write_file", {"path": "@notes.md"}, None),
    ],
)
def test_a_call_in_the_users_terms(world, server, tool, args, line):
    world.file("notes.md")
    (world.project / "out").symlink_to(world.home / "other")
    args = {key: world.path(value[1:]) if value[:1] == "@" else value for key, value in args.items()}
    call = ToolCall(server, tool, args) if server else ToolCall.builtin(tool, args, cwd=world.project)
    assert describe(call, world.context(known_server=server and known_server(server))) == line


def test_a_grant_for_reading_from_a_host_covers_no_upload(world):
    scope = similar_scope(world.shell("curl https://a.test -o a"))
    assert covers(scope, world.shell("curl -H 'Accept: text/html' https://a.test/b"))
    for option in ("-H @a", "-d @a", "-T a", "-X POST"):
        assert not covers(scope, world.shell(f"curl {option} https://a.test")), option
