"""The policy engine: from a call and its context to a verdict. It changes nothing and asks nobody."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from sayso.policy import wording
from sayso.policy.blockers import Stopped
from sayso.policy.call import Context, ToolCall
from sayso.policy.chain import RuleChain
from sayso.policy.command_line import judge_command
from sayso.policy.conditions.compiled import project_of
from sayso.policy.facts import NO_FACTS, Facts
from sayso.policy.index import RuleIndex
from sayso.policy.judge import Judged, needs_guarding, with_guards
from sayso.policy.loader import PLAN_DENY, default_rules, read_path
from sayso.policy.match_input import MatchInput
from sayso.policy.names import Names
from sayso.policy.places import WORKSPACE, Places
from sayso.policy.protected_paths import ProtectedPaths, guard_for
from sayso.policy.rule import PolicyRule, Tier
from sayso.policy.verdict import Verdict

Path = str | os.PathLike[str]
Key = TypeVar("Key")
Value = TypeVar("Value")

_CONTEXT = Context()
_MOST_CHAINS = 16_384
_LONGEST_CACHED_NAME = 256


class _Prepared(Struct, frozen=True):
    """What a tool's last call needed. The next one nearly always comes with the very same context."""

    context: Context
    caller: tuple[object, ...]
    chain: RuleChain
    own_files: ProtectedPaths
    is_unknown_tool: bool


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
        self.has_vouched_rules = any(rule.conditions.vouched is not None for rule in rules)
        self._has_project_rules = any(rule.conditions.projects for rule in rules)
        self._has_guards = any(rule.source == PLAN_DENY for rule in rules)  # they come with the default tier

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
        caller = (call.server, call.display_name, call.subagent, call.principal, call.is_builtin)
        prepared = self._prepared.get(call.tool)
        if prepared is None or prepared.context is not context or prepared.caller != caller:
            prepared = self._prepare(call, context, caller)
        chain, args = prepared.chain, call.args or {}
        subject = MatchInput(args, context.workspace, facts, call, context)
        if chain.reads_shell and call.has_command:
            verdict, stopped = judge_command(chain, call, subject)
        else:
            verdict = chain.decide(call, subject)
            # Plain arguments meet no guard, unless sayso knows more of the tool than its arguments show.
            is_settled = prepared.is_unknown_tool or id(verdict) in chain.unguarded_allows
            if verdict.decision == "allow" and is_settled and prepared.own_files.are_plain(args):
                return verdict
            verdict, stopped = _guarded(chain, verdict, subject)
        return _completed(verdict, stopped, subject, prepared)

    def needs_vouching(self, context: Context) -> bool:
        """Whether `Facts.vouched` can change any decision."""
        return self.has_vouched_rules or context.effective_mode == "auto"

    def notice(self, context: Context, facts: Facts = NO_FACTS) -> str | None:
        """What the user should be told about the rules in this folder."""
        uses_variables = any(
            rule.decision == "allow" and rule.conditions.uses_variables for rule in self._rules
        )
        places = Places(context.workspace, context.project, None, facts.disk)
        return wording.NO_PROJECT if uses_variables and _has_no_project(places) else None

    def hides(self, call: ToolCall, context: Context) -> bool:
        """Whether a rule denies the tool whatever its arguments."""
        return self.chain_for(call, context).always_denies(call)

    def chain_for(self, call: ToolCall, context: Context) -> RuleChain:
        key = (
            *(call.server, call.tool, call.display_name, call.subagent, call.principal),
            *(context.mode, context.interactive, context.trust_annotations, context.folder, context.trust),
            *(call.is_builtin, context.known_server, self._has_project_rules and project_of(call, context)),
        )
        chain = self._chains.get(key)
        if chain is None:
            names = Names.of(call)
            chain = RuleChain(self.index.candidates(names), names, call, context, guards=self._has_guards)
            _keep(self._chains, key, chain, call)
        return chain

    def _prepare(self, call: ToolCall, context: Context, caller: tuple[object, ...]) -> _Prepared:
        own_files = guard_for(tuple(context.protected))
        is_unknown_tool = context.known_server is None and not call.is_builtin
        prepared = _Prepared(context, caller, self.chain_for(call, context), own_files, is_unknown_tool)
        if context.workspace or not self._has_project_rules:  # the working folder can change
            _keep(self._prepared, call.tool, prepared, call)
        return prepared


def _keep(cache: dict[Key, Value], key: Key, value: Value, call: ToolCall) -> None:
    """A caller chooses the names, so neither their number nor their length may fill the memory."""
    if len(cache) >= _MOST_CHAINS:
        cache.clear()
    if len(call.tool) <= _LONGEST_CACHED_NAME:
        cache[key] = value


def _guarded(chain: RuleChain, verdict: Verdict, subject: MatchInput) -> tuple[Verdict, list[Judged]]:
    """For a call that the rules have judged as a whole: the final verdict, and what is not allowed."""
    if verdict.is_final_deny or (verdict.decision == "allow" and not needs_guarding(chain, verdict)):
        return verdict, []
    if subject.call.has_command:
        # No rule looks at the command's parts, but the guards and narrow grants do.
        by_parts, stopped = judge_command(chain, subject.call, subject)
        return by_parts if any(each.hits for each in stopped) else verdict, stopped
    judged = with_guards(chain, verdict, subject)
    return judged.verdict, [] if judged.verdict.decision == "allow" else [judged]


def _completed(verdict: Verdict, stopped: list[Judged], subject: MatchInput, prepared: _Prepared) -> Verdict:
    """With what holds for the call as a whole: sayso's own files, advice for the user, and the blockers."""
    chain, rule, doubt = prepared.chain, verdict.rule, subject.facts.doubt
    if doubt and verdict.decision != "allow" and rule and rule.conditions.vouched is False:
        verdict = replace(verdict, message=f"{verdict.message} {doubt}")
    if not verdict.is_final_deny and (own := _about_sayso_itself(verdict, subject, prepared.own_files)):
        verdict, stopped = own, [Judged(own, subject)]
    if verdict.decision == "allow":
        return verdict
    if any(bound.when.uses_variables for bound in chain.allow_rules) and _has_no_project(subject.places):
        verdict = replace(verdict, message=f"{verdict.message} {wording.NO_PROJECT}")
    if verdict.is_final_deny:
        return verdict
    return replace(verdict, blockers=tuple(Stopped(each, verdict.max_grant_scope, chain) for each in stopped))


def _about_sayso_itself(verdict: Verdict, subject: MatchInput, own_files: ProtectedPaths) -> Verdict | None:
    """No rule, mode or grant lets an agent at sayso's own files or answers."""
    call, context, disk = subject.call, subject.context, subject.facts.disk
    if not call.is_builtin:
        is_named = own_files.named_in(subject.args, context.workspace, disk)
    else:
        from sayso.policy.guards import own_command

        touches = subject.inspection.whole
        if command := own_command(touches):
            return Verdict("deny", None, wording.own_command(command), guard="own-files")
        # Where the files are known, a mere mention in the text that is written does not count.
        is_named = any(own_files.holds(use) for use in touches.files) or (
            call.has_command
            and not touches.complete
            and own_files.named_in({"command": call.args["command"]}, subject.places.cwd, disk)
        )
    if not is_named:
        return None
    message = wording.OWN_FILES if context.interactive else f"{wording.OWN_FILES} {wording.NOBODY}"
    return Verdict("deny" if verdict.decision == "deny" else "ask_user", None, message, guard="own-files")


def _has_no_project(places: Places) -> bool:
    return places.folder_for(WORKSPACE, to_allow=True) is None
