"""Denies on files and hosts, for the many ways in which tools' arguments spell them."""

import json

import pytest

from sayso.policy.call import ToolCall
from sayso.policy.rule import PolicyRule
from sayso.policy.servers import recognize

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
