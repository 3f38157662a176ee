from sayso.policy.call import Context, ToolCall
from sayso.policy.engine import PolicyEngine
from sayso.policy.rule import PolicyRule
from sayso.policy.verdict import GrantScope


def blockers(args, *rules):
    return PolicyEngine(rules).evaluate(ToolCall("s", "t", args), Context()).blockers


def test_only_what_can_be_asked_about_has_blockers():
    assert blockers({}, PolicyRule(decision="allow")) == blockers({}, PolicyRule(decision="deny")) == ()
    assert [each.max_grant_scope for each in blockers({})] == [GrantScope.ANY]


def test_each_part_that_is_not_allowed_needs_a_grant():
    make, test = blockers({"command": "ls; make; npm test"}, PolicyRule(decision="allow", commandPrefix="ls"))
    grant = [{"mcpName": "s", "toolName": "t", "commandPrefix": "make"}]
    assert make.satisfies(grant) and not test.satisfies(grant)


def test_one_table_is_enough_and_damaged_conditions_cover_nothing():
    (blocker,) = blockers({"to": "kim"})
    assert blocker.satisfies('[{"args": {"to": "lee"}}, {"args": {"to": "kim"}}]')
    for conditions in (
        "[]",
        "{",
        "3",
        '[{"newer": 1}]',
        '[{"args": {"to": "lee"}}]',
        '[{"mcpName": "other"}]',
    ):
        assert not blocker.satisfies(conditions)


def test_no_grant_covers_an_ask_on_arguments():
    (blocker,) = blockers({"to": "kim"}, PolicyRule(decision="ask_user", args={"to": "kim"}))
    assert not blocker.satisfies([{"args": {"to": "kim"}}]) and not blocker.accepts_wide_grant(True)
