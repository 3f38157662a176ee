"""A rule as it stands towards one tool, in one set of circumstances."""

from __future__ import annotations

from functools import partial

from sayso.policy import wording
from sayso.policy.call import Context, ToolCall
from sayso.policy.hints import EffectiveHints
from sayso.policy.loader import PLAN_DENY, TRUSTED_SERVER
from sayso.policy.match import NO, UNKNOWN, YES
from sayso.policy.match_input import MatchInput
from sayso.policy.names import Names
from sayso.policy.rule import PolicyRule
from sayso.policy.verdict import GrantScope, Verdict


def only_tightens(rule: PolicyRule, context: Context) -> bool:
    return rule.tighten_only or (rule.tier == "workspace" and context.folder != "trusted")


def switched_off(rule: PolicyRule, context: Context) -> bool:
    if rule.source == TRUSTED_SERVER:
        return not (context.trust and context.folder == "trusted")
    return rule.decision == "allow" and only_tightens(rule, context)


class BoundRule:
    """A rule whose names and circumstances fit. Its hints and arguments are left to check on each call."""

    __slots__ = ("believes", "certain", "decision", "max_grant_scope", "rule", "tests", "verdict", "when")

    def __init__(self, rule: PolicyRule, names: Names, fit: int, context: Context) -> None:
        when = rule.conditions
        self.rule, self.when, self.tests, self.decision = rule, when, when.tests, rule.decision
        if rule.is_narrow:
            from sayso.policy.narrow import match_narrowly

            self.tests = (("narrow", partial(match_narrowly, rule)),)
        # An ask displaces a deny only if it surely names this tool, and its file may loosen a decision.
        self.certain = fit == YES and not only_tightens(rule, context)
        self.believes = when.claims is not None and (
            context.trust_annotations or names.server_is_named(when.servers, when.tools)
        )
        self.verdict = Verdict(rule.decision, rule, wording.by_rule(rule))
        self.max_grant_scope = _max_grant_scope(rule, names)

    def match(self, call: ToolCall, subject: MatchInput, hints: EffectiveHints) -> str | None:
        """None if the rule does not match. Otherwise the key that could not be judged, or "" for none."""
        unjudged = ""
        if self.when.on_hints:
            result = self.match_hints(call, hints)
            if result == NO:
                return None
            if result == UNKNOWN:
                unjudged = "toolAnnotations"
        for key, test in self.tests:
            result = test(subject)
            if result == NO:
                return None
            if result == UNKNOWN:
                unjudged = key
        return unjudged

    def match_hints(self, call: ToolCall, hints: EffectiveHints) -> int:
        when = self.when
        if when.effects is not None and hints.effect not in when.effects:
            return NO
        if when.open_world is not None and hints.open_world != when.open_world:
            return NO
        return YES if when.claims is None else when.match_claims(call, self.believes)

    def decides_every_call(self) -> bool:
        is_conditional = self.tests or self.when.on_hints or self.rule.imported_from
        return self.decision != "ask_user" and not is_conditional

    def predates_guards(self) -> bool:
        """Whether this is the kind of allow that could be written before the guards, and so lifts them."""
        rule = self.rule
        has_new_key = rule.imported_from or rule.is_narrow or self.when.touched
        is_written = rule.tier != "default" and not has_new_key
        return self.decision == "allow" and (is_written or rule.source == TRUSTED_SERVER)

    def singles_out_the_call(self) -> bool:
        """False for the deny at the end of an allowlist, which is only about all that is left."""
        return bool(self.tests) or not self.certain or self.rule.source == PLAN_DENY


def _max_grant_scope(rule: PolicyRule, names: Names) -> GrantScope:
    """The more closely an ask rule describes a call, the fewer grants lift it."""
    when = rule.conditions
    if rule.decision != "ask_user" or rule.tier == "default":
        return GrantScope.ANY
    if rule.tier == "admin" or when.tests:
        return GrantScope.NONE
    return GrantScope.TOOL if when.on_hints or not names.covers_server(when.tools) else GrantScope.ANY
