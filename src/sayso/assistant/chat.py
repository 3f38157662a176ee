"""One turn of a model behind an OpenAI-compatible endpoint."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from sayso.assistant.fetch import HttpReply, fetch, place
from sayso.assistant.settings import Agent
from sayso.base.errors import SaysoError
from sayso.base.text import cut
from sayso.state.config.entries import expand_variables

_PASSING = (429, 502, 503, 504)  # llama.cpp says 503 while it loads its model
_ATTEMPTS = 3


class ModelCall(NamedTuple):
    """A call that the model asks for. `args` is None if what it wrote is not a JSON object."""

    id: str
    name: str
    args: dict[str, Any] | None


class Turn(NamedTuple):
    text: str
    requests: list[ModelCall]
    message: dict[str, Any]  # to send back as part of the conversation
    cut_short: bool


async def complete(agent: Agent, messages: Sequence[dict[str, Any]], tools: Sequence[dict[str, Any]]) -> Turn:
    parts = urlsplit(agent.base_url)
    path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    url = parts._replace(path=f"{path}/chat/completions").geturl()
    try:
        # Only now, so that an unset variable stops nothing but what needs it.
        key = expand_variables(agent.api_key or "", Path.cwd()).strip()
    except LookupError as unset:
        raise SaysoError(f"apiKey: {unset.args[0]}") from None
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    body = {
        "model": agent.model,
        "messages": messages,
        "stream": False,
        **({"tools": tools} if tools else {}),
    }
    for attempt in range(1, _ATTEMPTS + 1):
        reply = await fetch("The model's endpoint", "POST", url, seconds=None, headers=headers, json=body)
        if reply.status not in _PASSING or attempt == _ATTEMPTS:
            break
        pause = reply.retry_after()
        await asyncio.sleep(attempt if pause is None else min(pause, 20))
    if reply.status == 200 and (turn := _turn(reply.json(), len(messages))):
        return turn
    detail = _detail(reply).replace(key, "[apiKey]") if key else _detail(reply)
    problem = "with something other than a chat completion" if reply.status == 200 else reply.status
    raise SaysoError(f"The model's endpoint at {place(url)} answered {problem}: {cut(detail, 400)}")


def _turn(completion: Any, serial: int) -> Turn | None:
    try:
        choice = completion["choices"][0]
        message = choice["message"]
        content = message.get("content") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        calls = message.get("tool_calls") or []
        requests = [
            ModelCall(
                str(call.get("id") or f"call_{serial}_{number}"),
                str(call["function"]["name"]),
                _arguments(call["function"].get("arguments")),
            )
            for number, call in enumerate(calls)
        ]
    except (LookupError, TypeError, AttributeError):
        return None
    # Other fields stay, since some providers want their reasoning back. Broken arguments would be refused.
    echo = {**message, "role": "assistant", "content": text}
    echo["tool_calls"] = [
        {
            **call,
            "id": id,
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(args or {})},
        }
        for call, (id, name, args) in zip(calls, requests, strict=True)
    ]
    return Turn(text, requests, echo, choice.get("finish_reason") == "length")


def _arguments(given: Any) -> dict[str, Any] | None:
    # Some servers send an object where the format says text. Either way it must be strict JSON.
    text = given if isinstance(given, str) else json.dumps({} if given is None else given)
    try:
        return msgspec.json.decode(text.strip() or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return None


def _detail(reply: HttpReply) -> str:
    body = reply.json()
    error = body.get("error") if isinstance(body, dict) else None
    message = error.get("message") if isinstance(error, dict) else error
    return message if isinstance(message, str) else reply.body[:2000].decode(errors="replace")
