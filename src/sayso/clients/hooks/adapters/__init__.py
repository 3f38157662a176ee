"""One module for each client that has hooks. Each has an `adapter`."""

from __future__ import annotations

from importlib import import_module

from sayso.clients.hooks.adapters.adapter import Adapter


def adapter_for(client: str) -> Adapter:
    adapter: Adapter = import_module(f"{__name__}.{client.replace('-', '_')}").adapter
    return adapter
