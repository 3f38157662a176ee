"""`tools/call`. This is the only place that sends one to a server, and only with a passage from the gate."""

from __future__ import annotations

import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from sayso.base.jsontext import Json
from sayso.base.wire.headers import check_param_headers, param_headers
from sayso.base.wire.jsonrpc import INVALID_PARAMS, RpcError
from sayso.base.wire.results import tool_error
from sayso.base.wire.revisions import table
from sayso.gate.gate import refusal
from sayso.gate.request import QUESTION_SECONDS, ApprovalOptions, CallRecord, Request
from sayso.gateway.downstream.request import ClientRequest, bad_state
from sayso.gateway.methods.forward import UpstreamRequest, without_round
from sayso.gateway.methods.tool_routes import Route, find_route, live_route
from sayso.inbox import desktop, elicitation
from sayso.state.config.parent_gateway import PRINCIPAL_KEY
from sayso.state.questions import QuestionDetails

_KNOWN = frozenset(("name", "arguments", "_meta"))


def call_tool(exchange: ClientRequest) -> None:
    params = exchange.params
    name, args = params.get("name"), params.get("arguments")
    if not isinstance(name, str) or not (args is None or isinstance(args, dict)):
        raise RpcError(INVALID_PARAMS, "tools/call needs a name, and arguments that are an object")
    plain = params.keys() <= _KNOWN
    # Some servers read keys without regard to case, and would run another call than the one judged.
    if not plain and any(key not in _KNOWN and key.casefold() in _KNOWN for key in params):
        raise RpcError(INVALID_PARAMS, "tools/call has a second spelling of name or arguments")
    if (plain or params.get("requestState") is None) and (route := live_route(exchange, name)):
        if route.mirrored and exchange.headers is not None:
            check_param_headers(exchange.headers, route.definition, args)
        if passage := exchange.gateway.gate.decide_now(route.terms.case(args or {}, exchange.caller)):
            _act(exchange, route, passage, params)
            return
    exchange.run(_Slow(exchange, name, args or {}).run())


def _act(exchange: ClientRequest, route: Route, passage: CallRecord, params: Json) -> None:
    if passage.outcome == "allowed":
        Call(exchange, route, passage, params).send()
    else:
        exchange.complete(tool_error(refusal(passage)))


class Call(UpstreamRequest):
    def __init__(self, exchange: ClientRequest, route: Route, passage: CallRecord, params: Json) -> None:
        if route.terms.shown_as:
            params = {**params, "name": route.terms.tool}
        if route.to_assistant:  # always set, so that no client can choose it
            params = {**params, "_meta": {**table(params, "_meta"), PRINCIPAL_KEY: exchange.caller.principal}}
        UpstreamRequest.__init__(self, exchange, route.upstream, route.connection, params)
        self._route, self._passage = route, passage

    def headers(self) -> Mapping[str, str] | None:
        if not (self._route.mirrored and self.connection.modern):
            return None
        return param_headers(self._route.definition, self.params.get("arguments"))

    def ended(self, status: str) -> None:
        self.exchange.gateway.gate.finish(self._passage, status)

    async def reconnect(self) -> bool:
        exchange, before = self.exchange, self._passage
        route = self._route = await find_route(exchange, exchange.params["name"])
        self.upstream, self.connection = route.upstream, route.connection
        case = route.terms.case(dict(before.case.call.args), exchange.caller)
        passage = await exchange.gateway.gate.resume(before.id, before.case.key(), case)
        if passage.outcome != "allowed":
            exchange.complete(tool_error(refusal(passage)))
        return passage.outcome == "allowed"

    async def hand_back(self, result: Json) -> Json:
        # The server's own state proves nothing to us, so the client gets a ticket in its place.
        ticket = {
            "call": self._passage.id,
            "key": self._passage.case.key(),
            "state": result.get("requestState"),
        }
        return {**result, "requestState": await _issue(self.exchange, ticket)}


class _Slow:
    """A call that has to wait: for its server, for the store, or for a person."""

    def __init__(self, exchange: ClientRequest, name: str, args: Json) -> None:
        self._exchange, self._name, self._args = exchange, name, args

    async def run(self) -> None:
        exchange = self._exchange
        gate, params = exchange.gateway.gate, exchange.params
        case = await self._case(anew=False)
        if self._route.mirrored and exchange.headers is not None:
            check_param_headers(exchange.headers, self._route.definition, self._args)
        ticket = await self._redeem()
        if "key" in ticket:
            passage = await gate.resume(ticket["call"], ticket["key"], case)
            params = {
                key: value
                for key, value in {**params, "requestState": ticket["state"]}.items()
                if value is not None
            }
        else:
            passage = await gate.confirm(case, self._asking(ticket), ticket.get("call"))
            params = without_round(params) if ticket else params
        exchange.holding = False
        if passage.form and passage.question:
            await self._return_form(passage, passage.question, passage.form)
        else:
            _act(exchange, self._route, passage, params)

    async def _case(self, *, anew: bool) -> Request:
        self._route = await find_route(self._exchange, self._name, anew=anew)
        return self._route.terms.case(self._args, self._exchange.caller)

    async def _redeem(self) -> Json:
        exchange = self._exchange
        state, store = exchange.params.get("requestState"), exchange.gateway.gate.store
        if state is None:
            return {}
        ticket = (
            await store.run(store.tickets.redeem, state, exchange.binding())
            if isinstance(state, str)
            else None
        )
        if ticket is None:
            raise bad_state()
        return ticket

    def _asking(self, ticket: Json) -> ApprovalOptions:
        exchange = self._exchange
        snapshot = exchange.gateway.snapshot()
        asking = ApprovalOptions(
            refresh=partial(self._case, anew=True),
            wait=snapshot.wait,
            progress=exchange.keep_alive,
            unseen=desktop.announce if snapshot.inbox.notify else None,
            max_questions=snapshot.limits.max_open_questions,
        )
        # A named caller is the agent that asks, so its own form is no second opinion.
        may_answer = exchange.session.principal is None or snapshot.team.client_approvals
        if ticket:
            exchange.session.forms.discard(ticket["question"])
            filled = table(exchange.params, "inputResponses").get(elicitation.KEY)
            answer = elicitation.answer_in(filled, time.time() - ticket["asked"]) if may_answer else None
            asking.resumed = ticket["question"], answer
        if may_answer and elicitation.has_forms(exchange.client.capabilities):
            if exchange.client.modern:
                asking.returns_form = True
            else:
                asking.form = self._show_form
        return asking

    async def _show_form(self, subject: QuestionDetails) -> str | None:
        shown = time.monotonic()
        try:
            filled = await self._exchange.ask(elicitation.METHOD, elicitation.form_for(subject))
        except RpcError:
            return None
        return elicitation.answer_in(filled, time.monotonic() - shown)

    async def _return_form(self, passage: CallRecord, question: str, subject: QuestionDetails) -> None:
        exchange = self._exchange
        exchange.session.forms.add(question)
        exchange.on_cancel = lambda _: exchange.gateway.gate.withdraw(question)
        state = await _issue(exchange, {"call": passage.id, "question": question, "asked": time.time()})
        form = {"method": elicitation.METHOD, "params": elicitation.form_for(subject)}
        exchange.reply(
            {"resultType": "input_required", "inputRequests": {elicitation.KEY: form}, "requestState": state}
        )


async def _issue(exchange: ClientRequest, ticket: dict[str, Any]) -> str:
    store = exchange.gateway.gate.store
    return await store.run(store.tickets.issue, exchange.binding(), ticket, QUESTION_SECONDS)
