"""What an argument is to its program. The table gives each operand and each option's value a role."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable

from sayso.policy.shell.call import HOLE, Arg, Below, Call
from sayso.policy.shell.effects import Access
from sayso.policy.shell.options import Parsed

_WEB_URL = re.compile(
    r"(?:(https?)://)?((?:[\w.~%:+-]+@)?(?:[a-z0-9._-]+|\[[0-9a-f:]+\])(?::\d+)?)([/?#].*)?",
    re.I | re.A | re.S,
)
_MOST_COMPARED = 20  # operands that are looked at for a pair of folders
_SSH_TARGET = re.compile(r"((?:[\w.-]+@)?[\w.-]{2,}):(?!//)", re.A)
# A push to one of these changes what others build on, or starts a release.
_SHARED_REF = re.compile(r"main|master|trunk|develop|stable|staging|gh-pages|(?:prod|release).*|.*\*.*")
_VERSION_TAG = re.compile(r"tag|(?:refs/)?tags/.*|(?:.*[@/-])?v?\d+\.\d.*|v\d+")
# A task or a sub-command with such a name is taken at its word.
_ALARMING = {
    "publish": re.compile(r"(?:^|:)(?:publish|unpublish|deploy|release|upload)(?:$|[:-])"),
    "destroy": re.compile(
        r"(?:^|:)(?:destroy|delete|drop|purge|prune|wipe|terminate|flush(?:all|db)?)(?:$|[:-])"
    ),
}
# A script or a task that is given one of these words does something other than its everyday work.
_WEIGHTY = re.compile(
    r"--force|--prod\w*|--yes|(?:[a-z]+[:_-])*(?:prod|production|push|reset|migrate|rollback|downgrade|remove|rm"
    r"|uninstall|delete|drop|truncate|shell|exec|eval)(?:[:_-][a-z]+)*"
)


def is_weighty(arg: Arg) -> bool:
    return bool(alarm_in(arg) or _WEIGHTY.fullmatch(arg.text))


def alarm_in(arg: Arg) -> str | None:
    return next((danger for danger, words in _ALARMING.items() if words.search(arg.text)), None)


def may_be_code(arg: Arg) -> bool:
    return bool(re.search(r"[\s(;]", arg.text))


def _read(call: Call, parsed: Parsed, arg: Arg) -> None:
    if arg.text != "-":
        call.stream("read", arg)


def _write(call: Call, parsed: Parsed, arg: Arg) -> None:
    if arg.text != "-" or "dash-is-file" in parsed.traits:
        call.stream("write", arg)


def _edit(call: Call, parsed: Parsed, arg: Arg) -> None:
    call.touch("read", arg)
    call.touch("write", arg)


def _modify(call: Call, parsed: Parsed, arg: Arg) -> None:
    call.touch("write", arg, recursive="recursive" in parsed.traits)


def _delete(call: Call, parsed: Parsed, arg: Arg) -> None:
    is_pathspec = "git" in parsed.traits and re.search(r"[*?\[]|^:", arg.text)  # git matches it at any depth
    call.touch("delete", arg, recursive="recursive" in parsed.traits or arg.deep or bool(is_pathspec))


def _list(call: Call, parsed: Parsed, arg: Arg) -> None:
    recursive = "recursive" in parsed.traits
    call.touch("list", arg, recursive=recursive)
    if recursive and "follows" in parsed.traits and arg.known:
        for link in call.links_below(call.path(arg)):
            call.add(Access("list", link, recursive=True))


def names_below(call: Call, parsed: Parsed, arg: Arg) -> Below:
    """The files that a search opens below one of its operands."""
    given = [value for option, values in parsed.options if option.roles == ("pattern",) for value in values]
    patterns = tuple(value.shown for value in given if not value.text.startswith("!"))
    simple = all(value.known and not re.search(r"[/{\\\[]", value.text) for value in given)
    # An exclusion before an inclusion makes grep open the files that fit neither.
    narrowed = bool(patterns) and simple and "widens" not in parsed.traits
    return Below(call.path(arg), patterns, narrowed, "follows" in parsed.traits, arg.text, call.cwd)


def _search(call: Call, parsed: Parsed, arg: Arg) -> None:
    traits = parsed.traits
    is_stream = arg.text == "-" or arg.text.startswith("/dev/")
    if "recursive" not in traits or is_stream:
        _read(call, parsed, arg)
    elif not arg.known or arg.text.startswith("~") or (".." in arg.text and call.disk.has_new_links):
        call.touch("search", arg, recursive=True)
    else:
        found = names_below(call, parsed, arg)
        # A pattern makes ripgrep open the hidden files that fit it.
        call.search(found, hidden="skips-hidden" not in traits or "hidden" in traits or bool(found.patterns))


def _revision(call: Call, parsed: Parsed, arg: Arg) -> None:
    """A commit, a path, or both as in `HEAD:src/a.py`. Taking a commit for a file does no harm."""
    if not arg.known:
        call.touch("read", arg)
        return
    if call.disk.type_of(call.path(arg)) == "folder" and any(
        call.is_outside(call.path(each)) for each in parsed.operands[:_MOST_COMPARED]
    ):
        call.search(Below(call.path(arg), links=False))  # git then compares any two folders
    path = re.sub(r"^:\([^)]*\)|^:[!^/]|^:\d:|^[^:]*:", "", arg.text)
    is_exclusion = re.match(r":[!^]|:\([^)]*exclude", arg.text)
    for text in () if is_exclusion else dict.fromkeys((path, arg.text.rpartition(":")[2], arg.text)):
        if text == path or call.disk.type_of(call.path(Arg(text))):
            call.touch("read", Arg(text))
    if (
        path != arg.text
        and ".." not in path
        and not is_exclusion
        and call.disk.project
        and call.disk.is_in_project(call.cwd)
    ):
        call.add(Access("read", call.disk.absolute(path, call.disk.project)))  # it may start at the top


def _folder(call: Call, parsed: Parsed, arg: Arg) -> None:
    call.touch("list", arg)
    if arg.known:
        call.cwd = call.path(arg)


def _archive(call: Call, parsed: Parsed, arg: Arg) -> None:
    if re.match(r"[^/]*:", arg.text):  # GNU tar reaches for another host
        _remote(call, parsed, arg)
        call.give_up()
    elif arg.text != "-":
        located = arg if not arg.known else Arg(posixpath.join(call.shell_cwd, arg.text))
        call.stream("write" if "creates" in parsed.traits else "read", located)


def script(call: Call, parsed: Parsed | None, arg: Arg) -> None:
    """A file of code. A grant is for that file, so it must be one that lasts."""
    call.add_traits(("runs",))
    if arg.text == "-" or arg.text.startswith("/dev/"):
        call.inline_code(call.fed or "")
    elif not arg.known:
        call.touch("read", arg)
        call.give_up()
    elif "://" in arg.text:
        call.guess([arg])
        call.add_traits(("network", "danger:temporary"))
    else:
        path = call.path(arg)
        call.add(Access("read", path, guessed=True))
        if call.disk.is_temporary(path) or path in call.disk.filled:
            call.add_traits(("danger:temporary",))
        name = call.disk.name_for_scope(path)
        call.pin(Arg(name if parsed or "/" in name else f"./{name}"))


def _target(call: Call, parsed: Parsed, arg: Arg) -> None:
    """What a test runner or a compiler works on. It counts for the scope only outside the project."""
    if arg.below is None and not arg.known:
        call.give_up()
    is_output = "edits" in parsed.traits or arg in parsed.outputs
    call.pin(*call.guess([arg], ("read", "write") if is_output else ("read",)))
    # It may be the value of an option that the table does not have, or a word for a task's script.
    if may_be_code(arg) or is_weighty(arg):
        call.pin(arg)
    if "tests" in parsed.traits:
        _note_temporary(call, Arg(arg.text.partition("::")[0]))


def _note_temporary(call: Call, arg: Arg) -> None:
    if arg.text.endswith((".py", ".js", ".mjs", ".ts", ".sh", ".rb")) and call.disk.is_temporary(
        call.path(arg)
    ):
        call.add_traits(("danger:temporary",))


def _task(call: Call, parsed: Parsed, arg: Arg) -> None:
    call.pin(arg)
    _note_temporary(call, arg)
    if danger := alarm_in(arg):
        call.add_traits((f"danger:{danger}",))


def _pin(call: Call, parsed: Parsed, arg: Arg) -> None:
    call.pin(arg)
    call.guess([arg], ("read",))


def _document(call: Call, parsed: Parsed, arg: Arg) -> None:
    """A file for an editor. A folder or a workspace can start tasks, and a word may be a sub-command."""
    is_file = re.fullmatch(r"[^:]*\w\.(?!.*(?:workspace|project|vsix))\w+", arg.text, re.I)
    if is_file and arg.known and call.disk.type_of(call.path(arg)) != "folder":
        call.touch("read", arg)
    else:
        _unknown(call, parsed, arg)


def _unknown(call: Call, parsed: Parsed, arg: Arg) -> None:
    call.add_traits(("unknown",))
    call.pin(arg)
    call.guess([arg])


def _url(call: Call, parsed: Parsed, arg: Arg) -> None:
    call.add_traits(("network",))
    found = _WEB_URL.fullmatch(arg.text)
    if arg.text.lower().startswith("file:"):
        from urllib.parse import unquote

        call.touch("read", Arg(re.sub(r"(?i)^file:(?://[^/]*)?", "", unquote(arg.text))))
    # Without a scheme, curl picks the protocol by the host's first label.
    if found is None or (not found[1] and re.match(r"(?i)(?:ftp|dict|ldap|imap|smtp|pop3)\.", found[2])):
        call.guess([arg], ())
        call.give_up()
        return
    scheme, rest = (found[1] or "http").lower(), (found[3] or "").replace(HOLE, "*")
    call.urls.append(f"{scheme}://{found[2]}{'/' if rest[:1] in ('?', '#') else ''}{rest}")
    if not arg.known:  # whatever the line has read could leave in it
        call.add_traits(("sends", "unknown"))
        call.scope.append("(any address)")
    if "saves" in parsed.traits and "saves-elsewhere" not in parsed.traits:
        name = posixpath.basename(re.split(r"[?#]", rest)[0])
        call.touch("write", Arg(HOLE if re.search(r"[{\[%*\\]", name) else name or "index.html"))


def _remote(call: Call, parsed: Parsed, arg: Arg) -> None:
    """A remote's name, a URL, or `user@host:path`."""
    call.add_traits(("network",))
    call.pin(arg)
    if found := _SSH_TARGET.match(arg.text):
        call.urls.append(f"ssh://{found[1]}")
    else:
        call.guess([arg], ("read",))


def _host(call: Call, parsed: Parsed, arg: Arg) -> None:
    call.add_traits(("network", "unknown"))
    call.pin(arg)
    if re.fullmatch(r"(?:[\w.-]+@)?[\w.-]+", arg.text):
        call.urls.append(f"tcp://{arg.text}")


def _data(call: Call, parsed: Parsed, arg: Arg) -> None:
    """Text to send, in which `@file` stands for a file's content."""
    if arg.text.startswith("@"):
        call.add_traits(("sends",))
        _read(call, parsed, Arg(arg.text[1:]))
    elif arg.text.startswith(HOLE):
        call.give_up()


def _field(call: Call, parsed: Parsed, arg: Arg) -> None:
    """A form's field: `name=@file`, `name=<file` or `name@file`."""
    found = re.match(r"[^=@]*(?:=[@<]|@)(.*)", arg.text, re.S)
    if found:
        _read(call, parsed, Arg(found[1].partition(";")[0]))
    if (
        (found and re.search(r'[,"]|;.*[@<]', found[1]))
        or re.search(r";\s*headers=", arg.text)
        or re.match(r"[^=]*=?\0", arg.text)
    ):
        call.give_up()


def _method(call: Call, parsed: Parsed, arg: Arg) -> None:
    if arg.text.upper() not in ("GET", "HEAD"):
        call.add_traits(("sends", "danger:destroy") if arg.text.upper() == "DELETE" else ("sends",))
        call.pin(Arg("-X"), arg)


def _refspec(call: Call, parsed: Parsed, arg: Arg) -> None:
    if arg.text.startswith(("+", ":")):
        call.add_traits(("danger:force",))
    elif not arg.known:
        call.give_up()
    elif "sends" not in parsed.traits:
        if ":" in arg.text:  # it moves a local branch
            call.pin(arg)
    elif _SHARED_REF.fullmatch(target := arg.text.rpartition(":")[2].removeprefix("refs/heads/")):
        call.pin(Arg(target))
    elif _VERSION_TAG.fullmatch(target):
        call.scope.append("(a tag)")


def _variable(call: Call, parsed: Parsed, arg: Arg) -> None:
    from sayso.policy.shell.variables import note_read

    note_read(call, arg.text)
    call.pin(arg)


def _query(call: Call, parsed: Parsed, arg: Arg) -> None:
    """A filter in jq's language."""
    if re.search(r"(?<![\w.\"])(?:env|strenv|envsubst)\b|\bENV\b|\.\.env", arg.text):
        call.traits.add("environment")
    if not arg.known or re.search(
        r"(?<![\w.\"])(?:import|include|modulemeta|\w*load\w*|eval|system)\b", arg.text
    ):
        call.inline_code(arg.text)


def _number(call: Call, parsed: Parsed, arg: Arg) -> None:
    if not re.fullmatch(r"%?\d+", arg.text):
        call.give_up()


def _nothing(call: Call, parsed: Parsed, arg: Arg) -> None:
    pass


ROLES: dict[str, Callable[[Call, Parsed, Arg], None]] = {
    "text": _nothing,
    "pattern": _nothing,  # read by the search that it narrows
    "special": _nothing,  # read by the program's own code
    "command": _nothing,  # with "module", run after the program's own arguments
    "module": _nothing,
    "number": _number,
    "read": _read,
    "write": _write,
    "edit": _edit,
    "modify": _modify,
    "delete": _delete,
    "list": _list,
    "search": _search,
    "revision": _revision,
    "folder": _folder,
    "archive": _archive,
    "script": script,
    "source": script,  # a script that does not end the program's own arguments
    "code": lambda call, _, arg: call.inline_code(arg.text),
    "target": _target,
    "task": _task,
    "document": _document,
    "pin": _pin,
    "unknown": _unknown,
    "ref": lambda call, _, __: call.add_traits(("git",)),
    "refspec": _refspec,
    "url": _url,
    "remote": _remote,
    "host": _host,
    "data": _data,
    "field": _field,
    "method": _method,
    "query": _query,
    "variable": _variable,
}
