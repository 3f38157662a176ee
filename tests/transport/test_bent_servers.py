"""Servers that bend the rules still connect. tests/real/test_like_the_sdk.py compares the TypeScript SDK."""

import pytest
from support.bent_servers import QUIRKS, BentServer, url_of
from support.connecting import STDIO_QUIRKS, WORKS, bent, use
from support.remote import anyio_backend as anyio_backend
from support.remote import mock

from sayso.gateway.upstream.pages import Pages

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("quirk", QUIRKS)
async def test_a_remote_server_is_listed_and_called_once(quirk):
    server = BentServer(quirk)
    async with mock(server) as origin:
        assert await use(url=url_of(quirk, origin)) == WORKS
    assert server.calls == 1


@pytest.mark.parametrize("quirk", STDIO_QUIRKS)
async def test_a_local_server_is_listed_and_called(quirk):
    assert await use(bent(quirk)) == WORKS


def test_overlapping_pages_give_an_item_once_and_keep_two_that_share_a_name():
    pages, one, twin = Pages("tools"), {"name": "a"}, {"name": "a", "annotations": {}}
    assert pages.add({"tools": [one], "nextCursor": "2", "ttlMs": 5}) == {"cursor": "2"}
    assert pages.add({"tools": [one, twin], "nextCursor": None}) is None
    assert pages.whole() == {"tools": [one, twin], "ttlMs": 5}
