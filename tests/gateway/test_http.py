"""Serving over HTTP: who gets in, headers, sessions and streams."""

import json
import stat

import pytest
from support.gateway import tool
from support.http_wire import fetch
from support.network import free_port
from support.wire import ERAS, FORMS, MODERN, PREFIX, ran, text_of, until

META = {PREFIX + "protocolVersion": MODERN, PREFIX + "clientCapabilities": {}}
QUESTION = {"method": "elicitation/create", "params": {"message": "?", "requestedSchema": {}}}


def serving(user, mock, *flags):
    return user.http("run", "--name", mock.name, *flags, "--", *mock.argv)


def call(name, args=None):
    body = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": name, "arguments": args or {}, "_meta": META},
    }
    return body, {"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": name}


def test_a_token_is_required_and_web_pages_are_kept_out(user):
    mock = user.mock()
    port = serving(user, mock, "--mode", "yolo").port
    token_file = user.home / "token"
    assert (
        not stat.S_IMODE(token_file.stat().st_mode) & 0o077
        and not stat.S_IMODE(user.home.stat().st_mode) & 0o077
    )
    body, headers = call("read")
    good = headers | {"Authorization": f"Bearer {token_file.read_text().strip()}"}
    for changed, status in [
        (headers, 401),
        (headers | {"Authorization": "Bearer wrong"}, 401),
        (good | {"Origin": "http://evil.example"}, 403),
        (good | {"Origin": "null"}, 403),
        (good | {"Host": "evil.example"}, 403),
        (good | {"Content-Type": "text/plain"}, 415),
    ]:
        assert fetch(port, body=body, headers=changed)[0] == status, changed
    assert mock.calls() == []
    assert fetch(port, body=body, headers=good)[0] == fetch(port, "GET", "/healthz")[0] == 200


def test_the_token_may_come_from_the_environment_and_no_auth_is_for_loopback(user):
    mock = user.mock()
    user.env["SAYSO_TOKEN"] = "dummy"
    gateway = serving(user, mock)
    assert gateway.client(token="dummy").tools() and "dummy" not in gateway.stderr
    assert "loopback" in user.cli("serve", "--http", "0.0.0.0:1", "--no-auth", status=2).stderr
    assert "HOST:PORT" in user.cli("serve", "--http", "here", status=2).stderr
    assert "cannot listen" in user.cli("serve", "--http", f"127.0.0.1:{gateway.port}", status=1).stderr


def test_headers_must_agree_with_the_body_and_batches_are_refused(user):
    schema = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
    mock = user.mock(era="modern", tools=[tool("read", inputSchema=schema), tool("write")])
    port = serving(user, mock, "--no-auth", "--mode", "yolo").port
    body, headers = call("read", {"region": "eu"})
    for changed in [{}, {"Mcp-Param-Region": "us"}, {"Mcp-Param-Region": "eu", "Mcp-Name": "write"}]:
        status, _, answer = fetch(port, body=body, headers=headers | changed)
        assert (status, json.loads(answer)["error"]["code"]) == (400, -32020)
    assert (
        fetch(port, body=[call("write")[0]], headers=headers)[0]
        == fetch(port, body=b"{", headers=headers)[0]
        == 400
    )
    assert mock.calls() == []
    assert fetch(port, body=body, headers=headers | {"Mcp-Param-Region": "eu"})[0] == 200


@pytest.mark.parametrize("era", ERAS)
def test_session_is_offered_only_where_there_is_one_and_ends_with_it(user, era):
    gateway = serving(user, user.mock(), "--no-auth", "--wait", 0)
    client = gateway.client(era, FORMS)
    form, _ = client.asked(client.start_call("peek"))
    assert ("session" in form["params"]["requestedSchema"]["properties"]["decision"]["enum"]) == (
        era == "legacy"
    )
    if era == "legacy":
        assert ran(client.call_answering("session", "write")) and ran(client.call("write"))
        assert not ran(gateway.client().call("write"))
        assert fetch(gateway.port, "DELETE", headers=client.headers)[0] == 200
        assert client.response(client.start("ping"))["status"] == 404
        until(lambda: user.json("grants") == [])


@pytest.mark.parametrize("era", ERAS)
def test_closing_the_stream_of_a_held_call_withdraws_its_question(user, era):
    mock = user.mock()
    client = serving(user, mock, "--no-auth").client(era)
    id = client.start_call("write")
    user.questions()
    client.drop(id)
    user.questions(0)
    assert mock.calls() == []


def test_closing_the_stream_cancels_a_modern_call_at_the_server(user):
    mock = user.mock(era="modern")
    client = serving(user, mock, "--no-auth", "--mode", "yolo").client("modern")
    id = client.start_call("read", {"sleep": 60})
    until(mock.calls)
    client.drop(id)
    until(lambda: mock.seen("notifications/cancelled"))


def test_clients_that_use_the_same_ids_and_tokens_get_only_their_own(user):
    gateway = serving(user, user.mock(era="modern"), "--no-auth", "--mode", "yolo")
    clients = [gateway.client(era) for era in ERAS * 2]
    ids = [
        one.start_call("read", {"sleep": 0.3, "progress": [n]}, _meta={"progressToken": 1})
        for n, one in enumerate(clients)
    ]
    for n, (client, id) in enumerate(zip(clients, ids, strict=True)):
        assert client.result(id)["structuredContent"]["params"]["arguments"]["progress"] == [n]
        assert [one["params"] for one in client.inbox] == [{"progressToken": 1, "progress": n}]


def test_a_legacy_servers_request_that_could_be_for_two_sessions_is_refused(user):
    mock = user.mock()
    gateway = serving(user, mock, "--no-auth", "--mode", "yolo")
    one, other = gateway.client("legacy", FORMS), gateway.client("legacy", FORMS)
    one.start_call("read", {"sleep": 60})
    until(mock.calls)
    answer = other.call("read", {"ask": QUESTION})["structuredContent"]["answer"]
    assert "cannot tell" in answer["error"]["message"] and one.inbox == []
    one.notify("notifications/cancelled", {"requestId": 2})


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.slow
def test_odd_and_large_messages_arrive_intact_through_http_on_both_sides(user, era):
    inner = serving(user, user.mock(era=era), "--no-auth", "--mode", "yolo")
    user.env["SAYSO_TOKEN"] = "dummy"
    client = user.http("run", "--mode", "yolo", "--url", inner.url).client(era, token="dummy")
    args = {"big": 2**70, "lone": "\udc00", "blob": "y" * (10 << 20), "size": 10 << 20}
    result = client.call("read", args)
    assert result["structuredContent"]["params"]["arguments"] == args and len(text_of(result)) == 10 << 20


def test_a_remote_server_that_restarted_gets_a_new_session_and_each_call_once(user):
    mock, port = user.mock(), free_port()
    remote = ["run", "--no-auth", "--mode", "yolo", "--", *mock.argv]
    first = user.http(*remote, port=port)
    client = user.start("run", "--mode", "yolo", "--url", first.url).open()
    assert ran(client.call("read"))
    assert first.close() == 0
    user.http(*remote, port=port)
    assert ran(client.call("write"))
    assert mock.calls() == ["read", "write"]
