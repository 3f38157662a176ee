"""The rules that can apply to one tool in one set of circumstances, and the walk down them."""

from __future__ import annotations

from collections.abc import Iterable

from sayso.policy import wording
from sayso.policy.call import Context, Mode, ToolCall
from sayso.policy.hints import EffectiveHints, resolve_hints
from sayso.policy.loader import PLAN_DENY, TRUSTED_SERVER
from sayso.policy.match import NO, UNKNOWN, YES
from sayso.policy.match_input import MatchInput
from sayso.policy.names import Names
from sayso.policy.rule import PolicyRule
from sayso.policy.verdict import GrantScope, Verdict

GEMINI_SHELL = "run_shell_command"


def effective_mode(context: Context) -> Mode:
    return "default" if context.folder == "distrusted" and context.mode != "plan" else context.mode


def only_tightens(rule: PolicyRule, context: Context) -> bool:
    return rule.tighten_only or (rule.tier == "workspace" and context.folder != "trusted")


def switched_off(rule: PolicyRule, context: Context) -> bool:
    if rule.source == TRUSTED_SERVER:
        return not (context.trust and context.folder == "trusted")
    return rule.decision == "allow" and only_tightens(rule, context)


class BoundRule:
    """A rule whose names and circumstances fit. Its hints and arguments are left to check on each call."""

    __slots__ = ("believes", "decision", "firm", "lift", "rule", "tests", "verdict", "when")

    def __init__(self, rule: PolicyRule, names: Names, fit: int, context: Context) -> None:
        when = rule.conditions
        self.rule, self.when, self.tests, self.decision = rule, when, when.tests, rule.decision
        # An ask that is not firm never displaces a deny.
        self.firm = fit == YES and not only_tightens(rule, context)
        self.believes = when.claims is not None and (
            context.trust_annotations or names.server_is_named(when.servers, when.tools)
        )
        self.verdict: Verdict | None = None
        if rule.decision != "ask_user" or rule.tier == "default":
            self.lift = GrantScope.ANY
        elif rule.tier == "admin" or when.tests:
            self.lift = GrantScope.NONE
        else:
            self.lift = (
                GrantScope.TOOL if when.on_hints or not names.covers_server(when.tools) else GrantScope.ANY
            )

    def ends_every_walk(self) -> bool:
        return self.decision != "ask_user" and not self.tests and not self.when.on_hints

    def match_hints(self, call: ToolCall, belief: EffectiveHints) -> int:
        when = self.when
        if when.effects is not None and belief.effect not in when.effects:
            return NO
        if when.open_world is not None and belief.open_world != when.open_world:
            return NO
        return YES if when.claims is None else when.match_claims(call, self.believes)


class RuleChain:
    def __init__(
        self, candidates: Iterable[PolicyRule], names: Names, call: ToolCall, context: Context
    ) -> None:
        self._mode = mode = effective_mode(context)
        self._interactive, self._believed = context.interactive, context.trust_annotations
        self._best_lift = GrantScope.NONE if context.folder == "distrusted" else GrantScope.ANY
        self._spelling = ""
        self._asks: dict[tuple[object, ...], Verdict] = {}
        self.bound_rules: list[BoundRule] = []
        for rule in candidates:
            fit = names.match(rule.conditions.servers, rule.conditions.tools)
            if (
                fit == NO
                or switched_off(rule, context)
                or rule.conditions.missed_circumstance(call, context, mode)
            ):
                continue
            if fit == YES or rule.decision != "allow":
                self.bound_rules.append(BoundRule(rule, names, fit, context))
            elif call.server is not None and not self._spelling:
                self._spelling = wording.misspelt(rule, call.server, call.tool)
        self._plans = any(bound.rule.source == PLAN_DENY for bound in self.bound_rules)
        self.gemini_shell = call.server is None and call.tool == GEMINI_SHELL
        self.reads_shell = self.gemini_shell or any(
            bound.when.on_command or bound.rule.allows_redirection is False for bound in self.bound_rules
        )
        if not self._plans and not self.reads_shell:
            ends = (at for at, bound in enumerate(self.bound_rules, 1) if bound.ends_every_walk())
            del self.bound_rules[next(ends, len(self.bound_rules)) :]
        self._on_hints = any(bound.when.on_hints for bound in self.bound_rules)
        # Where nothing but the belief can change the verdict, each is worked out once.
        varies = self.reads_shell or any(
            bound.tests or bound.when.claims is not None for bound in self.bound_rules
        )
        self._settled: dict[EffectiveHints | None, Verdict] | None = None if varies else {}

    def belief(self, call: ToolCall) -> EffectiveHints:
        claims = call.annotations
        return resolve_hints(claims, call.overrides, believed=self._believed and hasattr(claims, "get"))

    def outranked_by_plan(self, bound: BoundRule, belief: EffectiveHints) -> bool:
        """Whether plan mode denies the tool, and this rule has no say against that."""
        return self._plans and belief.effect != "read" and bound.when.modes is None

    def decide(self, call: ToolCall, subject: MatchInput) -> Verdict:
        belief = self.belief(call) if self._on_hints else None
        if self._settled is None:
            return self._walk(call, subject, belief)
        if belief not in self._settled:
            self._settled[belief] = self._walk(call, subject, belief)
        return self._settled[belief]

    def _walk(self, call: ToolCall, subject: MatchInput, belief: EffectiveHints | None) -> Verdict:
        """Down to the first allow or deny. The asks on the way decide what a grant can lift."""
        asker: BoundRule | None = None
        asked_why: str | None = None
        firm = written = puzzled = False
        lift = self._best_lift
        for bound in self.bound_rules:
            decision, unjudged, result = bound.decision, None, YES
            if bound.when.on_hints:
                assert belief is not None
                result = bound.match_hints(call, belief)
                if result == NO:
                    continue
                if result == UNKNOWN:
                    unjudged = "toolAnnotations"
            for key, test in bound.tests:
                result = test(subject)
                if result == NO:
                    break
                if result == UNKNOWN:
                    unjudged = key
            if result == NO:
                continue
            if decision == "deny":
                if not firm:
                    return self._by(bound, unjudged)
                # An allowlist's last deny has lost to the ask. One that singles out this call still counts.
                if bound.tests or not bound.firm or bound.rule.source == PLAN_DENY:
                    lift = GrantScope.NONE
                    break
                lift = min(lift, GrantScope.TOOL)
                continue
            yields = self._plans and belief is not None and self.outranked_by_plan(bound, belief)
            if decision == "allow":
                if unjudged or yields:
                    continue
                part = subject.part
                if part is not None and self._minds_syntax(bound):
                    if not part.understood:
                        puzzled = puzzled or bool(bound.tests)
                        continue
                    if (
                        part.redirects
                        and not bound.rule.allows_redirection
                        and self._mode in ("default", "plan")
                    ):
                        asker, firm, written = asker or bound, True, True
                        continue
                if asker is None:
                    return bound.verdict or self._by(bound, None)
                break
            sure = bound.firm and not unjudged and not yields
            if asker is None:
                asker, asked_why = bound, unjudged
            firm = firm or sure
            written = written or bound.rule.tier != "default"
            lift = min(lift, bound.lift)
        else:
            if asker is None:
                return self._fall_back(subject, puzzled)
            if not firm and not self._interactive and (puzzled or self._mode != "yolo"):
                return self._ask(asker, asked_why, lift, written, refuse=True)
        assert asker is not None
        return self._ask(asker, asked_why, lift, written, refuse=False)

    def always_denies(self, call: ToolCall) -> bool:
        belief = self.belief(call)
        for bound in self.bound_rules:
            result = bound.match_hints(call, belief)
            if bound.decision == "deny":
                if result != NO and not bound.tests:
                    return True
            elif result == YES and bound.firm and not self.outranked_by_plan(bound, belief):
                return False
        return False

    def _minds_syntax(self, bound: BoundRule) -> bool:
        """A rule that allows a whole MCP tool has not promised anything about its commands."""
        return self.gemini_shell or bound.when.on_command or bound.rule.allows_redirection is False

    @staticmethod
    def _by(bound: BoundRule, unjudged: str | None) -> Verdict:
        if unjudged:
            return Verdict(bound.decision, bound.rule, wording.by_rule(bound.rule, unjudged))
        if bound.verdict is None:
            bound.verdict = Verdict(bound.decision, bound.rule, wording.by_rule(bound.rule))
        return bound.verdict

    def _ask(
        self, bound: BoundRule, unjudged: str | None, lift: GrantScope, written: bool, *, refuse: bool
    ) -> Verdict:
        key = (bound, unjudged, lift, written, refuse)
        if key not in self._asks:
            rule = bound.rule
            why = wording.redirection(rule) if rule.decision == "allow" else wording.by_rule(rule, unjudged)
            self._asks[key] = Verdict(
                "deny" if refuse else "ask_user", rule, self._say(why), lift, not written
            )
        return self._asks[key]

    def _fall_back(self, subject: MatchInput, puzzled: bool) -> Verdict:
        understood = subject.part is None or subject.part.understood
        key = (understood, puzzled)
        if key not in self._asks:
            if self._mode == "yolo" and not puzzled:
                self._asks[key] = Verdict("allow", None, wording.YOLO)
            else:
                why = self._say(wording.NO_RULE if understood else wording.NOT_UNDERSTOOD)
                self._asks[key] = Verdict(
                    "ask_user" if self._interactive else "deny", None, why, self._best_lift, True
                )
        return self._asks[key]

    def _say(self, why: str) -> str:
        return " ".join(filter(None, (why, "" if self._interactive else wording.NOBODY, self._spelling)))
