"""Bash's words: quotes, escapes and expansions."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod

from sayso.policy.shell.syntax import Block, Piece, RawWord, Simple

_DEEPEST, _MOST_PIECES = 40, 6000
_BLANKS = re.compile(r"(?:[ \t]|\\\n)*")
_BARE = re.compile(r"""[^ \t\n\\'"`$;&|<>()]+""")
_QUOTED = re.compile(r'[^\\"`$]+')
_NAME = re.compile(r"[A-Za-z_]\w*|[0-9@*#?$!-]", re.A)
_ZSH_MODIFIER = re.compile(r"\[|:[aAcehlpPqQrsStuUgfFwW&]")
# None of these forms evaluates a variable's value as arithmetic, where it could hold a command.
_HARMLESS_EXPANSION = re.compile(
    r"\$\{\#?(?:\w+(?:\[(?:\d+|[@*])\])?|[@*#?])"
    r"(?:(?::?[-+?]|\#\#?|%%?|//?)(?:[\w ./*:,=+@%~?-]|\$\w)*|(?::\d+){1,2}|\^\^?|,,?)?\}",
    re.A,
)
_MAY_HIDE_CODE = re.compile(r"""'|[<>]\(|@P|\\\n|^\$\{[\s|(]""")
_ANSI_C = re.compile(r"\$'((?:\\.|[^'\\])*)'", re.S)
_ANSI_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"'}


class NotBash(Exception):
    """The text is a syntax error, is too large, or is read differently by different shells."""


class Findings:
    """What reading one script has found so far."""

    def __init__(self) -> None:
        self.commands: list[Simple] = []
        self.understood = True  # all that the syntax does is known
        self.opaque = False  # commands may be hidden in it
        self.depth = 0
        self.pieces = 0  # of all words

    def doubt(self) -> None:
        self.understood, self.opaque = False, True

    def descend(self) -> None:
        self.depth += 1
        if self.depth > _DEEPEST:
            raise NotBash


class Scanner(ABC):
    def __init__(self, source: str, findings: Findings) -> None:
        self.source, self.findings = source, findings
        self.at = 0

    @abstractmethod
    def substitution(self) -> Block:
        """Reads the commands after an opening bracket, and the closing one."""

    @abstractmethod
    def inner_script(self, source: str) -> Block:
        """Reads the commands between two backticks."""

    def sees(self, text: str | tuple[str, ...]) -> bool:
        return self.source.startswith(text, self.at)

    def take(self, text: str) -> bool:
        found = self.source.startswith(text, self.at)
        if found:
            self.at += len(text)
        return found

    def scan(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.source, self.at)
        if found is None:
            return ""
        self.at = found.end()
        return found[0]

    def skip_blanks(self) -> None:
        self.scan(_BLANKS)

    def word(self) -> RawWord:
        """Empty if no word starts here."""
        pieces: RawWord = []
        while True:
            if text := self.scan(_BARE):
                pieces.append(Piece("text", text))
            elif self.take("\\\n"):
                # Bash joins the lines before it looks for keywords, assignments and descriptors.
                if self.source[self.at : self.at + 1] not in " \t\n":
                    self.findings.doubt()
            elif self.take("<(") or self.take(">("):
                pieces.append(Piece("process", body=self.substitution()))
            elif self.sees(("\\", "'", '"', "$", "`")):
                pieces += self._special()
            else:
                break
        self.findings.pieces += len(pieces)
        if self.findings.pieces > _MOST_PIECES:
            raise NotBash
        return pieces

    def _special(self) -> RawWord:
        if self.take("\\"):
            return [Piece("text", self._character(), quoted=True)]
        if self.take("'"):
            end = self.source.find("'", self.at)
            if end < 0:
                raise NotBash
            text, self.at = self.source[self.at : end], end + 1
            return [Piece("text", text, quoted=True)]
        if self.take('"'):
            return self.quoted_text(closing='"')
        return [self._expansion(quoted=False)]

    def _character(self) -> str:
        if self.at >= len(self.source):
            raise NotBash
        self.at += 1
        return self.source[self.at - 1]

    def quoted_text(self, closing: str) -> RawWord:
        """The inside of double quotes or, with no `closing`, the body of a here-document."""
        pieces = [Piece("text", "", quoted=True)]
        while not (self.take(closing) if closing else self.at == len(self.source)):
            if self.sees(("$", "`")):
                pieces.append(self._expansion(quoted=True))
            elif self.take("\\\n"):
                continue
            elif self.take("\\"):
                escaped = self._character()
                pieces.append(Piece("text", escaped if escaped in "$`\\" + closing else "\\" + escaped, True))
            else:
                pieces.append(Piece("text", self.scan(_QUOTED) or self._character(), quoted=True))
        return pieces

    def _expansion(self, *, quoted: bool) -> Piece:
        if self.take("`"):
            return Piece("command", quoted=quoted, body=self._backticks())
        if self.sees(("$[", "$\\\n")) or (self.sees('$"') and not quoted):
            raise NotBash
        if self.sees("$'") and not quoted:
            return self._ansi_c()
        if self.sees("$(("):
            self.at += 1
            return self.arithmetic()._replace(quoted=quoted)
        if self.take("$("):
            return Piece("command", quoted=quoted, body=self.substitution())
        if self.sees("${"):
            return self._braces()._replace(quoted=quoted)
        self.at += 1
        name = self.scan(_NAME)
        if not name:
            # zsh gives `$=x`, `$~x` and `$^x` a meaning.
            is_zsh = re.match(r"[=~^]\w", self.source[self.at : self.at + 2])
            return Piece("other", "$", quoted) if is_zsh else Piece("text", "$", quoted=True)
        if self.sees("\\\n") and self.source[self.at + 2 : self.at + 3] not in ' \t\n"':
            self.findings.doubt()
        if _ZSH_MODIFIER.match(self.source, self.at):
            return Piece("other", f"${name}", quoted)
        return Piece("variable", name, quoted)

    def _backticks(self) -> Block:
        # The next backtick ends it, whatever quotes or comments lie between.
        end = self.source.find("`", self.at)
        inner = self.source[self.at : end]
        if end < 0 or re.search(r'\\(?:[\\$"\n]|\Z)', inner):
            raise NotBash
        self.at = end + 1
        return self.inner_script(inner)

    def _ansi_c(self) -> Piece:
        source = self.scan(_ANSI_C)
        if not source or "\\'" in source:  # dash ends the text there
            raise NotBash
        inner = source[2:-1]
        if all(escape in _ANSI_ESCAPES for escape in re.findall(r"\\(.)", inner, re.S)):
            return Piece("text", re.sub(r"\\(.)", lambda found: _ANSI_ESCAPES[found[1]], inner), quoted=True)
        return Piece("other", quoted=True)

    def arithmetic(self) -> Piece:
        """Reads `((...))`."""
        start = self.at
        self.at += 2
        body = self._nested("(", ")")
        source = self.source[start : self.at]
        if not self.take(")") or _MAY_HIDE_CODE.search(source):
            raise NotBash
        if not re.fullmatch(r"[0-9 +*/%()-]*", source):
            self.findings.understood = False
        return Piece("other", source, body=body)

    def _braces(self) -> Piece:
        start = self.at
        self.at += 2
        body = self._nested("", "}")
        source = self.source[start : self.at]
        if _NAME.fullmatch(source[2:-1]):
            return Piece("variable", source[2:-1])
        if _MAY_HIDE_CODE.search(source):
            self.findings.doubt()
        elif not _HARMLESS_EXPANSION.fullmatch(source):
            self.findings.understood = False
        return Piece("other", source, body=body)

    def _nested(self, opening: str, closing: str) -> Block:
        """Passes the matching bracket, and gives the commands that are substituted on the way."""
        self.findings.descend()
        body: Block = []
        level = 1
        while level:
            if self.sees(("\\", '"', "$", "`")):
                body += [chain for piece in self._special() for chain in piece.body or ()]
            else:
                character = self._character()
                level += (character == opening) - (character == closing)
        self.findings.depth -= 1
        return body
