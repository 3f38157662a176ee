"""The remote link against small mocks that misbehave."""

import asyncio
import json
import ssl
from datetime import datetime

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from support import network
from support.remote import Failed, linked, mock
from support.remote import anyio_backend as anyio_backend

from sayso.base import jsontext
from sayso.base.wire import jsonrpc, sse
from sayso.net.transport import TransportError
from sayso.state.config.limits import Limits

pytestmark = pytest.mark.anyio
ERROR = {"code": -32000, "message": "no", "data": [1], "extra": True}


def result(message, **fields):
    return web.json_response(jsonrpc.response(message["id"], fields))


def error(id, status, **fields):
    return web.json_response({"jsonrpc": "2.0", "id": id, "error": ERROR | fields}, status=status)


async def stream(request, *chunks):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for chunk in chunks:
        await response.write(chunk if isinstance(chunk, bytes) else sse.encode(jsontext.dumps(chunk)))
    return response


class Server:
    """Keeps a legacy session, and leaves calls and GETs to the test."""

    def __init__(self, call=None, get=None):
        self.call, self.get, self.log, self.headers = call, get, [], []

    async def __call__(self, request):
        message = json.loads(await request.content.read() or "{}")
        what = message.get("method", request.method)
        if what == "notifications/initialized":
            await asyncio.sleep(0.05)
        self.log.append(what)
        self.headers.append(request.headers)
        if what == "initialize":
            answer = result(message, protocolVersion="2025-06-18")
            answer.headers["Mcp-Session-Id"] = "s1"
            return answer
        if what == "tools/call":
            return await self.call(request, message) if self.call else result(message)
        if what == "GET":
            return await self.get(request) if self.get else web.Response(status=405)
        return web.Response(status=202)


def answering(make):
    async def call(request, message):
        answer = make(request, message)
        return await answer if asyncio.iscoroutine(answer) else answer

    return Server(call)


async def one_call(server, modern=True, **options):
    async with mock(server) as origin, linked(origin, modern=modern, **options) as owner:
        if not modern:
            await owner.initialize()
        answer = await owner.call()
        assert not owner.ended.done()
    assert server.log.count("tools/call") == 1
    return answer


@pytest.mark.parametrize("status", [405, 404, 400])
async def test_a_session_runs_in_order_without_a_stream_and_is_deleted(status):
    async def get(request):
        return web.Response(status=status)

    server = Server(get=get)
    assert await one_call(server, modern=False, headers={"X-Key": "k", "mcp-session-id": "mine"}) == {}
    assert server.log == ["initialize", "notifications/initialized", "GET", "tools/call", "DELETE"]
    sent = [
        (one.get("Mcp-Session-Id"), one.get("MCP-Protocol-Version"), one["X-Key"]) for one in server.headers
    ]
    assert sent == [(None, None, "k")] + [("s1", "2025-06-18", "k")] * 4


async def test_a_modern_call_carries_its_own_headers_whatever_is_configured():
    server = Server()
    async with mock(server) as origin, linked(origin, modern=True, headers={"MCP-NAME": "other"}) as owner:
        await owner.request("tools/call", {"name": "go"}, {"Mcp-Param-A": "1"})
    mirrored = {name.lower(): value for name, value in server.headers[0].items() if "mcp-" in name.lower()}
    assert mirrored == {
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
        "mcp-name": "go",
        "mcp-param-a": "1",
    }


@pytest.mark.parametrize("streamed", [False, True])
async def test_odd_values_and_ten_megabytes_arrive_intact_both_ways(streamed):
    def echo(request, message):
        answer = jsonrpc.response(message["id"], message["params"]["arguments"])
        return stream(request, b": hi\n\ndata: noise\n\n", answer) if streamed else web.json_response(answer)

    values = {"big": 2**70, "half": "\ud800", "unknown": {"a": None}, "long": "x" * 10_000_000}
    async with mock(answering(echo)) as origin, linked(origin, modern=True) as owner:
        assert await owner.call(**values) == values


@pytest.mark.parametrize(
    ("id", "status"), [(None, 400), ("server-error", 403), (1, 404), (None, 200), (1, 500)]
)
async def test_an_error_body_is_the_response(id, status):
    assert await one_call(answering(lambda *_: error(id, status))) == {"error": ERROR}


def hang_up(request, message):
    request.transport.abort()
    return web.Response()


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda *_: web.Response(status=502, text="<html>"), "answered HTTP 502"),
        (lambda *_: web.Response(status=429, text="slow\x1b down"), "HTTP 429: slow\\u001b down"),
        (lambda *_: error(None, 500), "HTTP 500: no"),
        (lambda *_: web.Response(status=202), "no response to the request"),
        (lambda *_: web.Response(text="<html>", content_type="text/html"), "text/html"),
        (lambda *_: web.Response(text='{"result": ', content_type="application/json"), "not valid JSON"),
        (lambda *_: result({"id": 99}), "no response to the request"),
        (lambda *_: result({"id": 1}, text="x" * 50_000), "limits.maxMessageBytes"),
        (lambda request, _: stream(request, {"result": "x" * 50_000, "id": 1}), "limits.maxMessageBytes"),
        (lambda request, _: stream(request, b'data: {"result": nope}\n\n'), "not valid JSON"),
        (lambda request, _: stream(request, b"id: 1\ndata:\n\ndata: {"), "ended its stream"),
        (lambda *_: web.Response(status=307, headers={"Location": "/again"}), "redirects to /again"),
        (lambda *_: web.Response(status=303, headers={"Location": "/again"}), "redirects to /again"),
        (hang_up, "broke before it answered"),
    ],
)
async def test_a_call_that_may_have_run_fails_clearly_and_is_not_repeated(make, reason):
    failed = await one_call(answering(make), limits=Limits(max_message_bytes=20_000))
    assert reason in failed.reason and failed.unsent is False


async def test_a_call_is_not_repeated_when_a_reused_connection_breaks():
    assert (await one_call(answering(hang_up), modern=False)).unsent is False


async def test_a_message_that_cannot_be_encoded_fails_alone():
    deep = []
    deep.append(deep)
    async with mock(Server()) as origin, linked(origin, modern=True) as owner:
        call = owner.call(deep=deep)
        assert not call.done() and (await call).unsent
        assert await owner.call() == {}


async def test_an_id_that_comes_back_as_text_still_answers_its_call():
    assert await one_call(answering(lambda _, message: result({"id": str(message["id"])}))) == {}


async def test_a_batch_from_the_server_is_taken_apart():
    batch = [jsonrpc.notification("notifications/message"), jsonrpc.response(1, {"a": 1})]
    assert await one_call(answering(lambda request, _: stream(request, batch))) == {"a": 1}


async def test_no_server_means_unsent_and_the_reason_keeps_the_url_secret():
    port = network.free_port()
    async with linked(f"http://me:secret@127.0.0.1:{port}/secret?key=secret", modern=True) as owner:
        fix = "check the port, and that the server is running"
        assert await owner.call() == Failed(
            f"cannot connect to http://127.0.0.1:{port}: connection refused; {fix}", True
        )
        server = Server()
        async with mock(server, port):
            assert await owner.call() == {}
    assert server.headers[0]["Authorization"] == "Basic bWU6c2VjcmV0"


@pytest.mark.parametrize(
    "refuse",
    [
        lambda *_: web.Response(status=404),
        lambda _, message: error(message["id"], 404, message="Session not found"),
        lambda *_: error(None, 400, message="Bad Request: No valid session ID provided"),
    ],
)
async def test_every_call_that_meets_an_expired_session_is_unsent_and_the_link_ends(refuse):
    server = answering(refuse)
    async with mock(server) as origin, linked(origin) as owner:
        await owner.initialize()
        failures = await asyncio.gather(*(owner.call() for _ in range(10)))
        assert failures == [Failed(await owner.ended, True)] * 10
    assert "DELETE" not in server.log


async def test_a_call_that_was_running_when_the_session_expired_is_not_unsent():
    async def call(request, message):
        if message["params"]["name"] == "slow":
            await stream(request, jsonrpc.notification("notifications/progress"))
            await asyncio.Future()
        return web.Response(status=404)

    async with mock(Server(call)) as origin, linked(origin) as owner:
        await owner.initialize()
        slow = owner.call("slow")
        await owner.heard.get()
        assert ((await owner.call()).unsent, (await slow).unsent) == (True, False)


async def test_a_404_that_answers_the_call_does_not_end_the_session():
    server = answering(lambda _, message: error(message["id"], 404))
    assert await one_call(server, modern=False) == {"error": ERROR}


async def test_a_stream_that_cannot_be_resumed_fails_its_call():
    server = answering(lambda request, _: stream(request, b"id: 7\ndata:\n\n"))
    failed = await one_call(server, modern=False)
    assert "HTTP 405" in failed.reason and failed.unsent is False
    assert server.headers[-2]["Last-Event-ID"] == "7"


async def test_the_sessions_stream_is_taken_up_where_it_broke_until_the_session_ends():
    places = []

    async def get(request):
        places.append(request.headers.get("Last-Event-ID"))
        if len(places) > 2:
            return web.Response(status=404)
        notice = jsontext.dumps(jsonrpc.notification(f"n{len(places)}"))
        return await stream(request, sse.encode(notice, id=str(len(places))), b"id: cut\ndata: {")

    async with mock(Server(get=get)) as origin, linked(origin) as owner:
        await owner.initialize()
        assert [(await owner.heard.get())[0].method for _ in range(2)] == ["n1", "n2"]
        assert "session" in await owner.ended
    assert places == [None, "1", "2", None]


async def test_a_call_abandoned_before_it_left_never_leaves():
    server = Server()
    async with mock(server) as origin, linked(origin) as owner:
        await owner.initialize()
        owner.call()
        owner.link.abandon(owner.last_id)
        await owner.call()
    assert server.log.count("tools/call") == 1 and "notifications/cancelled" not in server.log


@pytest.mark.parametrize("how", ["redirect", "endpoint"])
async def test_nothing_goes_to_another_origin(how):
    other = Server()

    async def lead_away(request):
        if how == "redirect":
            return web.Response(status=307, headers={"Location": elsewhere})
        if request.method == "POST":
            return web.Response(status=405)
        return await stream(request, sse.encode(elsewhere.encode(), name="endpoint"))

    async with mock(other) as elsewhere, mock(lead_away) as origin, linked(origin) as owner:
        assert "another origin" in (await owner.initialize()).reason
    assert other.log == []


async def test_a_wrong_path_is_reported_as_the_first_refusal():
    async def nothing(request):
        return web.Response(status=404, text=f"Cannot {request.method}")

    async with mock(nothing) as origin:
        async with linked(origin) as owner:
            assert (await owner.initialize()).reason.startswith(
                f"{origin} answered HTTP 404: Cannot POST; check"
            )
        with pytest.raises(TransportError, match="HTTP 404: Cannot GET"):
            async with linked(origin, sse=True):
                pass


@pytest.mark.parametrize(
    ("headers", "advice"), [({}, "run `sayso login http"), ({"Authorization": "x"}, "correct")]
)
async def test_a_401_says_what_to_do(headers, advice):
    failed = await one_call(answering(lambda *_: error(None, 401)), headers=headers)
    assert advice in failed.reason and "sayso login" in failed.reason and failed.unsent


@pytest.mark.parametrize(
    ("url", "headers", "reason"),
    [
        ("127.0.0.1:{}/mcp", {}, "URL must look like"),
        ("http://127.0.0.1:99999/", {}, "URL must look like"),
        ("http://127.0.0.1:{}", {"X-Key: secret": ""}, "not a valid header name"),
        ("http://127.0.0.1:{}", {"X-Key": "secret\r\nOther: 1"}, "X-Key holds a line end"),
    ],
)
async def test_bad_settings_are_refused_without_showing_secrets(url, headers, reason):
    with pytest.raises(TransportError, match=reason) as refusal:
        async with linked(url.format(network.free_port()), headers=headers):
            pass
    assert "secret" not in str(refusal.value)


async def test_a_proxy_from_the_environment_is_used_except_for_loopback(monkeypatch):
    proxy, direct = Server(), Server()
    async with mock(proxy) as address, mock(direct) as origin:
        monkeypatch.setenv("http_proxy", address.replace("//", "//me:secret@"))
        monkeypatch.setenv("no_proxy", "")
        for url in (origin, origin.replace("127.0.0.1", "far.localhost")):
            async with linked(url, modern=True) as owner:
                assert await owner.call() == {}
    assert direct.log == proxy.log == ["tools/call"]
    headers = proxy.headers[0]
    assert headers["Host"].startswith("far.") and headers["Proxy-Authorization"] == "Basic bWU6c2VjcmV0"


async def test_a_certificate_that_nobody_vouches_for_is_refused(tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    dates = datetime(2020, 1, 1), datetime(2100, 1, 1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates).sign(key, hashes.SHA256())
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (tmp_path / "both.pem").write_bytes(secret + certificate.public_bytes(Encoding.PEM))
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Server()
    context.load_cert_chain(tmp_path / "both.pem")
    async with mock(server, ssl=context) as origin, linked(origin, modern=True) as owner:
        failed = await owner.call()
    assert "certificate is not trusted" in failed.reason and failed.unsent and server.log == []


async def test_a_thousand_calls_are_all_in_flight_at_once():
    everyone = asyncio.Barrier(1000)

    async def call(request, message):
        await everyone.wait()
        return result(message, **message["params"]["arguments"])

    async with mock(Server(call)) as origin, linked(origin, modern=True) as owner:
        assert await asyncio.gather(*(owner.call(n=n) for n in range(1000))) == [
            {"n": n} for n in range(1000)
        ]


async def test_a_pause_holds_the_server_back_and_loses_nothing():
    written = 0

    async def flood(request, message):
        nonlocal written
        response = await stream(request)
        event = sse.encode(jsontext.dumps(jsonrpc.notification("n", {"text": "x" * 100_000})))
        for written in range(500):  # noqa: B007
            await response.write(event)
        await response.write(sse.encode(jsontext.dumps(jsonrpc.response(message["id"], {}))))
        return response

    async with mock(Server(flood)) as origin, linked(origin, modern=True) as owner:
        owner.link.pause(True)
        call, before = owner.call(), None
        while not written or written != before:
            before = written
            await asyncio.sleep(0.2)
        assert written < 250 and owner.heard.empty()
        owner.link.pause(False)
        assert await call == {} and owner.heard.qsize() == 500


async def test_a_server_that_takes_no_bytes_is_congested_until_it_does():
    reading, server = asyncio.Event(), Server()

    async def stall(request):
        await reading.wait()
        return await server(request)

    async with mock(stall) as origin, linked(origin, modern=True) as owner:
        call = owner.call(text="x" * 48_000_000)
        assert await owner.congestion.get() is True
        reading.set()
        assert await call == {} and await owner.congestion.get() is False
