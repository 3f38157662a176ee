"""How a gateway was started, so that the inbox can judge calls as that gateway does."""

from __future__ import annotations

import os
import time
from pathlib import Path

from msgspec import Struct, structs

from sayso.policy.call import Mode
from sayso.state.config.servers import ServerConfig
from sayso.state.config.sources import Options

_MOST_FOLDERS = 50


class GatewayStart(Struct, kw_only=True, omit_defaults=True):
    """Only what its command line said. What the files say is read afresh."""

    time: float
    single: bool = False  # `sayso run`, whose server need not be in any config
    trust: bool = False
    trust_annotations: bool = False
    config: str | None = None
    policies: list[str] = []
    admin_policies: list[str] = []
    mode: Mode | None = None
    headless: bool | None = None

    @classmethod
    def now(cls, options: Options, single: ServerConfig | None) -> GatewayStart:
        return cls(
            time=time.time(),
            single=single is not None,
            trust=bool(single and single.trust),
            trust_annotations=bool(single and single.trust_annotations),
            config=os.path.abspath(options.config) if options.config else None,
            policies=[os.path.abspath(path) for path in options.policies],
            admin_policies=[os.path.abspath(path) for path in options.admin_policies],
            mode=options.mode,
            headless=options.headless,
        )

    def options(self, given: Options) -> Options:
        """The gateway's options, except where `given` has others."""
        return structs.replace(
            given,
            config=given.config or (Path(self.config) if self.config else None),
            policies=given.policies or tuple(map(Path, self.policies)),
            admin_policies=given.admin_policies or tuple(map(Path, self.admin_policies)),
            mode=given.mode or self.mode,
            headless=given.headless or self.headless,
        )


def most_recent(starts: dict[str, GatewayStart]) -> dict[str, GatewayStart]:
    return dict(sorted(starts.items(), key=lambda item: item[1].time)[-_MOST_FOLDERS:])
