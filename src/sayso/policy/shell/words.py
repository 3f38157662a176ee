"""The words of a simple command as rules see them, and the programs that they may start."""

from __future__ import annotations

import glob
import re
from collections.abc import Container, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from sayso.policy.shell.syntax import Piece, RawWord

SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh", "tcsh", "su", "runuser"})
# Programs that run their arguments as a command, with how many operands of their own come first.
WRAPPERS = {
    **dict.fromkeys(("sudo", "doas", "pkexec", "env", "command", "builtin", "exec", "nohup", "time"), 0),
    **dict.fromkeys(("nice", "ionice", "setsid", "stdbuf", "xargs", "watch", "busybox", "strace"), 0),
    **dict.fromkeys(("coproc", "trap", "parallel", "unshare", "nsenter", "caffeinate", "npx", "uvx"), 0),
    **dict.fromkeys(("timeout", "gtimeout", "chroot", "flock", "taskset", "chrt", "ssh"), 1),
}
# Programs that run the words after one of these as a command.
_RUNS_AFTER = {
    "find": ("-exec", "-execdir", "-ok", "-okdir"),
    "fd": ("-x", "-X", "--exec", "--exec-batch"),
    **dict.fromkeys(("uv", "poetry", "pipenv", "pdm", "hatch", "conda", "mamba", "micromamba"), ("run",)),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bundle"), ("exec",)),
}
_OTHER_SHELLS = ("powershell", "pwsh", "cmd")
_SETTERS = ("read", "mapfile", "readarray", "let", "getopts", "unset", "declare", "typeset", "local")
_ASSIGNMENT = re.compile(r"\w+=")
_LONGEST_GLOB = 256  # a long glob is slow to compile


class Word(NamedTuple):
    """A word without its quotes. If `dynamic`, the shell works it out later, and `text` is a glob for it."""

    text: str
    dynamic: bool = False
    splits: bool = False  # it can become any number of words

    def may_be(self, text: str) -> bool:
        return text == self.text or (self.dynamic and fnmatchcase(text, self.text))

    def program(self) -> Word:
        """Without its folder. Case is dropped, as macOS and Windows drop it."""
        name = self.text.rpartition("/")[2].lower().removesuffix(".exe")
        return Word(name, self.dynamic and any(mark in name for mark in "*?["))


ANYTHING = Word("*", dynamic=True, splits=True)


class SimpleCommand(NamedTuple):
    """A simple command, or the whole command line."""

    text: str
    words: Sequence[Word] = ()  # the program and its arguments, without assignments and redirections
    starts: Sequence[int] = ()  # the words that may be run as a program
    redirects: bool = False  # to or from a file or a text; `2>&1` and `>/dev/null` do not count
    understood: bool = True  # if not, no rule on commands allows it
    opaque: bool = False  # it may hide any command, so every deny or ask rule on commands may apply
    any_redirect: bool = False

    def literal(self) -> SimpleCommand:
        """Only what is written out. A deny rule that matches this is no guess."""
        words = [Word(word.text.replace("*", "\0")) if word.dynamic else word for word in self.words]
        return self._replace(words=words, opaque=False)


def word_of(pieces: RawWord, assigned: Container[str] = ()) -> Word:
    """`assigned` are the variables that the line itself sets, which may therefore hold anything."""
    if len(pieces) == 1 and pieces[0].kind == "text" and pieces[0].quoted:
        return Word(pieces[0].text)
    bare = "".join("x" if piece.quoted or piece.kind != "text" else piece.text for piece in pieces)
    text = "".join(piece.text if piece.kind == "text" else "*" for piece in pieces)
    if "{" in bare and ("," in bare or ".." in bare) and "}" in bare:
        return ANYTHING
    expansions = [piece for piece in pieces if piece.kind != "text"]
    if not expansions and "*" not in bare and "?" not in bare and not 0 <= bare.find("[") < bare.rfind("]"):
        return Word(text)
    splitting = [piece for piece in expansions if _splits(piece)]
    # `A=$B` is an assignment and `$HOME/bin/tool` a path, for all that a rule needs to know.
    inherited = all(piece.kind == "variable" and piece.text not in assigned for piece in splitting)
    if splitting and not _ASSIGNMENT.match(bare) and not (inherited and "/" in bare):
        return ANYTHING
    pattern = "".join(map(_glob_for, pieces))
    if len(pattern) > _LONGEST_GLOB:
        return ANYTHING
    # Bash's sets have more forms than fnmatch's.
    return Word(re.sub(r"\[.*\]", "*", pattern), dynamic=True)


def _splits(piece: Piece) -> bool:
    return piece.kind != "process" and (not piece.quoted or "@" in piece.text)


def _glob_for(piece: Piece) -> str:
    if piece.kind == "text":
        return glob.escape(piece.text) if piece.quoted else piece.text
    return "/dev/fd/*" if piece.kind == "process" else "*"


def operands(words: Sequence[Word], at: int, skip: int = 0, program: str = "") -> list[int]:
    """The words from `at` on that may be the first operand. Any option may or may not take a value."""
    found, after_option = [], False
    for index in range(at, len(words)):
        word = words[index]
        is_option = word.text.startswith(("-", "+"))
        is_value = after_option and word.dynamic and _takes_value(program, words[index - 1].text)
        if not is_option and not is_value and not _ASSIGNMENT.match(word.text):
            if not (skip and word.dynamic and not word.splits):
                found.append(index)
            if not after_option and (not word.dynamic or (skip and not word.splits)):
                if not skip:
                    break
                skip -= 1
        after_option = is_option and "=" not in word.text and word.text != "--"
    return found


def _takes_value(program: str, option: str) -> bool:
    from sayso.policy.shell.table import lookup

    entry = lookup(program)
    return entry is not None and option in entry.options and entry.options[option].takes_value


def program_starts(words: Sequence[Word], most: int) -> list[int]:
    """Where a program's name may stand: first, and after `sudo`, `xargs`, `find -exec` and the like."""
    starts = [0] if words else []
    for start in starts:
        name = words[start].program().text
        if name in _RUNS_AFTER:
            marks = [at for at in range(start, len(words)) if words[at].text in _RUNS_AFTER[name]]
            more = [at for mark in marks[: most + 1] for at in operands(words, mark + 1)]
        elif name == "command" and words[start + 1 : start + 2] in ([Word("-v")], [Word("-V")]):
            more = []
        else:
            more = operands(words, start + 1, WRAPPERS[name], name) if name in WRAPPERS else []
        starts += sorted(set(more) - set(starts))
        if len(starts) > most:
            break
    return starts


def names_a_variable(words: Sequence[Word], start: int) -> bool:
    """Whether a builtin may set PATH, or run code in a subscript such as `a[$(touch x)]`."""
    name, rest = words[start].text, words[start + 1 :]
    if name == "printf":
        return any(word.text.startswith("-v") or word.may_be("-v") for word in rest[:1])
    if name in ("test", "[", "[[", "wait"):
        return any(word.text in (("-p",) if name == "wait" else ("-v", "-R")) for word in rest)
    if name not in _SETTERS:
        return False
    names = [
        word._replace(text=word.text.partition("=")[0], dynamic=False)
        if _ASSIGNMENT.match(word.text)
        else word
        for word in rest
    ]
    evaluates = name == "let" or any(
        re.match(r"-\w*[ian]", word.text) for word in rest if name in _SETTERS[-3:]
    )
    return evaluates or any(word.dynamic or "[" in word.text or "PATH" in word.text for word in names)


def scripts(words: Sequence[Word], start: int) -> list[Word]:
    """The shell code that this program is given to run. A dynamic word is code that cannot be seen."""
    name, rest = words[start].program().text, words[start + 1 :]
    if start and re.search(r"[\s;|&]", words[start].text):  # watch 'make test', ssh host 'make test'
        return [words[start]]
    if name == "eval":
        return [Word(" ".join(word.text for word in rest), any(word.dynamic for word in rest))]
    if name == "env" and any(re.match(r"-[a-z]*S.|--split-string=", word.text) for word in rest):
        return [ANYTHING]
    if name in ("source", "."):
        unseen = any(
            word.text.startswith("/dev/") or (word.dynamic and "/" not in word.text) for word in rest[:1]
        )
        return [ANYTHING] if unseen else []
    defines_alias = name == "git" and any(
        word.text.startswith("alias.") and "=" in word.text for word in rest
    )
    if name in _OTHER_SHELLS or defines_alias:
        return [ANYTHING]
    if name not in SHELLS:
        return []
    for at, word in enumerate(rest):
        if re.fullmatch(r"-[A-Za-z]*c[A-Za-z]*|--command", word.text):
            after = rest[at + 1 :]
            return [after[index] for index in _code(after)] or [ANYTHING]
        if word.text.startswith("--command="):
            return [Word(word.text.partition("=")[2], word.dynamic)]
    files = [rest[index] for index in operands(rest, 0)]
    if any(word.text in ("--version", "--help") for word in rest[:1]):
        return []
    reads_input = not files or any(re.fullmatch(r"-[a-z]*s[a-z]*|/dev/.*", word.text) for word in rest)
    return [ANYTHING] if reads_input or any(word.dynamic and "/" not in word.text for word in files) else []


def _code(words: Sequence[Word]) -> list[int]:
    if words and not words[0].text.startswith(("-", "+")):
        return [0]
    return [at for at, word in enumerate(words) if not re.fullmatch(r"[-+][\w-]*", word.text)]
