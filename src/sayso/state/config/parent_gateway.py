"""What a gateway tells the bundled assistant that it starts.

The assistant has a gate of its own, which its sub-agents pass. That gate must follow the gateway's rules and
know its callers, and need not ask what the gateway has asked.
"""

from __future__ import annotations

import os
from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from sayso.base.errors import SaysoError
from sayso.base.jsontext import dumps, loads
from sayso.state.config.servers import ServerConfig
from sayso.state.config.sources import Options

PRINCIPAL_KEY = "sayso/principal"  # in a call's `_meta`
CONVERSATION_KEY = "sayso/conversationId"  # likewise
_VARIABLE = "SAYSO_GUARD"


class ParentGateway(Struct):
    name: str  # the assistant's, at the gateway
    options: Options

    @classmethod
    def of_this_process(cls) -> ParentGateway | None:
        if _VARIABLE not in os.environ:
            return None
        try:
            return msgspec.convert(loads(os.environ[_VARIABLE]), cls, dec_hook=lambda _, text: Path(text))
        except (ValueError, msgspec.ValidationError):
            raise SaysoError(f"{_VARIABLE} is not as this version of sayso writes it") from None

    def added_to(self, own: Options) -> Options:
        given = self.options
        return structs.replace(
            own,
            config=own.config or given.config,
            policies=(*given.policies, *own.policies),
            admin_policies=(*given.admin_policies, *own.admin_policies),
            mode="plan" if given.mode == "plan" else own.mode or given.mode,
            headless=own.headless or given.headless,
            wait=given.wait if own.wait is None else own.wait,
        )


def is_assistant(config: ServerConfig) -> bool:
    return ("assistant", "serve") in pairwise(config.args)


def with_parent_env(config: ServerConfig, options: Options) -> ServerConfig:
    if not is_assistant(config):
        return config
    guard = dumps(msgspec.to_builtins(ParentGateway(config.name, options), enc_hook=os.path.abspath)).decode()
    return structs.replace(config, env={"SAYSO_HOME": str(options.home), **config.env, _VARIABLE: guard})
