"""JSON text to values and back, whatever the text holds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct, structs

Json = dict[str, Any]

_CHUNK = 1 << 18
_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_encode_lines = msgspec.json.Encoder().encode_lines
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


def dumps(value: Any, sort: bool = False) -> bytes:
    """Compact JSON on one line. `value` may hold Raw parts and lone surrogates."""
    try:
        return _encode_sorted(value) if sort else _encode(value)
    except UnicodeEncodeError:
        import json

        return json.dumps(value, separators=(",", ":"), sort_keys=sort, default=_plain).encode()


def loads(data: bytes | str | Raw) -> Any:
    """Any JSON value, lone surrogates included. Raises ValueError."""
    try:
        return _decode(data)
    except (msgspec.DecodeError, UnicodeError):
        import json

        return json.loads(bytes(data) if isinstance(data, Raw) else data, parse_constant=_refuse)


def dump_lines(values: Sequence[Any]) -> bytes:
    """Each value on a line of its own."""
    try:
        return _encode_lines(values)
    except UnicodeEncodeError:
        return b"".join(dumps(value) + b"\n" for value in values)


def has_more_values(text: bytes | Raw, limit: int) -> bool:
    """Whether JSON text holds more than `limit` values. None is built, and the count stops at the limit."""
    if len(text) <= 2 * limit:
        return False
    count, in_string, carried = 1, False, b""
    view = memoryview(text)
    for start in range(0, len(view), _CHUNK):
        chunk = (carried + view[start : start + _CHUNK]).replace(b"\\\\", b"")
        carried = b"\\" if chunk.endswith(b"\\") else b""
        pieces = chunk.replace(b'\\"', b"").split(b'"')
        outside = b"0".join(pieces[in_string::2])
        in_string ^= len(pieces) % 2 == 0
        # Each comma starts a value, and so does each bracket that is not closed at once.
        count += sum(map(outside.count, b",[{")) - outside.count(b"[]") - outside.count(b"{}")
        if count > limit:
            return True
    return False


def _plain(value: Any) -> Any:
    if isinstance(value, Raw):
        return loads(value)
    if isinstance(value, Struct):
        return (structs.astuple if value.__struct_config__.array_like else structs.asdict)(value)
    raise TypeError(f"{type(value).__name__} is not JSON")


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a JSON number")
