"""The policy engine: from a call and its context to a verdict. It changes nothing and asks nobody."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sayso.policy import wording
from sayso.policy.call import Context, ToolCall
from sayso.policy.chain import RuleChain
from sayso.policy.index import RuleIndex
from sayso.policy.loader import default_rules, read_path
from sayso.policy.match_input import MatchInput
from sayso.policy.names import Names
from sayso.policy.protected_paths import guard_for
from sayso.policy.rule import DECISIONS, PolicyRule, Tier
from sayso.policy.verdict import Verdict

if TYPE_CHECKING:
    from sayso.policy.shell.words import SimpleCommand

Path = str | os.PathLike[str]

_CONTEXT = Context()
_MOST_CHAINS = 16_384
_LONGEST_CACHED_NAME = 256


class PolicyEngine:
    """A fixed set of rules. It is safe to share between threads; to change the rules, make a new one."""

    def __init__(self, rules: Iterable[PolicyRule] = (), defaults: bool = True) -> None:
        rules = [*rules, *(default_rules() if defaults else ())]
        for rule in rules:
            if not isinstance(rule, PolicyRule):
                raise TypeError(f"expected a PolicyRule, not {rule!r}; PolicyEngine.load reads files")
        self._rules = tuple(sorted(rules, key=lambda rule: rule.rank, reverse=True))
        self._index = RuleIndex(self._rules)
        self._chains: dict[tuple[object, ...], RuleChain] = {}

    @classmethod
    def load(
        cls,
        workspace: Path | Iterable[Path] = (),
        user: Path | Iterable[Path] = (),
        admin: Path | Iterable[Path] = (),
        defaults: bool = True,
    ) -> PolicyEngine:
        """Read policy files, or folders of them, into their tiers. Raises PolicyError."""
        tiers: dict[Tier, Path | Iterable[Path]] = {"workspace": workspace, "user": user, "admin": admin}
        rules: list[PolicyRule] = []
        for tier, paths in tiers.items():
            for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
                rules += (rule for file in read_path(path, tier) for rule in file.rules)
        return cls(rules, defaults)

    @property
    def rules(self) -> tuple[PolicyRule, ...]:
        """Every rule, the highest first."""
        return self._rules

    def check(self, call: ToolCall, context: Context = _CONTEXT) -> Verdict:
        chain = self.chain_for(call, context)
        subject = MatchInput(call.args or {}, context.workspace)
        if chain.reads_shell and isinstance(subject.args.get("command"), str):
            verdict = _judge_command(chain, call, subject)
        else:
            verdict = chain.decide(call, subject)
        if verdict.decision == "deny" and not verdict.max_grant_scope:
            return verdict
        if not guard_for(tuple(context.protected)).named_in(call.args, context.workspace):
            return verdict
        message = wording.OWN_FILES if context.interactive else f"{wording.OWN_FILES} {wording.NOBODY}"
        return Verdict("deny" if verdict.decision == "deny" else "ask_user", None, message)

    def hides(self, call: ToolCall, context: Context) -> bool:
        """Whether a rule denies the tool whatever its arguments."""
        return self.chain_for(call, context).always_denies(call)

    def chain_for(self, call: ToolCall, context: Context) -> RuleChain:
        key = (
            call.server,
            call.tool,
            call.display_name,
            call.subagent,
            call.principal,
            context.mode,
            context.interactive,
            context.trust_annotations,
            context.folder,
            context.trust,
        )
        chain = self._chains.get(key)
        if chain is None:
            names = Names(call.server, call.tool, call.display_name)
            chain = RuleChain(self._index.candidates(names), names, call, context)
            if len(self._chains) >= _MOST_CHAINS:
                self._chains.clear()
            if len(call.tool) <= _LONGEST_CACHED_NAME:
                self._chains[key] = chain
        return chain


def shell_parts(chain: RuleChain, subject: MatchInput) -> Iterator[SimpleCommand]:
    """Turns the subject to the whole command, and then to each of its parts."""
    from sayso.policy.shell.line import read_command

    for number, part in enumerate(read_command(subject.args["command"])):
        subject.part = part
        if number and chain.gemini_shell:
            folder = {key: subject.args[key] for key in ("dir_path",) if key in subject.args}
            subject.pattern_args, subject.strings = {"command": part.text, **folder}, None
        yield part


def _judge_command(chain: RuleChain, call: ToolCall, subject: MatchInput) -> Verdict:
    """A command is allowed only if every part is, and a grant must lift every part that is not."""
    whole, *parts = [(chain.decide(call, subject), part) for part in shell_parts(chain, subject)]
    stopped = [pair for pair in parts if pair[0].decision != "allow"]
    verdict, part = whole
    # No prefix fits `(a)` or `a; b` as a whole. Gemini CLI holds that against them; other tools need not.
    by_text = verdict.rule is not None and verdict.rule.conditions.tests
    parts_suffice = parts and part.understood and not by_text and not chain.gemini_shell
    if not stopped:
        return parts[0][0] if parts_suffice else verdict
    # An ask on the whole still counts, since a deny may lie beneath it.
    catch_all = parts_suffice and verdict.rule is not None and verdict.rule.decision == "deny"
    if verdict.decision != "allow" and not catch_all:
        stopped.append(whole)
    verdict, part = max(
        stopped,
        key=lambda pair: (
            DECISIONS.index(pair[0].decision),
            -pair[0].max_grant_scope,
            not pair[0].is_default,
        ),
    )
    return replace(
        verdict,
        message=verdict.message if part is whole[1] else wording.about_part(verdict.message, part.text),
        max_grant_scope=min(each.max_grant_scope for each, _ in stopped),
        is_default=all(each.is_default for each, _ in stopped),
    )
