import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.base.wire import sse
from sayso.base.wire.jsonrpc import too_large
from sayso.base.wire.sse import EventReader, SseEvent

PARTS = [b"data", b"data: ", b"id:", b"event: ", b"retry: ", b":", b" ", b"\n", b"\n\n", b"\r", b"\r\n"]
PARTS += [b"7", b"\0", b"\xef\xbb\xbf", b"\xff", b"\x0b", b"\xe2\x80\xa8", b"x" * 9]
streams = st.lists(st.sampled_from(PARTS) | st.binary(max_size=3), max_size=40).map(b"".join)
cuts = st.lists(st.integers(0, 120), max_size=12).map(sorted)


def read(stream, places=(), limit=1 << 20):
    reader, edges = EventReader(limit), [0, *places, None]
    chunks = [stream[edges[n] : edges[n + 1]] for n in range(len(edges) - 1)]
    return [event for chunk in chunks for event in reader.feed(chunk)], reader.last_id


def read_plainly(stream):
    """The standard's algorithm, on a whole stream at once."""
    events, name, data, id, last_id = [], b"", [], b"", b""
    for line in re.split(rb"\r\n|\r|\n", stream.removeprefix(b"\xef\xbb\xbf"))[:-1]:
        field, value = re.fullmatch(rb"([^:]*):? ?(.*)", line, re.DOTALL).groups()
        if not line:
            events.append(SseEvent(name.decode(errors="replace") or "message", b"\n".join(data)))
            name, data, last_id = b"", [], id
        data += [value] if field == b"data" else []
        name = value if field == b"event" else name
        id = value if field == b"id" and b"\0" not in value else id
    return [event for event in events if event.data], last_id.decode(errors="replace")


@settings(max_examples=300)
@given(streams, cuts)
def test_any_bytes_in_any_chunks_read_as_the_standard_says(stream, places):
    assert read(stream, places) == read_plainly(stream)


@settings(max_examples=150)
@given(streams, cuts, st.integers(1, 12))
def test_exactly_the_events_past_the_limit_are_marked(stream, places, limit):
    expected = [len(event.data) > limit for event in read_plainly(stream)[0]]
    assert [event.oversized for event in read(stream, places, limit)[0]] == expected


@given(st.lists(st.binary(min_size=1), max_size=4), cuts)
def test_what_is_written_is_read_back(payloads, places):
    stream = sse.KEEP_ALIVE.join(sse.encode(payload, id="1") for payload in payloads)
    expected = [SseEvent("message", re.sub(rb"\r\n?", b"\n", payload)) for payload in payloads]
    assert read(stream, places)[0] == expected


def test_an_id_counts_only_once_its_event_is_whole():
    reader = EventReader(1024, "before")
    assert reader.feed(b"retry: 250\nid: 1\ndata:\n") == []
    assert (reader.last_id, reader.retry) == ("before", 0.25)
    assert reader.feed(b"\nid: 2\ndata: cut sh") == []
    assert reader.last_id == "1"


def test_ten_megabytes_arrive_whole_in_small_chunks():
    payload = b"0123456789" * 1_000_000
    stream = sse.encode(payload)
    assert read(stream, range(0, len(stream), 100), len(payload))[0] == [SseEvent("message", payload)]


@pytest.mark.parametrize("filler", [b"x" * 65536, b"\ndata: " + b"x" * 65536])
def test_an_oversized_event_costs_little_memory_and_still_names_its_request(filler):
    reader = EventReader(100_000)
    tracemalloc.start()
    reader.feed(b'data: {"result":{"text":"')
    for _ in range(300):
        reader.feed(filler)
    large, small = reader.feed(b'"},"id":41}\n\ndata: next\n\n')
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
    assert large.oversized and too_large(large.data, 100_000).id == 41
    assert small == SseEvent("message", b"next")
