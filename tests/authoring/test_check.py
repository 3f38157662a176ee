"""`sayso check`, and `sayso lint` on servers as they are really configured."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.gateway import rule
from support.touching import make_calls

from sayso.cli.main import sayso

ROOT = Path(__file__).parents[2]


@pytest.fixture
def cli(user, monkeypatch):
    monkeypatch.chdir(user.project)
    monkeypatch.setenv("SAYSO_HOME", str(user.home))

    def run(*words, status=0):
        done = CliRunner().invoke(sayso, list(words), catch_exceptions=False)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout) if "--json" in words else done.output

    return run


def catalog(name):
    return json.loads((ROOT / f"tests/data/catalogs/{name}.json").read_text())["tools"]


def test_a_shell_command_is_explained_part_by_part(user, cli):
    user.policy(rule("deny", commandPrefix="git push"), rule("allow", toolName="*"))
    report = cli("check", "--shell", "ls && git push", "--json")
    assert [part["decision"] for part in report["parts"]] == ["allow", "deny"]
    report = cli("check", "--shell", "npm run check", "--json")
    assert report["left_to_client"] and "npm run check" in report["scope"]
    assert any("catch-all" in miss["why"] for miss in report["near_misses"])
    assert "no opinion" in cli("check", "--shell", "npm run check")


def test_built_in_tools_meet_guards_grants_and_modes(user, cli):
    report = cli("check", "--builtin", "read", '{"file_path": ".env"}', "--json")
    assert (report["guard"], report["touches"]["reads"]) == ("secret", [str(user.project / ".env")])
    edit = ("check", "--builtin", "write", '{"file_path": "a.md"}', "--json")
    assert cli(*edit, "--mode", "auto")["decision"] == "allow"
    make_calls(user, (None, "write", {"file_path": "b.md"}), answer="similar")
    assert cli(*edit)["rule"].startswith("grant:")


def test_vouching_can_be_tried_both_ways(cli):
    fetch = ("check", "--builtin", "fetch", '{"url": "https://a.test/"}', "--mode", "auto", "--json")
    assert cli(*fetch, "--vouched")["decision"] == "allow"
    assert cli(*fetch, "--not-vouched")["decision"] == "ask_user"


def test_a_near_miss_names_what_is_not_covered(user, cli):
    user.policy(rule("allow", writes="${project}/docs"))
    report = cli("check", "--shell", "touch docs/a src/b", "--json")
    assert [miss["why"] for miss in report["near_misses"]] == ["it does not cover writing src/b"]
    report = cli("check", "notes", "save", '{"path": "docs/a"}', "--annotations", "{}", "--json")
    assert "a guess never allows" in report["near_misses"][0]["why"]


@pytest.mark.parametrize(
    ("command", "near"),
    [("git status", ["git push"]), ("ls && npm ci", ["nmp test"]), ("make all", ["make"]), ("ls", [])],
)
def test_only_json_lists_the_rules_for_other_programs(user, cli, command, near):
    user.policy(
        rule("deny", commandPrefix="git push"),
        rule("allow", commandPrefix=["cargo test", "nmp test"]),
        rule("allow", commandRegex=r"\bmake\s+check$"),
    )
    misses = [line for line in cli("check", "--shell", command).splitlines() if "does not fit" in line]
    assert len(misses) == len(near)
    assert all(text in miss for text, miss in zip(near, misses, strict=True))
    assert len(cli("check", "--shell", command, "--json")["near_misses"]) == 3


def test_the_name_of_a_built_in_rule_is_explained(user, cli):
    assert "built-in:local-reads: It only reads" in cli("check", "--shell", "cat .env")
    make_calls(user, (None, "shell", {"command": "ls"}))
    assert "built-in:local-reads: It only reads" in cli("log")


@pytest.mark.parametrize("words", [[], ["files"], ["a", "b", "--shell", "ls"], ["--shell", "ls", "--trust"]])
def test_a_muddled_call_is_a_usage_error(cli, words):
    assert "Error" in cli("check", *words, status=2)


def test_a_wrapped_server_is_found_with_its_flags(user, cli, scratch_home):
    mock = user.mock("notes")
    words = ["run", "--name", "notes", "--trust-annotations", "--home", str(user.home), "--", *mock.argv]
    entry = {"command": "sayso", "args": words}
    (scratch_home / ".claude.json").write_text(json.dumps({"mcpServers": {"notes": entry}}))
    assert cli("check", "notes", "read", "--json")["decision"] == "allow"
    assert "read" in [row["tool"] for row in cli("lint", "tools", "notes", "--json", status=1)]


def test_a_known_server_is_recognised_in_the_config(user, cli):
    user.config('[mcpServers.mine]\ncommand = "npx"\nargs = ["@modelcontextprotocol/server-filesystem"]\n')
    test = 'server = "mine"\ntool = "write_file"\nargs = { path = "${project}/a" }\nexpect = "allow"'
    user.policy(rule("allow", writes="${project}"), f"[[test]]\n{test}\n")
    args = json.dumps({"path": str(user.project / "a")})
    report = cli("check", "mine", "write_file", args, "--annotations", "{}", "--json")
    assert (report["decision"], report["known_server"]) == ("allow", "filesystem")
    assert cli("lint", "policy", "--offline", "--json") == []


def test_read_only_github_works_without_hints_and_lint_explains_a_rule_that_needs_them(user, cli):
    user.config(user.mock("github", tools=catalog("github")).table(trustAnnotations=True))
    recipes = (ROOT / "docs/recipes.md").read_text("utf-8")
    user.policy(re.search(r"## Read-only GitHub.*?```toml\n(.*?)```", recipes, re.S)[1])
    assert cli("check", "github", "get_issue", "--json")["decision"] == "allow"
    assert cli("lint", "policy", "--json") == []
    user.policy(rule("allow", mcpName="github", effect="read"))
    assert "No tool of github counts as read" in cli("lint", "policy", status=1)


def test_lint_knows_that_one_key_of_a_deny_is_enough(user, cli):
    both, one = {"reads": "*.crt", "writes": "*.crt"}, {"reads": "*.crt"}
    user.policy(rule("deny", priority=200, **one), rule("deny", **both))
    assert cli("lint", "policy", "--offline", "--json") == []
    user.policy(rule("deny", priority=200, **both), rule("deny", **one))
    assert "shadowed" in cli("lint", "policy", "--offline", status=1)
