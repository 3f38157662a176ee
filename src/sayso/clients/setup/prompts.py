"""Whether a client asks about a wrapped server too, and whether that can safely be turned off."""

from __future__ import annotations

from pathlib import Path

from sayso.clients.client import ClientServer, Unsupported
from sayso.clients.prompt_setting import Switch
from sayso.clients.setup.discover import Survey
from sayso.clients.setup.record import ServerRecord


def check_safe(survey: Survey, server: ClientServer, switch: Switch) -> None:
    """Raises Unsupported or SaysoError with the reason why the prompt must stay on."""
    client, document = server.client, survey.open(switch.file)
    document.check_writable()
    if server.in_project and document is not server.document:
        raise Unsupported(f"a checkout could unwrap {server.document.path.name} and leave the prompt off")
    if client.name in survey.unreadable:
        raise Unsupported("one of its files cannot be read")
    if other := survey.unguarded_beside(server):
        raise Unsupported(f"it also covers {other.name} in {other.document.path}, which is not wrapped")
    client.check_switch(server, survey.files_of(client))


def stale_reason(survey: Survey, known: ServerRecord) -> str | None:
    """Why a prompt that setup turned off should now be on."""
    if not any(switch.is_off(survey.open(switch.file)) for switch in known.switches):
        return None
    folder = Path(known.folder) if known.folder else None
    server = ClientServer(survey.clients[known.client], survey.open(known.file), known.keys, folder)
    if not server.wrapper:
        return "it is no longer wrapped"
    if other := survey.unguarded_beside(server):
        return f"it also covers {other.name} in {other.document.path}, which is not wrapped"
    return None
