"""JWTs from an issuer on loopback."""

import base64
import hmac
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from support.gateway import rule
from support.http_wire import fetch
from support.wire import ran, until

PUBLIC = "https://sayso.example.com"
KEYS = {"RS256": rsa.generate_private_key(65537, 2048), "ES256": ec.generate_private_key(ec.SECP256R1())}


class Issuer:
    def __init__(self, site, team):
        self.site, self._team = site, team
        self.publish("RS256")

    def publish(self, *algorithms, name=None):
        keys = [
            jwt.get_algorithm_by_name(one).to_jwk(KEYS[one].public_key(), as_dict=True) | {"kid": one}
            for one in algorithms
        ]
        metadata = {"issuer": name or self.site.url, "jwks_uri": f"{self.site.url}/keys"}
        self.site.pages = {"/.well-known/openid-configuration": metadata, "/keys": {"keys": keys}}

    def replica(self, *settings):
        self._team.settings(f'publicUrl = "{PUBLIC}"', f'oidcIssuer = "{self.site.url}"', *settings)
        return self._team.replica("--wait", 0)

    def claims(self, **changes):
        claims = {"iss": self.site.url, "aud": f"{PUBLIC}/mcp", "sub": "ann", "exp": time.time() + 300}
        return {name: value for name, value in (claims | changes).items() if value is not None}

    def sign(self, algorithm="RS256", key=None, **changes):
        return jwt.encode(self.claims(**changes), key or KEYS[algorithm], algorithm, {"kid": algorithm})


@pytest.fixture
def issuer(site, team):
    return Issuer(site, team)


def with_the_public_key_as_secret(claims):
    def part(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    signed = b".".join(part(json.dumps(one).encode()) for one in ({"alg": "HS256", "kid": "RS256"}, claims))
    pem = (
        KEYS["RS256"].public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.PKCS1)
    )
    return (signed + b"." + part(hmac.digest(pem, signed, "sha256"))).decode()


def test_only_a_sound_jwt_is_accepted(team, issuer):
    team.user.env["SAYSO_TOKEN"] = "shared"
    replica = issuer.replica()
    assert ran(team.post(replica, issuer.sign())[2]["result"])
    for token, why in [
        (issuer.sign(exp=time.time() - 2), "expired"),
        (issuer.sign(exp=None), "lacks"),
        (issuer.sign(exp="soon"), "malformed"),
        (issuer.sign(nbf=time.time() + 200), "not valid yet"),
        (issuer.sign(aud=PUBLIC), "another audience"),
        (issuer.sign(aud=None), "lacks"),
        (issuer.sign(iss=issuer.site.url[:-1]), "another issuer"),
        (issuer.sign(sub=None), "names nobody"),
        (issuer.sign(key=rsa.generate_private_key(65537, 2048)), "no key"),
        (issuer.sign("ES256"), "no key"),
        (jwt.encode(issuer.claims(), None, "none"), "algorithm"),
        (with_the_public_key_as_secret(issuer.claims()), "algorithm"),
        ("shared", "malformed"),
    ]:
        status, headers, reply = team.post(replica, token)
        assert (status, why in reply["error"]["message"]) == (401, True), (why, reply)
        assert 'error="invalid_token"' in headers["WWW-Authenticate"]
    assert team.mock.calls() == ["read"]
    assert "eyJ" not in json.dumps(team.mock.entries()) + replica.stderr


def test_a_client_is_told_where_to_get_a_jwt_and_with_which_scope(team, issuer):
    replica = issuer.replica('oidcScope = "tools"')
    path = "/.well-known/oauth-protected-resource/mcp"
    status, headers, _ = team.post(replica, None, headers={"Host": "sayso.example.com"})
    assert (status, headers["WWW-Authenticate"]) == (
        401,
        f'Bearer resource_metadata="{PUBLIC}{path}", scope="tools"',
    )
    for place in (path, path.removesuffix("/mcp")):
        metadata = json.loads(fetch(replica.port, "GET", place)[2])
        assert (metadata["resource"], metadata["authorization_servers"]) == (
            f"{PUBLIC}/mcp",
            [issuer.site.url],
        )
    status, headers, _ = team.post(replica, issuer.sign(scope="toolshed"))
    assert status == 403 and "insufficient_scope" in headers["WWW-Authenticate"]
    assert team.post(replica, issuer.sign(scope="openid tools"))[0] == 200


def test_entra_is_asked_for_a_whole_scope_and_writes_only_its_last_part(team, issuer):
    replica = issuer.replica('oidcScope = "api://app/tools"')
    assert team.post(replica, issuer.sign(scp="openid tools"))[0] == 200
    assert team.post(replica, issuer.sign(scp="app"))[0] == 403
    assert team.post(replica, issuer.sign(scope="tools"))[0] == 403


def test_principals_and_roles_of_jwts_are_apart_from_those_of_tokens(team, issuer):
    team.user.policy(
        rule("allow", mcpName="mock", toolName="write", principal="ann"),
        rule("allow", mcpName="mock", toolName="delete", principal="oidc:ann"),
    )
    replica = issuer.replica('oidcApprovers = { "realm.roles" = "approver" }')
    for token, runs in [(issuer.sign(), [False, True]), (team.token("ann"), [True, False])]:
        assert [
            ran(team.post(replica, token, one)[2]["result"]) for one in ("mock__write", "mock__delete")
        ] == runs
    role = {"realm": {"roles": ["approver"]}}
    assert team.post(replica, issuer.sign(**role))[0] == 403
    path = f"questions/{team.questions(2)[0].id}"
    tokens = (
        issuer.sign(sub="ben"),
        issuer.sign(**role),
        team.token("ann", "approver"),
        issuer.sign(sub="ben", **role),
    )
    assert [team.inbox(replica, token, path, {"answer": "once"})[0] for token in tokens] == [
        401,
        409,
        409,
        200,
    ]


def test_keys_are_kept_and_follow_a_rotation(team, issuer):
    replica, old = issuer.replica(), issuer.sign()
    assert [team.post(replica, issuer.sign(sub=str(n)))[0] for n in range(3)] == [200] * 3
    assert team.post(replica, old)[0] == 200
    assert issuer.site.fetched.count("/keys") == 1
    issuer.publish("ES256")
    until(lambda: team.post(replica, issuer.sign("ES256"))[0] == 200)
    assert team.post(replica, old)[0] == 401
    assert issuer.site.fetched.count("/keys") == 2


def test_a_jwt_that_runs_out_loses_its_stream(team, issuer):
    replica = issuer.replica()
    team.post(replica, issuer.sign())
    client = replica.client("modern", token=(token := issuer.sign(exp=time.time() + 3)))
    running = client.start_call("mock__read", {"sleep": 4})
    assert "no longer valid" in client.response(client.listen())["error"]["message"]
    assert team.post(replica, token)[0] == 401
    assert ran(client.result(running))


def test_an_issuer_that_is_not_the_configured_one_admits_nobody(team, issuer):
    issuer.publish("RS256", name="https://other.example.com")
    status, _, reply = team.post(issuer.replica(), issuer.sign())
    assert status == 503 and "calls itself" in reply["error"]["message"]
