"""A sub-agent at work: the model asks for calls, the gate settles each, and the model hears what happened."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from sayso.assistant.chat import ModelCall, complete
from sayso.assistant.gating import CallableTool, CallOrigin
from sayso.assistant.settings import Agent
from sayso.base.errors import nearest
from sayso.base.jsontext import Json
from sayso.base.text import cut

_MOST_CALLS_A_STEP = 16
_MOST_CHARACTERS = 16_000  # of one result; more would crowd a local model's context


class CallMade(Struct):
    server: str
    tool: str
    outcome: str
    error: str | None


class Run(Struct):
    """Filled in as the work goes on, so that a run that is cut off still says what it did."""

    status: Literal["done", "step_limit", "time_limit", "failed"]
    notice: str | None
    answer: str
    steps: int
    calls: list[CallMade]

    @property
    def failed(self) -> bool:
        return self.status != "done"


class Loop:
    def __init__(
        self,
        agent: Agent,
        targets: Mapping[str, CallableTool],
        origin: CallOrigin,
        run: Run,
    ) -> None:
        self._agent, self._targets, self._origin, self._run = agent, targets, origin, run

    async def work(self, instructions: str, prompt: str, shown: Sequence[CallableTool]) -> None:
        agent, run = self._agent, self._run
        messages: list[Json] = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": prompt},
        ]
        functions = [_function(target) for target in shown]
        while True:
            run.steps += 1
            self._origin.report(f"{agent.id}: step {run.steps} of at most {agent.max_steps}")
            turn = await complete(agent, messages, functions)
            run.answer = turn.text or run.answer
            if not turn.requests:
                if not turn.text.strip():
                    run.status, run.notice = "failed", "The model gave no answer."
                elif turn.cut_short:
                    run.notice = "The answer was cut short by the model's own limit."
                return
            if run.steps >= agent.max_steps:  # no step is left in which to read the results
                run.status = "step_limit"
                run.notice = (
                    f"Stopped at the limit of {agent.max_steps} steps (maxSteps), with no final answer."
                )
                return
            messages.append(turn.message)
            for number, request in enumerate(turn.requests):
                too_many = f"Not run: at most {_MOST_CALLS_A_STEP} calls are made in one step."
                text = await self._call(request) if number < _MOST_CALLS_A_STEP else too_many
                messages.append({"role": "tool", "tool_call_id": request.id, "content": text})

    async def _call(self, request: ModelCall) -> str:
        target = self._targets.get(request.name) or self._by_own_name(request.name)
        if target is None:
            guess = nearest(request.name[:100], self._targets)
            return f"Not run: you have no tool '{cut(request.name, 100)}'." + (
                f" Did you mean {guess}?" if guess else ""
            )
        if request.args is None:
            return "Not run: the arguments must be one valid JSON object."
        self._origin.report(f"{self._agent.id}: calling {target.alias}")
        made = CallMade(target.server, target.tool, "interrupted", "It may or may not have run.")
        self._run.calls.append(made)
        made.outcome, result = await target.call(request.args, self._origin)
        text = _text(result)
        made.error = cut(text, 500) if result.get("isError") else None
        if len(text) > _MOST_CHARACTERS:
            text = f"{text[:_MOST_CHARACTERS]}\n[{len(text) - _MOST_CHARACTERS} more characters were cut]"
        return f"Error: {text}" if result.get("isError") else text

    def _by_own_name(self, name: str) -> CallableTool | None:
        """Descriptions and prompts say memory.search, so models do too."""
        target = self._targets.get(name.replace(".", "_"))
        return target if target and target.tool == name else None


def _function(target: CallableTool) -> Json:
    schema, description = target.definition.get("inputSchema"), target.definition.get("description")
    parameters = {"type": "object", "properties": {}, **(schema if isinstance(schema, dict) else {})}
    function = {"name": target.alias, "description": str(description or ""), "parameters": parameters}
    return {"type": "function", "function": function}


def _text(result: Json) -> str:
    blocks = result.get("content")
    parts = [_block(block) for block in blocks if isinstance(block, dict)] if isinstance(blocks, list) else []
    if not parts and "structuredContent" in result:
        return json.dumps(result["structuredContent"], ensure_ascii=False)
    return "\n".join(parts) or "(no output)"


def _block(block: Json) -> str:
    inner = block["resource"] if isinstance(block.get("resource"), dict) else block
    return str(inner.get("text", inner.get("uri", f"[{block.get('type')} content, not shown]")))
