import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.policy.call import ToolCall
from sayso.policy.protected_paths import guard_for
from sayso.policy.rule import PolicyRule
from sayso.policy.touches.inspection import touches_of

READ = {"readOnlyHint": True, "openWorldHint": False}
EDITING = {"mode": "autoEdit"}


def allow(**keys):
    return PolicyRule(decision="allow", **keys)


@pytest.mark.parametrize(
    "name",
    [".env", "app/.env.local", ".ENV", "tls/a.pem", "../.ssh/config", "../.aws/credentials", "/etc/shadow"],
)
def test_reading_a_secret_asks_whatever_the_tool(world, name):
    path = world.path(name)
    (world.project / "notes").symlink_to(path)
    for verdict in (
        world.builtin("read", file_path=path),
        world.builtin("read", file_path="notes"),
        world.shell(f"cat {path} | head"),
        world.known("filesystem", "read_text_file", path=path),
        world.mcp("read", hints=READ, where=path),
        world.mcp("run", hints=READ, command=f"cat {path}"),
    ):
        assert (verdict.decision, verdict.guard, verdict.is_default) == ("ask_user", "secret", False)
    assert world.builtin("read", {"mode": "yolo"}, file_path=path).decision == "allow"
    assert world.builtin("read", {"interactive": False}, file_path=path).decision == "deny"


@pytest.mark.parametrize(
    "name", [".env.example", "id_rsa.pub", "src/env.py", ".env/bin/activate", ".git/config"]
)
def test_a_file_that_is_no_secret_is_read(world, name):
    assert world.builtin("read", file_path=name).decision == "allow"


def test_a_search_meets_the_guard_only_by_name(world):
    world.file(".env")
    assert world.builtin("search", pattern="KEY").decision == "allow"
    assert world.builtin("search", pattern="KEY", glob="*.json").decision == "allow"
    for verdict in (
        world.builtin("search", pattern="KEY", glob="**/.env*"),
        world.builtin("search", pattern="KEY", glob="*.{md,pem}"),
        world.builtin("search", pattern="KEY", path="~/.ssh"),
        world.builtin("search", pattern="KEY", path=".env"),
        world.shell("grep -r --include='*.pem' KEY ."),
        world.shell("printenv"),
    ):
        assert verdict.guard == "secret"


@pytest.mark.parametrize(
    "name",
    [
        ".git/hooks/pre-commit",
        ".git/config",
        ".git/modules/a/config",
        ".mcp.json",
        ".claude/settings.local.json",
    ],
)
def test_writing_a_file_that_runs_by_itself_asks(world, name):
    world.rules = [allow(writes="${project}"), allow(writes="*.json"), allow(writes="${project}/.git")]
    for verdict in (
        world.builtin("write", EDITING, file_path=name),
        world.builtin("edit", EDITING, patch=f"*** Begin Patch\n*** Update File: a\n*** Move to: {name}\n"),
        world.shell(f"echo x >> {name}", **EDITING),
        world.known("filesystem", "write_file", {"mode": "auto"}, path=world.path(name), content=""),
    ):
        assert (verdict.decision, verdict.guard) == ("ask_user", "self-running")
    assert world.builtin("write", file_path=".claude/plans/a.md").decision == "allow"


def test_a_folder_cannot_be_moved_into_a_guarded_place(world):
    world.rules = [allow(writes="${project}")]
    world.file("staged/settings.json")
    move = {"source": world.path("staged"), "destination": world.path(".claude")}
    assert world.known("filesystem", "move_file", **move).guard == "self-running"


@pytest.mark.parametrize(
    ("keys", "lifts"),
    [
        ({"reads": "${project}/.env"}, True),
        ({"reads": ".env*"}, True),
        ({"commandPrefix": "cat .env"}, True),
        ({"reads": "${project}"}, False),
        ({"reads": {"glob": "*"}}, False),
        ({"reads": "*.pem"}, False),
        ({"commandPrefix": "cat"}, False),
        ({"toolName": "shell"}, False),
        ({"reads": "${project}/.env", "importedFrom": "Codex"}, False),
        ({"reads": "${project}/.env", "effect": "destructive"}, False),
    ],
)
def test_a_rule_lifts_a_guard_by_naming_the_file(world, keys, lifts):
    world.rules = [allow(**keys)]
    assert (world.shell("cat .env").decision == "allow") is lifts


def test_what_was_released_lifts_a_guard_for_mcp_calls_only(world):
    def read(**given):
        return world.mcp("read", given, READ, path=world.path(".env"))

    assert read(trust=True).decision == "allow"
    assert read(trust=True, mode="auto").decision == "ask_user"
    (blocker,) = read().blockers
    assert blocker.accepts_wide_grant(released=True) and not blocker.accepts_wide_grant(released=False)
    (blocker,) = world.builtin("read", file_path=".env").blockers
    assert not blocker.accepts_wide_grant(released=True)
    world.rules = [allow(mcpName="s", importedFrom="Claude Code")]
    assert read().decision == "ask_user"
    world.rules.append(allow(mcpName="s", priority=1))
    assert read().decision == "allow"


def test_padding_a_call_with_paths_does_not_hide_a_secret(world):
    paths = [f"/nowhere/{number}" for number in range(5000)]
    assert world.mcp("read", hints=READ, paths=[*paths, world.path(".env")]).guard == "secret"


def test_the_quick_test_for_plain_arguments_misses_no_path(world):
    context = world.context()
    own_files = guard_for(context.protected)
    texts = st.lists(st.sampled_from([*".~/ \n\t$", "env", "a", "file:", "pem", "sayso", '["']), max_size=4)

    @settings(max_examples=300)
    @given(st.sampled_from(["x", "text", "root", "src", "code", "cmd"]), texts.map("".join))
    def check(name, text):
        if own_files.are_plain({name: text}):
            assert not touches_of(ToolCall("s", "t", {name: text}), context).files
            assert not own_files.named_in({name: text}, context.workspace)

    check()
    assert own_files.are_plain({"text": "Hello there.", "limit": 3})


def test_a_folder_with_the_name_of_a_secret_is_still_only_a_folder(world):
    world.rules = [PolicyRule(decision="allow", reads={"under": "${project}/.env"})]
    assert world.builtin("read", file_path=".env").decision == "allow"
    assert world.builtin("read", file_path=".env/lib/server.key").guard == "secret"


@pytest.mark.parametrize("name", [".roo/mcp.json", ".codex/agents/a.toml", ".devcontainer/devcontainer.json"])
def test_other_clients_lists_of_servers_and_agents_are_guarded(world, name):
    assert world.builtin("write", {"mode": "autoEdit"}, file_path=name).guard == "self-running"


def test_a_link_in_place_of_a_folder_of_settings_is_guarded(world):
    assert world.shell("ln -s src .claude", mode="autoEdit").guard == "self-running"
    assert world.shell("ln -s src lib", mode="autoEdit").decision == "allow"
