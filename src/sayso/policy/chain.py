"""The rules that can apply to one tool in one set of circumstances, and the walk down them."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from sayso.policy import wording
from sayso.policy.bound_rule import BoundRule, switched_off
from sayso.policy.call import Context, ToolCall
from sayso.policy.hints import WORST_CASE, EffectiveHints, tool_hints
from sayso.policy.loader import PLAN_DENY
from sayso.policy.match import NO, YES
from sayso.policy.match_input import MatchInput
from sayso.policy.names import Names
from sayso.policy.rule import Decision, PolicyRule
from sayso.policy.verdict import GrantScope, Verdict

GEMINI_SHELL = "run_shell_command"
_WEB_SEARCH = EffectiveHints("read", open_world=True)
_MAY_HIDE_A_MATCH = ("commandPrefix", "commandRegex", "reads")


class Asks(Struct, frozen=True):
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
        return replace(self, max_grant_scope=min(self.max_grant_scope, scope))


class RuleChain:
    def __init__(
        self,
        candidates: Iterable[PolicyRule],
        names: Names,
        call: ToolCall,
        context: Context,
        *,
        guards: bool,
    ) -> None:
        self.names, self.mode, self._builtin = names, context.effective_mode, call.is_builtin
        self._context, self._interactive = context, context.interactive
        self._no_asks = Asks(GrantScope.NONE if context.folder == "distrusted" else GrantScope.ANY)
        self._spelling_advice = ""
        self._never_allows = call.is_unnamed_builtin
        self.bound_rules = rules = self._bind(candidates, call)
        self.allow_rules = [bound for bound in rules if bound.decision == "allow"]
        self._own_rules = [
            each for each in rules if each.rule.tier != "default" and not each.rule.imported_from
        ]
        self.has_guards = guards and self.mode != "yolo"
        self._released_allows = [] if self._builtin else [each for each in rules if each.predates_guards()]
        self.unguarded_allows = {id(bound.verdict) for bound in self._released_allows}
        self._plans = any(bound.rule.source == PLAN_DENY for bound in rules)

        self.gemini_shell = call.server is None and call.tool == GEMINI_SHELL
        self.reads_shell = (
            call.tool == "shell"
            if self._builtin
            else self.gemini_shell
            or any(self._minds_syntax(bound) or bound.when.touched or bound.rule.is_narrow for bound in rules)
        )
        if not self._plans and not self.reads_shell:
            del rules[
                next((at for at, each in enumerate(rules, 1) if each.decides_every_call()), len(rules)) :
            ]
        self._on_hints = any(bound.when.on_hints for bound in rules)
        self._on_arguments = (
            self.reads_shell
            or self._builtin
            or any(bound.tests or bound.when.claims is not None for bound in rules)
        )
        self._by_hints: dict[EffectiveHints, Verdict] = {}
        self._by_asks: dict[tuple[Asks, bool], Verdict] = {}

    def _bind(self, candidates: Iterable[PolicyRule], call: ToolCall) -> list[BoundRule]:
        bound_rules = []
        for rule in candidates:
            fit = rule.conditions.match_names(self.names)
            if fit == NO or switched_off(rule, self._context):
                continue
            if rule.conditions.missed_circumstance(call, self._context, self.mode):
                continue
            if rule.decision != "allow" or (fit == YES and not self._never_allows):
                bound_rules.append(BoundRule(rule, self.names, fit, self._context))
            elif call.server is not None and not self._spelling_advice:
                self._spelling_advice = wording.misspelt(rule, call.server, call.tool)
        return bound_rules

    def belief(self, call: ToolCall) -> EffectiveHints:
        """What an MCP tool is taken to do."""
        return tool_hints(call, self._context.trust_annotations, self._context.known_server)

    def hints(self, subject: MatchInput) -> EffectiveHints:
        """What the call, or the part of its command that `subject` is turned to, is taken to do."""
        if not self._builtin:
            return self.belief(subject.call)
        return _WEB_SEARCH if self.names.tool == "web_search" else subject.touches.hints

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
        if not self._on_hints:
            hints = WORST_CASE
        else:
            hints = self.hints(subject) if self._builtin else self.belief(call)
        if self._on_arguments:
            return self._walk(self.bound_rules, call, subject, hints)
        if hints not in self._by_hints:
            self._by_hints[hints] = self._walk(self.bound_rules, call, subject, hints)
        return self._by_hints[hints]

    def allows_as_released(self, subject: MatchInput) -> bool:
        """Whether a rule or `trust` of the kind that predates the guards also allows the call."""
        rules = self._released_allows
        return (
            bool(rules) and self._walk(rules, subject.call, subject, self.hints(subject)).decision == "allow"
        )

    def guard_verdict(self, verdict: Verdict, guard: str, why: str) -> Verdict:
        """The rules' verdict, once a guard has been met."""
        if verdict.decision != "allow" and verdict.rule is not None and not verdict.is_default:
            return replace(verdict, message=f"{why} {verdict.message}", guard=guard)
        decision: Decision = "ask_user" if self._interactive else "deny"
        return Verdict(decision, None, self._advised(why), self._no_asks.max_grant_scope, guard=guard)

    def _walk(
        self, rules: list[BoundRule], call: ToolCall, subject: MatchInput, hints: EffectiveHints
    ) -> Verdict:
        """Down to the first allow or deny. The asks on the way decide what a grant can lift."""
        asks = self._no_asks
        for bound in rules:
            unjudged = bound.match(call, subject, hints)
            if unjudged is None:
                continue
            step: Asks | Verdict
            if bound.decision == "allow":
                if unjudged or (self._plans and self.outranked_by_plan(bound, hints)):
                    continue
                if asks.first is None and subject.part is None and not bound.rule.imported_from:
                    return bound.verdict
                step = self._meet_allow(bound, subject, hints, asks)
            elif bound.decision == "deny":
                step = self._meet_deny(bound, unjudged, subject, hints, asks)
            else:
                certain = bound.certain and not unjudged and not self.outranked_by_plan(bound, hints)
                step = asks.add(bound, unjudged, certain=certain)
            if isinstance(step, Verdict):
                return step
            asks = step
        return self._meet_end(subject, asks)

    def _meet_allow(
        self, bound: BoundRule, subject: MatchInput, hints: EffectiveHints, asks: Asks
    ) -> Asks | Verdict:
        part = subject.part
        if part is not None and self._minds_syntax(bound):
            if not part.understood:
                return replace(asks, unparsed_shell=asks.unparsed_shell or bool(bound.tests))
            if self._redirects_too_far(bound, subject):
                # A client has rules of its own, so its tools are not asked about for want of this one.
                return asks if self._builtin else asks.add(bound, "", certain=True)
        if bound.rule.imported_from:
            # A client's old permission never beats a deny or an ask that was written for sayso.
            own = self._walk(self._own_rules, subject.call, subject, hints)
            if own.rule is not None and own.rule.decision != "allow":
                scope = min(own.max_grant_scope, asks.max_grant_scope)
                return replace(own, max_grant_scope=scope)
        return bound.verdict if asks.first is None else self._ask(asks)

    def _redirects_too_far(self, bound: BoundRule, subject: MatchInput) -> bool:
        part = subject.part
        if part is None:
            return False
        # Gemini CLI also counts what opens no file, such as `2>&1`, but not `|&`.
        by_gemini = self.gemini_shell and part.any_redirect and "|&" not in subject.args["command"]
        if not (part.redirects or by_gemini):
            return False
        judges_files = bound.when.touched or bound.rule.is_narrow
        if bound.rule.allows_redirection or judges_files or self.mode == "yolo":
            return False
        if not self._builtin:
            return self.mode != "autoEdit"
        from sayso.policy.conditions.touched import runs_anyway

        touches = subject.touches
        # A part has no scope if the target of its redirection cannot be worked out.
        targets_are_known = touches.complete or touches.scope is not None
        return not (
            targets_are_known and all(use.guessed or runs_anyway(use, subject) for use in touches.files)
        )

    def _meet_deny(
        self, bound: BoundRule, unjudged: str, subject: MatchInput, hints: EffectiveHints, asks: Asks
    ) -> Asks | Verdict:
        if asks.certain:
            # The deny has lost to an ask, but it still limits the grants that can lift that ask.
            if bound.singles_out_the_call():
                return self._ask(asks.limited_to(GrantScope.NONE))
            return asks.limited_to(GrantScope.TOOL)
        if not unjudged:
            return bound.verdict
        if (
            self._is_for_a_person(bound, unjudged)
            and bound.match(subject.call, subject.as_written(), hints) is None
        ):
            return asks.add(bound, unjudged, certain=False).limited_to(GrantScope.NONE)
        return Verdict("deny", bound.rule, wording.by_rule(bound.rule, unjudged))

    def _is_for_a_person(self, bound: BoundRule, unjudged: str) -> bool:
        """Whether a person may decide, if all that meets the deny is what a command or a folder may hide."""
        if unjudged not in _MAY_HIDE_A_MATCH or bound.rule.tier == "admin" or not self._interactive:
            return False
        return self.mode != "yolo" or unjudged == "reads"

    def _meet_end(self, subject: MatchInput, asks: Asks) -> Verdict:
        """No rule allows or denies. What happens then depends on the mode, and on who can be asked."""
        runs_anyway = self.mode == "yolo" and not asks.unparsed_shell and not self._never_allows
        if asks.first is not None:
            # A headless run's refusal is a deny like any other: only a certain ask displaces it.
            return self._ask(asks, refuse=not (self._interactive or asks.certain or runs_anyway))
        if runs_anyway:
            return _YOLO
        decision: Decision = "ask_user" if self._interactive else "deny"
        # In auto, what could leave the machine is not left to the client's own rules.
        if self.mode == "auto" and (
            subject.touches.network if self._builtin else self.names.server is not None
        ):
            why = subject.facts.doubt or wording.NOT_VOUCHED
            return Verdict(decision, None, self._advised(why), asks.max_grant_scope)
        understood = subject.part is None or subject.part.understood
        why = self._advised(wording.NO_RULE if understood else wording.NOT_UNDERSTOOD)
        return Verdict(decision, None, why, asks.max_grant_scope, is_default=True)

    def _ask(self, asks: Asks, *, refuse: bool = False) -> Verdict:
        verdict = self._by_asks.get((asks, refuse))
        if verdict is None:
            assert asks.first is not None
            rule = asks.first.rule
            if rule.decision == "allow":
                why = wording.redirection(rule)
            elif rule.decision == "deny":
                why = wording.may_be_denied(rule, asks.unjudged)
            else:
                why = wording.by_rule(rule, asks.unjudged)
            verdict = self._by_asks[asks, refuse] = Verdict(
                "deny" if refuse else "ask_user",
                rule,
                self._advised(why),
                asks.max_grant_scope,
                is_default=not asks.user_rule,
            )
        return verdict

    def _minds_syntax(self, bound: BoundRule) -> bool:
        """A rule that allows a whole tool promises nothing about its commands, except in Gemini CLI."""
        when = bound.when
        if self.gemini_shell or when.on_command or bound.rule.allows_redirection is False:
            return True
        return self._builtin and (GEMINI_SHELL in (when.tools or ()) or "argsPattern" in bound.rule.raw)

    def _advised(self, why: str) -> str:
        nobody = "" if self._interactive else wording.NOBODY
        return " ".join(filter(None, (why, nobody, self._spelling_advice)))


_YOLO = Verdict("allow", None, wording.YOLO)
