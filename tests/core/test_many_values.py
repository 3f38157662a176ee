"""`limits.maxValues`: a message of many small values costs far more to parse than its size suggests."""

import json
import shutil
import sys

import pytest
from support import gateway, peers
from support.http_wire import fetch
from support.wire import ran

RUN = ("--mode", "yolo")


def call_with(count, item=b"[]"):
    head = b'{"jsonrpc":"2.0","id":"many","method":"tools/call","params":{"name":"write","arguments":{"a":['
    return head + (item + b",") * (count - 1) + item + b"]}}}"


def is_refused(client, message):
    client.write(message)
    return "limits.maxValues" in client.response("many").get("error", {}).get("message", "")


def test_a_million_empty_lists_are_refused_by_name_and_the_next_call_works(user):
    mock = user.mock()
    client = user.run(mock, *RUN)
    assert is_refused(client, call_with(1_000_000))
    assert ran(client.call("read")) and mock.calls() == ["read"]


@pytest.mark.parametrize("item", [b"[]", b"{}", b"0", b'""', b'{"k":null}'])
def test_the_limit_is_a_setting_and_counts_every_kind_of_value(user, item):
    user.config("[limits]\nmaxValues = 1000\n")
    client = user.run(user.mock(), *RUN)
    assert not is_refused(client, call_with(300, item))
    assert is_refused(client, call_with(1100, item))


def test_brackets_and_commas_inside_a_text_are_not_values(user):
    user.config("[limits]\nmaxValues = 1000\n")
    assert ran(user.run(user.mock(), *RUN).call("write", {"content": json.dumps([[], {}, '"\\'] * 5000)}))


def test_the_limit_holds_over_http(user):
    server = user.http("run", "--no-auth", *RUN, "--", *user.mock().argv)
    client = server.client()
    _, _, reply = fetch(server.port, body=call_with(1_000_000), headers=client.headers)
    assert b"limits.maxValues" in reply[:2000]
    assert ran(client.call("read"))


@pytest.mark.slow
def test_sixty_megabytes_of_them_are_refused_under_a_memory_cap(user, monkeypatch):
    if sys.platform != "linux" or not shutil.which("prlimit"):
        peers.missing("prlimit is not on PATH")
    monkeypatch.setattr(gateway, "SAYSO", ["prlimit", f"--data={1 << 30}", *gateway.SAYSO])
    client = user.run(user.mock(), *RUN)
    assert is_refused(client, call_with(20_000_000))
    assert ran(client.call("read"))
