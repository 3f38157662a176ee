"""A protected server and its OAuth provider on one origin, with the habits that real providers have."""

import base64
import hashlib
import json
import secrets
from urllib.parse import parse_qsl, urlencode, urlsplit

from aiohttp import web

from support.bent_servers import BentServer

APP_SCOPE = "api://app/use"
# From each provider's documentation and from bug reports; none was run against the real service.
ENTRA = {"no registration", "only localhost", "only /callback", "no PKCE listed", "refuses resource"}
ENTRA |= {
    "OIDC document only",
    "tenant",
    "issuer is a template",
    "needs scope for tokens",
    "needs offline_access",
}
COGNITO = {"no registration", "only localhost", "only /callback", "no PKCE listed", "OIDC document only"}
COGNITO |= {"tenant", "keeps its refresh token"}
ATLASSIAN = {"tenant", "issuer is the origin", "sends iss", "needs offline_access"}


def refusal(error, description="", status=400):
    return web.json_response({"error": error, "error_description": description}, status=status)


class Provider:
    def __init__(self, *habits):
        self.habits, self.server = set(habits), BentServer("answers in a batch")
        self.codes, self.access, self.refresh = {}, set(), {}
        self.asked, self.refreshes = [], 0  # the query of each visit to its page

    async def __call__(self, request):
        self.origin, path = str(request.url.origin()), request.path
        self.issuer = self.origin + ("/tenant" if "tenant" in self.habits else "")
        if (
            "behind a gate" in self.habits
            and path != "/authorize"
            and request.headers.get("X-Gate") != "open"
        ):
            return web.Response(status=403)
        if "/.well-known/" in path:
            return self._document(path)
        if path == "/authorize":
            return self._authorize(dict(request.query))
        if path == "/register" and "no registration" not in self.habits:
            return self._register(json.loads(await request.content.read()))
        if path == "/token":
            return self._token(dict(parse_qsl((await request.content.read()).decode())), request.headers)
        if request.headers.get("Authorization", "").removeprefix("Bearer ") in self.access:
            return await self.server(request)
        return web.Response(status=401, headers={"WWW-Authenticate": "Bearer"})

    def _own_name(self):
        names = {
            "issuer is the origin": self.origin,
            "issuer is a template": f"{self.origin}/{{tenantid}}",
            "issuer has no name": None,
            "issuer ends in a slash": f"{self.issuer}/",
        }
        return next((name for habit, name in names.items() if habit in self.habits), self.issuer)

    def _document(self, path):
        habits, tenant = self.habits, urlsplit(self.issuer).path
        if "protected-resource" in path:
            if habits & {"no resource document", "resource document fails"}:
                return web.Response(status=500 if "resource document fails" in habits else 404)
            folder = "/api" if "resource is a folder above" in habits else "/api/mcp"
            folder += "?tenant=other" * ("resource is another tenant's" in habits)
            folder = "/other/%2e%2e" * ("resource has dots" in habits) + folder
            resource = "api://app" if "resource is an id" in habits else self.origin + folder
            issuers = {} if "names no issuer" in habits else {"authorization_servers": [self.issuer]}
            scopes = ["unknown" if "suggests a bad scope" in habits else APP_SCOPE]
            return web.json_response({"resource": resource, "scopes_supported": scopes, **issuers})
        at = f"/.well-known/oauth-authorization-server{tenant}"
        if "OIDC document only" in habits:
            at = f"{tenant}/.well-known/openid-configuration"
        if path != at or "no issuer document" in habits:
            return web.Response(status=404)
        document = {
            "issuer": self._own_name(),
            "authorization_endpoint": f"{self.origin}/authorize",
            "token_endpoint": f"{self.origin}/token",
            "jwks_uri": f"{self.origin}/keys",
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256"],
            "token_endpoint_auth_methods_supported": ["client_secret_post", "none"],
            "authorization_response_iss_parameter_supported": bool(habits & {"sends iss", "forgets iss"}),
            "scopes_supported": ["openid", *["offline_access"] * ("needs offline_access" in habits)],
        }
        if "no registration" not in habits:
            document["registration_endpoint"] = f"{self.origin}/register"
        if "no PKCE listed" not in habits:
            document["code_challenge_methods_supported"] = ["S256"]
        return web.json_response(document)

    def _accepts(self, redirect):
        url = urlsplit(redirect)
        wrong_host = "only localhost" in self.habits and url.hostname != "localhost"
        return not (wrong_host or ("only /callback" in self.habits and url.path != "/callback"))

    def _register(self, client):
        if not self._accepts(client["redirect_uris"][0]):
            return refusal("invalid_redirect_uri", status=403 if "forbids" in self.habits else 400)
        secret = {"client_secret": "hush"} if "demands a secret" in self.habits else {}
        return web.json_response({"client_id": "made", "redirect_uris": client["redirect_uris"], **secret})

    def _authorize(self, query):
        self.asked.append(query)
        if not self._accepts(query["redirect_uri"]):
            return web.Response(status=400, text="redirect_mismatch")
        answer = {"code": secrets.token_hex(8)}
        self.codes[answer["code"]] = query
        if "refuses resource" in self.habits and "resource" in query:
            why = "AADSTS901002: The 'resource' request parameter is not supported."
            answer = {"error": "invalid_request", "error_description": why}
        elif "unknown" in query.get("scope", ""):
            answer = {"error": "invalid_scope"}
        answer |= {"state": query.get("state", "")} | (
            {"iss": self._own_name()} if "sends iss" in self.habits else {}
        )
        return web.Response(status=302, headers={"Location": f"{query['redirect_uri']}?{urlencode(answer)}"})

    def _token(self, form, headers):
        habits, refreshing = self.habits, form["grant_type"] == "refresh_token"
        if "demands a secret" in habits and form.get("client_secret") != "hush":
            return refusal("invalid_client", status=401)
        if "resource" in form and (
            "refuses resource" in habits or (refreshing and "refuses resource later" in habits)
        ):
            return refusal("invalid_target", "AADSTS9010010")
        if refreshing and "needs scope for tokens" in habits and APP_SCOPE not in form.get("scope", ""):
            return refusal("invalid_request", "AADSTS90009")
        keeps = refreshing and "keeps its refresh token" in habits
        if refreshing:
            asked = (self.refresh.get if keeps else self.refresh.pop)(form["refresh_token"], None)
            self.refreshes += bool(asked)
        else:
            asked = self.codes.pop(form["code"], None)
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            asked = asked if asked and proof.decode().rstrip("=") == asked["code_challenge"] else None
        if not asked:
            return refusal("invalid_grant")
        tokens = {"access_token": secrets.token_hex(8), "token_type": "bearer", "expires_in": "3600"}
        self.access.add(tokens["access_token"])
        if not keeps and ("needs offline_access" not in habits or "offline_access" in asked.get("scope", "")):
            tokens["refresh_token"] = secrets.token_hex(8)
            self.refresh[tokens["refresh_token"]] = asked
        return web.json_response(tokens)


# Each with the flags that a login to it needs.
PROVIDERS = {
    "plain": ([], []),
    "only localhost": (["only localhost"], []),
    "only /callback": (["only /callback"], ["--redirect-uri"]),
    "only /callback, with iss": (["only /callback", "sends iss"], []),
    "only localhost, or 403": (["only localhost", "forbids"], []),
    "forgets iss": (["forgets iss"], ["--accept-issuer"]),
    "no PKCE listed": (["no PKCE listed"], ["--assume-pkce"]),
    "refuses resource": (["refuses resource"], ["--no-resource"]),
    "issuer ends in a slash": (["tenant", "issuer ends in a slash"], []),
    "resource is a folder above": (["resource is a folder above"], []),
    "resource is another tenant's": (["resource is another tenant's"], ["--resource"]),
    "resource has dots": (["resource has dots"], ["--resource"]),
    "issuer has no name": (["issuer has no name"], ["--accept-issuer"]),
    "resource is an id": (["resource is an id"], ["--resource"]),
    "names no issuer": (["names no issuer"], []),
    "resource document fails": (["resource document fails"], []),
    "only an OIDC document": (["no resource document", "OIDC document only"], []),
    "no document at all": (["no resource document", "no issuer document"], []),
    "no issuer document": (["no issuer document"], ["--assume-pkce"]),
    "demands a secret": (["demands a secret"], []),
    "needs scope for tokens": (["needs scope for tokens"], []),
    "Entra": (ENTRA, ["--accept-issuer", "--assume-pkce", "--client-id", "--redirect-uri", "--no-resource"]),
    "Cognito": (COGNITO, ["--assume-pkce", "--client-id", "--redirect-uri"]),
    "Atlassian": (ATLASSIAN, ["--accept-issuer"]),
}
