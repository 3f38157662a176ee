"""The `[limits]` table. Past a limit, the one request fails and the gateway carries on."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1)]
MAX_TIMEOUT = 86_400
Seconds = Annotated[float, Meta(gt=0, le=MAX_TIMEOUT)]


class Limits(Struct, frozen=True, rename="camel"):
    max_message_bytes: Annotated[int, Meta(ge=1024)] = 64 * 1024 * 1024
    max_depth: Annotated[int, Meta(ge=8, le=400)] = 200  # Python's own recursion limit lies above
    max_values: Count = 500_000
    max_open_questions: Count = 2000
    max_calls_in_flight: Count = 4096
    max_caller_processes: Count = 64
    max_sessions: Count = 4096
    start_timeout: Seconds = 120  # a launcher may have to download the server first
    stop_timeout: Seconds = 2  # for a server to end by itself, and as long again after SIGTERM
