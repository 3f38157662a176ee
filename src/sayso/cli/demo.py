"""A tour with nothing staged: the official SDK's client, `sayso run` and the assistant server."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

import click
from mcp import Client, MCPError, StdioServerParameters, types

from sayso._version import __version__
from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.base.text import visible
from sayso.cli.demo_redirect import show_redirect

_SAYSO = [sys.executable, "-m", "sayso"]
_RUN = ["run", "--name", "assistant", "--trust-annotations", "--"]
_USUAL_ANSWER = "similar"
_POLICY = """\
[[rule]]
toolName = "memory.store"
args.content = { regex = "password" }
decision = "deny"
denyMessage = "Passwords do not belong in the memory."
"""
_FILES = {"home/policies/demo.toml": _POLICY, "memory/config.toml": "[assistant]\nembeddingModel = false\n"}
_NEXT = """\
  sayso setup    guard your own agents
  sayso inbox    answer questions from any terminal
  sayso --help   everything else"""


def run_demo(*, interactive: bool) -> None:
    click.echo(
        "A real MCP client will call sayso's own memory server, which is guarded as any other would be:"
    )
    _block(f"sayso {' '.join(_RUN)} sayso assistant serve")
    click.echo("With --trust-annotations, sayso takes the server's word for which of its tools only read.")
    with tempfile.TemporaryDirectory(prefix="sayso-demo-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        for name, text in _FILES.items():
            (folder / name).parent.mkdir(parents=True)
            (folder / name).write_text(text, encoding="utf-8")
        env = {name: value for name, value in os.environ.items() if not name.startswith("SAYSO_")}
        env["SAYSO_HOME"] = str(folder / "home")
        # The server has a home of its own, so that the log below is the gateway's alone.
        assistant = [*_SAYSO, "--home", str(folder / "memory"), "assistant", "serve"]
        gateway = StdioServerParameters(
            command=_SAYSO[0], args=[*_SAYSO[1:], *_RUN, *assistant], env=env, cwd=folder
        )
        try:
            asyncio.run(_Tour(interactive).take(gateway))
        except Exception as error:
            cause = _first(error)  # the SDK's task groups wrap it
            if isinstance(cause, MCPError | SaysoError):
                raise SaysoError(f"the demo could not go on: {cause}") from None
            raise cause from None
        _heading("Every call is on record", "sayso log")
        _show_log(subprocess.check_output([*_SAYSO, "log", "--json"], env=env, cwd=folder))
    _heading("A note tries to redirect an action", "the mode `auto`, with two toy tools")
    show_redirect()
    _heading("The scratch home is gone, and nothing of yours was touched. Next:")
    click.echo(_NEXT)


class _Tour:
    def __init__(self, interactive: bool) -> None:
        self._interactive = interactive
        self._answers: list[str] = []
        self._stopped = False

    async def take(self, gateway: StdioServerParameters) -> None:
        info = types.Implementation(name="sayso demo", version=__version__)
        async with Client(gateway, elicitation_callback=self._fill_form, client_info=info) as client:
            _heading("1. A read runs unasked", "the server says that this tool only reads")
            await self._call(client, "memory.search", query="tea")

            _heading("2. A write waits for you", '"Similar" allows calls like this one, and no more')
            await self._call(client, "memory.store", title="Drinks", content="Green tea, no sugar.")

            if self._answers and self._answers[-1] not in ("deny", "once"):
                _heading("3. Your answer is remembered", "a call like the last, and no question")
            else:
                _heading("3. That answer was for one call", '"Similar" would be remembered')
            await self._call(client, "memory.store", title="Lunch", content="Tea and a sandwich at noon.")

            _heading("4. A rule denies, whatever you have allowed", "policies/demo.toml")
            _block(_POLICY)
            await self._call(
                client, "memory.store", denied=True, title="Wi-Fi", content="The password is tea4two."
            )

            _heading("5. The server has only what was allowed")
            await self._call(client, "memory.search", query="tea")

    async def _call(self, client: Client, tool: str, *, denied: bool = False, **args: str) -> None:
        click.echo(f"  > {tool} {json.dumps(args)}")
        asked = len(self._answers)
        result = await client.call_tool(tool, args)
        if self._stopped:
            raise click.Abort
        text = " ".join(part.text for part in result.content if part.type == "text")
        if bool(result.is_error) != (denied or "deny" in self._answers[asked:]):
            raise SaysoError(f"{tool} gave: {text}")
        if result.is_error:
            lines = textwrap.wrap(visible(text), 96, break_on_hyphens=False, break_long_words=False)
            click.secho("  < " + "\n    ".join(lines), fg="red")
        else:
            click.secho(f"  < {_outcome(result.structured_content)}", fg="green")

    async def _fill_form(self, context: Any, params: Any) -> types.ElicitResult:
        decision = params.requested_schema["properties"]["decision"]
        offers = decision["enum"]
        _block(params.message, fg="yellow")
        for number, label in enumerate(decision["enumNames"], 1):
            click.echo(f"    {number}  {label}")
        usual = offers.index(_USUAL_ANSWER if _USUAL_ANSWER in offers else "once") + 1
        self._answers.append(offers[self._choose(usual, len(offers)) - 1])
        return types.ElicitResult(action="accept", content={"decision": self._answers[-1]})

    def _choose(self, usual: int, most: int) -> int:
        if not self._interactive:
            click.echo(f"    There is no terminal, so the demo answers {usual} for you.\n")
            return usual
        # asyncio's own handler would leave the prompt standing after Ctrl-C.
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            chosen: int = click.prompt("    Your answer", default=usual, type=click.IntRange(1, most))
            return chosen
        except click.Abort:
            self._stopped = True
            return 1
        finally:
            signal.signal(signal.SIGINT, handler)
            click.echo()


def _outcome(result: Json) -> str:
    if "chunks" not in result:
        return "stored"
    titles = sorted(chunk["title"] for chunk in result["chunks"])
    return f"found {' and '.join(titles) or 'nothing'}"


def _show_log(printed: bytes) -> None:
    for row in json.loads(printed):
        click.echo(f"  {row['outcome']:8} {row['tool']:14} {visible(_why(row))}")


def _why(row: Json) -> str:
    rule = row["rule"] or ""
    if row["answer"]:
        return f"you answered {row['answer']}"
    if rule.startswith("grant:"):
        return "your earlier answer covers it"
    return "it only reads" if rule == "built-in:closed-world-reads" else os.path.basename(rule)


def _heading(title: str, aside: str = "") -> None:
    click.echo(
        f"\n{click.style(title, bold=True)}" + (click.style(f"  ({aside})", dim=True) if aside else "")
    )


def _block(text: str, fg: str = "cyan") -> None:
    click.secho("\n" + textwrap.indent(text.strip(), "    ") + "\n", fg=fg)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
