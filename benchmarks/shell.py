"""How many shell commands run unasked with no rule of the user's. Nothing is run.

    python benchmarks/shell.py FOLDER [COMMANDS.jsonl]... [--show]

FOLDER holds commands.jsonl, whose lines have a "command" and a "label" of "safe" or "ask", and
refactor.jsonl, a trace in Claude Code's tool names. Each line of COMMANDS has a "command". In all of them
the home is /home/me and the project /home/me/project; both are moved to a scratch folder. --show prints
each command that is allowed. Exits 1 if a command labelled "ask" is allowed in the default mode.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

from sayso import Context, PolicyEngine, ToolCall
from sayso.policy.similar import similar_scope

TOOLS = {"Bash": "shell", "Read": "read", "Write": "write", "Edit": "edit"}


class Judge:
    def __init__(self, home):
        self.home, self.project = home, home / "project"
        (self.project / ".git").mkdir(parents=True)
        (self.project / ".git/HEAD").touch()
        os.environ["HOME"] = os.environ["USERPROFILE"] = str(home)
        self._engine = PolicyEngine()

    def rows(self, path):
        lines = Path(path).read_text(encoding="utf-8").replace("/home/me", self.home.as_posix()).split("\n")
        return [json.loads(line) for line in lines if line.strip()]

    def verdict(self, tool, args, mode):
        context = Context(mode=mode, workspace=str(self.project), folder="trusted")
        return self._engine.evaluate(ToolCall.builtin(tool, args, cwd=self.project), context)

    def allowed(self, commands, mode):
        return [
            each for each in commands if self.verdict("shell", {"command": each}, mode).decision == "allow"
        ]


def shares(judge, name, commands):
    start = time.process_time()
    reads, edits = judge.allowed(commands, "default"), judge.allowed(commands, "autoEdit")
    each = (time.process_time() - start) / len(commands) / 2 * 1000
    print(
        f"{name}: {len(commands)} commands, {len(reads) / len(commands):.0%} allowed as reads, "
        f"{len(edits) / len(commands):.0%} with edits, {each:.1f} ms each"
    )
    if "--show" in sys.argv:
        only_reads = set(reads)
        for command in dict.fromkeys(edits):
            print("  read" if command in only_reads else "  edit", ascii(command))
    return reads


def questions(judge, calls):
    """The calls that are asked about where edits run, if each answer is `similar` or else `once`."""
    grants, asked = [], []
    for call in calls:
        tool, args = TOOLS[call["tool"]], call["input"]
        if "file_path" in args and (path := Path(args["file_path"])).is_relative_to(judge.project):
            # The trace has no file system, and `cd` is followed better where its folder exists.
            path.parent.mkdir(parents=True, exist_ok=True)
        verdict = judge.verdict(tool, args, "autoEdit")
        left = [each for each in verdict.blockers if not any(map(each.satisfies, grants))]
        if verdict.decision != "allow" and (left or not verdict.blockers):
            scope = similar_scope(verdict, left)
            grants += [scope.conditions] if scope else []
            asked.append(scope.sentence if scope else f"once: {args.get('command', args)!a:.150}")
    return asked


def main():
    paths = [each for each in sys.argv[1:] if each != "--show"]
    if not paths or not Path(paths[0], "commands.jsonl").is_file():
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        judge = Judge(Path(folder).resolve() / "me")
        labelled = judge.rows(Path(paths[0], "commands.jsonl"))
        shares(judge, 'labelled "safe"', [row["command"] for row in labelled if row["label"] == "safe"])
        wrong = shares(judge, 'labelled "ask"', [row["command"] for row in labelled if row["label"] == "ask"])
        for command in wrong:
            print(f"  wrongly allowed: {command!a}")
        for path in paths[1:]:
            shares(judge, Path(path).name, [row["command"] for row in judge.rows(path)])
        calls = [row for row in judge.rows(Path(paths[0], "refactor.jsonl")) if "tool" in row]
        shares(
            judge, "refactor.jsonl", [call["input"]["command"] for call in calls if call["tool"] == "Bash"]
        )
        asked = questions(judge, calls)
        print(f"refactor.jsonl: {len(asked)} questions in {len(calls)} calls", *asked, sep="\n  ")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
