"""Which variables are harmless to set, and which to show. The names are in variables.toml."""

from __future__ import annotations

import os
import re
import tomllib
from functools import cache

from sayso.policy.shell.call import Arg, Call


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    with open(os.path.join(os.path.dirname(__file__), "variables.toml"), "rb") as file:
        lists = tomllib.load(file)
    return {key: re.compile("|".join(names.replace("*", r"\w*").split())) for key, names in lists.items()}


def _is(kind: str, name: str) -> bool:
    return bool(_patterns()[kind].fullmatch(name))


def note_read(call: Call, name: str) -> None:
    """The command is given the value of a variable that the line did not set."""
    if not name.isidentifier() or _is("public", name):
        return
    if _is("secret", name.upper()):
        call.traits.add("environment")
    else:
        call.known = False
        call.variables.append(name)


def note_set(call: Call, name: str, value: Arg, *, exported: bool) -> None:
    """A variable that is not exported still reaches programs if the environment already holds it."""
    if _is("shell", name):
        call.give_up()
    elif _is("harmless", name):
        if exported and (not value.known or "/" in value.text) and name != "TZ":
            call.add_traits(("unknown",))
            call.pin(Arg(f"{name}={value.text}"))
    elif name in ("PAGER", "GIT_PAGER", "GH_PAGER") and value.text in ("", "cat"):
        pass
    elif exported or _is("steering", name):
        call.add_traits(("runs",))
        call.pin(Arg(f"{name}={value.text}"))
        call.guess([value], ("read",))
