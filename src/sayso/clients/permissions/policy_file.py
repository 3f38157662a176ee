"""Permissions as the text of a policy file."""

from __future__ import annotations

import json
from typing import Any

from sayso.base.errors import PolicyError
from sayso.base.tomlfile import TomlFile
from sayso.clients.permissions.model import ALLOW, Keys, Permission, Permissions
from sayso.policy.loader import read_policy
from sayso.policy.project import find_project

# Rules that differ only in one of these become one rule, since each rule adds to a gateway's start.
_LISTS = ("commandPrefix", "commandRegex", "hosts", "toolName")
_LONGEST_REGEX = 600
_HEADER = """\
# {title}'s permissions{where}, carried over by `sayso setup`. They apply in every client.
# `sayso setup` writes this file anew, and `--undo` removes it. Once you edit it, both leave it alone.
"""


def policy_text(found: Permissions, title: str) -> str:
    """Takes out of `found` whatever does not load, since one bad rule would fail the whole file."""
    common: Keys = {"importedFrom": title}
    if found.project:
        common["project"] = find_project(str(found.project)) or str(found.project)
        if common["project"] != str(found.project):
            found.drop_allows("it is for one folder of the project, and a rule is for all of it")
    broken = [(one, fault) for one in found.carried if (fault := _fault(_rule(one, one.keys, {})))]
    for one, fault in broken:
        found.carried.remove(one)
        found.leave_out(one.text, f"as a rule it does not load ({fault})")
    for kind in dict.fromkeys(one.kind for one, _ in broken if one.decision != ALLOW):
        found.drop_allows("a deny or an ask that could limit it is not carried", kind)
    if not found.carried:
        return ""
    header = _HEADER.format(title=title, where=" for one project" if found.project else "")
    return "\n".join([header, *(_rule(one, keys, common) for one, keys in _merged(found.carried))])


def _merged(permissions: list[Permission]) -> list[tuple[Permission, Keys]]:
    rules: list[tuple[Permission, Keys]] = []
    latest: dict[str, Keys] = {}
    for one in permissions:
        key = next((key for key in _LISTS if isinstance(one.keys.get(key), list)), None)
        shape = repr((one.decision, one.priority, key, one.keys | {str(key): None}))
        keys = latest.get(shape)
        if keys is None or (
            key == "commandRegex" and len("".join(keys[key] + one.keys[key])) > _LONGEST_REGEX
        ):
            latest[shape] = dict(one.keys)
            rules.append((one, latest[shape]))
        elif key:
            keys[key] = list(dict.fromkeys([*keys[key], *one.keys[key]]))
    return rules


def _rule(permission: Permission, keys: Keys, common: Keys) -> str:
    if patterns := keys.get("commandRegex"):
        keys = keys | {"commandRegex": f"(?:{'|'.join(patterns)})$"}
    keys = keys | {"decision": permission.decision, "priority": permission.priority} | common
    return "".join(["[[rule]]\n", *(f"{key} = {_toml(value, spread=True)}\n" for key, value in keys.items())])


def _toml(value: Any, *, spread: bool = False) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_toml(item)}' for key, item in value.items())} }}"
    if isinstance(value, list):
        items = [_toml(item) for item in value]
        if spread and len(items) > 3:
            return "".join(["[\n", *(f"  {item},\n" for item in items), "]"])
        return items[0] if len(items) == 1 else f"[{', '.join(items)}]"
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _fault(text: str) -> str | None:
    """Give it a rule without `importedFrom`, so that its patterns are checked now and not on first use."""
    try:
        read_policy(TomlFile(text.encode().decode(), "", PolicyError), "user")
    except PolicyError as error:
        return error.problem.rstrip(".")
    except UnicodeError:
        return "it is not valid text"
    return None
