"""A client that shows exactly what is on the wire, in either era."""

import itertools
import json
import subprocess
import sys
import threading
import time

PREFIX = "io.modelcontextprotocol/"
MODERN = "2026-07-28"
ERAS = ("legacy", "modern")
FORMS = {"elicitation": {"form": {}}}
PATIENCE = 90 if sys.platform == "win32" else 30  # under Wine, a first start compiles every module


def until(condition, what="the condition"):
    """Poll until `condition()` gives something, and return that."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def accept(decision):
    return {"action": "accept", "content": {"decision": decision}}


def text_of(result):
    return result["content"][0]["text"]


def ran(result):
    """Whether a tool result came from the server, and is not sayso's refusal."""
    return "content" in result and not result.get("isError")


class Wire:
    """What both transports share. A subclass sends with `write`, and gives what it reads to `heard`."""

    def __init__(self, era, capabilities=None, name="test-client"):
        self.era, self.capabilities, self.info = era, capabilities or {}, {"name": name, "version": "1"}
        self.inbox, self.all = [], []
        self._ids, self._arrived = itertools.count(1), threading.Condition()
        self._forms = {}

    def heard(self, message):
        with self._arrived:
            self.inbox.append(message)
            self.all.append(message)
            self._arrived.notify_all()

    def take(self, wanted):
        """Remove and return the first message that `wanted` accepts, or that has this method."""
        fits = wanted if callable(wanted) else lambda message: message.get("method") == wanted
        with self._arrived:
            found = self._arrived.wait_for(lambda: next(filter(fits, self.inbox), None), PATIENCE)
            assert found, f"no such message came; there are: {str(self.inbox)[:2000]}"
            self.inbox.remove(found)
            return found

    def open(self):
        if self.era == "modern":
            self.hello = self.request("server/discover")
        else:
            hello = {
                "protocolVersion": "2025-11-25",
                "capabilities": self.capabilities,
                "clientInfo": self.info,
            }
            self.hello = self.request("initialize", hello)
            self.notify("notifications/initialized")
        return self

    def start(self, method, params=None):
        id, params = next(self._ids), dict(params or {})
        if self.era == "modern":
            era = {
                "protocolVersion": MODERN,
                "clientCapabilities": self.capabilities,
                "clientInfo": self.info,
            }
            params["_meta"] = {PREFIX + key: value for key, value in era.items()} | params.get("_meta", {})
        self._forms[id] = method, params
        self.write({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        return id

    def notify(self, method, params=None):
        self.write({"jsonrpc": "2.0", "method": method, **({"params": params} if params else {})})

    def response(self, id):
        return self.take(lambda message: "method" not in message and message.get("id") == id)

    def result(self, id):
        response = self.response(id)
        assert "result" in response, response
        return response["result"]

    def request(self, method, params=None):
        return self.result(self.start(method, params))

    def error(self, method, params=None):
        response = self.response(self.start(method, params))
        assert "error" in response, response
        return response["error"]

    def start_call(self, tool, args=None, **params):
        return self.start("tools/call", {"name": tool, "arguments": args or {}, **params})

    def call(self, tool, args=None, **params):
        return self.result(self.start_call(tool, args, **params))

    def tools(self):
        return [tool["name"] for tool in self.request("tools/list")["tools"]]

    def asked(self, id):
        """The next request for input of the call `id`, and a function that answers it.

        That function returns the id on which the call's result will come.
        """
        if self.era == "legacy":
            request = self.take(lambda message: "method" in message and "id" in message)

            def reply(answer):
                self.write({"jsonrpc": "2.0", "id": request["id"], "result": answer})
                return id

            return request, reply
        result = self.result(id)
        assert result.get("resultType") == "input_required", result
        ((key, request),) = result["inputRequests"].items()
        method, params = self._forms[id]
        retry = {**params, "requestState": result["requestState"]}
        return request, lambda answer: self.start(method, {**retry, "inputResponses": {key: answer}})

    def call_answering(self, decision, tool, args=None):
        _, reply = self.asked(self.start_call(tool, args))
        return self.result(reply(accept(decision)))

    def listen(self, **wanted):
        """Hear of changes, as a legacy client does anyway."""
        if self.era == "modern":
            id = self.start("subscriptions/listen", {"notifications": wanted or {"toolsListChanged": True}})
            self.take("notifications/subscriptions/acknowledged")
            return id
        return None


class StdioWire(Wire):
    def __init__(self, argv, era, capabilities=None, *, stderr, name="test-client", **popen):
        super().__init__(era, capabilities, name)
        self._stderr = stderr
        with open(stderr, "ab") as errors:
            self.process = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, **popen
            )
        self.reading = threading.Event()
        self.reading.set()
        self.strays = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def stderr(self):
        return self._stderr.read_text(errors="replace")

    def write(self, message):
        self.process.stdin.write(
            (message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n"
        )
        self.process.stdin.flush()

    def close(self):
        self.reading.set()
        try:
            self.process.stdin.close()
        except OSError:
            self.process.kill()
        try:
            status = self.process.wait(PATIENCE)
        finally:
            self.process.kill()
        self._reader.join()
        self.process.stdout.close()
        assert not self.strays, "stdout must carry only JSON-RPC"
        return status

    def _read(self):
        while self.reading.wait() and (line := self.process.stdout.readline()):
            try:
                self.heard(json.loads(line.decode()))
            except ValueError:
                if line.endswith(b"\n"):
                    self.strays.append(line)
