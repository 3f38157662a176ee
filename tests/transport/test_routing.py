"""Proxies, certificate authorities and credentials, the same for servers, logins and the HTTP helper."""

import asyncio
import ssl
import webbrowser
from datetime import datetime
from pathlib import Path

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from support.bent_servers import BentServer
from support.connecting import WORKS, login_as_advised, use, visit
from support.providers import Provider
from support.remote import mock

from sayso.assistant.fetch import fetch
from sayso.base.errors import SaysoError
from sayso.net import outbound, routing
from sayso.net.variables import NETWORK_VARIABLES

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def no_network_settings(monkeypatch):
    for name in NETWORK_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def tls(tmp_path):
    """A server's context, for a certificate in `authority.pem` that the system does not know."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    hosts = x509.SubjectAlternativeName([x509.DNSName("localhost"), x509.DNSName("far.localhost")])
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, datetime(2020, 1, 1), datetime(2100, 1, 1)
    )
    certificate = builder.add_extension(hosts, False).sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
    (tmp_path / "authority.pem").write_bytes(certificate)
    (tmp_path / "key.pem").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "authority.pem", tmp_path / "key.pem")
    return context


@pytest.mark.parametrize("variable", ["NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "SSL_CERT_FILE"])
async def test_a_variable_names_an_authority_for_the_login_the_server_and_the_helper(
    variable, tls, tmp_path, monkeypatch
):
    monkeypatch.setattr(webbrowser, "open", visit)
    provider = Provider()
    async with mock(provider, ssl=tls) as by_address:
        url = by_address.replace("127.0.0.1", "localhost") + "/api/mcp"
        for attempt in use(url=url), outbound.request("GET", url):
            with pytest.raises(SaysoError, match=r"certificate is not trusted.*NODE_EXTRA_CA_CERTS"):
                await attempt
        monkeypatch.setenv(variable, str(tmp_path / "authority.pem"))
        await login_as_advised(url)
        provider.access.clear()
        assert await use(url=url) == WORKS and (await outbound.request("GET", url)).status == 401
        with pytest.raises(SaysoError, match="use the host name"):
            await use(url=by_address)


def test_a_missing_file_of_authorities_is_named_and_skipped(monkeypatch, tmp_path, capfd):
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "gone.pem"))
    assert routing.authorities().verify_mode == ssl.CERT_REQUIRED
    assert "ignoring NODE_EXTRA_CA_CERTS" in capfd.readouterr().err


async def test_the_wrong_scheme_for_a_port_is_named(tls):
    async with mock(BentServer("keeps every rule"), ssl=tls) as secure, mock(Provider()) as plain:
        with pytest.raises(SaysoError, match="write https://"):
            await use(url=secure.replace("https", "http"))
        with pytest.raises(SaysoError, match="write http://"):
            await use(url=plain.replace("http", "https"))


async def test_https_goes_through_a_tunnel_with_the_proxys_own_password(tls, tmp_path, monkeypatch):
    async def copy(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        if b"Basic bWU6c2VjcmV0" not in await reader.readuntil(b"\r\n\r\n"):
            writer.write(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
            writer.close()
            return
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", routing.parse_url(origin).port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)

    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "authority.pem"))
    proxy = await asyncio.start_server(tunnel, "127.0.0.1")
    async with mock(BentServer("keeps every rule"), ssl=tls) as origin:
        url, port = origin.replace("127.0.0.1", "far.localhost"), proxy.sockets[0].getsockname()[1]
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{port}")
        with pytest.raises(SaysoError, match=r"HTTP 407.*USER:PASSWORD"):
            await use(url=url)
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:secret@127.0.0.1:{port}")
        assert await use(url=url) == WORKS
    proxy.close()


async def test_netrc_is_never_sent(monkeypatch):
    (Path.home() / ".netrc").write_text("default login me password secret\n")
    (Path.home() / ".netrc").chmod(0o600)
    seen = []

    async def proxy(request):
        seen.append(request.headers)
        return web.Response()

    async with mock(proxy) as address:
        monkeypatch.setenv("HTTP_PROXY", address)
        await outbound.request("POST", "http://far.localhost/hook", data=b"x")
        await fetch("The model", "GET", "http://far.localhost/v1", seconds=5, headers={})
    assert [headers["Host"] for headers in seen] == ["far.localhost"] * 2
    assert not any("authorization" in name.lower() for headers in seen for name in headers)


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        ("a.test, .b.test", "https://x.b.test", True),
        ("a.test *.b.test", "https://b.test", True),
        ("b.test", "https://ab.test", False),
        ("b.test:8443", "https://b.test:8443", True),
        ("b.test:8443", "https://b.test", False),
        ("192.0.2.0/24", "https://192.0.2.7", True),
        ("192.0.2.0/24", "https://198.51.100.7", False),
        ("[2001:db8::1]:443", "https://[2001:db8::1]", True),
        ("a.test,*", "https://b.test", True),
    ],
)
def test_no_proxy_is_read_as_other_programs_read_it(no_proxy, url, direct, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (routing.proxy_for(routing.parse_url(url)) is None) == direct


@pytest.mark.parametrize(
    ("reference", "expected"),
    [("https://a.test/x", "https://a.test/x"), ("y?k=%2F", "http://a.test/y?k=%2F"), ("//a.test:81", None)],
)
def test_a_redirect_stays_within_the_origin_or_moves_up_to_its_https(reference, expected):
    target = routing.within_origin(routing.parse_url("http://a.test/mcp"), reference)
    assert (target and str(target)) == expected
    assert routing.within_origin(routing.parse_url("https://a.test"), "http://a.test") is None
