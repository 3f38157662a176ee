"""The policy engine: from a call and its context to a verdict. It changes nothing and asks nobody."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from sayso.policy import wording
from sayso.policy.blockers import Stopped
from sayso.policy.call import Context, ToolCall
from sayso.policy.chain import RuleChain
from sayso.policy.command_line import Judged, judge_command
from sayso.policy.facts import NO_FACTS, Facts
from sayso.policy.index import RuleIndex
from sayso.policy.loader import default_rules, read_path
from sayso.policy.match_input import MatchInput
from sayso.policy.names import Names
from sayso.policy.protected_paths import ProtectedPaths, guard_for
from sayso.policy.rule import PolicyRule, Tier
from sayso.policy.verdict import Verdict

Path = str | os.PathLike[str]
Key = TypeVar("Key")
Value = TypeVar("Value")

_CONTEXT = Context()
_MOST_CHAINS = 16_384
_LONGEST_CACHED_NAME = 256


class _Prepared(NamedTuple):
    """What a tool's last call needed. The next one nearly always comes with the very same context."""

    context: Context
    caller: tuple[str | None, ...]
    chain: RuleChain
    own_files: ProtectedPaths


class PolicyEngine:
    """A fixed set of rules. It is safe to share between threads; to change the rules, make a new one."""

    def __init__(self, rules: Iterable[PolicyRule] = (), defaults: bool = True) -> None:
        rules = [*rules, *(default_rules() if defaults else ())]
        for rule in rules:
            if not isinstance(rule, PolicyRule):
                raise TypeError(f"expected a PolicyRule, not {rule!r}; PolicyEngine.load reads files")
        self._rules = tuple(sorted(rules, key=lambda rule: rule.rank, reverse=True))
        self.index = RuleIndex(self._rules)
        self._chains: dict[tuple[object, ...], RuleChain] = {}
        self._prepared: dict[str, _Prepared] = {}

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
        """What the rules say of a call."""
        verdict = self.evaluate(call, context)
        return replace(verdict, blockers=()) if verdict.blockers else verdict

    def evaluate(self, call: ToolCall, context: Context, facts: Facts = NO_FACTS) -> Verdict:
        """The same, with what is known of the request, and with the blockers that grants must cover."""
        caller = (call.server, call.display_name, call.subagent, call.principal)
        prepared = self._prepared.get(call.tool)
        if prepared is None or prepared.context is not context or prepared.caller != caller:
            prepared = self._prepare(call, context, caller)
        chain, args = prepared.chain, call.args or {}
        subject = MatchInput(args, context.workspace, facts)
        stopped = None
        if chain.reads_shell and isinstance(args.get("command"), str):
            verdict, stopped = judge_command(chain, call, subject)
        else:
            verdict = chain.decide(call, subject)
        allowed = verdict.decision == "allow"
        if not allowed and verdict.is_final_deny:
            return verdict
        if prepared.own_files.named_in(args, context.workspace, facts.disk):
            verdict, stopped = _about_own_files(verdict, context), None
        elif allowed:
            return verdict
        blockers = [
            Stopped(judged, verdict.max_grant_scope, chain, call, context)
            for judged in stopped or [Judged(verdict, subject)]
        ]
        return replace(verdict, blockers=tuple(blockers))

    def hides(self, call: ToolCall, context: Context) -> bool:
        """Whether a rule denies the tool whatever its arguments."""
        return self.chain_for(call, context).always_denies(call)

    def chain_for(self, call: ToolCall, context: Context) -> RuleChain:
        key = (
            *(call.server, call.tool, call.display_name, call.subagent, call.principal),
            *(context.mode, context.interactive, context.trust_annotations, context.folder, context.trust),
        )
        chain = self._chains.get(key)
        if chain is None:
            names = Names(call.server, call.tool, call.display_name)
            chain = RuleChain(self.index.candidates(names), names, call, context)
            _keep(self._chains, key, chain, call)
        return chain

    def _prepare(self, call: ToolCall, context: Context, caller: tuple[str | None, ...]) -> _Prepared:
        own_files = guard_for(tuple(context.protected))
        prepared = _Prepared(context, caller, self.chain_for(call, context), own_files)
        _keep(self._prepared, call.tool, prepared, call)
        return prepared


def _keep(cache: dict[Key, Value], key: Key, value: Value, call: ToolCall) -> None:
    """A caller chooses the names, so neither their number nor their length may fill the memory."""
    if len(cache) >= _MOST_CHAINS:
        cache.clear()
    if len(call.tool) <= _LONGEST_CACHED_NAME:
        cache[key] = value


def _about_own_files(verdict: Verdict, context: Context) -> Verdict:
    message = wording.OWN_FILES if context.interactive else f"{wording.OWN_FILES} {wording.NOBODY}"
    return Verdict("deny" if verdict.decision == "deny" else "ask_user", None, message, guard="own-files")
