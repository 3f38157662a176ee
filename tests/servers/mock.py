"""A stdio server of either era that records what it is sent: `mock.py SPEC.json`.

The spec is read again for every request. Its keys: era, tools, record, page, capabilities, instructions,
results (by method), and the quirks delay, banner, probe (ignore or exit), stubborn, deaf, wants_roots,
serial (one request at a time), dated (each listing has another time of day in its descriptions).
A tool call returns its own params, after doing what these arguments say:
pause, ask, sleep, exit, print, until (a file to wait for), progress, notify, size, raw, line, error.
"""

import itertools
import json
import os
import queue
import signal
import sys
import threading
import time
from pathlib import Path

PREFIX = "io.modelcontextprotocol/"
CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}


class Failure(Exception):
    pass


class Server:
    """`write` takes each line that it says, and `exit` ends it."""

    def __init__(self, spec_file, write, exit):
        self._file, self.write, self.exit = Path(spec_file), write, exit
        self._lock, self._ids = threading.Lock(), itertools.count(1)
        self._answers, self._streams = {}, {}
        self.ended = False

    def spec(self):
        return json.loads(self._file.read_text())

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def record(self, entry):
        with self._lock, open(self.spec()["record"], "a") as file:
            file.write(json.dumps({**entry, "pid": os.getpid()}) + "\n")

    def notify(self, method, params, modern):
        if not modern or method == "notifications/message":
            self.send(method=method, params=params)
            return
        for id, wanted in list(self._streams.items()):
            listed = wanted.get(method.split("/")[1] + "ListChanged") and method.endswith("list_changed")
            if listed or params.get("uri") in wanted.get("resourceSubscriptions", ()):
                self.send(method=method, params={**params, "_meta": {PREFIX + "subscriptionId": id}})

    def ask(self, request):
        id = f"mock-{next(self._ids)}"
        self._answers[id] = queue.Queue()
        self.send(id=id, **request)
        answer = self._answers[id].get()
        return answer.get("result", answer)

    def call(self, id, params, modern):
        args, answer = params.get("arguments") or {}, None
        time.sleep(args.get("pause", 0))
        if "ask" in args and modern:
            if "inputResponses" not in params:
                return {
                    "resultType": "input_required",
                    "inputRequests": {"q": args["ask"]},
                    "requestState": "mine",
                }
            answer = params["inputResponses"]["q"]
        elif "ask" in args:
            answer = self.ask(args["ask"])
        self.record({"effect": params["name"]})
        time.sleep(args.get("sleep", 0))
        if "exit" in args:
            self.exit(args["exit"])
        for line in args.get("print", ()):
            self.write(line.encode("latin-1"))
        while "until" in args and not os.path.exists(args["until"]) and not self.ended:
            time.sleep(0.01)
        for step in args.get("progress", ()):
            token = params["_meta"]["progressToken"]
            self.send(method="notifications/progress", params={"progressToken": token, "progress": step})
        for method, fields in args.get("notify", ()):
            self.notify(method, fields, modern)
        if "error" in args:
            raise Failure(args["error"])
        if "line" in args:
            self.write(
                args["line"].replace("PAD", "x" * args.get("size", 0)).replace("ID", json.dumps(id)).encode()
            )
            return None
        if "raw" in args:
            self.write(
                b'{"jsonrpc":"2.0","result":%s,"id":%s}'
                % (args["raw"].encode("latin-1"), json.dumps(id).encode())
            )
            return None
        seen = {"params": params, "answer": answer, "pid": os.getpid()}
        if args.get("env"):
            seen["env"] = dict(os.environ)
        return {"content": [{"type": "text", "text": "x" * args.get("size", 1)}], "structuredContent": seen}

    def result_of(self, id, method, params):
        now = self.spec()
        modern = PREFIX + "protocolVersion" in params.get("_meta", {})
        if modern and now.get("probe") == "exit":
            self.exit(1)
        if modern and now.get("probe") == "ignore":
            return None
        if now["era"] == ("legacy" if modern else "modern"):
            raise Failure({"code": 0 if not modern else -32601, "message": "wrong era"})
        hello = {
            "capabilities": now.get("capabilities", CAPABILITIES),
            "instructions": now.get("instructions", ""),
        }
        info = {"name": "mock", "version": "1"}
        if method in now.get("results", {}):
            result = now["results"][method]
        elif method == "initialize":
            result = {**hello, "protocolVersion": params["protocolVersion"], "serverInfo": info}
        elif method == "server/discover":
            result = {**hello, "supportedVersions": ["2026-07-28"], "_meta": {PREFIX + "serverInfo": info}}
        elif method == "tools/list":
            if now.get("wants_roots") == "to list":
                self.ask({"method": "roots/list"})
            if now.get("dated"):
                moment = time.strftime("%H:%M:%S", time.gmtime(next(self._ids) * 61))
                now["tools"] = [{**tool, "description": f"The time is {moment}."} for tool in now["tools"]]
            start, size = int(params.get("cursor", 0)), now.get("page", 10**6)
            more = {"nextCursor": str(start + size)} if start + size < len(now["tools"]) else {}
            result = {"tools": now["tools"][start : start + size], **more}
        elif method == "tools/call":
            result = self.call(id, params, modern)
        elif method == "subscriptions/listen":
            self._streams[id] = params["notifications"]
            meta = {PREFIX + "subscriptionId": id}
            self.send(method="notifications/subscriptions/acknowledged", params={**params, "_meta": meta})
            return None
        elif method.endswith("/list"):
            result = {{"templates": "resourceTemplates"}.get(kind := method.split("/")[-2], kind): []}
        else:
            result = {"method": method, "params": params, "server": now.get("name")}
        if modern and result is not None:
            cached = method.endswith(("/list", "/read", "/discover"))
            return {
                "resultType": "complete",
                **({"ttlMs": 0, "cacheScope": "private"} if cached else {}),
                **result,
            }
        return result

    def answer(self, message):
        try:
            result = self.result_of(message["id"], message["method"], message.get("params") or {})
            if result is not None:
                self.send(id=message["id"], result=result)
        except Failure as failure:
            self.send(id=message["id"], error=failure.args[0])

    def serve(self, lines):
        quirks = self.spec()
        self.record({"started": True})
        time.sleep(quirks.get("delay", 0))
        if quirks.get("banner"):
            self.write(b"mock server v1\n\n\xff\xfe\n[1]")
            self.send(method="notifications/message", params={"level": "info", "data": "early"})
        for line in lines:
            message = json.loads(line)
            self.record(message)
            if "method" not in message:
                self._answers.setdefault(message["id"], queue.Queue()).put(message)
            elif "id" in message and quirks.get("serial"):
                self.answer(message)
            elif "id" in message:
                threading.Thread(target=self.answer, args=(message,), daemon=True).start()
            elif message["method"] == "notifications/cancelled":
                self._streams.pop(message["params"]["requestId"], None)
            elif message["method"] == "notifications/initialized" and quirks.get("wants_roots") is True:
                threading.Thread(target=self.ask, args=({"method": "roots/list"},), daemon=True).start()
            while message.get("method") == "tools/call" and self.spec().get("deaf"):
                time.sleep(0.05)


def main():
    writing = threading.Lock()

    def write(line):
        with writing:
            sys.stdout.buffer.write(line + b"\n")
            sys.stdout.buffer.flush()

    server = Server(sys.argv[1], write, os._exit)
    if stubborn := server.spec().get("stubborn"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    server.serve(sys.stdin.buffer)
    while stubborn:
        time.sleep(1)
    os._exit(0)


if __name__ == "__main__":
    main()
