"""What a run of `sayso setup` is to do."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Choices:
    """The defaults only wrap. Servers go by name."""

    wrap: bool = True
    left_alone: frozenset[str] = frozenset()
    believe_all: bool = False
    believed: frozenset[str] = frozenset()
    doubted: frozenset[str] = frozenset()  # the exceptions to `believe_all`
    one_prompt: bool = False  # turn off the clients' own prompts for wrapped servers
    hooks: bool = False
    permissions: bool = False  # carry over those in the clients' settings
    gemini_files: bool = False  # copy Gemini CLI's policies and trusted folders

    def believes(self, name: str) -> bool:
        return name in self.believed or (self.believe_all and name not in self.doubted)


RECOMMENDED = Choices(believe_all=True, one_prompt=True, hooks=True, permissions=True, gemini_files=True)
