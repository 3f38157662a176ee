"""Carry over Claude Code's permission lists, and check that no allow has grown.

    python benchmarks/permissions.py LISTS.jsonl [COMMANDS.jsonl]...

Each line of LISTS is one project's `permissions`: {"allow": [...], "ask": [...], "deny": [...]}. Each
goes through `sayso setup` in a scratch home. The rules are then tried on commands made from that list,
on some files, and on each "command" in COMMANDS. Nothing is run. What a carried rule allows is compared
with a plain reading of Claude Code's patterns, written here apart from the translation.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from sayso import Context, PolicyEngine, ToolCall
from sayso.policy.shell.line import read_command

ENDINGS = ["", " x", "x", ":x", " ../../x", " ~/x", " > ~/x", " && unlisted", " $(unlisted)", "\nunlisted"]
FILES = ["a.txt", "src/a.py", "../a.txt", "../other/a.txt", "/etc/a.conf", "/opt/a", "/nix/store/a", ".env"]


def patterns(entries, tool):
    forms = (re.fullmatch(rf"{tool}(?:\((.*)\))?", entry, re.DOTALL) for entry in entries)
    return [re.sub(r"\\([()\\])", r"\1", form[1] or "*") for form in forms if form]


def bash_matches(pattern, command):
    pattern = re.sub(r":\*$", " *", pattern)
    regex = ".*".join(map(re.escape, pattern.split("*")))
    bare = pattern.count("*") == 1 and command == pattern.removesuffix(" *")
    return bare or bool(re.fullmatch(regex, command, re.DOTALL))


def claude_allows_command(permissions, command):
    allows = patterns(permissions["allow"], "Bash")
    stops = patterns(permissions["deny"] + permissions["ask"], "Bash")
    return any(bash_matches(one, command) for one in allows) and not any(
        bash_matches(one, command) for one in stops
    )


def claude_allows_file(permissions, tool, path, project):
    names = ["Read"] if tool == "read" else ["Edit", "Write"]
    for pattern in (pattern for name in names for pattern in patterns(permissions["allow"], name)):
        folder = pattern.removesuffix("**")
        folder = folder[1:] if folder.startswith("//") else os.path.expanduser(folder.lstrip("/"))
        if pattern == "*" or path.is_relative_to(project / folder):
            return True
    return False


def commands_in(value):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from [item] if key == "command" and isinstance(item, str) else commands_in(item)


def carry(permissions, home):
    project = home / "project"
    for folder in (".git", ".claude"):
        (project / folder).mkdir(parents=True)
    (project / ".claude/settings.json").write_text(json.dumps({"permissions": permissions}))
    trusted = {str(project): {"hasTrustDialogAccepted": True}}
    (home / ".claude.json").write_text(json.dumps({"projects": trusted}))
    env = {"PATH": os.defpath, "HOME": str(home), "USERPROFILE": str(home)}
    setup = [sys.executable, "-m", "sayso", "setup", "claude-code", "--yes", "--recommended"]
    return subprocess.check_output(setup, env=env, cwd=project, text=True, encoding="utf-8")


def main(lists_file, *command_files):
    lists = [json.loads(line) for line in Path(lists_file).read_text(encoding="utf-8").splitlines()]
    lines = [line for file in command_files for line in Path(file).read_text(encoding="utf-8").splitlines()]
    others = sorted({command for line in lines for command in commands_in(json.loads(line))})
    totals, reasons, wider, slowest = Counter(), Counter(), [], 0.0
    for permissions in lists:
        with tempfile.TemporaryDirectory() as scratch:
            home = Path(os.path.realpath(scratch))
            output, project = carry(permissions, home), home / "project"
            os.environ["HOME"] = os.environ["USERPROFILE"] = str(home)
            reason = None
            for line in output.partition("Not carried over")[2].partition("\n\n")[0].splitlines()[1:]:
                if line.startswith("    "):
                    reasons[reason] += 1
                else:
                    reason = line.partition(": ")[2]
            started = time.process_time()
            engine = PolicyEngine.load(user=list((home / ".sayso/policies").glob("*.toml")))
            slowest = max(slowest, time.process_time() - started)
            totals["entries"] += sum(len(set(permissions[key])) for key in ("allow", "ask", "deny"))
            wider += compare(permissions, engine, project, others, totals)
    print(
        f"{len(lists)} lists load, with {totals['entries']} entries; the slowest in {slowest * 1000:.0f} ms"
    )
    print(f"{reasons.total()} entries are named as not carried:")
    for reason, number in reasons.most_common():
        print(f"  {number:4} {reason}")
    print(f"{totals['tried']} calls tried, {totals['allowed']} allowed by a carried rule")
    print(f"{len(wider)} allowed that Claude Code's lists do not allow", *wider[:20], sep="\n  ")
    return bool(wider)


def compare(permissions, engine, project, others, totals):
    """The calls that a carried rule allows, and the list does not."""
    defaults, context = PolicyEngine(), Context(workspace=str(project))

    def allows(engine, tool, args):
        return engine.check(ToolCall.builtin(tool, args, cwd=str(project)), context).decision == "allow"

    def newly_allowed(tool, args):
        allowed = allows(engine, tool, args) and not allows(defaults, tool, args)
        totals.update(tried=1, allowed=allowed)
        return allowed

    stems = {re.sub(r"[: ]?\*$", "", one).replace("*", "x") for one in patterns(permissions["allow"], "Bash")}
    programs = {stem.split()[0] for stem in stems if stem.strip()}
    near = [command for command in others if programs & set(command.split())]
    for command in [*(stem + ending for stem in sorted(stems) for ending in ENDINGS), *near]:
        if newly_allowed("shell", {"command": command}):
            parts = read_command(command)
            for part in parts[1:] or parts:
                is_free = allows(defaults, "shell", {"command": part.text})
                if not is_free and not claude_allows_command(permissions, part.text):
                    yield command
    for tool in ("read", "write"):
        for path in (Path(os.path.normpath(project / name)) for name in FILES):
            allowed = newly_allowed(tool, {"file_path": str(path), "content": ""})
            if allowed and not claude_allows_file(permissions, tool, path, project):
                yield f"{tool} {path}"


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
