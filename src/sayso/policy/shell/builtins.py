"""The shell's own commands that change its folder or its variables."""

from __future__ import annotations

import re
from collections.abc import Sequence

from sayso.policy.shell import roles, variables
from sayso.policy.shell.call import HOLE, UNKNOWN, Arg, Call
from sayso.policy.shell.expansion import Expander
from sayso.policy.shell.syntax import RawWord, Simple, plain_text

_DECLARING = ("export", "local", "declare", "typeset", "readonly")
# These change how later commands are read or found, in ways that are not followed.
_UNFOLLOWED = (
    *("alias", "unalias", "shopt", "setopt", "unsetopt", "enable", "hash", "trap", "let", "getopts"),
    *("mapfile", "readarray", "bind", "complete", "compgen", "fc", "emulate", "zmodload", "autoload"),
)
STATEFUL = frozenset(
    {
        "cd",
        "pushd",
        "popd",
        "break",
        "continue",
        "exit",
        "return",
        "read",
        "set",
        "unset",
        "source",
        ".",
        "eval",
    }
    | {*_DECLARING, *_UNFOLLOWED}
)
_SET_OPTIONS = re.compile(r"(?:[-+](?:[euxvE]+|[euxvE]*o (?:pipefail|errexit|nounset|xtrace))(?: |$))+")
_NAME = re.compile(r"([A-Za-z_]\w*)(=|$)", re.A)
# Kept among the variables, under names that no variable can have.
_PREVIOUS, _STACK = "previous folder", "folder stack"


def assign(call: Call, expander: Expander, name: str, word: RawWord, *, exported: bool) -> Arg:
    """Gives the variable's value."""
    value = expander.text(word)
    has_commands = any(piece.body for piece in word)
    # `PATH=bin:$PATH` is the same command each time, though its value is unknown.
    shown = value if value.known or has_commands else expander.text(word, keep_names=True)
    variables.note_set(call, name, shown, exported=exported)
    return value


def declares(command: Simple) -> bool:
    return bool(command.words) and plain_text(command.words[0]) in _DECLARING


def declare(call: Call, expander: Expander, command: Simple, values: dict[str, Arg]) -> dict[str, Arg]:
    builtin, values = plain_text(command.words[0]) or "", dict(values)
    call.programs.append((builtin,))
    call.scope.append(builtin)
    if builtin != "export":  # the others have options that make assignments run code, or fail
        call.give_up()
    if all((plain_text(word) or "x").startswith("-") for word in command.words[1:]) or any(
        plain_text(word) == "-p" for word in command.words
    ):
        call.traits.add("environment")
    for first, *rest in command.words[1:]:
        found = _NAME.match(first.text) if first.kind == "text" and not first.quoted else None
        if found is None or (rest and not found[2]):
            expander.text([first, *rest])
            if plain_text([first, *rest]) != "-p":
                call.give_up()
        elif found[2]:
            word = [first._replace(text=first.text[found.end() :]), *rest]
            values[found[1]] = assign(call, expander, found[1], word, exported=True)
        else:
            variables.note_set(call, found[1], values.get(found[1], UNKNOWN), exported=True)
    return values


def change_folder(
    call: Call, args: Sequence[Arg], values: dict[str, Arg]
) -> tuple[str, dict[str, Arg]] | None:
    """The new folder and variables, or None if they cannot be known."""
    name, rest = args[0].text, [arg for arg in args[1:2] if arg.text != "--"] + list(args[2:])
    stack = values.get(_STACK, Arg("")).text
    if name == "popd":
        stack, _, top = stack.rpartition("\n")
        target = Arg(top) if top and not rest else UNKNOWN
    elif not rest:
        target = Arg(call.disk.home) if name == "cd" else UNKNOWN
    elif rest[0].text == "-" and name == "cd":
        target = values.get(_PREVIOUS, UNKNOWN)
    else:
        target = UNKNOWN if rest[0].text.startswith(("-", "+")) else rest[0]
    if not target.known or len(rest) > 1 or "\n" in call.cwd or HOLE in stack:
        call.give_up()
        return None
    folder = call.disk.logical(target.text, call.cwd)
    call.touch("list", Arg(folder))
    # If that folder does not exist, Bash tries again with links followed.
    physical = call.disk.absolute(target.text, call.cwd)
    if call.disk.resolve(physical) != call.disk.resolve(folder) or (
        ".." in target.text and call.disk.has_new_links
    ):
        call.give_up()
        return None
    stack += f"\n{call.cwd}" if name == "pushd" else ""
    return folder, {**values, _PREVIOUS: Arg(call.cwd), _STACK: Arg(stack)}


def other(call: Call, args: Sequence[Arg], values: dict[str, Arg]) -> dict[str, Arg]:
    """Gives the variables afterwards."""
    name, rest = args[0].text, args[1:]
    call.scope.append(name)
    if name in ("source", ".") and rest:
        roles.script(call, None, rest[0])
        call.pin(*rest[1:])
        return dict.fromkeys(values.keys() - {_STACK}, UNKNOWN)
    if name == "eval":
        call.inline_code(" ".join(arg.text for arg in rest))
    elif name == "set" and not rest:
        call.traits.add("environment")
    elif name == "set":
        if not _SET_OPTIONS.fullmatch(" ".join(arg.text for arg in rest)):
            call.give_up()
    elif name in ("read", "unset"):
        names = [arg.text for arg in rest if arg.text != "-r"] or ["REPLY"]
        for each in names:
            if not each.isidentifier():
                call.give_up()
            variables.note_set(call, each, UNKNOWN if name == "read" else Arg(""), exported=False)
        return {**values, **dict.fromkeys(names, UNKNOWN)}
    elif name not in ("break", "continue", "exit", "return") or not re.fullmatch(
        r"\d*", " ".join(arg.text for arg in rest)
    ):
        call.give_up()
    return values
