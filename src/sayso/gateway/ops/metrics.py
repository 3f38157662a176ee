"""Figures in Prometheus's text format. Its client library takes a lock for each count, and costs too much."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

CONTENT_TYPE = b"text/plain; version=0.0.4; charset=utf-8"
_BOUNDS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0)
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})

Sample = tuple[dict[str, str], float]


class Metrics:
    """Labels hold nothing that a caller chooses, so their number is bounded."""

    def __init__(self) -> None:
        self.questions = 0
        self.calls: defaultdict[tuple[str | None, str], int] = defaultdict(int)
        self._results: dict[tuple[str | None, str], list[float]] = {}  # each bucket's count, then the sum

    def observe(self, server: str | None, status: str, seconds: float) -> None:
        row = self._results.get((server, status))
        if row is None:
            row = self._results[server, status] = [0] * (len(_BOUNDS) + 2)
        row[bisect_left(_BOUNDS, seconds)] += 1
        row[-1] += seconds

    def lines(self) -> Iterator[str]:
        calls = (
            ({"server": server or "", "outcome": outcome}, n) for (server, outcome), n in self.calls.items()
        )
        yield from family("calls_total", "counter", "Tool calls, by what the gate said.", calls)
        yield from family(
            "questions_total", "counter", "Questions that this replica opened.", [({}, self.questions)]
        )
        name = "call_duration_seconds"
        yield from family(name, "histogram", "From forwarding a call to its end.", ())
        for (server, status), (*counts, total) in self._results.items():
            labels = {"server": server or "", "status": status}
            for bound, count in zip((*_BOUNDS, "+Inf"), accumulate(counts), strict=True):
                yield _line(f"{name}_bucket", labels | {"le": str(bound)}, count)
            yield _line(f"{name}_sum", labels, total)
            yield _line(f"{name}_count", labels, sum(counts))


def family(name: str, kind: str, meaning: str, samples: Iterable[Sample]) -> Iterator[str]:
    yield f"# HELP sayso_{name} {meaning}\n# TYPE sayso_{name} {kind}\n"
    for labels, value in samples:
        yield _line(name, labels, value)


def _line(name: str, labels: dict[str, str], value: float) -> str:
    pairs = ",".join(f'{key}="{text.translate(_ESCAPES)}"' for key, text in labels.items())
    return f"sayso_{name}{{{pairs}}} {value}\n" if pairs else f"sayso_{name} {value}\n"
