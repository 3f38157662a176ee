"""The words of a simple command, and the programs that they may start."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh", "tcsh", "su", "runuser"})
# Programs that run their arguments as a command, with how many operands of their own come first.
WRAPPERS = {
    **dict.fromkeys(("sudo", "doas", "pkexec", "env", "command", "builtin", "exec", "nohup", "time"), 0),
    **dict.fromkeys(("nice", "ionice", "setsid", "stdbuf", "xargs", "watch", "busybox", "strace"), 0),
    **dict.fromkeys(("coproc", "trap", "parallel", "unshare", "nsenter", "caffeinate", "npx", "uvx"), 0),
    **dict.fromkeys(("timeout", "chroot", "flock", "taskset", "chrt", "ssh"), 1),
}
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_SETTERS = ("read", "mapfile", "readarray", "let", "getopts", "unset", "declare", "typeset", "local")
_ASSIGNMENT = re.compile(r"\w+=")


class Word(NamedTuple):
    """A word without its quotes. If `dynamic`, the shell works it out later, and `text` is a glob for it."""

    text: str
    dynamic: bool = False

    def may_be(self, text: str) -> bool:
        return text == self.text or (self.dynamic and fnmatchcase(text, self.text))

    def program(self) -> Word:
        """Without its folder. Case is dropped, as macOS and Windows drop it."""
        return Word(self.text.rpartition("/")[2].lower().removesuffix(".exe"), self.dynamic)


ANYTHING = Word("*", dynamic=True)


class SimpleCommand(NamedTuple):
    """A simple command, or the whole command line."""

    text: str
    words: Sequence[Word] = ()  # the program and its arguments, without assignments and redirections
    starts: Sequence[int] = ()  # the words that may be run as a program
    redirects: bool = False
    understood: bool = True


def operands(words: Sequence[Word], at: int, skip: int = 0) -> list[int]:
    """The words from `at` on that may be the first operand. Any option may or may not take a value."""
    found, after_option = [], False
    for index in range(at, len(words)):
        word = words[index]
        is_option = word.text.startswith(("-", "+"))
        if not is_option and not _ASSIGNMENT.match(word.text):
            found.append(index)
            if not after_option and not word.dynamic:
                if not skip:
                    break
                skip -= 1
        after_option = is_option and "=" not in word.text and word.text != "--"
    return found


def program_starts(words: Sequence[Word], most: int) -> list[int]:
    """Where a program's name may stand: first, and after `sudo`, `xargs`, `find -exec` and the like."""
    starts = [0] if words else []
    for start in starts:
        name = words[start].program().text
        if name == "find":
            more = [at + 1 for at in range(start, len(words) - 1) if words[at].text in _FIND_RUNS]
        elif name == "command" and words[start + 1 : start + 2] in ([Word("-v")], [Word("-V")]):
            more = []
        else:
            more = operands(words, start + 1, WRAPPERS[name]) if name in WRAPPERS else []
        starts += sorted(set(more) - set(starts))
        if len(starts) > most:
            break
    return starts


def names_a_variable(words: Sequence[Word], start: int) -> bool:
    """Whether a builtin may set PATH, or run code in a subscript such as `a[$(touch x)]`."""
    name, rest = words[start].text, words[start + 1 :]
    if name == "printf":
        return any(word.text.startswith("-v") or word.may_be("-v") for word in rest[:1])
    if name in ("test", "wait"):
        return any(word.text in (("-v", "-R") if name == "test" else ("-p",)) for word in rest)
    return name in _SETTERS and any(word.dynamic or "[" in word.text or "PATH" in word.text for word in rest)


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
