"""The rules that can apply to one tool in one set of circumstances, and the walk down them."""

from __future__ import annotations

from collections.abc import Iterable

from sayso.policy import wording
from sayso.policy.call import Context, Mode, ToolCall
from sayso.policy.hints import Belief, believe
from sayso.policy.loader import PLAN_DENY, TRUSTED_SERVER
from sayso.policy.match import DOUBT, NO, YES
from sayso.policy.match_input import Subject
from sayso.policy.names import Names
from sayso.policy.rule import PolicyRule
from sayso.policy.verdict import Lift, Verdict

GEMINI_SHELL = "run_shell_command"


def effective_mode(context: Context) -> Mode:
    return "default" if context.folder == "distrusted" and context.mode != "plan" else context.mode


def only_tightens(rule: PolicyRule, context: Context) -> bool:
    return rule._tighten_only or (rule.tier == "workspace" and context.folder != "trusted")


def switched_off(rule: PolicyRule, context: Context) -> bool:
    if rule.source == TRUSTED_SERVER:
        return not (context.trust and context.folder == "trusted")
    return rule.decision == "allow" and only_tightens(rule, context)


class Rung:
    """A rule whose names and circumstances fit. Its hints and arguments are left to check on each call."""

    __slots__ = ("believes", "decision", "firm", "lift", "rule", "tests", "verdict", "when")

    def __init__(self, rule: PolicyRule, names: Names, fit: int, context: Context) -> None:
        when = rule._when
        self.rule, self.when, self.tests, self.decision = rule, when, when.tests, rule.decision
        # An ask that is not firm never displaces a deny.
        self.firm = fit == YES and not only_tightens(rule, context)
        self.believes = when.claims is not None and (
            context.trust_annotations or names.server_is_named(when.servers, when.tools)
        )
        self.verdict: Verdict | None = None
        if rule.decision != "ask_user" or rule.tier == "default":
            self.lift = Lift.ANY
        elif rule.tier == "admin" or when.tests:
            self.lift = Lift.NONE
        else:
            self.lift = Lift.TOOL if when.on_hints or not names.covers_server(when.tools) else Lift.ANY

    def ends_every_walk(self) -> bool:
        return self.decision != "ask_user" and not self.tests and not self.when.on_hints

    def match_hints(self, call: ToolCall, belief: Belief) -> int:
        when = self.when
        if when.effects is not None and belief.effect not in when.effects:
            return NO
        if when.open_world is not None and belief.open_world != when.open_world:
            return NO
        return YES if when.claims is None else when.match_claims(call, self.believes)


class Ladder:
    def __init__(
        self, candidates: Iterable[PolicyRule], names: Names, call: ToolCall, context: Context
    ) -> None:
        self._mode = mode = effective_mode(context)
        self._interactive, self._believed = context.interactive, context.trust_annotations
        self._best_lift = Lift.NONE if context.folder == "distrusted" else Lift.ANY
        self._spelling = ""
        self._asks: dict[tuple[object, ...], Verdict] = {}
        self.rungs: list[Rung] = []
        for rule in candidates:
            fit = names.match(rule._when.servers, rule._when.tools)
            if (
                fit == NO
                or switched_off(rule, context)
                or rule._when.missed_circumstance(call, context, mode)
            ):
                continue
            if fit == YES or rule.decision != "allow":
                self.rungs.append(Rung(rule, names, fit, context))
            elif call.server is not None and not self._spelling:
                self._spelling = wording.misspelt(rule, call.server, call.tool)
        self._plans = any(rung.rule.source == PLAN_DENY for rung in self.rungs)
        self.gemini_shell = call.server is None and call.tool == GEMINI_SHELL
        self.reads_shell = self.gemini_shell or any(
            rung.when.on_command or rung.rule._redirects is False for rung in self.rungs
        )
        if not self._plans and not self.reads_shell:
            ends = (at for at, rung in enumerate(self.rungs, 1) if rung.ends_every_walk())
            del self.rungs[next(ends, len(self.rungs)) :]
        self._on_hints = any(rung.when.on_hints for rung in self.rungs)
        # Where nothing but the belief can change the verdict, each is worked out once.
        varies = self.reads_shell or any(rung.tests or rung.when.claims is not None for rung in self.rungs)
        self._settled: dict[Belief | None, Verdict] | None = None if varies else {}

    def belief(self, call: ToolCall) -> Belief:
        claims = call.annotations
        return believe(claims, call.overrides, believed=self._believed and hasattr(claims, "get"))

    def outranked_by_plan(self, rung: Rung, belief: Belief) -> bool:
        """Whether plan mode denies the tool, and this rule has no say against that."""
        return self._plans and belief.effect != "read" and rung.when.modes is None

    def decide(self, call: ToolCall, subject: Subject) -> Verdict:
        belief = self.belief(call) if self._on_hints else None
        if self._settled is None:
            return self._walk(call, subject, belief)
        if belief not in self._settled:
            self._settled[belief] = self._walk(call, subject, belief)
        return self._settled[belief]

    def _walk(self, call: ToolCall, subject: Subject, belief: Belief | None) -> Verdict:
        """Down to the first allow or deny. The asks on the way decide what a grant can lift."""
        asker: Rung | None = None
        asked_why: str | None = None
        firm = written = puzzled = False
        lift = self._best_lift
        for rung in self.rungs:
            decision, unjudged, result = rung.decision, None, YES
            if rung.when.on_hints:
                assert belief is not None
                result = rung.match_hints(call, belief)
                if result == NO:
                    continue
                if result == DOUBT:
                    unjudged = "toolAnnotations"
            for key, test in rung.tests:
                result = test(subject)
                if result == NO:
                    break
                if result == DOUBT:
                    unjudged = key
            if result == NO:
                continue
            if decision == "deny":
                if not firm:
                    return self._by(rung, unjudged)
                # An allowlist's last deny has lost to the ask. One that singles out this call still counts.
                if rung.tests or not rung.firm or rung.rule.source == PLAN_DENY:
                    lift = Lift.NONE
                    break
                lift = min(lift, Lift.TOOL)
                continue
            yields = self._plans and belief is not None and self.outranked_by_plan(rung, belief)
            if decision == "allow":
                if unjudged or yields:
                    continue
                part = subject.part
                if part is not None and self._minds_syntax(rung):
                    if not part.understood:
                        puzzled = puzzled or bool(rung.tests)
                        continue
                    if part.redirects and not rung.rule._redirects and self._mode in ("default", "plan"):
                        asker, firm, written = asker or rung, True, True
                        continue
                if asker is None:
                    return rung.verdict or self._by(rung, None)
                break
            sure = rung.firm and not unjudged and not yields
            if asker is None:
                asker, asked_why = rung, unjudged
            firm = firm or sure
            written = written or rung.rule.tier != "default"
            lift = min(lift, rung.lift)
        else:
            if asker is None:
                return self._fall_back(subject, puzzled)
            if not firm and not self._interactive and (puzzled or self._mode != "yolo"):
                return self._ask(asker, asked_why, lift, written, refuse=True)
        assert asker is not None
        return self._ask(asker, asked_why, lift, written, refuse=False)

    def always_denies(self, call: ToolCall) -> bool:
        belief = self.belief(call)
        for rung in self.rungs:
            result = rung.match_hints(call, belief)
            if rung.decision == "deny":
                if result != NO and not rung.tests:
                    return True
            elif result == YES and rung.firm and not self.outranked_by_plan(rung, belief):
                return False
        return False

    def _minds_syntax(self, rung: Rung) -> bool:
        """A rule that allows a whole MCP tool has not promised anything about its commands."""
        return self.gemini_shell or rung.when.on_command or rung.rule._redirects is False

    @staticmethod
    def _by(rung: Rung, unjudged: str | None) -> Verdict:
        if unjudged:
            return Verdict(rung.decision, rung.rule, wording.by_rule(rung.rule, unjudged))
        if rung.verdict is None:
            rung.verdict = Verdict(rung.decision, rung.rule, wording.by_rule(rung.rule))
        return rung.verdict

    def _ask(self, rung: Rung, unjudged: str | None, lift: Lift, written: bool, *, refuse: bool) -> Verdict:
        key = (rung, unjudged, lift, written, refuse)
        if key not in self._asks:
            rule = rung.rule
            why = wording.redirection(rule) if rule.decision == "allow" else wording.by_rule(rule, unjudged)
            self._asks[key] = Verdict(
                "deny" if refuse else "ask_user", rule, self._say(why), lift, not written
            )
        return self._asks[key]

    def _fall_back(self, subject: Subject, puzzled: bool) -> Verdict:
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
