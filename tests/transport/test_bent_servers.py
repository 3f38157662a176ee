"""Servers that bend the rules still connect. tests/real/test_like_the_sdk.py compares the TypeScript SDK."""

import asyncio

import pytest
from support.bent_servers import QUIRKS, BentServer, url_of
from support.connecting import STDIO_QUIRKS, WORKS, bent, supervised, use
from support.remote import anyio_backend as anyio_backend
from support.remote import mock

from sayso.base.errors import SaysoError
from sayso.base.wire.jsonrpc import RpcError, notification
from sayso.gateway.upstream.connection import ClientInfo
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


async def test_an_error_with_no_id_right_after_a_notification_can_be_a_requests(monkeypatch):
    monkeypatch.setattr("sayso.gateway.upstream.idless._DOUBT_SECONDS", 0.3)
    with pytest.raises((RpcError, SaysoError), match="not that"):
        await use(bent("refuses tools/list without its id"))


async def test_an_error_with_no_id_goes_to_the_request_that_is_left_over():
    async with supervised(bent("refuses prompts/list without its id")) as supervisor:
        await supervisor.tools(ClientInfo())
        calls = [supervisor.connection.call(method, {}) for method in ("prompts/list", "tools/list")]
        refused, listed = await asyncio.gather(*calls, return_exceptions=True)
    assert "not that" in str(refused) and listed["tools"]


async def test_a_slow_call_outlasts_the_refusal_of_a_notification(monkeypatch):
    async with supervised(bent("refuses notifications with -32600", 0.2)) as supervisor:
        await supervisor.tools(ClientInfo())
        monkeypatch.setattr("sayso.gateway.upstream.idless._DOUBT_SECONDS", 0)
        supervisor.connection.send(notification("notifications/roots/list_changed"))
        assert await supervisor.connection.call("tools/call", {"name": "a"})


def test_overlapping_pages_give_an_item_once_and_keep_two_that_share_a_name():
    pages, one, twin = Pages("tools"), {"name": "a"}, {"name": "a", "annotations": {}}
    assert pages.add({"tools": [one], "nextCursor": "2", "ttlMs": 5}) == {"cursor": "2"}
    assert pages.add({"tools": [one, twin], "nextCursor": None}) is None
    assert pages.whole() == {"tools": [one, twin], "ttlMs": 5}
