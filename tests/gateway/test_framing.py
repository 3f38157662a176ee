"""The line reader and the envelope decoder, fuzzed."""

import json

from hypothesis import given
from hypothesis import strategies as st

from sayso.base import jsontext
from sayso.base.wire import jsonrpc
from sayso.base.wire.framing import LineSplitter, Oversized

ANY_TEXT = st.text(st.characters(exclude_categories=()), max_size=8)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**80), 2**80)
    | st.floats(allow_nan=False, allow_infinity=False)
    | ANY_TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(ANY_TEXT, inner, max_size=3),
    max_leaves=8,
)
PIECES = [
    b"{",
    b"}",
    b"[",
    b"]",
    b",",
    b":",
    b'"id"',
    b'"method"',
    b'"result"',
    b'"params"',
    b'"jsonrpc":"2.0"',
    b"1",
    b"NaN",
    b'"\xff"',
    b'"\\ud800"',
    b"\r",
    b"1e999",
]


@given(
    st.lists(st.sampled_from([b"\n", b"\r\n", b" ", b"ab", b"x" * 30]), max_size=40).map(b"".join), st.data()
)
def test_the_lines_do_not_depend_on_how_the_stream_is_cut(stream, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=8)))
    splitter = LineSplitter(50)
    lines = [
        line
        for start, end in zip([0, *cuts], [*cuts, len(stream)], strict=True)
        for line in splitter.feed(stream[start:end])
    ]
    lines += splitter.finish()
    expected = [
        line if len(line) <= 50 else None for line in stream.split(b"\n") if line.strip() or len(line) > 50
    ]
    assert [None if isinstance(line, Oversized) else line for line in lines] == expected


@given(VALUES)
def test_any_json_survives_as_an_argument_and_as_a_result(value):
    value = json.loads(json.dumps(value))  # two halves of a pair become one character
    request = jsonrpc.decode(json.dumps(jsonrpc.request(1, "m", {"a": value})).encode(), 200)
    response = jsonrpc.decode(json.dumps(jsonrpc.response(1, {"a": value}), indent=1).encode(), 200)
    line = jsontext.dumps([request.params, response.result])
    assert b"\n" not in line and json.loads(line) == [{"a": value}] * 2


@given(st.lists(st.sampled_from(PIECES), max_size=14).map(b"".join) | st.binary(max_size=40))
def test_any_bytes_are_a_message_or_an_error_that_can_be_sent(data):
    for line in (
        data,
        b'{"jsonrpc":"2.0","id":1,"result":%s}' % data,
        b'{"jsonrpc":"2.0","method":"m","params":%s}' % data,
    ):
        try:
            message = jsonrpc.decode(line, 200)
            sent = jsontext.dumps([message.params, message.result or None])
        except jsonrpc.BadMessage as bad:
            sent = jsontext.dumps(jsonrpc.failure(bad.id, bad))
        assert json.loads(sent.decode())
