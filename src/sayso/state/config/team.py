"""The `[team]` table."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, field

from sayso.base.errors import FileError
from sayso.base.tomlfile import TomlFile
from sayso.state.config.entries import expand_variables, url_fault

Text = Annotated[str, Meta(min_length=1)]
_LOOPBACK = r"(?i)http://(?:localhost|127(?:\.\d{1,3}){3}|\[::1\])(?::\d+)?(?:/.*)?"
_NEEDS = {
    "oidcIssuer": "publicUrl",
    "webhookUrl": "webhookSecret",
    "webhookSecret": "webhookUrl",
    **dict.fromkeys(("oidcAudience", "oidcPrincipalClaim", "oidcScope", "oidcApprovers"), "oidcIssuer"),
}


class Team(Struct, frozen=True, rename="camel"):
    written_url: Text | None = field(name="databaseUrl", default=None)
    public_url: Text | None = None  # where clients reach the replicas, without /mcp
    client_approvals: bool = False  # whether a named caller's own form may approve
    drain_delay: Annotated[float, Meta(ge=0, le=3600)] = 0
    oidc_issuer: Text | None = None
    oidc_audience: Text | None = None
    oidc_principal_claim: Text = "sub"
    oidc_scope: Annotated[str, Meta(pattern=r"^[!#-\[\]-~]+$")] | None = None
    oidc_approvers: dict[Text, Text] = {}  # the claims that make a JWT an approver's
    webhook_url: Text | None = None
    webhook_secret: Text | None = None

    @property
    def base_url(self) -> str | None:
        return self.public_url and self.public_url.rstrip("/").removesuffix("/mcp")

    @property
    def database_url(self) -> str | None:
        """With its ${VARIABLES} still in it."""
        return os.environ.get("SAYSO_DATABASE_URL", "").strip() or self.written_url


def check_team(file: TomlFile) -> None:
    """What the types cannot say. Raises FileError."""
    table = file.data["team"]
    for key, other in _NEEDS.items():
        if key in table and other not in table:
            raise file.problem(f"{key} needs {other} beside it.", "team", key)
    for key in table.keys() & {"publicUrl", "oidcIssuer"}:
        if url_fault(table[key]) or re.search(r'[^!-~]|[?#@"\\]', table[key]):
            raise file.problem(f"{key} must look like https://example.com.", "team", key)
    if "oidcIssuer" in table and not is_protected(table["oidcIssuer"]):
        raise file.problem("oidcIssuer must use https, unless it is on loopback.", "team", "oidcIssuer")


def is_protected(url: str) -> bool:
    """Whether nobody on the way can change what comes from there."""
    return url.lower().startswith("https://") or bool(re.fullmatch(_LOOPBACK, url))


def expanded(key: str, text: str) -> str:
    """A secret's ${VARIABLES} are read only when it is needed, so other commands run without them."""
    try:
        return expand_variables(text, Path(os.curdir))
    except LookupError as problem:
        raise FileError(f"{key} in [team]: {problem.args[0]}") from None
