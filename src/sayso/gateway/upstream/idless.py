"""Errors that come with no id. One may refuse a request, which must not wait for ever, or a notification."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection
from typing import NamedTuple

from sayso.base.wire.jsonrpc import INVALID_REQUEST, PARSE_ERROR, Message, RequestId

# How long a request may still take after an error that could have been a notification's.
_DOUBT_SECONDS = 10.0


class _Unclaimed(NamedTuple):
    error: Message
    suspects: frozenset[RequestId]
    may_be_a_notices: bool


class IdlessErrors:
    """`waiting` gives the ids of the open requests, and `refuse` answers one of them with an error."""

    def __init__(
        self, waiting: Callable[[], Collection[RequestId]], refuse: Callable[[RequestId, Message], None]
    ) -> None:
        self._waiting, self._refuse = waiting, refuse
        self.notices = 0  # those sent that the server may still refuse
        self._id_before_first = self._id_before_last = 0
        self._refuses_notices = False  # it is known to
        self._unclaimed: list[_Unclaimed] = []

    def notice_sent(self, last_id: int) -> None:
        if not self.notices:
            self._id_before_first = last_id
        self.notices += 1
        self._id_before_last = last_id

    def answered(self, id: object) -> None:
        if type(id) is int and id > self._id_before_last:
            self.notices = 0  # it has read past them

    def take(self, error: Message) -> None:
        if not isinstance(error.error, dict):
            return
        code = error.error.get("code")
        suspects = frozenset(self._waiting())
        may_be_a_notices = bool(self.notices) and code != PARSE_ERROR
        if may_be_a_notices:
            self.notices -= 1
            self._forget_settled()
            # An earlier request would have been refused when it was read.
            suspects = frozenset(id for id in suspects if type(id) is int and id > self._id_before_first)
            self._refuses_notices |= not suspects
        if code not in (PARSE_ERROR, INVALID_REQUEST) or (may_be_a_notices and self._refuses_notices):
            return
        self._unclaimed.append(unclaimed := _Unclaimed(error, suspects, may_be_a_notices))
        if may_be_a_notices:
            asyncio.get_running_loop().call_later(_DOUBT_SECONDS, self._settle, unclaimed)
        else:
            self._settle(unclaimed)

    def _settle(self, unclaimed: _Unclaimed) -> None:
        """Among several requests, the refused ones are those left when the others have their answers."""
        self._forget_settled()
        left = unclaimed.suspects.intersection(self._waiting())
        if len(left) > sum(not one.suspects.isdisjoint(left) for one in self._unclaimed):
            asyncio.get_running_loop().call_later(1, self._settle, unclaimed)
        elif left:
            self._unclaimed = [one for one in self._unclaimed if one.suspects.isdisjoint(left)]
            for id in left:
                self._refuse(id, unclaimed.error)

    def _forget_settled(self) -> None:
        settled = [one for one in self._unclaimed if one.suspects.isdisjoint(self._waiting())]
        self._refuses_notices |= any(one.may_be_a_notices for one in settled)
        self._unclaimed = [one for one in self._unclaimed if one not in settled]
