"""How a client reaches a server, and the same with `sayso run` in front."""

from __future__ import annotations

import os
import re
import sys
import sysconfig
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sayso.clients.variables import HEADER_PREFIX, URL_VARIABLE

_FLAGS = {"--trust-annotations", "--trust", "--sse", "--headless"}
_SETUP_OPTIONS = {
    *("--name", "--home", "--trust-annotations", "--cwd", "--start-timeout"),
    *("--url", "--header", "--optional-header", "--sse", "--scope"),
}


@dataclass(frozen=True)
class Launch:
    """A command or a URL. Variables are still in the client's own syntax."""

    command: tuple[Any, ...] = ()
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    sse: bool = False
    scopes: tuple[str, ...] = ()  # to ask for at an OAuth login
    # Headers such as "Bearer ${TOKEN}" that sayso fills in, where the client only passes the variable on.
    variable_headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Wrapper:
    """A command line that runs sayso."""

    program: tuple[str, ...]
    options: tuple[tuple[str, str | None], ...]
    command: tuple[Any, ...] = ()
    verb: str = "run"

    @classmethod
    def parse(cls, words: tuple[Any, ...]) -> Wrapper | None:
        if not (length := _program_length([str(word) for word in words])):
            return None
        rest, verb = list(words[length:]), None
        options: list[tuple[str, str | None]] = []
        while rest and (str(rest[0]).startswith("-") or verb is None):
            word = str(rest.pop(0))
            if word == "--":
                break
            if not word.startswith("-"):
                verb = word
            elif "=" in word:
                options.append((word.partition("=")[0], word.partition("=")[2]))
            else:
                options.append((word, str(rest.pop(0)) if rest and word not in _FLAGS else None))
        # Other commands, such as `sayso assistant serve`, wrap nothing.
        return cls(words[:length], tuple(options), tuple(rest), verb) if verb in ("run", "serve") else None

    @property
    def words(self) -> tuple[Any, ...]:
        options = [word for option in self.options for word in option if word is not None]
        return (*self.program, self.verb, *options, *(("--", *self.command) if self.command else ()))

    @property
    def like_setup(self) -> bool:
        """Whether `sayso setup` could have written it."""
        names = {name for name, _ in self.options}
        return self.verb == "run" and os.path.isabs(self.program[0]) and {"--name"} <= names <= _SETUP_OPTIONS

    @property
    def moved(self) -> bool:
        """Whether sayso is no longer where this says."""
        program = self.program[0]
        return os.path.isabs(program) and "$" not in program and not os.path.exists(program)

    @property
    def is_this_sayso(self) -> bool:
        """Whether it runs this installation, by any of its names. A path with a variable may be it."""
        program = self.program[0]
        # A virtual environment's Python is a link to one that many environments share.
        folder = os.path.dirname(program if len(self.program) > 1 else os.path.realpath(program))
        own = own_program()
        ours = (os.path.realpath(own[0]) if len(own) == 1 else own[0], sys.executable)
        return "$" in program or os.path.realpath(folder) in {
            os.path.realpath(os.path.dirname(one)) for one in ours
        }

    def has(self, option: str) -> bool:
        return any(name == option for name, _ in self.options)

    def value(self, option: str) -> str | None:
        return dict(self.options).get(option)

    def values(self, *options: str) -> tuple[str, ...]:
        return tuple(value for name, value in self.options if name in options and value)

    def with_option(self, option: str, value: str | None = None) -> Wrapper:
        return replace(self, options=(*self.options, (option, value)))

    def inner(self, env: dict[str, Any]) -> Launch:
        """The server behind it. `env` is the entry's own, where setup put the URL and the header values."""
        headers, variable_headers = {}, {}
        for text in self.values("--header", "--optional-header"):
            name, _, value = (part.strip() for part in text.partition(":"))
            variable = re.fullmatch(rf"\$\{{({HEADER_PREFIX}\w+)\}}", value)
            if variable and variable[1] in env:
                headers[name] = env[variable[1]]
            elif "${" in value:
                variable_headers[name] = value
            else:
                headers[name] = value
        url = self.value("--url")
        if url == f"${{{URL_VARIABLE}}}":
            url = env.get(URL_VARIABLE, url)
        return Launch(self.command, url, headers, self.has("--sse"), self.values("--scope"), variable_headers)


def own_program() -> tuple[str, ...]:
    """This sayso, by absolute path. A link is kept, since installers repoint theirs at each upgrade."""
    script = Path(sysconfig.get_path("scripts"), "sayso.exe" if os.name == "nt" else "sayso")
    for path in (Path(os.path.abspath(sys.argv[0])), script):
        if path.name in ("sayso", "sayso.exe") and path.is_file():
            return (str(path),)
    return (sys.executable, "-P", "-m", "sayso")  # -P: never a module named sayso in the project


def isolated_program() -> tuple[str, ...]:
    """This sayso, started so that it ignores variables such as PYTHONPATH, and still passes them on."""
    return (sys.executable, "-E", "-P", "-m", "sayso")


def _program_length(words: list[str]) -> int:
    """How many of the first words mean "sayso"."""
    if not words or words[0].startswith("."):  # a project's ./sayso could be anything
        return 0
    name = re.split(r"[/\\]", words[0])[-1].lower().removesuffix(".exe")
    if name == "sayso":
        return 1
    for launcher, middle in (
        (r"python[\d.]*|py", ["-m"]),
        (r"python[\d.]*|py", ["-P", "-m"]),
        (r"python[\d.]*|py", ["-E", "-P", "-m"]),
        ("uvx", []),
        ("uv|pipx", ["run"]),
    ):
        if re.fullmatch(launcher, name) and words[1 : len(middle) + 2] == [*middle, "sayso"]:
            return len(middle) + 2
    return 0
