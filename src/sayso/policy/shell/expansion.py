"""From a word to its arguments: braces, `~`, variables, substitutions and globs, in the shell's order."""

from __future__ import annotations

import glob
import posixpath
import re
from collections.abc import Callable, Mapping

from sayso.policy.shell import variables
from sayso.policy.shell.call import HOLE, UNKNOWN, Arg, Below, Call
from sayso.policy.shell.disk import TooMuchToFollow, is_inside
from sayso.policy.shell.effects import Access
from sayso.policy.shell.syntax import Block, Piece, RawWord

_MOST_WORDS, _LONGEST_VALUE, _LONGEST_GLOB = 1000, 200_000, 1024
_MOST_PIECES = 50  # of a word with braces
_BRACES = re.compile(r"\{([^{}]*,[^{}]*|(\d{1,4})\.\.(\d{1,4}))\}")
# Conditions are not evaluated, so any number serves for an exit status.
_STATUS = re.compile(r"[?#]|\$\{PIPESTATUS\[\d\]\}")
_NUMBERS = ("$", "!")


class Expander:
    def __init__(
        self, call: Call, values: Mapping[str, Arg], substitute: Callable[[Block], list[Arg] | None]
    ) -> None:
        """`substitute` follows the commands of a substitution, and gives the file names that they print."""
        self._call, self._values, self._substitute = call, values, substitute

    def arguments(self, word: RawWord) -> list[Arg]:
        if word[0].kind == "text" and not word[0].quoted and re.match(r"=\w", word[0].text):
            word = [Piece("other", quoted=True), *word]  # zsh puts in that program's path
        if len(word) == 1 and word[0].kind == "text" and not re.search(r"[~{*?\[]", word[0].text):
            return [Arg(word[0].text)]
        solid = [piece for piece in word if piece.text or piece.kind != "text"]
        if len(solid) == 1 and solid[0].kind == "command":
            names = self._substitute(solid[0].body or [])
            if names is None or (solid[0].quoted and len(names) != 1):
                return [Arg(HOLE, splits=not solid[0].quoted)]
            return names if solid[0].quoted else split_names(self._call, names)
        if len(solid) == 1 and solid[0].kind == "variable" and self._values.get(solid[0].text, UNKNOWN).below:
            return [self._values[solid[0].text]]
        options = _expand_braces(word)
        if options is None:
            self.text(word)
            return [UNKNOWN]
        return [arg for option in options for arg in self._fields(option)]

    def text(self, word: RawWord, *, keep_names: bool = False) -> Arg:
        """With no splitting and no globs, as in an assignment. `keep_names` leaves `$PATH` as it is."""
        if any(piece.kind == "text" and not piece.quoted and ":~" in piece.text for piece in word):
            word = [*word, Piece("other", quoted=True)]
        text = "".join(self._value(piece, keep_names).text for piece in self._with_home(word))
        if len(text) > _LONGEST_VALUE:
            raise TooMuchToFollow
        return Arg(text)

    def _with_home(self, word: RawWord) -> RawWord:
        if not word or word[0].kind != "text" or word[0].quoted or not word[0].text.startswith("~"):
            return word
        user, slash, rest = word[0].text[1:].partition("/")
        is_own = not user and (slash or len(word) == 1)
        return [
            Piece("variable", "HOME", True) if is_own else Piece("other", "", True),
            Piece("text", slash + rest),
            *word[1:],
        ]

    def _value(self, piece: Piece, keep_names: bool = False) -> Arg:
        if piece.kind == "text":
            return Arg(piece.text)
        if _STATUS.fullmatch(piece.text):
            return Arg("0")
        if piece.kind == "variable":
            return self._variable(piece, keep_names)
        names = self._substitute(piece.body) if piece.body else None
        if piece.kind == "process":
            return Arg("/dev/fd/63")
        if piece.kind == "command" and names and len(names) == 1 and names[0].known:
            return names[0]
        if piece.kind == "other":
            for name in re.findall(r"\$\{?[#!]?(\w+)", piece.text):
                if name not in self._values:
                    variables.note_read(self._call, name)
        return Arg(HOLE, splits=not piece.quoted or "@" in piece.text)

    def _variable(self, piece: Piece, keep_names: bool) -> Arg:
        name = piece.text
        if name in self._values:
            value = self._values[name]
            return value if value.known else Arg(value.text, splits=not piece.quoted)
        if name in ("HOME", "PWD"):
            return Arg(self._call.disk.home if name == "HOME" else self._call.shell_cwd)
        variables.note_read(self._call, name)
        if keep_names and name.isidentifier():
            return Arg(f"${{{name}}}")
        return Arg(HOLE, splits=name == "@" or not (piece.quoted or name in _NUMBERS))

    def _fields(self, word: RawWord) -> list[Arg]:
        word = self._with_home(word)
        values = [self._value(piece) for piece in word]
        text = "".join(value.text for value in values)
        if len(text) > _LONGEST_VALUE:
            raise TooMuchToFollow
        loose = [
            value.text
            for piece, value in zip(word, values, strict=True)
            if piece.kind != "text" and not piece.quoted
        ]
        # Bash splits such a value and zsh does not.
        if any(value.splits for value in values) or any(re.search(r"[\s\\]", value) for value in loose):
            return [Arg(text if HOLE in text else HOLE, splits=True)]
        if not text:
            return [Arg("")] if any(piece.quoted for piece in word) else []
        bare = "".join("x" if piece.quoted else value.text for piece, value in zip(word, values, strict=True))
        if "*" not in bare and "?" not in bare and not 0 <= bare.find("[") < bare.rfind("]"):
            return [Arg(text)]
        pattern = "".join(
            glob.escape(value.text) if piece.quoted else value.text
            for piece, value in zip(word, values, strict=True)
        )
        # These sets mean something else to fnmatch than to the shell.
        has_quotes = any(piece.quoted for piece in word)
        odd_set = "[" in bare and (has_quotes or re.search(r"\[[:=.^]|\[!?\]|\[[^\]/]{0,99}/", bare))
        if HOLE in text or odd_set or "***" in bare or len(pattern) > _LONGEST_GLOB:
            return [Arg(text + HOLE, splits=True)]
        return self._glob(pattern, text)

    def _glob(self, pattern: str, text: str) -> list[Arg]:
        call = self._call
        matches, listed = call.disk.glob(pattern.split("/"), call.shell_cwd)
        if len(matches) > _MOST_WORDS:
            raise TooMuchToFollow
        call.add(Access("list", listed[0], recursive=len(listed) > 1))
        for folder in listed[1:]:
            if (
                not is_inside(call.disk.resolve(folder), call.disk.resolve(listed[0]))
                and call.disk.type_of(folder) == "folder"
            ):
                call.add(Access("list", folder, recursive=True))
        if call.disk.has_new_links and (len(listed) > 1 or ".." in text):
            call.give_up()
        if len(matches) > 1 and any(match.startswith("-") for match in matches):
            call.give_up()  # an option could take any of the others for its value
        deep = "**/" in pattern
        return [Arg(match, shuffled=len(matches) > 1, deep=deep) for match in matches or [text]]


def _expand_braces(word: RawWord) -> list[RawWord] | None:
    """None for the forms that are not followed: nested ones, and those with quotes or variables inside."""
    if not any(piece.kind == "text" and not piece.quoted and "{" in piece.text for piece in word):
        return [word]
    if len(word) > _MOST_PIECES:
        return None
    words: list[RawWord] = [[]]
    leftover = ""
    for piece in word:
        texts = [piece.text]
        if piece.kind == "text" and not piece.quoted:
            texts, at = [""], 0
            for found in _BRACES.finditer(piece.text):
                if found[2] and any(len(end) > 1 and end[0] == "0" for end in (found[2], found[3])):
                    return None
                choices = _range(int(found[2]), int(found[3])) if found[2] else found[1].split(",")
                if len(texts) * len(choices) * len(words) > _MOST_WORDS:
                    return None
                texts = [text + piece.text[at : found.start()] + each for text in texts for each in choices]
                at = found.end()
            texts = [text + piece.text[at:] for text in texts]
            leftover += _BRACES.sub(",", piece.text)
        words = [[*start, piece._replace(text=text)] for start in words for text in texts]
    inner = leftover[leftover.find("{") : leftover.rfind("}")] if "{" in leftover and "}" in leftover else ""
    # `$a{b,c}` names the variables `ab` and `ac`.
    is_odd = len(words) > 1 and any(piece.kind == "variable" and not piece.quoted for piece in word)
    return None if "," in inner or ".." in inner or is_odd else words


def _range(first: int, last: int) -> list[str]:
    step = 1 if first <= last else -1
    return [str(number) for number in range(first, last + step, step)]


def split_names(call: Call, names: list[Arg], *, protected: bool = False) -> list[Arg]:
    """The arguments that printed file names become.

    Blanks and quotes in a name break it up, unless the names are `protected` by NULs between them.
    """
    odd = re.compile("\n" if protected else r"""[\s'"\\]|(?:^|/)\.[*?\[]""")
    args = []
    for name in names:
        found = name.below
        if found is None:
            args.append(UNKNOWN if re.search(r"""[\s'"\\*?\[]""", name.text) else name)
            continue
        args += [name, name]  # it is many arguments, so it can fill a second operand's place too
        below = (path for path, _ in call.disk.walk(found.root) if found.admits(path))
        for path in (found.typed, *(posixpath.join(found.typed, path) for path in below)):
            if odd.search(path):
                pieces = re.sub(r"""['"\\]""", "", path).split()
                args += [UNKNOWN if re.match(r"-|.*\.[*?\[]", piece) else Arg(piece) for piece in pieces]
    # A piece may come in any position, as the names' order is not known.
    return [arg if not arg.known or arg in names else _any_place(call, arg) for arg in args]


def _any_place(call: Call, arg: Arg) -> Arg:
    return Arg(HOLE, below=Below(call.path(arg), typed=arg.text, cwd=call.cwd))
