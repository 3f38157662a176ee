"""Logins to providers that depart from the specification, through to the refresh."""

import re
import shlex
import webbrowser
from pathlib import Path

import httpx2
import pytest
from aiohttp import web
from support.connecting import WORKS, login, login_as_advised, use, visit
from support.providers import APP_SCOPE, PROVIDERS, Provider
from support.remote import mock

from sayso.base.errors import SaysoError
from sayso.state.config.servers import OAuth

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def browser(monkeypatch):
    monkeypatch.setattr(webbrowser, "open", visit)
    monkeypatch.chdir(Path.home())


async def advice_for(url, **fields):
    with pytest.raises(SaysoError) as failure:
        await use(url=url, **fields)
    return shlex.split(re.search("`sayso login (.*)`", str(failure.value))[1])


QUICK = ("Entra", "Cognito", "Atlassian", "only localhost")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in PROVIDERS]
)
async def test_following_the_errors_leads_to_a_login_that_refreshes_and_is_remembered(name):
    habits, flags = PROVIDERS[name]
    provider = Provider(*habits)
    async with mock(provider) as origin:
        url = f"{origin}/api/mcp"
        assert await login_as_advised(url) == flags
        for _ in range(2):
            provider.access.clear()
            assert await use(url=url) == WORKS
        assert provider.refreshes == 2
        provider.access.clear()
        provider.refresh.clear()
        worked, said = await login(*await advice_for(url))
        assert worked, said
    assert all(query["code_challenge_method"] == "S256" for query in provider.asked)
    assert ("resource" in provider.asked[-1]) == ("--no-resource" not in flags)


async def test_a_refresh_that_refuses_the_resource_names_the_flag():
    provider = Provider("refuses resource later")
    async with mock(provider) as origin:
        assert await login_as_advised(origin + "/api/mcp") == []
        provider.access.clear()
        assert (await login(*await advice_for(origin + "/api/mcp")))[0]
        provider.access.clear()
        assert await use(url=origin + "/api/mcp") == WORKS


async def test_what_was_allowed_one_issuer_does_not_pass_to_the_next():
    provider = Provider("no PKCE listed")
    async with mock(provider) as origin:
        assert await login_as_advised(origin + "/api/mcp") == ["--assume-pkce"]
        provider.habits.add("tenant")
        assert await login_as_advised(origin + "/api/mcp") == ["--assume-pkce"]


async def test_a_registered_client_is_never_offered_to_another_issuer():
    provider = Provider()
    async with mock(provider) as origin:
        assert (await login(origin + "/api/mcp", "--client-id", "mine"))[0]
        provider.habits.add("tenant")
        worked, said = await login(origin + "/api/mcp", "--client-id", "mine")
    assert not worked and "--logout" in said and len(provider.asked) == 1


async def test_configured_scopes_replace_the_suggested_ones_and_reach_the_advice():
    provider = Provider("suggests a bad scope")
    async with mock(provider) as origin:
        url = f"{origin}/api/mcp"
        assert "--only-scopes" in (await login(url))[1]
        oauth = OAuth(scopes=(APP_SCOPE,), client_id="mine", redirect_uri="http://localhost/callback")
        assert (await login(*await advice_for(url, oauth=oauth)))[0]
    assert (provider.asked[-1]["scope"], provider.asked[-1]["client_id"]) == (APP_SCOPE, "mine")


async def test_a_clients_file_gives_scopes_and_headers_which_stay_at_the_servers_origin():
    provider = Provider("behind a gate")
    async with mock(provider) as origin:
        url, headers = f"{origin}/api/mcp", {"X-Gate": "open"}
        entry = f'{{"httpUrl": "{url}", "headers": {{"X-Gate": "open"}}, "oauth": {{"scopes": ["read"]}}}}'
        Path("settings.json").write_text(f'{{"mcpServers": {{"far": {entry}}}}}')
        assert (await login(url, "--config", "settings.json"))[0]
        provider.access.clear()
        assert await use(url=url, headers=headers) == WORKS and provider.asked[0]["scope"] == "read"
        async with mock(Provider("behind a gate")) as other:
            worked, said = await login("far", "--config", "settings.json", "--issuer", other)
    assert not worked and "--assume-pkce" in said  # without the header, it shows no metadata


@pytest.mark.parametrize(
    "issuer", ["http://me@localhost", "file:///etc", "{origin}/a/%2e%2e/b", "{origin}/a#b"]
)
async def test_an_issuer_at_a_strange_address_is_not_visited(issuer):
    async def server(request):
        return web.json_response(
            {"authorization_servers": [issuer.format(origin=origin)]},
            status=200 if "well" in request.path else 401,
        )

    async with mock(server) as origin:
        assert "cannot be used" in (await login(origin))[1]


@pytest.mark.parametrize(
    "flags", [["--redirect-uri", "https://localhost/x"], ["--only-scopes"], ["--resource=x", "--no-resource"]]
)
async def test_flags_that_cannot_work_are_refused_before_any_request(flags):
    provider = Provider()
    async with mock(provider) as origin:
        worked, said = await login(origin, *flags)
    assert not worked and flags[0].split("=")[0] in said and not hasattr(provider, "origin")


async def test_a_server_without_https_needs_its_flag_and_then_refreshes(monkeypatch):
    def visit_through_the_proxy(page):
        mounts = {"all://far.localhost": httpx2.HTTPTransport(proxy=proxy, verify=False)}
        with httpx2.Client(mounts=mounts, trust_env=False, verify=False) as browser:
            browser.get(page, follow_redirects=True)

    provider, url = Provider(), "http://far.localhost/api/mcp"
    async with mock(provider) as proxy:
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "other")
        monkeypatch.setattr(webbrowser, "open", visit_through_the_proxy)
        worked, said = await login(url)
        assert not worked and "add --allow-http" in said
        assert (await login(url, "--allow-http"))[0]
        provider.access.clear()
        assert await use(url=url) == WORKS and provider.refreshes == 1


async def test_another_issuer_can_be_chosen():
    server, issuer = Provider(), Provider()
    server.access = issuer.access
    async with mock(server) as origin, mock(issuer) as other:
        assert (await login(f"{origin}/api/mcp", "--issuer", other))[0]
        issuer.access.clear()
        assert await use(url=f"{origin}/api/mcp") == WORKS
    assert (len(server.asked), len(issuer.asked), issuer.refreshes) == (0, 1, 1)
