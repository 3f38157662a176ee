"""The guess about arguments: the files and hosts that they spell, what they aim at, and their dangers."""

import json
import os

import pytest

from sayso.policy.call import ToolCall
from sayso.policy.rule import PolicyRule
from sayso.policy.servers import recognize
from sayso.policy.similar import similar_scope

YOLO = {"mode": "yolo"}


@pytest.fixture
def private(world):
    world.rules = [PolicyRule(decision="deny", reads=["*.crt", "*/vault/*", "~/Documents/taxes"])]
    world.file("vault/a")
    return world.file("../Documents/taxes/a.pdf")


def test_a_file_is_found_however_an_unknown_tool_spells_it(world, private):
    for args in (
        {"path": world.path("vault")},
        {"name": "my keys/old key.crt"},
        {"files": "a.txt, k.crt, b.txt"},
        {"files": "a.txt\nk.crt"},
        {"files": {private: 1}},
        {"params": json.dumps({"path": private})},
        {"dir": str(world.home / "Documents"), "name": "taxes/a.pdf"},
        {"args": [f"--key={private}"]},
        {"attachment": f"@{private}"},
        {"path": "k.crt:10"},
        {"url": f"sqlite:///{private}"},
        {"url": "view-source:file:///k.crt"},
        {"command": "cat taxes/a.pdf", "cwd": "../Documents"},
    ):
        assert world.mcp("tool", YOLO, **args).is_final_deny, args
    for args in ({"body": '["k.crt", "and"] so on'}, {"query": "what is k.crt"}, {"path": "taxes/other.pdf"}):
        assert world.mcp("tool", YOLO, **args).decision == "allow", args


def test_a_file_is_found_where_only_a_known_server_can_resolve_it(world, private):
    for path in ("Documents/taxes/a.pdf", "../taxes/a.pdf", json.dumps([private])):
        assert world.known("filesystem", "read_multiple_files", paths=path).is_final_deny, path
    assert world.known("filesystem", "read_file", path="a.pdf").decision == "allow"
    container = recognize("docker", ["run", "-v", f"{world.home}:/data", "mcp/filesystem"])
    call = ToolCall("files", "read_file", {"path": "/data/x/../Documents/taxes/a.pdf"})
    assert world.judge(call, known_server=container).is_final_deny
    world.rules = [PolicyRule(decision="deny", writes="~/Documents/taxes")]
    assert world.known("filesystem", "write_file", YOLO, path="taxes/new.pdf").is_final_deny


def test_spaces_around_a_path_hide_nothing(world, private):
    assert world.builtin("read", file_path=" ~/Documents/taxes/a.pdf").is_final_deny
    assert world.builtin("read", file_path=".env ").guard == "secret"
    assert world.builtin("write", {"mode": "autoEdit"}, file_path=".mcp.json\n").guard == "self-running"


def test_a_host_is_found_however_an_unknown_tool_spells_it(world):
    world.rules = [PolicyRule(decision="deny", hosts=["b.test", "*.b.test"])]
    for args in (
        *({"link": "b.test/x"}, {"url": "//b.test/x"}, {"url": "b.test/a b"}, {"target": "b.test:80"}),
        *({"x": "www.b.test"}, {"url": "ht\ntps://b.test"}, {"args": ["--url=https://b.test"]}),
        {"urls": "https://a.test/, https://b.test/"},
        {"params": '{"url": "https://b.test"}'},
        {"code": 'fetch("https://b.test/x")'},
        {"dsn": "jdbc:postgresql://b.test/db"},
    ):
        assert world.mcp("tool", YOLO, **args).is_final_deny, args
    assert world.known(
        "playwright", "browser_evaluate", YOLO, function="open('https://b.test')"
    ).is_final_deny
    assert world.known("mongodb", "connect", YOLO, connectionString="mongodb://b.test").is_final_deny


def test_a_deny_on_one_host_leaves_alone_what_is_no_request(world):
    world.rules = [PolicyRule(decision="deny", hosts="b.test")]
    for args in (
        *({"url": "about:blank"}, {"uri": "spotify:track:1"}, {"site_id": "12"}),
        *({"body": "https://a.test is down"}, {"body": "http: a protocol"}, {"body": "see https://b.test"}),
    ):
        assert world.mcp("tool", YOLO, **args).decision == "allow", args


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        *(("place_order", {"sku": "a"}), ("checkout", {}), ("book_flight", {}), ("pay_list", {})),
        *(("send", {"to": "x", "amount_cents": 5}), ("bill", {"total": 5, "currency": "usd"})),
        *(("execute_python", {"input": "x"}), ("bash", {"input": "x"}), ("spawn", {"argv": ["make"]})),
        *(("sudo_exec", {"command": "make"}), ("run", {"command": "rm", "args": ["-rf", "src"]})),
        *(("push", {"force": "true"}), ("push", {"flags": ["--force"]}), ("reset", {"mode": "hard"})),
        *(("git_clean", {}), ("delete_repository", {"name": "a"}), ("delete_item", {"path": "src"})),
        *(("query", {"query": "grant all on a to b"}), ("query", {"q": "/* x */ DROP FUNCTION f"})),
        *(("query", {"queries": ["drop table a"]}), ("graph", {"query": "MATCH (n) DETACH DELETE n"})),
    ],
)
def test_an_unsafe_call_of_an_unknown_tool_is_not_offered_similar(world, tool, args):
    assert similar_scope(world.mcp(tool, **args)) is None


@pytest.mark.parametrize(
    ("tool", "first", "like", "unlike"),
    [
        ("send", {"who": "Kim <kim@a.test>"}, {"body": "b"}, {"who": "Eve <eve@a.test>"}),
        ("send", {"data": '{"to": "kim"}'}, {"body": "b"}, {"data": '{"to": "eve"}'}),
        ("post", {"conversation_id": "C1"}, {"text": "b"}, {"conversation_id": "C2"}),
        ("delete_customer", {"id": 3}, {"reason": "b"}, {"id": 4}),
        ("share", {"file_id": 3}, {"public": False}, {"public": True}),
        ("query", {"query": "select 1"}, {"query": "select * from a"}, {"query": "lock a"}),
        (
            "crawl",
            {"urls": "https://a.test/"},
            {"urls": "https://a.test/b"},
            {"urls": "https://a.test/,http://b"},
        ),
        ("search", {"query": "insert coin"}, {"query": "--help flag"}, {"query": "drop table a"}),
        ("create_branch", {"repo": "a", "branch": "a"}, {"branch": "b"}, {"repo": "b"}),
        ("push", {"branch": "a"}, {"message": "b"}, {"branch": "main"}),
        ("transfer_issue", {"repo": "a"}, {"issue": 2}, {"repo": "b"}),
        ("run_command", {"command": "make"}, {"timeout": 2}, {"sudo": 1}),
    ],
)
def test_similar_fixes_what_aims_an_unknown_tool(world, tool, first, like, unlike):
    conditions = similar_scope(world.mcp(tool, **first)).conditions
    assert world.mcp(tool, **first | like).blockers[0].satisfies(conditions)
    assert not world.mcp(tool, **first | unlike).blockers[0].satisfies(conditions)


def test_a_value_cannot_pass_for_part_of_the_sentence(world):
    scope = similar_scope(world.mcp("send", to="kim, once.\n"))
    assert scope.sentence.startswith('Calls of send with to = "kim, once.\\n", whatever')


@pytest.mark.skipif(os.name == "nt", reason="POSIX paths")
@pytest.mark.parametrize("path", ["/dev/a", "/Volumes/Backup/a", "/mnt/c/Users/kim/a"])
def test_similar_never_covers_all_devices_a_disk_or_a_windows_home(world, path):
    assert similar_scope(world.builtin("write", file_path=path)).sentence.startswith(f"Edits of {path},")


def test_a_known_tool_that_may_discard_or_read_more_than_it_seems_to(world):
    checkout = lambda name: world.known("git", "git_checkout", repo_path=str(world.project), branch_name=name)  # noqa: E731
    assert similar_scope(checkout("release/1.x")) and not similar_scope(checkout("src/cart.py"))
    for everything in ("{ }", {"$and": [{}]}):
        assert not similar_scope(world.known("mongodb", "delete-many", database="a", filter=everything))
    template = world.known("kubernetes", "kubectl_get", resourceType="pods", output="go-template-file=.env")
    assert template.guard == "secret"
