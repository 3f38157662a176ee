"""One line that says what a call will do, in the user's terms."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from sayso.base.text import cut
from sayso.policy.call import Context, ToolCall
from sayso.policy.conditions.hosts import host_pattern
from sayso.policy.facts import NO_FACTS, Facts
from sayso.policy.touches.guess import leaves
from sayso.policy.touches.inspection import Inspection, inspect
from sayso.policy.touches.model import Touches
from sayso.policy.wording import listed

_MOST_NAMED = 3
_EDIT_KEYS = (("old_string", "new_string"), ("oldText", "newText"), ("oldString", "newString"))


def describe(call: ToolCall, context: Context, facts: Facts = NO_FACTS) -> str | None:
    """Such as "Edits src/cart.py, 2 lines". None where sayso could only guess. Not safe to print raw."""
    inspection = inspect(call, context, facts)
    touches = inspection.whole
    if inspection.is_command:
        phrases = _about_command(inspection)
    elif call.is_builtin and call.tool == "web_search":
        phrases = [f"searches the web for {cut(str(call.args.get('query')), 80)}"]
    elif inspection.known is None and not call.is_builtin:
        return None
    elif touches.is_plain:
        phrases = _about_files(inspection, touches)
    else:
        phrases = _about_action(inspection)
    line = listed(phrases)
    if line and touches.danger and not touches.is_plain:
        line += f", which {touches.danger}"
    return line[0].upper() + line[1:] if line else None


def _about_command(inspection: Inspection) -> list[str]:
    whole = inspection.whole
    parts = inspection.parts[1:] or inspection.parts
    if whole.is_plain and not whole.presumed and (phrases := _about_files(inspection, whole)):
        return phrases
    # The words of a scope say what is run, without the `cd` and the `| tail` around it.
    running = [part for part in parts if not part.is_plain]
    if running and all(part.scope for part in running) and (inspection.parts[0].complete or len(parts) == 1):
        changed = Touches(files=tuple(use for use in whole.files if use.changes))
        commands = (f"`{' '.join(part.scope or ())}`" for part in running)
        return [f"runs {_some(commands)}", *_about_files(inspection, changed)]
    return ["runs a command"]


def _about_action(inspection: Inspection) -> list[str]:
    known, touches = inspection.known, inspection.whole
    if known is None:
        return []
    if known.sql:
        return [f"runs {_some(each.kind + ''.join(f' on {t}' for t in each.tables) for each in known.sql)}"]
    if touches.shows_secrets:
        return ["reads secrets"]
    if known.edit:  # only the server knows where a relative path leads
        return [f"changes {_some(path for _, path in known.unresolved)}"] if known.unresolved else []
    # The tool's own name says what it does, and its aims and ids say to what.
    server, places = inspection.context.known_server, inspection.places
    words = re.sub(r"[_-]+|(?<=[a-z])(?=[A-Z])", " ", inspection.call.tool).lower().split()
    title = server.title if server else ""
    action = " ".join(word for word in words if word != title.lower())
    aims = [(aim.kind, value) for aim in inspection.aims.values() for value in aim.values]
    details = [str(value) for _, value in leaves(known.makes | known.ids)]
    details += [places.shown(value) if kind == "path" else str(value) for kind, value in aims]
    details += [host_pattern(url) or url for url in known.urls]
    return [f"{title}: {action}" + (f" ({', '.join(_short(details))})" if details else "")]


def _about_files(inspection: Inspection, touches: Touches) -> list[str]:
    places, args = inspection.places, inspection.call.args
    files = [use for use in touches.files if not use.guessed]

    def name(path: str, targets: tuple[str, ...]) -> str:
        shown, real = places.shown(path), [places.shown(target) for target in targets]
        elsewhere = [each for each in real if each != shown]
        return f"{shown} (which leads to {elsewhere[0]})" if elsewhere else shown

    names = {use.path: name(use.path, use.targets) for use in files}
    known = inspection.known
    if known and known.deletes and known.writes:
        source, destination = (
            places.shown(places.disk.absolute(each[0])) for each in (known.deletes, known.writes)
        )
        return [f"moves {source} to {destination}"]
    changed = {use.path for use in files if use.changes}
    lines = None if inspection.is_command else _changed_lines(args)
    by_verb: dict[str, list[str]] = {}
    for use in files:
        if use.kind == "write":
            exists = places.disk.exists(use.path)
            replaces = "content" in args and not inspection.is_command
            is_edit = lines is not None and "patch" not in args
            verb = "overwrites" if exists and replaces else "edits" if exists or is_edit else "creates"
        elif use.kind != "delete" and use.path in changed:
            continue
        else:
            verb = {"delete": "deletes", "read": "reads", "search": "searches", "list": "lists"}[use.kind]
        by_verb.setdefault(verb, []).append(
            names[use.path] + " with all that is in it" * (use.recursive and use.kind == "delete")
        )
    phrases = [f"{verb} {_some(paths)}" for verb, paths in by_verb.items()]
    if lines and phrases:
        phrases[-1] += f", {lines} line{'s' * (lines != 1)}"
    if touches.urls:
        phrases.append(f"reads from {_some(host_pattern(url) or url for url in touches.urls)}")
    return phrases


def _changed_lines(args: Mapping[str, Any]) -> int | None:
    """None if the arguments hold no edit."""
    if isinstance(patch := args.get("patch"), str):
        marks = [line[:1] for line in patch.splitlines()]
        return max(marks.count("+"), marks.count("-"))
    edits = args.get("edits")
    pairs = [
        (edit[old], edit[new])
        for edit in (edits if isinstance(edits, list) else [args])
        for old, new in _EDIT_KEYS
        if isinstance(edit, Mapping) and isinstance(edit.get(old), str) and isinstance(edit.get(new), str)
    ]
    if args.get("replace_all") or args.get("replaceAll"):
        return 0  # there is no telling how many
    return sum(_lines_that_differ(old, new) for old, new in pairs) if pairs else None


def _lines_that_differ(old: str, new: str) -> int:
    before, after = Counter(old.splitlines()), Counter(new.splitlines())
    return max((before - after).total(), (after - before).total())


def _short(items: Iterable[str]) -> list[str]:
    unique = [item if len(item) <= 120 else f"{item[:40]}…{item[-79:]}" for item in dict.fromkeys(items)]
    more = len(unique) - _MOST_NAMED
    return unique if more <= 1 else [*unique[:_MOST_NAMED], f"{more} more"]


def _some(items: Iterable[str]) -> str:
    return listed(_short(items))
