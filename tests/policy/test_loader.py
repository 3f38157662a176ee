import pytest

from sayso.base.errors import PolicyError
from sayso.policy.call import ToolCall
from sayso.policy.engine import PolicyEngine

DENY = '# Ours\n[[rule]]\ndecision = "deny"\n'


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ('toolname = "a"', "Did you mean 'toolName'"),
        ('server = "a"', "Did you mean 'mcpName'"),
        ("toolName = a", "quotes"),
        ("mcpToolName = 1", "must be"),
        ('mcpName = ""', "empty"),
        ("priority = 1000", "0 to 999"),
        ("priority = true", "0 to 999"),
        ('modes = ["auto_edit"]', "Did you mean 'autoEdit'"),
        ('effect = "reads"', "Did you mean 'read'"),
        ('interactive = "false"', "without quotes"),
        ('toolAnnotations = { readOnlyHint = "true" }', "without quotes"),
        ("argsPattern = '(a'", "not a valid regular expression"),
        ("argsPattern = '((a{999}){999}){999}'", "too large"),
        ('args.a = ["x"]', "oneOf"),
        ("args.a.b = 1", 'args."a.b"'),
        ('args.a = { undr = "/x" }', "Did you mean 'under'"),
        ('args.a = { under = "docs" }', "${project}/docs"),
        ('args.a = { under = "${HOME}/x" }', "only ~, ${project} and ${workspace}"),
        ('args.a = { host = "https://a.test/" }', "Leave out the scheme"),
        ('args.a = { glob = "*.{md,txt}" }', "Write a list"),
        ("args.a = { min = 2, max = 1 }", "Swap"),
        ("args.a = 2020-01-01", "a value must be"),
        ("[[rule]]", "no decision"),
        ("[[rules]]", "Did you mean 'rule'"),
        ("[[safety_checker]]", "does not support"),
        ("[mcpServers.a]", "config.toml"),
        ("[[test]]", "a test needs"),
        ("[test]", "double brackets"),
    ],
)
def test_an_error_names_file_line_and_fix(tmp_path, line, fix):
    path = tmp_path / "p.toml"
    path.write_text(DENY + line)
    with pytest.raises(PolicyError) as raised:
        PolicyEngine.load(user=[path])
    assert str(raised.value).startswith(f"{path}:4: ")
    assert fix in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(tmp_path, encoding):
    path = tmp_path / "p.toml"
    path.write_bytes(DENY.replace("\n", "\r\n").encode(encoding))
    rule = PolicyEngine.load(admin=str(path)).check(ToolCall("s", "t")).rule
    assert (rule.decision, rule.tier, rule.priority, rule.source) == ("deny", "admin", 100, f"{path}:2")


def test_a_folder(tmp_path):
    for name in ("b.toml", "a.toml", "notes.txt", "._a.toml"):
        (tmp_path / name).write_text(DENY)
    (tmp_path / "config.toml").write_text(f'mode = "plan"\n{DENY}[mcpServers.a]\ncommand = "a"')
    files = [rule.file for rule in PolicyEngine.load(user=[tmp_path], defaults=False).rules]
    assert files == [str(tmp_path / name) for name in ("a.toml", "b.toml", "config.toml")]


def test_a_missing_path_is_an_error(tmp_path):
    with pytest.raises(PolicyError, match="no such policy"):
        PolicyEngine.load(user=[tmp_path / "gone"])
