"""The tables of tools and grants, for the real list of a known server."""

import json

import pytest
from support.gateway import rule
from support.peers import TESTS
from support.wire import until

from sayso.gate.answers import answer_question
from sayso.inbox.web.grants import grants_table
from sayso.inbox.web.projects import PolicySource, Projects
from sayso.inbox.web.tools import tools_table
from sayso.policy.servers import known_server
from sayso.state.catalogs import CachedToolList
from sayso.state.config.sources import Options

EDITS = {"write_file", "edit_file", "create_directory", "move_file"}


@pytest.fixture
def table(agent):
    for name, server in (("db", "sqlite"), ("disk", "filesystem")):
        tools = json.loads((TESTS / f"data/catalogs/{server}.json").read_text())["tools"]
        listed = {"tools": tools, "trust_annotations": True, "known_server": known_server(server)}
        agent.store.catalogs.remember(CachedToolList(server=name, identity=name, hello={}, **listed))

    def table(decision, server="disk"):
        panels = tools_table(agent.store, projects(agent), None, None)["servers"]
        (rows,) = (panel["tools"] for panel in panels if panel["name"] == server)
        return {row["name"] for row in rows if row["decision"] == decision}

    table.names = {tool["name"] for tool in tools}
    return table


def projects(agent):
    return Projects(agent.store, PolicySource(Options(home=agent.home, folder=agent.project)))


def test_a_tool_depends_only_on_rules_that_can_change_its_calls(agent, table):
    assert (table("ask_user"), table("depends")) == (EDITS, set())
    agent.rules('[[rule]]\nargs.path.under = "/etc"\ndecision = "deny"\n')
    assert table.names - table("depends") == {"read_multiple_files", "move_file", "list_allowed_directories"}
    agent.rules(rule("deny", writes="*.lock"))
    assert table("depends") == EDITS
    agent.rules(
        rule("ask_user", writes="*.lock")
        + rule("deny", hosts="example.org")
        + rule("deny", commandPrefix="rm")
    )
    assert table("depends") == set()


def test_a_tool_depends_where_its_sql_or_the_conversation_decides(agent, table):
    assert table("depends", "db") == {"read_query", "write_query", "create_table"}
    agent.rules(rule("ask_user", mcpName="disk", vouched=False))
    assert table("depends") == table.names - EDITS


def test_a_built_in_tool_names_the_rules_that_its_example_does_not_meet(agent):
    agent.rules(rule("deny", commandPrefix="git push") + rule("allow", hosts="*.python.org"))
    rows = tools_table(agent.store, projects(agent), None, None)["servers"][-1]["tools"]
    said = {row["name"]: " ".join(row["exceptions"]) for row in rows}
    assert 'commandPrefix = "git push"' in said["shell"] and "rules.toml:1) are denied" in said["shell"]
    assert "rules.toml:4) run" in said["fetch"]
    assert said["read"] == said["write"] == ""


def test_a_grant_for_any_tool_shows_at_each_tool_that_it_serves_until_its_project_is_gone(agent, table):
    call = agent.ask_to_write("a.txt", "a")
    answer_question(agent.store, call.id, "similar", "someone", "cli")
    assert call.result(20) == "allowed"
    assert table("depends") == EDITS
    assert table("allow", "Built-in tools") >= {"edit", "write"}
    assert [row["dead"] for row in grants_table(agent.store, projects(agent), None)["grants"]] == [None]
    agent.project.rename(agent.project.with_name("moved"))
    (row,) = grants_table(agent.store, projects(agent), None)["grants"]
    assert "folder is gone" in row["dead"]


def test_a_project_has_the_servers_and_grants_of_its_subfolders(agent, owner, join):
    (agent.project / "src").mkdir()
    client = join(owner.mock(), cwd=agent.project / "src", wait=0)
    client.call("delete")
    grant = answer_question(agent.store, agent.waiting().pop(), "always_tool", "someone", "cli")
    chosen = str(agent.project)
    until(lambda: len(tools_table(agent.store, projects(agent), chosen, None)["servers"]) == 2)
    panel = tools_table(agent.store, projects(agent), chosen, None)["servers"][0]
    assert panel["about"][-1] == f"started in {agent.project / 'src'}"
    assert [row["name"] for row in panel["tools"] if row["decision"] == "allow"] == ["delete"]
    assert [row["id"] for row in grants_table(agent.store, projects(agent), chosen)["grants"]] == [grant.id]
