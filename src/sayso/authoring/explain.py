"""How each rule stood towards one call. The verdict itself always comes from the engine."""

from __future__ import annotations

import json
import re
from difflib import get_close_matches
from typing import Any, NamedTuple

from sayso.authoring.touch_misses import touch_miss, vouched_miss
from sayso.base.errors import nearest
from sayso.base.text import cut
from sayso.policy.bound_rule import BoundRule, only_tightens, switched_off
from sayso.policy.call import Context, ToolCall
from sayso.policy.chain import RuleChain
from sayso.policy.command_line import shell_parts
from sayso.policy.conditions.compiled import TOUCH_KEYS, project_of
from sayso.policy.engine import PolicyEngine
from sayso.policy.facts import NO_FACTS, Facts
from sayso.policy.hints import EffectiveHints
from sayso.policy.judge import with_guards
from sayso.policy.loader import TRUSTED_SERVER
from sayso.policy.match import NO, UNKNOWN, YES
from sayso.policy.match_input import MatchInput
from sayso.policy.names import Names, fits
from sayso.policy.rule import PolicyRule
from sayso.policy.verdict import Verdict

_NOT_TRUSTED = "sayso does not take the server's word for what its tools do (trustAnnotations)"
_REGEX_CLASS = re.compile(r"\\[A-Za-z]")
_NAME = re.compile(r"[\w.+-]*\w")
_NEEDS = {
    "under": "an absolute or ~ path",
    "host": "a whole, plainly written URL",
    "glob": "text, and a path without ..",
    "regex": "text that is quick to match and reads the same across line ends",
    "sql": "SQL that can be read in only one way",
    "min": "a number",
    "max": "a number",
}


class RuleOutcome(NamedTuple):
    rule: PolicyRule
    why: str
    is_for_another_program: bool = False  # as most of a long list of commands is


class Explanation(NamedTuple):
    beaten: list[RuleOutcome]  # they match, and lost
    missed: list[RuleOutcome]  # one condition short of matching
    parts: list[tuple[str, Verdict]]  # of a shell command that has several
    hints: EffectiveHints  # what the call is taken to do


def explain(
    engine: PolicyEngine, call: ToolCall, context: Context, verdict: Verdict, facts: Facts = NO_FACTS
) -> Explanation:
    chain, names = engine.chain_for(call, context), Names.of(call)
    subject = MatchInput(call.args, context.workspace, facts, call, context)
    found = Explanation([], [], [], chain.hints(subject))
    for rule in engine.rules:
        if rule is verdict.rule:
            continue
        fit = rule.conditions.match_names(names)
        name_miss = _name_miss(rule, call, fit)
        if fit == NO and not name_miss:
            continue
        bound = BoundRule(rule, names, fit, context)
        misses: list[str | None] = [name_miss] if name_miss else []
        misses += _static_misses(bound, call, context, found.hints)
        misses += _argument_misses(bound, chain, subject.copy())
        if not misses:
            found.beaten.append(RuleOutcome(rule, _why_beaten(bound, verdict, chain, found.hints, context)))
        elif (
            len(misses) == 1 and misses[0] and (rule.tier != "default" or _is_relied_on(rule, call, context))
        ):
            found.missed.append(RuleOutcome(rule, misses[0], _is_for_another_program(rule, chain, subject)))
    if chain.reads_shell and call.has_command:
        judged = [
            (part.text, with_guards(chain, chain.decide(call, subject), subject).verdict)
            for part in shell_parts(chain, subject)
        ]
        found.parts.extend(judged[1:])
    return found


def toml(value: Any) -> str:
    """A value much as it is written in a policy file."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False, default=str)


def _is_relied_on(rule: PolicyRule, call: ToolCall, context: Context) -> bool:
    """Of the built-in rules, only those that the user seems to count on."""
    if rule.source == TRUSTED_SERVER:
        return context.trust
    claims_read = (call.annotations or {}).get("readOnlyHint") is True
    return claims_read and rule.decision == "allow" and rule.conditions.modes is None


def _name_miss(rule: PolicyRule, call: ToolCall, fit: int) -> str | None:
    """Why the names do not fit, if they nearly do."""
    servers, tools = rule.conditions.servers, rule.conditions.tools
    if fit == UNKNOWN and rule.decision == "allow":
        fix = f"mcpName = {toml(call.server)} and toolName = {toml(call.tool)}"
        return f"an allow rule must name the server: write {fix}"
    if fit != NO or rule.tier == "default":
        return None
    names = Names.of(call)
    if call.is_builtin and servers is None and names.match(None, tools) != NO:
        is_catch_all = not rule.conditions.on_command and tools in (None, ("*",))
        return (
            "a catch-all is for MCP tools only; name the built-in tool in toolName" if is_catch_all else None
        )
    if servers is not None and not any(fits(pattern, call.server or "") for pattern in servers):
        close = names.match(None, tools) != NO and nearest(call.server or "", servers)
        return f"mcpName is {toml(close)}, not {toml(call.server)}" if close else None
    close = _misspelling(tools or (), [call.tool] if servers else [call.tool, *names.joined])
    return f"toolName is {toml(close)}, not {toml(call.tool)}" if close else None


def _misspelling(patterns: tuple[str, ...], names: list[str]) -> str | None:
    folded = [name.casefold() for name in names]
    for pattern in patterns:
        low = pattern.casefold()
        if any(fits(low, name) for name in folded) or get_close_matches(low, folded, cutoff=0.85):
            return pattern
    return None


def _static_misses(
    bound: BoundRule, call: ToolCall, context: Context, effective: EffectiveHints
) -> list[str]:
    rule, when = bound.rule, bound.when
    misses = []
    if switched_off(rule, context):
        what = "trust = true" if rule.source == TRUSTED_SERVER else "its allow"
        where = "its file is not trusted" if rule.tighten_only else f"the folder is {context.folder}"
        if rule.tighten_only and rule.tier == "admin":
            where = "--admin-policy can only tighten where system files exist"
        misses.append(f"{what} is off, because {where}")
    mode = context.effective_mode
    if key := when.missed_circumstance(call, context, mode):
        circumstances = {
            "modes": mode,
            "interactive": context.interactive,
            "project": project_of(call, context),
        }
        now = circumstances.get(key, getattr(call, key, None))
        misses.append(
            f"{key} is {toml(rule.raw[key])}, and this call has {'none' if now is None else toml(now)}"
        )
    hints = bound.match_hints(call, effective)
    if hints == UNKNOWN and rule.decision == "allow":
        misses.append(f"toolAnnotations cannot be judged, because {_NOT_TRUSTED}")
    elif hints == NO and when.claims is not None and when.match_claims(call, bound.believes) == NO:
        claims = toml(dict(call.annotations)) if call.annotations else "nothing"
        misses.append(f"toolAnnotations is {toml(when.claims)}, and the tool claims {cut(claims, 120)}")
    elif hints == NO:
        is_believed = context.trust_annotations or call.is_builtin
        why = "" if is_believed else f", because {_NOT_TRUSTED}"
        misses.append(
            f"the tool counts as {effective.effect} with openWorld = {toml(effective.open_world)}{why}"
        )
    return misses


def _argument_misses(bound: BoundRule, chain: RuleChain, subject: MatchInput) -> list[str | None]:
    """For a shell command, the misses of the part that comes nearest. None is a miss by far."""
    rule = bound.rule
    is_command = subject.call.has_command and (chain.reads_shell or rule.conditions.on_command)
    needed = YES if rule.decision == "allow" else UNKNOWN
    attempts: list[list[str | None]] = []
    for part in shell_parts(chain, subject) if is_command else [None]:
        results = [(key, test(subject)) for key, test in bound.tests]
        attempts.append(
            [_why_missed(rule, key, result, subject) for key, result in results if result < needed]
        )
        if part and not part.understood and needed == YES and rule.conditions.on_command:
            return attempts[0] or ["not all of the command's syntax is understood"]
    return min(attempts, key=lambda misses: (len(misses), None in misses))


def _why_missed(rule: PolicyRule, key: str, result: int, subject: MatchInput) -> str | None:
    call = subject.call
    if key == "only":  # a test of the default tier, which no user wrote
        return None
    if key == "vouched":
        return vouched_miss(subject)
    if key == "narrow" or key in TOUCH_KEYS:
        return touch_miss(rule, result, subject)
    if not key.startswith("args."):
        verb = "cannot be judged on" if result == UNKNOWN else "does not fit"
        what = "the arguments" if key == "argsPattern" else "the command"
        return f"{key} = {toml(rule.raw[key])} {verb} {what}"
    name = key.removeprefix("args.")
    spec = rule.raw["args"][name]
    top = name if name in call.args else name.partition(".")[0]
    if top not in call.args:
        close = nearest(top, call.args)
        return f"the call has no argument {toml(top)}" + (f"; it has {toml(close)}" if close else "")
    value = cut(toml(call.args[top]), 80)
    if result == NO:
        return f"{key} = {toml(spec)} does not fit {value}"
    needs = [_NEEDS[each] for each in spec if each in _NEEDS] if isinstance(spec, dict) else []
    return f"{key} cannot be judged on {value}: it needs {' and '.join(needs) or 'a value of the same type'}"


def _is_for_another_program(rule: PolicyRule, chain: RuleChain, subject: MatchInput) -> bool:
    """Whether the rule's commands name none of the line's programs, even misspelt."""
    written = rule.raw.get("commandPrefix") or rule.raw.get("commandRegex")
    if not written or not subject.call.has_command:
        return False
    text = written if isinstance(written, str) else " ".join(written)
    names = _NAME.findall(_REGEX_CLASS.sub(" ", text).lower())
    parts = shell_parts(chain, subject.copy())
    programs = {part.words[start].program().text for part in parts for start in part.starts}
    return bool(names) and not any(get_close_matches(program, names, cutoff=0.65) for program in programs)


def _why_beaten(
    bound: BoundRule, verdict: Verdict, chain: RuleChain, effective: EffectiveHints, context: Context
) -> str:
    rule, winner = bound.rule, verdict.rule
    if rule.decision != "deny" and chain.outranked_by_plan(bound, effective):
        return 'it does not list "plan" in its modes'
    if verdict.guard and rule.decision == "allow":
        return "a guard asks, and this rule does not name the file"
    if rule.imported_from and rule.decision == "allow" and winner and winner.rank < rule.rank:
        return "a carried-over rule gives way to those written for sayso"
    if winner is not None and rule.rank <= winner.rank:
        if rule.tier != winner.tier:
            return "lower tier"
        if rule.priority != winner.priority:
            return "lower priority"
        return "loaded later" if rule.decision == winner.decision else "at equal priority the stricter wins"
    if rule.decision == "ask_user" and verdict.decision == "deny":
        if only_tightens(rule, context):
            return "its file can only tighten a decision"
        return "an ask that only may match, or matches only a part, never displaces a deny"
    return "another part of the call is held back"
