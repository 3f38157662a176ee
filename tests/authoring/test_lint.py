import json
import re
from pathlib import Path

import pytest

from sayso.authoring.lint import lint
from sayso.authoring.lint.finding import KnownTools, known_tool
from sayso.base.tomlfile import TomlFile
from sayso.policy.engine import PolicyEngine
from sayso.policy.loader import read_policy
from sayso.policy.rule import PolicyRule
from sayso.policy.servers import known_server

DOCS = Path(__file__).parents[2] / "docs"
TOOLS = [
    {"name": "get_file", "annotations": {"readOnlyHint": True}, "inputSchema": {"properties": {"path": {}}}},
    {"name": "get_rid_of_file", "annotations": {"destructiveHint": True}},
    {"name": "move_file"},
]
KNOWN = KnownTools({"files": [known_tool("files", tool) for tool in TOOLS]})


def findings(*rules, known=KNOWN):
    engine = PolicyEngine(PolicyRule(**{"decision": "allow", "mcp_name": "files", **keys}) for keys in rules)
    return [(finding.kind, finding.message) for finding in lint(engine, known)]


@pytest.mark.parametrize(
    ("keys", "kind", "says"),
    [
        ({"mcp_name": "fiels"}, "unknown-name", "Did you mean 'files'"),
        ({"tool_name": ["get_file", "move_flie"]}, "unknown-name", "Did you mean 'move_file'"),
        ({"tool_name": "list_*"}, "unknown-name", "No known tool"),
        ({"mcp_name": None, "tool_name": "mcp_files_get_fil"}, "unknown-name", "'mcp_files_get_file'"),
        (
            {"mcp_name": None, "tool_name": "get_file"},
            "unknown-name",
            'mcpName = "files" and toolName = "get_file"',
        ),
        ({"mcp_name": None, "tool_name": "lookup"}, "unknown-name", "Add mcpName"),
        ({"tool_name": "get_file", "args": {"paht": "a"}}, "unknown-name", "Did you mean 'path'"),
        ({"tool_annotations": {"readonlyHint": True}}, "unknown-name", "Did you mean 'readOnlyHint'"),
        ({"tool_name": []}, "never-matches", "empty list"),
        ({"command_prefix": "git *"}, "never-matches", "write 'git'"),
        ({"command_prefix": "cd a && make"}, "never-matches", "List the parts"),
        ({"mcp_name": None}, "too-wide", "every tool of every server"),
        ({"tool_name": "get_*"}, "too-wide", "files/get_rid_of_file"),
        ({"args_pattern": '"path":"/tmp/'}, "too-wide", "args.NAME"),
        ({"args": {"a": {"regex": "^a|b$"}}}, "too-wide", "anywhere"),
        ({"args": {"a": {"glob": "/tmp/*"}}}, "too-wide", "Use under"),
        ({"args": {"a": {"glob": "https://a.test*"}}}, "too-wide", "Use host"),
        ({"args": {"a": {"under": "~"}}}, "too-wide", ".ssh"),
        ({"args": {"command": {"glob": "git *"}}}, "too-wide", "commandPrefix"),
        ({"command_prefix": "xargs"}, "too-wide", "any other program"),
        ({"command_regex": "ls|cat"}, "too-wide", "longer program names"),
        (
            {"decision": "deny", "tool_annotations": {"destructiveHint": True}},
            "misses-unannotated",
            "files/move_file",
        ),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_is_found(keys, kind, says):
    ((found, message),) = findings(keys)
    assert found == kind
    assert says in message


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"tool_name": "get_*", "effect": "read"},
        {"mcp_name": None, "tool_name": "files__get_file"},
        {"mcp_name": None, "tool_name": "move_file", "decision": "deny"},
        {"mcp_name": None, "tool_name": "run_shell_command", "command_prefix": "python -m pytest"},
        {"args": {"a": {"regex": "^(a|b)$"}}},
        {"tool_annotations": {"readOnlyHint": True, "riskLevel": 1}},
    ],
    ids=str,
)
def test_a_sound_rule_is_left_alone(keys):
    assert findings(keys) == []


def test_tools_that_were_never_listed_are_not_called_unknown():
    assert findings({"tool_name": "anything"}, known=KnownTools({"files": None})) == []


@pytest.mark.parametrize(
    ("high", "low", "hidden"),
    [
        ({}, {"tool_name": "a", "args": {"b": 1}}, True),
        ({"tool_name": "a*"}, {"tool_name": ["ab", "ac*"]}, True),
        ({"tool_name": "a*"}, {"tool_name": ["ab", "b"]}, False),
        ({"mcp_name": None, "tool_name": "a"}, {"tool_name": "a"}, True),
        ({}, {"mcp_name": None, "tool_name": "mcp_files_a"}, True),
        ({"command_prefix": "git"}, {"command_prefix": "git log"}, True),
        ({"command_prefix": "git"}, {"command_prefix": "gitk"}, False),
        ({"args": {"b": 1}}, {"tool_name": "a"}, False),
        ({"modes": ["default"]}, {}, False),
        ({}, {"modes": ["plan"]}, False),
        ({"effect": "read"}, {"effect": ["read", "write"]}, False),
    ],
    ids=str,
)
def test_shadowing(high, low, hidden):
    found = findings({"decision": "ask_user", "priority": 200, **high}, low, known=KnownTools())
    assert [kind for kind, _ in found] == ["shadowed"] * hidden


RECIPES = re.findall(
    r"^## ([^\n]*)\n.*?```toml\n(.*?)```", (DOCS / "recipes.md").read_text("utf-8"), re.S | re.M
)


@pytest.mark.parametrize("text", [text for _, text in RECIPES], ids=[title for title, _ in RECIPES])
def test_each_recipe_passes_its_own_tests_and_the_lint(text):
    policy = read_policy(TomlFile(text, "recipe.toml"), "user")
    assert len({test.expect for test in policy.tests}) > 1
    assert lint(PolicyEngine(policy.rules), KnownTools(), policy.tests) == []
    assert {finding.kind for finding in lint(PolicyEngine(), KnownTools(), policy.tests)} == {"test-failed"}


def test_the_reference_passes_its_own_test():
    text = "".join(re.findall(r"```toml\n(.*?)```", (DOCS / "rules.md").read_text("utf-8"), re.S))
    policy = read_policy(TomlFile(text, "rules.toml"), "user")
    assert policy.tests
    assert lint(PolicyEngine(policy.rules), KnownTools(), policy.tests) == []


def filesystem(**how):
    tools = json.loads((DOCS.parent / "tests/data/catalogs/filesystem.json").read_text())["tools"]
    return KnownTools({"files": [known_tool("files", tool, **how) for tool in tools]})


@pytest.mark.parametrize("server", [None, known_server("filesystem")], ids=["guessed", "known"])
def test_a_deny_on_one_argument_points_to_reads(server):
    deny = {"decision": "deny", "tool_name": "read_text_file", "args": {"path": {"glob": "*.env"}}}
    ((kind, message),) = findings(deny, known=filesystem(known_server=server))
    assert kind == "misses-arguments" and "read_multiple_files" in message and "Use reads" in message
    assert findings(deny, {"decision": "deny", "reads": "*.env"}, known=filesystem(known_server=server)) == []


def test_an_allow_that_rests_on_a_guess_or_on_unbelieved_hints_never_matches():
    allow = {"writes": "${project}"}
    assert "a guess never allows" in findings(allow, known=filesystem())[0][1]
    assert findings(allow, known=filesystem(known_server=known_server("filesystem"))) == []
    assert "trustAnnotations" in findings({"effect": "read"}, known=filesystem(believed=False))[0][1]


@pytest.mark.parametrize(
    ("keys", "wide"),
    [
        ({"writes": "~"}, True),
        ({"reads": {"glob": ["*.md", "/*"]}}, True),
        ({"hosts": "*.com"}, True),
        ({"reads": {"under": "~", "glob": "*.md"}}, False),
        ({"tool_name": ["shell", "Edit"], "writes": "${project}"}, False),
    ],
    ids=str,
)
def test_files_and_hosts_can_be_too_wide(keys, wide):
    assert [kind for kind, _ in findings({"mcp_name": None, **keys})] == ["too-wide"] * wide


@pytest.mark.parametrize(
    ("high", "low", "hidden"),
    [
        ({"reads": "*.pem"}, {"reads": "*.pem", "tool_name": "read"}, True),
        ({"reads": "*.pem"}, {"reads": "*.md"}, False),
        ({"vouched": False}, {"mcp_name": "files"}, False),
        ({"project": "/a"}, {"mcp_name": "files"}, False),
        ({"tool_name": "*"}, {"reads": "*.md"}, False),  # the catch-all leaves built-in tools to it
    ],
    ids=str,
)
def test_shadowing_minds_files_vouching_and_built_in_tools(high, low, hidden):
    rules = {"mcp_name": None, "decision": "deny", "priority": 200, **high}, {"mcp_name": None, **low}
    assert [kind for kind, _ in findings(*rules, known=KnownTools())] == ["shadowed"] * hidden
