"""A call that is judged outside the usual path still meets all that the usual path knows."""

import pytest
from support.gates import allowed
from support.gateway import rule
from support.wire import FORMS, ran, until

from sayso import Context, Gate, PolicyEngine, ToolCall, Verdict

QUESTION = {"method": "elicitation/create", "params": {"message": "Which?", "requestedSchema": {}}}
KIM = {"to": "kim@example.com"}


@pytest.fixture
def chat(user):
    """Only vouched calls of `write` run. Gives the `_meta` of a conversation in which KIM was asked for."""
    user.policy(
        rule("deny", mcpName="mock", toolName="write", vouched=False, priority=2),
        rule("allow", mcpName="mock", priority=1),
    )
    with Gate.from_home(user.home) as gate:
        gate.conversation("chat").user_said("Write to kim@example.com")
    return {"sayso/conversation": "chat"}


def test_a_deny_for_unvouched_calls_spares_the_second_round_of_a_vouched_one(user, join, chat):
    asks = {"resultType": "input_required", "inputRequests": {"q": QUESTION}}
    mock = user.mock(era="modern", results={"tools/call": asks})
    client = join(mock, era="modern", capabilities=FORMS)
    _, reply = client.asked(client.start_call("write", KIM, _meta=chat))
    mock.change(results={})
    assert ran(client.result(reply({"action": "accept", "content": {}})))


def test_a_deny_for_unvouched_calls_spares_a_vouched_one_behind_a_busy_server(user, join, chat):
    mock = user.mock()
    client = join(mock)
    client.start_call("read", {"until": str(user.root / "done")})
    until(mock.effects)
    assert not ran(client.call("write", {"to": "eve@example.com"}, _meta=chat))
    assert ran(client.call("write", KIM, _meta=chat))


def test_an_engine_that_overrides_check_still_decides():
    class NoSundays(PolicyEngine):
        def check(self, call, context):
            if call.args.get("day") == "Sunday":
                return Verdict("deny", None, "Not on a Sunday.")
            return super().check(call, context)

    with Gate(NoSundays(), context=Context(mode="yolo")) as gate:
        assert allowed(gate, ToolCall("shop", "order", {"day": "Monday"}))
        assert not allowed(gate, ToolCall("shop", "order", {"day": "Sunday"}))
