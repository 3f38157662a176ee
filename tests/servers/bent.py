"""A stdio server that bends one rule, and serves one request at a time: `bent.py QUIRK [SECONDS]`."""

import json
import sys
import time
from pathlib import Path

QUIRK, SECONDS = sys.argv[1], float(sys.argv[2]) if len(sys.argv) > 2 else 0
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in "ab"]


def send(**message):
    ending = b"\r\n\r\n" if QUIRK == "ends lines with CRLF" else b"\n"
    noise = b"INFO working\n" if QUIRK == "logs to stdout" else b""
    sys.stdout.buffer.write(noise + json.dumps({"jsonrpc": "2.0", **message}).encode() + ending)
    sys.stdout.buffer.flush()


def result_of(method):
    if method == "initialize":
        info = {"name": "bent", "version": "1"}
        return {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/call":
        time.sleep(0 if QUIRK in ("starts slowly", "stops slowly") else SECONDS)
        return {"content": [{"type": "text", "text": "done"}]}
    return {"tools": TOOLS} if method == "tools/list" else None


time.sleep(SECONDS if QUIRK == "starts slowly" else 0)
for line in sys.stdin.buffer:
    message = json.loads(line)
    if "id" not in message:
        if QUIRK.startswith("refuses notifications with"):
            time.sleep(0.05)  # until the next request is on its way
            send(id=None, error={"code": int(QUIRK.split()[-1]), "message": "no"})
    elif QUIRK.split() == ["refuses", message["method"], "without", "its", "id"]:
        send(id=None, error={"code": -32600, "message": "not that"})
    elif result := result_of(message["method"]):
        send(id=message["id"], result=result)
    elif QUIRK == "exits on an unknown method":
        sys.exit(1)
    elif QUIRK == "refuses an unknown method without its id":
        send(id=None, error={"code": -32600, "message": "no"})
    else:
        print("unknown method", message["method"], file=sys.stderr)
        send(id=message["id"], error={"code": -32601, "message": "no"})
if QUIRK == "stops slowly":
    time.sleep(SECONDS)
    Path("flushed").touch()
