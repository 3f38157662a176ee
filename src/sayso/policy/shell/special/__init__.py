"""Code for programs that the table alone cannot describe. An entry names it: `special = "file.name"`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib import import_module

from sayso.policy.shell.call import Arg, Call
from sayso.policy.shell.options import Parsed

Special = Callable[[Call, Parsed, Sequence[Arg]], None]


def load(name: str) -> Special:
    module, _, function = name.partition(".")
    special: Special = getattr(import_module(f"{__name__}.{module}"), function)
    return special
