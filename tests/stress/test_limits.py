"""Each limit at its default, with the gateway's memory capped. One request fails, and the next works."""

import http.client
import json
from contextlib import ExitStack, closing

import pytest
from rig.driver import Driver
from rig.links import Http
from rig.running import UPSTREAM
from support.gateway import rule
from support.http_wire import HttpWire, fetch
from support.peers import missing
from support.wire import ran, text_of, until

from sayso.state.config.limits import Limits

resource = pytest.importorskip("resource")

LIMITS = Limits()
MB = 1 << 20
CAP = 384 * MB  # of data, which counts 8 MB for each thread's stack
FLOOD = CAP + 64 * MB
USUAL_OPEN_FILES = 1024
HEAD = b'{"jsonrpc":"2.0","id":"odd","method":"tools/call","params":{"name":"echo","arguments":{"text":'
RUN = ("--name", "up", "--", *UPSTREAM, "3")


@pytest.fixture(autouse=True)
def capped(user, run_under):
    """sayso gets the cap and the usual number of open files. This process needs more, for its sockets."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    if before[1] < 10_000:
        missing("the hard limit on open files is under 10,000")
    resource.setrlimit(resource.RLIMIT_NOFILE, (10_000, before[1]))
    run_under("prlimit", f"--data={CAP}:", f"--nofile={USUAL_OPEN_FILES}:")
    user.policy(rule("allow", mcpName="up", toolName="echo"), rule("allow", mcpName="mock"))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.fixture(params=["stdio", "http"])
def connect(request, user):
    """Starts a gateway, and gives a client that needs no thread for each request."""
    with ExitStack() as stack:

        def connect(*args):
            if request.param == "stdio":
                gateway = client = user.start("run", *args)
            else:
                gateway = user.http("run", "--no-auth", *args)
                client = Driver(stack.enter_context(closing(Http(gateway.port))))
            stack.callback(gateway.process.kill)  # or it would wait for calls that never end
            return client.open()

        yield connect


def works(client):
    return text_of(client.call("echo", {"text": "still here"})) == "still here"


def refusal(client):
    """The first answer of any kind."""
    return json.dumps(client.take(lambda message: "method" not in message))


def flood():
    yield HEAD + b'"'
    yield from [b"x" * MB] * (FLOOD // MB)
    yield b'"}}}'


def test_message_bytes_over_stdio(user):
    client = user.start("run", *RUN).open()
    client.process.stdin.writelines(flood())
    client.write(b"")
    assert "limits.maxMessageBytes" in client.response("odd")["error"]["message"]
    assert works(client)


@pytest.mark.parametrize("declared", [True, False], ids=["content-length", "chunked"])
def test_message_bytes_over_http(user, declared):
    gateway = user.http("run", "--no-auth", *RUN)
    client = gateway.client()
    length = {"Content-Length": sum(map(len, flood()))} if declared else {}
    with closing(http.client.HTTPConnection("127.0.0.1", gateway.port, timeout=30)) as connection:
        connection.request("POST", "/mcp", flood(), client.headers | length)
        response = connection.getresponse()
        assert response.status == 413 and b"limits.maxMessageBytes" in response.read()
    assert works(client)


def test_message_bytes_from_a_server(user, connect):
    uncapped = ["prlimit", "--data=unlimited:", *user.mock().argv]
    client = connect("--name", "mock", "--", *uncapped)
    call = client.start_call("read", {"size": LIMITS.max_message_bytes})
    assert "limits.maxMessageBytes" in json.dumps(client.response(call))
    assert ran(client.call("read"))


@pytest.mark.parametrize("depth", [LIMITS.max_depth + 1, 5_000_000])
def test_depth(connect, depth):
    client = connect(*RUN)
    client.write(HEAD + b"[" * depth + b"]" * depth + b"}}}")
    assert "limits.maxDepth" in client.response("odd")["error"]["message"]
    assert works(client)


def test_calls_in_flight(connect):
    client = connect(*RUN)
    assert works(client)
    for _ in range(LIMITS.max_calls_in_flight + 1):
        client.start_call("echo", {"hang": True})
    assert "limits.maxCallsInFlight" in refusal(client)
    client.notify("notifications/cancelled", {"requestId": 3})
    until(lambda: "result" in client.response(client.start("ping")), "room for a request")
    assert works(client)


def test_open_questions(connect):
    client = connect("--wait", "0", *RUN)
    for start in range(0, LIMITS.max_open_questions, 100):
        calls = [client.start_call("tool_2", {"n": start + n}) for n in range(100)]
        assert all("pending" in text_of(client.result(id)) for id in calls)
    result = client.call("tool_2")
    assert not ran(result) and "limits.maxOpenQuestions" in text_of(result)
    assert works(client)


def test_sessions(user):
    gateway = user.http("run", "--no-auth", *RUN)
    first = gateway.client()
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": first.info}
    initialize = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    with ExitStack() as stack:
        for _ in range(LIMITS.max_sessions - 1):
            # An idle session would make room, so each keeps its stream open.
            session = fetch(gateway.port, body=initialize)[1]["Mcp-Session-Id"]
            stream = stack.enter_context(
                closing(http.client.HTTPConnection("127.0.0.1", gateway.port, timeout=30))
            )
            stream.request("GET", "/mcp", headers={"Mcp-Session-Id": session, "Accept": "text/event-stream"})
            assert stack.enter_context(stream.getresponse()).status == 200
        status, _, body = fetch(gateway.port, body=initialize)
        assert status == 503 and b"limits.maxSessions" in body
        assert works(first)


def test_caller_processes(user):
    # Lowered, since each caller costs a token and a process.
    user.config("[limits]\nmaxCallerProcesses = 2\n")
    tokens = [user.json("token", "create", f"caller{n}", "--role", "caller")["token"] for n in range(3)]
    mock = user.mock()
    gateway = user.http("run", "--name", "mock", "--", *mock.argv)
    busy = [gateway.client(token=token) for token in tokens[:2]]
    for client in busy:
        client.start_call("read", {"sleep": 100})
    until(lambda: len(mock.effects()) == 2, "both processes to be busy")
    third = HttpWire(gateway.port, "modern", token=tokens[2])
    assert "limits.maxCallerProcesses" in json.dumps(third.response(third.start_call("read")))
    assert ran(busy[0].call("read"))
    gateway.process.kill()  # or it would wait for the two calls
