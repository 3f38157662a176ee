"""A conversation's facts in memory, as keyed digests. Nothing here keeps the text of a prompt or a result."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable
from hashlib import blake2b

from sayso.state.conversations import DIGEST_BYTES, LIFE_SECONDS, PERSON, RESULTS, ROOM, Batch, position_after


def digests_of(facts: Iterable[str], key: bytes) -> bytes:
    keyed = blake2b(key=key, digest_size=DIGEST_BYTES)
    digests = []
    for fact in facts:
        one = keyed.copy()
        one.update(fact.encode(errors="surrogatepass"))
        digests.append(one.digest())
    return b"".join(digests)


class _Lane:
    """One string of digests is searched as fast as a question needs, in a tenth of a set's memory."""

    def __init__(self) -> None:
        self.digests = bytearray()
        self.batches: deque[tuple[int, float, str, int]] = deque()  # position, time, source, size
        self.end = 0

    def add(self, position: int, when: float, source: str, digests: bytes, room: int) -> None:
        self.digests += digests
        self.batches.append((position, when, source, len(digests)))
        self.end = position
        if self.batches[0][0] <= position - room:
            self.forget(position - room, 0)

    def forget(self, position: int, before: float) -> None:
        while self.batches and (self.batches[0][0] <= position or self.batches[0][1] < before):
            del self.digests[: self.batches.popleft()[3]]


class Digests:
    def __init__(self, key: bytes) -> None:
        self.key = key
        self._lanes = _Lane(), _Lane()

    @property
    def ends(self) -> tuple[int, int]:
        return self._lanes[PERSON].end, self._lanes[RESULTS].end

    def learn(self, lane: int, source: str, facts: Iterable[str]) -> None:
        digests, kept = digests_of(facts, self.key), self._lanes[lane]
        kept.add(position_after(kept.end, digests), time.time(), source, digests, ROOM[lane])

    def add(self, batch: Batch) -> None:
        self._lanes[batch.lane].add(batch.position, batch.time, batch.source, batch.digests, ROOM[batch.lane])

    def expire(self) -> None:
        before = time.time() - LIFE_SECONDS
        for lane in self._lanes:
            lane.forget(0, before)

    def from_person(self, fact: str) -> bool:
        # From the end, since what a call uses is mostly recent.
        return self._lanes[PERSON].digests.rfind(self._digest(fact)) >= 0

    def from_results(self, fact: str, unless_after: str | None = None) -> bool:
        digests = self._lanes[RESULTS].digests
        first = digests.find(self._digest(fact))
        return first >= 0 and not (unless_after and digests.find(self._digest(unless_after), 0, first) >= 0)

    def source_of(self, *facts: str) -> str | None:
        """The call whose result first held any of them."""
        lane = self._lanes[RESULTS]
        offsets = (lane.digests.find(self._digest(fact)) for fact in facts)
        offset = min((one for one in offsets if one >= 0), default=-1)
        for _, _, source, size in lane.batches if offset >= 0 else ():
            if offset < size:
                return source
            offset -= size
        return None

    def _digest(self, fact: str) -> bytes:
        return blake2b(fact.encode(errors="surrogatepass"), key=self.key, digest_size=DIGEST_BYTES).digest()
