"""Approvers and subscribers that are slow, absent or broken, and callers that give up."""

import asyncio
import sys
import threading

import anyio
import pytest
from support.gates import answer, gate_with

from sayso import CallRefused, ToolCall, ToolConfirmationRequest, ToolConfirmationResponse

pytestmark = pytest.mark.anyio
CALL = ToolCall("files", "write")


def fails(_):
    raise RuntimeError("broken")


async def fails_later(_):
    await asyncio.sleep(0.01)
    raise RuntimeError("broken")


async def cancels_itself(_):
    raise asyncio.CancelledError


def exits(_):
    sys.exit(1)


async def sleeps(_):
    await asyncio.sleep(60)


BROKEN = [fails, fails_later, cancels_itself, exits]


@pytest.fixture
def gate():
    with gate_with() as gate:
        yield gate


async def assert_nothing_left(gate, tasks):
    for _ in range(5):
        await asyncio.sleep(0)
    assert asyncio.all_tasks() <= tasks
    # Leaks are not visible from outside until they hurt.
    assert not gate.bus._wiring.waiting and not gate.bus._wiring.deliveries and not gate._access.host._waiting
    assert gate._access.host.gate.store.state.query("SELECT id FROM questions") == []


@pytest.mark.parametrize("approver", [None, lambda _: None, lambda _: True, lambda _: "yes", *BROKEN])
async def test_no_real_answer_is_a_prompt_refusal(gate, approver):
    tasks = asyncio.all_tasks()
    if approver:
        gate.bus.add_approver(approver)
    with pytest.raises(CallRefused, match="no approver gave an answer"):
        await gate.authorize(CALL)
    await assert_nothing_left(gate, tasks)


async def test_an_answer_that_was_not_offered_approves_nothing(gate, capsys):
    answer(gate, "always_server")
    with pytest.raises(CallRefused):
        await gate.authorize(ToolCall(None, "plain"))
    assert "Use one of: deny, once, similar, session, always_tool\n" in capsys.readouterr().err


@pytest.mark.parametrize("subscriber", BROKEN)
async def test_a_failing_subscriber_neither_allows_nor_hangs(gate, subscriber, capsys):
    gate.bus.subscribe(ToolConfirmationRequest, subscriber)
    with pytest.raises(CallRefused, match="no approver gave an answer"):
        await gate.authorize(CALL)
    assert "a subscriber failed" in capsys.readouterr().err
    answer(gate, "once")
    assert await gate.authorize(CALL) == CALL


async def test_the_first_answer_wins_and_the_other_approvers_are_cancelled(gate):
    tasks = asyncio.all_tasks()
    gate.bus.add_approver(sleeps)
    gate.bus.add_approver(fails)
    answer(gate, "once")
    assert await gate.authorize(CALL) == CALL
    await assert_nothing_left(gate, tasks)


async def test_a_subscriber_may_answer_later_and_only_its_own_request(gate):
    requests = asyncio.Queue()
    unsubscribe = gate.bus.subscribe(ToolConfirmationRequest, requests.put_nowait)
    calls = [asyncio.create_task(gate.authorize(ToolCall("files", tool))) for tool in "ab"]
    ids = {(one := await requests.get()).call.tool: one.correlation_id for _ in calls}
    for id, given in (("unknown", "once"), (ids["a"], "deny"), (ids["a"], "once"), (ids["b"], "once")):
        await asyncio.to_thread(gate.bus.publish, ToolConfirmationResponse(id, given))
    first, second = await asyncio.gather(*calls, return_exceptions=True)
    assert "declined" in str(first) and second == ToolCall("files", "b")
    unsubscribe()
    with pytest.raises(CallRefused, match="no approver"):
        await gate.authorize(CALL)
    assert requests.empty()


async def test_an_answer_after_the_time_out_allows_nothing():
    tasks, late = asyncio.all_tasks(), threading.Event()
    with gate_with(timeout=0.05) as gate:
        remove = gate.bus.add_approver(lambda _: late.wait(20) and "always_tool")
        with pytest.raises(CallRefused, match="nobody answered in time"):
            await gate.authorize(CALL)
        late.set()
        remove()
        with pytest.raises(CallRefused):
            await gate.authorize(CALL)
        await assert_nothing_left(gate, tasks)


async def test_cancelling_at_any_moment_leaves_nothing(gate):
    tasks = asyncio.all_tasks()
    gate.bus.add_approver(sleeps)
    for step in range(60):
        call = asyncio.create_task(gate.authorize(CALL))
        for _ in range(step):
            await asyncio.sleep(0 if step % 2 else 0.0001)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        await assert_nothing_left(gate, tasks)


async def test_a_cancel_scope_leaves_nothing(gate):
    tasks = asyncio.all_tasks()
    gate.bus.add_approver(sleeps)
    with anyio.move_on_after(0.05) as scope:
        await gate.authorize(CALL)
    assert scope.cancelled_caught
    await asyncio.gather(*asyncio.all_tasks() - tasks, return_exceptions=True)
    await assert_nothing_left(gate, tasks)


async def test_closing_refuses_the_calls_that_wait(gate):
    requests = asyncio.Queue()
    gate.bus.subscribe(ToolConfirmationRequest, requests.put)
    calls = asyncio.gather(
        gate.authorize(CALL), asyncio.to_thread(gate.authorize_blocking, CALL), return_exceptions=True
    )
    await requests.get(), await requests.get()
    gate.close()
    assert ["closed while it waited" in str(refusal) for refusal in await calls] == [True, True]


async def test_a_grant_releases_the_calls_that_wait(gate):
    requests = asyncio.Queue()
    gate.bus.subscribe(ToolConfirmationRequest, requests.put_nowait)
    calls = asyncio.gather(*(gate.run(ToolCall("files", "write", {"n": n}), lambda n: n) for n in range(50)))
    waiting = [await requests.get() for _ in range(50)]
    gate.bus.publish(ToolConfirmationResponse(waiting[7].correlation_id, "session"))
    assert await calls == list(range(50))
