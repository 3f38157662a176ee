"""How often a person is asked in a recorded coding session, through the real `sayso hook claude-code`.

python benchmarks/hook_questions.py [--client-mode acceptEdits] [--mode auto] [--most 15] TRACE.jsonl

A line of the trace is {"prompt"} or {"tool", "input", "result"}, in Claude Code's tool names, with the home
at /home/me and the project at /home/me/project. No call is run. Each call that the hook neither allows nor
denies counts as a question, as if the client had no rules of its own. It is answered `similar` in the inbox
where that is offered, and else `once`.
"""

import argparse
import json
import time
from pathlib import Path

from rig import report
from rig.hooked import HookedUser


def answer_in_inbox(user, payload):
    """Returns what the answer covers."""
    with user.start_hook(payload) as dialog:
        while dialog.poll() is None:
            for question in json.loads(user.sayso("pending", "--json")):
                similar = "similar" in question["answers"]
                user.sayso("approve", question["id"], "--as", "similar" if similar else "once")
                dialog.stdout.read()
                return question["scope"] if similar else "once"
            time.sleep(0.05)
    return "once, in the client's own dialog"


def replay(user, steps, client_mode):
    """Yields the number of each call that is not allowed, the call, and what became of it."""
    for number, step in enumerate(steps, 1):
        if "prompt" in step:
            user.hook(user.payload("UserPromptSubmit", client_mode, prompt=step["prompt"]))
            continue
        call = {"tool_name": step["tool"], "tool_input": step["input"]}
        reply = user.hook(user.payload("PreToolUse", client_mode, tool_use_id=f"call_{number}", **call))
        if reply.get("permissionDecision") == "deny":
            yield number, step, "denied"
            continue
        if reply.get("permissionDecision") != "allow":
            yield number, step, answer_in_inbox(user, user.payload("PermissionRequest", client_mode, **call))
        result = {"tool_use_id": f"call_{number}", "tool_response": step.get("result")}
        user.hook(user.payload("PostToolUse", client_mode, **result, **call))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--client-mode", default="acceptEdits", help="Claude Code's permission mode")
    parser.add_argument("--mode", help="a mode to set in sayso")
    parser.add_argument("--most", type=int, help="fail if there are more questions than this")
    options = parser.parse_args()
    with HookedUser() as user:
        lines = options.trace.read_text(encoding="utf-8").replace("/home/me", str(user.home)).split("\n")
        steps = [json.loads(line) for line in lines if line.strip()]
        mode = f'mode = "{options.mode}"\n' if options.mode else ""
        (user.state / "config.toml").write_text(f"{mode}[inbox]\nnotify = false\n")
        user.start_resident()
        rows = []
        for number, step, outcome in replay(user, steps, options.client_mode):
            shown = step["input"].get("command") or step["input"].get("file_path") or str(step["input"])
            cells = (" ".join(text.replace(str(user.home), "~").split()) for text in (shown, outcome))
            rows.append((number, step["tool"], *(cell[:160].replace("|", "\\|") for cell in cells)))
    report.table(["Line", "Tool", "Call", "The answer covers"], rows)
    denied = sum(row[-1] == "denied" for row in rows)
    questions = len(rows) - denied
    print(f"{sum('tool' in step for step in steps)} calls, {questions} questions, {denied} denied.")
    too_many = options.most is not None and questions > options.most
    return report.verdict([f"more than {options.most} questions"] if too_many else [])


if __name__ == "__main__":
    report.run(main)
