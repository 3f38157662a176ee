"""Objects that must be told when the process forks, since threads and connections do not survive that."""

from __future__ import annotations

import os
import threading
from typing import Protocol
from weakref import WeakValueDictionary


class Follower(Protocol):
    def before_fork(self) -> None: ...

    def after_fork(self, *, in_child: bool) -> None: ...


_followers: WeakValueDictionary[int, Follower] = WeakValueDictionary()
_told: list[Follower] = []
_forking = threading.RLock()  # one fork at a time


def follow(follower: Follower) -> None:
    _followers[id(follower)] = follower


def _before() -> None:
    _forking.acquire()
    _told[:] = [follower for ref in _followers.valuerefs() if (follower := ref())]
    for follower in _told:
        follower.before_fork()


def _after(*, in_child: bool) -> None:
    while _told:
        _told.pop().after_fork(in_child=in_child)
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before,
        after_in_parent=lambda: _after(in_child=False),
        after_in_child=lambda: _after(in_child=True),
    )
