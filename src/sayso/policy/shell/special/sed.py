"""sed: its script can read files, write them and run commands."""

from __future__ import annotations

import re
from collections.abc import Sequence

from sayso.policy.shell.call import Arg, Call
from sayso.policy.shell.effects import Kind
from sayso.policy.shell.options import Parsed

_LINE_ADDRESS = re.compile(r"\d+(?:~\d+)?|\$|[+~]\d+")
_LABEL = re.compile(r"[ \t]*[\w.-]*[ \t]*(?=[;\n}]|\Z)")
_TEXT = re.compile(r"(?:\\.|[^\\\n])*", re.S)
_SET = re.compile(r"\[\^?\]?(?:\[:\w+:\]|[^\]\n])*\]")


class _Unclear(Exception):
    """The script runs a command, or GNU's and BSD's sed may read it differently."""


def sed(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    scripts = parsed.values("-e")
    operands = list(parsed.operands)
    suffixes = [suffix.text for suffix in parsed.values("-i")]
    # BSD's -i takes the next word as its suffix. No GNU script is empty or starts with a dot.
    after = next(
        (args[at + 1] for at, arg in enumerate(args[:-1]) if re.fullmatch(r"-[nErsuz]*i", arg.text)), None
    )
    if operands and operands[0] is after and re.fullmatch(r"(?:\.[\w.~-]*)?", operands[0].text):
        suffixes.append(operands.pop(0).text)
        # To GNU's sed, all that is not its script is a file to rewrite.
        for other in operands[:1] if not scripts else [Arg(suffixes[-1])]:
            if other.text and (parsed.has("-n") or call.disk.type_of(call.path(other))):
                call.touch("read", other)
                call.touch("write", other)
    if not scripts and not parsed.has("-f"):
        scripts, operands = operands[:1], operands[1:]
    _apply(
        call,
        "\n".join(script.text for script in scripts),
        all(script.known and not script.shuffled for script in scripts),
    )
    if scripts and scripts[0] is after and operands and _writes_far(operands[0].text):
        call.give_up()  # to BSD's sed the script is the suffix, and this operand the script
    if not all(re.fullmatch(r"[\w.~-]*", suffix) for suffix in suffixes):
        call.give_up()
    for file in [*operands, *(arg for arg in parsed.late_values if arg not in scripts and "/" in arg.text)]:
        if not parsed.has("-i"):
            if file.text != "-":
                call.stream("read", file)
            continue
        call.touch("read", file)
        for suffix in dict.fromkeys(("", *suffixes)):
            call.touch("write", file._replace(text=file.text + suffix))


def _apply(call: Call, script: str, is_known: bool) -> None:
    try:
        files = _Script(script).files()
    except _Unclear:
        is_known = False
    if not is_known:
        call.inline_code(script)
        return
    for kind, name in files:
        call.stream(kind, Arg(name))


def _writes_far(text: str) -> bool:
    try:
        return any(
            name.startswith("/") or ".." in name or name[0] == "." for _, name in _Script(text).files()
        )
    except _Unclear:
        return bool(re.search(r"[\s;]", text))


class _Script:
    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0
        self._checked: set[str] = set()  # delimiters that were found in a set
        self._files: list[tuple[Kind, str]] = []

    def files(self) -> list[tuple[Kind, str]]:
        while self._scan(r"[\s;]*") is not None and self._at < len(self._text):
            if self._address() and self._scan(r"[ \t]*,[ \t]*") and not self._address():
                raise _Unclear
            self._scan(r"[ \t!]*")
            self._command(self._scan(r".") or "")
        return self._files

    def _scan(self, pattern: str | re.Pattern[str]) -> str | None:
        found = re.compile(pattern).match(self._text, self._at)
        if found is None:
            return None
        self._at = found.end()
        return found[0]

    def _address(self) -> bool:
        if self._scan(_LINE_ADDRESS):
            return True
        opening = self._scan(r"/|\\[^\n\\]")
        if opening:
            self._delimited(opening[-1], is_pattern=True)
            self._scan(r"[IM]*")
        return bool(opening)

    def _delimited(self, delimiter: str, *, is_pattern: bool) -> None:
        while (character := self._scan(r"(?s)\\.|[^\n]")) != delimiter:
            if character is None:
                raise _Unclear
            if character == "[" and is_pattern:
                self._at -= 1
                found = self._scan(_SET)
                if found is None or re.search(r"\[[.=]", found[1:]):
                    raise _Unclear
                # Some seds end the pattern at a delimiter inside a set. Then no `w` or `e` may follow one.
                if delimiter not in found or delimiter in self._checked:
                    continue
                self._checked.add(delimiter)
                rest = self._text[self._at - len(found) :]
                if re.search(rf"{re.escape(delimiter)}[gpiImM\d\s]*(?:[wW]|e(?![a-z]))", rest):
                    raise _Unclear

    def _command(self, letter: str) -> None:
        if not letter:
            raise _Unclear
        if letter in "sy":
            delimiter = self._scan(r"[^\n\\\[\]]")
            if delimiter is None or not delimiter.isascii():
                raise _Unclear
            self._delimited(delimiter, is_pattern=letter == "s")
            self._delimited(delimiter, is_pattern=False)
            self._scan(r"[gpiImM\d]*")
            if self._scan("w"):
                self._file("write")
        elif letter in "rRwW":
            self._file("read" if letter in "rR" else "write")
        elif letter in "aic":
            self._scan(r"[ \t]*")
            if re.match(r"\\{2,}\n", self._scan(_TEXT) or "") or self._text.endswith("\\\\", 0, self._at):
                raise _Unclear  # seds count these backslashes differently
        elif letter == "#":
            self._scan(r"[^\n]*")
        elif letter in ":btT":
            if self._scan(_LABEL) is None:
                raise _Unclear
        elif letter in "qQl":
            self._scan(r"[ \t]*\d*")
        elif letter not in "{}=dDgGhHnNpPxzF":
            raise _Unclear
        if letter != "{" and self._scan(r"[ \t]*(?=[;\n}#]|\Z)") is None:
            raise _Unclear

    def _file(self, kind: Kind) -> None:
        name = (self._scan(r"[^\n]*") or "").lstrip(" \t")
        if not name or re.search(r"[;}\\]|\s$", name):
            raise _Unclear
        self._files.append((kind, name))
