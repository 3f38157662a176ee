"""From the verdicts on a command's parts to the verdict on the whole line."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sayso.policy import wording
from sayso.policy.call import ToolCall
from sayso.policy.chain import RuleChain
from sayso.policy.judge import Judged, with_guards
from sayso.policy.match_input import MatchInput
from sayso.policy.rule import DECISIONS
from sayso.policy.verdict import Verdict

if TYPE_CHECKING:
    from sayso.policy.shell.words import SimpleCommand


def shell_parts(chain: RuleChain, subject: MatchInput) -> Iterator[SimpleCommand]:
    """Turns the subject to the whole command, and then to each of its parts."""
    from sayso.policy.shell.line import read_command

    for number, part in enumerate(read_command(subject.args["command"], bash=subject.call.is_bash)):
        subject.part, subject.part_number = part, number
        if number and (chain.gemini_shell or subject.call.is_builtin):
            folder = {key: subject.args[key] for key in ("dir_path",) if key in subject.args}
            subject.pattern_args, subject.strings = {"command": part.text, **folder}, None
        yield part


def judge_command(chain: RuleChain, call: ToolCall, subject: MatchInput) -> tuple[Verdict, list[Judged]]:
    """A command is allowed only if every part is. The list holds what is not allowed."""
    whole, *parts = [
        with_guards(chain, chain.decide(call, subject), subject.copy()) for _ in shell_parts(chain, subject)
    ]
    stopped = [part for part in parts if part.verdict.decision != "allow"]
    parts_suffice = bool(parts) and _parts_suffice(chain, whole)
    if not stopped:
        if parts_suffice:
            return min((part.verdict for part in parts), key=_how_little_it_takes), []
        return whole.verdict, [] if whole.verdict.decision == "allow" else [whole]
    # An ask on the whole line still counts, since a deny may lie beneath it. An allowlist's deny does not.
    rule = whole.verdict.rule
    by_allowlist = parts_suffice and rule is not None and rule.decision == "deny"
    counted = stopped if whole.verdict.decision == "allow" or by_allowlist else [*stopped, whole]
    return _strictest(counted, whole), _without_company(stopped) if parts_suffice else counted


def _how_little_it_takes(allow: Verdict) -> int:
    """`cd app && make` is allowed by the rule for `make`, more than by the default that lets `cd` pass."""
    return 0 if allow.rule is None or allow.rule.tier != "default" else allow.rule.priority


def _without_company(stopped: list[Judged]) -> list[Judged]:
    """No default lets an MCP shell's `cd` or `| tail` pass. A grant for the command beside them does."""
    from sayso.policy.touches.model import is_free

    def is_harmless(judged: Judged) -> bool:
        verdict, touches, places = judged.verdict, judged.subject.touches, judged.subject.places
        is_free_read = touches.only_reads and all(
            is_free(use, places, may_edit=False) for use in touches.files
        )
        return is_free_read and verdict.rule is None and not judged.hits

    return [judged for judged in stopped if not is_harmless(judged)] or stopped


def _parts_suffice(chain: RuleChain, whole: Judged) -> bool:
    """No prefix fits `(a)` or `a; b` as a whole. Gemini CLI holds that against them; other tools need not."""
    rule, line = whole.verdict.rule, whole.subject.part
    decided_by_its_text = rule is not None and any(key != "vouched" for key, _ in rule.conditions.tests)
    return line is not None and line.understood and not decided_by_its_text and not chain.gemini_shell


def _strictest(stopped: list[Judged], whole: Judged) -> Verdict:
    def strictness(judged: Judged) -> tuple[int, int, bool]:
        verdict = judged.verdict
        return DECISIONS.index(verdict.decision), -verdict.max_grant_scope, not verdict.is_default

    worst = max(stopped, key=strictness)
    message, part = worst.verdict.message, worst.subject.part
    return replace(
        worst.verdict,
        message=message if worst is whole or part is None else wording.about_part(message, part.text),
        max_grant_scope=min(each.verdict.max_grant_scope for each in stopped),
        is_default=all(each.verdict.is_default for each in stopped),
    )
