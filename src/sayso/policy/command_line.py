"""From the verdicts on a command's parts to the verdict on the whole line."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from sayso.policy import wording
from sayso.policy.call import ToolCall
from sayso.policy.chain import RuleChain
from sayso.policy.match_input import MatchInput
from sayso.policy.rule import DECISIONS
from sayso.policy.verdict import Verdict

if TYPE_CHECKING:
    from sayso.policy.shell.words import SimpleCommand


class Judged(NamedTuple):
    """A whole call or one part of its command, and what was decided about it."""

    verdict: Verdict
    subject: MatchInput


def shell_parts(chain: RuleChain, subject: MatchInput) -> Iterator[SimpleCommand]:
    """Turns the subject to the whole command, and then to each of its parts."""
    from sayso.policy.shell.line import read_command

    for number, part in enumerate(read_command(subject.args["command"])):
        subject.part = part
        if number and chain.gemini_shell:
            folder = {key: subject.args[key] for key in ("dir_path",) if key in subject.args}
            subject.pattern_args, subject.strings = {"command": part.text, **folder}, None
        yield part


def judge_command(chain: RuleChain, call: ToolCall, subject: MatchInput) -> tuple[Verdict, list[Judged]]:
    """A command is allowed only if every part is. The list holds what is not allowed."""
    whole, *parts = [Judged(chain.decide(call, subject), subject.copy()) for _ in shell_parts(chain, subject)]
    stopped = [part for part in parts if part.verdict.decision != "allow"]
    parts_suffice = bool(parts) and _parts_suffice(chain, whole)
    if not stopped:
        if parts_suffice:
            return parts[0].verdict, []
        return whole.verdict, [] if whole.verdict.decision == "allow" else [whole]
    # An ask on the whole line still counts, since a deny may lie beneath it. An allowlist's deny does not.
    rule = whole.verdict.rule
    by_allowlist = parts_suffice and rule is not None and rule.decision == "deny"
    counted = stopped if whole.verdict.decision == "allow" or by_allowlist else [*stopped, whole]
    return _strictest(counted, whole), stopped if parts_suffice else counted


def _parts_suffice(chain: RuleChain, whole: Judged) -> bool:
    """No prefix fits `(a)` or `a; b` as a whole. Gemini CLI holds that against them; other tools need not."""
    rule, line = whole.verdict.rule, whole.subject.part
    decided_by_its_text = rule is not None and bool(rule.conditions.tests)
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
