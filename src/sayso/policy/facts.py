"""What is known of a request beyond its call and its context."""

from __future__ import annotations

from msgspec import Struct

from sayso.policy.disk import LOCAL_DISK, Disk


class Facts(Struct, frozen=True, kw_only=True):
    disk: Disk = LOCAL_DISK
    vouched: bool | None = None  # whether the values that steer the call are the person's; None if unknown
    doubt: str | None = None  # for people: which value nobody vouched for, and where it came from


NO_FACTS = Facts()
