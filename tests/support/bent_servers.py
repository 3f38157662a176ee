"""Remote servers that each bend one rule. Every one lists the tools `a` and `b`, and answers a call."""

import asyncio
import gzip
import json

from aiohttp import web

TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in "ab"]
SSE = {"Content-Type": "text/event-stream"}
SIGNED = "sig=a%2Fb%3A%7E%3D&key=x+y"

STREAMABLE = [
    "keeps every rule",
    "compresses",
    "starts its JSON with a BOM",
    "writes its content type in capitals",
    "answers in a batch",
    "writes its ids as 1.0",
    "ends lines with CR",
    "sends junk events before the answer",
    "splits data over lines",
    "never ends the stream of an answer",
    "answers 202, and then on the session's stream",
    "ends the stream, and answers on the session's stream",
    "ends the stream, and answers when it is resumed",
    "names the session only after the handshake",
    "renames the session",
    "answers notifications with 200 and an error",
    "answers notifications with 204",
    "never answers GET",
    "answers GET with a page",
    "answers GET with 500",
    "answers the probe with 500",
    "answers the probe with a page",
    "redirects with 307",
    "wants its query as written",
    "sends a header of 12 kB",
    "sends a header twice",
    "pings before it answers the handshake",
    "ends its list with an empty cursor",
    "has an empty cursor before its last page",
    "has a cursor that never moves",
    "keeps its place itself, under one cursor",
    "refuses the empty cursor that it gave",
    "needs a cookie",
]
OLD = [
    "old: keeps every rule",
    "old: pings before its endpoint",
    "old: logs before its endpoint",
    "old: moves its endpoint",
    "old: redirects its endpoint",
    "old: wants its endpoint's query as written",
    "old: names its endpoint relative to the stream",
    "old: answers POST with 500",
    "old: answers POST with a page",
    "old: answers POST with its stream",
]
QUIRKS = STREAMABLE + OLD


def url_of(quirk, origin):
    return f"{origin}/mcp" + (f"?{SIGNED}" if quirk == "wants its query as written" else "")


def event(message, head=""):
    return f"{head}data: {json.dumps(message)}\n\n".encode()


class BentServer:
    def __init__(self, quirk):
        self.quirk, self.session, self.calls = quirk, None, 0
        self._for_stream, self._pong, self._place = asyncio.Queue(), asyncio.Event(), 0
        self._endpoint = None

    async def __call__(self, request):
        message = json.loads(await request.content.read() or "{}")
        if self.quirk in OLD:
            return await self._old(request, message)
        if refusal := self._refusal(request, message):
            return refusal[0]
        if request.method == "GET":
            return await self._get(request)
        headers = self._headers(message)
        if "id" in message and "method" in message:
            return await self._answer(request, message, headers)
        self._pong.set()
        if self.quirk == "answers notifications with 200 and an error":
            return web.json_response(
                {"jsonrpc": "2.0", "id": None, "error": {"code": -32600, "message": "?"}}
            )
        return web.Response(status=204 if "204" in self.quirk else 202, headers=headers)

    def _refusal(self, request, message):
        method = message.get("method")
        if self.quirk == "redirects with 307" and request.path == "/mcp":
            return [web.Response(status=307, headers={"Location": "/mcp/"})]
        if self.quirk == "wants its query as written" and not request.raw_path.endswith(SIGNED):
            return [web.Response(status=403)]
        if method == "server/discover":
            page = web.Response(text="<html>", content_type="text/html")
            return [
                page
                if "probe with a page" in self.quirk
                else web.Response(status=500 if "probe" in self.quirk else 400)
            ]
        if method == "initialize":
            return None
        lost = self.quirk == "needs a cookie" and request.headers.get("Cookie") != "route=a/b+c=="
        return (
            [web.Response(status=404)]
            if lost or request.headers.get("Mcp-Session-Id") != self.session
            else None
        )

    def _headers(self, message):
        method, headers = message.get("method"), []
        named_at = "notifications/initialized" if "only after" in self.quirk else "initialize"
        if method == named_at or (method == "tools/list" and self.quirk == "renames the session"):
            self.session = method
            headers.append(("Mcp-Session-Id", method))
        return headers + {
            "needs a cookie": [("Set-Cookie", "route=a/b+c==; Path=/")],
            "sends a header of 12 kB": [("Content-Security-Policy", "x" * 12_000)],
            "sends a header twice": [("Server", "one"), ("Server", "two")],
        }.get(self.quirk, [])

    def _response(self, message):
        method, params = message["method"], message.get("params") or {}
        result = {}
        if method == "initialize":
            info = {"name": "bent", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
        elif method == "tools/list":
            result = self._page(params.get("cursor"))
        elif method == "tools/call":
            self.calls += 1
            result = {"content": [{"type": "text", "text": "done"}]}
        if result is None or method == "server/discover":
            return {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32602, "message": "no"}}
        id = float(message["id"]) if "1.0" in self.quirk else message["id"]
        return {"jsonrpc": "2.0", "id": id, "result": result}

    def _page(self, cursor):
        if self.quirk == "has an empty cursor before its last page":
            return {"tools": TOOLS[:1], "nextCursor": ""} if cursor is None else {"tools": TOOLS[1:]}
        if self.quirk == "keeps its place itself, under one cursor":
            self._place = 0 if cursor is None else self._place + 1
            return {"tools": [[], TOOLS[:1], TOOLS[1:], []][min(self._place, 3)], "nextCursor": "next"}
        if self.quirk == "refuses the empty cursor that it gave" and cursor == "":
            return None
        more = {"nextCursor": "" if "empty" in self.quirk else "same"} if "cursor" in self.quirk else {}
        return {"tools": TOOLS, **more}

    async def _answer(self, request, message, headers):
        answer, quirk = self._response(message), self.quirk
        if "and then on" in quirk or "and answers" in quirk:
            if message["method"] != "tools/call":
                return web.json_response(answer, headers=headers)
            asyncio.get_running_loop().call_later(0.02, self._for_stream.put_nowait, event(answer))
            first = b"id: 1\nretry: 10\ndata:\n\n" if "resumed" in quirk else b""
            return web.Response(status=202) if "202" in quirk else web.Response(body=first, headers=SSE)
        body = json.dumps([answer] if "batch" in quirk else answer).encode()
        if plain := {
            "compresses": (gzip.compress(body), [("Content-Encoding", "gzip")]),
            "starts its JSON with a BOM": (b"\xef\xbb\xbf" + body, []),
            "writes its content type in capitals": (body, []),
            "answers in a batch": (body, []),
        }.get(quirk):
            kind = (
                "Content-Type",
                "Application/JSON; Charset=UTF-8" if "capitals" in quirk else "application/json",
            )
            return web.Response(body=plain[0], headers=[*headers, kind, *plain[1]])
        response = web.StreamResponse(headers=[*headers, *SSE.items()])
        await response.prepare(request)
        if quirk == "pings before it answers the handshake" and message["method"] == "initialize":
            await response.write(event({"jsonrpc": "2.0", "id": "p", "method": "ping"}))
            await self._pong.wait()
        junk = b": hi\n\nevent: ping\ndata: 1\n\ndata: ping\n\ndata: [DONE]\n\ndata: {}\n\n"
        await response.write(
            {
                "ends lines with CR": event(answer).replace(b"\n", b"\r") + b":\r",
                "sends junk events before the answer": junk + event(answer),
                "splits data over lines": event(answer).replace(b", ", b",\ndata: "),
            }.get(quirk, event(answer))
        )
        if "never ends" in quirk:
            await asyncio.Future()
        return response

    async def _get(self, request):
        if self.quirk == "never answers GET":
            await asyncio.Future()
        if "session's stream" in self.quirk or request.headers.get("Last-Event-ID") == "1":
            return await self._stream(request, b": open\n\n")
        if self.quirk == "answers GET with a page":
            return web.Response(text="<html>", content_type="text/html")
        return web.Response(status=500 if self.quirk == "answers GET with 500" else 405)

    async def _stream(self, request, first):
        response = web.StreamResponse(headers=SSE)
        await response.prepare(request)
        await response.write(first)
        while True:
            await response.write(await self._for_stream.get())

    async def _old(self, request, message):
        quirk = self.quirk
        if request.path == "/mcp" and request.method == "POST":
            if "its stream" in quirk:
                response = web.StreamResponse(headers=SSE)
                await response.prepare(request)
                await response.write(b"event: endpoint\ndata: /nowhere\n\n")
                await asyncio.Future()
            page = web.Response(text="<html>", content_type="text/html")
            return page if "page" in quirk else web.Response(status=500 if "500" in quirk else 405)
        if request.path == "/mcp":
            self._endpoint = f"/messages?{SIGNED if 'query' in quirk else 'id=1'}"
            log = {
                "jsonrpc": "2.0",
                "method": "notifications/message",
                "params": {"level": "info", "data": 1},
            }
            early = (
                b"event: ping\ndata: now\n\n" if "pings" in quirk else event(log) if "logs" in quirk else b""
            )
            named = self._endpoint.lstrip("/") if "relative" in quirk else self._endpoint
            self._for_stream.put_nowait(f"event: endpoint\ndata: {named}\n\n".encode())
            return await self._stream(request, early or b": open\n\n")
        if "redirects" in quirk and request.path == "/messages":
            self._endpoint = "/messages/?id=1"
            return web.Response(status=307, headers={"Location": self._endpoint})
        if request.raw_path != self._endpoint:
            return web.Response(status=404)
        if "moves" in quirk and message.get("method") == "tools/list":
            self._endpoint = "/messages?id=2"
            self._for_stream.put_nowait(b"event: endpoint\ndata: /messages?id=2\n\n")
        if "id" in message and "method" in message:
            self._for_stream.put_nowait(event(self._response(message), "event: message\n"))
        return web.Response(status=202, text="Accepted")
