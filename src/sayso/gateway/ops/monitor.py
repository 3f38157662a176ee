"""Watches the gate for an operator: figures, a log line for each call, and the webhook."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from sayso.base import log
from sayso.gate.record import CallRecord
from sayso.gateway.ops.metrics import Metrics, family
from sayso.gateway.ops.tracing import trace_id
from sayso.state.config.team import Team
from sayso.state.questions import Question

if TYPE_CHECKING:
    from sayso.gateway.ops.webhook import Webhook


class Monitor:
    def __init__(self, team: Team) -> None:
        """Raises FileError."""
        self._metrics = Metrics()
        self._webhook: Webhook | None = None
        if team.webhook_url:
            from sayso.gateway.ops import webhook

            self._webhook = webhook.Webhook(team)

    def asked(self, question: Question) -> None:
        self._metrics.questions += 1
        if self._webhook:
            self._webhook.announce(question)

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
        if self._webhook:
            counts = (({"result": result}, count) for result, count in self._webhook.counts.items())
            lines += family("webhooks_total", "counter", "Questions sent to the webhook.", counts)
        return "".join(lines).encode(errors="replace")

    async def close(self) -> None:
        if self._webhook:
            await self._webhook.close()
