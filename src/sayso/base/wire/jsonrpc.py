"""JSON-RPC envelopes. Requests are decoded and encoded again; results travel as raw bytes."""

from __future__ import annotations

import re
from typing import Any

import msgspec
from msgspec import Raw, Struct

from sayso.base.jsontext import Json, dumps, has_more_values, loads

RequestId = int | str

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022

MAX_VALUES = 500_000

_ABSENT = Raw()
_LF, _CR = b"\n\r"  # as numbers, which `in` finds much sooner than bytes
_LARGE = 1 << 16


class RpcError(Exception):
    """A request fails with this JSON-RPC error."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code, self.message = code, message
        self.body: Json = {"code": code, "message": message}
        if data is not None:
            self.body["data"] = data

    @classmethod
    def from_peer(cls, body: Any) -> RpcError:
        """A peer's error object, kept whole where it is well formed."""
        if not (isinstance(body, dict) and type(body.get("code")) is int):
            return cls(INTERNAL_ERROR, "the peer sent a malformed error", body)
        error = cls(body["code"], str(body.get("message", "")))
        error.body = {**body, "message": error.message}
        return error


class BadMessage(RpcError):
    """Bytes that are no usable message. Whatever could be read says who is left waiting."""

    def __init__(self, code: int, message: str, data: bytes = b"") -> None:
        super().__init__(code, message)
        self.id, self.is_response = _salvage(data)


class Message(Struct, gc=False):
    """A request (id and method), a notification (method) or a response (neither, or id)."""

    jsonrpc: str = ""
    id: RequestId | None = None
    method: str | None = None
    params: Json | None = None
    result: Raw = _ABSENT
    error: Any = None


class _Envelope(Struct, gc=False):
    """A message whose values are left unread."""

    jsonrpc: str = ""
    id: RequestId | None = None
    method: str | None = None
    params: Raw = _ABSENT
    result: Raw = _ABSENT
    error: Raw = _ABSENT


_decode_envelope = msgspec.json.Decoder(_Envelope).decode
_decode_message = msgspec.json.Decoder(Message).decode


def decode(data: bytes, max_depth: int, max_values: int = MAX_VALUES) -> Message:
    """One message, or BadMessage. Its result is valid UTF-8 on one line."""
    try:
        try:
            message = _decode_message(data) if len(data) <= max_values else _decode_large(data, max_values)
        except (msgspec.DecodeError, UnicodeDecodeError):
            _check_values(data, max_values, data)
            message = _decode_slowly(data)
    except RecursionError:
        raise _too_deep(data, max_depth) from None
    except MemoryError:
        raise BadMessage(INTERNAL_ERROR, "sayso has too little memory to read the message", data) from None
    if message.method is not None:
        if message.jsonrpc != "2.0":
            raise BadMessage(INVALID_REQUEST, 'a message needs "jsonrpc": "2.0"', data)
        if message.id is None and b'"id"' in data and "id" in loads(data):
            raise BadMessage(INVALID_REQUEST, "a request's id must not be null")
        # Counting brackets is far cheaper than the walk, and nearly always settles it.
        if (
            len(data) > 2 * max_depth
            and data.count(b"{") + data.count(b"[") > max_depth
            and _deeper(message.params, max_depth)
        ):
            raise _too_deep(data, max_depth)
    elif message.result is not _ABSENT:
        if _LF in data or _CR in data or not data.isascii():
            message.result = _cleaned(bytes(message.result))
    elif message.error is None:
        raise BadMessage(INVALID_REQUEST, "a message needs a method, a result or an error", data)
    return message


def large_pieces(message: Json) -> tuple[bytes | memoryview, ...] | None:
    """A response with a large result, in parts, so that the result is not copied."""
    result = message["result"]
    if type(result) is not Raw or len(result) < _LARGE:
        return None
    return b'{"jsonrpc":"2.0","id":%s,"result":' % dumps(message["id"]), memoryview(result), b"}"


def request(id: RequestId, method: str, params: Json | None = None) -> Json:
    message: Json = {"jsonrpc": "2.0", "id": id, "method": method}
    if params is not None:
        message["params"] = params
    return message


def notification(method: str, params: Json | None = None) -> Json:
    message: Json = {"jsonrpc": "2.0", "method": method}
    if params is not None:
        message["params"] = params
    return message


def response(id: RequestId, result: Json | Raw) -> Json:
    return {"jsonrpc": "2.0", "id": id, "result": result}


def failure(id: RequestId | None, error: RpcError) -> Json:
    return {"jsonrpc": "2.0", "id": id, "error": error.body}


def _decode_large(data: bytes, max_values: int) -> Message:
    """A result travels on as raw bytes, so only the other parts must keep to the limit on values."""
    envelope = _decode_envelope(data)
    if envelope.params is _ABSENT and envelope.error is _ABSENT:
        return Message(envelope.jsonrpc, envelope.id, envelope.method, None, envelope.result)
    _check_values(envelope.params, max_values, data)
    _check_values(envelope.error, max_values, data)
    return _decode_message(data)


def _check_values(part: bytes | Raw, limit: int, data: bytes) -> None:
    if has_more_values(part, limit):
        problem = f"the message has too many values (limits.maxValues = {limit})"
        raise BadMessage(INVALID_REQUEST, problem, data)


def _decode_slowly(data: bytes) -> Message:
    """What msgspec refuses: lone surrogates, which are valid JSON, and sloppy responses.

    A response is repaired (bad UTF-8 replaced, NaN made null), because dropping it would hang a call.
    A request is not: sayso would judge something other than what was sent.
    """
    import json
    import math

    repairs: list[str] = []

    def number(text: str) -> float | None:
        if math.isfinite(value := float(text)):
            return value
        repairs.append(f"{text[:20]} is not a JSON number")
        return None

    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        repairs.append("it is not valid UTF-8")
        text = data.decode("utf-8-sig", "replace")
    try:
        value = json.loads(text, parse_constant=number, parse_float=number)
    except ValueError as problem:
        raise BadMessage(PARSE_ERROR, f"the message is not valid JSON: {problem}", data) from None
    if isinstance(value, list):
        raise BadMessage(INVALID_REQUEST, "batches are not supported; send each message by itself")
    if not isinstance(value, dict):
        raise BadMessage(INVALID_REQUEST, "a message must be a JSON object")
    if repairs and "method" in value:
        raise BadMessage(PARSE_ERROR, f"the message is not valid JSON: {repairs[0]}", data)
    if "method" not in value and type(value.get("id")) is float and value["id"].is_integer():
        value["id"] = int(value["id"])  # some JSON libraries have only one kind of number
    for key, kinds in (("jsonrpc", (str,)), ("id", (int, str)), ("method", (str,)), ("params", (dict,))):
        if value.get(key) is not None and type(value[key]) not in kinds:
            code = INVALID_PARAMS if key == "params" else INVALID_REQUEST
            raise BadMessage(code, f'"{key}" has the wrong type', data)
    result = Raw(dumps(value["result"])) if "result" in value else _ABSENT
    return Message(
        value.get("jsonrpc") or "",
        value.get("id"),
        value.get("method"),
        value.get("params"),
        result,
        value.get("error"),
    )


def _cleaned(raw: bytes) -> Raw:
    # Inside valid JSON a literal line end can only be white space.
    raw = raw.replace(b"\n", b" ").replace(b"\r", b" ")
    try:
        raw.decode()
    except UnicodeDecodeError:
        raw = raw.decode(errors="replace").encode()
    return Raw(raw)


def _deeper(value: Any, limit: int) -> bool:
    level = [value]
    for _ in range(limit):
        level = [
            child
            for node in level
            for child in (node.values() if isinstance(node, dict) else node or ())
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True


def _too_deep(data: bytes, limit: int) -> BadMessage:
    return BadMessage(INVALID_REQUEST, f"the message is nested too deeply (limits.maxDepth = {limit})", data)


_STRING = rb'"(?:\\.|[^"\\])*+"'
_ID_VALUE = rb"\s*:\s*(-?\d{1,40}|" + _STRING + rb")\s*"
_WINDOW = 4096


def _salvage(data: bytes) -> tuple[RequestId | None, bool]:
    """The top-level id of a broken or cut message, and whether it is a response."""
    head, depth, found, keys = bytes(data[:_WINDOW]), 0, None, set()
    for token in re.finditer(_STRING + rb"|[\[\]{}]", head):
        if token[0] in b"[{":
            depth += 1
        elif token[0] in b"]}":
            depth -= 1
        elif depth == 1:
            keys.add(token[0])
            if token[0] == b'"id"':
                found = re.match(_ID_VALUE + rb"[,}]", head[token.end() :]) or found
    # Some SDKs write the id after the body.
    scalars = rb"(?:,\s*" + _STRING + rb"\s*:\s*(?:" + _STRING + rb"|[\w.+-]+)\s*)*"
    found = found or re.search(rb'[,{]\s*"id"' + _ID_VALUE + scalars + rb"\}\s*$", data[-_WINDOW:])
    try:
        id = loads(found[1]) if found else None
    except ValueError:
        id = None
    return id, b'"method"' not in keys and bool(keys & {b'"result"', b'"error"'})


def too_large(ends: bytes, limit: int) -> BadMessage:
    """For a message over the size limit, of which only the two ends were kept."""
    return BadMessage(INVALID_REQUEST, f"the message is too large (limits.maxMessageBytes = {limit})", ends)
