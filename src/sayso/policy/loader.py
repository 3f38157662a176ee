"""Policy files. One bad line fails the whole load: a rule that is skipped could have been a deny."""

from __future__ import annotations

import os
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sayso.base.errors import PolicyError, suggestion
from sayso.base.tomlfile import TomlFile
from sayso.policy.match import Invalid
from sayso.policy.rule import PolicyRule, Tier

if TYPE_CHECKING:
    from sayso.policy.examples import Example

CONFIG_KEYS = (
    "mcpServers",
    "servers",
    "limits",
    "audit",
    "assistant",
    "team",
    "inbox",
    "mode",
    "wait",
    "headless",
)
PLAN_DENY = "built-in:plan-denies-changes"
TRUSTED_SERVER = "built-in:trusted-server"


class PolicyFile(NamedTuple):
    rules: tuple[PolicyRule, ...]
    tests: tuple[Example, ...]


def policy_paths(path: str | os.PathLike[str]) -> list[Path]:
    """The file itself, or a folder's *.toml files in order of name."""
    path = Path(os.path.expanduser(path))
    try:
        names = os.listdir(path)
    except NotADirectoryError:
        if path.exists():
            return [path]
    except FileNotFoundError:
        pass
    except OSError as problem:
        raise PolicyError(f"cannot be read: {problem.strerror}.", path) from None
    else:
        # Editors and macOS leave lock and metadata files beside the real ones.
        files = sorted(name for name in names if name.lower().endswith(".toml"))
        return [
            path / name for name in files if not name.startswith((".#", "._")) and not (path / name).is_dir()
        ]
    raise PolicyError("no such policy file or folder. Check the path.", path)


def read_policy(
    file: TomlFile, tier: Tier, *, tighten_only: bool = False, other_keys: Collection[str] = ()
) -> PolicyFile:
    """`other_keys` are top-level keys that someone else reads. `tighten_only` rules never loosen."""
    for key in file.data:
        if key not in ("rule", "test") and key not in other_keys:
            raise PolicyError(_stray(key, other_keys), file.file, file.line(key))
    rules: list[PolicyRule] = []
    tests: list[Example] = []
    for key in ("rule", "test"):
        tables = _tables(file, key)
        for number, (table, line) in enumerate(zip(tables, _lines(file, key, len(tables)), strict=True)):
            try:
                if key == "rule":
                    rules.append(
                        PolicyRule.from_table(table, tier, file.file, line, tighten_only=tighten_only)
                    )
                else:
                    from sayso.policy.examples import read_example

                    tests.append(read_example(table, file.file, line))
            except Invalid as problem:
                raise PolicyError(str(problem), file.file, file.line(key, number, *problem.path)) from None
    return PolicyFile(tuple(rules), tuple(tests))


def read_path(path: str | os.PathLike[str], tier: Tier) -> list[PolicyFile]:
    return [
        read_policy(
            TomlFile.read(each, PolicyError),
            tier,
            other_keys=CONFIG_KEYS if each.name == "config.toml" else (),
        )
        for each in policy_paths(path)
    ]


@cache
def default_rules() -> tuple[PolicyRule, ...]:
    file = TomlFile.read(Path(__file__).with_name("defaults.toml"), PolicyError)
    tables = file.data["rule"]
    return tuple(
        PolicyRule.from_table(
            {key: value for key, value in table.items() if key not in ("name", "trust")},
            "default",
            file.file,
            line,
            source=f"built-in:{table['name']}",
        )
        for table, line in zip(tables, _lines(file, "rule", len(tables)), strict=True)
    )


def _tables(file: TomlFile, key: str) -> list[dict[str, Any]]:
    tables = file.data.get(key, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise PolicyError(f"start each {key} with [[{key}]], in double brackets.", file.file, file.line(key))
    return tables


def _lines(file: TomlFile, key: str, count: int) -> list[int]:
    """Where each table starts. The usual headers are far quicker to find than every key."""
    header = f"[[{key}]]"
    lines = [number for number, line in enumerate(file.text.split("\n"), 1) if line.startswith(header)]
    return lines if len(lines) == count else [file.line(key, number) for number in range(count)]


def _stray(key: str, other_keys: Collection[str]) -> str:
    if key == "safety_checker":
        return "sayso does not support Gemini CLI's [[safety_checker]] tables. Move them to another file."
    if key in ("decision", "toolName", "mcpName", "priority"):
        return f"{key} is outside any rule. Put [[rule]] on the line above it."
    if key in CONFIG_KEYS and not other_keys:
        return f"{key} is not supported in a policy file. Move it to config.toml."
    hint = suggestion(key, ["rule", "test", *other_keys])
    return f"unknown table or key {key!r}, which sayso does not support. {hint}"
