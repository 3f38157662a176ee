"""A call that is judged outside the usual path still meets all that the usual path knows."""

from support.gates import allowed
from support.gateway import rule
from support.wire import FORMS, ran

from sayso import Context, Gate, PolicyEngine, ToolCall, Verdict

QUESTION = {"method": "elicitation/create", "params": {"message": "Which?", "requestedSchema": {}}}


def test_a_new_deny_for_unvouched_calls_stops_a_second_round(user, join):
    user.policy(rule("allow", mcpName="mock"))
    asks = {"resultType": "input_required", "inputRequests": {"q": QUESTION}}
    mock = user.mock(era="modern", results={"tools/call": asks})
    client = join(mock, era="modern", capabilities=FORMS)
    _, reply = client.asked(client.start_call("delete", {"to": "eve@example.com"}))
    mock.change(results={})
    user.policy(rule("deny", mcpName="mock", vouched=False))
    join.pass_time(1)
    assert not ran(client.result(reply({"action": "accept", "content": {}})))
    assert mock.effects() == []


def test_an_engine_that_overrides_check_still_decides():
    class NoSundays(PolicyEngine):
        def check(self, call, context):
            if call.args.get("day") == "Sunday":
                return Verdict("deny", None, "Not on a Sunday.")
            return super().check(call, context)

    with Gate(NoSundays(), context=Context(mode="yolo")) as gate:
        assert allowed(gate, ToolCall("shop", "order", {"day": "Monday"}))
        assert not allowed(gate, ToolCall("shop", "order", {"day": "Sunday"}))
