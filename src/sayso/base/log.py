"""What a running gateway tells its operator. It goes to stderr, since stdout may carry the protocol."""

from __future__ import annotations

import sys
import time
from contextlib import suppress

from sayso.base.text import visible

as_json = False


def use_json() -> None:
    """One JSON object a line from now on, also for what libraries log."""
    import logging

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            _write(record.levelname.lower(), self.format(record), {"logger": record.name})

    global as_json  # noqa: PLW0603
    as_json = True
    logging.getLogger().addHandler(Handler(logging.WARNING))


def info(message: str, **fields: str | None) -> None:
    """Only JSON has the fields."""
    _write("info", message, fields)


def warn(message: str) -> None:
    _write("warning", message, {})


def error(message: str) -> None:
    _write("error", message, {})


def bug(where: str, problem: BaseException) -> None:
    """An exception that nobody expected."""
    import traceback

    frames = traceback.extract_tb(problem.__traceback__)[-3:]
    trail = " < ".join(f"{frame.name}:{frame.lineno}" for frame in reversed(frames))
    error(f"{where} failed with {type(problem).__name__}: {problem} ({trail})")


def _write(level: str, message: str, fields: dict[str, str | None]) -> None:
    line = _json(level, message, fields) if as_json else f"sayso: {visible(message)}"
    with suppress(OSError, ValueError):  # a closed stderr must not stop a call
        sys.stderr.write(line + "\n")
        sys.stderr.flush()


def _json(level: str, message: str, fields: dict[str, str | None]) -> str:
    import json

    seconds, millis = divmod(time.time_ns() // 1_000_000, 1000)
    when = time.strftime(f"%Y-%m-%dT%H:%M:%S.{millis:03}Z", time.gmtime(seconds))
    given = {name: value for name, value in fields.items() if value is not None}
    return json.dumps({"time": when, "level": level, "message": message, **given})
