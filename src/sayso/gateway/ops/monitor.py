"""Watches the gate for an operator: figures, and a log line for each call."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping

from sayso.base import log
from sayso.gate.record import CallRecord
from sayso.gateway.ops.metrics import Metrics, family
from sayso.gateway.ops.tracing import trace_id
from sayso.inbox import webhook
from sayso.state.config.team import Team
from sayso.state.questions import Question


class Monitor:
    def __init__(self, team: Team) -> None:
        """Raises FileError."""
        self._metrics, self._team = Metrics(), team
        self._deliveries: dict[str, int] = {}
        if team.webhook_url:
            from sayso.inbox.webhook_sender import SENDER, Receiver

            Receiver.of(team)  # a bad setting stops a replica at its start
            self._deliveries = SENDER.counts

    def asked(self, question: Question) -> None:
        self._metrics.questions += 1

    def settled(self, record: CallRecord) -> None:
        call = record.request.call
        self._metrics.calls[call.server, record.outcome] += 1
        if log.as_json:
            log.info(
                "call",
                id=record.id,
                server=call.server,
                tool=call.tool,
                principal=call.principal,
                outcome=record.outcome,
                rule=record.evaluation.source if record.evaluation else None,
                approver=record.decider.name if record.decider else None,
                question=record.question.id if record.question else None,
                trace_id=trace_id.get(),
            )

    def finished(self, record: CallRecord, status: str, seconds: float) -> None:
        self._metrics.observe(record.request.call.server, status, seconds)

    def exposition(self, gauges: Mapping[str, tuple[str, int]]) -> bytes:
        """`gauges` has the meaning and the value of each."""
        lines = list(self._metrics.lines())
        for name, (meaning, value) in gauges.items():
            lines += family(name, "gauge", meaning, [({}, value)])
        if self._deliveries:
            counts = (({"result": result}, count) for result, count in self._deliveries.items())
            lines += family("webhooks_total", "counter", "Questions sent to the webhook.", counts)
        return "".join(lines).encode(errors="replace")

    async def close(self) -> None:
        await asyncio.to_thread(webhook.flush, self._team)
