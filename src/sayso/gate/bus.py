"""The message bus. It carries messages and holds no policy."""

from __future__ import annotations

import asyncio
import copy
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar, get_args
from weakref import WeakKeyDictionary

from sayso.base import log
from sayso.gate.loops import await_at, running_loop, start
from sayso.gate.messages import BusMessage, ToolConfirmationRequest, ToolConfirmationResponse

M = TypeVar("M", bound=BusMessage)
Approver = Callable[[ToolConfirmationRequest], str | Awaitable[str | None] | None]
Delivery = bool | Future[bool]  # whether a subscriber took a message without failing
Waiter = Callable[[ToolConfirmationResponse], object]

_FAILURES = (Exception, SystemExit, asyncio.CancelledError)


class MessageBus:
    """Carries a gate's messages to subscribers, and its questions to approvers. Safe from any thread."""

    def __init__(self) -> None:
        # Replaced, never changed, so that any thread can publish while another subscribes.
        self._subscribers: tuple[tuple[type, Callable[[Any], Delivery]], ...] = ()
        self._added: tuple[tuple[Approver, str], ...] = ()
        self._lock = threading.Lock()
        self._waiting: dict[str, Waiter] = {}
        self._deliveries: WeakKeyDictionary[Waiter, list[Delivery]] = WeakKeyDictionary()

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

        return self._add("_subscribers", (kind, deliver))

    def add_approver(self, approver: Approver, name: str = "approver") -> Callable[[], None]:
        """Be asked whenever a person must decide. Returns a function that removes the approver.

        It returns one of `request.answers`, or None to leave the question to others. It may take its time:
        a plain function runs in a thread, and a coroutine is cancelled once the question is settled.
        """
        _check_callable(approver)
        home = running_loop()

        async def ask(request: ToolConfirmationRequest) -> Any:
            is_async = inspect.iscoroutinefunction(approver)
            answer = approver(request) if is_async else await _in_thread(approver, request)
            return await await_at(home, answer) if inspect.isawaitable(answer) else answer

        return self._add("_added", (ask, name))

    def publish(self, message: BusMessage) -> None:
        """A subscriber's failure is logged, and changes nothing."""
        if not isinstance(message, BusMessage):
            raise TypeError(f"{type(message).__name__} is not a message class")
        waiter = self._waiting.get(message.correlation_id)
        if waiter and isinstance(message, ToolConfirmationResponse):
            with suppress(RuntimeError):  # the call has just ended, and its loop with it
                waiter(message)
        if waiter and isinstance(message, ToolConfirmationRequest):
            message = copy.deepcopy(message)  # so that no subscriber changes what an approver is shown
        deliveries = [deliver(message) for kind, deliver in self._subscribers if isinstance(message, kind)]
        if waiter and isinstance(message, ToolConfirmationRequest):
            self._deliveries.setdefault(waiter, deliveries)

    @property
    def _approvers(self) -> tuple[tuple[Approver, str], ...]:
        """Whom a question waits for."""
        return self._added or ((self._await_subscribers, "subscribers"),)

    async def _await_subscribers(self, request: ToolConfirmationRequest) -> None:
        """One that took the request may answer later, by publishing a response. One that failed will not."""
        waiter = self._waiting.get(request.correlation_id)
        for took in self._deliveries.pop(waiter, []) if waiter else ():
            if took if isinstance(took, bool) else await asyncio.shield(asyncio.wrap_future(took)):
                await asyncio.Event().wait()

    def _add(self, group: str, member: tuple[Any, Any]) -> Callable[[], None]:
        def remove() -> None:
            with self._lock:
                setattr(self, group, tuple(one for one in getattr(self, group) if one is not member))

        with self._lock:
            setattr(self, group, (*getattr(self, group), member))
        return remove


async def consult(approver: Approver, request: ToolConfirmationRequest) -> str | None:
    """One approver's answer. One that fails has given none."""
    try:
        answer = approver(request)
        answer = await answer if inspect.isawaitable(answer) else answer
    except _FAILURES as error:
        _note("an approver", error)
        return None
    if answer is None or (isinstance(answer, str) and answer in request.answers):
        return answer
    log.warn(f"an approver returned {answer!r}, which is no answer. Use one of: {', '.join(request.answers)}")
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
