"""awk: a script only reads unless it redirects `print`, or uses one of a few names."""

from __future__ import annotations

import re
from collections.abc import Sequence

from sayso.policy.shell.call import Arg, Call
from sayso.policy.shell.options import Parsed

# Looked for even inside texts and patterns, so that no misreading of those can hide one.
_POWERFUL = re.compile(
    r"system|getline|ARGV|SYMTAB|FUNCTAB|extension|@\s*(?:load|include|namespace|[\w:]+\s*\()"
)
_TOKEN = re.compile(r'"(?:\\.|[^"\\\n])*"|#[^\n]*|[A-Za-z_]\w*|[\d.]+|\|\||&&|\+\+|--|[^ \t]', re.S)
_PATTERN = re.compile(r"/(?:\\.|\[\^?\]?(?:\[:\w+:\]|\\[^/\]\n]|[^\]/\\\n])*\]|[^/\\\n\[])*/")
_BEFORE_PATTERN = frozenset({"", "\n", "(", ",", "~", "!", "{", "}", ";", "&&", "||", "=", "?", ":"})
_KEYWORDS = frozenset({"print", "printf", "return", "else", "do", "case", "in", "length", "exit", "delete"})


def awk(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    for script in [] if parsed.has("-f") else parsed.operands[:1]:
        if "ENVIRON" in script.text.replace("\\\n", ""):
            call.traits.add("environment")
        if not script.known or not only_reads(script.text):
            call.inline_code(script.text)


def only_reads(script: str) -> bool:
    script_in_one_line = script.replace("\\\n", "")
    if _POWERFUL.search(script_in_one_line):
        return False
    if "print" not in script_in_one_line:
        return True
    at, previous, depth = 0, "", 0
    printing: int | None = None  # the depth of brackets at which a `print` began
    while found := _TOKEN.search(script, at):
        token, at = found[0], found.end()
        if token == "/" and previous in _BEFORE_PATTERN and (pattern := _PATTERN.match(script, at - 1)):
            token, at = '"pattern"', pattern.end()
        elif token in ('"', "\\") or (token == "/" and not _is_operand(previous)):
            # From here on awks may differ on what is a pattern, so nothing may look like a redirection.
            return not re.search(r">|(?<!\|)\|(?!\|)|\|\|\|", script[at:])
        elif token == "|" or (token == ">" and printing is not None and depth <= printing):
            return False
        elif token in ("print", "printf"):
            printing = depth
        elif token in (";", "}") or (token == "\n" and (_is_operand(previous) or previous == ")")):
            printing = None if printing is None or depth <= printing else printing
        depth += (token == "(") - (token == ")")
        if not token.startswith("#"):
            previous = token
    return True


def _is_operand(token: str) -> bool:
    return token not in _KEYWORDS and (token == "]" or bool(re.match(r'[\w."]', token)))
