"""What looks like a secret. Every repeat here is bounded or never gives back, so time is linear."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from sayso.base.text import split_name

# Over a name's words, in lower case and joined by underscores.
_SECRET = re.compile(
    r"pass_?(?:word|wd|phrase|code)|secret(?!ar)|credential|authorization|cookie|bearer|mnemonic|seed_?phrase"
    r"|token(?!s|iz)|(?:access|api|auth|refresh)_?tokens|card_?number"
    r"|(?:api|access|account|auth|private|signing|encryption|master|subscription|ssh|licen[cs]e)_?key(?!word)"
    r"|(?<![a-z])(?:pass|pwd?|o?auth|pin|t?otp|dsn|jwt|creds|cv[cv]|ssn|pat$)(?![a-z])"
)
_ORDINARY = re.compile(
    r"_(?:names?|path|file|dir|type|count|limit|budget|length|method|mode|provider)$"
    r"|(?:page|paging|pagination|next|continuation|cursor|progress|sync)_?token$"
)

# The last group that took part is the secret, or else the whole match.
_SHAPES = re.compile(
    r"""-----BEGIN\ [A-Z ]{0,30}PRIVATE\ KEY(?s:.*?)(?:-----END\ [A-Z ]{0,40}-----|\Z)
    | (?<![A-Za-z0-9])(?:
        (?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_(?:live|test)_|whsec_|xox[a-z]-|xapp-|AIza|ya29\.)[\w-]{12,}+
        | (?:hf_|npm_|gsk_|ntn_|xai-)[A-Za-z0-9]{20,}+
        | (?:pypi-|sayso_)[\w-]{24,}+
        | (?:AKIA|ASIA)[A-Z0-9]{16}
        | eyJ[\w.-]{16,}+
        | (?i:bearer)\ {1,9}([\w.~+/=-]{8,}+)
        | (?i:basic)\ (?![A-Z]?[a-z]++(?![\w+/=]))([A-Za-z0-9+/=]{8,}+)
        | (?i:password|identified\ by)\ '([^'\n]++)
        | (?i:password\ is)\ (\S++)
        | (?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]++)
        | sshpass\ -p\ ?(\S++)
        | mysql\w{0,9}\ [^\n]{0,100}?(?<=\ )-p(\S++)
        | curl\ [^\n]{0,200}?(?<=\ )(?:-u\ ?|--user[ =])["']?[^\s:]{0,100}+:([^\s"']++)
    )
    | ://[^\s/:]{0,200}+:(?!\d{1,5}/)([^\s/]{1,400}|[^\s@]{1,100})@
    | ://([\w-]{20,400}+)@
    | [?&](?i:key|sig|(?:x-amz-|x-goog-)?signature)=([^\s&"']++)
    """,
    re.X | re.A,
)
# A name and what may lead from it to a value: NAME=, "name": , --name and <name>.
_LEAD = re.compile(
    r"""(?<![\w-])(?:
        (?P<name>[\w-]{1,100}+)\\{0,3}["']?\]?[ \t]{0,40}+(?P<mark>=>|:=|=(?!=)|:(?!:|//))[ \t]{0,40}+
        | (?P<flag>--[\w-]{1,100}+)\ {1,9}+(?!--)
        | (?<=<)(?P<tag>[\w-]{1,100}+)>
    )""",
    re.X | re.A,
)
_REFERENCE = re.compile(r"""["']?(?:\$\(|(?:\$[A-Z_]{2,80}|\$\{\w{1,80}\})(?![^\s"'&;]))""")
_SCHEME = re.compile(r"(?i:bearer|basic|token) (?=\S)")
_QUOTED = re.compile(r"""\\{1,3}"((?:[^\\]|\\(?!"))*+)|"((?:[^"\\]|\\.)*+)|'((?:[^']|'')*+)""", re.S)
_CLOSES = r"""["'](?![^\s,;)\]}])"""
_WORD = re.compile(rf"((?:(?!{_CLOSES}|[&;](?:[\w ]{{1,40}}=|[&\s]|\Z)|,\s)\S)*+)")
_LINE = re.compile(rf"((?:(?!{_CLOSES})[^\r\n])*+)")
_ELEMENT = re.compile(r"([^<]*+)")


def is_secret_name(name: str) -> bool:
    return _is_secret(name[-200:])


@lru_cache(maxsize=4096)
def _is_secret(name: str) -> bool:
    words = "_".join(split_name(name))
    # In the environment, STRIPE_KEY is a secret. Among arguments, issue_key is not.
    return name.endswith("_KEY") or bool(_SECRET.search(words) and not _ORDINARY.search(words))


def secret_spans(text: str) -> list[tuple[int, int]]:
    """In order of their starts. They may overlap."""
    shaped = (match.span(match.lastindex or 0) for match in _SHAPES.finditer(text))
    return sorted(span for span in (*shaped, *_named(text)) if span[0] < span[1])


def _named(text: str) -> Iterator[tuple[int, int]]:
    at = 0
    while lead := _LEAD.search(text, at):
        at = lead.end()
        name = lead["name"] or lead["flag"] or lead["tag"]
        if not is_secret_name(name):
            continue
        if scheme := _SCHEME.match(text, at):
            at = scheme.end()
        if _REFERENCE.match(text, at):
            continue
        value = _QUOTED.match(text, at) or (_WORD if scheme else _extent(lead, name)).match(text, at)
        assert value
        yield value.span(value.lastindex or 0)
        at = value.end()


def _extent(lead: re.Match[str], name: str) -> re.Pattern[str]:
    """How far a value without quotes goes. In a header or in YAML it may hold spaces."""
    if lead["tag"]:
        return _ELEMENT
    before = lead.string[max(lead.start() - 40, 0) : lead.start()].rstrip(" \t")
    whole_line = before[-1:] in "\n" or name.lower().endswith(("cookie", "authorization"))
    return _LINE if lead["mark"] == ":" and whole_line else _WORD
