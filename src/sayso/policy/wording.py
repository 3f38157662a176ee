"""What a verdict says, to a person and to a model."""

from __future__ import annotations

from collections.abc import Iterable

from sayso.base.text import cut
from sayso.policy.loader import PLAN_DENY, TRUSTED_SERVER
from sayso.policy.rule import PolicyRule

NOBODY = "Nobody can be asked, because this run is headless."
OWN_FILES = "The arguments name sayso's own files, which always needs the user's approval."
NO_RULE = "No rule allows this call."
YOLO = "No rule matches, and yolo mode allows the rest."
NOT_UNDERSTOOD = "sayso does not understand all of this command's syntax, so no rule can allow it."

NOT_VOUCHED = "In auto mode, a call runs unasked only if it follows from what you wrote."
NO_PROJECT = (
    "Allow rules with ${project} or ${workspace} are off, because sayso was started in a home or root folder."
    " Start the client in a project, or write the folder out in the rule."
)

BUILT_IN_RULES = {
    "built-in:auto-local-changes": "auto mode runs known edits in the project, and local additions.",
    "built-in:auto-vouched": "auto mode runs calls that follow from what the user wrote.",
    "built-in:local-reads": "It only reads the project, or temporary or system folders.",
    "built-in:project-edits": "This mode runs edits in the project and in temporary folders.",
    PLAN_DENY: "Plan mode runs only tools that sayso knows to be read-only.",
    TRUSTED_SERVER: "The server has trust = true, and the folder is trusted.",
    "built-in:closed-world-reads": "The tool only reads, and stays within its server's own data.",
    "built-in:plan-asks-about-open-world-reads": "Plan mode asks before a read that may reach the web.",
    "built-in:auto-edit": "autoEdit mode runs tools that only add to their server's own data.",
}
_VERBS = {"allow": "allows", "ask_user": "asks the user about", "deny": "denies"}


def by_rule(rule: PolicyRule, unjudged: str | None = None) -> str:
    if rule.source in BUILT_IN_RULES:
        return BUILT_IN_RULES[rule.source]
    text = f"The {rule.tier} rule at {rule.source} {_VERBS[rule.decision]} this call"
    if unjudged:
        text += f", because its {unjudged} may match and cannot be ruled out"
    return f"{text}: {rule.deny_message}" if rule.deny_message and rule.decision == "deny" else f"{text}."


def may_be_denied(rule: PolicyRule, unjudged: str) -> str:
    if unjudged == "reads":
        return f"This search may open a file that the {rule.tier} rule at {rule.source} denies reading."
    return f"sayso cannot tell all that this command runs, so the deny rule at {rule.source} may apply."


def guard(name: str, what: str | None, *, guessed: bool) -> str:
    if what is None:
        return "This call holds too many paths to check." if guessed else "This call shows secrets."
    what = what if len(what) <= 160 else f"…{what[-159:]}"
    if name == "secret":
        return f"This call {'may read' if guessed else 'reads'} {what}, which can hold secrets."
    return (
        f"This call {'may change' if guessed else 'changes'} {what}, which can run or allow things by itself."
    )


def own_command(command: str) -> str:
    return f"An agent may not run `{command}`. Ask the user to run it in their own terminal."


def listed(items: Iterable[str], last_word: str = "and") -> str:
    *first, last = list(items) or [""]
    return f"{', '.join(first)} {last_word} {last}" if first else last


def redirection(rule: PolicyRule) -> str:
    return (
        f"The command redirects input or output, and the rule at {rule.source} lacks allowRedirection = true."
    )


def misspelt(rule: PolicyRule, server: str, tool: str) -> str:
    import json

    names = [json.dumps(cut(name, 80), ensure_ascii=False) for name in (server, tool)]
    return (
        f"The allow rule at {rule.source} does not name this tool's server in full;"
        f" to cover it, write mcpName = {names[0]} and toolName = {names[1]}."
    )


def about_part(message: str, part: str) -> str:
    return f"{message} The part of the command in question is `{cut(part, 80)}`."


def folder_state(state: str) -> str:
    return "neither trusted nor distrusted" if state == "undecided" else state
