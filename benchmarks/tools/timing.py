"""Time Tailcast and a peer side by side."""

import time
from collections.abc import Callable
from typing import NamedTuple


class Comparison(NamedTuple):
    """Seconds (or any cost where less is better) for the same work, and the ratio aimed for."""

    case: str
    peer: str
    ours: float
    theirs: float
    at_least: float | None = None
    """`make bench` says if theirs / ours is less. 1 / 1.3 allows an overhead of 30%."""
    note: str = ""
    unit: str = "s"


def best_time(
    work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The fastest of several calls. Warm caches and compile kernels before calling it."""
    times = []
    for _ in range(repeats):
        started = clock()
        work()
        times.append(clock() - started)
    return min(times)
