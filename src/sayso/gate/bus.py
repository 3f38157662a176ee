"""The message bus. It carries messages and holds no policy."""

from __future__ import annotations

import asyncio
import copy
import inspect
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, get_args
from weakref import WeakKeyDictionary

from msgspec import structs

from sayso.base import log
from sayso.gate.loops import await_at, running_loop, start
from sayso.gate.messages import BusMessage, ToolConfirmationRequest, ToolConfirmationResponse

M = TypeVar("M", bound=BusMessage)
Reply = str | ToolConfirmationResponse | None
Approver = Callable[[ToolConfirmationRequest], Reply | Awaitable[Reply]]
Delivery = bool | Future[bool]  # whether a subscriber took a message without failing
Waiter = Callable[[ToolConfirmationResponse], object]

_FAILURES = (Exception, SystemExit, asyncio.CancelledError)


class Wiring:
    """Who is on a bus. The gate needs this, and a bus's users do not."""

    def __init__(self) -> None:
        # Replaced, never changed, so that any thread can publish while another subscribes.
        self.subscribers: tuple[tuple[type, Callable[[Any], Delivery]], ...] = ()
        self.approvers: tuple[tuple[Approver, str], ...] = ()
        self.waiting: dict[str, Waiter] = {}
        self.deliveries: WeakKeyDictionary[Waiter, list[Delivery]] = WeakKeyDictionary()
        self._lock = threading.Lock()

    @contextmanager
    def awaiting(self, correlation_id: str, waiter: Waiter) -> Iterator[None]:
        """Meanwhile, `waiter` gets the responses to this call."""
        self.waiting[correlation_id] = waiter
        try:
            yield
        finally:
            del self.waiting[correlation_id]

    def whom_to_ask(self) -> tuple[tuple[Approver, str], ...]:
        return self.approvers or ((self._await_subscribers, "subscribers"),)

    async def _await_subscribers(self, request: ToolConfirmationRequest) -> None:
        """One that took the request may answer later, by publishing a response. One that failed will not."""
        waiter = self.waiting.get(request.correlation_id)
        for took in self.deliveries.pop(waiter, []) if waiter else ():
            if took if isinstance(took, bool) else await asyncio.shield(asyncio.wrap_future(took)):
                await asyncio.Event().wait()

    def add(self, group: str, member: tuple[Any, Any]) -> Callable[[], None]:
        def remove() -> None:
            with self._lock:
                setattr(self, group, tuple(one for one in getattr(self, group) if one is not member))

        with self._lock:
            setattr(self, group, (*getattr(self, group), member))
        return remove


class MessageBus:
    """Carries a gate's messages to subscribers, and its questions to approvers. Safe from any thread."""

    def __init__(self) -> None:
        self._wiring = Wiring()

    def subscribe(self, kind: type[M], handler: Callable[[M], object]) -> Callable[[], None]:
        """Hear every message of one class. Returns a function that unsubscribes.

        A plain handler runs at once and must not block; a coroutine function gets a task of its own.
        """
        if kind not in get_args(BusMessage):
            raise TypeError(f"{kind!r} is not a message class")
        _check_callable(handler)
        home = running_loop()

        def deliver(message: M) -> Delivery:
            try:
                result = handler(message)
                return start(_finish(home, result)) if asyncio.iscoroutine(result) else True
            except _FAILURES as error:
                log.bug("a subscriber", error)
                return False

        return self._wiring.add("subscribers", (kind, deliver))

    def add_approver(self, approver: Approver, name: str = "approver") -> Callable[[], None]:
        """Be asked whenever a person must decide. Returns a function that removes the approver.

        It returns one of `request.answers`, or None to leave the question to others. To add a message
        or limits, it returns a `ToolConfirmationResponse`. It may take its time:
        a plain function runs in a thread, and a coroutine is cancelled once the question is settled.
        """
        _check_callable(approver)
        home = running_loop()

        async def ask(request: ToolConfirmationRequest) -> Any:
            is_async = inspect.iscoroutinefunction(approver)
            answer = approver(request) if is_async else await _in_thread(approver, request)
            return await await_at(home, answer) if inspect.isawaitable(answer) else answer

        return self._wiring.add("approvers", (ask, name))

    def publish(self, message: BusMessage) -> None:
        """A subscriber's failure is logged, and changes nothing."""
        if not isinstance(message, BusMessage):
            raise TypeError(f"{type(message).__name__} is not a message class")
        waiter = self._wiring.waiting.get(message.correlation_id)
        if waiter and isinstance(message, ToolConfirmationResponse):
            with suppress(RuntimeError):  # the call has just ended, and its loop with it
                waiter(message)
        if waiter and isinstance(message, ToolConfirmationRequest):
            message = copy.deepcopy(message)  # so that no subscriber changes what an approver is shown
        deliveries = [
            deliver(message) for kind, deliver in self._wiring.subscribers if isinstance(message, kind)
        ]
        if waiter and isinstance(message, ToolConfirmationRequest):
            self._wiring.deliveries.setdefault(waiter, deliveries)


def wiring_of(bus: MessageBus) -> Wiring:
    return bus._wiring


async def consult(
    approver: Approver, name: str, request: ToolConfirmationRequest
) -> ToolConfirmationResponse | None:
    """One approver's answer. One that fails has given none."""
    try:
        reply = approver(request)
        reply = await reply if inspect.isawaitable(reply) else reply
    except _FAILURES as error:
        _note("an approver", error)
        return None
    if reply is None:
        return None
    response = reply if isinstance(reply, ToolConfirmationResponse) else ToolConfirmationResponse("", reply)
    if isinstance(response.answer, str) and response.answer in request.answers:
        return structs.replace(
            response, correlation_id=request.correlation_id, approver=response.approver or name
        )
    log.warn(f"an approver returned {reply!r}, which is no answer. Use one of: {', '.join(request.answers)}")
    return None


async def _finish(home: asyncio.AbstractEventLoop | None, handling: Awaitable[object]) -> bool:
    try:
        await await_at(home, handling)
    except _FAILURES as error:
        _note("a subscriber", error)
        return False
    return True


def _note(who: str, error: BaseException) -> None:
    """Log a failure. A cancellation is one only if it came from within."""
    task = asyncio.current_task()
    if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
        raise error
    log.bug(who, error)


def _check_callable(function: object) -> None:
    if not callable(function):
        raise TypeError(f"expected a function, not {type(function).__name__}")


def _in_thread(approver: Approver, request: ToolConfirmationRequest) -> Awaitable[Any]:
    # Not the loop's executor: an approver stuck in input() must not keep the program from ending.
    future: Future[Any] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(approver(request))
            except BaseException as error:
                future.set_exception(error if isinstance(error, Exception) else RuntimeError(repr(error)))

    threading.Thread(target=work, name="sayso-approver", daemon=True).start()
    return asyncio.wrap_future(future)
