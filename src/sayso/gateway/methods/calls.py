"""`tools/call`. This is the only place that sends one to a server, and only once the gate has allowed it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Mapping

from msgspec import Raw

from sayso.base.jsontext import Json
from sayso.base.wire.headers import check_param_headers, param_headers
from sayso.base.wire.jsonrpc import INVALID_PARAMS, RpcError
from sayso.base.wire.results import tool_error
from sayso.base.wire.revisions import table
from sayso.gate.options import ApprovalOptions, FormReply
from sayso.gate.record import CallRecord
from sayso.gate.request import Request
from sayso.gateway.downstream.request import ClientRequest, bad_state
from sayso.gateway.methods import joining
from sayso.gateway.methods.forward import UpstreamRequest, without_round
from sayso.gateway.methods.tool_routes import Route, find_route, live_route, route_of_busy_server
from sayso.inbox import desktop, elicitation, webhook
from sayso.state.config.parent_gateway import CONVERSATION_KEY, PRINCIPAL_KEY
from sayso.state.continuations import Continuation
from sayso.state.questions import Question, QuestionDetails

_KNOWN = frozenset(("name", "arguments", "_meta"))


def call_tool(incoming: ClientRequest) -> None:
    params = incoming.params
    name, args = params.get("name"), params.get("arguments")
    if not isinstance(name, str) or not (args is None or isinstance(args, dict)):
        raise RpcError(INVALID_PARAMS, "tools/call needs a name, and arguments that are an object")
    plain = _KNOWN.issuperset(params)
    # Some servers read keys without regard to case, and would run another call than the one judged.
    if not plain and any(key not in _KNOWN and key.casefold() in _KNOWN for key in params):
        raise RpcError(INVALID_PARAMS, "tools/call has a second spelling of name or arguments")
    record = None
    if (plain or params.get("requestState") is None) and (route := live_route(incoming, name)):
        record = incoming.gateway.gate.check(_request(incoming, route))
        if record and record.outcome == "allowed":
            AllowedCall(incoming, route, record, params).send()
            return
        if record and record.outcome == "denied":
            _refuse(incoming, record)
            return
    _WaitingCall(incoming, name).start(record)


def _request(incoming: ClientRequest, route: Route) -> Request:
    args, session = incoming.params.get("arguments"), incoming.session
    if incoming.headers is not None and route.mirrored:
        check_param_headers(incoming.headers, route.tool.definition, args)
    if "_meta" in incoming.params or route.tool.uses_vouching or session.has_hooks_without_ids:
        return joining.request_for(incoming, route)
    return route.tool.request(args or {}, incoming.caller, session.subagent, session.conversation)


def _refuse(incoming: ClientRequest, record: CallRecord) -> None:
    incoming.record = record
    incoming.complete(tool_error(record.refusal()))


class AllowedCall(UpstreamRequest):
    def __init__(self, incoming: ClientRequest, route: Route, record: CallRecord, params: Json) -> None:
        if route.tool.shown_as:
            params = {**params, "name": route.tool.name}
        if route.to_assistant:  # always set, so that no client can choose it
            conversation = record.request.conversation
            origin = {
                PRINCIPAL_KEY: incoming.caller.principal,
                CONVERSATION_KEY: conversation and conversation.id,
            }
            params = {**params, "_meta": {**table(params, "_meta"), **origin}}
        UpstreamRequest.__init__(self, incoming, route.upstream, route.connection, params)
        self._route, self._record, incoming.record = route, record, record

    def headers(self) -> Mapping[str, str] | None:
        if not self._route.mirrored:
            return None
        return param_headers(self._route.tool.definition, self.params.get("arguments"))

    def ended(self, status: str, result: Json | Raw | None) -> asyncio.Future[bool] | None:
        gate, record = self.incoming.gateway.gate, self._record
        if record.request.tool.uses_vouching:
            return gate.finish_without_waiting(record, status, result)
        gate.finish(record, status)
        return None

    async def reconnect(self) -> bool:
        incoming, before = self.incoming, self._record
        route = self._route = await find_route(incoming, incoming.params["name"])
        self.upstream, self.connection = route.upstream, route.connection
        record = await incoming.gateway.gate.next_round(
            before.id, before.request.key_across_rounds(), _request(incoming, route)
        )
        if record.outcome != "allowed":
            _refuse(incoming, record)
        return record.outcome == "allowed"

    async def hand_back(self, result: Json) -> Json:
        record = self._record
        left_off = Continuation(
            record.id, key=record.request.key_across_rounds(), state=result.get("requestState")
        )
        return {
            **result,
            "requestState": await self.incoming.gateway.gate.suspend(self.incoming.binding(), left_off),
        }


class _WaitingCall:
    """A call that has to wait: for its server, for the store, or for a person."""

    _route: Route

    def __init__(self, incoming: ClientRequest, name: str) -> None:
        self._incoming, self._name, self._gate = incoming, name, incoming.gateway.gate

    def start(self, checked: CallRecord | None) -> None:
        """`checked` is the pending record of a call that the gate has seen already."""
        if checked:  # a task that is cancelled before its first step runs none of its code
            self._incoming.on_cancel = lambda _: self._gate.cancel(checked)
        self._incoming.run(self._run(checked))

    async def _run(self, checked: CallRecord | None) -> None:
        incoming, gate, params = self._incoming, self._gate, self._incoming.params
        if not gate.store.local:
            await joining.look_ahead(incoming)
        if checked:
            incoming.on_cancel = None
            record = await gate.approve(checked, self._options())
        elif (state := params.get("requestState")) is None:
            denial = await self._denial_behind_busy_server()
            record = denial or await gate.admit(await self._first_request(), self._options())
        else:
            request = await self._first_request()
            if not (left_off := await gate.redeem(incoming.binding(), state)):
                raise bad_state()
            if left_off.key:
                record = await gate.next_round(left_off.call, left_off.key, request)
                params = {
                    key: value
                    for key, value in {**params, "requestState": left_off.state}.items()
                    if value is not None
                }
            else:
                record = await gate.admit(request, self._options(left_off))
                params = without_round(params)
        incoming.holding = False
        if record.question and record.question.form:
            await self._return_form(record, record.question)
        elif record.outcome == "allowed":
            AllowedCall(incoming, self._route, record, params).send()
        else:
            _refuse(incoming, record)

    async def _denial_behind_busy_server(self) -> CallRecord | None:
        route = route_of_busy_server(self._incoming, self._name)
        return await self._gate.deny_by_rules(_request(self._incoming, route)) if route else None

    async def _first_request(self) -> Request:
        self._route = await find_route(self._incoming, self._name)
        return _request(self._incoming, self._route)

    async def _fresh_request(self) -> Request:
        self._incoming.session.check_still_welcome()
        self._route = await find_route(self._incoming, self._name, anew=True)
        return _request(self._incoming, self._route)

    def _options(self, left_off: Continuation | None = None) -> ApprovalOptions:
        incoming = self._incoming
        snapshot = incoming.gateway.snapshot()
        options = ApprovalOptions(
            refresh=self._fresh_request,
            wait=snapshot.wait,
            max_questions=snapshot.limits.max_open_questions,
            on_question=webhook.announcer(snapshot.team),
            on_unseen=desktop.announce if snapshot.inbox.notify else None,
            progress=incoming.keep_alive,
            while_waiting=incoming.session.waiting_for_person,
        )
        # A named caller is the agent that asks, so its own form is no second opinion.
        may_answer = incoming.session.principal is None or snapshot.team.client_approvals
        if left_off and left_off.question:
            incoming.session.forms.discard(left_off.question)
            filled = table(incoming.params, "inputResponses").get(elicitation.KEY)
            answer = elicitation.answer_in(filled, time.time() - left_off.asked) if may_answer else None
            options.reply = FormReply(left_off.call, left_off.question, answer)
        if may_answer and elicitation.has_forms(incoming.client.capabilities):
            options.returns_form = incoming.client.modern
            options.form = None if incoming.client.modern else self._show_form
        return options

    async def _show_form(self, details: QuestionDetails) -> str | None:
        shown = time.monotonic()
        try:
            filled = await self._incoming.ask(elicitation.METHOD, elicitation.form_for(details))
        except RpcError:
            return None
        return elicitation.answer_in(filled, time.monotonic() - shown)

    async def _return_form(self, record: CallRecord, question: Question) -> None:
        incoming = self._incoming
        incoming.session.forms.add(question.id)
        incoming.on_cancel = lambda _: self._gate.withdraw(question.id)
        state = await self._gate.suspend(
            incoming.binding(), Continuation(record.id, question.id, time.time())
        )
        form = {"method": elicitation.METHOD, "params": elicitation.form_for(question.details)}
        incoming.reply(
            {"resultType": "input_required", "inputRequests": {elicitation.KEY: form}, "requestState": state}
        )
