import pytest

from sayso.policy.call import Context, ToolCall
from sayso.policy.engine import PolicyEngine
from sayso.policy.rule import PolicyRule


def reading(args, keys, workspace=None):
    """Whether a condition serves both allow and deny, only deny, or neither."""
    call, context = ToolCall("s", "t", args), Context(workspace=workspace)
    matched = [
        PolicyEngine([PolicyRule(decision=decision, **keys)]).check(call, context).decision == decision
        for decision in ("allow", "deny")
    ]
    return {(True, True): "yes", (False, True): "deny only", (False, False): "no"}[tuple(matched)]


def of_value(condition, value, workspace=None):
    return reading({"x": value}, {"args": {"x": condition}}, workspace)


@pytest.mark.parametrize(
    ("condition", "value", "expected"),
    [
        ("a", "a", "yes"),
        ("a", "A", "no"),
        (1, 1.0, "yes"),
        (1, True, "deny only"),
        (True, "true", "deny only"),
        (True, False, "no"),
        ("a", None, "deny only"),
        ("a", {"b": "a"}, "deny only"),
        ("a", ["a", ["a"]], "yes"),
        ("a", ["a", "b"], "deny only"),
        ("a", ["b", "c"], "no"),
        ("a", [], "no"),
        ({"oneOf": ["a", 2]}, 2, "yes"),
        ({"oneOf": ["a", 2]}, "b", "no"),
        ({"min": 1, "max": 10}, 10, "yes"),
        ({"min": 1, "max": 10}, 10.5, "no"),
        ({"min": 1}, 10**400, "yes"),
        ({"max": 10}, "5", "deny only"),
        ({"max": 10}, float("nan"), "deny only"),
        ({"glob": "*.md"}, "a/b.md", "yes"),
        ({"glob": "*.md"}, "a.md\n", "no"),
        ({"glob": "src/**/*.py"}, "src/a.py", "yes"),
        ({"glob": "docs/*"}, "docs/../secret", "deny only"),
        ({"glob": "/etc/*"}, "/tmp/../etc/passwd", "deny only"),
        ({"glob": "*a*a*a*a*a*a*b"}, "a" * 5000, "no"),
        ({"regex": "^v\\d+$"}, "v12", "yes"),
        ({"regex": "^v\\d+$"}, "v12\n", "no"),
        ({"regex": "^v\\d+$"}, "v١", "no"),
        ({"regex": "(?i)drop.*table"}, "DROP\nTABLE", "deny only"),
        ({"regex": "^(?!.*drop)"}, "select 1;\ndrop", "deny only"),
        ({"regex": "(?i)^é$"}, "É", "yes"),
        ({"regex": "^a{,2}$"}, "aa", "no"),
        ({"regex": "^(a|aa)+$"}, "a" * 80 + "!", "deny only"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_values(condition, value, expected):
    assert of_value(condition, value) == expected


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({"a": {"b": 1}}, "yes"),
        ({"a.b": 1}, "yes"),
        ({"a": [{"b": 1}, {"b": 1}]}, "yes"),
        ({"a": [{"b": 1}, {}]}, "deny only"),
        ({"a.b": 1, "a": {"b": 2}}, "deny only"),
        ({"a": '{"b": 1}'}, "deny only"),
        ({"a": {"c": 1}}, "no"),
        ({}, "no"),
    ],
)
def test_nested_keys(args, expected):
    assert reading(args, {"args": {"a.b": 1}}) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("{}/docs", "yes"),
        ("{}/docs/new/a.md", "yes"),
        ("{}//docs/./sub/../a.md", "yes"),
        ("{}/way-in/a.md", "yes"),
        ("~/docs/a.md", "yes"),
        ("{}/docs-private/a.md", "no"),
        ("{}/docs/../a.md", "no"),
        ("{}/docs/way-out/a.md", "deny only"),
        ("{}/docs/way-out/../a.md", "deny only"),
        ("{}/docs/deep/../../a.md", "deny only"),
        ("{}/docs/dangling", "deny only"),
        ("{}/docs/loop/../way-out/a.md", "deny only"),
        ("docs/a.md", "deny only"),
        ("{}/docs/a\0", "deny only"),
        ("{}/docs/\ud800", "deny only"),
    ],
    ids=ascii,
)
def test_under(scratch_home, path, expected):
    docs = scratch_home / "docs"
    (docs / "sub/sub").mkdir(parents=True)
    (scratch_home / "other").mkdir()
    (scratch_home / "way-in").symlink_to(docs)
    for name, target in {
        "way-out": "../other",
        "deep": "sub/sub",
        "dangling": "../new",
        "loop": "loop",
    }.items():
        (docs / name).symlink_to(target)
    for folder in ("${workspace}", "~/docs/"):
        assert of_value({"under": folder}, path.format(scratch_home), str(docs)) == expected


def test_under_sees_a_link_made_after_the_last_call(tmp_path):
    engine = PolicyEngine([PolicyRule(decision="allow", args={"path": {"under": str(tmp_path)}})])
    call = ToolCall("s", "t", {"path": str(tmp_path / "a/b")})
    assert engine.check(call).decision == "allow"
    (tmp_path / "a").symlink_to(tmp_path.parent)
    assert engine.check(call).decision == "ask_user"


@pytest.mark.parametrize(
    ("host", "url", "expected"),
    [
        ("example.com", "HTTPS://user:pw@Example.COM.:8443/a?b#c", "yes"),
        ("example.com", "https://example.com@other.test/", "no"),
        ("example.com", "https://example.com:80@other.test/", "no"),
        ("example.com", "https://other.test#@example.com", "no"),
        ("example.com", "https://example.com.other.test", "no"),
        ("example.com", "https://notexample.com", "no"),
        ("example.com", "https://exаmple.com", "no"),
        ("example.com", "https://a.example.com", "no"),
        ("*.example.com", "https://a.b.example.com", "yes"),
        ("*.example.com", "https://example.com", "no"),
        ("example.com", "https://other.test\\@example.com", "deny only"),
        ("example.com", "https://exam\tple.com", "deny only"),
        ("example.com", "https://%65xample.com", "deny only"),
        ("example.com", "https://ｅxample.com", "deny only"),
        ("example.com", "example.com/a", "deny only"),
        ("bücher.test", "https://xn--bcher-kva.test", "yes"),
        ("localhost", "file://localhost/etc/passwd", "deny only"),
        ("localhost", "javascript://localhost/%0aalert(1)", "deny only"),
        ("localhost:3000", "http://localhost:3001", "no"),
        ("localhost:443", "https://localhost", "yes"),
        ("127.0.0.1", "http://0x7f.1/", "deny only"),
        ("127.0.0.1", "http://[::ffff:127.0.0.1]/", "deny only"),
        ("::1", "http://[0:0::1]:80/", "yes"),
    ],
)
def test_host(host, url, expected):
    assert of_value({"host": host}, url) == expected


def test_many_slow_matches_share_one_time_limit():
    # Without the shared limit this takes minutes, and the test's own time-out ends it.
    rules = [PolicyRule(decision="allow", args_pattern="(a|aa)+$") for _ in range(2000)]
    assert PolicyEngine(rules).check(ToolCall("s", "t", {"x": "a" * 5000})).decision == "ask_user"


@pytest.mark.parametrize("value", [{1, 2}, b"x", float("inf"), {1: 2}], ids=str)
def test_arguments_that_are_not_json_cannot_be_judged(value):
    assert reading({"x": value}, {"args_pattern": "x"}) == "deny only"


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({"tags": '["x", "secret"]'}, "deny only"),
        ({"tags": '["x"]'}, "no"),
        ({"tags": "[1, {}]"}, "no"),
        ({"Tags": "secret"}, "deny only"),
        ({"tags": "secret", "TAGS": "x"}, "deny only"),
        ({"tags": "x", "tagſ": "secret"}, "deny only"),
        ({"tags": "x", "Tags": "y"}, "no"),
    ],
)
def test_a_reading_that_some_servers_take_puts_a_condition_in_doubt(args, expected):
    assert reading(args, {"args": {"tags": "secret"}}) == expected


def test_other_spellings_of_nested_keys_and_of_the_root_are_doubted():
    assert reading({"o": {"force": True, "Force": False}}, {"args": {"o.force": True}}) == "deny only"
    assert reading({"o": {"Force": True}}, {"args": {"o.force": True}}) == "deny only"
    assert of_value({"glob": "/etc/*"}, "//etc/x") == "deny only"
