"""One run of a simple command: its arguments, and the effects that are found for it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from sayso.policy.shell.disk import ShellDisk, TooMuchToFollow, is_inside
from sayso.policy.shell.effects import DANGERS, Access, Effects, Kind

HOLE = "\0"  # stands in an argument for text that cannot be known beforehand
_MOST_FILES, _MOST_GUESSES, _LONGEST_PATH = 2000, 200, 4096
_STREAM = re.compile(r"/dev/(?:null|zero|u?random|tty|stdin|stdout|stderr|fd/(?:[012]|63))")
_SOCKET = re.compile(r"/dev/(?:tcp|udp)/([^/]+)/.*|/inet[46]?/\w+/\w+/([^/]+)/.*")
_ENVIRONMENT_FILE = re.compile(r"/proc/.*/environ")
_URL = re.compile(r"\b[a-z][a-z0-9+]{1,15}://[^\s'\"`<>\0]+", re.I)
_LOOKS_LIKE_PATH = re.compile(r"[^\s]*[/.][^\s]*|[/~].*")


class Below(NamedTuple):
    """Any number of the paths at or below a folder, as `find` prints them."""

    root: str
    patterns: tuple[str, ...] = ()
    narrowed: bool = False  # every name fits one of `patterns`
    links: bool = True  # links may be among them
    typed: str = ""  # what is printed for `root`. With nothing, a name could pass for an option.
    cwd: str = ""  # where relative names start

    def admits(self, path: str) -> bool:
        name = posixpath.basename(path).lower()
        return not self.narrowed or any(fnmatchcase(name, pattern.lower()) for pattern in self.patterns)


class Arg(NamedTuple):
    """An argument after the shell has expanded it."""

    text: str
    splits: bool = False  # it may really be any number of arguments
    below: Below | None = None
    shuffled: bool = False  # one of a glob's matches, whose order depends on the locale
    deep: bool = False  # a match of a glob with `**/`

    @property
    def known(self) -> bool:
        return HOLE not in self.text

    @property
    def shown(self) -> str:
        return self.text.replace(HOLE, "*")


UNKNOWN = Arg(HOLE, splits=True)


class Call:
    """Starts out known and harmless. Whatever is learnt about the command can only add to that."""

    def __init__(self, disk: ShellDisk, cwd: str) -> None:
        self.disk = disk
        self.cwd = self.shell_cwd = cwd  # an option such as `git -C` moves only the first
        self.input: list[Arg] | None = None  # the file names that are piped in
        self.output: list[Arg] | None = None  # the file names that it prints, if it prints nothing else
        self.fed: str | None = None  # a here-document; empty for other input
        self.piped = False
        self.elsewhere = False  # it runs in a container, so its paths are only guesses
        self.run: Callable[[Sequence[Arg]], None] = lambda _: self.give_up()
        self.run_script: Callable[[str], None] = lambda _: self.give_up()
        self.files: dict[Access, None] = {}
        self.urls: list[str] = []
        self.programs: list[tuple[str, ...]] = []
        self.traits: set[str] = set()
        self.known = True
        self.danger: str | None = None
        self.scope: list[str] = []
        self.has_scope = True
        self.variables: list[str] = []  # of the environment, which may be secret

    def give_up(self) -> None:
        """Neither what it does is known, nor which other commands are like it."""
        self.known = self.has_scope = False

    def add_traits(self, traits: Iterable[str]) -> None:
        for trait in sorted(traits):
            self.traits.add(trait)
            if trait.startswith("danger:"):
                self.danger = self.danger or DANGERS[trait.removeprefix("danger:")]
            elif trait in ("runs", "git", "unknown"):
                self.known = False

    def pin(self, *args: Arg) -> None:
        """A grant for this command is to cover only commands with the same words here."""
        self.scope += [arg.text for arg in args]
        if not all(arg.known for arg in args):
            self.give_up()

    def path(self, arg: Arg) -> str:
        return self.disk.absolute(arg.shown, self.cwd)

    def touch(self, kind: Kind, arg: Arg, *, recursive: bool = False) -> None:
        if arg.below is not None:
            self._touch_below(kind, arg.below._replace(narrowed=False) if recursive else arg.below)
        elif not arg.known or len(arg.text) > _LONGEST_PATH:
            self.give_up()
            if arg.text.strip(HOLE):
                self.add(Access(kind, self.path(Arg(arg.text[:_LONGEST_PATH])), recursive, guessed=True))
        elif arg.text:
            if arg.text.startswith("~/"):  # the shell left it, but many programs expand it themselves
                self.touch(kind, Arg(self.disk.home + arg.text[1:]), recursive=recursive)
            if ".." in arg.text and self.disk.has_new_links:
                self.give_up()
            path = self.path(arg)
            if kind == "write" and recursive:
                self.write_tree(path, [name for name, _ in self.disk.walk(path)])
            else:
                self.add(Access(kind, path, recursive))

    def stream(self, kind: Kind, arg: Arg) -> None:
        """Like `touch`, for a file that is only opened, so that /dev/null and its kin do no harm."""
        # Linux opens the file behind /dev/stdin anew, and for writing if asked to.
        if not _STREAM.fullmatch(arg.text) or (kind == "write" and arg.text in ("/dev/stdin", "/dev/fd/0")):
            self.touch(kind, arg)
        if kind == "write" and arg.known:
            self.disk.filled.add(self.path(arg))

    def search(self, found: Below, *, hidden: bool = True) -> None:
        if self.disk.type_of(found.root) == "file":
            self.add(Access("read", found.root))
            return
        self.add(Access("search", found.root, True, False, found.patterns, found.narrowed, hidden))
        if found.links:
            for link in self.links_below(found.root):
                if self.disk.type_of(link) == "folder":
                    self.add(Access("search", link, True, False, found.patterns, found.narrowed, hidden))
                elif found.admits(link):
                    self.add(Access("read", link))

    def links_below(self, root: str) -> list[str]:
        """The links that a program would follow, but for those to folders that it visits anyway."""
        links, folders = [], [self.disk.resolve(root)]
        for folder in folders:
            for link in (
                posixpath.join(folder, name) for name, entry in self.disk.walk(folder) if entry == "link"
            ):
                target = self.disk.resolve(link)
                if self.disk.type_of(link) != "folder":
                    links.append(link)
                elif not any(is_inside(target, each) for each in folders):
                    links.append(link)
                    folders.append(target)
        return links

    def _touch_below(self, kind: Kind, found: Below) -> None:
        if found.cwd != self.cwd and not found.typed.startswith("/"):
            self.give_up()
        if kind in ("read", "search"):
            self.search(found)
        elif kind == "write":
            self.write_tree(
                found.root, [name for name, _ in self.disk.walk(found.root) if found.admits(name)]
            )
        else:
            self.add(Access(kind, found.root, True, patterns=found.patterns))

    def write_tree(self, root: str, names: list[str]) -> None:
        self.add(Access("write", root, recursive=self.disk.type_of(root) != "file"))
        for name in names:
            self.add(Access("write", posixpath.join(root, name)))

    def add(self, access: Access) -> None:
        path = access.path
        if len(self.files) >= _MOST_FILES:
            raise TooMuchToFollow
        if socket := _SOCKET.fullmatch(path):
            self.urls.append(f"tcp://{socket[1] or socket[2]}")
            self.add_traits(("network", "sends"))
            self.give_up()
            return
        if _ENVIRONMENT_FILE.fullmatch(path) or (access.kind == "search" and is_inside(path, "/proc")):
            self.traits.add("environment")
        if self.elsewhere:
            access = access._replace(guessed=True)
        if not access.guessed:
            is_foreign = self.disk.is_foreign(path) and (
                access.kind != "list" or not path.startswith("/dev/")
            )
            if is_foreign or self.disk.passes_new_link(path, below=access.recursive):
                self.give_up()
            makes_folder = access.recursive or "folders" in self.traits
            if access.kind == "delete" or (access.kind == "write" and "modes" in self.traits):
                self.disk.note_removed(path)
            elif access.kind == "write":
                self.disk.note_made(path, "folder" if makes_folder else "file")
        if access.kind == "delete" and access.recursive:
            self.add_traits(("danger:recursive",))
        self.files[access._replace(path=self.disk.outward(path))] = None

    def guess(self, args: Iterable[Arg], kinds: tuple[Kind, ...] = ("read", "write")) -> list[Arg]:
        """Notes what looks like a path or a URL. Gives the arguments that point out of the project."""
        outside = []
        for arg in args:
            if arg.below is not None:
                self.add(Access("search", arg.below.root, True, True, arg.below.patterns))
                continue
            urls = _URL.findall(arg.text[:_LONGEST_PATH])
            self.urls += urls
            paths = [] if urls else self._paths_in(arg)
            if len(self.files) < _MOST_GUESSES:
                for kind, path in ((kind, path) for kind in kinds for path in paths):
                    self.add(Access(kind, path, guessed=True))
            elif paths:
                self.give_up()  # a file that a rule would stop could be among the rest
            if urls or any(self.is_outside(path) for path in paths):
                outside.append(arg)
        return outside

    def is_outside(self, path: str) -> bool:
        return not (self.disk.is_in_project(path) if self.disk.project else is_inside(path, self.disk.start))

    def _paths_in(self, arg: Arg) -> list[str]:
        if len(arg.text) > _LONGEST_PATH or not arg.text.strip(HOLE):
            return []
        text = re.sub(r"^(?:-*[\w.-]+=@?|@|-[A-Za-z](?=[/~.]))", "", arg.shown)
        if text[:1] in "-" or _STREAM.fullmatch(text):
            return []
        path = self.path(Arg(self.disk.home + text[1:] if text.startswith("~/") else text))
        return [path] if _LOOKS_LIKE_PATH.fullmatch(text) or self.disk.type_of(path) == "file" else []

    def inline_code(self, code: str) -> None:
        """Code cannot be followed, but its quoted texts may name a file that a rule protects."""
        self.add_traits(("runs", "danger:inline"))
        texts = re.findall(r"""["']([^\s"']{2,200})["']""", code)
        self.guess(map(Arg, dict.fromkeys(texts)), ("read",))

    def finish(self) -> Effects:
        network = "network" in self.traits
        known = self.known and not self.elsewhere and (bool(self.urls) or not network)
        scope = [*self.scope, *(f"${name}" for name in dict.fromkeys(self.variables))]
        if not known and self.is_outside(self.cwd) and self.traits & {"runs", "git", "unknown"}:
            scope = ["cd", self.cwd, "&&", *scope]
        return Effects(
            tuple(self.files),
            tuple(dict.fromkeys(self.urls)),
            known,
            "runs" in self.traits,
            "git" in self.traits,
            network,
            "sends" in self.traits,
            "environment" in self.traits,
            self.danger,
            tuple(scope) if self.scope and self.has_scope and not self.danger else None,
            tuple(self.programs),
        )
