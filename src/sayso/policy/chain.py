"""The rules that can apply to one tool in one set of circumstances, and the walk down them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from sayso.policy import wording
from sayso.policy.bound_rule import BoundRule, effective_mode, switched_off
from sayso.policy.call import Context, ToolCall
from sayso.policy.hints import WORST_CASE, EffectiveHints, resolve_hints
from sayso.policy.loader import PLAN_DENY
from sayso.policy.match import NO, YES
from sayso.policy.match_input import MatchInput
from sayso.policy.names import Names
from sayso.policy.rule import PolicyRule
from sayso.policy.verdict import GrantScope, Verdict

GEMINI_SHELL = "run_shell_command"


class Asks(NamedTuple):
    """What a walk has met so far that keeps the call from running unasked."""

    max_grant_scope: GrantScope
    first: BoundRule | None = None  # the highest rule that asks, which the verdict names
    unjudged: str = ""  # the key of that rule that could not be judged
    certain: bool = False  # some ask surely matches, so it displaces a deny beneath it
    user_rule: bool = False  # some ask is not from the default tier
    unparsed_shell: bool = False  # a rule would have allowed the command, had it been understood

    def add(self, bound: BoundRule, unjudged: str, *, certain: bool) -> Asks:
        return Asks(
            min(self.max_grant_scope, bound.max_grant_scope),
            self.first or bound,
            self.unjudged if self.first else unjudged,
            self.certain or certain,
            self.user_rule or bound.rule.tier != "default",
            self.unparsed_shell,
        )

    def limited_to(self, scope: GrantScope) -> Asks:
        return self._replace(max_grant_scope=min(self.max_grant_scope, scope))


class RuleChain:
    def __init__(
        self, candidates: Iterable[PolicyRule], names: Names, call: ToolCall, context: Context
    ) -> None:
        self.names, self.mode = names, effective_mode(context)
        self._interactive, self._believed = context.interactive, context.trust_annotations
        self._no_asks = Asks(GrantScope.NONE if context.folder == "distrusted" else GrantScope.ANY)
        self._spelling_advice = ""
        self.bound_rules = self._bind(candidates, call, context)
        self._plans = any(bound.rule.source == PLAN_DENY for bound in self.bound_rules)
        self.gemini_shell = call.server is None and call.tool == GEMINI_SHELL
        self.reads_shell = self.gemini_shell or any(map(self._minds_syntax, self.bound_rules))
        if not self._plans and not self.reads_shell:
            ends = (at for at, bound in enumerate(self.bound_rules, 1) if bound.decides_every_call())
            del self.bound_rules[next(ends, len(self.bound_rules)) :]
        self._on_hints = any(bound.when.on_hints for bound in self.bound_rules)
        self._on_arguments = self.reads_shell or any(
            bound.tests or bound.when.claims is not None for bound in self.bound_rules
        )
        self._by_hints: dict[EffectiveHints, Verdict] = {}
        self._by_asks: dict[tuple[Asks, bool], Verdict] = {}

    def _bind(self, candidates: Iterable[PolicyRule], call: ToolCall, context: Context) -> list[BoundRule]:
        bound_rules = []
        for rule in candidates:
            fit = self.names.match(rule.conditions.servers, rule.conditions.tools)
            if fit == NO or switched_off(rule, context):
                continue
            if rule.conditions.missed_circumstance(call, context, self.mode):
                continue
            if fit == YES or rule.decision != "allow":
                bound_rules.append(BoundRule(rule, self.names, fit, context))
            elif call.server is not None and not self._spelling_advice:
                self._spelling_advice = wording.misspelt(rule, call.server, call.tool)
        return bound_rules

    def belief(self, call: ToolCall) -> EffectiveHints:
        """What the tool is taken to do."""
        claims = call.annotations
        return resolve_hints(claims, call.overrides, believed=self._believed and hasattr(claims, "get"))

    def outranked_by_plan(self, bound: BoundRule, hints: EffectiveHints) -> bool:
        """Whether plan mode denies the tool, and this rule has no say against that."""
        return self._plans and hints.effect != "read" and bound.when.modes is None

    def always_denies(self, call: ToolCall) -> bool:
        hints = self.belief(call)
        for bound in self.bound_rules:
            result = bound.match_hints(call, hints)
            if bound.decision == "deny":
                if result != NO and not bound.tests:
                    return True
            elif result == YES and bound.certain and not self.outranked_by_plan(bound, hints):
                return False
        return False

    def decide(self, call: ToolCall, subject: MatchInput) -> Verdict:
        """What the rules say of a call, or of the part of its command that `subject` is turned to."""
        hints = self.belief(call) if self._on_hints else WORST_CASE
        if self._on_arguments:
            return self._walk(call, subject, hints)
        if hints not in self._by_hints:
            self._by_hints[hints] = self._walk(call, subject, hints)
        return self._by_hints[hints]

    def _walk(self, call: ToolCall, subject: MatchInput, hints: EffectiveHints) -> Verdict:
        """Down to the first allow or deny. The asks on the way decide what a grant can lift."""
        asks = self._no_asks
        for bound in self.bound_rules:
            unjudged = bound.match(call, subject, hints)
            if unjudged is None:
                continue
            step: Asks | Verdict
            if bound.decision == "allow":
                if unjudged or (self._plans and self.outranked_by_plan(bound, hints)):
                    continue
                step = self._meet_allow(bound, subject, asks)
            elif bound.decision == "deny":
                step = self._meet_deny(bound, unjudged, asks)
            else:
                certain = bound.certain and not unjudged and not self.outranked_by_plan(bound, hints)
                step = asks.add(bound, unjudged, certain=certain)
            if isinstance(step, Verdict):
                return step
            asks = step
        return self._meet_end(subject, asks)

    def _meet_allow(self, bound: BoundRule, subject: MatchInput, asks: Asks) -> Asks | Verdict:
        part = subject.part
        if part is not None and self._minds_syntax(bound):
            if not part.understood:
                return asks._replace(unparsed_shell=asks.unparsed_shell or bool(bound.tests))
            if part.redirects and not bound.rule.allows_redirection and self.mode in ("default", "plan"):
                return asks.add(bound, "", certain=True)
        return bound.verdict if asks.first is None else self._ask(asks)

    def _meet_deny(self, bound: BoundRule, unjudged: str, asks: Asks) -> Asks | Verdict:
        if not asks.certain:
            if unjudged:
                return Verdict("deny", bound.rule, wording.by_rule(bound.rule, unjudged))
            return bound.verdict
        # The deny has lost to an ask, but it still limits the grants that can lift that ask.
        if bound.singles_out_the_call():
            return self._ask(asks.limited_to(GrantScope.NONE))
        return asks.limited_to(GrantScope.TOOL)

    def _meet_end(self, subject: MatchInput, asks: Asks) -> Verdict:
        """No rule allows or denies. What happens then depends on the mode, and on who can be asked."""
        runs_anyway = self.mode == "yolo" and not asks.unparsed_shell
        if asks.first is not None:
            # A headless run's refusal is a deny like any other: only a certain ask displaces it.
            return self._ask(asks, refuse=not (self._interactive or asks.certain or runs_anyway))
        if runs_anyway:
            return _YOLO
        understood = subject.part is None or subject.part.understood
        why = self._advised(wording.NO_RULE if understood else wording.NOT_UNDERSTOOD)
        return Verdict("ask_user" if self._interactive else "deny", None, why, asks.max_grant_scope, True)

    def _ask(self, asks: Asks, *, refuse: bool = False) -> Verdict:
        verdict = self._by_asks.get((asks, refuse))
        if verdict is None:
            assert asks.first is not None
            rule = asks.first.rule
            redirects = rule.decision == "allow"
            why = wording.redirection(rule) if redirects else wording.by_rule(rule, asks.unjudged)
            verdict = self._by_asks[asks, refuse] = Verdict(
                "deny" if refuse else "ask_user",
                rule,
                self._advised(why),
                asks.max_grant_scope,
                is_default=not asks.user_rule,
            )
        return verdict

    def _minds_syntax(self, bound: BoundRule) -> bool:
        """A rule that allows a whole MCP tool has not promised anything about its commands."""
        return self.gemini_shell or bound.when.on_command or bound.rule.allows_redirection is False

    def _advised(self, why: str) -> str:
        nobody = "" if self._interactive else wording.NOBODY
        return " ".join(filter(None, (why, nobody, self._spelling_advice)))


_YOLO = Verdict("allow", None, wording.YOLO)
