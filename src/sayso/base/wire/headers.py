"""The `Mcp-*` headers, which mirror parts of a modern request's body: making them, and checking them."""

from __future__ import annotations

import binascii
import re
from collections.abc import Iterator, Mapping
from typing import Any

from sayso.base.jsontext import Json
from sayso.base.text import cut
from sayso.base.wire.jsonrpc import HEADER_MISMATCH, Message, RpcError
from sayso.base.wire.revisions import modern_version

VERSION = "MCP-Protocol-Version"
SESSION = "Mcp-Session-Id"

_NAMED_BY = {
    "tools/call": "name",
    "prompts/get": "name",
    "resources/read": "uri",
    "tasks/get": "taskId",
    "tasks/update": "taskId",
    "tasks/cancel": "taskId",
}
_ANNOTATION = "x-mcp-header"
_PREFIX, _SUFFIX = "=?base64?", "?="
_TOKEN = r"[\w!#$%&'*+.^`|~-]+"
# Keywords that hold instance data, and keywords whose keys are names. In neither is a key an annotation.
_DATA = {"const", "default", "enum", "examples"}
_NAMES = {"properties", "patternProperties", "dependentSchemas", "dependentRequired", "$defs", "definitions"}

_Chain = tuple[str, ...]


def request_headers(message: Json) -> dict[str, str]:
    """The standard headers of an outgoing message. One that names no modern version has none."""
    params = message.get("params") or {}
    version, method = modern_version(params), message.get("method")
    if not (isinstance(version, str) and isinstance(method, str)):
        return {}
    headers = {VERSION: _encoded(version), "Mcp-Method": _encoded(method)}
    if (name := _name(method, params)) is not None:
        headers["Mcp-Name"] = _encoded(name)
    return headers


def param_headers(tool: Json, arguments: Any) -> dict[str, str]:
    """The `Mcp-Param-*` headers of a call. A tool whose annotations are invalid has none."""
    return {
        header: _encoded(text)
        for header, value in _mirrored(tool, arguments)
        if (text := _rendered(value)) is not None
    }


def check_headers(headers: Mapping[str, str], message: Message) -> None:
    """Raise RpcError unless a modern request's standard headers (names in lower case) agree with its body."""
    params = message.params or {}
    for header, value in ((VERSION, modern_version(params)), ("Mcp-Method", message.method)):
        if _sent(headers, header) != value:
            raise _mismatch(headers, header)
    name = _name(message.method, params)
    if name is not None and _decoded(_sent(headers, "Mcp-Name")) != name:
        raise _mismatch(headers, "Mcp-Name")


def check_param_headers(headers: Mapping[str, str], tool: Json, arguments: Any) -> None:
    """Raise RpcError unless each header that the tool declares agrees with its argument."""
    for header, value in _mirrored(tool, arguments):
        expected = _rendered(value)
        if expected is None and header.lower() not in headers:
            continue
        sent = _decoded(_sent(headers, header))
        if sent and type(value) in (int, float):
            sent = re.sub(r"\.0+\Z", "", sent)
        if sent is None or sent != expected:
            raise _mismatch(headers, header)


def annotation_problem(tool: Json) -> str | None:
    """Why a tool's `x-mcp-header` annotations are invalid. Over HTTP, such a tool must not be listed."""
    return _problem(list(_annotated(tool)))


def is_token(name: str) -> bool:
    """Whether `name` can be the name of a header."""
    return re.fullmatch(_TOKEN, name, re.ASCII) is not None


def _problem(annotated: list[tuple[_Chain | None, Json]]) -> str | None:
    seen = set()
    for path, schema in annotated:
        name = schema[_ANNOTATION]
        if not path:
            return f'{_ANNOTATION} stands outside a plain chain of "properties"'
        where = f"{_ANNOTATION} of {cut('.'.join(path), 80)}"
        if not (isinstance(name, str) and is_token(name)):
            return f"{where} is not a valid header name"
        if name.lower() in seen:
            return f"{where} repeats another"
        seen.add(name.lower())
        kinds = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
        if [kind for kind in kinds if kind != "null"] not in (["string"], ["integer"], ["boolean"]):
            return f"{where} is not on a string, an integer or a boolean"
    return None


def _annotated(tool: Json) -> Iterator[tuple[_Chain | None, Json]]:
    """Each annotated schema, with its path if nothing but "properties" leads to it."""
    stack: list[tuple[_Chain | None, Any]] = [((), tool.get("inputSchema"))]
    while stack:
        path, node = stack.pop()
        if isinstance(node, list):
            stack += [(None, item) for item in node]
        elif isinstance(node, dict):
            if _ANNOTATION in node:
                yield path, node
            for key, value in node.items():
                if key in _NAMES and isinstance(value, dict):
                    chain = path if key == "properties" else None
                    stack += [(None if chain is None else (*chain, name), value[name]) for name in value]
                elif key not in _DATA and isinstance(value, dict | list):
                    stack.append((None, value))


def _mirrored(tool: Json, arguments: Any) -> Iterator[tuple[str, Any]]:
    annotated = list(_annotated(tool))
    if _problem(annotated):
        return
    for path, schema in annotated:
        value = arguments
        for key in path or ():
            value = value.get(key) if isinstance(value, dict) else None
        yield f"Mcp-Param-{schema[_ANNOTATION]}", value


def _name(method: str | None, params: Json) -> str | None:
    name = params.get(_NAMED_BY[method]) if method in _NAMED_BY else None
    return name if isinstance(name, str) else None


def _rendered(value: Any) -> str | None:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, str | int | float) else None


def _wrapped(text: str) -> bool:
    return text.startswith(_PREFIX) and text.endswith(_SUFFIX)


def _encoded(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and not _wrapped(text):
        return text
    payload = binascii.b2a_base64(text.encode(errors="surrogatepass"), newline=False)
    return _PREFIX + payload.decode() + _SUFFIX


def _decoded(text: str) -> str | None:
    """None for a malformed value, which then matches nothing."""
    if not _wrapped(text):
        return text if text.isascii() and text.replace("\t", " ").isprintable() else None
    try:
        payload = binascii.a2b_base64(text[len(_PREFIX) : -len(_SUFFIX)], strict_mode=True)
        return payload.decode(errors="surrogatepass")
    except ValueError:
        return None


def _sent(headers: Mapping[str, str], header: str) -> str:
    if (value := headers.get(header.lower())) is None:
        raise RpcError(HEADER_MISMATCH, f"the {header} header is missing")
    return value.strip(" \t")


def _mismatch(headers: Mapping[str, str], header: str) -> RpcError:
    sent = cut(headers[header.lower()], 80)
    return RpcError(HEADER_MISMATCH, f'the {header} header, "{sent}", does not match the body')
