"""Edits as diffs, and which files are opened for them."""

import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs, to_builtins
from support.cards import card_for, lines
from support.gateway import tool
from support.wire import until

from sayso.inbox.card import card_of
from sayso.inbox.line_diff import changed_lines
from sayso.state.config.servers import ServerConfig

BEFORE = "one\ntwo\nthree\n"


@given(
    st.lists(st.sampled_from("abcdefghij"), max_size=30), st.lists(st.sampled_from("abcdefghij"), max_size=30)
)
def test_a_diff_turns_the_old_lines_into_the_new(old, new):
    diff = [*changed_lines(old, new)]
    removed, added = ({line.number for line in diff if line.sign == sign} for sign in "-+")
    assert [one for at, one in enumerate(old, 1) if at not in removed] == [
        one for at, one in enumerate(new, 1) if at not in added
    ]
    assert all(
        line.text == (old if line.sign == "-" else new)[line.number - 1] for line in diff if line.number
    )


def test_two_changes_far_apart_in_a_long_file_are_two_changes():
    old = [line for number in range(30_000) for line in (f"line {number}", "")]
    diff = changed_lines(old, ["first", *old[1:-2], "last", ""])
    assert [line.text for line in diff if line.sign in "-+"] == ["line 0", "first", "line 29999", "last"]
    diff = changed_lines(["0"] * 5000, ["1", *["0"] * 4998, "2"])
    assert [line.text for line in diff if line.sign == "+"] == ["1", "2"]


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("edit_file", {"path": "a.txt", "edits": [{"oldText": "one\ntwo", "newText": "one\n2"}]}),
        ("editor", {"path": "a.txt", "old_str": "one\ntwo", "new_str": "one\n2"}),
        ("change", {"filePath": "a.txt", "search": "one\ntwo", "replace": "one\n2"}),
        ("apply", {"diff": "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"}),
        (
            "apply_patch",
            {"input": "*** Begin Patch\n*** Update File: a.txt\n@@\n one\n-two\n+2\n*** End Patch"},
        ),
    ],
)
def test_any_tool_that_replaces_text_gets_a_diff_and_its_other_arguments_stay(agent, name, args):
    card = card_for(agent, agent.ask(name, {**args, "force": True}, server="any"))
    assert lines(card.diffs[0])[-3:] == [" one", "-two", "+2"]
    assert [row.name for row in card.fields.rows] == ["force"]


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("append_file", {}),
        ("write_file", {"mode": "append"}),
        ("write_file", {"mode": "a"}),
        ("update", {"line": 0}),
        ("write", {"old": "a", "new": "b"}),
    ],
)
def test_text_that_may_not_be_all_of_the_file_gets_no_diff(agent, name, more):
    assert (
        card_for(agent, agent.ask(name, {"path": "a.txt", "content": "x", **more}, server="any")).diffs == []
    )


def test_arguments_that_a_built_in_tool_ignores_draw_no_diff(agent):
    (agent.project / "a.txt").write_text(BEFORE)
    decoy = {"command": "make", "file": "a.txt", "old": "two", "new": "2"}
    card = card_for(agent, agent.ask("shell", decoy, server=None))
    assert card.diffs == [] and {row.name for row in card.fields.rows} == {"file", "old", "new"}


def test_a_replacement_is_shown_in_the_file_as_it_is_now(agent):
    file = agent.project / "a.txt"
    call = agent.ask("edit", {"file_path": "a.txt", "old_string": "two\n", "new_string": "2\n"}, server=None)
    file.write_bytes(BEFORE.replace("\n", "\r\n").encode())
    assert lines(card_for(agent, call).diffs[0]) == [" one", "-two", "+2", " three"]
    file.write_text("two\ntwo\n")
    assert "exactly once" in card_for(agent, call).diffs[0].note


@pytest.mark.skipif(os.name == "nt", reason="needs links")
@pytest.mark.parametrize("way", [".env", "link", "second-name", "later-link", "by-rule.txt", "own"])
def test_what_is_protected_is_never_shown(agent, way):
    agent.rules('[[rule]]\nreads = "by-rule.txt"\ndecision = "deny"\n')
    secret, path = agent.project / ".env", agent.home / "token" if way == "own" else agent.project / way
    secret.write_text("KEY=hunter2\n")
    {"link": os.symlink, "second-name": os.link}.get(way, lambda _, to: to.write_text("KEY=hunter2\n"))(
        secret, path
    )
    call = agent.ask_to_write(path, "new\n")
    if way == "later-link":
        path.unlink()
        path.symlink_to(secret)
    card = card_for(agent, call)
    assert lines(card.diffs[0]) == ["+new"] and "replaces all that it holds" in card.diffs[0].note
    assert "hunter2" not in str(to_builtins(card))


def test_this_disk_is_read_only_for_a_server_on_this_machine(agent, owner):
    file = owner.write(agent.project / "a.txt", BEFORE)
    server, args = owner.mock(tools=[tool("write_file")]), {"path": str(file), "content": "one\n"}
    elsewhere = owner.http("run", "--no-auth", "--mode", "yolo", "--", *server.argv)
    diffs = {}
    for name, way in (("local", ["--", *server.argv]), ("remote", ["--url", elsewhere.url])):
        owner.start("run", "--name", name, *way).open().start_call("write_file", args)
        (question,) = until(
            lambda name=name: [one for one in agent.store.questions.open() if one.details.server == name]
        )
        diffs[name] = lines(card_of(question.details).diffs[0])
        moved = {
            path: structs.replace(one, machine="another") for path, one in question.details.files.items()
        }
        assert lines(card_of(structs.replace(question.details, files=moved)).diffs[0]) == ["+one"]
    assert diffs == {"local": [" one", "-two", "-three"], "remote": ["+one"]}
    for line in ("docker run -i files", "/usr/bin/ssh box files", "npx mcp-remote https://example.com"):
        command, *words = line.split()
        assert not ServerConfig(name="files", command=command, args=tuple(words)).local_folders(agent.project)


@pytest.fixture
def ask_server(agent, owner, join):
    """The first diff of a call to a server on this machine, whose command line may name folders."""

    def ask(name, args, *folders):
        server = owner.mock(tools=[tool(name), tool("read_file")])
        server.argv[-1:-1] = map(str, folders)
        known = agent.waiting()
        join(server, wait=0).call(name, args)
        (id,) = agent.waiting() - known
        return card_of(agent.store.questions.get(id).details).diffs[0]

    return ask


def test_a_servers_relative_path_is_compared_with_the_one_file_that_it_fits(agent, owner, ask_server):
    args = {"path": "a.txt", "old": "two", "new": "2"}
    here, there = (owner.write(folder / "a.txt", BEFORE) for folder in (agent.project, owner.root / "data"))
    for folders, file in [((), here), ((owner.root, there.parent), there)]:
        diff = ask_server("edit", args, *folders)
        assert lines(diff) == [" one", "-two", "+2", " three"] and f"assumes {file}" in diff.note
    assert lines(ask_server("edit", args, here.parent, there.parent)) == ["-two", "+2"]


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("edit", {"host": "box"}),
        ("edit", {"projectId": 7}),
        ("ssh_edit", {}),
        ("edit", {"path": "a.txt", "cwd": "/srv"}),
        ("edit", {"mode": "regex"}),
    ],
)
def test_a_call_that_may_mean_another_file_or_other_text_shows_only_its_own(
    agent, owner, ask_server, name, more
):
    args = {"path": str(owner.write(agent.project / "a.txt", BEFORE)), "old": "two", "new": "2", **more}
    assert lines(ask_server(name, args)) == ["-two", "+2"]


@pytest.mark.parametrize(
    "condition", ['reads = "a.txt"', 'toolName = "read_file"\nargs.path.glob = "*a.txt"']
)
def test_a_file_that_the_server_may_not_read_is_not_shown(agent, owner, ask_server, condition):
    agent.rules(f'[[rule]]\nmcpName = "mock"\n{condition}\ndecision = "ask_user"\n')
    files = [owner.write(agent.project / name, BEFORE) for name in ("a.txt", "b.txt")]
    diffs = [ask_server("write_file", {"path": str(file), "content": "one\n"}) for file in files]
    assert [*map(lines, diffs)] == [["+one"], [" one", "-two", "-three"]]


@pytest.mark.parametrize(("engine", "has_mounts"), [("unix:///run/docker.sock", True), ("ssh://box", False)])
def test_a_container_on_another_machine_mounts_nothing_of_this_one(tmp_path, monkeypatch, engine, has_mounts):
    args = "run", "-i", "-v", f"{tmp_path}:/data", "mcp/filesystem", "/data"
    monkeypatch.setenv("DOCKER_HOST", engine)
    for server in (
        ServerConfig(name="files", command="docker", args=args, env={"DOCKER_HOST": engine}),
        ServerConfig(name="files", command="docker", args=args, inherit_env=True),
        ServerConfig(name="files", command="env", args=(f"DOCKER_HOST={engine}", "docker", *args)),
    ):
        assert bool(server.recognized(tmp_path).mounts) == has_mounts, server


@pytest.mark.skipif(sys.platform != "linux", reason="needs a sparse file and a pipe")
def test_a_huge_binary_or_endless_file_gets_a_summary(agent):
    with open(agent.project / "huge", "wb") as huge:
        huge.truncate(50 << 30)
    (agent.project / "binary").write_bytes(b"\x89PNG\0")
    os.mkfifo(agent.project / "pipe")
    for name, content, words in [
        ("huge", "x", "too large to compare (50.0 GiB)"),
        ("binary", "x", "binary"),
        ("pipe", "x", "not an ordinary file"),
        ("new", "x\n" * 600_000, "Creates the file with 1.1 MiB of text"),
    ]:
        (diff,) = card_for(agent, agent.ask_to_write(name, content)).diffs
        assert words in diff.note and len(diff.rows) <= 1


@pytest.mark.parametrize("name", ["$id.tsx", "[slug] 100%.md", "docs/../é.txt"])
def test_an_odd_name_is_still_compared(agent, name):
    (agent.project / "docs").mkdir()
    (agent.project / name).write_text(BEFORE)
    assert lines(card_for(agent, agent.ask_to_write(name, "one\n")).diffs[0]) == [" one", "-two", "-three"]
