"""A server that writes down how it was started: `recording.py FILE [ARGUMENT]...`."""

import json
import os
import sys


def answer(request):
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "recording", "version": "1"},
    }
    tools = {"tools": [{"name": "nothing", "inputSchema": {"type": "object", "properties": {}}}]}
    result = {"initialize": hello, "tools/list": tools}.get(request.get("method"))
    outcome = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown method"}}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome})


def environment():
    """As it was given. Python adds to `os.environ` while it starts."""
    with open("/proc/self/environ") as file:
        return dict(item.split("=", 1) for item in file.read().split("\0") if item)


if __name__ == "__main__":
    with open(sys.argv[1], "w") as record:
        json.dump({"args": sys.argv[2:], "env": environment(), "cwd": os.getcwd()}, record)
    for line in sys.stdin:
        if "id" in (request := json.loads(line)):
            print(answer(request), flush=True)
